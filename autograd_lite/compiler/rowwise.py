"""A function of one row that stays traced, so that rows which go elsewhere can add their paths."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..core.mode import is_lenient
from .in_python import LeftToPython, attempt
from .program.builder import ONE
from .program.program import Ref
from .trace.loops import TracedLoop
from .trace.paths import MOST_PATHS, Body, Call, follow_watched
from .trace.recorder import Recorder
from .trace.watch import Watch

SMALL = 2000  # instructions
# The numbers of the row's variables, the function on those variables, and on the row itself.
Example = tuple[Mapping[Ref, float], Call, Call]


class Rowwise:
    def __init__(self, on_error: str = "raise") -> None:
        self.recorder, self._on_error = Recorder(), on_error
        self.loop, self.body = TracedLoop(self.recorder, 1), Body(self.recorder)
        self.recorder.has_loops = False
        self.is_lenient = on_error == "nan" or is_lenient()
        self.watch: Watch | None = None
        self.warning = ""  # why no more paths are added

    def is_current(self) -> bool:
        return self.watch is None or self.watch.holds()

    def go_on_with(self, inputs: Mapping[Ref, float]) -> None:
        """Take the numbers of another call as the samples."""
        nodes = {ref: node.number for node, ref in self.recorder.nodes.items()}
        self.recorder.samples.assign({**inputs, **nodes})

    def learn(self, roots: Sequence[Any], examples: Iterable[Example]) -> bool:
        """Add the paths of those rows that have none. Gives whether there is a new one."""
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
            if body.is_full:
                self.warning = body.complaint()
                break
            found = attempt(recorder, self._tracer(roots, call, plain))
            if isinstance(found, LeftToPython):
                if not body.paths:
                    found.settle(plain)
                self.warning, failures = found.warning, failures + 1
        return len(body.paths) > known

    def _tracer(self, roots: Sequence[Any], call: Call, plain: Call) -> Callable[[], None]:
        def trace() -> None:
            def run() -> Any:
                return self.body.follow(call)

            path, self.watch = follow_watched(self.recorder, roots, run, plain, self._on_error)
            self.body.add(path)

        return trace
