"""What each of NumPy's and SciPy's ufuncs does to one item, by the ufunc's name."""

import operator
from functools import reduce
from math import inf, pi

from ..core import rules
from ..core.operations import elementary, softmax, special
from ..core.operations.conditions import truth
from ..core.operations.operation import BUILT_IN, Operand, Operation, Rule
from ..core.rules import select
from .value_array import Item


def _operator(python: Rule, op: Operation) -> Rule:
    """Use Python's operator on operands, and `op` on plain floats, where Python would raise."""
    return lambda a, b: (python if isinstance(a, Operand) or isinstance(b, Operand) else op)(a, b)


def _is_signed(x: Item) -> Item:
    return (x < 0) | (rules.divide(1.0, x) < 0)  # the second finds −0


def _unless_nan(op: Operation) -> Rule:
    return lambda a, b: op(select(a == a, a, b), select(b == b, b, a))


def _modf(x: Item) -> tuple[Item, Item]:
    return select(abs(x) == inf, 0.0, x - special.trunc(x)), special.trunc(x)


def _frexp(x: Item) -> tuple[Item, Item]:
    ordinary = (x != 0) & (abs(x) < inf)
    size = select(ordinary, abs(x), 0.5)
    exponent = special.floor(special.log2(size))  # which may have rounded up
    exponent += select(_ldexp(size, -exponent) < 1, 0.0, 1.0)
    return _ldexp(x, -exponent), exponent


def _ldexp(x: Item, n: Item) -> Item:
    half = special.floor(n / 2)  # 2ⁿ itself may be too large
    return x * rules.pow(2.0, half) * rules.pow(2.0, n - half)


def is_true(x: Item) -> Item:
    return truth(x if isinstance(x, bool) else x != 0)


_power = _operator(operator.pow, rules.pow)
_floordiv = _operator(operator.floordiv, special.floordiv)
_mod = _operator(operator.mod, special.mod)

# The built-in operations under their NumPy names, and then the ufuncs that are composed of them.
ARITHMETIC: dict[str, Rule] = {
    name: op for op in BUILT_IN.values() for name in op.numpy or [op.name]
}
ARITHMETIC |= {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _operator(operator.truediv, rules.div),
    "power": _power,
    "float_power": _power,
    "floor_divide": _floordiv,
    "remainder": _mod,
    "divmod": lambda a, b: (_floordiv(a, b), _mod(a, b)),
    "negative": operator.neg,
    "positive": operator.pos,
    "conjugate": operator.pos,
    "absolute": abs,
    "fabs": rules.absolute,
    "square": lambda x: _power(x, 2),
    "reciprocal": lambda x: rules.div(1.0, x),
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / pi)),
    "fmax": _unless_nan(elementary.maximum),
    "fmin": _unless_nan(elementary.minimum),
    "copysign": lambda a, b: abs(a) * select(_is_signed(b), -1.0, 1.0),
    "heaviside": lambda x, at_zero: select(x == 0, at_zero, elementary.threshold(x)),
    "logaddexp2": lambda a, b: special.logaddexp(a * special.LN2, b * special.LN2) / special.LN2,
    "modf": _modf,
    "frexp": _frexp,
    "ldexp": _ldexp,
    # SciPy's
    "round": special.rint,
    "exp10": lambda x: rules.pow(10.0, x),
    "log_expit": lambda x: -elementary.softplus(-x),
    "xlog1py": lambda x, y: (
        x * elementary.log1p(select((x == 0) & ((y <= -1) | (y == inf)), 0.0, y))
    ),
    "entr": lambda x: select(x < 0, -inf, -special.xlogy(x, abs(x))),
}
COMPARISONS: dict[str, Rule] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
PREDICATES: dict[str, Rule] = {
    **COMPARISONS,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == inf,
    "isfinite": lambda x: abs(x) < inf,
    "signbit": _is_signed,
    "logical_and": lambda a, b: is_true(a) & is_true(b),
    "logical_or": lambda a, b: is_true(a) | is_true(b),
    "logical_xor": lambda a, b: is_true(a) ^ is_true(b),
    "logical_not": lambda x: is_true(x) ^ True,
}
# These are predicates on bools alone. On integers they are Python's operators.
BITWISE = {"invert": PREDICATES["logical_not"]}
BITWISE |= {f"bitwise_{name}": PREDICATES[f"logical_{name}"] for name in ("and", "or", "xor")}
PREDICATES |= BITWISE
# Reductions with a rule of their own, most of which make one node.
REDUCTIONS: dict[str, Rule] = {
    "add": rules.total,
    "maximum": special.largest,
    "minimum": special.smallest,
    "logaddexp": softmax.logsumexp,
    "hypot": lambda *xs: reduce(special.hypot, xs) if len(xs) > 1 else abs(xs[0]),
}
