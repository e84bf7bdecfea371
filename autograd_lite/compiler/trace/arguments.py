"""The arguments of a call: what varies between calls of one variant, and what tells variants apart.

Numbers and arrays are parts, whose shapes and types are in the `Shape`. So are `True`, `None` and
text, whole. Any other object is a part too, known by its identity, and is watched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...arrays.lazy import SMALL
from ...data.nests import NUMBER, Shape, assemble, parts_of, split, with_columns
from ..runtime.memory import Array
from .guards import Uncompilable, Untraceable
from .indexed import BY_DTYPE, floats_of
from .mapping import array_of, lazy_argument, traced_argument
from .tracers import EXACT, FloatTracer, IntTracer, Recorder, make_tracer

_INTEGER_KINDS = "b", "i", "u"
_GAPS = "gaps"  # marks a frame that holds NaN


def take_apart(x: Any, parts: list[Any]) -> Shape:
    """`split`, with a mark on the shape if a frame in it holds NaN."""
    start = len(parts)
    shape = split(x, parts)
    if shape.children and _frame_has_nan(shape, iter(parts[start:])):
        return shape._replace(dtype=_GAPS)
    return shape


def _frame_has_nan(shape: Shape, parts: Iterator[Any]) -> bool:
    if shape.children and not shape.is_frame:
        return any(_frame_has_nan(child, parts) for child in shape.children)
    own = [next(parts) for _ in parts_of(shape)]
    return shape.is_frame and any(np.isnan(part).any() for part in own)


def _has_gaps(shape: Shape) -> bool:
    return shape.dtype == _GAPS or any(map(_has_gaps, shape.children))


def widened(array: Array) -> Array:
    """A copy with the numbers as compiled code has them, which neither wrap around nor round."""
    if array.dtype.kind in "iu":
        return array.astype(np.int64 if int(array.max(initial=0)) < 2**63 else object)
    return array.astype(bool if array.dtype.kind == "b" else float)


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
        elif shape.kind == "array" and part.size > SMALL:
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
    left = sorted({str(own.kind) for own in parts_of(shape) if own.dtype in _INTEGER_KINDS})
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
            elif own.size > SMALL:
                array = lazy_argument(recorder, next(refs), own.keys, own.dtype)
                yield with_columns(array, own.columns)
            else:
                items = [
                    make_tracer(BY_DTYPE[own.dtype], recorder, next(refs)) for _ in range(own.size)
                ]
                yield with_columns(traced_argument(recorder, items, own.keys), own.columns)

    given = (
        _pinned(x, part) if own.kind in pinned and own.dtype in _INTEGER_KINDS else x
        for x, own, part in zip(each(iter(refs)), parts_of(shape), parts, strict=True)
    )
    return assemble(shape, given)


def objects_in(shape: Shape, parts: Sequence[Any]) -> list[Any]:
    """Return what must be watched: the objects, and for their methods the containers' classes."""
    objects = [x for own, x in zip(parts_of(shape), parts, strict=True) if own.kind == "object"]
    return [*objects, *dict.fromkeys(_classes_in(shape))]


def _classes_in(shape: Shape) -> Iterator[type]:
    if isinstance(shape.kind, type) and shape.kind.__module__ != "builtins" and not shape.is_frame:
        yield shape.kind
    for child in shape.children:
        yield from _classes_in(child)
