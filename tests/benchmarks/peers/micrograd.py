import math
import sys
import tracemalloc
import types

from micrograd.engine import Value
from micrograd.nn import MLP

from .. import work
from ..work import Entry

sys.setrecursionlimit(100_000)


def _sin(x):
    """micrograd has no sine, so here is one on its pattern."""
    result = Value(math.sin(x.data), (x,), "sin")

    def pass_back():
        x.grad += math.cos(x.data) * result.grad

    result._backward = pass_back
    return result


FUNCTIONS = types.SimpleNamespace(relu=Value.relu, sin=_sin)


def _eager(f, point):
    def run():
        leaves = [Value(x) for x in point]
        out = f(*leaves, FUNCTIONS)
        out.backward()
        return [out.data, *(leaf.grad for leaf in leaves)]

    return Entry(run, run())


def eager_expression():
    return _eager(work.expression, work.POINT)


def eager_swing():
    return _eager(work.swing, work.SWING)


def memory():
    tracemalloc.start()
    out = work.swing(*map(Value, work.SWING), FUNCTIONS)
    return tracemalloc.get_traced_memory()[0] / (9 * work.SWING_STEPS), [out.data]


def eager_step():
    task = work.EAGER_STEP
    model, (X, y) = MLP(task.sizes[0], list(task.sizes[1:])), task.data()
    for parameter, number in zip(model.parameters(), task.parameters(), strict=True):
        parameter.data = number

    def run():
        model.zero_grad()
        loss = sum((target - model(x)) ** 2 for x, target in zip(X, y, strict=True)) / len(X)
        loss.backward()
        for parameter in model.parameters():
            parameter.data -= task.rate * parameter.grad
        return loss.data

    return Entry(run, [run(), run()])
