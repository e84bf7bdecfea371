"""Writing numbers, names and formulas as a textbook would, in plain Unicode text."""

import math
import re
from collections.abc import Sequence
from typing import TypeVar

from .names import SUBSCRIPTS, Name, superscript
from .rounding import (
    checked_digits,
    digits_of_constant,
    digits_that_give,
    number_text as number_text,
)
from .terms import (
    Alias,
    Call,
    Compound,
    Number,
    Power,
    Product,
    Sum,
    Symbol,
    Term,
    Test,
    Vector,
    as_product,
    minus,
    over,
    symbols_in,
)

# These take their argument without brackets: sin x.
BARE_FUNCTIONS = set("sin cos tan sinh cosh tanh arcsin arccos arctan ln sgn".split())
BARE_FUNCTIONS |= set("arsinh arcosh artanh log₂ log₁₀".split())
ROOTS = {"sqrt": "√", "cbrt": "∛"}
FENCES = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
MOST_FACTORS = 12  # a longer chain, sum or list of arguments is shortened with "…"
_ONE_PIECE = re.compile(r"[^-+−*/·^ ]*|\[[^][]*\]")  # of a name: w, or [W U]

T = TypeVar("T")


def shortened(items: Sequence[T], ends: int = 4) -> Sequence[T | None]:
    """None stands for the items left out."""
    return items if len(items) <= MOST_FACTORS else [*items[:ends], None, *items[-ends:]]


def is_negative(term: Term) -> bool:
    return as_product(term).coefficient < 0


class Notation:
    """Plain text. `latex.Latex` overrides the small methods at the top."""

    dot, wide_dot, space, ellipsis, minus = "·", " · ", " ", "…", "−"
    comma, entrywise, partial, gap_or_break = ", ", " ⊙ ", "∂", " "

    def __init__(self, digits: int = 4) -> None:
        self.digits = checked_digits(digits)
        self._differentials: dict[Name | Symbol, str] = {}

    def number(self, x: float, digits: int | None = None) -> str:
        return number_text(x, self.digits if digits is None else digits)

    def name(self, name: Name) -> str:
        return str(name)

    def vector(self, name: Name) -> str:
        return str(name)

    def transposed(self, text: str) -> str:
        return f"{text}ᵀ"

    def entry(self, text: str, index: int) -> str:
        return text + "".join(SUBSCRIPTS[digit] for digit in str(index))

    def gap(self, down: bool, across: bool) -> str:
        """What stands for the rows, the columns or both that a matrix leaves out."""
        return ("⋱" if across else "⋮") if down else "…"

    def brackets(self, text: str) -> str:
        return f"({text})"

    def function(self, name: str) -> str:
        return name

    def fraction(self, above: str, below: str) -> str:
        return f"{above}/{below}"

    def derivative(self, of: Name | Symbol, by: Name | Symbol) -> str:
        return self.fraction(self._differential(of), self._differential(by))

    def _differential(self, x: Name | Symbol) -> str:
        if x not in self._differentials:  # a graph's few names come up again and again
            symbol = Symbol(x) if isinstance(x, Name) else x
            self._differentials[x] = self.partial + self.tight(symbol)
        return self._differentials[x]

    def words(self, text: str) -> str:
        return text

    def remark(self, text: str) -> str:
        return self.words(f" ({text})")

    def signs(self, text: str) -> str:
        return text

    def root(self, sign: str, of: Term) -> str:
        return sign + self.tight(of)

    def power(self, base: str, exponent: Term) -> str:
        if isinstance(exponent, Number) and exponent.value in range(-99, 100):
            return base + superscript(str(int(exponent.value)))
        return f"{base}^{self.tight(exponent)}"

    def quotient(self, above: str, below: Sequence[Term]) -> str:
        text = self.factors(below)
        return f"{above}/{self.brackets(text) if len(below) > 1 else text}"

    # ---- Rows of factors and of terms

    def product_sides(self, factors: Sequence[float], result: float) -> list[str]:
        """["2 · (−1)", "−2"]. Where 0 meets ∞ behind a gate, the result says so."""
        if result == 0 and not all(map(math.isfinite, factors)):
            return [self.numbers_times(factors), "0" + self.remark("blocked")]
        digits = self.digits
        if len(factors) <= MOST_FACTORS:
            digits = digits_that_give(result, math.prod, factors, digits)
        return [type(self)(digits).numbers_times(factors or [1.0]), self.number(result)]

    def sum_sides(self, terms: Sequence[float], result: float) -> list[str]:
        """["2 − 3", "−1"], or the result alone if adding in this order would not give it."""
        if not (math.isfinite(sum(terms)) or str(sum(terms)) == str(result)):
            return [self.number(result)]
        digits = digits_that_give(result, sum, terms, self.digits)
        return list(dict.fromkeys([type(self)(digits).numbers_plus(terms), self.number(result)]))

    def numbers_times(self, factors: Sequence[float]) -> str:
        """2 · (−1) · 3."""
        texts = (self.ellipsis if x is None else self.number(x) for x in shortened(factors))
        return self.wide_dot.join(self._signs_in_brackets(list(texts)))

    def added(self, texts: Sequence[str]) -> str:
        """a + (−b)."""
        return " + ".join(self._signs_in_brackets(texts))

    def _signs_in_brackets(self, texts: Sequence[str]) -> list[str]:
        later = (self.brackets(text) if text.startswith(self.minus) else text for text in texts[1:])
        return [*texts[:1], *later]

    def later_factor(self, term: Term) -> str:
        """A slope that follows another factor."""
        text = self.slope(term)
        return self.brackets(text) if isinstance(term, Sum) or is_negative(term) else text

    def beside(self, left: Symbol, right: Symbol, transposed: int | None = None) -> str:
        """A product of matrices, such as Wᵀδ. The first (0) or the second (1) may be transposed."""
        texts = [self.tight(left), self.tight(right)]
        if transposed is not None and isinstance((left, right)[transposed], Vector):
            texts[transposed] = self.transposed(texts[transposed])
        letters = all(isinstance(x, Vector) or x.name.subscript for x in (left, right))
        letters &= len(left.name.base) == len(right.name.base) == 1
        return ("" if letters else self.dot).join(texts)

    def numbers_plus(self, terms: Sequence[float]) -> str:
        later = (f"{self.minus if x < 0 else '+'} {self.number(abs(x))}" for x in terms[1:])
        return " ".join([self.number(terms[0]), *later])

    def slope(self, term: Term) -> str:
        """A whole formula. One that is just a number is rounded like any other result."""
        return self.number(term.value) if isinstance(term, Number) else self.formula(term)

    # ---- Formulas

    def formula(self, term: Term) -> str:
        match term:
            case Compound(_, _, pieces):
                return "".join(
                    self.signs(x) if isinstance(x, str) else self.formula(x) for x in pieces
                )
            case Vector(name):
                return self.vector(name)
            case Symbol(name):
                return self.name(name)
            case Number(value):
                return self.number(value, max(self.digits, digits_of_constant(value)))
            case Sum():
                return " ".join(self.summands(term))
            case Product():
                return self.product(term)
            case Power(Call(function, (argument,)), Number(n) as exponent) if (
                function in BARE_FUNCTIONS and n in (2, 3, 4)
            ):
                return self.power(self.function(function), exponent) + self.argument(argument)
            case Power(base, exponent):
                return self.power(self.tight(base), exponent)
            case Test():
                return f"[{self.condition(term)}]"
            case Call():
                return self.call(term)

    def condition(self, term: Term) -> str:
        """x > 0, without the brackets that make it a number."""
        match term:
            case Product(1, tests, ()) if all(isinstance(test, Test) for test in tests):
                return self.words(" and ").join(map(self._bracketed_if_joined, tests))
            case Test(">", Sum(tests), Number(0)) if all(isinstance(x, Test) for x in tests):
                return self.words(" or ").join(map(self._bracketed_if_joined, tests))
            case Test(relation, left, right):
                return f"{self.formula(left)} {self.signs(relation)} {self.formula(right)}"
        return self.formula(term)

    def _bracketed_if_joined(self, test: Term) -> str:
        match test:
            case Test(_, Sum((Test(), *_))):
                return self.brackets(self.condition(test))
        return self.condition(test)

    def summands(self, term: Term) -> list[str]:
        """The terms of a sum, each but the first with its sign in front."""
        first, *rest = term.terms if isinstance(term, Sum) else (term,)
        texts = [self.formula(first)]
        for part in shortened(rest, ends=2):
            if part is None:
                texts.append(f"+ {self.ellipsis}")
            elif is_negative(part):
                texts.append(f"{self.minus} {self.factor(minus(part), last=True)}")
            else:
                texts.append(f"+ {self.formula(part)}")
        return texts

    def product(self, term: Product) -> str:
        size = abs(term.coefficient)
        above = term.above if size == 1 and term.above else (Number(size), *term.above)
        text = self.factors(above, ends=not term.below)
        sign = self.minus if term.coefficient < 0 else ""
        return sign + (self.quotient(text, term.below) if term.below else text)

    def factors(self, factors: Sequence[Term], ends: bool = True) -> str:
        text, after_vector = "", False
        for place, factor in enumerate(factors):
            is_vector = any(isinstance(symbol, Vector) for symbol in symbols_in(factor))
            if is_vector and after_vector:
                text += self.entrywise
            elif place:
                text += self.joint(factors[place - 1], factor)
            text += self.factor(factor, last=ends and place == len(factors) - 1)
            after_vector |= is_vector
        return text

    def joint(self, left: Term, right: Term) -> str:
        """What stands between two factors: nothing in 2x and σ(z)(1 − σ(z)), a dot in w·x."""
        base = right.base if isinstance(right, Power) else right
        if isinstance(left, Alias) and isinstance(right, Alias | Sum):
            return ""  # pᵢpⱼ and pᵢ(1 − pᵢ), as every textbook has them
        if isinstance(base, Sum):
            closed = isinstance(left, Call) and left.function not in ROOTS
            return "" if closed or isinstance(left, Number | Sum) else self.dot
        if isinstance(left, Number) and left.value and "e" not in number_text(left.value):
            if isinstance(base, Symbol) and re.fullmatch(r"[^\W\d_e]", base.name.base):
                return ""
            if isinstance(base, Call):
                return "" if base.function in ROOTS | FENCES else self.space
        return self.dot

    def factor(self, term: Term, last: bool) -> str:
        if isinstance(term, Symbol | Sum) or (not last and _is_open_sum(term)):
            return self.tight(term)
        text = self.formula(term)
        call = term.base if isinstance(term, Power) else term
        if not last and isinstance(call, Call) and call.function in BARE_FUNCTIONS:
            bare = self.argument(call.arguments[0])  # sin x·y could be misread
            if text.endswith(bare):
                return text.removesuffix(bare) + self.brackets(self.formula(call.arguments[0]))
        return text

    def call(self, term: Call) -> str:
        match term:
            case Call("@", (Symbol() as matrix, Symbol() as vector)):
                return self.beside(matrix, vector)
            case Call("softmax", (Number(place), *logits)) if logits:
                return self.entry(self.function("softmax") + self.arguments(logits), int(place))
            case Call("Σ", (Power(Sum()) as square,)):
                return self.function("Σ") + self.formula(square)
            case Call("[]", entries):
                return self.transposed(f"[{self.comma.join(map(self.slope, entries))}]")
            case Call("where", (test, *branches)):
                parts = [self.condition(test), *map(self.formula, branches)]
                return self.function("where") + self.brackets(self.comma.join(parts))
            case Call("mod", (a, b)):
                return self.brackets(f"{self.tight(a)}{self.words(' mod ')}{self.tight(b)}")
            case Call("floordiv", (a, b)):
                return self.call(Call("floor", (over(a, b),)))
            case Call(function, (argument,)) if function in ROOTS:
                return self.root(ROOTS[function], argument)
            case Call(function, (argument,)) if function in FENCES:
                opening, closing = map(self.signs, FENCES[function])
                return opening + self.formula(argument) + closing
            case Call(function, (argument,)) if function in BARE_FUNCTIONS:
                return self.function(function) + self.argument(argument)
        return self.function(term.function) + self.arguments(term.arguments)

    def arguments(self, terms: Sequence[Term]) -> str:
        parts = (self.formula(x) if x else self.ellipsis for x in shortened(terms, ends=2))
        return self.brackets(self.comma.join(parts))

    def argument(self, term: Term) -> str:
        if isinstance(term, Symbol | Number) and _is_tight(term):
            return self.space + self.formula(term)
        return self.brackets(self.formula(term))

    def tight(self, term: Term) -> str:
        """A term that can stand under a root or a power: in brackets unless it is one piece."""
        return self.formula(term) if _is_tight(term) else self.brackets(self.formula(term))


def _is_open_sum(term: Term) -> bool:
    """Σ(y − ŷ)², which could take in what follows it."""
    return isinstance(term, Call) and term.function == "Σ" and isinstance(term.arguments[0], Power)


def _is_tight(term: Term) -> bool:
    match term:
        case Compound():
            return True
        case Symbol(name):
            return bool(_ONE_PIECE.fullmatch(name.base))
        case Number(value):
            return value >= 0 and "e" not in number_text(value)
        case Call(function):
            return not (_is_open_sum(term) or function in ROOTS or function in BARE_FUNCTIONS)
    return isinstance(term, Test)
