import html
import math

import numpy as np
import pytest
from markdown_it import MarkdownIt

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import AWKWARD_LABELS, three_neurons, two_paths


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
    assert "where v₁ = x·x = 9" in text
