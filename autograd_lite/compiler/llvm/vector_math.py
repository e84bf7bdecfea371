"""exp, log, sin and their kin without branches, so that they run on whole vectors.

LLVM would call the C library lane by lane. Each function here narrows its argument and sums a
short series. Its docstring has the largest error found against mpmath, in units in the last place.
"""

import math
from collections.abc import Callable, Sequence

from .writer import FLOAT, INT, Register

# Constants in pieces. All but the last end in zeros, so that whole multiples of them are exact.
_LN2 = tuple(map(float.fromhex, ("0x1.62e42ffp-1", "-0x1.718432a1b0e26p-35")))
_HALF_PI = tuple(
    map(float.fromhex, ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2e037073p-69"))
)
_ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number, and leaves that in the low bits
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
# From tests/compiler/fit_erf.py, which says what each one fits.
_ERF_NEAR = (
    0.12837916709551256, -0.37612638903183554, 0.11283791670930918,
    -0.026866170634466037, 0.005223977395839958, -0.0008548299584323641,
    0.00012053417612296576, -1.4847803036187477e-05, 1.4744793861166007e-06,
)  # fmt: skip
_ERF_ABOVE = (
    0.9999999992978138, 1.2605521649905271, 0.7994321736626565,
    0.28873694946321604, 0.05906432495732695, 0.005477361975629898,
    3.749098682007695e-08,
)  # fmt: skip
_ERF_BELOW = (
    1.0, 2.3889313209955905, 2.4950525895421305,
    1.467423395662135, 0.5169031453041797, 0.10465952327932958,
    0.009710376330963184,
)  # fmt: skip


def _series(x: Register, coefficients: Sequence[float]) -> Register:
    """Σ cₖ·xᵏ, by Horner's scheme."""
    *lower, highest = coefficients
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = total.times_plus(x, coefficient)
    return total


def _reduced(x: Register, period: Sequence[float]) -> tuple[Register, Register]:
    """r and k with x = r + k·period. The low bits of the second result are those of k."""
    rounded = x.times_plus(1 / sum(period), _ROUNDER)
    k = rounded - _ROUNDER
    for piece in period:
        x = k.times_plus(-piece, x)
    return x, rounded.cast("bitcast", INT)


def _clamped(x: Register, low: float, high: float) -> Register:
    x = (x < low).choose(low, x)
    return (x > high).choose(high, x)  # type: ignore[no-any-return]


def _exp_parts(x: Register) -> tuple[Register, Register]:
    """m and k with eˣ = (1 + m)·2ᵏ."""
    r, k = _reduced(x, _LN2)
    return (r * r).times_plus(_series(r, [1 / math.factorial(n) for n in range(2, 14)]), r), k


def _two_to(k: Register) -> Register:
    return ((k + 1023) << 52).cast("bitcast", FLOAT)  # type: ignore[no-any-return]


def exp(x: Register) -> Register:
    """1.0 ulp."""
    m, k = _exp_parts(_clamped(x, -746, 710))
    half = k >> 1  # 2ᵏ itself may be out of range
    return (1 + m) * _two_to(half) * _two_to(k - half)  # type: ignore[no-any-return]


def tanh(x: Register) -> Register:
    """2.4 ulp."""
    size = abs(x)
    m, k = _exp_parts(2 * (size > 20).choose(20, size))
    scale = _two_to(k)
    grown = m.times_plus(scale, scale - 1)  # e²ˣ − 1, with all its digits
    return (grown / (grown + 2)).intrinsic("copysign", x)  # type: ignore[no-any-return]


def erf(x: Register, bell: Register) -> Register:
    """2.0 ulp. `bell` is exp(−x²), which the derivative needs as well."""
    near = x.times_plus(_series(x * x, _ERF_NEAR), x)
    size = abs(x)
    size = (size > 6).choose(6, size)
    far = bell.times_plus(-_series(size, _ERF_ABOVE) / _series(size, _ERF_BELOW), 1)
    return (size < 0.5).choose(near, far.intrinsic("copysign", x))  # type: ignore[no-any-return]


def log(x: Register) -> Register:
    """0.8 ulp."""
    tiny = x < 2**-1022
    bits = tiny.choose(x * 2**54, x).cast("bitcast", INT)
    # x = (1 + f)·2ᵏ, with 1 + f between √½ and √2.
    biased = (bits + (1023 << 52) - _ROOT_HALF_BITS) >> 52
    f = (bits - ((biased - 1023) << 52)).cast("bitcast", FLOAT) - 1
    k = (biased | 0x433 << 52).cast("bitcast", FLOAT) - tiny.choose(2**52 + 1077, 2**52 + 1023)
    # ln(1 + f) = 2 artanh s = f − s·(f − ⅔s² − ⅖s⁴ − …)
    s = f / (f + 2)
    square = s * s
    tail = square.times_plus(_series(square, [2 / n for n in range(3, 23, 2)]), -f)
    result = k.times_plus(_LN2[0], f + s.times_plus(tail, k * _LN2[1]))
    outside = (x == 0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(result, outside)  # type: ignore[no-any-return]


def log1p(x: Register) -> Register:
    """1.4 ulp."""
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return (x == 0).choose(x, log(rounded) + (lost == lost).choose(lost, 0))  # type: ignore[no-any-return]


def _near_zero(x: Register, name: str) -> Register:
    """sin or cos, for |x| up to π/4."""
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(17)]
    return _series(x * x, terms[::2]) if name == "cos" else x * _series(x * x, terms[1::2])


def _wave(x: Register, name: str) -> Register:
    r, quarter = _reduced(x, _HALF_PI)
    quarter = quarter + 1 if name == "cos" else quarter
    result = ((quarter & 1) == 0).choose(_near_zero(r, "sin"), _near_zero(r, "cos"))
    result *= ((quarter & 2) == 0).choose(1.0, -1.0)
    far = abs(x) > 1e5  # three pieces of π/2 are too few there
    flags = far if x.lanes == 1 else x.f.emit(f"bitcast {far} to i{x.lanes}", f"i{x.lanes}") != 0
    with x.f.when(flags, [result]) as results:
        results[0] = far.choose(from_c_library(name, x), result)
    return results[0]


def _sin_or_cos(x: Register, name: str) -> Register:
    if x.lanes > 1:
        return _wave(x, name)
    with x.f.when(
        abs(x) > math.pi / 4, [_near_zero(x, name)]
    ) as results:  # a lone number can branch
        results[0] = _wave(x, name)
    return results[0]


def sin(x: Register) -> Register:
    """2.1 ulp."""
    return _sin_or_cos(x, "sin")


def cos(x: Register) -> Register:
    """2.3 ulp."""
    return _sin_or_cos(x, "cos")


def from_c_library(name: str, *inputs: Register) -> Register:
    """Any other function, lane by lane."""
    f, lanes = inputs[0].f, inputs[0].lanes
    if lanes == 1:
        return f.call(name, *inputs, returns=FLOAT)
    with f.loop(lanes, inputs[:1]) as loop:
        numbers = [f.emit(f"extractelement {x}, {loop.index}") for x in inputs]
        result = f.call(name, *numbers, returns=FLOAT)
        loop.values = [loop.values[0].with_lane(loop.index, result)]
    return loop.values[0]


FUNCTIONS: dict[str, Callable[..., Register]] = {
    function.__name__: function for function in (exp, log, log1p, tanh, erf, sin, cos)
}
