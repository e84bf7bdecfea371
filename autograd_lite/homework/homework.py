"""`Homework`: one problem, with other numbers for each student, from the sheets to the marks."""

import json
import math
import random
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..chain.graph.graph import listed
from ..core.value import Value
from ..views.files import PathLike, write_whole
from .answers import Answer
from .checking import Report, report_on, shortened
from .columns import STUDENT, ColumnsOption, column_for, with_headings
from .marking import Marker
from .marks import MOST_LISTED, Marks
from .problem import Problem
from .questions import Exercise
from .ranges import USUAL_DIGITS, Digits
from .sheet import Assignment, Sheet
from .students import Roster, class_list, file_stems, name_of, tidied
from .submissions import Submission, TableReader, write_table, written_rows
from .template import templates_for

SHEETS, BOOKLET, ANSWERS, KEY = "sheets", "sheets.pdf", "answers.csv", "key.csv"
SETTINGS = "homework.json"
FIRST_DIGITS = 3  # what sheets asked for before folders had SETTINGS and downloads had a code
_TABLES = (".csv", ".tsv", ".xlsx", ".zip")


class _Saved(NamedTuple):
    """What a folder says about the sheets that were handed out."""

    problem: Problem
    key: dict[str, list[Answer]]  # by student
    digits: int
    code: str | None


class Homework:
    """A problem to set. `problem(rng)` draws numbers from a `random.Random`, and returns the root.

    values, edges, grads   what is asked, by label; an edge is (node, source), and a group's
                           label asks for each of its entries
    seed                   another one gives every student other numbers
    practice               the pages have other numbers than graded ones, and mark each entry
    digits                 the decimal places or significant digits that students must keep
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
        digits: int = USUAL_DIGITS,
    ) -> None:
        if not callable(problem):
            raise TypeError("The problem is a function that takes rng and returns the root.")
        if not isinstance(seed, int | str):
            raise TypeError(f"seed is a whole number or text, not {seed!r}.")
        self.title, self.practice = tidied(str(title)), bool(practice)
        self.digits = Digits.of(digits).places
        pairs = [_pair(edge) for edge in edges]
        parts = problem, _labels(values), pairs, _labels(grads), seed
        self._problems = {practice: Problem(*parts, practice) for practice in (False, True)}
        graph, asked = self._problems[False].sample()
        if not asked:
            raise ValueError('Nothing is asked. Name some nodes, as in grads=["w_{1,1,1}"].')
        self._columns = [column_for(question, graph) for question in asked]
        self._saved_for: list[str] = []

    def root(self, student: str | int) -> Value:
        """Return that student's graph, which is the same on every machine and in every release."""
        return self._problems[self.practice].exercise_for(name_of(student)).graph.root

    def __repr__(self) -> str:
        return f"<Homework {self.title!r}: {', '.join(column.name for column in self._columns)}>"

    # ---- Setting

    def save(
        self, folder: PathLike, students: Iterable[str | int], *, practice: bool | None = None
    ) -> None:
        """Write sheets/ with a page each, sheets.pdf, a blank answers.csv, and key.csv.

        A folder that holds answers keeps them, its students and its digits.
        """
        from .booklet import booklet  # only this needs pypdf

        folder, names = Path(folder), class_list(students)
        problem = self._problems[self.practice if practice is None else bool(practice)]
        saved = self._saved_in(folder, [problem])
        tables = _handed_in(folder) if (folder / KEY).exists() else ()
        answers = next(
            (x for x in tables if x.suffix.lower() in _TABLES and not _is_blank(x)), None
        )
        if answers:
            if not saved or saved.code not in (None, problem.code):
                raise FileExistsError(
                    f"{answers} may hold answers, and {KEY} shows that they are to other "
                    "questions or numbers than these. Save to another folder."
                )
            names = list(dict.fromkeys([*saved.key, *names]))
        kept = saved if saved and (answers or not saved.code) else None
        digits = kept.digits if kept else self.digits

        # Nothing is written until every sheet has been made.
        headings = [column.name for column in self._columns]
        assignment = Assignment(self.title, problem.code, digits, problem.practice)
        exercises = list(map(problem.exercise_for, names))
        if any(len(exercise.asked) != len(headings) for exercise in exercises):
            raise ValueError("An asked group has more entries for some students. Ask by entry.")
        sheets = list(map(Sheet, names, file_stems(names), exercises, templates_for(exercises)))
        pdf, pages = booklet(assignment, sheets), list(map(assignment.page, sheets))
        (folder / SHEETS).mkdir(parents=True, exist_ok=True)
        for sheet, page in zip(sheets, pages, strict=True):
            write_whole(folder / SHEETS / f"{sheet.file_stem}.html", page.encode())
        write_whole(folder / BOOKLET, pdf)
        settings = {"digits": digits, "code": problem.code}
        write_whole(folder / SETTINGS, json.dumps(settings).encode())
        key = [[x.student, *(float(f"{n:.12g}") for n in x.exercise.answers)] for x in sheets]
        write_table(folder / KEY, [[STUDENT, *headings], *key])
        if _is_blank(folder / ANSWERS):
            blanks = [[name, *[""] * len(headings)] for name in names]
            write_table(folder / ANSWERS, [[STUDENT, *headings], *blanks])
        self._saved_for += names
        if not kept:
            _warn_of_wide_ranges(sheets, digits)

    def _saved_in(self, folder: Path, problems: Iterable[Problem]) -> _Saved | None:
        """Return what the folder says, if its key is that of one of these problems."""
        try:
            rows = TableReader(self._columns).read(folder / KEY)
        except (OSError, ValueError):
            return None
        key = {row.student: row.answers for row in rows if not row.problem}
        for problem in problems if key else ():
            if all(_agrees(key[name], problem.exercise_for(name)) for name in list(key)[:5]):
                if not (folder / SETTINGS).exists():
                    return _Saved(problem, key, FIRST_DIGITS, None)
                settings = json.loads((folder / SETTINGS).read_text("utf-8-sig"))
                return _Saved(problem, key, settings["digits"], settings["code"])
        return None

    # ---- Marking

    def mark(
        self,
        answers: PathLike,
        students: Iterable[str | int] | None = None,
        *,
        name_column: str | Sequence[str] | None = None,
        columns: ColumnsOption | None = None,
    ) -> Marks:
        """Mark one table, or a folder of the rows that students downloaded.

        students      the class; by default that of the key.csv beside or above the answers, or
                      else those whom this object has saved sheets for
        name_column   the heading of the students' column, or those of a name's parts
        columns       a heading for each question in the order asked, or {question: heading}
        """
        path = Path(answers)
        if not path.exists():
            raise FileNotFoundError(f"There is no table or folder of answers at {path.resolve()}.")
        near = [x for x in (path, *path.resolve().parents[:2]) if (x / KEY).is_file()]
        saved = self._saved_in(near[0], self._problems.values()) if near else None
        remarks = []
        if near and not saved:
            remarks.append(f"{near[0] / KEY} has other questions or numbers than this homework.")
            if students is None:
                raise ValueError(
                    f"{remarks[0]} Its sheets would be marked wrongly, so use the problem and the "
                    "seed that set them. If that key belongs to another homework, pass students=."
                )
        problem, key, digits, code = saved or (self._problems[self.practice], {}, self.digits, None)
        names = list(key or dict.fromkeys(self._saved_for))
        names = names if students is None else class_list(students)
        roster = Roster(names) if names else None
        questions = self._columns if columns is None else with_headings(self._columns, columns)
        reader = TableReader(questions, roster, name_column, [code or problem.code, problem.code])
        rows, problems = _read_folder(path, reader) if path.is_dir() else (reader.read(path), [])
        if not saved and rows and all(map(self._is_early_download, rows)):
            problem, digits = self._problems[False], FIRST_DIGITS

        def mark_row(student: str, row: Submission) -> Report:
            exercise = problem.exercise_for(student)
            if student in key and not _agrees(key[student], exercise):
                raise ValueError(f"the problem no longer gives the answers that {KEY} has")
            return report_on(Marker(exercise, Digits.of(digits)), row.answers)

        if digits != self.digits:
            remarks.append(f"Marked at the {digits} digits that these sheets asked for.")
        if not roster:
            remarks.append("To list missing and unknown students, pass students=.")
        return Marks(rows, roster, mark_row, problems, remarks)

    def _is_early_download(self, row: Submission) -> bool:
        """Return whether a row is in a file such as sheets wrote before they had a code."""
        title = " ".join(re.findall(r"\w+", self.title[:30]))
        return not row.code and f"{title} {file_stems([row.student])[0]}" in row.file.name


def _warn_of_wide_ranges(sheets: Sequence[Sheet], digits: int) -> None:
    causes = {x.student: Marker(x.exercise, Digits.of(digits)).hidden_mistake() for x in sheets}
    if students := [student for student, cause in causes.items() if cause]:
        warnings.warn(
            f"At {digits} digits, the ranges that count as right are wide enough to hide a mistake "
            f"on the sheets of {', '.join(shortened(students, MOST_LISTED))}. For example, "
            f"{students[0]} gets full marks if {causes[students[0]]}. Pass digits={digits + 1} to "
            "Homework and save again: the numbers stay, and the ranges get much narrower.",
            stacklevel=3,
        )


def _labels(labels: object) -> list[str]:
    if wrong := [label for label in listed(labels) if not isinstance(label, str)]:
        raise TypeError(f"Students' graphs differ, so name a node by its label, not {wrong[0]!r}.")
    return [str(label) for label in listed(labels)]


def _pair(edge: object) -> tuple[str, str]:
    if isinstance(edge, str) or len(labels := _labels(edge)) != 2:
        raise TypeError(f'edges is a list of pairs (node, source), like ("ŷ", "a"), not {edge!r}.')
    return labels[0], labels[1]


def _agrees(key: Sequence[Answer], exercise: Exercise) -> bool:
    """Return whether a key's row has the exercise's answers, though a spreadsheet cut digits."""
    pairs = zip(key, exercise.answers, strict=True)
    return all(math.isclose(a.number, x, rel_tol=1e-4, abs_tol=1e-9) for a, x in pairs)


def _is_blank(table: Path) -> bool:
    """Return whether there is no such file, or only a blank table as `save` writes it."""
    header, *rows = written_rows(table) or [[STUDENT]]
    return header[:1] == [STUDENT] and all(len(row) > 1 and not any(row[1:]) for row in rows)


def _handed_in(folder: Path) -> Iterator[Path]:
    """Yield the files in and below a folder, but for hidden ones and those that `save` wrote."""
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        ours = (parts[0], path.suffix) == (SHEETS, ".html") or path.name in (KEY, BOOKLET, SETTINGS)
        if path.is_file() and not ours and not any(part.startswith(".") for part in parts):
            yield path


def _read_folder(folder: Path, reader: TableReader) -> tuple[list[Submission], list[str]]:
    """Return the rows of all files, oldest file first, and why any file could not be read."""
    rows, problems = [], []
    for file in sorted(_handed_in(folder), key=lambda file: (file.stat().st_mtime, file.stem)):
        try:
            rows += reader.read(file)
        except (OSError, ValueError) as error:
            problems.append(str(error))
    if not rows:
        raise ValueError(" ".join([f"{folder} holds no rows of answers.", *problems[:1]]))
    return rows, problems
