import types

import jax
import jax.numpy as jnp
import numpy

from .. import work
from ..work import Entry

jax.config.update("jax_enable_x64", True)
FUNCTIONS = types.SimpleNamespace(
    **{name: getattr(jnp, name) for name in ("sin", "log", "exp", "sqrt", "tanh")},
    relu=jax.nn.relu,
    sigmoid=jax.nn.sigmoid,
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

    def adam(state, batch):
        params, mean, square, t = state
        value, grads = jax.value_and_grad(loss)(params, *batch)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, grads)
        rate, bias = task.rate / (1 - 0.9**t), 1 / (1 - 0.999**t)
        params = jax.tree.map(
            lambda p, m, s: p - rate * m / (jnp.sqrt(s * bias) + 1e-8), params, mean, square
        )
        return (params, mean, square, t + 1), value

    @jax.jit
    def epoch(state, batches):
        state, losses = jax.lax.scan(adam if task.adam else sgd, state, batches)
        return state, losses.mean()

    zeros = jax.tree.map(jnp.zeros_like, params)
    state = (params, zeros, zeros, jnp.float64(1)) if task.adam else params

    def train(epochs):
        nonlocal state
        losses = []
        for _ in range(epochs):
            state, mean = epoch(state, batches)
            losses.append(mean)
        return jax.block_until_ready(losses)

    return Entry(lambda: train(task.epochs), train(first)[:2], task.steps)


def from_cold():
    return fit(work.FROM_COLD, first=work.FROM_COLD.epochs)
