"""A loop whose steps are independent, a tile of rows at a time. `vmap`, `vsum` and `fit` use it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..ir.products import find_products
from ..ir.program import Loop, Program
from ..ir.shelf import Shelf
from ..runtime.memory import LINE
from . import frame, kernels, machine
from .kernels import Grid
from .sums import Sums
from .team import Team
from .writer import FLOAT, INT, POINTER, Register, Unit

MOST_INLINED = 12  # arrays; more share the code that moves their rows
AHEAD = 256  # floats to prefetch
CACHE, MOST_WORK = 2**15, 2**23  # floats: what stays close to the core, and the most for a tile
# In vectors of rows: a batch up to the first size is one tile, and any other is cut to the second.
WHOLE_BATCH, TILE = 32, 4


def _tile(program: Program, batch: int | None) -> tuple[int, int]:
    """The rows in a tile, and in each of its vectors."""
    lanes, size = machine.HOST.lanes, program.footprint()
    if batch == 1 or size * lanes > MOST_WORK:
        return 1, 1
    if len(program.code) - program.inputs > frame.MOST_COMPILED:  # a tape takes a slot at once
        return lanes, lanes
    if batch:
        vectors = -(-batch // lanes)
        if vectors < TILE:  # side by side, they overlap their waits
            return lanes * vectors, lanes * vectors
        return lanes * (vectors if vectors <= WHOLE_BATCH else TILE), lanes
    if any(kind == "product" for kind, _, _ in program.code):
        return lanes * max(2, min(TILE, CACHE // (lanes * size))), lanes
    return 8 * lanes, 2 * lanes  # two vectors overlap their waits


class RowLoop:
    """The function rows(totals, work, shared, tables, order, start, end, stream).

    tables      the addresses of the arrays to read, then of those to write
    stream      whether to write past the cache, for which the arrays must be aligned
    addresses   where in `totals` each sum goes
    batch       for `fit`: the most rows in a call, which are then order[start:end]
    add         whether to add to the totals, in place of setting them
    """

    def __init__(
        self,
        unit: Unit,
        loop: Loop,
        keys: Sequence[Hashable],
        shelf: Shelf,
        addresses: Sequence[int] = (),
        batch: int | None = None,
        add: bool = False,
        team: Team | None = None,
    ) -> None:
        self._unit, self._loop, self._batch = unit, loop, batch
        self._sums = sums = Sums(loop, addresses)
        program = find_products(sums.body, keys, shelf)
        self.tile, lanes = _tile(program, batch)
        self.addresses, self.cost = sums.addresses, program.cost() + sums.cost
        blocks = [*(rows.width for rows in loop.writes), *sums.blocks]
        self._frame = frame.Frame(unit, program, keys, shelf, self.tile, lanes, blocks, team=team)
        self._uses_index = any(0 in x[1] for x in program.code) or 0 in program.outputs
        (self._body,) = self._frame.write()
        self._several = batch is None or batch > self.tile
        self._add = add or self._several
        self._partial = self._frame.allocate(len(sums.others))  # each lane's own sums
        sums.lie_in(self._frame)
        self.work_size = self._frame.size * self.tile
        self.name = self._write(clear=self._several and not add)

    def _write(self, clear: bool) -> str:
        f = self._unit.function("rows", *[POINTER] * 5, INT, INT, INT)
        totals, work, shared, tables, order, start, end, stream = f.arguments
        loop, tile, sums = self._loop, self.tile, self._sums
        others = len(sums.others)
        lane_sums = Grid(work.at(self._partial * tile), machine.HOST.lanes)
        arrays = [tables.load(i).pointer() for i in range(len(loop.reads) + len(loop.writes))]
        *written, terms = (work.at(x * tile) for x in self._frame.starts[: len(loop.writes) + 1])
        by_lane = self._several and tile > 1
        if clear:
            kernels.clear(totals, max(self.addresses, default=-1) + 1)
        if by_lane:
            kernels.clear(lane_sums.start, others * lane_sums.down)
        with f.loop((end - start + (tile - 1)) // tile if self._several else 1) as tiles:
            first = start + tiles.index * tile
            count = (end - first < tile).choose(end - first, tile)
            if self._uses_index:
                with f.loop(tile) as lanes:
                    work.store(lanes.index, (first + lanes.index).cast("sitofp", FLOAT))
            slot = 1
            for array, (width, _, _) in zip(arrays, loop.reads, strict=False):
                self._move(self._load, width, work.at(slot * tile), array, order, first, count)
                slot += width
            f.call(self._body, work, shared)
            for array, row, rows in zip(
                arrays[len(loop.reads) :], written, loop.writes, strict=True
            ):
                self._move(self._store, rows.width, row, array, stream, first, count)
            if tile > 1 and loop.sums:
                with f.when(count < tile):
                    sums.silence_filler(work, count)
            if by_lane:
                kernels.fold(lane_sums, Grid(terms, tile), others)
            else:
                sums.write_others(totals, Grid(terms, tile), self._add)
            sums.write_outers(totals, work, self._add)
        if by_lane:
            sums.write_others(totals, lane_sums, self._add)
        if loop.writes:
            f.lines.append("fence seq_cst")
        return self._unit.finish(f)

    def _move(self, write: Callable[..., None], width: int, *arguments: Register) -> None:
        if width and len(self._loop.reads) + len(self._loop.writes) <= MOST_INLINED:
            write(width, *arguments)
        elif width:
            key = write.__name__, width, self.tile, self._batch is None
            self._unit.call(key, lambda *given: write(width, *given), *arguments)

    def _load(
        self,
        width: int,
        slots: Register,
        table: Register,
        order: Register,
        first: Register,
        count: Register,
    ) -> None:
        f, tile = slots.f, self.tile

        def row_at(i: Any) -> Register:
            place = (count > i).choose(first + i, first)  # any real row can fill up a tile
            return table.at((order.load(place, element=INT) if self._batch else place) * width)

        if width > 1 or self._batch:
            return kernels.load_rows(slots, tile, row_at, width)
        with f.when(count == tile):
            for offset in range(0, tile, LINE):
                table.prefetch(first + (AHEAD + offset))
            kernels.copy(slots, table.at(first), tile)
        with f.when(count < tile):
            kernels.load_rows(slots, tile, row_at, width)

    def _store(
        self,
        width: int,
        slots: Register,
        table: Register,
        stream: Register,
        first: Register,
        count: Register,
    ) -> None:
        f, tile, rows = slots.f, self.tile, table.at(first * width)
        if tile == 1:
            return kernels.copy(rows, slots, width)
        with f.when(count < tile), f.loop(count) as row, f.loop(width) as item:
            rows.store(row.index * width + item.index, slots.load(row.index + item.index * tile))
        with f.when(count == tile):
            if width > 1:
                kernels.transpose(Grid(rows, width), Grid(slots, tile).row, (width, tile))
            else:
                with f.when(stream != 0):
                    for offset in range(0, tile, machine.HOST.lanes):
                        rows.stream(offset, slots.load(offset, machine.HOST.lanes))
                with f.when(stream == 0):
                    kernels.copy(rows, slots, tile)
