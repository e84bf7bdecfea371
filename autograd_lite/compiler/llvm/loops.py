"""A loop inside a frame. Its body has a frame and a shelf of its own, within the parent's slots."""

from __future__ import annotations

from typing import Any

from ..ir.products import find_products
from ..ir.program import Loop, Ref
from ..ir.shelf import Shelf
from . import frame, kernels, machine, rows
from .kernels import Grid
from .sums import Sums
from .writer import FLOAT, POINTER, Function, Register

MOST_UNSTOPPABLE = 2**23  # operations of a loop that Ctrl-C waits for


class AnyLoop:
    """What both kinds of loop need.

    results   the slot of each result
    arrays    for a result that is an array, its first slot
    """

    results: list[int]

    def __init__(self, parent: frame.Frame, ref: Ref) -> None:
        self.parent, self.ref, self.unit, self.shelf = parent, ref, parent.unit, Shelf()
        self.loop: Loop = parent.code[ref][2]
        loop, operands = self.loop, parent.code[ref][1]
        self.first, self.read = (
            operands[: loop.carries],
            operands[loop.carries :][: len(loop.reads)],
        )
        self.shared = operands[loop.carries + len(loop.reads) :]
        # In a tile of rows, what the steps share may still differ from row to row.
        self.keys: list[Any] = [None] * loop.own_inputs
        self.keys += [x if parent.tile == 1 or parent.is_on_shelf(x) else None for x in self.shared]
        sizes = (written.width * written.total for written in loop.writes)
        self.arrays = {i: parent.allocate(size) for i, size in enumerate(sizes, loop.carries)}
        self.tables = parent.allocate(len(loop.reads) + len(loop.writes))  # slots with addresses
        self.addresses = [self.tables + len(loop.reads) + i for i in range(len(loop.writes))]
        self.cost: int = loop.body.cost()

    def plan(self) -> None:
        """Find the operands in the parent's memory. By now the body's shelf is complete."""
        parent = self.parent
        self._moves = [
            (self.tables + i, parent.slotted(x, self.ref)) for i, x in enumerate(self.read)
        ]
        self._from_shelf: list[tuple[int, int]] = []
        self._from_slots: list[tuple[int, int]] = []
        for address, key in enumerate(self.shelf.keys):
            if isinstance(key, str):
                self._from_shelf.append((address, parent.shelf.address(key)))
            elif isinstance(key, int) and parent.is_on_shelf(key):
                self._from_shelf.append((address, parent.address(key)))
            elif isinstance(key, int):
                self._from_slots.append((address, parent.slot(key)))
        self.shelf_slot = parent.allocate(-(-len(self.shelf.keys) // parent.tile))

    def write_start(self, f: Function) -> None:
        """Everything that comes before the first step."""
        (work, shared), tile = f.arguments, self.parent.tile
        shelf = work.at(self.shelf_slot * tile)
        kernels.move(self.unit, shelf, shared, self._from_shelf, 1)
        kernels.move(self.unit, shelf, work, self._from_slots, 1)
        kernels.move(self.unit, work, work, self._moves, tile)
        for slot, first, written in zip(
            self.addresses, self.arrays.values(), self.loop.writes, strict=True
        ):
            work.store(slot * tile, work.at(first * tile).as_number().spread(tile))
            if len(written.places) < written.total:
                kernels.clear(work.at(first * tile), written.total * written.width * tile)

    def write_whole(self, f: Function) -> None:
        raise NotImplementedError


class Parallel(AnyLoop):
    """Independent steps, in a frame of one row: they go through in tiles."""

    def __init__(self, parent: frame.Frame, ref: Ref) -> None:
        super().__init__(parent, ref)
        self.rows = rows.RowLoop(self.unit, self.loop, self.keys, self.shelf)
        self.totals = parent.allocate(self.loop.sums)
        self.results = [*self.addresses, *(self.totals + at for at in self.rows.addresses)]
        self._work = parent.allocate(self.rows.work_size)

    def write_whole(self, f: Function) -> None:
        self.write_start(f)
        places = self.totals, self._work, self.shelf_slot, self.tables, 0
        f.call(self.rows.name, *map(f.arguments[0].at, places), 0, self.loop.length, 0)


class Sequential(AnyLoop):
    """One step after the other, for all rows of the parent's tile at once."""

    def __init__(self, parent: frame.Frame, ref: Ref) -> None:
        super().__init__(parent, ref)
        loop = self.loop
        wide = [i for i, x in enumerate(self.shared, loop.own_inputs) if x in parent.wide]
        self._sums = sums = Sums(loop) if parent.tile == 1 else None  # or each row has its own
        blocks = [loop.carries, *(written.width for written in loop.writes)]
        blocks += sums.blocks if sums else [loop.sums]
        program = find_products(sums.body if sums else loop.body, self.keys, self.shelf)
        self.child = frame.Frame(
            self.unit, program, self.keys, self.shelf, parent.tile, parent.lanes, blocks, wide
        )
        (self._body,) = self.child.write()
        self._spare = self.child.allocate(loop.carries)
        if sums:
            sums.lie_in(self.child)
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
        """The function steps(the parent's work)."""
        f, loop, tile = self.unit.function("steps", POINTER), self.loop, self.parent.tile
        (work,) = f.arguments
        own = work.at(self.base * tile)
        arrays = [work.load((self.tables + i) * tile).pointer() for i in range(len(loop.reads))]
        starts, totals = self.child.starts[: len(loop.writes) + 2], work.at(self.totals * tile)
        following, *written, terms = (own.at(start * tile) for start in starts)
        with f.loop(f.index(loop.length)) as steps:
            i = loop.length - 1 - steps.index if loop.reverse else steps.index
            own.store(0, i.cast("sitofp", FLOAT).spread(tile))
            slot = 1 + loop.carries
            for array, x, (width, places, _) in zip(arrays, self.read, loop.reads, strict=True):
                start = (i * places.step + places.start) * width
                if tile == 1 or x in self.parent.wide:
                    _copy(own.at(slot * tile), array.at(start * tile), width, tile)
                elif width:
                    with f.loop(width) as items:
                        item = array.load(start + items.index).spread(tile)
                        own.store((items.index + slot) * tile, item)
                slot += width
            f.call(self._body, own, work.at(self.shelf_slot * tile))
            for row, first, (width, places, _) in zip(
                written, self.arrays.values(), loop.writes, strict=True
            ):
                start = (i * places.step + places.start) * width + first
                _copy(work.at(start * tile), row, width, tile)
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
        return self.unit.finish(f)


def _copy(to: Register, source: Register, count: int, tile: int) -> None:
    """A vector that is read just after its numbers were written one by one has to wait for them."""
    kernels.copy(to, source, count * tile, 1 if tile == 1 and count <= 32 else machine.HOST.lanes)


def for_instruction(parent: frame.Frame, ref: Ref) -> AnyLoop:
    is_parallel = parent.tile == 1 and parent.code[ref][2].is_parallel
    return (Parallel if is_parallel else Sequential)(parent, ref)
