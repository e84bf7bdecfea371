"""Reading one row of numbers, or a data set of many, whatever holds them.

Iterating is not enough. A data frame yields its column labels, a dict its keys, and NumPy its own
small integers, which wrap around.
"""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from typing import Any, TypeAlias

from ..core.operations.operation import Operand
from ..core.support.errors import located
from ..core.support.numbers import as_float, is_number
from .columns import as_record, by_name
from .nests import Leaf, Nest, map_parts
from .tables import Names, as_table, dimensions_of, is_pandas, is_structured, is_table, names_of

Rows: TypeAlias = Any  # a list of rows, or a NumPy array with one along its first axis
LONG = 200  # from so many rows on, a list is quicker to check as an array
_PLAIN = frozenset({float, int, bool})


# ---- One row


def numbers_in(
    x: object, user: str, for_many: str = "Pass one row at a time.", names: Names | None = None
) -> list[Leaf]:
    """Return the floats and operands of one row, in a new list. A lone number is a row of one.

    Errors name the `user` of the row and the column, and advise `for_many` if there are several.
    """
    if isinstance(x, Operand) or type(x) is float:
        return [x]
    items = x.copy() if type(x) is list else _items(x, user)
    for position, item in enumerate(items):
        if type(item) is float or isinstance(item, Operand):
            continue
        if is_number(item) and not _is_missing(item):
            items[position] = as_float(item, user)
        elif not is_row(item):
            place = f"column {names[position]!r}" if names else f"item {position}"
            raise _no_number(item, place, user)
        elif len(items) == 1 and item is not x:
            return numbers_in(item, user, for_many)
        else:
            raise TypeError(f"{user} takes one row of numbers, not {len(items)} rows. {for_many}")
    return items


def is_row(x: object) -> bool:
    """Whether `x` holds items, and is not itself a number or a word."""
    holds = isinstance(x, Iterable) or hasattr(x, "__array__")
    return holds and getattr(x, "shape", None) != () and not isinstance(x, str | bytes | Operand)


def has_gap(item: Nest) -> bool:
    """Whether a row holds a NaN or an infinity."""
    if is_number(item):
        return not math.isfinite(item)
    return is_row(item) and any(map(has_gap, item.values() if isinstance(item, Mapping) else item))


def _is_missing(item: Any) -> bool:
    """Whether this is `None`, or a masked entry of an array."""
    return item is None or (getattr(item, "mask", None) is not None and bool(item.mask))


def _items(x: Any, user: str) -> list[Any]:
    if isinstance(x, Mapping):
        raise TypeError(
            f"{user} takes a row of numbers, not a dict. List its values in the right order."
        )
    if isinstance(x, Set):
        raise TypeError(f"{user} takes a row of numbers, and a set has no order. Use a list.")
    if not isinstance(x, Sequence):
        x = as_table(x) if is_table(x) and not hasattr(type(x), "tolist") else x
        if getattr(getattr(x, "dtype", None), "kind", None) in ("m", "M"):
            raise TypeError(
                "Dates and durations are not numbers. Convert them, to days for example."
            )
        x = x.tolist() if hasattr(type(x), "tolist") else x
    return list(x) if is_row(x) else [x]


def _no_number(item: object, place: str, user: str) -> TypeError:
    if _is_missing(item):
        return TypeError(f"{user} takes numbers, but {place} is missing. Fill it in.")
    shown = repr(str(item)) if isinstance(item, str) else repr(item)
    return TypeError(
        f"{user} takes numbers, but {shown} is not a number ({place}). Convert it, or leave it out."
    )


# ---- Many rows


def read_rows(
    data: object, name: str, wanted: Names | None, only_numbers: bool
) -> tuple[Rows, Names | None]:
    """Return a data set's rows, and the names of their columns. Frames get the `wanted` ones.

    With `only_numbers`, the form of a row does not matter: records are matched by name too, and a
    long list becomes an array. Otherwise each row keeps its form, for the user's own code.
    """
    if is_table(data) and not (only_numbers and is_structured(data)):
        if dimensions_of(data) != 2:  # a series' labels name its rows
            return as_table(data, name), None
        with located(name):
            table = by_name(data, wanted)
        columns = names_of(table)
        return (table if columns and not only_numbers else as_table(table, name)), columns
    if isinstance(data, Mapping | Set) or not (is_row(data) and isinstance(data, Iterable)):
        raise TypeError(
            f"{name} must be a list, an array or a data frame, not {type(data).__name__}."
        )
    rows = list(data)
    if not only_numbers:
        return (rows if plain_numbers(rows) is not None else list(map(widened, rows))), None
    if (table := _as_array(rows)) is not None:
        return table, None
    first = names_of(as_record(rows[0]) or rows[0]) if rows else None
    if (wanted := wanted or first) and plain_numbers(rows) is None:
        for i, row in enumerate(rows):
            with located(f"Row {i} of {name}"):
                rows[i] = by_name(row, wanted)
    return rows, wanted if first else None


def row_of(rows: Rows, i: int) -> Nest:
    """Return one row, with the names of its columns. A lone number is Python's own."""
    row = rows[i]
    if type(rows) is list:
        return row
    if rows.ndim == 1:
        return row if rows.dtype.kind not in "if" else row.item()
    if columns := getattr(rows, "columns", None):
        row.columns = columns
    return row


def plain_numbers(rows: list[Nest]) -> list[float] | None:
    """Return all the numbers, if the rows are plain numbers or equally long lists of them."""
    if set(map(type, rows)) in ({list}, {tuple}) and len(set(map(len, rows))) == 1:
        rows = list(chain.from_iterable(rows))
    return rows if _PLAIN.issuperset(map(type, rows)) else None


def widened(row: Nest) -> Nest:
    """Return the row with Python's numbers and 64-bit arrays, so that nothing wraps around."""
    if type(row) in _PLAIN or (type(row) is list and _PLAIN.issuperset(map(type, row))):
        return row
    return map_parts(_widened_part, row)


def _widened_part(part: Any) -> Any:
    if getattr(getattr(part, "dtype", None), "kind", "O") not in "biuf":
        return part
    if is_pandas(part):
        return part.astype(as_table(part).dtype)
    return as_table(part) if is_table(part) else part.item()


def _as_array(rows: list[Nest]) -> Rows | None:
    """Return a long list of numbers, or of equal rows of them, as an array."""
    if len(rows) < LONG or not find_spec("numpy"):
        return None
    import numpy

    kinds = set(map(type, rows)) - {list, tuple, numpy.ndarray, *_PLAIN}
    if all(issubclass(kind, numpy.generic) for kind in kinds):
        with suppress(ValueError):  # of unequal lengths
            table = numpy.array(rows)
            return as_table(table) if table.dtype.kind in "biuf" else None
    return None
