"""Reading one row of numbers, whatever holds it: a list, an array, a series, a table of one row.

Iterating is not enough. A data frame yields its column labels, a dict its keys, and NumPy its own
integers, which wrap around.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from ..core.operations.operation import Operand
from ..core.support.numbers import as_float, is_number


def numbers_in(
    x: Any, user: str, for_many: str = "Pass one row at a time.", names: Sequence[Any] | None = None
) -> list[Any]:
    """The floats and operands of one row, in a new list. A lone number is a row of one."""
    if isinstance(x, Operand) or type(x) is float:
        return [x]
    items = x.copy() if type(x) is list else _items(x, user)
    for position, item in enumerate(items):
        if type(item) is float or isinstance(item, Operand):
            continue
        if is_number(item) and not is_missing(item):
            items[position] = as_float(item, user)
        elif not is_row(item):
            place = f"column {names[position]!r}" if names else f"item {position}"
            raise _no_number(item, place, user)
        elif len(items) == 1 and item is not x:
            return numbers_in(item, user, for_many)
        else:
            raise TypeError(f"{user} takes one row of numbers, not {len(items)} rows. {for_many}")
    return items


def is_row(x: Any) -> bool:
    """Whether `x` holds items, and is not itself a number or a word."""
    holds = isinstance(x, Iterable) or hasattr(x, "__array__")
    return holds and getattr(x, "shape", None) != () and not isinstance(x, str | bytes | Operand)


def is_missing(item: Any) -> bool:
    """Whether this is `None`, or a masked entry of an array."""
    return item is None or (getattr(item, "mask", None) is not None and bool(item.mask))


def plain(x: Any) -> Any:
    """An array, a series or a table as lists of Python's own numbers. A masked entry is `None`."""
    if isinstance(x, Operand):
        return x
    if hasattr(type(x), "toarray"):  # sparse
        x = x.toarray()
    elif not hasattr(type(x), "tolist") and hasattr(x, "__array__"):
        x = x.__array__()
    if getattr(getattr(x, "dtype", None), "kind", None) in ("m", "M"):
        raise TypeError("Dates and durations are not numbers. Convert them, to days for example.")
    return x.tolist() if hasattr(type(x), "tolist") else x


def _items(x: Any, user: str) -> list[Any]:
    if isinstance(x, Mapping):
        raise TypeError(
            f"{user} takes a row of numbers, not a dict. List its values in the right order."
        )
    if isinstance(x, Set):
        raise TypeError(f"{user} takes a row of numbers, and a set has no order. Use a list.")
    x = x if isinstance(x, Sequence) else plain(x)
    return list(x) if is_row(x) else [x]


def _no_number(item: Any, place: str, user: str) -> TypeError:
    if is_missing(item):
        return TypeError(f"{user} takes numbers, but {place} is missing. Fill it in.")
    shown = repr(str(item)) if isinstance(item, str) else repr(item)
    return TypeError(
        f"{user} takes numbers, but {shown} is not a number ({place}). Convert it, or leave it out."
    )
