"""A computation as boxes joined by links: each unlabelled step is folded into its user's box."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

from ...core import rules
from ...core.node import creation_order
from ...core.operations.conditions import TESTS
from ...core.support.groups import Group
from ...core.support.labels import checked_root
from ...core.support.steps import steps
from ...core.value import Value
from ..formulas.matrices import without_noise
from ..formulas.names import Name, Names
from ..formulas.terms import Symbol
from .changes import changed_nodes
from .roles import renumbered

MOST_OPERATIONS = 12  # in one box


def fold_steps(nodes: Sequence[Value], keep: Collection[Value]) -> set[Value]:
    """Return the nodes that get no box: unlabelled steps with one use. `nodes` are in order."""
    if not any(node.label and node.op for node in nodes):  # then only a where takes in its test
        keep = set(nodes) - (_tests(nodes) - set(keep))
        if len(keep) == len(nodes):
            return set()
    uses = Counter(source for node in nodes for source in node.inputs)
    folded = set()
    size: dict[Value, int] = {}  # of each node that could still fold, with all inside it
    for node in nodes:
        if node.op is None:
            continue
        operations = 1
        for source in sorted(filter(size.__contains__, node.inputs), key=size.__getitem__):
            if operations + size[source] <= MOST_OPERATIONS:
                operations += size.pop(source)
                folded.add(source)
        if not node.label and uses[node] == 1 and node not in keep:
            size[node] = operations
    return folded


def _tests(nodes: Sequence[Value]) -> set[Value]:
    """Return the comparisons behind each where's condition."""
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
    folded    the nodes that have no box. Each is a part of every box that uses it
    numbers   each node's number when the graph was built, or NaN if that is lost
    changed   the nodes whose `.data` has been replaced since
    roles     names for unlabelled nodes, from their parts in a network
    """

    def __init__(self, root: Value, fold: bool = True, keep: Iterable[object] = ()) -> None:
        self.root = checked_root(root)
        self.everything = root.ancestry()
        self.changed = changed_nodes(self.everything)
        self.numbers = {node: node.number for node in self.everything} | self.changed
        self._first: Boxes | None = None  # the folding that this one came from
        self.roles: dict[Value, Name] = {}
        self._own_links = cache(_own_links)  # all foldings share these
        self._box_up(self._folding(fold, keep))

    def _folding(self, fold: bool, keep: Iterable[object]) -> set[Value]:
        kept = {node for node in keep if isinstance(node, Value)}
        return fold_steps(self.everything, kept) if fold else set()

    def with_fold(self, fold: bool) -> Self:
        """Return this graph, with the same numbers, folded or not."""
        return self.refolded(self._folding(fold, ()))

    def keeping(self, nodes: Iterable[object]) -> Self:
        """Return this graph, with the same numbers, and with a box for each of these nodes."""
        opened = self.folded & {node for node in nodes if isinstance(node, Value)}
        return self.refolded(self.folded - opened) if opened else self

    def refolded(self, folded: set[Value]) -> Self:
        """Return this graph, with the same numbers, and with these nodes folded."""
        graph = object.__new__(type(self))
        graph.root, graph.everything = self.root, self.everything
        graph.changed, graph.numbers, graph.roles = self.changed, self.numbers, self.roles
        graph._first, graph._own_links = self._first or self, self._own_links
        graph._box_up(folded)
        return graph

    def _box_up(self, folded: set[Value]) -> None:
        self.folded = folded
        self.nodes = [node for node in self.everything if node not in folded]
        self._derivatives_within = cache(self.derivatives_within)

    @cached_property
    def links(self) -> dict[Value, list[Link]]:
        is_plain = self.folded.isdisjoint
        return {
            node: self._own_links(node) if is_plain(node.inputs) else self._merged_links(node)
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
        """Return a node's own box, or the oldest that it is folded into."""
        return self._boxes[node][0] if node in self.folded else node

    @cached_property
    def _boxes(self) -> dict[Value, list[Value]]:
        boxes: dict[Value, list[Value]] = {}
        for box in self.nodes:
            for node in self.members(box)[1:]:
                boxes.setdefault(node, []).append(box)
        return boxes

    def members(self, box: Value) -> list[Value]:
        """Return the operations in a box, each before those that feed it."""
        members, waiting = {box}, [box]
        while waiting:
            inner = self.folded.intersection(waiting.pop().inputs) - members
            members |= inner
            waiting += inner
        return sorted(members, key=creation_order, reverse=True)

    def derivatives_within(self, box: Value) -> dict[Value, float]:
        """Return ∂box/∂node for the nodes in and just outside a box that no gate cuts off."""
        locals_, sizes = {box: 1.0}, defaultdict[Value, float](float)
        for flow in steps(self.members(box), locals_):
            sizes[flow.edge.source] += abs(flow.contribution)
        return {node: without_noise(local, sizes[node]) for node, local in locals_.items()}

    def folded_gradient(self, node: Value, grads: Mapping[Value, float]) -> float:
        """Return the gradient of a folded node, given those of the boxes."""
        boxes = (box for box in self._boxes[node] if box in grads)
        locals_ = ((grads[box], self._derivatives_within(box).get(node)) for box in boxes)
        return sum((grad * local for grad, local in locals_ if local is not None), 0.0)

    def sources(self, node: Value) -> Iterator[Value]:
        """Yield the boxes that feed a node, in the order of its formula."""
        waiting, seen = _as_written(node)[::-1], set()
        while waiting:
            source = waiting.pop()
            if type(source) is float or source in seen:
                continue
            if source in self.folded:
                seen.add(source)
                waiting += _as_written(source)[::-1]
            else:
                yield source

    def _merged_links(self, box: Value) -> list[Link]:
        locals_ = self.derivatives_within(box)
        return [
            Link(box, source, locals_.get(source, 0.0), source not in locals_, position)
            for position, source in enumerate(dict.fromkeys(self.sources(box)))
        ]

    # ---- Names

    @cached_property
    def names(self) -> Names:
        has_unlabelled = not all(node.label or node in self.roles for node in self.nodes[:-1])
        earlier = self._first.names if self._first and has_unlabelled else None
        return Names(self.nodes, earlier, dict([*self.roles.items(), *self.renumbered.items()]))

    @cached_property
    def renumbered(self) -> dict[Value | Group, Name]:
        return self._first.renumbered if self._first else renumbered(self.everything)

    def name(self, node: Value) -> Name:
        return self.names[node]

    def symbol(self, node: Value) -> Symbol:
        return Symbol(self.name(node), node, self.numbers.get(node, node.number))


def _as_written(node: Value) -> list[Any]:
    """Return a node's inputs. In a dot, each weight stands beside its partner."""
    if node.op is not rules.dot:
        return list(node.inputs)
    weights, xs, bias = rules.dot_parts(node.inputs)
    return [*(x for pair in zip(weights, xs, strict=True) for x in pair), bias]


def _own_links(node: Value) -> list[Link]:
    return [Link(node, *edge, position) for position, edge in enumerate(node.edges)]
