"""Judging answers: right, a known mistake, or an earlier mistake carried on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..chain.graph import neurons
from ..core.value import Value
from .answers import Answer
from .calculation import EXACT, Calculation, Step
from .mistakes import SIGN, Mistake, Simulator, same
from .questions import Exercise, Question
from .ranges import Digits, Range, Rounding

CHANCE = 0.02  # a cause is likely if a random number would fit as well less often than this
CARRIED = "an earlier slip, carried on"
FEW_DIGITS = "too few digits are kept"
ON_TOP = ", on top of an earlier slip"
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
        self._activations = neurons.activations(
            graph.everything, {x for q in asked for x in (q.node, q.start)}
        )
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
        findings |= self._diagnosed(fresh, answers, wrong, follow) if fresh else {}
        # A wrong gradient also shows which one the student had further up, though that was not
        # asked: ∂J/∂b is ∂J/∂z. What follows from that is no new mistake.
        while len(fresh) > 1:
            first, *fresh = fresh
            if implied := self._implied_by(first, known, calculation):
                known |= implied
                follow = self._worked.redone({}, known).answers()
                for q in [q for q in fresh if self._follows(wrong[q], q, follow[q])]:
                    fresh.remove(q)
                    findings[q] = Finding(False, findings[q].causes or [CARRIED], carried=True)
        return findings

    # ---- Follow-through

    def _follows(self, answer: Answer, question: Question, worked: Range) -> bool:
        """Return whether the answer is right for a pass that went on from the student's numbers."""
        accepted = self._rounding.accepted(worked, worked.centre)
        is_moved = not same(worked.centre, self._ranges[question].centre)
        return is_moved and any(low <= answer.number <= high for low, high in accepted)

    def _implied_by(
        self, question: Question, known: Mapping[Question, Range], calculation: Calculation[Range]
    ) -> dict[Question, Range]:
        """Return the gradient of the sum that a node goes into, given the node's own gradient."""
        if question.kind != "grad":
            return {}
        uses: dict[Value | float, list[tuple[Value, Range]]] = {}
        for user, edges in calculation.edges.items():
            for source, local in edges:
                uses.setdefault(source, []).append((user, local))
        node, gradient = question.node, known[question]
        while len(uses.get(node, ())) == 1:
            ((user, local),) = uses[node]
            if node is not question.node and user.op not in neurons.SUMS:
                break
            if Question("grad", user) in known or not local.low * local.high > 0:
                return {}
            ends = (x / y for x in gradient[:2] for y in local[:2])
            node, gradient = user, Range.around(gradient.centre / local.centre, ends)
        return {} if node is question.node else {Question("grad", node): gradient}

    # ---- Naming the mistake

    def _simulator(self, known: Mapping[Question, float]) -> Simulator:
        return Simulator(Calculation(self.exercise, EXACT, self._steps, known), self._activations)

    @cached_property
    def _from_scratch(self) -> Simulator:
        return self._simulator({})

    def outcomes(self, question: Question) -> Iterator[tuple[tuple[float, float], str]]:
        """Yield the range in which each known mistake leaves an answer, and its cause."""
        found: dict[tuple[str, float], str] = {}
        for mistake in self._from_scratch.mistakes:
            if question in mistake.numbers:
                number = float(f"{mistake.numbers[question]:.9g}")
                found.setdefault((mistake.family, number), mistake.cause)
        for (_, number), cause in found.items():
            error = self._error(question, number)
            yield (float(f"{number - error:.8g}"), float(f"{number + error:.8g}")), cause

    def _error(self, question: Question, number: float) -> float:
        """Return how far rounding usually moves the number that a mistake leads to."""
        digits, (low, high, _) = self._rounding.digits, self._ranges[question]
        spread = (high - low) / 4 if math.isfinite(high - low) else 0.0
        return spread + 2 * digits.unit(number) + abs(number) * 10.0 ** (1 - digits.figures)

    def _fits(self, answer: Answer, question: Question, number: float) -> bool:
        last_digit = min(answer.half_unit, 0.05 * abs(number))
        return abs(answer.number - number) <= self._error(question, number) + last_digit

    def _diagnosed(
        self,
        fresh: Sequence[Question],
        answers: Answers,
        wrong: Answers,
        follow: Mapping[Question, Range],
    ) -> dict[Question, Finding]:
        """Name the mistake in each of the `fresh` answers, which no earlier one accounts for."""
        numbers = {question: wrong[question].number for question in fresh}
        mistakes = self._from_scratch.mistakes + [
            mistake
            for mistake in self._from_scratch.at_other_rates(numbers)
            # One number alone can be made to fit by the choice of the rate.
            if len(self._witnesses(mistake, wrong)) > 1
        ]
        findings = self._weighed(mistakes, fresh, answers, wrong, self._right)
        theirs = {question: worked.centre for question, worked in follow.items()}
        if later := [q for q in fresh if not (findings[q].kind or same(theirs[q], self._right[q]))]:
            simulator = self._simulator({q: answer.number for q, answer in wrong.items()})
            mistakes = [x._replace(cause=x.cause + ON_TOP) for x in simulator.mistakes]
            for question, found in self._weighed(mistakes, later, answers, wrong, theirs).items():
                if found.kind or not findings[question].causes:
                    findings[question] = found
        for question in fresh:
            answer, right = wrong[question], self._right[question]
            is_short = answer.half_unit > self._rounding.digits.unit(right)
            slack = max(self._error(question, right) * 10, 2 * answer.half_unit)
            is_near = abs(answer.number - right) <= min(slack, max(0.05 * abs(right), 0.001))
            if is_short and is_near:
                findings[question] = Finding(False, [FEW_DIGITS], FEW_DIGITS)
        return findings

    def _witnesses(self, mistake: Mistake, answers: Answers) -> dict[float, Question]:
        """Return the distinct numbers among these answers that the mistake would give."""
        shared = (q for q in mistake.numbers if q in answers)
        return {
            answers[q].number: q for q in shared if self._fits(answers[q], q, mistake.numbers[q])
        }

    def _weighed(
        self,
        mistakes: Sequence[Mistake],
        questions: Sequence[Question],
        answers: Answers,
        wrong: Answers,
        right: Mapping[Question, float],
    ) -> dict[Question, Finding]:
        """Weigh each mistake against all of a student's answers, and diagnose `questions`."""
        outcomes = {q: {round(x.numbers[q], 9) for x in mistakes if q in x.numbers} for q in wrong}
        suspects: dict[Question, list[_Suspect]] = {question: [] for question in questions}
        for mistake in mistakes:
            if not (witnesses := self._witnesses(mistake, wrong).values()):
                continue
            fits = {
                q: self._fits(answers[q], q, x) for q, x in mistake.numbers.items() if q in answers
            }
            misfits = [question for question, fit in fits.items() if not fit]
            chance = _chance(mistake, {q: wrong[q] for q in witnesses}, right, outcomes)
            chance *= 1 + sum(q in wrong for q in misfits)  # each of those was another try
            support = len(witnesses) - sum(q not in wrong for q in misfits)
            for question in filter(fits.get, questions):
                suspects[question].append(_Suspect(mistake, chance, support))
        return {q: _diagnosis(q, wrong[q], right[q], suspects[q]) for q in questions}


class _Suspect(NamedTuple):
    mistake: Mistake
    chance: float  # that random numbers would fit some mistake as well
    support: int  # the wrong answers that it explains, less the right ones that it would spoil


def _chance(
    mistake: Mistake,
    witnesses: Answers,
    right: Mapping[Question, float],
    outcomes: Mapping[Question, set[float]],
) -> float:
    """Return the chance that random numbers would fit some mistake as well as these fit this."""
    chance, rivals = 1.0, 1.0
    for question, answer in witnesses.items():
        number = mistake.numbers[question]
        miss = max(abs(answer.number - number), answer.half_unit)
        if question.kind == "value" and same(answer.number, number):
            miss = min(miss, 0.005)  # few mistakes give a value of exactly 3, so it counts as 3.00
        distance = abs(number - right[question]) or math.inf
        chance *= min(1.0, miss / distance)
        for radius in distance, max(abs(number), abs(right[question])):
            crowd = sum(abs(x - number) <= radius for x in outcomes[question])
            rivals = max(rivals, crowd * distance / radius)
    return chance * rivals


def _diagnosis(question: Question, answer: Answer, right: float, fits: list[_Suspect]) -> Finding:
    """Return the likely cause of a wrong answer, or else all the possible ones."""
    if (best := max((suspect.support for suspect in fits), default=0)) > 1:
        fits = [suspect for suspect in fits if suspect.support == best]
        least = min(suspect.chance for suspect in fits)
        fits = [suspect for suspect in fits if suspect.chance <= least / CHANCE]
    families: dict[str, _Suspect] = {}
    for suspect in sorted(
        fits, key=lambda x: round(abs(x.mistake.numbers[question] - answer.number), 9)
    ):
        families.setdefault(suspect.mistake.family, suspect)
    causes = [suspect.mistake.cause for suspect in families.values()]
    last_digit = answer.half_unit if answer.figures >= 3 else 0.0
    if SIGN in families and math.isclose(answer.number, -right, abs_tol=last_digit):
        sign = families[SIGN].mistake.cause
        return Finding(False, [sign], SIGN, [cause for cause in causes if cause != sign])
    if len(families) != 1:
        return Finding(False, causes)
    (suspect,) = families.values()
    if suspect.chance > CHANCE:
        return Finding(False, [*causes, COINCIDENCE])
    return Finding(False, causes, suspect.mistake.kind)
