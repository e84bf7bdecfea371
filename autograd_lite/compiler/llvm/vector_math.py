"""exp, log, sin and their kin without branches, so that they run on whole vectors.

LLVM would call the C library lane by lane. Each function here narrows its argument and sums a
short series. Its docstring has the largest error found against mpmath, in units in the last place.
What two functions of one argument have in common, as sin and cos do, LLVM works out once.
"""

# mypy: disable-error-code="no-any-return"

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from math import inf, nan, pi

from . import machine, series
from .writer import FLAG, FLOAT, INT, Register

Rule = Callable[..., Register]
FUNCTIONS: dict[str, Rule] = {}
ONLY_ON_VECTORS: set[str] = set()

# Constants in pieces. All but the last end in zeros, so that whole multiples of them are exact.
_LN2 = tuple(map(float.fromhex, ("0x1.62e42ffp-1", "-0x1.718432a1b0e26p-35")))
_LOG10_2 = tuple(map(float.fromhex, ("0x1.34413509f6p-2", "0x1.9fef311f12b36p-42")))
_HALF_PI = tuple(
    map(float.fromhex, ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2e037073p-69"))
)
_PI_REST = math.sin(pi)  # what the float lacks of π
_ROUNDER = 1.5 * 2**52  # adding this rounds to a whole number, and leaves that in the low bits
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALL, _LARGE = 1e-150, 1e150  # between them, squares keep their digits


def _always(rule: Rule) -> Rule:
    FUNCTIONS[rule.__name__] = rule
    return rule


def _on_vectors(rule: Rule, arity: int | None = None) -> Rule:
    """For a lone number the C library is as quick, since it can branch."""
    name = rule.__name__
    ONLY_ON_VECTORS.add(name)
    FUNCTIONS[name] = lambda *xs: (
        rule(*xs) if xs[0].lanes > 1 else from_c_library(name, *xs[:arity])
    )
    return rule


def from_c_library(name: str, *inputs: Register) -> Register:
    """Any function, lane by lane."""
    f, lanes = inputs[0].f, inputs[0].lanes
    if lanes == 1:
        return f.call(name, *inputs, returns=FLOAT)
    with f.loop(lanes, inputs[:1]) as loop:
        numbers = [f.emit(f"extractelement {x}, {loop.index}") for x in inputs]
        result = f.call(name, *numbers, returns=FLOAT)
        loop.values = [loop.values[0].with_lane(loop.index, result)]
    return loop.values[0]


def _except(rare: Register, result: Register, other: Callable[[], Register]) -> Register:
    """The result, but the other in the lanes that are flagged. That costs nothing if none is."""
    f, lanes = rare.f, rare.lanes
    some = rare if lanes == 1 else f.emit(f"bitcast {rare} to i{lanes}", f"i{lanes}") != 0
    with f.when(f.call("llvm.expect.i1", some, some.like(0), returns=FLAG), [result]) as results:
        results[0] = rare.choose(other(), result)
    return results[0]


def _unless(rare: Register, result: Register, name: str, *inputs: Register) -> Register:
    """The result, but the C library's in the lanes that are flagged."""
    return _except(rare, result, partial(from_c_library, name, *inputs))


# ---- Tools


def _series(x: Register, coefficients: Sequence[float]) -> Register:
    """Σ cₖ·xᵏ. The even and the odd terms go side by side, which halves the wait."""
    square = x * x
    sums = []
    for *lower, highest in (coefficients[1::2], coefficients[2::2]):
        total = x.like(highest)
        for coefficient in reversed(lower):
            total = total.times_plus(square, coefficient)
        sums.append(total)
    return sums[1].times_plus(x, sums[0]).times_plus(x, coefficients[0])


def _odd(x: Register, square: Register, coefficients: Sequence[float]) -> Register:
    """x + x³·P(x²)."""
    return (x * square).times_plus(_series(square, coefficients), x)


def _bits(x: Register) -> Register:
    return x.cast("bitcast", INT)


def _float(bits: Register) -> Register:
    return bits.cast("bitcast", FLOAT)


def _at_most(x: Register, high: float) -> Register:
    return (x > high).choose(high, x)  # which keeps a NaN


def _clamped(x: Register, low: float, high: float) -> Register:
    return _at_most((x < low).choose(low, x), high)


def _signed(size: Register, x: Register) -> Register:
    return size.intrinsic("copysign", x)


def _leading(x: Register, bits: int) -> Register:
    return _float(_bits(x) & -(1 << 53 - bits))


def _excess(a: Register, b: Register, near: Register) -> Register:
    """a·b − near, with the product exact."""
    if "+fma" in machine.HOST.features.split(","):
        return a.intrinsic("fma", b, -near)
    high_a, high_b = _leading(a, 26), _leading(b, 26)
    low_a, low_b = a - high_a, b - high_b
    return high_a * high_b - near + high_a * low_b + low_a * high_b + low_a * low_b


def _sum(large: Register, small: Register) -> tuple[Register, Register]:
    """The sum, and what rounding took from it."""
    total = large + small
    return total, small - (total - large)


def _reduced(x: Register, period: Sequence[float]) -> tuple[Register, Register]:
    """r and k with x = r + k·period. The low bits of the second result are those of k."""
    rounded = x.times_plus(1 / sum(period), _ROUNDER)
    k = rounded - _ROUNDER
    for piece in period:
        x = k.times_plus(-piece, x)
    return x, _bits(rounded)


# ---- Exponentials


def _grown(r: Register) -> Register:
    """eʳ − 1, for |r| up to ½ ln 2."""
    return (r * r).times_plus(_series(r, series.EXP), r)


def _two_to(k: Register) -> Register:
    return _float((k + 1023) << 52)


def _exp_scaled(r: Register, k: Register) -> Register:
    """eʳ·2ᵏ, where 2ᵏ itself may be out of range."""
    half = k >> 1
    scale = _two_to(half)
    return _grown(r).times_plus(scale, scale) * _two_to(k - half)


def _expm1_over(x: Register, power: int) -> Register:
    """(eˣ − 1)/2^power, with all its digits."""
    r, k = _reduced(x, _LN2)
    scale = _two_to(k - power)
    return _grown(r).times_plus(scale, scale - 2.0**-power)


@_always
def exp(x: Register) -> Register:
    """1.0 ulp."""
    return _exp_scaled(*_reduced(_clamped(x, -746, 710), _LN2))


@_on_vectors
def exp2(x: Register) -> Register:
    """1.1 ulp."""
    r, k = _reduced(_clamped(x, -1076, 1025), [1.0])
    return _exp_scaled(r * math.log(2), k)


@_on_vectors
def expm1(x: Register) -> Register:
    """1.9 ulp."""
    return (abs(x) < _SMALL).choose(x, 4 * _expm1_over(_clamped(x, -40, 710), 2))


@_always
def tanh(x: Register) -> Register:
    """2.1 ulp."""
    grown = _expm1_over(2 * _at_most(abs(x), 20), 0)
    return _signed(grown / (grown + 2), x)


@_on_vectors
def sinh(x: Register) -> Register:
    """2.2 ulp."""
    eighth = _expm1_over(_at_most(abs(x), 711), 3)  # eˣ overflows before sinh x does
    size = eighth.times_plus(0.5 / (eighth + 0.125), 4 * eighth)
    return (abs(x) < _SMALL).choose(x, _signed(size, x))


@_on_vectors
def cosh(x: Register) -> Register:
    """1.4 ulp."""
    eighth = _expm1_over(_at_most(abs(x), 711), 3) + 0.125
    return (0.5 / eighth).times_plus(0.125, 4 * eighth)


# ---- Logarithms and powers


def _exponent(x: Register) -> tuple[Register, Register]:
    """The k that puts x/2ᵏ between √½ and √2: as a float, and in the place of an exponent."""
    biased = (_bits(x) + ((1023 << 52) - _ROOT_HALF_BITS)) >> 52
    return _float(biased | 0x433 << 52) - (2**52 + 1023), (biased - 1023) << 52


def _split(x: Register) -> tuple[Register, Register]:
    """k and f with |x| = (1 + f)·2ᵏ."""
    tiny = abs(x) < 2**-1022
    x = abs(x) * tiny.choose(2.0**54, 1.0)
    k, shift = _exponent(x)
    return k - tiny.choose(54.0, 0.0), _float(_bits(x) - shift) - 1


def _log_near_1(
    f: Register, extra: Register | float = 0.0, terms: Sequence[float] = series.LOG
) -> Register:
    """ln(1 + f) + extra. The logarithm is 2 artanh s = f − s·(f − ⅔s² − ⅖s⁴ − …)."""
    s = f / (f + 2)
    return f + s.times_plus((s * s).times_plus(_series(s * s, terms), -f), extra)


def _as_logarithm(x: Register, result: Register) -> Register:
    """The result where x is positive and finite, and elsewhere what every logarithm of x is."""
    floor = x - sys.float_info.max  # below every logarithm, unless x is ∞ or NaN
    result = (result > floor).choose(result, floor)
    return (x <= 0).choose((x == 0).choose(-inf, nan), result)


@_always
def log(x: Register) -> Register:
    """0.8 ulp."""
    k, f = _split(x)
    return _as_logarithm(x, k.times_plus(_LN2[0], _log_near_1(f, k * _LN2[1])))


@_on_vectors
def log2(x: Register) -> Register:
    """1.3 ulp."""
    k, f = _split(x)
    return _as_logarithm(x, _log_near_1(f).times_plus(1 / math.log(2), k))


@_on_vectors
def log10(x: Register) -> Register:
    """1.6 ulp."""
    k, f = _split(x)
    rest = _log_near_1(f).times_plus(math.log10(math.e), k * _LOG10_2[1])
    return _as_logarithm(x, k.times_plus(_LOG10_2[0], rest))


@_always
def log1p(x: Register) -> Register:
    """1.2 ulp."""
    k, shift = _exponent(1 + x)
    scale = 0.25 * _float((1025 << 52) - shift)  # 2⁻ᵏ
    result = k.times_plus(_LN2[0], _log_near_1(x.times_plus(scale, scale - 1), k * _LN2[1]))
    return (x == 0).choose(x, _as_logarithm(1 + x, result))


@_always
def log1p_of_fraction(x: Register) -> Register:
    """1.2 ulp. From 0 to 1, as in softplus, nothing need be narrowed."""
    return _log_near_1(x, terms=series.LOG_WIDE)


@_on_vectors
def asinh(x: Register) -> Register:
    """1.6 ulp."""
    size, root = abs(x), x.times_plus(x, 1).intrinsic("sqrt")
    return _unless(size > _LARGE, _signed(log1p(size + x * x / (1 + root)), x), "asinh", x)


@_on_vectors
def acosh(x: Register) -> Register:
    """1.3 ulp."""
    above = (x < 1).choose(nan, x - 1)
    result = log1p(above + above.times_plus(above, 2 * above).intrinsic("sqrt"))
    return _unless(x > _LARGE, result, "acosh", x)


@_on_vectors
def atanh(x: Register) -> Register:
    """1.6 ulp."""
    return _signed(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


@_on_vectors
def pow(x: Register, y: Register) -> Register:
    """2.7 ulp."""
    (k, f), high = _split(x), log(abs(x))
    # What rounding took from ln |x| = k·ln 2 + f − ½f² + tail. Only the tail is inexact.
    s, half_square = f / (f + 2), 0.5 * f * f
    tail = s * (s * s).times_plus(_series(s * s, series.LOG), half_square)
    low = k.times_plus(_LN2[0], -high) + f - half_square
    low += k.times_plus(_LN2[1], tail) - _excess(0.5 * f, f, half_square)
    product = y * high
    r, k = _reduced(_clamped(product, -746, 710), _LN2)
    rest = (abs(product) < 746).choose(y.times_plus(low, _excess(y, high, product)), 0)
    size = _exp_scaled(r + rest, k)

    def of_negative() -> Register:
        is_whole = y.intrinsic("floor") == y
        is_odd = is_whole & ((0.5 * y).intrinsic("floor") != 0.5 * y)
        return (is_whole | (x == 0) | (x == -inf)).choose(is_odd.choose(-size, size), nan)

    rare = (abs(y * tail) > 0.5) | (product != product)  # for |y| up to 27, the first never holds
    return _unless(rare, _except(_bits(x) < 0, size, of_negative), "pow", x, y)


@_on_vectors
def cbrt(x: Register) -> Register:
    """2.6 ulp."""
    size = abs(x)
    # A float's bits are roughly its logarithm, so a third of them gives 1/∛x to 4 per cent.
    inverse = _float((0x553EF0FF - ((_bits(size) >> 32) * 0x55555556 >> 32)) << 32)
    miss = (size * inverse).times_plus(-(inverse * inverse), 1)
    inverse = (inverse * miss).times_plus(_series(miss, [1 / 3, 2 / 9, 14 / 81, 35 / 243]), inverse)
    root = _leading(size * inverse * inverse, 17)  # whose cube is exact
    cube = root * root * root
    miss = (size - cube) / cube
    root = (root * miss).times_plus(_series(miss, [1 / 3, -1 / 9, 5 / 81]), root)
    rare = (size > _LARGE) | (size < _SMALL) & (x != 0)
    return _unless(rare, (x == 0).choose(x, _signed(root, x)), "cbrt", x)


@_on_vectors
def hypot(a: Register, b: Register) -> Register:
    """1.2 ulp."""
    size = abs(a) + abs(b)
    rare = ~(size < _LARGE) | (size < _SMALL) & (size != 0)
    return _unless(rare, a.times_plus(a, b * b).intrinsic("sqrt"), "hypot", a, b)


@_on_vectors
def fmod(a: Register, b: Register) -> Register:
    """Exact."""
    size, period = abs(a), abs(b)
    turns = (size / period).intrinsic("floor")  # which may be one too many
    product = turns * period
    rest = size - product - _excess(turns, period, product)
    usual = (turns < 2**26) & (period > _SMALL) & (period < _LARGE)
    return _unless(~usual, _signed((rest < 0).choose(rest + period, rest), a), "fmod", a, b)


# ---- Angles


def _sin_and_cos(r: Register) -> tuple[Register, Register]:
    """For |r| up to π/4."""
    square = r * r
    cosine = square.times_plus(square.times_plus(_series(square, series.COS), -0.5), 1)
    return _signed(_odd(r, square, series.SIN), r), cosine


def _group(x: Register, name: str) -> Register:
    r, quarter = _reduced(x, _HALF_PI)
    sine, cosine = _sin_and_cos(r)
    is_turned = (quarter << 63) < 0
    if name == "tan":
        result = is_turned.choose(-cosine, sine) / is_turned.choose(sine, cosine)
    else:
        size = is_turned.choose(*((cosine, sine) if name == "sin" else (sine, cosine)))
        result = _float(_bits(size) ^ (quarter + int(name == "cos")) >> 1 << 63)
    return _unless(abs(x) > 1e5, result, name, x)  # three pieces of π/2 are too few there


def _sin_or_cos(x: Register, name: str) -> Register:
    if x.lanes > 1:
        return _group(x, name)
    near = _sin_and_cos(x)[name == "cos"]
    with x.f.when(abs(x) > pi / 4, [near]) as results:  # a lone number can branch
        results[0] = _group(x, name)
    return results[0]


@_always
def sin(x: Register) -> Register:
    """1.5 ulp."""
    return _sin_or_cos(x, "sin")


@_always
def cos(x: Register) -> Register:
    """1.4 ulp."""
    return _sin_or_cos(x, "cos")


@_on_vectors
def tan(x: Register) -> Register:
    """2.6 ulp."""
    return _group(x, "tan")


def _angle(rise: Register, run: Register) -> Register:
    """arctan(rise/run) for two sizes, measured from the nearest of 0, π/4 and π/2."""
    is_flat, is_steep = rise <= 0.4142 * run, run <= 0.4142 * rise
    above = is_flat.choose(rise, is_steep.choose(-run, rise - run))
    t = above / is_flat.choose(run, is_steep.choose(rise, rise + run))
    share = is_flat.choose(0.0, is_steep.choose(0.5, 0.25))
    return share.times_plus(pi, share.times_plus(_PI_REST, _odd(t, t * t, series.ATAN)))


@_on_vectors
def atan(x: Register) -> Register:
    """2.1 ulp."""
    return _signed(_angle(abs(x), x.like(1)), x)


@_on_vectors
def atan2(y: Register, x: Register) -> Register:
    """2.0 ulp."""
    angle, size = _angle(abs(y), abs(x)), abs(x) + abs(y)
    result = _signed((x < 0).choose(pi - (angle - _PI_REST), angle), y)
    return _unless((size > _LARGE) | (size < _SMALL), result, "atan2", y, x)


def _arc(x: Register) -> tuple[Register, Register]:
    """Whether |x| is below ½, and then arcsin |x|, or else ½ arccos |x|."""
    is_near = abs(x) < 0.5
    square = is_near.choose(x * x, abs(x).times_plus(-0.5, 0.5))
    return is_near, _odd(is_near.choose(abs(x), square.intrinsic("sqrt")), square, series.ASIN)


@_on_vectors
def asin(x: Register) -> Register:
    """2.2 ulp."""
    is_near, arc = _arc(x)
    return _signed(is_near.choose(arc, arc.times_plus(-2, pi / 2) + _PI_REST / 2), x)


@_on_vectors
def acos(x: Register) -> Register:
    """1.2 ulp."""
    is_near, arc = _arc(x)
    return is_near.choose(pi / 2 - _signed(arc, x), (x < 0).choose(pi - 2 * arc, 2 * arc))


# ---- Special functions. `bell` is exp(−x²), which the derivatives need as well.


@_always
def erf(x: Register, bell: Register) -> Register:
    """1.9 ulp."""
    near, size = x.times_plus(_series(x * x, series.ERF), x), _at_most(abs(x), 6)
    far = bell.times_plus(-_series(size, series.ERF_ABOVE) / _series(size, series.ERF_BELOW), 1)
    return (size < 0.5).choose(near, _signed(far, x))


@partial(_on_vectors, arity=1)
def erfc(x: Register, bell: Register) -> Register:
    """3.6 ulp."""
    size = _at_most(abs(x), 27.5)
    rest, rough = _series(size / (size + 4) - 0.5, series.ERFC), bell / (1 + 2 * size)
    rest = _excess(size, size, size * size).times_plus(-1 - rest, rest)  # x² was rounded
    tail = rough.times_plus(rest, rough)
    return (x < 0).choose(2 - tail, tail)


@_on_vectors
def lgamma(x: Register) -> Register:
    """4.0 ulp."""
    logarithm, is_small, inverse = log(x), x < 1, 1 / x
    z = is_small.choose(x, _at_most(x, 8) - 1)  # below 1, Γ(x) is Γ(1 + x)/x
    ratio = _series(z, series.GAMMA_ABOVE) / _series(z, series.GAMMA_BELOW)
    ratio = ratio.times_plus(7 - z, math.log(5040) / 42)
    near = (z * (z - 1)).times_plus(ratio, is_small.choose(-logarithm, 0))
    rest = inverse.times_plus(
        _series(inverse * inverse, series.STIRLING), math.log(2 * pi / math.e) / 2
    )
    far = (x - 0.5).times_plus(logarithm - 1, rest)
    return _unless(x < 0, (x < 8).choose(near, far), "lgamma", x)
