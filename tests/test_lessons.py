"""The textbook's results, through `nn`. Expected numbers are worked out by hand."""

import math

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.graphs import THREE_NEURON_CASES


def three_neurons():
    model = nn.MLP(1, [2, 1])
    model.set_parameters([1, -1, -1, 3, 2, 1, 0.5])
    return model


def test_jacobians_multiply_to_the_sum_over_paths():
    (row,) = ag.jacobian(lambda v: [v[0] ** 2, ag.sin(v[0])], layout="denominator")([1])
    column = ag.jacobian(lambda g: [g[0] * g[1]], layout="denominator")([1, math.sin(1)])
    assert row[0] * column[0][0] + row[1] * column[1][0] == pytest.approx(2.2232442754839328)


@pytest.mark.parametrize(
    ("activation", "loss", "factor"),
    [(None, nn.squared_error, 2), ("sigmoid", nn.binary_cross_entropy, 1)],
)
def test_regression_as_one_neuron(activation, loss, factor):
    neuron, X, y = nn.Neuron(2, activation, seed=0), [[1, 2], [-1, 0.5], [3, -2]], [1, 0, 1]
    predictions = list(map(neuron, X))
    (ag.total(map(loss, predictions, y)) / 3).backward()
    for j, parameter in enumerate(neuron.parameters()):
        terms = ((t - p.data) * [*x, 1][j] for x, t, p in zip(X, y, predictions, strict=True))
        assert parameter.grad == pytest.approx(-factor / 3 * sum(terms))


def test_the_logistic_path_has_three_factors():
    neuron = nn.Neuron(1, "sigmoid", seed=0)
    p = neuron(2)
    (path,) = ag.paths(nn.binary_cross_entropy(p, 1), neuron.w[0])
    assert path.locals == pytest.approx([-1 / p.data, p.data * (1 - p.data), 2])


def test_layers_without_an_activation_are_one_line():
    model = nn.MLP(1, [1, 1], None)
    model.set_parameters([3, 1, -2, 5])
    assert [ag.grad(model)(x).data for x in (-4, 9)] == [-6, -6]


@pytest.mark.parametrize(("x", "loss", "grads"), THREE_NEURON_CASES)
def test_three_neurons(x, loss, grads):
    model = three_neurons()
    root = nn.squared_error(model(x), 4)
    root.backward()
    assert (root.data, [p.grad for p in model.parameters()]) == (loss, grads)


def test_three_neurons_row_reads_as_in_the_textbook():
    model = three_neurons()
    text = str(ag.explain(nn.squared_error(model(2), 4), model.parameters()))
    assert "∂ℓ/∂ŷ · ∂ŷ/∂a₁,₁ · ∂a₁,₁/∂z₁,₁ · ∂z₁,₁/∂w₁,₁,₁" in text
    assert "−2(y − ŷ) · w₂,₁,₁ · [z₁,₁ > 0] · x₁" in text
    assert "−1 · 2 · 1 · 2" in text


@pytest.mark.parametrize(("rate", "after"), [(0.02, 0.004356), (0.1, 6.0025)])
def test_one_step_and_its_overshoot(rate, after):
    model = three_neurons()
    preview = nn.preview_step(lambda: nn.squared_error(model(2), 4), model.parameters(), rate)
    assert (preview.loss_before, preview.loss_after) == pytest.approx((0.25, after))
    assert model(2).data == 3.5


@pytest.mark.parametrize(
    ("n_in", "sizes", "counts"), [(3, [3, 2, 1], [12, 8, 3, 23]), (1, [2, 1], [4, 3, 7])]
)
def test_counting_parameters(n_in, sizes, counts):
    assert [int(row[-1]) for row in nn.MLP(n_in, sizes).summary().rows] == counts


def test_paths_that_split_and_rejoin():
    model = nn.MLP(3, [3, 2, 1], "tanh", "tanh", seed=0)
    out = model([0.5, -1, 2])
    labels = ["b_{3,1}", "b_{2,1}", "b_{1,1}", "x_1"]
    assert [ag.count_paths(out, label) for label in labels] == [1, 1, 2, 6]
    form = ag.explain(out, "b_{1,1}", through=[["z_{2,1}", "z_{2,2}"], ["a_{2,1}", "a_{2,2}"]])
    total = sum(path.product for path in ag.paths(out, "b_{1,1}"))
    assert float(str(form).split()[-1].replace("−", "-")) == pytest.approx(total, rel=1e-3)


def test_a_chain_of_tanh_neurons():
    model = nn.MLP(1, [1] * 6, "tanh", "tanh", bias=False)
    model.set_parameters([2] * 6)
    (0.5 * (0.25 - model(0.5)) ** 2).backward()
    a = [0.5]
    for _ in range(6):
        a.append(math.tanh(2 * a[-1]))
    links = [(1 - x**2) * 2 for x in a[1:]]
    assert links[0] == pytest.approx(0.83995, abs=1e-5)
    expected = -(0.25 - a[-1]) * math.prod(links[1:]) * (1 - a[1] ** 2) * 0.5
    assert model.parameters()[0].grad == pytest.approx(expected)


def test_a_sigmoid_layer_with_several_outputs():
    layer, x, y = nn.Layer(2, 3, "sigmoid", seed=0), [1, -2], [1, 0, 0]
    outputs = layer(x)
    nn.squared_error(outputs, y).backward()
    for neuron, out, target in zip(layer.neurons, outputs, y, strict=True):
        delta = 2 * (out.data - target) * out.data * (1 - out.data)
        assert [w.grad for w in neuron.w] == pytest.approx([delta * x[0], delta * x[1]])
