"""Checking the examples of `fit`, `predict` and `plot` against the model and the loss.

All of it happens before any parameter changes. A built-in model or loss gets finite floats. The
user's own code gets each row in the form in which it was given.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

from ..core.support.errors import located
from ..core.support.numbers import is_number
from ..core.value import Value
from ..data.columns import are_positions
from ..data.rows import Rows, is_row, numbers_in, plain_numbers, read_rows, row_of, widened
from ..data.tables import Names, are_rows_reordered, as_table
from ..nn.layers import layers_of
from ..nn.losses import LOSSES, Loss, accepts, checked_target, cross_entropy
from ..nn.module import Model, Module

NumberTest = Callable[[Any], Any]  # of one number, or of each in an array


class Examples(NamedTuple):
    rows: Rows
    targets: Rows
    columns: Names | None  # those of X that the model gets, in its order
    target_columns: Names | None


def checked_examples(
    model: Model, X: object, y: object, loss: Loss | None, like: Examples | None = None
) -> Examples:
    """Read and check X and y. With `like`, match their columns to those of other examples."""
    rows, columns = checked_rows(model, X, like.columns if like else None)
    targets, target_names = read_rows(y, "y", like.target_columns if like else None, loss in LOSSES)
    if len(rows) != len(targets):
        raise ValueError(f"X has {len(rows)} rows but y has {len(targets)}. They must pair up.")
    if are_rows_reordered(X, y):
        raise ValueError(
            "X and y have the same row labels in different orders, so they could pair up in two "
            "ways. Pass y.loc[X.index] to go by label, or y.to_numpy() to go by position."
        )
    if not len(rows):
        raise ValueError("X has no rows, so there is nothing to learn from.")
    targets = _checked_targets(model, _flat_if_column(targets), loss)
    return Examples(rows, targets, columns, target_names)


def checked_rows(
    model: Model, X: object, columns: Names | None = None
) -> tuple[Rows, Names | None]:
    """Read X, and return its rows and column names. Only a built-in model can check their width."""
    layers = layers_of(model)
    fitted = model.fitted_columns if isinstance(model, Module) else None
    wanted = columns if not fitted or (columns and are_positions(fitted)) else fitted
    rows, columns = read_rows(X, "X", wanted, bool(layers))
    if not layers:
        return rows, columns

    def check_width(numbers: list[float]) -> None:
        if len(numbers) != (width := len(layers[0][0].w)):
            hint = " For a single row, write [row]." * (len(numbers) == 1 and len(rows) == width)
            raise ValueError(f"it has {len(numbers)} number(s), but the model takes {width}.{hint}")

    return _as_numbers(rows, "X", check_width, columns=columns), columns


def _flat_if_column(targets: Rows) -> Rows:
    if not isinstance(targets, list):
        return as_table(targets[:, 0]) if targets.shape[1:] == (1,) else targets
    if all(is_row(t) and isinstance(t, Sized) and len(t) == 1 for t in targets):
        return [t if isinstance(t, Mapping) else widened(next(iter(t))) for t in targets]
    return targets


def _checked_targets(model: Model, targets: Rows, loss: Loss | None) -> Rows:
    layers = layers_of(model)
    if loss is None or loss not in LOSSES:
        # A loss of the user's own may take any target, but beside a built-in model no gap is meant.
        for i in _suspect_rows(targets, lambda _: True) if layers else ():
            with located(f"Row {i} of y"):
                target = row_of(targets, i)
                _refuse_gaps([y for y in (target if is_row(target) else [target]) if is_number(y)])
        return targets
    outputs = len(layers[-1]) if layers else None
    if loss is cross_entropy and not outputs:  # only a call would tell how many classes there are
        return _as_numbers(targets, "y", lambda _: None)
    return _as_numbers(
        targets,
        "y",
        lambda numbers: checked_target(loss, numbers, outputs or len(numbers)),
        lambda y: accepts(loss, y, outputs or 1),
    )


def _as_numbers(
    rows: Rows,
    name: str,
    check_row: Callable[[list[float]], object],
    is_valid: NumberTest = lambda _: True,
    columns: Names | None = None,
) -> Rows:
    """Return the rows as finite numbers. `is_valid` quickly finds those that fail `check_row`."""
    read = []
    for i in _suspect_rows(rows, is_valid):
        with located(f"Row {i} of {name}"):
            row, user = rows[i], "the model" if name == "X" else "the loss"
            numbers = numbers_in(row, user, "Flatten each row.", columns)
            _refuse_gaps([x.number if isinstance(x, Value) else x for x in numbers], columns)
            check_row(numbers)
        read.append(numbers if is_row(row) else numbers[0])
    if isinstance(rows, list) or rows.dtype.kind not in "if":
        return read if len(read) == len(rows) else rows
    return (rows.reshape(len(rows), -1) if rows.ndim > 2 else rows).astype(float, copy=False)


def _suspect_rows(rows: Rows, is_valid: NumberTest) -> Iterable[int]:
    """Return the rows to check one by one. In a regular table of numbers, few are needed."""
    if isinstance(rows, list):
        numbers = plain_numbers(rows)
        is_clean = numbers and all(map(math.isfinite, numbers)) and all(map(is_valid, set(numbers)))
        return range(1 if is_clean else len(rows))
    if rows.dtype.kind not in "if" or not rows.size:
        return range(len(rows))
    import numpy

    valid = (numpy.isfinite(rows) & is_valid(rows)).reshape(-1)
    return 0, int(valid.argmin()) // (rows.size // len(rows))


def _refuse_gaps(numbers: list[float], columns: Names | None = None) -> None:
    for j, number in enumerate(numbers):
        if not math.isfinite(number):
            column = repr(columns[j]) if columns else j
            where = f" in column {column}" * (len(numbers) > 1)
            raise ValueError(
                f"it holds {str(number).replace('nan', 'NaN')}{where}. Fill it in, or drop the row."
            )
