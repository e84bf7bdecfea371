"""Nests: numbers and arrays inside lists, tuples, dicts and data frames (JAX's "pytrees").

One walk takes a nest apart into its contents and a hashable `Shape`, at either of two depths:

    flatten / build     every number on its own, for transforms that make a node of each
    split / assemble    arrays and unknown objects whole, for the compiler

`CONTAINERS` lists the types that the walk enters.
"""

from __future__ import annotations

import math
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.support.lists import NodeList
from ..core.support.numbers import arrays_module, as_float, is_lazy, is_number
from .objects import slots_of
from .tables import (
    Array,
    Labels,
    Names,
    Table,
    aligned,
    columns_of,
    is_pandas,
    kinds_of,
    names_of,
    to_numpy,
)

Nest: TypeAlias = Any
Leaf: TypeAlias = Any  # a plain number, or an operand such as a Value or a tracer
Part: TypeAlias = Any  # a leaf, a whole array, or an object that is no container


class Shape(NamedTuple):
    """The structure of a nest, without its numbers."""

    # A container's type, or a leaf. What is "fixed", such as None, is kept in the shape itself.
    kind: type | Literal["number", "array", "fixed", "object"]
    # A dict's keys, a frame's `Labels`, an array's dimensions, the fixed value, an object's id.
    keys: tuple[Any, ...] = ()
    children: tuple[Shape, ...] = ()
    columns: Names | None = None  # of an array that came from a data frame
    dtype: str = ""  # from `split`: NumPy's letter for the kind of number, or a frame's traits
    # What else rebuilds a container, such as a default_factory. From `split`, a part's exact type.
    settings: object = None

    @staticmethod
    def of(holder: Nest, children: tuple[Shape, ...]) -> Shape:
        """Return the shape of a container whose items have these shapes."""
        kind: Any = type(holder)
        if kind is list or kind is tuple:
            return _new_shape(Shape, (kind, (), children, None, "", None))
        if kind is dict:
            return _new_shape(Shape, (kind, tuple(holder), children, None, "", None))
        entry = _entry(kind)
        assert entry, f"{kind.__name__} is no container"
        keys = tuple(holder) if isinstance(holder, dict) else ()
        kind = entry.base if kind is NodeList or _has_attributes(holder, entry.base) else kind
        return Shape(kind, keys, children, settings=entry.settings(holder))

    @property
    def is_frame(self) -> bool:
        return hasattr(self.kind, "iloc")

    @property
    def is_dict(self) -> bool:
        return isinstance(self.kind, type) and issubclass(self.kind, dict)

    @property
    def size(self) -> int:
        """How many numbers the nest holds."""
        if self.kind in ("number", "array"):
            return math.prod(self.keys)
        return sum(child.size for child in self.children)


_new_shape = tuple.__new__  # a third of the time of Shape(...), which each compiled call pays
NUMBER = Shape("number")
INTEGER = Shape("number", dtype="i")
LAZY = "lazy"  # the dtype of an array that is one leaf
_PARTS = ("number", "array", "object")


# ---- The table of containers


class Container(NamedTuple):
    """How to read and rebuild one type, and its subclasses.

    Only the base type's own methods are used, so a subclass may override any, `__init__` too.
    """

    base: type
    items: Callable[[Any], Iterable[Nest]]
    rebuild: Callable[[Any, Sequence[Nest]], Nest]  # from the shape and the new items
    settings: Callable[[Any], Hashable] = lambda _: None


def _filled(base: Any) -> Callable[[Any, Sequence[Nest]], Nest]:
    """Return a `rebuild` that makes an empty instance, and fills it with `base.__init__`."""

    def rebuild(shape: Any, items: Sequence[Nest]) -> Nest:
        new = base.__new__(shape.kind)
        if base is deque:
            deque.__init__(new, items, shape.settings)
        elif base is list:
            list.__init__(new, items)
        else:
            if base is defaultdict:
                defaultdict.__init__(new, shape.settings)
            for key, item in zip(shape.keys, items, strict=True):
                base.__setitem__(new, key, item)
        return new

    return rebuild


CONTAINERS = (  # the first that fits counts
    Container(tuple, tuple.__iter__, lambda shape, items: tuple.__new__(shape.kind, items)),
    Container(list, list.__iter__, _filled(list)),
    Container(deque, deque.__iter__, _filled(deque), lambda x: x.maxlen),
    Container(defaultdict, dict.values, _filled(defaultdict), lambda x: x.default_factory),
    Container(OrderedDict, OrderedDict.values, _filled(OrderedDict)),
    Container(dict, dict.values, _filled(dict)),
)


@lru_cache(maxsize=1024)
def _entry(kind: type) -> Container | None:
    return next((entry for entry in CONTAINERS if issubclass(kind, entry.base)), None)


def _has_attributes(x: Nest, base: type) -> bool:
    """Whether an instance of a subclass holds more than its items, so that it cannot be rebuilt."""
    kind: Any = type(x)
    is_built_in = kind is not base and hasattr(kind, "n_fields")  # such as time.struct_time
    return is_built_in or bool(slots_of(kind) or getattr(x, "__dict__", None))


def items_of(x: Nest) -> Iterable[Nest] | None:
    """Return a container's items (a dict's values), or None if `x` is no container."""
    entry = _entry(type(x))  # type: ignore[arg-type]
    return entry.items(x) if entry else None


def container(shape: Shape, children: Sequence[Nest]) -> Nest:
    """Return the outermost container of `shape`, holding these children."""
    kind: Any = shape.kind
    if kind is list or kind is tuple:
        return kind(children)
    if kind is dict:
        return dict(zip(shape.keys, children, strict=True))
    if kind == "fixed":
        return shape.keys[0]
    entry = _entry(kind)
    return entry.rebuild(shape, children) if entry else _frame(shape, children)


# ---- pandas, which keeps its labels: frame[0] is a column, where array[0] is a row


class _FixedColumn(NamedTuple):
    items: tuple[Any, ...]
    dtype: Any


class _SeriesName:
    """Series that differ only in their names have one shape, and so can be stacked."""

    def __init__(self, name: Hashable) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SeriesName)

    def __hash__(self) -> int:
        return 0


def _frame_shape(x: Table, children: Iterable[Shape]) -> Shape:
    """The children are one array of all the numbers, or else one child for each column."""
    name = _SeriesName(x.name) if x.ndim == 1 else None
    return Shape(type(x), tuple(map(Labels, x.axes)), tuple(children), settings=name)


def _frame(shape: Shape, children: Sequence[Any]) -> Table:
    import pandas  # type: ignore[import-untyped]

    kind: Any = shape.kind
    rows, *columns = (labels.index.view() for labels in shape.keys)
    options = {"name": shape.settings.name} if isinstance(shape.settings, _SeriesName) else {}
    if len(children) == 1 and not isinstance(children[0], _FixedColumn):
        fits = getattr(children[0], "ndim", 0) == len(shape.keys)  # a Jacobian or vmap adds axes
        items = children[0].unrolled() if is_lazy(children[0]) else children[0]
        return kind(items, rows, *columns, **options) if fits else items
    series = [
        pandas.Series(list(x.items), dtype=x.dtype, **options)
        if isinstance(x, _FixedColumn)
        else pandas.Series(x.__array__())
        for x in children
    ]
    frame = kind(dict(enumerate(series))).set_axis(columns[0], axis=1) if columns else series[0]
    return frame.set_axis(rows)


# ---- Taking a nest apart


def _walk(x: Nest, leaf: Callable[[Any], Shape], is_opaque: Callable[[Any], bool] | None) -> Shape:
    """Return the shape of `x`, calling `leaf` on all that is no container or is opaque."""
    kind: Any = type(x)
    if kind is float or (entry := _entry(kind)) is None or (is_opaque and is_opaque(x)):
        return leaf(x)
    items = x if kind is tuple or kind is list else entry.items(x)
    return Shape.of(x, tuple([_walk(item, leaf, is_opaque) for item in items]))


def flatten(
    nest: Nest,
    what: str = "An argument",
    fixed: Callable[[Any], bool] | None = None,
    keep_whole: bool = False,
    keep_lazy: bool = False,
) -> tuple[list[Leaf], Shape]:
    """Return the floats and operands in a nest, in order, and its shape.

    `what` names the nest in errors. None, and whatever `fixed` accepts, is kept in the shape.
    With `keep_whole`, ints and bools are not converted to floats. A range counts as a list, and a
    polars or Arrow table as an array. With `keep_lazy`, a long array of compiled code is one leaf.

    >>> leaves, shape = flatten({"w": [1, 2], "b": 3})
    >>> leaves, build(shape, "xyz")
    ([1.0, 2.0, 3.0], {'w': ['x', 'y'], 'b': 'z'})
    """
    leaves: list[Leaf] = []

    def as_leaf(x: Any) -> Leaf:
        if type(x) is float or isinstance(x, Operand):
            return x
        if not is_number(x):
            raise TypeError(f"{what} has an array whose items are not all numbers.")
        x = truth(x.item() if hasattr(x, "dtype") else x)
        return x if keep_whole and isinstance(x, int) else as_float(x, what)

    def leaf(x: Any) -> Shape:
        if x is None or (fixed and fixed(x)):
            return Shape("fixed", (x,))
        if type(x) is float or isinstance(x, Operand) or is_number(x):
            leaves.append(as_leaf(x))
            return NUMBER
        if keep_lazy and is_lazy(x) and x.stays_lazy:
            leaves.append(x)
            return Shape("array", x.shape, dtype=LAZY)
        if isinstance(x, range):
            return Shape(list, (), tuple(map(leaf, x)))
        if not hasattr(type(x), "__array__"):
            raise TypeError(
                f"{what} must be a real number, an array, or lists, tuples and dicts of those, "
                f"not {type(x).__name__}."
            )
        array = as_array(x, what)
        if array.dtype.kind == "O":
            leaves.extend(map(as_leaf, array.flat))
        else:
            is_kept = keep_whole and array.dtype.kind != "f"
            leaves.extend((array if is_kept else array.astype(float)).ravel().tolist())
        if is_pandas(x):
            return _frame_shape(x, [Shape("array", array.shape)])
        return Shape("array", array.shape, columns=names_of(x)) if array.ndim else NUMBER

    return leaves, _walk(nest, leaf, fixed)


class HoldsValues(Exception):
    """`split` has met an operand, such as a Value, where it expects plain data."""


def split(
    nest: Nest, parts: list[Part], what: str = "An argument", with_operands: bool = False
) -> Shape:
    """Append the nest's numbers, whole arrays and unknown objects to `parts`. Return its shape.

    Two nests have equal shapes if one compiled program can serve both. So the shape has the types
    of the numbers, the identity of each object, and all that is no number: None, bools, text,
    ranges, enums, and those columns of a pandas frame that are not floats. An operand raises
    `HoldsValues` or, `with_operands`, gives its part the dtype "O".
    """
    import numpy

    def leaf(x: Any) -> Shape:
        kind = type(x)
        if kind is float:
            parts.append(x)
            return NUMBER
        if kind is numpy.ndarray and x.ndim and x.dtype.kind in "biuf":
            parts.append(x)
            return _new_shape(Shape, ("array", x.shape, (), None, x.dtype.kind, x.dtype))
        if kind is int:
            parts.append(x)
            return INTEGER
        if isinstance(x, Operand):
            return with_values(x)
        if x is None or isinstance(x, bool | numpy.bool_ | str | bytes | Enum | range | complex):
            return Shape("fixed", (bool(x) if isinstance(x, bool) else x,), dtype=kind.__name__)
        if is_number(x):
            is_integer = isinstance(x, Integral) or (hasattr(x, "dtype") and x.dtype.kind in "iu")
            parts.append(int(x) if is_integer else float(x))
            shape = INTEGER if is_integer else NUMBER
            return shape._replace(settings=(kind, getattr(x, "dtype", None)))
        if is_pandas(x):
            pieces = [x] if kinds_of(x) <= {"f"} else columns_of(x)
            # Compiled code may depend on a series' name, and on which numbers are missing.
            traits = x.name if x.ndim == 1 else None, numpy.flatnonzero(x.isna()).tolist()
            return _frame_shape(x, map(of_columns, pieces))._replace(dtype=repr(traits))
        if hasattr(kind, "__array__") and getattr(x, "shape", None) != ():
            try:
                shape = leaf(array := real_array(x, what))
            except HoldsValues:
                return with_values(as_array(x, what))._replace(columns=names_of(x))
            return shape._replace(columns=names_of(x), settings=(kind, array.dtype))
        parts.append(x)
        return Shape("object", (id(x),))

    def with_values(x: Part) -> Shape:
        if not with_operands:
            raise HoldsValues
        if isinstance(x, Operand):
            parts.append(x)
            return Shape("number", dtype="O")
        parts.append(numpy.asarray(x))
        return Shape("array", x.shape, dtype="O")

    def of_columns(x: Table) -> Shape:
        if kinds_of(x) <= {"f"}:
            return leaf(real_array(x, what))
        items = tuple(x.tolist())  # pandas needs its masks and keys to be real
        if x.dtype == object and any(isinstance(item, Operand) for item in items):
            return with_values(as_array(x, what))
        return Shape("fixed", (_FixedColumn(items, x.dtype),))

    return _walk(nest, leaf, _cannot_be_rebuilt)


def _cannot_be_rebuilt(x: Nest) -> bool:
    kind: Any = type(x)
    entry = None if kind is list or kind is tuple or kind is dict else _entry(kind)
    return entry is not None and _has_attributes(x, entry.base)


def as_array(x: Table, what: str) -> Array:
    """Return a table in a nest as a NumPy array of real numbers or of objects."""
    import numpy

    if isinstance(x, numpy.matrix):
        raise TypeError(
            f"{what} is an np.matrix, whose * and ** differ from an array's. Pass plain arrays: "
            "np.asarray(matrix)."
        )
    array = to_numpy(x, what)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype.name}.")
    return array


def real_array(x: Table, what: str) -> Array:
    """Like `as_array`, but an array of objects becomes one of floats or raises `HoldsValues`."""
    array = as_array(x, what)
    if array.dtype.kind != "O":
        return array
    for item in array.flat:
        if isinstance(item, Operand):
            raise HoldsValues
        if type(item) is not float and not is_number(item):
            raise TypeError(f"{what} holds {item!r}, which is not a number.")
    return array.astype(float)


def flatten_like(shape: Shape, nest: Nest) -> list[Leaf]:
    """Return the leaves of `nest` in the order of `shape`, matching keys and labels by name.

    A list may stand for a tuple or an array. Raises ValueError if the two do not match.
    """
    if shape.kind == "fixed":
        return []
    if shape.is_frame:
        nest = aligned(nest, shape.keys)
        pieces = columns_of(nest) if len(shape.children) > 1 else [nest]
        return [x for pair in zip(shape.children, pieces, strict=True) for x in flatten_like(*pair)]
    if isinstance(shape.kind, str):
        leaves, found = flatten(nest, keep_lazy=shape.dtype == LAZY)
        if _dimensions(found) != shape.keys:
            wanted = f"an array of shape {shape.keys}" if shape.keys else "one number"
            raise ValueError(f"expected {wanted}, not {type(nest).__name__} of size {found.size}.")
        return [build(found, leaves)] if shape.dtype == LAZY else leaves
    if shape.is_dict:
        if not isinstance(nest, dict) or set(nest) != set(shape.keys):
            raise ValueError(f"expected a dict with the keys {list(shape.keys)}.")
        nest = [nest[key] for key in shape.keys]
    elif isinstance(nest, dict) or not hasattr(nest, "__len__") or len(nest) != len(shape.children):
        raise ValueError(f"expected {len(shape.children)} item(s) in a {shape.kind.__name__}.")
    return [x for pair in zip(shape.children, nest, strict=True) for x in flatten_like(*pair)]


def _dimensions(shape: Shape) -> tuple[int, ...] | None:
    """Return the dimensions that a nest would have as an array, or None if it cannot be one."""
    if shape.kind in ("number", "array"):
        return shape.keys
    inner = set(map(_dimensions, shape.children)) or {()}
    if shape.is_dict or shape.kind == "fixed" or len(inner) > 1 or (first := inner.pop()) is None:
        return None
    return first if shape.is_frame else (len(shape.children), *first)


def parts_of(shape: Shape) -> Iterator[Shape]:
    """Yield the shapes of a nest's numbers, arrays and objects, in order."""
    if shape.kind in _PARTS:
        yield shape
    for child in shape.children:
        yield from parts_of(child)


# ---- Putting it together again


def build(shape: Shape, leaves: Iterable[Leaf]) -> Nest:
    """Undo `flatten`. Where the new leaves are nests themselves, an array gains their axes."""
    return _build(shape, iter(leaves))


def _build(shape: Shape, leaves: Iterator[Leaf]) -> Nest:
    if shape.kind == "number" or shape.dtype == LAZY:
        return next(leaves)
    if shape.kind == "array":
        return with_columns(stack(list(islice(leaves, shape.size)), shape.keys), shape.columns)
    return container(shape, [_build(child, leaves) for child in shape.children])


def build_blocks(outer: Shape, inner: Shape, matrix: Array) -> Nest:
    """Cut a matrix into `build(outer, [build(inner, row) for row in matrix])`, block by block."""

    def cut(shape: Shape, block: Array, whole: Callable[[Shape, Array], Nest]) -> Nest:
        """Share the last axis between the children, unless `whole` takes the shape as it is."""
        if (found := whole(shape, block)) is not None:
            return found
        edges = pairwise(accumulate((child.size for child in shape.children), initial=0))
        pairs = zip(shape.children, edges, strict=True)
        return container(shape, [cut(child, block[:, a:b], whole) for child, (a, b) in pairs])

    def of_rows(rows: Shape, block: Array) -> Nest:
        def of_columns(columns: Shape, block: Array) -> Nest:
            is_whole = _is_rectangular(columns) if rows.keys else columns.kind in _PARTS
            return block.reshape(rows.keys + _dimensions(columns)) if is_whole else None  # type: ignore[operator]

        return cut(inner, block.T, of_columns) if rows.kind in _PARTS else None

    return cut(outer, matrix.T, of_rows)


def assemble(shape: Shape, parts: Iterable[Part]) -> Nest:
    """Undo `split`: put one of `parts` in the place of each number, array and object."""
    parts = iter(parts)
    if shape.kind in _PARTS:
        return next(parts)
    return container(shape, [assemble(child, parts) for child in shape.children])


def map_parts(f: Callable[[Part], Part], nest: Nest) -> Nest:
    """Return the nest with `f` applied to all in it that is no container."""
    items = None if _cannot_be_rebuilt(nest) else items_of(nest)
    if items is None:
        return f(nest)
    return container(Shape.of(nest, ()), [map_parts(f, item) for item in items])


def with_columns(row: Part, columns: Collection[Any] | None) -> Part:
    """Attach the names of a frame's columns to one of its rows, so that a model can match them."""
    if columns is not None and getattr(row, "ndim", 0) == 1:
        row = row.__array__().astype(object).view(arrays_module("value_array").ValueArray)
        row.columns = columns
    return row


def stack(items: list[Nest], dimensions: tuple[int, ...]) -> Nest:
    """Join equal nests into one array or, unless they are plain lists, into one nest of arrays."""
    import numpy

    shape = flatten(items[0])[1] if items and not isinstance(items[0], float | int) else NUMBER
    if _is_rectangular(shape) or shape.is_frame:
        array = numpy.array(items)
        array = (
            array.view(arrays_module("value_array").ValueArray)
            if array.dtype.kind == "O"
            else array
        )
        return array.reshape(dimensions + array.shape[1:])
    keys = shape.keys if shape.is_dict else range(len(shape.children))
    return container(shape, [stack([item[key] for item in items], dimensions) for key in keys])


def _is_rectangular(shape: Shape) -> bool:
    if shape.kind is list:
        return len(set(shape.children)) <= 1 and all(map(_is_rectangular, shape.children[:1]))
    return shape.kind in ("number", "array")


def chosen_positions(argnums: int | Sequence[int], count: int) -> list[int]:
    """Return the positions that `argnums` picks among `count` arguments, each from 0."""
    argnums = argnums if isinstance(argnums, Iterable) else [argnums]
    if not all(isinstance(i, Integral) and -count <= i < count for i in argnums):
        raise TypeError(
            f"argnums={', '.join(map(repr, argnums))} needs more than the {count} positional "
            "argument(s) given. It counts from 0, and does not count keywords."
        )
    positions = [i % count for i in argnums]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums={tuple(argnums)} names an argument twice.")
    return positions
