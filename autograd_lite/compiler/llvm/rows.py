"""A loop whose steps are independent, a tile of rows at a time. `vmap`, `vsum` and `fit` use it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from ..program.closing import pruned
from ..program.outers import find_outers
from ..program.products import find_products
from ..program.program import Loop, Program
from ..program.shelf import Shelf
from ..run.memory import LINE
from . import frame, kernels, machine, products
from .kernels import Grid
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
        self._unit, self._loop, self._batch, self._team = unit, loop, batch, team
        first_sum = len(loop.body.outputs) - loop.sums
        sums = find_outers(loop.body, loop.body.outputs[first_sum:], addresses)
        self.addresses, self._outers, self._others = sums.addresses, sums.outers, list(sums.others)
        factors = [side for outer in sums.outers for side in (outer.left, outer.right)]
        outputs = [*loop.body.outputs[:first_sum], *sums.others.values()]
        outputs += [ref for side in factors for ref in side]
        program = loop.body._replace(outputs=tuple(outputs))
        program = find_products(pruned(program) if factors else program, keys, shelf)
        self.tile, lanes = _tile(program, batch)
        self.cost = program.cost() + sum(len(x.left) * len(x.right) // x.uses for x in sums.outers)
        blocks = [*(rows.width for rows in loop.writes), len(sums.others), *map(len, factors)]
        self._frame = frame.Frame(unit, program, keys, shelf, self.tile, lanes, blocks, team=team)
        self._uses_index = any(0 in x[1] for x in program.code) or 0 in program.outputs
        (self._body,) = self._frame.write()
        self._several = batch is None or batch > self.tile
        self._add = add or self._several
        self._partial = self._frame.allocate(len(sums.others))  # each lane's own sums
        # Room for the inputs of a layer, turned on their side.
        widest = max((len(x.right) // x.uses + 2 * LINE for x in sums.outers), default=0)
        self._turned = self._frame.allocate(widest)
        self.work_size = self._frame.size * self.tile
        self.name = self._write(clear=self._several and not add)

    def _write(self, clear: bool) -> str:
        f = self._unit.function("rows", *[POINTER] * 5, INT, INT, INT)
        totals, work, shared, tables, order, start, end, stream = f.arguments
        loop, tile, others = self._loop, self.tile, len(self._others)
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
                    self._silence_filler(work, count)
            if by_lane:
                kernels.fold(lane_sums, Grid(terms, tile), others)
            else:
                self._write_sums(totals, Grid(terms, tile))
            self._write_outers(totals, work)
        if by_lane:
            self._write_sums(totals, lane_sums)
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

    def _silence_filler(self, work: Register, count: Register) -> None:
        """The rows that only fill up the tile must add nothing to the sums."""
        f, tile, lanes = work.f, self.tile, machine.HOST.lanes
        first, *factors = self._frame.starts[len(self._loop.writes) :]
        lefts = zip(factors[::2], (len(outer.left) for outer in self._outers), strict=True)
        with f.loop(tile // lanes - count // lanes) as vectors:
            offset = (count // lanes + vectors.index) * lanes
            is_real = f.lane_numbers(lanes) < (count - offset).spread(lanes)
            for start, size in dict.fromkeys([(first, len(self._others)), *lefts]):
                for slot, _ in kernels.blocks(f, size, 1):
                    place = work.at(offset + (slot + start) * tile)
                    place.store(0, is_real.choose(place.load(0, lanes), 0.0))

    def _write_sums(self, totals: Register, terms: Grid) -> None:
        for _, found in groupby(enumerate(self._others), lambda pair: pair[1] - pair[0]):
            (slot, address), *rest = found
            out, values, size = totals.at(address), terms.row(slot), 1 + len(rest)
            if self.tile > 1:
                kernels.row_sums(out, terms.at(slot, 0), (size, terms.down), add=self._add)
            else:  # a vector would have to wait for numbers that were written one by one
                lanes = 1 if len(self._others) <= 32 else machine.HOST.lanes
                (kernels.accumulate if self._add else kernels.copy)(out, values, size, lanes)

    def _write_outers(self, totals: Register, work: Register) -> None:
        tile, multiply = self.tile, partial(products.multiply, self._unit, self._team, work)
        factors = iter(self._frame.starts[len(self._loop.writes) + 1 :])
        for address, down, left, right, uses, choices in self._outers:
            m, n, out = len(left) // uses, len(right) // uses, Grid(totals.at(address), down)
            lefts, rights = (Grid(work.at(next(factors) * tile), tile) for _ in range(2))
            if choices:
                for row, _ in kernels.blocks(work.f, m * (not self._add), 1):
                    kernels.clear(out.row(row), choices)
                for use in range(uses):
                    shape = m, choices, tile
                    kernels.columns(lefts.at(use * m, 0), out, rights.row(use), shape, back=True)
            elif tile == 1:
                by_use = Grid(lefts.start, 1, m), Grid(rights.start, n)
                multiply(out, *by_use, (m, uses, n), self._add)
            else:  # an odd number of cache lines a row, so that rows do not evict each other
                turned = Grid(work.at(self._turned * tile), (-(-n // LINE) | 1) * LINE)
                for use in range(uses):
                    kernels.transpose(turned, rights.at(use * n, 0).row, (n, tile))
                    multiply(out, lefts.at(use * m, 0), turned, (m, tile, n), self._add or use > 0)
