import html
import math
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.graphs import AWKWARD_LABELS, three_neurons, two_paths
from tests.networks import mlp


def test_two_paths():
    text = str(ag.explain(*two_paths()))
    for line in ("∂h/∂g₁ · ∂g₁/∂x", "g₂ · 2x", "0.8415 · 2", "g₁ · cos x"):
        assert line in text
    assert text.endswith("∂h/∂x = 1.6829 + 0.5403 = 2.2232")


def test_three_neurons():
    loss, params = three_neurons()
    row = (
        "| ∂J/∂w₁,₁ | ∂J/∂ŷ · ∂ŷ/∂a₁,₁ · ∂a₁,₁/∂z₁,₁ · ∂z₁,₁/∂w₁,₁ "
        "| −2(y − ŷ) · w₂,₁ · [z₁,₁ > 0] · x₁ | −1 · 2 · 1 · 2 | −4 |"
    )
    lines = ag.explain(loss, params).markdown().splitlines()
    assert (lines[2], len(lines)) == (row, 2 + 7)
    assert [p.grad for p in params] == [0] * 7


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (lambda x: (x - 3).named("z").relu().named("a"), "ReLU at a is off: its input z = −1"),
        (lambda x: ((x - 3).relu() * 2).named("a"), "ReLU in a is off: its input x − 3 = −1"),
        (lambda x: x.threshold(), "threshold"),
        (lambda x: ag.maximum(x, 5), "chose the other"),
        (lambda x: x * 0, "a constant 0"),
        (lambda x: (x * V(0, "w")).named("y"), "the factor ∂y/∂x = w = 0 is zero"),
        (lambda x: x - x, "the paths cancel"),
        (lambda x: x * 1e-200 * 1e-200, "too small for a float"),
        (lambda x: V(1) * 2, "no path"),
        (lambda x: (x - 2).sqrt().named("r") ** 2, "undefined: at the edge ∂r/∂x"),
    ],
)
def test_a_zero_or_undefined_gradient_says_why(f, reason):
    x = V(2, "x")
    assert reason in str(ag.explain(f(x), x))


def test_a_changed_leaf_is_named():
    a, b = V(2, "a"), V(3, "b")
    y = (a * b).named("y")
    assert "changed" not in str(ag.explain(y, a))
    b.data = 10
    for view in (str(ag.explain(y, a)), repr(ag.Stepper(y)), ag.draw(y).dot):
        assert "b has changed" in view and "a or" not in view


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_stay_text(label):
    explanation = ag.explain((V(1, label) ** 2).named("y"), label)
    assert label in str(explanation)
    assert html.escape(label) in explanation._repr_html_()
    page = MarkdownIt("commonmark").enable("table").render(explanation.markdown())
    assert html.escape(label) in page and page.count("<td>") == 5


@pytest.mark.parametrize(
    ("layout", "equation", "shapes"),
    [
        ("denominator", "∂h/∂x = ∂g/∂x · ∂h/∂g", [(1, 2), (2, 1)]),
        ("numerator", "∂h/∂x = ∂h/∂g · ∂g/∂x", [(1, 2), (2, 1)]),
    ],
)
def test_vector_form(layout, equation, shapes):
    form = ag.explain(*two_paths(), through=[["g1", "g2"]], layout=layout)
    row, column = (np.array(factor.values) for factor in form.factors)
    assert [row.shape, column.shape] == shapes
    assert row[0, 0] == (2 if layout == "denominator" else math.sin(1))
    assert (row @ column).item() == pytest.approx(2.2232442754839328)
    assert equation in str(form) and equation in form.markdown()


@pytest.mark.parametrize(
    ("through", "words"),
    [
        ([["a_{1,1}"]], "does not cut"),
        ([["a_{1,1}", "a_{1,2}"], ["z_{1,1}", "z_{1,2}"]], "inner to outer"),
        ([["z_{1,1}", "a_{1,1}", "a_{1,2}"]], "twice"),
        ([[]], "must list"),
    ],
)
def test_groups_must_cut_every_path_once(through, words):
    with pytest.raises(ValueError, match=words):
        ag.explain(three_neurons()[0], "x1", through=through)


def test_generated_names_are_defined_and_twin_edges_told_apart():
    x = V(3, "x")
    text = str(ag.explain((x * x).sin(), x))
    assert "∂v₁/∂x (input 2)" in text
    assert "Where:\n  v₁ = x·x = 9" in text


def test_wrt_may_not_hold_a_node_and_one_that_depends_on_it():
    x = V(1, "x")
    a = 2 * x
    b = a * x
    with pytest.raises(ValueError, match="no node may depend on another"):
        ag.explain(3 * b, [x, a], through=[[b]])


def every_view(root, wrt):
    views = [ag.explain(root, wrt, detail=detail) for detail in ("edge", "neuron", "layer")]
    views += [ag.table(root, wrt), ag.explain(root, wrt, through=[[root]])]
    for view in views:
        yield from (str(view), view.markdown(), view.latex())
    for detail in ("edge", "neuron", "layer"):
        stepper = ag.Stepper(root, forward=True, detail=detail)
        yield from (*map(repr, stepper), repr(stepper))
    yield from (repr(ag.paths(root, wrt)), repr(next(ag.paths(root, wrt))))


@pytest.mark.parametrize("history", [[77], [88, 77]])
def test_no_view_sets_a_new_number_beside_old_ones(history):
    x, y = V(-2, "x"), V(5, "y")
    q = (x * x + y).named("q")
    for number in history:
        x.data = number
    for text in every_view(q, x):
        assert re.search(r"\bchanged", text) and not re.search("77|88", text)


def test_a_number_that_is_put_back_has_not_changed():
    x = V(-2, "x")
    q = (x + V(5, "y")).named("q")
    x.data = 2
    assert ag.table(q).rows[0][2] == "−2 (changed)"
    x.data = -2
    assert not any(re.search(r"\bchanged", text) for text in every_view(q, x))


@pytest.mark.parametrize("detail", ["edge", "neuron", "layer"])
def test_a_stranger_a_lone_leaf_and_the_root_itself(detail):
    h, x = two_paths()
    assert "no path leads from u to h" in str(ag.explain(h, [x, V(1, "u")], detail=detail))
    assert "∂h/∂h = 1" in str(ag.explain(h, h, detail=detail))
    assert "∂x/∂x = 1" in str(ag.explain(x, x, detail=detail))


def test_wrt_may_be_a_matrix_its_label_or_left_out():
    weights = ag.group("W", [[V(1), V(2)], [V(3), V(4)]])
    root = ag.total(ag.dot(row, [5, 6]).named("z") ** 2 for row in weights).named("J")
    texts = {str(ag.explain(root, wrt)) for wrt in (weights, np.array(weights), "W", None)}
    assert len(texts) == 1 and texts.pop().endswith(f"= {2 * (3 * 5 + 4 * 6) * 6}")


def test_a_where_shows_its_test_and_an_idle_path_says_why():
    x = V(-1, "x")
    y = ag.where(x > 0, lambda: x.log(), (x * x).named("s")).named("y")
    assert ag.table(y).rows[-1][1] == "where(x > 0, …, s)"
    assert "Path 1 is 0 because x only decides a test" in str(ag.explain(y, x))
    y = ag.where((x > 0) | (x < -3), x, 7)
    assert "other branch: x > 0 or x < −3 is false" in str(ag.explain(y, x))


def test_matrices_are_laid_out_in_rows_and_large_ones_shortened():
    layer = nn.Layer(2, 2, None)
    layer.set_parameters([1, 2, 0, 3, 4, 0])
    loss = nn.squared_error(layer([1, -1]), [0, 1]).named("J")
    assert str(ag.explain(loss, "W_1", detail="layer")).endswith(
        "  ∂J/∂W₁ = δ₁xᵀ\n         = ⎡−2⎤ · [1  −1] = ⎡−2  2⎤\n           ⎣−4⎦             ⎣−4  4⎦"
    )
    lines = str(ag.explain(mlp(60, 40, 12, rows=9), detail="layer")).splitlines()
    assert len(lines) < 250 and any("⋱" in line for line in lines)


def test_a_long_python_sum_is_explained_by_layer():
    model = nn.MLP(1, [1])
    model.set_parameters([2, 0])
    loss = sum(nn.squared_error(model(1), 0) for _ in range(1500)).named("J")
    assert "= 6000" in str(ag.explain(loss, model.parameters(), detail="layer"))


def test_a_preview_takes_digits_and_has_latex():
    w = V(1 / 3, "w_1")
    preview = nn.preview_step(lambda: w**2, [w], 0.1, digits=2)
    assert preview.rows == [["w₁", "0.33", "0.67", "0.27"]]
    assert r"$w_{1}$ & $0.33$ & $0.67$ & $0.27$ \\" in preview.latex()
    assert "0.11 to 0.071" in str(preview)
