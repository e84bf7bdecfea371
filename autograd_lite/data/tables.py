"""Reading arrays, series and data frames: their numbers, and the names of their columns.

A table is anything that converts itself to a NumPy array: NumPy's, JAX's and SciPy's sparse
arrays, and the series and frames of pandas, polars and Arrow. No other package needs to tell them
apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from math import nan
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.support.numbers import AnswersNumPy, LazyArray, arrays_module

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Table: TypeAlias = Any  # from any of several libraries, which share no base class
Names: TypeAlias = tuple[str | int, ...]


def is_table(x: object) -> bool:
    """Whether `x` is an array, a series or a frame, from any library, and not a lone number."""
    converts = hasattr(type(x), "__array__") or is_sparse(x)
    return converts and isinstance(x, Sized) and getattr(x, "shape", None) != ()


def is_pandas(x: object) -> bool:
    return hasattr(type(x), "iloc")


def is_sparse(x: object) -> bool:
    return hasattr(type(x), "toarray")


def is_structured(x: Table) -> bool:
    """Whether `x` is a NumPy array with named fields, or one record of such an array."""
    return hasattr(type(x), "dtype") and bool(getattr(x.dtype, "names", None))


def dimensions_of(x: Table) -> int:
    """A table's number of axes. polars has no `ndim`, and an Arrow column has no `shape`."""
    return len(x.shape) if hasattr(x, "shape") else 1


# ---- Numbers


def to_numpy(x: Table, what: str = "An array") -> Array:
    """Return a table as a NumPy array, with its own dtype and without a copy where possible.

    A frame's missing numbers become NaN. Masked entries are refused: NumPy's functions skip them,
    so no number could stand in their place.
    """
    import numpy

    if type(x) is numpy.ndarray:
        return x
    if is_pandas(x):
        return _from_pandas(x)
    if isinstance(x, AnswersNumPy | LazyArray):
        x = arrays_module("value_array").symbolic(x)
    elif hasattr(type(x), "filled") and numpy.ma.is_masked(x):
        row = numpy.argwhere(numpy.atleast_1d(x.mask))[0, 0]
        raise MaskedEntries(
            f"{what} is a MaskedArray with a number missing in row {row}. Pass plain arrays: "
            "x.filled(0), and x.mask if it is needed."
        )
    return numpy.asarray(x.toarray() if is_sparse(x) else x)


class MaskedEntries(TypeError, ValueError):
    """An array has masked entries, which have no number."""


def as_table(x: Table, what: str = "An array") -> Array:
    """Return a table as a C-ordered array of int64 or float64, since smaller types lose numbers.

    Booleans become floats. A table that holds anything but plain numbers keeps its dtype.
    """
    array = to_numpy(x, what)
    kind = array.dtype.kind
    if kind == "O":
        types = set(map(type, array.flat))
        if not types <= {float, int, bool}:
            return array
        kind = "f" if float in types or int not in types else "u"
    if kind not in "biuf":
        return array
    is_integer = kind == "i" or (kind == "u" and abs(array).max(initial=0) < 2**63)
    return array.astype("int64" if is_integer else "float64", order="C", copy=False)


def _from_pandas(x: Table) -> Array:
    """Left to itself, pandas puts columns of different types in a slow array of objects."""
    kinds = kinds_of(x)
    is_uniform = kinds in ({"i"}, {"u"}, {"b"}) and not x.isna().any(axis=None)
    is_mixed = not is_uniform and kinds <= set("biuf")
    array: Array = x.to_numpy(float, na_value=nan) if is_mixed else x.to_numpy()
    is_integer = is_mixed and "f" not in kinds and (abs(array) < 2**53).all()
    return array.astype("int64") if is_integer else array


def kinds_of(x: Table) -> set[str]:
    """Return NumPy's letters for the dtypes in a pandas frame or series."""
    return {dtype.kind for dtype in (set(x.dtypes) if x.ndim == 2 else [x.dtype])}


def columns_of(x: Table) -> list[Table]:
    """Return a pandas frame's columns, or a series by itself."""
    return [column for _, column in x.items()] if x.ndim == 2 else [x]


# ---- Labels


class Labels(Collection[Any]):
    """One axis of a pandas object, hashable and quick to compare however long it is."""

    def __init__(self, index: Table) -> None:
        self.index = index.view()  # the original may be renamed later

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and bool(self.index.identical(other.index))

    def __hash__(self) -> int:
        return len(self.index)

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Any]:
        yield from self.index

    def __contains__(self, label: object) -> bool:
        return label in self.index


def names_of(x: Table) -> Names | None:
    """Return the names of a frame's columns, or of the items of a series, a dict or a named row."""
    labels: Any
    if isinstance(x, Mapping):
        labels = x
    elif is_pandas(x):
        labels = x.axes[-1].tolist()
    elif (labels := getattr(x, "column_names", getattr(x, "columns", None))) is None:
        return None
    return tuple(label if type(label) is int else str(label) for label in labels)


def named(array: Array, columns: Names) -> Array:
    """Return a view of the array that carries the names of its columns."""
    from .named_array import NamedArray

    view = array.view(NamedArray)
    view.columns = columns
    return view


def are_rows_reordered(a: Table, b: Table) -> bool:
    """Whether two pandas objects have the same row labels in different orders."""
    if not (is_pandas(a) and is_pandas(b)) or a.index.equals(b.index):
        return False
    return bool(a.index.is_unique) and set(a.index) == set(b.index)


def aligned(x: Table, axes: Sequence[Collection[Any]]) -> Table:
    """Reorder a pandas object that has exactly these labels on its last axes. Others pass."""
    if not is_pandas(x) or x.ndim < len(axes):
        return x
    for axis, labels in enumerate(axes, x.ndim - len(axes)):
        if x.axes[axis].is_unique and Counter(x.axes[axis]) == Counter(labels):
            x = x.take(x.axes[axis].get_indexer(list(labels)), axis)
    return x
