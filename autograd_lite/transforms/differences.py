"""Measuring a slope from one side by finite differences, with an error bar that can be trusted.

No one step suits every function: a long one jumps over a narrow peak, and a short one drowns in
rounding. So the steps shrink, and only a run of them that agree counts as a measurement.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..core.node import Edge
from ..core.support.steps import steps
from ..core.value import Value, number_of

CHORDS = 4  # how many go into one extrapolation to a step of 0
TOLERANCE = 1e-6  # relative: slopes this close are the same
SETTLED = 1e-3  # how far three extrapolations in a row may differ, relatively


def step_sizes(x: float) -> list[float]:
    """Steps small against 1 and against x, longest first. Powers of e fit no function's period."""
    if not math.isfinite(x):
        return []
    scales = {0, round(math.log(abs(x) or 1))}
    sizes = [math.exp(n) for n in {scale - k for scale in scales for k in range(80)}]
    return sorted((h for h in sizes if h > 2 * math.ulp(x)), reverse=True)


def rounding_error(y: Value | float) -> float:
    """How far rounding can have moved `y`: each node's last digit, times that node's gradient."""
    if not isinstance(y, Value):
        return 0.0
    grads = {y: 1.0}
    for _ in steps(reversed(y.ancestry()), grads):
        pass
    errors = [grad * math.ulp(node.number) for node, grad in grads.items() if node.op]
    for node, grad in grads.items():
        if len(node.inputs) > 2:  # a long sum may cancel inside its one node
            terms = zip(node.inputs, node.slopes, strict=True)
            errors += [grad * math.ulp(number_of(x) * slope) for x, slope in terms]
    return sum(abs(error) for error in errors if math.isfinite(error))


def slope_errors(y: Value | float, variables: Sequence[Value]) -> list[float]:
    """How far rounding can have moved the rules' own slopes, whose paths may cancel."""
    sizes = {y: 1.0}
    for _ in steps(reversed(y.ancestry() if isinstance(y, Value) else []), sizes, _unsigned):
        pass
    found = (sizes.get(x, 0.0) for x in variables)
    return [8 * math.ulp(size) if 0 < size < math.inf else 0.0 for size in found]


def _unsigned(node: Value) -> list[Edge]:
    return [edge._replace(local=abs(edge.local)) for edge in node.edges]


def weights_at_zero(points: Sequence[float]) -> list[float]:
    """Lagrange's weights, which extrapolate from these points to 0."""
    return [math.prod(q / (q - p) for q in points if q != p) for p in points]


class Estimate(NamedTuple):
    slope: float = math.nan
    error: float = math.inf
    steps: tuple[float, ...] = ()  # those that measured it
    above_noise: bool = False  # whether it settled of itself, not just within the rounding error

    def overlaps(self, other: "Estimate") -> bool:
        leeway = TOLERANCE * min(abs(self.slope), abs(other.slope))
        return abs(self.slope - other.slope) <= self.error + other.error + leeway


class Side:
    """The slope on one side of a point where f is `centre`, give or take `noise`."""

    def __init__(self, centre: float, noise: float) -> None:
        self.centre, self.noise = centre, noise
        self.best = Estimate()
        self.steepest = 0.0  # the scale against which a slope counts as 0
        self.samples: dict[float, float] = {}  # by step, since f was last outside its domain
        self._slopes: list[float] = []

    def add(self, step: float, y: float) -> None:
        """Take in f(x + step). Each step is shorter than the last."""
        if not math.isfinite(y):
            self.samples, self._slopes = {}, []
            return
        self.samples[step] = y
        window = tuple(self.samples)[-CHORDS:]
        if len(window) < CHORDS:
            return
        slope = last_digits = noise = 0.0
        for h, weight in zip(window, weights_at_zero(window), strict=True):
            slope += weight * ((self.samples[h] - self.centre) / h)
            last_digits += abs(weight * math.ulp(self.samples[h]) / h)
            noise += abs(weight * self.noise / h)
        self._slopes.append(slope)
        self.steepest = max(self.steepest, abs(slope))
        if len(self._slopes) < 3:
            return
        first, second, third = self._slopes[-3:]
        spread = max(abs(first - second) / 16, abs(second - third))  # two could agree by chance
        above_noise = spread <= SETTLED * self.steepest + last_digits
        if above_noise or spread <= noise:
            found = Estimate(slope, 4 * spread + last_digits + noise, window, above_noise)
            # Where short steps contradict long ones, the long ones have jumped over something.
            if found.error < self.best.error or not found.overlaps(self.best):
                self.best = found
