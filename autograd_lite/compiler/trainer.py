"""Training in machine code: the loop around `gradient` and `update`, and running it.

The loss, the optimiser's rule and the shuffle's random numbers all come in as Python functions,
and are traced. One array, `memory`, holds the shared array and then the optimiser's state.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import kernels, machine, workers
from .gradient import Gradient
from .memory import LINE, Array, aligned
from .team import BOARD, Team
from .update import Update
from .writer import FLOAT, INT, POINTER, Function, Register

PIECE = 2**24  # operations; a batch of several such pieces is spread over the cores
MOST_PIECES = 32
_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}


class Trainer:
    def __init__(
        self, gradient: Gradient, update: Update, random_below: Callable[[Any, Any], Any]
    ) -> None:
        self._gradient, self._batch_size, self._size = gradient, gradient.batch_size, gradient.size
        # Where the parameters start in memory, and each part of the state.
        first = gradient.shared_size + -gradient.shared_size % LINE
        self._starts = [0, *(first + i * self._size for i in range(update.states))]
        self._places = np.add.outer(self._starts, gradient.addresses)
        self._memory_size = first + update.states * self._size

        rows = max(PIECE // gradient.operations, self._batch_size // MOST_PIECES)
        self._piece_rows = (rows // gradient.tile + 2) * gradient.tile
        self.is_spread = self._batch_size >= 2 * self._piece_rows  # such steps go one at a time
        team = Team(wanted=not self.is_spread)
        own = [*gradient.functions(team), self._write_update(update, team)]
        own += [_write_shuffle(random_below), self._write_train()]
        self._code = machine.compile_functions([*team.functions(), *own])
        self._helpers = range(1, team.size if team.parts else 1)

    def _write_update(self, update: Update, team: Team) -> Function:
        """update(work, memory, grads, settings). The first setting is the step's number."""

        def write(
            start: int, lines: int, memory: Register, grads: Register, settings: Register
        ) -> None:
            blocks: Any = kernels.blocks(memory.f, lines * LINE, machine.HOST.lanes)
            if self._gradient.unrolled:
                blocks = ((i, 1) for i in range(len(self._gradient.addresses)))
            places = [memory.at(first + start * LINE) for first in self._starts]
            update.write(places, grads.at(start * LINE), settings, blocks)

        f = Function("update", *[POINTER] * 4)
        work, *pointers = f.arguments
        if team.parts:  # each core keeps to the weights that it has in its cache
            team.share(work, pointers, self._size // LINE, write)
        else:
            write(0, self._size // LINE, *pointers)
        f.finish()
        return f

    def _write_train(self) -> Function:
        """Take `count` steps from a given row and epoch on, and total each epoch's losses."""
        f, batch = Function("train", *[POINTER] * 8, *[INT] * 5), self._batch_size
        grads, work, memory, X, y, order, settings, totals, *numbers = f.arguments
        rows, seed, first_epoch, first_row, count = numbers
        with f.loop(count, [f.index(0), first_row]) as loop:
            epoch, start = loop.values
            with f.when((seed >= 0) & ((start == 0) | (loop.index == 0))):
                f.call("shuffle", order, rows, seed, first_epoch + epoch)
            last = start + batch >= rows
            end = last.choose(rows, start + batch)
            weight = 1 / (end - start).cast("sitofp", FLOAT)
            f.call("gradient", grads, work, memory, X, y, order, start, end, weight)
            totals.store(epoch, totals.load(epoch) + grads.load(self._size))
            f.call("update", work, memory, grads, settings)
            settings.store(0, settings.load() + 1)
            loop.values = [last.choose(epoch + 1, epoch), last.choose(0, end)]
        f.finish()
        return f

    # ---- Running it

    def pack(self, state: Sequence[Sequence[float]]) -> Array:
        """The memory for the parameters as they are now, and this state of the optimiser."""
        memory = np.zeros(self._memory_size)
        memory[: self._gradient.shared_size] = self._gradient.shared()
        for places, numbers in zip(self._places[1:], state, strict=True):
            memory[places] = numbers
        return memory

    def unpack(self, memory: Array) -> Array:
        """A row for the parameters, then one for each part of the state."""
        return memory[self._places]

    def steps(
        self,
        before: Array,
        tables: Sequence[Array],
        settings: Sequence[float],
        position: tuple[int, int, int],
        count: int,
    ) -> tuple[Array, list[float]] | None:
        """The memory after `count` steps and each epoch's summed loss, or None if not all finite.

        `position` is the seed (−1 keeps the rows in order), the epoch and the batch. What stops
        being finite stays so, which makes one look at the end enough.
        """
        (seed, epoch, batch), rows, size = position, len(tables[0]), self._batch_size
        memory, order = aligned(len(before)), np.arange(rows, dtype=np.int64)
        memory[:], given = before, np.array(settings, float)
        totals = np.zeros((batch + count - 1) // -(-rows // size) + 1)
        grads, board = aligned(self._size + 1), aligned(BOARD + self._gradient.work_size)
        work = board[BOARD:]
        if self.is_spread:
            if seed >= 0:
                self._call("shuffle", order, rows, seed, epoch)
            self._spread(grads, [memory, *tables, order], range(rows)[batch * size :][:size])
            self._call("update", work, memory, grads, given)
            totals[0] = grads[self._size]
        else:
            helpers = [functools.partial(self._call, "help", board, i) for i in self._helpers]
            with workers.alongside(helpers, stop=lambda: board[:1].view(np.int64).fill(-1)):
                arrays = grads, work, memory, *tables, order, given, totals
                self._call("train", *arrays, rows, seed, epoch, batch * size, count)
        finite = np.isfinite(totals).all() and np.isfinite(self.unpack(memory)).all()
        return (memory, totals.tolist()) if finite else None

    def _spread(self, grads: Array, arrays: list[Array], batch: range) -> None:
        # The pieces do not depend on the number of cores, and so neither does their sum.
        parts = {start: aligned(len(grads)) for start in batch[:: self._piece_rows]}

        def one(start: int) -> None:
            work, end = aligned(self._gradient.work_size), min(start + self._piece_rows, batch.stop)
            self._call("gradient", parts[start], work, *arrays, start, end, 1 / len(batch))

        workers.spread(one, list(parts))
        with np.errstate(all="ignore"):
            grads[:] = sum(parts.values())

    def _call(self, name: str, *arguments: Any) -> None:
        kinds = [_C_TYPES.get(type(x), ctypes.c_void_p) for x in arguments]
        function = ctypes.CFUNCTYPE(None, *kinds)(self._code.address(name))
        function(*(x if type(x) in _C_TYPES else x.ctypes.data for x in arguments))


def _write_shuffle(random_below: Callable[[Any, Any], Any]) -> Function:
    """shuffle(order, rows, seed, epoch), which gives the order of the eager engine."""
    f = Function("shuffle", POINTER, INT, INT, INT)
    order, rows, seed, epoch = f.arguments
    with f.loop(rows) as loop:
        i = loop.index
        j = random_below(i + 1, seed + epoch * rows + i)
        order.store(i, order.load(j, element=INT))
        order.store(j, i)
    f.finish()
    return f
