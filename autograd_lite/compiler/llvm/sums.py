"""Adding up a loop's terms: the gradients of weights as outer products, and the rest one by one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from ..ir.closing import pruned
from ..ir.outers import find_outers
from ..ir.program import Loop
from ..runtime.memory import LINE
from . import kernels, machine, products
from .kernels import Grid
from .writer import Register

if TYPE_CHECKING:
    from .frame import Frame


class Sums:
    """In place of its terms, the `body` gives the other terms and each outer product's two sides.

    blocks      how many outputs each of those has
    addresses   where among the totals each of the loop's sums goes
    """

    def __init__(self, loop: Loop, addresses: Sequence[int] = ()) -> None:
        first = len(loop.body.outputs) - loop.sums
        found = find_outers(loop.body, loop.body.outputs[first:], addresses)
        self.addresses, self._outers, self.others = found.addresses, found.outers, [*found.others]
        sides = [side for outer in found.outers for side in (outer.left, outer.right)]
        outputs = [*loop.body.outputs[:first], *found.others.values()]
        body = loop.body._replace(outputs=(*outputs, *(ref for side in sides for ref in side)))
        self.body = pruned(body) if sides else body
        self.blocks = [len(found.others), *map(len, sides)]
        self.cost = sum(len(x.left) * len(x.right) // x.uses for x in found.outers)

    def lie_in(self, frame: Frame) -> None:
        """That of the body, whose last blocks are these."""
        self._frame = frame
        self.terms, *self._sides = frame.starts[-len(self.blocks) :]
        # Room for the inputs of a layer, turned on their side.
        widest = max((len(x.right) // x.uses + 2 * LINE for x in self._outers), default=0)
        self._turned = frame.allocate(widest)

    def silence_filler(self, work: Register, count: Register) -> None:
        """The rows that only fill up the tile must add nothing."""
        f, tile, lanes = work.f, self._frame.tile, machine.HOST.lanes
        lefts = zip(self._sides[::2], self.blocks[1::2], strict=True)
        with f.loop(tile // lanes - count // lanes) as vectors:
            offset = (count // lanes + vectors.index) * lanes
            is_real = f.lane_numbers(lanes) < (count - offset).spread(lanes)
            for start, size in dict.fromkeys([(self.terms, len(self.others)), *lefts]):
                for slot, _ in kernels.blocks(f, size, 1):
                    place = work.at(offset + (slot + start) * tile)
                    place.store(0, is_real.choose(place.load(0, lanes), 0.0))

    def write_others(self, totals: Register, terms: Grid, add: bool) -> None:
        """`terms` has a row of numbers to add up for each."""
        for _, found in groupby(enumerate(self.others), lambda pair: pair[1] - pair[0]):
            (slot, address), *rest = found
            out, size = totals.at(address), 1 + len(rest)
            if terms.down > 1:
                kernels.row_sums(out, terms.at(slot, 0), (size, terms.down), add=add)
            else:  # a vector would have to wait for numbers that were written one by one
                lanes = 1 if len(self.others) <= 32 else machine.HOST.lanes
                (kernels.accumulate if add else kernels.copy)(out, terms.row(slot), size, lanes)

    def write_outers(self, totals: Register, work: Register, add: bool) -> None:
        frame, tile, sides = self._frame, self._frame.tile, iter(self._sides)
        multiply = partial(products.multiply, frame.unit, frame.team, work)
        for address, down, left, right, uses, choices in self._outers:
            m, n, out = len(left) // uses, len(right) // uses, Grid(totals.at(address), down)
            lefts, rights = (Grid(work.at(next(sides) * tile), tile) for _ in range(2))
            if choices:
                for row, _ in kernels.blocks(work.f, 0 if add else m, 1):
                    kernels.clear(out.row(row), choices)
                for use in range(uses):
                    shape = m, choices, tile
                    kernels.columns(lefts.at(use * m, 0), out, rights.row(use), shape, back=True)
            elif tile == 1:
                multiply(out, Grid(lefts.start, 1, m), Grid(rights.start, n), (m, uses, n), add)
            else:  # an odd number of cache lines a row, so that rows do not evict each other
                turned = Grid(work.at(self._turned * tile), (-(-n // LINE) | 1) * LINE)
                for use in range(uses):
                    kernels.transpose(turned, rights.at(use * n, 0).row, (n, tile))
                    multiply(out, lefts.at(use * m, 0), turned, (m, tile, n), add or use > 0)
