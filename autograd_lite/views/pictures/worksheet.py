"""A picture with blanks to fill in, and nothing that would give their answers away."""

from collections.abc import Mapping
from typing import NamedTuple

from ...chain.graph.graph import Graph
from ...core.value import Value
from .drawing import Drawing
from .layout import SCREEN, Frame, Layout
from .levels.choosing import Options, choose_and_lay_out
from .measure import Box
from .paint import Painter, blank_box, cell_boxes
from .picture import Card, Cell, Picture, Row, Scene
from .themes import THEMES

BLANK_WIDTH = 62
# By name: ("value", node), ("grad", node), or for a local derivative ("local", node, source).
Blanks = Mapping[str, tuple[str, Value] | tuple[str, Value, Value]]


class Worksheet(NamedTuple):
    """A drawing, and the place of each of its blanks."""

    drawing: Drawing
    blanks: dict[str, Box]  # in the SVG's units

    @property
    def svg(self) -> str:
        return self.drawing.svg

    @property
    def size(self) -> tuple[float, float]:
        layout = self.drawing.painter.layout
        return layout.width, layout.height


def worksheet(graph: Graph, blanks: Blanks, frame: Frame = SCREEN) -> Worksheet:
    """Draw the leaves' values, the definitions and the blanks, by edge or else by neuron."""
    keep = [node for _, *nodes in blanks.values() for node in nodes]
    options = Options(formulas=True, keep=keep, digits=4, among=("edge", "neuron"), frame=frame)
    places: dict[Picture, dict[str, Cell]] = {}

    def make_room(pictures: list[Picture]) -> None:
        (picture,) = pictures
        places[picture] = _empty(picture, graph, blanks)

    (picture,), layout, _ = choose_and_lay_out([graph], [options], make_room)
    painter = Painter(picture, layout, Scene(plain=set(picture.parts())), THEMES["light"])
    boxes = _boxes(picture, layout)
    found = {key: blank_box(cell, boxes[cell]) for key, cell in places[picture].items()}
    return Worksheet(Drawing(painter), found)


def _empty(picture: Picture, graph: Graph, blanks: Blanks) -> dict[str, Cell]:
    """Turn the asked cells into blanks, and take out every other answer.

    A blank that this level has no cell for goes on a card of its own.
    """
    # The edge of x * x is the sum of two, so neither of those can hold its blank.
    asked = {
        ("local" if nodes[1:] else kind, *map(id, nodes)): name
        for name, (kind, *nodes) in blanks.items()
        if not nodes[1:] or sum(link.source is nodes[1] for link in graph.links[nodes[0]]) == 1
    }
    places: dict[str, Cell] = {}
    absent: set[Cell] = set()
    alone = {cell for card in picture.cards if len(card.rows) == 1 for cell in card.rows[0].cells}
    for cell in picture.cells():
        if not (fact := cell.fact):
            continue
        if name := asked.pop((fact.kind, *map(id, [*fact.nodes, *fact.sources])), None):
            places[name] = cell
            cell.text, cell.blank = "", BLANK_WIDTH
            cell.ink = "gradient" if fact.kind == "grad" else "text"
            if cell in alone:  # no heading says what it is
                cell.lead, cell.align = f"{name} = ", "start"
        elif not fact.is_given:
            cell.text, cell.lead, cell.heat, cell.ink = "", "", None, "text"
            absent.add(cell)

    if others := [name for name in blanks if name not in places]:
        places |= {name: Cell(align="end", blank=BLANK_WIDTH) for name in others}
        heading = Row([Cell("Also find", align="middle", bold=True)], "step_fill")
        picture.cards.append(Card([heading, *(Row([Cell(name), places[name]]) for name in others)]))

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


def _boxes(picture: Picture, layout: Layout) -> dict[Cell, Box]:
    return {
        cell: box
        for card in picture.all_cards
        for number, row in enumerate(card.rows)
        for cell, box in zip(row.cells, cell_boxes(card, layout, number), strict=True)
    }
