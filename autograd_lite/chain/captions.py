"""What a step says."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..core.value import Value
from . import reasons
from .by_layer import ByLayer
from .by_neuron import ByNeuron
from .equations import Equation, cells_in, equation, inline
from .graph import Graph, Link
from .notation import Notation
from .paths import counted
from .shares import Share, gradient
from .tensors import Tensor
from .zeros import MOST_REASONS

if TYPE_CHECKING:
    from .steps import Step, Stream, Transfer

Line = tuple[str, str]  # what it is about, and the text
MOST_SLOPES = 6  # of one node, going forward
MOST_LINES = 4  # of one kind in a step
MOST_CELLS = 12  # of the matrices in one product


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


def body(step: Step) -> list[Line]:
    stream, level = step.stream, step.stream.level
    if step.forward:
        by_layer = isinstance(level, ByLayer)
        lines = _layer_forward(step, level) if by_layer else _forward(step)  # type: ignore[arg-type]
        if step.node is stream.graph.root:
            start = stream.graph.gradient_name(step.node, stream.write)
            lines.append(("backward pass", f"starts from {start} = 1"))
        return lines
    if level is None:
        return _along_one_edge(stream.graph, step.transfer, stream.write)
    lines = (
        _through_neuron(step, level) if isinstance(level, ByNeuron) else _through_layer(step, level)
    )
    return _first_few(lines) + _zeros(step)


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


def _where(graph: Graph, links: Iterable[Link], write: Notation) -> list[Line]:
    aliases = reasons.aliases(map(graph.formulas.slope, links), write)
    return [("where", ", ".join(map(" = ".join, aliases)))] if aliases else []


def _state(waiting: int) -> str:
    return f"(partial: {counted(waiting, 'more edge')} to add)" if waiting else "(complete)"


# ---- By edge


def _forward(step: Step) -> list[Line]:
    stream = step.stream
    graph, write, lines = stream.graph, stream.write, []
    for node in step.unit.nodes:
        links = stream.links_into(node)
        shown = links if len(links) <= MOST_SLOPES else links[: MOST_SLOPES - 1]
        slopes = [" = ".join(reasons.equation(graph, link, write)) for link in shown]
        slopes += [f"and {len(links) - len(shown)} more"] * (shown is not links)
        lines.append(("value", " = ".join(reasons.definition(graph, node, write))))
        lines += [("local derivative", slope) for slope in slopes] + _where(graph, shown, write)
    return lines


def _along_one_edge(graph: Graph, transfer: Transfer, write: Notation) -> list[Line]:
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
        *_where(graph, [link], write),
        ("upstream × local", product),
        ("gradient", f"{' = '.join(sides)} {_state(transfer.waiting)}"),
    ]
    if not link.blocked and (reason := _why_zero(graph, transfer, write)):
        lines.append(("zero because", reason))
    return lines


def _why_zero(graph: Graph, transfer: Transfer, write: Notation) -> str:
    link = transfer.link
    if transfer.contribution != 0:
        return "the paths cancel" if transfer.total == 0 and not transfer.waiting else ""
    if transfer.upstream == 0:
        return reasons.why_zero(graph, link.node, write)
    return reasons.why_stopped(graph, link, write) if link.local == 0 else reasons.UNDERFLOW


def _zeros(step: Step) -> list[Line]:
    """The first few reasons why links of this step pass nothing on."""
    graph, write = step.stream.graph, step.stream.write
    inside = set(step.unit.nodes)
    found: dict[str, None] = {}
    idle: set[Value] = set()  # with no gradient of their own, they give all their links one reason
    for transfer in step.transfers:
        node = transfer.link.node
        if node not in idle and (reason := _why_zero(graph, transfer, write)):
            found[reason] = None
            idle |= {node} if transfer.upstream == 0 else set()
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
    yield from _where(graph, (x.link for x in by_kind.get("gradient", [])[:MOST_LINES]), write)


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
    return f"{name} gains {product}{so_far} {_state(transfer.waiting)}"


# ---- By layer


def _text(equation: Equation, write: Notation) -> str:
    return " = ".join([equation.left, *(inline(side, write) for side in equation.sides)])


def _shares(step: Step, level: ByLayer, user: Tensor) -> list[Share]:
    """Those that this stream covers."""
    sources = level.tensors.sources[user]
    return [level.share(user, x) for x in sources if not step.stream.nodes.isdisjoint(x.nodes)]


def _layer_forward(step: Step, level: ByLayer) -> list[Line]:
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
            numbers = forms.numbers * (cells_in(forms.numbers) <= MOST_CELLS)  # type: ignore[operator]
            sides = [[forms.symbols], [forms.formulas or forms.symbols], numbers, [share.result]]
            name = level.left(source, write)
            text = _text(equation(name, sides, write), write)
            if len(tensors.users[source]) > 1:
                text = text.replace(f"{name} = ", f"{name} gains ", 1)
                lasts = [results[node] for node in source.nodes if node in results]
                text += f" {_state(sum(last.waiting for last in lasts))}"
            yield "delta" if source in step.unit.tensors else share.kind, text
            yield from (("where", _text(aside, write)) for aside in share.asides(write))
