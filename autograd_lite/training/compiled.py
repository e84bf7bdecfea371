"""`fit` on the compiler. Any step that goes wrong there is taken again by the eager engine."""

import math
import time
import warnings
import weakref
from contextlib import suppress
from typing import Any

from ..compiler.dataset import Dataset
from ..compiler.runtime.training import Steps
from ..compiler.training import Job, Training
from ..data.rows import Rows, row_of
from ..nn.optimizers import Optimizer
from .run import Run, random_below

BRIEF = 0.03  # seconds; calls grow until they take this long, which keeps Ctrl-C and the bar alive
REMEMBERED = 4
_recent: dict[tuple[int, ...], tuple[Training, Any]] = {}  # so that a second fit need not compile


def _training(run: Run) -> Training:
    key = id(run.model), id(run.loss), *map(id, run.params)
    if (known := _recent.get(key)) and known[0].is_current():
        return known[0]
    model: object = run.model  # its identity is its own while it lives
    with suppress(TypeError):
        model = weakref.ref(model, lambda _: _recent.pop(key, None))
    _recent[key] = (training := Training(run.params, random_below)), (model, run.loss)
    for old in list(_recent)[:-REMEMBERED]:
        _recent.pop(old, None)
    return training


class Engine:
    """`run.EagerEngine` in machine code."""

    def __init__(self, run: Run) -> None:
        optimizer = run.optimizer
        if type(optimizer).step is not Optimizer.step or "step" in vars(optimizer):
            raise TypeError(
                "compiled=True needs nn.SGD or nn.Adam. For your own, use compiled=False."
            )
        self._run, self._data = run, Dataset((run.rows, run.targets), row_of)
        self._job = Job(run.loss_of, (run.model, run.loss), run.refuse_stale)
        self._validation: Dataset | None = None
        self._training, self._has_warned = _training(run), False
        self._count = 1 + 2**22 // (run.batch_size * len(run.params) + 64)  # steps in the next call
        self._ahead: tuple[Steps, Any, int] | None = None  # memory and steps that the model lacks
        self._compiled()

    def _compiled(self) -> Steps | None:
        run, plan = self._run, self._run.optimizer.update_rule()
        if not self._training.prepare(self._job, self._data):
            return None
        settings = 1 + len(plan.settings)
        return self._training.steps(self._data, plan.rule, plan.states, settings, run.batch_size)

    def catch_up(self) -> None:
        if self._ahead:
            steps, memory, count = self._ahead
            numbers, *state = steps.unpack(memory).tolist()
            self._run.optimizer.commit_step(numbers, state, count)
            self._ahead = None

    def _refresh(self) -> None:
        """A callback may have changed what the model or the loss reads."""
        if not self._training.is_current():
            self._training = _training(self._run)

    def advance(self, until: int) -> None:
        run, optimizer, data = self._run, self._run.optimizer, self._data
        plan = optimizer.update_rule()
        if self._ahead:
            steps, memory, done = self._ahead
        else:
            self._refresh()
            if not (compiled := self._compiled()):
                return self._step_in_python()
            steps, done = compiled, optimizer.steps
            memory = steps.pack(self._training.shared(), optimizer.running_averages(plan.states))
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
            rows = run.order(position[1])[position[2] * run.batch_size :][: run.batch_size]
            if not self._training.learn(self._job, data, rows):
                self._step_in_python()

    def _step_in_python(self) -> None:
        if self._training.warning and not self._has_warned:
            self._has_warned = True
            warnings.warn(self._training.warning, RuntimeWarning, stacklevel=5)
        self._run.step()

    def total_loss(self, rows: Rows, targets: Rows) -> float:
        self._refresh()
        self._validation = self._validation or Dataset((rows, targets), row_of)
        total = self._training.total_loss(self._job, self._validation)
        return total if math.isfinite(total) else self._run.total_loss(rows, targets)
