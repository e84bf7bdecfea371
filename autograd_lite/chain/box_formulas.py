"""The formula of each box, and of each link into it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..core import rules
from ..core.value import Value
from . import formula
from .classes import Classes, takes_logits
from .formula import Formula
from .notation import MOST_FACTORS
from .terms import ONE, Call, Number, Symbol, Term, collect, times

if TYPE_CHECKING:
    from .graph import Graph, Link

DEEPEST = 16  # operations inside operations. A deeper box is f(…), and its slopes are numbers.


class BoxFormulas:
    """`graph.formulas`. Each is worked out when it is first asked for."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.classes = graph, Classes(graph)
        self._slopes: dict[Value, list[Term]] = {}

    def definition(self, box: Value) -> Term:
        """What a box computes from the boxes before it."""
        return self._spelled_out(box).term

    def printed(self, box: Value) -> Term:
        """The same, but for terms in the middle of a long dot, which print as "…" anyway."""
        if box.op is rules.dot and len(box.inputs) > 4 * MOST_FACTORS:
            *factors, bias = rules.dot_parts(box.inputs)
            ends = [x for xs in factors for x in (*xs[:MOST_FACTORS], *xs[-MOST_FACTORS:])]
            if all(x in self._graph.links for x in ends):
                return formula.apply(box.op, list(map(self.expression, [*ends, bias]))).term
        return self.definition(box)

    def slope(self, link: Link) -> Term:
        """The formula for a link's local derivative."""
        if link.node not in self._slopes:
            self._slopes[link.node] = self._slopes_of(link.node)
        return self._slopes[link.node][link.position]

    def expression(self, node: Any) -> Formula:
        """An input as a formula: its name, or the operations folded into it."""
        if type(node) is float:
            return formula.lift(node)
        if node in self._graph.folded:
            return self._spelled_out(node)
        return Formula(Symbol(self._graph.name(node), node), self._graph.numbers[node])

    @cached_property
    def _too_deep(self) -> set[Value]:
        folded = self._graph.folded
        depth: dict[Value, float] = {}
        for node in filter(folded.__contains__, self._graph.everything):
            step = 1 / 8 if node.op is rules.add else 1  # a sum is written flat
            depth[folded[node]] = max(depth.get(folded[node], 0), depth.get(node, 0) + step)
        return {node for node in depth if depth[node] > DEEPEST}

    def _spelled_out(self, node: Value) -> Formula:
        assert node.op is not None
        if node in self._too_deep:
            inputs = map(self.expression, dict.fromkeys(self._graph.sources(node)))
            return Formula(Call("f", tuple(x.term for x in inputs)), self._graph.numbers[node])
        return formula.apply(node.op, [self.expression(source) for source in node.inputs])

    def _slopes_of(self, box: Value) -> list[Term]:
        if box in self._too_deep:
            return [Number(link.local) for link in self._graph.links[box]]
        routes = self._routes(box, ONE)
        if len(self._graph.members(box)) == 1:
            return [term for _, term in routes]
        by_source: dict[Value, list[Term]] = {}
        for source, term in routes:
            by_source.setdefault(source, []).append(term)
        return [collect(by_source[link.source]) for link in self._graph.links[box]]

    def _routes(self, node: Value, outer: Term) -> Iterator[tuple[Value, Term]]:
        """The chain rule inside a box: for each way out of it, the product of the slopes."""
        assert node.op is not None
        inputs = [self.expression(source) for source in node.inputs]
        if takes_logits(node):
            slopes = self.classes.slopes(node, inputs)
        else:
            slopes = formula.partials(node, inputs, formula.apply(node.op, inputs))
        for source, slope in zip(node.inputs, slopes, strict=True):
            if source in self._graph.folded:
                yield from self._routes(source, times(outer, slope))
            elif type(source) is not float:
                yield source, times(outer, slope)
