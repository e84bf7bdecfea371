"""`listing`: the user's source with each line's values and gradients, as a line profiler has."""

import textwrap
from collections.abc import Iterable
from math import isnan
from os.path import basename
from typing import NamedTuple

from ...chain.formulas.names import printable
from ...chain.formulas.rounding import number_text
from ...core.node import Node
from ...core.support.labels import checked_root
from ...core.support.lines import Line, source_lines
from ...core.value import Value
from ...source.notes import Diagnosis
from .document import Table

HEADER = ("line", "nodes", "value", "gradient", "source")
NOTE_WIDTH = 66


class ListedLine(NamedTuple):
    """One line, with the value and the gradient that are largest in size among its nodes."""

    file: str
    number: int
    text: str
    indentation: str
    nodes: int
    value: float | None
    gradient: float | None
    notes: list[str]


class Listing:
    """The source behind a root. `.lines` has it line by line."""

    def __init__(self, lines: list[ListedLine], digits: int) -> None:
        self.lines, self._digits = lines, digits

    def _table(self, space: str, note_width: int) -> Table:
        rows, files = [], {line.file for line in self.lines}
        for before, line in zip([None, *self.lines], self.lines, strict=False):
            if len(files) > 1 and (before is None or before.file != line.file):
                rows.append(["", "", "", "", f"# {printable(basename(line.file))}"])
            numbers = [
                "" if x is None else number_text(x, self._digits)
                for x in (line.value, line.gradient)
            ]
            indentation = space * len(line.indentation.expandtabs(4))
            count = f"{line.nodes:,}" * bool(line.nodes)
            rows.append([str(line.number), count, *numbers, indentation + printable(line.text)])
            for note in line.notes:
                parts = textwrap.wrap(printable(note), note_width, subsequent_indent="  ")
                parts[0] = f"^ {parts[0]}"
                rows += [["", "", "", "", indentation + part] for part in parts]
        return Table(HEADER, rows)

    def __repr__(self) -> str:
        return repr(self._table(" ", NOTE_WIDTH))

    def markdown(self) -> str:
        """Return a Markdown table, in which the source stays text."""
        return self._for_a_page().markdown()

    def _repr_html_(self) -> str:
        return self._for_a_page()._repr_html_()

    def _for_a_page(self) -> Table:
        return self._table("\N{EN SPACE}", 10_000)  # a page drops plain spaces, and wraps by itself


def listing(root: Value, digits: int = 4) -> Listing:
    """List the recorded source behind `root`, with notes where its gradient goes wrong.

    Each line shows how many nodes it made, and their largest value and largest gradient. Notes
    mark a NaN or an infinity, a gradient that explodes or vanishes, and a path that is cut.
    """
    diagnosis = Diagnosis(checked_root(root))
    if not diagnosis.sites:
        raise ValueError(
            "This graph has no lines to list, because your own code was not recorded making it. "
            "Compute it with ag.record(f)(x), or under `with ag.record():`."
        )
    nodes: dict[Line, list[Node]] = {}
    for site, made in diagnosis.sites.items():
        nodes.setdefault(site.line, []).extend(made)
    notes: dict[Line, list[str]] = {}
    found = diagnosis.notes()
    for note in found:
        notes.setdefault(note.line, []).append(note.text)
    lines = []
    scopes = [site.scope for site in diagnosis.sites] + [note.scope for note in found]
    for line in source_lines(scopes):
        made = nodes.get(line, [])
        if line.text or made or line in notes or not line.origin:
            value = _largest(node.number for node in made)
            gradient = _largest(diagnosis.grads.get(node, 0.0) for node in made)
            place = line.file, line.number, line.text, line.indentation
            lines.append(ListedLine(*place, len(made), value, gradient, notes.get(line, [])))
    return Listing(lines, digits)


def _largest(numbers: Iterable[float]) -> float | None:
    """The number that is largest in size, where a NaN counts as larger than all."""
    return max(numbers, key=lambda x: (isnan(x), abs(x)), default=None)
