"""Arrays of stand-ins for ints and bools. We compute, and NumPy says what kind results."""

from collections.abc import Sequence
from typing import Any

import numpy

from ..core.support.numbers import is_lazy
from .masks import Mask, truths, unasked
from .value_array import array, bare, holds_operands, objects, wrapped

_BOOLS = bool, numpy.bool_
_WHOLES = int, numpy.integer, numpy.bool_


def type_of(x: Any) -> type:
    """Which of bool, int and float the number, or all items of the array, pass for."""
    if isinstance(x, _WHOLES):
        return bool if isinstance(x, _BOOLS) else int
    if not isinstance(x, numpy.ndarray | Mask):
        return type_of(numpy.asarray(x)) if isinstance(x, list | tuple) else float
    if x.dtype.kind != "O" or is_lazy(x) or not x.size:
        return {"b": bool, "i": int, "u": int}.get(x.dtype.kind, float)
    if not isinstance(x.item(0), _WHOLES) or not all(isinstance(y, _WHOLES) for y in x.flat):
        return float
    return bool if all(isinstance(y, _BOOLS) for y in x.flat) else int


def are_whole(inputs: Sequence[Any]) -> bool:
    """Whether these are all ints or bools, and some are stand-ins."""
    for x in inputs:
        if type_of(x) is float or is_lazy(x):
            return False
    return any(isinstance(x, Mask) or holds_operands(x) for x in inputs)


def result_type(f: Any, inputs: Sequence[Any]) -> type:
    """What NumPy's `f` makes of such inputs. It raises if NumPy would, as for bool − bool."""
    with numpy.errstate(all="ignore"):
        return type_of(f(*(numpy.ones(1, type_of(x)) for x in inputs)))


def counted(x: Any) -> Any:
    """With each bool as 0 or 1."""
    items = numpy.asarray(bare(unasked(x)))
    return wrapped(objects([0 + y for y in items.ravel().tolist()], items.shape)[()])


def fitted(new: Any, into: Any) -> Any:
    """What an array keeps of the numbers that are written into it."""
    if not are_whole([into]):
        return array(unasked(new))[()] if are_whole([new]) else new
    return unasked(cast(unasked(new), type_of(into)))


def cast(result: Any, kind: type) -> Any:
    """A result whose numbers are whole, as ints or as bools."""
    if kind is float:
        return result
    given = numpy.asarray(bare(result))
    items = [x.astype(kind) if hasattr(x, "astype") else kind(x) for x in given.ravel().tolist()]
    found = objects(items, given.shape)
    return truths(found) if kind is bool and found.ndim else wrapped(found[()])
