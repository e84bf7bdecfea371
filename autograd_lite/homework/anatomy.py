"""A network's activations, weights and matrices, found from its graph's shape and its groups."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..chain.graph.graph import Graph
from ..chain.graph.neurons import PRODUCTS, SUMS, weightiness
from ..core import rules
from ..core.operations import elementary
from ..core.value import Value
from .working import EXACT, Edges

MOST_STEPS = 16  # in one activation
LINEAR = (*SUMS, *PRODUCTS, rules.sub, rules.neg, rules.identity)
_USUAL = {
    "σ": rules.sigmoid,
    "tanh": rules.tanh,
    "ReLU": rules.relu,
    "softplus": elementary.softplus,
}
T = TypeVar("T")


class Activation(NamedTuple):
    """a = f(z), as one operation or spelled out in several, like 1/(1 + e⁻ᶻ)."""

    a: Value
    z: Value
    steps: Sequence[Value]  # from z to a
    name: str = "f"

    def at(self, z: float) -> tuple[float, float]:
        """f(z) and f′(z)."""
        numbers, slopes = {self.z: z}, {self.z: 1.0}
        for step in self.steps:
            assert step.op is not None
            inputs = [numbers[x] if isinstance(x, Value) else x for x in step.inputs]
            numbers[step], locals_ = EXACT.step(step.op, inputs)
            pairs = zip(step.inputs, locals_, strict=True)
            slopes[step] = sum(local * slopes[x] for x, local in pairs if isinstance(x, Value))
        return numbers[self.a], slopes[self.a]

    def with_slope(self, slope: float) -> dict[Value, Edges]:
        """Edges that give the steps this slope together, along one path."""
        edges: dict[Value, Edges] = {}
        for step in self.steps:
            edges[step] = [(0.0, 0.0)] * len(step.inputs)  # plain numbers, to which nothing flows
            first = [isinstance(x, Value) for x in step.inputs].index(True)
            edges[step][first] = step.inputs[first], slope if step is self.a else 1.0
        return edges


class Product(NamedTuple):
    """weight × input, with where each stands among the inputs of `node`."""

    node: Value
    weight: Value
    input: Any
    weight_at: int
    input_at: int


class Anatomy:
    """The activations and products of a graph. No activation hides a node of `asked`.

    readings   the products. Where nothing tells which of two leaves is the weight, one reading
               takes the left and a second the right
    """

    def __init__(self, graph: Graph, asked: Collection[Value]) -> None:
        self._folded = graph.folded
        self.operations = [node for node in graph.everything if node.op]
        self.users: dict[Value, list[Value]] = defaultdict(list)
        self._depth: dict[Value, int] = {}
        for node in graph.everything:
            sources = _sources(node)
            for source in sources:
                self.users[source].append(node)
            below = max((self._depth[source] for source in sources), default=0)
            self._depth[node] = below + (node.op in PRODUCTS)
        left, right = list(self._products(0)), list(self._products(1))
        alike = [p.weight_at for p in left] == [p.weight_at for p in right]
        self.readings = [left] if alike else [left, right]
        self.activations = self._activations(asked)

    def layers(self, sites: Iterable[tuple[Value, T]]) -> list[list[T]]:
        """Things that stand at nodes, grouped by how many products lie below those."""
        found = defaultdict(list)
        for node, site in sites:
            found[self._depth[node]].append(site)
        return list(found.values())

    def slopes_from(self, results: Mapping[Value, float]) -> dict[Value, Edges]:
        """a(1 − a) and 1 − a² from these results, for a σ or a tanh that is spelled out."""
        edges: dict[Value, Edges] = {}
        for f in self.activations:
            if f.name in ("σ", "tanh") and f.steps[1:] and f.a in results:
                edges |= f.with_slope(*_USUAL[f.name].shown(f.z.number, results[f.a]))
        return edges

    def _products(self, side: int) -> Iterator[Product]:
        for node in self.operations:
            inputs = node.inputs
            n = len(inputs) // 2 * (node.op in PRODUCTS)
            for k in range(n):
                i, j = (n + k, k) if side else (k, n + k)
                if weightiness([inputs[j]]) > weightiness([inputs[i]]):
                    i, j = j, i
                if isinstance(weight := inputs[i], Value) and not weight.op:
                    yield Product(node, weight, inputs[j], i, j)

    def sum_of(self, node: Value) -> Value:
        """The weighted sum that a product goes into. A box of its own ends it."""
        while len(users := self.users[node]) == 1 and users[0].op in SUMS:
            if node not in self._folded and node.op is not rules.mul and users[0] in self._folded:
                break
            node = users[0]
        return node

    def matrices(self, products: Iterable[Product]) -> Iterator[list[list[Product]]]:
        """The square layers: for each neuron, its product with each input."""
        columns = defaultdict(list)
        for product in products:
            if isinstance(product.input, Value):
                columns[product.input].append(product)
        layers = defaultdict(list)
        for source in sorted(columns, key=lambda node: node.order):
            layers[tuple(self.sum_of(p.node) for p in columns[source])].append(columns[source])
        for sums, layer in layers.items():
            if len(set(sums)) == len(sums) == len(layer) > 1:
                yield [list(row) for row in zip(*layer, strict=True)]

    def _activations(self, asked: Collection[Value]) -> list[Activation]:
        """The usual ones anywhere, and any other curve between a weighted sum and the loss."""
        sums = {self.sum_of(product.node) for product in self.readings[0]}
        before_loss: set[Value] = set()
        for node in reversed(self.operations):
            if node in before_loss or not _is_straight(node):
                before_loss.update(_sources(node))
        found: dict[Value, Activation] = {}
        others = defaultdict(list)
        for f in self._curves(asked):
            if found.keys().isdisjoint(f.steps) and (name := _usual_name(f)):
                found[f.a] = f._replace(name=name)
            if f.z in sums and f.a in before_loss and set(self.users[f.z]) <= set(f.steps):
                others[f.z].append(f)
        for curves in others.values():
            f = max(reversed(curves), key=self._is_end)
            found.setdefault(f.a, f)
        return sorted(found.values(), key=lambda f: f.a.order)

    def _is_end(self, f: Activation) -> tuple[bool, bool]:
        """An activation ends where it meets other nodes or, before a plain target, with a bend."""
        meets = any(len(set(_sources(user))) > 1 for user in self.users[f.a])
        return meets, not _is_straight(f.a)

    def _curves(self, asked: Collection[Value]) -> Iterator[Activation]:
        """Each run of steps that bends one node into another and serves nothing else.

        They come by their ends, oldest first, and then from the shortest.
        """
        runs: dict[Value, dict[Value, set[Value]]] = defaultdict(dict)  # by end, then by start
        for a in self.operations:
            ways = [{x: set(), **runs[x]} for x in _sources(a)]
            for z in ways[0] if ways else ():
                if all(z in way for way in ways):
                    inner = set[Value]().union(*(way[z] for way in ways))
                    if len(inner) < MOST_STEPS and inner.isdisjoint(asked):
                        runs[a][z] = steps = {*inner, a}
                        is_closed = all(steps.issuperset(self.users[x]) for x in inner)
                        if is_closed and not all(map(_is_straight, steps)):
                            yield Activation(a, z, sorted(steps, key=lambda x: x.order))


def _usual_name(f: Activation) -> str | None:
    """Two points tell these functions, however they are spelled."""
    if f.a.op is elementary.leaky_relu:
        return "f"
    heights = {z: f.at(z)[0] for z in (-0.6, 0.75)}
    fits = (n for n, op in _USUAL.items() if all(same(h, op.value(z)) for z, h in heights.items()))
    return next(fits, None)


def _is_straight(step: Value) -> bool:
    if step.op is rules.div:
        return not isinstance(step.inputs[1], Value)
    return step.op in LINEAR and (step.op not in PRODUCTS or len(_sources(step)) == 1)


def _sources(node: Value) -> list[Value]:
    return [x for x in node.inputs if isinstance(x, Value)]


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-14)
