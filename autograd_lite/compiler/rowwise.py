"""A function of one row that stays traced, so that rows which go elsewhere can add their paths."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from typing import Any

from ..core.support.mode import is_lenient
from .in_python import LeftToPython, attempt
from .ir.builder import ONE
from .ir.program import Ref
from .trace.interceptor import Interceptor
from .trace.loops import TracedLoop
from .trace.paths import MOST_PATHS, Body, Call, follow_watched
from .trace.watch import Watch

COMPILING = 5  # a path takes about so many times as long as tracing it
SMALL = 2000  # instructions
# The numbers of the row's variables, the function on those variables, and on the row itself.
Example = tuple[Mapping[Ref, float], Call, Call]


class Rowwise:
    def __init__(self, on_error: str = "raise") -> None:
        self.recorder, self._on_error = Interceptor(), on_error
        self.loop, self.body = TracedLoop(self.recorder, 1), Body(self.recorder)
        self.recorder.has_loops = False
        self.is_lenient = on_error == "nan" or is_lenient()
        self.watch: Watch | None = None
        self._for_all_rows, self._spent = ONE, 0.0
        self.warning = ""  # why no more paths are added

    def is_current(self) -> bool:
        return self.watch is None or self.watch.holds()

    def go_on_with(self, inputs: Mapping[Ref, float]) -> None:
        """Take the numbers of another call as the samples."""
        nodes = {ref: node.number for node, ref in self.recorder.nodes.items()}
        self.recorder.samples.assign({**inputs, **nodes})

    def suits(self, inputs: Mapping[Ref, float]) -> bool:
        """Whether what all rows share has the answers that it had for the first path."""
        if self._for_all_rows == ONE:
            return True
        self.go_on_with(inputs)
        return bool(self.recorder.samples(self._for_all_rows))

    def _note_shared_answers(self) -> None:
        builder, waiting = self.recorder.builder, [self.body.paths[0].guard]
        while waiting:
            if not builder.groups(ref := waiting.pop()):
                self._for_all_rows = builder.both(self._for_all_rows, ref)
            elif builder.code[ref][0] == "and":
                waiting += builder.code[ref][1]

    def learn(
        self, roots: Sequence[Any], examples: Iterable[Example], seconds: float = inf
    ) -> bool:
        """Add the paths of those rows that have none. Gives whether there is a new one.

        All paths after the first may take so many seconds.
        """
        recorder, body = self.recorder, self.body
        known, failures = len(body.paths), 0
        for numbers, call, plain in examples:
            # In a large program, it is quicker to run the machine code and see which rows are left.
            is_enough = len(body.paths) > known == 0 and len(recorder.builder.code) > SMALL
            if self.warning or failures >= MOST_PATHS or is_enough or body.covered == ONE:
                break
            recorder.samples.assign(numbers, self.loop.group)
            if recorder.samples(body.covered):
                continue
            if body.is_full or self._spent > seconds:
                self.warning = body.complaint()
                break
            start = time.monotonic()
            found = attempt(recorder, self._tracer(roots, call, plain))
            self._spent += (time.monotonic() - start) * (len(body.paths) > 1) * COMPILING
            if isinstance(found, LeftToPython):
                if not body.paths:
                    found.settle(plain)
                self.warning, failures = found.warning, failures + 1
        if body.paths and not known:
            self._note_shared_answers()
        return len(body.paths) > known

    def _tracer(self, roots: Sequence[Any], call: Call, plain: Call) -> Callable[[], None]:
        def trace() -> None:
            def run() -> Any:
                return self.body.follow(call, is_last=True)

            path, self.watch = follow_watched(self.recorder, roots, run, plain, self._on_error)
            self.body.add(path)

        return trace
