import itertools
import math

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from autograd_lite.chain.formulas.notation import shortened
from autograd_lite.chain.graph.boxes import MOST_OPERATIONS
from autograd_lite.chain.graph.graph import Graph
from autograd_lite.chain.graph.paths import Path
from autograd_lite.chain.graph.ranking import Ranking
from tests.graphs import random_graph, two_paths


def test_two_paths():
    h, x = two_paths()
    first, second = ag.paths(h, "x")
    assert [node.label for node in first.nodes] == ["h", "g1", "x"]
    assert first.locals + second.locals == pytest.approx([math.sin(1), 2, 1, math.cos(1)])
    assert first.product + second.product == 2.2232442754839328
    assert x.grad == 0


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("fold", [True, False])
def test_backward_paths_and_stepper_agree(seed, fold):
    root, leaves = random_graph(seed)
    root.backward()
    stepper = ag.Stepper(root, fold=fold).run()
    for node in root.ancestry():
        assert stepper.grad(node) == pytest.approx(node.grad, abs=1e-12)
    for leaf in leaves:
        products = [path.product for path in ag.paths(root, leaf, fold=fold)]
        assert len(products) == ag.count_paths(root, leaf, fold=fold)
        assert sum(products) == pytest.approx(leaf.grad, abs=1e-12)
        if products:
            top, rest = Ranking(Graph(root, fold), [leaf]).largest(leaf, 3)
            sizes = sorted(map(abs, products), reverse=True)[:3]
            assert [abs(path.product) for path in top] == pytest.approx(sizes)
            assert sum(path.product for path in top) + rest == pytest.approx(leaf.grad, abs=1e-12)


def test_folding():
    w, x, b = V(3, "w"), V(2, "x"), V(1, "b")
    product = w * x
    z = (product + b).named("z")
    assert Graph(z).nodes == [w, x, b, z]
    assert Graph(z, fold=False).nodes == [w, x, b, product, z]
    assert [path.product for path in ag.paths(z, product)] == [1]
    assert product in Graph((z * product).named("y")).nodes  # it has two consumers
    assert len(Graph(w * x + b).nodes) == 5  # no labels to fold into


def test_a_box_holds_a_dozen_operations_at_most():
    graph = Graph(sum(V(i) * 2 for i in range(100)).named("s"))
    assert max(len(graph.members(node)) for node in graph.nodes) <= MOST_OPERATIONS


def test_a_gate_blocks_a_path_through_an_infinite_slope():
    x = V(0)
    assert [path.product for path in ag.paths((x.sqrt() - 1).relu(), x)] == [0]


def test_astronomically_many_paths():
    y = x = V(1, "x")
    for _ in range(200):
        y = y + y
    assert ag.count_paths(y, x) == 2**200
    assert str(ag.count_paths(y, x)) == "≈10⁶⁰"
    assert [path.product for path in itertools.islice(ag.paths(y, x), 3)] == [1, 1, 1]
    assert "≈10⁶⁰ other paths: 1.6069e60" in str(ag.explain(y, x))
    assert ag.Stepper(y).run().grad(x) == 2.0**200


def test_a_very_deep_graph():
    y = x = V(1, "x")
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert x.grad == ag.count_paths(y, x) == 1
    assert "1 · … · 1 · 1 · 1 · 1\n        = 1\n\nWhere:\n  v₁ = x + 1 = 2" in str(ag.explain(y, x))
    assert ag.Stepper(y).step().total == 1


def test_the_terms_of_a_long_sum_share_the_beginnings_of_their_paths(monkeypatch):
    xs = [V(i) for i in range(1, 201)]
    total = sum(x * x for x in xs)
    graph = Graph(3 * total + total / 2)
    along, made = Path.along, []
    monkeypatch.setattr(Path, "along", lambda path, link: made.append(link) or along(path, link))
    ranking = Ranking(graph, graph.nodes)
    for i, x in enumerate(xs, 1):
        found, rest = ranking.largest(x, 4)
        assert ([path.product for path in found], rest) == ([3 * i] * 2 + [i / 2] * 2, 0)
        assert found[0].length == len(found[0].links) == 204 - i
        assert shortened(found[0].ends) == shortened(list(found[0].links))
    assert len(made) < 10 * len(xs)


@pytest.mark.parametrize("seed", range(30))
def test_all_the_ranked_paths_can_come_in_the_order_of_the_formulas(seed):
    root, leaves = random_graph(seed)
    graph = Graph(root)
    for leaf in leaves:
        found, _ = Ranking(graph, [leaf]).largest(leaf, 10_000, in_order=True)
        positions = [[link.position for link in path.links] for path in found]
        assert positions == sorted(positions) and len(found) == ag.count_paths(root, leaf)
