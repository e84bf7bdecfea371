"""The rest of the table: what NumPy code and statistics need, beyond the calculus in `rules`.

A value is a function of the C library, named by `machine`, or else is written with `select`.
Both sides of a `select` are worked out, so each first moves its input to where it cannot raise.
Where the textbook's derivative would cancel when differentiated, it has an entry of its own.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import zip_longest
from math import inf, nan, pi
from operator import index
from typing import Any, cast

from ..rules import divide, exp, log, select, sigmoid, sign, sqrt, total
from .elementary import erf, log1p, maximum, minimum, one_minus_square, tan
from .operation import Operand, Operation, Scalar, SomeScalar, define, public

LN2, LN10, ROOT_2PI = math.log(2), math.log(10), math.sqrt(2 * pi)


def polynomial(coefficients: Sequence[float], x: SomeScalar) -> SomeScalar:
    """Horner's rule. The constant term comes first."""
    result: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return cast(SomeScalar, result)


def _combined(*terms: tuple[float, int, Sequence[float]]) -> list[float]:
    """The polynomial Σ c·xⁿ·p(x), for each (c, n, p)."""
    shifted = ([0.0] * n + [c * a for a in p] for c, n, p in terms)
    return list(map(math.fsum, zip_longest(*shifted, fillvalue=0.0)))


def _written(op: Operation, number: float, formula: Operand) -> object:
    """`op` of a number, left unevaluated for use beside `formula`: ln 2, not 0.6931."""
    return formula.record(op, (number,))


# ---- Logarithms, roots and inverse hyperbolic functions

log2 = public(
    "log2",
    math.log2,
    lambda x, out: (divide(1 / LN2, x),),
    shown=lambda x, out: (1 / (x * _written(log, 2.0, x)),),
    notation="log₂",
    machine="log2",
)
log10 = public(
    "log10",
    math.log10,
    lambda x, out: (divide(1 / LN10, x),),
    shown=lambda x, out: (1 / (x * _written(log, 10.0, x)),),
    notation="log₁₀",
    machine="log10",
)
exp2 = public(
    "exp2",
    math.exp2,
    lambda x, out: (LN2 * out,),
    shown=lambda x, out: (out * _written(log, 2.0, x),),
    notation=lambda x: 2**x,
    machine="exp2",
)
cbrt = public(
    "cbrt",
    math.cbrt,
    lambda x, out: (divide(1 / 3, out * out),),
    shown=lambda x, out: (1 / (3 * out**2),),
    machine="cbrt",
)


def _over_length(x: Scalar, length: Scalar) -> Scalar:
    return x / select(
        length == 0, inf, length
    )  # the origin is a kink with derivative 0, as for abs


def _cosine_partials(a: Scalar, b: Scalar, out: Scalar) -> tuple[Scalar, Scalar]:
    sine = _cosine(b, a)
    turn = divide(sine, hypot(a, b))  # NaN at the origin, which has no second derivative
    return sine * turn, -out * turn


_cosine: Operation = define(
    "hypot_slope",
    lambda a, b: _over_length(a, hypot(a, b)),
    _cosine_partials,
    arity=2,
    notation=lambda a, b: a / hypot(a, b),
)
hypot: Operation = public(
    "hypot",
    math.hypot,
    lambda a, b, out: (_cosine(a, b), _cosine(b, a)),
    arity=2,
    shown=lambda a, b, out: (select(out == 0, 0.0, a / out), select(out == 0, 0.0, b / out)),
    machine="hypot",
)
asinh = public(
    "asinh",
    math.asinh,
    lambda x, out: (1 / hypot(x, 1.0),),
    shown=lambda x, out: (1 / sqrt(x**2 + 1),),
    notation="arsinh",
    machine="asinh",
    numpy="arcsinh",
)
acosh = public(
    "acosh",
    math.acosh,
    lambda x, out: (divide(1.0, sqrt(x - 1) * sqrt(x + 1)),),
    shown=lambda x, out: (1 / sqrt(x**2 - 1),),
    notation="arcosh",
    machine="acosh",
    numpy="arccosh",
)
atanh = public(
    "atanh",
    math.atanh,
    lambda x, out: (divide(1.0, one_minus_square(x)),),
    shown=lambda x, out: (1 / (1 - x**2),),
    notation="artanh",
    machine="atanh",
    numpy="arctanh",
)


def _gap(a: Scalar, b: Scalar) -> Scalar:
    """a − b, where equal infinities are 0 apart."""
    return select((a == b) & (abs(a) == inf), 0.0, a - b)


logaddexp = public(
    "logaddexp",
    lambda a, b: maximum(a, b) + log1p(exp(-abs(_gap(a, b)))),
    lambda a, b, out: (sigmoid(_gap(a, b)), sigmoid(_gap(b, a))),
    arity=2,
    shown=lambda a, b, out: (sigmoid(a - b), sigmoid(b - a)),
)


def _log_never_raising(y: Scalar) -> Scalar:
    return select(y == 0, -inf, log(select(y > 0, y, nan)))


xlogy = public(
    "xlogy",
    lambda x, y: x * log(select((x == 0) & (y == y), 1.0, y)),
    lambda x, y, out: (_log_never_raising(y), divide(x, select((x == 0) & (y == 0), 1.0, y))),
    arity=2,
    shown=lambda x, y, out: (log(y), select((x == 0) & (y == 0), 0.0, x / y)),
    factor=lambda inputs, i: (1.0, inputs[0])[i],
)
logit = define(
    "logit",
    lambda p: select(p < 0.25, log(p / (1 - p)), 2 * atanh(2 * maximum(p, 0.25) - 1)),
    lambda p, out: (divide(1.0, p * (1 - p)),),
)

# ---- Steps, remainders and bounds. A step has derivative 0, also where it jumps.


def _step(name: str, to_int: Callable[[float], int], add: Callable[..., Operation]) -> Operation:
    return add(
        name,
        lambda x: math.copysign(to_int(x), x) if math.isfinite(x) else x,
        lambda x, out: (select(x == x, 0.0, nan),),
        gate=True,
        machine=name,
    )


floor, ceil = _step("floor", math.floor, public), _step("ceil", math.ceil, public)
trunc, rint = _step("trunc", math.trunc, define), _step("rint", round, define)


MOST_DIGITS = 22  # a float holds no higher power of 10 exactly


def _round(x: Scalar, digits: Scalar) -> Scalar:
    """As Python's, which rounds the exact number."""
    scale, finer = 10.0 ** minimum(abs(digits), MOST_DIGITS), digits > 0
    scaled = select(finer, x * scale, x / scale)
    # Scaling may itself round to a half. What it dropped then decides the way.
    dropped = select(finer, _excess(x, scale, scaled), -_excess(scaled, scale, x))
    whole = rint(scaled + select(abs(scaled - rint(scaled)) == 0.5, 0.5 * sign(dropped), 0.0))
    return select(abs(scaled) < 2.0**53, select(finer, whole / scale, whole * scale), x)


def _excess(a: Scalar, b: Scalar, near: Scalar) -> Scalar:
    """a·b − near, with the product exact: Dekker's way, from halves of 26 bits."""
    big_a, big_b = a * 2.0**27 + a, b * 2.0**27 + b
    high_a, high_b = big_a - (big_a - a), big_b - (big_b - b)
    low_a, low_b = a - high_a, b - high_b
    return high_a * high_b - near + high_a * low_b + low_a * high_b + low_a * low_b


def _flat(a: Scalar, b: Scalar, out: Scalar) -> tuple[Scalar, Scalar]:
    return (select(out == out, 0.0, nan),) * 2


round_to = define("round", _round, _flat, arity=2, gate=True)


def rounded(x: Operand, digits: int | None) -> Operand:
    if digits is None:
        return rint(x)
    if abs(index(digits)) > MOST_DIGITS:
        raise ValueError(f"A Value rounds to at most {MOST_DIGITS} places, not {abs(digits)}.")
    return round_to(x, digits)


def _quotient(a: Scalar, b: Scalar, rest: Scalar) -> Scalar:
    return rint(divide(a - rest, b))  # unlike a / b made whole, this agrees with the remainder


fmod = define(
    "fmod",
    math.fmod,
    lambda a, b, out: (1.0, -_quotient(a, b, out)),
    arity=2,
    machine="fmod",
)


def _divmod(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """Python's, whose remainder has the sign of b."""
    zero = 0.0 / b  # which also raises Python's own error
    rest = fmod(select(abs(a) == inf, nan, a), b)
    wraps = select(b < 0, -rest, rest) < 0
    quotient = _quotient(a, b, rest) - select(wraps, 1.0, 0.0)
    return quotient, select(wraps, rest + b, select(rest == 0, zero, rest))


floordiv = define(
    "floordiv",
    lambda a, b: _divmod(a, b)[0],
    _flat,
    arity=2,
    gate=True,
    numpy="floor_divide",
)
STEPS = (floor, ceil, trunc, rint, round_to, floordiv)
mod = define(
    "mod",
    lambda a, b: _divmod(a, b)[1],
    lambda a, b, out: (1.0, -_quotient(a, b, out)),
    arity=2,
    numpy="remainder",
)


def _clip_partials(
    x: Scalar, low: Scalar, high: Scalar, out: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    by_x, by_low = maximum.partials(x, low, None)
    by_raised, by_high = minimum.partials(maximum(x, low), high, None)
    return by_raised * by_x, by_raised * by_low, by_high


def _clip_shown(x: Scalar, low: Scalar, high: Scalar, out: Scalar) -> Sequence[Scalar]:
    if low < high and x != low and x != high:
        return (low < x) & (x < high), x < low, x > high
    return _clip_partials(x, low, high, out)


clip = public(
    "clip",
    lambda x, low, high: minimum(maximum(x, low), high),
    _clip_partials,
    arity=3,
    shown=_clip_shown,
    gate=True,
)


def _extreme(name: str, of_two: Operation, loses: Callable[[Scalar, Scalar], Scalar]) -> Operation:
    """The maximum or minimum of many. Those that tie share the gradient equally."""

    def partials(*inputs: Scalar) -> list[Scalar]:
        wins = [select(loses(x, inputs[-1]), 0.0, 1.0) for x in inputs[:-1]]
        share = 1 / total(*wins)
        return [win * share for win in wins]

    return define(
        name,
        lambda *xs: reduce(of_two, xs),
        partials,
        arity=None,
        notation=of_two.notation,
        gate=True,
    )


largest = _extreme("largest", maximum, lambda x, out: x < out)
smallest = _extreme("smallest", minimum, lambda x, out: x > out)

# ---- The gamma function. Its series hold from about 10 on, and recurrences lead there.

SHIFT = 10
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B₂, B₄, …
# ln Γ(x) − Stirling's formula is this polynomial in 1/x², over x.
STIRLING = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]
# ψ(x) − ln x is this polynomial in 1/x.
PSI = [0.0, -0.5, *(c for k, b in enumerate(BERNOULLI, 1) for c in (-b / (2 * k), 0.0))][:-1]
PSI_ROOT, PSI_ROOT_REST = 1.4616321449683622, 9.549995429965697e-17
FAR_ROOT = PSI_ROOT + SHIFT
PSI_OVER_ROOT = [polynomial(PSI[k:], 1 / FAR_ROOT) / FAR_ROOT for k in range(1, len(PSI))]


def _reflected(x: Scalar) -> tuple[Scalar, Scalar]:
    """A positive input, which is 1 − x for any other x, and then cot πx. Poles divide by 0."""
    turn = select(x > 0, 0.5, x - rint(x))
    is_near = abs(turn) < 0.25  # to a pole. Otherwise the angle is measured from the zero of cot.
    ratio = tan(pi * select(is_near, turn, select(turn < 0, -0.5, 0.5) - turn))
    return select(x > 0, x, 1 - x), select(is_near, 1.0, ratio) / select(is_near, ratio, 1.0)


@cache
def _steps_to_far() -> tuple[list[float], list[float]]:
    """Σ 1/((root + k)(x + k)) up to the shift, as one polynomial over another."""
    above, below = [0.0], [1.0]
    for k in range(SHIFT):
        above = _combined((k, 0, above), (1, 1, above), (1 / (PSI_ROOT + k), 0, below))
        below = _combined((k, 0, below), (1, 1, below))
    return above[:SHIFT], below


def _digamma(x: Scalar) -> Scalar:
    """As ψ(x) − ψ(root), with x − root taken out of each term, so that no digits cancel."""
    y, cot = _reflected(x)
    distance = y - PSI_ROOT - PSI_ROOT_REST
    u, near = 1 / (y + SHIFT), select(y > 1e25, 1e25, y)
    above, below = _steps_to_far()
    steps = (near - PSI_ROOT - PSI_ROOT_REST) * polynomial(above, near) / polynomial(below, near)
    far = log1p(distance / FAR_ROOT) - distance * u * polynomial(PSI_OVER_ROOT, u)
    return select(x == inf, inf, steps + far - pi * cot)


@cache
def polygamma(n: int) -> Operation:
    """The nth derivative of ψ: (−1)ⁿ⁺¹ n! Σ 1/(x + k)ⁿ⁺¹."""
    shift, scale = SHIFT + 2 * n, (-1.0) ** (n + 1) * math.factorial(n)
    tail = [b * math.comb(n + 2 * k - 1, n) / (2 * k) for k, b in enumerate(BERNOULLI, 1)]
    cot_derivative = [0.0, pi]  # the nth derivative of π cot πx, as a polynomial in cot πx
    for _ in range(n):
        inner = [k * c for k, c in enumerate(cot_derivative)][1:]
        cot_derivative = _combined((-pi, 0, inner), (-pi, 2, inner))

    def value(x: Scalar) -> Scalar:
        y, cot = _reflected(x)
        u = 1 / (y + shift)
        zeta = math.prod([u] * n) * (1 / n + u * (0.5 + u * polynomial(tail, u * u)))
        for k in reversed(range(shift)):
            zeta += math.prod([1 / (y + k)] * (n + 1))
        return select(
            x > 0, scale * zeta, (-1) ** n * scale * zeta - polynomial(cot_derivative, cot)
        )

    return Operation(
        f"polygamma_{n}", value, lambda x, out: (polygamma(n + 1)(x),), notation="ψ" + "′" * n
    )


@cache
def _lgamma_series() -> list[float]:
    """Taylor's coefficients of ln Γ at 2."""
    higher = (polygamma(k - 1)(2.0) / math.factorial(k) for k in range(2, 20))
    return [0.0, digamma(2.0), *higher]


def _lgamma(x: float) -> float:
    """Beside its zeros at 1 and 2, Python's own loses the digits that the C library keeps."""
    if abs(x - 1) < 0.3:
        return polynomial(_lgamma_series(), x - 1) - math.log1p(x - 1)
    return polynomial(_lgamma_series(), x - 2) if abs(x - 2) < 0.3 else math.lgamma(x)


digamma = public("digamma", _digamma, lambda x, out: (polygamma(1)(x),), notation="ψ", numpy="psi")
lgamma = public(
    "lgamma",
    _lgamma,
    lambda x, out: (digamma(x),),
    notation=lambda x: log(select(x > 0, gamma(x), abs(gamma(x)))),
    machine="lgamma",
    numpy="gammaln",
)
gamma: Operation = define(
    "gamma",
    math.gamma,
    lambda x, out: (out * digamma(x),),
    notation="Γ",
    overflow=lambda x: x * inf,
    machine="tgamma",
)


def _betaln(a: Scalar, b: Scalar) -> Scalar:
    """For a large input, ln Γ(big) − ln Γ(big + small) cancels, and Stirling's formula does not."""
    small, big = minimum(a, b), maximum(a, b)
    far = (big > SHIFT) & (small > 0)
    x, h = select(far, big, 1.0), select(far, small, 1.0)
    rest = polynomial(STIRLING, 1 / x / x) / x
    rest -= polynomial(STIRLING, 1 / (x + h) / (x + h)) / (x + h)
    stirling = rest + h - (x - 0.5) * log1p(h / x) - h * log(x + h)
    near = select(far, 1.0, big)
    return lgamma(small) + select(far, stirling, lgamma(near) - lgamma(near + small))


def _betaln_derivative(a: Scalar, b: Scalar) -> Scalar:
    """ψ(a) − ψ(a + b). A small b is taken out of each term, or else they would cancel."""
    small = (b > 0) & (b < a)
    x, h = select(small, a, 1.0), select(small, b, 1.0)
    u, v = 1 / (x + SHIFT), 1 / (x + SHIFT + h)
    # The series at u less that at v, over u − v: Horner's rule for both
    at_v: Scalar = 0.0
    over_gap: Scalar = 0.0
    for coefficient in reversed(PSI):
        at_v, over_gap = at_v * v + coefficient, over_gap * u + at_v
    first = total(*(h / (x + k + h) / (x + k) for k in range(SHIFT)))
    plain = digamma(select(b == b, a, nan)) - digamma(a + b)
    return select(small, h * v * u * over_gap - log1p(h * u) - first, plain)


betaln = define(
    "betaln",
    _betaln,
    lambda a, b, out: (_betaln_derivative(a, b), _betaln_derivative(b, a)),
    arity=2,
    shown=lambda a, b, out: (digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)),
)

# ---- The normal distribution: its density φ, and Φ, the area to the left of x

FAR_LEFT = -5.0  # beyond it, ratios come from a continued fraction

erfc = public(
    "erfc",
    math.erfc,
    lambda x, out: (-erf.partials(x, None)[0],),
    shown=lambda x, out: (-erf.shown(x, None)[0],),
    machine="erfc",
)
density = define(
    "normal_density",
    lambda x: exp(-0.5 * x * x) / ROOT_2PI,
    lambda x, out: (-select(abs(x) == inf, 0.0, x) * out,),
    notation="φ",
)
ndtr = public(
    "ndtr",
    lambda x: 0.5 * erfc(x * -math.sqrt(0.5)),
    lambda x, out: (density(x),),
    notation="Φ",
)


@cache
def _mills_fraction() -> tuple[list[float], list[float]]:
    """t times 1/(t + 2/(t + 3/(t + …))), as one polynomial in 1/t² over another."""
    above, below = [1.0], [1.0]
    for k in range(28, 1, -1):
        above, below = below, _combined((1, 0, below), (k, 1, above))
    return above, below


def _mills(x: Scalar) -> tuple[Scalar, Scalar]:
    """φ/Φ, and φ/Φ + x. Far to the left the second is a continued fraction in t = −x."""
    t, near = select(x > FAR_LEFT, -FAR_LEFT, -x), select(x < FAR_LEFT, FAR_LEFT, x)
    (above, below), u = _mills_fraction(), 1 / t
    fraction = u * polynomial(above, u * u) / polynomial(below, u * u)
    ratio = density(near) / ndtr(near)
    return select(x < FAR_LEFT, t + fraction, ratio), select(x < FAR_LEFT, fraction, ratio + x)


def _log_ndtr(x: Scalar) -> Scalar:
    tail = ndtr(-abs(x))  # which is 0 from about −38 on
    near = select(x < 0, log(select(tail == 0, 1.0, tail)), log1p(-tail))
    t = select(x < -30, -x, 30.0)
    series = polynomial([0.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0], 1 / t / t)
    return select(x < -30, -0.5 * t * t - log(t) - math.log(ROOT_2PI) + log1p(series), near)


_mills_excess: Operation = define(
    "mills_excess",
    lambda x: _mills(x)[1],
    lambda x, out: (1 - _mills_ratio(x) * out,),
    notation=lambda x: x + _mills_ratio(x),
)
_mills_ratio: Operation = define(
    "mills_ratio",
    lambda x: _mills(x)[0],
    lambda x, out: (-out * _mills_excess(x),),
    notation=lambda x: density(x) / ndtr(x),
)
log_ndtr = public(
    "log_ndtr",
    _log_ndtr,
    lambda x, out: (_mills_ratio(x),),
    notation=lambda x: log(ndtr(x)),
)
