"""A function of one row, and the kernels that run it for many: the body of `vmap`, `vsum`, `fit`.

The function stays traced, so that a row which takes another branch can add its path.
"""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Literal, NamedTuple, TypeVar, cast

import numpy as np

from ..arrays.lazy import lazy
from ..core.value import number_of
from ..data.nests import Nest, Shape, assemble, flatten_like, parts_of, real_array, with_columns
from ..data.tables import Array
from ..transforms.batch import Batch
from . import progress
from .ir.builder import ONE
from .ir.closing import close
from .ir.program import Loop, Ref, Rows
from .pipeline import compile_program, compile_rows
from .runtime.memory import LINE
from .trace.arguments import Arguments, Call, Function, Trace, tracer_kind
from .trace.guards import Untraceable
from .trace.indexed import Indexed, floats_of
from .trace.loops import TracedLoop
from .trace.mapping import WIDEST_TILED, array_of, real_bool
from .trace.paths import MOST_PATHS, Body, Path
from .trace.tracers import Tracer

T = TypeVar("T")
STREAMED = 2**19  # rows from which results go past the cache; the recycler aligns such arrays


class Examples(NamedTuple):
    """The rows of one call: as tables of floats for a kernel, and each as a `Call` for Python."""

    arguments: Arguments
    row: Shape  # with a child for each table
    tables: Sequence[Array]  # none, if an integer is too large for a float
    size: int
    call: Callable[[int], Call]
    first: Callable[[], int] = int  # picks the row to check first


def examples_of(f: Function, batch: Batch, arguments: Arguments, may_write: bool) -> Examples:
    """Read the rows of `vmap` or `vsum`. If `f` `may_write` to its row, each run gets a copy."""
    columns = [real_array(column, "An argument") for column in batch.columns]

    def apply(f: Function, shared: Nest, own: Nest) -> Nest:
        bound, args, kwargs = batch.arguments(own, shared)
        return f(*bound, *args, **kwargs)

    def call(i: int) -> Call:
        own = batch.items(i) if batch.rows else [np.ones(x.shape[1:], x.dtype)[()] for x in columns]
        return Call(
            f, apply, arguments, partial(batch.items, i) if may_write else lambda: own, f"Row {i}"
        )

    row = Shape(list, (), tuple(map(row_shape, columns)))
    try:
        tables = list(map(floats_of, columns)) if arguments.are_exact else []
    except Untraceable:
        tables = []
    return Examples(arguments, row, tables, batch.rows, lru_cache(4 * MOST_PATHS)(call))


def row_shape(column: Array) -> Shape:
    kind: Literal["array", "number"] = "array" if column.ndim > 1 else "number"
    return Shape(kind, column.shape[1:], dtype=column.dtype.kind, settings=column.dtype)


class RowTrace(Trace):
    """The paths of a function of one row, in the body of a loop of this `length`."""

    widest_unrolled: float = WIDEST_TILED  # items; a wider row is a lazy array

    def __init__(
        self, arguments: Arguments, row: Shape, on_error: str, keeps_nodes: bool, length: int = 1
    ) -> None:
        super().__init__(arguments, on_error, keeps_nodes)
        self.row, self.lock = row, threading.RLock()
        self.loop, self.body = TracedLoop(self.recorder, length), Body(self.recorder)
        self.recorder.has_loops = False  # but for this one, whose rows are traced singly
        self.own_parts = list(parts_of(row))
        self._parts = [
            (part, [self.loop.variable(tracer_kind(part)) for _ in range(part.size)])
            for part in self.own_parts
        ]
        self.row_variables: list[Tracer] = [x for _, items in self._parts for x in items]
        self._compiled: dict[Hashable, object] = {}
        self._shared_guard = ONE

    def go_to(self, call: Call) -> None:
        self.share(call.arguments)
        self.go_to_row(list(map(number_of, flatten_like(self.row, call.own()))))

    def go_to_row(self, numbers: Sequence[float]) -> None:
        refs = (x.ref for x in self.row_variables)
        self.recorder.samples.assign(dict(zip(refs, numbers, strict=True)), self.loop.scope)

    def _path(self, run: Callable[[], Nest]) -> Path:
        return self.body.follow(run, is_last=True)

    def _pinnable(self) -> list[str]:
        return ["row"] * any(isinstance(x, int) for x in self.row_variables)

    def _own(self, is_pinned: bool) -> Nest:
        def part(shape: Shape, items: list[Tracer]) -> Nest:
            if is_pinned and items and isinstance(items[0], int):
                numbers = [x.pinned() for x in items]
                return np.reshape(numbers, shape.keys) if shape.keys else numbers[0]
            row = array_of(items, shape.keys)
            if len(items) > self.widest_unrolled:
                row = lazy(Indexed.of(self.recorder, row))
            return with_columns(real_bool(row), shape.columns)

        return assemble(self.row, [part(*pair) for pair in self._parts])

    def add(self, path: Path) -> bool:
        """Take a path into the body. Return whether it is new."""
        if not self.body.add(path):
            return False
        self._compiled = {}
        builder, waiting = self.recorder.builder, [path.guard] * (len(self.body.paths) == 1)
        while waiting:
            if not builder.scopes(ref := waiting.pop()):
                self._shared_guard = builder.both(self._shared_guard, ref)
            elif builder.code[ref][0] == "and":
                waiting += builder.code[ref][1]
        return True

    def suits(self, arguments: Arguments) -> bool:
        """Whether the branches on shared arguments alone go as they did for the first path."""
        if self._shared_guard == ONE:
            return True
        with self.lock:
            self.share(arguments)
            return bool(self.recorder.samples(self._shared_guard))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` builds, which is kept until there is another path."""
        with self.lock:
            if key not in self._compiled:
                with progress.compiling():
                    self._compiled[key] = make()
            return cast(T, self._compiled[key])

    def compiled(self, key: Hashable, make: Callable[[Path], T]) -> T:
        """Like `cached`, for what is built from all paths merged."""

        def from_paths() -> T:
            with self.recorder.recording(self.on_error):
                return make(self.body.merged())

        return self.cached(key, from_paths)

    def failure(self, path: Path) -> Ref:
        """The condition that Python must do a row."""
        builder = self.recorder.builder
        return builder.either(builder.negate(path.guard), path.fault)

    def missed_rows(self, examples: Examples) -> Array:
        return self.rows_where(
            "missed", lambda path: self.recorder.builder.negate(path.guard), examples
        )

    def rows_where(self, key: str, condition: Callable[[Path], Ref], examples: Examples) -> Array:
        kernel = self.compiled(key, lambda path: Kernel(self, [[condition(path)]], []))
        kernel(examples, [flags := np.empty(examples.size)])
        return np.flatnonzero(flags)

    def as_loop(
        self, written: Sequence[Sequence[Ref]], summed: Sequence[Ref], shared: Sequence[Ref] = ()
    ) -> tuple[Loop, list[Ref]]:
        """Close the body into a loop over the tables. Also return the instructions that it shares.

        Unless `shared` lists them, they are all that does not depend on the row.
        """
        own = [self.loop.index.ref, *(x.ref for x in self.row_variables)]
        outputs, groups = [*chain(*written), *summed], 0 if shared else self.loop.scope
        body, further = close(self.recorder.builder, [*own, *shared], outputs, groups)
        reads = tuple(Rows(table.size) for table in self.row.children)
        writes = tuple(Rows(len(refs)) for refs in written)
        return Loop(body, 1, reads=reads, writes=writes, sums=len(summed)), [*shared, *further]


class Kernel:
    """Machine code that writes some instructions of each row into arrays, and adds up others.

    What all rows share is computed first, once.
    """

    def __init__(
        self, trace: RowTrace, written: Sequence[Sequence[Ref]], summed: Sequence[Ref]
    ) -> None:
        loop, shared = trace.as_loop(written, summed)
        inputs = [*trace.inputs, *trace.recorder.outside()]
        places: Mapping[Ref, int] = {ref: i for i, ref in enumerate(inputs)}
        computed = [ref for ref in shared if ref not in places]
        places = {**places, **{ref: i for i, ref in enumerate(computed, len(inputs))}}
        self._outside = trace.outside_now()
        self._places = np.array([places[ref] for ref in shared], int)
        self._rows, self._fill = compile_rows(loop)
        program = close(trace.recorder.builder, inputs, computed)[0]
        self._first = compile_program(program, 0) if computed else None

    def __call__(self, examples: Examples, results: Sequence[Array] = ()) -> Array:
        """Fill the `results`, and return the sums."""
        first, given = self._first, [*examples.arguments.numbers, *self._outside()]
        if block := first and first.run((), given):
            given += block.array[first.outputs].tolist()
        self._fill(constants := np.empty(self._fill.size), np.array(given)[self._places])
        tables = np.array([x.ctypes.data for x in (*examples.tables, *results)], float)
        rows = range(examples.size)
        # Writing past the cache faults unless the array starts on a cache line.
        streams = len(rows) >= STREAMED and not any(x.ctypes.data % (8 * LINE) for x in results)
        totals = self._rows(constants.ctypes.data, tables.ctypes.data, rows, 0, streams)
        if first and block:
            first.memory.give_back(block)
        return np.asarray(totals)
