"""The elementary functions, activations and gates beyond those in `core.rules`."""

import math
from math import inf, nan

from ..rules import divide, exp, log, select, sigmoid, sqrt
from .operation import Operation, Scalar, define, public


def one_minus_square(x: Scalar) -> Scalar:
    """1 − x² loses digits near ±1, and the derivative of (1 − x)(1 + x) loses them near 0."""
    return select(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))


# ---- Functions of calculus

expm1 = public(
    "expm1", math.expm1, lambda x, out: (exp(x),), notation=lambda x: exp(x) - 1, machine="expm1"
)
log1p = public(
    "log1p",
    math.log1p,
    lambda x, out: (divide(1.0, 1 + x),),
    notation=lambda x: log(1 + x),
    machine="log1p",
)
tan = public("tan", math.tan, lambda x, out: (1 + out**2,), machine="tan")
asin = public(
    "asin",
    math.asin,
    lambda x, out: (divide(1.0, sqrt(one_minus_square(x))),),
    shown=lambda x, out: (1 / sqrt(1 - x**2),),
    notation="arcsin",
    machine="asin",
    numpy="arcsin",
)
acos = public(
    "acos",
    math.acos,
    lambda x, out: (-asin.partials(x, None)[0],),
    shown=lambda x, out: (-1 / sqrt(1 - x**2),),
    notation="arccos",
    machine="acos",
    numpy="arccos",
)
atan = public(
    "atan",
    math.atan,
    lambda x, out: (1 / (1 + x * x),),
    shown=lambda x, out: (1 / (1 + x**2),),
    notation="arctan",
    machine="atan",
    numpy="arctan",
)
sinh = public(
    "sinh", math.sinh, lambda x, out: (cosh(x),), overflow=lambda x: x * inf, machine="sinh"
)
cosh: Operation = public("cosh", math.cosh, lambda x, out: (sinh(x),), machine="cosh")
erf = public(
    "erf",
    math.erf,
    lambda x, out: (2 / math.sqrt(math.pi) * exp(-(x * x)),),
    shown=lambda x, out: (2 * exp(-(x**2)) / sqrt(math.pi),),
    machine="erf",
)


def _atan2_partials(y: Scalar, x: Scalar, out: Scalar) -> tuple[Scalar, Scalar]:
    scale = maximum(abs(x), abs(y))  # x² + y² could overflow or underflow
    u, v = divide(x, scale), divide(y, scale)
    return divide(u / (u * u + v * v), scale), divide(-v / (u * u + v * v), scale)


atan2 = public(
    "atan2",
    math.atan2,
    _atan2_partials,
    arity=2,
    shown=lambda y, x, out: (x / (x**2 + y**2), -y / (x**2 + y**2)),
    machine="atan2",
    numpy="arctan2",
)

# ---- Activations and gates. A NaN fails every comparison, and so passes through.

softplus = public(
    "softplus",
    lambda x: select(x > 0, x, 0.0) + log1p(exp(-abs(x))),
    lambda x, out: (sigmoid(x),),
)

leaky_relu = define(
    "leaky_relu",
    lambda x, slope: select(x <= 0, slope * x, x),
    lambda x, slope, out: (select(x <= 0, slope, 1.0), select(x <= 0, x, 0.0)),
    arity=2,
    shown=lambda x, slope, out: ((x > 0) + slope * (x <= 0), x * (x <= 0)),
    notation="LeakyReLU",
)
threshold = public(
    "threshold",
    lambda x: select(x >= 0, 1.0, select(x < 0, 0.0, nan)),
    lambda x, out: (select(out >= 0, 0.0, nan),),
    notation=lambda x: x >= 0,
    gate=True,
)


def _if_it_wins(loses: bool | Scalar, tie: bool | Scalar) -> Scalar:
    return select(loses, 0.0, select(tie, 0.5, 1.0))


maximum = public(
    "maximum",
    lambda a, b: select(a <= b, b, select(a > b, a, nan)),
    lambda a, b, out: (_if_it_wins(a < b, a == b), _if_it_wins(b < a, a == b)),
    arity=2,
    shown=lambda a, b, out: (select(a == b, 0.5, a > b), select(a == b, 0.5, b > a)),
    notation="max",
    gate=True,
)
minimum = public(
    "minimum",
    lambda a, b: select(a >= b, b, select(a < b, a, nan)),
    lambda a, b, out: (_if_it_wins(a > b, a == b), _if_it_wins(b > a, a == b)),
    arity=2,
    shown=lambda a, b, out: (select(a == b, 0.5, a < b), select(a == b, 0.5, b < a)),
    notation="min",
    gate=True,
)
