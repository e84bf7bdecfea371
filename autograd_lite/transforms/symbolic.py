"""Passes whose results can be differentiated again.

For that a derivative must be a node. So these passes run each operation's rule on the nodes
themselves, where the forward pass ran it on their numbers.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from heapq import heappop, heappush

from ..core import rules
from ..core.node import Edge, blocked, topological_order
from ..core.support import deferred
from ..core.support.forward import Arrivals, tangents
from ..core.support.leaves import number_at
from ..core.support.mode import transform
from ..core.support.numbers import is_zero
from ..core.value import Value
from ..data.nests import Leaf


def history(results: Iterable[Leaf], since: int) -> list[Value]:
    """The nodes behind these results, oldest first. The search stops before `since`."""
    return topological_order([x for x in results if isinstance(x, Value)], since)


class Symbolic:
    """The part of a graph between some variables and some outputs, to be swept either way."""

    def __init__(self, outputs: Sequence[Leaf], variables: Sequence[Value], since: int) -> None:
        self.outputs, self.variables = outputs, variables
        nodes = history(outputs, since)
        self.reaches_outside = bool(nodes) and nodes[0].order < since
        self.ends = set(map(id, variables))
        self.between: list[Value] = []
        varying = self.varying = set(map(id, variables))
        for node in nodes:
            is_new = node.order >= since and id(node) not in varying
            if is_new and not varying.isdisjoint(map(id, node.inputs)):
                varying.add(id(node))
                self.between.append(node)

    def backward(self, seeds: Sequence[Leaf]) -> list[Leaf]:
        """Σ seed × ∂output/∂variable, for each variable: a node or, if constant, a number."""
        arrivals: dict[Value, Arrivals] = {variable: [] for variable in self.variables}
        waiting: list[tuple[int, Value]] = []  # a heap, latest on top

        def send(upstream: Leaf, node: Leaf, edges: Iterable[Edge]) -> None:
            for source, local, block in edges:
                if block is not True:
                    if source not in arrivals:
                        arrivals[source] = []
                        heappush(waiting, (-source.order, source))
                    arrivals[source].append((upstream, (node, local, block)))

        for output, seed in zip(self.outputs, seeds, strict=True):
            if id(output) in self.varying and not is_zero(seed):
                send(seed, None, [self.start(seed)._replace(source=output)])
        while waiting:
            node = heappop(waiting)[1]
            send(self.add_up(node, arrivals.pop(node)), node, self.edges(node))
        return [self.add_up(x, arrivals[x]) if arrivals[x] else 0.0 for x in self.variables]

    def forward(self, seeds: Sequence[Leaf]) -> list[Leaf]:
        """Σ ∂output/∂variable × seed, for each output."""
        found = {
            variable: self.add_up(variable, [(seed, self.start(seed))])
            for variable, seed in zip(self.variables, seeds, strict=True)
            if not is_zero(seed)
        }
        tangents(self.between, found, self.edges, self.add_up)
        return [found.get(x, 0.0) if isinstance(x, Value) else 0.0 for x in self.outputs]

    def jacobian(self) -> Sequence[Sequence[Leaf]]:
        """A row for each output. That takes a sweep for each output, or one for each variable."""
        if not self.prefers_forward():
            return self.for_each_direction(self.backward, len(self.outputs))
        columns = self.for_each_direction(self.forward, len(self.variables))
        return [[column[i] for column in columns] for i in range(len(self.outputs))]

    def prefers_forward(self) -> bool:
        return len(self.outputs) > len(self.variables)

    def for_each_direction(
        self, sweep: Callable[[Sequence[Leaf]], list[Leaf]], count: int
    ) -> Sequence[Sequence[Leaf]]:
        return [sweep([0.0] * i + [1.0] + [0.0] * (count - 1 - i)) for i in range(count)]

    def start(self, seed: Leaf) -> Edge:
        return Edge(None, 1.0)

    def edges(self, node: Leaf) -> list[Edge]:
        """The node's edges from what varies, each with its local derivative as a node."""
        inputs, varying = node.inputs, self.varying
        slopes = node.slopes  # those of an operation that has failed stay as they are
        if type(slopes) is not deferred.FailedSlopes:
            slopes = node.op.partials(*(_as_it_was(x, node) for x in (*inputs, node)))
        blocks = blocked(node.op, inputs, node.slopes)
        return [Edge(*e) for e in zip(inputs, slopes, blocks, strict=True) if id(e[0]) in varying]

    def add_up(self, node: Leaf, arrivals: Arrivals) -> Leaf:
        return sum_of_products([(x, local) for x, (_, local, _) in arrivals])


def sum_of_products(terms: Sequence[tuple[Leaf, Leaf]]) -> Leaf:
    """Σ x × slope. Terms with a plain 1 stay out of the `dot`, which may then join a matrix."""
    alone, xs, slopes = [], [], []
    for x, slope in terms:
        if type(slope) is float and slope == 1:
            alone.append(x)
        elif type(x) is float and x == 1:
            alone.append(slope)
        else:
            xs.append(x)
            slopes.append(slope)
    if xs:
        alone.insert(0, rules.dot(*xs, *slopes, 0.0) if len(xs) > 1 else xs[0] * slopes[0])
    return rules.total(*alone) if len(alone) > 2 else reduce(operator.add, alone)


def _as_it_was(x: Leaf, user: Value) -> Leaf:
    """`x`, or a copy with the number that it had when `user` was computed."""
    if not hasattr(x, "change") or x.change[0] < user.order:
        return x
    running = transform.get()
    earlier = running.changes.get(x, []) if running else []
    old: Leaf = rules.identity(x)
    old.number = number_at(x, user.order, [*earlier, x.change])
    return old
