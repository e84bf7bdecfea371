"""Users' own code trains alike on both engines, or the compiled one refuses and changes nothing."""

import copy
import random

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.models import numbers

X = np.random.default_rng(0).normal(size=(12, 2))
Y = (X[:, 0] > X[:, 1]).astype(np.uint8)


def train(model, compiled, X=X, y=Y, loss=nn.squared_error, **options):
    optimizer = nn.Adam(model.parameters(), 0.05)
    options = {"epochs": 3, "batch_size": 5, "seed": 0, "compiled": compiled, **options}
    history = nn.fit(model, X, y, loss, optimizer, **options)
    assert history.compiled == compiled
    return [*history.loss, *history.validation_loss, *numbers(model)]


def assert_alike(model, **options):
    twin, before = copy.deepcopy(model), numbers(model)
    assert train(model, True, **options) == pytest.approx(train(twin, False, **options), rel=1e-7)
    assert numbers(model) != before


class Net(nn.Module):
    def __init__(self):
        self.hidden, self.out = nn.Layer(2, 3, "tanh", seed=0), nn.Neuron(3, None, seed=1)
        self.mask, self.scale = [1.0, 1.0, 1.0], 1.0

    def __call__(self, x):
        masked = [keep * h for keep, h in zip(self.mask, self.hidden(x), strict=True)]
        return self.scale * self.out(masked)


class Tokens(nn.Module):
    def __init__(self):
        self.scores, self.values = [V(0.1 * i) for i in range(4)], [V(i) for i in range(4)]

    def __call__(self, row):
        weights = nn.softmax([self.scores[token] for token in row])
        return ag.dot(weights, [self.values[token] for token in row])


WEIGHTS = {1: 10.0}
LOSSES = {
    "weights in a dict": lambda p, y: WEIGHTS.get(y, 1.0) * (p - y) ** 2,
    "weights in a list": lambda p, y: [1, 5][y] * nn.binary_cross_entropy_with_logits(p, y),
    "small integers": lambda p, y: (1 - (2 * y - 1) * p).relu(),
    "Huber, with if": lambda p, y: (p - y) ** 2 / 2 if abs(p - y) < 0.5 else abs(p - y) / 2 - 0.125,
    "max": lambda p, y: max(0, 1 - (2 * y - 1) * p),
    "a probability": lambda p, y: nn.binary_cross_entropy(0.5 + 0.4 * p.tanh(), y),
    "softmax": lambda p, y: -nn.softmax([p, 0])[y].log(),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_a_users_loss(loss):
    assert_alike(Net(), loss=loss, validation=(X[:4], Y[:4]))


def test_rows_of_unequal_length():
    rng = random.Random(0)
    rows = [[rng.randrange(4) for _ in range(rng.randint(1, 5))] for _ in range(12)]
    assert_alike(Tokens(), X=rows, validation=([[3, 1, 0, 2, 2, 1, 0]], [1]))


def test_names_reach_a_fitted_model_inside_compiled_code():
    frame, model = pd.DataFrame(X, columns=["a", "b"]), Net()
    train(model, False, frame)
    expected, backwards = [model(row).data for row in X], frame[["b", "a"]]
    assert ag.vmap(model)(backwards) == pytest.approx(expected)
    assert ag.vsum(lambda row: 2 * model(row))(backwards).data == pytest.approx(2 * sum(expected))
    with pytest.warns(RuntimeWarning, match="depend on a Value"):
        doubled = ag.vmap(lambda row: 2 * model(row))(backwards)
        slopes = ag.vmap(ag.grad(model))(backwards)
    assert doubled / 2 == pytest.approx(expected)
    assert slopes[0][::-1] == pytest.approx(ag.grad(model)(X[0]))

    model.hidden.fitted_columns, model.fitted_columns = model.fitted_columns, None
    assert_alike(model, X=backwards)


def test_a_changed_attribute_counts_from_the_next_epoch_or_call():
    def run(compiled):
        model = Net()

        def prune(history):
            model.mask[1], model.scale = 0, len(history.loss) / 2

        found = train(model, compiled, callback=prune, validation=(X, Y))
        model.mask = [0.5, 1, 0]
        return found + train(model, compiled)

    assert run(True) == pytest.approx(run(False), rel=1e-7)


def test_predictions_follow_a_model_whose_parts_are_replaced():
    model, many = nn.MLP(2, [8, 1], seed=0), np.tile(X, (4000, 1))
    for neuron in model.layers[0].neurons[:3]:
        assert nn.predict(model, many)[:12] == pytest.approx([model(x).data for x in X])
        neuron.activation, neuron.w[0] = "tanh", V(3)


class Dropout(Net):
    def __call__(self, x):
        return self.out([h * (random.random() < 0.8) for h in self.hidden(x)])


class Remembering(Net):
    h = 0.0

    def __call__(self, x):
        self.h = (super().__call__(x) + self.h).tanh()
        return self.h


@pytest.mark.parametrize(("make", "words"), [(Dropout, "random"), (Remembering, r"\bh\b")])
def test_random_numbers_and_kept_state_are_refused(make, words, tmp_path):
    model = make()
    before = numbers(model)
    with pytest.raises((TypeError, ValueError), match=words):
        train(model, True)
    assert numbers(model) == before
    assert -9 < model(X[0]).data < 9
    nn.save(model, tmp_path / "m.json")


def test_a_model_that_keeps_its_input_is_whole_after_vmap(tmp_path):
    class Keeping(Net):
        def __call__(self, x):
            self.x = x
            return super().__call__(x)

    model = Keeping()
    with pytest.raises((TypeError, ValueError), match=r"\bx\b"):
        ag.vmap(model)(X)
    nn.save(model, tmp_path / "m.json")
    assert numbers(nn.load(tmp_path / "m.json", into=Keeping())) == numbers(Net())
