"""`fit` on the compiler. Any step that goes wrong there is taken again by the eager engine."""

import time
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..compiler.gradient import Gradient
from ..compiler.trainer import Trainer
from ..compiler.update import Update
from ..core.errors import located
from ..core.value import Value
from ..transforms.nests import NUMBER, Shape, build, flatten
from .data import Rows, is_plain_table
from .optimizers import Optimizer
from .run import Run, random_below

BRIEF = 0.03  # seconds; calls grow until they take this long, which keeps Ctrl-C and the bar alive
_latest: WeakKeyDictionary[Optimizer, tuple[Any, Callable[[], bool], Trainer]] = WeakKeyDictionary()


def _as_table(rows: Rows, name: str) -> tuple[Any, Shape]:
    """The rows as one array of floats, and the shape in which the model gets each."""
    if not isinstance(rows, list) and rows.dtype.kind in "biuf":
        shape = Shape("array", rows.shape[1:]) if rows.ndim > 1 else NUMBER
        return np.require(rows.reshape(len(rows), shape.size), float, ["C", "A"]), shape
    if isinstance(rows, list) and is_plain_table(rows):
        return np.array(rows, float).reshape(len(rows), -1), flatten(rows[0])[1]
    table, first = [], None
    for i, row in enumerate(rows):
        with located(f"Row {i} of {name}"):
            numbers, shape = flatten(row, "For compiled=True, a row")
            if shape != (first := first or shape) or Value in map(type, numbers):
                raise ValueError(
                    "compiled=True needs rows of plain numbers, all shaped like the first. "
                    "Pad them, or use compiled=False."
                )
        table.append(numbers)
    assert first is not None
    return np.array(table, float), first


def _trainer(run: Run, shape: Shape) -> Trainer:
    """The machine code for this run. For built-in parts, the next `fit` can use it again."""
    optimizer, plan = run.optimizer, run.optimizer._plan()

    def compile_anew() -> Trainer:
        widths = [part.size for part in shape.children]
        gradient = Gradient(
            lambda xs: run.loss_of(*build(shape, xs)), widths, run.params, run.batch_size
        )
        return Trainer(
            gradient, Update(plan.rule, plan.states, 1 + len(plan.settings)), random_below
        )

    if not run.is_built_in:
        return compile_anew()
    key = [*map(id, run.params)], run.model, run.loss, shape, run.batch_size, plan.rule
    known = _latest.get(optimizer)
    if not (known and known[0] == key and known[1]()):
        known = _latest[optimizer] = key, run.model._watch(), compile_anew()
    return known[2]


class Engine:
    """`run.EagerEngine` in machine code."""

    def __init__(self, run: Run) -> None:
        optimizer = run.optimizer
        if type(optimizer).step is not Optimizer.step or "step" in vars(optimizer):
            raise TypeError(
                "compiled=True needs nn.SGD or nn.Adam. For your own, use compiled=False."
            )
        X, row = _as_table(run.rows, "X")
        y, target = _as_table(run.targets, "y")
        self._run, self._tables, self._shape = run, (X, y), Shape(tuple, (), (row, target))
        self._trainer, self._rule = _trainer(run, self._shape), optimizer._plan().rule
        self._count = 1  # steps in the next call
        self._ahead: tuple[Any, int] | None = None  # memory and step count, if the model lacks them
        self.total_loss = run.total_loss

    def catch_up(self) -> None:
        if self._ahead:
            numbers, *state = self._trainer.unpack(self._ahead[0]).tolist()
            self._run.optimizer._commit(numbers, state, self._ahead[1])
            self._ahead = None

    def advance(self, until: int) -> None:
        run, optimizer = self._run, self._run.optimizer
        plan = optimizer._plan()
        if plan.rule is not self._rule:
            self._trainer, self._rule = _trainer(run, self._shape), plan.rule
        trainer = self._trainer
        memory, steps = self._ahead or (trainer.pack(optimizer._state_for(plan)), optimizer.steps)
        position = -1 if run.seed is None else run.seed, *divmod(run.done, run.steps_per_epoch)
        count, start = min(self._count, until - run.done), time.perf_counter()
        settings = steps + 1, *plan.settings
        if result := trainer.steps(memory, self._tables, settings, position, count):
            self._ahead = result[0], steps + count
            run.add_losses(position[1], result[1])
            run.done += count
            if time.perf_counter() - start < BRIEF and not trainer.is_spread:
                self._count = 3 * count
        elif count > 1:  # close in on the step that went wrong
            self._count = 1 + count // 9
        else:
            self.catch_up()
            run.step()
