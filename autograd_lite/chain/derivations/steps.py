"""The one stream of steps behind the terminal, the frames and the player.

A step belongs to a unit: one box at the level "edge", else a neuron or a layer. Going forward, it
reveals the unit's values and slopes. Going back, it passes gradients along the links into the
unit: along one of them at the level "edge", else along all.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core.support.steps import steps
from ...core.value import Value
from ..formulas.lines import fitted
from ..formulas.notation import Notation
from ..graph import reasons
from ..graph.boxes import Link
from ..graph.graph import MOST_REASONS, Graph, Nodes
from ..graph.paths import Readable, counted
from ..graph.reasons import warnings
from .by_layer import ByLayer
from .by_neuron import ByNeuron
from .equations import Equation, Side, cells_in, equation, inline
from .shares import Share, gradient
from .structure import Structure
from .tensors import Tensor
from .units import Unit, level_of, units_of


class Transfer(NamedTuple):
    """What passes back along one link: its source gains `upstream × local`."""

    link: Link
    upstream: float
    contribution: float
    before: float  # the source's gradient before this
    total: float  # and after it
    added: int  # how many links have added to it before this one
    waiting: int  # and how many more will


@dataclass(frozen=True, repr=False)
class Step(Readable):
    """One step. A step back along one edge also has that edge's `.source`, `.local` and so on."""

    number: int
    unit: Unit
    transfers: tuple[Transfer, ...]  # none in a forward step
    stream: Stream = field(compare=False)
    undone: bool = field(default=False, compare=False)

    @property
    def forward(self) -> bool:
        return not self.transfers

    @property
    def node(self) -> Value:
        """The box, or the last one of the neuron or layer."""
        return self.unit.nodes[-1]

    @property
    def transfer(self) -> Transfer:
        if len(self.transfers) != 1:
            raise AttributeError(
                f"Step {self.number} goes back along {len(self.transfers)} edges, not one. "
                "Each is in its .transfers"
            )
        return self.transfers[0]

    source = property(lambda self: self.transfer.link.source)
    local = property(lambda self: self.transfer.link.local)
    upstream = property(lambda self: self.transfer.upstream)
    contribution = property(lambda self: self.transfer.contribution)
    total = property(lambda self: self.transfer.total)

    @property
    def partial(self) -> bool:
        """Whether more edges will add to a gradient that this step has added to."""
        return any(last.waiting for last in self.results().values())

    def results(self) -> dict[Value, Transfer]:
        """For each node whose gradient this step adds to, the last transfer to it."""
        return {transfer.link.source: transfer for transfer in self.transfers}

    def lines(self) -> list[str]:
        """The caption: a heading, then a line for each equation."""
        return [heading(self), *(f"{name}: {text}" for name, text in caption(self))]

    def __repr__(self) -> str:
        if self.undone:
            return undone(self)
        said = caption(self)
        width = max(len(name) for name, _ in said) + 2
        lines = fitted((f"  {name:<{width}}{text}" for name, text in said), width + 2)
        return "\n".join([heading(self), *lines, *warnings(self.stream.graph)])


class Stream:
    """The steps of a graph, numbered from 1 and worked out as they are first asked for.

    graph    by neuron or by layer, this is the graph of `level.structure`
    nodes    the boxes that it covers: all, or those on the paths from `wrt`
    turn     how many forward steps come before the backward pass
    uses     how many links add to each node's gradient
    """

    def __init__(
        self,
        graph: Graph,
        digits: int = 4,
        detail: str = "edge",
        forward: bool = False,
        wrt: Nodes | None = None,
    ) -> None:
        self.wrt = wrt = None if wrt is None else graph.resolve_all(wrt)
        self._by_edges = graph
        self.level = level_of(graph, detail, keep=wrt or ())
        self.graph = graph = self.level.graph if self.level else graph.keeping(wrt or ())
        self.write, self.detail, self.forward = Notation(digits), detail, forward
        self.nodes = graph.shown(wrt)
        self.units = units_of(graph, self.level, self.nodes)
        self.uses = Counter(link.source for node in self.nodes for link in self.links_into(node))
        self.turn = len(self.units) if forward else 0
        back = self.uses.total() if detail == "edge" else sum(map(self._is_fed, self.units))
        self._length = self.turn + back
        self._steps: list[Step] = []
        self._coming = self._in_order()

    @property
    def structure(self) -> Structure | None:
        return self.level.structure if self.level else None

    def but(self, fold: bool | None = None, **changes: Any) -> Stream:
        """The same pass, on the same numbers, with other options."""
        same = {"digits": self.write.digits, "detail": self.detail, "forward": self.forward}
        options: dict[str, Any] = {**same, "wrt": self.wrt, **changes}
        return Stream(self._by_edges if fold is None else self._by_edges.with_fold(fold), **options)

    def links_into(self, node: Value) -> list[Link]:
        links = self.graph.links[node]
        return links if self.wrt is None else [k for k in links if k.source in self.nodes]

    def _is_fed(self, unit: Unit) -> bool:
        return any(map(self.links_into, unit.nodes))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Step:
        index = range(self._length)[index]
        for unit, transfers in itertools.islice(self._coming, max(0, index + 1 - len(self._steps))):
            self._steps.append(Step(len(self._steps) + 1, unit, transfers, self))
        return self._steps[index]

    def __iter__(self) -> Iterator[Step]:
        return map(self.__getitem__, range(self._length))

    def _in_order(self) -> Iterator[tuple[Unit, tuple[Transfer, ...]]]:
        for unit in self.units[: self.turn]:
            yield unit, ()
        grads = {self.graph.root: 1.0}
        latest: dict[Value, Transfer] = {}
        for unit in reversed(self.units):
            transfers = []
            for flow in steps(reversed(unit.nodes), grads, self.links_into):
                source = flow.edge.source
                last = latest.get(source)
                before, added = (last.total, last.added + 1) if last else (0.0, 0)
                numbers = flow.upstream, flow.contribution, before, flow.total
                latest[source] = Transfer(flow.edge, *numbers, added, self.uses[source] - added - 1)
                transfers.append(latest[source])
            if self.detail == "edge":
                yield from ((unit, (transfer,)) for transfer in transfers)
            elif transfers:
                yield unit, tuple(transfers)

    def position_like(self, other: Stream, position: int) -> int:
        """How many of these steps are done once `position` steps of `other` are."""
        done = list(itertools.islice(other, position))
        computed = {node for step in done for node in step.unit.nodes}
        passed = Counter((x.link.node, x.link.source) for step in done for x in step.transfers)
        left = Counter({box: len(other.links_into(box)) for box in other.nodes})
        for (box, _), count in passed.items():
            left[box] -= count
        is_back = position > other.turn

        def is_passed(link: Link) -> bool:
            """A link that `other` has folded another way counts once its whole box is done."""
            passed[link.node, link.source] -= 1
            box = other.graph.box_of(link.node)
            return passed[link.node, link.source] >= 0 or (is_back and not left[box])

        def is_done(step: Step) -> bool:
            if not step.forward:
                return all(is_passed(transfer.link) for transfer in step.transfers)
            boxes = map(other.graph.box_of, step.unit.nodes)
            return position >= other.turn or computed.issuperset(boxes)

        return sum(1 for _ in itertools.takewhile(is_done, self))


def opening(stream: Stream) -> list[str]:
    """The caption before the first step."""
    graph = stream.graph
    if stream.turn:
        return ["The forward pass starts from the inputs and parameters."]
    return [f"The pass starts from {graph.gradient_name(graph.root, stream.write)} = 1."]


def route(step: Step) -> str:
    """Where a step goes: "forward to z", "from z back to w", "back through layer 2"."""
    graph = step.stream.graph
    unit = step.unit.title or graph.name(step.node)
    if step.forward:
        return f"forward to {unit}"
    if step.stream.detail == "edge":
        return f"from {unit} back to {graph.name(step.source)}"
    return f"back through {unit}"


def heading(step: Step) -> str:
    return f"Step {step.number} of {len(step.stream)}: {route(step)}"


def undone(step: Step) -> str:
    text = f"Undid step {step.number} of {len(step.stream)}: {route(step)}."
    if len(step.transfers) != 1:
        return text
    graph, write = step.stream.graph, step.stream.write
    name, before = graph.gradient_name(step.source, write), write.number(step.transfer.before)
    return f"{text} {name} is back to {before}, with this edge still to add."


def caption(step: Step) -> list[Line]:
    graph, level = step.stream.graph, step.stream.level
    if not step.forward:
        return _backward_by_level(step, level) if level else _backward_by_edge(step)
    lines = _forward_by_layer(step, level) if isinstance(level, ByLayer) else _forward_by_edge(step)
    if step.node is graph.root:
        start = graph.gradient_name(graph.root, step.stream.write)
        lines.append(("backward pass", f"starts from {start} = 1"))
    return lines


Line = tuple[str, str]  # what it is about, and the text
MOST_SLOPES = 6  # of one node, going forward


def _forward_by_edge(step: Step) -> list[Line]:
    stream = step.stream
    graph, write, lines = stream.graph, stream.write, []
    for node in step.unit.nodes:
        links = stream.links_into(node)
        shown = links if len(links) <= MOST_SLOPES else links[: MOST_SLOPES - 1]
        slopes = [" = ".join(reasons.equation(graph, link, write)) for link in shown]
        slopes += [f"and {len(links) - len(shown)} more"] * (shown is not links)
        lines.append(("value", " = ".join(reasons.definition(graph, node, write))))
        lines += [("local derivative", slope) for slope in slopes] + where(graph, shown, write)
    return lines


def _backward_by_edge(step: Step) -> list[Line]:
    graph, write, transfer = step.stream.graph, step.stream.write, step.transfer
    link = transfer.link
    slope = reasons.equation(graph, link, write)
    local = " = ".join(slope)
    if not link.node.label:
        local += f", since {' = '.join(reasons.definition(graph, link.node, write)[:2])}"

    numbers = write.product_sides([transfer.upstream, link.local], transfer.contribution)
    symbols = f"{graph.gradient_name(link.node, write)} × {slope[0]}"
    product = " = ".join([symbols, *(side.replace("·", "×") for side in numbers)])
    if link.blocked:
        product = f"0, because {reasons.why_blocked(graph, link, write)}"

    terms = [transfer.before] * (transfer.added > 0) + [transfer.contribution]
    sides = [graph.gradient_name(link.source, write), *write.sum_sides(terms, transfer.total)]
    lines = [
        ("local derivative", local),
        *where(graph, [link], write),
        ("upstream × local", product),
        ("gradient", f"{' = '.join(sides)} {state(transfer.waiting)}"),
    ]
    if not link.blocked and (reason := why_zero(graph, transfer, write)):
        lines.append(("zero because", reason))
    return lines


def why_zero(graph: Graph, transfer: Transfer, write: Notation) -> str:
    link = transfer.link
    if transfer.contribution != 0:
        return "the paths cancel" if transfer.total == 0 and not transfer.waiting else ""
    if transfer.upstream == 0:
        return reasons.why_zeros(graph, [link.node], write, most=1)
    return reasons.why_stopped(graph, link, write) if link.local == 0 else reasons.UNDERFLOW


def where(graph: Graph, links: Iterable[Link], write: Notation) -> list[Line]:
    aliases = reasons.aliases(map(graph.formulas.slope, links), write)
    return [("where", ", ".join(map(" = ".join, aliases)))] if aliases else []


def state(waiting: int) -> str:
    return f"(partial: {counted(waiting, 'more edge')} to add)" if waiting else "(complete)"


MOST_LINES = 4  # of one kind in a step
MOST_CELLS = 12  # of the matrices in one side of an equation


def _backward_by_level(step: Step, level: ByNeuron | ByLayer) -> list[Line]:
    if isinstance(level, ByNeuron):
        return _first_few(_through_neuron(step, level)) + _zeros(step)
    return _first_few(_through_layer(step, level)) + _zeros(step)


def _first_few(lines: Iterable[Line]) -> list[Line]:
    lines = list(lines)
    total, seen = Counter(kind for kind, _ in lines), Counter[str]()
    kept = []
    for kind, text in lines:
        seen[kind] += 1
        if seen[kind] < MOST_LINES or total[kind] == MOST_LINES:
            kept.append((kind, text))
        elif seen[kind] == MOST_LINES:
            kept.append((kind, f"and {total[kind] - MOST_LINES + 1} more"))
    return kept


def _zeros(step: Step) -> list[Line]:
    """The first few reasons why links of this step pass nothing on."""
    graph, write = step.stream.graph, step.stream.write
    inside = set(step.unit.nodes)
    found: dict[str, None] = {}
    idle: set[Value] = set()  # with no gradient of their own, they give all their links one reason
    for transfer in step.transfers:
        node = transfer.link.node
        if node not in idle and (reason := why_zero(graph, transfer, write)):
            found[reason] = None
            if transfer.upstream == 0:
                idle.add(node)
            idle |= {transfer.link.source} & inside
        if len(found) > MOST_REASONS:
            break
    listing = [*list(found)[:MOST_REASONS], *["and more like that"] * (len(found) > MOST_REASONS)]
    return [("zero because", reason) for reason in listing]


# ---- By neuron


def _through_neuron(step: Step, level: ByNeuron) -> Iterator[Line]:
    graph, write = level.graph, step.stream.write
    neuron = level.structure.neuron_of.get(step.node)
    kinds: dict[Any, str] = {}
    if neuron:
        kinds = dict.fromkeys(neuron.inputs, "input") | dict.fromkeys(neuron.weights, "weight")
        kinds |= {neuron.bias: "bias", neuron.z: "delta"}
        if neuron.z is step.node:
            delta = write.number(step.transfers[0].upstream)
            yield "delta", f"{level.left(neuron.z, write)} = {delta}"
    by_kind: dict[str, list[Transfer]] = {}
    for transfer in step.transfers:
        by_kind.setdefault(kinds.get(transfer.link.source, "gradient"), []).append(transfer)
    for kind in ("delta", "bias", "weight", "input", "gradient"):
        for place, transfer in enumerate(by_kind.get(kind, ())):
            yield kind, _passed(level, transfer, write) if place < MOST_LINES else ""
    yield from where(graph, (x.link for x in by_kind.get("gradient", [])[:MOST_LINES]), write)


def _passed(level: ByNeuron, transfer: Transfer, write: Notation) -> str:
    """∂J/∂w = δ · x = 2 · 3 = 6, or ∂J/∂x gains δ · w = 2 · 4 = 8, and is now 9."""
    link = transfer.link
    sides = level.product(link, write)
    if link.local != 1 and link.node is not level.graph.root:
        sides += write.product_sides([transfer.upstream, link.local], transfer.contribution)[:1]
    if not all(map(math.isfinite, (transfer.upstream, link.local))):
        sides = [] if transfer.contribution == 0 else sides  # a gate stops even ∞
    product = " = ".join(dict.fromkeys([*sides, write.number(transfer.contribution)]))
    name = level.left(link.source, write)
    if not (transfer.added or transfer.waiting):
        return f"{name} = {product}"
    so_far = f", and is now {write.number(transfer.total)}" * (transfer.added > 0)
    return f"{name} gains {product}{so_far} {state(transfer.waiting)}"


# ---- By layer


def _text(equation: Equation, write: Notation, verb: str = "=") -> str:
    return f"{equation.left} {verb} {' = '.join(inline(side, write) for side in equation.sides)}"


def _shares(step: Step, level: ByLayer, user: Tensor) -> list[Share]:
    """Those that this stream covers."""
    sources = level.tensors.sources[user]
    return [level.share(user, x) for x in sources if not step.stream.nodes.isdisjoint(x.nodes)]


def _forward_by_layer(step: Step, level: ByLayer) -> list[Line]:
    write, lines = step.stream.write, []
    for tensor in step.unit.tensors:
        lines.append(("value", _text(level.value(tensor, write), write)))
        for share in _shares(step, level, tensor)[:MOST_SLOPES]:
            if slope := share.equation(write):
                lines.append(("local derivative", _text(slope, write)))
            lines += (("where", _text(aside, write)) for aside in share.asides(write))
    return lines


def _through_layer(step: Step, level: ByLayer) -> Iterator[Line]:
    tensors, write, results = level.tensors, step.stream.write, step.results()
    for user in reversed(step.unit.tensors):
        if user.layers and user is step.unit.tensors[-1]:
            yield "delta", f"{level.left(user, write)} = {inline([gradient(tensors, user)], write)}"
        for share in sorted(_shares(step, level, user), key=lambda x: level.rank(x.source, user)):
            source, forms = share.source, share.forms(write)
            sides: list[Side] = [[forms.symbols], [forms.formulas or forms.symbols]]
            sides += (side for side in share.working(write) if cells_in(side) <= MOST_CELLS)
            passed = equation(level.left(source, write), [*sides, [share.result]], write)
            if len(tensors.users[source]) == 1:
                text = _text(passed, write)
            else:
                waiting = any(results[node].waiting for node in source.nodes if node in results)
                text = _text(passed, write, "gains")
                text += " (partial: more shares to add)" if waiting else " (complete)"
            yield "delta" if source in step.unit.tensors else share.kind, text
            yield from (("where", _text(aside, write)) for aside in share.asides(write))
