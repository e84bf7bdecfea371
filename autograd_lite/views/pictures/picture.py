"""The one model under every picture: cards, and the wires between them.

A card is a box made of rows of cells. A wire is an arrow, and may have a small card as its label.
Colours are given by role, as the names of a `Theme`'s fields.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ...chain.formulas.names import printable
from ...chain.graph.boxes import Link
from ...chain.graph.graph import Graph
from ...core.value import Value

TEXT_SIZE = 12  # no text is smaller
# These characters mark a subscript or a superscript in a text, where Unicode has no small letters.
LOWER, RAISE, LEVEL = "\ufff9", "\ufffa", "\ufffb"

Align = Literal["start", "middle", "end"]
# Whether a gradient passes: as usual, not at all, barely, or as NaN.
State = Literal["", "dead", "faint", "undefined"]


class Fact(NamedTuple):
    """Which numbers a cell shows, so that they can be hidden until their turn or made a blank.

    They are the values or gradients of `nodes`, or else belong to the edges from `sources` into
    `nodes`: their local derivatives, or their contributions to the sources' gradients.
    """

    kind: Literal["value", "grad", "local", "contribution"]
    nodes: Sequence[Value]
    sources: Sequence[Value] = ()

    @property
    def is_gradient(self) -> bool:
        return self.kind in ("grad", "contribution")

    @property
    def is_given(self) -> bool:
        """Whether it is a leaf's value, which nobody has to work out."""
        return self.kind == "value" and not any(node.op for node in self.nodes)


class Edges(NamedTuple):
    """The links that a part stands for: those from any of `sources` into any of `nodes`."""

    nodes: Collection[Value]
    sources: Collection[Value]
    position: int | None = None  # tells apart the two links of x * x


class Meaning(NamedTuple):
    """What a symbol stands for that is in a formula but is no node, such as softmax's p₁."""

    definition: str
    value: str = ""

    def __str__(self) -> str:
        return " = ".join(filter(None, self)) + "."


class Heat(NamedTuple):
    """A heat map: numbers row by row, and the size of each one's patch."""

    rows: Sequence[Sequence[float]]
    width: float
    height: float
    scale: float  # a number of this size has the full colour
    nodes: Sequence[Value] = ()  # of the patches, where each has just one and they are few
    is_sample: bool = False  # of a larger matrix


@dataclass(eq=False)
class Cell:
    """A text, a heat map or a blank to write in."""

    text: str = ""  # may have several lines
    ink: str = "text"
    align: Align = "start"
    bold: bool = False
    size: int = TEXT_SIZE
    fact: Fact | None = None
    lead: str = ""  # stands before the text, and stays when that is hidden
    fraction: bool = False  # two lines with a rule between them
    hangs: bool = False  # it starts level with a fraction's rule, and runs on below
    heat: Heat | None = None
    blank: float = 0  # the width of a box to write in, in place of a text
    room: list[str] = field(default_factory=list)  # other texts that some scene puts here

    @property
    def node(self) -> Value | None:
        """The node whose value or gradient the cell shows, if there is just one."""
        fact = self.fact
        is_own = fact is not None and fact.kind in ("value", "grad") and len(fact.nodes) == 1
        return fact.nodes[0] if fact and is_own else None


@dataclass(eq=False, kw_only=True)
class Part:
    """Something that can be lit, or show that no gradient passes."""

    edges: Edges | None = None
    state: State = ""
    id: str = ""


@dataclass(eq=False)
class Row(Part):
    """One line of a card. The rows that have equally many cells share their columns."""

    cells: list[Cell]
    fill: str = ""
    node: Value | None = None
    stays: bool = False  # on a worksheet, even if none of its numbers does


@dataclass(eq=False)
class Card(Part):
    """A box in the picture: a node, a neuron, a layer, or the label of a wire."""

    rows: list[Row]
    border: str = "edge"
    shape: Literal["card", "label", "circle", "note"] = "card"
    fill: str = "background"
    node: Value | None = None
    above: Card | None = None  # a card that stands right over this one and feeds it
    order: tuple[object, int] | None = None  # a family, and this card's place in it


@dataclass(eq=False)
class Wire(Part):
    """An arrow from one card to another. It may leave from a row, and land on one."""

    tail: Card
    head: Card
    label: Card | None = None
    tail_row: Row | None = None
    head_row: Row | None = None
    flow: float | None = None  # the size of the gradient that it carries, from 0 to 1
    ink: str = "edge"
    has_arrow: bool = True


class Scene(NamedTuple):
    """What a picture shows this time. The layout does not depend on it."""

    caption: Sequence[str] = ()
    texts: Mapping[Cell, str] = {}  # in place of those cells' own
    plain: Collection[Part] = ()  # these do not show their state or their flow
    lit: Collection[Part] = ()


@dataclass(eq=False)
class Picture:
    """What is drawn, with no sizes or places yet.

    `cards` lists neither the wires' labels nor the cards above others, but `all_cards` does.
    """

    cards: list[Card]
    wires: list[Wire]
    summary: str
    legend: list[str]
    graph: Graph | None = None
    detail: str = ""
    meanings: Sequence[Meaning] = ()
    rankdir: str = "LR"
    captions: list[Sequence[str]] = field(default_factory=list)  # that some scene puts below it

    def __post_init__(self) -> None:
        self.number_parts()
        for cell in self.cells():  # an operation's name is the user's text too
            cell.text = "\n".join(map(printable, cell.text.split("\n")))

    def number_parts(self) -> None:
        """Give each part its id. They go by position, so pictures of one shape have the same."""
        above = [card.above for card in self.cards if card.above]
        self.all_cards = [*self.cards, *above, *(w.label for w in self.wires if w.label)]
        for i, card in enumerate(self.all_cards):
            card.id = f"c{i}"
            for j, row in enumerate(card.rows):
                row.id = f"c{i}r{j}"
        for i, wire in enumerate(self.wires):
            wire.id = f"e{i}"

    def parts(self) -> Iterator[Part]:
        for card in self.all_cards:
            yield from card.rows
            yield card
        yield from self.wires

    def joining(self) -> list[Wire]:
        """Return the wires that join two columns: all but those from a card above."""
        return [wire for wire in self.wires if wire.tail is not wire.head.above]

    def cells(self) -> Iterator[Cell]:
        return (cell for card in self.all_cards for row in card.rows for cell in row.cells)

    def outline(self) -> object:
        """Return a key that is equal for the pictures that can share a layout."""
        cards = [[len(row.cells) for row in card.rows] for card in self.all_cards]
        return cards, [(wire.tail.id, wire.head.id) for wire in self.wires]

    @cached_property
    def node_ids(self) -> dict[Value, str]:
        """An id for each node of the graph, which is the same at every level."""
        nodes = self.graph.everything if self.graph else ()
        return {node: f"n{i}" for i, node in enumerate(nodes)}

    def parts_of(self, links: Iterable[Link]) -> list[Part]:
        """Return the parts that show these links, which may be of another folding of the graph."""
        assert self.graph is not None
        found: dict[Part, None] = {}
        for _, (*some,) in itertools.groupby(links, lambda link: id(link.node)):
            node = some[0].node
            box = self.graph.box_of(node)
            for part, (_, sources, position) in self._parts_into.get(box, ()):
                anywhere = position is None or box is not node
                if any(k.source in sources and (anywhere or k.position == position) for k in some):
                    found[part] = None
        return list(found)

    @cached_property
    def _parts_into(self) -> dict[Value, list[tuple[Part, Edges]]]:
        found: dict[Value, list[tuple[Part, Edges]]] = {}
        for part in self.parts():
            if edges := part.edges:
                for node in edges.nodes:
                    found.setdefault(node, []).append((part, edges))
        return found
