"""The arguments of a call: what varies between calls of one variant, and what tells variants apart.

Numbers and arrays are parts, whose shapes and types are in the `Shape`. So are `True`, `None` and
text, whole. Any other object is a part too, known by its identity, and is watched.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.operand import Operand, is_number
from ...core.tables import names_of
from ...transforms.nests import NUMBER, Shape, as_array, assemble, is_frame, parts_of, with_columns
from ..run.memory import Array
from .loops import Stored
from .paths import Untraceable
from .stand_ins import EXACT, Plain, Whole, stand_in
from .tables import BY_DTYPE, LARGE, array_of, floats_of, of_stored

if TYPE_CHECKING:
    from .recorder import Recorder

WHOLE = Shape("number", dtype="i")
_FIXED = (type(None), bool, np.bool_, str, bytes, enum.Enum, range, complex)


class HoldsValues(Exception):
    """There is a node among the arguments, so the call belongs in a graph."""


def take_apart(x: Any, parts: list[Any]) -> Shape:
    kind = type(x)
    if kind is float:
        parts.append(x)
        return NUMBER
    if kind is np.ndarray and x.ndim and x.dtype.kind in "biuf":
        parts.append(x)
        return Shape("array", x.shape, (), None, x.dtype.kind)
    if isinstance(x, list | tuple | dict):
        items = x.values() if isinstance(x, dict) else x
        return Shape.of(x, tuple([take_apart(item, parts) for item in items]))
    if isinstance(x, Operand):
        raise HoldsValues
    if isinstance(x, _FIXED):
        return Shape("fixed", (bool(x) if isinstance(x, bool) else x,), dtype=kind.__name__)
    if is_number(x):
        is_whole = isinstance(x, Integral) or getattr(x, "dtype", np.dtype(float)).kind in "iu"
        parts.append(int(x) if is_whole else float(x))
        return WHOLE if is_whole else NUMBER
    if getattr(x, "ndim", 0) and hasattr(x, "__array__"):
        shape = take_apart(real_array(x, "An argument"), parts)
        if is_frame(x):
            return Shape(type(x), tuple(map(tuple, x.axes)), (shape,))
        return shape._replace(columns=names_of(x))
    parts.append(x)
    return Shape("object", (id(x),))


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


def stand_ins(recorder: Recorder, shape: Shape, parts: Sequence[Any], refs: Sequence[int]) -> Any:
    """The arguments for the traced function, whose inputs are at `refs`."""

    def each(refs: Iterator[int]) -> Iterator[Any]:
        for own, part in zip(parts_of(shape), parts, strict=True):
            if own.kind == "object":
                yield part
            elif own.kind == "number":
                yield stand_in(Whole if own.dtype == "i" else Plain, recorder, next(refs))
            elif own.size > LARGE:
                rows, *rest = own.keys
                stored = Stored(recorder, next(refs), rows, math.prod(rest), BY_DTYPE[own.dtype])
                yield with_columns(of_stored(stored, tuple(rest)), own.columns)
            else:
                items = [
                    stand_in(BY_DTYPE[own.dtype], recorder, next(refs)) for _ in range(own.size)
                ]
                yield with_columns(array_of(items, own.keys), own.columns)

    return assemble(shape, each(iter(refs)))


def objects_in(shape: Shape, parts: Sequence[Any]) -> list[Any]:
    return [part for own, part in zip(parts_of(shape), parts, strict=True) if own.kind == "object"]
