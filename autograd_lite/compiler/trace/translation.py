"""The operations that have a machine form, as instructions, and when Python raises for each.

Any other operation is made of these, so the recorder just runs its rule.
"""

import math
from collections.abc import Sequence
from functools import reduce

from ...core.rules import dot_parts
from ..ir.builder import ONE, ZERO, Builder
from ..ir.program import CONDITIONS, Ref

NEVER_RAISE = {
    *"add sub mul neg where total dot quotient power lt le gt ge eq ne and or".split(),
    *"fabs tanh erf erfc atan atan2 asinh cbrt floor ceil trunc rint".split(),
}
_ONLY_OVERFLOW = {"exp", "expm1", "exp2", "sinh", "cosh", "hypot"}
HIGHEST_POWER = 4  # written as products; each one adds half an ulp of error


def translate(builder: Builder, kind: str, inputs: Sequence[Ref]) -> Ref:
    match kind:
        case "mul":
            return builder.times(*inputs)
        case "total":
            return builder.sum([ZERO, *inputs])
        case "dot":
            weights, xs, bias = dot_parts(inputs)
            products = builder.add("dot", *weights, *xs) if len(xs) > 1 else None
            terms = [products] if products else list(map(builder.times, weights, xs))
            return builder.sum([*terms, bias] if bias != ZERO or not terms else terms)
        case "where":
            return builder.choose(*inputs)
        case "quotient":
            return builder.add("div", *inputs)
        case "pow" | "power":
            return _power(builder, *inputs)
        case "erf" | "erfc":
            square = builder.add("mul", inputs[0], inputs[0])
            return builder.add(kind, *inputs, builder.add("exp", builder.add("neg", square)))
        case "log1p" if _is_fraction(builder, inputs[0]):
            return builder.add("log1p_of_fraction", *inputs)
        case "and" | "or":
            join = builder.both if kind == "and" else builder.either
            return join(*map(builder.truth, inputs))
        case "lt" | "le" | "gt" | "ge" | "eq" | "ne":
            return _comparison(builder, kind, *inputs)
    return builder.add(kind, *inputs)


def _is_fraction(builder: Builder, x: Ref) -> bool:
    """Whether this is some e^−|y|, as in every sigmoid, and so lies between 0 and 1."""
    for wanted in ("exp", "neg", "fabs"):
        kind, operands, _ = builder.code[x]
        if kind != wanted:
            return False
        x = operands[0]
    return True


def _comparison(builder: Builder, kind: str, a: Ref, b: Ref) -> Ref:
    if kind in ("gt", "ge"):
        kind, a, b = kind.replace("g", "l"), b, a
    if a in builder.constants and b in builder.constants:
        x, y = builder.constants[a], builder.constants[b]
        return ONE if {"lt": x < y, "le": x <= y, "eq": x == y, "ne": x != y}[kind] else ZERO
    if kind in ("eq", "ne") and b == ZERO and builder.code[a][0] in CONDITIONS:
        return a if kind == "ne" else builder.negate(a)
    return builder.add(kind, a, b)


def _power(builder: Builder, x: Ref, exponent: Ref) -> Ref:
    """Small whole and half powers by multiplying, which is many times faster than `pow`."""
    n = builder.constants.get(exponent, math.nan)
    if not abs(n) <= HIGHEST_POWER or n % 0.5:
        return builder.add("pow", x, exponent)
    factors = [x] * int(abs(n))
    if n % 1:  # pow, unlike sqrt, takes −0 and −∞ as positive
        size = builder.add("fabs", x)
        negative = builder.both(builder.add("lt", x, ZERO), builder.is_finite(x))
        factors = [size] * len(factors) + [builder.add("sqrt", builder.choose(negative, x, size))]
    if n < 0:
        factors = [builder.add("div", ONE, factor) for factor in factors]
    return reduce(builder.times, factors, ONE)


def raises(builder: Builder, kind: str, inputs: Sequence[Ref], out: Ref) -> tuple[Ref, Ref, Ref]:
    """When the operation is undefined, when it overflows, and when it does one or the other."""
    add, infinity = builder.add, builder.constant(math.inf)
    if kind == "div":
        return _comparison(builder, "eq", inputs[1], ZERO), ZERO, ZERO
    if kind in ("sqrt", "log"):
        return add("lt" if kind == "sqrt" else "le", inputs[0], ZERO), ZERO, ZERO
    if kind in ("exp", "log1p") and _is_fraction(builder, out if kind == "exp" else inputs[0]):
        return ZERO, ZERO, ZERO
    if kind == "log1p":
        return add("le", inputs[0], builder.constant(-1.0)), ZERO, ZERO
    if kind in ("sin", "cos", "tan"):
        return add("eq", add("fabs", inputs[0]), infinity), ZERO, ZERO
    if kind == "exp":
        return ZERO, builder.both(add("eq", out, infinity), add("lt", inputs[0], infinity)), ZERO
    # The rule of the math module: it raises for NaN out of numbers, and for ∞ out of finite ones.
    new_nan, new_infinity = add("ne", out, out), add("eq", add("fabs", out), infinity)
    for x in inputs:
        if not math.isfinite(builder.constants.get(x, math.nan)):
            new_nan = builder.both(new_nan, add("eq", x, x))
            new_infinity = builder.both(new_infinity, builder.is_finite(x))
    if kind in _ONLY_OVERFLOW:
        return ZERO, new_infinity, ZERO
    if kind != "pow":
        return new_nan, ZERO, new_infinity
    n = builder.constants.get(inputs[1], math.nan)
    if n >= 0 and n % 1 == 0:
        return ZERO, new_infinity, ZERO
    pole = builder.both(new_infinity, add("eq", inputs[0], ZERO))
    return builder.either(new_nan, pole), new_infinity, ZERO
