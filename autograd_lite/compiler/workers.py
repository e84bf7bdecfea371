"""Running machine code on all cores. It holds no lock of Python's, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[T], None], pieces: Sequence[T]) -> None:
    """Do each piece once. This thread takes part, and an interrupt stops the others too."""
    waiting = iter(pieces)

    def drain() -> None:
        for piece in waiting:
            work(piece)

    if (others := min(cores(), len(pieces)) - 1) < 1:
        return drain()
    with ThreadPoolExecutor(others) as pool:
        try:
            helpers = [pool.submit(drain) for _ in range(others)]
            drain()
        finally:
            list(waiting)
    for helper in helpers:
        helper.result()
