import math

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.chain.formulas.notation import Notation, number_text
from autograd_lite.chain.graph import equations
from autograd_lite.chain.graph.graph import Graph
from autograd_lite.core.operations.operation import BUILT_IN
from tests import oracle
from tests.chain.reader import read
from tests.graphs import random_graph


def printed(root, fold=True):
    """Each formula that a view would print, with the number that it prints beside it."""
    graph, write = Graph(root, fold), Notation(digits=15)
    values = {str(graph.name(node)): node.data for node in graph.nodes}
    for node in graph.nodes:
        if node.op:
            yield write.formula(graph.formulas.definition(node)), values, node.data
        for link in graph.links[node]:
            for name, *sides in map(write.sides, equations.aliases([graph.formulas.local(link)])):
                values[name] = read(sides[0], values)
            yield write.formula(graph.formulas.local(link)), values, link.local


@pytest.mark.parametrize("seed", range(150))
def test_every_printed_formula_evaluates_to_its_number(seed):
    root, _ = random_graph(seed)
    for text, values, number in printed(root, fold=seed % 5 > 0):
        assert read(text, values).item() == pytest.approx(number, rel=1e-9, abs=1e-12), text


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_form_shown_agrees_with_the_rule(name):
    op, constants = BUILT_IN[name], oracle.CONSTANT_INPUTS.get(name, set())
    for point in oracle.points(name):
        tame = all(x == 0 or 1e-120 < abs(x) < 1e120 for x in point)
        if tame and (len(point) > 1 or all(abs(x) < 4 and abs(abs(x) - 1) > 1e-3 for x in point)):
            node = op(*(x if i in constants else V(x) for i, x in enumerate(point)))
            for text, values, number in printed(node):
                if abs(node.data) < 1e5:
                    assert read(text, values).item() == pytest.approx(number, rel=1e-9), text


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x, y: x**2, "2x"),
        (lambda x, y: x**1, "1"),
        (lambda x, y: x**3, "3x²"),
        (lambda x, y: x.sin(), "cos x"),
        (lambda x, y: (y - x) ** 2, "−2(y − x)"),
        (lambda x, y: 0.5 * (y - x) ** 2, "−(y − x)"),
        (lambda x, y: (y - x) ** 2 / 2, "−(y − x)"),
        (lambda x, y: x.sigmoid(), "σ(x)(1 − σ(x))"),
        (lambda x, y: x.tanh(), "1 − tanh² x"),
        (lambda x, y: x.relu(), "[x > 0]"),
        (lambda x, y: y * x + 1, "y"),
        (lambda x, y: y / x, "−y/x²"),
        (lambda x, y: x * x + x, "2x + 1"),
        (lambda x, y: x.sqrt(), "1/(2√x)"),
        (lambda x, y: 2**x, "2^x·ln 2"),
        (lambda x, y: math.e**x, "e^x"),
        (lambda x, y: (math.pi * x).sin(), "cos(π·x)·π"),
    ],
)
def test_formulas_read_as_in_a_textbook(f, expected):
    x = V(0.5, "x")
    graph = Graph(f(x, V(2, "y")).named("f"))
    (link,) = (link for link in graph.links[graph.root] if link.source is x)
    assert Notation().formula(graph.formulas.local(link)) == expected


def test_a_primitive_written_with_math_gets_numeric_labels():
    sine = ag.primitive("sine", math.sin, lambda x, out: [math.cos(x)])
    assert str(ag.explain(sine(V(1, "x")).named("y"), "x")) == "∂y/∂x = 0.5403"


@pytest.mark.parametrize(
    ("label", "shown"),
    [
        *[(label, "w₁") for label in ("w1", "w_1", "w_{1}")],
        ("w_{1, 2}", "w₁,₂"),
        ("y_i", "yᵢ"),
        *[(label, label) for label in ("x_train", "layer1", "w_{B!}")],
        ("a\x1b\x00b", "ab"),
    ],
)
def test_names(label, shown):
    x = V(1, label)
    assert str(Graph(x).name(x)) == shown


def test_repeated_and_missing_labels_get_different_names():
    graph = Graph(V(1, "x1") * V(2, "x_1") + V(3, "v1"))
    names = [str(graph.name(node)) for node in graph.nodes]
    assert names == ["x₁⁽¹⁾", "x₁⁽²⁾", "v₂", "v₁", "out"]
    assert graph.resolve("x₁⁽²⁾").data == 2


@pytest.mark.parametrize(
    ("x", "text"),
    [(2.22324, "2.2232"), (0.004356, "0.004356"), (-4.0, "−4"), (-0.0, "0"), (1.7e-17, "1.7e-17")],
)
def test_numbers(x, text):
    assert number_text(x) == text


def test_a_long_dot_prints_its_ends():
    w, x = (ag.group(label, [V(i) for i in range(40)]) for label in "wx")
    (*_, row) = ag.table(ag.dot(w, x, V(1, "b")).named("z")).rows
    assert row[1] == "w₁·x₁ + w₂·x₂ + w₃·x₃ + … + w₄₀·x₄₀ + b"
