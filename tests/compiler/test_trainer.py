import _thread
import functools
import random
import threading

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.compiler.llvm import loops, trainer
from autograd_lite.compiler.runtime import executable
from tests.models import numbers

OPTIMIZERS = [
    functools.partial(nn.SGD, lr=0.005),
    functools.partial(nn.SGD, lr=0.02, momentum=0.9, weight_decay=0.01),
    functools.partial(nn.Adam, lr=0.01, eps=1e-4),
]


def data(rows, width):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, width)), rng.integers(0, 2, rows)


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_train_as_they_do_eagerly(seed, any_host, compare):
    rng = random.Random(seed)
    sizes = [rng.choice([1, 3, 9, 17, 35]) for _ in range(rng.randint(2, 3))]
    loss, outputs, last = [
        (nn.squared_error, 1, None),
        (nn.binary_cross_entropy, 1, "sigmoid"),
        (nn.cross_entropy, 5, None),
        (nn.hinge, 1, None),
    ][seed % 4]
    activation = rng.choice(["relu", "tanh", "sigmoid", "softplus", "leaky_relu"])
    model = nn.MLP(sizes[0], [*sizes[1:], outputs], activation, last, seed % 5 > 0, seed)
    X, y = data(45, sizes[0])
    y = 2 * y - 1 if loss is nn.hinge else y
    compare(model, X, y, loss, OPTIMIZERS[seed % 3], batch_size=[1, 7, 37, None, 1][seed % 5])


class Recurrent(nn.Module):
    """Plain arithmetic, a matrix used three times, a skip connection and an unused parameter."""

    def __init__(self):
        rng = random.Random(0)
        self.W = [[V(rng.uniform(-0.4, 0.4)) for _ in range(9)] for _ in range(7)]
        self.unused = V(1)

    def __call__(self, x):
        h = [V(x[0])] * 7
        for t in range(3):
            inputs = [*h, x[t], x[t + 1]]
            sums = (sum(w * v for w, v in zip(row, inputs, strict=True)) for row in self.W)
            h = [ag.tanh(z) + 0.5 * old for z, old in zip(sums, h, strict=True)]
        return ag.total(h) / 7


@pytest.mark.parametrize("batch_size", [1, 6])
def test_a_users_module(compare, batch_size):
    X, y = data(20, 4)
    compare(Recurrent(), X.tolist(), y, nn.squared_error, OPTIMIZERS[1], batch_size=batch_size)


class Penalised(nn.MLP):
    def __call__(self, x):
        slope = ag.grad(lambda v: nn.MLP.__call__(self, v))(list(x))[0]
        return super().__call__(x) + slope + 0.01 * ag.total(p * p for p in self.parameters())


def test_a_loss_with_a_derivative_and_a_penalty(compare):
    compare(Penalised(5, [9, 1], "tanh", seed=0), *data(12, 5), nn.squared_error, batch_size=5)


@pytest.mark.parametrize("part", [slice(70, None), slice(3, 50)])
def test_training_only_some_parameters(compare, part):
    compare(nn.MLP(6, [10, 8, 1], seed=0), *data(20, 6), nn.squared_error, part=part, batch_size=8)


def test_a_large_batch_is_spread_over_the_cores(compare, monkeypatch):
    monkeypatch.setattr(trainer, "SPREAD", 1)
    monkeypatch.setattr(executable, "OPERATIONS_AT_ONCE", 1)
    compare(nn.MLP(4, [9, 1], seed=0), *data(333, 4), nn.squared_error, batch_size=200)


@pytest.mark.parametrize("batch_size", [1, 16, 50])
def test_a_batch_of_one_tile_or_of_several(compare, monkeypatch, batch_size):
    monkeypatch.setattr(loops, "WHOLE_BATCH", 4)
    model = nn.MLP(9, [11, 7, 1], seed=0)
    compare(model, *data(60, 9), nn.squared_error, OPTIMIZERS[2], batch_size=batch_size)


def test_state_and_settings_carry_over_between_calls_and_engines():
    def train(engines):
        model = nn.MLP(3, [12, 1], seed=0)
        optimizer = nn.Adam(model.parameters())
        for i, compiled in enumerate(engines, 1):
            optimizer.lr = 0.01 * i
            nn.fit(model, *data(9, 3), nn.squared_error, optimizer, epochs=3, compiled=compiled)
        return numbers(model)

    assert train([True, False, True, True]) == pytest.approx(train([False] * 4), rel=1e-8)


def test_it_compiles_unasked_only_for_built_in_parts_and_long_jobs():
    def compiled(activation, epochs):
        model = nn.MLP(2, [8, 1], activation, seed=0)
        optimizer = nn.SGD(model.parameters(), 0.01)
        return nn.fit(model, *data(100, 2), nn.squared_error, optimizer, epochs=epochs).compiled

    assert [compiled("relu", 60), compiled("relu", 1), compiled(lambda z: z, 60)] == [
        True,
        False,
        False,
    ]


def test_a_row_that_raises_is_named():
    model = nn.Neuron(1, None, seed=0)
    optimizer = nn.SGD(model.parameters(), 0.01)
    with pytest.raises(ValueError, match="Row 2: log"):
        nn.fit(
            model,
            [1, 2, 3],
            [1, 1, -1],
            lambda p, y: p * ag.log(y),
            optimizer,
            epochs=9,
            compiled=True,
        )


def test_ctrl_c_leaves_the_parameters_of_a_whole_step():
    def train(model, optimizer, epochs):
        nn.fit(model, *data(50, 2), nn.squared_error, optimizer, epochs=epochs, compiled=True)

    models = [nn.MLP(2, [16, 1], seed=0) for _ in range(2)]
    optimizers = [nn.Adam(model.parameters()) for model in models]
    train(models[0], optimizers[0], 1)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        train(models[0], optimizers[0], 10**10)
    train(models[1], optimizers[1], optimizers[0].steps)
    assert numbers(models[0]) == numbers(models[1])


def test_what_cannot_compile_unasked_runs_eagerly():
    model = nn.Neuron(1, None, seed=0)
    optimizer = nn.SGD(model.parameters(), 0.1)
    history = nn.fit(model, [V(1)] * 100, [2] * 100, nn.squared_error, optimizer, epochs=120)
    assert (history.compiled, model(1).data) == (False, pytest.approx(2))


class Summing(nn.Neuron):
    def __call__(self, row):
        return super().__call__([ag.total(row[::2]), row[1]])


@pytest.mark.parametrize("lengths", [(12,), (12, 11)])
def test_whole_numbers_among_floats_make_no_shapes_of_their_own(compare, lengths):
    rng = random.Random(0)
    X = [[rng.choice([0, 1, 0.5]) for _ in range(rng.choice(lengths))] for _ in range(400)]
    compare(Summing(2, seed=0), X, [rng.choice([0, 0.5]) for _ in X], nn.squared_error, epochs=1)
