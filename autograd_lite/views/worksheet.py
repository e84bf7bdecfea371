"""A picture with blanks to fill in, and nothing that would give their answers away."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from ..chain import reasons
from ..chain.graph import Graph
from ..chain.notation import Notation
from ..core.value import Value
from .drawing import Drawing
from .layout import SCREEN, Frame, Layout
from .levels import Options, choose
from .measure import Box
from .paint import Painter, blank_box, cell_boxes
from .picture import Card, Cell, Fact, Picture, Row, Scene
from .themes import THEMES

BLANK_WIDTH = 62
Blanks = Mapping[Any, tuple[Any, ...]]  # ("value", node), ("grad", node), ("slope", node, source)


class Worksheet(NamedTuple):
    drawing: Drawing
    blanks: dict[Any, Box]  # in the SVG's units

    @property
    def svg(self) -> str:
        return self.drawing.svg

    @property
    def size(self) -> tuple[float, float]:
        layout = self.drawing.painter.layout
        return layout.width, layout.height


def worksheet(graph: Graph, blanks: Blanks, frame: Frame = SCREEN) -> Worksheet:
    """It shows the leaves' values, the definitions and the blanks, by edge or else by neuron."""
    keep = [node for _, *nodes in blanks.values() for node in nodes]
    options = Options(formulas=True, keep=keep, digits=4, among=("edge", "neuron"), frame=frame)
    places: dict[Picture, dict[Any, Cell]] = {}

    def prepare(pictures: list[Picture]) -> None:
        (picture,) = pictures
        places[picture] = _empty(picture, blanks)

    (picture,), layout, _ = choose([graph], [options], prepare)
    painter = Painter(picture, layout, Scene(plain=set(picture.parts())), THEMES["light"])
    boxes = _boxes(picture, layout)
    found = {key: blank_box(cell, boxes[cell]) for key, cell in places[picture].items()}
    return Worksheet(Drawing(painter), found)


def _key(kind: str, *nodes: Any) -> Hashable:
    return kind, *map(id, nodes)


def _empty(picture: Picture, blanks: Blanks) -> dict[Any, Cell]:
    """Turn the asked cells into blanks, and take out every other answer.

    A blank that this level has no cell for goes on a card of its own.
    """
    asked: dict[Hashable, list[Any]] = {}
    for key, blank in blanks.items():
        asked.setdefault(_key(*blank), []).append(key)
    places: dict[Any, Cell] = {}
    absent: set[Cell] = set()
    for cell in picture.cells():
        if fact := cell.fact:
            keys = asked.pop(_key(fact.kind, *fact.nodes, *fact.sources), [])
            places |= dict.fromkeys(keys, cell)
            if keys:
                cell.text, cell.blank, cell.ink = "", BLANK_WIDTH, _ink(fact)
            elif not fact.is_given:
                cell.text, cell.lead, cell.heat, cell.ink = "", "", None, "text"
                absent.add(cell)

    if others := {key: blank for key, blank in blanks.items() if key not in places}:
        assert picture.graph is not None
        rows = [Row([Cell("Also find", align="middle", bold=True)], "step_fill")]
        for key, (kind, *nodes) in others.items():
            places[key] = Cell(align="end", blank=BLANK_WIDTH)
            rows.append(Row([Cell(_name(picture.graph, kind, *nodes)), places[key]]))
        picture.cards.append(Card(rows))

    def is_idle(row: Row) -> bool:
        facts = [cell for cell in row.cells if cell.fact]
        return bool(facts) and absent.issuperset(facts) and not row.stays

    for card in picture.all_cards:
        card.rows = [row for row in card.rows if not is_idle(row)]
    for wire in picture.wires:
        wire.label = wire.label if wire.label and wire.label.rows else None
        wire.head_row = wire.head_row if wire.head_row in wire.head.rows else None
    picture.number_parts()
    return places


def _name(graph: Graph, kind: str, node: Value, source: Value | None = None) -> str:
    write = Notation()
    if source is not None:
        link = next(link for link in graph.links[node] if link.source is source)
        return reasons.link_name(graph, link, write)
    return graph.gradient_name(node, write) if kind == "grad" else str(graph.name(node))


def _ink(fact: Fact) -> str:
    return "gradient" if fact.kind == "grad" else "text"


def _boxes(picture: Picture, layout: Layout) -> dict[Cell, Box]:
    return {
        cell: box
        for card in picture.all_cards
        for number, row in enumerate(card.rows)
        for cell, box in zip(row.cells, cell_boxes(card, layout, number), strict=True)
    }
