"""The one document type: equations, tables and paragraphs, as text, Markdown, HTML and LaTeX.

Users' text stays text in each format.
"""

import html
import re
from collections.abc import Iterator, Sequence

from ...chain.derivations.derivation import Section
from ...chain.formulas import latex
from ...chain.formulas.lines import broken, runs, terminal_width, text_width, width, wrapped
from ...chain.formulas.notation import MOST_SHOWN, Notation, Tall
from ...chain.formulas.terms import Equation, Literal, Phrase, subterms
from ...chain.graph.paths import Readable

WIDTH = 96  # of the matrices that stand side by side in a line of text


def markdown_text(text: str) -> str:
    """Escape what Markdown would act on. `[z > 0]` is harmless, and stays readable."""
    return re.sub(r"[\\`*_|~$&]|<(?! )|(?<=\])[(\[:]|^[-+>#]", r"\\\g<0>", text)


class Table:
    """Rows of words and formulas. `.header` and `.rows` have them as plain text."""

    def __init__(
        self,
        header: Sequence[Phrase],
        rows: Sequence[Sequence[Phrase]],
        notes: Sequence[str] = (),
        digits: int = 4,
        most_shown: int = MOST_SHOWN,
    ) -> None:
        self._cells, self._options, self.notes = [header, *rows], (digits, most_shown), notes
        self.header, *self.rows = (list(map(str, row)) for row in self._written(Notation))

    def _written(self, notation: type[Notation]) -> list[list[str]]:
        write = notation(*self._options)
        return [list(map(write.phrase, row)) for row in self._cells]

    def __repr__(self) -> str:
        def padded(text: str, size: int) -> str:
            return text + " " * (size - text_width(text))

        lines = [self.header, *self.rows]
        widths = [max(map(text_width, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * size for size in widths])
        aligned = ("  ".join(map(padded, line, widths)).rstrip() for line in lines)
        return "\n".join([*aligned, *self.notes])

    def markdown(self) -> str:
        lines = [[markdown_text(cell) for cell in line] for line in (self.header, *self.rows)]
        lines.insert(1, ["---"] * len(self.header))
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([table, *map(markdown_text, self.notes)])

    def latex(self) -> str:
        """Return `tabular` blocks for a document that loads amsmath."""
        header, *rows = self._written(latex.FlatLatex)
        return "\n".join([latex.tabular(header, rows), *map(latex.paragraph, self.notes)])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            texts = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
            return f"<tr>{''.join(texts)}</tr>"

        rows = row(self.header, "th") + "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep Jupyter from reading $...$ in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{rows}</table>{notes}</div>'


Block = str | Section | Table  # a str is a paragraph


class Document(Readable):
    """Paragraphs, sections of equations, and tables. Print it, or export it.

    `blocks` holds the equations as trees. A subclass may lay the same content out in tables.
    """

    most_shown = MOST_SHOWN  # rows, and columns, of a matrix

    def __init__(self, blocks: Sequence[Block], digits: int) -> None:
        self.blocks, self.digits = blocks, digits

    def _in_text(self) -> Sequence[Block]:
        return self.blocks

    def _in_markdown(self) -> Sequence[Block]:
        return self.blocks

    def __repr__(self) -> str:
        notations = [kind(self.digits, self.most_shown) for kind in (Tall, Notation)]

        def text(block: Block) -> str:
            if isinstance(block, Section):
                lines = self._section_in_text(block, notations[block.is_brief])
                return "\n".join(line.rstrip() for line in lines)
            return "\n".join(_paragraph(block)) if isinstance(block, str) else repr(block)

        return "\n\n".join(map(text, self._in_text()))

    def _section_in_text(self, section: Section, write: Notation) -> Iterator[str]:
        """Under a title, equations are indented."""
        indent, gap = "  " * bool(section.title), [""] * section.is_spaced
        yield from _paragraph(f"{section.title}:") if section.title else ()
        for equation in section.equations:
            yield from gap
            yield from (indent + line for line in _laid_out(equation, write, section.is_brief))
        if section.conclusion:
            indent = ""
            yield from _laid_out(section.conclusion, write, is_brief=True)
        yield from gap if section.notes else ()
        for note in section.notes:
            yield from _paragraph(indent + note)

    def markdown(self) -> str:
        """Return Markdown, in which a section is a table with a row for each equation."""
        write, found = Notation(self.digits, self.most_shown), []
        for block in self._in_markdown():
            if isinstance(block, Section):
                found += [f"**{markdown_text(block.title)}**"] * bool(block.title)
                sides = (_left_and_right(equation, write) for equation in block.equations)
                rows = [[left, " = ".join(working), last] for left, (*working, last) in sides]
                block = Table(["quantity", "working", "value"], rows, block.notes)
            found.append(markdown_text(block) if isinstance(block, str) else block.markdown())
        return "\n\n".join(found)

    def latex(self) -> str:
        """Return `align*` blocks for a document that loads amsmath."""
        found = []
        notations = [latex.Latex(self.digits, self.most_shown, brief) for brief in (False, True)]
        for block in self.blocks:
            if not isinstance(block, Section):
                found.append(latex.paragraph(block) if isinstance(block, str) else block.latex())
                continue
            write = notations[block.is_brief]
            rows = [_typeset(equation, write, block.is_brief) for equation in block.equations]
            rows += [_typeset(block.conclusion, write, is_brief=True)] if block.conclusion else []
            display = latex.align(rows)
            found.append(latex.paragraph(f"{block.title}:", display) if block.title else display)
            found += map(latex.paragraph, block.notes)
        return "\n".join(found)


def _has_matrices(equation: Equation) -> bool:
    return any(isinstance(x, Literal) for side in equation.sides for x in subterms(side))


def _paragraph(text: str) -> list[str]:
    """Break running text where a terminal would cut through a number."""
    room, indent = terminal_width(), " " * (len(text) - len(text.lstrip()) + 4)
    return broken(text, room, indent) if len(text) > room else text.split("\n")


def _left_and_right(equation: Equation, write: Notation) -> tuple[str, list[str]]:
    sides = write.sides(equation)
    left = [write.words(equation.label)] if equation.label else sides[: equation.names]
    return write.joined(" = ", left), sides[equation.names :]


def _laid_out(equation: Equation, write: Notation, is_brief: bool) -> Iterator[str]:
    """Give each side a line, under the first. Brief sides and matrices run on while they fit."""
    left, sides = _left_and_right(equation, write)
    margin = " " * text_width(left)
    room = max(terminal_width() - len(margin) - 6, 20)
    page = min(room, WIDTH - len(margin))
    lines: list[list[str]] = []
    runs_on = False
    for side in sides:
        if runs_on and sum(map(width, [*lines[-1], side])) <= page:
            lines[-1] += " = ", side
        else:
            fit = page if "\n" in side else room
            first, *others = wrapped(side, fit, lambda parts: write.row(*parts))
            lines += [" = ", first], *(["   ", line] for line in others)
        runs_on = is_brief or "\n" in side
    if equation.label:
        margin, lines[0][0] = margin[1:], ": "
    for place, line in enumerate(lines):
        yield from write.row(margin if place else left, *line).split("\n")


def _typeset(equation: Equation, write: Notation, is_brief: bool) -> tuple[str, list[str]]:
    """Return an equation's left side and its lines. Sides that fit on a line may share it."""
    left, sides = _left_and_right(equation, write)
    if is_brief or _has_matrices(equation):
        shared = runs((width(side) + 1.4 for side in sides), latex.LINE * 0.75 - 2)
        sides = [write.joined(" = ", sides[run]) for run in shared]
    return left, sides
