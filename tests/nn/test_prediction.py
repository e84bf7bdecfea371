import numpy as np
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
