"""Checking the rows and targets that `fit` and `plot` are given, before anything changes."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any

from ..core.errors import located
from ..core.operation import is_number
from ..core.value import number_of
from ..transforms.nests import as_array
from .inputs import as_list
from .layers import layers_of
from .losses import LOSSES, check_target

Rows = Any  # a list, or a NumPy array


def checked_data(model: Any, X: Any, y: Any, loss: Callable[..., Any] | None) -> tuple[Rows, Rows]:
    """X and y as rows and targets. Only a built-in model says what its rows must look like."""
    rows, targets = _as_rows(X, "X"), _flat_if_column(_as_rows(y, "y"))
    if len(rows) != len(targets):
        raise ValueError(f"X has {len(rows)} rows but y has {len(targets)}. They must pair up.")
    if not len(rows):
        raise ValueError("X has no rows, so there is nothing to learn from.")
    layers = layers_of(model)
    if layers:
        for i, row in _suspects(rows):
            with located(f"Row {i} of X"):
                found, wanted = len(_finite_numbers(row)), len(layers[0][0].w)
                if found != wanted:
                    raise ValueError(f"it has {found} number(s), but the model takes {wanted}.")
    if loss in LOSSES:
        for i, target in _suspects(targets, distinct=loss.__name__ != "squared_error"):
            with located(f"Row {i} of y"):
                numbers = _finite_numbers(target)
                if layers or loss.__name__ != "cross_entropy":
                    check_target(loss, numbers, len(layers[-1]) if layers else len(numbers))
    elif layers:  # a loss of the user's own may take any target, but a gap is never meant
        for i, target in _suspects(targets):
            with located(f"Row {i} of y"):
                _finite_numbers([item for item in as_list(target) if is_number(item)])
    return rows, targets


def is_plain_table(rows: list[Any]) -> bool:
    """A quick test for the usual case: finite numbers, bare or in lists of one length."""
    if set(map(type, rows)) in ({list}, {tuple}) and len(set(map(len, rows))) == 1:
        rows = list(itertools.chain.from_iterable(rows))
    return set(map(type, rows)) <= {float, int, bool} and all(map(math.isfinite, rows))


def _as_rows(data: Any, name: str) -> Rows:
    if hasattr(data, "__array__") and getattr(data, "ndim", 0) > 0:
        import numpy

        return as_array(data, name) if hasattr(data, "filled") else numpy.asarray(data)
    if isinstance(data, str | Mapping | set) or not isinstance(data, Iterable) or is_number(data):
        raise TypeError(
            f"{name} must be a list, an array or a data frame, not {type(data).__name__}."
        )
    return list(data)


def _flat_if_column(targets: Rows) -> Rows:
    if not isinstance(targets, list):
        return targets[:, 0] if targets.shape[1:] == (1,) else targets
    if all(isinstance(t, Sized) and not isinstance(t, str | Mapping) for t in targets):
        columns = [as_list(target) for target in targets]
        if all(len(column) == 1 for column in columns):
            return [column[0] for column in columns]
    return targets


def _suspects(rows: Rows, distinct: bool = False) -> Iterator[tuple[int, Any]]:
    """The rows worth a look. Among numbers: the first, one with a gap, and each new value."""
    if isinstance(rows, list) and not distinct and is_plain_table(rows):
        rows = rows[:1]
    if isinstance(rows, list) or rows.dtype.kind not in "biuf":
        yield from enumerate(rows)
        return
    import numpy

    table = rows.reshape(len(rows), -1)
    chosen = {0, int(numpy.isfinite(table).all(axis=1).argmin())}
    for column in table.T if distinct else ():
        firsts = numpy.unique(column, return_index=True)[1]
        chosen.update(firsts.tolist())
    yield from ((i, rows[i]) for i in sorted(chosen))


def _finite_numbers(row: Any) -> list[float]:
    numbers = list(map(number_of, as_list(row)))
    for j, item in enumerate(numbers):
        where = f" in column {j}" * (len(numbers) > 1)
        if not is_number(item):
            shown = repr(str(item)) if isinstance(item, str) else repr(item)
            raise TypeError(f"{shown} is not a number{where}. Convert it, or leave it out.")
        if not math.isfinite(item):
            raise ValueError(
                f"it holds {str(item).replace('nan', 'NaN')}{where}. Fill it in, or drop the row."
            )
    return numbers
