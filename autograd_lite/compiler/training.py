"""Training on the compiler: a loss of one row, traced like the body of any loop, and a rule.

The loss, the optimiser's rule and the shuffle's random numbers all come in as Python functions.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.support.errors import located
from ..core.value import Value
from ..data.nests import Shape, assemble, parts_of, with_columns
from ..transforms.symbolic import history
from . import progress
from .dataset import Dataset
from .ir.closing import close
from .ir.program import Loop, Program, Ref, Rows
from .llvm.trainer import Gradient, Trainer
from .pipeline import compile_rows
from .rowwise import Example, Rowwise
from .runtime.memory import Array
from .runtime.training import Steps
from .trace.indexed import BY_DTYPE
from .trace.interceptor import Interceptor
from .trace.mapping import array_of, real_bool
from .trace.paths import MOST_PATHS, spread_out
from .trace.sweeps import Sweeps
from .trace.tracers import FloatTracer, make_tracer


class _Loss(Rowwise):
    """The loss of rows of one shape."""

    def __init__(self, shape: Shape, params: Sequence[Value]) -> None:
        super().__init__()
        self._shape, self.params = shape, params
        for parameter in params:  # so that they are the first inputs
            self.recorder.ref(parameter)
        self._parts = list(parts_of(shape))
        self._variables = [
            [self.loop.variable(BY_DTYPE[x.dtype or "f"]) for _ in range(x.size)]
            for x in self._parts
        ]
        self.refs = [x.ref for part in self._variables for x in part]

    def call(self, loss_of: Callable[..., Any]) -> Any:
        arrays = (
            array_of(items, own.keys)
            for items, own in zip(self._variables, self._parts, strict=True)
        )
        given = (
            with_columns(real_bool(x), own.columns)
            for x, own in zip(arrays, self._parts, strict=True)
        )
        return loss_of(*assemble(self._shape, given))

    def closed(self, what: str, keys: dict[Any, int]) -> Gradient:
        """A loop that sums the "loss", or that and its "gradient", or marks the rows "missed"."""
        recorder, builder = self.recorder, self.recorder.builder
        with recorder.recording():
            path = self.body.merged()
            outputs: list[Ref] = []
            if what == "gradient":
                with recorder.having(may_raise=False, numbers_only=True):
                    slopes = Sweeps(recorder, path.leaves, self.params, self.loop.since).backward(
                        [1.0]
                    )
                outputs += map(recorder.ref, slopes)
        # A row that would raise, or has no path, makes the loss NaN, which the caller then notices.
        missed = builder.negate(path.guard)
        bad = builder.either(missed, path.fault)
        loss = builder.choose(bad, builder.constant(math.nan), recorder.ref(path.leaves[0]))
        outputs.append(missed if what == "missed" else loss)
        body = close(builder, [self.loop.index.ref, *self.refs, *recorder.outside()], outputs)[0]
        reads = tuple(Rows(side.size, range(1), 1) for side in self._shape.children)
        writes = (Rows(1, range(1), 1),) * (what == "missed")
        sources = [*map(id, recorder.nodes), *(id(table) for _, table in recorder.tables.values())]
        own = [None] * (1 + len(self.refs))
        loop = Loop(body, 1, reads=reads, writes=writes, sums=len(outputs) - len(writes))
        return Gradient(loop, [*own, *(keys[source] for source in sources)])


class Job(NamedTuple):
    """What a `Training` is given anew at each use, so that it keeps none of it alive."""

    loss_of: Callable[[Any, Any], Any]
    roots: Sequence[Any]  # all that the loss may read comes from these
    check_outside: Callable[[list[Value]], None]


class Training:
    """The traces and the machine code for one model and loss. They serve while `is_current`."""

    def __init__(self, params: Sequence[Value], random_below: Callable[[Any, Any], Any]) -> None:
        self._params, self._random_below = list(params), random_below
        self._losses: dict[Shape, _Loss] = {}
        self._sources: dict[int, Any] = {id(x): x for x in params}  # of the shelf's numbers
        self._code: dict[Any, Any] = {}

    def is_current(self) -> bool:
        latest = next(reversed(self._losses.values()), None)  # they all watch the same things
        return latest is None or latest.is_current()

    @property
    def warning(self) -> str:
        return next((loss.warning for loss in self._losses.values() if loss.warning), "")

    def shared(self) -> list[float]:
        return [x.number if isinstance(x, Value) else x.ctypes.data for x in self._sources.values()]

    def prepare(self, job: Job, data: Dataset) -> bool:
        """Trace each shape of row that is new. Gives whether every one has a path."""
        for group, shape in enumerate(data.tables):
            if shape not in self._losses:
                self._losses[shape] = _Loss(shape, self._params)
            if not self._losses[shape].body.paths:
                self._learn(
                    job, data, np.flatnonzero(data.group_of == group)[:MOST_PATHS].tolist(), 1
                )
        return all(self._losses[shape].body.paths for shape in data.tables)

    def learn(self, job: Job, data: Dataset, rows: Sequence[int]) -> bool:
        """If one of these rows has no path, add it, and those of any other rows that lack one."""
        if self.warning or not self._learn(job, data, rows):
            return False
        while missed := self._missed(data):
            if not self._learn(job, data, missed):
                break
        return True

    def _learn(self, job: Job, data: Dataset, rows: Sequence[int], most: int | None = None) -> bool:
        is_new = False
        for group, (shape, tables) in enumerate(data.tables.items()):
            if not (own := [i for i in rows if data.group_of[i] == group]):
                continue
            loss = self._losses[shape]
            loss.go_on_with({})
            with progress.compiling():
                if loss.learn(job.roots, _examples(job, loss, data, tables, own, most)):
                    is_new, nodes = True, list(loss.recorder.nodes)
                    used = history(loss.body.paths[-1].leaves, loss.loop.since)
                    job.check_outside([x for x in used if x.order < loss.loop.since])
                    arrays = [table for _, table in loss.recorder.tables.values()]
                    self._sources |= {id(x): x for x in (*nodes, *arrays)}
                    self._code.clear()
        return is_new

    def _closed(self, shape: Shape, what: str) -> Gradient:
        return self._losses[shape].closed(what, {key: i for i, key in enumerate(self._sources)})

    def steps(
        self, data: Dataset, rule: Callable[..., Any], states: int, settings: int, batch: int
    ) -> Steps:
        """`rule(p, grad, *state, *settings)` gives the new `(p, *state)`."""
        if (key := (*data.tables, rule, batch)) not in self._code:
            with progress.compiling():
                gradients = [self._closed(shape, "gradient") for shape in data.tables]
                update = _traced_rule(rule, states, settings, batch)
                self._code[key] = Steps(
                    Trainer(gradients, update, batch, self._random_below), batch
                )
        return self._code[key]  # type: ignore[no-any-return]

    def _over_rows(self, shape: Shape, what: str, arrays: Sequence[Array]) -> Array:
        if (shape, what) not in self._code:
            with progress.compiling():
                self._code[shape, what] = compile_rows(*self._closed(shape, what))
        rows, fill = self._code[shape, what]
        fill(shelf := np.empty(fill.size), self.shared())
        addresses = np.array([x.ctypes.data for x in arrays], float)
        return rows(shelf.ctypes.data, addresses.ctypes.data, range(len(arrays[0])))

    def _missed(self, data: Dataset) -> list[int]:
        missed: list[int] = []
        for group, (shape, tables) in enumerate(data.tables.items()):
            self._over_rows(shape, "missed", [*tables, flags := np.empty(len(tables[0]))])
            missed += spread_out(np.flatnonzero(data.group_of == group)[flags != 0])
        return missed

    def total_loss(self, job: Job, data: Dataset) -> float:
        """The summed loss of these rows, or NaN if Python must work it out."""
        while self.prepare(job, data):
            total = sum(
                float(self._over_rows(x, "loss", tables)[0]) for x, tables in data.tables.items()
            )
            if math.isfinite(total) or not self.learn(job, data, self._missed(data)):
                return total
        return math.nan


def _examples(
    job: Job,
    loss: _Loss,
    data: Dataset,
    tables: Sequence[Array],
    rows: Iterable[int],
    most: int | None,
) -> Iterator[Example]:
    for i in rows:
        if len(loss.body.paths) == most:
            return
        numbers = [x for table in tables for x in table[data.place_of[i]].tolist()]

        def plain(i: int = i) -> Any:
            with located(f"Row {i}"):
                return job.loss_of(*data.pair(i))

        yield dict(zip(loss.refs, numbers, strict=True)), lambda: loss.call(job.loss_of), plain


def _traced_rule(rule: Callable[..., Any], states: int, settings: int, batch: int) -> Program:
    """The rule on a batch's summed gradient. After the step's number comes 1 over its rows."""
    recorder = Interceptor()
    refs = [recorder.input() for _ in range(3 + states + settings)]
    with recorder.recording(), recorder.having(may_raise=False):
        p, total, *rest = (make_tracer(FloatTracer, recorder, ref) for ref in refs)
        share = rest.pop(states + 1)
        results = list(map(recorder.ref, rule(p, total * share if batch > 1 else total, *rest)))
    return close(recorder.builder, refs, results)[0]
