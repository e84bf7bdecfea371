"""How far a right answer can stray when each step on the way to it is rounded.

The pass is recorded as a graph of its own, in a calculator's small steps. People cut the steps
differently, so it is then replayed many times, each time with other steps rounded.
"""

import math
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from statistics import median_high, median_low
from typing import Any, NamedTuple

from ..chain.formulas.notation import number_text
from ..chain.graph.graph import Graph
from ..core import rules
from ..core.backward import gradients
from ..core.operations import elementary, softmax
from ..core.operations.operation import BUILT_IN, Operation
from ..core.value import Value, number_of
from .questions import Question
from .typed import Answer, read_answer
from .working import Arithmetic, Working, textbook_slopes

USUAL_DIGITS = 3
FEWEST_PLACES = 2
MOST_PLACES = 4  # few work to more, so 0.00437 is taken as three significant digits
REPLAYS = 24
FULL_REPLAYS = 6  # the first, which round nearly every step
DEVIATIONS = 3.5  # of the summed rounding errors; honest work goes past this once in thousands
LEEWAY = 0.3  # the share of that which is left for cuts that no replay makes
DOUBT = 0.02  # of the right number; further off, it takes a replay that ends there
_KEEP_PLACES = (rules.add, rules.sub, rules.neg, rules.total, rules.relu, rules.absolute)


class Precision(NamedTuple):
    digits: int
    significant: bool = False  # or else they are decimal places
    doubtful: bool = False  # the sheet reads as well as a fixed number of places

    def rounded(self, x: float) -> float:
        return float(f"{x:.{self.digits}g}") if self.significant else round(x, self.digits)

    def half_unit(self, x: float) -> float:
        if not self.significant:
            return 0.5 * 10.0**-self.digits
        if not 0 < abs(x) < math.inf:
            return 0.0
        return 0.5 * 10.0 ** (math.floor(math.log10(abs(x))) + 1 - self.digits)


def precisions(answer: Answer, sheet: Sequence[Answer]) -> list[Precision]:
    """The places, and the significant digits, that the student may be working to.

    0.25 can be 0.250 without its last zero, so the sheet's other rounded answers have a say.
    """
    decimals = [other for other in sheet if (other.places or 0) > 0]
    if answer.places is None or not (decimals or answer.number):  # a fraction, or a lone 0
        return []
    places = [other.places or 0 for other in decimals if other.number] or [0]
    figures = [other.figures for other in decimals if other.number] or [0]
    short = places.count(FEWEST_PLACES) > 1 and max(places) == FEWEST_PLACES
    usual = min(max(answer.places, median_low(places)), median_high(places))
    found = [Precision(min(17, max(usual, FEWEST_PLACES if short else USUAL_DIGITS)))]
    level = len(set(places)) == 1
    if not (level and sum(count != max(figures) for count in figures) > 1):
        digits = max(median_high(figures), USUAL_DIGITS)
        found.append(Precision(digits, True, doubtful=level and places[0] <= MOST_PLACES))
    return found


class Rounding:
    """What rounding can do to the answers of one exercise."""

    def __init__(self, graph: Graph, asked: Sequence[Question]) -> None:
        self._graph, self._asked = graph, asked
        self._effects: dict[Question, dict[Any, float]] = {}
        self._errors: dict[Precision, dict[Value, tuple[float, float]]] = {}
        self._spreads: dict[tuple[Question, Precision], tuple[float, float]] = {}
        self._replays: dict[tuple[Precision, int], dict[Question, float]] = {}
        self._rounded: dict[Precision, dict[Question, float]] = {}

    @cached_property
    def _working(self) -> Working:
        return Working(self._graph, self._asked, arithmetic=_Recording())

    @cached_property
    def _recorded(self) -> dict[Question, Any]:
        return self._working.answers()

    @cached_property
    def _forward_steps(self) -> set[Value]:
        """Those that give the values and the slopes. The rest multiply and add along paths."""
        slopes = (slope for edges in self._working.edges.values() for _, slope in edges)
        return set(_steps_to([*self._working.numbers.values(), *slopes]))

    @cached_property
    def _steps(self) -> list[Value]:
        return _steps_to(self._recorded.values())

    def rounded(self, question: Question, precision: Precision) -> float:
        """The answer with each operation rounded, which can also put a node on its kink."""
        if precision not in self._rounded:
            working = Working(self._graph, self._asked, arithmetic=_Rounded(precision))
            self._rounded[precision] = working.answers()
        return self._rounded[precision][question]

    def ranges(self, question: Question, precision: Precision) -> Iterator[tuple[float, float]]:
        """Where rounding can leave an answer: among the replays, or, if far off, close to one."""
        low = high = right = question.right(self._graph)
        spread, along_paths = self._spreads_of(question, precision)
        # Factors can be multiplied in any order, so the replays say little about those steps.
        close = max(along_paths, min(spread, 2 * precision.half_unit(right))) * (1 + 1e-9)
        leeway, far = max(LEEWAY * spread, close), DOUBT * abs(right)
        if not precision.doubtful:
            far = math.inf if precision.significant else max(far, 2 * close)
        for turn in range(REPLAYS + 1 if spread else 1):  # most answers need no replay
            if turn and math.isfinite(number := self._replay(precision, turn - 1)[question]):
                low, high = min(low, number), max(high, number)
                if not precision.significant:
                    yield number - close, number + close
                elif turn <= FULL_REPLAYS:
                    yield _just(precision.rounded(number))
            yield max(low - leeway, right - far), min(high + leeway, right + far)
        if math.isfinite(number := self.rounded(question, precision)):
            yield _just(number)

    def _replay(self, precision: Precision, turn: int) -> dict[Question, float]:
        if (precision, turn) in self._replays:
            return self._replays[precision, turn]
        chance, share = random.Random(turn).random, 1 - 0.6 * turn / REPLAYS
        given = (precision.rounded, _pictured, float)[turn % 3]
        numbers: dict[Value, float] = {}
        for step in self._steps:
            if step.op is None:
                numbers[step] = given(step.number)
                continue
            try:
                x = step.op.value(*[numbers.get(source, source) for source in step.inputs])
            except (ArithmeticError, ValueError):
                x = math.nan
            numbers[step] = precision.rounded(x) if chance() < share else x
        ends = {q: numbers.get(answer, answer) for q, answer in self._recorded.items()}
        return self._replays.setdefault((precision, turn), ends)

    def spread(self, question: Question, precision: Precision) -> float:
        """The largest error that rounding plausibly leaves in any number reached by these steps."""
        return self._spreads_of(question, precision)[0]

    def _spreads_of(self, question: Question, precision: Precision) -> tuple[float, float]:
        """From all steps, and from those along paths. A step counts by the derivative by it."""
        if (question, precision) not in self._spreads:
            if precision not in self._errors:
                errors = {step: _error(step, precision) for step in self._steps}
                self._errors[precision] = {step: e for step, e in errors.items() if e[0]}
            errors = self._errors[precision]
            shares = {
                step: (abs(effect) * errors[step][0], effect * errors[step][1])
                for step, effect in self._effects_on(question).items()
                if step in errors and math.isfinite(effect)
            }
            late = [share for step, share in shares.items() if step not in self._forward_steps]
            self._spreads[question, precision] = _summed(shares.values()), _summed(late)
        return self._spreads[question, precision]

    def _effects_on(self, question: Question) -> dict[Any, float]:
        if question not in self._effects:
            answer = self._recorded[question]
            self._effects[question] = (
                gradients(answer.ancestry()) if isinstance(answer, Value) else {}
            )
        return self._effects[question]


def _just(x: float) -> tuple[float, float]:
    return x - 1e-9 * abs(x), x + 1e-9 * abs(x)


def _summed(errors: Collection[tuple[float, float]]) -> float:
    worst = sum(largest for largest, _ in errors)
    return min(worst, DEVIATIONS * math.hypot(*(typical for _, typical in errors)))


def _steps_to(ends: Iterable[Any]) -> list[Value]:
    return rules.total(*ends, Value(0)).ancestry()[:-2]


@lru_cache(maxsize=1024)
def _pictured(x: float) -> float:
    return read_answer(number_text(x)).number


def _error(step: Value, precision: Precision) -> tuple[float, float]:
    """The largest error that rounding this step adds, and its standard deviation."""
    x = step.number
    if not math.isfinite(x):
        return 0.0, 0.0
    error = abs(precision.rounded(x) - x)
    if step.op is None:
        error = max(error, abs(_pictured(x) - x))
        return error, error
    if error <= 1e-13 * abs(x) or (step.op in _KEEP_PLACES and not precision.significant):
        return 0.0, 0.0
    return precision.half_unit(x), precision.half_unit(x) / math.sqrt(3)


class _Rounded(Arithmetic):
    """Each operation is rounded, and slopes come from the rounded results."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision

    def written(self, number: Any) -> Any:
        return self.precision.rounded(number)

    def step(self, op: Operation, inputs: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        out, slopes = super().step(op, inputs)
        out = self.written(out)
        return out, textbook_slopes(op, inputs, out, slopes)


class _Recording(Arithmetic):
    def given(self, number: float) -> Any:
        return Value(number)

    def step(self, op: Operation, inputs: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        numbers = [x.number if isinstance(x, Value) else x for x in inputs]
        out, slopes = super().step(op, numbers)
        try:
            out, shown = _spelled_out(op, inputs)
            return out, [s if isinstance(s, Value) else float(s) for s in shown]
        except (ArithmeticError, ValueError, TypeError):  # also a primitive that needs floats
            return out, [Value(slope) for slope in slopes]


def _spelled_out(op: Operation, xs: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """An operation and its slopes, in the steps that a calculator takes."""
    numbers = list(map(number_of, xs))
    is_tame = max(map(abs, numbers)) < 30
    if op in map(BUILT_IN.get, ("softmax", "cross_entropy")) and is_tame and max(numbers[1:]) > -2:
        is_loss = op.name == "cross_entropy"  # which counts its classes from 0
        own, powers = int(numbers[0]) - (not is_loss), list(map(rules.exp, xs[1:]))
        total = rules.total(*powers)
        ps = [power / total for power in powers]
        misses = [p - (i == own) for i, p in enumerate(ps)]
        if is_loss:
            return -rules.log(ps[own]), [0.0, *misses]
        return ps[own], [0.0, *(-(ps[own] * miss) for miss in misses)]
    if op is rules.dot:
        weights, inputs, bias = rules.dot_parts(xs)
        out = sum((w * x for w, x in zip(weights, inputs, strict=True)), bias)
    elif op is rules.sigmoid and is_tame:
        out = 1 / (1 + rules.exp(-xs[0]))
    elif op is rules.tanh and abs(numbers[0]) < 1.5:  # further out, it would excuse too much
        up, down = rules.exp(xs[0]), rules.exp(-xs[0])
        out = (up - down) / (up + down)
    elif op is elementary.softplus and is_tame:
        out = rules.log(1 + rules.exp(xs[0]))
    elif op is softmax.logsumexp and is_tame and max(numbers) > -2:
        out = rules.log(sum(map(rules.exp, xs)))
    else:
        out = op(*xs)
    return out, op.shown(*xs, out)
