"""Code for a loop nest: the loops over the axes of some arrays, with vectors along the innermost.

A nest is a function nest(table, first, last). The table points to its operands, and the function
runs those turns of its outermost loop, so that threads can share a long one. In a tile of several
rows, the rows are one more axis.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from ..ir.nests import is_one_to_one, is_product
from ..ir.program import NEUTRAL, Program, Ref
from ..runtime.executable import Total
from . import instructions, kernels, machine
from .frame import MOST_INLINED, Frame
from .kernels import Grid
from .writer import FLOAT, Function, Index, Register, Unit

ROW = -1  # the axis along the rows of a tile
BLOCK = 256  # indices in one turn of a matrix product's outermost loop
MOST_DOUBLED = 400  # instructions; a shorter body takes two vectors at once, to hide latency


class Access(NamedTuple):
    """Where an instruction reads or writes: at offset + Σ index × stride from an operand."""

    operand: Ref
    offset: int
    strides: tuple[tuple[Ref, int], ...]  # by index: an axis, or a computed number

    def stride(self, index: Ref) -> int:
        return sum(stride for own, stride in self.strides if own == index)


class Loops(NamedTuple):
    """All that a nest's code depends on. Nests that agree in this share one function."""

    body: Program
    accesses: tuple[tuple[Ref, Access], ...]  # of each single number, item and store
    lengths: tuple[tuple[Ref, int], ...]  # of each axis


class NestCode:
    """A nest instruction in a frame.

    table    where in the work array its table lies
    turns    of its outermost loop
    totals   the arrays that several turns may write to
    """

    def __init__(self, parent: Frame, ref: Ref) -> None:
        self._parent = parent
        self.results: list[int] = []
        self.arrays: dict[int, int] = {}
        _, self._operands, nest = parent.code[ref]
        self._body: Program = nest.body
        self.cost: int = nest.cost()
        first = parent.allocate(-(-len(self._operands) // parent.tile)) * parent.tile
        self.table = slice(first, first + len(self._operands))

    def plan(self) -> None:
        parent, code, tile = self._parent, self._body.code, self._parent.tile
        accesses: dict[Ref, Access] = {}
        self._offsets: dict[Ref, int] = {}  # for each operand that is an array: of its first access
        for ref, (kind, operands, where) in enumerate(code):
            if kind in ("item", "store"):
                array, indices = operands[0], operands[1 + (kind == "store") :]
                scale = tile if self._operands[array] in parent.wide else 1
                strides = [(x, scale * s) for x, s in zip(indices, where.strides, strict=True)]
                offset = scale * where.offset
                offset -= self._offsets.setdefault(array, offset)
                accesses[ref] = Access(array, offset, (*strides, *[(ROW, 1)] * (scale > 1)))
        for i, x in enumerate(self._operands):
            if x not in parent.arrays and not parent.is_constant(x):
                parent.slot(x)
            if i not in self._offsets:
                accesses[i] = Access(i, 0, ((ROW, 1),) * (tile > 1 and not parent.is_constant(x)))
        lengths = {ref: x[2].length for ref, x in enumerate(code) if x[0] == "axis"}
        if tile > 1 or not lengths:
            lengths[ROW] = tile
        # The accesses now say where, so two nests that differ only in their offsets are equal.
        plain = [
            (k, xs, x.mode if k == "store" else None if k == "item" else x) for k, xs, x in code
        ]
        body = self._body._replace(code=tuple(plain))
        self._loops = Loops(body, tuple(accesses.items()), tuple(lengths.items()))
        self._writer = _Product.of(self._loops, code) or _Elementwise(self._loops, parent.unit)
        self.turns = self._writer.turns
        self.totals = list(self._totals(accesses, lengths))

    def _totals(self, accesses: dict[Ref, Access], lengths: dict[Ref, int]) -> Iterator[Total]:
        stores = self._body.outputs
        targets = [accesses[ref].operand for ref in stores]
        for target, ref in dict(zip(targets, stores, strict=True)).items():
            strides, mode = (
                {x: s for x, s in accesses[ref].strides if s},
                self._body.code[ref][2].mode,
            )
            is_apart = (
                targets.count(target) == 1
                and self._writer.outermost in strides
                and strides.keys() <= lengths.keys()
                and is_one_to_one([lengths[x] for x in strides], list(strides.values()))
            )
            if mode != "set" and not is_apart:
                parent, buffer = self._parent, self._operands[target]
                first, size = parent.arrays[buffer], parent.code[buffer][2].size
                yield Total(target, self._offsets[target], first, size, mode)

    def write_start(self, f: Function) -> None:
        """Write the code that fills the table."""
        parent, (work, constants) = self._parent, f.arguments
        for i, x in enumerate(self._operands):
            if i in self._offsets:
                pointer = parent.array(f, x).at(self._offsets[i])
            elif parent.is_constant(x):
                pointer = constants.at(parent.address(x))
            else:
                pointer = work.at(parent.slots[x] * parent.tile)
            work.store(self.table.start + i, pointer)
        self.name = parent.unit.shared(("nest", self._loops), self._write, work, *[f.index(0)] * 2)

    def write_whole(self, f: Function) -> None:
        self.write_start(f)
        f.call(self.name, f.arguments[0].at(self.table.start), 0, self.turns)

    def _write(self, table: Register, first: Register, last: Register) -> None:
        pointers = [table.load(i, element=table.element) for i in range(len(self._operands))]
        self._writer.write(pointers, first, last)


class _Product(NamedTuple):
    """A nest that is C += A·B, for each index of any further axes."""

    accesses: tuple[Access, Access, Access]  # of C, A and B
    axes: tuple[Ref | None, Ref, Ref | None]  # along the rows, the terms and the columns
    lengths: dict[Ref, int]

    @staticmethod
    def of(loops: Loops, code: Sequence[tuple[str, tuple[Ref, ...], object]]) -> "_Product | None":
        """Return the product that these loops compute, if its vectors can be dense."""
        accesses, lengths = dict(loops.accesses), dict(loops.lengths)
        (store, *others), body = loops.body.outputs, loops.body.code
        _, value, *indices = body[store][1]
        if others or body[store][2] != "add" or not is_product(code, value, indices):
            return None
        c, factors = accesses[store], [accesses[x] for x in body[value][1]]

        def axes(*strides: bool | int) -> Iterator[Ref]:
            """Yield the axes with these strides in C, A and B. True stands for any but 0."""
            for axis in sorted(lengths, key=lengths.__getitem__, reverse=True):
                found = (x.stride(axis) for x in (c, a, b))
                if all(
                    s != 0 if w is True else s == w for s, w in zip(found, strides, strict=True)
                ):
                    yield axis

        for a, b in (factors, factors[::-1]):
            for columns in axes(1, 0, 1):
                for terms in axes(0, True, True):
                    rows = next(axes(True, True, 0), None)
                    return _Product((c, a, b), (rows, terms, columns), lengths)
        for a, b in (factors, factors[::-1]):  # a matrix times a vector
            for rows in axes(1, True, 0):
                for terms in axes(0, 1, 1):
                    return _Product((c, a, b), (rows, terms, None), lengths)
        return None

    @property
    def outermost(self) -> Ref:
        return max((x for x in self.axes if x is not None), key=self.lengths.__getitem__)

    @property
    def turns(self) -> int:
        return -(-self.lengths[self.outermost] // BLOCK)

    def write(self, pointers: Sequence[Register], first: Register, last: Register) -> None:
        f, (whole, rest) = first.f, divmod(self.lengths[self.outermost], BLOCK)
        with ExitStack() as stack:
            turn = first + stack.enter_context(f.loop(last - first)).index
            indices = {self.outermost: turn * BLOCK}
            for axis, length in self.lengths.items():
                if axis not in self.axes:
                    indices[axis] = stack.enter_context(f.loop(length)).index
            starts = [
                pointers[x.operand].at(sum((i * x.stride(k) for k, i in indices.items()), x.offset))
                for x in self.accesses
            ]
            if whole:
                with f.when(turn < whole):
                    self._block(starts, BLOCK)
            if rest:
                with f.when(turn == whole):
                    self._block(starts, rest)

    def _block(self, starts: Sequence[Register], length: int) -> None:
        (rows, terms, columns), (c, a, b) = self.axes, self.accesses
        lengths = self.lengths | {self.outermost: length}
        m, k, n = (1 if axis is None else lengths[axis] for axis in self.axes)
        left = Grid(starts[1], 0 if rows is None else a.stride(rows), a.stride(terms))
        if columns is None:
            kernels.row_sums(starts[0], left, (m, k), starts[2], add=True)
            return
        out = Grid(starts[0], 0 if rows is None else c.stride(rows))
        right = Grid(starts[2], b.stride(terms))
        for start, count in kernels.blocks(out.start.f, k, BLOCK):  # so that B stays in the cache
            kernels.multiply(out, left.at(0, start), right.at(start, 0), (m, count, n), add=True)


class _Elementwise:
    """Any nest. Each instruction stands in the outermost loop that has all its indices.

    The last vector overlaps the one before it, so no code is needed for a remainder.
    """

    def __init__(self, loops: Loops, unit: Unit) -> None:
        self._code, self._stores = loops.body.code, loops.body.outputs
        self._accesses, self._lengths = dict(loops.accesses), dict(loops.lengths)
        calls = sum(instructions.is_call(kind) for kind, _, _ in self._code)
        self._library = unit if calls > MOST_INLINED else None
        self._inner = ROW if ROW in self._lengths else min(self._lengths, key=self._cost)
        self._lanes = self._width(self._inner)
        outer = sorted(self._lengths.keys() - {self._inner}, key=self._spacing, reverse=True)
        self._order = [*outer, self._inner]
        self._turns = self._lengths | {self._inner: -(-self._lengths[self._inner] // self._lanes)}
        self.outermost = self._order[0]
        self.turns = self._turns[self.outermost]

    def _width(self, axis: Ref) -> int:
        length = self._lengths[axis]
        is_doubled = len(self._code) <= MOST_DOUBLED and (length >= BLOCK or axis == ROW)
        return min(machine.HOST.lanes * (1 + is_doubled), 1 << length.bit_length() - 1)

    def _spacing(self, axis: Ref) -> int:
        return sum(abs(access.stride(axis)) for access in self._accesses.values())

    def _cost(self, axis: Ref) -> float:
        """Estimate the cycles for each item if the vectors run along this axis."""
        width, length = self._width(axis), self._lengths[axis]
        scattered = sum(abs(access.stride(axis)) > 1 for access in self._accesses.values())
        vector = len(self._code) * max(1, width // machine.HOST.lanes) + 3 * width * scattered
        return (-(-length // width) * vector + 10 * len(self._stores)) / length

    def write(self, pointers: Sequence[Register], first: Register, last: Register) -> None:
        f, code = first.f, self._code
        self._f, self._pointers = f, pointers
        self._indices: dict[Ref, Index] = {}  # of each axis: for the innermost, that of lane 0
        self._values: dict[Ref, Register] = {}
        self._depths = depths = {axis: depth for depth, axis in enumerate(self._order, 1)}
        for ref, (_, operands, _) in enumerate(code):
            if ref in self._accesses:
                operands = tuple(index for index, stride in self._accesses[ref].strides if stride)
            depths.setdefault(ref, max((depths[x] for x in operands), default=0))

        def loop(depth: int, carried: Sequence[Register] = ()) -> tuple[ExitStack, Index]:
            stack, count = ExitStack(), self._turns[self._order[depth]]
            self._turn = stack.enter_context(f.loop(count if depth else last - first, carried))
            return stack, self._turn.index if depth else first + self._turn.index

        with ExitStack() as stack:
            for depth, axis in enumerate(self._order[:-1]):
                self._compute(depth)
                inner, self._indices[axis] = loop(depth)
                stack.enter_context(inner)
            self._compute(depth := len(self._order) - 1)
            # What goes to the same place in every turn of the innermost loop stays in a register.
            sums = [x for x in self._stores if depths[x] <= depth and code[x][2] != "set"]
            neutral = [f.constant(NEUTRAL[code[x][2]], FLOAT, self._lanes) for x in sums]
            inner, turn = loop(depth, neutral)
            with inner:
                totals = dict(zip(sums, self._turn.values, strict=True))
                self._vector(turn, totals)
                self._turn.values = list(totals.values())
            for ref, total in totals.items():
                while total.lanes > 1:
                    half = total.lanes // 2
                    halves = total.pick(range(half)), total.pick(range(half, 2 * half))
                    total = _combined(code[ref][2], *halves)
                self._store(ref, total)

    def _vector(self, turn: Index, totals: dict[Ref, Register]) -> None:
        """Write one turn of the innermost loop."""
        f, lanes, length = self._f, self._lanes, self._lengths[self._inner]
        start, is_new = f.index(turn * lanes), None
        if length % lanes:
            wanted, start = start, (start > length - lanes).choose(f.index(length - lanes), start)
            is_new = f.lane_numbers(lanes) >= (wanted - start).spread(lanes)
        self._indices[self._inner] = start
        self._compute(len(self._order))
        for ref in self._stores:
            mode, value = self._code[ref][2], self._value(self._code[ref][1][1], lanes)
            value = instructions.number(value)
            if is_new is not None and mode == "add":
                value = is_new.choose(value, 0.0)
            if ref in totals:
                totals[ref] = _combined(mode, totals[ref], value)
            else:
                self._store(ref, value)

    def _compute(self, depth: int) -> None:
        """Write the instructions that belong inside so many loops."""
        f, lanes = self._f, self._lanes if depth == len(self._order) else 1
        for ref, (kind, operands, _) in enumerate(self._code):
            if self._depths[ref] != depth or kind in ("constant", "store"):
                continue
            if kind == "axis":
                index = f.index(self._indices[ref]).spread(lanes)
                index = index + f.lane_numbers(lanes) if lanes > 1 else index
                self._values[ref] = index.cast("sitofp", FLOAT)
            elif ref in self._accesses:
                self._values[ref] = self._load(ref, lanes)
            elif kind != "input":
                given = [self._value(x, lanes) for x in operands]
                self._values[ref] = instructions.write(kind, given, self._library)

    def _value(self, ref: Ref, lanes: int) -> Register:
        if self._code[ref][0] == "constant":
            return self._f.constant(float.fromhex(self._code[ref][2]), FLOAT, lanes)
        value = self._values[ref]
        return value if value.lanes == lanes else value.spread(lanes)

    def _places(self, ref: Ref, lanes: int) -> tuple[Register, list[Index] | int]:
        """Return a pointer, and each lane's distance from it, or ±1 if they are neighbours."""
        access, position, computed = self._accesses[ref], 0, None
        for index, stride in access.strides:
            if not stride:
                continue
            if index in self._lengths:
                position = self._indices[index] * stride + position
                continue
            number = instructions.number(self._value(index, self._lanes_of(index))).whole() * stride
            if number.lanes == 1:
                position = number + position
            else:
                computed = number if computed is None else computed + number
        pointer = self._pointers[access.operand].at(position).at(access.offset)
        step = access.stride(self._inner) if lanes > 1 else 1
        if computed is not None:
            return pointer, [computed.pick([lane]) + lane * step for lane in range(lanes)]
        return pointer, step if abs(step) == 1 else [lane * step for lane in range(lanes)]

    def _lanes_of(self, ref: Ref) -> int:
        return self._lanes if self._depths[ref] == len(self._order) else 1

    def _load(self, ref: Ref, lanes: int) -> Register:
        pointer, places = self._places(ref, lanes)
        if isinstance(places, int):
            vector = pointer.load(0 if places > 0 else 1 - lanes, lanes)
            return vector if places > 0 else vector.pick(range(lanes)[::-1])
        vector = pointer.load(places[0]).spread(lanes)
        for lane, place in enumerate(places[1:], 1):
            vector = vector.with_lane(lane, pointer.load(place))
        return vector

    def _store(self, ref: Ref, value: Register) -> None:
        (pointer, places), lanes = self._places(ref, value.lanes), value.lanes
        write = partial(_combine_into, self._code[ref][2], pointer)
        if places == 1:
            write(0, value)
        elif isinstance(places, int):
            write(1 - lanes, value.pick(range(lanes)[::-1]))
        else:
            for lane, place in enumerate(places):
                write(place, value.pick([lane]))


def _combined(mode: str, old: Register, new: Register) -> Register:
    """As in NumPy, the maximum of a NaN and anything is NaN."""
    return old + new if mode == "add" else ((new > old) | (new != new)).choose(new, old)  # type: ignore[no-any-return]


def _combine_into(mode: str, pointer: Register, place: Index, value: Register) -> None:
    if mode != "set":
        value = _combined(mode, pointer.load(place, value.lanes), value)
    pointer.store(place, value)
