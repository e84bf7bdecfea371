"""The gradient of a batch's loss: one row is traced, and the rows of each tile are added up."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..core.value import Value
from . import kernels, machine
from .calls import SharedArray
from .kernels import Grid
from .layout import Layout
from .lowering import Body, load_rows
from .matrices import find_products, split_outers
from .memory import LINE
from .team import Team
from .tracing import Recorder, symbolic_gradients
from .writer import FLOAT, INT, POINTER, Function, Register

LossOf = Callable[[list[Any]], Any]  # of the numbers of a row, then those of its target
# In vectors of rows: a batch up to the first size is one tile, and any other is cut to the second.
WHOLE_BATCH, TILE = 16, 4
MOST_UNROLLED = 24  # with so few parameters and one row, vectors only get in the way


class Gradient:
    """Fills `grads`: a gradient at each parameter's address, then the summed loss at `size`."""

    def __init__(
        self, loss_of: LossOf, widths: Sequence[int], params: Sequence[Value], batch_size: int
    ) -> None:
        recorder = Recorder()
        program, zero = recorder.program, recorder.program.constant(0.0)
        with recorder.recording():
            trained = list(map(recorder.ref, params))
            # A row's weight is 1/batch size, or 0 where it only fills up a tile.
            *numbers, weight = (recorder.argument("row") for _ in range(sum(widths) + 1))
            loss = loss_of(numbers)
            _refuse_stale_nodes(list(recorder.shared), params)
            slopes = symbolic_gradients(loss, params, 0, weight if batch_size > 1 else 1.0)
        gradients = dict(zip(trained, map(recorder.ref, slopes), strict=True))
        # A row that would raise makes the loss NaN, which the caller then notices.
        total = program.add("where", recorder.fault, program.constant(math.nan), recorder.ref(loss))
        total = program.add("where", weight.ref, total, zero) if batch_size > 1 else total

        layout = Layout(program, trained)
        layout.block([x.ref for x in (*numbers, weight)])
        products = find_products(layout, [total, *gradients.values()])
        self.addresses, self.size = list(map(layout.address, trained)), layout.trained_size
        self._outers = split_outers(layout, gradients)
        # Every other gradient is a slot to sum over.
        sums = {layout.addresses[leaf]: ref for leaf, ref in gradients.items()} | {self.size: total}
        self._summed = sorted(sums)
        self._block = layout.block([sums[address] for address in self._summed])
        factors = [ref for outer in self._outers for ref in (*outer.left, *outer.right)]
        self._body, self._slots = Body(layout, products, [*self._block, *factors]), layout.slots
        self.shared, self.shared_size = SharedArray(recorder, layout), len(layout.shared)
        self.operations, self._widths, self.batch_size = recorder.operations + 1, widths, batch_size

        self.unrolled = batch_size == 1 and len(params) <= MOST_UNROLLED
        self._lanes = 1 if batch_size == 1 else machine.HOST.lanes
        vectors = -(-batch_size // self._lanes)
        self.tile = self._lanes * (vectors if vectors <= WHOLE_BATCH else TILE)
        self._several_tiles = batch_size > self.tile
        # After the slots comes room for the inputs of a layer, turned on their side.
        widest = max((len(outer.right) for outer in self._outers), default=0)
        self.work_size = self.tile * (len(self._slots) + widest + 2 * LINE)

    def functions(self, team: Team) -> list[Function]:
        """The last is gradient(grads, work, shared, X, y, order, start, end, weight)."""
        f = Function("gradient", *[POINTER] * 6, INT, INT, FLOAT)
        grads, work, shared, *tables, order, start, end, weight = f.arguments
        tile, several = self.tile, self._several_tiles
        if several:
            for at, lanes in kernels.blocks(f, self.size + 1, machine.HOST.lanes):
                grads.store(at, f.constant(0.0, FLOAT, lanes))
        with f.loop((end - start + (tile - 1)) // tile if several else 1) as tiles:
            first, slot = start + tiles.index * tile, 0
            for table, width in zip(tables, self._widths, strict=True):

                def row_at(i: Any, table: Register = table, width: int = width) -> Register:
                    place = (first + i < end).choose(first + i, start)  # any real row can fill up
                    return table.at(order.load(place, element=INT) * width)

                load_rows(work.at(slot * tile), tile, row_at, width)
                slot += width
            with f.loop(tile) as rows:
                work.store(rows.index + slot * tile, (first + rows.index < end).choose(weight, 0.0))
            f.call("body", work, shared)
            self._write_sums(grads, work)
            self._write_outers(grads, work, team)
        f.finish()
        return [*self._body.functions(tile, self._lanes, team), f]

    def _write_sums(self, grads: Register, work: Register) -> None:
        tile, summed = self.tile, self._summed
        starts = [i for i, address in enumerate(summed) if not i or address != summed[i - 1] + 1]
        for start, end in zip(starts, [*starts[1:], len(summed)], strict=True):
            out, values = grads.at(summed[start]), work.at(self._slots[self._block[start]] * tile)
            if self.unrolled:
                for i in range(end - start):
                    out.store(i, values.load(i))
            elif tile == 1:
                kernels.copy(out, values, end - start)
            else:
                kernels.row_sums(
                    out, Grid(values, tile), (end - start, tile), add=self._several_tiles
                )

    def _write_outers(self, grads: Register, work: Register, team: Team) -> None:
        tile, written = self.tile, set(self._summed)
        for address, left, right in self._outers:
            m, n = len(left), len(right)
            lefts, rights = (Grid(work.at(self._slots[x[0]] * tile), tile) for x in (left, right))
            if tile > 1:  # an odd number of cache lines a row, so that rows do not evict each other
                turned = Grid(work.at(len(self._slots) * tile), (-(-n // LINE) | 1) * LINE)
                kernels.transpose(turned, rights.row, (n, tile))
                rights = turned
            add = self._several_tiles or address in written
            team.multiply(work, Grid(grads.at(address), n), lefts, rights, (m, tile, n), add)
            written.add(address)


def _refuse_stale_nodes(nodes: list[Value], params: Sequence[Value]) -> None:
    trained = set(params)
    if any(node.op and not trained.isdisjoint(node.ancestry()) for node in nodes):
        raise TypeError(
            "The model or the loss uses a node that was computed from the parameters before fit "
            "began, so it would not follow them. Compute it inside __call__ or the loss."
        )
