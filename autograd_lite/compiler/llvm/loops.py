"""Code for loops: `vmap`, `vsum`, `scan` and the batches of `fit`.

Independent steps are rows, which go through a tile at a time. Steps with a carry run one after the
other. A loop's body has a frame and a constant pool of its own, within its parent's slots.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate

from ..ir.products import ConstantPool, find_products
from ..ir.program import Loop, Program, Ref
from ..runtime.memory import LINE
from . import instructions, kernels, machine
from .frame import MOST_COMPILED, Frame
from .kernels import Grid
from .nests import NestCode
from .products import Sums
from .writer import FLOAT, INT, POINTER, Function, Index, Register, Unit

MOST_UNSTOPPABLE = 2**23  # operations of a loop that Ctrl-C waits for
MOST_INLINED = 12  # arrays; more share the code that moves their rows
FEWEST_CALLS = 16  # of exp, tanh, ...; from here on their latency bounds a step of `fit`
MOST_WIDE = 1000  # instructions of a body that runs on a whole tile at once
AHEAD = 256  # floats to prefetch
CACHE, MOST_WORK = 2**15, 2**23  # floats: what stays close to the core, and the most for a tile
# In vectors of rows: a batch up to the first size is one tile, and any other is cut to the second.
WHOLE_BATCH, TILE = 32, 4


def _tile(program: Program, batch: int | None, length: int) -> tuple[int, int]:
    """Choose how many rows a tile has, and how many of them go into one vector.

    The loop has `length` rows, or 1 if the caller decides.
    """
    lanes, size = machine.HOST.lanes, program.footprint()
    if batch == 1 or size * lanes > MOST_WORK:
        return 1, 1
    if len(program.code) - program.inputs > MOST_COMPILED:  # a tape takes a slot at once
        return lanes, lanes
    if batch:
        vectors = -(-batch // lanes)
        if vectors < TILE:  # side by side, they hide each other's latency
            return lanes * vectors, lanes * vectors
        vectors = vectors if vectors <= WHOLE_BATCH else TILE
        calls = sum(instructions.is_call(kind) for kind, _, _ in program.code)
        is_wide = calls >= FEWEST_CALLS and len(program.code) <= 4 * MOST_WIDE
        return lanes * vectors, lanes * math.gcd(vectors, TILE if is_wide else 1)
    if any(kind in ("product", "nest") for kind, _, _ in program.code):
        most = max(2, min(TILE, CACHE // (lanes * size))) * (1 + (length > 1))
        # Of the sizes that fit the cache, take the largest that pads the last tile least.
        sizes = range(lanes * most, lanes, -lanes)
        return min(sizes, key=lambda tile: -length % tile * (length > 1)), lanes
    # Vectors side by side hide each other's latency, but each adds to the time to compile.
    rows = lanes * (TILE if len(program.code) <= MOST_WIDE else 2)
    return rows, rows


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
        constants: ConstantPool,
        addresses: Sequence[int] = (),
        batch: int | None = None,
        add: bool = False,
    ) -> None:
        self._unit, self._loop, self._batch = unit, loop, batch
        self._sums = sums = Sums(loop, addresses)
        program = find_products(sums.body, keys, constants)
        self.tile, lanes = _tile(program, batch, loop.length)
        self.addresses, self.cost = sums.addresses, program.cost() + sums.cost
        blocks = [*(rows.values for rows in loop.writes), *sums.blocks]
        self._frame = Frame(unit, program, keys, constants, loop_at, self.tile, lanes, blocks)
        for block, rows in enumerate(loop.writes):
            if rows.is_array:  # which lies in consecutive slots too
                self._frame.starts[block] = self._frame.arrays[self._frame.blocks[block][0]]
        self._uses_index = any(0 in x[1] for x in program.code) or 0 in program.outputs
        (self._body,) = self._frame.write()
        self._several = batch is None or batch > self.tile
        self._add = add or self._several
        self._partial = self._frame.allocate(len(sums.others))  # each lane's own sums
        sums.place_in(self._frame, self._frame.starts)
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
            for array, (width, *_) in zip(arrays, loop.reads, strict=False):
                self._move(self._load, width, work.at(slot * tile), array, order, first, count)
                slot += width
            f.call(self._body, work, shared)
            for array, row, rows in zip(
                arrays[len(loop.reads) :], written, loop.writes, strict=True
            ):
                self._move(self._store, rows.width, row, array, stream, first, count)
            if tile > 1 and loop.sums:
                with f.when(count < tile):
                    sums.clear_padding(work, count)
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

        def row_at(i: Index) -> Register:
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


class _InnerLoop:
    """What both kinds of loop inside a frame need: memory for their results, and their operands."""

    results: list[int]

    def __init__(self, parent: Frame, ref: Ref) -> None:
        self.parent, self.ref, self.unit, self.constants = parent, ref, parent.unit, ConstantPool()
        self.loop: Loop = parent.code[ref][2]
        loop, operands = self.loop, parent.code[ref][1]
        self.first, self.read = (
            operands[: loop.carries],
            operands[loop.carries :][: len(loop.reads)],
        )
        self.shared = operands[loop.carries + len(loop.reads) :]
        # In a tile of rows, what the steps share may still differ from row to row.
        self.keys: list[Hashable] = [None] * loop.own_inputs
        self.keys += [x if parent.tile == 1 or parent.is_constant(x) else None for x in self.shared]
        sizes = (written.width * loop.length for written in loop.writes)
        self._written = list(map(parent.allocate, sizes))
        self._carried = {i: (parent.allocate(size), size) for i, size in loop.arrays}
        self.arrays = {i: first for i, (first, _) in self._carried.items()}
        self.arrays |= dict(enumerate(self._written, loop.carries))
        self.tables = parent.allocate(len(loop.reads) + len(loop.writes))  # slots with addresses
        self.addresses = [self.tables + len(loop.reads) + i for i in range(len(loop.writes))]
        self.cost: int = loop.body.cost()

    def plan(self) -> None:
        """Find the operands in the parent's memory. By now the body's constant pool is complete."""
        parent = self.parent
        self._moves = [
            (self.tables + i, parent.slotted(x, self.ref)) for i, x in enumerate(self.read)
        ]
        self._from_pool: list[tuple[int, int]] = []
        self._from_slots: list[tuple[int, int]] = []
        for address, key in enumerate(self.constants.keys):
            if isinstance(key, str):
                self._from_pool.append((address, parent.constants.address(key)))
            elif isinstance(key, int) and parent.is_constant(key):
                self._from_pool.append((address, parent.address(key)))
            elif isinstance(key, int):
                self._from_slots.append((address, parent.slot(key)))
        self.constants_slot = parent.allocate(-(-len(self.constants.keys) // parent.tile))

    def write_start(self, f: Function) -> None:
        """Write what comes before the first step: the copying of its operands."""
        (work, shared), tile = f.arguments, self.parent.tile
        constants = work.at(self.constants_slot * tile)
        kernels.move(self.unit, constants, shared, self._from_pool, 1)
        kernels.move(self.unit, constants, work, self._from_slots, 1)
        kernels.move(self.unit, work, work, self._moves, tile)
        for slot, first in zip(self.addresses, self._written, strict=True):
            work.store(slot * tile, work.at(first * tile).as_number().spread(tile))


class Parallel(_InnerLoop):
    """A loop of independent steps in a frame of one row. Its steps go through in tiles."""

    def __init__(self, parent: Frame, ref: Ref) -> None:
        super().__init__(parent, ref)
        self.rows = RowLoop(self.unit, self.loop, self.keys, self.constants)
        self.totals = parent.allocate(self.loop.sums)
        self.results = [*self.addresses, *(self.totals + at for at in self.rows.addresses)]
        self._work = parent.allocate(self.rows.work_size)

    def write_whole(self, f: Function) -> None:
        self.write_start(f)
        places = self.totals, self._work, self.constants_slot, self.tables, 0
        f.call(self.rows.name, *map(f.arguments[0].at, places), 0, self.loop.length, 0)


class Sequential(_InnerLoop):
    """A loop that takes one step after the other, for all rows of the parent's tile at once."""

    def __init__(self, parent: Frame, ref: Ref) -> None:
        super().__init__(parent, ref)
        loop = self.loop
        wide = [i for i, x in enumerate(self.shared, loop.own_inputs) if x in parent.wide]
        if parent.tile > 1:
            starts = accumulate((rows.values for rows in loop.reads), initial=1 + loop.carries)
            reads = zip(starts, self.read, loop.reads, strict=False)
            wide += [i for i, x, rows in reads if rows.is_array and x in parent.wide]
            wide += [1 + i for i in self._carried]
        self._sums = sums = Sums(loop) if parent.tile == 1 else None  # or each row has its own
        blocks = [loop.carries, *(written.values for written in loop.writes)]
        blocks += sums.blocks if sums else [loop.sums]
        program = find_products(sums.body if sums else loop.body, self.keys, self.constants)
        self.child = Frame(
            self.unit,
            program,
            self.keys,
            self.constants,
            loop_at,
            parent.tile,
            parent.lanes,
            blocks,
            wide,
        )
        (self._body,) = self.child.write()
        self._spare = self.child.allocate(loop.carries)
        if sums:
            sums.place_in(self.child, self.child.starts)
        self.base, self.totals = parent.allocate(self.child.size), parent.allocate(loop.sums)
        lasts = range(self.base + 1, self.base + 1 + loop.carries)
        totals = (self.totals + at for at in (sums.addresses if sums else range(loop.sums)))
        self.results = [*lasts, *self.addresses, *totals]

    def plan(self) -> None:
        super().plan()
        given = dict(enumerate(self.first, 1)) | dict(enumerate(self.shared, self.loop.own_inputs))
        for place, x in given.items():
            if self.keys[place] is None:
                slot = self.base + self.child.slots[place]
                self._moves.append((slot, self.parent.slotted(x, self.ref)))

    def write_whole(self, f: Function) -> None:
        work, tile = f.arguments[0], self.parent.tile
        self.write_start(f)
        kernels.clear(work.at(self.totals * tile), self.loop.sums * tile)
        f.call(self._write_steps(), work)

    def _write_steps(self) -> str:
        """Write the function that runs all steps, given the parent's work array."""
        f, loop, tile = self.unit.function("steps", POINTER), self.loop, self.parent.tile
        (work,) = f.arguments
        own = work.at(self.base * tile)
        arrays = [work.load((self.tables + i) * tile).pointer() for i in range(len(loop.reads))]
        starts, totals = self.child.starts[: len(loop.writes) + 2], work.at(self.totals * tile)
        following, *written, terms = (own.at(start * tile) for start in starts)
        for i, (first, size) in self._carried.items():
            is_wide = self.first[i] in self.parent.wide
            self._copy_array(work.at(first * tile), own.at((1 + i) * tile), size, is_wide)
        with f.loop(f.index(loop.length)) as steps:
            i = loop.length - 1 - steps.index if loop.reverse else steps.index
            own.store(0, i.cast("sitofp", FLOAT).spread(tile))
            self._point_to_carries(work)
            slot = 1 + loop.carries
            for array, x, rows in zip(arrays, self.read, loop.reads, strict=True):
                is_wide = tile == 1 or x in self.parent.wide
                start = i * rows.width
                row = array.at(start * (tile if is_wide else 1))
                if rows.is_array:
                    own.store(slot * tile, row.as_number().spread(tile))
                else:
                    (_copy if is_wide else _spread)(own.at(slot * tile), row, rows.width, tile)
                slot += rows.values
            f.call(self._body, own, work.at(self.constants_slot * tile))
            for block, (first, rows) in enumerate(zip(self._written, loop.writes, strict=True)):
                to = work.at((i * rows.width + first) * tile)
                if rows.is_array:
                    is_wide = self.child.blocks[1 + block][0] in self.child.wide
                    self._copy_array(to, written[block], rows.width, is_wide)
                else:
                    _copy(to, written[block], rows.width, tile)
            for k, (first, size) in self._carried.items():
                is_wide = self.child.blocks[0][k] in self.child.wide
                self._copy_array(work.at(first * tile), following.at(k * tile), size, is_wide)
            if self._sums:
                self._sums.write_others(totals, Grid(terms, 1), add=True)
                self._sums.write_outers(totals, own, add=True)
            else:
                kernels.accumulate(totals, terms, loop.sums * tile)
            if self.child.starts[0] < loop.own_inputs:  # the next carries lie among the inputs
                _copy(own.at(self._spare * tile), following, loop.carries, tile)
                following = own.at(self._spare * tile)
            _copy(own.at(tile), following, loop.carries, tile)
            if self.cost * loop.length > MOST_UNSTOPPABLE:
                steps.stop = self.unit.is_stopped(f)
        self._point_to_carries(work)
        return self.unit.finish(f)

    def _point_to_carries(self, work: Register) -> None:
        """An array carry stays in memory of the loop's own, and its slot has that address."""
        tile = self.parent.tile
        for i, (first, _) in self._carried.items():
            work.store((self.base + 1 + i) * tile, work.at(first * tile).as_number().spread(tile))

    def _copy_array(self, to: Register, slot: Register, size: int, is_wide: bool) -> None:
        """Copy the array whose address is in this slot."""
        tile = self.parent.tile
        (_copy if is_wide or tile == 1 else _spread)(to, slot.load().pointer(), size, tile)


def _spread(to: Register, source: Register, count: int, tile: int) -> None:
    """Copy numbers that all rows share into slots."""
    for item, _ in kernels.blocks(to.f, count, 1):
        to.store(item * tile, source.load(item).spread(tile))


def _copy(to: Register, source: Register, count: int, tile: int) -> None:
    """Copy slots. A few go one by one, since a vector load stalls on recent scalar stores."""
    kernels.copy(to, source, count * tile, 1 if tile == 1 and count <= 32 else machine.HOST.lanes)


def loop_at(parent: Frame, ref: Ref) -> Parallel | Sequential | NestCode:
    """Return the code for the loop or the nest at `ref`."""
    if parent.code[ref][0] == "nest":
        return NestCode(parent, ref)
    is_parallel = parent.tile == 1 and parent.code[ref][2].is_parallel
    return (Parallel if is_parallel else Sequential)(parent, ref)
