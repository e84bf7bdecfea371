"""The rows and targets of `fit` as tables of floats, in groups of one shape."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..core.support.errors import located
from ..data.nests import INTEGER, NUMBER, HoldsValues, Nest, Shape, items_of, parts_of, split
from ..data.rows import Rows
from ..data.tables import Array
from .trace.guards import Untraceable
from .trace.indexed import floats_of
from .trace.tracers import EXACT

MOST_SHAPES = 256
_NOT_PLAIN = "compiled=True needs rows of plain numbers, with no Values. Use compiled=False."
Item = Callable[[Rows, int], Nest]  # one row, as the model or the loss gets it


class Dataset:
    """`sides` are the rows and the targets.

    tables      for each shape of (row, target), a table of its rows and one of its targets
    members     for each shape, the positions of its examples
    addresses   for the trainer: of each example's shape and place among those, then of the tables
    """

    def __init__(self, sides: Sequence[Rows], item: Item) -> None:
        self.count, self._sides, self._item = len(sides[0]), sides, item
        try:
            read = [_read(side, item, name) for side, name in zip(sides, "Xy", strict=True)]
        except (HoldsValues, Untraceable):
            raise ValueError(_NOT_PLAIN) from None
        self._group_of, self._place_of = np.zeros(self.count, np.int64), np.arange(self.count)
        self.members: list[Sequence[int]] = [range(self.count)]
        self.tables: dict[Shape, list[Array]] = {}
        if all(isinstance(shapes, Shape) for shapes, _ in read):
            self.tables[Shape(tuple, (), tuple(x for x, _ in read))] = [x for _, x in read]
        else:
            self._group(read)
        arrays = [self._group_of, self._place_of] * (len(self.tables) > 1)
        arrays += [table for tables in self.tables.values() for table in tables]
        self.addresses = np.array([x.ctypes.data for x in arrays], float)

    def _group(self, read: Sequence[tuple[Any, Any]]) -> None:
        members: dict[Shape, list[int]] = {}
        each = ([x] * self.count if isinstance(x, Shape) else x for x, _ in read)
        for i, pair in enumerate(zip(*each, strict=True)):
            members.setdefault(Shape(tuple, (), pair), []).append(i)
        if len(members) > MOST_SHAPES:
            raise ValueError(
                f"compiled=True makes a program for each shape of row, up to {MOST_SHAPES}, and "
                f"these rows have {len(members)}. Pad them to a few lengths, or use compiled=False."
            )
        self.members = list(members.values())
        for group, (shape, rows) in enumerate(members.items()):
            self._group_of[rows], self._place_of[rows] = group, range(len(rows))
            self.tables[shape] = [np.array([side[i] for i in rows], float) for _, side in read]

    def with_most_integers(self, members: Sequence[int]) -> int:
        """Return the place of the member to check first, as ints among floats become floats."""
        lists = [side for side in self._sides if isinstance(side, list)]

        def integers(place: int) -> int:
            return sum(_integers_in(side[members[place]]) for side in lists)

        return max(range(len(members)), key=integers) if lists else 0

    def pair(self, i: int) -> list[Nest]:
        return [self._item(side, i) for side in self._sides]


def _integers_in(x: Nest) -> int:
    if type(x) is float or (type(x) is list and {float}.issuperset(map(type, x))):
        return 0
    items = items_of(x)
    return isinstance(x, int | np.integer) if items is None else sum(map(_integers_in, items))


def _read(rows: Rows, item: Item, name: str) -> tuple[Any, Any]:
    """One shape and a table, or else a shape and a list of numbers for each row."""
    if not isinstance(rows, list) and rows.dtype.kind in "biuf":
        return split(item(rows, 0), []), floats_of(np.asarray(rows)).reshape(len(rows), -1)
    if isinstance(rows, list) and (found := _as_one_table(rows)):
        return found
    shapes, numbers = [], []
    for i in range(len(rows)):
        parts: list[Any] = []
        with located(f"Row {i} of {name}"):
            shapes.append(split(item(rows, i), parts))
            if not {float, int}.issuperset(map(type, parts)):
                if any(own.kind == "object" for own in parts_of(shapes[-1])):
                    raise ValueError(_NOT_PLAIN)
                parts = [x for part in parts for x in np.ravel(part).tolist()]
        numbers.append(parts)
    # A 0 among floats is one of them, and makes no shape of its own.
    alike: dict[Shape, list[Shape]] = {}
    for shape in dict.fromkeys(shapes):
        alike.setdefault(_widest([shape], floats=True), []).append(shape)
    widest = {shape: wide for some in alike.values() for wide in [_widest(some)] for shape in some}
    return [widest[shape] for shape in shapes], numbers


def _widest(shapes: Sequence[Shape], floats: bool = False) -> Shape:
    """Shapes that differ only in their kinds of number, as one."""
    first = shapes[0]
    if first.kind in ("number", "array") and (floats or len(set(shapes)) > 1):
        return first._replace(dtype="f" if first.keys else "", settings=None)
    children = zip(*(shape.children for shape in shapes), strict=True)
    return first._replace(children=tuple(_widest(some, floats) for some in children))


def _as_one_table(rows: list[Any]) -> tuple[Shape, Array] | None:
    """The usual case, quickly: bare numbers, or lists of them that have one length."""
    is_bare = not isinstance(rows[0], list)
    if not is_bare and (set(map(type, rows)) != {list} or len(set(map(len, rows))) > 1):
        return None
    kinds = set(map(type, rows if is_bare else chain.from_iterable(rows)))
    if not kinds or not kinds <= {float, int, bool} or (is_bare and kinds == {bool}):
        return None
    table = np.array(rows, float).reshape(len(rows), -1)
    shapes = [NUMBER] * table.shape[1]
    if kinds != {float} and abs(table).max() < EXACT:
        columns = [rows] if is_bare else zip(*rows, strict=True)
        shapes = [NUMBER if float in map(type, column) else INTEGER for column in columns]
    return shapes[0] if is_bare else Shape(list, (), tuple(shapes)), table
