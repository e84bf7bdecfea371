"""Matching the columns of a table, or the fields of a record, to a model's inputs by name."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from .tables import Names, Table, as_table, is_pandas, is_structured, named, names_of


def by_name(x: Table, wanted: Names | None) -> Table:
    """Return `x` with just the wanted columns, in that order. What has no names stays as it is.

    A frame or a series becomes a named array, and a record becomes a list.
    """
    record = as_record(x)
    given = names_of(x if record is None else record)
    if given is None:
        return x
    order = _positions(given, tuple(wanted)) if wanted else None
    names = given if order is None else tuple(given[i] for i in order)
    if record is not None:
        items = list(record.values())
        return [items[i] for i in order] if order else items if given == wanted else x
    if not hasattr(type(x), "flat"):
        return named(as_table(_selected(x, order) if order else x), names)
    if order:  # a NumPy array already, whose subclass may matter
        x = x[..., order]
        x.columns = names
    return x


def _selected(frame: Table, order: list[int]) -> Table:
    """Select columns before converting, since the others may hold text."""
    if is_pandas(frame):
        return frame.take(order, axis=frame.ndim - 1)
    if hasattr(frame, "column_names"):  # Arrow
        return frame.select(order)
    return frame[:, order]


def row_by_name(x: Table, wanted: Names) -> Table:
    """Apply `by_name` to what should be one row. A table of one row counts as that row."""
    x = x if type(x) is list else by_name(x, wanted)
    if type(x) is list or names_of(x) is None or getattr(x, "ndim", 1) == 1:
        return x
    if len(x) != 1:
        raise TypeError(f"A model takes one row of numbers, not {len(x)} rows. {FOR_MANY_ROWS}")
    row = x[0]
    row.columns = x.columns
    return row


FOR_MANY_ROWS = "For many rows, use nn.predict(model, X), or ag.vmap(model)."


def as_record(x: Any) -> Mapping[Any, Any] | None:
    """Return a dict, a named tuple or a row of a structured array as a mapping, or else None."""
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return dict(zip(x._fields, x, strict=True))
    if is_structured(x) and not x.shape:
        return dict(zip(x.dtype.names, x.item(), strict=True))
    return x if isinstance(x, Mapping) else None


def are_positions(names: Names) -> bool:
    """Whether these are 0, 1, 2, ..., as pandas calls columns that nobody has named."""
    return tuple(names) == tuple(range(len(names)))


def _positions(given: Names, wanted: Names) -> list[int] | None:
    """Return where each wanted column stands, or None to take the columns as they come."""
    spelled = {str(name): name for name in wanted}  # in a CSV file, 2020 has become "2020"
    given = tuple(spelled.get(str(name), name) for name in given)
    if given == wanted or (are_positions(wanted) and set(given) != set(wanted)):
        return None
    counts = Counter(given)
    if missing := [name for name in wanted if name not in counts]:
        has_text = [str in map(type, names) for names in (given, wanted)]
        if are_positions(given) or has_text == [False, True]:
            return None
        raise ValueError(
            f"The model was fitted on the columns {_listed(wanted)}, and there is no "
            f"{missing[0]!r} among {_listed(given)}. Rename the columns, or pass .to_numpy() to "
            "take them by position."
        )
    counts.update(wanted)
    if repeated := [name for name in wanted if counts[name] > 2]:
        raise ValueError(
            f"Several columns are called {repeated[0]!r}, so they cannot be matched by name. "
            "Pass .to_numpy() to take them by position."
        )
    positions = {name: i for i, name in enumerate(given)}
    return [positions[name] for name in wanted]


def _listed(names: Names) -> str:
    return ", ".join(map(repr, names[:8])) + ", ..." * (len(names) > 8)
