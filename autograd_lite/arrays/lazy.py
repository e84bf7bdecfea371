"""A long array in compiled code, which stays a loop however many items it has.

The compiler provides immutable `Contents` with a few operations, and here NumPy's interface is
lowered to those. A write gives an array new contents. Which items a view, an index or a function
such as `np.roll` picks, NumPy itself works out, on an array of positions.

What cannot be lowered is unrolled: the array becomes an ordinary one, with a tracer for each item.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from itertools import accumulate
from operator import methodcaller
from typing import Any, NamedTuple, Protocol, Self

import numpy
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ..core.operations.operation import Operand
from ..core.support.numbers import LazyArray, for_each_item, is_lazy, is_number
from ..data.nests import Leaf
from ..data.tables import is_pandas
from .composite import FOR_LAZY
from .value_array import (
    Array,
    Mask,
    ValueArray,
    as_index,
    as_mask,
    bare,
    cast,
    holds_operands,
    objects,
    symbolic,
    type_of,
)

LONGEST_UNROLLED, MOST_UNROLLED = 16, 64  # items along one axis, and in all short axes together
SMALL = 256  # items; unrolling so few takes no noticeable time
Shape = tuple[int, ...]
Function = Callable[..., Any]


def long_axes(shape: Shape) -> list[bool]:
    """Return for each axis whether it is a loop. The others are written out."""
    are_long, rest = [False] * len(shape), math.prod(shape)
    for k in sorted(range(len(shape)), key=shape.__getitem__, reverse=True):
        if rest and (shape[k] > LONGEST_UNROLLED or rest > MOST_UNROLLED):
            are_long[k], rest = True, rest // shape[k]
    return are_long


def is_long(shape: Shape) -> bool:
    return any(long_axes(shape))


class Window(NamedTuple):
    """Which items of a flat array a view has. Its strides and its offset count items."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @staticmethod
    def of(shape: Shape) -> Window:
        """Return the window on a whole array that lies row by row."""
        strides = (math.prod(shape[k + 1 :]) * (n > 1) for k, n in enumerate(shape))
        return Window(shape, tuple(strides))

    @property
    def is_dense(self) -> bool:
        return self.strides == Window.of(self.shape).strides

    def broadcast(self, shape: Shape) -> Window:
        return Window(shape, (0,) * (len(shape) - len(self.shape)) + self.strides, self.offset)

    def position(self, item: int) -> int:
        """Return where the item with this flat index lies."""
        position = self.offset
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            item, index = divmod(item, length)
            position += index * stride
        return position

    def positions(self) -> Array:
        steps = (numpy.arange(n) * s for n, s in zip(self.shape, self.strides, strict=True))
        return numpy.asarray(reduce(numpy.add.outer, steps, self.offset))

    def on(self, flat: Array) -> Array:
        return as_strided(
            flat[self.offset :], self.shape, [flat.itemsize * s for s in self.strides]
        )


class CannotLoop(Exception):
    """The operation has no form as a loop, so its arrays must be unrolled."""


class Contents(Protocol):
    """An immutable array of the compiler's. Reductions keep their axes, with a length of 1."""

    shape: Shape
    kind: type  # bool, int or float
    has_nodes: bool

    @property
    def is_local(self) -> bool:
        """Whether it was made in the body of the innermost running loop, or no loop runs."""

    @property
    def can_loop(self) -> bool:
        """Whether operations on it should be loops just now."""

    @property
    def node(self) -> Any:
        """The one node of the graph that stands for the whole array, if a gradient can reach it."""

    def like(self, x: Any) -> Self:
        """Convert a number or an ordinary array."""

    def item(self, position: int) -> Leaf: ...
    def map(self, f: Function, inputs: Sequence[Any]) -> Self:
        """Apply an elementwise function of arrays to contents and numbers, which are broadcast."""

    def view(self, window: Window) -> Self: ...
    def assemble(self, shape: Shape, parts: Sequence[tuple[Window, Self]]) -> Self:
        """Return an array of zeros, of this one's kind, with each part in its window."""

    def as_index(self, count: int) -> Self:
        """Check these indices into so many rows, and count them from the start."""

    def take(self, indices: Self) -> Self: ...
    def scatter(self, indices: Self, rows: int) -> Self:
        """Add each row to that of a new array which its index names."""

    def sum(self, along: Sequence[int]) -> Self: ...
    def max(self, along: Sequence[int]) -> Self: ...
    def contract(self, other: Self, axis: int) -> Self:
        """Return the sum of the two arrays' products along one axis."""

    def accumulate(self, ufunc: numpy.ufunc, axis: int) -> Self: ...
    def variable(self) -> Self:
        """Return the same numbers with a new node, to differentiate by."""

    def detached(self) -> Self: ...
    def is_same(self, other: Self) -> bool:
        """Whether both are computed in the same way."""

    def sample(self) -> Array:
        """Return the numbers that it has in the call that is being traced."""

    def will_unroll(self, count: int) -> None:
        """Refuse if the program has no room for so many more items."""

    def refuse(self, reason: str) -> BaseException:
        """Return the exception that leaves the function to Python."""


class _Memory:
    """What an array shares with its views."""

    def __init__(self, contents: Contents, refusal: str) -> None:
        self.latest, self.shape, self.size = contents, contents.shape, math.prod(contents.shape)
        self.patches: dict[int, Leaf] = {}  # single items that have been written since
        self.items: Array | None = None  # all items, once it is unrolled for good
        self.refusal = refusal  # why it must not be written to

    @cached_property
    def blank(self) -> Array:
        """An array for NumPy to take views of. Its items are never used."""
        return numpy.empty(self.size, numpy.uint8)

    def item(self, position: int) -> Leaf:
        return self.patches[position] if position in self.patches else self.latest.item(position)

    def contents(self) -> Contents:
        if self.patches:
            positions, self.patches, new = sorted(self.patches), {}, self.patches
            items = self.latest.like(objects([new[i] for i in positions], [len(positions)]))
            self.write(numpy.array(positions), items)
        return self.latest

    def write(self, where: Window | Array, new: Contents) -> None:
        """Replace the items in a window, or at some positions that all differ."""
        old, is_written = self.contents(), numpy.zeros(self.size, bool)
        if isinstance(where, Window):
            where.on(is_written)[...] = True
            new = (
                new if where == Window.of(self.shape) else new.assemble(self.shape, [(where, new)])
            )
        else:
            is_written[where] = True
            new = new.scatter(old.like(where), self.size).view(Window.of(self.shape))
        if not is_written.all():
            new = old.map(numpy.where, [old.like(is_written.reshape(self.shape)), new, old])
        self.latest = new


class TracedArray(LazyArray, numpy.lib.mixins.NDArrayOperatorsMixin):
    """NumPy's interface to some `Contents`. A write to it is refused if there is a `refusal`."""

    __class__ = numpy.ndarray  # type: ignore[assignment]

    def __init__(self, contents: Contents, refusal: str = "") -> None:
        self._memory, self._window = _Memory(contents, refusal), Window.of(contents.shape)

    _viewed: tuple[Contents, Contents] | None = None  # those of the memory, and this view of them
    _items: Any = None

    @property
    def shape(self) -> Shape:
        return self._window.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> type:
        return self._memory.latest.kind

    @property
    def dtype(self) -> numpy.dtype[Any]:
        """That of objects where it may hold nodes, so that `np.zeros(n, x.dtype)` can, too."""
        holds_objects = self._memory.latest.has_nodes or self.size <= SMALL
        return numpy.dtype(object if self.kind is float and holds_objects else self.kind)

    @property
    def contents(self) -> Contents:
        if self.items is not None:
            return self._memory.latest.like(self.items)
        whole = self._memory.contents()
        if self._window == Window.of(whole.shape):
            return whole
        if self._viewed is None or self._viewed[0] is not whole:
            self._viewed = whole, whole.view(self._window)
        return self._viewed[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.unrolled() if self.size == 1 else numpy.empty(self.shape, bool))

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    # ---- Unrolling

    @property
    def items(self) -> Any:
        """The ordinary array, once this one has become one for good."""
        if self._items is None and self._memory.items is not None:
            items = self._window.on(self._memory.items)
            self._items = Mask(items) if self.kind is bool else items.view(ValueArray)
        return self._items

    @property
    def stays_lazy(self) -> bool:
        return self.items is None and is_long(self.shape) and self._memory.latest.can_loop

    def unrolled(self) -> Any:
        """Return the items as an ordinary array, which is only to be read."""
        return self._at(self._window) if self.items is None else self.items

    def _at(self, where: Window | Array) -> Any:
        self._memory.latest.will_unroll(math.prod(where.shape))
        positions = where.positions() if isinstance(where, Window) else where
        items = objects(list(map(self._memory.item, positions.ravel().tolist())), where.shape)
        return as_mask(items) if self.kind is bool else items.view(ValueArray)

    def unpacked(self) -> Any:
        """Return an ordinary array that NumPy may keep, and may write to.

        A small view of a large array must not unroll all of that, so neither can change any more.
        """
        memory = self._memory
        if self.items is None and (memory.refusal or memory.size > max(4 * SMALL, 2 * self.size)):
            memory.refusal = memory.refusal or "an array after NumPy has taken a part of it"
            bare(symbolic(copy := self.unrolled())).flags.writeable = copy.flags.writeable = False
            return copy
        if self.items is None:
            memory.items = numpy.asarray(symbolic(self._at(Window.of((memory.size,)))), object)
        return self.items

    def pinned(self) -> Array:
        """Return the numbers of this call. The code will serve only calls that have the same."""
        numbers = self.contents.sample()
        if ((self != numbers) & ((self == self) | (numbers == numbers))).any():
            raise self.contents.refuse("")
        return numbers

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # NumPy wants real ints and bools as indices, and does not say when that is the purpose.
        is_index = self.kind is not float and self.size > SMALL and self.items is None
        return numpy.array(self.pinned() if is_index else self.unpacked(), dtype, copy=copy or None)

    # ---- Moving items

    def _moved(self, move: Function) -> Any:
        """Apply a function that only picks items, and fills any gaps with 0."""
        if self.items is not None:
            return move(self.items)
        blank = self._memory.blank

        def ours(result: Any) -> Any:
            if not result.size:
                return numpy.empty(result.shape, self.kind)
            strides = (s * (n > 1) for n, s in zip(result.shape, result.strides, strict=True))
            view = object.__new__(TracedArray)
            offset = result.ctypes.data - blank.ctypes.data
            view._memory, view._window = self._memory, Window(result.shape, tuple(strides), offset)
            return view if result.ndim else self._memory.item(offset)

        found = move(self._window.on(blank))
        if isinstance(found, list | tuple):
            return type(found)(map(ours, found))
        if not found.size or numpy.may_share_memory(found, blank):
            return ours(found)
        positions = numpy.asarray(move(self._window.positions() + 1)) - 1
        if is_long(positions.shape) and self._memory.latest.can_loop:
            whole = self._memory.contents().view(Window.of((self._memory.size,)))
            picked = lazy(whole.take(whole.like(numpy.maximum(positions, 0))))
        else:
            picked = self._at(numpy.maximum(positions, 0))[()]
        return picked if positions.min() >= 0 else numpy.where(positions >= 0, picked, self.kind(0))

    def reshape(self, *args: Any, **options: Any) -> Any:
        blank = self._window.on(self._memory.blank)
        is_view = numpy.may_share_memory(blank.reshape(*args, **options), blank)
        return _method(self if is_view else self.copy(), "reshape", *args, **options)

    def __getitem__(self, key: Any) -> Any:
        if self.items is not None:
            return self.items[key]
        if type(key) is int and self.ndim == 1:
            return self._memory.item(self._window.position(range(len(self))[key]))
        keys = [_as_array(x) for x in (key if type(key) is tuple else (key,))]
        if self.stays_lazy and len(keys) == 1 and _is_traced(keys[0]) and _kind(keys[0]) is bool:
            if numpy.shape(keys[0]) == self.shape:
                return Selection(self.copy(), self._operand(keys[0]))
        if self._takes_rows(keys):
            return self._rows(keys)
        concrete = _concrete(keys)
        return self._moved(lambda a: a[concrete])

    def _takes_rows(self, keys: Sequence[Any]) -> bool:
        """Whether these are indices into the first axes, which are better not written out."""
        if not (self.stays_lazy and 0 < len(keys) <= self.ndim):
            return False
        if not all(isinstance(x, numpy.ndarray | int) and _kind(x) is int for x in keys):
            return False
        is_large = self.size > SMALL
        return any(is_long(numpy.shape(x)) or (is_large and _is_traced(x)) for x in keys)

    def _rows(self, keys: Sequence[Any]) -> Any:
        contents, count = self.contents, len(keys)
        index = _contents(contents, keys[0]).as_index(len(self))
        for key, length in zip(keys[1:], self.shape[1:count], strict=True):
            given = [index, length, _contents(contents, key).as_index(length)]
            index = contents.map(lambda row, length, column: row * length + column, given)
        rows = Window.of((math.prod(self.shape[:count]), *self.shape[count:]))
        found = (contents if count == 1 else contents.view(rows)).take(index)
        if index.shape or not found.shape:
            return lazy(found)
        self._memory.refusal = "an array of which it takes a row by a traced index"  # no true view
        return TracedArray(found, self._memory.refusal)

    def pick_from(self, table: Any) -> Any:
        if not self.stays_lazy:
            return table[self.unrolled()]
        table = self._operand(table)
        return table._rows([self]) if self.kind is int else table[self]

    def _operand(self, x: Any) -> TracedArray:
        return x if is_lazy(x) else TracedArray(self._memory.latest.like(x))

    # ---- Writing

    def __setitem__(self, key: Any, new: Any) -> None:
        memory = self._memory
        if memory.refusal:
            reason = f"This function writes into {memory.refusal}, so it runs in Python."
            raise memory.latest.refuse(f"{reason} Write into a .copy().")
        if self.items is not None or not memory.latest.is_local:
            self.unpacked()[_each(key, _unrolled)] = _each(new, _unrolled)
            return
        keys = [_as_array(x) for x in (key if type(key) is tuple else (key,))]
        if len(keys) == 1 and _is_traced(keys[0]) and _kind(keys[0]) is bool:
            chosen = new.full if isinstance(new, Selection) and new.is_by(keys[0]) else None
            if numpy.shape(keys[0]) == self.shape and (chosen is not None or _is_single(new)):
                self[...] = numpy.where(keys[0], new if chosen is None else chosen, self)
                return
        concrete, new = _concrete(keys), _converted(_as_array(new), self.kind)
        if not any(isinstance(x, numpy.ndarray | bool) for x in concrete):
            target = self._moved(lambda a: a[concrete][None])
            where = target._window if is_lazy(target) else Window.of(target.shape)
            where = Window(where.shape[1:], where.strides[1:], where.offset)
        else:
            where = self._window.positions()[concrete]
        if not is_long(where.shape):
            items = numpy.empty(where.shape, object)
            items[...] = bare(symbolic(_each(new, _unrolled)))
            positions = where.positions() if isinstance(where, Window) else where
            memory.patches.update(zip(positions.ravel().tolist(), items.flat, strict=True))
            return
        new = numpy.broadcast_to(self._operand(_ready(new)), where.shape)
        if not isinstance(where, Window):  # of several values for one position, the last counts
            where, last = numpy.unique(where.ravel()[::-1], return_index=True)
            new = self._operand(new.ravel()[new.size - 1 - last])
        memory.write(where, memory.latest.map(lambda x: x, [new.contents]))

    # ---- NumPy's protocols

    def each_item(self, f: Function, inputs: Sequence[Any]) -> Any:
        return _map(lambda *arrays: for_each_item(f, arrays), inputs)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        run, outs = getattr(ufunc, method), options.get("out", ())
        if method == "at" and ufunc is numpy.add and (sums := _scattered(*inputs)) is not None:
            inputs[0][...] = inputs[0] + sums
            return None
        if len(outs) == 1 and is_lazy(outs[0]) and "where" not in options:
            outs[0][...] = run(*inputs, **(options | {"out": None}))
            return outs[0]
        if outs or method == "at":
            return run(*_each(inputs, _unpacked), **_each(options, _unpacked))
        if (selected := Selection.lowered(ufunc, method, inputs, options)) is not None:
            return selected
        given = [_ready(_as_array(x)) for x in inputs]
        if any(map(is_lazy, given)):
            with suppress(CannotLoop):
                return _lowered(ufunc, method, given, options)
        return run(*map(_unrolled, given), **_each(options, _unrolled))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        is_plain = options.get("out") is None
        if function in _MOVES and is_plain and is_lazy(args[0]) and is_lazy_free(args[1:], options):
            return args[0]._moved(lambda a: function(a, *args[1:], **options))
        if function in _DIRECT and is_plain:
            return _DIRECT[function](*args, **options)
        args, options = _each(args, _ready_or_selection), _each(options, _ready_or_selection)
        if is_lazy_free(args, options):
            return function(*args, **options)
        if (ours := _FUNCTIONS.get(function) or FOR_LAZY.get(function)) and is_plain:
            if (result := ours(*args, **options)) is not NotImplemented:
                return result
        return function(*_each(args, _unpacked), **_each(options, _unpacked))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(numpy.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name in ("T", "mT"):
            return self._moved(lambda a: getattr(a, name))
        if name in _MOVING_METHODS:
            return partial(_method, self, name)
        if name in _METHODS:
            return partial(getattr(numpy, name), self)
        return getattr(self.unrolled() if name in _READING_METHODS else self.unpacked(), name)

    def copy(self, *_: Any, **__: Any) -> Any:
        return lazy(self.contents) if self.stays_lazy else self.unrolled().copy()

    __copy__ = __deepcopy__ = copy

    def variable(self) -> TracedArray:
        return TracedArray(self.contents.variable())

    def detached(self) -> TracedArray:
        return TracedArray(self.contents.detached())

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        for kind in (bool, int, float):
            if numpy.dtype(dtype) == kind and self.stays_lazy:
                return _converted(self, kind).copy()
        return self.unrolled().astype(dtype, *args, **options)

    def ravel(self, order: Any = "C") -> Any:
        return self.reshape(-1) if order == "C" else _method(self, "ravel", order)

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()


class Selection(TracedArray):
    """`full[mask]` for a traced mask, whose length is not known.

    Arithmetic and reductions run over all of `full`. Anything else pins the mask.
    """

    def __init__(self, full: TracedArray, mask: TracedArray) -> None:
        self.full, self._mask = full, mask.contents

    @cached_property
    def _memory(self) -> _Memory:  # type: ignore[override]
        return _Memory(_contents(self._mask, self.full[TracedArray(self._mask).pinned()]), "")

    @cached_property
    def _window(self) -> Window:  # type: ignore[override]
        return Window.of(self._memory.shape)

    @property
    def is_open(self) -> bool:
        return "_memory" not in vars(self)

    @property
    def shape(self) -> Shape:
        return (TracedArray(self._mask).sum(),) if self.is_open else super().shape

    @property
    def kind(self) -> type:
        return self.full.kind

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return self.full.dtype

    def is_by(self, mask: Any) -> bool:
        return self.is_open and self._mask.is_same(_contents(self._mask, mask))

    def __setitem__(self, key: Any, new: Any) -> None:
        if key is ... and isinstance(new, Selection) and self.is_open and new.is_by(self.mask):
            self.full = _converted(new.full, self.kind)
        else:
            super().__setitem__(key, new)

    @property
    def mask(self) -> TracedArray:
        return TracedArray(self._mask)

    @staticmethod
    def lowered(ufunc: Any, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        """Return a ufunc's result if that needs no mask to be pinned, or else None."""
        inputs = [x[0] if type(x) is ValueArray and x.shape == (1,) else x for x in inputs]
        first, *others = [x for x in inputs if not _is_single(x)] or [None]
        if not (isinstance(first, Selection) and first.is_open and ufunc.nout == 1):
            return None
        if method == "__call__" and not options and not ufunc.signature:
            if all(isinstance(x, Selection) and x.is_by(first.mask) for x in others):
                return Selection(
                    ufunc(*(x if _is_single(x) else x.full for x in inputs)), first.mask
                )
        elif method == "reduce" and options.get("axis", 0) in (None, 0, -1, (0,)):
            if "where" not in options and ufunc in _NEUTRAL:
                if ufunc.identity is not None or first.mask.any():
                    return ufunc.reduce(first.full.ravel(), **options, where=first.mask.ravel())
        return None


def lazy(contents: Contents) -> Any:
    """Return contents as the user gets them: a lazy array, or if short an array or a number."""
    array = TracedArray(contents)
    return array if is_long(contents.shape) else array.unrolled()[()]


# ---- Operands


def _each(x: Any, convert: Function) -> Any:
    """Convert each lazy array in some arguments."""
    if type(x) in (list, tuple):
        return type(x)(_each(item, convert) for item in x)
    if type(x) is dict:
        return {key: _each(item, convert) for key, item in x.items()}
    return convert(x) if is_lazy(x) else x


def is_lazy_free(*arguments: Any) -> bool:
    found: list[TracedArray] = []
    _each(arguments, found.append)
    return not found


def _unrolled(x: Any) -> Any:
    return x.unrolled() if is_lazy(x) else x


def _unpacked(x: TracedArray) -> Any:
    return x.unpacked()


def _ready(x: Any) -> Any:
    """Return an operand that is lazy only if it can stay so."""
    return x.unrolled() if is_lazy(x) and not x.stays_lazy else x


def _ready_or_selection(x: TracedArray) -> Any:
    return x if isinstance(x, Selection) and x.is_open else _ready(x)


def _as_array(x: Any) -> Any:
    if type(x) not in (list, tuple):
        return x
    return numpy.asarray(x) if is_lazy_free(x) else numpy.stack(x)


def _is_single(x: Any) -> bool:
    return isinstance(x, Operand) or (not is_lazy(x) and is_number(x))


def _is_traced(x: Any) -> bool:
    if is_lazy(x) or isinstance(x, Mask | Operand):
        return True
    return isinstance(x, numpy.ndarray) and holds_operands(x)


def _kind(x: Any) -> type:
    return x.kind if is_lazy(x) else type_of(x)


def _contents(like: Contents, x: Any) -> Contents:
    return x.contents if is_lazy(x) else like.like(x)


def _concrete(keys: Sequence[Any]) -> tuple[Any, ...]:
    """Return an index with real ints and bools, which makes NumPy give an array."""
    given = [x.pinned() if is_lazy(x) else numpy.asarray(x) if is_pandas(x) else x for x in keys]
    given = [numpy.asarray(x) if isinstance(x, Mask) else as_index(x) for x in given]
    return (*given, *[...] * all(x is not ... for x in given))


def _converted(x: Any, kind: type) -> Any:
    """Return numbers as bools, ints or floats, as an array of that kind would hold them."""
    if _kind(x) is kind:
        return x
    if is_lazy(x):
        return _map(partial(_converted, kind=kind), [x])
    if not _is_traced(x):
        return numpy.asarray(x).astype(kind)[()]
    return 1.0 * x if kind is float else cast(symbolic(x), kind)


def _method(x: Any, name: str, *args: Any, **options: Any) -> Any:
    args = _each(args, TracedArray.pinned)
    move = methodcaller(name, *args, **options)
    return x._moved(move) if is_lazy(x) else move(x)


# ---- Ufuncs


def _map(f: Function, inputs: Sequence[Any]) -> Any:
    """Apply an elementwise function of arrays."""
    given = [_ready(_as_array(x)) for x in inputs]
    arrays = [x for x in given if is_lazy(x)]
    # A series or a frame must give its labels to the result.
    if arrays and not any(is_pandas(x) and x.size <= SMALL for x in given):
        with suppress(CannotLoop):
            first = arrays[0].contents
            return lazy(first.map(f, [x if _is_single(x) else _contents(first, x) for x in given]))
    return f(*map(_unrolled, given))


_NEUTRAL = {
    numpy.add: 0,
    numpy.multiply: 1,
    numpy.maximum: -math.inf,
    numpy.minimum: math.inf,
    numpy.logaddexp: -math.inf,
    numpy.logical_or: False,
    numpy.logical_and: True,
}


def _lowered(ufunc: Any, method: str, inputs: list[Any], options: dict[str, Any]) -> Any:
    first = next(x for x in inputs if is_lazy(x))
    options = {name: x for name, x in options.items() if x is not None or name == "axis"}
    if options.get("dtype") in (float, numpy.float64, object):
        inputs = [_converted(x, float) for x in inputs if options.pop("dtype", True)]
    if ufunc is numpy.matmul and not options:
        return _matmul(*map(first._operand, inputs))
    if ufunc.signature or ufunc.nout != 1:
        raise CannotLoop
    if method == "outer" and not options:
        return ufunc(
            numpy.reshape(inputs[0], numpy.shape(inputs[0]) + (1,) * numpy.ndim(inputs[1])),
            inputs[1],
        )
    if method == "__call__" and not options:
        return _map(ufunc, inputs)
    if method == "reduce" and options.keys() <= {"axis", "keepdims", "initial", "where"}:
        return _reduce(ufunc, inputs[0], **options)
    if method == "accumulate" and options.keys() <= {"axis"}:
        return _accumulate(ufunc, inputs[0], **options)
    raise CannotLoop


def _reduce(
    ufunc: Any,
    x: TracedArray,
    axis: Any = 0,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    along = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    kind = type_of(ufunc.reduce(numpy.ones(1, x.kind)))
    if ufunc not in _NEUTRAL:
        raise CannotLoop
    if where is not True:
        x = numpy.where(where, x, _NEUTRAL[ufunc])
    if ufunc in (numpy.logical_or, numpy.logical_and):
        hits = (x != 0 if ufunc is numpy.logical_or else x == 0).sum(along, keepdims=True)
        result = hits > 0 if ufunc is numpy.logical_or else hits == 0
    elif ufunc is numpy.add:
        result = lazy(_converted(x, float).contents.sum(along))
    elif ufunc is numpy.maximum:
        result = lazy(_converted(x, float).contents.max(along))
    elif ufunc is numpy.minimum:
        result = -lazy((-1.0 * x).contents.max(along))
    elif ufunc is numpy.logaddexp:
        top = x.detached().max(along, keepdims=True)
        top = numpy.where(numpy.isfinite(top), top, 0.0)
        result = top + numpy.log(numpy.exp(x - top).sum(along, keepdims=True))
    else:
        result = x
        for k in along:
            result = ufunc.accumulate(result, k)[(*[slice(None)] * k, slice(-1, None))]
    result = _converted(result, kind)
    if not keepdims:
        result = result[tuple(0 if k in along else slice(None) for k in range(x.ndim))]
    return _ready(result) if initial is None else ufunc(initial, result)


def _accumulate(ufunc: Any, x: TracedArray, axis: int = 0) -> Any:
    axis, kind = (
        normalize_axis_index(axis, x.ndim),
        type_of(ufunc.accumulate(numpy.ones(1, x.kind))),
    )
    if kind is not float and ufunc not in (numpy.add, numpy.maximum, numpy.minimum):
        raise CannotLoop
    x = _converted(x, float)
    if ufunc is numpy.add or not long_axes(x.shape)[axis]:
        return _converted(lazy(x.contents.accumulate(ufunc, axis)), kind)
    rows = numpy.moveaxis(x, axis, 0)
    if is_long(rows.shape[1:]):  # a step for each row, which is a loop itself
        rows = numpy.stack(list(accumulate(rows, ufunc)))
    else:
        rows = lazy(rows.contents.accumulate(ufunc, 0))
    return _converted(numpy.moveaxis(rows, 0, axis), kind)


def _matmul(a: TracedArray, b: TracedArray) -> Any:
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul cannot multiply arrays of the shapes {a.shape} and {b.shape}.")
    kind = type_of(numpy.ones(1, a.kind) @ numpy.ones(1, b.kind))
    left = _converted(a, float)[..., None] if b.ndim > 1 else _converted(a, float)
    right = (
        _converted(b, float)[..., None, :, :] if min(a.ndim, b.ndim) > 1 else _converted(b, float)
    )
    axis = max(left.ndim, right.ndim) - min(b.ndim, 2)
    like = a.contents
    result = TracedArray(_contents(like, left).contract(_contents(like, right), axis))
    return _converted(_ready(result[(*[slice(None)] * axis, 0)]), kind)


def _scattered(target: Any, indices: Any, values: Any) -> Any:
    """Return what np.add.at adds to the target, or None if that is not a loop."""
    indices = indices if type(indices) is tuple else _as_array(indices)
    if not (is_lazy(target) and target.stays_lazy and getattr(indices, "size", 0)):
        return None
    if _kind(indices) is not int:
        return None
    index = _contents(target.contents, indices).as_index(len(target))
    values = target._operand(_converted(_as_array(values), target.kind))
    values = numpy.broadcast_to(values, index.shape + target.shape[1:])
    return lazy(values.contents.scatter(index, len(target)))


# ---- Functions


def _elementwise(function: Function) -> Function:
    def lowered(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and function is numpy.where:
            return args[0].pinned().nonzero()
        given = [x for x in (*args, *options.values()) if x is not None]

        def on_items(*items: Any) -> Any:
            found = iter(items)
            by_position = [None if x is None else next(found) for x in args]
            return function(
                *by_position, **{k: next(found) for k, x in options.items() if x is not None}
            )

        return _map(on_items, given)

    return lowered


def _reduction(ufunc: Any, names: str) -> Function:
    def lowered(x: Any, *args: Any, **options: Any) -> Any:
        options = {"axis": None, **dict(zip(names.split(), args, strict=False)), **options}
        return ufunc.reduce(
            x if is_lazy(x) else next(iter(filter(is_lazy, options.values())))._operand(x),
            **options,
        )

    return lowered


def _running(ufunc: Any) -> Function:
    def lowered(x: Any, axis: int | None = None, dtype: Any = None, out: None = None) -> Any:
        return ufunc.accumulate(x.ravel() if axis is None else x, axis or 0, dtype)

    return lowered


def _first_of(extreme: Function) -> Function:
    """Return np.argmax or np.argmin. As in NumPy, a NaN wins."""

    def lowered(x: Any, axis: int | None = None, out: None = None, keepdims: bool = False) -> Any:
        x = x.detached()
        shape = x.shape if axis is None else [x.shape[axis], *[1] * len(x.shape[axis:][1:])]
        indices = numpy.arange(math.prod(shape)).reshape(shape)
        wins = (x == extreme(x, axis, keepdims=True)) | (x != x)
        return numpy.where(wins, indices, x.size).min(axis, keepdims=keepdims)

    return lowered


def _argsort(x: TracedArray, axis: Any = -1, *args: Any, **options: Any) -> Any:
    """Return this call's order. The code will serve all calls that have the same."""
    if x.ndim > 1:
        return NotImplemented
    order = numpy.argsort(x.contents.sample(), kind="stable")
    ordered = x.detached()[order]
    low, high, is_stable = ordered[:-1], ordered[1:], order[:-1] < order[1:]
    if not ((low < high) | (low == high) & is_stable).all():
        return NotImplemented
    return order


def _sort(x: TracedArray, *args: Any, **options: Any) -> Any:
    return order if (order := _argsort(x)) is NotImplemented else x[order]


def _concatenate(arrays: Sequence[Any], axis: int | None = 0, **options: Any) -> Any:
    if options:
        return NotImplemented
    first, parts = next(filter(is_lazy, arrays)), [_as_array(x) for x in arrays]
    parts = [numpy.ravel(x) for x in parts] if axis is None else parts
    shapes, axis = (
        [numpy.shape(x) for x in parts],
        normalize_axis_index(axis or 0, numpy.ndim(parts[0])),
    )
    # NumPy checks the shapes, and says which kind results.
    model = numpy.concatenate(
        [
            numpy.empty((*s[:axis], 0, *s[axis + 1 :]), _kind(x))
            for s, x in zip(shapes, parts, strict=True)
        ],
        axis,
    )
    starts = list(accumulate((s[axis] for s in shapes), initial=0))
    whole = Window.of((*model.shape[:axis], starts[-1], *model.shape[axis + 1 :]))
    placed = [
        (
            Window(shape, whole.strides, start * whole.strides[axis]),
            _contents(first.contents, _converted(x, type_of(model))),
        )
        for x, shape, start in zip(parts, shapes, starts, strict=False)
        if shape[axis]
    ]
    return lazy(placed[0][1].assemble(whole.shape, placed))


def _joined(prepare: Function, axis: int) -> Function:
    """Return a function such as np.vstack, which concatenates arrays once they are prepared."""

    def lowered(arrays: Sequence[Any], **options: Any) -> Any:
        parts = [prepare(_as_array(x)) for x in arrays]
        return numpy.concatenate(parts, min(axis, parts[0].ndim - 1), **options)

    return lowered


def _stack(arrays: Sequence[Any], axis: int = 0, **options: Any) -> Any:
    return numpy.concatenate(
        [numpy.expand_dims(_as_array(x), axis) for x in arrays], axis, **options
    )


def _roll(x: TracedArray, shift: Any, axis: Any = None) -> Any:
    if not isinstance(shift, int) or not (isinstance(axis, int) or x.ndim == 1):
        return x._moved(lambda a: numpy.roll(a, shift, axis))
    head, tail = numpy.split(x, [-int(shift) % x.shape[axis or 0]], axis or 0)
    return numpy.concatenate([tail, head], axis or 0)


def _pad(x: TracedArray, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if options or mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        return NotImplemented
    return x._moved(lambda a: numpy.pad(a, pad_width, mode))


def _take(x: Any, indices: Any, axis: int | None = None, **options: Any) -> Any:
    if options:
        return NotImplemented
    axis, x = (0, x.ravel()) if axis is None else (normalize_axis_index(axis, x.ndim), x)
    rows = numpy.moveaxis(x, axis, 0)[indices := _converted(_as_array(indices), int)]
    count = numpy.ndim(indices)
    return numpy.moveaxis(rows, range(count), range(axis, axis + count)) if axis else rows


def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    like = weights if is_lazy(weights) else x
    length = (
        max(int(x.max()) + 1, minlength) if not minlength or x.max() >= minlength else minlength
    )
    if x.min() < 0:
        raise ValueError("bincount takes no negative numbers.")
    values = numpy.ones(len(x), int) if weights is None else _converted(weights, float)
    return lazy(_contents(like.contents, values).scatter(_contents(like.contents, x), length))


def _filled(number: Any = None) -> Function:
    def lowered(x: Any, *args: Any, dtype: Any = None, **options: Any) -> Any:
        fill, *rest = args if number is None else (number, *args)
        if rest or options or not is_lazy(x) or dtype not in (None, bool, int, float, x.dtype):
            return NotImplemented
        kind = dtype if isinstance(dtype, type) and dtype in (bool, int, float) else x.kind
        return lazy(x.contents.like(_converted(fill, kind)).view(Window.of(()).broadcast(x.shape)))

    return lowered


def _named(names: str) -> list[Function]:
    return [getattr(numpy, name) for name in names.split()]


_MOVES = {
    sliding_window_view,
    *_named("""array_split atleast_1d atleast_2d atleast_3d broadcast_to delete diag diagflat
        diagonal expand_dims flip fliplr flipud hsplit matrix_transpose moveaxis repeat rot90 split
        squeeze swapaxes take_along_axis tile transpose tril triu unstack vsplit"""),
}
_MOVING_METHODS = {"diagonal", "repeat", "squeeze", "swapaxes", "transpose"}
_READING_METHODS = {"item", "tolist"}
_METHODS = set(
    """all any argmax argmin argsort clip cumprod cumsum dot max mean min nonzero prod round std sum
    take trace var""".split()
)
_DIRECT: dict[Function, Function] = {  # these work on short views too
    numpy.shape: lambda a: a.shape,
    numpy.ndim: lambda a: a.ndim,
    numpy.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    numpy.reshape: lambda a, *args, shape=None, **options: a.reshape(*args or [shape], **options),
    numpy.ravel: TracedArray.ravel,
    numpy.copy: TracedArray.copy,
}
_FUNCTIONS: dict[Function, Function] = {
    **{f: _elementwise(f) for f in _named("where clip round around isclose nan_to_num sinc")},
    numpy.sum: _reduction(numpy.add, "axis dtype out keepdims initial where"),
    numpy.prod: _reduction(numpy.multiply, "axis dtype out keepdims initial where"),
    **dict.fromkeys(
        _named("max amax"), _reduction(numpy.maximum, "axis out keepdims initial where")
    ),
    **dict.fromkeys(
        _named("min amin"), _reduction(numpy.minimum, "axis out keepdims initial where")
    ),
    numpy.any: _reduction(numpy.logical_or, "axis out keepdims"),
    numpy.all: _reduction(numpy.logical_and, "axis out keepdims"),
    numpy.count_nonzero: lambda a, *args, **options: numpy.sum(a != 0, *args, **options),
    numpy.cumsum: _running(numpy.add),
    numpy.cumprod: _running(numpy.multiply),
    numpy.argmax: _first_of(numpy.max),
    numpy.argmin: _first_of(numpy.min),
    numpy.argsort: _argsort,
    numpy.sort: _sort,
    numpy.nonzero: lambda a: a.pinned().nonzero(),
    numpy.flatnonzero: lambda a: numpy.flatnonzero(a.pinned()),
    numpy.concatenate: _concatenate,
    numpy.append: lambda a, values, axis=None: numpy.concatenate([a, values], axis),
    numpy.stack: _stack,
    numpy.hstack: _joined(numpy.atleast_1d, 1),
    numpy.vstack: _joined(numpy.atleast_2d, 0),
    numpy.column_stack: _joined(lambda x: x if x.ndim > 1 else x[:, None], 1),
    numpy.roll: _roll,
    numpy.pad: _pad,
    numpy.take: _take,
    numpy.bincount: _bincount,
    numpy.zeros_like: _filled(0),
    numpy.empty_like: _filled(0),
    numpy.ones_like: _filled(1),
    numpy.full_like: _filled(),
}
