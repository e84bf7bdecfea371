"""Tables of answers as CSV files: written so that they stay text, read as people save them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..views.files import PathLike, write_whole
from .columns import STUDENT_HEADINGS, Column, bare, places_of
from .students import LONGEST_NAME, Roster, tidied
from .typed import Answer, read_answers

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 50
_FORMULA = r"'*\s*[-+=@]"


class Row(NamedTuple):
    place: str  # the file and the line
    student: str
    answers: list[Answer]
    problem: str = ""  # why it cannot be marked


class _Record(NamedTuple):
    line: int
    cells: list[str]
    problem: str = ""


def as_text(cell: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return "'" + cell if re.match(_FORMULA, cell) else cell


def write_table(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(c) if isinstance(c, str) else c for c in r] for r in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to read ∂ and ŷ


def written_rows(path: Path) -> list[list[str]]:
    """The rows of a file, as far as it is still in the form that `write_table` gave it."""
    text = path.read_text("utf-8-sig", errors="replace")
    return [
        record.cells
        for record in _records(text.splitlines(), ",")
        if any(record.cells) or record.problem
    ]


def read_table(path: Path, columns: Sequence[Column], roster: Roster | None) -> list[Row]:
    """The rows that hold something. A ValueError says why the whole file cannot be read."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
    except UnicodeDecodeError:
        raise ValueError(
            f'{path} is not UTF-8 text. In the spreadsheet, save it as "CSV UTF-8".'
        ) from None
    delimiter, header, places = _header(path, lines, columns)
    records = [
        record
        for record in _records(lines, delimiter, places)
        if record.line > header.line and record.cells != header.cells
        if any(record.cells) or record.problem
    ]
    student = _student_column(path, header.cells, places, records, roster)
    width = len(header.cells)
    rows = []
    for line, cells, problem in records:
        if any(cells[width:]):
            problem = (
                f"it has {len(cells)} cells under {width} headings; a decimal comma, or one in a "
                "name, needs quotes around its cell"
            )
        cells = cells + [""] * width
        answers = read_answers([cells[place] for place in places], delimiter == ";")
        answers = list(map(_as_in_a_spreadsheet, answers))
        if not (problem or 0 < len(cells[student]) <= LONGEST_NAME):
            problem = "it names no student"
        rows.append(Row(f"{path}, line {line}", cells[student], answers, problem))
    return rows


def _as_in_a_spreadsheet(answer: Answer) -> Answer:
    if re.fullmatch(r"\([0-9.,]+\)", answer.text):
        return Answer(answer.text, problem="in a spreadsheet, brackets can stand for a minus sign")
    return answer._replace(text=answer.text.removeprefix("'"))  # which only marks it as text


def _records(
    lines: Sequence[str], delimiter: str, answers: Sequence[int] = ()
) -> Iterator[_Record]:
    """A line that cannot be read, as with a quote left open, takes no other line with it."""
    start = 0
    while start < len(lines):
        rest = (lines[i] for i in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            if any(re.search(r"[\r\n].*\S", cell) for i, cell in enumerate(cells) if i in answers):
                raise csv.Error("an answer runs on into the next line")
        except csv.Error as error:
            yield _Record(start + 1, [], f"its quotes do not pair up, or it is not text ({error})")
            start += 1
        else:
            yield _Record(start + 1, list(map(_content, cells)))
            start += reader.line_num


def _content(cell: str) -> str:
    cell = tidied(cell)
    return cell[1:] if re.match("'" + _FORMULA, cell) else cell


def _header(
    path: Path, lines: Sequence[str], columns: Sequence[Column]
) -> tuple[str, _Record, list[int]]:
    """The delimiter and the line that give the most columns, and the place of each column."""
    best: tuple[int, str, _Record, list[list[int]]] = 0, "", _Record(0, []), []
    top = lines[:MOST_TITLE_LINES]
    for records in itertools.zip_longest(*(_records(top, each) for each in DELIMITERS)):
        for delimiter, record in zip(DELIMITERS, records, strict=True):
            if record and len(record.cells) > 1 and best[0] < len(columns):
                places = places_of(columns, record.cells)
                if (found := sum(map(bool, places))) > best[0]:
                    best = found, delimiter, record, places
        if best[0] == len(columns):
            break
    found, delimiter, header, places = best
    if not found:
        names = ", ".join(repr(column.name) for column in columns)
        raise ValueError(f"{path} has no line of headings for this homework, which asks {names}.")
    for column, fitting in zip(columns, places, strict=True):
        if not fitting:
            raise ValueError(
                f"{path} has no column for {column.name}. Its headings, on line {header.line}, "
                f"are {header.cells}. Rename one, or add the column."
            )
        if len(fitting) > 1 or places.count(fitting) > 1:
            raise ValueError(
                f"In {path} it is not clear which column is {column.name}: "
                f"{[header.cells[place] for place in fitting]} could be. Give just one that name."
            )
    return delimiter, header, [place for (place,) in places]


def _student_column(
    path: Path,
    headings: Sequence[str],
    taken: Sequence[int],
    records: Sequence[_Record],
    roster: Roster | None,
) -> int:
    """The one that names the most of the class. Failing that, the heading decides."""

    def known(place: int) -> int:
        cells = (record.cells[place] for record in records if place < len(record.cells))
        return len({roster.find(cell) for cell in cells} - {None}) if roster else 0

    def rank(place: int) -> int:
        return [*STUDENT_HEADINGS, bare(headings[place])].index(bare(headings[place]))

    free = [place for place in range(len(headings)) if place not in taken]
    if free:
        best = min(free, key=lambda place: (-known(place), rank(place)))
        if known(best) or rank(best) < len(STUDENT_HEADINGS) or len(free) == 1:
            return best
    raise ValueError(
        f'{path} has no column of students. Its headings are {headings}. Name one "student".'
    )
