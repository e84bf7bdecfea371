"""`vsum` outside compiled code: trace it, run it, and put its totals in the graph.

Each total is one node, whose edges are the summed derivatives. If those are wanted as nodes too,
the same trace is differentiated once more.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.operations.operation import Operand, Operation
from ..core.support import mode
from ..core.support.errors import located
from ..core.support.seam import at_work
from ..core.value import Value
from ..data.nests import build, flatten
from ..transforms.batch import Batch
from ..transforms.passes import gradients
from ..transforms.symbolic import history
from . import progress
from .in_python import attempt
from .ir.closing import close
from .ir.program import Ref
from .llvm.digest import digest
from .pipeline import compile_again
from .trace import mapping
from .trace.guards import Untraceable
from .trace.indexed import floats_of
from .trace.interceptor import Interceptor
from .trace.paths import follow, follow_watched
from .trace.sweeps import Sweeps
from .trace.tracers import EXACT, FloatTracer, IntTracer, Recorder, make_tracer

FEW = 8


def compiled_sum(function: Any, batch: Batch) -> tuple[Any] | None:
    """The sum, or None if Python must add up the rows itself."""
    if recorder := at_work():
        return mapping.over_rows(recorder, function.of_row, batch, add_up=True)  # type: ignore[no-any-return]
    if any(column.dtype.kind == "O" for column in batch.columns):  # nodes that differ by row
        return None
    with progress.compiling():
        recorder = Interceptor()
        found = attempt(recorder, lambda: _Sum(recorder, function, batch))
        if isinstance(found, _Sum):
            return found.result()
    found.settle(lambda: function.in_python(batch.part(range(FEW))))
    function.warn(found.warning if isinstance(found.cause, Untraceable) else "")
    return None


class _Sum:
    def __init__(self, recorder: Recorder, function: Any, batch: Batch) -> None:
        self._recorder, self._function, self._batch = recorder, function, batch
        self._since, self._inputs = next(mode.clock), list[Ref]()
        self._digests: list[bytes] = []
        self._kept = list(map(floats_of, batch.columns))
        addresses = [self._input(x.ctypes.data) for x in self._kept]
        # Numbers that change from call to call are inputs, so that the code is the same.
        leaves, shape = flatten(batch.shared, fixed=lambda x: not _is_traced(x), keep_whole=True)
        tracers = list(map(self._tracer, leaves))

        def call() -> Any:
            tables = [
                mapping.lazy_argument(recorder, address, x.shape, x.dtype.kind)
                for address, x in zip(addresses, batch.columns, strict=True)
            ]
            traced = batch.with_parts(tables, build(shape, tracers))
            if found := mapping.over_rows(recorder, function.of_row, traced, add_up=True):
                return found[0]
            raise Untraceable

        def plain() -> Any:
            """What the trace is compared with, if it must be. A few rows are enough for that."""
            if batch.rows <= FEW:
                return function.in_python(batch)
            _Sum(Interceptor(), function, batch.part(range(FEW)))
            return NotImplemented

        roots = [function.f, batch.shared]
        self._path, _ = follow_watched(
            recorder, roots, lambda: follow(recorder, call), plain, "raise"
        )
        nodes = history(self._path.leaves, self._since)
        self.nodes = [node for node in nodes if node.order < self._since]

    def _input(self, sample: float) -> Ref:
        self._inputs.append(self._recorder.input(sample))
        return self._inputs[-1]

    def _tracer(self, x: Any) -> Any:
        if isinstance(x, Operand) or abs(x) >= EXACT:
            return x
        return make_tracer(
            IntTracer if isinstance(x, int) else FloatTracer, self._recorder, self._input(float(x))
        )

    def _first_level(self) -> tuple[_Level, bool]:
        """The totals and their slopes, and whether Python would raise on the way."""
        path = self._path
        level = _Level(self, path.leaves, (path.guard, path.fault, path.domain_error))
        must_be_defined = mode.is_differentiating() and not mode.is_lenient()
        return level, bool(level.conditions[1] or (level.has_nan_slope and must_be_defined))

    def result(self) -> tuple[Any] | None:
        (level, raises), running = self._first_level(), mode.transform.get()
        holds, _, domain_error = level.conditions
        if raises:
            self._blame_a_row()
        if raises or not holds:
            return None
        if domain_error and running:
            running.spoiled = True
        if running and self.nodes:  # the function may go on to overwrite the data
            self._digests, deeper = self._contents(), level
            for _ in range(sum(scope.name == "grad" for scope in running.nesting()) - 1):
                deeper = deeper.next
        return (build(self._path.shape, level.as_nodes(self.nodes)),)

    def _contents(self) -> list[bytes]:
        return list(map(digest, [*self._kept, *(x for _, x in self._recorder.tables.values())]))

    def _blame_a_row(self) -> None:
        """Raise the first faulty row's error, without running all those before it in Python."""
        function, batch, rows = self._function, self._batch, range(self._batch.rows)
        while len(rows) > 1:
            first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            half = attempt(
                recorder := Interceptor(), partial(_Sum, recorder, function, batch.part(first))
            )
            rows = second if isinstance(half, _Sum) and not half._first_level()[1] else first
        since = next(mode.clock)
        for result in function.row_in_python(batch, rows[0])[0]:
            with located(f"Row {rows[0]}"):
                gradients(result, self.nodes, since)

    def slopes(self, totals: Sequence[Any], as_nodes: bool, on_error: str = "raise") -> list[Any]:
        """Each total's derivative by each node, as one list."""
        recorder = self._recorder
        with (
            recorder.recording(on_error),
            recorder.having(may_raise=False, numbers_only=not as_nodes),
        ):
            sweeps = Sweeps(recorder, totals, self.nodes, self._since)
            return [
                x for row in sweeps.for_each_direction(sweeps.backward, len(totals)) for x in row
            ]

    def run(self, refs: Sequence[Ref]) -> Any:
        recorder = self._recorder
        if self._digests and self._digests != self._contents():
            raise ValueError(
                "An array has been changed since vsum went over it, and a higher derivative needs "
                "it again. Give vsum a copy."
            )
        inputs = [*self._inputs, *recorder.outside()]
        code = compile_again(close(recorder.builder, inputs, refs)[0], 0)
        return code.run((), [recorder.samples.inputs[ref] for ref in inputs]).array[code.outputs]

    def ref(self, x: Any) -> Ref:
        return self._recorder.ref(x)


class _Level:
    """Some totals and their first derivatives, from one run."""

    def __init__(self, source: _Sum, totals: Sequence[Any], conditions: Sequence[Ref] = ()) -> None:
        self._source, self._traced, count = source, totals, len(totals)
        # A NaN may come of 0·∞ behind a gate. The sweeps for on_error="nan" honour every gate.
        for self._on_error in ("raise", "nan"):
            slopes = source.slopes(totals, False, self._on_error) if source.nodes else []
            found = source.run([*map(source.ref, [*totals, *slopes]), *conditions])
            numbers, self.conditions = (
                found[count : count + len(slopes)],
                found[count + len(slopes) :].tolist(),
            )
            self.has_nan_slope = bool(np.isnan(numbers).any())
            if not self.has_nan_slope:
                break
        self._totals, self._slopes = found[:count].tolist(), numbers.reshape(count, -1).tolist()

    @cached_property
    def next(self) -> _Level:
        return _Level(self._source, self._source.slopes(self._traced, True, self._on_error))

    def as_nodes(self, inputs: Sequence[Any], which: range | None = None) -> list[Any]:
        which = range(len(self._totals)) if which is None else which
        return [
            Value.record(self._operation(i), inputs) if inputs else self._totals[i] for i in which
        ]

    def _operation(self, i: int) -> Operation:
        """It holds at the one point where it was made, as all recorded edges do."""

        def partials(*inputs: Any) -> Sequence[Any]:
            *given, out = inputs
            if not isinstance(out, Value):
                return self._slopes[i]  # type: ignore[no-any-return]
            return self.next.as_nodes(given, range(i * len(given), (i + 1) * len(given)))

        return Operation("vsum", lambda *_: self._totals[i], partials, arity=None)


def _is_traced(x: Any) -> bool:
    """Whether this holds numbers or nodes. Anything else stays as it is, and is watched."""
    is_number = isinstance(x, float | int) and not isinstance(x, bool)
    is_small = type(x) is np.ndarray and x.dtype.kind in "iuf" and x.size <= 2**16
    return is_number or is_small or isinstance(x, Value | list | tuple | dict)
