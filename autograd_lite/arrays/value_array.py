"""An array whose items are values, or values and floats in any mix."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy

from ..core import rules
from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.support.bulk import weighted_sums
from ..core.support.numbers import AnswersNumPy, LazyArray, as_float
from ..core.support.seam import tracers
from ..core.value import Value, number_of

Array = numpy.ndarray[Any, Any]
_get, _set = numpy.ndarray.__getitem__, numpy.ndarray.__setitem__


class ValueArray(AnswersNumPy, Array):
    """An array of objects on which NumPy's functions keep gradients.

    Most methods of an array call a ufunc, and so need nothing. These are the others.
    """

    __array_priority__ = 1.0  # so that X.dot(v), which does not ask us, gives one of these

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not int and isinstance(key, LazyArray):
            return key.pick_from(self)
        try:
            return _get(self, key)
        except IndexError:
            pass
        return _get(self, as_index(key))

    def __setitem__(self, key: Any, new: Any) -> None:
        if _starts_whole(self) or _starts_whole(new):
            from .wholes import fitted

            new = fitted(new, self)
        _set(self, key if type(key) is int else as_index(key), new)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.flat) if self.ndim == 1 else super().__iter__()

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        """Values are floats already, so `astype(float)` copies them with their gradients."""
        if is_float_type(dtype) and holds_operands(self):
            return array(self)
        return wrapped(bare(self).astype(dtype, *args, **options))

    def sum(self, *args: Any, **options: Any) -> Any:
        items = () if args or options else tuple(self.ravel().tolist())
        if items and type(items[0]) is Value:  # the usual case, without NumPy's detour
            return items[0].record(rules.total, items)
        return super().sum(*args, **options)

    def __matmul__(self, other: Any) -> Any:
        return _product(self, other) if _pair_up(self, other) else super().__matmul__(other)

    def __rmatmul__(self, other: Any) -> Any:
        return _product(other, self) if _pair_up(other, self) else super().__rmatmul__(other)

    def dot(self, other: Any, out: Any = None) -> Any:
        return numpy.dot(self, other, out)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:  # type: ignore[override]
        return numpy.clip(self, min, max, out)

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        return numpy.round(self, decimals, out)

    # NumPy's order has NaN last, and its argmax and argmin stop at the first NaN.

    def argsort(self, axis: Any = -1, *args: Any, **options: Any) -> Any:
        return _keys(self, lambda x: (x != x, x)).argsort(axis, *args, **options)

    def argmax(self, *args: Any, **options: Any) -> Any:
        return _keys(self, lambda x: (x != x, x)).argmax(*args, **options)

    def argmin(self, *args: Any, **options: Any) -> Any:
        return _keys(self, lambda x: (x == x, x)).argmin(*args, **options)

    def sort(self, axis: Any = -1, *args: Any, **options: Any) -> None:
        self[...] = numpy.take_along_axis(bare(self), self.argsort(axis, *args, **options), axis)

    def partition(self, kth: Any, axis: Any = -1, *args: Any, **options: Any) -> None:
        self.sort(axis)

    def argpartition(self, kth: Any, axis: Any = -1, *args: Any, **options: Any) -> Any:
        return self.argsort(axis)


_ARRAYS = numpy.ndarray, ValueArray


def _pair_up(a: Any, b: Any) -> bool:
    """Whether `a @ b` is the usual one, which can do without NumPy's detour."""
    for x in a, b:
        if type(x) not in _ARRAYS or x.dtype.char not in "dO" or not 0 < x.ndim < 3:
            return False
    return not tracers and a.shape[-1] == len(b)


def _product(a: Array, b: Array) -> Any:
    rows = a.tolist() if a.ndim == 2 else [a.tolist()]
    found = weighted_sums(rows, b.T.tolist() if b.ndim == 2 else [b.tolist()])
    shape = a.shape[:-1] + b.shape[1:]
    return objects(found, shape).view(ValueArray) if shape else found[0]


def _starts_whole(x: Any) -> bool:
    if type(x) is ValueArray and x.size:
        x = x.item(0)
    return isinstance(x, int) or getattr(x, "dtype", None) == numpy.bool_


def as_index(key: Any) -> Any:
    """With each array of objects that pass for bools or ints as a real array of those."""
    if type(key) is tuple:
        return tuple(map(as_index, key))
    if isinstance(key, numpy.ndarray):
        items = numpy.asarray(key)
        for kind in (bool, int) if items.dtype.hasobject else ():
            if all(isinstance(x, kind) for x in items.flat):
                return items.astype(kind)
    return key


def _keys(values: Array, key: Callable[[Any], Any]) -> Array:
    return objects([key(number_of(x)) for x in values.flat], values.shape)


def array(nest: Any) -> ValueArray:
    """An array of the values and numbers in `nest`, on which NumPy's functions keep gradients.

    >>> from autograd_lite import Value
    >>> x = Value(3)
    >>> numpy.log(array([x, 2])).sum().backward()
    >>> round(x.grad, 4)
    0.3333
    """
    if numpy.ma.is_masked(nest):
        raise ValueError("array() takes numbers, but some are masked. Use .filled() first.")
    try:
        given = numpy.asarray(nest)
    except ValueError as error:
        raise ValueError("array() needs rows that all have the same length.") from error
    if given.dtype.kind in "biuf":
        return given.astype(float).astype(object).view(ValueArray)
    if given.dtype.kind != "O":
        kind = "text" if given.dtype.kind in "SUT" else given.dtype.name
        raise TypeError(f"array() takes real numbers and Values, not {kind}.")
    items = [
        x if isinstance(x, Operand) and not isinstance(x, int) else as_float(x, "array()")
        for x in given.flat
    ]
    return objects(items, given.shape).view(ValueArray)


def objects(items: Sequence[Any], shape: Sequence[int]) -> Array:
    """A plain array of these items."""
    return numpy.fromiter(items, object, len(items)).reshape(shape)


def bare(x: Any) -> Any:
    """`x` in a form for which NumPy does not call us again."""
    if isinstance(x, ValueArray):
        return x.view(numpy.ndarray)
    x = truth(x)
    return objects([x], ()) if isinstance(x, Operand) else x


def items_of(x: Any) -> Array:
    """Any array, list or single number as a plain array of floats and operands."""
    if type(x) is numpy.ndarray and x.dtype.kind == "f" and x.itemsize <= 8:
        return x.astype(object)
    return (x if isinstance(x, ValueArray) and x.dtype.hasobject else array(x)).view(numpy.ndarray)


def wrapped(result: Any) -> Any:
    """What NumPy gives, with each array of objects as one of ours and no other."""
    if type(result) in _ARRAYS:
        return result.view(ValueArray if result.dtype == object else numpy.ndarray)
    if type(result) in (list, tuple):
        return type(result)(map(wrapped, result))
    return result


def delivered(result: Array, out: Any = None) -> Any:
    """A result as NumPy hands it over: in `out` if there is one, and as a number if it is one."""
    if out is None:
        return wrapped(result[()])
    check_destination(out)
    out[...] = result
    return out


def check_destination(out: Any) -> None:
    if out.dtype != object:
        raise TypeError(
            f"An array of {out.dtype} cannot hold Values. In place of a += b, write a = a + b, "
            "or start from an array that can: np.zeros_like(b), or ag.array(a)."
        )


def holds_operands(x: Any) -> bool:
    items = numpy.asarray(bare(x))
    return items.dtype == object and any(isinstance(item, Operand) for item in items.flat)


def is_float_type(dtype: Any) -> bool:
    return bool(numpy.dtype(dtype).kind == "f")


def along(f: Callable[[list[Any]], Any], items: Array, axis: Any, keepdims: bool) -> Array:
    """`f` of each list of the items that lie along `axis`: one axis, several, or None for all."""
    if axis is None or (items.ndim == 1 and axis in (0, -1)):
        return objects([f(items.ravel().tolist())], (1,) * items.ndim * keepdims)
    axes = tuple(_axis(items, i) for i in (axis if isinstance(axis, Sequence) else [axis]))
    others = [i for i in range(items.ndim) if i not in axes]
    kept, gone = ([items.shape[i] for i in part] for part in (others, axes))
    rows = items.transpose(*others, *axes).reshape(math.prod(kept), math.prod(gone)).tolist()
    result = objects(list(map(f, rows)), kept)
    return numpy.expand_dims(result, axes) if keepdims else result


def _axis(items: Array, axis: int) -> int:
    if not -items.ndim <= axis < items.ndim:
        raise numpy.exceptions.AxisError(axis, items.ndim)
    return axis % items.ndim
