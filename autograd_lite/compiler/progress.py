"""A progress bar for a compile that takes more than a few seconds."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

PATIENCE = 3.0  # seconds
ADVICE = "Compiling (ag.scan for a long loop, or ag.vsum for a sum over rows, is much quicker)"


class _Job:
    def __init__(self) -> None:
        self.start, self.done = time.monotonic(), 0
        self.bar: Any = None


_job: ContextVar[_Job | None] = ContextVar("compiling", default=None)


@contextmanager
def compiling() -> Iterator[None]:
    if _job.get():
        yield
        return
    token = _job.set(job := _Job())
    try:
        yield
    finally:
        _job.reset(token)
        if job.bar is not None:
            job.bar.close()


def tick(operations: int) -> None:
    if not (job := _job.get()):
        return
    job.done += operations
    if job.bar is not None:
        job.bar.update(operations)
    elif time.monotonic() - job.start > PATIENCE and sys.stderr:
        from tqdm import tqdm

        job.bar = tqdm(
            desc=ADVICE,
            initial=job.done,
            unit=" operations",
            unit_scale=True,
            leave=False,
            mininterval=0.5,
        )
