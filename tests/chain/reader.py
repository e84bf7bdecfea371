"""Reads a printed formula as a person would, sharing no code with the printer.

Every quantity is a matrix, and a number is 1×1. A dot, or standing side by side, is the matrix
product; ⊙ and all else go entry by entry.
"""

import contextlib
import functools
import itertools
import operator
import re

import mpmath as mp
import numpy as np
from scipy import signal

from tests.oracle import exact

SCALAR = vars(exact) | {
    "ln": mp.log,
    "log₂": lambda x: mp.log(x, 2),
    "log₁₀": mp.log10,
    **{f"arc{name}": getattr(mp, f"a{name}") for name in ("sin", "cos", "tan")},
    **{f"ar{name}": getattr(mp, f"a{name}") for name in ("sinh", "cosh", "tanh")},
    "sgn": mp.sign,
    "σ": exact.sigmoid,
    "ReLU": exact.relu,
    "ReLU′": lambda x: x > 0,
    "LeakyReLU": exact.leaky_relu,
    "max": max,
    "min": min,
    "logsumexp": lambda *xs: exact.logsumexp(xs),
    "Γ": mp.gamma,
    "ψ": mp.digamma,
    "ψ′": lambda x: mp.polygamma(1, x),
    "φ": mp.npdf,
    "Φ": mp.ncdf,
}
SCALAR |= {
    f"{name}′": lambda x, f=f: mp.diff(f, x)
    for name, f in SCALAR.items()
    if f"{name}′" not in SCALAR
}


def entrywise(f):
    return np.vectorize(lambda *xs: float(f(*map(mp.mpf, map(float, xs)))), otypes=[float])


def colsoftmax(*logits):
    terms = np.exp(np.vstack(logits) - np.vstack(logits).max(axis=0))
    return terms / terms.sum(axis=0)


def softmax(*logits):
    return colsoftmax(*logits) if logits[0].shape[1] == 1 else colsoftmax(logits[0].T).T


FUNCTIONS = {name: entrywise(f) for name, f in SCALAR.items()} | {
    "softmax": softmax,
    "diag": np.diagflat,
    "colsoftmax": colsoftmax,
    "Σ": lambda x: x.sum(keepdims=True),
    "rowsum": lambda x: x.sum(axis=1, keepdims=True),
    "colsum": lambda x: x.sum(axis=0, keepdims=True),
    "rowmax": lambda x: x.max(axis=1, keepdims=True),
    "vec": lambda x: x.reshape(-1, 1),
    "flip": np.flip,
}


def windows(x, shape):
    return x.reshape(shape[0], len(x) // shape[0], shape[1], x.shape[1] // shape[1])


def spread(x, shape):
    return np.kron(x, np.ones((shape[0] // len(x), shape[1] // x.shape[1])))


def winners(x, shape):
    wins = windows(x, shape) == windows(x, shape).max(axis=(1, 3), keepdims=True)
    return (wins / wins.sum(axis=(1, 3), keepdims=True)).reshape(x.shape)


def scatter(x, index, shape):
    found = np.zeros(shape)
    np.add.at(found, chosen(index, shape), x)
    return found


def chosen(index, shape):
    """The rows and columns that [:,1…2] or [{1,3}] names."""

    def axis(text, count):
        numbers = [int(number) - 1 for number in re.findall("[0-9]+", text)] or [0, count - 1]
        return numbers if "{" in text else range(numbers[0], numbers[-1] + 1)

    return np.ix_(*map(axis, [*re.findall(AXIS, index), ":"], shape))


# A person takes the shape of these from the context. `readings` tries those of the sizes in use.
SHAPED = {
    "spread": spread,
    "reshape": np.reshape,
    "maxpool": lambda x, shape: windows(x, shape).max(axis=(1, 3)),
    "pad": lambda x, shape: np.pad(x, (np.subtract(shape, x.shape) // 2)[:, None]),
    "winners": winners,
    "scatter": scatter,
}
AXIS = r"(?::|[0-9]+(?:…[0-9]+)?|\{[0-9,]+\})"
INDEX = rf"\[{AXIS}(?:,{AXIS})?\]"
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
LOWERED = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
RELATIONS = dict(zip("<>≤≥=≠", map(vars(operator).get, "lt gt le ge eq ne".split()), strict=True))
FENCES = {"|": ("|", abs), "⌊": ("⌋", np.floor), "⌈": ("⌉", np.ceil)}
SIGNS_OF_MATRICES = {
    "⊙": np.multiply,
    "⋆": lambda x, kernel: signal.correlate2d(x, kernel, "valid"),
    "∗": signal.convolve2d,
}
CONSTANTS = {"π": np.pi, "e": np.e, "true": 1, "false": 0, "…": np.nan, "∞": np.inf}
NAME = r"[^\W\d_⁰¹²³⁴-⁹₀-₉ᵀ](?:[₀-₉]+(?:,[₀-₉]+)*)?(?:⁽[⁰¹²³⁴-⁹]+⁾)?"


@functools.lru_cache(maxsize=4)
def token_pattern(names):
    known = sorted({*FUNCTIONS, *SHAPED, *names, "true", "false", "mod"}, key=len, reverse=True)
    words = f"(?:{'|'.join(map(re.escape, known))})(?![₀-₉⁽]|,[₀-₉])"
    number, remark = r"[0-9.]+(?:e-?[0-9]+)?", r"\((?:direct|input \d+)\)"
    return re.compile(
        "|".join([words, INDEX, number, remark, "[⁰¹²³⁴-⁹⁻]+", "[₀-₉]+", NAME, r"\S"])
    )


def times(a, b):
    if a.size == 1 or b.size == 1:
        return a * b
    return a @ b


class Reader:
    def __init__(self, text, values, derivative, shapes=()):
        self.tokens = [*token_pattern(tuple(values)).findall(text), "end"]
        self.values, self.derivative = CONSTANTS | values, derivative
        self.bars, self.shapes = 0, list(shapes)

    def take(self, *options):
        return self.tokens.pop(0) if self.tokens[0] in options else None

    def until(self, closing):
        outer, self.bars = self.bars, closing == "|"
        value, self.bars = self.test(), outer
        assert self.take(closing), self.tokens
        return value

    def test(self):
        value = self.sum()
        if sign := self.take(*RELATIONS):
            return RELATIONS[sign](value, self.sum()) * 1.0
        return value % self.sum() if self.take("mod") else value

    def sum(self):
        value = -self.product() if self.take("−") else self.product()
        while sign := self.take("+", "−"):
            term = self.product() * (1 if sign == "+" else -1)
            value = value + term
        return value

    def product(self):
        value = self.matrix_product()
        while sign := self.take(*SIGNS_OF_MATRICES):
            value = SIGNS_OF_MATRICES[sign](value, self.matrix_product())
        return value

    def matrix_product(self):
        value = self.power()
        while self.tokens[0] not in ("end", "mod", *"⊙⋆∗+−)],;⌋⌉", *RELATIONS, *"|" * self.bars):
            value = (np.divide if self.take(*"·×/") == "/" else times)(value, self.power())
        return value

    def exponent(self):
        if self.tokens[0][0] in "⁰¹²³⁴⁵⁶⁷⁸⁹⁻":
            return int(self.tokens.pop(0).translate(RAISED))
        return self.atom() if self.take("^") else 1

    def power(self):
        value = self.atom()
        while self.tokens[0][0] in "₀₁₂₃₄₅₆₇₈₉":
            value = value[[int(self.tokens.pop(0).translate(LOWERED)) - 1]]
        while re.fullmatch(INDEX, self.tokens[0]):
            value = value[chosen(self.tokens.pop(0), value.shape)]
        return value.T if self.take("ᵀ") else value ** self.exponent()

    def listing(self, closing):
        outer, self.bars = self.bars, 0
        rows = [[self.test()]]
        while (sign := self.take(",", ";", closing)) != closing:
            assert sign, self.tokens
            rows += [[]] * (sign == ";")
            rows[-1] = [*rows[-1], self.test()]
        self.bars = outer
        return rows

    def atom(self):
        token = self.tokens.pop(0)
        if token in SHAPED:
            assert self.take("(")
            operand = self.test()
            index = [self.tokens.pop(0)] if self.take(",") else []
            assert self.take(")")
            return SHAPED[token](operand, *index, self.shapes.pop())
        if token == "(":
            return self.until(")")
        if token in FENCES:
            return FENCES[token][1](self.until(FENCES[token][0]))
        if token == "[":
            return np.block(self.listing("]"))
        if token in "√∛":
            return (np.sqrt if token == "√" else np.cbrt)(self.atom())
        if token == "∂":
            of, slash, partial, by, *self.tokens = self.tokens
            assert slash + partial == "/∂"
            remark = self.tokens.pop(0) if self.tokens[0][1:] and self.tokens[0][0] == "(" else ""
            return self.derivative(of, by, remark)
        if token in FUNCTIONS and token not in self.values:
            exponent = self.exponent()
            arguments = self.listing(")")[0] if self.take("(") else [self.atom()]
            if token == "Σ":  # Σ(y − ŷ)² is a sum of squares
                arguments = [arguments[0] ** self.exponent()]
            return FUNCTIONS[token](*arguments) ** exponent
        return np.atleast_2d(float(token) if token[0].isdigit() else self.values[token]) * 1.0


def read(text, values=None, derivative=None):
    with np.errstate(all="ignore"):
        return Reader(text, values or {}, derivative).until("end")


def readings(text, values, derivative):
    """Yield the value of a formula for each choice of the shapes that it leaves to the context."""
    sizes = {1, 2, *(size for value in values.values() for size in value.shape)}
    sizes |= {size + 2 for size in sizes if "pad" in text}
    shapes = sorted(itertools.product(sizes, repeat=2), key=lambda shape: -min(shape))
    count = len(re.findall("|".join(SHAPED), text))
    for choice in itertools.product(shapes, repeat=count):
        with np.errstate(all="ignore"), contextlib.suppress(*[ValueError, IndexError] * count):
            yield Reader(text, values, derivative, choice).until("end")


# ---- LaTeX, put back into plain text

COMMANDS = "partial ∂ cdot · odot ⊙ leq ≤ geq ≥ neq ≠ infty ∞ dots … sigma σ delta δ ell ℓ pi π"
COMMANDS += " Sigma Σ Gamma Γ Phi Φ varphi φ psi ψ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉"
COMMANDS += " bullet • star ⋆ ast ∗ mu μ gamma γ beta β"
SIGNS = dict(zip(COMMANDS.split()[::2], COMMANDS.split()[1::2], strict=True))
UP, DOWN = ({plain: chr(small) for small, plain in table.items()} for table in (RAISED, LOWERED))


def _braces(match):
    """The innermost pair of braces, with what stands before it."""
    before, inside = match[1] or "", match[2]
    if before == "_":
        return f"_{inside}" if inside.isalpha() else inside.translate(DOWN)
    if before == "^" and re.fullmatch(r"\(\d+\)", inside):
        return f"⁽{inside[1:-1].translate(UP)}⁾"
    if before == "^":
        return inside.translate(UP) if re.fullmatch(r"-?\d+", inside) else f"^({inside})"
    forms = {"\\sqrt": "√({})", "\\sqrt[3]": "∛({})", "\\frac": "«{}¦", "¦": "¦{}»", "\\hat": "ŷ"}
    return forms.get(before, "{}").format(inside)


def _matrix(match):
    rows = [row.split("&") for row in match[2].split(r"\\")]
    return f"⟦{match[1]}{';'.join(map(','.join, rows))}⟧"


def plain(tex):
    tex = re.sub(
        r"\\left([\[.])\\begin\{array\}\{[@{}r]+\} (.*?)\\end\{array\}\\right[].]", _matrix, tex
    )
    while found := re.search(r"⟦\[([^⟧]*)⟧\s*⟦\.([^⟧]*)⟧", tex):  # a matrix in two parts
        rows = zip(found[1].split(";"), found[2].split(";"), strict=True)
        tex = tex.replace(found[0], f"⟦[{';'.join(map(','.join, rows))}⟧")
    tex = tex.replace(r"\{", "⦃").replace(r"\}", "⦄")
    tex = re.sub(r"\{\\times\}10\^\{(-?\d+)\}", r"e\1", tex.replace("⟦", "").replace("⟧", "]"))
    tex = re.sub(r"(?<!e)-|(?<=[^0-9]e)-", "−", tex.replace(r"^{\top}", "ᵀ").replace("'", "′"))
    tex = re.sub(r"\\(?:[bB]igg[lr]|allowbreak ?)|\$", "", tex).replace(r"\,", " ")
    tex = re.sub(
        r"\\([a-zA-Z]+)", lambda m: SIGNS.get(m[1], m[0]), tex.replace(r"\text{\^{}}", "^")
    )
    while "{" in tex:
        tex = re.sub(r"(\\[a-z]+(?:\[3\])?|[_^¦])?\{([^{}]*)\}", _braces, tex, count=1)
    tex = re.sub(r"«∂\s*([^«¦]*)¦∂\s*([^«»]*)»", r"∂\1/∂\2", tex)
    tex = tex.replace("«", "((").replace("¦", ")/(").replace("»", "))")
    return re.sub("… +", "…", tex.replace("⦃", "{").replace("⦄", "}"))


def latex_equations(tex):
    """Each row of each `align*` block, as plain text."""
    for block in re.findall(r"\\begin\{align\*\}(.*?)\\end\{align\*\}", tex, re.DOTALL):
        for row in block.split("\\\\[1ex]"):
            row = re.sub(r"^\s*&| \\\\\n\s*&(\\quad \{\})?", " ", row).replace("&=", "=")
            yield " ".join(plain(row).split())


def shows(text, *numbers):
    """Whether each of these numbers stands in the text, rounded to two digits or more."""
    found = re.findall(r"−?-?[0-9]+\.?[0-9]*(?:e-?[0-9]+)?", text)

    def is_rounded(word, number):
        mantissa, _, power = word.replace("−", "-").partition("e")
        unit = 10.0 ** (int(power or 0) - len(mantissa.partition(".")[2]))
        return abs(float(f"{mantissa}e{power or 0}") - number) <= min(unit * 0.51, abs(number) / 20)

    return all(any(is_rounded(word, number) for word in found) for number in numbers)
