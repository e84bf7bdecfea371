"""The folded graph that every view shows: labelled boxes, joined by links."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..core import rules
from ..core.backward import Flow, steps
from ..core.labels import checked_root
from ..core.value import Value
from . import folding
from .box_formulas import BoxFormulas
from .changes import changed_nodes
from .folding import MOST_OPERATIONS as MOST_OPERATIONS
from .names import Name, Names
from .notation import Notation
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
    """

    def __init__(self, root: Value, fold: bool = True, keep: Iterable[Any] = ()) -> None:
        self.root = checked_root(root)
        self.everything = root.ancestry()
        self.changed = changed_nodes(self.everything)
        self.numbers = {node: node.number for node in self.everything} | self.changed
        kept = {node for node in keep if isinstance(node, Value)}
        self._box_up(folding.fold(self.everything, kept) if fold else {})

    def keeping(self, nodes: Iterable[Any]) -> "Graph":
        """This graph, with the same numbers, and with a box for each of these nodes."""
        opened = self.folded.keys() & set(nodes)
        if not opened:
            return self
        graph = self.refolded({x: user for x, user in self.folded.items() if x not in opened})
        reboxed = opened | set(map(self.box_of, opened))
        graph.links |= {box: links for box, links in self.links.items() if box not in reboxed}
        return graph

    def refolded(self, folded: dict[Value, Value]) -> "Graph":
        """This graph, with the same numbers, and with each of these nodes folded into its user."""
        graph = object.__new__(Graph)
        graph.root, graph.everything = self.root, self.everything
        graph.changed, graph.numbers = self.changed, self.numbers
        graph._box_up(folded)
        return graph

    def _box_up(self, folded: dict[Value, Value]) -> None:
        self.folded = folded
        self.nodes = [node for node in self.everything if node not in folded]
        merged = set(folded.values())
        self.links = {
            node: self._merged_links(node) if node in merged else _own_links(node)
            for node in self.nodes
        }
        self.formulas = BoxFormulas(self)
        self._sources: dict[Value, Counter[Value]] = {}
        self._detours: dict[Value, set[Value]] = {}

    @cached_property
    def uses(self) -> dict[Value, list[Link]]:
        """Each box's outgoing links, to the oldest user first."""
        uses: dict[Value, list[Link]] = {node: [] for node in self.nodes}
        for links in self.links.values():
            for link in links:
                uses[link.source].append(link)
        return uses

    def box_of(self, node: Value) -> Value:
        while node in self.folded:
            node = self.folded[node]
        return node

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
        inputs = node.inputs
        if node.op is rules.dot:
            n = len(inputs) // 2
            inputs = [x for i in range(n) for x in (inputs[i], inputs[n + i])] + [inputs[-1]]
        for source in inputs:
            if source in self.folded:
                yield from self.sources(source)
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
    def zeros(self) -> Zeros:
        return Zeros(self)

    def between(self, sources: Iterable[Value]) -> set[Value]:
        """The boxes on some path from any of `sources` to the root."""
        reached = {source for source in sources if source in self.links}
        for node, links in self.links.items():
            for link in links:
                if link.source in reached:
                    reached.add(node)
                    break
        return reached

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
        oldest = min((self.uses[source][0].node.born for source in shared), default=box.born)
        found: set[Value] = set()
        seen, waiting = set(sources), deque(sources)
        while waiting and len(found) < len(shared):
            node = waiting.popleft()
            for link in self.links[node] if node.born >= oldest else ():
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
        return Names(self.nodes)

    def name(self, node: Value) -> Name:
        return self.names[node]

    def gradient_name(self, node: Value, write: Notation) -> str:
        """∂root/∂node."""
        return write.derivative(self.name(self.root), self.name(node))

    def resolve(self, node: NodeOrLabel) -> Value:
        """A node itself, or the one with this label or printed name."""
        return node if isinstance(node, Value) else self.names.find(node)

    def resolve_all(self, nodes: Nodes) -> list[Value]:
        return [self.resolve(node) for node in listed(nodes)]


def listed(nodes: Any) -> Sequence[Any]:
    """One node or label, or any collection of them, as a list."""
    if isinstance(nodes, Iterable) and not isinstance(nodes, str):
        return list(nodes)
    return [nodes]


def _own_links(node: Value) -> list[Link]:
    return [Link(node, *edge, position) for position, edge in enumerate(node.edges)]
