"""The textbook's results, through `nn`. Expected numbers are worked out by hand."""

import math

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.chain.reader import latex_equations, read
from tests.graphs import THREE_NEURON_CASES, two_paths
from tests.models import three_neurons
from tests.networks import residual, through_time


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


def rows_of(view):
    """Each left side of a derivation, with its other sides, from Markdown and from LaTeX."""
    table = [row.strip("| ").split(" | ") for row in view.markdown().splitlines() if "|" in row]
    for equations in (map(" = ".join, table), latex_equations(view.latex())):
        sides = (equation.replace("\\", "").split(" = ") for equation in equations)
        yield {left: [side for side in others if side] for left, *others in sides}


def test_the_four_equations():
    model = nn.MLP(2, [3, 2], "sigmoid", "sigmoid", seed=4)
    x, y = np.array([[0.5], [-1]]), np.array([[1], [0]])
    W1, W2 = (np.array([[w.data for w in n.w] for n in layer.neurons]) for layer in model.layers)
    b1, b2 = (np.array([[n.b.data] for n in layer.neurons]) for layer in model.layers)
    a1 = 1 / (1 + np.exp(-(W1 @ x + b1)))
    a2 = 1 / (1 + np.exp(-(W2 @ a1 + b2)))
    delta2 = 2 * (a2 - y) * a2 * (1 - a2)
    delta1 = (W2.T @ delta2) * a1 * (1 - a1)
    expected = {
        "∂J/∂ŷ": ("−2(y − ŷ)", 2 * (a2 - y)),
        "∂J/∂z₂": ("∂J/∂ŷ ⊙ σ′(z₂)", delta2),
        "∂J/∂z₁": ("(W₂ᵀδ₂) ⊙ σ′(z₁)", delta1),
        "∂J/∂b₂": ("δ₂", delta2),
        "∂J/∂b₁": ("δ₁", delta1),
        "∂J/∂W₂": ("δ₂a₁ᵀ", delta2 @ a1.T),
        "∂J/∂W₁": ("δ₁xᵀ", delta1 @ x.T),
    }
    loss = nn.squared_error(model([0.5, -1]), [1, 0]).named("J")
    view = ag.explain(loss, model.parameters(), detail="layer", digits=8)
    for rows in rows_of(view):
        for left, (symbols, numbers) in expected.items():
            assert symbols in rows[left] and symbols in str(view)
            assert read(rows[left][-1]) == pytest.approx(numbers, abs=1e-8)


def test_softmax_and_cross_entropy():
    z = [V(2, "z1"), V(1, "z2"), V(0.1, "z3")]
    loss = nn.cross_entropy(z, 0)
    for rows in rows_of(ag.explain(loss, z, detail="layer")):
        assert rows["∂ℓ/∂z"][0] == "p − y"
        for left, numbers in [
            ("p", [0.6590, 0.2424, 0.0986]),
            ("∂ℓ/∂z", [-0.3410, 0.2424, 0.0986]),
        ]:
            assert read(rows[left][-1]).ravel() == pytest.approx(numbers, abs=5e-5)
        assert rows["ℓ"][-1] == "0.417"
    assert "∂ℓ/∂z₂ = p₂ − y₂" in str(ag.explain(loss, z))
    p = nn.softmax(z)
    assert "∂p₂/∂z₂ = p₂(1 − p₂)" in str(ag.explain(p[1], z))
    assert "∂p₂/∂z₃ = −p₂p₃" in str(ag.explain(p[1], z))
    assert "diag(p) − ppᵀ" in str(ag.explain(nn.squared_error(p, [1, 0, 0]), z, detail="layer"))


@pytest.mark.parametrize("add", [sum, ag.total])
def test_a_mini_batch_is_written_once_and_its_shares_add_up(add):
    X, y = np.array([[1, 2], [0, 1], [-1, 0.5], [2, -1]]), np.array([1, 0, 0, 1])
    model = nn.MLP(2, [1], seed=0)
    model.set_parameters([0.5, -1, 0.25])
    loss = (add(map(nn.squared_error, map(model, X), y)) / 4).named("J")
    shares = (2 * (X @ [0.5, -1] + 0.25 - y) / 4)[:, None] * X
    view = ag.explain(loss, model.parameters(), detail="layer", digits=8)
    assert str(view).count("Back through layer") == 1
    for rows in rows_of(view):
        *_, terms, total = rows["∂J/∂W₁"]
        assert np.vstack(list(map(read, terms.split(" + ")))) == pytest.approx(shares)
        assert read(total).ravel() == pytest.approx(shares.sum(axis=0))
    assert len(list(ag.Stepper(loss, detail="layer"))) == 3  # the mean, the losses and the layer


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_through_time(detail):
    h = [0.0]
    for x in (1, -1, 2, 0.5):
        h.append(math.tanh(0.5 * h[-1] + x))
    links = [1 - a * a for a in h[1:]]
    by_step = [h[t] * math.prod(links[t:]) * 0.5 ** (3 - t) for t in range(4)]
    assert (h[4], sum(by_step)) == pytest.approx((0.74836, 0.40538), abs=5e-6)
    view = ag.explain(through_time(), "w", detail=detail, digits=5)
    *_, terms, total = list(rows_of(view))[1]["∂h₄/∂w"]
    printed = [float(term) for term in terms.replace(" + ", " ").replace(" − ", " -").split()]
    assert sorted(printed) == pytest.approx(sorted(by_step), abs=1e-5)
    assert total == "0.40538" and f"{terms} = {total}" in " ".join(str(view).split())


def test_a_direct_edge_and_the_whole_derivative_have_different_symbols():
    y = residual()
    view = ag.explain(y, "x")
    for text in (str(view), view.markdown(), *latex_equations(view.latex())):
        assert "∂y/∂x = 1\n" not in f"{text}\n"
    assert "path 1: ∂y/∂x (direct)\n        = 1\n" in str(view)
    assert str(view).endswith("∂y/∂x = 1 + 0.42 = 1.42")
    assert "∂y/∂x (direct) = 1" in next(latex_equations(view.latex()))
    assert "∂y/∂x (direct) = 1\n" in repr(ag.Stepper(y).step())


def test_forward_mode_beside_reverse_mode():
    table = ag.table(*two_paths())
    expected = [
        ["x", "", "1", "2.2232", "1"],
        ["g₁", "x²", "1", "0.8415", "2"],
        ["g₂", "sin x", "0.8415", "1", "0.5403"],
        ["h", "g₁·g₂", "0.8415", "1", "2.2232"],
    ]
    assert table.rows == expected
    assert table.header[3:] == ["gradient ∂h/∂•", "tangent ∂•/∂x"]
    assert "| g₂ | sin x | 0.8415 | 1 | 0.5403 |" in table.markdown()
    assert r"$g_{1}$ & $x^{2}$ & $1$ & $0.8415$ & $2$ \\" in table.latex()
