import random

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn


def by_numpy(model, X):
    for layer in model.layers:
        W = np.array([[p.data for p in neuron.parameters()] for neuron in layer.neurons])
        X = X @ W[:, :-1].T + W[:, -1]
        X = np.tanh(X) if layer.neurons[0].activation else X
    return X


@pytest.mark.parametrize("rows", [0, 1, 7, 30_000])
@pytest.mark.parametrize("outputs", [1, 3])
def test_predict_has_a_row_for_each_row(rows, outputs):
    model, X = nn.MLP(4, [9, outputs], "tanh", seed=0), np.random.default_rng(0).random((rows, 4))
    for given in X, X.tolist():
        found = nn.predict(model, given)
        assert found.shape == (rows, outputs)[: 1 + (outputs > 1)]
        np.testing.assert_allclose(found.reshape(rows, outputs), by_numpy(model, X), atol=1e-12)
        model.set_parameters([p.data + 0.1 for p in model.parameters()])


def test_predict_takes_the_users_own_code_and_rows():
    scores = [V(1), V(10)]
    rows = [[0], [1, 1, 0]]
    assert nn.predict(lambda row: ag.total(scores[i] for i in row), rows).tolist() == [1, 21]
    assert nn.predict(lambda row: [scores[i] for i in row], rows).tolist() == [[1], [10, 10, 1]]
    with pytest.raises(IndexError, match="Row 1"):
        nn.predict(lambda i: scores[i], np.array([1, 2]))


def test_predict_does_not_cut_a_gradient_unnoticed():
    model = nn.Neuron(1, None)
    with pytest.raises(TypeError, match="no gradient"):
        ag.grad(lambda v: nn.predict(model.with_parameters(v), [1, 2]).sum())([1, 0])


def test_the_users_code_is_called_once_for_each_row():
    model, table, calls = nn.MLP(2, [4, 3], seed=0), [V(5), V(7)], []
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [1, 1, 0]})
    nn.fit(model, frame, [0, 1, 2], nn.cross_entropy, nn.SGD(model.parameters(), 0.1), epochs=1)
    for f, X in [
        (lambda x: nn.softmax(model(x)), frame[["b", "a"]]),
        (lambda x: [ag.array(model(x)), model(x[::-1])], frame.to_numpy()),
        (lambda x: ag.total(x + x[:1]), [[0.5, 1], [2, 3], [4, 6]]),
        (lambda i: table[i] if i else 0, [0, 1, 1]),
    ]:
        many = X * 100 if isinstance(X, list) else X.take(np.arange(300) % 3, axis=0)
        np.testing.assert_allclose(nn.predict(f, many)[-3:], nn.predict(f, X))
    counted = nn.predict(lambda x: calls.append(x) or len(calls), np.zeros(27_000))
    assert counted.tolist() == list(range(1, 27_001))
    noise = nn.predict(lambda x: x + random.random(), np.zeros(27_000))
    assert len(set(noise)) == 27_000


def test_a_test_of_types_gives_the_same_at_every_call():
    class Counting(nn.Module):
        def __call__(self, x):
            return sum(isinstance(v, int) for v in x)

    model = Counting()
    for _ in range(3):
        assert nn.predict(model, [[1, 0.5]] * 300).tolist() == [1] * 300


@pytest.mark.parametrize(
    "activation", [None, "relu", "leaky_relu", "sigmoid", "tanh", "softplus", "threshold"]
)
@pytest.mark.parametrize("scale", [1, 1e3, 1e308])
def test_many_rows_give_what_the_model_gives(activation, scale):
    model = nn.MLP(3, [5, 2], activation, bias=scale == 1, seed=0)
    model.layers[0].neurons[2].activation = "tanh"
    X = np.random.default_rng(0).uniform(-1.7, 1.7, (40, 3)) * scale
    expected = [[output.data for output in model(x)] for x in X]
    np.testing.assert_allclose(nn.predict(model, X), expected, rtol=1e-11)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_large_job_follows_the_parameters(outputs):
    model, X = nn.MLP(1, [60, outputs], "tanh", seed=0), np.linspace(-2, 2, 30_000)[:, None]
    for _ in range(2):
        found = nn.predict(model, X)
        assert found.shape == (len(X), outputs)[: 1 + (outputs > 1)]
        expected = by_numpy(model, X[::997])
        np.testing.assert_allclose(found[::997].reshape(-1, outputs), expected, atol=1e-12)
        model.set_parameters([p.data + 0.1 for p in model.parameters()])
