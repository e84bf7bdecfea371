"""A network's activations, weights and matrices, found in its graph however it was built."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from ..chain.graph import Graph
from ..core import rules
from ..core.value import Value
from ..views.numbers import usual_params
from .working import EXACT

_SUMS = (rules.add, rules.total)
_WEIGHTED = (*_SUMS, rules.mul, rules.dot)
LINEAR = (*_WEIGHTED, rules.sub, rules.neg, rules.identity)
_USUAL = (rules.sigmoid, rules.tanh, rules.relu, rules.leaky_relu, rules.softplus)
T = TypeVar("T")


class Activation(NamedTuple):
    """a = f(z), as one operation or spelled out in several, like 1/(1 + e⁻ᶻ)."""

    a: Value
    z: Value
    steps: Sequence[Value]  # from z to a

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


class Product(NamedTuple):
    """weight × input, with where each stands among the inputs of `node`."""

    node: Value
    weight: Value
    input: Any
    weight_at: int
    input_at: int


class Anatomy:
    """The activations and products of a graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.operations = [node for node in graph.everything if node.op]
        self.users: dict[Value, list[Value]] = defaultdict(list)
        self._depth: dict[Value, int] = {}
        for node in graph.everything:
            sources = _sources(node)
            for source in sources:
                self.users[source].append(node)
            below = max((self._depth[source] for source in sources), default=0)
            self._depth[node] = below + (node.op in (rules.mul, rules.dot))
        self.activations = list(self._activations())
        self.products = list(self._products())

    def layers(self, sites: Iterable[tuple[Value, T]]) -> list[list[T]]:
        """Things that stand at nodes, grouped by how many products lie below those."""
        found = defaultdict(list)
        for node, site in sites:
            found[self._depth[node]].append(site)
        return list(found.values())

    def _activations(self) -> Iterator[Activation]:
        folded = self._graph.folded
        chains: dict[Value, Activation] = {}  # what hangs on one node alone, within a box
        for node in self.operations:
            sources = _sources(node)
            inner = [chains.get(x) if x in folded else None for x in sources]
            starts = {x if k is None else k.z for x, k in zip(sources, inner, strict=True)}
            if len(starts) == 1:
                steps = [step for chain in inner if chain for step in chain.steps]
                chains[node] = Activation(node, starts.pop(), [*steps, node])
        for node, chain in chains.items():
            if node.op in _USUAL:
                yield Activation(node, _sources(node)[0], [node])
            elif folded.get(node) not in chains and self._is_curve(chain):
                yield chain

    def _is_curve(self, chain: Activation) -> bool:
        """Any curve on a weighted sum is an activation, but not x² in a formula, nor the loss."""
        inside = self._graph.box_of(chain.a) is not self._graph.root
        return inside and chain.z.op in _WEIGHTED and not all(map(_is_straight, chain.steps))

    def _products(self) -> Iterator[Product]:
        params = usual_params(self._graph.nodes)
        for node in self.operations:
            inputs = node.inputs
            n = len(inputs) // 2 if node.op in (rules.mul, rules.dot) else 0
            for i, j in [pair for k in range(n) for pair in ((k, n + k), (n + k, k))]:
                weight, other = inputs[i], inputs[j]
                is_leaf = isinstance(weight, Value) and weight.op is None
                if is_leaf and (weight in params or other not in params):
                    yield Product(node, weight, other, i, j)

    def matrices(self) -> Iterator[list[list[Product]]]:
        """The square layers: for each neuron, its product with each input."""
        columns = defaultdict(list)
        for product in self.products:
            if isinstance(product.input, Value):
                columns[product.input].append(product)
        layers = defaultdict(list)
        for source in sorted(columns, key=lambda node: node.born):
            layers[tuple(self.sum_of(p.node) for p in columns[source])].append(columns[source])
        for sums, layer in layers.items():
            if len(set(sums)) == len(sums) == len(layer) > 1:
                yield [list(row) for row in zip(*layer, strict=True)]

    def sum_of(self, node: Value) -> Value:
        """The weighted sum that a product goes into."""
        while len(users := self.users[node]) == 1 and users[0].op in _SUMS:
            if node.label and node.op is not rules.mul and not users[0].label:
                break
            node = users[0]
        return node


def _is_straight(step: Value) -> bool:
    return step.op in LINEAR and (step.op is not rules.mul or len(_sources(step)) == 1)


def _sources(node: Value) -> list[Value]:
    return [x for x in node.inputs if isinstance(x, Value)]


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-14)
