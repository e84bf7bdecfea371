"""Where users' arrays enter traced code: arguments, data, `scan`, `vsum`, `vmap` and `take`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...arrays.lazy import MOST_UNROLLED, SMALL, TracedArray, is_long, lazy
from ...arrays.value_array import ArrayLike, ValueArray, objects, symbolic, type_of
from ...core import rules
from ...core.support.numbers import is_lazy
from ...data.nests import (
    LAZY,
    Leaf,
    Nest,
    Part,
    Shape,
    assemble,
    build,
    container,
    flatten,
    map_parts,
    parts_of,
)
from ...functions import take_in_python
from ...transforms.batch import Batch
from ...transforms.loops import checked_pair, scan_in_python
from ..ir.program import Ref
from .guards import Uncompilable
from .indexed import BY_DTYPE, Indexed, checked_index
from .loops import Carried, Outputs, TracedLoop, run_loop
from .paths import if_stateless
from .stored import Place, Stored, pack
from .tracers import BoolTracer, Recorder, Tracer, ValueTracer, kind_of

WIDEST_TILED = 1024  # items in a row of vmap or vsum; wider rows go one by one, as whole arrays
_ARGUMENT, _CARRY = "an argument", "The carry of scan"


def array_of(items: Sequence[Leaf], shape: tuple[int, ...]) -> ArrayLike:
    return objects(items, shape).view(ValueArray)[()]


def lazy_argument(
    recorder: Recorder, address: Ref, shape: tuple[int, ...], dtype: str
) -> ArrayLike:
    """Return an array argument that the program gets as one input: its address."""
    stored = Stored(recorder, address, math.prod(shape), 1, BY_DTYPE[dtype])
    array = TracedArray(Indexed.of_stored(stored, shape), _ARGUMENT)
    return array if array.size > recorder.most_unrolled else array.unrolled()


def traced_argument(recorder: Recorder, items: Sequence[Leaf], shape: tuple[int, ...]) -> ArrayLike:
    """Return a small array argument, each of whose items is an input of the program."""
    if recorder.memo is None and is_long(shape) and len(items) > recorder.most_unrolled:
        return TracedArray(Indexed.of(recorder, objects(items, shape)), _ARGUMENT)
    return array_of(items, shape)


def with_lazy_data(recorder: Recorder, inputs: Sequence[ArrayLike]) -> Sequence[ArrayLike]:
    """Make each long array among the operands of a NumPy call lazy. Return () if there is none."""

    def is_worth_a_loop(x: ArrayLike) -> bool:
        if type(x) not in (ValueArray, np.ndarray) or x.size <= recorder.most_unrolled:
            return False
        if type(x) is ValueArray:  # in the body of a loop, weights do better as single numbers
            return x.size > SMALL and recorder.memo is None
        is_data = x.dtype.kind in BY_DTYPE
        return is_data and is_long(x.shape) and (x.size > SMALL or recorder.memo is None)

    if not any(map(is_worth_a_loop, inputs)):
        return ()
    return [TracedArray(Indexed.of(recorder, x)) if is_worth_a_loop(x) else x for x in inputs]


def _contents(recorder: Recorder, x: ArrayLike) -> Indexed:
    return x.contents if is_lazy(x) else Indexed.of(recorder, x)


# ---- Loops


def _rows(recorder: Recorder, batch: Batch, most: int) -> Callable[[TracedLoop], Nest] | None:
    """Return a function that gives one row's arguments, if the rows can be those of a loop.

    A row of more than `most` items stays a whole array.
    """
    if not batch.rows or not batch.is_regular:
        return None
    columns = [(_contents(recorder, x).stored(), x.shape[1:]) for x in batch.columns]

    def row(loop: TracedLoop, stored: Stored, shape: tuple[int, ...]) -> ArrayLike:
        items = loop.row(stored, stored.width > most)
        return _lazy(items[0], shape) if stored.width > most else real_bool(array_of(items, shape))

    return lambda loop: batch.arguments([row(loop, *column) for column in columns])


def _lazy(x: Carried, shape: tuple[int, ...]) -> ArrayLike:
    return lazy(Indexed.of_stored(x, shape)) if isinstance(x, Stored) else x


def real_bool(x: ArrayLike) -> ArrayLike:
    """A row that is True or False is handed over as that, since `is` cannot be intercepted."""
    return bool(x) if isinstance(x, BoolTracer) else x


def _flat(recorder: Recorder, nest: Nest, what: str) -> tuple[list[Carried], Shape]:
    """Flatten what goes from step to step, or is stacked. A large array of floats stays whole."""

    def part(x: Part) -> Part:
        if not isinstance(x, np.ndarray):
            return x
        if x.size <= MOST_UNROLLED or type_of(x) is not float:
            return symbolic(x)
        return TracedArray(Indexed.of_stored(_contents(recorder, x).stored(), x.shape))

    leaves, shape = flatten(map_parts(part, nest), what, keep_whole=True, keep_lazy=True)
    return [x.contents.stored() if is_lazy(x) else x for x in leaves], shape


def _built(shape: Shape, leaves: Sequence[Carried]) -> Nest:
    """Undo `_flat`."""
    shapes = (part.keys for part in parts_of(shape) if part.dtype == LAZY)
    return build(shape, [_lazy(x, next(shapes)) if isinstance(x, Stored) else x for x in leaves])


class _Stacks:
    """Stacks what the steps give."""

    def outputs(self, recorder: Recorder, y: Nest, carries: Sequence[Carried] = ()) -> Outputs:
        leaves, self._shape = _flat(recorder, y, "The y of scan")
        numbers = build(self._shape, [None if isinstance(x, Stored) else x for x in leaves])
        return Outputs(carries, numbers, [x for x in leaves if isinstance(x, Stored)])

    def result(self, stacks: Sequence[Stored]) -> Nest:
        parts = list(parts_of(self._shape))
        by_item = sum(part.dtype != LAZY for part in parts)
        sources = iter(stacks[:by_item]), iter(stacks[by_item:])
        found = ((next(sources[part.dtype == LAZY]), part.keys) for part in parts)
        return assemble(self._shape, (_lazy(x, (x.rows, *shape)) for x, shape in found))


def scan(recorder: Recorder, step: Callable[..., Nest], init: Nest, batch: Batch) -> Nest:
    if not (row := _rows(recorder, batch, MOST_UNROLLED)):
        return scan_in_python(step, init, batch)
    (firsts, shape), stacks = _flat(recorder, init, _CARRY), _Stacks()

    def one(loop: TracedLoop, carries: list[Carried]) -> Outputs:
        carry, y = checked_pair(step(_built(shape, carries), row(loop)[0][0]))
        carries, found = _flat(recorder, _in_order(shape, carry), _CARRY)
        _check_carry(shape, found)
        return stacks.outputs(recorder, y, carries)

    found = if_stateless(recorder, [step], partial(run_loop, recorder, batch.rows, one, firsts))
    if not found:
        return scan_in_python(step, init, batch)
    return _built(shape, found.carries), stacks.result(found.stacks)


def over_rows(
    recorder: Recorder, f: Callable[..., Nest], batch: Batch, add_up: bool
) -> tuple[Nest] | None:
    """Return the sum or the stack of `f` of each row, or None if the rows make no loop."""
    if not (row := _rows(recorder, batch, WIDEST_TILED)):
        return None
    stacks = _Stacks()

    def one(loop: TracedLoop, _: list[Carried]) -> Outputs:
        result = f(row(loop))
        return Outputs(summed=result) if add_up else stacks.outputs(recorder, result)

    found = if_stateless(recorder, [f, batch.shared], partial(run_loop, recorder, batch.rows, one))
    return found and (found.sums if add_up else stacks.result(found.stacks),)


def shaped_like(shape: Shape, carry: Nest) -> Nest:
    """Return the next carry, built as the first one was."""
    leaves, found = flatten(_in_order(shape, carry), _CARRY, keep_whole=True)
    _check_carry(shape, found)
    return build(shape, leaves)


def _check_carry(first: Shape, following: Shape) -> None:
    if following != first:
        raise Uncompilable(
            "The carry of this scan changes its shape, or its kind of container, so the loop runs "
            "in Python. Return the carry in the form of `init`."
        )


def _in_order(shape: Shape, nest: Nest) -> Nest:
    """Return the nest, with the keys of each dict in the order that the shape has them."""
    if shape.is_dict and isinstance(nest, dict) and set(nest) == set(shape.keys):
        return container(shape, list(map(_in_order, shape.children, map(nest.get, shape.keys))))
    if (
        type(nest) is shape.kind
        and isinstance(nest, list | tuple)
        and len(nest) == len(shape.children)
    ):
        return container(shape, list(map(_in_order, shape.children, nest)))
    return nest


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
    recorder.redo_if(recorder.builder.is_nan(total))  # 0·∞, from another row
    return build(shape, row)
