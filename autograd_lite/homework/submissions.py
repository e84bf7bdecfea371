"""Tables of answers as CSV files: written so that they stay text, read as people save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dateutil.parser import parse

from ..views.files import PathLike, write_whole
from . import columns
from .answers import Answer, read_answers
from .columns import SHEET_CODE, Column
from .students import LONGEST_NAME, Roster, tidied

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 50
_FORMULA = r"'*\s*[-+=@]"
_DAY_AND_MONTH = r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{2}"


class Submission(NamedTuple):
    """One row of a table of answers."""

    file: Path
    line: int
    student: str  # as typed
    answers: list[Answer]
    code: str  # of the sheet that it answers, if it says
    times: Sequence[float] | None  # by each way to read the table's dates, if it has any
    problem: str  # why it cannot be marked


def place_of(rows: Sequence[Submission]) -> str:
    """Return where some rows stand, as in "quiz.csv, line 2 and line 5"."""
    return " and ".join(
        f"{file}, " + " and ".join(f"line {row.line}" for row in own)
        for file, own in itertools.groupby(rows, lambda row: row.file)
    )


class _Record(NamedTuple):
    line: int
    cells: list[str]
    problem: str = ""


def as_text(cell: str) -> str:
    """Return the cell with an apostrophe in front, if a spreadsheet would run it as a formula."""
    return "'" + cell if re.match(_FORMULA, cell) else cell


def write_table(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(c) if isinstance(c, str) else c for c in r] for r in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to read ∂ and ŷ


def written_rows(path: Path) -> list[list[str]]:
    """Return the rows of a file, as far as it is still in the form that `write_table` gave it."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines() if path.is_file() else []
    return [record.cells for record in _records(lines, ",") if any(record.cells) or record.problem]


@dataclass
class TableReader:
    """Reads the tables of one homework. `codes` are those that its downloads may carry."""

    questions: Sequence[Column]
    roster: Roster | None = None
    name_column: str | Sequence[str] | None = None
    codes: Sequence[str] = ()

    def read(self, path: Path) -> list[Submission]:
        """Return the rows that hold something, or raise `ValueError` if none can be read."""
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                return list(self._submissions(path, list(file)))
        except UnicodeDecodeError:
            trouble = 'it is not UTF-8 text. In the spreadsheet, save it as "CSV UTF-8"'
        except ValueError as error:
            trouble = str(error)
        raise ValueError(f"Cannot read {path}: {trouble}.")

    def _submissions(self, path: Path, lines: Sequence[str]) -> Iterator[Submission]:
        delimiter, header = self._header(lines)
        headings = header.cells

        def records(answer_places: Sequence[int]) -> list[_Record]:
            below = (x for x in _records(lines, delimiter, answer_places) if x.line > header.line)
            return [x for x in below if x.cells != headings and (any(x.cells) or x.problem)]

        def column(place: int) -> list[str]:
            return [row.cells[place] if 0 <= place < len(row.cells) else "" for row in rows]

        def codes() -> list[str]:
            return column(headings.index(SHEET_CODE) if SHEET_CODE in headings else -1)

        # Another sheet's download may have other questions, so look at its code first.
        rows = records(())
        is_foreign = bool(rows) and all(code and code not in self.codes for code in codes())
        places = [] if is_foreign else columns.answer_places(self.questions, headings)
        if not (rows := records(places)):
            return
        others = [(x, column(i)) for i, x in enumerate(headings) if i not in places]
        others = [(heading, cells) for heading, cells in others if heading or any(cells)]
        if self.name_column is None or (SHEET_CODE in headings and headings[0] == columns.STUDENT):
            students = columns.find_students(others, self.roster)
        else:
            students = columns.named_students(others, self.name_column)
        times, typed = _times(columns.find_attempts(others)), list(map(column, places))
        for i, ((line, cells, problem), code) in enumerate(zip(rows, codes(), strict=True)):
            if any(cells[len(headings) :]):
                problem = "it has too many cells; a decimal comma, or one in a name, needs quotes"
            elif code and code not in self.codes:
                problem = f"it answers another sheet, with the code {code} and not {self.codes[0]}"
            elif not (problem or 0 < len(students[i]) <= LONGEST_NAME):
                problem = "it names no student"
            answers = read_answers([each[i] for each in typed], decimal_comma=delimiter == ";")
            answers = list(map(_as_in_a_spreadsheet, answers))
            yield Submission(
                path, line, students[i], answers, code, times[i] if times else None, problem
            )

    def _header(self, lines: Sequence[str]) -> tuple[str, _Record]:
        """Return the delimiter and the first line that have the most of the expected headings."""
        found = [
            (columns.count_known(self.questions, record.cells), -record.line, delimiter, record)
            for delimiter in DELIMITERS
            for record in _records(lines[:MOST_TITLE_LINES], delimiter)
            if len(record.cells) > 1
        ]
        if not found or not any(max(found)[0]):
            raise ValueError("it has no line of headings for this homework; name them in columns=")
        return max(found, key=lambda each: each[:2])[2:]


def _records(lines: Sequence[str], delimiter: str, places: Sequence[int] = ()) -> Iterator[_Record]:
    """Yield each record. A line with a quote left open takes no other line with it.

    A cell may span lines, unless it is at one of `places`.
    """
    start = 0
    while start < len(lines):
        rest = (lines[i] for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            if any(re.search(r"[\r\n].*\S", cell) for i, cell in enumerate(cells) if i in places):
                raise csv.Error("an answer runs on into the next line")
        except csv.Error as error:
            yield _Record(start + 1, [], f"its quotes do not pair up, or it is not text ({error})")
            start += 1
        else:
            texts = map(tidied, cells)
            yield _Record(start + 1, [x[1:] if re.match("'" + _FORMULA, x) else x for x in texts])
            start += reader.line_num


def _as_in_a_spreadsheet(answer: Answer) -> Answer:
    if re.fullmatch(r"\([0-9.,]+\)", answer.text):
        return Answer(answer.text, problem="in a spreadsheet, brackets can stand for a minus sign")
    return answer._replace(text=answer.text.removeprefix("'"))  # which only marks it as text


def newest(rows: Sequence[Submission]) -> Submission:
    """Return the newest of a student's rows, or raise if their times leave that open.

    Rows that have no time or attempt number count in the order given.
    """
    times = [row.times for row in rows if row.times is not None]
    if len(times) < len(rows) or all(row.answers == rows[0].answers for row in rows):
        return rows[-1]
    picks = {max((x[way], i) for i, x in enumerate(times))[1] for way in (0, -1) if all(times)}
    if len(picks) != 1:
        raise ValueError("the times of these rows do not show which is newest. Delete the others")
    return rows[picks.pop()]


def _times(cells: Sequence[str] | None) -> list[list[float]] | None:
    """Return each cell's time, or both its times if 1/2/2026 could have the day first or not."""
    if cells is None:
        return None
    dates = [found for cell in cells if (found := re.match(_DAY_AND_MONTH, cell))]
    day_first = [False, True]
    if any(int(date[1]) > 12 or "." in date[0] for date in dates):
        day_first = [True]
    elif not dates or any(int(date[2]) > 12 for date in dates):
        day_first = [False]
    return [[x for way in day_first if (x := _time(cell, way)) is not None] for cell in cells]


def _time(cell: str, day_first: bool) -> float | None:
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    with suppress(ValueError, OverflowError):  # a zone such as EST is the same throughout a table
        return parse(cell, dayfirst=day_first, tzinfos=lambda _, offset: offset or 0).timestamp()
    return None
