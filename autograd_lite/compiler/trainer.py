"""Training in machine code: the gradient of a batch, the update, and the loop around them.

The loss, the optimiser's rule and the shuffle's random numbers all come in as Python functions,
and are traced. One array, `memory`, holds the shared array and then the optimiser's state.
"""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.value import Value
from ..transforms.passes import symbolic_gradients
from . import kernels, machine, workers
from .calls import SharedArray
from .kernels import Grid
from .layout import PADDING, Layout
from .lowering import Body, Emitter, load_rows
from .matrices import find_products, split_outers
from .memory import Array, aligned
from .program import Ref
from .tracing import Recorder
from .writer import FLOAT, INT, POINTER, Function, Register

TILE_VECTORS = 4  # rows in a tile, in vectors
MOST_UNROLLED = 24  # with so few parameters and one row, vectors only get in the way
PIECE = 2**25  # operations; a larger batch is spread over the cores
MOST_PIECES = 32


LossOf = Callable[[list[Any]], Any]  # of the numbers of a row, then those of its target


class Job(NamedTuple):
    """What the machine code depends on, besides the loss."""

    widths: tuple[int, int]
    params: Sequence[Value]
    batch_size: int
    rule: Callable[..., tuple[Any, ...]]  # see `nn.optimizers.Plan`
    states: int
    settings: int
    random_below: Callable[[Any, Any], Any]


class _Gradient:
    """The traced loss of a row, and how its gradients add up over a tile."""

    def __init__(self, job: Job, loss_of: LossOf) -> None:
        recorder = Recorder()
        program, zero = recorder.program, recorder.program.constant(0.0)
        with recorder.recording():
            trained = list(map(recorder.ref, job.params))
            # A row's weight is 1/batch size, or 0 where it only fills up a tile.
            *numbers, weight = (recorder.argument("row") for _ in range(sum(job.widths) + 1))
            loss = loss_of(numbers)
            _refuse_stale_nodes(list(recorder.shared), job.params)
            slopes = symbolic_gradients(loss, job.params, 0, weight if job.batch_size > 1 else 1.0)
        gradients = dict(zip(trained, map(recorder.ref, slopes), strict=True))
        # A row that would raise makes the loss NaN, which the caller then notices.
        total = program.add("where", recorder.fault, program.constant(math.nan), recorder.ref(loss))
        total = program.add("where", weight.ref, total, zero) if job.batch_size > 1 else total

        self.layout = layout = Layout(program, trained)
        layout.block([x.ref for x in (*numbers, weight)])
        products = find_products(layout, [total, *gradients.values()])
        self.addresses = np.array(list(map(layout.address, trained)))
        self.outers = split_outers(layout, gradients)
        # Every other gradient is a slot to sum. The loss goes last, after the parameters.
        sums = {layout.addresses[leaf]: ref for leaf, ref in gradients.items()}
        sums[layout.trained_size] = total
        self.summed = sorted(sums)
        self.block = layout.block([sums[address] for address in self.summed])
        factors = [ref for outer in self.outers for ref in (*outer.left, *outer.right)]
        self.body = Body(layout, products, [*self.block, *factors])
        self.shared, self.operations = SharedArray(recorder, layout), recorder.operations + 1

    def runs(self) -> list[tuple[int, int, int]]:
        """The first address, the first slot and the length of each unbroken run of sums."""
        starts = [i for i, at in enumerate(self.summed) if not i or at != self.summed[i - 1] + 1]
        ends, slot = [*starts[1:], len(self.summed)], self.layout.slots[self.block[0]]
        return [(self.summed[i], slot + i, end - i) for i, end in zip(starts, ends, strict=True)]


def _refuse_stale_nodes(nodes: list[Value], params: Sequence[Value]) -> None:
    trained = set(params)
    if any(node.op and not trained.isdisjoint(node._ancestry()) for node in nodes):
        raise TypeError(
            "The model or the loss uses a node that was computed from the parameters before fit "
            "began, so it would not follow them. Compute it inside __call__ or the loss."
        )


class Trainer:
    """A job's machine code."""

    def __init__(self, job: Job, loss_of: LossOf) -> None:
        self.job, self._gradient = job, (gradient := _Gradient(job, loss_of))
        self.addresses, self.operations = gradient.addresses, gradient.operations
        self.size = gradient.layout.trained_size
        self._states_at = (used := len(gradient.layout.shared)) + -used % PADDING
        self._unrolled = job.batch_size == 1 and len(job.params) <= MOST_UNROLLED

        lanes = 1 if job.batch_size == 1 else machine.HOST.lanes
        vectors = -(-job.batch_size // lanes)
        self.tile = lanes * kernels.even_size(vectors, TILE_VECTORS)
        # After the slots comes room for the inputs of a layer, turned on their side.
        self._turned_at = len(gradient.layout.slots) * self.tile
        widest = max((len(outer.right) for outer in gradient.outers), default=0)
        self._work_size = self._turned_at + self.tile * (widest + 2 * PADDING)
        own = [
            self._write_gradient(),
            self._write_update(),
            self._write_shuffle(),
            self._write_train(),
        ]
        self._code = machine.compile_functions([*gradient.body.functions(self.tile, lanes), *own])

    # ---- Writing it

    def _write_gradient(self) -> Function:
        """gradient(grads, work, memory, X, y, order, start, end, weight), over those rows."""
        f = Function("gradient", *[POINTER] * 6, INT, INT, FLOAT)
        grads, work, memory, *tables, order, start, end, weight = f.arguments
        tile, several = self.tile, self.job.batch_size > self.tile
        if several:
            for at, lanes in kernels.blocks(f, self.size + 1, machine.HOST.lanes):
                grads.store(at, f.constant(0.0, FLOAT, lanes))
        with f.loop((end - start + (tile - 1)) // tile if several else 1) as tiles:
            first, slot = start + tiles.index * tile, 0
            for table, width in zip(tables, self.job.widths, strict=True):

                def row_at(i: Any, table: Register = table, width: int = width) -> Register:
                    place = first + i  # past the end, the first row stands in
                    return table.at(
                        order.load((place < end).choose(place, start), element=INT) * width
                    )

                load_rows(work.at(slot * tile), tile, row_at, width)
                slot += width
            with f.loop(tile) as rows:
                work.store(rows.index + slot * tile, (first + rows.index < end).choose(weight, 0.0))
            f.call("body", work, memory)
            self._write_sums(grads, work, several)
        f.finish()
        return f

    def _write_sums(self, grads: Register, work: Register, add: bool) -> None:
        tile, gradient = self.tile, self._gradient
        for address, slot, count in gradient.runs():
            out, values = grads.at(address), work.at(slot * tile)
            if self._unrolled:
                for i in range(count):
                    out.store(i, values.load(i))
            elif tile == 1:
                kernels.copy(out, values, count)
            else:
                kernels.row_sums(out, Grid(values, tile), (count, tile), add=add)
        written = set(gradient.summed)
        for address, left, right in gradient.outers:
            m, n, slots = len(left), len(right), gradient.layout.slots
            lefts, rights = (Grid(work.at(slots[block[0]] * tile), tile) for block in (left, right))
            if tile > 1:  # an odd number of cache lines a row, so that rows do not evict each other
                turned = Grid(work.at(self._turned_at), (-(-n // PADDING) | 1) * PADDING)
                kernels.transpose(turned, rights.row, (n, tile))
                rights = turned
            matrix = Grid(grads.at(address), n)
            kernels.multiply(matrix, lefts, rights, (m, tile, n), add or address in written)
            written.add(address)

    def _write_update(self) -> Function:
        """update(memory, grads, settings, step)."""
        job, recorder = self.job, Recorder()
        with recorder.recording():
            own = [recorder.argument("row") for _ in range(2 + job.states)]
            common = [recorder.argument("shared") for _ in range(1 + job.settings)]
            results = list(map(recorder.ref, job.rule(*own, *common)))
        f, program = Function("update", POINTER, POINTER, POINTER, FLOAT), recorder.program
        memory, grads, settings, step = f.arguments
        places = [memory, *(memory.at(self._states_at + i * self.size) for i in range(job.states))]

        # What is the same for all parameters is computed once, before the loop.
        given = [step, *(settings.load(i) for i in range(job.settings))]
        once = Emitter(
            f, program, 1, dict(zip((x.ref for x in common), given, strict=True)).__getitem__
        )
        varying: dict[Ref, None] = dict.fromkeys(x.ref for x in own)
        for ref in program.needed(results):
            if any(x in varying for x in program.code[ref][1]):
                varying[ref] = None
            elif program.code[ref][1]:
                once.write(ref)

        def update(at: Any, lanes: int) -> None:
            each = Emitter(f, program, lanes, lambda ref: once.number(ref).spread(lanes))
            for x, place in zip(own, [memory, grads, *places[1:]], strict=True):
                each.values[x.ref] = place.load(at, lanes)
            for ref in list(varying)[len(own) :]:
                each.write(ref)
            for place, ref in zip(places, results, strict=True):
                place.store(at, each.number(ref))

        singly = ((i, 1) for i in range(len(job.params)))
        for block in singly if self._unrolled else kernels.blocks(f, self.size, machine.HOST.lanes):
            update(*block)
        f.finish()
        return f

    def _write_shuffle(self) -> Function:
        """shuffle(order, rows, seed, epoch), as `nn.run.Run.order` does."""
        f = Function("shuffle", POINTER, INT, INT, INT)
        order, rows, seed, epoch = f.arguments
        with f.loop(rows) as loop:
            i = loop.index
            j = self.job.random_below(i + 1, seed + epoch * rows + i)
            order.store(i, order.load(j, element=INT))
            order.store(j, i)
        f.finish()
        return f

    def _write_train(self) -> Function:
        """Take `count` steps from the row `start` of this epoch, and total each epoch's losses."""
        f, batch = Function("train", *[POINTER] * 8, *[INT] * 6), self.job.batch_size
        grads, work, memory, X, y, order, settings, totals, rows, seed, *rest = f.arguments
        first_epoch, first_row, steps, count = rest
        with f.loop(count, [f.index(0), first_row]) as loop:
            epoch, start = loop.values
            with f.when((seed >= 0) & ((start == 0) | (loop.index == 0))):
                f.call("shuffle", order, rows, seed, first_epoch + epoch)
            last = start + batch >= rows
            end = last.choose(rows, start + batch)
            weight = 1 / (end - start).cast("sitofp", FLOAT)
            f.call("gradient", grads, work, memory, X, y, order, start, end, weight)
            totals.store(epoch, totals.load(epoch) + grads.load(self.size))
            f.call(
                "update", memory, grads, settings, (steps + loop.index + 1).cast("sitofp", FLOAT)
            )
            loop.values = [last.choose(epoch + 1, epoch), last.choose(0, end)]
        f.finish()
        return f

    # ---- Running it

    def _call(self, name: str, *arguments: Any) -> None:
        kinds: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
        signature = ctypes.CFUNCTYPE(
            None, *(kinds.get(type(x), ctypes.c_void_p) for x in arguments)
        )
        signature(self._code.address(name))(
            *(x if type(x) in kinds else x.ctypes.data for x in arguments)
        )

    def pack(self, state: Sequence[Sequence[float]]) -> Array:
        """The memory for the parameters as they are now, and this state of the optimiser."""
        memory, shared = np.zeros(self._states_at + len(state) * self.size), self._gradient.shared()
        memory[: len(shared)] = shared
        for i, numbers in enumerate(state):
            memory[self._states_at + i * self.size + self.addresses] = numbers
        return memory

    def unpack(self, memory: Array) -> Array:
        """A row for the parameters, then one for each part of the state."""
        starts = [0, *(self._states_at + i * self.size for i in range(self.job.states))]
        return memory[np.add.outer(starts, self.addresses)]

    def steps(
        self,
        before: Array,
        tables: Sequence[Array],
        settings: Sequence[float],
        seed: int,
        position: tuple[int, int, int],
        count: int,
    ) -> tuple[Array, list[float]] | None:
        """The memory after `count` steps and each epoch's summed loss, or None if not all finite.

        `position` is the epoch, the batch and the optimiser's steps so far. A seed of −1 keeps
        the rows in order. What stops being finite stays so, so one look at the end is enough.
        """
        (epoch, batch, steps), rows, size = position, len(tables[0]), self.job.batch_size
        memory, order, given = (
            aligned(len(before)),
            np.arange(rows, dtype=np.int64),
            np.array(settings),
        )
        memory[:] = before
        totals = np.zeros((batch + count - 1) // -(-rows // size) + 1)
        if self.is_spread:
            if seed >= 0:
                self._call("shuffle", order, rows, seed, epoch)
            grads = self._spread_gradient(
                [memory, *tables, order], range(rows)[batch * size :][:size]
            )
            self._call("update", memory, grads, given, steps + 1.0)
            totals[0] = grads[self.size]
        else:
            arrays = *self._scratch(), memory, *tables, order, given, totals
            self._call("train", *arrays, rows, seed, epoch, batch * size, steps, count)
        finite = np.isfinite(totals).all() and np.isfinite(self.unpack(memory)).all()
        return (memory, totals.tolist()) if finite else None

    @property
    def is_spread(self) -> bool:
        """Whether a step is worth several cores. Such steps are taken one at a time."""
        return self.job.batch_size >= 2 * self._piece_rows

    @property
    def _piece_rows(self) -> int:
        rows = max(PIECE // self.operations, self.job.batch_size // MOST_PIECES)
        return (rows // self.tile + 2) * self.tile

    def _scratch(self) -> tuple[Array, Array]:
        return aligned(self.size + 1), aligned(self._work_size)

    def _spread_gradient(self, arrays: list[Array], batch: range) -> Array:
        # The pieces do not depend on the number of cores, and so neither does the sum.
        starts, parts = batch[:: self._piece_rows], {}

        def one(start: int) -> None:
            parts[start], work = self._scratch()
            end = min(start + self._piece_rows, batch.stop)
            self._call("gradient", parts[start], work, *arrays, start, end, 1 / len(batch))

        workers.spread(one, starts)
        with np.errstate(all="ignore"):
            return sum(parts[start] for start in starts)
