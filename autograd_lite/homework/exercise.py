"""Judging answers: right, a known slip, or an earlier slip carried on.

practice.js judges a lone entry by the same rules, so change the two together.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..chain.graph.graph import Graph
from .anatomy import Anatomy, same
from .questions import Question
from .rounding import FEWEST_PLACES, USUAL_DIGITS, Precision, Rounding, precisions
from .slips import SIGN, Planter, Slip
from .typed import Answer
from .working import Working

LOOSEST = 0.05  # a last digit excuses no more than this share of the right number
TIGHTEST = 1e-4
DUST = 1e-12  # below this, as for sin π, a plain 0 is right too
CHANCE = 0.02  # a cause is likely if a random number would fit as well less often than this
EXACT_BLUR = 0.005  # a value of exactly 3 counts as 3.00, since few slips lead to one

CARRIED = "an earlier slip, carried on"
ON_TOP = ", on top of an earlier slip"
COINCIDENCE = "a coincidence: with so few digits, a wrong number can fit by chance"


class Finding(NamedTuple):
    ok: bool
    causes: Sequence[str] = ()
    kind: str = ""  # of the slip, if just one is likely
    rivals: Sequence[str] = ()  # causes that fit too, but are far less likely


class Exercise:
    """Questions about one graph, with their right answers and where each slip would lead."""

    def __init__(self, graph: Graph, asked: Sequence[Question]) -> None:
        self.graph, self.asked = graph, asked
        self.right = {question: question.right(graph) for question in asked}
        self.rounding = Rounding(graph, asked)

    @cached_property
    def anatomy(self) -> Anatomy:
        return Anatomy(self.graph, {node for q in self.asked for node in (q.node, q.start)})

    @cached_property
    def planter(self) -> Planter:
        return Planter(Working(self.graph, self.asked), self.anatomy)

    @cached_property
    def slips(self) -> list[Slip]:
        return self.planter.slips()

    def spread(self, question: Question, precision: Precision, number: float) -> float:
        """How far rounding can move `number`, which is where a slip leads."""
        right = abs(self.right[question])
        spread = self.rounding.spread(question, precision)
        # The errors of a larger number are larger, within reason.
        growth = min(spread * (abs(number) / right - 1), 0.01 * abs(number)) if right else 0.0
        # Behind an off gate, the right answer says nothing of the steps.
        least = precision.half_unit(number) * (1 if right else 4 + 4 * abs(number))
        return max(spread + max(growth, 0.0), least)

    def judge(self, answers: Mapping[Question, Answer]) -> dict[Question, Finding]:
        """A finding for each answer that can be read."""
        return _Script(self, {q: a for q, a in answers.items() if a.readable}).judge()


class _Script:
    """One student's answers."""

    def __init__(self, exercise: Exercise, answers: Mapping[Question, Answer]) -> None:
        self.exercise, self.answers = exercise, answers
        rounded = [a for q, a in answers.items() if not same(a.number, exercise.right[q])]
        self.precisions = {q: precisions(answer, rounded) for q, answer in answers.items()}

    def judge(self) -> dict[Question, Finding]:
        wrong = [question for question in self.answers if not self._is_right(question)]
        if wrong:  # a right number that is short of digits has its consequences, too
            own = self._working_from([q for q in self.answers if q not in wrong]).answers()
            wrong = [q for q in wrong if not agrees(self.answers[q], own[q])]
        findings = dict.fromkeys(self.answers, Finding(True))
        if not wrong:
            return findings
        theirs = self._working_from(wrong)
        carried, fresh = theirs.answers(), self._working_from(list(self.answers)).answers()
        moved = {q for q in wrong if not same(carried[q], self.exercise.right[q])}
        for q in moved:
            if self.fits(q, carried[q]) or self.fits(q, fresh[q]):
                findings[q] = Finding(False, [CARRIED])
        unexplained = [q for q in wrong if findings[q].ok]
        suspects = _Suspects(self, self._first_slips(unexplained), wrong, self.exercise.right)
        findings |= {q: suspects.diagnosis(q) for q in unexplained}
        if unexplained := [q for q in unexplained if q in moved and not findings[q].kind]:
            planter = Planter(theirs, self.exercise.anatomy)
            known = [slip._replace(cause=slip.cause + ON_TOP) for slip in planter.slips()]
            suspects = _Suspects(self, known, wrong, carried)
            for question in unexplained:
                if (found := suspects.diagnosis(question)).kind or not findings[question].causes:
                    findings[question] = found
        return findings

    def _first_slips(self, unexplained: Sequence[Question]) -> list[Slip]:
        given = {question: self.answers[question].number for question in unexplained}
        guessed = self.exercise.planter.at_other_rates(given) if len(given) > 1 else []
        return self.exercise.slips + [
            slip
            for slip in guessed  # one number can be made to fit by the choice of rate
            if len({given[q] for q in given.keys() & slip.numbers if self.fits(q, slip.numbers[q])})
            > 1
        ]

    def _working_from(self, questions: Sequence[Question]) -> Working:
        theirs = {question: self.answers[question].number for question in questions}
        values = {q.node: number for q, number in theirs.items() if q.kind == "value"}
        edges = self.exercise.anatomy.slopes_from(values)
        return Working(self.exercise.graph, self.exercise.asked, theirs, edges=edges)

    def _is_right(self, question: Question) -> bool:
        answer, right = self.answers[question], self.exercise.right[question]
        if agrees(answer, right):
            return True
        rounding = self.exercise.rounding
        for way in self.precisions[question] if math.isfinite(right) else ():
            cut = _last_cut(answer, way, right)
            ranges = rounding.ranges(question, way)
            if any(low - cut <= answer.number <= high + cut for low, high in ranges):
                return True
        short = Precision(FEWEST_PLACES)  # a lone answer of two places must hit its rounding
        return answer.places == short.digits and same(
            answer.number, rounding.rounded(question, short)
        )

    def fits(self, question: Question, number: float) -> bool:
        """Whether the answer is `number`, worked out with each step rounded."""
        answer = self.answers[question]
        if agrees(answer, number):
            return True
        error = abs(answer.number - number) * (1 - 1e-9)
        return math.isfinite(error) and any(
            error <= self.exercise.spread(question, way, number) + _last_cut(answer, way, number)
            for way in self.precisions[question]
        )


class _Suspects:
    """The slips, weighed against all the wrong answers of one student."""

    def __init__(
        self,
        script: _Script,
        known: list[Slip],
        wrong: Sequence[Question],
        right: Mapping[Question, float],
    ) -> None:
        self.answers, self.right = script.answers, right
        self.crowds = {question: Crowd(question, right[question], known) for question in wrong}
        self.fitting: dict[Question, list[tuple[Slip, float, int]]] = {q: [] for q in wrong}
        for slip in known:
            explained = [
                q for q in slip.numbers if q in self.fitting and script.fits(q, slip.numbers[q])
            ]
            if not explained:
                continue
            witnesses = {self.answers[q].number: q for q in explained}.values()
            missed = sum(q in self.fitting for q in slip.numbers) - len(explained)
            chance = self._chance(slip, witnesses) * (1 + missed)  # each was another try
            others = (q for q in slip.numbers if q in self.answers and q not in self.fitting)
            spoiled = sum(not script.fits(q, slip.numbers[q]) for q in others)
            for question in explained:
                self.fitting[question].append((slip, chance, len(witnesses) - spoiled))

    def diagnosis(self, question: Question) -> Finding:
        number, fitting = self.answers[question].number, self.fitting[question]
        if (best := max((support for *_, support in fitting), default=0)) > 1:
            fitting = [fit for fit in fitting if fit[2] == best]
            closest = min(chance for _, chance, _ in fitting)
            fitting = [fit for fit in fitting if fit[1] <= closest / CHANCE]
        fitting.sort(key=lambda fit: round(abs(fit[0].numbers[question] - number), 9))
        suspects: dict[str, tuple[Slip, float]] = {}
        for slip, chance, _ in fitting:
            suspects.setdefault(slip.family, (slip, chance))
        causes = [slip.cause for slip, _ in suspects.values()]
        answer, opposite = self.answers[question], -self.right[question]
        is_opposite = answer.figures >= USUAL_DIGITS and agrees(answer, opposite)
        if SIGN in suspects and (is_opposite or same(number, opposite)):
            sign = suspects[SIGN][0].cause
            return Finding(False, [sign], SIGN, [c for c in causes if c != sign])
        if len(suspects) != 1:
            return Finding(False, causes)
        ((slip, chance),) = suspects.values()
        if chance > CHANCE:
            return Finding(False, [*causes, COINCIDENCE])
        return Finding(False, causes, slip.kind)

    def _chance(self, slip: Slip, witnesses: Collection[Question]) -> float:
        """That random numbers would fit some slip as well as these fit this one."""
        chance, rivals = 1.0, 1.0
        for question in witnesses:
            answer, number = self.answers[question], slip.numbers[question]
            miss = max(abs(answer.number - number), answer.half_digit)
            if question.kind == "value" and same(answer.number, number):
                miss = min(miss, EXACT_BLUR)
            distance = abs(number - self.right[question])
            chance *= min(1.0, miss / distance)
            rivals = max(rivals, distance * self.crowds[question].density(number))
        return chance * rivals


class Crowd:
    """The numbers that slips give for one question."""

    def __init__(self, question: Question, right: float, known: Sequence[Slip]) -> None:
        self._right = right
        self._numbers = sorted(
            {float(f"{s.numbers[question]:.9g}") for s in known if question in s.numbers}
        )

    def density(self, number: float) -> float:
        """The chance, per unit of distance, that a random number near this lands by some slip."""
        numbers = self._numbers
        radii = abs(number - self._right), max(abs(number), abs(self._right))
        return max(
            (bisect_right(numbers, number + r) - bisect_left(numbers, number - r)) / r
            for r in radii
            if r
        )


def _last_cut(answer: Answer, precision: Precision, number: float) -> float:
    """The error from writing the result with fewer digits than were carried."""
    shorter = answer.half_digit > 2 * precision.half_unit(answer.number)
    return min(answer.half_digit, LOOSEST * abs(number)) if shorter else 0.0


def agrees(answer: Answer, number: float) -> bool:
    """Whether the answer is `number`, to its last digit."""
    if not (math.isfinite(number) and math.isfinite(answer.number)):
        return str(number) == str(answer.number)
    tolerance = max(min(answer.half_digit, LOOSEST * abs(number)), TIGHTEST * abs(number))
    error = abs(answer.number - number)
    return error <= tolerance * (1 + 1e-9) or (answer.number == 0 and error < DUST)
