"""Arrays for machine code to work in and to fill."""

import math
import os
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
ROOT = Path("/")  # of the file system
LINE = 8  # floats in a cache line, and in the widest vector
FEWEST_LENT = 2**14  # floats; a smaller result costs little to allocate or to copy
KEPT = 2**23  # floats; a larger array to work in is not kept between calls


def _room() -> float:
    """Return the bytes that one array may take. The system would grant more, then kill us."""
    if not hasattr(os, "sysconf"):
        return math.inf
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 0.75 * min([physical, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control groups, and of all the groups above."""
    with suppress(OSError):  # only Linux has them
        for line in (ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount = ROOT / "sys/fs/cgroup" / controllers  # version 2 names no controllers
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in own, *own.parents:  # a container sees its own group as the root
                with suppress(OSError, ValueError):  # no limit is written "max"
                    yield int((mount / folder / name).read_text())


def aligned(size: int) -> Array:
    """An array of zeros that starts on a cache line, so that no whole vector straddles two."""
    if size > KEPT and 8 * size > (room := _room()):
        raise MemoryError(
            f"This would take {8 * size / 1e9:,.1f} GB of memory, and there is room for "
            f"{room / 1e9:,.1f}. The gradient of a scan keeps its carry for every step. Take fewer "
            "steps, carry less, or put a scan inside a scan, which keeps only one inner run."
        )
    array = np.zeros(size + LINE)
    return array[-array.ctypes.data // 8 % LINE :][:size]


class Block:
    def __init__(self, size: int) -> None:
        self.array, self.is_used = aligned(size), False
        self.address: int = self.array.ctypes.data


class Pool:
    """Blocks of memory to work in: one for each call that is running.

    They are used again, since the system takes longer to provide fresh pages than most functions
    take to fill them.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._spare: list[Block] = []

    def take(self) -> Block:
        try:
            return self._spare.pop()
        except IndexError:
            return Block(self.size)

    def give_back(self, block: Block) -> None:
        if self.size <= KEPT:
            self._spare.append(block)

    def lend(self, block: Block) -> Array:
        """Return the block's array for a result to lie in. It comes back once that is dropped."""
        array = np.frombuffer(block.array.data)  # every view that the user takes keeps this alive
        weakref.finalize(array, self._take_back, block)
        return array

    def _take_back(self, block: Block) -> None:
        if not self._spare:  # the user may drop a thousand results at once
            self.give_back(block)


class Recycler:
    """Hands out arrays for the results of `vmap`, and uses their memory again."""

    def __init__(self) -> None:
        self._pools: dict[int, Pool] = {}  # for each result

    def empty(self, result: int, shape: tuple[int, ...]) -> Array:
        if (size := math.prod(shape)) < FEWEST_LENT:
            return np.empty(shape)
        if (pool := self._pools.get(result)) is None or pool.size != size:
            pool = self._pools[result] = Pool(size)
        return pool.lend(pool.take()).reshape(shape)
