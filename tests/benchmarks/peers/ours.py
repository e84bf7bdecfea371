import autograd_lite as ag
from autograd_lite import Value, nn

from .. import work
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


def fit(task, shuffle=False, compiled=True):
    import numpy

    (model, optimizer), (X, y) = _model(task), map(numpy.array, task.data())
    loss = nn.squared_error if task.sizes[-1] == 1 else nn.cross_entropy

    def train(epochs, shuffle):
        options = {"batch_size": task.batch, "shuffle": shuffle, "compiled": compiled}
        return nn.fit(model, X, y, loss, optimizer, epochs=epochs, progress=False, **options).loss

    first = train(2 if compiled else task.epochs, False)[:2]
    return Entry(lambda: train(task.epochs, shuffle), first, task.steps)


def from_cold():
    return fit(work.FROM_COLD, compiled=None)
