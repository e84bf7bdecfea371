"""What the user sees while a function compiles: its own output once, and a notice if it is slow."""

import dis
import inspect
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import get_ident
from types import FrameType
from typing import Any, TextIO

PATIENCE = 1.0  # seconds
MANY = 20_000  # operations; a slow call with fewer is busy running, not compiling
BY_STEP = "Compiling {}, step by step (ag.scan and ag.vsum keep a loop, and are much quicker)"
BY_ITEM = (
    "Compiling {}, item by item (whole arrays are much quicker: write ag.array or np.stack for "
    "np.array, @ for .dot, and .to_numpy() on pandas)"
)
_NOT_THE_USERS = __name__.partition(".")[0], "contextlib", "numpy", "pandas"


def users_frames() -> Iterator[FrameType]:
    """Yield the running frames of the user's code, innermost first, up to the compiled call."""
    frame, job = inspect.currentframe(), _job.get()
    while frame and not (job and frame is job.caller):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_USERS:
            yield frame
        frame = frame.f_back


def users_line() -> str:
    frame = next(users_frames(), None)
    return f"{frame.f_code.co_filename}, line {frame.f_lineno}" if frame else "this function"


def _notice() -> str:
    """Name the outermost `for` or `while` that is running, or else the current line."""
    for frame in reversed(list(users_frames())):
        code = list(dis.get_instructions(frame.f_code))
        jumps = (x for x in code if "JUMP_BACKWARD" in x.opname and "INTERRUPT" not in x.opname)
        if spans := [(x.argval, x.offset) for x in jumps if x.argval <= frame.f_lasti <= x.offset]:
            start, end = min(spans)
            lines = (x.positions and x.positions.lineno for x in code if start <= x.offset <= end)
            line = min(filter(None, lines))
            return BY_STEP.format(f"the loop at {frame.f_code.co_filename}, line {line}")
    return BY_ITEM.format(users_line())


class _Job:
    def __init__(self, is_silent: bool) -> None:
        self.start, self.done, self.is_silent = time.monotonic(), 0, is_silent
        self.caller, self.stream = next(users_frames(), None), sys.stderr
        self.notice, self.most_unrolled = BY_STEP.format("this function"), 0
        self.bar: Any = None


_job: ContextVar[_Job | None] = ContextVar("compiling", default=None)


def is_watched() -> bool:
    """Whether someone would see a bar move: in a terminal or a notebook, and not in a log."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def compiling(silently: bool = False) -> Iterator[None]:
    """Time a compilation. Inside another one, it is a part of that."""
    if _job.get():
        yield
        return
    token = _job.set(job := _Job(silently))
    try:
        yield
    finally:
        _job.reset(token)
        if job.bar is not None:
            job.bar.close()


def unrolling(items: int) -> None:
    """Note that an array is being taken apart. If the notice comes, it names the largest."""
    if (job := _job.get()) and items > max(job.most_unrolled, MANY // 100):
        job.notice, job.most_unrolled = BY_ITEM.format(users_line()), items


def tick(operations: int) -> None:
    """Count some work. Once it has been slow, show the notice: a bar, or one line in a log."""
    if not (job := _job.get()) or job.is_silent:
        return
    job.done += operations
    if job.bar is not None:
        job.bar.update(operations)
        return
    if not job.most_unrolled and next(users_frames(), None):  # later stages run no user's code
        job.notice = _notice()
    if job.done >= MANY and time.monotonic() - job.start > PATIENCE:
        if is_watched():
            from tqdm import tqdm

            job.bar = tqdm(
                None, job.notice, file=job.stream, initial=job.done, unit_scale=True, leave=False
            )
        else:
            job.is_silent = True
            print(job.notice, file=job.stream)


class Output:
    """The output of a call that may run several times. Each run skips what is printed already."""

    def __init__(self, printed: int = 0) -> None:
        self.printed = printed  # writes to stdout and stderr

    @contextmanager
    def once(self) -> Iterator[None]:
        count = [0]
        streams = {
            name: _Stream(stream, self.printed, count)
            for name in ("stdout", "stderr")
            if (stream := getattr(sys, name))
        }
        vars(sys).update(streams)
        try:
            yield
        finally:
            self.printed = max(self.printed, count[0])
            for name, stream in streams.items():
                stream.thread = None
                # Another thread may have put its own in front meanwhile, and removes both.
                while isinstance(found := getattr(sys, name), _Stream) and found.thread is None:
                    setattr(sys, name, found.stream)


def muted() -> AbstractContextManager[None]:
    """Drop what this thread prints."""
    return Output(sys.maxsize).once()


class _Stream:
    """Drops one thread's first writes to a stream. Other threads' go through."""

    def __init__(self, stream: TextIO, skipped: int, count: list[int]) -> None:
        self.stream, self._skipped, self._count = stream, skipped, count
        self.thread: int | None = get_ident()

    def write(self, text: str) -> int:
        if self.thread == get_ident():
            self._count[0] += 1
            if self._count[0] <= self._skipped:
                return len(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> object:
        return getattr(self.stream, name)
