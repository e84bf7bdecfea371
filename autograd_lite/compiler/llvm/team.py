"""Sharing one loop of a training step between cores.

A step lasts microseconds, too short to wake a thread. So helpers watch a board, which lies just
before the work array, for as long as the steps go on. A job has a part for each member, and
whoever claims a part first does it: a helper that gets no core holds nobody up. The parts write
to different places, so the result does not depend on who did which.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ..runtime import workers
from ..runtime.memory import LINE
from .writer import INT, POINTER, Function, Register

MOST_MEMBERS = 4
SMALLEST_PART = 2**18  # multiplications
# The board's first line has the ticket (−1 to stop), then the job's number and its pointers.
# Each part has a line with the last ticket that was claimed and the last that was done.
BOARD = LINE * (1 + MOST_MEMBERS)
_FOREVER, _POINTERS = 2**62, 3


class Team:
    """Collects the shared jobs while a program is written. A team of one shares nothing."""

    def __init__(self, wanted: bool) -> None:
        self.size = (
            min(workers.cores(), MOST_MEMBERS) if wanted and hasattr(os, "sched_yield") else 1
        )
        self.parts: list[Function] = []

    def share(
        self, work: Register, pointers: Sequence[Register], total: int, write: Callable[..., None]
    ) -> None:
        """Have `write(start, count, *pointers)` cover the range up to `total`, in equal parts."""
        work.f.call("post", work.at(-BOARD), len(self.parts), *pointers)
        for member in range(self.size):
            start, end = (total * k // self.size for k in (member, member + 1))
            f = Function(f"part{len(self.parts)}", *[POINTER] * _POINTERS, noalias=True)
            write(start, end - start, *f.arguments)
            f.finish()
            self.parts.append(f)

    def takes(self, shape: tuple[int, int, int]) -> bool:
        """Whether a product of this shape is worth sharing."""
        rows, terms, columns = shape
        return self.size > 1 and rows // self.size * terms * columns >= SMALLEST_PART

    def functions(self) -> list[Function]:
        return [*self.parts, self._attempt(), self._post(), self._help()] if self.parts else []

    def _attempt(self) -> Function:
        """attempt(board, member, ticket): do that member's part, unless it is claimed."""
        f = Function("attempt", POINTER, INT, INT)
        board, member, ticket = f.arguments
        line = board.at((member + 1) * LINE)
        with f.when(f.emit(f"atomicrmw max {line.to(INT)}, {ticket} acq_rel", INT) < ticket):
            wanted = board.load(1, element=INT) + member
            pointers = [board.load(2 + i, element=POINTER) for i in range(_POINTERS)]
            for number, part in enumerate(self.parts):
                with f.when(wanted == number):
                    f.call(part.name, *pointers)
            _publish(line.at(1), ticket)
        f.finish()
        return f

    def _post(self) -> Function:
        """post(board, job, *pointers): return once all parts of the job are done."""
        f = Function("post", POINTER, INT, *[POINTER] * _POINTERS)
        board, *job = f.arguments
        for place, item in enumerate(job, 1):
            board.store(place, item)
        ticket = board.load(element=INT) + 1
        _publish(board, ticket)
        for member in range(self.size):
            f.call("attempt", board, member, ticket)
        for member in range(1, self.size):
            _wait(board.at((member + 1) * LINE + 1), lambda done: done == ticket)
        f.finish()
        return f

    def _help(self) -> Function:
        """help(board, member): attempt each job, until told to stop."""
        f = Function("help", POINTER, INT)
        board, member = f.arguments
        with f.loop(_FOREVER, [f.index(0)]) as loop:
            ticket = _wait(board, lambda posted: posted != loop.values[0])
            f.call("attempt", board, member, ticket)
            loop.values, loop.stop = [ticket], ticket < 0
        f.finish()
        return f


def _publish(place: Register, number: Register) -> None:
    place.f.lines.append(f"store atomic {number}, {place.to(INT)} release, align 8")


def _wait(place: Register, until: Callable[[Register], Any]) -> Register:
    """Watch a number, and return it. Now and then, offer the core to whoever else needs it."""
    f = place.f
    with f.loop(_FOREVER) as loop:
        with f.when((loop.index & 0x3FFF) == 0x3FFF):
            f.call("sched_yield", returns="i32")
        number = f.emit(f"load atomic i64, {place.to(INT)} acquire, align 8", INT)
        loop.stop = until(number)
    return number
