"""The arguments of a call: what varies between calls of one variant, and what tells variants apart.

Numbers and arrays are parts, whose shapes and types are in the `Shape`. So are `True`, `None` and
text, whole. Any other object is a part too, known by its identity, and is watched.
"""

from __future__ import annotations

import enum
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...core.operations.operation import Operand
from ...core.support.lists import NodeList
from ...core.support.numbers import is_number
from ...data.nests import NUMBER, Shape, as_array, assemble, parts_of, with_columns
from ...data.tables import columns_of, is_pandas, kinds_of, names_of
from ..runtime.memory import Array
from .guards import Uncompilable, Untraceable
from .loops import Stored
from .tables import BY_DTYPE, LARGE, array_of, floats_of, of_stored
from .tracers import EXACT, FloatTracer, IntTracer, Recorder, make_tracer

INTEGER = Shape("number", dtype="i")
_INTEGER_KINDS = "b", "i", "u"
_GAPS = "gaps"  # marks a frame that holds NaN
_FIXED = (type(None), bool, np.bool_, str, bytes, enum.Enum, range, complex)


class HoldsValues(Exception):
    """There is a node among the arguments, so the call belongs in a graph."""


class _Dict(NamedTuple):
    """Makes a dict of one of the standard library's own kinds again."""

    kind: type
    first: tuple[Any, ...]
    keys: tuple[Any, ...]

    def __call__(self, *items: Any) -> Any:
        return self.kind(*self.first, dict(zip(self.keys, items, strict=True)))


class _Frame(NamedTuple):
    """Makes a frame or a series again. Only floats vary: pandas needs masks and keys to be real."""

    kind: Any
    axes: tuple[tuple[Any, ...], ...]
    columns: tuple[Any, ...]  # the items and the dtype of each; None for one of floats

    def __call__(self, *floats: Any) -> Any:
        import pandas  # type: ignore[import-untyped]  # whoever passes a frame has it

        rows, given = list(self.axes[0]), map(np.asarray, floats)
        columns = [
            pandas.Series(list(own[0]), rows, own[1]) if own else pandas.Series(next(given), rows)
            for own in self.columns
        ]
        if len(self.axes) == 1:
            return columns[0]
        return self.kind(dict(enumerate(columns))).set_axis(list(self.axes[1]), axis=1)


def take_apart(x: Any, parts: list[Any]) -> Shape:
    kind = type(x)
    if kind is float:
        parts.append(x)
        return NUMBER
    if kind is np.ndarray and x.ndim and x.dtype.kind in "biuf":
        parts.append(x)
        return Shape("array", x.shape, (), None, x.dtype.kind)
    if kind in (defaultdict, Counter, OrderedDict):
        maker = _Dict(kind, (x.default_factory,) if kind is defaultdict else (), tuple(x))
        return Shape(maker, (), tuple([take_apart(item, parts) for item in x.values()]))
    if isinstance(x, list | tuple | dict):
        items, start = x.values() if isinstance(x, dict) else x, len(parts)
        shape = Shape.of(x, tuple([take_apart(item, parts) for item in items]))
        if shape.kind is kind or not _adds_behaviour(x):
            return shape
        parts[start:] = [x]  # it stays whole, as any other object does
        return Shape("object", (id(x),))
    if isinstance(x, Operand):
        raise HoldsValues
    if isinstance(x, _FIXED):
        return Shape("fixed", (bool(x) if isinstance(x, bool) else x,), dtype=kind.__name__)
    if is_number(x):
        is_integer = isinstance(x, Integral) or getattr(x, "dtype", np.dtype(float)).kind in "iu"
        parts.append(int(x) if is_integer else float(x))
        return INTEGER if is_integer else NUMBER
    if getattr(x, "ndim", 0) and hasattr(x, "__array__"):
        if isinstance(x, np.matrix) or (isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x)):
            raise TypeError(
                f"Compiled code cannot follow the arithmetic of a {kind.__name__}. Pass plain "
                "arrays: np.asarray(matrix), or x.filled(0) and x.mask."
            )
        if not is_pandas(x):
            return take_apart(real_array(x, "An argument"), parts)._replace(columns=names_of(x))
        start = len(parts)
        shape = _frame(x, parts)
        has_gaps = any(np.isnan(part).any() for part in parts[start:])
        return shape._replace(dtype=_GAPS) if has_gaps else shape
    parts.append(x)
    return Shape("object", (id(x),))


def _adds_behaviour(x: Any) -> bool:
    """Whether a plain list, tuple or dict of the same items would not do in its place."""
    own = (c for c in type(x).__mro__ if c.__module__ not in ("builtins", NodeList.__module__))
    members = (member for c in own for member in vars(c).items())
    adds = (callable(value) or not name.startswith("__") for name, value in members)
    return any(adds) or bool(getattr(x, "__dict__", None))


def _frame(x: Any, parts: list[Any]) -> Shape:
    axes = tuple(map(tuple, x.axes))
    if kinds_of(x) <= {"f"}:
        return Shape(type(x), axes, (take_apart(real_array(x, "An argument"), parts),))
    fixed, children = list[Any](), []
    for column in columns_of(x):
        if column.dtype == object and any(isinstance(item, Operand) for item in column):
            raise HoldsValues
        if column.dtype.kind == "f":
            children.append(take_apart(real_array(column, "An argument"), parts))
            fixed.append(None)
        else:
            fixed.append((tuple(column.tolist()), column.dtype))
    return Shape(_Frame(type(x), axes, tuple(fixed)), (), tuple(children))


def _has_gaps(shape: Shape) -> bool:
    return shape.dtype == _GAPS or any(map(_has_gaps, shape.children))


def widened(array: Array) -> Array:
    """A copy with the numbers as compiled code has them, which neither wrap around nor round."""
    if array.dtype.kind in "iu":
        return array.astype(np.int64 if int(array.max(initial=0)) < 2**63 else object)
    return array.astype(bool if array.dtype.kind == "b" else float)


def real_array(x: Any, what: str) -> Array:
    array = np.asarray(as_array(x, what))
    if array.dtype.kind != "O":
        return array
    for item in array.flat:
        if isinstance(item, Operand):
            raise HoldsValues
        if type(item) is not float and not is_number(item):
            raise TypeError(f"{what} holds {item!r}, which is not a number.")
    return array.astype(float)


def numbers_of(shapes: Sequence[Shape], parts: Sequence[Any]) -> tuple[list[float], list[Array]]:
    """The inputs of the program, and the arrays that those are addresses of."""
    numbers, kept = [], []
    for shape, part in zip(shapes, parts, strict=True):
        if shape is NUMBER:
            numbers.append(part)
        elif shape.kind == "number":
            if abs(part) >= EXACT:
                raise Untraceable
            numbers.append(part)
        elif shape.kind == "array" and part.size > LARGE:
            kept.append(floats_of(part))
            numbers.append(kept[-1].ctypes.data)
        elif shape.kind == "array":
            numbers += (part if shape.dtype == "f" else floats_of(part)).ravel().tolist()
    return numbers, kept


def on_tracers(
    f: Callable[..., Any],
    recorder: Recorder,
    shape: Shape,
    parts: Sequence[Any],
    refs: Sequence[int],
    row: Sequence[tuple[Sequence[Any], tuple[int, ...]]] = (),
) -> Any:
    """`f` of the arguments, whose inputs are at `refs`, and of each array of a row of `vmap`.

    NumPy wants real ints and bools in places where it never asks a tracer, as in `table[indices]`
    and `np.arange(n)`. So if `f` fails, it gets the real arrays of those, then the real ints, and
    last the real row.
    """
    if _has_gaps(shape):
        raise Uncompilable(
            "An argument is a series or a frame with missing numbers, which pandas would not see "
            "in compiled code. So this function runs in Python. Use .dropna() or .to_numpy() first."
        )
    pinned, go_back = set[str](), recorder.checkpoint()
    left = sorted({own.kind for own in parts_of(shape) if own.dtype in _INTEGER_KINDS})
    left += ["row"] * any(isinstance(x, int) for items, _ in row for x in items[:1])
    while True:
        try:
            own = (_of_row(items, dimensions, "row" in pinned) for items, dimensions in row)
            return f(_tracers(recorder, shape, parts, refs, pinned), *own)
        except (TypeError, IndexError, AttributeError):
            if not left:
                raise
        go_back()
        pinned.add(left.pop(0))


def _of_row(items: Sequence[Any], dimensions: tuple[int, ...], is_pinned: bool) -> Any:
    if not (is_pinned and items and isinstance(items[0], int)):
        return array_of(items, dimensions)
    numbers = [x.pinned() for x in items]
    return np.reshape(numbers, dimensions) if dimensions else numbers[0]


def _pinned(traced: Any, part: Any) -> Any:
    """The real argument. The code will serve only calls that have the same."""
    if not isinstance(part, np.ndarray):
        return traced.pinned()
    if part.size and abs(traced - part.astype(float)).sum():  # it asks, and the answer is no
        raise Untraceable
    return widened(part)


def _tracers(
    recorder: Recorder, shape: Shape, parts: Sequence[Any], refs: Sequence[int], pinned: set[str]
) -> Any:
    def each(refs: Iterator[int]) -> Iterator[Any]:
        for own, part in zip(parts_of(shape), parts, strict=True):
            if own.kind == "object":
                yield part
            elif own.kind == "number":
                yield make_tracer(
                    IntTracer if own.dtype == "i" else FloatTracer, recorder, next(refs)
                )
            elif own.size > LARGE:
                rows, *rest = own.keys
                stored = Stored(recorder, next(refs), rows, math.prod(rest), BY_DTYPE[own.dtype])
                yield with_columns(of_stored(stored, tuple(rest)), own.columns)
            else:
                items = [
                    make_tracer(BY_DTYPE[own.dtype], recorder, next(refs)) for _ in range(own.size)
                ]
                yield with_columns(array_of(items, own.keys), own.columns)

    given = (
        _pinned(x, part) if own.kind in pinned and own.dtype in _INTEGER_KINDS else x
        for x, own, part in zip(each(iter(refs)), parts_of(shape), parts, strict=True)
    )
    return assemble(shape, given)


def objects_in(shape: Shape, parts: Sequence[Any]) -> list[Any]:
    return [part for own, part in zip(parts_of(shape), parts, strict=True) if own.kind == "object"]
