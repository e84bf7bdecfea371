"""Running machine code on all cores. It holds no lock of Python's, so threads are enough."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="autograd_lite")


@contextmanager
def alongside(tasks: Sequence[Callable[[], None]], stop: Callable[[], object]) -> Iterator[None]:
    """Offer the tasks to other threads. On leaving, call `stop` and wait for those that began."""
    offered = []
    try:
        with suppress(RuntimeError):  # no threads to be had: the caller does all the work
            for task in tasks:
                offered.append(_pool(os.getpid()).submit(task))
        yield
    finally:
        stop()
        for future in offered:
            if not future.cancel():
                future.result()


def spread(work: Callable[[T], None], pieces: Sequence[T]) -> None:
    """Do each piece once. This thread takes part, and an interrupt stops the others too."""
    if len(pieces) == 1:
        return work(pieces[0])
    waiting = iter(pieces)

    def drain() -> None:
        for piece in waiting:
            work(piece)

    with alongside([drain] * (min(cores(), len(pieces)) - 1), stop=lambda: list(waiting)):
        drain()
