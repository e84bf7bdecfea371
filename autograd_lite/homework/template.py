"""One picture for all the students whose graphs differ only in the given numbers."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import NamedTuple

from ..chain.formulas.notation import number_text
from ..chain.graph.graph import Graph
from ..core.value import Value
from ..views.pages import inline
from ..views.pictures.drawing import TooBig
from ..views.pictures.measure import text_width
from ..views.pictures.picture import TEXT_SIZE, Cell
from ..views.pictures.worksheet import Blanks, Worksheet, worksheet
from .questions import Exercise

PORTRAIT, LANDSCAPE = (595.28, 841.89), (841.89, 595.28)  # A4, in points
MARGIN = 28
HEADER = 68  # above the picture
AMPLE_TEXT, WANTED_TEXT, SMALLEST_TEXT = 9, 7.5, 6  # points
_READABLE = 10  # what `worksheet` wants its text to measure in the frame that it is given
_MARK = "\U0010fffd"  # the last character for private use, which no label should hold

Paper = tuple[float, float]


class Gap(NamedTuple):
    """Where a given number goes: its right end, on its baseline."""

    given: int
    x: float
    y: float
    size: int


class SheetTemplate:
    """A sheet's picture, with room in each place for the widest number of any of `exercises`.

    The page uses `svg` and the places of the `blanks`. The PDF prints `painter` on `paper` at a
    `scale`, and fills its `gaps`.
    """

    def __init__(self, exercises: Sequence[Exercise]) -> None:
        graph, asked = copy(exercises[0].graph), exercises[0].asked
        leaves = [node for node in graph.everything if node.op is None]
        columns = zip(*(exercise.givens for exercise in exercises), strict=True)
        widest = (max({*xs}, key=lambda x: (text_width(number_text(x)), x)) for xs in columns)
        graph.numbers = graph.numbers | dict(zip(leaves, widest, strict=True))
        self.scale, self.paper, sheet = _laid_out(Exercise(graph, asked))
        if _cuts_numbers(sheet, graph):
            raise ValueError(
                "A formula is too long for its box on the sheet, so some of its numbers would be "
                "left out. Make those numbers Values, or label some of its steps."
            )
        self.size, self.blanks = sheet.size, sheet.blanks
        cells, self.painter = _mark_givens(sheet, leaves), sheet.drawing.painter
        self._pieces = inline(sheet.svg).split(_MARK)
        if len(self._pieces) != 2 * len(cells) + 1:
            raise ValueError(f"A label on this sheet holds the character {_MARK!a}. Remove it.")
        texts = (shape.attributes for group in self.painter.shapes() for shape in group.walk())
        self.gaps = [
            Gap(int(at["text"].strip(_MARK)), float(at["x"]), float(at["y"]), int(at["font-size"]))
            for at in texts
            if _MARK in at.get("text", "")
        ]
        for cell in cells:
            cell.text = ""

    def svg(self, exercise: Exercise) -> str:
        """Return the picture with one student's numbers in it."""
        pieces, givens = list(self._pieces), exercise.givens
        pieces[1::2] = (number_text(givens[int(place)]) for place in pieces[1::2])
        return "".join(pieces)


def templates_for(exercises: Sequence[Exercise]) -> list[SheetTemplate]:
    """Return a template for each exercise. Those of one shape share theirs."""
    shapes = list(map(_shape, exercises))
    groups: dict[Hashable, list[Exercise]] = {}
    for shape, exercise in zip(shapes, exercises, strict=True):
        groups.setdefault(shape, []).append(exercise)
    templates = {shape: SheetTemplate(group) for shape, group in groups.items()}
    return [templates[shape] for shape in shapes]


def _shape(exercise: Exercise) -> Hashable:
    """Return all that a picture shows of a graph, apart from the leaves' numbers."""
    places = {node: place for place, node in enumerate(exercise.graph.everything)}
    inputs = (places[x] if isinstance(x, Value) else repr(x) for n in places for x in n.inputs)
    return *((str(node.op), node.label, len(node.inputs)) for node in places), *inputs


def _mark_givens(sheet: Worksheet, leaves: Sequence[Value]) -> list[Cell]:
    """Put each leaf's place in the list where its number stood."""
    places, cells = {leaf: i for i, leaf in enumerate(leaves)}, []
    for cell in sheet.drawing.painter.picture.cells():
        if cell.fact and cell.fact.is_given and len(cell.fact.nodes) == 1:
            cell.text = f"{_MARK}{places[cell.fact.nodes[0]]}{_MARK}"
            cells.append(cell)
    if len({cell.text for cell in cells}) < len(leaves):
        raise _too_large("its picture has no room for all the given numbers")
    return cells


def _cuts_numbers(sheet: Worksheet, graph: Graph) -> bool:
    """Return whether a shortened formula has plain numbers, which stand nowhere else."""
    return any(
        not isinstance(x, Value) and x != 0
        for card in sheet.drawing.painter.picture.cards
        if any("…" in cell.text for row in card.rows for cell in row.cells)
        for node in (graph.members(card.node) if card.node is not None else graph.everything)
        for x in node.inputs
    )


def _too_large(why: str) -> ValueError:
    return ValueError(
        f"This graph is too large for a sheet: {why}. Use a smaller network, or fewer labels, so "
        "that more steps share a box."
    )


def _laid_out(exercise: Exercise) -> tuple[float, Paper, Worksheet]:
    """Return the scale, the paper and the picture. It is landscape unless its text is small."""
    graph, asked = exercise
    blanks: Blanks = {
        q.name(graph): (q.kind, q.node) if q.source is None else ("local", q.node, q.source)
        for q in asked
    }
    tried = []
    for paper in LANDSCAPE, PORTRAIT:
        room = paper[0] - 2 * MARGIN, paper[1] - 2 * MARGIN - HEADER
        width, height = (side * _READABLE / WANTED_TEXT for side in room)
        try:
            sheet = worksheet(graph, blanks, frame=(width, height))
        except TooBig:
            raise _too_large("it has too many boxes to draw") from None
        scale = min(1, room[0] / sheet.size[0], room[1] / sheet.size[1])
        tried.append((scale, paper, sheet))
        if TEXT_SIZE * scale >= AMPLE_TEXT:
            break
    scale, paper, sheet = max(tried, key=lambda each: each[0])
    if (size := TEXT_SIZE * scale) < SMALLEST_TEXT:
        raise _too_large(f"on A4 its text would be {size:.1f} pt")
    return scale, paper, sheet
