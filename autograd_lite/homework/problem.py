"""Each student's numbers: always the same ones, and never a sheet with nothing to find.

Sheets that one release hands out are marked by the next. So the text that seeds `rng`, the limits
below, the reasons to skip an attempt and `Problem.code` must never change.
"""

import hashlib
import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..core import rules
from ..core.support.labels import LabelError
from ..core.value import Value, number_of
from .calculation import EXACT, LINEAR
from .questions import ZERO, Exercise, pose
from .students import identity

MOST_ATTEMPTS = 1000
SMALL_GRADIENT = 0.001
CHOOSY_ATTEMPTS = 20  # so many are spent in search of gradients that are not small
_NUDGE, _JUMP = 1e-9, 1e-4
_NO_DIGITS = str.maketrans("0123456789", "ghkmnprstw")


@dataclass(frozen=True)
class Problem:
    """The instructor's function, with the questions and the seed."""

    build: Callable[[random.Random], Value]
    values: Sequence[str]
    edges: Sequence[tuple[str, str]]
    grads: Sequence[str]
    seed: int | str
    practice: bool

    def sample(self) -> Exercise:
        """Return any exercise, good or not, to check the labels and to name the questions."""
        return next(self._attempts("", Counter()))[1]

    @cached_property
    def code(self) -> str:
        """Eight letters that tell this homework's sheets from others, whatever their title.

        They come from exercises that no student gets, and have no digit for a spreadsheet to alter.
        """
        parts = [str(self.seed), str(self.practice)]
        for _, exercise in itertools.islice(self._attempts("", Counter()), 3):
            graph = exercise.graph
            numbers = [*exercise.givens, *exercise.answers, graph.numbers[graph.root]]
            parts += sorted(f"{round(x, 9) + 0.0:.6g}" for x in numbers)
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:8].translate(_NO_DIGITS)

    def exercise_for(self, student: str) -> Exercise:
        """Return the student's first attempt with no flaw, preferring gradients that show."""
        graded = replace(self, practice=False).exercise_for(student) if self.practice else None
        flaws: Counter[str] = Counter()
        usable = []
        for attempt, exercise in self._attempts(student, flaws):
            if flaw := _flaw(exercise):
                flaws[flaw] += 1
            else:
                gives_away = graded is not None and exercise.answers == graded.answers
                gradients = (q.right(exercise.graph) for q in exercise.asked if q.kind == "grad")
                is_small = any(abs(gradient) < SMALL_GRADIENT for gradient in gradients)
                usable.append(((gives_away, is_small), attempt, exercise))
            if usable and (attempt >= CHOOSY_ATTEMPTS or not any(usable[-1][0])):
                break
        _, attempt, exercise = min(usable)
        return self._repeated(student, attempt, exercise)

    def _attempts(self, student: str, flaws: Counter[str]) -> Iterator[tuple[int, Exercise]]:
        """Yield numbered attempts. When they run out, raise with the commonest of `flaws`."""
        failure = None
        for attempt in range(MOST_ATTEMPTS):
            try:
                root = self._root(student, attempt)
            except LabelError:
                raise
            except (ArithmeticError, ValueError) as error:  # such as the log of a negative number
                failure = error
                flaws[f"the problem raised {type(error).__name__}"] += 1
            else:
                yield attempt, self._posed(root)
        flaw, count = flaws.most_common(1)[0]
        raise ValueError(
            f"No good draw came up in {MOST_ATTEMPTS} tries. In {count} of them {flaw}. Change "
            "the numbers that the problem draws, or ask for something else."
        ) from failure

    def _root(self, student: str, attempt: int) -> Value:
        # Text is hashed with SHA-512, so this is the same in every process and on every machine.
        seed = f"{self.seed}/{'practice' * self.practice}{attempt}/{identity(student)}"
        root = self.build(random.Random(seed))
        if not isinstance(root, Value):
            raise TypeError(f"The problem must return its graph's root, a Value, not {root!r}.")
        return root

    def _posed(self, root: Value) -> Exercise:
        exercise = pose(root, self.values, self.edges, self.grads, fold=True)
        for question in exercise.asked:
            if question.kind == "value" and question.node.op is None:
                name = question.name(exercise.graph)
                raise ValueError(f"{name} is given on the sheet, so its value cannot be asked.")
        return exercise

    def _repeated(self, student: str, attempt: int, first: Exercise) -> Exercise:
        """Make the attempt once more, and check that it comes out as it must at marking."""
        again = self._posed(self._root(student, attempt))
        if [*again.graph.numbers.values()] != [*first.graph.numbers.values()]:
            raise ValueError(
                "The problem gave other numbers for the same rng, so its sheets could not be "
                "marked. Take every random number from rng, and give a model its seed: "
                "nn.MLP(..., seed=rng)."
            )
        return again


def _flaw(exercise: Exercise) -> str | None:
    """Return the reason why an exercise cannot be set, if there is one."""
    graph = exercise.graph
    for question, answer in zip(exercise.asked, exercise.answers, strict=True):
        if not math.isfinite(answer):
            return f"{question.name(graph)} was not a finite number"
        if question.kind == "grad" and abs(answer) < ZERO:
            return f"the gradient {question.name(graph)} was 0"
    for node in graph.everything:
        if not math.isfinite(graph.numbers[node]):
            return f"{graph.name(graph.box_of(node))} was not a finite number"
        if _is_on_kink(node):
            return f"{graph.name(graph.box_of(node))} sat on a kink"
    return None


def _is_on_kink(node: Value) -> bool:
    """Return whether the value or a local derivative jumps, or ends, right at the node's inputs."""
    if node.op is None or node.op in LINEAR or node.op is rules.where:  # its condition is a node
        return False
    numbers = list(map(number_of, node.inputs))
    moving = [place for place, x in enumerate(node.inputs) if isinstance(x, Value)]
    for place in moving:
        sides = []
        for nudge in (-_NUDGE, _NUDGE):
            x = numbers[place] + nudge * max(1, abs(numbers[place]))
            out, derivatives = EXACT.step(node.op, [*numbers[:place], x, *numbers[place + 1 :]])
            sides.append([out, *(derivatives[i] for i in moving)])
        for left, right in zip(*sides, strict=True):
            if not math.isclose(left, right, rel_tol=_JUMP, abs_tol=_JUMP):
                return True
    return False
