"""What a step says of single edges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import reasons
from .graph import Graph, Link
from .notation import Notation
from .paths import counted

if TYPE_CHECKING:
    from .steps import Step, Transfer

Line = tuple[str, str]  # what it is about, and the text
MOST_SLOPES = 6  # of one node, going forward


def forward(step: Step) -> list[Line]:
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


def backward(step: Step) -> list[Line]:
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
