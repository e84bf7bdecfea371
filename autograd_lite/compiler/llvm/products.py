"""Code for matrices: weighted sums as products, and a loop's gradients as outer products."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from ..ir.closing import pruned
from ..ir.products import find_outers
from ..ir.program import Loop, Ref
from ..runtime.memory import LINE
from . import kernels, machine
from .kernels import Grid
from .layout import Layout
from .writer import Function, Register, Unit


def write(layout: Layout, ref: Ref, results: int, inputs: int, f: Function) -> None:
    """Write the product at `ref`, whose results and inputs begin at these slots."""
    (work, shared), tile, (_, operands, product) = f.arguments, layout.tile, layout.code[ref]
    layout.write_moves(ref, f)
    out, given = (Grid(work.at(first * tile), tile) for first in (results, inputs))
    matrix = Grid(shared.at(product.address), product.down, product.across)
    m, n = product.results, len(operands)
    if product.choices:
        kernels.columns(out, matrix, given.start, (m, product.choices, tile))
    elif tile > 1:
        multiply(layout.unit, out, matrix, given, (m, n, tile))
    elif matrix.across == 1:  # with one row, the vectors run along the matrix instead
        layout.unit.call(
            ("matvec", m, n, matrix.down),
            lambda c, a, b: kernels.row_sums(c, Grid(a, matrix.down), (m, n), b),
            *(out.start, matrix.start, given.start),
        )
    else:
        multiply(layout.unit, out, given, Grid(matrix.start, matrix.across), (1, n, m))


def multiply(
    unit: Unit, c: Grid, a: Grid, b: Grid, shape: tuple[int, int, int], add: bool = False
) -> None:
    """Write a call that computes C = A·B, or C += A·B. Products of one shape share their code."""

    def write(*pointers: Register) -> None:
        out, left, right = (g._replace(start=p) for g, p in zip((c, a, b), pointers, strict=True))
        kernels.multiply(out, left, right, shape, add)

    unit.call(("multiply", shape, add, c[1:], a[1:], b[1:]), write, c.start, a.start, b.start)


class Sums:
    """The code that adds up a loop's sums. Those that form a matrix are added as an outer product.

    body        the loop's body, which gives the other sums' terms and each outer product's factors
    blocks      how many outputs each of those groups has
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

    def place_in(self, layout: Layout, starts: Sequence[int]) -> None:
        """Note the loop body's memory layout, in which these blocks start at the last `starts`."""
        self._layout = layout
        self.terms, *self._sides = starts[-len(self.blocks) :]
        # Room for a layer's inputs, transposed.
        widest = max((len(x.right) // x.uses + 2 * LINE for x in self._outers), default=0)
        self._transposed = layout.allocate(widest)

    def clear_padding(self, work: Register, count: Register) -> None:
        """Zero the terms of the rows from `count` on, which only pad the last tile."""
        f, tile, lanes = work.f, self._layout.tile, machine.HOST.lanes
        lefts = zip(self._sides[::2], self.blocks[1::2], strict=True)
        with f.loop(tile // lanes - count // lanes) as vectors:
            offset = (count // lanes + vectors.index) * lanes
            is_real = f.lane_numbers(lanes) < (count - offset).spread(lanes)
            for start, size in dict.fromkeys([(self.terms, len(self.others)), *lefts]):
                for slot, _ in kernels.blocks(f, size, 1):
                    place = work.at(offset + (slot + start) * tile)
                    place.store(0, is_real.choose(place.load(0, lanes), 0.0))

    def write_others(self, totals: Register, terms: Grid, add: bool) -> None:
        """Add up the sums that are in no outer product. `terms` has a row for each."""
        for _, found in groupby(enumerate(self.others), lambda pair: pair[1] - pair[0]):
            (slot, address), *rest = found
            out, size = totals.at(address), 1 + len(rest)
            if terms.down > 1:
                kernels.row_sums(out, terms.at(slot, 0), (size, terms.down), add=add)
            else:  # a vector would have to wait for numbers that were written one by one
                lanes = 1 if len(self.others) <= 32 else machine.HOST.lanes
                (kernels.accumulate if add else kernels.copy)(out, terms.row(slot), size, lanes)

    def write_outers(self, totals: Register, work: Register, add: bool) -> None:
        layout, tile, sides = self._layout, self._layout.tile, iter(self._sides)
        product = partial(multiply, layout.unit)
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
                product(out, Grid(lefts.start, 1, m), Grid(rights.start, n), (m, uses, n), add)
            else:  # an odd number of cache lines a row, so that rows do not evict each other
                transposed = Grid(work.at(self._transposed * tile), (-(-n // LINE) | 1) * LINE)
                for use in range(uses):
                    kernels.transpose(transposed, rights.at(use * n, 0).row, (n, tile))
                    product(out, lefts.at(use * m, 0), transposed, (m, tile, n), add or use > 0)
