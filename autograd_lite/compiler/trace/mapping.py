"""`scan`, `vsum`, `vmap` and `take` inside traced code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import rules
from ...core.operations import special
from ...core.support import mode
from ...data.nests import Shape, assemble, build, container, flatten, parts_of, stack
from ...transforms.batch import Batch
from ...transforms.loops import checked_pair, scan_in_python, take as take_any, take_in_python
from ..ir.builder import ONE, ZERO, OpenLoop
from ..ir.program import Ref, Rows
from . import tables
from .loops import Carry, Stored, TracedLoop, Write, pack
from .paths import Body, Path, Unsuited, Untraceable, if_stateless, spread_out
from .stand_ins import KINDS, Flag, StandIn, Traced, kind_of, stand_in

if TYPE_CHECKING:
    from .recorder import Recorder

# (a reader of rows, the carry) gives (the next carry, what to stack, what to add up).
Step = Callable[["tables.Reader", Any], tuple[Any, Any, Any]]


def run_loop(
    recorder: Recorder, length: int, step: Step, first: Any = None
) -> tuple[Any, Any, Any]:
    """The last carry, the stacks and the sums."""
    firsts, shape = flatten(first, "The carry of scan", keep_whole=True)
    kinds = list(map(kind_of, firsts))
    while True:  # a carry that starts as 0 may go on as a float, or as a node
        loop = TracedLoop(recorder, length)
        variables = list(map(loop.variable, kinds))
        path = _all_paths(loop, step, shape, variables, firsts)
        nexts = path.leaves[: len(firsts)]
        wider = [max(a, kind_of(x), key=KINDS.index) for a, x in zip(kinds, nexts, strict=True)]
        if wider == kinds:
            break
        kinds = wider

    _, stacked, summed = path.shape.children
    loop.carries = list(map(Carry, variables, firsts, nexts))
    leaves, parts = iter(path.leaves[len(firsts) :]), list(parts_of(stacked))
    loop.writes = [
        Write([next(leaves) for _ in range(p.size)], range(length), length) for p in parts
    ]
    conditions = recorder.builder.negate(path.guard), path.fault, path.spoiled
    loop.sums = [*leaves, *(stand_in(Flag, recorder, ref) for ref in conditions)]
    lasts, arrays, (*sums, misses, faults, spoils) = loop.run()

    recorder.require(recorder.ref(misses == 0))
    recorder.redo_unless(faults == 0)
    if (running := mode.transform.get()) and path.spoiled != ZERO:
        running.spoiled |= spoils != 0
    stacks = [tables.of_stored(x, p.keys).if_large() for x, p in zip(arrays, parts, strict=True)]
    return build(shape, lasts), assemble(stacked, stacks), build(summed, sums)


def _all_paths(
    loop: TracedLoop, step: Step, shape: Shape, variables: list[Any], firsts: list[Any]
) -> Path:
    """Follow the first step. If that asks questions, run the loop to find those that differ."""
    recorder, body = loop.recorder, Body(loop.recorder)
    samples, own = recorder.samples, [loop.index.ref, *(x.ref for x in variables)]

    def call() -> Any:
        results = step(tables.Reader(loop.row), build(shape, variables))
        return shaped_like(shape, results[0]), *results[1:]

    samples.assign({own[0]: 0.0}, loop.group)
    samples.aliases |= dict(zip(own[1:], map(recorder.ref, firsts), strict=True))
    body.add(body.follow(call))
    while body.covered != ONE:
        merged = body.merged()
        loop.carries = list(map(Carry, variables, firsts, merged.leaves))
        learnt = False
        for numbers in _steps_missed(loop, merged):
            samples.assign(dict(zip(own, numbers, strict=True)), loop.group)
            if not samples(body.covered):
                if body.is_full:
                    raise Unsuited(body.complaint())
                learnt |= body.add(body.follow(call))
        if not learnt:
            break
    recorder.questions += body.paths[-1].questions
    return body.merged()


def shaped_like(shape: Shape, carry: Any) -> Any:
    """The next carry, as the first one was built."""
    leaves, found = flatten(_in_order(shape, carry), "The carry of scan", keep_whole=True)
    if found != shape:
        raise Unsuited(
            "The carry of this scan changes its shape, or its kind of container, so the loop runs "
            "in Python. Return the carry in the form of `init`."
        )
    return build(shape, leaves)


def _in_order(shape: Shape, nest: Any) -> Any:
    """The nest, with the keys of each dict in the order that the shape has them."""
    if shape.kind is dict and isinstance(nest, dict) and set(nest) == set(shape.keys):
        return container(shape, list(map(_in_order, shape.children, map(nest.get, shape.keys))))
    if (
        type(nest) is shape.kind
        and isinstance(nest, list | tuple)
        and len(nest) == len(shape.children)
    ):
        return container(shape, list(map(_in_order, shape.children, nest)))
    return nest


def _steps_missed(loop: TracedLoop, path: Path) -> Iterable[Sequence[float]]:
    """The index and the carry at steps that no path covers: the first such, or some of all."""
    builder, samples, length = loop.recorder.builder, loop.recorder.samples, loop.length
    probe, missed = loop.open_form(), builder.negate(path.guard)
    if not probe.carries:
        (flags,) = builder.loop(probe, [("array", (missed,), Rows(1, range(length), length))])
        return [[i] for i in spread_out(samples.array(flags, length).nonzero()[0])]
    # The carry stands still from the first step that is missed, and a counter with it.
    count, stop = builder.append("parameter", loop.group), builder.either(missed, path.fault)
    stop = builder.either(builder.either(stop, path.spoiled), builder.add("lt", count, probe.index))
    moving = [(count, ZERO, builder.add("add", count, ONE)), *probe.carries]
    carries = [(x, first, builder.choose(stop, x, following)) for x, first, following in moving]
    frozen = OpenLoop(length, probe.index, False, carries, probe.reads)
    numbers = list(map(samples, builder.loop(frozen, [("last", x) for x, _, _ in carries])))
    return [numbers] if numbers[0] < length else []


def _rows(recorder: Recorder, batch: Batch) -> Callable[[tables.Reader], Any] | None:
    """A function that gives the arguments for one row, if the rows can be those of a loop."""
    if not batch.rows or not batch.is_regular:
        return None
    columns = [tables.as_table(recorder, column) for column in batch.columns]
    return lambda reader: batch.arguments([real_bool(column.row(reader)) for column in columns])


def real_bool(x: Any) -> Any:
    """A row that is True or False is handed over as that, since `is` cannot be intercepted."""
    return bool(x) if isinstance(x, Flag) else x


def scan(recorder: Recorder, step: Callable[..., Any], init: Any, batch: Batch) -> tuple[Any, Any]:
    if not (row := _rows(recorder, batch)):
        return scan_in_python(step, init, batch)

    def one(reader: tables.Reader, carry: Any) -> Any:
        return *checked_pair(step(carry, row(reader)[0][0])), None

    found = if_stateless(recorder, [step], partial(run_loop, recorder, batch.rows, one, init))
    return found[:2] if found else scan_in_python(step, init, batch)


def over_rows(recorder: Recorder, f: Callable[..., Any], batch: Batch, add_up: bool) -> Any:
    """The sum or the stack of `f` of each row's arguments, or None if the rows make no loop."""
    if not (row := _rows(recorder, batch)):
        return None

    def one(reader: tables.Reader, _: None) -> Any:
        result = f(row(reader))
        return (None, None, result) if add_up else (None, result, None)

    found = if_stateless(recorder, [f, batch.shared], partial(run_loop, recorder, batch.rows, one))
    return found and (found[2 if add_up else 1],)


def take(recorder: Recorder, table: Any, index: Any) -> Any:
    if isinstance(index, tables.Table):
        indices = tables.as_table(recorder, index)

        def one(reader: tables.Reader, _: None) -> Any:
            row = take_any(table, indices.row(reader))
            return None, stack([row], ()) if isinstance(row, list) else row, None

        return run_loop(recorder, len(indices), one)[1]
    if not isinstance(index, StandIn):
        return take_in_python(table, index)
    if isinstance(table, tables.Table) or getattr(table, "dtype", np.dtype(object)).kind in "biuf":
        rows = tables.as_table(
            recorder, table if isinstance(table, tables.Table) else np.asarray(table)
        )
        if not rows.has_nodes:
            return rows.row(_reader_at(recorder, _checked(recorder, index, len(rows))))
    flat = [
        flatten(row, "A row of the table", lambda x: isinstance(x, str) or callable(x), True)
        for row in table
    ]
    if len({shape for _, shape in flat}) != 1:
        return take_in_python(table, index)
    place, columns = (
        _checked(recorder, index, len(flat)),
        list(zip(*(row for row, _ in flat), strict=True)),
    )
    items = [x for row, _ in flat for x in row]
    if kind_of(*items) is not Traced:
        stored = pack(recorder, dict(enumerate(items)), len(flat), len(columns))
        return build(flat[0][1], _reader_at(recorder, place).read(stored, range(len(flat))))
    # As a weighted sum, the look-up and its gradient are those of any layer.
    chosen = [1.0 * (place == i) for i in range(len(flat))]
    row = [rules.dot(*column, *chosen, 0.0) for column in columns]
    total = recorder.builder.sum(map(recorder.ref, row))
    recorder.redo_if(recorder.builder.add("ne", total, total))  # 0·∞, from another row
    return build(flat[0][1], row)


def _checked(recorder: Recorder, index: Any, count: int) -> Any:
    """The index, counted from the start. If it is no index of the table, Python says so."""
    if not count:
        raise Untraceable
    number = recorder.data(index)
    place = rules.select(number < 0, number + count, number)
    is_valid = (place >= 0) & (place < count)
    if not isinstance(index, int):
        is_valid &= special.floor(number) == number
    recorder.redo_unless(is_valid)
    return rules.select(is_valid, place, 0.0)


def _reader_at(recorder: Recorder, index: Any) -> tables.Reader:
    def read(array: Stored, places: range) -> list[Any]:
        first = (index * places.step + places.start) * array.width
        refs: list[Ref] = [recorder.ref(first + j) for j in range(array.width)]
        return [
            stand_in(array.kind, recorder, recorder.builder.add("load", array.ref, x)) for x in refs
        ]

    return tables.Reader(read)
