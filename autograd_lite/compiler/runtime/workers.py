"""Running machine code on all cores. It holds no lock of Python's, so threads are enough."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's threads. A forked child has none of its parent's."""
    return ThreadPoolExecutor(thread_name_prefix="autograd_lite")


def spread(work: Callable[[T], None], pieces: Sequence[T]) -> None:
    """Do each piece once. This thread takes part, and an interrupt stops the others too."""
    if len(pieces) == 1:
        return work(pieces[0])
    waiting = deque(pieces)  # without the GIL, a shared iterator may give an item twice

    def drain() -> None:
        while True:
            try:
                piece = waiting.popleft()
            except IndexError:
                return
            work(piece)

    helpers = []
    try:
        with suppress(RuntimeError):  # no thread can be started, so this one does all the work
            for _ in range(min(cores(), len(pieces)) - 1):
                helpers.append(_pool(os.getpid()).submit(drain))
        drain()
    finally:
        waiting.clear()  # after an error, no further piece begins
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def interruptible(function: Callable[..., T], count: Any) -> Callable[..., T]:
    """Let Ctrl-C end a function whose loops stop while `count[0]` is odd.

    Python hears of Ctrl-C only in its main thread, so that one waits while another does the work.
    """

    def elsewhere(work: Callable[[], T]) -> T:
        try:
            future = _pool(os.getpid()).submit(work)
        except RuntimeError:  # no threads to be had
            return work()
        try:
            while not wait([future], 0.05).done:  # an endless wait hears nothing on Windows
                pass
        except BaseException:
            count[0] += 1
            try:
                wait([future])
            finally:
                count[0] += 1
            raise
        return future.result()

    def call(*args: Any, **kwargs: Any) -> T:
        before, work = count[0], functools.partial(function, *args, **kwargs)
        result = (
            elsewhere(work) if threading.current_thread() is threading.main_thread() else work()
        )
        if before % 2 or count[0] != before:  # its loops may have been cut short
            raise KeyboardInterrupt
        return result

    return call
