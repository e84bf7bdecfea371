"""Paths: the ways through a function. Each comes from one run, and holds where its guard does.

The body of a loop may have several, of which each row picks its own. So rows with different
branches still go through together.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...core import rules
from ...core.support import mode
from ...core.value import number_of
from ...data.nests import Shape, flatten
from ..ir.builder import ONE, ZERO
from ..ir.program import Ref
from .guards import Uncompilable, Untraceable
from .tracers import BoolTracer, Recorder, ValueTracer, kind_of, make_tracer
from .watch import Watch

T = TypeVar("T")
MOST_PATHS = 64
MOST_SECONDS = 10.0  # that paths after the first may take, beyond what Python would
SECONDS_AN_OPERATION = 1e-6  # in Python, roughly
_STATE = (
    "This function {}. Compiled code runs no Python, so that would happen once and never again. "
    "Pass random numbers and state in as arguments, and return what has changed. Or do not "
    "compile it: leave out jit, or give fit compiled=False."
)
Call = Callable[[], Any]
Branches = list[tuple[str, float]]


class Path(NamedTuple):
    leaves: list[Any]
    shape: Shape
    guard: Ref
    fault: Ref
    domain_error: Ref
    branches: Branches


def too_many(paths: Sequence[Branches]) -> str:
    """The warning, with the line at which the last two paths part."""
    earlier, latest = paths[-2:]
    parting = next((b for a, b in zip(earlier, latest, strict=False) if a != b), None)
    line = (parting or (latest or earlier or [("this function", 0)])[-1])[0]
    return (
        f"Compiled code has {len(paths)} variants, which part at {line}, so the rest "
        "runs in Python. Use ag.where for a branch, ag.take for an index, or ag.scan for a loop."
    )


def follow(
    recorder: Recorder, call: Call, fixed: Callable[[Any], bool] | None = None, is_last: bool = True
) -> Path:
    """Run the function once, on the recorder's samples. `is_last`: its results go to the user."""
    running = mode.transform.get()
    assert running is not None
    domain_error = running.spoiled
    try:
        with recorder.having(guard=ONE, fault=recorder.fault, branches=[]):
            leaves, shape = flatten(call(), "The function's result", fixed, keep_whole=True)
            for leaf in leaves:
                recorder.ref(leaf)  # which may find it to be an input
            if is_last:
                recorder.check(leaves)
            if recorder.refusal:
                raise recorder.refusal
            conditions = recorder.guard, recorder.fault, recorder.domain_error()
            return Path(leaves, shape, *conditions, recorder.branches)
    finally:
        running.spoiled = domain_error


def follow_watched(
    recorder: Recorder,
    roots: Sequence[Any],
    run: Callable[[], Path],
    plain: Call,
    on_error: str,
) -> tuple[Path, Watch]:
    """A path of the outermost function, and the watch over what it reads from outside.

    The function may fill a cache on its first run. But if it keeps changing things, or does not
    do the same twice, no program can stand for it. Then all is put back as it was.
    """
    watches: list[Watch] = []
    try:
        watches.append(Watch(roots))
        recorder.watch = watches[0]
        if watches[0].forbidden:
            raise recorder.refuse(_STATE.format(watches[0].forbidden))
        with recorder.recording(on_error):
            path = run()
            doubt = watches[0].doubt()
            if suspect := watches[0].touched() or doubt:
                watches.append(Watch(roots))
                recorder.watch = watches[1]
                first, path = path, run()
                is_same = _same(recorder, first, path)
                end = time.monotonic() + 0.1  # a coin may well fall twice on the same side
                for _ in range(MOST_PATHS if doubt else 0):
                    if is_same and not watches[1].touched() and time.monotonic() < end:
                        is_same = _same(recorder, first, run())
                if deed := watches[1].misdeed(suspect, is_same):
                    raise recorder.refuse(_STATE.format(deed))
        if watches[0].tests_types and not _agrees(recorder, path, plain):
            raise Uncompilable(
                "This function asks for type(x), hasattr(x), x.dtype, or whether a comparison `is "
                "True`, and gets another answer when it is compiled. So it runs in Python. Use "
                "isinstance, or a plain if."
            )
    except BaseException:
        for watch in reversed(watches):
            watch.put_back()
        raise
    finally:
        for watch in watches:
            watch.settle()
    return path, watches[-1]


def if_stateless(recorder: Recorder, roots: Sequence[Any], trace: Callable[[], T]) -> T | None:
    """Trace a loop, whose body runs only once. None if that changes what the next step reads.

    Then the loop must be written out. If what it changes lies outside the whole function, the
    watch over that will refuse it anyway.
    """
    watch = Watch(roots)
    if watch.forbidden or watch.iterator:
        return None
    go_back = recorder.checkpoint()
    try:
        result = trace()
        if not watch.touched() or recorder.watch.touched():
            return result
    except Exception:
        if not watch.touched():
            raise
    go_back()
    watch.put_back()
    return None


def _same(recorder: Recorder, a: Path, b: Path) -> bool:
    first, second = (list(map(recorder.ref, path.leaves)) for path in (a, b))
    if first == second or not recorder.has_loops:  # loops are new instructions each time
        return first == second
    x, y = (list(map(recorder.samples, refs)) for refs in (first, second))
    return np.array_equal(x, y, equal_nan=True)


def _agrees(recorder: Recorder, path: Path, plain: Call) -> bool:
    if recorder.samples(path.fault) or recorder.samples(path.domain_error):
        raise Untraceable
    found = [recorder.samples(recorder.ref(leaf)) for leaf in path.leaves]
    if (result := plain()) is NotImplemented:  # there is nothing to compare with
        return True
    expected = list(map(number_of, flatten(result, fixed=lambda x: isinstance(x, str))[0]))
    # Where terms cancel, a sum in another order has other digits.
    slack = 1e-12 * max((abs(x) for x in expected if math.isfinite(x)), default=0.0)
    return len(found) == len(expected) and np.allclose(found, expected, 1e-9, slack, True)


class Body:
    """The paths of a function that runs for many rows."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._memo = recorder, dict[Any, list[ValueTracer]]()
        self.paths: list[Path] = []
        self.covered = ZERO  # whether any of them holds

    def follow(self, call: Call, is_last: bool = False) -> Path:
        with self._recorder.having(memo=self._memo):
            return follow(self._recorder, call, is_last=is_last)

    def add(self, path: Path) -> bool:
        """Take the path, unless it is known. Machine code may round unlike the samples."""
        if any(path.guard == other.guard for other in self.paths):
            return False
        if self.paths and path.shape != self.paths[0].shape:
            raise self._recorder.refuse(
                "The function's result must have the same shape for every row, but that depends "
                "on the branch that a row takes."
            )
        self.paths.append(path)
        self.covered = self._recorder.builder.either(self.covered, path.guard)
        return True

    @property
    def is_full(self) -> bool:
        return len(self.paths) >= MOST_PATHS

    def complaint(self) -> str:
        return too_many([path.branches for path in self.paths])

    def merged(self) -> Path:
        """All paths as one, whose guard holds where any of theirs does."""
        recorder = self._recorder
        *earlier, last = self.paths
        leaves, fault, domain_error = last.leaves, last.fault, last.domain_error
        for path in reversed(earlier):
            test = make_tracer(BoolTracer, recorder, path.guard)
            leaves = [
                _either(recorder, test, *pair) for pair in zip(path.leaves, leaves, strict=True)
            ]
            fault = recorder.builder.choose(path.guard, path.fault, fault)
            domain_error = recorder.builder.choose(path.guard, path.domain_error, domain_error)
        return Path(leaves, last.shape, self.covered, fault, domain_error, last.branches)


def _either(recorder: Recorder, test: Any, a: Any, b: Any) -> Any:
    if a is b:
        return a
    chosen, kind = recorder.apply(rules.where, (test, a, b)), kind_of(a, b)
    return chosen if kind is ValueTracer else make_tracer(kind, recorder, chosen.ref)


def spread_out(rows: Any, most: int = 2 * MOST_PATHS) -> Iterable[int]:
    """Some of these rows, from all over: neighbours tend to take the same path."""
    return rows[:: 1 + len(rows) // most].tolist()  # type: ignore[no-any-return]
