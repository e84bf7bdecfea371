import math
import sys
import types

from micrograd.engine import Value
from micrograd.nn import MLP

from .. import work
from ..work import Entry
from . import scalar

sys.setrecursionlimit(100_000)


def _sin(x):
    """micrograd has no sine, so here is one on its pattern."""
    result = Value(math.sin(x.data), (x,), "sin")

    def pass_back():
        x.grad += math.cos(x.data) * result.grad

    result._backward = pass_back
    return result


FUNCTIONS = types.SimpleNamespace(relu=Value.relu, sin=_sin)


eager_expression, eager_swing, memory = scalar.races(Value, FUNCTIONS)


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
