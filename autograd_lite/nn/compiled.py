"""`fit` on the compiler. Any step that goes wrong there is taken again by the eager engine."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from .inputs import as_list
from .layers import layers_of
from .optimizers import Optimizer
from .run import Run, random_below

BRIEF = 0.03  # seconds; calls grow until they take this long, which keeps Ctrl-C and the bar alive
_latest: WeakKeyDictionary[Optimizer, tuple[Any, Callable[[], bool], Trainer]] = WeakKeyDictionary()


def _as_table(rows: Rows, name: str, flat: bool) -> tuple[Any, Shape]:
    """The rows as one array of floats, and the shape in which the model gets each."""
    if not isinstance(rows, list) and rows.dtype.kind in "biuf":
        shape = Shape("array", rows.shape[1:]) if rows.ndim > 1 else NUMBER
        return np.require(rows.reshape(len(rows), shape.size), float, ["C", "A"]), shape
    if isinstance(rows, list) and is_plain_table(rows):
        return np.array(rows, float).reshape(len(rows), -1), flatten(rows[0])[1]
    table, first = [], None
    for i, row in enumerate(rows):
        with located(f"Row {i} of {name}"):
            numbers, shape = flatten(as_list(row) if flat else row, "For compiled=True, a row")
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


@contextmanager
def compiled_steps(run: Run) -> Iterator[Callable[[], None]]:
    """A function that takes the run's next steps. On leaving, the model has the last good ones."""
    optimizer = run.optimizer
    if type(optimizer).step is not Optimizer.step or "step" in vars(optimizer):
        raise TypeError("compiled=True needs nn.SGD or nn.Adam. For your own, use compiled=False.")
    X, row = _as_table(run.rows, "X", flat=bool(layers_of(run.model)))
    y, target = _as_table(run.targets, "y", flat=run.is_built_in)
    trainer, plan = _trainer(run, Shape(tuple, (), (row, target))), optimizer._plan()
    seed = -1 if run.seed is None else run.seed
    count = 1  # steps in the next call
    ahead: tuple[Any, int] | None = None  # the memory and the step count, if the model lacks them

    def catch_up() -> None:
        nonlocal ahead
        if ahead:
            numbers, *state = trainer.unpack(ahead[0]).tolist()
            optimizer._commit(numbers, state, ahead[1])
            ahead = None

    def advance() -> None:
        nonlocal ahead, count
        memory, steps = ahead or (trainer.pack(optimizer._state_for(plan)), optimizer.steps)
        position = seed, *divmod(run.done, run.steps_per_epoch)
        count, start = min(count, run.steps - run.done), time.perf_counter()
        if result := trainer.steps(memory, (X, y), (steps + 1, *plan.settings), position, count):
            ahead = result[0], steps + count
            run.add_losses(position[1], result[1])
            run.done += count
            if time.perf_counter() - start < BRIEF and not trainer.is_spread:
                count *= 3
        elif count > 1:  # close in on the step that went wrong
            count = 1 + count // 9
        else:
            catch_up()
            run.step()

    try:
        yield advance
    finally:
        catch_up()
