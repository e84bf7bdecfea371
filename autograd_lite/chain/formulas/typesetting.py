"""Fitting LaTeX to the paper. TeX breaks no displayed formula and no table, so this does.

Widths are in em, and are estimates that err on the wide side.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

LINE = 32.0  # the article class leaves 32.9 to 34.5 on A4
WIDEST_PIECE = 14.0  # of what cannot be broken: a fraction, a root, a part of a long name
MOST_LINES = 30  # of one tabular, which must fit a page
BREAK = r"\allowbreak "

_TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|.")
_BREAKS_BEFORE = re.compile(r" (?:[-+=/]|\\cdot|\\odot|\\times) |\\allowbreak")
_OPEN_ENDED = re.compile(r"(?:\+|\\cdot|\\odot|\() *$")
_UNSEEN = r"text mathrm mathit boldsymbol operatorname hat bar tilde dot bigl bigr allowbreak"
_WIDTHS: dict[str, float] = {f"\\{command}": 0.0 for command in _UNSEEN.split()}
_WIDTHS |= dict.fromkeys([*"+-=<>", r"\times", r"\odot", r"\leq", r"\geq", r"\neq", r"\dots"], 0.8)
_WIDTHS |= dict.fromkeys([*"mwMW@%", r"\infty", r"\sqrt", r"\quad", r"\cdots"], 1.1)
_WIDTHS |= dict.fromkeys("0123456789", 0.5) | dict.fromkeys(",()[]|", 0.42) | {".": 0.3}
_WIDTHS |= {" ": 0.29, r"\cdot": 0.3, r"\,": 0.2, r"\partial": 0.35}  # each with a space


class Piece(NamedTuple):
    """LaTeX that stays on one line."""

    tex: str
    width: float


@lru_cache(maxsize=4096)
def width(tex: str) -> float:
    return _width_of_group(iter(_TOKEN.findall(tex)))


def _width_of_group(tokens: Iterator[str]) -> float:
    inside = itertools.takewhile(lambda token: token != "}", tokens)
    return sum(_width_of(token, tokens) for token in inside)


def _width_of(token: str, rest: Iterator[str]) -> float:
    if token == "{":
        return _width_of_group(rest)
    if token in ("_", "^"):
        return 0.8 * _width_of(next(rest), rest)
    if token == r"\frac":
        return 0.3 + max(_width_of(next(rest), rest), _width_of(next(rest), rest))
    return _WIDTHS.get(token, 0.6 if token.islower() and len(token) == 1 else 0.85)


def pieces(tex: str) -> list[Piece]:
    """A formula, cut before signs outside all braces. Products and brackets are cut if need be."""
    if not _BREAKS_BEFORE.search(tex):
        return [Piece(tex, width(tex))]
    cuts, braces, brackets = [], 0, 0
    for token in _TOKEN.finditer(tex):
        braces += (token[0] == "{") - (token[0] == "}")
        if braces == 0:
            brackets += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
            if sign := _BREAKS_BEFORE.match(tex, token.start()):
                cuts.append((token.start(), 2 * brackets + (sign[0].strip() not in "+-=")))
    found, waiting = [], [(0, len(tex), cuts)]
    while waiting:
        start, end, cuts = waiting.pop()
        size = width(tex[start:end])
        if not cuts or (size <= WIDEST_PIECE and (start, end) != (0, len(tex))):
            found.append(Piece(tex[start:end].replace(BREAK, " "), size))
            continue
        outermost = min(depth for _, depth in cuts)
        parts: list[tuple[int, int, list[tuple[int, int]]]] = []
        inner: list[tuple[int, int]] = []
        for place, depth in [*cuts, (end, outermost)]:
            if depth == outermost:
                parts.append((start, place, inner))
                start, inner = place, []
            else:
                inner.append((place, depth))
        waiting += reversed(parts)
    return found


def _runs(widths: Iterable[float], room: float) -> list[slice]:
    """Neighbours that fit in `room` together."""
    runs: list[slice] = []
    used = 0.0
    for place, size in enumerate(widths):
        if runs and used + size <= room:
            runs[-1], used = slice(runs[-1].start, place + 1), used + size
        else:
            runs.append(slice(place, place + 1))
            used = size
    return runs


def _wrapped(formula: str | Sequence[Piece], room: float) -> list[str]:
    parts = pieces(formula) if isinstance(formula, str) else formula
    runs = _runs((part.width for part in parts), room)
    return ["".join(part.tex for part in parts[run]).strip() for run in runs]


def glued(parts: Sequence[Piece]) -> list[Piece]:
    """With each lone sign or opening bracket fixed to what follows it."""
    found: list[Piece] = []
    for part in parts:
        if found and _OPEN_ENDED.search(found[-1].tex) and found[-1].width < 4:
            part = Piece(found[-1].tex + part.tex, found.pop().width + part.width)
        found.append(part)
    return found


def together(sides: Sequence[Sequence[Piece]]) -> list[list[Piece]]:
    """The sides of an equation, with neighbours joined where they fit on one line."""
    sign = Piece(" = ", 1.4)
    widths = (sign.width + sum(piece.width for piece in side) for side in sides)
    runs = _runs(widths, LINE * 0.75 - 2)
    return [[piece for side in sides[run] for piece in (sign, *side)][1:] for run in runs]


def align(rows: Sequence[tuple[str, Sequence[str | Sequence[Piece]]]]) -> str:
    """An `align*` block. Each row is a left side and all that it equals, on a new line each."""
    margin = max((size for left, _ in rows if (size := width(left)) <= LINE / 4), default=0.0)
    room = LINE - margin - 2  # for the = or the indent
    blocks = []
    for left, sides in rows:
        lines = []
        for side in sides:
            first, *others = _wrapped(side, room)
            lines += [f"&= {first}", *(rf"&\quad {{}} {line}" for line in others)]
        if width(left) <= margin:
            lines[0] = f"{left} {lines[0]}"
        else:
            lines[:0] = (f"& {line}" for line in _wrapped(left, room))
        blocks.append(" \\\\\n  ".join(lines))
    block = "\\begin{align*}\n" + " \\\\[1ex]\n".join(blocks) + "\n\\end{align*}"
    return f"{{\\allowdisplaybreaks\n{block}}}" if block.count(r"\\") > 12 else block


def matrix(rows: Sequence[Sequence[str]]) -> list[Piece]:
    """A matrix in brackets. One that is too wide goes on in the next line."""
    widths = [max(map(width, column)) + 1 for column in zip(*rows, strict=True)]
    runs = _runs(widths, LINE * 0.65)
    parts = []
    for run in runs:
        body = r" \\ ".join(" & ".join(row[run]) for row in rows)
        left, right = "[" if run is runs[0] else ".", "]" if run is runs[-1] else "."
        # Unlike bmatrix, array takes more than ten columns.
        columns = f"{'@{}' * (left != '.')}{'r' * len(widths[run])}{'@{}' * (right != '.')}"
        array = rf"\begin{{array}}{{{columns}}} {body} \end{{array}}"
        parts.append(Piece(rf"\left{left}{array}\right{right}", sum(widths[run]) + 1))
    return parts


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table of formulas. One that is too wide or too long becomes several."""
    columns = list(zip(header, *rows, strict=True))
    widest = [max(x.width for cell in column for x in pieces(cell)) + 1.2 for column in columns]
    natural = [
        max([w, *(width(cell) + 1.2 for cell in x[1:])])
        for w, x in zip(widest, columns, strict=True)
    ]
    spare = min(LINE - sum(natural), 0)
    rooms = [max(least, size + spare) for least, size in zip(widest, natural, strict=True)]
    tables = []
    for run in _runs(rooms[1:], LINE - rooms[0]):
        chosen = [0, *range(1, len(columns))[run]]
        head, *body = (
            [_wrapped(row[i], rooms[i] - 1.2) for i in chosen] for row in (header, *rows)
        )
        for page in _runs((max(map(len, row)) for row in body), MOST_LINES):
            lines = [rf"\begin{{tabular}}{{{'l' * len(chosen)}}}", *_lines_of(head), r"\hline"]
            lines += [line for row in body[page] for line in _lines_of(row)]
            tables.append("\n".join([r"\begin{center}", *lines, r"\end{tabular}", r"\end{center}"]))
    return "\n".join(tables)


def _lines_of(row: Sequence[Sequence[str]]) -> Iterator[str]:
    for cells in itertools.zip_longest(*row):
        yield " & ".join(f"${cell}$" if cell else "" for cell in cells) + r" \\"
