"""One training run: which rows each step takes, and the step itself on the eager engine."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat
from operator import add
from typing import Any

from ..core import backward, rules
from ..core.node import topological_order
from ..core.support import mode
from ..core.support.errors import UndefinedGradient, located
from ..core.support.mode import clock
from ..core.support.numbers import as_float
from ..core.value import Value, number_of
from ..data.nests import Leaf, Nest
from ..data.rows import Rows, has_gap, row_of
from ..nn.layers import is_built_in
from ..nn.losses import LOSSES, Loss
from ..nn.module import Model, assign, derived, refuse_stale
from ..nn.optimizers import SGD, Adam
from ..source.rerun import naming_the_line
from ..transforms.passes import gradients

ROWS_AT_ONCE = 32  # a batch is differentiated in pieces, so that its graph stays small
_WORD = 2**64 - 1


def random_below(bound: Any, counter: Any) -> Any:
    """A random integer below `bound`, by SplitMix64. Compiled code shuffles with this rule too."""
    z = counter * 0x9E3779B97F4A7C15 & _WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _WORD
    return (z >> 32) * bound >> 32


def loss_of(model: Model, loss: Loss, row: Nest, target: Nest) -> Leaf:
    """Return one example's loss, as a node or a float."""
    with mode.Transform("fit"):
        found = loss(model(row), target)
    return found if isinstance(found, Value) else as_float(found, "fit's loss function")


@dataclass
class Run:
    model: Model
    rows: Rows
    targets: Rows
    loss: Loss
    optimizer: Any
    params: list[Value]
    epochs: int
    batch_size: int
    seed: int | None  # None: rows stay in order
    done: int = 0  # steps so far
    totals: list[float] = field(default_factory=list)  # the sum of the losses met in each epoch
    _shuffled: tuple[int, list[int]] = (-1, [])

    @cached_property
    def is_built_in(self) -> bool:
        """Whether no code of the user's runs. Theirs may count calls or draw random numbers."""
        return (
            is_built_in(self.model)
            and self.loss in LOSSES
            and type(self.optimizer) in (SGD, Adam)
            and "step" not in vars(self.optimizer)
        )

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.rows) // self.batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    def order(self, epoch: int) -> Sequence[int]:
        """The rows in this epoch's order: a Fisher–Yates shuffle, fixed by the seed."""
        n = len(self.rows)
        if self.seed is None:
            return range(n)
        if self._shuffled[0] != epoch:
            order = [0] * n
            for i in range(n):
                j = random_below(i + 1, self.seed + epoch * n + i)
                order[i], order[j] = order[j], i
            self._shuffled = epoch, order
        return self._shuffled[1]

    def add_losses(self, epoch: int, sums: Sequence[float]) -> None:
        """Add to the totals of this epoch and, if there are several sums, of the next ones."""
        if epoch < len(self.totals):
            self.totals[epoch] += sums[0]
            sums = sums[1:]
        self.totals += sums

    def step(self) -> None:
        """Take the next step. If it fails, the parameters are those from before it."""
        epoch, batch = divmod(self.done, self.steps_per_epoch)
        indices = self.order(epoch)[batch * self.batch_size : (batch + 1) * self.batch_size]
        try:
            total = self._set_gradients(indices)
            self._update()
        except (OverflowError, FloatingPointError) as error:
            raise FloatingPointError(
                f"Training diverged in epoch {epoch + 1}, at step {self.done + 1}: the numbers are "
                "no longer finite. The model keeps its last finite parameters. Start afresh with "
                "a smaller lr, or scale the data to about ±1."
            ) from error
        self.add_losses(epoch, [total])
        self.done += 1

    def _set_gradients(self, indices: Sequence[int]) -> float:
        """Put the gradient of the batch's mean loss in `.grad`, and return the summed loss."""

        def again(i: int) -> None:
            example = row_of(self.rows, i), row_of(self.targets, i)
            gradients(loss_of(self.model, self.loss, *example), self.params)

        total, grads, since = 0.0, [0.0] * len(self.params), next(clock)
        for start in range(0, len(indices), ROWS_AT_ONCE):
            piece = indices[start : start + ROWS_AT_ONCE]
            losses = [self._row_loss(self.rows, self.targets, i) for i in piece]
            root = rules.total(*losses)
            total += number_of(root)
            if not math.isfinite(total):
                self._blame_gaps(piece, losses)
                raise FloatingPointError(f"The loss is {total}.")
            try:
                grads = list(map(add, grads, self._gradients(root, since)))
            except UndefinedGradient:
                for i, loss in zip(piece, losses, strict=True):
                    with located(f"Row {i}"):
                        naming_the_line(partial(gradients, loss, self.params), partial(again, i))
                raise
        for parameter, grad in zip(self.params, grads, strict=True):
            parameter.grad = grad / len(indices)
        return total

    def _gradients(self, root: Any, since: int) -> list[float]:
        if not isinstance(root, Value):
            return gradients(root, self.params)
        nodes = topological_order([root], since)
        grads = backward.gradients(nodes, since)
        self.refuse_stale(node for node in nodes if node.order < since)
        numbers = list(map(grads.get, self.params, repeat(0.0)))
        return gradients(root, self.params) if math.isnan(sum(numbers)) else numbers

    def refuse_stale(self, nodes: Iterable[Any]) -> None:
        """The loss uses these nodes, which are leaves or older than the step."""
        if computed := [node for node in nodes if node.op]:
            refuse_stale(self.model, derived(computed, set(self.params)))

    def _blame_gaps(self, piece: Sequence[int], losses: Sequence[Any]) -> None:
        """The user's own model may cope with a gap in its data, so that is not refused earlier."""
        for i, loss in zip(piece, losses, strict=True):
            for name, rows in ("X", self.rows), ("y", self.targets):
                if not math.isfinite(number_of(loss)) and has_gap(row_of(rows, i)):
                    raise ValueError(
                        f"Row {i} of {name} holds NaN or inf, and its loss is not finite. Fill it "
                        "in, or drop the row."
                    )

    def total_loss(self, rows: Rows, targets: Rows) -> float:
        """The summed loss of these rows, with no step."""
        try:
            return sum(number_of(self._row_loss(rows, targets, i)) for i in range(len(rows)))
        except OverflowError:
            return math.inf

    def _row_loss(self, rows: Rows, targets: Rows, i: int) -> Any:
        with located(f"Row {i}"):
            return loss_of(self.model, self.loss, row_of(rows, i), row_of(targets, i))

    def _update(self) -> None:
        # A user's own optimiser may stop half way, or step to infinity.
        before = [p.number for p in self.params]
        try:
            self.optimizer.step()
            if not all(math.isfinite(p.number) for p in self.params):
                raise FloatingPointError("A parameter is not finite.")
        except BaseException:
            assign(self.params, before)
            raise


class EagerEngine:
    """What `fit` asks of an engine. `compiled.Engine` does the same in machine code."""

    def __init__(self, run: Run) -> None:
        self._run, self.total_loss = run, run.total_loss

    def advance(self, until: int) -> None:
        """Take at least one step, and none past step number `until`."""
        self._run.step()

    def catch_up(self) -> None:
        """Give the model and the optimiser the numbers of the last good step."""
