"""Vectors and matrices as the rows of a card: in numbers, or as heat maps."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ....chain.formulas.matrices import ABSENT, Shape
from ....chain.graph.neurons import Scalar
from ....core.value import Value
from ..picture import Align, Cell, Fact, Heat, Row
from .numbers import Writer

MOST_ROWS = 20  # of numbers in one card
MOST_COLUMNS = 7
MOST_PATCHES = 48  # along one side of a heat map
LARGE_MAP, SMALL_MAP, TINY_MAP = 112, 48, 24  # the side of a heat map
MASKED = -1e8  # a lower value stands for −∞ in a mask, and must not wash out the other shades
MOST_CLICKABLE = 400  # patches of one heat map


class Quantity(NamedTuple):
    """One number for each entry of a tensor, row by row, and the way to write each as a cell."""

    name: str
    numbers: Sequence[float]
    fact: Fact
    cell: Callable[[int], Cell]

    @property
    def ink(self) -> str:
        return "gradient" if self.fact.is_gradient else "text"


def _nodes(entries: Sequence[Scalar]) -> list[Value]:
    return [x for x in entries if isinstance(x, Value)]


def values(writer: Writer, name: str, entries: Sequence[Scalar]) -> Quantity:
    known = writer.graph.numbers
    numbers = [known[x] if isinstance(x, Value) else 0.0 if x is ABSENT else x for x in entries]
    return Quantity(
        name, numbers, Fact("value", _nodes(entries)), lambda k: writer.value(entries[k])
    )


def derivatives(
    writer: Writer, name: str, entries: Sequence[Scalar], bold: bool = False
) -> Quantity:
    numbers = [writer.numbers.derivative(x) if isinstance(x, Value) else 0.0 for x in entries]
    fact = Fact("grad", _nodes(entries))
    return Quantity(name, numbers, fact, lambda k: writer.derivative(entries[k], bold))


def others(writer: Writer, name: str, numbers: Sequence[float], fact: Fact) -> Quantity:
    return Quantity(name, numbers, fact, lambda k: writer.number(numbers[k], fact))


def examples(count: int) -> list[str]:
    """Return the headings of a batch's examples."""
    return [f"ex. {number + 1}" for number in range(count)]


# ---- In numbers


def fits_in_numbers(matrices: int, shape: Shape) -> bool:
    return shape[1] <= MOST_COLUMNS and shape[0] * matrices <= MOST_ROWS


def as_columns(quantities: Sequence[Quantity], names: Sequence[str]) -> list[Row]:
    """Return vectors side by side: a header, then a row for each entry."""
    header = Row([Cell(), *(Cell(q.name, q.ink, "end") for q in quantities)])
    rows = (
        Row([Cell(name, "muted"), *(q.cell(k) for q in quantities)]) for k, name in enumerate(names)
    )
    return [header, *rows]


def as_matrices(quantities: Sequence[Quantity], shape: Shape, header: Sequence[str]) -> list[Row]:
    """Return matrices one under the other, each with its name beside its first row."""
    rows = [Row([Cell(), *(Cell(name, "muted", "end") for name in header)])] * bool(header)
    for number, q in enumerate(quantities):
        for i in range(shape[0]):
            entries = (q.cell(i * shape[1] + j) for j in range(shape[1]))
            fill = "stripe" * (number % 2 and shape[0] > 1)
            rows.append(Row([Cell(q.name * (i == 0), q.ink), *entries], fill))
    return rows


# ---- As heat maps, of about `side` units each way


def as_strips(writer: Writer, quantities: Sequence[Quantity], side: int) -> list[Row]:
    """Return a map for each vector, wrapped into lines of one length: 784 entries make a square."""
    count = len(quantities[0].numbers)
    root = math.isqrt(count)
    width = root if root * root == count > 256 else min(count, max(32, 2 * root))
    return [as_line(writer, q, (-(-count // width), width), side) for q in quantities]


def as_line(writer: Writer, q: Quantity, shape: Shape, side: int) -> Row:
    """Return a map between its name and its largest size."""
    heat = _map_of(q, shape, (side + 16, side))
    return Row([Cell(q.name, q.ink), Cell(heat=heat, fact=q.fact), _largest(writer, q, "end")])


def as_maps(writer: Writer, quantities: Sequence[Quantity], shape: Shape, side: int) -> list[Row]:
    """Return maps side by side, each with its name above and its largest size below."""
    return [
        Row([Cell(q.name, q.ink, "middle") for q in quantities]),
        Row([Cell(heat=_map_of(q, shape, (side, side)), fact=q.fact) for q in quantities]),
        Row([_largest(writer, q, "middle") for q in quantities]),
    ]


def as_sparse_map(writer: Writer, entries: dict[int, float], shape: Shape, fact: Fact) -> list[Row]:
    """Return the map of a matrix that is 0 elsewhere. A shared patch shows its largest entry."""
    down, across = (-(-count // MOST_PATCHES) for count in shape)
    rows = [[0.0] * -(-shape[1] // across) for _ in range(-(-shape[0] // down))]
    for position, x in entries.items():
        i, j = divmod(position, shape[1])
        rows[i // down][j // across] = max(x, rows[i // down][j // across], key=abs)
    q = others(writer, "", list(entries.values()), fact)
    heat = _heat(rows, q.numbers, (80, 80))
    return [Row([Cell(heat=heat, fact=fact)]), Row([_largest(writer, q, "middle")])]


def _largest(writer: Writer, q: Quantity, align: Align) -> Cell:
    size = math.nan if any(map(math.isnan, q.numbers)) else max(map(abs, q.numbers))
    return Cell(writer.text(size), q.ink, align, fact=q.fact, lead="±")


def _map_of(q: Quantity, shape: Shape, room: tuple[int, int]) -> Heat:
    """Return a quantity's map. That of a large matrix has every so many rows and columns."""
    most = min(MOST_PATCHES, 2 * room[1] // 3)
    down, across = (-(-count // most) for count in shape)
    starts = range(0, len(q.numbers), shape[1] * down)
    rows = [list(q.numbers[start : start + shape[1] : across]) for start in starts]
    rows[-1] += [0.0] * (len(rows[0]) - len(rows[-1]))
    unmasked = [x for x in q.numbers if x > MASKED] if q.fact.kind == "value" else ()
    heat = _heat(rows, unmasked if any(unmasked) else q.numbers, room)
    if down > 1 or across > 1:
        return heat._replace(is_sample=True)
    has_nodes = q.fact.kind in ("value", "grad") and len(q.fact.nodes) == len(q.numbers)
    return heat._replace(
        nodes=q.fact.nodes if has_nodes and len(q.numbers) <= MOST_CLICKABLE else ()
    )


def _heat(rows: list[list[float]], numbers: Collection[float], room: tuple[int, int]) -> Heat:
    scale = max(filter(math.isfinite, map(abs, numbers)), default=0.0)
    wide, tall = (max(2, min(12, n)) for n in (room[0] // len(rows[0]), room[1] // len(rows)))
    if len(rows[0]) * tall >= 16:  # square patches, unless the map would be a sliver
        wide = min(wide, tall)
    return Heat(rows, wide, min(tall, max(wide, 12 // len(rows))), scale)
