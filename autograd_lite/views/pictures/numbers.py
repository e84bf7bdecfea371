"""The numbers of one pass, as the cells and wires that every level is made of."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from ...chain.formulas.names import Name
from ...chain.formulas.notation import Notation
from ...chain.formulas.terms import Number, Symbol, replaced
from ...chain.graph import reasons
from ...chain.graph.boxes import Link
from ...chain.graph.graph import Graph
from ...core.value import Value
from .picture import Card, Cell, Edges, Fact, Meaning, Part, Picture, State, Wire

VANISHING = 1e-3  # of the largest gradient on any wire
LONG_FORMULA = 16  # characters
MOST_MEANINGS = 12
STATE_NOTES: dict[State, str] = {
    "faint": "Pale: under a thousandth of the largest.",
    "dead": "Dashed: no gradient flows.",
    "undefined": "Red: the gradient becomes undefined here.",
}
_PARAMETER = re.compile(r"[wWbθβ](?![^\W\d_])")


def usual_params(nodes: Collection[Value]) -> set[Value]:
    """The leaves named like weights and biases or, if there are none, all the leaves."""
    leaves = {node for node in nodes if node.op is None}
    named = {leaf for leaf in leaves if _PARAMETER.match(str(leaf.label))}
    return named if any(str(leaf.label)[0] != "b" for leaf in named) else leaves


class Numbers:
    """A graph with its gradients or, given `seed`, with its tangents by that node.

    nodes         the boxes to show
    derivatives   the gradients or the tangents
    """

    def __init__(
        self,
        graph: Graph,
        wrt: Sequence[Value] | None,
        params: Collection[Value] | None,
        seed: Value | None,
    ) -> None:
        self.graph, self.seed, self._is_whole = graph, seed, wrt is None
        self.nodes = graph.shown(wrt)
        self._given_params = params

    @cached_property
    def params(self) -> Collection[Value]:
        if self._given_params is not None:
            return self._given_params
        inputs = {node for node, name in self.graph.roles.items() if name.base == "x"}
        return usual_params(self.graph.nodes) - inputs

    @cached_property
    def derivatives(self) -> dict[Value, float]:
        return self.graph.grads if self.seed is None else self.graph.tangents(self.seed)

    @cached_property
    def _undefined(self) -> set[Link]:
        """The links where a NaN arises."""
        if self.seed is not None or not any(map(math.isnan, self.derivatives.values())):
            return set()
        return {flow.edge for flow in self.graph.first_nans.values()}

    def links(self, node: Value) -> list[Link]:
        links = self.graph.links[node]
        return links if self._is_whole else [k for k in links if k.source in self.nodes]

    def derivative(self, node: Value) -> float:
        return self.derivatives.get(node, 0.0)

    def flow(self, link: Link) -> float:
        """What a link adds to its source's gradient, or to its node's tangent."""
        end = link.node if self.seed is None else link.source
        return (
            0.0
            if link.blocked or end not in self.derivatives
            else self.derivatives[end] * link.local
        )

    def colors(self, node: Value) -> tuple[str, str]:
        """Of a card's border, and of its heading."""
        if node is self.graph.root:
            return "root_border", "root_fill"
        if node in self.params:
            return "parameter_border", "parameter_fill"
        return ("edge", "step_fill") if node.op else ("input_border", "")

    def carry(self, part: Part, links: Sequence[Link]) -> None:
        """Have a part stand for these links, and show what passes along them."""
        position = links[0].position if len(links) == 1 and self.graph.is_twin(links[0]) else None
        part.edges = Edges({k.node for k in links}, {k.source for k in links}, position)
        sizes = [abs(flow) for flow in map(self.flow, links)]
        part.state = "" if any(sizes) else "dead"
        if not self._undefined.isdisjoint(links):
            part.state = "undefined"
        if isinstance(part, Wire):
            part.flow = max((size for size in sizes if not math.isnan(size)), default=0.0)
            if part.label:
                part.label.edges, part.label.state = part.edges, part.state


class Writer:
    """Those numbers as cells. In a table, rounded numbers keep their zeros so that they line up."""

    def __init__(self, numbers: Numbers, digits: int, formulas: bool, in_tables: bool) -> None:
        self.numbers, self.graph = numbers, numbers.graph
        self.write, self.formulas, self._in_tables = Notation(digits), formulas, in_tables
        self.meanings: list[Meaning] = []

    def text(self, x: float) -> str:
        text, digits = self.write.number(x), self.write.digits
        if not (self._in_tables and digits and 0.1 <= abs(x) < 1e9):
            return text
        if x == round(x, 0 if digits <= 2 else digits):  # it is exact, and zeros would be noise
            return text
        return f"{x:.{digits}f}".replace("-", "−")

    def number(self, x: float, fact: Fact, **style: Any) -> Cell:
        ink = {"grad": "gradient", "contribution": "gradient"}.get(fact.kind, "text")
        if ink == "gradient" and (x == 0 or math.isnan(x)):
            ink = "undefined" if x else "muted"
        return Cell(self.text(x), ink, "end", fact=fact, **style)

    def value(self, node: Value) -> Cell:
        cell = self.number(self.graph.numbers[node], Fact("value", [node]))
        if node in self.graph.changed:
            cell.text = reasons.value_text(self.graph, node, self.write)
        return cell

    def derivative(self, node: Value, **style: Any) -> Cell:
        return self.number(self.numbers.derivative(node), Fact("grad", [node]), **style)

    def share(self, links: Sequence[Link], source: Value) -> Cell:
        """The part of a gradient that comes back along these links."""
        fact = Fact("contribution", [link.node for link in links], [source])
        return self.number(sum(map(self.numbers.flow, links), 0.0), fact)

    def derivative_name(self, name: Name | None = None) -> str:
        """∂J/∂name, or for tangents ∂name/∂x. With no name, a dot stands for each row's."""
        graph, seed = self.graph, self.numbers.seed
        other = graph.name(graph.root if seed is None else seed)
        pair = (other, name or Name("•")) if seed is None else (name or Name("•"), other)
        return self.write.derivative(*pair).replace("•", "•" if name else "·")

    def slope_sides(self, link: Link) -> list[str]:
        """The formula, if it says more than the number and is wanted, and the number."""
        graph, number = self.graph, self.text(link.local)
        term = graph.formulas.slope(link) if self.formulas else None
        if term is None or isinstance(term, Number):
            return [number]
        if len(self.write.formula(term)) > LONG_FORMULA:  # (1 − h₂²)·w, with the node's own name
            own = Symbol(graph.name(link.node), link.node)
            term = replaced(term, graph.definition(link.node), own)
        for name, *sides in reasons.aliases([term], self.write):  # one with no formula is given
            self.meanings.append(Meaning(f"{name} = {sides[0]}", *sides[1:]))
        return list(dict.fromkeys([self.write.formula(term), number]))

    def picture(
        self, cards: list[Card], wires: list[Wire], detail: str, size: str, rule: Iterable[str]
    ) -> Picture:
        """Weigh the wires against each other, and add the legend that they need."""
        largest = max((w.flow for w in wires if w.flow and w.flow < math.inf), default=1.0)
        for wire in wires:
            wire.flow = min((wire.flow or 0.0) / largest, 1.0)
            if not wire.state and 0 < wire.flow < VANISHING:
                wire.state = "faint"
        states = {wire.state for wire in wires}
        notes = ["Thick: a large gradient."] * (len(wires) > 1)
        notes += (note for state, note in STATE_NOTES.items() if state in states)
        if self.numbers.seed is not None:
            notes = [note.replace("gradient", "tangent") for note in notes]
        legend = [*rule, *notes]
        meanings = sorted(list(dict.fromkeys(self.meanings))[:MOST_MEANINGS])
        summary = f"{self.graph.name(self.graph.root)}: {size}"
        return Picture(cards, wires, summary, legend, self.graph, detail, meanings)
