"""The loops: matrix products, sums and transposition. Every size is known when they are written."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from . import machine
from .writer import FLOAT, INT, Function, Index, Register, Unit

UNROLLED = 32  # moves that are written out
RUN = 16  # neighbours that are copied as one piece


class Grid(NamedTuple):
    """A matrix in memory, whose item (i, j) is at start[i·down + j·across]."""

    start: Register
    down: int
    across: int = 1

    def row(self, i: Index) -> Register:
        return self.start.at(i * self.down)

    def at(self, i: Index, j: Index) -> "Grid":
        return self._replace(start=self.row(i).at(j * self.across))


def blocks(f: Function, total: int, size: int) -> Iterator[tuple[Index, int]]:
    """Yield a block's start and size: once inside a loop over whole blocks, then for the rest."""
    whole, rest = divmod(total, size)
    if whole:
        with f.loop(whole) as loop:
            yield loop.index * size, size
    if rest:
        yield whole * size, rest


def _vectors(count: int) -> list[tuple[int, int]]:
    """Return the offset and the lanes of each vector that it takes to hold `count` floats."""
    lanes = machine.HOST.lanes
    return [(offset, min(lanes, count - offset)) for offset in range(0, count, lanes)]


def _even(total: int, most: int) -> int:
    """Return a block size, up to `most`, that leaves no small last block."""
    return -(-total // -(-total // most))


def multiply(c: Grid, a: Grid, b: Grid, shape: tuple[int, int, int], add: bool = False) -> None:
    """C = A·B, or C += A·B. The shape is (rows, terms, columns), and rows of B and C are dense.

    A tile of C stays in registers while each term adds a number of A times a vector of B.
    """
    f, (rows, terms, columns), host = c.start.f, shape, machine.HOST
    wide = _even(len(_vectors(columns)), host.registers // 8)
    tall = _even(rows, min(12, (host.registers - 2) // wide - 1))
    for column, width in blocks(f, columns, wide * host.lanes):
        vectors = _vectors(width)
        for row, height in blocks(f, rows, tall):
            left, right, out = a.at(row, 0), b.at(0, column), c.at(row, column)
            tile = [
                (i * c.down + offset, lanes) for i in range(height) for offset, lanes in vectors
            ]
            first = [out.start.load(*p) if add else f.constant(0.0, FLOAT, p[1]) for p in tile]
            with f.loop(terms, first) as loop:
                numbers, line = left.at(0, loop.index).start, right.row(loop.index)
                loaded, sums = [line.load(*vector) for vector in vectors], iter(loop.values)
                loop.values = [
                    number.spread(vector.lanes).times_plus(vector, next(sums))
                    for number in (numbers.load(i * a.down) for i in range(height))
                    for vector in loaded
                ]
            for (offset, _), value in zip(tile, loop.values, strict=True):
                out.start.store(offset, value)


def columns(
    out: Grid, a: Grid, choices: Register, shape: tuple[int, int, int], back: bool = False
) -> None:
    """out[i, j] = A[i, choices[j]], or 0 if A has no such column. `back` adds out to A instead."""
    f, (rows, width, count) = choices.f, shape
    with f.loop(count) as each:
        choice = choices.load(each.index)
        exists = (choice >= 0) & (choice < width) & (choice.intrinsic("floor") == choice)
        column = a.at(0, exists.choose(choice, 0).whole())
        with f.loop(rows) as row:
            item, own = column.row(row.index), out.at(row.index, each.index).start
            if back:
                item.store(0, item.load() + exists.choose(own.load(), 0))
            else:
                own.store(0, exists.choose(item.load(), 0))


def row_sums(
    out: Register, a: Grid, shape: tuple[int, int], times: Register | None = None, add: bool = False
) -> None:
    """out[i] = Σₖ A[i, k], each term times `times[k]` if that is given. Rows of A are dense."""
    f, (rows, terms), lanes = out.f, shape, machine.HOST.lanes
    for row, height in blocks(f, rows, lanes):
        block = a.at(row, 0)

        def added(
            sums: list[Register], k: Index, width: int, block: Grid = block
        ) -> list[Register]:
            items = [_padded(block.row(i).load(k, width)) for i in range(len(sums))]
            if times is None:
                return [total + item for total, item in zip(sums, items, strict=True)]
            factor = _padded(times.load(k, width))
            return [item.times_plus(factor, total) for total, item in zip(sums, items, strict=True)]

        sums = [f.constant(0.0, FLOAT, lanes)] * height
        if terms >= lanes:
            with f.loop(terms // lanes, sums) as loop:
                loop.values = added(loop.values, loop.index * lanes, lanes)
            sums = loop.values
        if terms % lanes:
            sums = added(sums, terms - terms % lanes, terms % lanes)
        totals = _totals(sums).pick(range(height))
        out.store(row, totals + out.load(row, height) if add else totals)


def _padded(vector: Register) -> Register:
    """Return a whole vector, with zeros in the lanes that this one lacks."""
    lanes = machine.HOST.lanes
    if vector.lanes == lanes:
        return vector
    whole = vector.pick([min(i, vector.lanes - 1) for i in range(lanes)])
    return whole.pick([i if i < vector.lanes else lanes for i in range(lanes)], whole.like(0.0))


def _totals(vectors: list[Register]) -> Register:
    """Return a vector whose lane i is the sum of vector i."""
    lanes = vectors[0].lanes
    evens, odds = range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [a.pick(evens, b) + a.pick(odds, b) for a, b in pairs]
    return vectors[0]


def transpose(to: Grid, row_at: Callable[[Index], Register], shape: tuple[int, int]) -> None:
    """to[j, i] = row_at(i)[j], two columns at a time.

    Pairs are loaded straight to their places, since moving a number far within a vector is slow.
    """
    f, (rows, columns), lanes = to.start.f, shape, machine.HOST.lanes
    for row, height in blocks(f, rows, lanes):
        sources = [row_at(row + i) for i in range(height)]
        sources += sources[:1] * (lanes - height)
        for column, count in blocks(f, columns, lanes):
            out = to.at(column, row)
            for j in range(0, count, 2):
                width = min(2, count - j)
                pairs = [source.load(column + j, width).pick([0, width - 1]) for source in sources]
                even, odd = joined(pairs[::2]), joined(pairs[1::2])
                for k in range(width):
                    places = [i - i % 2 + k + i % 2 * lanes for i in range(height)]
                    out.row(j + k).store(
                        0, even.pick(places, odd) if height > 1 else even.pick([k])
                    )


def joined(vectors: list[Register]) -> Register:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [a.pick(range(2 * a.lanes), b) for a, b in pairs]
    return vectors[0]


def dot_by_table(lanes: int, work: Register, table: Register, count: Register) -> Register:
    """Return Σ a·b for the pairs that a table points to, rounded as the written-out sum is."""

    def term(i: Index) -> Register:
        places = table.load(i, element=INT)
        product: Register = work.load(places >> 32, lanes) * work.load(places & 0xFFFFFFFF, lanes)
        return product

    with work.f.loop(count - 1, [term(0)]) as loop:
        loop.values = [loop.values[0] + term(loop.index + 1)]
    return loop.values[0]


def load_rows(slots: Register, rows: int, row_at: Callable[[Index], Register], width: int) -> None:
    """Fill `width` slots with a tile of rows from a table."""
    if rows == 1:
        copy(slots, row_at(0), width)
    elif width < max(2, machine.HOST.lanes // 2):
        with slots.f.loop(rows) as loop:
            row = row_at(loop.index)
            for j in range(width):
                slots.at(loop.index).store(j * rows, row.load(j))
    else:
        transpose(Grid(slots, rows), row_at, (rows, width))


def pieces(f: Function, count: int, lanes: int | None = None) -> Iterator[tuple[Index, int]]:
    """Yield the start and the lanes of each vector in `count` floats. A few need no loop."""
    lanes = lanes or machine.HOST.lanes
    if count > UNROLLED * lanes:
        return blocks(f, count, lanes)
    return ((start, min(lanes, count - start)) for start in range(0, count, lanes))


def copy(to: Register, source: Register, count: int, lanes: int | None = None) -> None:
    for start, width in pieces(to.f, count, lanes):
        to.store(start, source.load(start, width))


def accumulate(to: Register, source: Register, count: int, lanes: int | None = None) -> None:
    for start, width in pieces(to.f, count, lanes):
        to.store(start, to.load(start, width) + source.load(start, width))


def fold(to: Grid, source: Grid, rows: int) -> None:
    """Add all the vectors in each row of the source to the one vector in that row of `to`."""
    lanes = to.down
    for row, _ in blocks(to.start.f, rows, 1):
        sums = [source.row(row).load(k, lanes) for k in range(0, source.down, lanes)]
        while len(sums) > 1:
            sums = [*sums[2:], sums[0] + sums[1]]
        to.row(row).store(0, to.row(row).load(0, lanes) + sums[0])


def clear(to: Register, count: int, number: float = 0.0) -> None:
    for start, width in pieces(to.f, count):
        to.store(start, to.f.constant(number, FLOAT, width))


def cumsum(shape: tuple[int, int, int], reverse: bool, to: Register, source: Register) -> None:
    """Write the running sums along the middle axis of an array of this shape."""
    f, (before, length, after) = to.f, shape
    with f.loop(before) as outer:
        for start, width in blocks(f, after, machine.HOST.lanes):
            first = outer.index * (length * after) + start
            with f.loop(length, [f.constant(-0.0, FLOAT, width)]) as loop:
                place = (length - 1 - loop.index if reverse else loop.index) * after + first
                loop.values = [loop.values[0] + source.load(place, width)]
                to.store(place, loop.values[0])


def move(
    unit: Unit, to: Register, source: Register, pairs: list[tuple[int, int]], tile: int
) -> None:
    """Copy slots, each given as (where to, where from)."""
    if len(pairs) <= UNROLLED:
        for place, origin in pairs:
            to.store(place * tile, source.load(origin * tile, tile))
        return
    starts: dict[int, list[tuple[int, int]]] = {RUN: [], 1: []}  # by the slots copied at once
    for _, found in groupby(enumerate(pairs), lambda x: (x[1][0] - x[0], x[1][1] - x[0])):
        run = [pair for _, pair in found]
        whole = len(run) - len(run) % RUN
        starts[RUN] += run[:whole:RUN]
        starts[1] += run[whole:]
    for count, some in starts.items():
        if some:
            table = unit.asset(to.f, np.array(some, np.int64) * tile)
            with to.f.loop(len(some)) as loop:
                target, start = (table.load(loop.index * 2 + i, element=INT) for i in range(2))
                copy(to.at(target), source.at(start), count * tile)
