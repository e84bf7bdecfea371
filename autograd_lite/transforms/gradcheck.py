"""`gradcheck`: compare derivatives with finite differences, and tell a kink from a mistake.

No one step suits every function: a long one jumps over a narrow peak, and a short one drowns in
rounding. So the steps shrink, and only a run of them that agree counts as a measurement.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple

from ..core import rules
from ..core.backward import gradients
from ..core.node import Edge
from ..core.operations import special
from ..core.support import mode
from ..core.support.steps import steps
from ..core.value import Value, number_of
from ..data.nests import Leaf, Nest, Shape, build, flatten
from ..source.notes import Diagnosis, cut_by
from ..source.recorder import Recorder
from .derivatives import jacobian
from .recording import Function

CHORDS = 4  # how many go into one extrapolation to a step of 0
TOLERANCE = 1e-6  # relative: slopes this close are the same
SETTLED = 1e-3  # how far three extrapolations in a row may differ, relatively
ROUGH = 0.1  # relative: differences with a wider error bar decide nothing
WIDE = 1e-6  # a sloping function that is level this far to each side is a step function

Verdict = Literal["ok", "wrong", "undecided"]


class Check(NamedTuple):
    """One derivative. `left` and `right` are the measured slopes, NaN where there is none."""

    name: str
    slope: float
    left: float
    right: float
    kink: bool
    verdict: Verdict

    @property
    def ok(self) -> bool:
        return self.verdict != "wrong"

    def __repr__(self) -> str:
        left, right = (f"{x + 0.0:.7g}" for x in (self.left, self.right))
        rule = f"{self.name}: the rule gives {self.slope + 0.0:.7g}"
        if self.verdict == "undecided":
            return f"{rule}, where differences do not settle on a slope: undecided"
        if self.kink:
            verdict = "which lies between" if self.ok else "which lies outside them: WRONG"
            return f"{rule}, at a kink with slopes {left} and {right}, {verdict}"
        measured = right if math.isnan(self.left) else left
        side = " on the one smooth side" * math.isnan(self.left + self.right)
        return f"{rule}, differences give {measured}{side}: {'ok' if self.ok else 'WRONG'}"


@dataclass(repr=False)
class Report:
    checks: list[Check]
    cuts: Sequence[str] = ()  # if a derivative is wrong, the lines that cut a gradient

    @property
    def ok(self) -> bool:
        """Whether no derivative was found wrong."""
        return all(check.ok for check in self.checks)

    @property
    def undecided(self) -> list[Check]:
        """The derivatives that differences could not measure."""
        return [check for check in self.checks if check.verdict == "undecided"]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        agree = sum(check.verdict == "ok" for check in self.checks)
        heading = f"gradcheck: {agree} of {len(self.checks)} derivatives agree"
        if self.undecided:
            heading += f", {len(self.undecided)} undecided"
        notable = self.checks
        if len(notable) > 10:
            notable = [check for check in notable if check.kink or check.verdict != "ok"]
            notable.sort(key=lambda check: check.ok)
        more = ["…"] * (len(notable) > 20)
        return "\n  ".join([heading, *map(repr, notable[:20]), *more, *self.cuts])


def gradcheck(f: Function, *args: Nest) -> Report:
    """Compare every derivative of `f` at `args` with finite differences."""
    leaves, shape = flatten(args)
    point = _numbers(leaves)
    if not point:
        raise TypeError("gradcheck(f, *args) needs the point at which to check f.")

    def run(xs: list[Value]) -> tuple[list[Leaf], Shape]:
        with mode.Transform("grad"):
            return flatten(f(*build(shape, xs)), "The function's result")

    def values(numbers: list[float]) -> list[Leaf]:
        return run(list(map(Value, numbers)))[0]

    differentiate = jacobian(lambda xs: run(xs)[0])
    rows = differentiate(point)
    if any(isinstance(slope, Value) for row in rows for slope in row):
        differentiate(leaves)  # f closes over Values: this refuses if they are its arguments
    variables = list(map(Value, point))
    outputs, output_shape = run(variables)
    if repr(_numbers(outputs)) != repr(_numbers(values(point))):  # as text, NaN equals NaN
        raise ValueError(
            "gradcheck needs a function that gives the same result each time, and this one does "
            "not. Draw its random numbers beforehand, or seed them inside it."
        )

    input_names = [name for i, arg in enumerate(shape.children) for name in _names(arg, f"arg{i}")]
    output_names, noises = list(_names(output_shape, "f")), list(map(rounding_error, outputs))
    doubts = [slope_errors(output, variables) for output in outputs]
    checks = []
    for j, x in enumerate(point):
        heights = _along(j, point, values)
        slopes = _along(j, point, lambda xs, j=j: [row[j] for row in differentiate(xs)])
        stairs = _along(j, point, lambda xs: list(map(_stairs, values(xs))))
        for i, (output, row) in enumerate(zip(outputs, rows, strict=True)):
            sides = Side(number_of(output), noises[i]), Side(number_of(output), noises[i])
            after = (partial(along, i) for along in (heights, slopes, stairs))
            curve = _Curve(x, Estimate(number_of(row[j]), doubts[i][j]), sides, *after)
            checks.append(curve.check(f"∂{output_names[i]}/∂{input_names[j]}"))
    if all(check.ok for check in checks):
        return Report(checks)
    return Report(checks, _cuts(lambda xs: run(xs)[0], point, input_names))


def _cuts(
    f: Callable[[list[Value]], list[Leaf]], point: list[float], names: list[str]
) -> list[str]:
    """Record one more call of `f`, and name the lines at which its gradient is cut."""
    variables = [Value(1.0 * x) for x in point]
    with Recorder(names=False) as recorder:
        root = Value.record(rules.total, f(variables))
    recorder.log.variables = {name: [x] for name, x in zip(names, variables, strict=True)}
    diagnosis = Diagnosis(root, [recorder.log])
    # With a wrong derivative in hand, each number that has left the graph is a suspect.
    notes = diagnosis.cuts() or [cut_by(r) for r in diagnosis.reads if r.how != "a comparison"]
    by_line = {note.line: note.text for note in reversed(notes)}
    return [f"{line}\n    ^ {text}" for line, text in reversed(by_line.items())][:5]


def _numbers(xs: list[Leaf]) -> list[float]:
    return [float(number_of(x)) for x in xs]


def _stairs(y: Leaf) -> float:
    """Return a hash that changes whenever a step function behind `y`, such as `floor`, jumps."""
    nodes = y.ancestry() if isinstance(y, Value) else []
    return hash(tuple(node.number for node in nodes if node.op in special.STEPS))


def _names(shape: Shape, name: str) -> Iterator[str]:
    if shape.kind == "number":
        yield name
    elif shape.kind == "array":
        yield from (f"{name}{list(index)}" for index in itertools.product(*map(range, shape.keys)))
    elif shape.is_frame:
        yield from _names(shape.children[0], f"{name}.iloc")
    else:
        for key, child in zip(
            shape.keys if shape.is_dict else itertools.count(), shape.children, strict=False
        ):
            yield from _names(child, f"{name}[{key!r}]")


def _along(j: int, point: list[float], f: Function) -> Callable[[int, float], float]:
    """Return (i, step) ↦ output i of `f` after that step along input j, with calls cached."""

    @cache
    def outputs(step: float) -> dict[int, float]:
        try:
            return dict(enumerate(_numbers(f([*point[:j], point[j] + step, *point[j + 1 :]]))))
        except Exception:  # f has run at the point itself, so this is outside its domain
            return {}

    return lambda i, step: outputs(step).get(i, math.nan)


# ---- Measuring a derivative from one side, with an error bar that can be trusted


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
    grads = gradients(y.ancestry())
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


class _Curve(NamedTuple):
    """One output as a function of one input, and the evidence about its derivative at `x`."""

    x: float
    rule: Estimate
    sides: tuple[Side, Side]
    height_after: Callable[[float], float]  # each of these three takes a step from x
    slope_after: Callable[[float], float]
    stairs_after: Callable[[float], float]

    @property
    def slope(self) -> float:
        return self.rule.slope

    def check(self, name: str) -> Check:
        contradicted = self._measure()
        left, right = (side.best for side in self.sides)
        kink = not math.isnan(left.slope + right.slope) and not left.overlaps(right)
        agreeing = [side for side in self.sides if side.best.overlaps(self.rule)]
        measured = [side for side in self.sides if side.samples]
        verdict: Verdict = "undecided"
        if agreeing:
            scale = max(1.0, abs(agreeing[0].centre)) if abs(self.slope) < TOLERANCE else 1.0
            verdict = "ok" if any(self._is_within(ROUGH, s, scale) for s in agreeing) else verdict
        elif kink and min(left.slope, right.slope) <= self.slope <= max(left.slope, right.slope):
            verdict = "ok"
        elif measured and not contradicted and all(map(self._has_settled, measured)):
            verdict = "undecided" if self._is_kink_on_an_edge(measured) else "wrong"
        shown = [0.0 if abs(e.slope) <= e.error else e.slope for e in (left, right)]
        return Check(name, self.slope, shown[0], shown[1], kink, verdict)

    def _measure(self) -> bool:
        """Shorten the steps until they confirm the rule or can show no more.

        Return whether longer steps agreed with the rule and shorter ones contradict them. That
        happens on a fine staircase, such as a primitive that works to few digits.
        """
        left, right = self.sides
        sloping, support = False, None
        for size in step_sizes(self.x):
            offsets = [(self.x + h) - self.x for h in (-size, size)]  # as they come out in floats
            heights = list(map(self.height_after, offsets))
            firm = all(side.best.error < ROUGH * abs(side.best.slope) for side in self.sides)
            if firm and left.best.overlaps(right.best):
                sloping = True
                support = left.best if left.best.overlaps(self.rule) else support
            if sloping and heights == [left.centre] * 2:
                blur = math.ulp(left.centre) + left.noise
                if size < WIDE or abs(left.best.slope) * size < 1000 * blur:
                    break  # rounding has swallowed the step
            for side, step, height in zip(self.sides, offsets, heights, strict=True):
                side.add(step, height)
            if all(
                s.best.overlaps(self.rule) and self._is_within(TOLERANCE, s) for s in self.sides
            ):
                break
        return support is not None and not any(support.overlaps(s.best) for s in self.sides)

    def _is_within(self, fraction: float, side: Side, scale: float = 1.0) -> bool:
        """Whether the error bar is within this fraction of the slope, or pins down a slope of 0."""
        slope, error = side.best.slope, side.best.error
        if abs(slope) > error:
            return error <= fraction * abs(slope)
        return slope == self.slope or error <= TOLERANCE * scale

    def _is_kink_on_an_edge(self, measured: list[Side]) -> bool:
        """Whether the rule is right just inside the domain, whose edge hides the other slope."""
        side, *others = measured
        inside = Estimate(self.slope_after(min(side.samples, key=abs)), 0.0)
        return not others and side.best.overlaps(inside)

    def _has_settled(self, side: Side) -> bool:
        """Whether this side's differences are firm enough to call the rule wrong."""
        best, gap = side.best, abs(side.best.slope - self.slope)
        if not best.above_noise or best.error > ROUGH * max(abs(best.slope), gap):
            return False
        # A slope may be infinite at a point, and yet tame or rounded away as near as floats get.
        if math.isinf(self.slope) and (
            abs(best.slope) <= best.error or math.isfinite(self.slope_after(best.steps[-1]))
        ):
            return False
        if self.stairs_after(best.steps[-1]) != self.stairs_after(0.0):
            return False  # stairs too fine to stand on look like a slope
        # A ripple too faint for differences still shows in the rule, which then is not smooth
        # between the measuring steps and the point.
        weights = weights_at_zero(best.steps)
        from_afar = sum(w * self.slope_after(h) for w, h in zip(weights, best.steps, strict=True))
        nearby = self.slope_after(min(side.samples, key=abs))
        return not abs(from_afar - nearby) > gap / 100
