"""`Homework`: one problem, with other numbers for each student, from the sheets to the marks."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..chain.graph.graph import listed
from ..core.value import Value
from ..views.files import PathLike, write_whole
from .columns import STUDENT, column_for
from .draws import Problem
from .marks import Marks
from .sheet import Sheets
from .stencil import stencils_for
from .students import Roster, class_list, file_stems, name_of, tidied
from .tables import Row, read_table, write_table, written_rows

SHEETS, BOOKLET, ANSWERS, KEY = "sheets", "sheets.pdf", "answers.csv", "key.csv"


class Homework:
    """A problem to set. `problem(rng)` draws its numbers from `rng` and returns the root.

    values, edges, grads   what is asked, by label; an edge is (node, source)
    seed                   another one gives every student other numbers
    practice               the pages mark each entry at once, and so hold the answers
    """

    def __init__(
        self,
        problem: Callable[[random.Random], Value],
        values: Iterable[str] = (),
        edges: Iterable[tuple[str, str]] = (),
        grads: Iterable[str] = (),
        title: str = "Homework",
        seed: int | str = 0,
        practice: bool = False,
    ) -> None:
        if not callable(problem):
            raise TypeError("The problem is a function that takes rng and returns the root.")
        if not isinstance(seed, int | str):
            raise TypeError(f"seed is a whole number or text, not {seed!r}.")
        pairs = [_pair(edge) for edge in edges]
        self._problem = Problem(problem, _labels(values), pairs, _labels(grads), seed)
        self.title, self.practice = tidied(str(title)), practice
        graph, asked = self._problem.sample()
        if not asked:
            raise ValueError('Nothing is asked. Name some nodes, as in grads=["w_{1,1,1}"].')
        self._columns = [column_for(question, graph) for question in asked]
        self._saved_for: list[str] = []

    def root(self, student: str | int) -> Value:
        """That student's graph: the same on every machine and every day."""
        return self._problem.draw(name_of(student)).graph.root

    # ---- Setting

    def save(
        self, folder: PathLike, students: Iterable[str | int], *, practice: bool | None = None
    ) -> None:
        """Write sheets/ with a page each, sheets.pdf, a blank answers.csv, and key.csv.

        An answers.csv that has answers in it is kept.
        """
        from .booklet import booklet  # only this needs pypdf

        folder, names = Path(folder), class_list(students)
        earlier = self._students_in_use(folder)
        names = list(dict.fromkeys([*earlier, *names]))
        headings = [column.name for column in self._columns]
        sheets = Sheets(self.title, headings, self.practice if practice is None else practice)

        # Nothing is written until every sheet has been made.
        draws = list(map(self._problem.draw, names))
        stencils, stems = stencils_for(draws), file_stems(names)
        pdf = booklet(self.title, names, draws, stencils)
        pages = list(map(sheets.page, names, stems, draws, stencils))
        key = [
            [name, *(float(f"{x:.12g}") for x in draw.answers)]
            for name, draw in zip(names, draws, strict=True)
        ]
        (folder / SHEETS).mkdir(parents=True, exist_ok=True)
        for stem, page in zip(stems, pages, strict=True):
            write_whole(folder / SHEETS / f"{stem}.html", page.encode())
        write_whole(folder / BOOKLET, pdf)
        write_table(folder / KEY, [[STUDENT, *headings], *key])
        if not _holds_answers(folder / ANSWERS):
            blanks = [[name, *[""] * len(headings)] for name in names]
            write_table(folder / ANSWERS, [[STUDENT, *headings], *blanks])
        self._saved_for += names

    def _students_in_use(self, folder: Path) -> list[str]:
        if not (_holds_answers(folder / ANSWERS) and (folder / KEY).exists()):
            return []
        if (names := self._students_in_key(folder / KEY)) is None:
            raise FileExistsError(
                f"{folder / ANSWERS} has answers in it, and {KEY} shows that they answer other "
                "questions or numbers than these. Save to another folder."
            )
        return names

    def _students_in_key(self, path: Path) -> list[str] | None:
        """None if it is the key of some other homework."""
        try:
            rows = [row for row in read_table(path, self._columns, None) if not row.problem]
        except ValueError:
            return None
        # A few rows tell, though a spreadsheet may have cut their digits.
        for row in rows[:5]:
            pairs = zip(row.answers, self._problem.draw(row.student).answers, strict=True)
            if not all(math.isclose(a.number, x, rel_tol=1e-4, abs_tol=1e-9) for a, x in pairs):
                return None
        return [row.student for row in rows] or None

    # ---- Marking

    def mark(self, answers: PathLike, students: Iterable[str | int] | None = None) -> Marks:
        """Mark one table, or a folder of the rows that students downloaded.

        The class is `students`, or else is read from a key.csv beside the answers, or else is
        those whom this object has saved sheets for.
        """
        path = Path(answers)
        if not path.exists():
            raise FileNotFoundError(f"There is no table or folder of answers at {path.resolve()}.")
        names = self._class_of(path) if students is None else class_list(students)
        roster = Roster(names) if names else None
        if not path.is_dir():
            return Marks(read_table(path, self._columns, roster), roster, self._problem.draw)
        rows: list[Row] = []
        problems = []
        for file in sorted(_handed_in(path), key=lambda file: (file.stat().st_mtime, file.stem)):
            try:
                rows += read_table(file, self._columns, roster)
            except (OSError, ValueError) as error:
                problems.append(str(error))
        if not rows:
            raise ValueError(" ".join([f"{path} holds no rows of answers.", *problems[:1]]))
        return Marks(rows, roster, self._problem.draw, problems)

    def _class_of(self, answers: Path) -> list[str]:
        keys = [key for key in (answers / KEY, answers.resolve().parent / KEY) if key.is_file()]
        names = self._students_in_key(keys[0]) if keys else None
        if keys and not (names or self._saved_for):
            raise ValueError(
                f"{keys[0]} has other questions or numbers than this homework, so its sheets "
                "would be marked wrongly. Use the problem and the seed that set them. If that key "
                "belongs to another homework, pass students=."
            )
        return names or self._saved_for

    def __repr__(self) -> str:
        return f"<Homework {self.title!r}: {', '.join(column.name for column in self._columns)}>"


def _labels(labels: Any) -> list[str]:
    found = list(listed(labels))
    for label in found:
        if not isinstance(label, str):
            raise TypeError(
                f"Each student has their own graph, so name a node by its label, not {label!r}."
            )
    return found


def _pair(edge: Any) -> tuple[str, str]:
    if isinstance(edge, str) or len(labels := _labels(edge)) != 2:
        raise TypeError(
            f'edges is a list of pairs (node, source), such as [("ŷ", "a")], not {edge!r}.'
        )
    return labels[0], labels[1]


def _holds_answers(table: Path) -> bool:
    """Whether it is anything but a blank table as we write it."""
    rows = written_rows(table) if table.is_file() else []
    ours = not rows or rows[0][:1] == [STUDENT]
    return not (ours and all(len(row) > 1 and not any(row[1:]) for row in rows[1:]))


def _handed_in(folder: Path) -> Iterator[Path]:
    """The files in and below a folder, but for hidden ones and those that `save` wrote."""
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        ours = (parts[0], path.suffix) == (SHEETS, ".html") or path.name in (KEY, BOOKLET)
        if path.is_file() and not ours and not any(part.startswith(".") for part in parts):
            yield path
