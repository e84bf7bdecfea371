"""Ordering and placing boxes that stand in columns, with ties from each column to the next."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

# Whether each goes forward, and a place for all loose leaves: below or above the rest.
SWEEPS = [*[(False, None), (True, None)] * 3, (True, 2.0), (False, None), (True, -1.0)]
GAP = 14  # between two boxes of a column


@dataclass(eq=False)
class Item:
    """A box, or the point where a wire crosses a column. It reaches `up` and `down` from `y`."""

    width: float = 0
    up: float = 0
    down: float = 0
    order: tuple[object, int] | None = None  # a family, whose members keep their order
    loose: bool = False  # it only feeds one box, and gives way to whatever else does
    ins: list[Tie] = field(default_factory=list)
    outs: list[Tie] = field(default_factory=list)
    y: float = 0
    place: float = 0  # in its column, from 0 to 1


@dataclass(eq=False)
class Tie:
    """It leaves and lands at these distances from its ends' `y`."""

    tail: Item
    head: Item
    leaves: float = 0
    lands: float = 0
    is_level: bool = False  # its ends should stand level, though it must then bend

    @property
    def drop(self) -> float:
        """How far below its head its tail should stand."""
        return 0 if self.is_level else self.lands - self.leaves


Columns = Sequence[list[Item]]


def height(column: list[Item]) -> float:
    return sum(item.up + item.down + GAP for item in column)


def untangle(columns: Columns) -> None:
    """Sort each column by where its neighbours are, and keep the order with fewest crossings."""
    for column in columns:
        _settle(column)
    best, fewest = [column.copy() for column in columns], _crossings(columns)
    for forward, leaves in SWEEPS:
        if not fewest:
            break
        for column in columns if forward else reversed(columns):
            column.sort(key=partial(_centre, forward=forward, leaves=leaves))
            _settle(column)
        if (crossings := _crossings(columns)) < fewest:
            best, fewest = [column.copy() for column in columns], crossings
    for column, order in zip(columns, best, strict=True):
        column[:] = order
        _settle(column)


def _centre(item: Item, forward: bool, leaves: float | None) -> float:
    if leaves is not None and item.loose and not item.ins:
        return leaves
    if item.ins and (forward or not item.outs):
        return sum(_at(tie.tail, tie.leaves) for tie in item.ins) / len(item.ins)
    if item.outs:
        return sum(_at(tie.head, tie.lands) for tie in item.outs) / len(item.outs)
    return item.place


def _at(item: Item, offset: float) -> float:
    return item.place + offset * 1e-7


def _settle(column: list[Item]) -> None:
    """Put each family in its order, within the places that its members hold."""
    families: dict[object, list[int]] = {}
    for i, item in enumerate(column):
        if item.order:
            families.setdefault(item.order[0], []).append(i)
    for places in families.values():
        members = sorted((column[i] for i in places), key=lambda item: (item.order or "00")[1])
        for i, member in zip(places, members, strict=True):
            column[i] = member
    for i, item in enumerate(column):
        item.place = (i + 0.5) / len(column)


def _crossings(columns: Columns) -> int:
    count = 0
    for column in columns:
        ties = ((_at(t.tail, t.leaves), _at(t.head, t.lands)) for x in column for t in x.outs)
        landed: list[float] = []
        for _, lands in sorted(ties):
            place = bisect.bisect(landed, lands)
            count += len(landed) - place
            landed.insert(place, lands)
    return count


def straighten(columns: Columns, squeezed: bool) -> set[int]:
    """Set each item's `y`, and give the bare columns: wires only cross those, with no bend.

    If `squeezed`, wires rather bend than let the whole grow taller than its tallest column.
    """
    bare = {
        number
        for number, column in enumerate(columns)
        if all(not item.width and len(item.ins) == len(item.outs) == 1 for item in column)
    }
    bypasses = [(item, _bypass(item)) for number in sorted(bare) for item in columns[number]]
    full = [column for number, column in enumerate(columns) if number not in bare]
    _balance(full, max(map(height, columns)) / 2 if squeezed else math.inf)
    for item, tie in bypasses:
        item.y = tie.tail.y + tie.leaves
        tie.tail.outs[tie.tail.outs.index(tie)] = item.ins[0]
        tie.head.ins[tie.head.ins.index(tie)] = item.outs[0]
    return bare


def _bypass(item: Item) -> Tie:
    before, after = item.ins[0], item.outs[0]
    tie = Tie(before.tail, after.head, before.leaves, after.lands, after.is_level)
    tie.tail.outs[tie.tail.outs.index(before)] = tie
    tie.head.ins[tie.head.ins.index(after)] = tie
    return tie


def _balance(columns: Columns, reach: float) -> None:
    """Spread from the end, centre from the start, then fit in the loose items."""
    for column in reversed(columns):
        _place(column, [_facing_outs(item) for item in column], reach)
    for column in columns:
        _place(column, [_facing_ins(item) for item in column], reach)
    for column in reversed(columns):
        _place(
            column, [_facing_outs(x) if x.loose or not x.ins else (x.y, 1e6) for x in column], reach
        )


def _facing_outs(item: Item) -> tuple[float, float]:
    """Where an item wants to be, and how much."""
    wishes = [tie.head.y + tie.drop for tie in item.outs] or [item.y]
    return sum(wishes) / len(wishes), 1 if item.loose else 100


def _facing_ins(item: Item) -> tuple[float, float]:
    ties = [tie for tie in item.ins if not tie.tail.loose]
    if not ties:
        return item.y, 1e-4 if item.loose else 1
    wishes = [tie.tail.y - tie.drop for tie in ties]
    return sum(wishes) / len(wishes), 1


def _place(column: list[Item], wishes: list[tuple[float, float]], reach: float) -> None:
    """As near to the wishes as room allows: neighbours that collide move as one, to their mean."""
    offsets, bottom = [], 0.0
    pools: list[tuple[float, float, int]] = []  # where its first could be, its weight, its size
    for item, (wish, weight) in zip(column, wishes, strict=True):
        offsets.append(bottom + item.up)
        bottom = offsets[-1] + item.down + GAP
        start, size = wish - offsets[-1], 1
        while pools and pools[-1][0] > start:
            other, heavy, more = pools.pop()
            start = (other * heavy + start * weight) / (heavy + weight)
            weight, size = weight + heavy, size + more
        pools.append((start, weight, size))
    starts = (start for start, _, size in pools for _ in range(size))
    for item, offset, start in zip(column, offsets, starts, strict=True):
        item.y = max(-reach, min(start, reach - bottom)) + offset
