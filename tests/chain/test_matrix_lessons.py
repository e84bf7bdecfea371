"""Attention, convolution and norms read as in a textbook, however the program spells them."""

import math

import numpy as np
import pytest
from scipy import signal, special

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.chain.reader import read
from tests.matrix_programs import by_dot, by_sum, correlate, leaves, pool, softmax, softmax_by_hand
from tests.test_lessons import rows_of


def check(root, expected):
    """Each quantity has this formula and these numbers, in text, Markdown and LaTeX."""
    view = ag.explain(root.named("J"), detail="layer", digits=6)
    markdown, latex = rows_of(view)
    for left, (formula, numbers) in expected.items():
        assert formula in markdown[left] and f"= {formula}" in str(view)
        for rows in (markdown, latex) if numbers else ():
            assert read(rows[left][-1]) == pytest.approx(np.atleast_2d(numbers), abs=1e-4)
    return str(view)


def by_nn(s):
    return ag.array([nn.softmax(row) for row in s])


def by_logsumexp(s):
    return np.exp(s - ag.logsumexp(s, axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("product", "normalise"),
    [
        (np.matmul, softmax),
        (np.matmul, lambda s: special.softmax(s, axis=1)),
        (np.matmul, by_logsumexp),
        (by_dot, by_nn),
        (by_sum, softmax_by_hand),
    ],
)
def test_an_attention_head(product, normalise):
    x = leaves("X", [[1, 0], [0.5, 1], [-1, 0.5]])
    weights = {"Q": [[1, 0.5], [0, 1]], "K": [[0.5, -1], [1, 0]], "V": [[1, 2], [-1, 0]]}
    q, k, v = (ag.group(name, product(x, leaves(f"W_{name}", w))) for name, w in weights.items())
    a = ag.group("A", normalise(ag.group("S", product(q, k.T) / math.sqrt(2))))
    expected = {
        "Q": ("XW_Q", [[1, 0.5], [0.5, 1.25], [-1, 0]]),
        "K": ("XW_K", None),
        "S": ("QKᵀ/√2", None),
        "A": ("softmax(S)", None),
        "O": ("AV", None),
        "J": ("ΣO²", 1.9323),
        "∂J/∂S": ("A ⊙ (∂J/∂A − rowsum(∂J/∂A ⊙ A))", None),
        "∂J/∂V": ("Aᵀ·∂J/∂O", None),
        "∂J/∂W_K": ("Xᵀ·∂J/∂K", [[-0.2308, -2.7943], [-0.0707, 0.0994]]),
    }
    check((ag.group("O", product(a, v)) ** 2).sum(), expected)


def by_slices(x, k):
    return ag.array([[(x[i : i + 2, j : j + 2] * k).sum() for j in range(2)] for i in range(2)])


@pytest.mark.parametrize("convolve", [correlate, by_slices])
def test_a_convolution(convolve):
    x, k = leaves("X", [[1, 2, 0], [0, 1, 3], [2, 1, 1]]), leaves("K", [[1, -1], [0.5, 2]])
    expected = {
        "Y": ("X ⋆ K", [[1, 8.5], [2, 0.5]]),
        "∂J/∂K": ("X ⋆ ∂J/∂Y", [[18.5, 5.5], [13, 29]]),
        "∂J/∂X": ("∂J/∂Y ∗ K", [[1, 7.5, -8.5], [2.5, 4.75, 16.5], [1, 4.25, 1]]),
    }
    assert "batch" not in check((ag.group("Y", convolve(x, k)) ** 2).sum() / 2, expected)


def test_a_convolution_in_one_dimension():
    x, k = leaves("x", [1, 2, 0, -1]), leaves("k", [1, -2])
    y = ag.group("y", np.correlate(x, k))  # −3, 2, 2
    expected = {"y": ("x ⋆ k", [[-3], [2], [2]]), "∂J/∂k": ("x ⋆ ∂J/∂y", [[1], [-8]])}
    check((y**2).sum() / 2, expected)
    check(
        ag.group("y", np.convolve(x, k, "valid")).sum(), {"y": ("x ⋆ flip(k)", [[0], [-4], [-1]])}
    )


def test_a_convolution_with_padding_or_a_stride():
    image, kernel = np.arange(16).reshape(4, 4) % 7, np.arange(9).reshape(3, 3) - 4
    x, k = leaves("X", image), leaves("K", kernel)
    same = signal.correlate2d(image, kernel, "same")
    y = ag.group("Y", correlate(np.pad(x, 1), k))
    expected = {"Y": ("pad(X) ⋆ K", same.tolist()), "∂J/∂K": ("pad(X) ⋆ ∂J/∂Y", None)}
    assert "∂J/∂X = (∂J/∂Y ∗ K)[2…5,2…5]" in check((y**2).sum(), expected)
    y = ag.group("Y", correlate(x, leaves("K", kernel[:2, :2]))[::2, ::2])
    text = str(ag.explain(y.sum().named("J"), detail="layer"))
    assert "Y = (X ⋆ K)[{1,3},{1,3}]" in text
    assert "∂J/∂K = X ⋆ scatter(∂J/∂Y, [{1,3},{1,3}])" in text


def test_a_softmax_of_which_the_loss_picks_some_entries():
    scores = np.array([[1, 2], [0.5, -1]])
    p = ag.group("P", softmax(leaves("S", scores)))
    by_s = (special.softmax(scores, axis=1) - [[0, 1], [1, 0]]) / 2
    formula = "softmax(S) ⊙ (∂J/∂P − rowsum(∂J/∂P ⊙ softmax(S)))"
    expected = {"P": ("softmax(S)", None), "∂J/∂S": (formula, by_s.tolist())}
    assert "NaN" not in check(-np.log(p[[0, 1], [1, 0]]).mean(), expected)


def test_heads_side_by_side_and_a_mean_of_each_column():
    x, a, b = (leaves(name, [[1, k], [3, 4]]) for k, name in enumerate("XAB"))
    mean = ag.group("m", ag.group("C", np.hstack([a @ x, b @ x])).mean(axis=0))
    check((mean**2).sum(), {"C": ("[AX, BX]", None), "m": ("colsum(C)ᵀ/2", None)})


def test_contributions_that_cancel_leave_no_rounding_noise():
    x = V(1, "x")
    assert ag.table(0.1 * x + 0.2 * x - 0.3 * x).rows[0][3] == "0"


def test_max_pooling_routes_the_gradient_to_the_winners_and_ties_share_it():
    p = ag.group("P", pool(leaves("X", [[1, 5, 2, 2], [3, 0, 1, -1]])))
    expected = {
        "P": ("maxpool(X)", [[5, 2]]),
        "∂J/∂X": ("winners(X) ⊙ spread(∂J/∂P)", [[0, 10, 2, 2], [0, 0, 0, 0]]),
    }
    check((p**2).sum(), expected)


def test_layer_norm():
    x, gain, shift = leaves("x", [1, 2, 4]), leaves("γ", [1, 2, 0.5]), leaves("β", [0, 0.1, 0.2])
    mean = x.mean().named("μ")
    variance = ((x - mean) ** 2).mean().named("s")
    n = ag.group("n", (x - mean) / np.sqrt(variance + 1e-5))
    root = ((ag.group("o", gain * n + shift) - leaves("y", [0, 1, 0])) ** 2).sum()
    by_x = "spread((∂J/∂μ)/3) + ∂J/∂s · 2(x − μ)/3 + ∂J/∂n · 1/√(s + 1e-5)"
    expected = {
        "n": ("(x − μ)/√(s + 1e-5)", None),
        "o": ("γ ⊙ n + β", None),
        "J": ("Σ(o − y)²", 3.9544),
        "∂J/∂x": (by_x, [[1.5814], [-2.3721], [0.7907]]),
    }
    assert "layer" not in check(root, expected)
    (step,) = (x for x in ag.Stepper(root) if x.node is variance and x.source is mean)
    assert step.local == 0


def test_a_group_keeps_its_shape_with_plain_numbers_and_unused_entries():
    table = ag.group("E", [[V(1), V(2)], [V(3), 7.0], [V(5), V(6)]])
    text = str(ag.explain((table[0][0] * table[1][0] + table[0][1]).named("J"), detail="layer"))
    assert "E = [1, 2; 3, 7; •, •]" in text
    assert (
        ag.explain((table[0][0] * table[1][0]).named("J"), detail="layer")
        .markdown()
        .endswith("[3, 0; 1, •; 0, 0] |")
    )


def test_a_list_of_states_is_split_where_it_feeds_itself():
    w, states = V(0.5, "w"), [V(1)]
    for _ in range(3):
        states.append((w * states[-1]).sin())
    text = str(ag.explain(ag.total(ag.group("h", states)).named("J"), detail="layer"))
    assert all(f"\n  h{index} = " in text for index in "₁₂₃₄")


def test_vectors_with_different_names_are_never_a_batch():
    w = leaves("W", [[1, 2], [3, 4]])
    p, q = (ag.group(name, w @ leaves(x, [1, 2])) for name, x in ("px", "qy"))
    assert "batch" not in check(p @ q, {"p": ("Wx", [[5], [11]]), "q": ("Wy", [[5], [11]])})


def test_a_shortened_matrix_shows_that_it_is_not_zero():
    x = leaves("X", np.ones((12, 12)))
    step, *_ = ag.Stepper((x * np.eye(144)[77].reshape(12, 12) * 9).sum(), detail="layer")
    assert "9" in step.lines()[1].rpartition(" = ")[2]


def test_through_takes_the_y_that_lies_on_the_way():
    x = leaves("x", [1, 2])
    y = ag.group("y", leaves("W", [[1, 2], [3, 4]]) @ x)
    form = ag.explain(nn.squared_error(y, [0, 1]), "x", through=["y"])
    assert [factor.values for factor in form.factors] == [[[10, 20]], [[1, 2], [3, 4]]]
    w = V(3, "w")
    form = ag.explain(nn.squared_error((2 * w).named("y"), 1), w, through=["y"])
    assert [factor.values for factor in form.factors] == [[[10]], [[2]]]


def test_neurons_that_share_a_bias_have_different_titles():
    x, bias = [V(1, "x1"), V(2, "x2")], V(0.5, "b1")
    hidden = [(V(w, f"w{w}") * x[0] + V(-w, f"u{w}") * x[1] + bias).tanh() for w in (1, 2)]
    svg = ag.draw((hidden[0] * hidden[1]).named("J"), detail="neuron").svg
    assert svg.count(">neuron 1<") == svg.count(">neuron 2<") == 1


def test_a_step_quotes_its_line_and_the_last_leaves_grad_alone():
    def f(x):
        g = x**2
        return g * 3

    stepper = ag.Stepper(ag.record(f)(1))
    first, second = map(repr, stepper)
    assert ": return g * 3\n" in first and ": g = x**2\n" in second
    assert ".grad is unchanged" in repr(stepper).splitlines()[-1]
