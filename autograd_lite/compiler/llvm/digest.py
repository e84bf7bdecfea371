"""A fingerprint of an array, to tell whether it has changed without keeping a copy of it."""

import functools
from typing import Any

import numpy as np

from . import machine
from .writer import INT, POINTER, Unit

SMALL = 2**14  # bytes; up to here the bytes themselves are quicker
LANES = 16
_ODD = 0x1E3779B97F4A7C15


@functools.cache
def _mixer() -> Any:
    """mix(words, sums, vectors). Each word is mixed with a key for its place, so order counts."""
    unit = Unit()
    f = unit.function("mix", POINTER, POINTER, INT, noalias=True)
    words, sums, count = f.arguments
    with f.loop(count, [f.constant(0, INT, LANES), f.lane_numbers(LANES) * _ODD + _ODD]) as loop:
        total, key = loop.values
        word = words.load(loop.index * LANES, LANES, INT)
        mixed = word ^ key
        loop.values = [total + word + (mixed & 0xFFFFFFFF) * (mixed >> 32), key + _ODD]
    sums.store(0, loop.values[0])
    name = unit.finish(f)
    return machine.compile_unit(unit).function(name, 2, 1)


def digest(array: Any) -> bytes:
    if array.nbytes <= SMALL or array.dtype.hasobject:
        return array.tobytes()  # type: ignore[no-any-return]
    data = np.require(array.T if array.flags.f_contiguous else array, requirements="C")
    vectors, sums = data.nbytes // (8 * LANES), np.empty(LANES, np.int64)
    _mixer()(data.ctypes.data, sums.ctypes.data, vectors)
    return sums.tobytes() + bytes(data.reshape(-1).view(np.uint8)[vectors * 8 * LANES :])
