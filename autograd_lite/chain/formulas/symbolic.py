"""Running the operations' rules on symbols, which turns each derivative into a formula."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ...core import rules
from ...core.operations.operation import Operation
from ...core.operations.protocols import NumberLike
from .matrices import entrywise, positions
from .names import Name
from .terms import ONE, Call, Number, Symbol, Term, Test, evaluate, minus, over, plus, raised, times

_PI, _E = Symbol(Name("π"), value=math.pi), Symbol(Name("e"), value=math.e)
_ROOTS = {
    math.sqrt(n): Call("sqrt", (_PI if n == math.pi else Number(n),), entrywise(math.sqrt))
    for n in (math.pi, *map(float, range(2, 1025)))
    if math.sqrt(n) % 1
}
_CONSTANTS: dict[float, Term] = {math.pi: _PI, math.e: _E, **_ROOTS}
_CONSTANTS |= {1 / x: over(ONE, root) for x, root in _ROOTS.items()}
_NOT_EVALUATED = Symbol(Name("…"))


def _weighted_sum(*terms: Term) -> Term:
    weights, xs, bias = rules.dot_parts(terms)
    return plus(*map(times, weights, xs), bias)


# The operations that are written with signs. Any other is written as a call.
_ARITHMETIC: dict[Operation, Callable[..., Term]] = {
    rules.add: plus,
    rules.sub: lambda a, b: plus(a, minus(b)),
    rules.neg: minus,
    rules.mul: times,
    rules.div: over,
    rules.pow: raised,
    rules.pow_by_number: raised,
    rules.total: plus,
    rules.dot: _weighted_sum,
}


def _operator(op: Operation) -> tuple[Callable[..., Formula], Callable[..., Formula]]:
    return (lambda a, b: apply(op, (a, b))), (lambda b, a: apply(op, (a, b)))


def _test(relation: str, holds: Callable[[float, float], bool]) -> Callable[..., Any]:
    def method(a: Formula, b: Any) -> Formula:
        b = lift(b)
        return Formula(Test(relation, a.term, b.term), float(holds(a.value, b.value)))

    return method


class Formula(NumberLike):
    """A term that rules can compute with. It knows its value, which decides a rule's branches."""

    def __init__(self, term: Term, value: float) -> None:
        self.term, self.value = term, value

    def record(self, op: Operation, inputs: Sequence[Any]) -> Formula:
        if op is rules.where:  # inside a rule, show only the branch that applies to every entry
            condition, a, b = map(lift, inputs)
            tests = evaluate(condition.term)
            if len({bool(tests.entry(*at)) for at in positions(tests.shape)}) == 1:
                return a if condition.value else b
        return apply(op, inputs)

    __add__, __radd__ = _operator(rules.add)
    __sub__, __rsub__ = _operator(rules.sub)
    __mul__, __rmul__ = _operator(rules.mul)
    __truediv__, __rtruediv__ = _operator(rules.div)
    __pow__, __rpow__ = _operator(rules.pow)
    __and__, __rand__ = __mul__, __rmul__
    __lt__, __le__ = _test("<", operator.lt), _test("≤", operator.le)
    __gt__, __ge__ = _test(">", operator.gt), _test("≥", operator.ge)
    __eq__, __ne__ = _test("=", operator.eq), _test("≠", operator.ne)

    def __neg__(self) -> Formula:
        return apply(rules.neg, (self,))

    def __abs__(self) -> Formula:
        return apply(rules.absolute, (self,))

    def __bool__(self) -> bool:
        return bool(self.value)


def lift(x: Any) -> Formula:
    if isinstance(x, Formula):
        return x
    x = float(x)
    return Formula(_CONSTANTS.get(x) or Number(x), x)


def apply(op: Operation, inputs: Sequence[Any]) -> Formula:
    """Return the formula for `op` of these inputs."""
    formulas = [lift(x) for x in inputs]
    terms = tuple(formula.term for formula in formulas)
    try:
        value = op.value(*(formula.value for formula in formulas))
    except (ArithmeticError, ValueError):
        value = math.nan
    if op is rules.where:
        branches = (_NOT_EVALUATED if math.isnan(f.value) else f.term for f in formulas[1:])
        known = Symbol(Name("true" if formulas[0].value else "false"), value=formulas[0].value)
        condition = known if isinstance(terms[0], Number) else terms[0]
        return Formula(Call("where", (condition, *branches), entrywise(op.value)), value)
    if op in _ARITHMETIC:
        return Formula(_ARITHMETIC[op](*terms), value)
    if op is rules.log and terms[0] is _E:
        return Formula(ONE, value)
    if callable(op.notation):
        return Formula(lift(op.notation(*formulas)).term, value)
    return Formula(Call(op.notation, terms, entrywise(op.value)), value)


def partials(op: Operation, inputs: Sequence[Formula], out: Formula) -> list[Term] | None:
    """Return the formula of each local derivative, or None if the rule takes only floats."""
    try:
        return [lift(local).term for local in op.shown(*inputs, out)]
    except (TypeError, AttributeError):
        return None
