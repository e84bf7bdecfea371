"""`check_answers`: find the first wrong number in a backward pass done by hand, and say why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..chain.formulas.notation import Notation
from ..chain.graph import reasons
from ..chain.graph.graph import Graph
from ..chain.graph.paths import Readable, counted
from ..core.value import Value
from ..views.text.explanation import Explanation
from .exercise import CARRIED, Exercise, Finding, agrees
from .questions import Question, pose, working_order
from .typed import Answer, read_answers

MOST_CAUSES = 5


class Verdict(NamedTuple):
    name: str
    answer: str
    right: float
    ok: bool
    causes: list[str]  # every known slip that gives this answer
    working: str  # how to get the right one

    def diagnosis(self) -> str:
        if not self.causes:
            return "The cause is unknown: no usual slip gives that number."
        if len(self.causes) == 1:
            return f"Likely cause: {self.causes[0]}."
        more = len(self.causes) - MOST_CAUSES
        causes = [*self.causes[:MOST_CAUSES], f"and {more} more"] if more > 1 else self.causes
        listing = "".join(f"\n  - {cause}" for cause in causes)
        return f"The cause is ambiguous. Each of these is possible:{listing}"


@dataclass(repr=False)
class Report(Readable):
    """A verdict on each answer, in the order in which one works them out."""

    verdicts: list[Verdict]
    warning: str | None
    unreadable: dict[str, str] = field(default_factory=dict)  # for an answer's name, the trouble
    slips: list[str] = field(default_factory=list)  # the kinds that are likely, each once

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    @property
    def carried(self) -> list[str]:
        """The answers that follow rightly from an earlier slip."""
        return [verdict.name for verdict in self.verdicts if verdict.causes == [CARRIED]]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        wrong = [verdict for verdict in self.verdicts if not verdict.ok]
        blank = [verdict.name for verdict in wrong if not verdict.answer]
        apart = {*blank, *self.carried, *self.unreadable}
        slips = [verdict for verdict in wrong if verdict.name not in apart]
        total = len(self.verdicts)
        parts = [f"{total - len(wrong)} of {counted(total, 'answer')} right."]
        for verdict in slips:
            lead = "First wrong number" if verdict is slips[0] else "Another slip"
            claim = f"{verdict.name} is {Notation().number(verdict.right)}, not {verdict.answer}"
            parts.append(f"{lead}: {claim}.\n{verdict.diagnosis()}\n{verdict.working}")
        for lead, names in (("Wrong only as a result", self.carried), ("Left blank", blank)):
            parts += [f"{lead}: {', '.join(names)}."] * bool(names)
        parts += (f"Unreadable: {name}: {trouble}." for name, trouble in self.unreadable.items())
        return "\n\n".join(filter(None, [*parts, self.warning]))


def check_answers(
    root: Value,
    values: Mapping[Any, Any] | None = None,
    edges: Mapping[Any, Any] | None = None,
    grads: Mapping[Any, Any] | None = None,
    *,
    fold: bool = True,
) -> Report:
    """Check a worked exercise. Keys are nodes or labels; an edge's key is (node, source).

    An answer is right if rounding each step, to the digits that the student uses, could give it.
    """
    values, edges, grads = (dict({} if part is None else part) for part in (values, edges, grads))
    if not (values or edges or grads):
        raise ValueError('There is nothing to check. Pass answers, as in grads={"x": "-4"}.')
    graph, asked = pose(root, values, edges, grads, fold)
    typed = [*values.values(), *edges.values(), *grads.values()]
    answers = dict(zip(asked, read_answers(typed), strict=True))
    return report_on(graph, {q: _with_twins(graph, q, answer) for q, answer in answers.items()})


def _with_twins(graph: Graph, question: Question, answer: Answer) -> Answer:
    """A drawing shows x * x with two equal edges, so the number on either one is right too."""
    links = question.links(graph)
    alike = len(links) > 1 and all(link.local == links[0].local for link in links)
    if alike and agrees(answer, links[0].local):
        return Answer(answer.text, question.right(graph))
    return answer


def report_on(graph: Graph, answers: Mapping[Question, Answer]) -> Report:
    asked = sorted(answers, key=working_order)
    answers = {question: answers[question] for question in asked}
    exercise = Exercise(graph, asked)
    findings = exercise.judge(answers)
    report = Report([], "".join(reasons.warnings(graph)))
    for question, answer in answers.items():
        ok, causes, kind, rivals = findings.get(question, Finding(False))
        name = question.title(graph)
        working = "" if ok and question.kind == "grad" else solution(graph, question)
        if rivals:
            working = f"By chance this fits too: {'; '.join(rivals[:MOST_CAUSES])}.\n{working}"
        right = exercise.right[question]
        report.verdicts.append(Verdict(name, answer.text, right, ok, list(causes), working))
        if answer.problem:
            report.unreadable[name] = f"cannot read {answer.text!r}; {answer.problem}"
        if kind and kind not in report.slips:
            report.slips.append(kind)
    return report


def solution(graph: Graph, question: Question) -> str:
    """How to get the right answer."""
    write = Notation()
    if question.kind == "value":
        return " = ".join(reasons.definition(graph, question.node, write))
    if question.kind == "grad":
        return str(Explanation(graph, [question.node], max_paths=8, digits=4))
    return "\n".join(" = ".join(reasons.equation(graph, k, write)) for k in question.links(graph))
