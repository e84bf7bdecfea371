"""The sizes of texts and of cards. They come from a table, so they are the same on any machine."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from ...chain.formulas.names import printable
from .picture import LEVEL, LOWER, RAISE, TEXT_SIZE, Card, Cell

LINE = 4 / 3  # the height of a line, in font sizes
PAD = 5  # to the left and right of each cell
BLANK_HEIGHT = 20
SCRIPT = 0.75  # the size of a subscript or a superscript, in font sizes
RULE = 17  # from the top of a fraction to its rule
# In font sizes, as Helvetica, Arial and Liberation Sans set them.
_WIDTHS = {
    0.22: "'′ijlᵢⱼₗ",
    0.28: " !,./:;I[\\]ft|‖₍₎⁽⁾",
    0.33: "()-`r{}·ℓ",
    0.5: "Jcksvxyzŷ↓∂^",
    0.58: "+<=>~−×",
    0.62: "FTZσΣ",
    0.72: "CDHNRUw∞π",
    0.83: "GOQMm⊙",
    1.0: "W%@…→",
}


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def middle(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    def is_near(self, other: "Box", gap: float) -> bool:
        beside = max(self.x - other.x - other.width, other.x - self.x - self.width)
        over = max(self.y - other.y - other.height, other.y - self.y - self.height)
        return max(beside, over) < gap


class Slot(NamedTuple):
    """A cell's place in its row."""

    x: float
    width: float
    lines: int


class Strip(NamedTuple):
    """A row's place in its card."""

    y: float
    height: float
    slots: list[Slot]


class Plan(NamedTuple):
    """A card's size, and the places of its rows and cells."""

    width: float
    height: float
    strips: list[Strip]


@cache
def _character_width(character: str) -> float:
    for width, characters in _WIDTHS.items():
        if character in characters:
            return width
    category = unicodedata.category(character)
    if category in ("No", "Lm") or character in "₊₋⁻":  # subscripts and superscripts
        return 0.39
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return {"Mn": 0.0, "Lu": 0.67, "Sm": 0.65}.get(category, 0.556)


@lru_cache(maxsize=8192)
def text_width(text: str, size: int = TEXT_SIZE, bold: bool = False) -> float:
    heavier = 0.045 * sum(map(str.isalpha, text)) if bold else 0
    widths = (sum(map(_character_width, run)) * (SCRIPT if at else 1) for at, run in runs(text))
    return size * (sum(widths) + heavier)


def runs(text: str) -> list[tuple[int, str]]:
    """Split a text at its scripts. Each piece is raised (−1), level (0) or lowered (1)."""
    first, *rest = re.split(f"([{RAISE}{LEVEL}{LOWER}])", text)
    levels = ({RAISE: -1, LEVEL: 0, LOWER: 1}[mark] for mark in rest[::2])
    return [(at, run) for at, run in [(0, first), *zip(levels, rest[1::2], strict=True)] if run]


def wrapped(paragraphs: Iterable[str], width: float) -> list[str]:
    """Return lines no wider than `width`, broken at double spaces if possible."""
    lines = []
    for paragraph in paragraphs:
        first, *pieces = (
            piece
            for sentence in printable(paragraph).split("  ")
            for piece in ([sentence] if text_width(sentence) <= width else sentence.split(" "))
        )
        lines.append(first)
        for piece in pieces:
            if text_width(f"{lines[-1]} {piece}") <= width:
                lines[-1] += f" {piece}"
            else:
                lines.append(piece)
    return lines


def pitch_of(cell: Cell) -> float:
    """Return the distance between a cell's lines. A fraction's rule and scripts need more."""
    return cell.size * LINE + 2 * (cell.fraction or LEVEL in cell.text)


def _needs(cell: Cell) -> tuple[float, float, int]:
    """Return the width, the height and the number of lines that a cell needs."""
    if heat := cell.heat:
        return heat.width * len(heat.rows[0]), heat.height * len(heat.rows) + 4, 0
    texts = [(cell.lead + text).split("\n") for text in (cell.text, *cell.room)]
    width = max(text_width(line, cell.size, cell.bold) for lines in texts for line in lines)
    lines = max(map(len, texts))
    height = cell.size * LINE + (lines - 1) * pitch_of(cell)
    height += (RULE - cell.size * LINE / 2) * cell.hangs
    return width + cell.blank, max(height, BLANK_HEIGHT + 2) if cell.blank else height, lines


def plan(cards: Sequence[Card]) -> Plan:
    """Return a plan with room for any of these cards, which have the same rows and cells."""
    shape = cards[0].shape
    pad, margin = {"label": (3, 4), "note": (3.5, 0), "circle": (0, 0)}.get(shape, (PAD, 1))
    rows = [
        [
            tuple(map(max, zip(*map(_needs, cells), strict=True)))
            for cells in zip(*(row.cells for row in alike), strict=True)
        ]
        for alike in zip(*(card.rows for card in cards), strict=True)
    ]
    columns: dict[int, list[float]] = {}
    for needs in rows:
        widths = columns.setdefault(len(needs), [0.0] * len(needs))
        widths[:] = (max(old, need[0] + 2 * pad) for old, need in zip(widths, needs, strict=True))
    heights = [max(need[1] for need in needs) + 2 * (shape == "card") for needs in rows]
    width = float(round(max(map(sum, columns.values())) + 2 * margin))
    top = {"card": 0.0, "label": 3.0}.get(shape, 0.0)
    height = float(round(sum(heights) + 2 * top + 2 * (shape == "card")))
    if shape == "circle":
        width = height = max(44, round(abs(complex(width, height - 6))) + 2)
        top = (height - sum(heights)) / 2
    strips = []
    for needs, y, tall in zip(rows, itertools.accumulate([top, *heights]), heights, strict=False):
        widths = columns[len(needs)]
        spare = (width - 2 * margin - sum(widths)) / len(widths)
        starts = itertools.accumulate((w + spare for w in widths), initial=margin + pad)
        slots = [
            Slot(x, w + spare - 2 * pad, int(need[2]))
            for x, w, need in zip(starts, widths, needs, strict=False)
        ]
        strips.append(Strip(y, tall, slots))
    return Plan(width, height, strips)
