"""Arrays in the program's memory, as nodes of the graph.

Three linear operations carry all array code. `Stored.at` gathers an item and `pack` scatter-adds
items into a new array; each is the other's transpose. `Stored.cumsum` is its own, in reverse. A
`Place` that names axes does the gather or the scatter for all their indices at once. So a stride
of 0 is a broadcast in the one direction, and a sum along that axis in the other.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from ...core.operations.operation import Operation
from ...data.nests import Leaf
from ..ir.builder import INDEXED, ZERO
from ..ir.program import Axis, Contents, Cumsum, Pack, Position, Ref
from .tracers import FloatTracer, Recorder, ValueTracer, kind_of, make_tracer


def structural(name: str) -> Operation:
    """Return an operation whose edges have places, where others have local derivatives."""

    def no_rule(*_: object) -> None:
        raise TypeError(f"A compiled {name} has no rule of its own.")

    return Operation(name, no_rule, no_rule, arity=None)


PACK, PART, CUMSUM = map(structural, ("pack", "part", "cumsum"))


class Place(NamedTuple):
    """The position offset + Σ index × stride. An index is an axis, or a computed number."""

    offset: int
    indices: tuple[Ref, ...]
    strides: tuple[int, ...]


class ArrayNode(ValueTracer):
    """A whole array. Its gradient is a `Stored` of the same size."""

    __slots__ = ("size",)
    size: int


class ItemNode(ValueTracer):
    """The item at a `Place`. It, and what is computed from it, has a value for every index."""

    __slots__ = ()


class Stored(NamedTuple):
    """An array in the program's memory. It has a node if its items are `ValueTracer`s."""

    recorder: Recorder
    ref: Ref  # of its address
    rows: int
    width: int
    kind: type = FloatTracer
    node: ArrayNode | None = None

    @staticmethod
    def of(node: ArrayNode) -> Stored:
        return Stored(node.recorder, node.ref, node.size, 1, ValueTracer, node)

    @property
    def size(self) -> int:
        return self.rows * self.width

    def in_rows(self, rows: int) -> Stored:
        return self._replace(rows=rows, width=self.size // rows)

    def at(self, place: int | Place) -> Leaf:
        recorder, ref = self.recorder, self._item(place)
        recorder.count(1)
        if self.node is not None and not recorder.numbers_only:
            kind = ValueTracer if isinstance(place, int) else ItemNode
            return recorder.node(PART, (self.node,), ref, (place,), kind)
        if self.kind in (FloatTracer, ValueTracer):
            return recorder.number(ref)
        return make_tracer(self.kind, recorder, ref)

    def _item(self, place: int | Place) -> Ref:
        builder = self.recorder.builder
        offset, indices, strides = Place(place, (), ()) if isinstance(place, int) else place
        terms = [(index, stride) for index, stride in zip(indices, strides, strict=True) if stride]
        if any(builder.scopes(index) & INDEXED for index, _ in terms):
            indices, strides = zip(*terms, strict=True)
            return builder.add("item", self.ref, *indices, detail=Position(offset, strides))
        kind, operands, detail = builder.code[self.ref]
        if kind == "pack" and not terms:  # the item is known without any memory
            i = bisect_left(detail.places, offset)
            return operands[i] if detail.places[i : i + 1] == (offset,) else ZERO
        steps = [builder.times(index, builder.constant(float(stride))) for index, stride in terms]
        return builder.add("load", self.ref, builder.sum([builder.constant(float(offset)), *steps]))

    def whole(self) -> tuple[Place, Leaf]:
        """Return the place that runs over all items, and the item there."""
        axis = self.recorder.builder.add("axis", detail=Axis(self.size, 0))
        place = Place(0, (axis,), (1,))
        return place, self.at(place)

    def checksum(self) -> Ref:
        """Return the sum of all items, which is finite only if each of them is."""
        builder = self.recorder.builder
        kind, stores, detail = builder.code[self.ref]
        found = [builder.code[store][1] for store in stores] if kind == "array" else []
        # A few stores along one axis can add up their values as they go, with no further pass.
        if not (0 < len(found) <= 4 and detail.mode == "add" and max(map(len, found)) == 2):
            place, item = self._replace(node=None).whole()
            found = [(self.recorder.ref(item), *place.indices)]
        items = [(Place(0, tuple(axes), (0,)), self.recorder.number(x)) for x, *axes in found]
        return self.recorder.ref(pack(self.recorder, items, 1).at(0))

    def cumsum(self, along: Cumsum) -> Stored:
        ref = self.recorder.builder.add("cumsum", self.ref, detail=along)
        return self._replace(ref=ref).with_node(CUMSUM, (self.node,), (along,))

    def with_node(
        self, op: Operation | None, inputs: Sequence[Any], places: Sequence[Any]
    ) -> Stored:
        """Return this array as the result of `op`. It gets a node if a gradient may reach it."""
        if self.kind is not ValueTracer:
            return self
        if self.recorder.numbers_only:
            return self._replace(kind=FloatTracer, node=None)
        node = self.recorder.node(op, inputs, self.ref, places, ArrayNode)  # type: ignore[arg-type]
        node.size = self.size
        return self._replace(node=node)


def pack(
    recorder: Recorder,
    items: Iterable[tuple[int | Place, Leaf]],
    rows: int,
    width: int = 1,
    mode: str = "add",
) -> Stored:
    """Return an array in which each position has the sum, or the "max", of the items for it."""
    builder, size = recorder.builder, rows * width
    fixed, indexed = list[tuple[Any, Leaf]](), list[tuple[Any, Leaf]]()
    for pair in items:
        (fixed if isinstance(pair[0], int) else indexed).append(pair)
    if fixed and indexed:
        return pack(recorder, [pack(recorder, fixed, size).whole(), *indexed], rows, width, mode)
    pairs = indexed or sorted(fixed, key=itemgetter(0))
    places, values = tuple(pair[0] for pair in pairs), [pair[1] for pair in pairs]
    refs = list(map(recorder.ref, values))
    recorder.count(len(values))
    if indexed:
        stores = (
            builder.add("store", ref, *indices, detail=Position(offset, strides))
            for ref, (offset, indices, strides) in zip(refs, places, strict=True)
        )
        ref = builder.add("array", *stores, detail=Contents(size, mode))
    else:
        ref = builder.add("pack", *refs, detail=Pack(size, places))
    return Stored(recorder, ref, rows, width, kind_of(*values)).with_node(PACK, values, places)


def total(recorder: Recorder, item: Leaf, axes: Sequence[Ref]) -> Leaf:
    """Return the sum of an item over all indices of these axes."""
    summed = pack(recorder, [(Place(0, tuple(axes), (0,) * len(axes)), item)], 1)
    return (summed if summed.node is not None else summed._replace(kind=FloatTracer)).at(0)
