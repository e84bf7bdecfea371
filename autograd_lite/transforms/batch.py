"""Arguments that hold rows, as `vmap`, `vsum` and `scan` take them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import repeat
from typing import TypeAlias

from ..core.operations.operation import Operand
from ..core.support.numbers import is_lazy, is_number
from ..data.nests import NUMBER, Nest, Part, Shape, assemble, items_of, with_columns
from ..data.tables import Array, Names, as_table, dimensions_of, is_table, names_of, to_numpy

HAS_NUMPY = find_spec("numpy") is not None
InAxes: TypeAlias = "int | Sequence[InAxes] | Mapping[object, InAxes] | None"


class Batch:
    """A call's arguments, split into `columns`, which are mapped over, and the `shared` rest.

    A column is an array with a row for each call. It is a list if its rows are not all alike, or
    if NumPy is not installed.
    """

    def __init__(self, user: str, arguments: Nest, axes: InAxes, rows: int | None = None) -> None:
        self.columns: list[Part] = []
        self.names: list[Names | None] = []  # for a column that is a data frame, its own columns
        self.shared: list[Part] = []
        self._user, self._is_column = user, list[bool]()
        self.shape = self._visit(arguments, axes, depth=0)
        lengths = [*map(len, self.columns), *([] if rows is None else [rows])]
        if not lengths:
            raise ValueError(f"{user} needs at least one array to map over.")
        if len(set(lengths)) > 1:
            raise ValueError(
                f"The arguments of {user} must have equally many rows, not {lengths}. "
                + self._way_out()
            )
        self.rows = lengths[0]

    def _way_out(self) -> str:
        if self._user == "scan":
            return "What all steps share, `step` can close over."
        return "To share an argument between all rows, pass it by position, with None in in_axes."

    @property
    def is_regular(self) -> bool:
        """Whether every column is an array, so that one loop body can serve all rows."""
        return not any(isinstance(column, list) for column in self.columns)

    @property
    def layout(self) -> tuple[object, ...]:
        """A key that is equal for batches whose rows make arguments of the same structure."""
        return self.shape, *self._is_column, *self.names

    def arguments(self, row: Iterable[Part], shared: Iterable[Part] | None = None) -> Nest:
        """Return the arguments for one call, given an item of each column."""
        own = map(with_columns, row, self.names)
        sources = iter(self.shared if shared is None else shared), own
        return assemble(self.shape, [next(sources[is_column]) for is_column in self._is_column])

    def row(self, i: int) -> Nest:
        """Return the arguments for call i."""
        return self.arguments(self.items(i))

    def items(self, i: int) -> list[Part]:
        """Return row i of each column."""
        return [_item(column, i) for column in self.columns]

    def __iter__(self) -> Iterator[Nest]:
        return map(self.row, range(self.rows))

    def rows_of_only_argument(self) -> Iterable[Nest]:
        """Return each x of a `scan`, quickly where that is None or a single number."""
        if self.shape.children[0].children == (NUMBER,):
            if not self.columns:
                return repeat(None, self.rows)
            if getattr(column := self.columns[0], "ndim", 0) == 1:
                return map(column.item, range(self.rows))
        return (arguments[0][0] for arguments in self)

    def _visit(self, x: Nest, axis: InAxes, depth: int) -> Shape:
        if axis is None or x is None:
            self.shared.append(x)
        elif depth > 1 and not isinstance(axis, Sequence | Mapping) and not self._is_nest(x):
            self.columns.append(self._column(x, axis))
            is_frame = is_table(x) and axis == 0 and dimensions_of(x) == 2
            self.names.append(names_of(x) if is_frame else None)
        else:
            items = list(items_of(x) or ())
            keys = tuple(x) if isinstance(x, dict) else range(len(items))
            by_key = _axes_by_key(axis, keys)
            children = (
                self._visit(y, by_key[k], depth + 1) for k, y in zip(keys, items, strict=True)
            )
            return Shape.of(x, tuple(children))
        self._is_column.append(not (axis is None or x is None))
        return NUMBER

    def _is_nest(self, x: Nest) -> bool:
        """Whether `x` holds several columns. For `scan`, as with `zip`, a tuple of lists does."""
        is_zipped = self._user == "scan" and isinstance(x, tuple) and x
        return holds_arrays(x) or bool(is_zipped and isinstance(x[0], list | range))

    def _column(self, x: Part, axis: int) -> Part:
        """Return `x` with the mapped axis first."""
        if is_lazy(x) and axis == 0:
            return x
        x = list(x) if isinstance(x, Iterator) else x
        array = _as_array(
            x, f"An argument of {self._user}", "iuf" if self._user == "vmap" else "iu"
        )
        is_sequence = isinstance(x, range) or items_of(x) is not None
        dimensions = int(is_sequence) if array is None else array.ndim
        if type(axis) is not int or not -dimensions <= axis < dimensions:
            what = type(x).__name__ if array is None else f"an argument of shape {array.shape}"
            raise ValueError(
                f"{self._user} cannot map over axis {axis!r} of {what}. {self._way_out()}"
            )
        if array is None:
            return list(x)
        order = list(range(dimensions))
        array = array.transpose(order.pop(axis), *order)
        return array if array.dtype.kind != "O" or all(map(_is_leaf, array.flat)) else list(array)


def _axes_by_key(axis: InAxes, keys: Sequence[object]) -> Mapping[object, InAxes]:
    """Return the entry of in_axes for each item of a container."""
    if not isinstance(axis, Sequence | Mapping):
        return dict.fromkeys(keys, axis)
    by_key: Mapping[object, InAxes] = axis if isinstance(axis, Mapping) else dict(enumerate(axis))
    if set(keys) != set(by_key):
        raise ValueError(f"in_axes needs an entry for each of {len(keys)} arguments, not {axis}.")
    return by_key


def _is_leaf(x: object) -> bool:
    return isinstance(x, Operand) or is_number(x)


def _as_array(x: Part, what: str, kept: str) -> Array | None:
    """Return `x` as an array, or None if it is a list of text or of rows with unequal lengths.

    Rows that are arrays keep these kinds of dtype. All else gets 64 bits.
    """
    if not HAS_NUMPY:
        return None
    from ..arrays.value_array import wrapped

    try:
        array = to_numpy(x, what)
    except ValueError:
        if is_table(x):
            raise
        return None
    if array.dtype.kind in "cmM":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype.name}.")
    if array.dtype.kind in "SUT":
        return array.astype(object) if is_table(x) else None
    is_kept = array.dtype == bool or (array.ndim > 1 and array.dtype.kind in kept)
    array = array if is_kept else as_table(array, what)
    return wrapped(array)  # type: ignore[no-any-return]


def _item(column: Part, i: int) -> Part:
    """Return row i as a copy, or as a Python number, so that writing to it changes no argument."""
    if isinstance(column, list):
        return column[i]
    return column.item(i) if column.ndim == 1 else column[i].copy()


def holds_arrays(x: Nest) -> bool:
    """Whether `x` is a nest of arrays, as in JAX. A list of numbers or of lists is one array."""
    is_inside = False
    while not isinstance(x, dict) and items_of(x) is not None and x:
        x, is_inside = x[0], True
        if is_table(x):
            return True
    return isinstance(x, dict) and (not is_inside or not any(map(_is_leaf, x.values())))
