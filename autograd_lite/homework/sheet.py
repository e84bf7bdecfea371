"""A student's page: the picture with a field on each blank, and the same problem in words."""

import hashlib
import re
from html import escape
from string import Template
from typing import NamedTuple

from ..chain.formulas.notation import Notation
from ..chain.graph import equations
from ..chain.graph.graph import Graph
from ..views import pages
from .answers import GRAMMAR, LONGEST
from .columns import DOWNLOADED, SHEET_CODE, STUDENT
from .marking import Marker
from .questions import Exercise, Question
from .ranges import Digits
from .submissions import as_text
from .template import SheetTemplate

_DEFINITIONS = {  # by the name of the operation
    "sigmoid": "σ(z) = 1/(1 + exp(−z))",
    "relu": "ReLU(z) = max(0, z)",
    "softplus": "softplus(z) = ln(1 + exp(z))",
    "softmax": "softmax(z)ᵢ = exp(zᵢ)/Σⱼ exp(zⱼ)",
    "cross_entropy": "softmax(z)ᵢ = exp(zᵢ)/Σⱼ exp(zⱼ)",
}
_LONGEST_TITLE = 70  # bytes of a file name, which has room for 255


class Sheet(NamedTuple):
    """What one student is given."""

    student: str
    file_stem: str
    exercise: Exercise
    template: SheetTemplate

    @property
    def definitions(self) -> str:
        """A sentence that defines the functions in the graph, if any need it."""
        names = (str(node.op) for node in self.exercise.graph.everything)
        found = dict.fromkeys(filter(None, map(_DEFINITIONS.get, names)))
        return f"Here {' and '.join(found)}." if found else ""


class Assignment(NamedTuple):
    """What all the sheets of one homework share."""

    title: str
    code: str
    digits: int
    practice: bool

    @property
    def heading(self) -> str:
        return "Practice: " * self.practice + self.title

    @property
    def task(self) -> str:
        return (
            f"Fill in the blanks. Keep at least {self.digits} decimal places, or {self.digits} "
            "significant digits, in every step and answer. Never round an answer to 0."
        )

    def page(self, sheet: Sheet) -> str:
        """Return a sheet as an HTML document."""
        (graph, asked), student = sheet.exercise, sheet.student
        words = _in_words(graph)
        body = Template(pages.source("sheet.html", __package__)).substitute(
            title=escape(self.heading),
            student=escape(student),
            code=self.code,
            task=self.task,
            definitions=sheet.definitions,
            width=sheet.template.size[0],
            picture=sheet.template.svg(sheet.exercise),
            fields="".join(_field(i, sheet) for i in range(len(asked))),
            words="".join(f"<li>{escape(line)}</li>" for line in words),
        )
        # The browser keeps the work under the student and their numbers, whatever the title.
        work = "\n".join([student, *words, str(self.practice)])
        title = " ".join(re.findall(r"\w+", self.heading))
        if len(title.encode()) > _LONGEST_TITLE:  # its end tells week 4 from week 5
            title = title.encode()[-_LONGEST_TITLE:].decode(errors="ignore")
        data = {
            "storageKey": f"autograd-lite-{hashlib.sha256(work.encode()).hexdigest()}",
            "file": f"{title} {sheet.file_stem} {self.code}.csv".lstrip(),
            "headings": [STUDENT, *(as_text(q.name(graph)) for q in asked), SHEET_CODE, DOWNLOADED],
            "student": as_text(student),
            "code": self.code,
            "grammar": GRAMMAR,
            "practice": _feedback(sheet.exercise, self.digits) if self.practice else None,
        }
        style, script = (pages.source(f"sheet.{kind}", __package__) for kind in ("css", "js"))
        return pages.page(f"{self.heading}: {student}", body, data, [style], [script])


def _feedback(exercise: Exercise, digits: int) -> dict[str, object]:
    """Return the ranges in which a practice page looks up each entry, and the mistakes' names."""
    marker = Marker(exercise, Digits.of(digits))
    causes: dict[str, int] = {}
    mistakes: dict[Question, set[tuple[float, ...]]] = {q: set() for q in exercise.asked}
    for question, *ends, cause in marker.outcomes():
        place = causes.setdefault(cause, len(causes))
        mistakes[question].add((*(float(f"{x:.8g}") for x in ends), place))
    questions = [[marker.accepted[q], sorted(mistakes[q])] for q in exercise.asked]
    return {"questions": questions, "causes": list(causes)}


def _field(i: int, sheet: Sheet) -> str:
    graph, question = sheet.exercise.graph, sheet.exercise.asked[i]
    box = sheet.template.blanks[question.name(graph)]
    percentages = (100 * x / side for x, side in zip(box, sheet.template.size * 2, strict=True))
    place = "--x:{:.2f}%;--y:{:.2f}%;--w:{:.2f}%;--h:{:.2f}%".format(*percentages)
    name = escape(question.name(graph))
    return (
        f'<label class="field" style="{place}"><span>{name}</span>'
        f'<input id="answer{i}" aria-label="{name}, {escape(_spoken(question, graph))}" '
        f'maxlength="{LONGEST}" autocomplete="off" autocapitalize="off" spellcheck="false" '
        'enterkeyhint="next"></label>'
    )


def _spoken(question: Question, graph: Graph) -> str:
    """Return what a screen reader says of a question."""
    node = graph.name(question.node)
    if question.source is not None:
        return f"the local derivative on the edge from {graph.name(question.source)} to {node}"
    if question.kind == "value":
        return "its value"
    return f"the gradient of {graph.name(graph.root)} by {node}"


def _in_words(graph: Graph) -> list[str]:
    """Return the given numbers, then the definitions without their values."""
    nodes, write = sorted(graph.nodes, key=lambda node: node.op is not None), Notation()
    return [" = ".join(write.sides(equations.definition(graph, node))[:2]) for node in nodes]
