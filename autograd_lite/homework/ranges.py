"""The marking rule: the range that an error of one unit in the last digit of each step could give.

This is interval arithmetic. The pass carries the lowest and the highest that each number can be,
and each step that a calculator would take widens its result by one unit at both ends.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from ..chain.formulas.rounding import rounded
from ..core import rules
from ..core.operations import elementary, softmax
from ..core.operations.operation import Operation
from .answers import Answer
from .calculation import EXACT
from .questions import ZERO

USUAL_DIGITS = 4
_GIVEN_DIGITS = 4  # that a picture shows of a leaf
_COPYING = (rules.neg, rules.identity, rules.absolute)  # like gates, these round nothing


class Digits(NamedTuple):
    """The last digit is this decimal place or this significant digit, whichever is coarser."""

    places: int
    figures: int

    @classmethod
    def of(cls, digits: int) -> "Digits":
        if not isinstance(digits, int) or not 2 <= digits <= 10:
            raise ValueError(f"digits is a whole number from 2 to 10, not {digits!r}.")
        return cls(digits, digits)

    @classmethod
    def shown_by(cls, answers: Iterable[Answer]) -> "Digits":
        """Return the digits that these rounded answers show, by their medians.

        Short answers such as 3.5 say nothing, and a lone 0.25 is taken as 0.250.
        """
        telling = [x for x in answers if x.number and (x.places > 1 or x.figures > 2)]
        if not telling:
            return cls.of(USUAL_DIGITS)
        all_places, all_figures = [x.places for x in telling], [x.figures for x in telling]
        is_short = len(telling) > 1 and set(all_places) == {2}
        places = 2 if is_short else max(3, median_low(all_places))
        figures = min(max(3, median_low(all_figures)), 6)
        # 0.0123 is cut at four places beside 0.4560, and at three digits beside 0.456. By
        # itself it is the first, since few people work to more places than that.
        lead = len(set(all_figures)) - len(set(all_places))
        if lead > 0 or (lead == 0 and places <= USUAL_DIGITS):
            figures = max(figures, places)
        return cls(places, figures)

    def place(self, x: float) -> int:
        """Return the decimal place of the last digit of x."""
        if not 0 < abs(x) < math.inf:
            return self.places
        return min(self.places, self.figures - 1 - math.floor(math.log10(abs(x))))

    def unit(self, x: float) -> float:
        """Return one unit in the last digit of x."""
        return 10.0 ** -self.place(x)


class Range(NamedTuple):
    """What a number can be. `centre` is what it is when no step is rounded."""

    low: float
    high: float
    centre: float

    @classmethod
    def around(cls, centre: float, others: Iterable[float] = ()) -> "Range":
        """Return the least range that holds these numbers, or those of them that are finite."""
        numbers = [x for x in (centre, *others) if math.isfinite(x)] or [centre]
        return cls(min(numbers), max(numbers), centre)


class Rounding:
    """Arithmetic on ranges, in which each step can be off by one unit in its last digit."""

    def __init__(self, digits: Digits) -> None:
        self.digits = digits

    def widened(self, x: Range) -> Range:
        """Return the range after one step's error, which cannot change a number's sign."""
        low, high = x.low - self.digits.unit(x.low), x.high + self.digits.unit(x.high)
        low, high = max(low, 0.0) if x.low >= 0 else low, min(high, 0.0) if x.high <= 0 else high
        return Range(low, high, x.centre)

    def accepted(self, worked: Range, right: float) -> list[tuple[float, float]]:
        """Return the answers that count for `right`, as one range, or two on either side of 0.

        Writing the answer is a step too. The ends are rounded outwards, so they can be quoted.
        """
        if not math.isfinite(right):
            return []
        right = right if abs(right) >= ZERO else 0.0
        written = self.widened(Range.around(right))
        low, high, _ = Range.around(right, (worked.low, worked.high, written.low, written.high))
        place = self.digits.place(right) + 1
        low = round(math.floor(low * 10.0**place + 1e-6) / 10.0**place, place)
        high = round(math.ceil(high * 10.0**place - 1e-6) / 10.0**place, place)
        if not (right and low <= 0 <= high):
            return [(low, high)]
        return [(a, b) for a, b in ((low, -math.ulp(0)), (math.ulp(0), high)) if a <= b]

    # ---- The steps

    def given(self, number: float) -> Range:
        """A given number is exact, unless it has more digits than the student keeps or sees."""
        if not math.isfinite(number):
            return Range.around(number)
        seen = Range.around(number, [rounded(number, _GIVEN_DIGITS)])
        fits = math.isclose(round(number, self.digits.place(number)), number, rel_tol=1e-14)
        return seen if fits else self.widened(seen)

    def plus(self, *terms: Range) -> Range:
        counting = [term for term in terms if term.low or term.high]
        total = Range(*map(sum, zip(*terms, strict=True)))
        return self.widened(total) if len(counting) > 1 else total

    def times(self, a: Range, b: Range) -> Range:
        ends = [EXACT.times(x, y) for x in a[:2] for y in b[:2]]
        product = Range.around(EXACT.times(a.centre, b.centre), ends)
        is_trivial = any(x.low == x.high and abs(x.low) == 1 for x in (a, b))
        return product if is_trivial else self.widened(product)

    def step(
        self, op: Operation, inputs: Sequence[Range], written: Range | None = None
    ) -> tuple[Range, Sequence[Range]]:
        if op is rules.mul:
            return self.times(*inputs), inputs[::-1]
        if op is rules.dot:
            weights, xs, bias = rules.dot_parts(inputs)
            return self.plus(*map(self.times, weights, xs), bias), [*xs, *weights, _ONE]
        centres = [x.centre for x in inputs]
        centre, locals_ = EXACT.step(op, centres, written.centre if written else None)
        if op.gate or op in (*_COPYING, rules.add, rules.sub, rules.total):
            # A gate stays as it is in the exact pass: on or off.
            derivatives = [Range.around(float(local)) for local in locals_]
            ends = self.plus(*map(self.times, derivatives, inputs))[:2] if any(locals_) else ()
            return Range.around(centre, ends), derivatives
        if op in (softmax.probability, softmax.cross_entropy) and -2 < max(centres[1:]) < 30:
            return self._softmax(op, inputs, written)
        result = self._spelled_out(op, inputs)
        if op in (rules.sigmoid, rules.tanh):  # beyond 1, their derivatives would change sign
            result = Range(max(result.low, -1.0), min(result.high, 1.0), result.centre)

        def local_derivatives(*numbers: float) -> Sequence[float]:
            return EXACT.step(op, numbers[:-1], numbers[-1])[1]

        derivatives = _images(local_derivatives, [*inputs, written or result])
        return result, list(map(self.widened, derivatives))

    def _apply(self, op: Operation, *inputs: Range) -> Range:
        """Return the result of an operation that is one key on a calculator."""
        return self.widened(*_images(lambda *xs: [EXACT.step(op, xs)[0]], inputs))

    def _spelled_out(self, op: Operation, inputs: Sequence[Range]) -> Range:
        """Return an operation's result, by way of its powers of e unless those are extreme."""
        top = max(x.centre for x in inputs)
        if op is rules.sigmoid and abs(top) < 30:
            power = self._apply(rules.exp, self.times(_MINUS_ONE, inputs[0]))
            return self._apply(rules.div, _ONE, self.plus(_ONE, power))
        if op in (elementary.softplus, softmax.logsumexp) and -2 < top < 30:
            powers = [self._apply(rules.exp, x) for x in inputs]
            return self._apply(rules.log, self.plus(*powers, *[_ONE] * (op is elementary.softplus)))
        return self._apply(op, *inputs)

    def _softmax(
        self, op: Operation, inputs: Sequence[Range], written: Range | None
    ) -> tuple[Range, Sequence[Range]]:
        """Return a probability p or its loss −ln p, with derivatives from the probabilities."""
        index, *logits = inputs
        own = int(index.centre) - (op is softmax.probability)  # which counts from 1
        powers = [self._apply(rules.exp, x) for x in logits]
        total = self.plus(*powers)
        ps = [self._apply(rules.div, power, total) for power in powers]
        misses = [self.plus(p, _MINUS_ONE) if i == own else p for i, p in enumerate(ps)]
        if op is softmax.cross_entropy:
            return self.times(_MINUS_ONE, self._apply(rules.log, ps[own])), [_ZERO, *misses]
        if written:
            misses[own] = self.plus(written, _MINUS_ONE)
        factor = self.times(_MINUS_ONE, written or ps[own])
        return ps[own], [_ZERO, *(self.times(factor, miss) for miss in misses)]


_ZERO, _ONE, _MINUS_ONE = map(Range.around, (0.0, 1.0, -1.0))


def _images(f: Callable[..., Sequence[float]], inputs: Sequence[Range]) -> list[Range]:
    """Return the range of each of f's results, by moving each input to both ends of its range.

    The ranges are narrow, so their effects add up, and a peak inside one is missed by little.
    """
    centres = [x.centre for x in inputs]
    results = f(*centres)
    lows, highs = list(results), list(results)
    for i, x in enumerate(inputs):
        ends = [f(*centres[:i], end, *centres[i + 1 :]) for end in {x.low, x.high} - {x.centre}]
        for k, (centre, *moved) in enumerate(zip(results, *ends, strict=True)):
            low, high, _ = Range.around(centre, moved)
            lows[k], highs[k] = lows[k] + (low - centre), highs[k] + (high - centre)
    return [Range.around(y, ends) for y, *ends in zip(results, lows, highs, strict=True)]
