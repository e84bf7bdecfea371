"""What the pictures say at each level, against NumPy, the engine and the lessons."""

import itertools
import random

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests import networks
from tests.graphs import random_graph, three_neurons, two_paths
from tests.networks import NETWORKS
from tests.views.reading import Reading, number

LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
SLOPES = {
    "tanh": (np.tanh, lambda z: 1 / np.cosh(z) ** 2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda z: 1 / (2 + 2 * np.cosh(z))),
}


def named(letter, *index):
    return letter + ",".join(map(str, index)).translate(LOWERED)


def read(root, **options):
    return Reading(ag.draw(root, **options))


def agree(texts, numbers):
    shown = np.vectorize(number)(texts)
    return shown.shape == np.shape(numbers) and np.allclose(shown, numbers, rtol=1e-6, atol=1e-7)


class Backpropagation:
    """A random MLP and its loss, with the four equations in NumPy. A column is a row of data."""

    def __init__(self, seed, rows=1, sizes=None):
        rng = random.Random(seed)
        sizes = sizes or [rng.randint(2, 3) for _ in range(rng.randint(3, 4))]
        activation = rng.choice(list(SLOPES))
        f, slope = SLOPES[activation]
        self.model = model = nn.MLP(sizes[0], sizes[1:], activation, activation, seed=seed)
        x, y = (np.random.default_rng(seed).normal(size=(n, rows)) for n in (sizes[0], sizes[-1]))
        losses = map(nn.squared_error, map(model, x.T), y.T)
        self.root = (ag.total(losses) if rows > 1 else next(losses)).named("J")
        self.W = [
            np.array([[p.data for p in [*n.w, n.b]] for n in k.neurons]) for k in model.layers
        ]
        self.a, self.z = [x], []
        for W in self.W:
            self.z.append(W[:, :-1] @ self.a[-1] + W[:, -1:])
            self.a.append(f(self.z[-1]))
        self.slope, self.by_a, self.delta = list(map(slope, self.z)), [2 * (self.a[-1] - y)], []
        for W, local in zip(self.W[::-1], self.slope[::-1], strict=True):
            self.delta.insert(0, self.by_a[0] * local)
            self.by_a.insert(0, W[:, :-1].T @ self.delta[0])
        # By layer, neuron, parameter and row.
        self.shares = [
            delta[:, None] * np.vstack([a, np.ones(rows)])
            for delta, a in zip(self.delta, self.a, strict=False)
        ]

    def output(self, k, i):
        if k == len(self.W):
            return named("ŷ", i)
        return named("a", k, i) if k else named("x", i)

    def neurons(self):
        return [(k, i) for k, W in enumerate(self.W) for i in range(len(W))]


@pytest.mark.parametrize("seed", range(6))
def test_by_edge_a_network_has_numpys_numbers(seed):
    net = Backpropagation(seed)
    picture = read(net.root, detail="edge", digits=7)
    slopes = {(w.head.name, w.tail.name): w.labels[0].texts for w in picture.wires()}
    for k, i in net.neurons():
        z, a = named("z", k + 1, i + 1), net.output(k + 1, i + 1)
        expected = {z: (net.z[k][i, 0], net.delta[k][i, 0])}
        expected[a] = net.a[k + 1][i, 0], net.by_a[k + 1][i, 0]
        edges = {(a, z): net.slope[k][i, 0]}
        for j, x in enumerate(net.a[k][:, 0]):
            w = named("w", k + 1, i + 1, j + 1)
            expected[w] = net.W[k][i, j], net.shares[k][i, j, 0]
            edges |= {(z, w): x, (z, net.output(k, j + 1)): net.W[k][i, j]}
        for name, numbers in expected.items():
            card = picture.card(name)
            assert agree(card.row("value") + card.row(f"∂J/∂{name}"), numbers)
        for (head, tail), slope in edges.items():
            above, below, *_, last = slopes[head, tail]
            assert (above, below) == (f"∂{head}", f"∂{tail}") and agree(last, slope)


@pytest.mark.parametrize("seed", range(6))
def test_by_neuron_a_network_has_numpys_numbers_and_wires_land_on_their_weights(seed):
    net = Backpropagation(seed)
    picture = read(net.root, detail="neuron", digits=7)
    landings = {w.head.row_at(w.end)[0]: w.tail.row_at(w.start)[0] for w in picture.wires()}
    for k, i in net.neurons():
        card = picture.card(f"neuron {k + 1},{i + 1}")
        _, *parameters, z, slope, a = card.rows
        assert agree([p[1:] for p in parameters], np.c_[net.W[k][i], net.shares[k][i]])
        assert agree(z[1:], [net.z[k][i, 0], net.delta[k][i, 0]])
        assert agree(slope[-1], net.slope[k][i, 0])
        assert agree(a[1:], [net.a[k + 1][i, 0], net.by_a[k + 1][i, 0]])
        assert card.is_dashed == (net.slope[k][i, 0] == 0)
        for j in range(len(net.a[k])):
            assert landings[named("w", k + 1, i + 1, j + 1)] == net.output(k, j + 1)


def layer_cards(picture, k):
    weights = next(
        card for card in picture.cards if card.title.startswith(f"{named('W', k + 1)} (")
    )
    return picture.card(named("z", k + 1)), weights


@pytest.mark.parametrize("seed", range(6))
def test_by_layer_a_network_has_numpys_numbers(seed):
    net = Backpropagation(seed, sizes=[2, 3, 2] if seed < 3 else [3, 2, 3])
    picture = read(net.root, detail="layer", digits=7, max_nodes=None)
    for k, W in enumerate(net.W):
        layer, weights = layer_cards(picture, k)
        table = [row[1:] for row in layer.rows[3 : 3 + len(W)]]
        assert agree(
            table, np.c_[net.z[k], net.a[k + 1], net.by_a[k + 1], net.slope[k], net.delta[k]]
        )
        matrices = [row[-W.shape[1] :] for row in weights.rows[2 : 2 + 2 * len(W)]]
        assert agree(matrices, np.r_[W, net.shares[k][:, :, 0]])


@pytest.mark.parametrize("seed", range(3))
def test_heat_maps_have_each_entrys_sign_and_size(seed):
    net = Backpropagation(seed, sizes=[9, 12, 8])
    picture = read(net.root, detail="layer", digits=5)
    largest = max(abs(gradients).max() for gradients in net.shares)
    for k, W in enumerate(net.W):
        card = layer_cards(picture, k)[1]
        matrices, scales = [W, net.shares[k][:, :, 0]], [abs(W).max(), largest]
        for patches, size, matrix, scale in zip(
            card.maps(), card.rows[3], matrices, scales, strict=True
        ):
            assert number(size) == pytest.approx(abs(matrix).max(), rel=1e-4)
            shown = np.array([patches.get(at, 0) for at in np.ndindex(matrix.shape)])
            assert (np.sign(shown) == np.sign(matrix.ravel())).all()
            assert np.allclose(shown, matrix.ravel() / scale, atol=1 / 16)


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_is_drawn_once_with_each_examples_contribution(seed):
    net = Backpropagation(seed, rows=4, sizes=[2, 2, 2])
    picture = read(net.root, detail="neuron", digits=7)
    for k, i in net.neurons():
        header, *rows, z, delta, slope, a, by_a = picture.card(f"neuron {k + 1},{i + 1}").rows
        assert header[1:] == ["value", "ex. 1", "ex. 2", "ex. 3", "ex. 4", "∂J/∂·"]
        shares = net.shares[k][i]
        assert agree([row[1:] for row in rows], np.c_[net.W[k][i], shares, shares.sum(1)])
        numbers = net.z[k], net.delta[k], net.slope[k], net.a[k + 1], net.by_a[k + 1]
        assert agree([row[-4:] for row in (z, delta, slope, a, by_a)], [x[i] for x in numbers])


def test_by_layer_the_examples_of_a_large_batch_add_up():
    net = Backpropagation(1, rows=9, sizes=[3, 8, 2])
    card = layer_cards(read(net.root, detail="layer", digits=3), 0)[1]
    assert card.rows[4] == ["ex. 1", "ex. 2", "ex. 3", "the rest"]
    shares = net.shares[0].reshape(-1, 9)
    largest = shares[abs(shares.sum(1)).argmax()]
    total, *terms = card.rows[7]
    terms = " ".join(terms).removeprefix("= ").replace("+ ", "").replace("− ", "−").split()
    assert number(total) == pytest.approx(largest.sum(), abs=1e-3)
    assert list(map(number, terms)) == pytest.approx([*largest[:3], largest[3:].sum()], abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_shows_the_engines_values_gradients_and_tangents(seed):
    root, leaves = random_graph(seed)
    root.named("f").backward()
    picture = read(root, detail="edge", digits=8)
    assert picture.collisions() == []
    for node in filter(lambda node: node.label, root.ancestry()):
        name = node.label[0] + node.label[1:].translate(LOWERED)
        for card in (card for card in picture.cards if card.name == name):
            assert agree(card.row("value") + card.row(f"∂f/∂{name}"), [node.data, node.grad])
    for x, detail in zip(leaves, ("edge", "neuron", "layer"), strict=True):
        if x in set(root.ancestry()):
            forward = read(root, tangents=x, detail=detail, digits=8)
            assert agree(forward.card("f").row(f"∂f/∂{x.label}"), [x.grad])


# ---- Readable with no options


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_is_readable_on_a_screen(name):
    picture = read(NETWORKS[name]())
    assert picture.smallest_text() >= 10
    assert picture.collisions() == []


@pytest.mark.parametrize(
    ("name", "detail"),
    [
        ("sigmoid neuron", "edge"),
        ("through time", "edge"),
        ("3-3-2-1", "neuron"),
        ("chain of ten", "neuron"),
        ("batch of a neuron", "neuron"),
        ("by hand", "neuron"),
        ("batch by hand", "neuron"),
        ("4-8-8-3", "layer"),
    ],
)
def test_auto_takes_the_finest_level_that_fits(name, detail):
    assert ag.draw(NETWORKS[name]()).detail == detail


@pytest.mark.parametrize("rankdir", ["LR", "RL", "TB", "BT"])
@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_nothing_collides_in_any_direction(detail, rankdir):
    for name in ("residual layers", "through time"):
        assert read(NETWORKS[name](), detail=detail, rankdir=rankdir).collisions() == []


@pytest.mark.parametrize(("detail", "start"), [("edge", "z₁"), ("neuron", "neuron 1,")])
def test_neurons_and_inputs_stand_in_their_order(detail, start):
    picture = read(networks.mlp(3, 5, 3, 2), detail=detail)
    for prefix, count in (start, 5), ("x", 3):
        cards = sorted((c.box.top, c.name) for c in picture.cards if c.name.startswith(prefix))
        names = [name for _, name in cards]
        assert len(names) == count and names == sorted(names)


def test_inputs_are_left_out_only_with_a_word_and_never_when_asked_for():
    root = networks.loss_at_every_step(8, 4)
    picture = read(root)
    assert "Inputs and targets are left out" in picture.caption
    assert sum("W₁ this use" in card.texts for card in picture.cards) == 8
    first_input = next(node for node in root.ancestry() if (node.label or "").startswith("x"))
    assert "left out" not in read(root, detail="layer", wrt=first_input).caption


def test_the_layers_of_a_users_module_have_different_numbers():
    names = {card.name for card in read(NETWORKS["own module"]()).cards}
    assert {"neuron 1,1", "neuron 1,4", "neuron 2,1", "neuron 2,2"} <= names


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
@pytest.mark.parametrize("last", [nn.Layer, lambda n, _, *a, **k: nn.Neuron(n, *a, **k)])
def test_layers_made_apart_are_shown_as_if_they_had_been_numbered(detail, last):
    def picture(**number):
        first, second = nn.Layer(2, 3, seed=0), nn.Layer(3, 2, "tanh", seed=1, **number)
        return ag.draw(last(2, 1, None, seed=2)(second(first([1, -1]))), detail=detail)

    assert picture().svg == picture(number=2).svg
    assert "⁽" not in picture().svg and "₃" in picture().svg


def test_a_renumbered_weight_is_found_by_the_name_that_it_shows():
    first, second = nn.MLP(2, [2, 2], "tanh", seed=0), nn.MLP(2, [2, 1], "tanh", seed=1)
    root = second(first([1, 2]))
    root.backward()
    stepper = ag.Stepper(root).run()
    for name, model in ("w_{1,2,1}", first), ("w_{3,2,1}", second):
        assert stepper.grad(name) == pytest.approx(model.layers[0].neurons[1].w[0].grad)


def test_unlabelled_nodes_are_named_for_their_parts():
    w, b, x = V(0.5), V(-1), [V(1), V(2)]
    hidden = [(V(1) * x[0] + V(2) * x[1] + V(0)).tanh(), (V(3) * x[0] + w * x[1] + b).tanh()]
    picture = read((V(2) * hidden[0] + V(4) * hidden[1] - 1) ** 2, detail="neuron")
    rows = [row[:2] for row in picture.card("neuron 1,2").rows]
    assert rows[1:5] == [["w₁,₂,₁", "3"], ["w₁,₂,₂", "0.50"], ["b₁,₂", "−1"], ["z₁,₂", "3"]]
    assert picture.card("neuron 2,1").row("w₂,₁,₂")[0] == "4"
    assert picture.card("x₂").texts[1] == "2"


def test_regression_by_hand_is_one_neuron_on_a_batch():
    xs, ys = np.array(networks.numbers(50)), np.array(networks.numbers(50, 1))
    assert len(set(xs)) < 50
    picture = read(networks.line_through(50), digits=7)
    errors = -2 * (ys - 0.5 * xs) / 50
    assert len(picture.cards) == 3
    assert agree(picture.card("w (1×1) and b").row("gradient"), [errors @ xs, errors.sum()])


def test_weights_with_names_of_their_own_head_their_columns():
    z = V(1, "w") * V(2, "h") + V(3, "u") * V(4, "x") + V(5, "c")
    card = read(z.tanh().named("a"), detail="layer").card("W (1×2) and c")
    assert card.rows[1:3] == [["w", "u", "c"], ["value", "1", "3", "5"]]


def test_a_recurrence_with_two_matrices_reads_as_in_a_textbook():
    picture = read(networks.two_matrices(steps=2), detail="layer")
    assert picture.card("z₂").title == "z₂ = Wh₁ + Ux₂"
    assert labels(picture)["z₂", "x₂"] == "∂z₂ ∂x₂ = U"
    assert "δ₁ = (Wᵀδ₂) ⊙ tanh′(z₁)" in str(ag.explain(networks.two_matrices(), detail="layer"))


@pytest.mark.parametrize("name", ["chain of ten", "ten layers"])
def test_a_vanishing_gradient_thins_and_pales_the_wires(name):
    picture = read(NETWORKS[name]())
    wires = picture.wires()
    first = next(wire for wire in wires if wire.tail.name.startswith("x"))
    last = next(wire for wire in wires if wire.head.name == "J")
    assert last.width > 4 * first.width and first.color != last.color
    assert "Pale" in picture.caption


def test_a_dead_neuron_shows_at_every_level():
    loss, _ = three_neurons(4)
    dashed = {(w.tail.name, w.head.name) for w in read(loss).wires() if w.is_dashed}
    into = {(source, "z₁,₂") for source in ("w₁,₂", "b₁,₂", "x₁")}
    assert dashed == {*into, ("z₁,₂", "a₁,₂"), ("w₂,₂", "ŷ")}
    assert [c.name for c in read(loss, detail="neuron").cards if c.is_dashed] == ["neuron 1,2"]
    assert "the neuron is off" in read(loss, detail="layer").caption
    model = nn.MLP(2, [30, 1], seed=0)
    off = sum(a.data == 0 for a in model.layers[0]([1, 2]))
    assert f"{off} of 30 off" in read(model([1, 2])).card("z₁").texts


# ---- The lessons


def labels(picture):
    return {
        (w.head.name, w.tail.name): " ".join(w.labels[0].texts) for w in picture.wires() if w.labels
    }


def test_the_four_equations_stand_in_a_picture_by_layer():
    picture = read(NETWORKS["2-3-2"](), detail="layer")
    texts = {text for card in picture.cards for text in card.texts}
    equations = "∂J/∂a₁ = W₂ᵀδ₂", "δ₁ = ∂J/∂a₁ ⊙ ReLU′(z₁)", "∂J/∂W₂ = δ₂a₁ᵀ", "∂J/∂b₁ = δ₁"
    assert texts >= set(equations)
    assert labels(picture)["ŷ", "z₁"] == "∂ŷ ∂a₁ = W₂"


def test_softmax_and_cross_entropy():
    edges = labels(read(NETWORKS["softmax"]()))
    assert edges["p₁", "z₁"].endswith("= p₁(1 − p₁) = 0.2247")
    assert edges["p₁", "z₂"].endswith("= −p₁p₂ = −0.1598")
    picture = read(NETWORKS["cross-entropy"]())
    assert labels(picture)["ℓ", "z₁"].endswith("= p₁ − y₁ = −0.341")
    assert "p₁ = softmax(z₁, z₂, z₃)₁ = 0.659" in picture.caption
    jacobian = labels(read(NETWORKS["softmax"](), detail="layer"))["p", "z"]
    assert "diag(p) − ppᵀ 0.22 −0.16 −0.065" in jacobian


def test_a_recurrence_is_unrolled_and_its_steps_add_up():
    picture = read(networks.through_time())
    states = [picture.card(named("h", t)).box for t in range(1, 5)]
    assert all(a.right < b.left and abs(a.top - b.top) < 2 for a, b in itertools.pairwise(states))
    copies = [card for card in picture.cards if card.name == "w"]
    assert [card.row("∂h₄/∂w") for card in copies] == [["0.4054"]] * 4
    shares = [number(card.row("this use")[0]) for card in copies]
    assert sum(shares) == pytest.approx(0.40538, abs=1e-4)


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_a_residuals_direct_edge_is_not_written_as_the_whole_derivative(detail):
    picture = read(networks.residual(), detail=detail)
    said = [" ".join(box.texts) for box in picture.labels] + picture.card("y").texts
    assert {"∂y ∂x (direct) = 1", "∂y/∂x (direct) = 1"} & set(said)
    assert not {"∂y ∂x = 1", "∂y/∂x = 1"} & set(said)
    assert "1.42" in picture.card("x").texts


def test_a_residual_layers_direct_jacobian_is_marked():
    edges = labels(read(networks.residual_layers(), detail="layer"))
    assert (edges["h", "x"], edges["h", "z₁"]) == ("∂h ∂x (direct) = I", "∂h ∂a₁ = I")


def matrices_on(card):
    """A matrix's values and its gradient, which stand one under the other."""
    rows = [row for row in card.rows if len(row) > 1]
    width = min(map(len, rows))
    return np.split(np.vectorize(number)([row[-width:] for row in rows]), 2)


def test_an_attention_head_has_each_matrix_with_its_numbers_and_its_equation():
    drawing = ag.draw(networks.attention(), digits=4)
    picture = Reading(drawing)
    titles = {"Q = XWQ", "K = XWK", "V = XWV", "S = QKᵀ/√2", "A = softmax(S)", "O = AV"}
    assert {card.title for card in picture.cards} == {*titles, "X", "WQ", "WK", "WV", "J = ΣO²"}
    assert picture.smallest_text() >= 10 and "W_" not in drawing.svg
    assert picture.card("Q").box.top < picture.card("K").box.top < picture.card("V").box.top
    value, gradient = matrices_on(picture.card("WK"))
    assert value.tolist() == [[0.5, -1], [1, 0]]
    assert np.allclose(gradient, [[-0.2308, -2.7943], [-0.0707, 0.0994]], atol=1e-4)
    assert picture.card("WK").texts[-1] == "∂J/∂WK = Xᵀ·∂J/∂K"
    assert picture.card("V").texts[-1] == "∂J/∂V = Aᵀ·∂J/∂O"
    (A, _), (_, by_O), (_, by_V) = (matrices_on(picture.card(name)) for name in "AOV")
    assert np.allclose(A.sum(1), 1, atol=1e-3) and np.allclose(A.T @ by_O, by_V, atol=1e-3)


def test_a_convolution_keeps_its_grids():
    picture = read(networks.convolution())
    assert picture.card("Y").title == "Y = X ⋆ K" and "slides" in picture.caption
    assert matrices_on(picture.card("Y"))[0].tolist() == [[1, 8.5], [2, 0.5]]
    assert matrices_on(picture.card("K"))[1].tolist() == [[18.5, 5.5], [13, 29]]
    by_X = [[1, 7.5, -8.5], [2.5, 4.75, 16.5], [1, 4.25, 1]]
    assert matrices_on(picture.card("X"))[1].tolist() == by_X
    assert picture.card("K").texts[-1] == "∂J/∂K = X ⋆ ∂J/∂Y"


def test_a_convolution_in_one_dimension_has_its_jacobian_and_its_equation():
    x, k = (
        ag.group(name, ag.array(list(map(V, xs))))
        for name, xs in [("x", [1, 2, 0, -1]), ("k", [1, -2])]
    )
    picture = read(
        (ag.group("y", np.correlate(x, k, "valid")) ** 2).sum().named("J"), detail="layer"
    )
    assert labels(picture)["y", "k"] == "∂y ∂k 1 2 0 2 0 −1"  # column by column
    assert picture.card("k").texts[-1] == "∂J/∂k = x ⋆ ∂J/∂y"


def test_max_pooling_sends_its_gradient_to_the_winners():
    values, gradient = matrices_on(read(networks.pooled_convolution()).card("Y"))
    tops = np.kron(values.reshape(2, 2, 2, 2).max(axis=(1, 3)), np.ones((2, 2)))
    assert np.allclose(gradient, 2 * tops * (values == tops))
    _, image = read(networks.pooled_convolution(13)).card("X").maps()
    assert [max(axis) for axis in zip(*image, strict=True)] == [12, 12]


def test_layer_norm_keeps_its_names():
    picture = read(networks.layer_norm(), digits=4, detail="layer")
    assert {card.name for card in picture.cards} == {"x", "μ", "σ²", "n", "γ", "β", "o", "J"}
    gradient = [number(row[-1]) for row in picture.card("x").rows[2:5]]
    assert gradient == pytest.approx([1.5814, -2.3721, 0.7907], abs=1e-4)
    assert labels(picture)["σ²", "μ"].endswith("= 0")
    assert ag.draw(networks.layer_norm()).detail == "layer"


def test_a_vanishing_gradient_fades_from_map_to_map():
    picture = read(NETWORKS["eight sigmoid layers"]())
    darkest = [max(map(abs, layer_cards(picture, k)[1].maps()[1].values())) for k in (0, 3, 6)]
    last = next(card for card in picture.cards if card.title.startswith("W₈"))
    assert darkest[0] <= darkest[1] < 0.1 < darkest[2] < max(map(abs, last.maps()[1].values())) == 1


def test_formulas_keep_the_numbers_of_a_picture_that_is_too_large_for_them():
    picture = read(NETWORKS["eight sigmoid layers"](), detail="layer", formulas=True)
    assert not any(card.maps() for card in picture.cards)
    assert "∂J/∂W₁ = δ₁xᵀ" in layer_cards(picture, 0)[1].texts


def test_a_layers_weights_keep_the_shapes_that_the_user_gave_them():
    W = networks.grid("W", [[1, 2, 3], [4, 5, 6]])
    x = ag.group("x", np.array([V(1), V(-1)]))
    picture = read(ag.group("z", x @ W).sum().named("J"), detail="layer")
    assert picture.card("W (2×3)").row("value") == ["1", "2", "3"]
    texts = {
        text for card in read(networks.two_matrices(), detail="layer").cards for text in card.texts
    }
    assert {"W (3×3)", "U (3×2)"} <= texts


def test_plain_numbers_in_a_group_keep_their_places():
    X = ag.group("X", [[V(1), 0], [V(2), V(3)]])
    Y = ag.group("Y", np.array(X) @ networks.grid("W", [[1, 2], [3, 4]]))
    card = read(Y.sum().named("J"), detail="layer").card("X")
    assert card.rows[1:5] == [["value", "1", "0"], ["2", "3"], ["∂J/∂X", "3", "•"], ["3", "7"]]


def test_forward_mode():
    picture = read(two_paths()[0], tangents="x")
    tangents = [picture.card(name).row(f"∂{name}/∂x") for name in ("x", "g₁", "g₂", "h")]
    assert tangents == [["1"], ["2"], ["0.5403"], ["2.2232"]]


def test_without_formulas_the_edges_have_numbers_alone():
    picture = read(two_paths()[0], formulas=False)
    assert sorted(labels(picture).values()) == ["0.5403", "0.8415", "1", "2"]
    assert picture.card("x").texts == ["x", "1", "2.2232"]


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_a_changed_leaf_keeps_its_old_number_and_says_so(detail):
    x = V(-2, "x")
    q = (x + V(5, "y")).named("q")
    x.data = 2
    picture = read(q, detail=detail)
    assert "−2 (changed)" in picture.card("x").texts and "x has changed" in picture.caption


# ---- Limits


@pytest.mark.parametrize(("detail", "way_out"), [("edge", "neuron"), ("neuron", "layer")])
def test_a_level_that_is_too_big_names_a_coarser_one(detail, way_out):
    with pytest.raises(ValueError, match=f'detail="{way_out}"'):
        ag.draw(networks.mlp(30, 40, 1), detail=detail)


def test_limits_apply_after_grouping_and_can_be_lifted():
    loss = networks.mlp(4, 8, 8, 3)
    assert ag.draw(loss, max_nodes=10).detail == "layer"
    with pytest.raises(ValueError, match=r"detail=.*max_nodes=None"):
        ag.draw(loss, max_nodes=3)
    y = V(1)
    for _ in range(320):
        y = y.sin()
    with pytest.raises(ValueError, match="detail="):
        ag.draw(y)
    assert "321 nodes" in repr(ag.draw(y, max_nodes=None))


def masked_head(size):
    rng = np.random.default_rng(0)
    X, W_Q, W_K, W_V = (
        networks.grid(label, rng.normal(size=(size, size)).round(1))
        for label in ("X", "W_Q", "W_K", "W_V")
    )
    Q, K, values = ag.group("Q", X @ W_Q), ag.group("K", X @ W_K), ag.group("V", X @ W_V)
    S = ag.group("S", Q @ K.T / size**0.5 + np.triu(np.full((size, size), -1e9), 1))
    powers = ag.group("E", np.exp(S))
    A = ag.group("A", powers / powers.sum(axis=1, keepdims=True))
    return (ag.group("O", A @ values) ** 2).sum().named("J"), S


def test_a_small_masked_head_keeps_its_numbers_by_layer():
    loss, scores = masked_head(3)
    card = read(loss, detail="layer", digits=4).card("S")
    assert number(card.row("value")[0]) == pytest.approx(scores[0, 0].data, abs=1e-4)


def test_a_mask_does_not_wash_out_the_map_of_the_scores():
    loss, scores = masked_head(8)
    shades = read(loss, detail="layer").card("S").maps()[0]
    largest = max(zip(*np.tril_indices(8), strict=True), key=lambda at: abs(scores[at].data))
    assert abs(shades[largest]) == abs(shades[0, 7]) == max(map(abs, shades.values()))


@pytest.mark.parametrize("detail", ["neuron", "layer"])
def test_an_activation_keeps_its_own_letter_in_its_local_derivative(detail):
    s = (V(0.5, "w_1") * V(2, "x_1") + V(0.3, "w_2") * V(1, "x_2") + V(0.1, "b")).named("s")
    svg = ag.draw((s.tanh().named("h") ** 2).named("J"), detail=detail).svg
    assert "∂h/∂s" in svg and "∂a/∂z" not in svg


def test_a_matrix_in_place_of_one_node_is_called_a_matrix():
    with pytest.raises(ValueError, match=r"'W_Q' is a vector or a matrix.*such as 'W_"):
        ag.paths(networks.attention(), "W_Q")
