"""The folded graph that every view shows: labelled boxes, joined by links."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Set
from functools import cache, cached_property
from typing import Any

from ...core.support.forward import tangents
from ...core.support.groups import group_of
from ...core.support.steps import Flow, first_nans, steps
from ...core.value import Value
from ...data.rows import is_row
from ..formulas.matrices import without_noise
from ..formulas.names import parse
from ..formulas.notation import Notation
from ..formulas.terms import Derivative, Term
from .box_formulas import BoxFormulas
from .boxes import Boxes, Link

NodeOrLabel = Value | str
Nodes = NodeOrLabel | Iterable[NodeOrLabel]


class Graph(Boxes):
    """The boxes and links behind a root, with their gradients and formulas."""

    @cached_property
    def formulas(self) -> BoxFormulas:
        return BoxFormulas(self)

    # ---- The backward pass

    @cached_property
    def grads(self) -> dict[Value, float]:
        """Each box's gradient. One that only blocked paths reach is left out.

        Where contributions cancel but for the floats' rounding, it is 0.
        """
        grads, sizes = {self.root: 1.0}, defaultdict[Value, float](float)
        for node in reversed(self.nodes):
            if node in grads:
                grads[node] = upstream = without_noise(grads[node], sizes[node])
                for link in self.links[node]:
                    if not link.blocked:
                        grads[link.source] = grads.get(link.source, 0.0) + upstream * link.local
                        sizes[link.source] += abs(upstream * link.local)
        return grads

    @cached_property
    def first_nans(self) -> dict[Value, Flow]:
        return first_nans(steps(reversed(self.nodes), {self.root: 1.0}, self.links.__getitem__))

    @cached_property
    def zeros(self) -> Zeros:
        return Zeros(self)

    def tangents(self, wrt: Value) -> dict[Value, float]:
        """Return ∂box/∂wrt for each box that an open path from `wrt` reaches."""
        return tangents(self.nodes, {wrt: 1.0}, self.links.__getitem__)

    def between(self, sources: Iterable[Value]) -> set[Value]:
        """Return the boxes on some path from any of `sources` to the root."""
        reached = {source for source in sources if source in self.links}
        for node, links in self.links.items():
            for link in links:
                if link.source in reached:
                    reached.add(node)
                    break
        return reached

    def shown(self, wrt: Iterable[Value] | None) -> set[Value]:
        """Return the boxes that a view covers: all, or those on the paths from `wrt`."""
        nodes = set(self.nodes) if wrt is None else self.between(wrt)
        if not nodes:
            raise ValueError(f"No path leads from wrt to {self.name(self.root)}: nothing to show.")
        return nodes

    # ---- Links that are only a part of ∂node/∂source

    def is_twin(self, link: Link) -> bool:
        """Whether another link joins the same two boxes, as in x * x."""
        return self._source_counts(link.node)[link.source] > 1

    def is_direct(self, link: Link) -> bool:
        """Whether a longer path joins the same two boxes, as in x + tanh x."""
        return link.source in self._detours(link.node)

    @cached_property
    def _source_counts(self) -> Callable[[Value], Counter[Value]]:
        return cache(lambda box: Counter(link.source for link in self.links[box]))

    @cached_property
    def _detours(self) -> Callable[[Value], set[Value]]:
        return cache(self._sources_with_detours)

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

    def gradient(self, node: Value) -> Derivative:
        """Return the symbol ∂root/∂node."""
        return Derivative(self.symbol(self.root), self.symbol(node), self.grads.get(node, 0.0))

    def gradient_name(self, node: Value, write: Notation) -> str:
        return write.derivative(self.name(self.root), self.name(node))

    def resolve(self, node: NodeOrLabel) -> Value:
        """Return a node itself, or the one with this label or printed name."""
        return node if isinstance(node, Value) else self.names.find(node)

    def resolve_all(self, nodes: Nodes, among: Set[Value] | None = None) -> list[Value]:
        """Return the nodes that these stand for. The label of a group stands for its members.

        Where several nodes or groups have a label, `among` leaves only those that it touches.
        """
        return [found for node in listed(nodes) for found in self._resolved(node, among)]

    def _resolved(self, label: NodeOrLabel, among: Set[Value] | None) -> list[Value]:
        if not isinstance(label, str):
            return [self.resolve(label)]
        nodes = self.names.matches(label)
        if len(nodes) == 1 and (among is None or nodes[0] in among):
            return nodes
        name, groups = str(parse(label)), defaultdict(list)
        for node in self.nodes:
            if (group := group_of(node)) and str(self.names.of_group(group)) == name:
                groups[group].append(node)
        members = list(groups.values())
        if among is not None:
            if len(touched := [node for node in nodes if node in among]) == 1:
                return touched
            members = [some for some in members if not among.isdisjoint(some)] or members
        flat = sorted((x for some in members for x in some), key=lambda node: node.place[1])
        return flat or [self.resolve(label)]


def listed(nodes: Any) -> list[Any]:
    """Return one node or label, or any collection of them, such as a matrix, as a flat list."""
    return [node for part in nodes for node in listed(part)] if is_row(nodes) else [nodes]


MOST_REASONS = 3  # that are given for one zero


class Zeros:
    """Where the gradient stops. It is a backward pass of absolute values, so nothing cancels.

    sizes   the sum over a node's paths of |product|, if one of them has no factor 0
    stops   for every other node, the links nearest the root that make its paths 0
    """

    def __init__(self, graph: Graph) -> None:
        self.sizes = sizes = {graph.root: 1.0}
        self.stops: dict[Value, dict[Link, None]] = {}
        for node in reversed(graph.nodes):
            for link in graph.links[node]:
                if node not in sizes:
                    self._note(link.source, self.stops[node])
                elif link.blocked or link.local == 0:
                    self._note(link.source, {link: None})
                else:
                    sizes[link.source] = sizes.get(link.source, 0.0) + sizes[node] * abs(link.local)

    def _note(self, node: Value, links: dict[Link, None]) -> None:
        known = self.stops.get(node)
        if known is None:
            self.stops[node] = links
        elif len(known) <= MOST_REASONS:
            self.stops[node] = known | links
