"""A table of text, for the terminal, Markdown and notebooks. Users' text stays text in each."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...chain.formulas import latex, typesetting
from ...chain.formulas.notation import Notation

Cells = tuple[Sequence[str], Sequence[Sequence[str]]]  # a header, and rows


def markdown_text(text: str) -> str:
    """Escape what Markdown would act on. `[z > 0]` is harmless, and stays readable."""
    return re.sub(r"[\\`*_|~$&]|<(?! )|(?<=\])[(\[:]|^[-+>#]", r"\\\g<0>", text)


def text_width(text: str) -> int:
    """The columns that a terminal gives it: none for an accent, two for a Chinese character."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - text_width(text))


@dataclass(repr=False)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(text_width, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        aligned = ("  ".join(map(_padded, line, widths)).rstrip() for line in lines)
        return "\n".join([*aligned, *self.notes])

    def markdown(self) -> str:
        lines = [[markdown_text(cell) for cell in line] for line in (self.header, *self.rows)]
        lines.insert(1, ["---"] * len(self.header))
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([table, *map(markdown_text, self.notes)])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            texts = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
            return f"<tr>{''.join(texts)}</tr>"

        rows = row(self.header, "th") + "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep Jupyter from reading $...$ in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{rows}</table>{notes}</div>'


class MathTable(Table):
    """A table of names, formulas and numbers, which can also be written in LaTeX."""

    def __init__(
        self, cells: Callable[[Notation], Cells], digits: int, notes: Sequence[str]
    ) -> None:
        super().__init__(*cells(Notation(digits)), notes)
        self._cells, self._digits = cells, digits

    def latex(self) -> str:
        """`tabular` blocks for a document that loads amsmath."""
        cells = self._cells(latex.FlatLatex(self._digits))
        return "\n".join([typesetting.tabular(*cells), *map(latex.paragraph, self.notes)])
