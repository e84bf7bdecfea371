"""Drawing each student's numbers: always the same ones, and never a sheet with nothing to find."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..chain.graph.graph import Graph
from ..core import rules
from ..core.support.labels import LabelError
from ..core.value import Value, number_of
from .anatomy import LINEAR
from .exercise import DUST
from .questions import Question, pose
from .students import identity
from .working import EXACT

TRIES = 1000
FUSSY_TRIES = 20  # so many are spent in search of gradients that show in three places
SMALL = 0.001
_NUDGE, _JUMP = 1e-9, 1e-4


class Draw(NamedTuple):
    graph: Graph
    asked: list[Question]

    @property
    def givens(self) -> list[float]:
        return [number for node, number in self.graph.numbers.items() if node.op is None]

    @property
    def answers(self) -> list[float]:
        return [question.right(self.graph) for question in self.asked]


@dataclass(frozen=True)
class Problem:
    build: Callable[[random.Random], Value]
    values: Sequence[str]
    edges: Sequence[tuple[str, str]]
    grads: Sequence[str]
    seed: int | str

    def sample(self) -> Draw:
        """Any draw, good or not: enough to check the labels and to name the questions."""
        return next(self._draws("", Counter()))[1]

    def draw(self, student: str) -> Draw:
        flaws: Counter[str] = Counter()
        fallback = None
        for attempt, draw in self._draws(student, flaws):
            if flaw := _flaw(draw):
                flaws[flaw] += 1
            elif not _is_faint(draw):
                return self._again(student, attempt, draw)
            elif fallback is None:
                fallback = attempt, draw
            if fallback and attempt >= FUSSY_TRIES:
                return self._again(student, *fallback)
        raise AssertionError("_draws raises when it runs out")

    def _draws(self, student: str, flaws: Counter[str]) -> Iterator[tuple[int, Draw]]:
        failure = None
        for attempt in range(TRIES):
            try:
                root = self._root(student, attempt)
            except LabelError:
                raise
            except (ArithmeticError, ValueError) as error:  # such as the log of a negative draw
                failure = error
                flaws[f"the problem raised {type(error).__name__}"] += 1
            else:
                yield attempt, self._posed(root)
        flaw, count = flaws.most_common(1)[0]
        raise ValueError(
            f"No good draw came up in {TRIES} tries. In {count} of them {flaw}. Change the "
            "numbers that the problem draws, or ask for something else."
        ) from failure

    def _root(self, student: str, attempt: int) -> Value:
        # Text is hashed with SHA-512, so this is the same in every process and on every machine.
        root = self.build(random.Random(f"{self.seed}/{attempt}/{identity(student)}"))
        if not isinstance(root, Value):
            raise TypeError(
                f"The problem must return the Value at the end of its graph, not {root!r}."
            )
        return root

    def _posed(self, root: Value) -> Draw:
        graph, asked = pose(root, self.values, self.edges, self.grads, fold=True)
        for question in asked:
            if question.kind == "value" and question.node.op is None:
                name = question.name(graph)
                raise ValueError(f"{name} is given on the sheet, so its value cannot be asked.")
        return Draw(graph, asked)

    def _again(self, student: str, attempt: int, first: Draw) -> Draw:
        """The same draw once more, as it must come out on the day of marking."""
        again = self._posed(self._root(student, attempt))
        if str([*again.graph.numbers.values()]) != str([*first.graph.numbers.values()]):
            raise ValueError(
                "The problem gave other numbers for the same rng, so its sheets could not be "
                "marked. Take every random number from rng, and give a model its seed: "
                "nn.MLP(..., seed=rng)."
            )
        return again


def _flaw(draw: Draw) -> str | None:
    graph = draw.graph
    for question, answer in zip(draw.asked, draw.answers, strict=True):
        if not math.isfinite(answer):
            return f"{question.name(graph)} was not a finite number"
        if question.kind == "grad" and abs(answer) < DUST:
            return f"the gradient {question.name(graph)} was 0"
    for node in graph.everything:
        if not math.isfinite(graph.numbers[node]):
            return f"{graph.name(graph.box_of(node))} was not a finite number"
        if _is_on_kink(node):
            return f"{graph.name(graph.box_of(node))} sat on a kink"
    return None


def _is_faint(draw: Draw) -> bool:
    return any(q.kind == "grad" and abs(q.right(draw.graph)) < SMALL for q in draw.asked)


def _is_on_kink(node: Value) -> bool:
    """Whether the value or a slope jumps, or ends, within a hair of this node's inputs."""
    if node.op is None or node.op in LINEAR or node.op is rules.where:  # its condition is a node
        return False
    numbers = list(map(number_of, node.inputs))
    moving = [place for place, x in enumerate(node.inputs) if isinstance(x, Value)]
    for place in moving:
        sides = []
        for nudge in (-_NUDGE, _NUDGE):
            x = numbers[place] + nudge * max(1, abs(numbers[place]))
            out, slopes = EXACT.step(node.op, [*numbers[:place], x, *numbers[place + 1 :]])
            sides.append([out, *(slopes[i] for i in moving)])
        for left, right in zip(*sides, strict=True):
            if not math.isclose(left, right, rel_tol=_JUMP, abs_tol=_JUMP):
                return True
    return False
