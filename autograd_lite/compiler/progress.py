"""A progress bar for a compile that takes more than a few seconds."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

PATIENCE = 3.0  # seconds
ADVICE = "Compiling (for a long loop or a sum over rows, ag.scan and ag.vsum are much quicker)"


class _Job:
    def __init__(self, is_silent: bool) -> None:
        self.start, self.done, self.is_silent = time.monotonic(), 0, is_silent
        self.bar: Any = None


_job: ContextVar[_Job | None] = ContextVar("compiling", default=None)


def is_watched() -> bool:
    """Whether someone would see a bar move: in a terminal or a notebook, and not in a log."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def compiling(silently: bool = False) -> Iterator[None]:
    """Inside another such stretch, this one is a part of it."""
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


def tick(operations: int) -> None:
    if not (job := _job.get()) or job.is_silent:
        return
    job.done += operations
    if job.bar is not None:
        job.bar.update(operations)
    elif time.monotonic() - job.start > PATIENCE:
        if is_watched():
            from tqdm import tqdm

            job.bar = tqdm(desc=ADVICE, initial=job.done, unit_scale=True, leave=False)
        else:
            job.is_silent = True
            print(ADVICE, file=sys.stderr)
