"""What a step says."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import edge_captions, level_captions
from .by_layer import ByLayer
from .edge_captions import Line

if TYPE_CHECKING:
    from .steps import Step, Stream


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
    graph, level = step.stream.graph, step.stream.level
    if not step.forward:
        return level_captions.backward(step, level) if level else edge_captions.backward(step)
    if isinstance(level, ByLayer):
        lines = level_captions.forward(step, level)
    else:
        lines = edge_captions.forward(step)
    if step.node is graph.root:
        start = graph.gradient_name(graph.root, step.stream.write)
        lines.append(("backward pass", f"starts from {start} = 1"))
    return lines
