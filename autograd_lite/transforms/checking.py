"""`gradcheck`: the rules against finite differences, with kinks told from mistakes."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..core import mode
from ..core.value import Value, number_of
from .derivatives import Function, differentiate
from .nests import Shape, build, flatten

TOLERANCE = 1e-6  # relative


class Estimate(NamedTuple):
    slope: float
    error: float

    def allows(self, slope: float) -> bool:
        return abs(slope - self.slope) <= TOLERANCE * abs(self.slope) + 10 * self.error


class Check(NamedTuple):
    """One derivative. `left` and `right` are the measured slopes, NaN where there is none."""

    name: str
    slope: float
    left: float
    right: float
    kink: bool
    ok: bool

    def __repr__(self) -> str:
        left, right = (f"{round(x, 9) + 0.0:.7g}" for x in (self.left, self.right))
        rule = f"{self.name}: the rule gives {self.slope + 0.0:.7g}"
        if self.kink:
            verdict = "which lies between" if self.ok else "which lies outside them"
            return f"{rule}, at a kink with slopes {left} and {right}, {verdict}"
        if math.isnan(self.left) and math.isnan(self.right):
            return f"{rule}, where differences find no finite slope"
        measured = self.right if math.isnan(self.left) else self.left
        side = " on the one smooth side" * math.isnan(self.left + self.right)
        return (
            f"{rule}, differences give {measured + 0.0:.7g}{side}: {'ok' if self.ok else 'WRONG'}"
        )


@dataclass(repr=False)
class Report:
    checks: list[Check]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        agree = sum(check.ok for check in self.checks)
        notable = [c for c in self.checks if c.kink or not c.ok or len(self.checks) <= 10]
        lines = [f"gradcheck: {agree} of {len(self.checks)} derivatives agree"]
        return "\n  ".join([*lines, *map(repr, notable[:20]), *["…"] * (len(notable) > 20)])


def gradcheck(f: Function, *args: Any) -> Report:
    """Compare every derivative of `f` at `args` with finite differences."""
    leaves, shape = flatten(args)
    point = [_number(x) for x in leaves]
    if not point:
        raise TypeError("gradcheck(f, *args) needs the point at which to check f.")
    found = differentiate(f, range(len(args)), build(shape, point), {})
    outputs = list(_names(found.output_shape, "f"))
    inputs = [name for i, arg in enumerate(shape.children) for name in _names(arg, f"arg{i}")]

    checks = []
    for j, x in enumerate(point):

        def moved(by: float, j: int = j) -> list[float]:
            values = [Value(number + by * (k == j)) for k, number in enumerate(point)]
            try:
                with mode.transforming("grad"):
                    return [_number(y) for y in flatten(f(*build(shape, values)))[0]]
            except (ArithmeticError, ValueError):  # outside the domain
                return [math.nan] * len(outputs)

        samples = {h: [moved(k * h) for k in (-2, -1, 1, 2)] for h in _step_sizes(x)}
        for i, row in enumerate(found.rows):
            centre = _number(found.outputs[i])
            curves = {
                h: [y[i] for y in ys[:2]] + [centre] + [y[i] for y in ys[2:]]
                for h, ys in samples.items()
            }
            checks.append(_judge(f"∂{outputs[i]}/∂{inputs[j]}", _number(row[j]), curves))
    return Report(checks)


def _number(x: Any) -> float:
    return float(number_of(x))


def _names(shape: Shape, name: str) -> Iterator[str]:
    if shape.kind == "number":
        yield name
    elif shape.kind == "array":
        yield from (f"{name}{list(index)}" for index in itertools.product(*map(range, shape.keys)))
    else:
        for key, child in zip(shape.keys or itertools.count(), shape.children, strict=False):
            yield from _names(child, f"{name}[{key!r}]")


def _step_sizes(x: float) -> list[float]:
    """Powers of 2, which add to x exactly: steps small against 1, and steps small against x."""
    exponents = {e - k for e in (0, math.frexp(x)[1]) for k in range(4, 32, 4)}
    steps = [math.ldexp(1, e) for e in sorted({e // 4 * 4 for e in exponents}, reverse=True)]
    return [h for h in steps if x + h != x]


# Each takes f at x − 2h, x − h, x, x + h and x + 2h, and gives h times the slope.
Stencil = Callable[[list[float]], float]
_STENCILS: list[Stencil] = [
    lambda y: (y[0] - 4 * y[1] + 3 * y[2]) / 2,  # from the left
    lambda y: (4 * y[3] - y[4] - 3 * y[2]) / 2,  # from the right
    lambda y: (8 * (y[3] - y[1]) - (y[4] - y[0])) / 12,  # from both sides
]


def _estimate(stencil: Stencil, curves: dict[float, list[float]]) -> Estimate:
    """The slope at the step size where it has settled best, or NaN if it never settles."""
    best, height = Estimate(math.nan, math.inf), 0.0
    for (coarse, rough), (h, y) in itertools.pairwise(curves.items()):
        slope, height = stencil(y) / h, abs(y[2])
        rounding = 4 * sys.float_info.epsilon * max(abs(v) for v in y if v == v or v is y[2]) / h
        error = abs(slope - stencil(rough) / coarse) + rounding
        if error < best.error / 2:
            best = Estimate(slope, error)
        if error < 1e-8 * abs(slope):  # settled; smaller steps may get lost in rounding inside f
            break
    settled = best.error <= 1e-2 * max(abs(best.slope), 1e-6 * (1 + height))
    return best if settled else Estimate(math.nan, math.inf)


def _judge(name: str, slope: float, curves: dict[float, list[float]]) -> Check:
    left, right, both = (_estimate(stencil, curves) for stencil in _STENCILS)
    sides = [side for side in (left, right) if not math.isnan(side.slope)]
    kink = len(sides) == 2 and not (left.allows(right.slope) or right.allows(left.slope))
    if kink:
        ok = min(sides).slope <= slope <= max(sides).slope or any(s.allows(slope) for s in sides)
    elif len(sides) == 2 and not math.isnan(both.slope):
        ok, left, right = both.allows(slope), both, both
    else:
        ok = sides[0].allows(slope) if sides else math.isinf(slope)
    return Check(name, slope, left.slope, right.slope, kink, ok)
