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
from ..formulas.terms import Alias, Number, Term, symbols_in
from .boxes import Link
from .graph import MOST_REASONS, Graph

UNDERFLOW = "the product is too small for a float"
MOST_NAMED = 6


def why_blocked(graph: Graph, link: Link, write: Notation) -> str:
    """Which gate is off on a blocked link, and what its input is."""
    node, edge = _gate(graph, link)
    place = f"{'at' if node is link.node else 'in'} {graph.name(link.node)}"
    inputs = [_stated(graph, x, write) for x in node.inputs[:2]]
    branches = NodeList(node.inputs[1:])
    if node.op is rules.relu:
        return f"the ReLU {place} is off: its input {inputs[0]} is not above 0"
    if node.op is elementary.threshold:
        return f"the threshold {place} is flat on both sides: its input is {inputs[0]}"
    if node.op in (elementary.maximum, elementary.minimum):
        return f"the {node.op} {place} chose the other of {inputs[0]} and {inputs[1]}"
    if node.op in TESTS or (node.op is rules.where and edge.source not in branches):
        return f"{graph.name(link.source)} only decides a test {place}, and a test has no slope"
    if node.op is rules.where:
        test = graph.formulas.expression(node.inputs[0])
        outcome = f": {write.condition(test.term)} is {'true' if test.value else 'false'}"
        is_plain = isinstance(test.term, Number)
        return f"the where {place} chose the other branch{'' if is_plain else outcome}"
    if node.op and node.op.gate:
        name = node.op.notation if isinstance(node.op.notation, str) else node.op.name
        if any(node.slopes):
            return f"the {name} {place} chose another of its inputs"
        return f"the {name} {place} goes in steps, and a step has slope 0"
    return f"a constant 0 {place} cancels {graph.name(link.source)}"


def _gate(graph: Graph, link: Link) -> tuple[Value, Edge]:
    """The operation, among those in the link's box, that blocks it, and the edge where it does."""
    for node in graph.members(link.node):
        for edge in reversed(node.edges):  # a where's branches say more than its test
            inside = edge.source in graph.folded
            fed_by = graph.sources(edge.source) if inside else [edge.source]
            if edge.blocked and any(source is link.source for source in fed_by):
                return node, edge
    raise AssertionError("a blocked link has a blocked edge")


def _stated(graph: Graph, x: Value | float, write: Notation) -> str:
    formula = graph.formulas.expression(x)
    value = value_text(graph, x, write) if isinstance(x, Value) else write.number(x)
    return value if isinstance(formula.term, Number) else f"{write.formula(formula.term)} = {value}"


def link_remark(graph: Graph, link: Link) -> str:
    """What sets a link apart from the whole of ∂node/∂source, if it is only a part of that."""
    if graph.is_twin(link):
        return f"input {link.position + 1}"
    return "direct" if graph.is_direct(link) else ""


def link_name(graph: Graph, link: Link, write: Notation) -> str:
    """∂z/∂w, or ∂y/∂x (direct), or ∂y/∂x (input 2)."""
    name = write.derivative(graph.name(link.node), graph.name(link.source))
    remark = link_remark(graph, link)
    return name + write.remark(remark) if remark else name


def value_text(graph: Graph, node: Value, write: Notation) -> str:
    """The number that the graph was built from: −2, or −2 (changed), or ? (changed)."""
    number = graph.numbers[node]
    if node not in graph.changed:
        return write.number(number)
    return ("?" if math.isnan(number) else write.number(number)) + write.remark("changed")


def definition(graph: Graph, node: Value, write: Notation) -> list[str]:
    """[z, w·x + b, 1]: a node's name, its formula unless it is a leaf, its value."""
    formula = [write.formula(graph.formulas.printed(node))] if node.op else []
    return [write.name(graph.name(node)), *formula, value_text(graph, node, write)]


def equation(graph: Graph, link: Link, write: Notation) -> list[str]:
    """[∂z/∂w, x, 2]: a link's derivative, its formula unless that is just a number, its value."""
    term = graph.formulas.slope(link)
    formula = [] if isinstance(term, Number) else [write.formula(term)]
    return list(dict.fromkeys([link_name(graph, link, write), *formula, write.number(link.local)]))


def aliases(terms: Iterable[Term], write: Notation) -> list[list[str]]:
    """[p₁, softmax(z₁, z₂)₁, 0.7] for each symbol of these formulas that is no node."""
    symbols = (x for term in terms for x in symbols_in(term))
    found = dict.fromkeys(x for x in symbols if isinstance(x, Alias) and x.node is None)
    return [
        [*(write.formula(y) for y in (x, x.meaning) if y), write.number(x.value)] for x in found
    ]


def why_stopped(graph: Graph, link: Link, write: Notation) -> str:
    """Why nothing passes along a link whose slope is 0."""
    if link.blocked:
        return why_blocked(graph, link, write)
    return f"the factor {' = '.join(equation(graph, link, write))} is zero"


def why_zeros(
    graph: Graph, nodes: Iterable[Value], write: Notation, most: int = MOST_REASONS
) -> str:
    """The first few reasons why the gradients of these boxes are 0."""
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
    """Sentences on nodes that are not in the graph."""
    notes, root = [], graph.name(graph.root)
    for node in nodes[:MOST_NAMED]:
        name = graph.name(node)
        namesake = any(other.label == node.label for other in graph.nodes if other.label)
        hint = f" (the {name} in this graph is another node)" * namesake
        subject = graph.gradient_name(node, write)
        notes.append(f"{subject} is 0 because no path leads from {name} to {root}{hint}.")
    more = len(nodes) - len(notes)
    return notes + [f"The same goes for {more} more."] * (more > 0)


def zeros_and_nans(graph: Graph, nodes: Sequence[Value], write: Notation) -> list[str]:
    """Sentences on those of these boxes whose gradients are 0 or undefined."""
    notes = []
    if zeros := [node for node in nodes if not graph.grads.get(node)]:
        one = f"{graph.gradient_name(zeros[0], write)} is 0"
        subject = one if len(zeros) == 1 else "The zeros arise"
        notes.append(f"{subject} because {why_zeros(graph, zeros, write)}.")
    if nans := [node for node in nodes if math.isnan(graph.grads.get(node, 0.0))]:
        name, flow = graph.gradient_name(nans[0], write), graph.first_nans[nans[0]]
        edge = write.derivative(graph.name(flow.node), graph.name(flow.edge.source))
        notes.append(f"{name} is undefined: at the edge {edge}, {nan_cause(flow)}.")
    return notes


def warnings(graph: Graph) -> list[str]:
    """A notice if some node's `.data` is no longer what the graph was built from."""
    if not graph.changed:
        return []
    names = [str(graph.name(node)) for node in itertools.islice(graph.changed, MOST_NAMED)]
    more = len(graph.changed) - len(names)
    listing = ", ".join(names) + f" and {more} more" * (more > 0)
    return [
        f"{listing} {'has' if len(names) == 1 else 'have'} changed since this graph was built. "
        "All these numbers are from before that: run the forward pass again."
    ]
