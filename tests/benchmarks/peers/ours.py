import functools
import tempfile

import numpy

import autograd_lite as ag
from autograd_lite import Value, nn

from .. import failures, work
from ..work import Entry
from . import scalar

eager_expression, eager_swing, memory = scalar.races(Value, Value)


def _model(task):
    model = nn.MLP(task.sizes[0], task.sizes[1:], task.activation)
    model.set_parameters(task.parameters())
    return model, (nn.Adam if task.adam else nn.SGD)(model.parameters(), task.rate)


def eager_step():
    (model, optimizer), (X, y) = _model(work.EAGER_STEP), work.EAGER_STEP.data()

    def run():
        optimizer.zero_grad()
        loss = ag.total(map(nn.squared_error, map(model, X), y)) / len(X)
        loss.backward()
        optimizer.step()
        return loss.data

    return Entry(run, [run(), run()])


def _compiled(f, point):
    compiled = ag.jit(ag.value_and_grad(lambda *xs: f(*xs, ag), tuple(range(len(point)))))
    value, slopes = compiled(*point)
    return Entry(lambda: compiled(*point), [value, *slopes])


def expression():
    return _compiled(work.expression, work.POINT)


def swing():
    return _compiled(work.swing, work.SWING)


def greeks():
    columns = work.options()
    f = ag.vmap(ag.value_and_grad(lambda *xs: work.call_price(*xs, ag), (0, 1, 2, 3, 4)))
    price, slopes = f(*columns)
    return Entry(lambda: f(*columns), [x.sum() for x in (price, *slopes)])


def fit(task, compiled=True):
    (model, optimizer), (X, y) = _model(task), map(numpy.array, task.data())
    loss = nn.squared_error if task.sizes[-1] == 1 else nn.cross_entropy

    def train(epochs):
        options = {"batch_size": task.batch, "shuffle": False, "compiled": compiled}
        return nn.fit(model, X, y, loss, optimizer, epochs=epochs, progress=False, **options).loss

    first = train(2 if compiled else task.epochs)[:2]
    return Entry(lambda: train(task.epochs), first, task.steps)


def _timed(f, *args):
    def flat(x):
        return [y for part in x for y in flat(part)] if isinstance(x, tuple) else [numpy.sum(x)]

    return Entry(lambda: f(*args), flat(f(*args)))


def _likelihood():
    return ag.vsum(lambda w, x, y: ag.softplus(x @ w) - y * (x @ w), (None, 0, 0))


def likelihood():
    return _timed(ag.jit(ag.value_and_grad(_likelihood())), *work.likelihood_data())


def likelihood_hessian():
    return _timed(ag.jit(ag.hessian(_likelihood())), *work.likelihood_data())


def counts():
    f = ag.vsum(lambda p, x, y: work.count_surprise(p, x, y, ag), (None, 0, 0))
    return _timed(ag.jit(ag.value_and_grad(f)), *work.counts_data())


def ode_by_scan():
    f = functools.partial(work.predators_by_scan, ag.scan)
    return _timed(ag.jit(ag.value_and_grad(f, (0, 1, 2, 3))), *work.ODE_POINT)


def ode_by_for():
    return _timed(ag.jit(ag.value_and_grad(work.predators_by_for, (0, 1, 2, 3))), *work.ODE_POINT)


def newton(next_step, columns):
    def solve(a, b):
        x, step = a, 1.0
        while abs(step) > 1e-12:
            step = next_step(x, a, b, ag)
            x -= step
        return x

    return _timed(ag.vmap(ag.value_and_grad(solve, (0, 1))), *columns())


def dense_hessian():
    A, x = work.matrix_and_point()
    return _timed(ag.jit(ag.hessian(lambda x: ag.logsumexp(A @ x) + 0.5 * (x @ x))), x)


def process():
    f = ag.value_and_grad(lambda scales: work.process_likelihood(scales, numpy))
    return _timed(ag.jit(f), numpy.array([0.1, 0.2, -2.0]))


def formula(f):
    both = ag.value_and_grad(lambda x, y: f(x, y, ag), (0, 1))
    return _timed(ag.vmap(both), *work.two_columns())


def whole_array(program, transform, compiled=True):
    import scipy.special  # only here, since one race times this module's imports

    f, point = program(numpy, scipy.special)
    f = getattr(ag, transform)(f)
    return work.derivatives_entry(functools.partial(ag.jit(f) if compiled else f, point))


eager_whole_array = functools.partial(whole_array, compiled=False)


def gpt():
    from examples.tiny_gpt import GPT, mean_surprise

    model, words = GPT(), work.words()
    X, y = [word[:-1] for word in words], [word[1:] for word in words]
    optimizer = nn.Adam(model.parameters())

    def train(epochs):
        options = {"batch_size": 1, "shuffle": False, "compiled": True, "progress": False}
        return nn.fit(model, X, y, mean_surprise, optimizer, epochs=epochs, **options).loss

    return Entry(lambda: train(10), train(1), 10 * len(words))


def from_cold():
    return fit(work.FROM_COLD, compiled=None)


def _trajectory(points):
    def path(start):
        states = [tuple(start)]
        for _ in range(points - 1):
            states.append(work.swing_step(*states[-1], 9.81, 0.1, ag))
        return [angle for angle, _ in states]

    return _timed(ag.jit(ag.jacobian(path)), [1.0, 0.0])


short_trajectory, long_trajectory = (functools.partial(_trajectory, n) for n in (200, 2000))


def picture():
    model = nn.MLP(784, [128, 10], seed=0)
    loss = nn.cross_entropy(model(work.Task((784, 1), 1, 1).data()[0][0]), 3)
    return Entry(lambda: ag.draw(loss).svg, [loss.data])


def recorded():
    def orbit(x, r):
        for _ in range(333_333):
            x = r * x * (1 - x)
        return x

    return Entry(lambda: str(ag.listing(ag.record(orbit)(0.3, 3.5))), [0.0])


def sheets():
    def problem(rng):
        model = nn.MLP(2, [2, 2], "sigmoid", seed=rng.randrange(10**6))
        return nn.squared_error(model([1, 2]), [0, 1]).named("J")

    def run():
        with tempfile.TemporaryDirectory() as folder:
            homework = ag.Homework(problem, grads=["w_{1,1,1}", "w_{2,1,1}"], title="Week 2")
            homework.save(folder, [f"s{i}" for i in range(200)])

    return Entry(run, [0])


def failing(case, *arguments):
    seconds = failures.seconds_to_tell(*getattr(failures, case)(*arguments))
    return Entry(lambda: seconds, [0], ready=seconds)
