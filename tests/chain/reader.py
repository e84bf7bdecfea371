"""Reads a printed formula as a person would, sharing no code with the printer.

Every quantity is a matrix, and a number is 1×1. A dot, or standing side by side, is the matrix
product; ⊙ and all else go entry by entry.
"""

import functools
import operator
import re

import mpmath as mp
import numpy as np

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


def softmax(*logits):
    terms = np.exp(np.vstack(logits) - np.vstack(logits).max(axis=0))
    return terms / terms.sum(axis=0)


FUNCTIONS = {name: entrywise(f) for name, f in SCALAR.items()} | {
    "softmax": softmax,
    "diag": np.diagflat,
    "Σ": lambda x: x.sum(axis=0 if len(x) > 1 else 1, keepdims=True),
    "Σₖ": lambda x: x.sum(axis=1, keepdims=True),
}
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
LOWERED = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
RELATIONS = dict(zip("<>≤≥=≠", map(vars(operator).get, "lt gt le ge eq ne".split()), strict=True))
FENCES = {"|": ("|", abs), "⌊": ("⌋", np.floor), "⌈": ("⌉", np.ceil)}
CONSTANTS = {"π": np.pi, "e": np.e, "true": 1, "false": 0, "…": np.nan, "∞": np.inf}
NAME = r"[^\W\d_⁰¹²³⁴-⁹₀-₉ᵀ](?:[₀-₉]+(?:,[₀-₉]+)*)?(?:⁽[⁰¹²³⁴-⁹]+⁾)?"


@functools.lru_cache(maxsize=4)
def token_pattern(names):
    known = sorted({*FUNCTIONS, *names, "true", "false", "mod"}, key=len, reverse=True)
    words = f"(?:{'|'.join(map(re.escape, known))})(?![₀-₉⁽]|,[₀-₉])"
    number, remark = r"[0-9.]+(?:e-?[0-9]+)?", r"\((?:direct|input \d+)\)"
    return re.compile("|".join([words, number, remark, "[⁰¹²³⁴-⁹⁻]+", "[₀-₉]+", NAME, r"\S"]))


def times(a, b):
    if a.size == 1 or b.size == 1:
        return a * b
    return a @ (b if len(b) == a.shape[1] else b.reshape(-1, 1))  # a batch as one long vector


class Reader:
    def __init__(self, text, values, derivative):
        self.tokens = [*token_pattern(tuple(values)).findall(text.replace("[:,k]", "")), "end"]
        self.values, self.derivative = CONSTANTS | values, derivative
        self.bars = 0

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
            value = value + (term.reshape(value.shape) if term.size == value.size else term)
        return value

    def product(self):
        value = self.matrix_product()
        while self.take("⊙"):
            value = value * self.matrix_product()
        return value

    def matrix_product(self):
        value = self.power()
        while self.tokens[0] not in ("end", "mod", *"⊙+−)],;⌋⌉", *RELATIONS, *"|" * self.bars):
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


# ---- LaTeX, put back into plain text

COMMANDS = "partial ∂ cdot · odot ⊙ leq ≤ geq ≥ neq ≠ infty ∞ dots … sigma σ delta δ ell ℓ pi π"
COMMANDS += " Sigma Σ Gamma Γ Phi Φ varphi φ psi ψ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉"
SIGNS = dict(zip(COMMANDS.split()[::2], COMMANDS.split()[1::2], strict=True))
UP, DOWN = ({plain: chr(small) for small, plain in table.items()} for table in (RAISED, LOWERED))


def _braces(match):
    """The innermost pair of braces, with what stands before it."""
    before, inside = match[1] or "", match[2]
    if before == "_":
        return inside.translate(DOWN).replace("k", "ₖ")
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
    tex = re.sub(r"\{\\times\}10\^\{(-?\d+)\}", r"e\1", tex.replace("⟦", "").replace("⟧", "]"))
    tex = re.sub(r"(?<!e)-|(?<=[^0-9]e)-", "−", tex.replace(r"^{\top}", "ᵀ").replace("'", "′"))
    tex = re.sub(r"\\(?:[bB]igg[lr]|allowbreak ?)|\$", "", tex).replace(r"\,", " ")
    tex = re.sub(
        r"\\([a-zA-Z]+)", lambda m: SIGNS.get(m[1], m[0]), tex.replace(r"\text{\^{}}", "^")
    )
    while "{" in tex:
        tex = re.sub(r"(\\[a-z]+(?:\[3\])?|[_^¦])?\{([^{}]*)\}", _braces, tex, count=1)
    tex = re.sub(r"«∂\s*([^«¦]*)¦∂\s*([^«»]*)»", r"∂\1/∂\2", tex)
    return tex.replace("«", "((").replace("¦", ")/(").replace("»", "))")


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
