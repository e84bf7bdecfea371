"""The equations of single boxes and links."""

import math
from collections.abc import Iterable

from ...core.value import Value
from ..formulas.names import Name
from ..formulas.terms import (
    Alias,
    Derivative,
    Equation,
    Number,
    Remarked,
    Symbol,
    Term,
    evaluate,
    literal,
    symbols_in,
)
from .boxes import Link
from .graph import Graph


def value(graph: Graph, node: Value) -> Term:
    """Return the number that the graph was built from: −2, or −2 (changed), or ? (changed)."""
    number = graph.numbers[node]
    if node not in graph.changed:
        return Number(number)
    return Remarked(Symbol(Name("?")) if math.isnan(number) else Number(number), "changed")


def definition(graph: Graph, node: Value) -> Equation:
    """Return z = w·x + b = 1. A leaf has no formula."""
    formula = [graph.formulas.printed(node)] if node.op else []
    return Equation([graph.symbol(node), *formula, value(graph, node)])


def link_remark(graph: Graph, link: Link) -> str:
    """Say what sets a link apart from the whole of ∂node/∂source, if it is only a part of that."""
    if graph.is_twin(link):
        return f"input {link.position + 1}"
    return "direct" if graph.is_direct(link) else ""


def link_symbol(graph: Graph, link: Link) -> Term:
    """Return ∂z/∂w, or ∂y/∂x (direct), or ∂y/∂x (input 2)."""
    symbol = Derivative(graph.symbol(link.node), graph.symbol(link.source), link.local)
    remark = link_remark(graph, link)
    return Remarked(symbol, remark) if remark else symbol


def local_derivative(graph: Graph, link: Link) -> Equation:
    """Return ∂z/∂w = x = 2."""
    formula = graph.formulas.local(link)
    formulas = [] if isinstance(formula, Number) else [formula]
    return Equation([link_symbol(graph, link), *formulas, Number(link.local)])


def aliases(terms: Iterable[Term]) -> list[Equation]:
    """Return p₁ = softmax(z₁, z₂)₁ = 0.7 for each symbol of our own in these formulas."""
    symbols = (x for term in terms for x in symbols_in(term))
    found = dict.fromkeys(x for x in symbols if isinstance(x, Alias) and x.node is None)
    return [Equation([x, *filter(None, [x.meaning]), literal(evaluate(x))]) for x in found]
