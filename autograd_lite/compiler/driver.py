"""The one driver of `jit`, `vmap`, `vsum` and `fit`: the cache, adding a path, and the fallback.

A call is looked up by the shape of its arguments. Its entry holds the code for each path through
the function so far, and is dropped when something that the function reads has changed. A call with
no code yet goes through `checks`, and whatever does not pass them runs in Python.
"""

import inspect
import math
import threading
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path as FilePath
from typing import Generic, TypeVar

from ..core.support import mode
from ..core.support.seam import plain_run
from ..data.nests import Nest
from . import progress
from .checks import Check, HasEffect, PlainRun, Unwatchable, UsesNodes, as_nan, as_numbers
from .ir.builder import ONE
from .rows import Examples, RowTrace
from .trace.arguments import Call, Trace
from .trace.guards import Uncompilable, Untraceable
from .trace.paths import MOST_PATHS, Branches, Path, spread_out, too_many
from .trace.watch import Watch

T = TypeVar("T")
Code = TypeVar("Code")
Rows = TypeVar("Rows", bound=RowTrace)
MOST_ENTRIES = 1024
MOST_VARIANTS = 256  # traces of a function of one row, in one entry
MOST_SECONDS = 10.0  # that an entry's paths after the first may take, beyond what Python would
COMPILING = 5  # a path takes about so many times as long as tracing it
SECONDS_AN_OPERATION = 1e-6  # in Python, roughly
SMALL = 2000  # instructions
_PACKAGE = str(FilePath(__file__).parents[1])


@dataclass(eq=False)
class Entry(Generic[Code]):
    """What is known about the calls with one shape of arguments."""

    constants: object = None  # the objects in the key, whose identities must stay their own
    variants: list[Code] = field(default_factory=list)
    watch: Watch | None = None
    closed_by: Uncompilable | None = None  # the reason why no more paths are added
    seconds: float = 0.0
    quick: Callable[..., Nest] | None = None  # a built-in function that runs the variants

    @property
    def may_have_effects(self) -> bool:
        return isinstance(self.closed_by, HasEffect | Unwatchable)


class Driver(Generic[Code]):
    def __init__(
        self,
        on_error: str,
        entries: dict[Hashable, Entry[Code]] | None = None,
        most_entries: int = MOST_ENTRIES,
        forgives: bool = False,
    ) -> None:
        """If it `forgives`, a function that tracing refuses runs in Python, and does not raise."""
        self._on_error, self._forgives = on_error, forgives
        self.entries = {} if entries is None else entries
        self.lock, self._most_entries = threading.RLock(), most_entries
        self._has_warned = False
        # If it keeps compiling afresh, Python gets as much time as compiling has had.
        self._fresh_starts, self._debt = 0, 0.0

    @property
    def on_error(self) -> str:
        return "nan" if mode.is_lenient() else self._on_error

    def entry(self, key: Hashable, constants: Callable[[], object]) -> Entry[Code]:
        """Return the current entry for a key, which is new if what it has watched has changed."""
        entry = self.entries.get(key)
        if entry and (entry.watch is None or entry.watch.holds()):
            return entry
        changed = (entry and entry.watch and entry.watch.changed()) or "its arguments"
        if self._debt > 0:
            reason = (
                f"it has been compiled afresh {MOST_PATHS} times. What keeps changing: "
                f"{changed}. Pass numbers that change as arguments."
            )
            return Entry(closed_by=Uncompilable.since(reason))
        with self.lock:
            self._fresh_starts += 1
            self.entries.pop(key, None)
            entry = self.entries[key] = Entry(constants())
            for old in list(self.entries)[: -self._most_entries]:
                self.entries.pop(old, None)
        return entry

    def add_path(
        self,
        entry: Entry[Code],
        trace: Trace,
        check: Check,
        known: Sequence[Branches],
        rows: int = 1,
    ) -> Path | None:
        """Check and trace one call. Return None if Python must do it.

        `known` are the paths so far, latest last, and so many `rows` wait for this one.
        """
        if not entry.closed_by and (len(known) >= MOST_PATHS or entry.seconds > MOST_SECONDS):
            entry.closed_by = Uncompilable(too_many(known))
        if entry.closed_by:
            return None
        try:
            path = check.traced(trace)
        except Uncompilable as reason:
            entry.closed_by = reason.with_traceback(None)
            return None
        except Untraceable:
            return None
        except (TypeError, ValueError) as refusal:
            if not (self._forgives or plain_run.get()):
                raise
            entry.closed_by = Uncompilable.since(f"it cannot be traced. {refusal}")
            return None
        recorder = trace.recorder
        if entry.watch and not entry.watch.holds():  # another thread has changed something
            entry.variants = []
        entry.watch, entry.quick = recorder.watch, None
        operations = math.inf if recorder.has_loops else rows * len(recorder.builder.code)
        extra = max(0.0, COMPILING * check.seconds - operations * SECONDS_AN_OPERATION)
        if known:
            entry.seconds += extra
        elif self._fresh_starts >= MOST_PATHS:
            self._debt = extra
        return path

    def refuse_effects(self, entry: Entry[Code], check: Check) -> None:
        """Raise if the check has had an effect, since doing the whole call would repeat it."""
        if isinstance(effect := entry.closed_by, HasEffect):
            entry.closed_by = None
            raise check.error or effect.refusal()

    # ---- Functions of one row

    def row_trace(
        self: "Driver[Rows]", entry: Entry[Rows], examples: Examples, make: Callable[[], Rows]
    ) -> Rows | None:
        """Return a trace that suits the shared arguments, or None if Python must do all rows."""
        if not examples.tables:
            return None
        for trace in entry.variants:
            if trace.row == examples.row and trace.suits(examples.arguments):
                return trace
        if entry.closed_by:
            return None
        rows = dict.fromkeys([examples.first(), *spread_out(range(examples.size))])
        if not self.add_rows(entry, trace := make(), examples, rows, examples.size):
            return None
        entry.variants = [trace, *entry.variants[:MOST_VARIANTS]]
        return trace

    def add_rows(
        self,
        entry: Entry[Code],
        trace: RowTrace,
        examples: Examples,
        rows: Iterable[int],
        waiting: int,
    ) -> bool:
        """Add a path for each of these rows that has none. Return whether one is new."""
        body, recorder = trace.body, trace.recorder
        with self.lock, trace.lock, progress.compiling():
            known, failures = len(body.paths), 0
            trace.share(examples.arguments)
            for i in rows:
                if body.paths:
                    # In a large program, machine code is quicker to find the rows that are left.
                    if body.covered == ONE or (not known and len(recorder.builder.code) > SMALL):
                        break
                    if examples.size:
                        trace.go_to_row([x for table in examples.tables for x in table[i].flat])
                    if recorder.samples(body.covered):
                        continue
                check = Check(examples.call(i), self.on_error, not body.paths)
                branches = [path.branches for path in body.paths]
                if path := self.add_path(entry, trace, check, branches, waiting):
                    trace.add(path)
                self.refuse_effects(entry, check)
                trace.share(examples.arguments)
                failures += path is None
                if entry.closed_by or failures >= MOST_PATHS or (check.error and not body.paths):
                    break
            return len(body.paths) > known

    def cover(self, entry: Entry[Code], trace: RowTrace, examples: Examples) -> bool:
        """Add paths until each row has one, if possible. Return whether there is a new one."""
        is_new = False
        while not entry.closed_by and trace.body.covered != ONE:
            missed = trace.missed_rows(examples)
            if not self.add_rows(entry, trace, examples, spread_out(missed), len(missed)):
                break
            is_new = True
        return is_new

    # ---- The fallback

    def fall_back(self, entry: Entry[Code], run: Callable[[], T]) -> T:
        """Leave a call, a row or a step to Python. If that is for good, say why, once."""
        start = time.perf_counter()
        try:
            result = run()
        finally:
            self._debt -= time.perf_counter() - start
        if entry.closed_by and not isinstance(entry.closed_by, UsesNodes):
            self.warn(str(entry.closed_by))
        return result

    def in_python(self, entry: Entry[Code], call: Call, is_long: bool = False) -> Nest:
        """Return Python's result for one call. In a long one, loops may still be compiled."""
        since = next(mode.clock)
        if not entry.may_have_effects:
            run = PlainRun(
                0, entry.watch.changed if entry.watch else str, is_long and not entry.closed_by
            )
            return as_numbers(run.final_result(call, self.on_error), since)
        with call.located(), call.output.once():
            if self.on_error == "raise":
                return call.apply(call.f, call.arguments.nest, call.own())
            with mode.Transform("jit", "nan") as scope:
                result = call.apply(call.f, call.arguments.nest, call.own())
        return as_nan(result) if scope.domain_error else result

    def warn(self, message: str) -> None:
        """Warn once, at the user's line. Inside another function's run, only that one warns."""
        if not self._has_warned and plain_run.get() is None:
            self._has_warned = True
            frame, level = inspect.currentframe(), 1
            while frame and frame.f_code.co_filename.startswith(_PACKAGE):
                frame, level = frame.f_back, level + 1
            warnings.warn(message, RuntimeWarning, level)
