"""`fit` on the compiler. Any step that goes wrong there is taken again by the eager engine."""

import math
import time

from ..compiler.dataset import Dataset
from ..compiler.runtime.training import Steps
from ..compiler.training import Training
from ..data.rows import Rows, row_of
from ..data.tables import Array
from ..nn.optimizers import Optimizer
from .run import Run, loss_of, random_below

BRIEF = 0.03  # seconds; calls grow until they take this long, which keeps Ctrl-C and the bar alive


class Engine:
    """`run.EagerEngine` in machine code."""

    def __init__(self, run: Run) -> None:
        optimizer = run.optimizer
        if type(optimizer).step is not Optimizer.step or "step" in vars(optimizer):
            raise TypeError(
                "compiled=True needs nn.SGD or nn.Adam. For your own, use compiled=False."
            )
        self._run, self._data = run, Dataset((run.rows, run.targets), row_of)
        self._training = Training(loss_of, (run.model, run.loss), run.params, run.refuse_stale)
        self._validation: Dataset | None = None
        self._count = 1 + 2**22 // (run.batch_size * len(run.params) + 64)  # steps in the next call
        self._ahead: tuple[Steps, Array, int] | None = None  # memory and steps that the model lacks
        self._compiled()

    def _compiled(self) -> tuple[Steps, list[float]] | None:
        plan, size = self._run.optimizer.update_rule(), self._run.batch_size
        settings = 1 + len(plan.settings)
        return self._training.steps(
            self._data, plan.rule, plan.states, settings, size, random_below
        )

    def catch_up(self) -> None:
        if self._ahead:
            steps, memory, count = self._ahead
            numbers, *state = steps.unpack(memory).tolist()
            self._run.optimizer.commit_step(numbers, state, count)
            self._ahead = None

    def advance(self, until: int) -> None:
        run, optimizer, data = self._run, self._run.optimizer, self._data
        plan = optimizer.update_rule()
        if self._ahead:
            steps, memory, done = self._ahead
        else:
            self._training.refresh()  # a callback may have changed what the loss reads
            if not (compiled := self._compiled()):
                return self._training.in_python(run.step)
            (steps, numbers), done = compiled, optimizer.steps
            memory = steps.pack(numbers, optimizer.running_averages(plan.states))
        position = -1 if run.seed is None else run.seed, *divmod(run.done, run.steps_per_epoch)
        count = 1 if steps.is_spread else min(self._count, until - run.done)
        settings, start = (done + 1, 1.0, *plan.settings), time.perf_counter()
        if result := steps.take(memory, data.addresses, data.count, settings, position, count):
            self._ahead = steps, result[0], done + count
            run.add_losses(position[1], result[1])
            run.done += count
            if time.perf_counter() - start < BRIEF:
                self._count = max(self._count, 3 * count)
        elif count > 1:  # close in on the step that went wrong
            self._count = 1 + count // 9
        else:
            self.catch_up()
            if not self._training.add_paths(data):
                self._training.in_python(run.step)

    def total_loss(self, rows: Rows, targets: Rows) -> float:
        self._training.refresh()
        self._validation = self._validation or Dataset((rows, targets), row_of)
        total = self._training.total_loss(self._validation)
        return total if math.isfinite(total) else self._run.total_loss(rows, targets)
