"""The code behind `vmap`, for arguments of one shape and any number of rows."""

import math
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..data.nests import Shape, parts_of, real_array
from ..transforms.batch import Batch
from . import progress
from .ir.builder import ZERO
from .ir.closing import close, close_loop
from .ir.program import Rows
from .pipeline import compile_program, compile_rows
from .rowwise import Example, Rowwise
from .runtime.executable import Executable, Filler, RunRows
from .runtime.memory import Array, Recycler
from .trace.arguments import numbers_of, objects_in, on_tracers, take_apart
from .trace.indexed import BY_DTYPE, floats_of
from .trace.mapping import real_bool
from .trace.paths import MOST_SECONDS, SECONDS_AN_OPERATION, spread_out
from .trace.stored import Stored

STREAMED = 2**19  # rows from which results go past the cache; the recycler aligns such arrays
# In place of its first result, a row that has none gets one of these. If that should be the true
# result, Python just finds it again.
NO_PATH, FAULTY = (
    float.fromhex("-0x1.5ca1ab1e0ddba1p-999"),
    float.fromhex("-0x1.5ca1ab1ebadf0p-999"),
)


class Operands:
    """The arguments of one call, as machine code reads them."""

    def __init__(self, batch: Batch) -> None:
        columns = [real_array(column, "An argument of vmap") for column in batch.columns]
        self.batch, self.parts = batch, list[Any]()
        self.shape = take_apart(batch.shared, self.parts)
        self.rows = [(column.shape[1:], column.dtype.kind) for column in columns]
        self.key = batch.layout, self.shape, *self.rows
        self.tables = list(map(floats_of, columns))
        self.numbers, self._kept = numbers_of(list(parts_of(self.shape)), self.parts)


class _Code(NamedTuple):
    """What all rows share is computed first, once. The loop picks its operands by their places."""

    shape: Shape
    nodes: list[Any]
    addresses: list[int]
    first: Executable | None
    places: Array
    rows: RunRows
    fill: Filler


class Mapped(Rowwise):
    def __init__(self, on_error: str, operands: Operands) -> None:
        super().__init__(on_error)
        recorder = self.recorder
        self._objects = objects_in(operands.shape, operands.parts)
        self._inputs = list(map(recorder.input, operands.numbers))
        self._variables = [
            self.loop.row(
                Stored(recorder, recorder.input(), 1, math.prod(shape), BY_DTYPE[kind]), range(1)
            )
            for shape, kind in operands.rows
        ]
        self._code: _Code | None = None
        self._lock, self._recycler = threading.RLock(), Recycler()

    def run(self, function: Any, operands: Operands) -> tuple[Shape, list[Array], list[int]] | None:
        """The results, and the rows that are left to Python. None if that is all of them."""
        count = operands.batch.rows
        if not self._code and not self._learn(
            function, operands, spread_out(np.arange(count or 1))
        ):
            return None
        code = self._code
        assert code is not None
        results, bad = self._run(code, operands.tables, operands.numbers, count)
        left = np.empty(0, int)
        if bad:
            marks = _first_numbers(results)
            left = np.flatnonzero((marks == NO_PATH) | (marks == FAULTY))
            while len(missed := left[marks[left] == NO_PATH]):
                self._learn(function, operands, spread_out(missed), len(missed))
                if self._code is code or self._code is None:
                    break
                code, tables = self._code, [table[missed] for table in operands.tables]
                again = self._run(code, tables, operands.numbers, len(missed))[0]
                for result, part in zip(results, again, strict=True):
                    result[missed] = part
            left = left[(marks[left] == NO_PATH) | (marks[left] == FAULTY)]
        return code.shape, results[: len(list(parts_of(code.shape)))], left.tolist()

    def serves(self, operands: Operands) -> bool:
        with self._lock:
            return self.suits(dict(zip(self._inputs, operands.numbers, strict=True)))

    def _run(
        self, code: _Code, tables: list[Array], numbers: list[float], count: int
    ) -> tuple[list[Array], bool]:
        given = [*numbers, *map(attrgetter("number"), code.nodes), *code.addresses]
        block = code.first and code.first.run((), given)
        if code.first and block:
            given += block.array[code.first.outputs].tolist()
        code.fill(shelf := np.empty(code.fill.size), np.array(given)[code.places])
        shapes = [part.keys for part in parts_of(code.shape)]
        shapes += [()] * (not code.shape.size)
        results = [self._recycler.empty(i, (count, *shape)) for i, shape in enumerate(shapes)]
        addresses = np.array([x.ctypes.data for x in (*tables, *results)], float)
        totals = code.rows(
            shelf.ctypes.data, addresses.ctypes.data, range(count), 0, count >= STREAMED
        )
        if code.first and block:
            code.first.memory.give_back(block)
        return results, bool(totals[0])

    def _learn(
        self, function: Any, operands: Operands, rows: Iterable[int], waiting: int = 0
    ) -> bool:
        with self._lock, progress.compiling():
            self.go_on_with(dict(zip(self._inputs, operands.numbers, strict=True)))
            # A path is worth as much time as Python would take for the rows that wait.
            size = len(self.recorder.builder.code) / (len(self.body.paths) or 1)
            seconds = MOST_SECONDS + (waiting or operands.batch.rows) * size * SECONDS_AN_OPERATION
            examples = self._examples(function, operands, rows)
            if is_new := self.learn([function.f, *self._objects], examples, seconds):
                self._code = self._compile()
        return is_new or self._code is not None

    def _examples(
        self, function: Any, operands: Operands, rows: Iterable[int]
    ) -> Iterator[Example]:
        batch, refs = operands.batch, [x.ref for row in self._variables for x in row]

        def of_row(shared: Any, *own: Any) -> Any:
            return function.of_row(batch.arguments(map(real_bool, own), shared))

        row = [(x, shape) for x, (shape, _) in zip(self._variables, operands.rows, strict=True)]
        call = partial(
            on_tracers, of_row, self.recorder, operands.shape, operands.parts, self._inputs, row
        )
        for i in rows:
            if not batch.rows:  # only the shape of the result is wanted
                yield dict.fromkeys(refs, 1.0), call, lambda: NotImplemented
                continue
            numbers = [x for table in operands.tables for x in np.ravel(table[i]).tolist()]
            yield dict(zip(refs, numbers, strict=True)), call, partial(function.in_python, batch, i)

    def _compile(self) -> _Code:
        recorder, builder = self.recorder, self.recorder.builder
        with recorder.recording():
            path = self.body.merged()
        leaves, fault = list(map(recorder.ref, path.leaves)), path.fault
        if path.domain_error != ZERO:
            leaves = [
                builder.choose(path.domain_error, builder.constant(math.nan), x) for x in leaves
            ]
        if leaves and not self.is_lenient:  # their sum is finite only if each one is
            fault = builder.either(fault, builder.negate(builder.is_finite(builder.sum(leaves))))
        bad = builder.either(builder.negate(path.guard), fault)
        mark = builder.choose(path.guard, builder.constant(FAULTY), builder.constant(NO_PATH))
        sizes = [part.size for part in parts_of(path.shape)] + [1] * (not leaves)
        leaves[:1] = [builder.choose(bad, mark, leaves[0] if leaves else ZERO)]
        items = iter(leaves)
        # The last item keeps equal results apart, since each needs an array of its own.
        keys = [
            ("array", tuple(next(items) for _ in range(size)), Rows(size, range(1), 1), i)
            for i, size in enumerate(sizes)
        ]
        loop, operands, _ = close_loop(builder, self.loop.open_form(), [*keys, ("sum", bad)])

        inputs, shared = [*self._inputs, *recorder.outside()], operands[len(loop.reads) :]
        place = {ref: i for i, ref in enumerate(inputs)}
        computed = [ref for ref in shared if ref not in place]
        place |= {ref: i for i, ref in enumerate(computed, len(inputs))}
        first = compile_program(close(builder, inputs, computed)[0], 0) if computed else None
        addresses = [table.ctypes.data for _, table in recorder.tables.values()]
        places = np.array([place[ref] for ref in shared], int)
        return _Code(
            path.shape, list(recorder.nodes), addresses, first, places, *compile_rows(loop)
        )


def _first_numbers(results: list[Array]) -> Array:
    first = next(result for result in results if result.size)
    return first.reshape(len(first), -1)[:, 0]
