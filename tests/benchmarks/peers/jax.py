import functools
import types

import jax
import jax.numpy as jnp
import numpy

from .. import work
from ..work import Entry

jax.config.update("jax_enable_x64", True)
FUNCTIONS = types.SimpleNamespace(
    **{
        name: getattr(jnp, name)
        for name in ("sin", "cos", "tan", "sinh", "atan", "log", "exp", "sqrt", "tanh")
    },
    relu=jax.nn.relu,
    sigmoid=jax.nn.sigmoid,
    lgamma=jax.scipy.special.gammaln,
    erf=jax.scipy.special.erf,
)


def _compiled(f, point):
    compiled = jax.jit(jax.value_and_grad(f, tuple(range(len(point)))))
    value, slopes = compiled(*point)
    # The arguments are on the device already, and the results stay there.
    arguments = [jnp.float64(x) for x in point]
    return Entry(lambda: compiled(*arguments)[0].block_until_ready(), [value, *slopes])


def expression():
    return _compiled(lambda *xs: work.expression(*xs, FUNCTIONS), work.POINT)


def swing():
    def f(angle, speed, gravity, damping):
        def step(state, _):
            return work.swing_step(*state, gravity, damping, FUNCTIONS), None

        return jax.lax.scan(step, (angle, speed), length=work.SWING_STEPS)[0][0]

    return _compiled(f, work.SWING)


def greeks():
    columns = [jnp.asarray(column) for column in work.options()]
    one = jax.value_and_grad(lambda *xs: work.call_price(*xs, FUNCTIONS), (0, 1, 2, 3, 4))
    f = jax.jit(jax.vmap(one))
    price, slopes = f(*columns)
    return Entry(lambda: jax.block_until_ready(f(*columns)), [x.sum() for x in (price, *slopes)])


def _timed(f, *args):
    f, args = jax.jit(f), [jnp.asarray(x) for x in args]
    numbers = [x.sum() for x in jax.tree.leaves(f(*args))]
    return Entry(lambda: jax.block_until_ready(f(*args)), numbers)


def _likelihood(w, X, y):
    z = X @ w
    return jnp.sum(jax.nn.softplus(z) - y * z)


def likelihood():
    return _timed(jax.value_and_grad(_likelihood), *work.likelihood_data())


def likelihood_hessian():
    return _timed(jax.hessian(_likelihood), *work.likelihood_data())


def counts():
    f = jax.value_and_grad(lambda p, X, y: work.count_surprise(p, X, y, FUNCTIONS).sum())
    return _timed(f, *work.counts_data())


def ode_by_scan():
    f = functools.partial(work.predators_by_scan, jax.lax.scan)
    return _timed(jax.value_and_grad(f, (0, 1, 2, 3)), *work.ODE_POINT)


def newton(next_step, columns):
    def solve(a, b):
        def turn(state):
            step = next_step(state[0], a, b, jnp)
            return state[0] - step, step

        x = jax.lax.while_loop(lambda state: abs(state[1]) > 1e-12, turn, (a, 1.0))[0]
        return x, x

    both = jax.jacfwd(solve, (0, 1), has_aux=True)
    return _timed(jax.vmap(lambda a, b: both(a, b)[::-1]), *columns())


def dense_hessian():
    A, x = work.matrix_and_point()
    return _timed(jax.hessian(lambda x: jax.nn.logsumexp(A @ x) + 0.5 * (x @ x)), x)


def process():
    linalg = types.SimpleNamespace(
        cholesky=jnp.linalg.cholesky,
        solve=functools.partial(jax.scipy.linalg.solve_triangular, lower=True),
    )
    np = types.SimpleNamespace(exp=jnp.exp, log=jnp.log, diag=jnp.diag, linalg=linalg)
    f = jax.value_and_grad(lambda scales: work.process_likelihood(scales, np))
    return _timed(f, numpy.array([0.1, 0.2, -2.0]))


def formula(f):
    both = jax.value_and_grad(lambda x, y: f(x, y, FUNCTIONS), (0, 1))
    return _timed(jax.vmap(both), *work.two_columns())


def whole_array(program, transform):
    f, point = program(jnp, jax.scipy.special)
    f, point = jax.jit(getattr(jax, transform)(f)), jnp.asarray(point)
    return work.derivatives_entry(lambda: jax.block_until_ready(f(point)))


def _adam(loss, rate):
    def step(state, batch):
        params, mean, square, t = state
        value, grads = jax.value_and_grad(loss)(params, *batch)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, grads)
        now, bias = rate / (1 - 0.9**t), 1 / (1 - 0.999**t)
        params = jax.tree.map(
            lambda p, m, s: p - now * m / (jnp.sqrt(s * bias) + 1e-8), params, mean, square
        )
        return (params, mean, square, t + 1), value

    return step


def _trainer(step, params, batches, adam):
    """A function that trains for some epochs, each of which is one scan."""
    zeros = jax.tree.map(jnp.zeros_like, params)
    state = (params, zeros, zeros, jnp.float64(1)) if adam else params

    @jax.jit
    def epoch(state, batches):
        state, losses = jax.lax.scan(step, state, batches)
        return state, losses.mean()

    def train(epochs):
        nonlocal state
        losses = []
        for _ in range(epochs):
            state, mean = epoch(state, batches)
            losses.append(mean)
        return jax.block_until_ready(losses)

    return train


def gpt():
    from examples.tiny_gpt import GPT, HEADS

    params = {
        name: jnp.array([[w.data for w in row] for row in matrix])
        for name, matrix in vars(GPT()).items()
        if hasattr(matrix, "shape")
    }
    words = work.words()
    length = max(map(len, words)) - 1
    padded = jnp.array([word + [0] * (length + 1 - len(word)) for word in words])
    counts = jnp.array([len(word) - 1 for word in words])

    def norm(x):
        return x / jnp.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)

    def loss(p, word, count):
        x = norm(p["letters"][word[:-1]] + p["places"][:length])
        q, k, v = (norm(x) @ p["ask"].T).reshape(length, 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = jnp.where(jnp.tri(length), q @ k.mT / q.shape[-1] ** 0.5, -jnp.inf)
        x += (jax.nn.softmax(scores) @ v).transpose(1, 0, 2).reshape(length, -1) @ p["mix"].T
        x += jax.nn.relu(norm(x) @ p["up"].T) @ p["down"].T
        surprise = -jax.nn.log_softmax(x @ p["guess"].T)[jnp.arange(length), word[1:]]
        return jnp.where(jnp.arange(length) < count, surprise, 0).sum() / count

    train = _trainer(_adam(loss, 1e-3), params, (padded, counts), True)
    return Entry(lambda: train(10), train(1), 10 * len(words))


def fit(task, first=2):
    X, y = map(numpy.array, task.data())
    batches = (
        jnp.asarray(X.reshape(-1, task.batch, X.shape[1])),
        jnp.asarray(y.reshape(-1, task.batch)),
    )
    params = [
        (jnp.asarray(k[:, :-1].T), jnp.asarray(k[:, -1])) for k in map(numpy.array, task.layers())
    ]

    def loss(params, x, y):
        for w, b in params[:-1]:
            x = getattr(FUNCTIONS, task.activation)(x @ w + b)
        out = x @ params[-1][0] + params[-1][1]
        if task.sizes[-1] == 1:
            return jnp.mean((y - out[:, 0]) ** 2)
        return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(out), y[:, None], axis=1))

    def sgd(params, batch):
        value, grads = jax.value_and_grad(loss)(params, *batch)
        return jax.tree.map(lambda p, g: p - task.rate * g, params, grads), value

    train = _trainer(_adam(loss, task.rate) if task.adam else sgd, params, batches, task.adam)
    return Entry(lambda: train(task.epochs), train(first)[:2], task.steps)


def from_cold():
    return fit(work.FROM_COLD, first=work.FROM_COLD.epochs)
