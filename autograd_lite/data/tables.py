"""Reading a whole table: its numbers as one array, and the names of its columns.

Nothing here imports NumPy or pandas. Whoever passes one of their objects has brought its methods.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from math import nan
from typing import Any

Names = tuple[str | int, ...]


def is_table(x: Any) -> bool:
    """Whether `x` is an array, a series or a frame, from any library, and not a lone number."""
    converts = hasattr(type(x), "__array__") or hasattr(type(x), "toarray")
    return converts and isinstance(x, Sized) and getattr(x, "shape", None) != ()


def is_pandas(x: Any) -> bool:
    return hasattr(type(x), "iloc")


def columns_of(x: Any) -> list[Any]:
    """A frame's columns, or a series by itself."""
    return [column for _, column in x.items()] if x.ndim == 2 else [x]


def kinds_of(x: Any) -> set[str]:
    """NumPy's letters for what a frame or a series holds."""
    return {dtype.kind for dtype in (set(x.dtypes) if x.ndim == 2 else [x.dtype])}


def as_table(x: Any) -> Any:
    """An array, a series or a frame as a NumPy array, in which a missing number is NaN.

    Whole numbers become int64 and all others float64, since smaller types wrap around or round.
    What holds anything else keeps its type.
    """
    if is_pandas(x):
        array = _from_pandas(x)
    elif hasattr(type(x), "filled") and x.dtype.kind in "biuf":  # masked
        array = x.astype(float).filled(nan) if x.mask.any() else x.filled()
    else:
        array = x.toarray() if hasattr(type(x), "toarray") else x.__array__()
    kind = array.dtype.kind
    if kind == "O":
        kinds = set(map(type, array.flat))
        if not kinds <= {float, int, bool}:
            return array
        kind = "f" if float in kinds or int not in kinds else "u"
    if kind not in "biuf":
        return array
    whole = kind == "i" or (kind == "u" and abs(array).max(initial=0) < 2**63)
    return array.astype("int64" if whole else "float64", order="C", subok=False, copy=False)


def _from_pandas(x: Any) -> Any:
    """Left to itself, pandas puts columns of different types in a slow array of objects."""
    kinds = kinds_of(x)
    if not kinds <= set("biuf") or (kinds in ({"i"}, {"u"}) and not x.isna().any(axis=None)):
        return x.to_numpy()
    array = x.to_numpy(float, na_value=nan)
    whole = "f" not in kinds and kinds != {"b"} and (abs(array) < 2**53).all()
    return array.astype("int64") if whole else array


def names_of(x: Any) -> Names | None:
    """The names of a frame's columns, or of the items of a series, a dict or a frame's row."""
    labels: Any
    if isinstance(x, Mapping):
        labels = x
    elif is_pandas(x):
        labels = x.axes[-1].tolist()
    elif (labels := getattr(x, "column_names", getattr(x, "columns", None))) is None:
        return None
    return tuple(label if type(label) is int else str(label) for label in labels)


def aligned(x: Any, axes: Sequence[Sequence[Any]]) -> Any:
    """A series or a frame that has just these labels, in their order. Any other stays as it is."""
    for axis, labels in enumerate(axes) if is_pandas(x) and x.ndim == len(axes) else ():
        if x.axes[axis].is_unique and Counter(x.axes[axis]) == Counter(labels):
            x = x.take(x.axes[axis].get_indexer(list(labels)), axis)
    return x
