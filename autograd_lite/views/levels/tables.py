"""Vectors and matrices as the rows of a card: in numbers if they are small, else as heat maps."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...core.value import Value
from ..numbers import Writer
from ..picture import Cell, Fact, Heat, Row

MOST_ROWS = 20  # of numbers in one table
MOST_COLUMNS = 7
MOST_PATCHES = 48  # along one side of a heat map
MOST_CLICKABLE = 400  # patches of one heat map

Shape = tuple[int, int]


class Quantity(NamedTuple):
    """One number for each entry of a tensor, row by row."""

    name: str
    numbers: Sequence[float]
    fact: Fact
    cell: Callable[[int], Cell]

    @property
    def ink(self) -> str:
        return "gradient" if self.fact.kind in ("grad", "share") else "text"


def values(cells: Writer, name: str, nodes: Sequence[Value]) -> Quantity:
    numbers = list(map(cells.graph.numbers.__getitem__, nodes))
    return Quantity(name, numbers, Fact("value", nodes), lambda k: cells.value(nodes[k]))


def derivatives(cells: Writer, name: str, nodes: Sequence[Value], bold: bool = False) -> Quantity:
    numbers = list(map(cells.numbers.derivative, nodes))
    fact = Fact("grad", nodes)
    return Quantity(name, numbers, fact, lambda k: cells.derivative(nodes[k], bold=bold))


def others(cells: Writer, name: str, numbers: Sequence[float], fact: Fact) -> Quantity:
    return Quantity(name, numbers, fact, lambda k: cells.number(numbers[k], fact))


def as_columns(quantities: Sequence[Quantity], names: Sequence[str]) -> list[Row]:
    """A header, then a row for each entry."""
    header = Row([Cell(), *(Cell(q.name, q.ink, "end") for q in quantities)])
    rows = (
        Row([Cell(name, "muted"), *(q.cell(k) for q in quantities)]) for k, name in enumerate(names)
    )
    return [header, *rows]


def fits_as_matrices(quantities: Sequence[Quantity], shape: Shape) -> bool:
    return shape[1] <= MOST_COLUMNS and shape[0] * len(quantities) <= MOST_ROWS


def as_matrices(quantities: Sequence[Quantity], shape: Shape, header: Sequence[str]) -> list[Row]:
    """One matrix under the other, each with its name beside its first row."""
    rows = [Row([Cell(), *(Cell(name, "muted", "end") for name in header)])] * bool(header)
    for number, q in enumerate(quantities):
        for i in range(shape[0]):
            entries = (q.cell(i * shape[1] + j) for j in range(shape[1]))
            fill = "stripe" * (number % 2 and shape[0] > 1)
            rows.append(Row([Cell(q.name * (i == 0), q.ink), *entries], fill))
    return rows


def as_strips(cells: Writer, quantities: Sequence[Quantity]) -> list[Row]:
    """A vector's heat maps, each folded into lines of one length: 784 entries make a square."""
    count = len(quantities[0].numbers)
    side = math.isqrt(count)
    width = side if side * side == count > 256 else min(count, max(32, 2 * side))
    shape = -(-count // width), width
    rows = []
    for q in quantities:
        heat, largest = _map_of(q, shape, (128, 112))
        scale = Cell(f"±{cells.text(largest)}", q.ink, "end", fact=q.fact)
        rows.append(Row([Cell(q.name, q.ink), Cell(heat=heat, fact=q.fact), scale]))
    return rows


def as_maps(cells: Writer, quantities: Sequence[Quantity], shape: Shape, side: int) -> list[Row]:
    """Matrices' heat maps side by side, each with its name above and its scale below."""
    names, maps, scales = [], [], []
    for q in quantities:
        heat, largest = _map_of(q, shape, (side, side))
        names.append(Cell(q.name, q.ink, "middle"))
        maps.append(Cell(heat=heat, fact=q.fact))
        scales.append(Cell(cells.text(largest), q.ink, "middle", fact=q.fact, lead="±"))
    return [Row(names), Row(maps), Row(scales)]


def _map_of(q: Quantity, shape: Shape, room: tuple[int, int]) -> tuple[Heat, float]:
    heat, largest = heat_map(enumerate(q.numbers), shape, room)
    has_each = max(shape) <= MOST_PATCHES and len(q.numbers) <= MOST_CLICKABLE
    is_own = q.fact.kind in ("value", "grad")
    return heat._replace(nodes=q.fact.nodes if has_each and is_own else ()), largest


def heat_map(
    entries: Iterable[tuple[int, float]], shape: Shape, room: tuple[int, int]
) -> tuple[Heat, float]:
    """The map, and its largest size. Where entries must share a patch, it shows the largest."""
    down, across = (-(-count // MOST_PATCHES) for count in shape)
    rows = [[0.0] * -(-shape[1] // across) for _ in range(-(-shape[0] // down))]
    for position, x in entries:
        i, j = divmod(position, shape[1])
        row = rows[i // down]
        if abs(x) > abs(row[j // across]) or x != x:
            row[j // across] = x
    sizes = [abs(x) for row in rows for x in row]
    scale = max(filter(math.isfinite, sizes), default=0.0) or 1.0
    patch = max(2, min(12, room[0] // len(rows[0]), room[1] // len(rows)))
    tall = max(patch, 10) if len(rows) == 1 else patch
    largest = math.nan if any(map(math.isnan, sizes)) else max(sizes)
    return Heat([[x / scale for x in row] for row in rows], patch, tall), largest
