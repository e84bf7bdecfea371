"""Where users' arrays enter traced code: arguments, data, `scan`, `vsum`, `vmap` and `take`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...arrays.lazy import SMALL, TracedArray, is_long, lazy
from ...arrays.value_array import ArrayLike, ValueArray, objects
from ...core import rules
from ...core.support.numbers import is_lazy
from ...data.nests import Leaf, Nest, assemble, build, flatten, parts_of
from ...transforms.batch import Batch
from ...transforms.loops import checked_pair, scan_in_python, take_in_python
from ..ir.program import Ref
from .indexed import BY_DTYPE, Indexed, checked_index
from .loops import Results, run_loop
from .paths import if_stateless
from .stored import Place, Stored, pack
from .tracers import BoolTracer, Recorder, Tracer, ValueTracer, kind_of

RowOf = Callable[[Stored], list[Leaf]]
_ARGUMENT = "an argument"


def array_of(items: Sequence[Leaf], shape: tuple[int, ...]) -> ArrayLike:
    return objects(items, shape).view(ValueArray)[()]


def lazy_argument(
    recorder: Recorder, address: Ref, shape: tuple[int, ...], dtype: str
) -> ArrayLike:
    """Return an array argument that the program gets as one input: its address."""
    stored = Stored(recorder, address, math.prod(shape), 1, BY_DTYPE[dtype])
    return TracedArray(Indexed.of_stored(stored, shape), _ARGUMENT)


def traced_argument(recorder: Recorder, items: Sequence[Leaf], shape: tuple[int, ...]) -> ArrayLike:
    """Return a small array argument, each of whose items is an input of the program."""
    if recorder.memo is None and is_long(shape):
        return TracedArray(Indexed.of(recorder, objects(items, shape)), _ARGUMENT)
    return array_of(items, shape)


def with_lazy_data(recorder: Recorder, inputs: Sequence[ArrayLike]) -> Sequence[ArrayLike]:
    """Make each long array among the operands of a NumPy call lazy. Return () if there is none."""

    def is_worth_a_loop(x: ArrayLike) -> bool:
        if type(x) is ValueArray:
            return x.size > SMALL
        return type(x) is np.ndarray and x.dtype.kind in BY_DTYPE and is_long(x.shape)

    # In the body of a loop, a matrix does better as the weights of products.
    if recorder.memo is not None or not any(map(is_worth_a_loop, inputs)):
        return ()
    return [TracedArray(Indexed.of(recorder, x)) if is_worth_a_loop(x) else x for x in inputs]


def _contents(recorder: Recorder, x: ArrayLike) -> Indexed:
    return x.contents if is_lazy(x) else Indexed.of(recorder, x)  # type: ignore[no-any-return]


# ---- Loops


def _rows(recorder: Recorder, batch: Batch) -> Callable[[RowOf], Nest] | None:
    """Return a function that gives one row's arguments, if the rows can be those of a loop."""
    if not batch.rows or not batch.is_regular:
        return None
    columns = [(_contents(recorder, x).stored(), x.shape[1:]) for x in batch.columns]
    return lambda row_of: batch.arguments(
        [real_bool(array_of(row_of(stored), shape)) for stored, shape in columns]
    )


def real_bool(x: ArrayLike) -> ArrayLike:
    """A row that is True or False is handed over as that, since `is` cannot be intercepted."""
    return bool(x) if isinstance(x, BoolTracer) else x


def _stacked(results: Results) -> Nest:
    pairs = zip(results.stacks, parts_of(results.stacked), strict=True)
    arrays = (lazy(Indexed.of_stored(x, (x.rows, *part.keys))) for x, part in pairs)
    return assemble(results.stacked, arrays)


def scan(recorder: Recorder, step: Callable[..., Any], init: Nest, batch: Batch) -> Nest:
    if not (row := _rows(recorder, batch)):
        return scan_in_python(step, init, batch)

    def one(row_of: RowOf, carry: Nest) -> Nest:
        return *checked_pair(step(carry, row(row_of)[0][0])), None

    found = if_stateless(recorder, [step], partial(run_loop, recorder, batch.rows, one, init))
    return (found.carry, _stacked(found)) if found else scan_in_python(step, init, batch)


def over_rows(
    recorder: Recorder, f: Callable[..., Any], batch: Batch, add_up: bool
) -> tuple[Nest] | None:
    """Return the sum or the stack of `f` of each row, or None if the rows make no loop."""
    if not (row := _rows(recorder, batch)):
        return None

    def one(row_of: RowOf, _: None) -> Nest:
        result = f(row(row_of))
        return (None, None, result) if add_up else (None, result, None)

    found = if_stateless(recorder, [f, batch.shared], partial(run_loop, recorder, batch.rows, one))
    return found and (found.sums if add_up else _stacked(found),)


# ---- Look-ups


def take(recorder: Recorder, table: ArrayLike, index: ArrayLike) -> Nest:
    """Return `table[index]` for one index, or for a lazy array of them."""
    if not (is_lazy(index) or isinstance(index, Tracer)):
        return take_in_python(table, index)
    if is_lazy(index) or is_lazy(table) or getattr(table, "dtype", np.dtype(object)).kind in "biuf":
        rows = _contents(recorder, table)
        if is_lazy(index) or rows.is_local or not rows.has_nodes:
            return lazy(rows.take(_contents(recorder, index).as_index(len(table))))
    flat = [
        flatten(row, "A row of the table", lambda x: isinstance(x, str) or callable(x), True)
        for row in table
    ]
    if len({shape for _, shape in flat}) != 1:
        return take_in_python(table, index)
    place, shape = checked_index(recorder, index, len(flat)), flat[0][1]
    items = [x for row, _ in flat for x in row]
    if kind_of(*items) is not ValueTracer:
        stored, at = pack(recorder, enumerate(items), len(items)), (recorder.ref(place),)
        return build(shape, [stored.at(Place(j, at, (shape.size,))) for j in range(shape.size)])
    # As a weighted sum, the look-up and its gradient are those of any layer.
    chosen = [1.0 * (place == i) for i in range(len(flat))]
    columns = zip(*(row for row, _ in flat), strict=True)
    row = [rules.dot(*column, *chosen, 0.0) for column in columns]
    total = recorder.builder.sum(map(recorder.ref, row))
    recorder.redo_if(recorder.builder.add("ne", total, total))  # 0·∞, from another row
    return build(shape, row)
