"""Which column of a table holds what: each question's answers, the students, and the times.

Where two readings are possible, the error names the option of `mark` that settles it.
"""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from ..chain.graph.graph import Graph
from .questions import Question
from .students import Roster, tidied

# The headings of a downloaded row, beside those of the questions.
STUDENT, SHEET_CODE, DOWNLOADED = "student", "sheet code", "downloaded"

_STUDENT_HEADINGS = [  # from the surest down
    STUDENT,
    r".*student(id|number|no|nr|name).*",
    r"(your)?(full|user|sis|sisuser)?(name|id|number|login)|idnumber|user|email(address)?",
]
_NAME_PART = r"(student)?(first|given|fore|last|family|sur)names?"
_NUMBERING = r"(?i)^(q(uestion)? ?[0-9]+ ?[-:.) ]|[0-9]+ ?[:.)]) *"  # as in "123: ŷ" or "Q1 ŷ"
_REMARK = r"\s[(\[].*"  # as in "ŷ (4 digits)"
_TIME = r"[0-9]+([-./])[0-9]+\1[0-9]+([ T,].*)?|.*[0-9]{4}.*[0-9]:[0-9]{2}.*"
_ATTEMPTS = [  # the heading and the cells, from the surest down. A spreadsheet's times are numbers.
    ("^attempt(number|no)?$", "[0-9]+"),
    (f"submitted|complet|timestamp|{DOWNLOADED}", f"{_TIME}|[0-9]{{5}}[0-9.,]*"),
    ("", _TIME),
]

Cells = Sequence[str]
ColumnsOption = Sequence[str] | Mapping[str | tuple[str, str], str]


@lru_cache(maxsize=1024)
def bare(heading: str) -> str:
    """Return the letters and digits, in ASCII where that is usual: ∂ŷ/∂θ₁ gives dyhatdtheta1."""
    text = re.sub(r"\\hat\s*\{?(\w)\}?", r"\1hat", heading).replace("\\partial", "d")
    text = unicodedata.normalize("NFKD", text).lower().replace("∂", "d")
    text = re.sub("[\u0302^](?![0-9({[])", "hat", text).replace("\u0304", "bar")
    text = re.sub("[α-ω]", lambda letter: unicodedata.name(letter[0]).split()[-1].lower(), text)
    return "".join(filter(str.isalnum, text)).replace("lamda", "lambda")


# ---- The answers


class Column(NamedTuple):
    """The column of one question."""

    name: str  # as on the sheet
    spellings: Sequence[set[str]]  # in their `bare` form, from the surest down
    heading: str | None = None  # if the user has said which it is

    def rank(self, heading: str) -> tuple[int, int] | None:
        """Return how surely a heading means this column, if at all. Less is surer."""
        if self.heading is not None:
            return (-2, 0) if heading == self.heading else None
        if heading == self.name:
            return -1, 0
        unnumbered = re.sub(_NUMBERING, "", heading)
        forms = map(bare, (heading, unnumbered, re.sub(_REMARK, "", unnumbered)))
        fits = itertools.product(enumerate(forms), enumerate(self.spellings))
        return next(((i, j) for (i, form), (j, known) in fits if form and form in known), None)


def column_for(question: Question, graph: Graph) -> Column:
    name, node = question.name(graph), bare(str(graph.name(question.node)))
    if question.kind == "value":
        return Column(name, [{node, f"value{node}", f"valueof{node}", f"{node}value"}])
    if question.source is not None:
        source = bare(str(graph.name(question.source)))
        edge = f"d{node}d{source}"
        spellings = {bare(name), edge, f"edge{edge}", f"theedge{edge}", f"edge{node}{source}"}
        return Column(name, [set(), spellings, {node + source, source + node}])
    words = ("grad", "gradof", "gradient", "gradientof", "d", "dj", "djd", "dld", "dlossd")
    others = {f"{node}grad", f"{node}gradient", *(word + node for word in words)}
    return Column(name, [{bare(name)}, others, {node}])


def with_headings(columns: Sequence[Column], option: ColumnsOption) -> list[Column]:
    """Return the columns with the headings that `mark(columns=)` gives them."""
    names = [column.name for column in columns]
    if not isinstance(option, Mapping):
        if isinstance(option, str) or len(option) != len(columns):
            raise ValueError(f"columns= takes a heading for each of {names}, not {option!r}.")
        option = dict(zip(names, option, strict=True))
    keys = [key if isinstance(key, str) else "edge " + " ".join(key) for key in option]
    headings = [tidied(str(heading)) for heading in option.values()]
    places = _best_fits(columns, keys)
    if sorted(map(tuple, filter(None, places))) != [(i,) for i in range(len(keys))]:
        raise ValueError(
            f"columns= maps questions to headings, and each key must be one of {names}. "
            f"These are {list(option)}."
        )
    return [
        column._replace(heading=headings[place[0]]) if place else column
        for column, place in zip(columns, places, strict=True)
    ]


def _best_fits(columns: Sequence[Column], headings: Cells) -> list[list[int]]:
    """Return, for each column, the places of the headings that fit it best."""
    fits = sorted(
        (rank, place, i)
        for place, heading in enumerate(headings)
        for i, column in enumerate(columns)
        if (rank := column.rank(heading)) is not None
    )
    places: list[list[int]] = [[] for _ in columns]
    best_of_column: dict[int, tuple[int, int]] = {}
    best_of_heading: dict[int, tuple[int, int]] = {}
    for rank, place, i in fits:
        if best_of_column.get(i, rank) == rank == best_of_heading.get(place, rank):
            best_of_column[i] = best_of_heading[place] = rank
            places[i].append(place)
    return places


def count_known(columns: Sequence[Column], cells: Cells) -> tuple[int, bool]:
    """Return how like a line of headings this is: the questions in it, then a student heading."""
    has_students = any(_sureness(cell) < len(_STUDENT_HEADINGS) for cell in cells)
    return sum(map(bool, _best_fits(columns, cells))), has_students


def answer_places(columns: Sequence[Column], headings: Cells) -> list[int]:
    """Return the place of each question's column."""
    places = _best_fits(columns, headings)
    free = [x for i, x in enumerate(headings) if not any(i in fitting for fitting in places)]
    for column, fitting in zip(columns, places, strict=True):
        if not fitting:
            wanted = column.heading or column.name
            close = [x for x in free if bare(wanted) in bare(x)] or get_close_matches(wanted, free)
            hint = f" The nearest is {close[0]!r}." if close else ""
            raise ValueError(
                f"it has no column for {wanted}. Its headings are {list(headings)}.{hint} Pass "
                f"columns= with a heading for each of {[column.name for column in columns]}"
            )
        if len(fitting) > 1 or places.count(fitting) > 1:
            raise ValueError(
                f"it is not clear which column is {column.name}: {[headings[i] for i in fitting]} "
                "could be. Give each question a heading of its own, and name it with columns="
            )
    return [place for (place,) in places]


# ---- The students and the times. `table` has the other columns, by their headings.

Table = Sequence[tuple[str, Cells]]


def _sureness(heading: str) -> int:
    """Return how surely a heading means the students. Less is surer."""
    text = bare(re.sub(_NUMBERING, "", heading))
    fits = (i for i, pattern in enumerate(_STUDENT_HEADINGS) if re.fullmatch(pattern, text))
    return next(fits, len(_STUDENT_HEADINGS))


def _joined(columns: Sequence[Cells]) -> Cells:
    return [" ".join(parts).strip() for parts in zip(*columns, strict=True)]


def named_students(table: Table, name_column: str | Sequence[str]) -> Cells:
    """Return each row's student, from the column or columns that `mark(name_column=)` names."""
    wanted = [name_column] if isinstance(name_column, str) else name_column
    parts = [[cells for heading, cells in table if heading == tidied(x)] for x in wanted]
    if any(len(part) != 1 for part in parts):
        raise ValueError(f"name_column= must be one of the headings {[x for x, _ in table]}")
    return _joined([cells for (cells,) in parts])


def find_students(table: Table, roster: Roster | None) -> Cells:
    """Return each row's student, from the surest column that names any of the class."""

    def people(cells: Cells) -> list[str | None]:
        return [roster.find(cell) if roster else cell or None for cell in cells]

    def count(cells: Cells) -> int:
        return len(set(people(cells)) - {None})

    candidates = [(_sureness(heading), cells) for heading, cells in table]
    parts = [cells for heading, cells in table if re.fullmatch(_NAME_PART, bare(heading))]
    candidates += [(2, _joined(parts))] if len(parts) == 2 else []
    headed = [each for each in candidates if each[0] < len(_STUDENT_HEADINGS) or len(table) == 1]
    fitting = [(rank, cells) for rank, cells in headed if count(cells)]
    # Under any other heading, a match or two can be chance.
    fitting += ((rank, x) for rank, x in candidates if roster and 2 * count(x) > len(x))
    trouble = "it has no column of students"
    if headed and not fitting and any(count(cells) for _, cells in candidates):
        trouble = (
            "the column that seems to name the students has none of the class, but another has"
        )
    elif fitting := fitting or headed:
        sureness, cells = min(fitting, key=lambda each: (each[0], -count(each[1])))
        rivals = [people(x) for rank, x in fitting if rank == sureness or sureness > 1]
        if any(len(set(row) - {None}) > 1 for row in zip(*rivals, strict=True)):
            trouble = "several of its columns could name the students, and they disagree"
        elif sureness > 1 and len(table) > 1 and _counts_rows(cells):
            trouble = "the column that seems to name the students may only count the responses"
        else:
            return cells
    raise ValueError(f"{trouble}. Choose among {[x for x, _ in table]} with name_column=")


def _counts_rows(cells: Cells) -> bool:
    """Return whether these are small numbers in order, as a form gives its responses."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[1-9][0-9]{0,3}|0", cell)]
    in_order = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    return 2 * len(numbers) > len(cells) and in_order and min(numbers) < 100


def find_attempts(table: Table) -> Cells | None:
    """Return the column that says which of a student's rows is newest: attempts, or else times."""
    for heading_pattern, cell_pattern in _ATTEMPTS:
        for heading, cells in reversed(table):
            fits = sum(bool(re.fullmatch(cell_pattern, cell[:60])) for cell in cells)
            if re.search(heading_pattern, bare(heading)) and 2 * fits >= len(cells):
                return cells
    return None
