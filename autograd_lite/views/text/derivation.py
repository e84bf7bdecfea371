"""`explain` by neuron or by layer: equations with matrices in them, as text, Markdown and LaTeX."""

from collections.abc import Iterator, Sequence

from ...chain.derivations.by_layer import ByLayer
from ...chain.derivations.by_neuron import ByNeuron
from ...chain.derivations.equations import (
    CLOSE,
    OPEN,
    Equation,
    Matrix,
    Section,
    Side,
    cells_in,
    inline,
)
from ...chain.formulas import latex, typesetting
from ...chain.formulas.lines import fitted, terminal_width
from ...chain.formulas.notation import Notation
from ...chain.graph import reasons
from ...chain.graph.paths import Readable
from ...core.value import Value
from .table import Table, markdown_text, text_width

WIDTH = 96  # of a line of text
_TALL = {OPEN: "⎛⎜⎝", CLOSE: "⎞⎟⎠"}


class Derivation(Readable):
    """Backpropagation written out from the root back. Print it, or export it."""

    def __init__(self, level: ByNeuron | ByLayer, nodes: Sequence[Value], digits: int) -> None:
        self._level, self._nodes, self._write = level, nodes, Notation(digits)
        self._sections = list(level.sections(nodes, self._write))
        graph = level.graph
        strangers = [node for node in nodes if node not in graph.links]
        self._notes = reasons.unreached(graph, strangers, self._write)
        self._notes += reasons.warnings(graph)

    def __repr__(self) -> str:
        return "\n\n".join([*map(self._text, self._sections), *self._notes])

    def _text(self, section: Section) -> str:
        lines: list[str] = []
        room = min(WIDTH, terminal_width() - 2)
        for equation in section.equations:
            if section.is_brief:
                lines += _brief(equation, self._write, room)
            else:
                lines += ["", *_laid_out(equation, self._write, room)]
        lines += [""] * (bool(section.notes) and not section.is_brief)
        lines += section.notes
        return "\n".join([f"{section.title}:", *fitted(f"  {line}".rstrip() for line in lines)])

    def markdown(self) -> str:
        """A table for each neuron or layer, with a row for each equation."""
        blocks = []
        for title, equations, notes, _ in self._sections:
            rows = []
            for left, sides in equations:
                *working, result = (inline(side, self._write) for side in sides)
                rows.append([left, " = ".join(working), result])
            table = Table(["quantity", "working", "value"], rows, notes)
            blocks += [f"**{markdown_text(title)}**", table.markdown()]
        return "\n\n".join([*blocks, *map(markdown_text, self._notes)])

    def latex(self) -> str:
        """`align*` blocks for a document that loads amsmath."""
        write, blocks = latex.Latex(self._write.digits), []
        # Titles and notes are running text, which comes from the plain sections.
        for plain, section in zip(
            self._sections, self._level.sections(self._nodes, write), strict=True
        ):
            rows = [
                (left, _typeset(sides, write, section.is_brief))
                for left, sides in section.equations
            ]
            blocks += [latex.paragraph(f"{plain.title}:", typesetting.align(rows))]
            blocks += map(latex.paragraph, plain.notes)
        return "\n".join([*blocks, *map(latex.paragraph, self._notes)])


def _typeset(
    sides: Sequence[Side], write: Notation, is_brief: bool
) -> list[list[typesetting.Piece]]:
    """The pieces of each side. Sides that fit on a line together are joined."""

    def pieces(piece: str | Matrix) -> list[typesetting.Piece]:
        if piece in (OPEN, CLOSE):
            return [
                typesetting.Piece(rf"\Biggl{piece}" if piece == OPEN else rf"\Biggr{piece}", 0.9)
            ]
        if isinstance(piece, str) or piece.size == 1:
            return typesetting.pieces(inline([piece], write))
        if is_brief and piece.columns == 1:
            *first, last = typesetting.matrix(piece.transposed().cells(write))
            return [*first, typesetting.Piece(write.transposed(last.tex), last.width + 1)]
        return typesetting.matrix(piece.cells(write))

    return typesetting.together(
        [typesetting.glued([x for p in side for x in pieces(p)]) for side in sides]
    )


# ---- Plain text


def _brief(equation: Equation, write: Notation, room: int) -> list[str]:
    """On one line, or on as many as it takes."""
    lines = [equation.left]
    for place, side in enumerate(equation.sides):
        text = f" = {inline(side, write)}"
        if place and len(lines[-1] + text) > room:
            lines.append(" " * text_width(equation.left))
        lines[-1] += text
    return lines


def _laid_out(equation: Equation, write: Notation, room: int) -> Iterator[str]:
    """Symbols on a line each, and then the matrices side by side for as long as they fit."""
    margin = " " * text_width(equation.left)
    rows: list[list[list[str]]] = [[[equation.left]]]
    for place, side in enumerate(equation.sides):
        blocks = [[" = "], *(_block(piece, write) for piece in side)]
        if (height := max(map(len, blocks))) > 1:
            blocks = [_tall(_TALL[x[0]], height) if x[0] in _TALL else x for x in blocks]
        goes_on = (
            place and cells_in(equation.sides[place - 1]) and _width(rows[-1] + blocks) <= room
        )
        if place and not goes_on:
            rows.append([[margin]])
        for block in blocks:
            if _width([*rows[-1], block]) > room and len(block) > 1 and len(rows[-1]) > 3:
                rows.append([[margin], rows[-1].pop()])  # the sign goes with its matrix
            rows[-1].append(block)
    for row in rows:
        height = max(map(len, row))
        for line in range(height):
            yield "".join(_line(block, line - (height - len(block)) // 2) for block in row)


def _width(blocks: Sequence[Sequence[str]]) -> int:
    return sum(text_width(block[0]) for block in blocks)


def _line(block: Sequence[str], line: int) -> str:
    return block[line] if 0 <= line < len(block) else " " * text_width(block[0])


def _block(piece: str | Matrix, write: Notation) -> list[str]:
    """Lines of one width."""
    if isinstance(piece, str) or piece.size == 1:
        return [inline([piece], write)]
    cells = piece.cells(write)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rows = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    if len(rows) == 1:
        return [f"[{rows[0]}]"]
    lines = zip(_tall("⎡⎢⎣", len(rows)), rows, _tall("⎤⎥⎦", len(rows)), strict=True)
    return list(map("".join, lines))


def _tall(parts: str, height: int) -> list[str]:
    return [parts[0], *parts[1] * (height - 2), parts[2]]
