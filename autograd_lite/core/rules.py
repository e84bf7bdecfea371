"""The table of operations: each one's value and partial derivatives, stated once.

`partials` gets the inputs and then the result, `out`, and gives the derivative by each input.
`public` is `define` for an operation that users call by name, as ag.exp(x) or x.exp(). The keywords
can wait: they are for pictures and for the compiler, and `Operation` explains them.
"""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from math import inf, nan
from typing import Any, TypeVar

from .operations.conditions import truth
from .operations.operand import Operand, is_number
from .operations.operation import Operation, Rule, define, public

# ---- The first part. Division, powers, tanh and the sigmoid follow in the second.

add = define("add", operator.add, lambda a, b, out: (1.0, 1.0), arity=2, machine="add")
sub = define("sub", operator.sub, lambda a, b, out: (1.0, -1.0), arity=2, machine="sub")
neg = define("neg", operator.neg, lambda x, out: (-1.0,), machine="neg")
mul = define(
    "mul",
    operator.mul,
    lambda a, b, out: (b, a),
    arity=2,
    factors=lambda a, b: (b, a),  # a plain 0 cuts the other input's path
    machine="mul",
)
exp = public("exp", math.exp, lambda x, out: (out,), machine="exp")
log: Operation = public("log", math.log, lambda x, out: (1 / x,), notation="ln", machine="log")
sin = public("sin", math.sin, lambda x, out: (cos(x),), machine="sin")
cos: Operation = public("cos", math.cos, lambda x, out: (-sin(x),), machine="cos")
relu = public(
    "relu",
    lambda x: select(x <= 0.0, 0.0, x),  # select(c, a, b) is `a if c else b`
    lambda x, out: (select(x <= 0.0, 0.0, 1.0),),
    shown=lambda x, out: (x > 0,),  # how pictures write the slope
    notation="ReLU",
    gate=True,  # when it is off, nothing flows
)

# ---- The rest follows the same pattern, with care for the edge cases.
#
# One rule runs on floats (the forward pass), on `Value`s (higher derivatives), on formulas (edge
# labels) and on traced numbers (the compiler). So rules call these operations in place of `math`,
# and `select` in place of `if`. At a kink, ReLU and abs have slope 0, and a tie in `maximum` or
# `minimum` gives each input half.


def select(condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, also for a condition that is a formula or is being traced."""
    if type(condition) is not bool and isinstance(condition := truth(condition), Operand):
        return condition.record(where, (condition, a, b))
    return a if condition else b


def divide(a: Any, b: Any) -> Any:
    """a / b for a slope: ±inf or NaN where `/` would raise."""
    return a / b if type(b) is float and b else _quotient(a, b)


def power(a: Any, b: Any) -> Any:
    """a ** b for a slope: ±inf or NaN where `**` would raise."""
    if type(a) is not float or type(b) is not float:
        return (_power_by_number if is_number(b) else _power)(a, b)
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        return nan if a < 0 and b % 1 else _signed_infinity(a, b)


def one_minus_square(x: Any) -> Any:
    """1 − x² loses digits near ±1, and the slope of (1 − x)(1 + x) loses them near 0."""
    return select(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))


def _signed_infinity(a: float, b: float) -> float:
    return math.copysign(inf, a) if b % 2 == 1 else inf


def _never_raising(op: Operation, value: Rule, machine: str, notation: Rule) -> Operation:
    return Operation(
        op.name, value, op.partials, arity=2, factors=op.factors, notation=notation, machine=machine
    )


div = define(
    "div",
    operator.truediv,
    lambda a, b, out: (divide(1.0, b), divide(-out, b)),  # b² could underflow
    arity=2,
    shown=lambda a, b, out: (1 / b, -a / b**2),
    factors=lambda a, b: (1.0, a),
    machine="div",
)
pow = define(
    "pow",
    math.pow,
    lambda a, b, out: (
        b * power(a, select((a == 0) & (b == 0), 1.0, b - 1)),
        out * log(select(a > 0, a, select(a == 0, 1.0, nan))),
    ),
    arity=2,
    shown=lambda a, b, out: (b * a ** (b - 1), out * log(a)),
    factors=lambda a, b: (b, 1.0),
    overflow=_signed_infinity,
    machine="pow",
)
pow_by_number = define(  # the power rule: with a plain exponent there is no logarithm to take
    "pow_by_number",
    math.pow,
    lambda x, n, out: (n * power(x, n - 1 + (n == 0)), 0.0),
    arity=2,
    shown=lambda x, n, out: (n * x ** (n - 1) if n else 0.0, 0.0),
    factors=lambda x, n: (n, 0.0),
    overflow=_signed_infinity,
    machine="pow",
)
pow_by_number.name = "pow"
_quotient = _never_raising(
    div, lambda a, b: a / b if b else a * math.copysign(inf, b), "quotient", operator.truediv
)
_power = _never_raising(pow, power, "power", operator.pow)
_power_by_number = _never_raising(pow_by_number, power, "power", operator.pow)

# ---- Functions of calculus

expm1 = public(
    "expm1", math.expm1, lambda x, out: (exp(x),), notation=lambda x: exp(x) - 1, machine="expm1"
)
log1p = public(
    "log1p",
    math.log1p,
    lambda x, out: (1 / (1 + x),),
    notation=lambda x: log(1 + x),
    machine="log1p",
)
sqrt = public(
    "sqrt",
    math.sqrt,
    lambda x, out: (divide(0.5, out + 0.0),),  # + 0.0 turns −0 into 0, whose slope is +inf
    shown=lambda x, out: (1 / (2 * out),),
    machine="sqrt",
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


def _atan2_partials(y: Any, x: Any, out: Any) -> tuple[Any, Any]:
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

# ---- Smooth activations. Each goes through e^−|x|, which cannot overflow.


def _sigmoid(x: Any) -> Any:
    small = exp(-abs(x))
    return select(x < 0, small, 1.0) / (1 + small)


def _sigmoid_slope(x: Any) -> Any:
    small = exp(-abs(x))
    return small / ((1 + small) * (1 + small))


# σ(x)(1 − σ(x)) and 1 − tanh² x round to 0 in the tails. This form does not.
sigmoid_slope = define(
    "sigmoid_slope", _sigmoid_slope, lambda x, out: (-out * tanh(0.5 * x),), notation="σ′"
)
sigmoid = public(
    "sigmoid",
    _sigmoid,
    lambda x, out: (sigmoid_slope(x),),
    shown=lambda x, out: (out * (1 - out),),
    notation="σ",
    numpy="expit",
)
tanh: Operation = public(
    "tanh",
    math.tanh,
    lambda x, out: (4 * sigmoid_slope(2 * x),),
    shown=lambda x, out: (1 - out**2,),
    machine="tanh",
)
softplus = public(
    "softplus",
    lambda x: select(x > 0, x, 0.0) + log1p(exp(-abs(x))),
    lambda x, out: (sigmoid(x),),
)

# ---- Kinks and gates. A NaN fails every comparison, and so passes through.

sign = public(
    "sign",
    lambda x: select(x > 0, 1.0, select(x < 0, -1.0, x)),
    lambda x, out: (0.0,),
    notation="sgn",
    gate=True,
)
absolute = define("abs", math.fabs, lambda x, out: (sign(x),), machine="fabs")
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


def _share(loses: Any, tie: Any) -> Any:
    return select(loses, 0.0, select(tie, 0.5, 1.0))


maximum = public(
    "maximum",
    lambda a, b: select(a <= b, b, select(a > b, a, nan)),
    lambda a, b, out: (_share(a < b, a == b), _share(b < a, a == b)),
    arity=2,
    shown=lambda a, b, out: (select(a == b, 0.5, a > b), select(a == b, 0.5, b > a)),
    notation="max",
    gate=True,
)
minimum = public(
    "minimum",
    lambda a, b: select(a >= b, b, select(a < b, a, nan)),
    lambda a, b, out: (_share(a > b, a == b), _share(b > a, a == b)),
    arity=2,
    shown=lambda a, b, out: (select(a == b, 0.5, a < b), select(a == b, 0.5, b < a)),
    notation="min",
    gate=True,
)
where = define(
    "where",
    lambda test, a, b: a if test else b,
    lambda test, a, b, out: (0.0, select(test != 0, 1.0, 0.0), select(test != 0, 0.0, 1.0)),
    arity=3,
    gate=True,
    machine="where",
)
identity = define("identity", lambda x: x, lambda x, out: (1.0,), notation=lambda x: x)

# ---- Many inputs, one node

T = TypeVar("T")


def _total(*xs: Any) -> Any:
    """Added from left to right. Python's own `sum` rounds differently from version to version."""
    result = 0.0
    for x in xs:
        result += x
    return result


def dot_parts(inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T], T]:
    """The weights, the xs and the bias, which is the order of the inputs of `dot`."""
    n = len(inputs) // 2
    return inputs[:n], inputs[n:-1], inputs[-1]


def _dot(*inputs: Any) -> Any:
    weights, xs, bias = dot_parts(inputs)
    return _total(*map(operator.mul, weights, xs), bias)


def _partners(*inputs: Any) -> Sequence[Any]:
    """What multiplies each input of `dot`."""
    weights, xs, _ = dot_parts(inputs)
    return (*xs, *weights, 1.0)


_below = Operation(  # x − top, which is 0 also where both are ∞
    "sub",
    lambda x, top: select(x == top, 0.0, x - top),
    sub.partials,
    arity=2,
    notation=operator.sub,
)


def _largest(top: Any, *others: Any) -> Any:
    for x in others:
        top = select(x > top, x, top)
    return top


def _shares_of_top(*xs: Any) -> list[Any]:
    hits = [select(x == xs[-1], 1.0, 0.0) for x in xs[:-1]]
    share = divide(1.0, _total(*hits))
    return [hit * share for hit in hits]


_top = Operation("max", _largest, _shares_of_top, arity=None)


def below_top(xs: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The largest x, and e^(x − largest) for each x: the shift keeps the exponentials in range.

    A gradient that also goes through the shift keeps its digits where one term outweighs the rest.
    """
    if set(map(type, xs)) == {float}:
        return _floats_below_top(*xs)
    top = _top(*xs)
    return top, [exp(_below(x, top)) for x in xs]


@lru_cache(maxsize=1)  # each node of one softmax asks, for its value and for its slopes
def _floats_below_top(*xs: float) -> tuple[float, list[float]]:
    top = max(xs)
    return top, [1.0 if x == top else math.exp(x - top) for x in xs]


def _logsumexp(*xs: Any) -> Any:
    top, terms = below_top(xs)
    # One term is 1. Leaving it to log1p keeps the digits of the small ones.
    ties = _total(*(select(x == top, 1.0, 0.0) for x in xs))
    rest = _total(*(select(x == top, 0.0, term) for x, term in zip(xs, terms, strict=True)))
    return top + log1p(rest + (ties - 1))


def softmax(xs: Sequence[Any]) -> list[Any]:
    _, terms = below_top(xs)
    scale = 1 / total(*terms)
    return [term * scale for term in terms]


total = define("total", _total, lambda *xs: (1.0,) * (len(xs) - 1), arity=None, machine="total")
dot = define(
    "dot", _dot, lambda *xs: _partners(*xs[:-1]), arity=None, factors=_partners, machine="dot"
)
logsumexp = define(
    "logsumexp",
    _logsumexp,
    lambda *xs: softmax(xs[:-1]),
    arity=None,
    shown=lambda *xs: [exp(x - xs[-1]) for x in xs[:-1]],
)
