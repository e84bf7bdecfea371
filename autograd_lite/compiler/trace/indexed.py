"""The contents of a lazy array: immutable, and written in index notation.

A long axis is one symbolic index, and a short one is written out. So a 100,000 × 3 array is three
scalar expressions in the index i. Elementwise functions run once on those, and the ordinary scalar
rules differentiate them. Everything else is a gather from memory or a scatter-add into it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

import numpy as np

from ...arrays.floats import as_floats
from ...arrays.lazy import MOST_UNROLLED, SMALL, CannotLoop, Function, Window, long_axes
from ...arrays.value_array import (
    Array,
    ArrayLike,
    ValueArray,
    as_mask,
    bare,
    holds_operands,
    objects,
    symbolic,
    type_of,
)
from ...core import rules
from ...core.operations import special
from ...core.support import mode
from ...core.value import Value
from ...data.nests import Leaf
from ..ir.builder import ZERO
from ..ir.program import Axis, Cumsum, Ref
from ..progress import users_line
from .guards import Uncompilable, Untraceable
from .loops import Carried, Outputs, TracedLoop, run_loop
from .stored import ArrayNode, Place, Stored, pack, total
from .tracers import (
    EXACT,
    BoolTracer,
    FloatTracer,
    IntTracer,
    NumpyBoolTracer,
    Recorder,
    ValueTracer,
    make_tracer,
)

DEEPEST = 48  # functions applied one after the other; then the result is stored, to bound a nest
RECOMPUTED = 3  # so few are computed again where they are used, even once their result is stored
BY_DTYPE = {"b": NumpyBoolTracer, "i": IntTracer, "u": IntTracer, "f": FloatTracer}
_TRACERS = {bool: NumpyBoolTracer, int: IntTracer, float: FloatTracer}
Shape = tuple[int, ...]
Axes = tuple[Ref | None, ...]  # the index of each long axis, and None for each short one


def floats_of(array: Array) -> Array:
    """Return an array of real numbers in the form in which machine code reads it."""
    is_integer = array.dtype.kind in "iu" and array.size
    if is_integer and max(-int(array.min()), int(array.max())) >= EXACT:
        raise Untraceable
    return np.require(array, float, ["C", "A"])


def checked_index(recorder: Recorder, index: Leaf, count: int) -> Leaf:
    """Return the index counted from the start. If it is out of range, Python takes the call."""
    if not count:
        raise Untraceable
    number = recorder.data(index)
    place = rules.select(number < 0, number + count, number)
    is_valid = (place >= 0) & (place < count)
    if not isinstance(index, int):
        is_valid &= special.floor(number) == number
    recorder.redo_unless(is_valid)
    return rules.select(is_valid, place, 0.0)


class Indexed:
    """An array of the traced program. It implements `arrays.lazy.Contents`.

    It starts in one of three forms, and gets the others when they are needed:

    _data     a NumPy array that is known while tracing
    _memory   a window on a `Stored`
    _items    by the choice of `Axes`, an expression for each index of the short axes
    """

    def __init__(self, recorder: Recorder, shape: Shape, kind: type, has_nodes: bool) -> None:
        self.recorder, self.shape, self.kind, self.has_nodes = recorder, shape, kind, has_nodes
        self.size = math.prod(shape)
        self._body = recorder.memo  # of the loop in which it was made
        self._data: Array | None = None
        self._memory: tuple[Stored, Window] | None = None
        self._items: dict[Axes, Array] = {}
        self._axes: Axes | None = None  # those in which it was computed
        self._single: dict[int, Leaf] = {}
        self._depth = 0

    @staticmethod
    def of_stored(stored: Stored, shape: Shape) -> Indexed:
        kind = (
            bool
            if issubclass(stored.kind, BoolTracer)
            else int
            if stored.kind is IntTracer
            else float
        )
        new = Indexed(stored.recorder, shape, kind, stored.node is not None)
        stored = stored._replace(kind=stored.kind if new.has_nodes else _TRACERS[kind])
        new._memory = stored, Window.of(shape)
        return new

    @staticmethod
    def of(recorder: Recorder, x: ArrayLike) -> Indexed:
        """Convert a number, or a NumPy array of numbers or of tracers."""
        array = np.asarray(bare(symbolic(x)))
        if array.dtype.kind == "O" and (floats := as_floats([x])):  # ag.array of plain data
            (array,) = floats
        if array.dtype.kind in BY_DTYPE:
            new = Indexed(recorder, array.shape, type_of(array), False)
            new._data = array
            return new
        if array.dtype.kind != "O":
            raise CannotLoop
        if array.size > SMALL:  # as in a[group], a few numbers may be repeated many times
            distinct = {id(x): x for x in array.flat}
            if 2 * len(distinct) <= array.size:
                places = {key: place for place, key in enumerate(distinct)}
                indices = np.reshape([places[id(x)] for x in array.flat], array.shape)
                items = objects(list(distinct.values()), [len(distinct)])
                return Indexed.of(recorder, items).take(Indexed.of(recorder, indices))
        new = Indexed._computed(recorder, array.shape, (None,) * array.ndim, array)
        return Indexed.of_stored(new.stored(), new.shape) if any(long_axes(new.shape)) else new

    @staticmethod
    def _computed(recorder: Recorder, shape: Shape, axes: Axes, items: Array) -> Indexed:
        has_nodes = any(isinstance(x, Value) for x in items.flat)
        items = objects(
            [x.item() if isinstance(x, np.generic) else x for x in items.flat], items.shape
        )
        new = Indexed(recorder, shape, type_of(items), has_nodes)
        new._axes, new._items[axes] = axes, np.broadcast_to(items, _written_out(shape, axes))
        return new

    def like(self, x: ArrayLike) -> Indexed:
        return Indexed.of(self.recorder, x)

    @property
    def is_local(self) -> bool:
        return self._body is self.recorder.memo

    @property
    def can_loop(self) -> bool:
        """In the body of a loop, a small array from outside does better as single numbers.

        So do weights, where rows go through in tiles and their gradient is an outer product.
        """
        is_suited = not self.has_nodes or self.recorder.has_carries
        return self.is_local or (self.size > SMALL and is_suited)

    # ---- From one form to another

    def _axes_for(self, shape: Shape, are_long: Sequence[bool] = ()) -> Axes:
        """Arrays of one length share their index, so that their loops can be fused."""
        lengths: list[int] = []
        axes: list[Ref | None] = []
        for length, is_long in zip(shape, are_long or long_axes(shape), strict=True):
            axis = Axis(length, lengths.count(length))
            axes.append(self.recorder.builder.add("axis", detail=axis) if is_long else None)
            lengths += [length] * is_long
        return tuple(axes)

    def _own(self) -> tuple[Axes, Array]:
        """Return the items, in the axes in which they are cheapest to get."""
        axes = self._axes_for(self.shape) if self._axes is None else self._axes
        return axes, self._over(axes)

    def _over(self, axes: Axes) -> Array:
        """Return the items as expressions in these axes, of which the last are this array's."""
        if axes in self._items and self.is_local:
            return self._items[axes]
        shape = (1,) * (len(axes) - len(self.shape)) + self.shape
        is_repeated = _written_out(shape, axes) == shape
        if is_repeated and (self._data is not None or self._axes == (None,) * len(self.shape)):
            items = [self._repeated(self.item(i), axes) for i in range(self.size)]
        else:
            stored, window = self._in_memory()
            items = list(map(stored.at, _places(window, axes)))
        found = objects(items, _written_out(shape, axes))
        if self.is_local:
            self._items[axes] = found
        return found

    def _repeated(self, x: Leaf, axes: Axes) -> Leaf:
        """Broadcast one number. A node gets a node for that, whose gradient is the sum."""
        if not isinstance(x, Value) or not any(axes):
            return x
        known, key = self.recorder.broadcasts, (id(x), axes, id(self.recorder.memo))
        if key not in known:
            (place,) = _places(Window.of(()), tuple(filter(None, axes)))
            known[key] = pack(self.recorder, [(0, x)], 1).at(place), self.recorder.memo
        return known[key][0]

    def _in_memory(self) -> tuple[Stored, Window]:
        if self._memory is None and self._data is not None:
            # With short axes first, a vector along the long one reads neighbours.
            are_long, data = long_axes(self.shape), self._data
            data = data[(*(slice(None if step else 1) for step in data.strides), ...)]
            order = sorted(range(data.ndim), key=lambda k: (are_long[k], -abs(data.strides[k])))
            dense = Window.of(data.transpose(order).shape).strides
            strides = [dense[order.index(k)] * (data.shape[k] > 1) for k in range(data.ndim)]
            self._memory = self._table(data.transpose(order)), Window(self.shape, tuple(strides))
        return self._memory or (self.stored(), Window.of(self.shape))

    def _table(self, data: Array) -> Stored:
        floats = floats_of(data)
        is_safe = not np.may_share_memory(floats, data) or self.recorder.is_watched(data)
        # An array that the function has made itself, it may yet overwrite.
        address = self.recorder.table((floats if is_safe else floats.copy()).ravel())
        return Stored(self.recorder, address, floats.size, 1, _TRACERS[self.kind])

    def stored(self) -> Stored:
        """Return the array in memory of its own, row by row."""
        window, rows = Window.of(self.shape), self.shape[0] if self.shape else 1
        if not (self._memory and self._memory[1].is_dense and self._memory[0].size == self.size):
            if self._data is not None:
                self._memory = self._table(self._data), window
            else:
                with self.recorder.having(memo=self._body):
                    self._memory = self._packed(self._stores(window), rows, self.size), window
                if self._depth > RECOMPUTED:
                    self._items, self._axes, self._depth = {}, None, 0
        return self._memory[0].in_rows(rows)

    def _packed(
        self, items: Iterable[tuple[int | Place, Leaf]], rows: int, size: int, mode: str = "add"
    ) -> Stored:
        stored = pack(self.recorder, items, rows, size // rows, mode)
        return stored if stored.node is not None else stored._replace(kind=_TRACERS[self.kind])

    def _stores(self, window: Window) -> list[tuple[int | Place, Leaf]]:
        """Pair each item with its place in a window of this array's shape."""
        axes, items = self._own()
        return list(zip(_places(window, axes), items.flat, strict=True))

    def item(self, position: int) -> Leaf:
        if self._data is not None:
            return self._data.item(position)
        if self._axes is not None and not any(self._axes):
            return self._items[self._axes].item(position)
        if position not in self._single:
            stored, window = self._in_memory()
            self._single[position] = stored.at(window.position(position))
        return self._single[position]

    def is_same(self, other: Indexed) -> bool:
        axes, ref = self._axes_for(self.shape), self.recorder.ref
        return self.shape == other.shape and all(
            ref(a) == ref(b)
            for a, b in zip(self._over(axes).flat, other._over(axes).flat, strict=True)
        )

    def by_item(self) -> AbstractContextManager[None]:
        return self.recorder.having(most_unrolled=math.inf)

    def will_unroll(self, count: int) -> None:
        self.recorder.expect(count)

    def refuse(self, reason: str) -> BaseException:
        return Uncompilable.since(reason)

    def sample(self) -> Array:
        if self._data is not None:
            return self._data
        numbers: Array = self.recorder.samples.array(self.stored().ref, self.size)
        return numbers.reshape(self.shape).astype(self.kind)

    # ---- For the transforms

    @property
    def node(self) -> ArrayNode | None:
        return self.stored().node if self.has_nodes else None

    def variable(self) -> Indexed:
        stored = self.stored()._replace(kind=ValueTracer)
        op, inputs = (None, ()) if stored.node is None else (rules.identity, (stored.node,))
        return Indexed.of_stored(stored.with_node(op, inputs, ()), self.shape)

    def detached(self) -> Indexed:
        if not self.has_nodes:
            return self
        if self._memory is None:
            return self.map(np.frompyfunc(self.recorder.data, 1, 1), [self])
        new = Indexed(self.recorder, self.shape, float, False)
        new._memory = self._memory[0]._replace(kind=FloatTracer, node=None), self._memory[1]
        return new

    # ---- The operations

    def map(
        self, f: Function, inputs: Sequence[ArrayLike], are_long: Sequence[bool] = ()
    ) -> Indexed:
        recorder, arrays = self.recorder, [x for x in inputs if isinstance(x, Indexed)]
        shape = np.broadcast_shapes(*(x.shape for x in arrays))
        axes = self._axes_for(shape, are_long)
        given = [
            _as_argument(x._over(axes), x.kind)
            if isinstance(x, Indexed)
            else self._repeated(x, axes)
            for x in inputs
        ]
        start = len(recorder.builder.code)
        items = np.asarray(bare(symbolic(self._at_every_index(f, given, axes))), object)
        recorder.sites |= dict.fromkeys(
            range(start, len(recorder.builder.code)), (users_line(), "")
        )
        new = Indexed._computed(recorder, shape, axes, items)
        new._depth = 1 + max(x._depth for x in arrays)
        return Indexed.of_stored(new.stored(), shape) if new._depth > DEEPEST else new

    def _at_every_index(self, f: Function, given: Sequence[ArrayLike], axes: Axes) -> ArrayLike:
        """Call `f` on symbolic items. An error at any index is one of the whole call."""
        recorder, running = self.recorder, mode.transform.get()
        assert running is not None
        go_back, earlier = recorder.checkpoint(), running.domain_error
        try:
            with recorder.having(fault=ZERO, has_samples=False, refusal=None):
                running.domain_error = False
                result = f(*given)
                conditions = recorder.fault, recorder.domain_error()
        except TypeError:  # such as a primitive that branches on its input
            go_back()
            raise CannotLoop from None
        finally:
            running.domain_error = earlier
        long = [axis for axis in axes if axis is not None]
        fault, domain_error = (
            total(recorder, make_tracer(FloatTracer, recorder, x), long) != 0
            if x != ZERO
            else False
            for x in conditions
        )
        recorder.redo_if(recorder.ref(fault))
        running.domain_error |= domain_error
        return result

    def view(self, window: Window) -> Indexed:
        if self._data is not None:
            return self.like(window.on(np.ascontiguousarray(self._data).ravel()))
        new = self._same_loops(window)
        if new is None:
            stored, own = self._in_memory()
            stored, own = (stored, own) if own.is_dense else (self.stored(), Window.of(self.shape))
            new = Indexed(self.recorder, window.shape, self.kind, self.has_nodes)
            new._memory = stored, window._replace(offset=window.offset + own.offset)
        new._body = self._body
        return new

    def _same_loops(self, window: Window) -> Indexed | None:
        """Return the view without storing anything, if it moves only the short axes."""
        if self._axes is None or not any(self._axes):
            return None
        axes = self._axes_for(window.shape)
        own, places = _places(Window.of(self.shape), self._axes), _places(window, axes)
        known = dict(zip(map(_unordered, own), self._items[self._axes].flat, strict=True))
        if not all(_unordered(place) in known for place in places):
            return None
        items = objects([known[_unordered(x)] for x in places], _written_out(window.shape, axes))
        new = Indexed._computed(self.recorder, window.shape, axes, items)
        new.kind, new._depth = self.kind, self._depth
        return new

    def as_index(self, count: int) -> Indexed:
        if self._data is not None:
            return self.like(np.arange(count)[self._data])
        check = np.frompyfunc(lambda i: checked_index(self.recorder, i, count), 1, 1)
        return self.map(lambda index: check(bare(index)), [self])

    def _rows_at(self, indices: Indexed, row: Shape) -> tuple[Axes, list[Place]]:
        """Return the places of the items in these rows of an array whose rows have this shape."""
        shape = indices.shape + row
        axes = self._axes_for(shape)
        padded = Window.of(indices.shape + (1,) * len(row))
        chosen = (indices.view(padded) if row else indices)._over(axes)
        chosen = np.broadcast_to(chosen, _written_out(shape, axes))
        within = Window(shape, (0,) * len(indices.shape) + Window.of(row).strides)
        places = (Place(x, (), ()) if isinstance(x, int) else x for x in _places(within, axes))
        return axes, [
            Place(offset, (*own, self.recorder.ref(index)), (*strides, math.prod(row)))
            for (offset, own, strides), index in zip(places, chosen.flat, strict=True)
        ]

    def take(self, indices: Indexed) -> Indexed:
        shape, stored = indices.shape + self.shape[1:], self.stored()
        axes, places = self._rows_at(indices, self.shape[1:])
        items = objects(list(map(stored.at, places)), _written_out(shape, axes))
        return Indexed._computed(self.recorder, shape, axes, items)

    def scatter(self, indices: Indexed, rows: int) -> Indexed:
        row = self.shape[len(indices.shape) :]
        axes, places = self._rows_at(indices, row)
        items = list(zip(places, self._over(axes).flat, strict=True))
        return Indexed.of_stored(self._packed(items, rows, rows * math.prod(row)), (rows, *row))

    def assemble(self, shape: Shape, parts: Sequence[tuple[Window, Indexed]]) -> Indexed:
        items = [pair for window, part in parts for pair in part._stores(window)]
        return Indexed.of_stored(self._packed(items, shape[0], math.prod(shape)), shape)

    def sum(self, along: Sequence[int]) -> Indexed:
        axes, items = self._own()
        if short := tuple(k for k in along if axes[k] is None):
            items = np.asarray(np.sum(items.view(ValueArray), short, keepdims=True), object)
        shape = tuple(1 if k in short else n for k, n in enumerate(self.shape))
        partial = Indexed._computed(self.recorder, shape, axes, items)
        partial._depth = self._depth + 1
        if len(short) == len(along):
            return partial
        if any(axis and k not in along for k, axis in enumerate(axes)):
            return partial._reduced(along, "add")
        # Each sum is an array of its own, so that those which are not used cost nothing.
        sums = [total(self.recorder, x, list(filter(None, axes))) for x in items.flat]
        return self.like(objects(sums, items.shape))

    def _reduced(self, along: Sequence[int], mode: str) -> Indexed:
        shape = tuple(1 if k in along else n for k, n in enumerate(self.shape))
        stores = self._stores(Window.of(shape).broadcast(self.shape))
        return Indexed.of_stored(self._packed(stores, 1, math.prod(shape), mode), shape)

    def max(self, along: Sequence[int]) -> Indexed:
        axes, items = self._own()
        if not any(axes[k] for k in along):
            items = np.max(_as_argument(items, self.kind), tuple(along), keepdims=True)
            shape = tuple(1 if k in along else n for k, n in enumerate(self.shape))
            return Indexed._computed(self.recorder, shape, axes, np.asarray(items, object))
        x = Indexed.of_stored(self.stored(), self.shape)  # so that ties compare the same bits
        top = x.detached()._reduced(along, "max")
        if not self.has_nodes:
            return top
        # The gradient is that of the mean of the items that tie.
        ties = self.map(lambda x, top: np.where(x == top, 1.0, 0.0), [x.detached(), top])
        tied = self.map(lambda x, ties: np.where(ties, x, 0.0), [x, ties]).sum(along)

        def with_gradient(top: Leaf, tied: Leaf, count: Leaf) -> Leaf:
            mean = tied * rules.divide(1.0, count)
            return self.recorder.node(rules.identity, (mean,), self.recorder.ref(top))

        each = np.frompyfunc(with_gradient, 3, 1)
        return self.map(lambda *xs: each(*map(bare, xs)), [top, tied, ties.sum(along)])

    def contract(self, other: Indexed, axis: int) -> Indexed:
        shape = np.broadcast_shapes(self.shape, other.shape)
        # With two long axes, a matrix product's own loop beats one that is partly written out.
        are_long = [n > 1 for n in shape] if sum(long_axes(shape)) > 1 else ()
        return self.map(np.multiply, [self, other], are_long).sum([axis])

    def accumulate(self, ufunc: np.ufunc, axis: int) -> Indexed:
        """A long axis must be the first, unless the ufunc is `add`."""
        axes = self._axes_for(self.shape)
        if axes[axis] is None:
            items = ufunc.accumulate(_as_argument(self._over(axes), self.kind), axis)
            return Indexed._computed(self.recorder, self.shape, axes, np.asarray(items, object))
        length, width = self.shape[axis], math.prod(self.shape[axis + 1 :])
        if ufunc is np.add:
            along = Cumsum(math.prod(self.shape[:axis]), length, width)
            return Indexed.of_stored(self.stored().cumsum(along), self.shape)
        stored, is_array = self.stored(), width > MOST_UNROLLED

        def row_of(xs: Sequence[Carried]) -> Indexed:
            return (
                Indexed.of_stored(xs[0], (width,)) if is_array else self.like(objects(xs, [width]))
            )

        def carried(row: Indexed) -> list[Carried]:
            return [row.stored()] if is_array else list(map(row.item, range(width)))

        def combined(is_first: Leaf, so_far: ArrayLike, row: ArrayLike) -> ArrayLike:
            return np.where(is_first, row, ufunc(so_far, row))

        def step(loop: TracedLoop, carries: list[Carried]) -> Outputs:
            given = loop.index == 0, row_of(carries), row_of(loop.row(stored, is_array))
            new = carried(self.map(combined, given))
            return Outputs(new, rows=new) if is_array else Outputs(new, objects(new, [width]))

        first = carried(self.view(Window.of((width,))))
        (result,) = run_loop(self.recorder, length, step, first).stacks
        return Indexed.of_stored(result, self.shape)


def _written_out(shape: Shape, axes: Axes) -> Shape:
    """Return the shape of the items: that of the array, with 1 for each long axis."""
    return tuple(n if axis is None else 1 for n, axis in zip(shape, axes, strict=True))


def _places(window: Window, axes: Axes) -> list[int | Place]:
    """Return the place of each item of a window that is broadcast to these axes."""
    shape, strides, offset = window.broadcast((1,) * (len(axes) - len(window.shape)) + window.shape)
    offsets = Window(_written_out(shape, axes), strides, offset).positions().ravel().tolist()
    long = [(axis, stride) for axis, stride in zip(axes, strides, strict=True) if axis is not None]
    return [Place(x, *zip(*long, strict=True)) for x in offsets] if long else offsets


def _unordered(place: int | Place) -> object:
    if isinstance(place, int):
        return place
    return place.offset, frozenset(zip(place.indices, place.strides, strict=True))


def _as_argument(items: Array, kind: type) -> ArrayLike:
    """Return symbolic items as the array that NumPy's functions on values expect."""
    if not holds_operands(items):
        return items.astype(kind)
    return as_mask(items) if kind is bool else items.view(ValueArray)
