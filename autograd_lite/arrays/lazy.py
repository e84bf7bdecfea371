"""A long array in compiled code, which stays a loop however many items it has.

The compiler provides immutable `Contents` with a few operations. A `TracedArray` gives them NumPy's
indexing, views and writes, and `lowering` NumPy's functions. A write gives an array new contents.
Which items a view or an index picks, NumPy itself works out, on an array of positions.

What has no form as a loop is unrolled: it gets an ordinary array, with a tracer for each item.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, NamedTuple, Protocol, Self

import numpy
from numpy.lib.stride_tricks import as_strided

from ..core.operations.operation import Operand
from ..core.support.numbers import AnswersNumPy, LazyArray, for_each_item, is_lazy, is_number
from ..core.value import Value
from ..data.nests import Nest
from ..data.tables import is_pandas
from ..functions import take
from .value_array import (
    Array,
    ArrayLike,
    Item,
    Mask,
    Option,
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
Function = Callable[..., ArrayLike]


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
        positions = numpy.array(self.offset)
        for length, stride in zip(self.shape, self.strides, strict=True):
            positions = positions[..., None] + numpy.arange(length) * stride
        return positions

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
    def node(self) -> Value | None:
        """The one node of the graph that stands for the whole array, if a gradient can reach it."""

    def like(self, x: ArrayLike) -> Self:
        """Convert a number or an ordinary array."""

    def item(self, position: int) -> Item: ...
    def map(self, f: Function, inputs: Sequence[Self | Item]) -> Self:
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

    def by_item(self) -> AbstractContextManager[None]:
        """Inside this, NumPy's functions do not make their operands lazy."""

    def will_unroll(self, count: int) -> None:
        """Refuse if the program has no room for so many more items."""

    def refuse(self, reason: str) -> BaseException:
        """Return the exception that says: this function runs in Python, since..."""


class _Memory:
    """What an array shares with its views."""

    def __init__(self, contents: Contents, refusal: str) -> None:
        self.latest, self.shape, self.size = contents, contents.shape, math.prod(contents.shape)
        self.patches: dict[int, Item] = {}  # single items that have been written since
        self.items: Array | None = None  # all items, once it is unrolled for good
        self.refusal = refusal  # why it must not be written to

    @cached_property
    def blank(self) -> Array:
        """An array for NumPy to take views of. Its items are never used."""
        return numpy.empty(self.size, numpy.uint8)

    def window(self, view: Array) -> Window:
        """Return the window that a view of the blank array is."""
        strides = (stride * (n > 1) for n, stride in zip(view.shape, view.strides, strict=True))
        return Window(view.shape, tuple(strides), view.ctypes.data - self.blank.ctypes.data)

    def item(self, position: int) -> Item:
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


class TracedArray(AnswersNumPy, LazyArray, numpy.lib.mixins.NDArrayOperatorsMixin):
    """NumPy's interface to some `Contents`. A write to it is refused if there is a `refusal`."""

    __class__ = numpy.ndarray  # type: ignore[assignment]
    _viewed: tuple[Contents, Contents] | None = None  # those of the memory, and this view of them
    _items: ArrayLike = None

    def __init__(self, contents: Contents, refusal: str = "") -> None:
        self._memory, self._window = _Memory(contents, refusal), Window.of(contents.shape)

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

    def beside(self, x: ArrayLike) -> ArrayLike:
        """Return another operand as a lazy array of the same program."""
        return x if is_lazy(x) else TracedArray(self._memory.latest.like(x))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[ArrayLike]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.unrolled() if self.size == 1 else numpy.empty(self.shape, bool))

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    # ---- Methods

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(numpy.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name in ("T", "mT"):
            return self.moved(lambda a: getattr(a, name))
        if name in _MOVING_METHODS:
            return partial(_moved_by_method, self, name)
        if name in _ALSO_FUNCTIONS:
            return partial(getattr(numpy, name), self)
        return getattr(self.unrolled() if name in ("item", "tolist") else self.unpacked(), name)

    def copy(self, *_: Option, **__: Option) -> ArrayLike:
        return lazy(self.contents) if self.stays_lazy else self.unrolled().copy()

    def __copy__(self, *_: object) -> ArrayLike:
        return self.copy()

    __deepcopy__ = __copy__

    def astype(self, dtype: Option, *args: Option, **options: Option) -> ArrayLike:
        for kind in (bool, int, float):
            if numpy.dtype(dtype) == kind and self.stays_lazy:
                return converted(self, kind).copy()
        return self.unrolled().astype(dtype, *args, **options)

    def reshape(self, *args: Option, **options: Option) -> ArrayLike:
        blank = self._window.on(self._memory.blank)
        is_view = numpy.may_share_memory(blank.reshape(*args, **options), blank)
        return _moved_by_method(self if is_view else self.copy(), "reshape", *args, **options)

    def ravel(self, order: Option = "C") -> ArrayLike:
        is_plain = order == "C" and not self._window.is_dense
        return _moved_by_method(self.copy() if is_plain else self, "ravel", order)

    def flatten(self, order: Option = "C") -> ArrayLike:
        return self.ravel(order).copy()

    def each_item(self, f: Function, inputs: Sequence[ArrayLike]) -> ArrayLike:
        return elementwise(lambda *arrays: for_each_item(f, arrays), inputs)

    def variable(self) -> TracedArray:
        return TracedArray(self.contents.variable())

    def detached(self) -> TracedArray:
        return TracedArray(self.contents.detached())

    # ---- Unrolling

    @property
    def items(self) -> ArrayLike:
        """The ordinary array, once this one has become one for good."""
        if self._items is None and self._memory.items is not None:
            items = self._window.on(self._memory.items)
            self._items = Mask(items) if self.kind is bool else items.view(ValueArray)
        return self._items

    @property
    def stays_lazy(self) -> bool:
        return self.items is None and is_long(self.shape) and self._memory.latest.can_loop

    def unrolled(self) -> ArrayLike:
        """Return the items as an ordinary array, which is only to be read."""
        return self._at(self._window) if self.items is None else self.items

    def _at(self, where: Window | Array) -> ArrayLike:
        self._memory.latest.will_unroll(math.prod(where.shape))
        positions = where.positions() if isinstance(where, Window) else where
        items = objects(list(map(self._memory.item, positions.ravel().tolist())), where.shape)
        return as_mask(items) if self.kind is bool else items.view(ValueArray)

    def unpacked(self) -> ArrayLike:
        """Return an ordinary array that NumPy may keep, and may write to.

        A small view of a large array must not unroll all of that. It gets a copy, and so neither
        may be written to any more.
        """
        memory = self._memory
        if self.items is None and (memory.refusal or memory.size > max(4 * SMALL, 2 * self.size)):
            memory.refusal = memory.refusal or "an array after NumPy has taken a part of it"
            copy = self.unrolled()
            (copy.items if isinstance(copy, Mask) else copy).flags.writeable = False
            return copy
        if self.items is None:
            memory.items = numpy.asarray(symbolic(self._at(Window.of((memory.size,)))), object)
        return self.items

    def pinned(self) -> Array:
        """Return the numbers of this call. The code will serve only calls that have the same."""
        numbers = self.contents.sample()
        if ((self != numbers) & ((self == self) | (numbers == numbers))).any():  # adds the guard
            raise self.contents.refuse("its arrays cannot be told from call to call.")
        return numbers

    def __array__(self, dtype: Option = None, copy: bool | None = None) -> Array:
        # NumPy wants real ints and bools as indices, and does not say when that is the purpose.
        is_index = self.kind is not float and self.size > SMALL and self.items is None
        array = self.pinned() if is_index else self.unpacked()
        return numpy.array(array, dtype, copy=copy or None, subok=True)

    # ---- Reading

    def moved(self, move: Function) -> ArrayLike:
        """Apply a function that only picks items, and fills any gaps with 0."""
        if self.items is not None:
            return move(self.items)
        memory, found = self._memory, move(self._window.on(self._memory.blank))
        if isinstance(found, list | tuple):
            return type(found)(map(self._view, found))
        if not found.size or numpy.may_share_memory(found, memory.blank):
            return self._view(found)
        positions = numpy.asarray(move(self._window.positions() + 1)) - 1
        if is_long(positions.shape) and memory.latest.can_loop:
            whole = memory.contents().view(Window.of((memory.size,)))
            picked = lazy(whole.take(whole.like(numpy.maximum(positions, 0))))
        else:
            picked = self._at(numpy.maximum(positions, 0))[()]
        return picked if positions.min() >= 0 else numpy.where(positions >= 0, picked, self.kind(0))

    def _view(self, blank: Array) -> ArrayLike:
        """Return the view of this array that corresponds to a view of the blank one."""
        if not blank.size:
            return numpy.empty(blank.shape, self.kind)
        view = object.__new__(TracedArray)
        view._memory, view._window = self._memory, self._memory.window(blank)
        return view if blank.ndim else self._memory.item(view._window.offset)

    def __getitem__(self, key: Option) -> ArrayLike:
        if self.items is not None:
            return self.items[key]
        if type(key) is int and self.ndim == 1:
            return self._memory.item(self._window.position(range(len(self))[key]))
        keys = list(map(as_operand, key if type(key) is tuple else [key]))
        if self.stays_lazy and self._is_traced_mask(keys):
            return Selection(self.copy(), self.beside(keys[0]))
        if self.size > SMALL and isinstance(key, Operand) and kind_of(key) is int:
            # The row is a copy, so that a write to either would not show in the other.
            row, reason = take(self, key), "an array of which it takes a row by a traced index"
            if self.ndim > 1:
                self._memory.refusal = reason
                return TracedArray(self.beside(row).contents, reason)
            return row
        are_indices = all(isinstance(x, numpy.ndarray | int) and kind_of(x) is int for x in keys)
        if are_indices and len(keys) <= self.ndim and any(is_long(numpy.shape(x)) for x in keys):
            return self._rows(keys)
        concrete = _concrete(keys)
        return self.moved(lambda a: a[concrete])

    def _is_traced_mask(self, keys: Sequence[ArrayLike]) -> bool:
        is_mask = len(keys) == 1 and _is_traced(keys[0]) and kind_of(keys[0]) is bool
        return is_mask and numpy.shape(keys[0]) == self.shape

    def _rows(self, keys: Sequence[ArrayLike]) -> ArrayLike:
        """Index the first axes by arrays of ints."""
        contents, count = self.contents, len(keys)
        index, *others = (
            self.beside(x).contents.as_index(n) for x, n in zip(keys, self.shape, strict=False)
        )
        for column, length in zip(others, self.shape[1:], strict=False):
            index = contents.map(lambda i, n, j: i * n + j, [index, length, column])
        rows = Window.of((math.prod(self.shape[:count]), *self.shape[count:]))
        return lazy((contents.view(rows) if others else contents).take(index))

    def pick_from(self, table: ArrayLike) -> ArrayLike:
        return self.beside(table)[self] if self.stays_lazy else table[self.unrolled()]

    # ---- Writing

    def __setitem__(self, key: Option, new: ArrayLike) -> None:
        memory = self._memory
        if memory.refusal:
            raise memory.latest.refuse(f"it writes into {memory.refusal}. Write into a .copy().")
        if self.items is not None or not memory.latest.is_local:
            key, new = replaced((key, new), TracedArray.unrolled)
            self.unpacked()[key] = new
            return
        keys = list(map(as_operand, key if type(key) is tuple else [key]))
        if self._is_traced_mask(keys):
            is_chosen = isinstance(new, Selection) and new.is_by(keys[0])
            if is_chosen or is_single(new):
                self[...] = numpy.where(keys[0], new.full if is_chosen else new, self)
                return
        concrete, new = _concrete(keys), converted(as_operand(new), self.kind)
        if not numpy.may_share_memory(
            blank := self._window.on(memory.blank)[concrete], memory.blank
        ):
            self._write(self._window.positions()[concrete], new)
        elif not (is_lazy(new) and (new._memory, new._window) == (memory, memory.window(blank))):
            self._write(memory.window(blank), new)  # unless it is there, as after a[i:j] += b

    def _write(self, where: Window | Array, new: ArrayLike) -> None:
        memory = self._memory
        if not is_long(where.shape):
            items = numpy.empty(where.shape, object)
            items[...] = bare(symbolic(new))
            positions = where.positions() if isinstance(where, Window) else where
            memory.patches.update(zip(positions.ravel().tolist(), items.flat, strict=True))
            return
        new = numpy.broadcast_to(self.beside(ready(new)), where.shape)
        if not isinstance(where, Window):  # of several values for one position, the last counts
            where, last = numpy.unique(where.ravel()[::-1], return_index=True)
            new = self.beside(new.ravel()[new.size - 1 - last])
        memory.write(where, memory.latest.map(lambda x: x, [new.contents]))  # a copy, as of now


_MOVING_METHODS = {"diagonal", "repeat", "squeeze", "swapaxes", "transpose"}
_ALSO_FUNCTIONS = {
    *"all any argmax argmin argsort clip cumprod cumsum dot max mean min nonzero prod".split(),
    *"round std sum take trace var".split(),
}


class Selection(TracedArray):
    """`full[mask]` for a traced mask, whose length is not known.

    While it `is_open`, ufuncs and reductions run over all of `full`. Anything else pins the mask.
    """

    def __init__(self, full: TracedArray, mask: TracedArray) -> None:
        self.full, self.mask = full, TracedArray(mask.contents)

    @cached_property
    def _memory(self) -> _Memory:  # type: ignore[override]
        return _Memory(self.mask.beside(self.full[self.mask.pinned()]).contents, "")

    @cached_property
    def _window(self) -> Window:  # type: ignore[override]
        return Window.of(self._memory.shape)

    @property
    def is_open(self) -> bool:
        return "_memory" not in vars(self)

    @property
    def shape(self) -> Shape:
        return (self.mask.sum(),) if self.is_open else super().shape

    @property
    def kind(self) -> type:
        return self.full.kind

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return self.full.dtype

    def is_by(self, mask: ArrayLike) -> bool:
        return self.is_open and self.mask.contents.is_same(self.mask.beside(mask).contents)

    def __setitem__(self, key: Option, new: ArrayLike) -> None:
        if key is ... and isinstance(new, Selection) and self.is_open and new.is_by(self.mask):
            self.full = converted(new.full, self.kind)
        else:
            super().__setitem__(key, new)


# ---- Operands, which may or may not be lazy


def lazy(contents: Contents) -> ArrayLike:
    """Return contents as the user gets them: a lazy array, or if short an array or a number."""
    array = TracedArray(contents)
    return array if is_long(contents.shape) else array.unrolled()[()]


def replaced(nest: Nest, convert: Callable[[TracedArray], object]) -> Nest:
    """Return some arguments with each lazy array converted."""
    if type(nest) in (list, tuple):
        return type(nest)(replaced(item, convert) for item in nest)
    if type(nest) is dict:
        return {key: replaced(item, convert) for key, item in nest.items()}
    return convert(nest) if is_lazy(nest) else nest


def lazy_among(nest: Nest) -> list[TracedArray]:
    found: list[TracedArray] = []
    replaced(nest, found.append)
    return found


def by_item(
    f: Function, args: Nest, options: Nest, convert: Callable[[TracedArray], ArrayLike]
) -> ArrayLike:
    """Call a function with ordinary arrays in place of lazy ones."""
    arrays = lazy_among((args, options))
    with arrays[0]._memory.latest.by_item() if arrays else nullcontext():
        return f(*replaced(args, convert), **replaced(options, convert))


def elementwise(f: Function, inputs: Sequence[ArrayLike]) -> ArrayLike:
    """Apply an elementwise function of arrays."""
    given = [ready(as_operand(x)) for x in inputs]
    # A series or a frame must give its labels to the result.
    if (arrays := lazy_among(given)) and not any(is_pandas(x) and x.size <= SMALL for x in given):
        with suppress(CannotLoop):
            operands = [x if is_single(x) else arrays[0].beside(x).contents for x in given]
            return lazy(arrays[0].contents.map(f, operands))
    return by_item(f, given, {}, TracedArray.unrolled)


def converted(x: ArrayLike, kind: type) -> ArrayLike:
    """Return numbers as bools, ints or floats, as an array of that kind would hold them."""
    if kind_of(x) is kind:
        return x
    if is_lazy(x):
        return elementwise(partial(converted, kind=kind), [x])
    if not _is_traced(x):
        return numpy.asarray(x).astype(kind)[()]
    return 1.0 * x if kind is float else cast(symbolic(x), kind)


def ready(x: ArrayLike) -> ArrayLike:
    """Return an operand that is lazy only if it can stay so."""
    return x.unrolled() if is_lazy(x) and not x.stays_lazy else x


def as_operand(x: ArrayLike) -> ArrayLike:
    """Return a list or a tuple as an array."""
    if type(x) not in (list, tuple):
        return x
    return numpy.stack(x) if lazy_among(x) else numpy.asarray(x)


def is_single(x: ArrayLike) -> bool:
    return isinstance(x, Operand) or (not is_lazy(x) and is_number(x))


def kind_of(x: ArrayLike) -> type:
    return x.kind if is_lazy(x) else type_of(x.to_numpy() if is_pandas(x) else x)


def _is_traced(x: ArrayLike) -> bool:
    if is_lazy(x) or isinstance(x, Mask | Operand):
        return True
    return isinstance(x, numpy.ndarray) and holds_operands(x)


def _concrete(keys: Sequence[Option]) -> tuple[Option, ...]:
    """Return an index with real ints and bools, for which NumPy gives an array."""
    given = [x.pinned() if is_lazy(x) else x for x in keys]
    given = [
        numpy.asarray(x) if isinstance(x, Mask) or is_pandas(x) else as_index(x) for x in given
    ]
    return (*given, *[...] * all(x is not ... for x in given))


def _moved_by_method(x: ArrayLike, name: str, *args: Option, **options: Option) -> ArrayLike:
    move = methodcaller(name, *replaced(args, TracedArray.pinned), **options)
    return x.moved(move) if is_lazy(x) else move(x)
