"""Writing numbers, names, formulas and equations as a textbook would, in plain Unicode text."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .lines import Written, measured, text_width, width
from .matrices import ABSENT, Matrix, positions
from .names import Name, subscript, superscript
from .rounding import (
    checked_digits,
    digits_of_constant,
    digits_that_give,
    number_text as number_text,
)
from .terms import (
    Alias,
    Arithmetic,
    Call,
    Derivative,
    Equation,
    Infix,
    Literal,
    Number,
    Phrase,
    Power,
    Product,
    Remarked,
    Sum,
    Symbol,
    Term,
    Test,
    Vector,
    as_product,
    is_scalar,
    minus,
    over,
)

# These take their argument without brackets: sin x.
BARE_FUNCTIONS = set("sin cos tan sinh cosh tanh arcsin arccos arctan ln sgn".split())
BARE_FUNCTIONS |= set("arsinh arcosh artanh log₂ log₁₀".split())
ROOTS = {"sqrt": "√", "cbrt": "∛"}
FENCES = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
MOST_FACTORS = 12  # a longer chain, sum or list of arguments is shortened with "…"
MOST_SHOWN = 8  # rows, and columns, of a matrix
_ONE_PIECE = re.compile(r"[^-+−*/·^ ]*")  # a name that needs no brackets

T = TypeVar("T")


def shortened(items: Sequence[T], ends: int = 4) -> Sequence[T | None]:
    """Return a short list as it is, and of a long one the ends, with None between them."""
    return items if len(items) <= MOST_FACTORS else [*items[:ends], None, *items[-ends:]]


def is_negative(term: Term) -> bool:
    """Whether the term is written with a minus sign in front."""
    match term:
        case Infix(_, (first, *_)) if not isinstance(first, Sum):
            return is_negative(first)
        case Sum((first, *_)):
            return is_negative(first)
        case Arithmetic(_, (number, *_)):
            return number < 0
    return as_product(term).coefficient < 0


class Notation:
    """Writes terms on one line. Other notations override the methods up to `formula`.

    A formula is joined by `row` and `breakable`, so that `lines.wrapped` can break it on its tree.
    """

    space = " "  # between a function and its bare argument

    def __init__(self, digits: int = 4, most_shown: int = MOST_SHOWN) -> None:
        self.digits, self.most_shown = checked_digits(digits), most_shown
        self._derivatives: dict[tuple[Name | Symbol, ...], str] = {}

    def concatenate(self, parts: Iterable[str]) -> str:
        return "".join(parts)

    def number(self, x: float, digits: int | None = None) -> str:
        return number_text(x, self.digits if digits is None else digits)

    def name(self, name: Name) -> str:
        return str(name)

    def vector(self, name: Name) -> str:
        return self.name(name)

    def function(self, name: str) -> str:
        return name

    def words(self, text: str) -> str:
        return text

    def signs(self, text: str) -> str:
        return text

    def brackets(self, text: str) -> str:
        return self.row("(", text, ")")

    def fraction(self, above: str, below: str) -> str:
        return self.row(above, self.signs("/"), below)

    def quotient(self, above: str, below: Sequence[Term]) -> str:
        text = self.factors(below)
        return self.fraction(above, self.brackets(text) if len(below) > 1 else text)

    def root(self, sign: str, of: Term) -> str:
        return self.row(sign, self.tight(of))

    def power(self, base: str, exponent: Term) -> str:
        if isinstance(exponent, Number) and exponent.value in range(-99, 100):
            return self.row(base, superscript(str(int(exponent.value))))
        return self.row(base, "^", self.tight(exponent))

    def transposed(self, text: str) -> str:
        return self.row(text, "ᵀ")

    def entry(self, text: str, index: int) -> str:
        return self.row(text, subscript(str(index)))

    def matrix(self, matrix: Matrix) -> str:
        """Write a column as [1, 2]ᵀ, and a matrix row by row as [1, 2; 3, 4]."""
        if matrix.columns == 1:
            return self.transposed(self.matrix(matrix.transposed()))
        most = self.most_shown if matrix.rows == 1 else min(self.most_shown, 4)
        rows = (
            self.signs("…") if row[0] == self.signs("⋮") else self.listed(row)
            for row in self.cells(matrix, most)
        )
        return self.row("[", self.listed(rows, ";"), "]")

    # ---- Joining parts

    def row(self, *parts: str) -> Written:
        """Join parts with no line break between them."""
        written = Written(self.concatenate(parts))
        size, tallest = 0.0, 0
        for part in parts:
            if isinstance(part, Written):
                size, tallest = size + part.width, max(tallest, part.height)
            else:
                size += text_width(part)
        written.width, written.height = size, tallest
        written.parts = parts
        return written

    def breakable(self, parts: Iterable[str]) -> Written:
        """Join parts, and allow a line break before each."""
        written = self.row(*parts)
        written.is_breakable = True
        return written

    def joined(self, sign: str, parts: Iterable[str]) -> str:
        """Join parts with a sign between them, which starts the new line at a break."""
        first, *others = parts
        sign = self.signs(sign)
        return self.breakable([first, *(self.row(sign, x) for x in others)]) if others else first

    def listed(self, parts: Iterable[str], separator: str = ",") -> str:
        *others, last = parts
        return self.breakable([*(self.row(x, self.signs(f"{separator} ")) for x in others), last])

    def cells(self, matrix: Matrix, most: int) -> list[list[str]]:
        """Write the entries of a matrix, with dots for those past `most` rows or columns.

        Where that would leave nothing but zeros, the largest entry is among them.
        """
        rows, columns = _shown(matrix.rows, most), _shown(matrix.columns, most)
        seen = (
            matrix.entry(i, j) for i in rows for j in columns if i is not None and j is not None
        )
        if max(matrix.shape) > most and not any(seen):
            top = max(positions(matrix.shape), key=lambda at: abs(matrix.entry(*at)))
            rows, columns = _shown(matrix.rows, most, top[0]), _shown(matrix.columns, most, top[1])

        def cell(i: int | None, j: int | None) -> str:
            if i is None or j is None:
                return self.signs("…" if i is not None else "⋱" if j is None else "⋮")
            entry = matrix.entry(i, j)
            return self.signs("•") if entry is ABSENT else self.number(entry)

        return [[cell(i, j) for j in columns] for i in rows]

    # ---- Equations

    def sides(self, equation: Equation) -> list[str]:
        """Write each side of an equation, but for those that only repeat another."""
        first, *middle = map(self.side, equation.sides)
        if not middle or (set(middle) == {first} and not equation.names):
            return [first]
        last = middle.pop()
        return [first, *(x for x in dict.fromkeys(middle) if x not in (first, last)), last]

    def side(self, term: Term) -> str:
        """Write a whole formula. One that is just a number is rounded like any other result."""
        return self.number(term.value) if isinstance(term, Number) else self.formula(term)

    def phrase(self, phrase: Phrase) -> str:
        """Write words, a formula, an equation, or several of these in a row."""
        if isinstance(phrase, str):
            return self.breakable(map(self.words, re.findall(r"\s*\S+|\s+", phrase)))
        if isinstance(phrase, Equation):
            return self.joined(" = ", self.sides(phrase))
        if not isinstance(phrase, list):
            return self.side(phrase)
        texts: list[str] = []
        for part in phrase:
            is_attached = isinstance(part, str) and part.startswith(",")
            texts.append(self.row(*[texts.pop()] if is_attached else (), self.phrase(part)))
        return self.breakable(texts)

    def derivative(self, of: Name | Symbol, by: Name | Symbol) -> str:
        if (of, by) not in self._derivatives:  # a graph's few come up again and again
            symbols = (Symbol(x) if isinstance(x, Name) else x for x in (of, by))
            differentials = (self.row(self.signs("∂"), self.tight(x)) for x in symbols)
            self._derivatives[of, by] = self.fraction(*differentials)
        return self._derivatives[of, by]

    def remark(self, text: str) -> str:
        return self.words(f" ({text})")

    def arithmetic(self, term: Arithmetic) -> str:
        """Write 2 · (−1) or 2 − 3, with enough digits that it comes out on paper."""
        numbers, digits = term.numbers, self.digits
        if term.sign == "+":
            digits = digits_that_give(term.result, sum, numbers, digits)
            later = (
                self.row(self.signs(" − " if x < 0 else " + "), self.number(abs(x), digits))
                for x in numbers[1:]
            )
            return self.breakable([self.number(numbers[0], digits), *later])
        if len(numbers) <= MOST_FACTORS:
            digits = digits_that_give(term.result, math.prod, numbers, digits)
        texts = []
        for place, x in enumerate(shortened(numbers)):
            text = self.signs("…") if x is None else self.number(x, digits)
            texts.append(self.brackets(text) if place and x is not None and x < 0 else text)
        return self.joined(f" {term.sign} ", texts)

    # ---- Formulas

    def formula(self, term: Term) -> str:
        match term:
            case Symbol(name):
                is_vector = isinstance(term, Vector | Alias) and not is_scalar(term)
                return self.vector(name) if is_vector else self.name(name)
            case Number(value):
                return self.number(value, max(self.digits, digits_of_constant(value)))
            case Sum():
                return self.breakable(self._summands(term))
            case Product():
                return self._product(term)
            case Power(Call(function, (argument,)), Number(n) as exponent) if (
                function in BARE_FUNCTIONS and n in (2, 3, 4)
            ):
                square = self.power(self.function(function), exponent)
                return self.row(square, self._argument(argument))
            case Power(base, exponent) if _ends_raised(base):
                return self.power(self.brackets(self.formula(base)), exponent)
            case Power(base, exponent):
                return self.power(self.tight(base), exponent)
            case Test():
                return self.row("[", self.condition(term), "]")
            case Call():
                return self._call(term)
            case Infix():
                return self._infix(term)
            case Derivative(of, by):
                return self.derivative(of, by)
            case Remarked(inner, remark):
                return self.row(self.side(inner), self.remark(remark))
            case Literal(matrix):
                return self.matrix(matrix)
            case Arithmetic():
                return self.arithmetic(term)

    def condition(self, term: Term) -> str:
        """Write x > 0, without the brackets that make it a number."""
        match term:
            case Product(1, tests, ()) if all(isinstance(test, Test) for test in tests):
                return self._connected(" and ", tests)
            case Test(">", Sum(tests), Number(0)) if all(isinstance(x, Test) for x in tests):
                return self._connected(" or ", tests)
            case Test(relation, left, right):
                return self.joined(f" {relation} ", map(self.formula, (left, right)))
        return self.formula(term)

    def _connected(self, word: str, tests: Sequence[Term]) -> str:
        def write(test: Term) -> str:
            match test:
                case Test(_, Sum((Test(), *_))):
                    return self.brackets(self.condition(test))
            return self.condition(test)

        first, *others = map(write, tests)
        return self.breakable([first, *(self.row(self.words(word), x) for x in others)])

    def _summands(self, term: Sum) -> list[str]:
        first, *rest = term.terms
        texts = [self.formula(first)]
        for part in shortened(rest, ends=2):
            if part is None:
                texts.append(self.signs(" + …"))
            elif as_product(part).coefficient < 0:
                texts.append(self.row(self.signs(" − "), self._subtracted(minus(part))))
            else:
                text = self.formula(part)
                text = self.brackets(text) if is_negative(part) else text
                texts.append(self.row(self.signs(" + "), text))
        return texts

    def _subtracted(self, term: Term) -> str:
        return self.formula(term) if _is_matmul(term) else self._factor(term, last=True)

    def _product(self, term: Product) -> str:
        size = abs(term.coefficient)
        above = term.above if size == 1 and term.above else (Number(size), *term.above)
        if _is_matmul(above[-1]) and all(map(is_scalar, above[:-1])) and not is_negative(above[-1]):
            scale = [self.factors(above[:-1], ends=False)] if above[1:] else []
            text = self.joined("·", [*scale, self.formula(above[-1])])
        else:
            text = self.factors(above, ends=not term.below or _is_open_sum(above[-1]))
        text = self.quotient(text, term.below) if term.below else text
        return self.row(self.signs("−"), text) if term.coefficient < 0 else text

    def factors(self, factors: Sequence[Term], ends: bool = True) -> str:
        """Write a product. Between vectors or matrices, its sign is ⊙."""
        parts: list[str] = []
        after_vector = False
        for place, factor in enumerate(factors):
            is_vector = bool(factors[1:]) and not is_scalar(factor)
            text = self._factor(factor, last=ends and place == len(factors) - 1)
            if place:
                sign = " ⊙ " if is_vector and after_vector else _joint(factors[place - 1], factor)
                text = self.row(self.space if sign == " " else self.signs(sign), text)
            parts.append(text)
            after_vector |= is_vector
        return self.breakable(parts) if parts[1:] else parts[0]

    def _factor(self, term: Term, last: bool) -> str:
        is_open = isinstance(term, Derivative) or _is_open_sum(term)
        if isinstance(term, Symbol | Sum | Infix) or (is_open and not last):
            return self.tight(term)
        match term:  # sin x·y could be misread
            case Call(function, (argument,)) if not last and function in BARE_FUNCTIONS:
                return self.row(self.function(function), self.brackets(self.formula(argument)))
            case Power(Call(function, (argument,)), Number(2 | 3 | 4) as exponent) if (
                not last and function in BARE_FUNCTIONS
            ):
                square = self.power(self.function(function), exponent)
                return self.row(square, self.brackets(self.formula(argument)))
        return self.formula(term)

    def _infix(self, term: Infix) -> str:
        operands, texts = shortened(term.operands), []
        for place, operand in enumerate(operands):
            text = self.signs("…") if operand is None else self.side(operand)
            if operand is not None and operands[1:] and _needs_brackets(operand, term.sign, place):
                text = self.brackets(text)
            texts.append(text)
        if term.sign != "@":
            return self.joined(f" {term.sign} ", texts)
        signs = map(self.signs, itertools.starmap(_between_matrices, itertools.pairwise(operands)))
        return self.breakable([texts[0], *map(self.row, signs, texts[1:])])

    def _call(self, term: Call) -> str:
        match term:
            case Call("ᵀ", (operand,)):
                return self.transposed(self.tight(operand))
            case Call("[,]" | "[;]" as kind, parts):
                return self.row("[", self._listed(parts, kind[1]), "]")
            case Call("[:]", (whole, Symbol(index))):
                return self.row(self.tight(whole), self.signs(index.base))
            case Call("softmax", (Number(place), *logits)) if logits:
                whole_call = self.row(self.function("softmax"), self.brackets(self._listed(logits)))
                return self.entry(whole_call, int(place))
            case Call("Σ", (Symbol() | Power(Sum() | Symbol()) as operand,)):
                return self.row(self.function("Σ"), self.formula(operand))
            case Call("where", (test, *branches)):
                texts = [self.condition(test), *map(self.formula, branches)]
                return self.row(self.function("where"), self.brackets(self.listed(texts)))
            case Call("mod", (a, b)):
                return self.brackets(self.row(self.tight(a), self.words(" mod "), self.tight(b)))
            case Call("floordiv", (a, b)):
                return self._call(Call("floor", (over(a, b),)))
            case Call(function, (argument,)) if function in ROOTS:
                return self.root(ROOTS[function], argument)
            case Call(function, (argument,)) if function in FENCES:
                opening, closing = map(self.signs, FENCES[function])
                return self.row(opening, self.formula(argument), closing)
            case Call(function, (argument,)) if function in BARE_FUNCTIONS:
                return self.row(self.function(function), self._argument(argument))
        return self.row(self.function(term.function), self.brackets(self._listed(term.arguments)))

    def _listed(self, terms: Sequence[Term], separator: str = ",") -> str:
        parts = (self.formula(x) if x else self.signs("…") for x in shortened(terms, ends=2))
        return self.listed(parts, separator)

    def _argument(self, term: Term) -> str:
        if isinstance(term, Symbol | Number) and _is_tight(term):
            return self.row(self.space, self.formula(term))
        return self.brackets(self.formula(term))

    def tight(self, term: Term) -> str:
        """Write a term to stand under a root or a power: in brackets unless it is one piece."""
        return self.formula(term) if _is_tight(term) else self.brackets(self.formula(term))


class Tall(Notation):
    """Writes each matrix over several lines, in tall brackets, with the rest at mid height."""

    def concatenate(self, parts: Iterable[str]) -> str:
        if "\n" not in (flat := "".join(parts := list(parts))):
            return flat
        blocks = [part.split("\n") for part in parts]
        lines = max(map(len, blocks))
        for block in blocks:
            blank, above = [" " * int(width(block[0]))], (lines - 1) // 2 - (len(block) - 1) // 2
            block[:] = blank * above + block + blank * (lines - above - len(block))
        return "\n".join(map("".join, zip(*blocks, strict=True)))

    def brackets(self, text: str) -> str:
        return self._between("(⎛⎜⎝", text, ")⎞⎟⎠")

    def matrix(self, matrix: Matrix) -> str:
        cells = self.cells(matrix, self.most_shown)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        rows = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        return self._between("[⎡⎢⎣", measured("\n".join(rows), len(rows[0])), "]⎤⎥⎦")

    def _between(self, opening: str, text: str, closing: str) -> str:
        """Each bracket is given as its small form, and then its top, middle and bottom."""
        gaps = text.count("\n")
        left, right = (
            measured("\n".join(top + middle * (gaps - 1) + bottom) if gaps else small, 1)
            for small, top, middle, bottom in map(list, (opening, closing))
        )
        return self.row(left, text, right)


def _shown(count: int, most: int, wanted: int = 0) -> Sequence[int | None]:
    """Return the rows or columns to print, with None for each gap. They include `wanted`."""
    if count <= most:
        return range(count)
    if most // 2 <= wanted < count - 1:
        return [0, *[None] * (wanted > 1), wanted, *[None] * (wanted < count - 2), count - 1]
    return [*range(most // 2), None, count - 1]


def _joint(left: Term, right: Term) -> str:
    """Return the sign between two factors: none in 2x and σ(z)(1 − σ(z)), a dot in w·x."""
    base = right.base if isinstance(right, Power) else right
    if isinstance(left, Alias) and isinstance(right, Alias | Sum) and is_scalar(left):
        return ""  # pᵢpⱼ and pᵢ(1 − pᵢ), as every textbook has them
    if isinstance(base, Sum):
        closed = isinstance(left, Call) and left.function not in ROOTS
        return "" if closed or isinstance(left, Number | Sum) else "·"
    if isinstance(left, Number) and left.value and "e" not in number_text(left.value):
        if isinstance(base, Symbol) and re.fullmatch(r"[^\W\d_e]", base.name.base):
            return ""
        if isinstance(base, Call):
            return "" if base.function in ROOTS | FENCES else " "
    return "·"


def _between_matrices(left: Term | None, right: Term | None) -> str:
    """Return the sign of a matrix product: none between single letters, as in Wᵀδ."""

    def letter(term: Term | None) -> Name | None:
        match term:
            case Call("ᵀ", (operand,)):
                return letter(operand)
            case Symbol(name) if len(name.base) == 1 and (name.subscript or not is_scalar(term)):
                return name
        return None

    if isinstance(left, Literal | Number) or isinstance(right, Literal | Number):
        return " · "
    if isinstance(left, Derivative) and isinstance(right, Derivative):
        return " · "
    first = letter(left)
    is_clear = first and not re.search("[_^]", str(first))  # W_QX could be misread
    return "" if is_clear and letter(right) else "·"


def _needs_brackets(operand: Term, sign: str, place: int) -> bool:
    if place and is_negative(operand):
        return True
    if sign == "+":
        return False
    if isinstance(operand, Infix):
        return operand.sign != sign or sign in "⋆∗"
    if sign in "@⋆∗" and not isinstance(operand, Derivative | Number):
        return not (_is_tight(operand) or isinstance(operand, Remarked))
    return isinstance(operand, Sum)


def _ends_raised(term: Term) -> bool:
    """Whether an exponent after this term would run into what is raised already: σ², Xᵀ."""
    if isinstance(term, Symbol):
        return term.name.superscript.isalnum()
    return isinstance(term, Call) and term.function == "ᵀ"


def _is_matmul(term: Term) -> bool:
    return isinstance(term, Infix) and term.sign == "@"


def _is_open_sum(term: Term) -> bool:
    """Whether this is a sum like Σ(y − ŷ)², which could take in what follows it."""
    match term:
        case Call("Σ", (Symbol() | Power(Sum() | Symbol()),)):
            return True
    return False


def _is_tight(term: Term) -> bool:
    match term:
        case Symbol(name):
            return bool(_ONE_PIECE.fullmatch(name.base))
        case Number(value):
            return value >= 0 and "e" not in number_text(value)
        case Call(function):
            return not (_is_open_sum(term) or function in ROOTS or function in BARE_FUNCTIONS)
    return isinstance(term, Test | Literal)
