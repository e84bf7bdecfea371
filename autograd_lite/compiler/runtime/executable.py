"""Running a compiled program. Many rows go in pieces, for other cores and for Ctrl-C."""

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..ir.program import NEUTRAL
from . import workers
from .memory import LINE, Array, Block, Pool

OPERATIONS_AT_ONCE = 2**20  # a fraction of a millisecond: worth a thread
PIECES_AT_ONCE = 64  # each has totals of its own


class Filler:
    """Fills a constant pool from the numbers of the inputs, whose keys are their places."""

    def __init__(self, keys: Sequence[Hashable]) -> None:
        self._literals = np.array([float.fromhex(k) if isinstance(k, str) else 0.0 for k in keys])
        given = {address: key for address, key in enumerate(keys) if isinstance(key, int)}
        self._to, self._from = np.array(list(given), int), np.array(list(given.values()), int)
        self.size = len(keys)

    def __call__(self, constants: Array, numbers: Any) -> None:
        constants[: self.size] = self._literals
        self.refresh(constants, numbers)

    def refresh(self, constants: Array, numbers: Any) -> None:
        if len(self._to):
            constants[self._to] = np.fromiter(numbers, float, len(numbers))[self._from]


class Runner:
    """Runs a `RowLoop` on all cores, in pieces that do not depend on their number."""

    def __init__(self, function: Any, tile: int, cost: int, work_size: int, sums: int) -> None:
        self._function, self._work, self._sums = function, Pool(work_size), sums
        self._tile, self._cost = tile, cost

    def __call__(
        self, shared: int, tables: int, rows: range, order: int = 0, stream: bool = False
    ) -> Array:
        """Run these rows, and give the totals."""
        totals, sums, tiles = np.zeros(self._sums), self._sums, -(-len(rows) // self._tile)
        pairs = round(len(rows) * self._cost / (2 * OPERATIONS_AT_ONCE))  # of equal pieces
        step = self._tile * max(1, -(-tiles // max(1, 2 * pairs)))
        starts = rows[::step]
        at_once = PIECES_AT_ONCE if sums else len(starts) or 1
        for first in range(0, len(starts), at_once):
            some = starts[first : first + at_once]
            parts = np.zeros((len(some), sums))
            address = parts.ctypes.data

            def piece(i: int, some: range = some, address: int = address) -> None:
                work, end = self._work.take(), min(some[i] + step, rows.stop)
                out = address + 8 * sums * i
                self._function(out, work.address, shared, tables, order, some[i], end, stream)
                self._work.give_back(work)

            workers.spread(piece, range(len(some)))
            if sums:
                with np.errstate(all="ignore"):
                    totals += parts.sum(axis=0)
        return totals


RunRows = Callable[..., Array]  # a Runner
Step = Callable[[Block], None]


class Executable(NamedTuple):
    """A program for one row. Its memory holds the slots, and then the constant pool."""

    steps: list[Step]
    memory: Pool
    constants: int
    fill: Filler
    outputs: Array  # their slots
    body: int | None  # the address of body(work, shared), if that is all there is to run

    def run(self, own: Any, shared: Any = ()) -> Block:
        """Run with these inputs and return the memory. Give that back to `.memory` when done."""
        block = self.memory.take()
        if len(shared) or not block.is_used:
            (self.fill.refresh if block.is_used else self.fill)(
                block.array[self.constants :], shared
            )
        block.array[: len(own)], block.is_used = own, True
        for step in self.steps:
            step(block)
        return block


def stretch(function: Any, constants: int) -> Step:
    return lambda block: function(block.address, block.address + 8 * constants)


def all_rows(rows: RunRows, length: int, totals: int, constants: int, tables: int) -> Step:
    def step(block: Block) -> None:
        found = rows(block.address + 8 * constants, block.address + 8 * tables, range(length))
        block.array[totals : totals + len(found)] = found

    return step


class Total(NamedTuple):
    """An array that several turns of a nest add to, or take the maximum into."""

    operand: int  # its place in the nest's table
    offset: int  # from its start to where that entry points
    first: int  # its first slot
    size: int
    mode: str


def in_pieces(
    nest: Callable[[int, int, int], None],
    turns: int,
    pieces: int,
    table: slice,
    totals: Sequence[Total],
) -> Step:
    """Run a nest on all cores. The pieces do not depend on their number, so nor do the sums."""
    bounds = [turns * piece // pieces for piece in range(pieces + 1)]
    starts = list(accumulate((total.size + LINE for total in totals), initial=0))
    neutral = np.repeat([NEUTRAL[total.mode] for total in totals], np.diff(starts))
    operands = [total.operand for total in totals]
    distances = [start + total.offset for start, total in zip(starts, totals, strict=False)]
    offsets = 8 * np.add.outer(np.arange(pieces) * starts[-1], np.array(distances, int))

    def step(block: Block) -> None:
        tables = np.tile(block.array[table].view(np.int64), (pieces, 1))
        own = np.tile(neutral, (pieces, 1))
        tables[:, operands] = own.ctypes.data + offsets
        address, size = tables.ctypes.data, tables.strides[0]
        workers.spread(lambda i: nest(address + i * size, bounds[i], bounds[i + 1]), range(pieces))
        with np.errstate(all="ignore"):
            for start, (_, _, first, size, mode) in zip(starts, totals, strict=False):
                combine, whole = np.add if mode == "add" else np.maximum, block.array[first:][:size]
                combine(whole, combine.reduce(own[:, start : start + size]), out=whole)

    return step
