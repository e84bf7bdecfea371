"""`vsum` outside compiled code: run it as a kernel, and put its totals in the graph.

Each total is one node, whose edges are the summed derivatives. If those are wanted as nodes too,
the same trace is differentiated once more.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from ..core.operations.operation import Operation
from ..core.support import deferred, mode
from ..core.value import Value
from ..data.nests import HoldsValues, Leaf, Nest, Shape, build, flatten
from ..transforms.batch import Batch
from ..transforms.passes import gradients
from ..transforms.symbolic import history
from .driver import Driver, Entry
from .ir.closing import close
from .ir.program import Ref
from .llvm.digest import digest
from .pipeline import compile_again
from .rows import Examples, RowTrace, examples_of
from .runtime.executable import Executable
from .trace.arguments import Arguments, Function, tracer_kind
from .trace.loops import Read
from .trace.paths import Path
from .trace.stored import Stored
from .trace.sweeps import Sweeps
from .trace.tracers import BoolTracer, make_tracer

FEW = 8  # failed rows that are tried by themselves, before Python does all


class Summed(RowTrace):
    """The function behind a `vsum`, for one number of rows."""

    def __init__(self, examples: Examples, on_error: str) -> None:
        super().__init__(examples.arguments, examples.row, on_error, True, examples.size)
        for variable, x in zip(self.variables, examples.arguments.nodes(), strict=True):
            variable.order = getattr(x, "order", 0)  # so that a total lists its inputs oldest first

    def totals(self) -> _Totals:
        return self.compiled("totals", partial(_Totals, self))

    def has_nan_slope(self, path: Path) -> Ref:
        """The condition that a row's own gradient is undefined."""
        recorder, nodes = self.recorder, [*self.variables, *self.recorder.nodes]
        with recorder.having(may_raise=False, numbers_only=True, is_lenient=True):
            with mode.Transform("jit", "nan"):  # whose sweeps honour every gate
                sweeps = Sweeps(recorder, path.leaves, nodes, self.loop.since)
            slopes = sweeps.backward([1.0] * len(path.leaves))
        total = recorder.builder.sum([recorder.ref(0.0), *map(recorder.ref, slopes)])
        return recorder.builder.is_nan(total)


class _Totals:
    """The traced sums over all rows, for the known paths, and code for their derivatives."""

    def __init__(self, trace: Summed, path: Path) -> None:
        recorder, loop, rows = trace.recorder, copy.copy(trace.loop), trace.loop.length
        addresses, variables = (
            [recorder.input() for _ in trace.row.children],
            iter(trace.row_variables),
        )
        loop.reads = [
            Read(
                list(islice(variables, x.size)), Stored(recorder, ref, rows, x.size, tracer_kind(x))
            )
            for x, ref in zip(trace.row.children, addresses, strict=True)
        ]
        flags = (
            make_tracer(BoolTracer, recorder, x) for x in (trace.failure(path), path.domain_error)
        )
        loop.sums = [*path.leaves, *flags]
        *self._totals, failures, domain_errors = loop.run()[2]
        self._trace, self._counts = trace, list(map(recorder.ref, (failures, domain_errors)))
        self.shape: Shape = path.shape
        self.nodes = [x for x in history(self._totals, loop.since) if x.order < loop.since]
        self._inputs, self.outside = (
            [*addresses, *trace.inputs, *recorder.outside()],
            trace.outside_now(),
        )
        self._code: dict[tuple[int, str], tuple[int, Executable]] = {}

    def code(self, order: int, on_error: str) -> tuple[int, Executable]:
        """Return the number of derivatives of this order, and code for them and the next.

        Its last outputs count the rows that have failed, and those with a domain error.
        """
        trace, recorder = self._trace, self._trace.recorder
        with trace.lock:
            if (order, on_error) not in self._code:
                with recorder.recording(on_error):
                    terms = self._totals
                    for _ in range(order):
                        terms = self._slopes(terms, as_nodes=True)
                    refs = [
                        *map(recorder.ref, [*terms, *self._slopes(terms, False)]),
                        *self._counts,
                    ]
                program = close(recorder.builder, self._inputs, refs)[0]
                self._code[order, on_error] = len(terms), compile_again(program, 0)
        return self._code[order, on_error]

    def _slopes(self, terms: Sequence[Leaf], as_nodes: bool) -> list[Leaf]:
        recorder = self._trace.recorder
        if not self.nodes:
            return []
        with recorder.having(may_raise=False, numbers_only=not as_nodes, fault=recorder.fault):
            sweeps = Sweeps(recorder, terms, self.nodes, self._trace.loop.since)
            return [
                x for row in sweeps.for_each_direction(sweeps.backward, len(terms)) for x in row
            ]


class _Run:
    """One call of a `vsum`, which may be asked for higher derivatives later."""

    def __init__(self, trace: Summed, examples: Examples) -> None:
        self.totals, self._examples = trace.totals(), examples
        addresses = (table.ctypes.data for table in examples.tables)
        self._given = [*addresses, *examples.arguments.numbers, *self.totals.outside()]
        real = dict(zip(trace.variables, examples.arguments.nodes(), strict=True))
        self.nodes: list[Leaf] = [real.get(x, x) for x in self.totals.nodes]
        self._arrays = [*examples.tables, *(x for _, x in trace.recorder.tables.values())]
        self._arrays += [
            x for x in examples.arguments.parts if type(x) is np.ndarray and x.dtype != object
        ]
        self._digests: list[bytes] = []

    def protect(self) -> None:
        """Note the data, which the caller may go on to overwrite."""
        self._digests = list(map(digest, self._arrays))

    def derivatives(
        self, order: int, on_error: str
    ) -> tuple[list[float], list[list[float]], list[float]]:
        """Return those of this order, each one's derivatives by the nodes, and the two counts."""
        if self._digests and self._digests != list(map(digest, self._arrays)):
            raise ValueError(
                "An array has been changed since vsum went over it, and a higher derivative needs "
                "it again. Give vsum a copy."
            )
        count, code = self.totals.code(order, on_error)
        block = code.run((), self._given)
        found = block.array[code.outputs]
        code.memory.give_back(block)
        return (
            found[:count].tolist(),
            found[count:-2].reshape(count, len(self.nodes)).tolist(),
            found[-2:].tolist(),
        )


class _Level:
    """The derivatives of one order as nodes, whose local derivatives are the next order's."""

    def __init__(self, run: _Run, order: int = 0) -> None:
        self.run, self._order = run, order
        # A NaN may come of 0·∞ behind a gate. The sweeps for on_error="nan" honour every gate.
        for on_error in "raise", "nan":
            self._numbers, self._slopes, counts = run.derivatives(order, on_error)
            self.has_nan_slope = bool(np.isnan(self._slopes).any())
            if counts[0] or not self.has_nan_slope:
                break
        self.failures, self.domain_errors = counts

    @cached_property
    def next(self) -> _Level:
        return _Level(self.run, self._order + 1)

    def as_nodes(self, inputs: Sequence[Leaf], which: range | None = None) -> list[Leaf]:
        which = range(len(self._numbers)) if which is None else which
        return [self._operation(i)(*inputs) if inputs else self._numbers[i] for i in which]

    def _operation(self, i: int) -> Operation:
        """It holds at the one point where it was made, as all recorded edges do."""

        def partials(*inputs: Leaf) -> Sequence[Leaf]:
            *given, out = inputs
            if not isinstance(out, Value):
                return self._slopes[i]
            return self.next.as_nodes(given, range(i * len(given), (i + 1) * len(given)))

        return Operation("vsum", lambda *_: self._numbers[i], partials, arity=None)


def compiled_sum(
    driver: Driver[Summed], f: Function, batch: Batch, in_python: Callable[[], Nest]
) -> Nest:
    """Return the sum from a kernel, or else from `in_python`."""
    try:
        arguments = Arguments(batch.shared, with_nodes=True)
        examples = examples_of(f, batch, arguments, may_write=True)
    except (HoldsValues, TypeError):  # such as nodes that differ from row to row
        return driver.fall_back(Entry(), in_python)
    key = batch.layout, arguments.shape, examples.row, examples.size, driver.on_error
    entry = driver.entry(key, arguments.constants)
    if trace := driver.row_trace(entry, examples, partial(Summed, examples, driver.on_error)):
        level = _Level(_Run(trace, examples))
        if level.failures and driver.cover(entry, trace, examples):
            level = _Level(_Run(trace, examples))
        is_undefined = level.has_nan_slope and mode.is_differentiating() and not mode.is_lenient()
        if not (level.failures or is_undefined):
            return _as_result(level)
        if not entry.closed_by:
            condition = (
                ("failed", trace.failure) if level.failures else ("nan", trace.has_nan_slope)
            )
            for i in trace.rows_where(*condition, examples)[:FEW].tolist():
                _raise_error_of_row(examples, i, level.run.nodes)
    with examples.call(0).output.once():
        return driver.fall_back(entry, in_python)


def _as_result(level: _Level) -> Nest:
    running, run = mode.transform.get(), level.run
    if running and level.domain_errors:
        running.domain_error = True
    if running and run.nodes:
        deeper = level
        for _ in range(sum(scope.name == "grad" for scope in running.nesting()) - 1):
            deeper = deeper.next
        run.protect()
    return build(run.totals.shape, level.as_nodes(run.nodes))


def _raise_error_of_row(examples: Examples, i: int, nodes: Sequence[Leaf]) -> None:
    """Run one row on the eager engine, so that its error need not wait for all rows before it."""
    call, since = examples.call(i), next(mode.clock)
    with call.located():
        result = call.apply(call.f, call.arguments.nest, call.own())
        deferred.check(leaves := flatten(result, "The function's result")[0])
        for leaf in leaves if mode.is_differentiating() else ():
            gradients(leaf, [x for x in nodes if isinstance(x, Value)], since)
