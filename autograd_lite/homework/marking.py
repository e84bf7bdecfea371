"""Judging answers: right, a known mistake, or an earlier mistake carried on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..chain.graph import neurons
from .answers import Answer
from .calculation import EXACT, Calculation, Step
from .mistakes import SIGN, Mistake, Simulator, same
from .questions import ZERO, Exercise, Question
from .ranges import Digits, Range, Rounding

CHANCE = 0.02  # a cause is likely if a random number would fit as well less often than this
NOTABLE = 0.1  # a range should not hide a mistake that moves an answer by this much of its size
CARRIED = "an earlier mistake, carried on"
FEW_DIGITS = "too few digits are kept"
ON_TOP = ", on top of an earlier mistake"
AGAIN = ", here too"
COINCIDENCE = "a coincidence: with so few digits, a wrong number can fit by chance"

Answers = Mapping[Question, Answer]


class Finding(NamedTuple):
    """The judgement on one answer."""

    ok: bool
    causes: Sequence[str] = ()
    kind: str = ""  # of the mistake, if just one is likely
    rivals: Sequence[str] = ()  # causes that fit too, but are far less likely
    carried: bool = False  # whether it follows rightly from an earlier mistake


class Marker:
    """Marks one exercise. `accepted` has, for each question, the ranges that count as right."""

    def __init__(self, exercise: Exercise, digits: Digits) -> None:
        self.exercise, self._rounding = exercise, Rounding(digits)
        graph, asked = exercise
        self._right = dict(zip(asked, exercise.answers, strict=True))
        asked_nodes = {node for question in asked for node in (question.node, question.start)}
        self._activations = neurons.activations(graph.everything, keep=asked_nodes)
        # A box that spells out 1/(1 + e⁻ᶻ) is worked as σ, with a(1 − a) for its derivative.
        self._steps = {
            f.a: Step(neurons.USUAL[f.name], [f.z])
            for f in self._activations
            if f.name and all(x is f.a or x in graph.folded for x in f.steps)
        }
        self._worked = Calculation(exercise, self._rounding, self._steps, {})
        self._ranges = self._worked.answers()
        self.accepted = {q: self._rounding.accepted(self._ranges[q], self._right[q]) for q in asked}

    def is_right(self, question: Question, number: float) -> bool:
        if not math.isfinite(right := self._right[question]):
            return str(number) == str(right)
        return any(low <= number <= high for low, high in self.accepted[question])

    def judge(self, answers: Answers) -> dict[Question, Finding]:
        """Return a finding for each readable answer. The answers come in working order."""
        answers = {question: answer for question, answer in answers.items() if answer.readable}
        findings = {q: Finding(self.is_right(q, answer.number)) for q, answer in answers.items()}
        wrong = {q: answer for q, answer in answers.items() if not findings[q].ok}
        if not wrong:
            return findings
        known = {q: self._ranges[q] for q in answers}
        known |= {q: self._rounding.widened(Range.around(a.number)) for q, a in wrong.items()}
        calculation = self._worked.redone({}, known)
        follow = calculation.answers()
        fresh = [q for q in wrong if not self._follows(wrong[q], q, follow[q])]
        findings |= dict.fromkeys(wrong, Finding(False, [CARRIED], carried=True))
        findings |= self._diagnosed(fresh, answers, wrong) if fresh else ()
        # A wrong gradient also shows which one the student had further up, though that was not
        # asked: ∂J/∂b is ∂J/∂z. What follows from that is no new mistake.
        while len(fresh) > 1:
            first, *fresh = fresh
            if first.kind == "grad" and (implied := _implied_by(first, calculation)):
                calculation = calculation.redone({}, implied)
                follow = calculation.answers()
                for q in [q for q in fresh if self._follows(wrong[q], q, follow[q])]:
                    fresh.remove(q)
                    findings[q] = Finding(False, findings[q].causes or [CARRIED], carried=True)
        return findings

    def _follows(self, answer: Answer, question: Question, worked: Range) -> bool:
        """Return whether the answer is right for a pass that went on from the student's numbers."""
        accepted = self._rounding.accepted(worked, worked.centre)
        is_moved = not same(worked.centre, self._ranges[question].centre)
        return is_moved and any(low <= answer.number <= high for low, high in accepted)

    # ---- Naming the mistake

    def _simulated(self, known: Mapping[Question, float]) -> Simulator:
        return Simulator(Calculation(self.exercise, EXACT, self._steps, known), self._activations)

    def outcomes(self) -> Iterator[tuple[Question, float, float, str]]:
        """Yield the lowest and highest that each known mistake makes each answer, and its cause."""
        for mistake in self._simulated({}).mistakes({}):
            for question, number in mistake.numbers.items():
                error = self._error(question, number)
                yield question, number - error, number + error, mistake.cause

    def hidden_mistake(self) -> str | None:
        """Return a known mistake that moves an answer notably and still gets full marks, if any."""

        def is_far(question: Question, number: float) -> bool:
            right = self._right[question]
            return abs(right) >= ZERO and abs(number - right) > NOTABLE * abs(right)

        if any(is_far(q, end) for q, spans in self.accepted.items() for x in spans for end in x):
            for _, cause, numbers in self._simulated({}).mistakes({}):
                passes = all(self.is_right(q, number) for q, number in numbers.items())
                if passes and any(is_far(q, number) for q, number in numbers.items()):
                    return cause
        return None

    def _error(self, question: Question, number: float) -> float:
        """Return how far rounding usually moves the number that a mistake leads to."""
        digits, (low, high, _) = self._rounding.digits, self._ranges[question]
        spread = (high - low) / 4 if math.isfinite(high - low) else 0.0
        return spread + 2 * digits.unit(number) + abs(number) * 10.0 ** (1 - digits.figures)

    def _fits(self, answer: Answer, question: Question, number: float) -> bool:
        last_digit = min(answer.half_unit, 0.05 * abs(number))
        return abs(answer.number - number) <= self._error(question, number) + last_digit

    def _diagnosed(
        self, fresh: Sequence[Question], answers: Answers, wrong: Answers
    ) -> Iterator[tuple[Question, Finding]]:
        """Name the mistake in each `fresh` answer, in a pass that uses the student's numbers."""
        theirs = {question: answer.number for question, answer in wrong.items()}
        simulator = self._simulated(theirs)
        mistakes, expected = simulator.mistakes(theirs), simulator.right
        outcomes = {q: {x.numbers[q] for x in mistakes if q in x.numbers} for q in fresh}
        suspects: dict[Question, list[_Suspect]] = {question: [] for question in fresh}
        for mistake in mistakes:
            changed = {q: number for q, number in mistake.numbers.items() if q in answers}
            fitting = [q for q in fresh if q in changed and self._fits(wrong[q], q, changed[q])]
            witnesses = {wrong[q].number: q for q in fitting}.values()  # equal ones count once
            misfits = [q for q in changed if not self._fits(answers[q], q, changed[q])]
            if any(q.kind == "value" and q not in wrong for q in misfits):
                continue  # a right value shows that the forward pass did not go this way
            chance = 1.0 + sum(q in suspects for q in misfits)  # each of those was another try
            rivals = 1
            for q in witnesses:
                distance = abs(changed[q] - expected[q])
                chance *= min(1.0, _miss(q, wrong[q], changed[q]) / distance)
                near = {f"{x:.2g}" for x in outcomes[q] if abs(x - changed[q]) <= distance}
                rivals = max(rivals, len(near))
            support = len(witnesses) - sum(q not in wrong for q in misfits)
            for q in fitting:
                miss = abs(changed[q] - wrong[q].number)
                suspects[q].append(_Suspect(miss, mistake, chance * rivals, support))
        named = set()
        for q in fresh:
            finding = _diagnosis(wrong[q], expected[q], suspects[q])
            if self._is_cut_short(wrong[q], q):
                finding = Finding(False, [FEW_DIGITS], FEW_DIGITS)
            elif not same(expected[q], self._right[q]):
                remark = AGAIN if finding.kind and finding.kind in named else ON_TOP
                finding = finding._replace(causes=[cause + remark for cause in finding.causes])
            named.add(finding.kind)
            yield q, finding

    def _is_cut_short(self, answer: Answer, question: Question) -> bool:
        """Return whether an answer is nearly right, but has fewer digits than were asked for."""
        right = self._right[question]
        slack = min(10 * self._error(question, right), 0.05 * abs(right)) + 0.001
        is_short = answer.half_unit > self._rounding.digits.unit(right)
        return is_short and abs(answer.number - right) <= slack


def _implied_by(question: Question, calculation: Calculation[Range]) -> dict[Question, Range]:
    """Return the gradient of the sum that a node goes into, from the node's known gradient."""
    node, gradient = question.node, calculation.known[question]
    edges = [(user, *edge) for user, own in calculation.edges.items() for edge in own]
    while len(uses := [(user, local) for user, source, local in edges if source is node]) == 1:
        ((user, local),) = uses
        if node is not question.node and user.op not in neurons.SUMS:
            break
        if Question("grad", user) in calculation.known or not local.low * local.high > 0:
            return {}
        ends = (x / y for x in gradient[:2] for y in local[:2])
        node, gradient = user, Range.around(gradient.centre / local.centre, ends)
    return {} if node is question.node else {Question("grad", node): gradient}


class _Suspect(NamedTuple):
    """A mistake that fits a wrong answer."""

    miss: float
    mistake: Mistake
    chance: float  # that random numbers would fit some mistake as well
    support: int  # the wrong answers that it explains, less the right ones that it would spoil


def _miss(question: Question, answer: Answer, number: float) -> float:
    """Return how far an answer may be from a number. An exact value of 3 counts as 3.00."""
    miss = max(abs(answer.number - number), answer.half_unit)
    return min(miss, 0.005) if question.kind == "value" and same(answer.number, number) else miss


def _diagnosis(answer: Answer, right: float, fits: list[_Suspect]) -> Finding:
    """Return the likely cause of a wrong answer, or else all the possible ones."""
    if (best := max((suspect.support for suspect in fits), default=0)) > 1:
        least = min(suspect.chance for suspect in fits if suspect.support == best)
        fits = [x for x in fits if x.support == best and x.chance <= least / CHANCE]
    families: dict[str, _Suspect] = {}
    for suspect in sorted(fits, key=lambda suspect: round(suspect.miss, 9)):
        families.setdefault(suspect.mistake.family, suspect)
    causes = [suspect.mistake.cause for suspect in families.values()]
    last_digit = answer.half_unit if answer.figures >= 3 else 0.0
    if SIGN in families and math.isclose(answer.number, -right, abs_tol=last_digit):
        return Finding(False, [SIGN], SIGN, [cause for cause in causes if cause != SIGN])
    if len(families) != 1:
        return Finding(False, causes)
    (suspect,) = families.values()
    if suspect.chance > CHANCE:
        return Finding(False, [*causes, COINCIDENCE])
    return Finding(False, causes, suspect.mistake.kind)
