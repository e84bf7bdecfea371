"""`scan`, `vsum` and `vmap` inside traced code."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...transforms.batch import Batch
from ...transforms.loops import checked_pair, scan_in_python
from . import tables
from .paths import if_stateless
from .tracers import BoolTracer, Recorder


def _rows(recorder: Recorder, batch: Batch) -> Callable[[tables.Reader], Any] | None:
    """A function that gives the arguments for one row, if the rows can be those of a loop."""
    if not batch.rows or not batch.is_regular:
        return None
    columns = [tables.as_table(recorder, column) for column in batch.columns]
    return lambda reader: batch.arguments([real_bool(column.row(reader)) for column in columns])


def real_bool(x: Any) -> Any:
    """A row that is True or False is handed over as that, since `is` cannot be intercepted."""
    return bool(x) if isinstance(x, BoolTracer) else x


def scan(recorder: Recorder, step: Callable[..., Any], init: Any, batch: Batch) -> tuple[Any, Any]:
    if not (row := _rows(recorder, batch)):
        return scan_in_python(step, init, batch)

    def one(reader: tables.Reader, carry: Any) -> Any:
        return *checked_pair(step(carry, row(reader)[0][0])), None

    found = if_stateless(
        recorder, [step], partial(tables.run_loop, recorder, batch.rows, one, init)
    )
    return found[:2] if found else scan_in_python(step, init, batch)


def over_rows(recorder: Recorder, f: Callable[..., Any], batch: Batch, add_up: bool) -> Any:
    """The sum or the stack of `f` of each row's arguments, or None if the rows make no loop."""
    if not (row := _rows(recorder, batch)):
        return None

    def one(reader: tables.Reader, _: None) -> Any:
        result = f(row(reader))
        return (None, None, result) if add_up else (None, result, None)

    found = if_stateless(
        recorder, [f, batch.shared], partial(tables.run_loop, recorder, batch.rows, one)
    )
    return found and (found[2 if add_up else 1],)
