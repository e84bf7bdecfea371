"""A class's results: scores, feedback, the commonest mistakes, and whatever could not be marked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..chain.graph.paths import Readable, counted
from ..views.files import PathLike
from .checking import Report, shortened
from .columns import STUDENT
from .students import ByStudent, Roster, identity, nearest
from .submissions import Submission, newest, place_of, write_table, written_rows

MOST_LISTED = 10
HEADINGS = [STUDENT, "right", "asked", "credit", "slips", "note", "feedback"]

MarkRow = Callable[[str, Submission], Report]  # raises ValueError if the row cannot be marked


class Marks(Readable):
    """The results of `Homework.mark`.

    scores     for each student who has a row, (right, asked)
    credit     the right answers, and those that follow rightly from an earlier mistake
    reports    what `check_answers` would say
    slips      (mistake, how many students made it), the commonest first
    unknown    names that were given no sheet; their rows are not marked
    repeated   students with several rows; the newest that holds answers is marked
    missing    students with no row that could be marked, or only an empty one
    problems   the rows and files that were not marked, and why
    """

    def __init__(
        self,
        rows: Iterable[Submission],
        roster: Roster | None,
        mark_row: MarkRow,
        problems: Sequence[str],
        remarks: Sequence[str],
    ) -> None:
        self.scores: ByStudent[tuple[int, int]] = ByStudent()
        self.credit: ByStudent[int] = ByStudent()
        self.reports: ByStudent[Report] = ByStudent()
        self.repeated: list[str] = []
        self.missing: list[str] = []
        self.problems, self._remarks = list(problems), remarks
        self._notes: dict[str, list[str]] = defaultdict(list)
        self._doubtful: list[str] = []
        handed_in: dict[str, list[Submission]] = defaultdict(list)
        unknown, spellings = list[str](), dict[str, str]()
        for row in rows:
            first_spelling = spellings.setdefault(identity(row.student), row.student)
            student = roster.find(row.student) if roster else first_spelling
            if row.problem:
                self._refuse(student, place_of([row]), row.problem)
            elif student is None:
                unknown.append(row.student)
            else:
                handed_in[student].append(row)
        self.unknown = list(dict.fromkeys(unknown))
        self._students = roster.names if roster else list(handed_in)
        for student in self._students:
            self._mark(student, handed_in[student], mark_row)
        self.slips = Counter(x for each in self.reports.values() for x in each.slips).most_common()

    def _refuse(self, student: str | None, place: str, why: str) -> None:
        self.problems.append(f"{place} ({student}): {why}." if student else f"{place}: {why}.")
        if student:
            self._notes[student].append(f"not marked: {place}: {why}")

    def _mark(self, student: str, rows: Sequence[Submission], mark_row: MarkRow) -> None:
        # Moodle fills an unfinished attempt with dashes.
        filled = [row for row in rows if any(answer.text.strip("-") for answer in row.answers)]
        notes = self._notes[student]
        if not filled:
            self.missing.append(student)
            notes.append("no answers")
        if not rows:
            return
        try:
            row = newest(filled or rows)
            report = mark_row(student, row)
        except ValueError as error:
            self._refuse(student, place_of(filled or rows), str(error))
            return
        right = sum(verdict.ok for verdict in report.verdicts)
        self.reports[student], self.credit[student] = report, report.credit
        self.scores[student] = right, len(report.verdicts)
        if len(filled) > 1:
            self.repeated.append(student)
            notes.append(f"{len(filled)} rows; marked {place_of([row])}")
        if filled and not (right or row.code):
            self._doubtful.append(student)
            notes.append("no answer is right; check that the row is for this student's sheet")
        if report.unreadable:
            notes.append(f"unreadable: {', '.join(report.unreadable)}")

    def _hint(self, unknown: str) -> str:
        name = nearest(unknown, self.missing)
        return f" (nearest: {name}; correct the table, or pass name_column=)" if name else ""

    def save(self, path: PathLike) -> None:
        """Write a CSV table with each student's score and feedback."""
        if Path(path).suffix.lower() not in (".csv", ""):
            raise ValueError(f"The marks are a CSV table, so end {path} in .csv.")
        old = written_rows(Path(path))
        if len(old) > 1 and old[0][: len(HEADINGS)] != HEADINGS:
            raise FileExistsError(
                f"{path} holds a table that is not earlier marks, so it is left as it is. Give "
                "another file name."
            )
        rows = [self._row(name, "; ".join(self._notes[name])) for name in self._students]
        rows += (self._row(name, "not marked: was given no sheet") for name in self.unknown)
        write_table(path, [HEADINGS, *rows])

    def _row(self, student: str, note: str) -> list[object]:
        if (report := self.reports.get(student)) is None:
            return [student, "", "", "", "", note, ""]
        slips = "; ".join(report.slips)
        return [student, *self.scores[student], self.credit[student], slips, note, str(report)]

    def __repr__(self) -> str:
        absent = set(self.missing)
        marked = [student for student in self.scores if student not in absent]
        lines = [f"{counted(len(marked), 'student')} marked."]
        if marked:
            right = sum(self.scores[student][0] for student in marked) / len(marked)
            credit = sum(self.credit[student] for student in marked) / len(marked)
            asked = self.scores[marked[0]][1]
            lines[0] += f" Mean: {right:.1f} of {asked} right, {credit:.1f} with follow-through."
        if self.slips:
            lines += ["Commonest mistakes:", *(f"{n:5}  {slip}" for slip, n in self.slips[:5])]
        unknown = [x + self._hint(x) if i < MOST_LISTED else x for i, x in enumerate(self.unknown)]
        for lead, names in (
            ("Missing", self.missing),
            ("Unknown, so not marked", unknown),
            ("Repeated, so the newest row is marked", self.repeated),
            ("With unreadable answers", [s for s in marked if self.reports[s].unreadable]),
            ("With no right answer, so perhaps for another sheet", self._doubtful),
        ):
            lines += [f"{lead}: {', '.join(shortened(names, MOST_LISTED))}."] * bool(names)
        if self.problems:
            lines += [
                "Not marked:",
                *(f"  {problem}" for problem in shortened(self.problems, MOST_LISTED)),
            ]
        return "\n".join([*lines, *self._remarks])
