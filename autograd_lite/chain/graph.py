"""The folded graph that every view shows: labelled boxes, joined by links."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..core import rules
from ..core.backward import Flow, steps
from ..core.labels import LabelError, checked_root, no_such_label
from ..core.node import open_edges
from ..core.value import Value
from . import formula
from .formula import Formula
from .names import Name, name_all, parse
from .notation import Notation
from .terms import ONE, Symbol, Term, collect, times

MOST_OPERATIONS = 12  # in one box

NodeOrLabel = Value | str
Nodes = NodeOrLabel | Iterable[NodeOrLabel]


class Link(NamedTuple):
    """An edge between two boxes: `local` is ∂node/∂source."""

    node: Value
    source: Value
    local: float
    blocked: bool
    position: int  # tells apart the two links of x * x


class Graph:
    """The graph behind `root`, with each unlabelled step folded into the box that uses it.

    nodes    the boxes, oldest first
    links    each box's incoming links
    folded   for each node that has no box, the node that uses it
    """

    def __init__(self, root: Value, fold: bool = True, keep: Iterable[Any] = ()) -> None:
        self.root = checked_root(root)
        self.everything = root.ancestry()
        self.folded: dict[Value, Value] = {}
        if fold and any(node.label and node.op for node in self.everything):
            self._fold({node for node in keep if isinstance(node, Value)})
        self.nodes = [node for node in self.everything if node not in self.folded]
        boxes = set(self.folded.values())
        self.links = {
            node: self._merged_links(node) if node in boxes else _own_links(node)
            for node in self.nodes
        }
        self._uses: dict[Value, Counter[Value]] = {}
        self._formulas: dict[Value, tuple[Term, list[Term]]] = {}

    def _fold(self, keep: set[Value]) -> None:
        uses = Counter(source for node in self.everything for source in node.inputs)
        size: dict[Value, int] = {}  # of each node that could still fold, with all inside it
        for node in self.everything:
            operations = 1
            candidates = [source for source in node.inputs if source in size]
            if len(candidates) > 1:
                candidates.sort(key=size.__getitem__)
            for source in candidates:
                if operations + size[source] <= MOST_OPERATIONS:
                    operations += size.pop(source)
                    self.folded[source] = node
            if node.op and not node.label and uses[node] == 1 and node not in keep:
                size[node] = operations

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

    def between(self, sources: Iterable[Value]) -> set[Value]:
        """The boxes on some path from any of `sources` to the root."""
        reached = {source for source in sources if source in self.links}
        for node, links in self.links.items():
            for link in links:
                if link.source in reached:
                    reached.add(node)
                    break
        return reached

    # ---- Names and formulas

    @cached_property
    def names(self) -> dict[Value, Name]:
        return name_all(self.nodes)

    def name(self, node: Value) -> Name:
        """The name of a box, or of a node from some other graph."""
        return self.names.get(node) or parse(str(node.label or "that value"))

    def gradient_name(self, node: Value, write: Notation) -> str:
        """∂root/∂node."""
        return write.derivative(self.name(self.root), self.name(node))

    def resolve(self, node: NodeOrLabel) -> Value:
        """A node itself, or the one with this label or printed name."""
        if isinstance(node, Value):
            return node
        if not isinstance(node, str):
            raise TypeError(f"Expected a Value or its label, not {type(node).__name__}.")
        matches = self._by_label.get(node) or self._by_name.get(str(parse(node)), [])
        if not matches:
            raise no_such_label(node, self._by_label)
        if len(matches) > 1:
            choices = ", ".join(str(self.names[match]) for match in matches[:5])
            raise LabelError(
                f"{len(matches)} nodes have the label {node!r}. Pass the node itself, or one of "
                f"their names: {choices}{', ...' * (len(matches) > 5)}."
            )
        return matches[0]

    def resolve_all(self, nodes: Nodes) -> list[Value]:
        return [self.resolve(node) for node in listed(nodes)]

    @cached_property
    def _by_label(self) -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for node in self.nodes:
            if node.label:
                found.setdefault(str(node.label), []).append(node)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for node, name in self.names.items():
            for text in {str(name), str(name._replace(repeat=0))}:
                found.setdefault(text, []).append(node)
        return found

    def is_twin(self, link: Link) -> bool:
        """Whether another link joins the same two boxes, as in x * x."""
        if link.node not in self._uses:
            self._uses[link.node] = Counter(other.source for other in self.links[link.node])
        return self._uses[link.node][link.source] > 1

    def definition(self, box: Value) -> Term:
        """What a box computes from the boxes before it."""
        return self._formulas_of(box)[0]

    def formula(self, link: Link) -> Term:
        """The formula for a link's local derivative."""
        return self._formulas_of(link.node)[1][link.position]

    def expression(self, node: Any) -> Formula:
        """An input as a formula: its name, or the operations folded into it."""
        if type(node) is float:
            return formula.lift(node)
        if node not in self.folded:
            return Formula(Symbol(self.names[node]), node.number)
        return formula.apply(node.op, [self.expression(source) for source in node.inputs])

    def _formulas_of(self, box: Value) -> tuple[Term, list[Term]]:
        if box not in self._formulas:
            assert box.op is not None
            definition = formula.apply(box.op, [self.expression(x) for x in box.inputs]).term
            routes = list(self._routes(box, ONE))
            if len(self.members(box)) == 1:
                slopes = [term for _, term in routes]
            else:
                by_source: dict[Value, list[Term]] = {}
                for source, term in routes:
                    by_source.setdefault(source, []).append(term)
                slopes = [collect(by_source[link.source]) for link in self.links[box]]
            self._formulas[box] = definition, slopes
        return self._formulas[box]

    def _routes(self, node: Value, outer: Term) -> Iterator[tuple[Value, Term]]:
        """The chain rule inside a box: for each way out of it, the product of the slopes."""
        assert node.op is not None
        inputs = [self.expression(source) for source in node.inputs]
        slopes = formula.partials(node, inputs, formula.apply(node.op, inputs))
        for source, slope in zip(node.inputs, slopes, strict=True):
            if source in self.folded:
                yield from self._routes(source, times(outer, slope))
            elif type(source) is not float:
                yield source, times(outer, slope)


def listed(nodes: Any) -> Sequence[Any]:
    """One node or label, or any collection of them, as a list."""
    if isinstance(nodes, Iterable) and not isinstance(nodes, str):
        return list(nodes)
    return [nodes]


def _own_links(node: Value) -> list[Link]:
    """`node.edges` as links. A deep graph spends its time here, hence no `Edge` and no `zip`."""
    links: list[Link] = []
    if node.op is not None:
        inputs, slopes = node.inputs, node.slopes
        passes = open_edges(node.op, inputs, slopes)
        for i, source in enumerate(inputs):
            if type(source) is not float:
                links.append(Link(node, source, slopes[i], not passes[i], len(links)))
    return links
