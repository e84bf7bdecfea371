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
# ln(erfc x)/x on [0, 6], from tests/compiler/fit_erf.py.
_ERFC = (
    -1.1283791670955126, -0.6366197723675924, -0.10277260330122745,
    0.01912844699099992, 0.00020919488002677297, -0.001696207866949865,
    0.0005901334143454363, -2.590794397034596e-05, -6.4411678660865e-05,
    2.955880767189241e-05, -3.1448761594750412e-06, -3.1613658721753496e-06,
    2.0628056581117355e-06, -5.889492656380448e-07, 2.2126977623594973e-08,
    6.101920555998714e-08, -3.289427994362597e-08, 1.0296810520589212e-08,
    -2.2563900929602173e-09, 3.588238143710661e-10, -4.092780255233699e-11,
    3.1898156166682945e-12, -1.525214124913824e-13, 3.3788897879308774e-15,
)  # fmt: skip


def _series(x: Register, coefficients: Sequence[float]) -> Register:
    """Σ cₖ·xᵏ. The even and the odd terms run side by side, which halves the wait."""
    square, halves = x * x, []
    for *lower, highest in (coefficients[1::2], coefficients[2::2]):
        total = x.like(highest)
        for coefficient in reversed(lower):
            total = total.times_plus(square, coefficient)
        halves.append(total)
    return halves[1].times_plus(x, halves[0]).times_plus(x, coefficients[0])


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


def _small_expm1(x: Register) -> Register:
    """eˣ − 1 for |x| below 700."""
    m, k = _exp_parts(x)
    scale = _two_to(k)
    return m.times_plus(scale, scale - 1)


def tanh(x: Register) -> Register:
    """2.5 ulp."""
    size = abs(x)
    grown = _small_expm1(2 * (size > 20).choose(20, size))
    return (grown / (grown + 2)).intrinsic("copysign", x)  # type: ignore[no-any-return]


def erf(x: Register) -> Register:
    """2.0 ulp."""
    size = abs(x)
    size = (size > 6).choose(6, size)
    return _small_expm1(size * _series(size, _ERFC)).intrinsic("copysign", x)


def log(x: Register) -> Register:
    """1.0 ulp."""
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
    """1.5 ulp."""
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return (x == 0).choose(x, log(rounded) + (lost == lost).choose(lost, 0))  # type: ignore[no-any-return]


def _wave(x: Register, name: str) -> Register:
    r, quarter = _reduced(x, _HALF_PI)
    square, terms = r * r, [(-1) ** (n // 2) / math.factorial(n) for n in range(18)]
    sine = (r * square).times_plus(_series(square, terms[3::2]), r)
    cosine = _series(square, terms[::2])
    quarter = quarter + 1 if name == "cos" else quarter
    result = ((quarter & 1) == 0).choose(sine, cosine)
    result = (result.cast("bitcast", INT) ^ (quarter >> 1 << 63)).cast("bitcast", FLOAT)
    far = abs(x) > 1e5  # three pieces of π/2 are too few there
    flags = far if x.lanes == 1 else x.f.emit(f"bitcast {far} to i{x.lanes}", f"i{x.lanes}") != 0
    with x.f.when(flags, [result]) as results:
        results[0] = far.choose(from_c_library(name, x), result)
    return results[0]


def sin(x: Register) -> Register:
    """2.0 ulp."""
    return (x == 0).choose(x, _wave(x, "sin"))  # type: ignore[no-any-return]


def cos(x: Register) -> Register:
    """2.0 ulp."""
    return _wave(x, "cos")


def from_c_library(name: str, *inputs: Register) -> Register:
    """Any other function, lane by lane."""
    f, lanes = inputs[0].f, inputs[0].lanes
    if lanes == 1:
        return f.call(name, *inputs, returns=FLOAT)
    with f.loop(lanes, inputs[:1]) as loop:
        numbers = [f.emit(f"extractelement {x}, {loop.index}") for x in inputs]
        result = f.call(name, *numbers, returns=FLOAT)
        loop.values = [
            f.emit(f"insertelement {loop.values[0]}, {result}, {loop.index}", FLOAT, lanes)
        ]
    return loop.values[0]


FUNCTIONS: dict[str, Callable[[Register], Register]] = {
    function.__name__: function for function in (exp, log, log1p, tanh, erf, sin, cos)
}
