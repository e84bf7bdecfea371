"""The numbers of one pass, and the `Writer` that makes cells of them for every level."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ....chain.derivations.derivation import notes_on
from ....chain.formulas.lines import wrapped
from ....chain.formulas.matrices import ABSENT
from ....chain.formulas.names import SUBSCRIPTS, SUPERSCRIPTS, Name, subscript, superscript
from ....chain.formulas.notation import Notation
from ....chain.formulas.terms import (
    Number,
    Symbol,
    Term,
    is_scalar,
    replaced,
)
from ....chain.graph import equations
from ....chain.graph.boxes import Link
from ....chain.graph.graph import Graph
from ....chain.graph.neurons import Scalar
from ....core.value import Value
from ..picture import (
    LEVEL,
    LOWER,
    RAISE,
    Card,
    Cell,
    Edges,
    Fact,
    Meaning,
    Part,
    Picture,
    State,
    Wire,
)

VANISHING = 1e-3  # of the largest gradient on any wire
LONG_FORMULA = 16  # characters
MOST_LINES = 6  # of one formula
MOST_MEANINGS = 12
STATE_NOTES: dict[State, str] = {
    "faint": "Pale: under a thousandth of the largest.",
    "dead": "Dashed: no gradient flows.",
    "undefined": "Red: the gradient becomes undefined here.",
}
_PARAMETER = re.compile(r"[wWbθβγ](?![^\W\d_])")


def usual_params(nodes: Collection[Value]) -> set[Value]:
    """Return the leaves named like weights and biases or, if there are none, all the leaves."""
    leaves = {node for node in nodes if node.op is None}
    named = {leaf for leaf in leaves if _PARAMETER.match(str(leaf.label))}
    return named if any(str(leaf.label)[0] != "b" for leaf in named) else leaves


def letters(z: Name, a: Name) -> tuple[Name, Name]:
    """Return the symbols of a weighted sum and its activation, without their indices."""
    return (Name(z.base), Name(a.base)) if z.base != a.base else (Name("z"), Name("a"))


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
        self.is_reverse = seed is None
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
        if not self.is_reverse or not any(map(math.isnan, self.derivatives.values())):
            return set()
        return {flow.edge for flow in self.graph.first_nans.values()}

    def links(self, node: Value) -> list[Link]:
        """Return the links into a node that the picture shows."""
        links = self.graph.links[node]
        return links if self._is_whole else [k for k in links if k.source in self.nodes]

    def derivative(self, node: Value) -> float:
        return self.derivatives.get(node, 0.0)

    def local(self, activation: Value) -> float:
        """Return the derivative of an activation by its weighted sum."""
        return sum((link.local for link in self.graph.links[activation]), 0.0)

    def flow(self, link: Link) -> float:
        """Return what a link adds to its source's gradient, or to its node's tangent."""
        end = link.node if self.is_reverse else link.source
        is_open = not link.blocked and end in self.derivatives
        return self.derivatives[end] * link.local if is_open else 0.0

    def colors(self, node: Value) -> tuple[str, str]:
        """Return the colours of the border and the heading of a node's card."""
        if node is self.graph.root:
            return "root_border", "root_fill"
        if node in self.params:
            return "parameter_border", "parameter_fill"
        return ("edge", "step_fill") if node.op else ("input_border", "")

    def show_flow(self, part: Part, links: Sequence[Link]) -> None:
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


class Typeset(Notation):
    """Marks the scripts that Unicode has no small letters for, as in W_Q, to be set small."""

    def name(self, name: Name) -> str:
        below, above = name.subscript, name.raised
        below = subscript(below) if SUBSCRIPTS.keys() >= {*below} else LOWER + below + LEVEL
        above = superscript(above) if SUPERSCRIPTS.keys() >= {*above} else RAISE + above + LEVEL
        return name.base + below + above


class Writer:
    """Writes a pass's numbers and formulas as cells, and collects what the caption must explain.

    With `in_tables`, rounded numbers keep their trailing zeros, so that they line up.
    """

    def __init__(self, numbers: Numbers, digits: int, formulas: bool, in_tables: bool) -> None:
        self.numbers, self.graph = numbers, numbers.graph
        self.write, self.formulas, self._in_tables = Typeset(digits), formulas, in_tables
        self._meanings: dict[Meaning, None] = {}

    # ---- Text

    def text(self, x: float) -> str:
        text, digits = self.write.number(x), self.write.digits
        if not (self._in_tables and digits and 0.1 <= abs(x) < 1e9):
            return text
        if x == round(x, 0 if digits <= 2 else digits):  # it is exact, and zeros would be noise
            return text
        return f"{x:.{digits}f}".replace("-", "−")

    def name(self, named: Value | Name) -> str:
        return self.write.name(named if isinstance(named, Name) else self.graph.name(named))

    def derivative_name(self, name: Name | None = None) -> str:
        """Return ∂J/∂name, or for tangents ∂name/∂x. With no name, a dot stands for each row's."""
        graph, seed = self.graph, self.numbers.seed
        other = graph.name(graph.root if seed is None else seed)
        pair = (other, name or Name("•")) if seed is None else (name or Name("•"), other)
        return self.write.derivative(*pair).replace("•", "•" if name else "·")

    def formula(self, term: Term) -> str:
        """Write a formula, and note the symbols and functions in it that need explaining."""
        for alias in equations.aliases([term]):
            name, meaning, *value = self.write.sides(alias)
            value *= is_scalar(alias.sides[0])
            self._meanings[Meaning(f"{name} = {meaning}", *value)] = None
        self._meanings |= dict.fromkeys(Meaning(x.removesuffix(".")) for x in notes_on([term]))
        return self.write.formula(term)

    def lines(self, *sides: str, width: int = 34) -> str:
        """Return the sides of an equation, broken into lines where their formulas allow."""
        lines = [line.strip() for line in wrapped(self.write.joined(" = ", sides), width)]
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 2 : -1] = ["…"]
        return "\n".join(lines)

    def local_sides(self, link: Link) -> list[str]:
        """Return a local derivative's formula, if that is wanted and says more, and its number."""
        graph, number = self.graph, self.text(link.local)
        term = graph.formulas.local(link) if self.formulas else None
        if term is None or isinstance(term, Number):
            return [number]
        if len(self.write.formula(term)) > LONG_FORMULA:  # (1 − h₂²)·w, with the node's own name
            own = Symbol(graph.name(link.node), link.node)
            term = replaced(term, graph.definition(link.node), own)
        return list(dict.fromkeys([self.formula(term), number]))

    # ---- Cells

    def number(self, x: float, fact: Fact, bold: bool = False) -> Cell:
        ink = "gradient" if fact.is_gradient else "text"
        if fact.is_gradient and (x == 0 or math.isnan(x)):
            ink = "undefined" if x else "muted"
        return Cell(self.text(x), ink, "end", bold, fact=fact)

    def value(self, node: Scalar) -> Cell:
        """Return the cell of a node's value, or of a plain number in one of the user's groups."""
        if not isinstance(node, Value):
            return self._missing() if node is ABSENT else Cell(self.text(node), align="end")
        cell = self.number(self.graph.numbers[node], Fact("value", [node]))
        if node in self.graph.changed:
            cell.text = self.write.side(equations.value(self.graph, node))
        return cell

    def derivative(self, node: Scalar, bold: bool = False) -> Cell:
        if not isinstance(node, Value):
            return self._missing()
        return self.number(self.numbers.derivative(node), Fact("grad", [node]), bold)

    def _missing(self) -> Cell:
        self._meanings[Meaning("• marks an entry that is no node of this graph")] = None
        return Cell("•", "muted", "end")

    def contribution(self, links: Sequence[Link], source: Value) -> Cell:
        """Return the part of a gradient that comes back along these links."""
        fact = Fact("contribution", [link.node for link in links], [source])
        return self.number(sum(map(self.numbers.flow, links), 0.0), fact)

    # ---- The whole

    def picture(
        self, cards: list[Card], wires: list[Wire], detail: str, size: str, rule: Iterable[str]
    ) -> Picture:
        """Put all the wires on one scale, and all the maps of gradients, and add their legend."""
        largest = max((w.flow for w in wires if w.flow and w.flow < math.inf), default=1.0)
        for wire in wires:
            wire.flow = min((wire.flow or 0.0) / largest, 1.0)
            if not wire.state and 0 < wire.flow < VANISHING:
                wire.state = "faint"
        summary = f"{self.graph.name(self.graph.root)}: {size}"
        meanings = sorted(list(self._meanings)[:MOST_MEANINGS])
        picture = Picture(cards, wires, summary, list(rule), self.graph, detail, meanings)
        states = {wire.state for wire in wires}
        notes = ["Thick: a large gradient."] * (len(wires) > 1)
        notes += (note for state, note in STATE_NOTES.items() if state in states)
        notes += _share_one_scale(picture)
        word = "gradient" if self.numbers.is_reverse else "tangent"
        picture.legend += (note.replace("gradient", word) for note in notes)
        return picture


def _share_one_scale(picture: Picture) -> list[str]:
    """Shade every map of gradients by the largest of them all. Return the legend of the maps."""
    maps = {cell: cell.heat for cell in picture.cells() if cell.heat}
    gradients = [cell for cell in maps if cell.fact and cell.fact.is_gradient]
    scale = max((maps[cell].scale for cell in gradients), default=0.0)
    for cell in gradients:
        cell.heat = maps[cell]._replace(scale=scale)
    notes = ["Maps: blue is positive, red negative and blank 0; ± is the largest size."] * bool(
        maps
    )
    notes += ["All gradients are shaded on one scale."] * (len(gradients) > 1)
    return notes + ["Large maps skip rows and columns."] * any(x.is_sample for x in maps.values())
