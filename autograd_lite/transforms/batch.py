"""Arguments that hold rows, as `vmap`, `vsum` and `scan` take them."""

import copy
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Any

from ..core.operations.operation import Operand
from ..core.support.numbers import LazyArray, is_number
from ..data.nests import NUMBER, Shape, assemble, with_columns
from ..data.tables import as_table, is_table, names_of

HAS_NUMPY = find_spec("numpy") is not None


class Batch:
    """The arguments, taken apart into `columns`, which have a row each, and the `shared` rest.

    A column is an array or, if its rows are not all alike or there is no NumPy, a list.
    """

    def __init__(self, user: str, arguments: Any, axes: Any, rows: int | None = None) -> None:
        self.columns: list[Any] = []
        self.names: list[Any] = []  # of each column's own columns, if it is a data frame
        self.shared: list[Any] = []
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
        return not any(isinstance(column, list) for column in self.columns)

    @property
    def layout(self) -> Any:
        return self.shape, *self._is_column, *self.names

    def arguments(self, row: Iterable[Any], shared: Iterable[Any] | None = None) -> Any:
        """The arguments for one call, given an item of each column."""
        own = map(with_columns, row, self.names)
        sources = iter(self.shared if shared is None else shared), own
        return assemble(self.shape, [next(sources[is_column]) for is_column in self._is_column])

    def with_parts(self, columns: list[Any], shared: list[Any]) -> "Batch":
        twin = copy.copy(self)
        twin.columns, twin.shared = columns, shared
        return twin

    def part(self, rows: range) -> "Batch":
        twin = self.with_parts(
            [column[rows.start : rows.stop] for column in self.columns], self.shared
        )
        twin.rows = len(twin.columns[0])
        return twin

    def row(self, i: int) -> Any:
        return self.arguments([_item(column, i) for column in self.columns])

    def __iter__(self) -> Iterator[Any]:
        return map(self.row, range(self.rows))

    def _visit(self, x: Any, axis: Any, depth: int) -> Shape:
        is_nested = isinstance(axis, tuple | list | dict)
        if axis is None or x is None:
            self.shared.append(x)
        elif depth > 1 and not is_nested and not self._is_nest(x):
            self.columns.append(self._column(x, axis))
            self.names.append(names_of(x) if is_table(x) and axis == 0 and x.ndim == 2 else None)
        else:
            keys = (
                tuple(x)
                if isinstance(x, dict)
                else range(len(x) if isinstance(x, tuple | list) else 0)
            )
            axis = axis if is_nested else dict.fromkeys(keys, axis)
            if set(keys) != set(axis if isinstance(axis, dict) else range(len(axis))):
                raise ValueError(
                    f"in_axes needs an entry for each of {len(keys)} arguments, not {axis}."
                )
            return Shape.of(x, tuple(self._visit(x[key], axis[key], depth + 1) for key in keys))
        self._is_column.append(not (axis is None or x is None))
        return NUMBER

    def _is_nest(self, x: Any) -> bool:
        """For `scan`, as with `zip`, a tuple of lists is several columns."""
        is_zipped = self._user == "scan" and isinstance(x, tuple) and x
        return holds_arrays(x) or bool(is_zipped and isinstance(x[0], list | range))

    def _column(self, x: Any, axis: Any) -> Any:
        if isinstance(x, LazyArray) and axis == 0:
            return x
        x = list(x) if isinstance(x, Iterator) else x
        array = _as_array(x, f"An argument of {self._user}")
        dimensions = int(isinstance(x, list | tuple | range)) if array is None else array.ndim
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


def _is_leaf(x: Any) -> bool:
    return isinstance(x, Operand) or is_number(x)


def _as_array(x: Any, what: str) -> Any:
    if not HAS_NUMPY:
        return None
    import numpy

    from ..arrays import ValueArray
    from ..arrays.masks import unasked

    x = unasked(x)
    try:
        array = x if is_table(x) else numpy.asarray(x)
    except ValueError:  # rows of unequal lengths
        return None
    if getattr(array, "dtype", None) != "bool" or hasattr(array, "filled"):
        array = as_table(array)
    array = numpy.asarray(array)
    if array.dtype.kind in "cmM":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype.name}.")
    if array.dtype.kind in "SUT":
        return array.astype(object) if is_table(x) else None
    return array.view(ValueArray) if array.dtype.kind == "O" else array


def _item(column: Any, i: int) -> Any:
    """A row, in which a lone number is Python's own. Changing it changes no argument."""
    if isinstance(column, list):
        return column[i]
    return column.item(i) if column.ndim == 1 else column[i].copy()


def holds_arrays(x: Any) -> bool:
    """Whether `x` is a nest of arrays, as in JAX. A list of numbers or of lists is one array."""
    is_inside = False
    while isinstance(x, list | tuple) and x:
        x, is_inside = x[0], True
        if getattr(x, "ndim", 0):
            return True
    return isinstance(x, dict) and (not is_inside or not any(map(_is_leaf, x.values())))
