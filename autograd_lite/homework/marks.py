"""A class's results: scores, feedback, the commonest slips, and whatever could not be marked."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..chain.graph.paths import Readable, counted
from ..views.files import PathLike
from .answers import Report, report_on
from .columns import STUDENT
from .draws import Draw
from .students import ByStudent, Roster, identity
from .tables import Row, write_table, written_rows

MOST_LISTED = 10
HEADINGS = [STUDENT, "right", "asked", "credit", "slips", "note", "feedback"]


class Marks(Readable):
    """
    scores     for each student who has a row, (right, asked)
    credit     the right answers, and those that follow rightly from an earlier slip
    reports    what `check_answers` would say
    slips      (slip, how many students made it), the commonest first
    unknown    names that were given no sheet; their rows are not marked
    repeated   students with several rows; the last that holds answers is marked
    missing    students with no row, or only an empty one
    problems   the rows and files that could not be read, and why
    """

    def __init__(
        self,
        rows: Iterable[Row],
        roster: Roster | None,
        draw: Callable[[str], Draw],
        problems: Sequence[str] = (),
    ) -> None:
        self.problems = list(problems)
        self._notes: dict[str, str] = {}
        self._has_roster = roster is not None
        handed_in, self.unknown = self._sorted(rows, roster)
        self._students = list(roster.names if roster else handed_in)
        self.scores: ByStudent[tuple[int, int]] = ByStudent()
        self.credit: ByStudent[int] = ByStudent()
        self.reports: ByStudent[Report] = ByStudent()
        self.repeated: list[str] = []
        self.missing: list[str] = []
        for student in self._students:
            own = handed_in.get(student, [])
            filled = [row for row in own if any(answer.text for answer in row.answers)]
            if len(filled) > 1:
                self.repeated.append(student)
                self._notes[student] = f"{len(filled)} rows; marked {filled[-1].place}"
            elif not filled:
                self.missing.append(student)
                self._notes.setdefault(student, "no answers")
            if own:
                self._mark(student, (filled or own)[-1], draw(student))
        counts = Counter(slip for report in self.reports.values() for slip in report.slips)
        self.slips = counts.most_common()

    def _sorted(
        self, rows: Iterable[Row], roster: Roster | None
    ) -> tuple[dict[str, list[Row]], list[str]]:
        """Each student's rows, and the names that are nobody's."""
        handed_in: dict[str, list[Row]] = {}
        unknown: dict[str, None] = {}
        spellings: dict[str, str] = {}
        for row in rows:
            student = (
                roster.find(row.student)
                if roster
                else spellings.setdefault(identity(row.student), row.student)
            )
            if row.problem:
                who = f" ({student})" if student else ""
                self.problems.append(f"{row.place}{who}: {row.problem}.")
                if student:
                    self._notes[student] = f"not marked: {self.problems[-1]}"
            elif student is None:
                unknown[row.student] = None
            else:
                handed_in.setdefault(student, []).append(row)
        return handed_in, list(unknown)

    def _mark(self, student: str, row: Row, draw: Draw) -> None:
        report = report_on(draw.graph, dict(zip(draw.asked, row.answers, strict=True)))
        right = sum(verdict.ok for verdict in report.verdicts)
        # One wrong 0 makes all that follows 0, with no work to give credit for.
        pairs = zip(draw.asked, row.answers, strict=True)
        zeros = {question.title(draw.graph) for question, answer in pairs if answer.number == 0}
        self.reports[student] = report
        self.scores[student] = right, len(draw.asked)
        self.credit[student] = right + len(set(report.carried) - zeros)

    def save(self, path: PathLike) -> None:
        """Write a CSV table with each student's score and feedback."""
        if Path(path).suffix.lower() not in (".csv", ""):
            raise ValueError(f"The marks are a CSV table, so end {path} in .csv.")
        old = written_rows(Path(path)) if Path(path).is_file() else []
        if len(old) > 1 and old[0][: len(HEADINGS)] != HEADINGS:
            raise FileExistsError(
                f"{path} holds a table that is not earlier marks, so it is left as it is. Give "
                "another file name."
            )
        unknown = [
            [name, "", "", "", "", "not marked: was given no sheet", ""] for name in self.unknown
        ]
        write_table(path, [HEADINGS, *map(self._row, self._students), *unknown])

    def _row(self, student: str) -> list[object]:
        note = self._notes.get(student, "")
        if student not in self.reports:
            return [student, "", "", "", "", note, ""]
        report = self.reports[student]
        if report.unreadable:
            note = "; ".join(filter(None, [note, f"unreadable: {', '.join(report.unreadable)}"]))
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
            lines += ["Commonest slips:", *(f"{n:5}  {slip}" for slip, n in self.slips[:5])]
        for lead, names in (
            ("Missing", self.missing),
            ("Unknown, so not marked", self.unknown),
            ("Repeated, so the last row is marked", self.repeated),
            ("With unreadable answers", [s for s in marked if self.reports[s].unreadable]),
        ):
            lines += [f"{lead}: {', '.join(_shortened(names))}."] * bool(names)
        if self.problems:
            lines += ["Not read:", *(f"  {problem}" for problem in _shortened(self.problems))]
        if not self._has_roster:
            lines.append("To list missing and unknown students, pass students=.")
        return "\n".join(lines)


def _shortened(items: Sequence[str]) -> list[str]:
    more = len(items) - MOST_LISTED
    return [*items[:MOST_LISTED], *[f"and {more} more"] * (more > 0)]
