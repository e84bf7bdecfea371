"""The folded graph that every view shows: labelled boxes, joined by links."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from ..core import rules
from ..core.backward import Flow, steps
from ..core.support.errors import first_nans
from ..core.support.forward import tangents
from ..core.support.groups import group_of
from ..core.support.labels import LabelError, checked_root
from ..core.value import Value
from ..data.rows import is_row
from . import folding
from .box_formulas import BoxFormulas
from .changes import changed_nodes
from .names import Name, Names, parse
from .notation import Notation
from .roles import renumbered
from .terms import Term
from .zeros import Zeros

NodeOrLabel = Value | str
Nodes = NodeOrLabel | Iterable[NodeOrLabel]


@dataclass(slots=True, eq=False)
class Link:
    """An edge between two boxes: `local` is ∂node/∂source, with the other sources held still."""

    node: Value
    source: Value
    local: float
    blocked: bool
    position: int  # tells apart the two links of x * x


class Graph:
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
        self._first: Graph | None = None  # the folding that this one came from
        self.roles: dict[Value, Name] = {}
        self._own_links = cache(_own_links)  # all foldings share these
        self._box_up(self._folding(fold, keep))

    def _folding(self, fold: bool, keep: Iterable[Any]) -> dict[Value, Value]:
        kept = {node for node in keep if isinstance(node, Value)}
        return folding.fold(self.everything, kept) if fold else {}

    def with_fold(self, fold: bool) -> "Graph":
        """This graph, with the same numbers, folded or not."""
        return self.refolded(self._folding(fold, ()))

    def keeping(self, nodes: Iterable[Any]) -> "Graph":
        """This graph, with the same numbers, and with a box for each of these nodes."""
        opened = self.folded.keys() & {node for node in nodes if isinstance(node, Value)}
        if not opened:
            return self
        return self.refolded({x: user for x, user in self.folded.items() if x not in opened})

    def refolded(self, folded: dict[Value, Value]) -> "Graph":
        """This graph, with the same numbers, and with each of these nodes folded into its user."""
        graph = object.__new__(Graph)
        graph.root, graph.everything = self.root, self.everything
        graph.changed, graph.numbers, graph.roles = self.changed, self.numbers, self.roles
        graph._first, graph._own_links = self._first or self, self._own_links
        graph._box_up(folded)
        return graph

    def _box_up(self, folded: dict[Value, Value]) -> None:
        self.folded = folded
        self.nodes = [node for node in self.everything if node not in folded]
        self.formulas = BoxFormulas(self)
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

    # ---- The backward pass

    def flows(self, grads: dict[Value, float] | None = None) -> Iterator[Flow]:
        """The backward pass over the links, one at a time."""
        return steps(reversed(self.nodes), grads or {self.root: 1.0}, self.links.__getitem__)

    @cached_property
    def grads(self) -> dict[Value, float]:
        """Each box's gradient. One that only blocked paths reach is left out."""
        grads = {self.root: 1.0}
        for _ in self.flows(grads):
            pass
        return grads

    @cached_property
    def first_nans(self) -> dict[Value, Flow]:
        return first_nans(self.flows())

    @cached_property
    def zeros(self) -> Zeros:
        return Zeros(self)

    def tangents(self, wrt: Value) -> dict[Value, float]:
        """∂box/∂wrt for each box that an open path from `wrt` reaches."""
        return tangents(self.nodes, {wrt: 1.0}, self.links.__getitem__)

    def between(self, sources: Iterable[Value]) -> set[Value]:
        """The boxes on some path from any of `sources` to the root."""
        reached = {source for source in sources if source in self.links}
        for node, links in self.links.items():
            for link in links:
                if link.source in reached:
                    reached.add(node)
                    break
        return reached

    def shown(self, wrt: Iterable[Value] | None) -> set[Value]:
        """The boxes that a picture or a stepper covers: all, or those on the paths from `wrt`."""
        nodes = set(self.nodes) if wrt is None else self.between(wrt)
        if not nodes:
            raise ValueError(f"No path leads from wrt to {self.name(self.root)}: nothing to show.")
        return nodes

    # ---- Links that are only a part of ∂node/∂source

    def is_twin(self, link: Link) -> bool:
        """Whether another link joins the same two boxes, as in x * x."""
        if link.node not in self._sources:
            self._sources[link.node] = Counter(other.source for other in self.links[link.node])
        return self._sources[link.node][link.source] > 1

    def is_direct(self, link: Link) -> bool:
        """Whether a longer path joins the same two boxes, as in x + tanh x."""
        if link.node not in self._detours:
            self._detours[link.node] = self._sources_with_detours(link.node)
        return link.source in self._detours[link.node]

    def _sources_with_detours(self, box: Value) -> set[Value]:
        sources = [link.source for link in self.links[box]]
        shared = {source for source in sources if self.uses[source][0].node is not box}
        oldest = min((self.uses[source][0].node.order for source in shared), default=box.order)
        found: set[Value] = set()
        seen, waiting = set(sources), deque(sources)
        while waiting and len(found) < len(shared):
            node = waiting.popleft()
            for link in self.links[node] if node.order >= oldest else ():
                if link.source in shared:
                    found.add(link.source)
                if link.source not in seen:
                    seen.add(link.source)
                    waiting.append(link.source)
        return found

    def definition(self, box: Value) -> Term:
        return self.formulas.definition(box)

    # ---- Names

    @cached_property
    def names(self) -> Names:
        has_unlabelled = not all(node.label or node in self.roles for node in self.nodes[:-1])
        earlier = self._first.names if self._first and has_unlabelled else None
        return Names(self.nodes, earlier, {**self.roles, **self.renumbered})

    @cached_property
    def renumbered(self) -> dict[Any, Name]:
        return self._first.renumbered if self._first else renumbered(self.everything)

    def name(self, node: Value) -> Name:
        return self.names[node]

    def gradient_name(self, node: Value, write: Notation) -> str:
        """∂root/∂node."""
        return write.derivative(self.name(self.root), self.name(node))

    def resolve(self, node: NodeOrLabel) -> Value:
        """A node itself, or the one with this label or printed name."""
        return node if isinstance(node, Value) else self.names.find(node)

    def resolve_all(self, nodes: Nodes) -> list[Value]:
        """The same for many. The label of a group stands for its members."""
        found = []
        for node in listed(nodes):
            try:
                found.append(self.resolve(node))
            except LabelError:
                if not (members := self._members_of(node)):
                    raise
                found += members
        return found

    def _members_of(self, label: str) -> list[Value]:
        name = str(parse(label))
        named = self.names.of_group
        members = [x for x in self.nodes if (g := group_of(x)) and str(named(g)) == name]
        return sorted(members, key=lambda node: node.place[1])


def listed(nodes: Any) -> list[Any]:
    """One node or label, or any collection of them, such as a matrix, as a flat list."""
    return [node for part in nodes for node in listed(part)] if is_row(nodes) else [nodes]


def _as_written(node: Value) -> list[Any]:
    """A node's inputs. In a dot, each weight stands beside its partner."""
    if node.op is not rules.dot:
        return list(node.inputs)
    weights, xs, bias = rules.dot_parts(node.inputs)
    return [*(x for pair in zip(weights, xs, strict=True) for x in pair), bias]


def _own_links(node: Value) -> list[Link]:
    return [Link(node, *edge, position) for position, edge in enumerate(node.edges)]
