"""Paths: the ways through a function. Each comes from one run, and holds where its guard does.

The body of a loop may have several, of which each row picks its own. So rows with different
branches still go through together.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from ...core import rules
from ...core.support import mode
from ...data.nests import Leaf, Nest, Shape, flatten
from ...data.tables import Array
from ..ir.builder import ONE, ZERO
from ..ir.program import Ref
from .tracers import BoolTracer, Recorder, ValueTracer, kind_of, make_tracer
from .watch import Watch

T = TypeVar("T")
MOST_PATHS = 64
Run = Callable[[], Nest]
Branches = list[tuple[str, float]]  # the line of each branch that was taken, and its outcome


class Restart(BaseException):
    """The function must be traced again from its start."""


class Path(NamedTuple):
    leaves: list[Leaf]
    shape: Shape
    guard: Ref
    fault: Ref
    domain_error: Ref
    branches: Branches


def too_many(paths: Sequence[Branches]) -> str:
    """Return the warning, with the line at which the last two paths part."""
    earlier, latest = paths[-2:]
    parting = next((b for a, b in zip(earlier, latest, strict=False) if a != b), None)
    line = (parting or (latest or earlier or [("this function", 0)])[-1])[0]
    return (
        f"Compiled code has {len(paths)} variants, which part at {line}, so the rest "
        "runs in Python. Use ag.where for a branch, ag.take for an index, or ag.scan for a loop."
    )


def follow(
    recorder: Recorder,
    run: Run,
    fixed: Callable[[object], bool] | None = None,
    is_last: bool = True,
) -> Path:
    """Run the function once, on the recorder's samples. `is_last`: its results go to the user."""
    running = mode.transform.get()
    assert running is not None
    domain_error = running.domain_error
    try:
        with recorder.having(guard=ONE, fault=recorder.fault, branches=[]):
            leaves, shape = flatten(run(), "The function's result", fixed, keep_whole=True)
            for leaf in leaves:
                recorder.ref(leaf)  # which may find it to be an input
            if is_last:
                recorder.check(leaves)
            if recorder.refusal:
                raise recorder.refusal
            conditions = recorder.guard, recorder.fault, recorder.domain_error()
            return Path(leaves, shape, *conditions, recorder.branches)
    finally:
        running.domain_error = domain_error


def if_stateless(recorder: Recorder, roots: Sequence[object], trace: Callable[[], T]) -> T | None:
    """Trace a loop, whose body runs only once. Return None if the loop must be unrolled instead.

    It must if a step changes what the next one reads. That state is local to the traced function,
    as Python's run had no effect. So once it shows, the function is simply traced again.
    """
    watch = Watch(roots[:1], roots[1:])
    body, lazy = tuple(watch.reads.codes), [(x, x.items) for x in watch.reads.lazy]
    if watch.unknown or body in recorder.unrolled:
        return None
    try:
        return trace()
    finally:
        if watch.effect() or any(x.items is not items for x, items in lazy):
            recorder.unrolled.add(body)
            raise Restart


class Body:
    """The paths of a function that runs for many rows."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._memo = recorder, dict[Hashable, list[ValueTracer]]()
        self.paths: list[Path] = []
        self.covered = ZERO  # whether any of them holds

    def follow(self, run: Run, is_last: bool = False) -> Path:
        with self._recorder.having(memo=self._memo):
            return follow(self._recorder, run, is_last=is_last)

    def add(self, path: Path) -> bool:
        """Add a path unless it is known, as it may be where machine code rounds differently."""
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

    def warning(self) -> str:
        return too_many([path.branches for path in self.paths])

    def merged(self) -> Path:
        """Return all paths as one, whose guard holds where any of theirs does."""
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


def _either(recorder: Recorder, test: Leaf, a: Leaf, b: Leaf) -> Leaf:
    if a is b:
        return a
    chosen, kind = recorder.apply(rules.where, (test, a, b)), kind_of(a, b)
    return chosen if kind is ValueTracer else make_tracer(kind, recorder, chosen.ref)


def spread_out(rows: range | Array) -> list[int]:
    """Return some of these rows, from all over: neighbours tend to take the same path."""
    return list(map(int, rows[:: 1 + len(rows) // (2 * MOST_PATHS)]))
