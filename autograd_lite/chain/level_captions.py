"""What a step says of a whole neuron or layer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..core.value import Value
from .by_layer import ByLayer
from .by_neuron import ByNeuron
from .edge_captions import MOST_SLOPES, Line, state, where, why_zero
from .equations import Equation, Side, cells_in, equation, inline
from .notation import Notation
from .shares import Share, gradient
from .tensors import Tensor
from .zeros import MOST_REASONS

if TYPE_CHECKING:
    from .steps import Step, Transfer

MOST_LINES = 4  # of one kind in a step
MOST_CELLS = 12  # of the matrices in one side of an equation


def backward(step: Step, level: ByNeuron | ByLayer) -> list[Line]:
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


def forward(step: Step, level: ByLayer) -> list[Line]:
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
