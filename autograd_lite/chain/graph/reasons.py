"""Reasons in words: why a gradient is zero or undefined, and whether a graph is out of date."""

import itertools
import math
from collections.abc import Iterable, Sequence

from ...core import rules
from ...core.node import Edge
from ...core.operations import elementary
from ...core.operations.conditions import TESTS
from ...core.support.lists import NodeList
from ...core.support.steps import nan_cause
from ...core.value import Value
from ..formulas.notation import Notation
from ..formulas.terms import Number
from . import equations
from .boxes import Link
from .graph import MOST_REASONS, Graph

UNDERFLOW = "the product is too small for a float"
MOST_NAMED = 6
LONGEST_FACTOR = 60  # characters of a formula inside a sentence


def why_blocked(graph: Graph, link: Link, write: Notation) -> str:
    """Say which gate is off on a blocked link, and what its input is."""
    node, edge = _gate(graph, link)
    place = f"{'at' if node is link.node else 'in'} {graph.name(link.node)}"
    inputs = [_stated(graph, x, write) for x in node.inputs[:2]]
    branches = NodeList(node.inputs[1:])
    if node.op is rules.relu:
        return f"the ReLU {place} is off: its input {inputs[0]} is not above 0"
    if node.op is elementary.threshold:
        return f"the threshold {place} is flat on both sides: its input is {inputs[0]}"
    if node.op in (elementary.maximum, elementary.minimum):
        return f"the {node.op} {place} chose the other input ({inputs[0]}, {inputs[1]})"
    if node.op in TESTS or (node.op is rules.where and edge.source not in branches):
        return f"{graph.name(link.source)} only decides a test {place}, which has no derivative"
    if node.op is rules.where:
        test = graph.formulas.expression(node.inputs[0])
        outcome = f": {write.condition(test.term)} is {'true' if test.value else 'false'}"
        is_plain = isinstance(test.term, Number)
        return f"the where {place} chose the other branch{'' if is_plain else outcome}"
    if node.op and node.op.gate:
        name = node.op.notation if isinstance(node.op.notation, str) else node.op.name
        if any(node.slopes):
            return f"the {name} {place} chose another of its inputs"
        return f"the {name} {place} goes in steps, and a step's derivative is 0"
    return f"a constant 0 {place} cancels {graph.name(link.source)}"


def _gate(graph: Graph, link: Link) -> tuple[Value, Edge]:
    """Return the operation in a link's box that blocks the link, and the edge where it does."""
    for node in graph.members(link.node):
        for edge in reversed(node.edges):  # a where's branches say more than its test
            inside = edge.source in graph.folded
            fed_by = graph.sources(edge.source) if inside else [edge.source]
            if edge.blocked and any(source is link.source for source in fed_by):
                return node, edge
    raise AssertionError("a blocked link has a blocked edge")


def _stated(graph: Graph, x: Value | float, write: Notation) -> str:
    formula = graph.formulas.expression(x)
    value = write.side(equations.value(graph, x) if isinstance(x, Value) else Number(x))
    return value if isinstance(formula.term, Number) else f"{write.formula(formula.term)} = {value}"


def why_stopped(graph: Graph, link: Link, write: Notation) -> str:
    """Say why nothing passes along a link whose local derivative is 0."""
    if link.blocked:
        return why_blocked(graph, link, write)
    name, *formula, zero = write.sides(equations.local_derivative(graph, link))
    short = [text for text in formula if len(text) <= LONGEST_FACTOR]
    return f"the factor {' = '.join([name, *short, zero])} is zero"


def why_zeros(
    graph: Graph, nodes: Iterable[Value], write: Notation, most: int = MOST_REASONS
) -> str:
    """Return the first few reasons why the gradients of these boxes are 0."""
    causes: dict[Link | str, None] = {}
    for node in nodes:
        if node in graph.zeros.sizes:
            causes["the paths cancel" if graph.zeros.sizes[node] else UNDERFLOW] = None
        else:
            causes.update(dict.fromkeys(graph.zeros.stops[node]))
        if len(causes) > most:
            break
    first = itertools.islice(causes, most)
    reasons = dict.fromkeys(
        x if isinstance(x, str) else why_stopped(graph, x, write) for x in first
    )
    return "; ".join([*reasons, *["and more like that"] * (len(causes) > most)])


def unreached(graph: Graph, nodes: Sequence[Value], write: Notation) -> list[str]:
    """Return sentences on nodes that are not in the graph."""
    notes, root = [], graph.name(graph.root)
    for node in nodes[:MOST_NAMED]:
        name = graph.name(node)
        namesake = any(other.label == node.label for other in graph.nodes if other.label)
        hint = f" (the {name} in this graph is another node)" * namesake
        subject = graph.gradient_name(node, write)
        notes.append(f"{subject} is 0 because no path leads from {name} to {root}{hint}.")
    more = len(nodes) - len(notes)
    return notes + [f"The same goes for {more} more."] * (more > 0)


def zeros_and_nans(
    graph: Graph, nodes: Sequence[Value], write: Notation, by_name: bool = True
) -> list[str]:
    """Return sentences on those of these boxes whose gradients are 0 or undefined.

    With `by_name`, a single zero is named.
    """
    notes = []
    if zeros := [node for node in nodes if not graph.grads.get(node)]:
        one = f"{graph.gradient_name(zeros[0], write)} is 0"
        subject = one if by_name and len(zeros) == 1 else "The zeros arise"
        notes.append(f"{subject} because {why_zeros(graph, zeros, write)}.")
    if nans := [node for node in nodes if math.isnan(graph.grads.get(node, 0.0))]:
        name, flow = graph.gradient_name(nans[0], write), graph.first_nans[nans[0]]
        edge = write.derivative(graph.name(flow.node), graph.name(flow.edge.source))
        notes.append(f"{name} is undefined: at the edge {edge}, {nan_cause(flow)}.")
    return notes


def warnings(graph: Graph) -> list[str]:
    """Return a notice if some node's `.data` is no longer what the graph was built from."""
    if not graph.changed:
        return []
    names = [str(graph.name(node)) for node in itertools.islice(graph.changed, MOST_NAMED)]
    more = len(graph.changed) - len(names)
    listing = ", ".join(names) + f" and {more} more" * (more > 0)
    return [
        f"{listing} {'has' if len(names) == 1 else 'have'} changed since this graph was built. "
        "All these numbers are from before that: run the forward pass again."
    ]
