"""Formulas and equations as trees, which can be tidied, written out and evaluated."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from ...core.value import Value
from . import matrices
from .matrices import Matrix, entrywise, scalar
from .names import Name


@dataclass(frozen=True)
class Symbol:
    name: Name
    node: Value | None = field(default=None, compare=False)  # the box that it stands for
    value: float | Matrix = field(default=math.nan, compare=False)


class Vector(Symbol):
    """A whole vector or matrix. Arithmetic and functions go entry by entry."""


@dataclass(frozen=True)
class Alias(Symbol):
    """A symbol of our own, such as softmax's p. Unless it has a box, a view must define it."""

    meaning: Term | None = field(default=None, compare=False)
    key: Hashable = None  # tells apart two that want the same letter


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Sum:
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Product:
    """coefficient · above / below. A minus sign is a coefficient of −1."""

    coefficient: float
    above: tuple[Term, ...] = ()
    below: tuple[Term, ...] = ()


@dataclass(frozen=True)
class Power:
    base: Term
    exponent: Term


@dataclass(frozen=True)
class Test:
    """[left > right]: 1 where it holds and 0 elsewhere."""

    relation: str
    left: Term
    right: Term


@dataclass(frozen=True)
class Call:
    """A function of its arguments. `rule` computes it."""

    function: str
    arguments: tuple[Term, ...]
    rule: Callable[..., Matrix] = field(default=lambda *_: scalar(math.nan), compare=False)


@dataclass(frozen=True)
class Infix:
    """Operands joined by one sign of `INFIXES`. Unlike a `Product` or a `Sum`, it is not tidied."""

    sign: str
    operands: tuple[Term, ...]


@dataclass(frozen=True)
class Derivative:
    of: Symbol
    by: Symbol
    value: float | Matrix = field(default=math.nan, compare=False)


@dataclass(frozen=True)
class Remarked:
    """A term with a word in brackets after it: ∂y/∂x (direct)."""

    term: Term
    remark: str


@dataclass(frozen=True)
class Literal:
    """A vector or a matrix in numbers."""

    matrix: Matrix


@dataclass(frozen=True)
class Arithmetic:
    """A sum ("+") or product ("·", "×") of numbers. It is printed so as to give `result`."""

    sign: str
    numbers: tuple[float, ...]
    result: float


Term = (Symbol | Number | Sum | Product | Power | Test | Call | Infix | Derivative | Remarked) | (
    Literal | Arithmetic
)
ZERO, ONE, MINUS_ONE = Number(0.0), Number(1.0), Number(-1.0)


@dataclass(frozen=True)
class Equation:
    """Terms that are all equal. The first `names` of them name the quantity: ∂J/∂z = δ.

    One that names none has a `label` in their place, such as "path 1".
    """

    sides: Sequence[Term]
    names: int = 1
    label: str = ""


Phrase = str | Term | Equation | list["Phrase"]  # a str is plain words


# ---- Walking a tree


def children(term: Term) -> tuple[Term, ...]:
    match term:
        case Sum(parts) | Call(_, parts) | Infix(_, parts):
            return parts
        case Product(_, above, below):
            return above + below
        case Power(left, right) | Test(_, left, right):
            return left, right
        case Remarked(inner):
            return (inner,)
    return ()


def mapped(term: Term, change: Callable[[Term], Term]) -> Term:
    """Return `term` with `change` applied to each of its children."""
    parts = tuple(map(change, children(term)))
    match term:
        case Sum():
            return Sum(parts)
        case Product(coefficient, above):
            return Product(coefficient, parts[: len(above)], parts[len(above) :])
        case Power():
            return Power(*parts)
        case Test(relation):
            return Test(relation, *parts)
        case Call(function, _, rule):
            return Call(function, parts, rule)
        case Infix(sign):
            return Infix(sign, parts)
        case Remarked(_, remark):
            return Remarked(parts[0], remark)
    return term


def replaced(term: Term, old: Term, new: Term) -> Term:
    return new if term == old else mapped(term, lambda part: replaced(part, old, new))


def subterms(term: Term) -> Iterator[Term]:
    """Yield the term and all inside it, in reading order."""
    waiting = [term]
    while waiting:
        yield (term := waiting.pop())
        waiting += reversed(children(term))


def symbols_in(term: Term) -> Iterator[Symbol]:
    return (part for part in subterms(term) if isinstance(part, Symbol))


# ---- Evaluating

RELATIONS = dict(
    zip("<≤>≥=≠", map(vars(operator).__getitem__, "lt le gt ge eq ne".split()), strict=True)
)
_added = entrywise(lambda *terms: matrices.add_up(terms))
_multiplied = entrywise(matrices.multiply)
INFIXES: dict[str, Callable[[Matrix, Matrix], Matrix]] = {
    "+": _added,
    "·": _multiplied,  # of which at most one is more than a number
    "×": _multiplied,
    "⊙": _multiplied,
    "@": matrices.matmul,
    "⋆": matrices.correlate,
    "∗": matrices.convolve,
}


def evaluate(term: Term) -> Matrix:
    """Return the term's value, computed from the values of its symbols."""
    parts = list(map(evaluate, children(term)))
    match term:
        case Symbol(value=value) | Derivative(value=value) | Number(value) | Literal(value):
            return value if isinstance(value, Matrix) else scalar(value)
        case Sum():
            return _added(*parts)
        case Product(coefficient, above):
            divisors = map(entrywise(lambda x: 1 / x if x else math.inf), parts[len(above) :])
            return _multiplied(scalar(coefficient), *parts[: len(above)], *divisors)
        case Power():
            return entrywise(math.pow)(*parts)
        case Test(relation):
            return entrywise(RELATIONS[relation])(*parts)
        case Call(rule=rule):
            return rule(*parts)
        case Infix(sign):
            return reduce(INFIXES[sign], parts)
        case Remarked():
            return parts[0]
        case Arithmetic(sign, numbers):
            return scalar(sum(numbers) if sign == "+" else matrices.multiply(*numbers))


def is_scalar(term: Term) -> bool:
    """Whether the term's value is one number."""
    match term:
        case Symbol(value=value) | Derivative(value=value) | Number(value) | Literal(value):
            return not isinstance(value, Matrix) or value.size == 1
        case Call() | Infix():  # only these can change a shape
            return evaluate(term).size == 1
    return all(map(is_scalar, children(term)))


# ---- Building and tidying


def literal(matrix: Matrix) -> Term:
    return Number(matrix.entry(0, 0)) if matrix.size == 1 else Literal(matrix)


def worked_product(factors: Sequence[float], result: float, sign: str = "·") -> list[Term]:
    """Return the sides 2 · (−1) and −2. Where 0 meets ∞ behind a gate, the result says so."""
    is_blocked = result == 0 and not all(map(math.isfinite, factors))
    last = Remarked(ZERO, "blocked") if is_blocked else Number(result)
    return [Arithmetic(sign, tuple(factors) or (1.0,), result), last]


def worked_sum(terms: Sequence[float], result: float) -> list[Term]:
    """Return the sides 2 − 3 and −1, or the result alone if this order would not give it."""
    holds = math.isfinite(sum(terms)) or str(sum(terms)) == str(result)
    return [*[Arithmetic("+", tuple(terms), result)] * holds, Number(result)]


def product_of(a: Term, b: Term) -> Term:
    """Return a ⊙ b, or a · b if either is a number, as two factors that stay apart."""
    if ONE in (a, b):
        return b if a == ONE else a
    return Infix("·" if is_scalar(a) or is_scalar(b) else "⊙", (a, b))


def matmul(a: Term, b: Term) -> Term:
    """Return the matrix product."""
    if ONE in (a, b):
        return b if a == ONE else a
    chains = (x.operands if isinstance(x, Infix) and x.sign == "@" else (x,) for x in (a, b))
    return Infix("@", sum(chains, ()))


def transposed(term: Term) -> Term:
    """Return the transpose, with the sign moved inside where that reads better."""
    match term:
        case _ if is_scalar(term):
            return term
        case Call("ᵀ", (inner,)):
            return inner
        case Call("diag"):
            return term
        case Infix("@", operands):
            return Infix("@", tuple(map(transposed, reversed(operands))))
        case Sum() | Product() | Infix("+"):
            return mapped(term, transposed)
    return Call("ᵀ", (term,), Matrix.transposed)


def as_product(term: Term) -> Product:
    if isinstance(term, Product):
        return term
    return Product(term.value) if isinstance(term, Number) else Product(1.0, (term,))


def _tidy(coefficient: float, above: tuple[Term, ...], below: tuple[Term, ...]) -> Term:
    for place, factor in enumerate(below):
        if isinstance(factor, Number) and factor.value and coefficient % factor.value == 0:
            return _tidy(coefficient / factor.value, above, below[:place] + below[place + 1 :])
    if not above and not below:
        return Number(coefficient)
    if coefficient == 1 and len(above) == 1 and not below:
        return above[0]
    return Product(coefficient, above, below)


def times(a: Term, b: Term) -> Term:
    a, b = as_product(a), as_product(b)
    return _tidy(a.coefficient * b.coefficient, a.above + b.above, a.below + b.below)


def over(a: Term, b: Term) -> Term:
    a, b = as_product(a), as_product(b)
    sign = -1 if b.coefficient < 0 else 1
    number = () if abs(b.coefficient) == 1 else (Number(abs(b.coefficient)),)
    return _tidy(sign * a.coefficient, a.above + b.below, a.below + number + b.above)


def minus(term: Term) -> Term:
    return times(MINUS_ONE, term)


def plus(*parts: Term) -> Term:
    terms = [
        term
        for part in parts
        for term in (part.terms if isinstance(part, Sum) else (part,))
        if term != ZERO
    ]
    numbers = [term.value for term in terms if isinstance(term, Number)]
    if len(numbers) == len(terms):
        return Number(sum(numbers, 0.0))
    return terms[0] if len(terms) == 1 else Sum(tuple(terms))


def raised(base: Term, exponent: Term) -> Term:
    if exponent == ZERO:
        return ONE
    if isinstance(base, Call) and (base.function, exponent) == ("sqrt", Number(2.0)):
        return base.arguments[0]
    return base if exponent == ONE else Power(base, exponent)


def collect(parts: Iterable[Term]) -> Term:
    """Return the sum, with like terms gathered: x + x is 2x."""
    coefficients: dict[Product, float] = {}
    for product in map(as_product, parts):
        shape = replace(product, coefficient=1.0)
        coefficients[shape] = coefficients.get(shape, 0.0) + product.coefficient
    return plus(*(times(Number(c), shape) for shape, c in coefficients.items() if c != 0))
