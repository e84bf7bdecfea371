"""Passes whose results can be differentiated again.

For that a derivative must be a node. So these passes run each operation's rule on the nodes
themselves, where the forward pass ran it on their numbers.
"""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from typing import Any

from ..core import rules
from ..core.changes import number_at
from ..core.forward import Arrivals, tangents
from ..core.mode import transform
from ..core.node import Edge, blocked
from ..core.value import Value


def history(results: Iterable[Any], since: int) -> list[Value]:
    """The nodes behind these results, oldest first. The search stops at those born earlier."""
    top = Value(0.0)
    top.op = rules.total
    top.connect(list(results), ())
    return top.ancestry(since)[:-1]


def is_zero(x: Any) -> bool:
    """Only a plain 0 can be left out of a sum: a node that holds 0 may yet vary."""
    return type(x) is float and x == 0


class Symbolic:
    """The part of a graph between some variables and some outputs, to be swept either way."""

    def __init__(self, outputs: Sequence[Any], variables: Sequence[Value], since: int) -> None:
        self.outputs, self.variables = outputs, variables
        nodes = history(outputs, since)
        self.reaches_outside = bool(nodes) and nodes[0].born < since
        self.ends = set(map(id, variables))
        self.between: list[Value] = []
        varying = self.varying = set(map(id, variables))
        for node in nodes:
            is_new = node.born >= since and id(node) not in varying
            if is_new and not varying.isdisjoint(map(id, node.inputs)):
                varying.add(id(node))
                self.between.append(node)

    def backward(self, seeds: Sequence[Any]) -> list[Any]:
        """Σ seed × ∂output/∂variable, for each variable: a node or, if constant, a number."""
        arrivals: dict[Value, Arrivals] = {}
        waiting: list[tuple[int, Value]] = []  # a heap, youngest on top

        def send(target: Any, upstream: Any, edge: Edge) -> None:
            if target not in arrivals:
                arrivals[target] = []
                heappush(waiting, (-target.born, target))
            arrivals[target].append((upstream, edge))

        for output, seed in zip(self.outputs, seeds, strict=True):
            if id(output) in self.varying and not is_zero(seed):
                send(output, seed, self.start(seed))
        ends: dict[Value, Any] = dict.fromkeys(self.variables, 0.0)
        while waiting:
            node = heappop(waiting)[1]
            upstream = self.add_up(node, arrivals.pop(node))
            if node in ends:
                ends[node] = upstream
                continue
            for source, local, block in self.edges(node):
                if block is not True:
                    send(source, upstream, Edge(node, local, block))
        return [ends[variable] for variable in self.variables]

    def forward(self, seeds: Sequence[Any]) -> list[Any]:
        """Σ ∂output/∂variable × seed, for each output."""
        found = {
            variable: self.add_up(variable, [(seed, self.start(seed))])
            for variable, seed in zip(self.variables, seeds, strict=True)
            if not is_zero(seed)
        }
        tangents(self.between, found, self.edges, self.add_up)
        return [found.get(x, 0.0) if isinstance(x, Value) else 0.0 for x in self.outputs]

    def jacobian(self) -> Sequence[Sequence[Any]]:
        """A row for each output. That takes a sweep for each output, or one for each variable."""
        if len(self.outputs) <= len(self.variables):
            return self.for_each_direction(self.backward, len(self.outputs))
        columns = self.for_each_direction(self.forward, len(self.variables))
        return [[column[i] for column in columns] for i in range(len(self.outputs))]

    def for_each_direction(self, sweep: Any, count: int) -> Sequence[Sequence[Any]]:
        return [sweep([0.0] * i + [1.0] + [0.0] * (count - 1 - i)) for i in range(count)]

    def start(self, seed: Any) -> Edge:
        return Edge(None, 1.0)

    def edges(self, node: Any) -> list[Edge]:
        """The node's edges from what varies, each with its slope as a node."""
        inputs, varying = node.inputs, self.varying
        slopes = node.op.partials(*(_as_it_was(x, node) for x in (*inputs, node)))
        blocks = blocked(node.op, inputs, node.slopes)
        return [Edge(*e) for e in zip(inputs, slopes, blocks, strict=True) if id(e[0]) in varying]

    def add_up(self, node: Any, arrivals: Arrivals) -> Any:
        if len(arrivals) > 1:
            return rules.dot(*[x for x, _ in arrivals], *[edge.local for _, edge in arrivals], 0.0)
        ((x, edge),) = arrivals
        if type(edge.local) is float and edge.local == 1:
            return x
        return edge.local if type(x) is float and x == 1 else x * edge.local


def _as_it_was(x: Any, user: Value) -> Any:
    """`x`, or a stand-in with the number that it had when `user` was computed."""
    if not hasattr(x, "change") or x.change[0] < user.born:
        return x
    running = transform.get()
    earlier = running.changes.get(x, []) if running else []
    old = rules.identity(x)
    old.number = number_at(x, user.born, [*earlier, x.change])
    return old
