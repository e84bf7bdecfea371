"""The elementary operations as instructions, and the condition on which each raises.

Any other operation is made of these, so the tracer just runs its rule.
"""

import math
import operator
from collections.abc import Sequence
from functools import reduce

from ..core import rules
from ..core.operation import Operation
from .program import Program, Ref

_KINDS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.neg: "neg",
    rules.where.value: "where",
    rules.total.value: "total",
    rules.dot.value: "dot",
}
_NEVER_RAISE = {*_KINDS.values(), "fabs", "tanh", "erf", "atan", "atan2"} - {"div"}
HIGHEST_POWER = 4  # written as products; each one adds half an ulp of error


def kind_of(op: Operation) -> str | None:
    """The kind of instruction that does `op`, if there is one."""
    return {"quotient": "div", "power": "pow"}.get(op.machine or "", op.machine)


def translate(program: Program, kind: str, inputs: Sequence[Ref]) -> Ref:
    if kind == "total":
        return program.sum([program.constant(0.0), *inputs])
    if kind == "dot":
        return _dot(program, inputs)
    if kind == "mul":
        return _times(program, *inputs)
    if kind == "pow" and inputs[1] in program.constants:
        return _power(program, *inputs)
    if kind == "erf":
        (x,) = inputs
        return program.add(
            "erf", x, program.add("exp", program.add("neg", program.add("mul", x, x)))
        )
    return program.add(kind, *inputs)


def _times(program: Program, a: Ref, b: Ref) -> Ref:
    if program.constants.get(a) == 1:
        return b
    return a if program.constants.get(b) == 1 else program.add("mul", a, b)


def _dot(program: Program, inputs: Sequence[Ref]) -> Ref:
    n, one = len(inputs) // 2, program.constant(1.0)
    pairs = list(zip(inputs[:n], inputs[n:-1], strict=True))
    # In a backward pass, a path through a sum has slope 1. It is no part of any matrix.
    terms = [_times(program, *pair) for pair in pairs if one in pair]
    if products := [pair for pair in pairs if one not in pair]:
        left, right = zip(*products, strict=True)
        terms.insert(0, program.add("dot" if len(products) > 1 else "mul", *left, *right))
    if program.constants.get(inputs[-1]) != 0 or not terms:
        terms.append(inputs[-1])
    return program.sum(terms)


def _power(program: Program, x: Ref, exponent: Ref) -> Ref:
    """Small whole and half powers by multiplying, which is many times faster than `pow`."""
    n, one = program.constants[exponent], program.constant(1.0)
    if not abs(n) <= HIGHEST_POWER or n % 0.5:
        return program.add("pow", x, exponent)
    factors = [x] * int(abs(n))
    if n % 1:  # pow, unlike sqrt, takes −0 and −∞ as positive
        size = program.add("fabs", x)
        negative = program.add(
            "and", program.add("lt", x, program.constant(0.0)), program.is_finite(x)
        )
        factors = [size] * len(factors) + [
            program.add("sqrt", program.add("where", negative, x, size))
        ]
    if n < 0:
        factors = [program.add("div", one, factor) for factor in factors]
    return reduce(lambda a, b: _times(program, a, b), factors, one)


def raises(program: Program, kind: str, inputs: Sequence[Ref], out: Ref) -> Ref | None:
    """The condition on which Python raises for this operation, or None if it never does."""
    if kind in _NEVER_RAISE:
        return None
    add, zero = program.add, program.constant(0.0)
    if kind == "div":
        return None if program.constants.get(inputs[1]) else add("eq", inputs[1], zero)
    if kind in ("sqrt", "log"):
        return add("lt" if kind == "sqrt" else "le", inputs[0], zero)
    if kind in ("sin", "cos"):
        return add("eq", add("fabs", inputs[0]), program.constant(math.inf))
    if kind == "exp":
        infinity = program.constant(math.inf)
        return add("and", add("eq", out, infinity), add("lt", inputs[0], infinity))
    # The rule of the math module: it raises for NaN out of numbers, and for ∞ out of finite ones.
    new_nan, new_infinity = add("ne", out, out), add("not", program.is_finite(out))
    for x in inputs:
        if not math.isfinite(program.constants.get(x, math.nan)):
            new_nan = add("and", new_nan, add("eq", x, x))
            new_infinity = add("and", new_infinity, program.is_finite(x))
    return add("or", new_nan, new_infinity)
