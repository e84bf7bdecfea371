"""What a step says."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..core.value import Value
from . import reasons
from .graph import Graph
from .notation import Notation
from .paths import counted

if TYPE_CHECKING:
    from .steps import Step, Stream, Transfer

Line = tuple[str, str]  # what it is about, and the text
MOST_SLOPES = 6  # in one forward step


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
    stream = step.stream
    if step.forward:
        return _forward(stream, step.node)
    return _along_one_edge(stream.graph, step.transfer, stream.write)


def _forward(stream: Stream, node: Value) -> list[Line]:
    graph, write, links = stream.graph, stream.write, stream.links_into(node)
    slopes = [" = ".join(reasons.equation(graph, link, write)) for link in links[:MOST_SLOPES]]
    if len(links) > MOST_SLOPES:
        slopes[-1] = f"and {len(links) - MOST_SLOPES + 1} more"
    lines = [("value", " = ".join(reasons.definition(graph, node, write)))]
    lines += [("local derivative", slope) for slope in slopes]
    if node is graph.root:
        lines.append(("backward pass", f"starts from {graph.gradient_name(node, write)} = 1"))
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
    gradient = [graph.gradient_name(link.source, write), *write.sum_sides(terms, transfer.total)]
    waiting = f"partial: {counted(transfer.waiting, 'more edge')} to add"
    lines = [
        ("local derivative", local),
        ("upstream × local", product),
        ("gradient", f"{' = '.join(gradient)} ({waiting if transfer.waiting else 'complete'})"),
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
