"""The loop of `fit` in machine code: shuffle, add up a batch's gradients, update.

One array, `memory`, holds the constant pool, which starts with the parameters, and then the
optimiser's state. The gradients lie in the order of the parameters, and the summed loss after them.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ir.products import ConstantPool, find_outers
from ..ir.program import Loop, Program, Ref
from ..runtime.memory import LINE
from . import instructions, kernels, machine
from .loops import RowLoop
from .writer import FLOAT, INT, POINTER, Index, Register, Unit

MOST_UNROLLED = 24  # with so few parameters and one row, vectors only get in the way
SPREAD = 2**24  # operations; a larger batch is spread over the cores by rows, from Python


class Gradient(NamedTuple):
    """For rows of one shape: a loop whose sums are each parameter's gradient, and then the loss."""

    loop: Loop
    keys: Sequence[Hashable]  # in the constant pool, where a parameter's key is its number


class Trainer:
    """Writes the function `train`, which takes some steps from a given epoch and row on.

    With several shapes of rows, `tables` has the address of each row's shape, of its place among
    the rows of that shape, and then of each shape's arrays.
    """

    def __init__(
        self,
        gradients: Sequence[Gradient],
        rule: Program,
        batch: int,
        random_below: Callable[[Any, Any], Any],
    ) -> None:
        self.unit, self._batch, self._is_ragged = Unit(), batch, len(gradients) > 1
        largest = max(
            (gradient.loop for gradient in gradients), key=lambda loop: len(loop.body.code)
        )
        self.count = count = largest.sums - 1
        self.size = count + -count % LINE
        self.addresses = find_outers(largest.body, largest.body.outputs[:-1]).addresses
        self.constants = ConstantPool(np.argsort(self.addresses).tolist())
        self.constants.place([(0.0).hex()] * (self.size - count))
        self.is_spread = not self._is_ragged and batch * largest.body.cost() >= SPREAD
        # The parameters can then stay in registers, unless memory is also reached by address.
        kinds = {x[0] for gradient in gradients for x in gradient.loop.body.code}
        self.is_unrolled = (
            batch == 1 and count <= MOST_UNROLLED and not kinds & {"loop", "pack", "nest"}
        )
        self.rows = [
            RowLoop(
                self.unit,
                *gradient,
                self.constants,
                [*self.addresses, self.size],
                1 if self._is_ragged else batch,
                self._is_ragged and batch > 1,
            )
            for gradient in gradients
        ]
        self.work_size = max(rows.work_size for rows in self.rows)
        # Where the parameters start in memory, and each part of the state.
        first = len(self.constants.keys) + -len(self.constants.keys) % LINE
        self.starts = [0, *(first + i * self.size for i in range(len(rule.outputs) - 1))]
        self.memory_size = first + (len(rule.outputs) - 1) * self.size
        self.update, self.shuffle = self._write_update(rule), self._write_shuffle(random_below)
        self.train = self._write_train([gradient.loop for gradient in gradients])

    def _write_update(self, rule: Program) -> str:
        """Write update(memory, grads, settings), which applies the optimiser's rule."""
        f = self.unit.function("update", *[POINTER] * 3, noalias=True)
        memory, grads, settings = f.arguments
        blocks: Iterable[tuple[Index, int]] = kernels.blocks(f, self.size, machine.HOST.lanes)
        if self.is_unrolled:
            blocks = ((i, 1) for i in range(self.count))
        _write_rule(rule, list(map(memory.at, self.starts)), grads, settings, blocks)
        return self.unit.finish(f)

    def _write_train(self, loops: Sequence[Loop]) -> str:
        """Write train(...). Its first two settings are the step's number and 1 / its batch size."""
        f = self.unit.function("train", *[POINTER] * 7, *[INT] * 5, noalias=self.is_unrolled)
        batch = self._batch
        grads, work, memory, tables, order, settings, losses, *numbers = f.arguments
        rows, seed, first_epoch, first_row, count = numbers
        with f.loop(count, [f.index(0), first_row]) as loop:
            epoch, start = loop.values
            with f.when((seed >= 0) & ((start == 0) | (loop.index == 0))):
                f.call(self.shuffle, order, rows, seed, first_epoch + epoch)
            last = start + batch >= rows
            end = last.choose(rows, start + batch)
            if self._is_ragged:
                self._write_ragged(
                    loops, [grads, work, memory], tables, order.at(start), end - start
                )
            else:
                f.call(self.rows[0].name, grads, work, memory, tables, order, start, end, 0)
            losses.store(epoch, losses.load(epoch) + grads.load(self.size))
            if batch > 1:
                settings.store(1, 1 / (end - start).cast("sitofp", FLOAT))
            f.call(self.update, memory, grads, settings)
            settings.store(0, settings.load() + 1)
            loop.values = [last.choose(epoch + 1, epoch), last.choose(0, end)]
        return self.unit.finish(f)

    def _write_ragged(
        self,
        loops: Sequence[Loop],
        arrays: list[Register],
        tables: Register,
        order: Register,
        count: Register,
    ) -> None:
        f, first = order.f, 2
        shapes, places = (tables.load(i).pointer() for i in range(2))
        if self._batch > 1:
            kernels.clear(arrays[0], self.size + 1)
        with f.loop(count) as rows:
            row = order.load(rows.index, element=INT)
            for case in f.cases(shapes.load(row, element=INT), len(loops), []):
                f.call(self.rows[case].name, *arrays, tables.at(first), places.at(row), 0, 1, 0)
                first += len(loops[case].reads)

    def _write_shuffle(self, random_below: Callable[[Any, Any], Any]) -> str:
        """Write shuffle(order, rows, seed, epoch), which gives the eager engine's order."""
        f = self.unit.function("shuffle", POINTER, INT, INT, INT)
        order, rows, seed, epoch = f.arguments
        with f.loop(rows) as loop:
            i = loop.index
            j = random_below(i + 1, seed + epoch * rows + i)
            order.store(i, order.load(j, element=INT))
            order.store(j, i)
        return self.unit.finish(f)


def _write_rule(
    rule: Program,
    places: Sequence[Register],
    grads: Register,
    settings: Register,
    blocks: Iterable[tuple[Index, int]],
) -> None:
    """Apply an optimiser's rule to all parameters.

    The rule takes (parameter, gradient, *state, *settings), and gives (parameter, *state).
    `places` hold the parameters and then each state. A block is an offset and its lanes.
    """
    f, sources = grads.f, [places[0], grads, *places[1:]]
    # What is the same for all parameters is computed once, before the loop.
    once: dict[Ref, Register] = {}
    for ref, (kind, operands, detail) in enumerate(rule.code[len(sources) :], len(sources)):
        if kind == "input":
            once[ref] = settings.load(ref - len(sources))
        elif kind == "constant":
            once[ref] = f.constant(float.fromhex(detail), FLOAT)
        elif all(x in once for x in operands):
            once[ref] = instructions.number(instructions.write(kind, [once[x] for x in operands]))
    for at, lanes in blocks:
        each = {ref: source.load(at, lanes) for ref, source in enumerate(sources)}
        for ref, (kind, operands, _) in enumerate(rule.code):
            if ref not in once and ref not in each:
                given = [each[x] if x in each else once[x].spread(lanes) for x in operands]
                each[ref] = instructions.write(kind, given)
        for place, ref in zip(places, rule.outputs, strict=True):
            place.store(at, instructions.number(each[ref]))
