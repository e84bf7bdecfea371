"""The same notation in LaTeX, for pdflatex with amsmath and nothing more.

TeX breaks no displayed formula and no table, so this does. Widths are in em. They are estimated as
a formula is written, and err on the wide side.
"""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from .lines import Written, height, measured, pieces, runs, width, wrapped
from .matrices import Matrix
from .names import SUBSCRIPTS, SUPERSCRIPTS, Name
from .notation import MOST_SHOWN, Notation
from .terms import Term

LINE = 32.0  # the article class leaves 32.9 to 34.5 on A4
WIDEST_PIECE = 14.0  # of what cannot be broken: a fraction, a root, a part of a long name
MOST_LINES = 30  # of one tabular, which must fit a page
SCRIPT = 0.8  # the size of a subscript or a superscript

_WIDTHS = dict.fromkeys("+−-=<>×⊙⋆∗≤≥≠", 0.8) | dict.fromkeys("mwMW@%∞…⋱", 1.2)
_WIDTHS |= dict.fromkeys("0123456789", 0.5) | dict.fromkeys(",;()[]|", 0.42)
_WIDTHS |= {".": 0.3, " ": 0.29, "·": 0.8, "∂": 0.65}

_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o}
    pi rho varsigma sigma tau upsilon varphi chi psi omega"""
_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SIGNS = "partial ell cdot times leq geq neq approx infty dots surd nabla to leftarrow pm sum"
_SIGNS += " bullet odot cdots vdots ddots lfloor rfloor lceil rceil star ast"
_MATH = {
    character: f"\\{command}"
    for characters, commands in (
        ("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK),
        ("ΓΔΘΛΞΠΣΥΦΨΩ", _CAPITALS),
        ("∂ℓ·×≤≥≠≈∞…√∇→←±∑•⊙⋯⋮⋱⌊⌋⌈⌉⋆∗", _SIGNS),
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
def _width(text: str) -> float:
    """Estimate the width of plain text. A character with no glyph prints as its code."""

    def one(character: str) -> float:
        if character in _WIDTHS:
            return _WIDTHS[character]
        if _escaped(character).startswith("[U+"):
            return 5.5
        return 0.6 if character.islower() else 0.85

    return sum(map(one, text))


@lru_cache(maxsize=4096)
def _upright(text: str) -> list[Written]:
    """Write words for a formula, in parts that are short enough for a line."""
    text = unicodedata.normalize("NFC", text)
    parts = (text[run] for run in runs(map(_width, text), WIDEST_PIECE - 4))
    return [measured(rf"\text{{{escape(part)}}}", _width(part)) for part in parts]


class Latex(Notation):
    """Writes terms for LaTeX's maths mode. With `in_rows`, a column is written transposed."""

    space = measured(r"\,", 0.2)

    def __init__(
        self, digits: int = 4, most_shown: int = MOST_SHOWN, in_rows: bool = False
    ) -> None:
        super().__init__(digits, most_shown)
        self._in_rows = in_rows

    def number(self, x: float, digits: int | None = None) -> str:
        text = super().number(x, digits)
        mantissa, _, power = text.replace("−", "-").partition("e")
        tex = mantissa.replace("∞", r"\infty").replace("NaN", r"\mathrm{NaN}")
        return measured(
            tex + rf"{{\times}}10^{{{power}}}" * bool(power), _width(text) + 1.2 * bool(power)
        )

    def name(self, name: Name) -> str:
        return self._with_indices(self._letter(name.base), name)

    def vector(self, name: Name) -> str:
        return self._with_indices(self._letter(name.base, r"\boldsymbol{{{}}}", 1.2), name)

    def _letter(self, text: str, style: str = "{}", size: float = 1.0) -> str:
        """Write one letter in italics, with its accent. Anything longer is upright text."""
        parts = unicodedata.normalize("NFD", text)
        letter, mark = parts[:1], parts[1:]
        is_letter = letter in _MATH or (letter.isascii() and letter.isalpha())
        if not is_letter or (mark and mark not in _ACCENTS):
            return self.words(text)
        symbol = f"{{{_MATH[letter]}}}" if letter in _MATH else letter
        symbol = f"\\{_ACCENTS[mark][1]}{{{symbol}}}" if mark else symbol
        return measured(style.format(symbol), size * _width(letter))

    def _with_indices(self, base: str, name: Name) -> str:
        indices = {"_": name.subscript, "^": name.raised}
        tex = "".join(f"{sign}{{{index}}}" for sign, index in indices.items() if index)
        written = self.row(base, measured(tex, SCRIPT * max(map(_width, indices.values()))))
        written.ends_raised = bool(name.raised)
        return written

    def function(self, name: str) -> str:
        letter = name.rstrip("′")
        primes = len(name) - len(letter)
        return self.row(self._letter(letter), measured("'" * primes, 0.3 * primes))

    def words(self, text: str) -> str:
        return self.breakable(_upright(text))

    def signs(self, text: str) -> str:
        commands = (_MATH.get(x, f"\\{x}" if x in "{}" else x) for x in text)
        tex = "".join(f"{x} " if x[1:].isalpha() else x for x in commands)
        return measured(tex.replace("  ", " "), _width(text.replace(" · ", "·")))

    def brackets(self, text: str) -> str:
        # Unlike \left and \right, these may stand on different lines.
        size = ("", "bigg", "Bigg")[height(text)]
        if not size:
            return self.row(self.signs("("), text, self.signs(")"))
        return self.row(measured(rf"\{size}l(", 0.9), text, measured(rf"\{size}r)", 0.9))

    def fraction(self, above: str, below: str) -> str:
        if (size := max(width(above), width(below))) <= WIDEST_PIECE:
            return measured(rf"\frac{{{above}}}{{{below}}}", size + 0.3, height=1)
        return self.joined(" / ", map(self.brackets, (above, below)))

    def quotient(self, above: str, below: Sequence[Term]) -> str:
        text = self.factors(below) if below[1:] else self.formula(below[0])
        if height(above) and not height(text):  # fractions and matrices keep their size
            return self.joined(" · ", [above, self.fraction(self.number(1), text)])
        return self.fraction(above, text)

    def root(self, sign: str, of: Term) -> str:
        text, degree = self.formula(of), "[3]" * (sign == "∛")
        if width(text) <= WIDEST_PIECE - 1.1:
            return measured(rf"\sqrt{degree}{{{text}}}", width(text) + 1.1, height(text))
        return self.brackets(self._raised(self.brackets(text), f"1/{3 if degree else 2}"))

    def power(self, base: str, exponent: Term) -> str:
        text = self.formula(exponent)
        if width(text) <= WIDEST_PIECE:
            return self._raised(base, text)
        return self.row(base, measured(r"\text{\^{}}", 0.6), self.brackets(text))

    def transposed(self, text: str) -> str:
        return self._raised(text, measured(r"\top", 0.85))

    def _raised(self, base: str, text: str) -> str:
        gap = "{}" * (isinstance(base, Written) and base.ends_raised)
        written = self.row(base, measured(f"{gap}^{{{text}}}", SCRIPT * width(text)))
        written.ends_raised = True
        return written

    def entry(self, text: str, index: int) -> str:
        return self.row(text, measured(f"_{{{index}}}", SCRIPT * _width(str(index))))

    def matrix(self, matrix: Matrix) -> str:
        """Write a matrix in brackets. One that is too wide goes on in the next line."""
        if self._in_rows and matrix.columns == 1:
            return self.transposed(self.matrix(matrix.transposed()))
        cells = self.cells(matrix, self.most_shown)
        widths = [max(map(width, column)) + 1 for column in zip(*cells, strict=True)]
        spans, parts = runs(widths, LINE * 0.58), []
        for span in spans:
            body = r" \\ ".join(" & ".join(row[span]) for row in cells)
            left, right = "[" if span is spans[0] else ".", "]" if span is spans[-1] else "."
            # Unlike bmatrix, array takes more than ten columns.
            columns = f"{'@{}' * (left != '.')}{'r' * len(widths[span])}{'@{}' * (right != '.')}"
            array = rf"\begin{{array}}{{{columns}}} {body} \end{{array}}"
            parts.append(measured(rf"\left{left}{array}\right{right}", sum(widths[span]) + 1, 2))
        return self.breakable(parts)


class FlatLatex(Latex):
    """For the cells of a table, where a built-up fraction or matrix would be out of scale."""

    fraction, quotient, matrix = Notation.fraction, Notation.quotient, Notation.matrix


def align(rows: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Return an `align*` block. Each row is a left side, and all that it equals on a line each."""
    margin = max((width(left) for left, _ in rows if width(left) <= LINE / 4), default=0.0)
    room = LINE - margin - 2  # for the = or the indent
    blocks = []
    for left, sides in rows:
        lines = []
        for side in sides:
            first, *others = map(str.strip, wrapped(side, room))
            lines += [f"&= {first}", *(rf"&\quad {{}} {line}" for line in others)]
        if width(left) <= margin:
            lines[0] = f"{left} {lines[0]}"
        else:
            lines[:0] = (f"& {line}" for line in wrapped(left, room))
        blocks.append(" \\\\\n  ".join(lines))
    block = "\\begin{align*}\n" + " \\\\[1ex]\n".join(blocks) + "\n\\end{align*}"
    return f"{{\\allowdisplaybreaks\n{block}}}" if block.count(r"\\") > 12 else block


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table of formulas. One that is too wide or too long becomes several."""
    padding, columns = 1.2, list(zip(header, *rows, strict=True))
    least = [
        max(sum(map(width, piece)) for cell in column for piece in pieces(cell, 0)) + padding
        for column in columns
    ]
    natural = [
        max([size, *(width(cell) + padding for cell in column[1:])])
        for size, column in zip(least, columns, strict=True)
    ]
    spare = min(LINE - sum(natural), 0)
    rooms = [max(size, wanted + spare) for size, wanted in zip(least, natural, strict=True)]
    tables = []
    for run in runs(rooms[1:], LINE - rooms[0]):
        chosen = [0, *range(1, len(columns))[run]]
        head, *body = (
            [list(wrapped(row[i], rooms[i] - padding + 1e-6)) for i in chosen]
            for row in (header, *rows)
        )
        for page in runs((max(map(len, row)) for row in body), MOST_LINES):
            lines = [rf"\begin{{tabular}}{{{'l' * len(chosen)}}}", *_lines_of(head), r"\hline"]
            lines += [line for row in body[page] for line in _lines_of(row)]
            tables.append("\n".join([r"\begin{center}", *lines, r"\end{tabular}", r"\end{center}"]))
    return "\n".join(tables)


def _lines_of(row: Sequence[Sequence[str]]) -> Iterator[str]:
    for cells in itertools.zip_longest(*row):
        yield " & ".join(f"${cell.strip()}$" if cell else "" for cell in cells) + r" \\"
