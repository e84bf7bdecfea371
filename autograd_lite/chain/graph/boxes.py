"""A computation as boxes joined by links: each unlabelled step is folded into its user's box."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

from ...core import rules
from ...core.operations.conditions import TESTS
from ...core.support.labels import checked_root
from ...core.support.steps import steps
from ...core.value import Value
from ..formulas.names import Name, Names
from .changes import changed_nodes
from .roles import renumbered

MOST_OPERATIONS = 12  # in one box


def fold_steps(nodes: Sequence[Value], keep: Collection[Value]) -> dict[Value, Value]:
    """For each node that gets no box, the node that uses it. `nodes` come oldest first."""
    if not any(node.label and node.op for node in nodes):  # then only a where takes in its test
        keep = set(nodes) - (_tests(nodes) - set(keep))
        if len(keep) == len(nodes):
            return {}
    uses = Counter(source for node in nodes for source in node.inputs)
    folded = {}
    size: dict[Value, int] = {}  # of each node that could still fold, with all inside it
    for node in nodes:
        if node.op is None:
            continue
        operations = 1
        for source in sorted(filter(size.__contains__, node.inputs), key=size.__getitem__):
            if operations + size[source] <= MOST_OPERATIONS:
                operations += size.pop(source)
                folded[source] = node
        if not node.label and uses[node] == 1 and node not in keep:
            size[node] = operations
    return folded


def _tests(nodes: Sequence[Value]) -> set[Value]:
    """The comparisons behind each where's condition."""
    tests: set[Value] = set()
    for node in reversed(nodes):
        if node.op is rules.where or node in tests:
            inputs = node.inputs[:1] if node.op is rules.where else node.inputs
            tests.update(x for x in inputs if isinstance(x, Value) and x.op in TESTS)
    return tests


@dataclass(slots=True, eq=False)
class Link:
    """An edge between two boxes: `local` is ∂node/∂source, with the other sources held still."""

    node: Value
    source: Value
    local: float
    blocked: bool
    position: int  # tells apart the two links of x * x


class Boxes:
    """The graph behind `root`, with each unlabelled step folded into the box that uses it.

    nodes     the boxes, oldest first
    links     each box's incoming links
    folded    for each node that has no box, the node that uses it
    numbers   each node's number when the graph was built, or NaN if that is lost
    changed   the nodes whose `.data` has been replaced since
    roles     names for unlabelled nodes, from their parts in a network
    """

    def __init__(self, root: Value, fold: bool = True, keep: Iterable[Any] = ()) -> None:
        self.root = checked_root(root)
        self.everything = root.ancestry()
        self.changed = changed_nodes(self.everything)
        self.numbers = {node: node.number for node in self.everything} | self.changed
        self._first: Boxes | None = None  # the folding that this one came from
        self.roles: dict[Value, Name] = {}
        self._own_links = cache(_own_links)  # all foldings share these
        self._box_up(self._folding(fold, keep))

    def _folding(self, fold: bool, keep: Iterable[Any]) -> dict[Value, Value]:
        kept = {node for node in keep if isinstance(node, Value)}
        return fold_steps(self.everything, kept) if fold else {}

    def with_fold(self, fold: bool) -> Self:
        """This graph, with the same numbers, folded or not."""
        return self.refolded(self._folding(fold, ()))

    def keeping(self, nodes: Iterable[Any]) -> Self:
        """This graph, with the same numbers, and with a box for each of these nodes."""
        opened = self.folded.keys() & {node for node in nodes if isinstance(node, Value)}
        if not opened:
            return self
        return self.refolded({x: user for x, user in self.folded.items() if x not in opened})

    def refolded(self, folded: dict[Value, Value]) -> Self:
        """This graph, with the same numbers, and with each of these nodes folded into its user."""
        graph = object.__new__(type(self))
        graph.root, graph.everything = self.root, self.everything
        graph.changed, graph.numbers, graph.roles = self.changed, self.numbers, self.roles
        graph._first, graph._own_links = self._first or self, self._own_links
        graph._box_up(folded)
        return graph

    def _box_up(self, folded: dict[Value, Value]) -> None:
        self.folded = folded
        self.nodes = [node for node in self.everything if node not in folded]
        self._sources: dict[Value, Counter[Value]] = {}
        self._detours: dict[Value, set[Value]] = {}

    @cached_property
    def links(self) -> dict[Value, list[Link]]:
        merged = set(self.folded.values())
        return {
            node: self._merged_links(node) if node in merged else self._own_links(node)
            for node in self.nodes
        }

    @cached_property
    def uses(self) -> dict[Value, list[Link]]:
        """Each box's outgoing links, to the oldest user first."""
        uses: dict[Value, list[Link]] = {node: [] for node in self.nodes}
        for links in self.links.values():
            for link in links:
                uses[link.source].append(link)
        return uses

    def box_of(self, node: Value) -> Value:
        return self._boxes.get(node, node)

    @cached_property
    def _boxes(self) -> dict[Value, Value]:
        boxes: dict[Value, Value] = {}
        for node in filter(self.folded.__contains__, reversed(self.everything)):
            boxes[node] = boxes.get(self.folded[node], self.folded[node])
        return boxes

    def members(self, box: Value) -> list[Value]:
        """The operations in a box, each before those that feed it."""
        members = [box]
        for node in members:
            members += filter(self.folded.__contains__, node.inputs)
        return members

    def slopes_within(self, box: Value) -> dict[Value, float]:
        """∂box/∂node for the nodes in and just outside a box, unless a gate cuts them off."""
        slopes = {box: 1.0}
        for _ in steps(self.members(box), slopes):
            pass
        return slopes

    def sources(self, node: Value) -> Iterator[Value]:
        """The boxes that feed a node, in the order of its formula."""
        waiting = _as_written(node)[::-1]
        while waiting:
            source = waiting.pop()
            if source in self.folded:
                waiting += _as_written(source)[::-1]
            elif type(source) is not float:
                yield source

    def _merged_links(self, box: Value) -> list[Link]:
        slopes = self.slopes_within(box)
        return [
            Link(box, source, slopes.get(source, 0.0), source not in slopes, position)
            for position, source in enumerate(dict.fromkeys(self.sources(box)))
        ]

    # ---- Names

    @cached_property
    def names(self) -> Names:
        has_unlabelled = not all(node.label or node in self.roles for node in self.nodes[:-1])
        earlier = self._first.names if self._first and has_unlabelled else None
        return Names(self.nodes, earlier, dict([*self.roles.items(), *self.renumbered.items()]))

    @cached_property
    def renumbered(self) -> dict[Any, Name]:
        return self._first.renumbered if self._first else renumbered(self.everything)

    def name(self, node: Value) -> Name:
        return self.names[node]


def _as_written(node: Value) -> list[Any]:
    """A node's inputs. In a dot, each weight stands beside its partner."""
    if node.op is not rules.dot:
        return list(node.inputs)
    weights, xs, bias = rules.dot_parts(node.inputs)
    return [*(x for pair in zip(weights, xs, strict=True) for x in pair), bias]


def _own_links(node: Value) -> list[Link]:
    return [Link(node, *edge, position) for position, edge in enumerate(node.edges)]
