"""Reading the rows and targets of `fit`, `predict` and `plot`, and checking them beforehand.

Either is then a list, or an array from `as_table`. A built-in model or loss gets floats. The user's
own gets its items as they were given, but for NumPy's small types, which wrap around.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Set, Sized
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

from ..core.support.errors import located
from ..core.support.numbers import is_number
from ..core.value import Value
from ..data.rows import is_row, numbers_in
from ..data.tables import Names, as_table, is_pandas, is_structured, is_table, names_of
from ..nn.layers import layers_of
from ..nn.losses import LOSSES, Loss, accepts, checked_target, cross_entropy
from ..nn.module import Module
from .columns import are_positions, as_record, by_name

Rows = Any  # a list, or a NumPy array
LONG = 200  # rows
_PLAIN = frozenset({float, int, bool})


class Data(NamedTuple):
    rows: Rows
    targets: Rows
    columns: Names | None  # those of X that the model gets, in its order
    target_columns: Names | None


def checked_data(model: Any, X: Any, y: Any, loss: Loss | None, like: Data | None = None) -> Data:
    """X and y as rows and targets. With `like`, their columns are matched to those of that data."""
    rows, columns = checked_rows(model, X, like.columns if like else None)
    targets, target_columns = _read(y, "y", like.target_columns if like else None, loss in LOSSES)
    if len(rows) != len(targets):
        raise ValueError(f"X has {len(rows)} rows but y has {len(targets)}. They must pair up.")
    if is_pandas(X) and is_pandas(y) and _is_reordered(X.index, y.index):
        raise ValueError(
            "X and y have the same row labels in different orders, so they could pair up in two "
            "ways. Pass y.loc[X.index] to go by label, or y.to_numpy() to go by position."
        )
    if not len(rows):
        raise ValueError("X has no rows, so there is nothing to learn from.")
    return Data(
        rows, _checked_targets(model, _flat_if_column(targets), loss), columns, target_columns
    )


def _is_reordered(a: Any, b: Any) -> bool:
    return bool(not a.equals(b) and a.is_unique and set(a) == set(b))


def checked_rows(model: Any, X: Any, columns: Names | None = None) -> tuple[Rows, Names | None]:
    """The rows, and their columns' names. Only a built-in model says what a row must look like."""
    layers = layers_of(model)
    own = model.fitted_columns if isinstance(model, Module) else None
    wanted = columns if not own or (columns and are_positions(tuple(own))) else own
    rows, columns = _read(X, "X", wanted, bool(layers))
    if not layers:
        return rows, columns

    def check(numbers: list[Any]) -> None:
        if len(numbers) != (width := len(layers[0][0].w)):
            hint = " For a single row, write [row]." * (len(numbers) == 1 and len(rows) == width)
            raise ValueError(f"it has {len(numbers)} number(s), but the model takes {width}.{hint}")

    return _as_numbers(rows, "X", columns, check), columns


def row_of(rows: Rows, i: int) -> Any:
    """What the model, or the loss, gets."""
    row = rows[i]
    if type(rows) is list:
        return row
    if rows.ndim == 1:
        return row if rows.dtype.kind not in "if" else row.item()
    if columns := getattr(rows, "columns", None):
        row.columns = columns
    return row


def is_plain_table(rows: list[Any]) -> bool:
    """A quick test for the usual case: finite numbers, bare or in lists of one length."""
    numbers = _numbers_of_table(rows)
    return numbers is not None and all(map(math.isfinite, numbers))


def gap_in(item: Any) -> bool:
    """Whether a row or a target holds a NaN or an infinity."""
    if is_number(item):
        return not math.isfinite(item)
    parts = item.values() if isinstance(item, Mapping) else item
    return is_row(item) and any(map(gap_in, parts))


def _numbers_of_table(rows: list[Any]) -> list[Any] | None:
    if set(map(type, rows)) in ({list}, {tuple}) and len(set(map(len, rows))) == 1:
        rows = list(chain.from_iterable(rows))
    return rows if _PLAIN.issuperset(map(type, rows)) else None


def _read(data: Any, name: str, wanted: Names | None, built_in: bool) -> tuple[Rows, Names | None]:
    if is_table(data) and not (built_in and is_structured(data)):
        if len(getattr(data, "shape", ())) != 2:  # a series' labels name its rows
            return as_table(data, name), None
        with located(name):
            table = by_name(data, wanted)
        columns = names_of(table)
        return (table if columns and not built_in else as_table(table, name)), columns
    if (
        isinstance(data, str | bytes | Mapping | Set)
        or not isinstance(data, Iterable)
        or is_number(data)
    ):
        raise TypeError(
            f"{name} must be a list, an array or a data frame, not {type(data).__name__}."
        )
    rows = list(data)
    if not built_in:
        return _widened(rows), None
    if (table := _stacked(rows)) is not None:
        return table, None
    # Each row may have names of its own, as a series and a dict do.
    first = names_of(as_record(rows[0]) or rows[0]) if rows else None
    if (wanted := wanted or first) and _numbers_of_table(rows) is None:
        for i, row in enumerate(rows):
            with located(f"Row {i} of {name}"):
                rows[i] = by_name(row, wanted)
    return rows, wanted if first else None


def _stacked(rows: list[Any]) -> Any:
    """A long list of numbers, or of equal rows of them, as an array, which is quicker to check."""
    if len(rows) < LONG or not find_spec("numpy"):
        return None
    import numpy

    kinds = set(map(type, rows)) - {list, tuple, numpy.ndarray, *_PLAIN}
    if all(issubclass(kind, numpy.generic) for kind in kinds):
        with suppress(ValueError):  # of unequal lengths
            table = numpy.array(rows)
            return as_table(table) if table.dtype.kind in "biuf" else None
    return None


def _widened(item: Any) -> Any:
    """The same item, but with Python's numbers and NumPy's largest types."""
    kind = type(item)
    if kind in _PLAIN:
        return item
    if kind is list or kind is tuple:
        return item if _numbers_of_table(item) is not None else kind(map(_widened, item))
    if kind is dict:
        return {key: _widened(part) for key, part in item.items()}
    if isinstance(item, tuple) and hasattr(kind, "_make"):  # a named tuple
        return kind._make(map(_widened, item))
    if getattr(getattr(item, "dtype", None), "kind", "O") not in "biuf":
        return item
    if is_pandas(item):
        return item.astype(as_table(item).dtype)
    return as_table(item) if is_table(item) else item.item()


def _flat_if_column(targets: Rows) -> Rows:
    if not isinstance(targets, list):
        return as_table(targets[:, 0]) if targets.shape[1:] == (1,) else targets
    if all(is_row(t) and isinstance(t, Sized) and len(t) == 1 for t in targets):
        return [t if isinstance(t, Mapping) else _widened(next(iter(t))) for t in targets]
    return targets


def _checked_targets(model: Any, targets: Rows, loss: Loss | None) -> Rows:
    layers = layers_of(model)
    if loss is None or loss not in LOSSES:
        # A loss of the user's own may take any target, but beside a built-in model no gap is meant.
        for i in _suspects(targets, lambda y: True) if layers else ():
            with located(f"Row {i} of y"):
                target = row_of(targets, i)
                _refuse_gaps([y for y in (target if is_row(target) else [target]) if is_number(y)])
        return targets
    outputs = len(layers[-1]) if layers else None
    if loss is cross_entropy and not outputs:  # only a call would tell how many classes there are
        return _as_numbers(targets, "y", None, lambda _: None)
    return _as_numbers(
        targets,
        "y",
        None,
        lambda numbers: checked_target(loss, numbers, outputs or len(numbers)),
        lambda y: accepts(loss, y, outputs or 1),
    )


def _as_numbers(
    rows: Rows,
    name: str,
    columns: Names | None,
    check: Callable[[list[Any]], Any],
    is_good: Callable[[Any], Any] = lambda _: True,
) -> Rows:
    """Finite numbers that pass the `check` of a row, which `is_good` foretells of each number."""
    is_table = _is_table(rows)
    read = []
    for i in _suspects(rows, is_good):
        with located(f"Row {i} of {name}"):
            row, user = rows[i], "the model" if name == "X" else "the loss"
            numbers = numbers_in(row, user, "Flatten each row.", columns)
            _refuse_gaps([x.number if isinstance(x, Value) else x for x in numbers], columns)
            check(numbers)
        read.append(numbers if is_row(row) else numbers[0])
    if not is_table:
        return read
    if isinstance(rows, list):
        return rows
    return (rows.reshape(len(rows), -1) if rows.ndim > 2 else rows).astype(float, copy=False)


def _is_table(rows: Rows) -> bool:
    if isinstance(rows, list):
        return _numbers_of_table(rows) is not None
    return rows.dtype.kind in "if"


def _suspects(rows: Rows, is_good: Callable[[Any], Any]) -> Iterable[int]:
    """The rows worth a look. In a table of numbers, the first, and any that holds a bad one."""
    if isinstance(rows, list):
        is_clean = is_plain_table(rows) and all(map(is_good, set(_numbers_of_table(rows) or ())))
        return range(min(1, len(rows)) if is_clean else len(rows))
    if rows.dtype.kind not in "if" or not rows.size:
        return range(len(rows))
    import numpy

    good = (numpy.isfinite(rows) & is_good(rows)).reshape(-1)
    return 0, int(good.argmin()) // (rows.size // len(rows))


def _refuse_gaps(numbers: list[float], columns: Names | None = None) -> None:
    for j, number in enumerate(numbers):
        if not math.isfinite(number):
            column = repr(columns[j]) if columns else j
            where = f" in column {column}" * (len(numbers) > 1)
            raise ValueError(
                f"it holds {str(number).replace('nan', 'NaN')}{where}. Fill it in, or drop the row."
            )
