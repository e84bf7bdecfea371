"""`check_answers`: find the first wrong number in a backward pass done by hand, and say why."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..chain.formulas.notation import Notation
from ..chain.graph import equations, reasons
from ..chain.graph.graph import Graph, NodeOrLabel
from ..chain.graph.paths import Readable, counted
from ..core.value import Value
from ..views.text.explanation import Explanation
from .answers import Answer, read_answers
from .marking import Finding, Marker
from .mistakes import same
from .questions import ZERO, Question, in_working_order, pose
from .ranges import Digits

MOST_CAUSES = 5


def shortened(items: Sequence[str], most: int) -> Sequence[str]:
    """Return the first of a long list, with a count of the rest."""
    return [*items[:most], f"and {len(items) - most} more"] if len(items) > most + 1 else items


class Verdict(NamedTuple):
    """The result for one answer."""

    name: str
    answer: str  # as typed
    right: float
    ok: bool
    causes: list[str]  # every known mistake that gives this answer
    working: str  # how to get the right one
    low: float  # the range that counts as right, apart from 0
    high: float

    def diagnosis(self) -> str:
        if not self.causes:
            return "The cause is unknown: no usual mistake gives that number."
        if len(self.causes) == 1:
            return f"Likely cause: {self.causes[0]}."
        listing = "".join(f"\n  - {cause}" for cause in shortened(self.causes, MOST_CAUSES))
        return f"The cause is ambiguous. Each of these is possible:{listing}"

    def accepted(self) -> str:
        """Return a sentence that quotes the range."""
        low, high = (f"{x:.12g}".replace("-", "−") for x in (self.low, self.high))
        if low == high:
            return f"Only {low} counts as right."
        but = ", but not 0" * (self.low <= 0 <= self.high and abs(self.right) >= ZERO)
        return f"Answers from {low} to {high} count as right{but}."


@dataclass(repr=False)
class Report(Readable):
    """A verdict on each answer, in the order in which one works them out."""

    verdicts: list[Verdict]
    warning: str | None
    unreadable: dict[str, str] = field(default_factory=dict)  # for an answer's name, the trouble
    slips: list[str] = field(default_factory=list)  # the likely kinds of mistake, each once
    carried: list[str] = field(default_factory=list)  # what follows rightly from an earlier one
    credit: int = 0  # the right answers, and the carried ones that are not 0

    @property
    def ok(self) -> bool:
        return all(verdict.ok for verdict in self.verdicts)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        wrong = [verdict for verdict in self.verdicts if not verdict.ok]
        blank = [verdict.name for verdict in wrong if not verdict.answer]
        apart = {*blank, *self.carried, *self.unreadable}
        fresh = [verdict for verdict in wrong if verdict.name not in apart]
        total = len(self.verdicts)
        parts = [f"{total - len(wrong)} of {counted(total, 'answer')} right."]
        for verdict in fresh:
            lead = "First wrong number" if verdict is fresh[0] else "Another wrong number"
            claim = f"{verdict.name} is {Notation().number(verdict.right)}, not {verdict.answer}"
            lines = f"{lead}: {claim}.", verdict.diagnosis(), verdict.working, verdict.accepted()
            parts.append("\n".join(lines))
        for lead, names in (("Wrong only as a result", self.carried), ("Left blank", blank)):
            parts += [f"{lead}: {', '.join(names)}."] * bool(names)
        parts += (f"Unreadable: {name}: {trouble}." for name, trouble in self.unreadable.items())
        return "\n\n".join(filter(None, [*parts, self.warning]))


def check_answers(
    root: Value,
    values: Mapping[NodeOrLabel, object] | None = None,
    edges: Mapping[tuple[NodeOrLabel, NodeOrLabel], object] | None = None,
    grads: Mapping[NodeOrLabel, object] | None = None,
    *,
    fold: bool = True,
    digits: int | None = None,
) -> Report:
    """Check a worked exercise. Keys are nodes or labels; an edge's key is (node, source).

    An answer is right if it lies in the range that an error of one unit in the last digit of each
    step could give. `digits` says which digit that is; by default, the answers show it.
    """
    # A row of a frame is a mapping too, but has no truth value.
    values, grads = (dict({} if part is None else part) for part in (values, grads))
    edges = dict({} if edges is None else edges)
    if not (values or edges or grads):
        raise ValueError('There is nothing to check. Pass answers, as in grads={"x": "-4"}.')
    exercise = pose(root, values, edges, grads, fold)
    answers = read_answers([*values.values(), *edges.values(), *grads.values()])
    if len(exercise.asked) > len(answers):
        names = ", ".join(question.name(exercise.graph) for question in exercise.asked)
        raise ValueError(f"A key names a vector or a matrix. Give one answer for each of {names}.")
    if digits is None:
        pairs = list(zip(answers, exercise.answers, strict=True))
        precision = Digits.shown_by(a for a, right in pairs if not same(a.number, right))
        answers = [a._replace(number=right) if _is_short_for(a, right) else a for a, right in pairs]
    else:
        precision = Digits.of(digits)
    marker, graph = Marker(exercise, precision), exercise.graph
    for i, question in enumerate(exercise.asked):
        # A drawing shows x * x with two equal edges, so the number on either one is right too.
        locals_ = [link.local for link in question.links(graph)]
        whole = len(locals_) * answers[i].number
        if len(set(locals_)) == 1 < len(locals_) and marker.is_right(question, whole):
            answers[i] = answers[i]._replace(number=whole)
    return report_on(marker, answers)


def _is_short_for(answer: Answer, right: float) -> bool:
    """Return whether the answer is the right one, written to the two or more digits it shows."""
    error = (right - answer.number) * math.copysign(1, right)  # truncating cuts off under a unit
    return answer.figures >= 2 and -answer.half_unit <= error < 1.999999 * answer.half_unit


def report_on(marker: Marker, answers: Sequence[Answer]) -> Report:
    """Mark an answer to each of the exercise's questions, and word the feedback."""
    graph, asked = marker.exercise
    typed = dict(zip(asked, answers, strict=True))
    typed = {question: typed[question] for question in in_working_order(marker.exercise)}
    findings = marker.judge(typed)
    report = Report([], "".join(reasons.warnings(graph)))
    for question, answer in typed.items():
        ok, causes, kind, rivals, carried = findings.get(question, Finding(False))
        name = "the edge " * (question.kind == "edge") + question.name(graph)
        right = question.right(graph)
        working = "" if ok and question.kind == "grad" else _solution(graph, question)
        if rivals:
            working = f"By chance this fits too: {'; '.join(rivals[:MOST_CAUSES])}.\n{working}"
        ends = [round(x, 300) + 0.0 for span in marker.accepted[question] for x in span] or [right]
        verdict = Verdict(name, answer.text, right, ok, list(causes), working, ends[0], ends[-1])
        report.verdicts.append(verdict)
        report.carried += [name] * carried
        # One wrong 0 makes all that follows 0, with no work to give credit for.
        report.credit += ok or (carried and answer.number != 0)
        if answer.problem:
            report.unreadable[name] = f"cannot read {answer.text!r}; {answer.problem}"
        if kind and kind not in report.slips:
            report.slips.append(kind)
    return report


def _solution(graph: Graph, question: Question) -> str:
    """Return how to get the right answer."""
    if question.kind == "grad":
        return str(Explanation(graph, [question.node], max_paths=8, digits=4))
    lines = [equations.local_derivative(graph, link) for link in question.links(graph)]
    lines = lines or [equations.definition(graph, question.node)]
    return "\n".join(map(Notation().phrase, lines))
