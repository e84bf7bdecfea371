"""The parts of a formula, and the tidying that makes it read like a textbook's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .names import Name


@dataclass(frozen=True)
class Symbol:
    name: Name
    node: Any = field(default=None, compare=False)  # the box that it stands for


class Vector(Symbol):
    """A whole vector or matrix. Arithmetic and functions go entry by entry."""


@dataclass(frozen=True)
class Compound(Vector):
    """Vectors joined, or a part of one: [h; x], W[:,1…2]. Its pieces are symbols and signs."""

    pieces: tuple[Symbol | str, ...] = ()


@dataclass(frozen=True)
class Alias(Symbol):
    """A p or y of softmax. Unless it has a box, a view must say what it stands for."""

    meaning: Term | None = field(default=None, compare=False)
    value: float = field(default=0.0, compare=False)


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
    function: str
    arguments: tuple[Term, ...]


Term = Symbol | Number | Sum | Product | Power | Test | Call
ZERO, ONE, MINUS_ONE = Number(0.0), Number(1.0), Number(-1.0)


def compound(*pieces: Symbol | str) -> Compound:
    return Compound(
        Name("".join(x if isinstance(x, str) else str(x.name) for x in pieces)), None, pieces
    )


def mapped(term: Term, change: Callable[[Term], Term]) -> Term:
    """`term` with `change` applied to each of its own parts."""
    match term:
        case Sum(terms):
            return Sum(tuple(map(change, terms)))
        case Product(coefficient, above, below):
            return Product(coefficient, tuple(map(change, above)), tuple(map(change, below)))
        case Power(base, exponent):
            return Power(change(base), change(exponent))
        case Test(relation, left, right):
            return Test(relation, change(left), change(right))
        case Call(function, arguments):
            return Call(function, tuple(map(change, arguments)))
    return term


def symbols_in(term: Term) -> Iterator[Symbol]:
    waiting = [term]
    while waiting:
        match waiting.pop():
            case Symbol() as symbol:
                yield symbol
            case Sum(parts) | Call(_, parts):
                waiting += reversed(parts)
            case Product(_, above, below):
                waiting += reversed(above + below)
            case Power(left, right) | Test(_, left, right):
                waiting += [right, left]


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
    return base if exponent == ONE else Power(base, exponent)


def collect(parts: Iterable[Term]) -> Term:
    """The sum, with like terms gathered: x + x is 2x."""
    coefficients: dict[Product, float] = {}
    for product in map(as_product, parts):
        shape = replace(product, coefficient=1.0)
        coefficients[shape] = coefficients.get(shape, 0.0) + product.coefficient
    return plus(*(times(Number(c), shape) for shape, c in coefficients.items() if c != 0))
