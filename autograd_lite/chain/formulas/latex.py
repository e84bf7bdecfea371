"""The same notation in LaTeX, for pdflatex with amsmath and nothing more."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from .names import SUBSCRIPTS, SUPERSCRIPTS, Name
from .notation import Notation, number_text
from .terms import Term
from .typesetting import BREAK, WIDEST_PIECE, width

_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o}
    pi rho varsigma sigma tau upsilon varphi chi psi omega"""
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SIGNS = "partial ell cdot times leq geq neq approx infty dots surd nabla to leftarrow pm sum"
_SIGNS += " bullet odot cdots vdots ddots lfloor rfloor lceil rceil"
_MATH = {
    character: f"\\{command}"
    for characters, commands in (
        ("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK),
        ("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITALS),
        ("∂ℓ·×≤≥≠≈∞…√∇→←±∑•⊙⋯⋮⋱⌊⌋⌈⌉", _SIGNS),
        ("ϵϑϕµ", "epsilon vartheta phi mu"),
    )
    for character, command in zip(characters, commands.split(), strict=True)
}
_MATH |= {g: rf"\mathrm{{{a}}}" for g, a in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)}
_MATH |= {"∛": r"\sqrt[3]{}"}
_MATH |= {"−": "-", "′": "{}'", "½": r"\tfrac12", "<": "<", ">": ">", "|": "|", "ᵀ": r"{}^{\top}"}
_MATH |= {small: f"{{}}_{{{plain}}}" for plain, small in SUBSCRIPTS.items() if plain != ","}
_MATH |= {small: f"{{}}^{{{plain}}}" for plain, small in SUPERSCRIPTS.items()}

_TEXT = {character: f"\\{character}" for character in "#$%&_{}"}
_TEXT |= {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "-": "{-}", "`": r"\`{}"}
_TEXT |= {"'": r"\textquotesingle{}", '"': r"\texttt{\char34}"}
_TEXT |= {letter: letter for letter in "ßæÆœŒøØłŁı"}
# Combining marks: their text accent, and their maths accent.
_ACCENTS = {
    "\u0300": ("`", "grave"),
    "\u0301": ("'", "acute"),
    "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"),
    "\u0304": ("=", "bar"),
    "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"),
    "\u0308": ('"', "ddot"),
    "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"),
    "\u030c": ("v", "check"),
    "\u0327": ("c", "underline"),
}
_INDEX = re.compile("[₀-₉]{1,9}(?:,[₀-₉]{1,9}){1,3}")  # whose commas go down as well


def escape(text: str) -> str:
    """`text` for LaTeX's text mode, where it shows as typed."""
    first, *others = _INDEX.split(text)
    lowered = (unicodedata.normalize("NFKC", index) for index in _INDEX.findall(text))
    return _escaped(first) + "".join(map("${{}}_{{{}}}${}".format, lowered, map(_escaped, others)))


def _escaped(text: str) -> str:
    pieces: list[str] = []
    for whole in text:
        for character in whole if whole in _MATH else unicodedata.normalize("NFD", whole):
            if character in _ACCENTS and pieces:
                pieces[-1] = f"\\{_ACCENTS[character][0]}{{{pieces[-1]}}}"
            elif character in _MATH:
                pieces.append(f"${_MATH[character]}$")
            elif character in _TEXT or character.isascii():
                pieces.append(_TEXT.get(character, character))
            else:  # pdflatex has no glyph for it
                pieces.append(f"[U+{ord(character):04X}]{{\\allowbreak}}")
    return "".join(pieces)


def paragraph(text: str, display: str = "") -> str:
    """Running text. It is ragged, since TeX cannot hyphenate labels and formulas.

    A display that it introduces stays on the same page.
    """
    lines = [*map(escape, textwrap.wrap(text, 30, break_on_hyphens=False)), display]
    return "\n".join([r"\begin{flushleft}\relax", *filter(None, lines), r"\end{flushleft}"])


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """Upright text in a formula, in parts that are short enough for a line."""
    parts = [""]
    for character in unicodedata.normalize("NFC", text):
        if width(escape(parts[-1] + character)) > WIDEST_PIECE - 1:
            parts.append("")
        parts[-1] += character
    return BREAK.join(rf"\text{{{escape(part)}}}" for part in parts)


def _symbol(text: str) -> str:
    """One letter in italics, with its accent if it has one. Anything longer is upright text."""
    parts = unicodedata.normalize("NFD", text)
    letter, mark = parts[:1], parts[1:]
    is_letter = letter in _MATH or (letter.isascii() and letter.isalpha())
    if is_letter and (not mark or mark in _ACCENTS):
        symbol = f"{{{_MATH[letter]}}}" if letter in _MATH else letter
        return f"\\{_ACCENTS[mark][1]}{{{symbol}}}" if mark else symbol
    return words(text)


def _fits(tex: str) -> bool:
    """Whether this can go where no line may break."""
    return width(tex) <= WIDEST_PIECE


class Latex(Notation):
    dot, wide_dot, space, ellipsis, minus = r" \cdot ", r" \cdot ", r"\,", r"\dots", "-"
    comma, entrywise, partial = f",{BREAK}", r" \odot ", r"\partial "
    gap_or_break = rf"\,{BREAK}"

    def number(self, x: float, digits: int | None = None) -> str:
        text = number_text(x, self.digits if digits is None else digits)
        text = text.replace("−", "-").replace("∞", r"\infty").replace("NaN", r"\mathrm{NaN}")
        return re.sub(r"e(-?\d+)", r"{\\times}10^{\1}", text)

    def name(self, name: Name) -> str:
        index = f"_{{{name.subscript}}}" if name.subscript else ""
        text = _symbol(name.base) + index
        return f"{text}^{{{name.raised}}}" if name.raised else text

    def vector(self, name: Name) -> str:
        text = self.name(name)
        letter = _symbol(name.base)
        return text if r"\text" in letter else text.replace(letter, rf"\boldsymbol{{{letter}}}", 1)

    def transposed(self, text: str) -> str:
        return rf"{text}{{}}^{{\top}}" if "^" in text else rf"{text}^{{\top}}"

    def entry(self, text: str, index: int) -> str:
        return f"{text}_{{{index}}}"

    def gap(self, down: bool, across: bool) -> str:
        return _MATH[("⋱" if across else "⋮") if down else "⋯"]

    def brackets(self, text: str) -> str:
        # Unlike \left and \right, these may stand on different lines.
        return rf"\biggl({text}\biggr)" if r"\frac" in text else f"({text})"

    def function(self, name: str) -> str:
        letter = name.rstrip("′")
        return _symbol(letter) + "'" * (len(name) - len(letter))

    def fraction(self, above: str, below: str) -> str:
        if _fits(above) and _fits(below):
            return rf"\frac{{{above}}}{{{below}}}"
        return f"{self.brackets(above)} / {self.brackets(below)}"

    def words(self, text: str) -> str:
        return words(text)

    def signs(self, text: str) -> str:
        spaced = (f"{_MATH[x]} " if _MATH.get(x, x).startswith("\\") else x for x in text)
        return "".join(spaced).replace("; ", f";{BREAK}")

    def root(self, sign: str, of: Term) -> str:
        text, degree = self.formula(of), "[3]" * (sign == "∛")
        if _fits(text):
            return rf"\sqrt{degree}{{{text}}}"
        return self.brackets(f"{self.brackets(text)}^{{1/{3 if degree else 2}}}")

    def power(self, base: str, exponent: Term) -> str:
        text = self.formula(exponent)
        if not _fits(text):
            return rf"{base}\text{{\^{{}}}}{self.brackets(text)}"
        return f"{base}{{}}^{{{text}}}" if base.endswith((")}", "]}")) else f"{base}^{{{text}}}"

    def quotient(self, above: str, below: Sequence[Term]) -> str:
        alone = len(below) == 1
        return self.fraction(above, self.formula(below[0]) if alone else self.factors(below))


class FlatLatex(Latex):
    """For the cells of a table, where a built-up fraction would be tiny."""

    fraction, quotient = Notation.fraction, Notation.quotient
