"""Running the compiled steps of `fit`."""

from collections.abc import Sequence

import numpy as np

from ..llvm import machine
from ..llvm.trainer import Trainer
from .executable import Filler, Runner
from .memory import Array, Pool, aligned


class Steps:
    def __init__(self, trainer: Trainer, batch: int) -> None:
        code, rows = machine.compile_unit(trainer.unit, trainer.is_unrolled), trainer.rows[0]
        self._batch, self._size, self._memory_size = batch, trainer.size, trainer.memory_size
        self._fill = Filler(trainer.constants.keys)
        self._places = np.add.outer(trainer.starts, trainer.addresses)
        self._work, self._grads = Pool(trainer.work_size), Pool(trainer.size + 1)
        self._train, self._update = (
            code.function(trainer.train, 7, 5),
            code.function(trainer.update, 3),
        )
        self._shuffle = code.function(trainer.shuffle, 1, 3)
        self.is_spread = trainer.is_spread  # such steps go one at a time
        function = code.function(rows.name, 5, 3)
        self._rows = Runner(
            function, rows.tile, rows.cost // 4 + 1, rows.work_size, trainer.size + 1
        )

    def pack(self, shared: Sequence[float], state: Sequence[Sequence[float]]) -> Array:
        """The memory for these inputs, the parameters first, and this state of the optimiser."""
        memory = np.zeros(self._memory_size)
        self._fill(memory, shared)
        for places, numbers in zip(self._places[1:], state, strict=True):
            memory[places] = numbers
        return memory

    def unpack(self, memory: Array) -> Array:
        """Return a row for the parameters, and then one for each part of the optimiser's state."""
        return memory[self._places]

    def take(
        self,
        before: Array,
        tables: Array,
        rows: int,
        settings: Sequence[float],
        position: tuple[int, int, int],
        count: int,
    ) -> tuple[Array, list[float]] | None:
        """Take `count` steps. Return the memory and each epoch's loss, or None if not finite.

        `position` is the seed (−1 keeps the rows in order), the epoch and the batch. What stops
        being finite stays so, which makes one look at the end enough.
        """
        (seed, epoch, batch), size = position, self._batch
        memory, order = aligned(len(before)), np.arange(rows, dtype=np.int64)
        memory[:], given = before, np.array(settings, float)
        losses = np.zeros((batch + count - 1) // -(-rows // size) + 1)
        grads, work = self._grads.take(), self._work.take()
        if self.is_spread:
            if seed >= 0:
                self._shuffle(order.ctypes.data, rows, seed, epoch)
            some = range(rows)[batch * size :][:size]
            grads.array[:] = self._rows(
                memory.ctypes.data, tables.ctypes.data, some, order.ctypes.data
            )
            given[1], losses[0] = 1 / len(some), grads.array[self._size]
            self._update(memory.ctypes.data, grads.address, given.ctypes.data)
        else:
            arrays = (x.ctypes.data for x in (memory, tables, order, given, losses))
            self._train(
                grads.address, work.address, *arrays, rows, seed, epoch, batch * size, count
            )
        self._grads.give_back(grads)
        self._work.give_back(work)
        finite = np.isfinite(losses).all() and np.isfinite(self.unpack(memory)).all()
        return (memory, losses.tolist()) if finite else None
