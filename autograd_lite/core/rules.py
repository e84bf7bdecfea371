"""The basic operations. Each states its value and its local derivatives, once.

The second function of an entry gets the inputs and then the result, `out`, and returns the
derivative by each input. `public` is `define` for an operation that users call by name, as
ag.exp(x) or x.exp(). The keywords are for pictures and the compiler; `Operation` explains them.

The same rule runs on floats (the forward pass), on `Value`s (higher derivatives), on formulas (edge
labels) and on the compiler's tracers. So rules call each other in place of `math`, and write
`select(condition, a, b)` in place of `a if condition else b`.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce
from math import inf, nan
from typing import TypeVar

from .operations.conditions import select as select, where as where
from .operations.operation import Operation, Rule, Scalar, SomeScalar, define, public
from .support.numbers import is_number

T = TypeVar("T")

# ---- Arithmetic

add = define("add", operator.add, lambda a, b, out: (1.0, 1.0), arity=2, machine="add")
sub = define("sub", operator.sub, lambda a, b, out: (1.0, -1.0), arity=2, machine="sub")
neg = define("neg", operator.neg, lambda x, out: (-1.0,), machine="neg")
identity = define("identity", lambda x: x, lambda x, out: (1.0,), notation=lambda x: x)
mul = define(
    "mul",
    operator.mul,
    lambda a, b, out: (b, a),
    arity=2,
    factor=lambda inputs, i: inputs[1 - i],  # a plain 0 cuts the other input's path
    machine="mul",
)
div = define(
    "div",
    operator.truediv,
    lambda a, b, out: (divide(1.0, b), divide(-out, b)),  # −a/b², where b² could underflow
    arity=2,
    shown=lambda a, b, out: (1 / b, -a / b**2),  # how pictures write the derivatives
    factor=lambda inputs, i: (1.0, inputs[0])[i],
    machine="div",
)
pow_by_number = define(  # the power rule, for a plain exponent
    "pow_by_number",
    math.pow,
    lambda x, n, out: (n * power(x, n - 1 + (n == 0)), 0.0),  # n·xⁿ⁻¹, but never 0·0⁻¹
    arity=2,
    shown=lambda x, n, out: (n * x ** (n - 1) if n else 0.0, 0.0),
    factor=lambda inputs, i: (inputs[1], 0.0)[i],
    overflow=lambda x, n: _infinite_power(x, n),
    machine="pow",
)
pow_by_number.name = "pow"
pow = define(  # b·aᵇ⁻¹ and aᵇ·ln a, with their limits at a = 0
    "pow",
    math.pow,
    lambda a, b, out: (
        b * power(a, select((a == 0) & (b == 0), 1.0, b - 1)),
        out * log(select(a > 0, a, select(a == 0, 1.0, nan))),
    ),
    arity=2,
    shown=lambda a, b, out: (b * a ** (b - 1), out * log(a)),
    factor=lambda inputs, i: (inputs[1], 1.0)[i],
    overflow=pow_by_number.overflow,
    machine="pow",
)

# ---- Functions of calculus

exp = public("exp", math.exp, lambda x, out: (out,), machine="exp")
log: Operation = public(
    "log", math.log, lambda x, out: (divide(1.0, x),), notation="ln", machine="log"
)
sin = public("sin", math.sin, lambda x, out: (cos(x),), machine="sin")
cos: Operation = public("cos", math.cos, lambda x, out: (-sin(x),), machine="cos")
sqrt = public(
    "sqrt",
    math.sqrt,
    lambda x, out: (divide(0.5, out + 0.0),),  # + 0.0 turns −0 into 0, so that this is +∞ there
    shown=lambda x, out: (1 / (2 * out),),
    machine="sqrt",
)

# ---- Activations. At a kink, the derivative is taken to be 0.

relu = public(
    "relu",
    lambda x: select(x <= 0.0, 0.0, x),
    lambda x, out: (select(x <= 0.0, 0.0, 1.0),),
    shown=lambda x, out: (x > 0,),
    notation="ReLU",
    gate=True,  # when it is off, no gradient passes
)
sign = public(
    "sign",
    lambda x: select(x > 0, 1.0, select(x < 0, -1.0, x)),
    lambda x, out: (0.0,),
    notation="sgn",
    gate=True,
)
absolute = define("abs", math.fabs, lambda x, out: (abs_derivative(x),), machine="fabs")
# The sign, but with no derivative at 0. Otherwise the second derivative of |x|² would be 0 there.
abs_derivative: Operation = Operation(
    "abs′", sign.value, lambda x, out: (select(x == 0, nan, 0.0),), notation=sign, gate=True
)

# The derivative of tanh is 1 − tanh² x, and that of the sigmoid is σ(x)(1 − σ(x)). Computed that
# way, both round to 0 once the result rounds to 1. The same numbers come from e^−|x| with all
# their digits, since 1 − tanh² x = 4σ′(2x).
tanh: Operation = public(
    "tanh",
    math.tanh,
    lambda x, out: (4 * sigmoid_derivative(2 * x),),
    shown=lambda x, out: (1 - out**2,),
    machine="tanh",
)


def _sigmoid(x: Scalar) -> Scalar:
    small = exp(-abs(x))  # unlike e^−x, this cannot overflow
    return select(x < 0, small, 1.0) / (1 + small)


def _sigmoid_derivative(x: Scalar) -> Scalar:
    small = exp(-abs(x))
    return small / ((1 + small) * (1 + small))


sigmoid = public(
    "sigmoid",
    _sigmoid,
    lambda x, out: (sigmoid_derivative(x),),
    shown=lambda x, out: (out * (1 - out),),
    notation="σ",
    numpy="expit",
)
sigmoid_derivative: Operation = define(
    "sigmoid_slope", _sigmoid_derivative, lambda x, out: (-out * tanh(0.5 * x),), notation="σ′"
)

# ---- Sums of any length, as one node each


def add_up(*xs: SomeScalar) -> SomeScalar:
    """Add from left to right. Python's own `sum` rounds differently from version to version."""
    return reduce(operator.add, xs, 0.0)  # type: ignore[return-value]


def dot_parts(inputs: Sequence[T]) -> tuple[Sequence[T], Sequence[T], T]:
    """Split the inputs of `dot` into the weights, the xs and the bias."""
    n = len(inputs) // 2
    return inputs[:n], inputs[n:-1], inputs[-1]


def _dot(*inputs: Scalar) -> Scalar:
    weights, xs, bias = dot_parts(inputs)
    return add_up(*map(operator.mul, weights, xs), bias)


def _dot_partials(*inputs_and_out: Scalar) -> Sequence[Scalar]:
    """The derivative by each weight is its x, and that by each x is its weight."""
    weights, xs, _ = dot_parts(inputs_and_out[:-1])
    return (*xs, *weights, 1.0)


def _partner(inputs: Sequence[Scalar], i: int) -> Scalar:
    n = len(inputs) // 2
    return inputs[i + n] if i < n else inputs[i - n] if i < 2 * n else 1.0


total = define("total", add_up, lambda *xs: (1.0,) * (len(xs) - 1), arity=None, machine="total")
dot = define(  # a neuron's weighted sum
    "dot",
    _dot,
    _dot_partials,
    arity=None,
    factor=_partner,
    machine="dot",
)

# ---- A value may raise, as 1/0 does. A derivative may not: √x exists at 0, where its derivative
# is infinite. So derivatives divide and take powers with these two.


def divide(a: Scalar, b: Scalar) -> Scalar:
    """a / b, with ±∞ or NaN where `/` would raise."""
    return a / b if type(b) is float and b else _quotient(a, b)


def power(a: Scalar, b: Scalar) -> Scalar:
    """a ** b, with ±∞ or NaN where `**` would raise."""
    if type(a) is not float or type(b) is not float:
        return (_power_by_number if is_number(b) else _power)(a, b)
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        return nan if a < 0 and b % 1 else _infinite_power(a, b)


def _infinite_power(a: float, b: float) -> float:
    return math.copysign(inf, a) if b % 2 == 1 else inf


def _never_raising(op: Operation, value: Rule, machine: str, notation: Rule) -> Operation:
    return Operation(
        op.name, value, op.partials, arity=2, factor=op.factor, notation=notation, machine=machine
    )


_quotient = _never_raising(
    div, lambda a, b: a / b if b else a * math.copysign(inf, b), "quotient", operator.truediv
)
_power = _never_raising(pow, power, "power", operator.pow)
_power_by_number = _never_raising(pow_by_number, power, "power", operator.pow)
