"""Running machine code on all cores. It holds no lock of Python's, so threads are enough."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="autograd_lite")


def spread(work: Callable[[T], None], pieces: Sequence[T]) -> None:
    """Do each piece once. This thread takes part, and an interrupt stops the others too."""
    waiting = iter(pieces)

    def drain() -> None:
        for piece in waiting:
            work(piece)

    helpers = []
    try:
        for _ in range(min(cores(), len(pieces)) - 1):
            helpers.append(_pool(os.getpid()).submit(drain))
        drain()
    finally:
        list(waiting)
        for helper in helpers:
            if not helper.cancel():  # it has started
                helper.result()
