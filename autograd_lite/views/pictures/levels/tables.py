"""Vectors and matrices as the rows of a card: in numbers if they are small, else as heat maps."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ....chain.formulas.matrices import ABSENT, positions
from ....chain.network.tensor import Tensor
from ....core.value import Value
from ..numbers import Writer
from ..picture import Cell, Fact, Heat, Row

MOST_ROWS = 20  # of numbers in one table
MOST_COLUMNS = 7
MOST_PATCHES = 48  # along one side of a heat map
MOST_CLICKABLE = 400  # patches of one heat map

Shape = tuple[int, int]


class Room(NamedTuple):
    """How much a picture by layer spells out."""

    listed: int  # entries of a vector that is shown in numbers
    matrices: bool  # whether small matrices are
    equations: bool  # for the gradients
    side: int  # of a heat map
    is_tight: bool = False  # a layer shows only its outputs and its δ
    is_bare: bool = False  # only gradients show, and no wire's label names its derivative
    is_core: bool = False  # inputs and targets have no cards, and weights stand in their layer's

    def lists(self, shape: Shape) -> bool:
        return 1 in shape and max(shape) <= self.listed

    def spells_out(self, matrices: int, shape: Shape) -> bool:
        return self.matrices and shape[1] <= MOST_COLUMNS and shape[0] * matrices <= MOST_ROWS


ROOMS = (
    Room(MOST_ROWS, True, True, 112),
    Room(MOST_ROWS, False, True, 96),
    Room(4, False, False, 64),
    Room(1, False, False, 44, is_tight=True),
    Room(1, False, False, 24, is_tight=True, is_bare=True),
    Room(1, False, False, 24, is_tight=True, is_bare=True, is_core=True),
)


class Quantity(NamedTuple):
    """One number for each entry of a tensor, row by row."""

    name: str
    numbers: Sequence[float]
    fact: Fact
    cell: Callable[[int], Cell]

    @property
    def ink(self) -> str:
        return "gradient" if self.fact.kind in ("grad", "contribution") else "text"


def entries(cells: Writer, name: str, tensor: Tensor, is_value: bool) -> Quantity:
    """The values or the derivatives of a tensor, which may hold plain numbers."""
    if len(tensor.boxes) == len(tensor.nodes):
        return (values if is_value else derivatives)(cells, name, tensor.boxes)
    matrix = tensor.values if is_value else tensor.by_node(cells.numbers.derivative)
    numbers = [matrix.entry(*at) for at in positions(tensor.shape)]
    fact = Fact("value" if is_value else "grad", tensor.boxes)

    def cell(k: int) -> Cell:
        return Cell("•", "muted", "end") if numbers[k] is ABSENT else cells.number(numbers[k], fact)

    return Quantity(name, [0.0 if x is ABSENT else x for x in numbers], fact, cell)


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


def as_matrices(quantities: Sequence[Quantity], shape: Shape, header: Sequence[str]) -> list[Row]:
    """One matrix under the other, each with its name beside its first row."""
    rows = [Row([Cell(), *(Cell(name, "muted", "end") for name in header)])] * bool(header)
    for number, q in enumerate(quantities):
        for i in range(shape[0]):
            entries = (q.cell(i * shape[1] + j) for j in range(shape[1]))
            fill = "stripe" * (number % 2 and shape[0] > 1)
            rows.append(Row([Cell(q.name * (i == 0), q.ink), *entries], fill))
    return rows


def as_strips(cells: Writer, quantities: Sequence[Quantity], room: int) -> list[Row]:
    """A vector's heat maps, each folded into lines of one length: 784 entries make a square."""
    count = len(quantities[0].numbers)
    side = math.isqrt(count)
    width = side if side * side == count > 256 else min(count, max(32, 2 * side))
    shape = -(-count // width), width
    return [as_line(cells, q, shape, room) for q in quantities]


def as_line(cells: Writer, q: Quantity, shape: Shape, room: int, most: int = MOST_PATCHES) -> Row:
    """A heat map between its name and its scale."""
    heat, largest = _map_of(q, shape, (room + 16, room), most)
    scale = Cell(cells.text(largest), q.ink, "end", fact=q.fact, lead="±")
    return Row([Cell(q.name, q.ink), Cell(heat=heat, fact=q.fact), scale])


def as_maps(cells: Writer, quantities: Sequence[Quantity], shape: Shape, side: int) -> list[Row]:
    """Matrices' heat maps side by side, each with its name above and its scale below."""
    names, maps, scales = [], [], []
    for q in quantities:
        heat, largest = _map_of(q, shape, (side, side))
        names.append(Cell(q.name, q.ink, "middle"))
        maps.append(Cell(heat=heat, fact=q.fact))
        scales.append(Cell(cells.text(largest), q.ink, "middle", fact=q.fact, lead="±"))
    return [Row(names), Row(maps), Row(scales)]


def _map_of(
    q: Quantity, shape: Shape, room: tuple[int, int], most: int = MOST_PATCHES
) -> tuple[Heat, float]:
    """The map, and the largest size of all. A large matrix shows every so many rows and columns."""
    down, across = _strides(shape, most)
    starts = range(0, len(q.numbers), shape[1] * down)
    rows = [list(q.numbers[start : start + shape[1] : across]) for start in starts]
    rows[-1] += [0.0] * (len(rows[0]) - len(rows[-1]))
    heat, largest = _scaled(rows, q.numbers, room)
    if down > 1 or across > 1:
        return heat._replace(is_sample=True), largest
    is_clickable = (
        q.fact.kind in ("value", "grad") and len(q.fact.nodes) == len(q.numbers) <= MOST_CLICKABLE
    )
    return heat._replace(nodes=q.fact.nodes if is_clickable else ()), largest


def sparse_map(
    entries: dict[int, float], shape: Shape, room: tuple[int, int]
) -> tuple[Heat, float]:
    """Of a matrix that is 0 elsewhere. Where entries must share a patch, it shows the largest."""
    down, across = _strides(shape)
    rows = [[0.0] * -(-shape[1] // across) for _ in range(-(-shape[0] // down))]
    for position, x in entries.items():
        i, j = divmod(position, shape[1])
        rows[i // down][j // across] = max(x, rows[i // down][j // across], key=abs)
    return _scaled(rows, entries.values(), room)


def _strides(shape: Shape, most: int = MOST_PATCHES) -> Shape:
    return -(-shape[0] // most), -(-shape[1] // most)


def _scaled(
    rows: list[list[float]], numbers: Collection[float], room: tuple[int, int]
) -> tuple[Heat, float]:
    scale = max(filter(math.isfinite, map(abs, numbers)), default=0.0) or 1.0
    largest = math.nan if any(map(math.isnan, numbers)) else max(map(abs, numbers))
    wide, tall = (max(2, min(12, n)) for n in (room[0] // len(rows[0]), room[1] // len(rows)))
    tall = min(tall, max(wide, 12 // len(rows)))
    return Heat([[x / scale for x in row] for row in rows], wide, tall), largest
