"""Arrays for machine code to work in and to fill."""

import math
import weakref
from typing import Any

import numpy as np

Array = Any
LINE = 8  # floats in a cache line, and in the widest vector
RECYCLED = range(2**14, 2**23)  # floats; a smaller array costs little, a larger one is not kept


def aligned(size: int) -> Array:
    """An array of zeros that starts on a cache line, so that no whole vector straddles two."""
    array = np.zeros(size + LINE)
    return array[-array.ctypes.data // 8 % LINE :][:size]


class Recycler:
    """Hands out arrays for results, and uses their memory again once the user has dropped them.

    The system takes longer to provide fresh pages than most functions take to fill them.
    """

    def __init__(self) -> None:
        self._spare: dict[int, Array] = {}  # at most one for each result

    def empty(self, result: int, shape: tuple[int, ...]) -> Array:
        if (size := math.prod(shape)) not in RECYCLED:
            return np.empty(shape) if size < RECYCLED.start else aligned(size).reshape(shape)
        memory = self._spare.pop(result, None)
        if memory is None or len(memory) != size:
            memory = aligned(size)
        array = np.frombuffer(memory.data)  # every view that the user takes keeps this one alive
        weakref.finalize(array, self._spare.__setitem__, result, memory)
        return array.reshape(shape)
