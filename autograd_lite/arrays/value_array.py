"""The array types, and the conversions between them and NumPy's plain arrays.

A `ValueArray` holds values, or values and floats in any mix. While the compiler traces, its items
may also be tracers of floats, ints or bools, and comparing it gives a `Mask`.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy
from numpy.typing import DTypeLike, NDArray

from ..core import rules
from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.support.boundary import class_of, note_type_test, refusal
from ..core.support.mode import transform
from ..core.support.numbers import AnswersNumPy, LazyArray, as_float, is_lazy
from ..core.value import Value, number_of

Array: TypeAlias = NDArray[Any]
Item: TypeAlias = Any  # one number: a float, a Value or a tracer
ArrayLike: TypeAlias = Any  # an item, or a list, array, mask, lazy array or series of items
Axes: TypeAlias = int | Sequence[int] | None
Option: TypeAlias = Any  # an argument that is only passed on to NumPy

MOST_NODES = 4_000_000  # that one NumPy call may make, at about 300 bytes each
MOST_TERMS = 50_000_000  # in the sums of one matrix product, at 32 bytes each
_get, _set = numpy.ndarray.__getitem__, numpy.ndarray.__setitem__


class ValueArray(AnswersNumPy, numpy.ndarray[Any, Any]):
    """An array of objects on which NumPy's functions keep gradients.

    Most methods of an array call a ufunc, and so need no code here. These are the others.
    """

    __array_priority__ = 1.0  # so that X.dot(v), which does not dispatch to us, gives one of these
    __class__ = property(class_of)

    @property
    def dtype(self) -> numpy.dtype[Any]:
        """`object`, where the same code on floats sees float64, so reading it notes a doubt."""
        note_type_test(sys._getframe(1))
        return super().dtype  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> ArrayLike:
        if type(key) is not int and isinstance(key, LazyArray):
            return key.pick_from(self)
        try:
            return _get(self, key)
        except IndexError:
            pass
        return _get(self, as_index(key))

    def __setitem__(self, key: Any, new: ArrayLike) -> None:
        key, new = (x.unrolled() if is_lazy(x) else x for x in (key, new))
        if _may_be_integer(self) or _may_be_integer(new):  # the array keeps its kind of number
            if are_traced_integers([self]):
                new = symbolic(cast(symbolic(new), type_of(self)))
            elif are_traced_integers([new]):
                new = as_values(symbolic(new))[()]
        _set(self, key if type(key) is int else as_index(key), new)

    def __iter__(self) -> Iterator[ArrayLike]:
        return iter(self.flat) if self.ndim == 1 else super().__iter__()

    def astype(self, dtype: Any, *args: Option, **options: Option) -> ArrayLike:
        """Values are floats already, so `astype(float)` copies them with their gradients."""
        if is_float_type(dtype) and holds_operands(self):
            return as_values(self)
        return wrapped(bare(self).astype(dtype, *args, **options))

    def sum(self, *args: Option, **options: Option) -> ArrayLike:
        items = () if args or options else tuple(self.ravel().tolist())
        if items and type(items[0]) is Value:  # the usual case, without NumPy's dispatch
            return items[0].record(rules.total, items)
        return super().sum(*args, **options)

    def std(self, *args: Option, **options: Option) -> ArrayLike:
        return numpy.std(self, *args, **options)

    def dot(self, other: ArrayLike, out: Option = None) -> ArrayLike:
        return numpy.dot(self, other, out)

    def clip(self, min: ArrayLike = None, max: ArrayLike = None, out: Option = None) -> ArrayLike:  # type: ignore[override]
        return numpy.clip(self, min, max, out)

    def round(self, decimals: Option = 0, out: Option = None) -> ArrayLike:
        return numpy.round(self, decimals, out)

    def argsort(self, axis: Option = -1, *_: Option, **options: Option) -> ArrayLike:
        """Always stable, as in compiled code, so that tied items get the same gradients."""
        options.update(kind="stable", stable=None)
        return sort_keys(self).argsort(axis, **options)

    def argmax(self, *args: Option, **options: Option) -> ArrayLike:
        return sort_keys(self).argmax(*args, **options)

    def argmin(self, *args: Option, **options: Option) -> ArrayLike:
        return sort_keys(self, nan_is_last=False).argmin(*args, **options)

    def searchsorted(self, v: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
        return numpy.searchsorted(self, v, *args, **options)

    def sort(self, axis: Option = -1, *args: Option, **options: Option) -> None:
        self[...] = numpy.take_along_axis(bare(self), self.argsort(axis, *args, **options), axis)

    def partition(self, kth: Option, axis: Option = -1, *args: Option, **options: Option) -> None:
        self.sort(axis)

    def argpartition(
        self, kth: Option, axis: Option = -1, *args: Option, **options: Option
    ) -> ArrayLike:
        return self.argsort(axis)


def array(nest: ArrayLike) -> ArrayLike:
    """An array of the values and numbers in `nest`, on which NumPy's functions keep gradients.

    >>> from autograd_lite import Value
    >>> x = Value(3)
    >>> numpy.log(array([x, 2])).sum().backward()
    >>> round(x.grad, 4)
    0.3333

    Outside a transform, a list of plain numbers gives an array of floats, so the same function
    also serves SciPy. Given an array, it always gives one that can hold values.
    """
    if is_lazy(nest):
        return nest.astype(float)
    if isinstance(nest, list | tuple) and any(map(is_lazy, nest)):
        return numpy.stack(nest).astype(float)
    items = as_values(nest)
    if isinstance(nest, list | tuple) and transform.get() is None and not holds_operands(items):
        return bare(items).astype(float)
    return items


def as_values(nest: ArrayLike) -> ValueArray:
    """Copy `nest` into a `ValueArray`, with each plain number as a float."""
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


# ---- To and from NumPy's plain arrays


def objects(items: Sequence[object], shape: Sequence[int]) -> Array:
    """Return a plain array of these items."""
    return numpy.fromiter(items, object, len(items)).reshape(shape)


def bare(x: ArrayLike) -> ArrayLike:
    """Return `x` in a form for which NumPy does not dispatch to us again."""
    if isinstance(x, ValueArray):
        return x.view(numpy.ndarray)
    x = truth(x)
    return objects([x], ()) if isinstance(x, Operand) else x


def asarray(x: ArrayLike) -> ArrayLike:
    """np.asarray, except that NumPy still dispatches on values, and a lazy array stays lazy."""
    return x if is_lazy(x) else wrapped(numpy.asarray(bare(symbolic(x))))


def object_array(x: ArrayLike) -> Array:
    """Return any array, list or single number as a plain array of floats and operands."""
    if type(x) is numpy.ndarray and x.dtype.kind == "f" and x.itemsize <= 8:
        return x.astype(object)
    is_ready = isinstance(x, ValueArray) and x.dtype.hasobject
    return (x if is_ready else as_values(x)).view(numpy.ndarray)


def wrapped(result: ArrayLike) -> ArrayLike:
    """Return NumPy's result with each array of objects, and no other, as a `ValueArray`."""
    if type(result) is numpy.ndarray or type(result) is ValueArray:
        return result.view(ValueArray if result.dtype == object else numpy.ndarray)
    if type(result) in (list, tuple):
        return type(result)(map(wrapped, result))
    return result


def delivered(result: ArrayLike, out: Array | None = None) -> ArrayLike:
    """Return a result as NumPy does: in `out` if given, and as a number if it has no axes."""
    if out is None:
        return wrapped(result[()]) if type(result) in (numpy.ndarray, ValueArray) else result
    check_destination(out)
    out[...] = result
    return out


def as_index(key: Any) -> Any:
    """Return the key with each array of traced bools or ints as a real array of those."""
    if type(key) is tuple:
        return tuple(map(as_index, key))
    if isinstance(key, numpy.ndarray):
        items = numpy.asarray(key)
        for kind in (bool, int) if items.dtype.hasobject else ():
            if all(isinstance(x, kind) for x in items.flat):
                return items.astype(kind)
    return key


def sort_keys(values: ArrayLike, nan_is_last: bool = True) -> Array:
    """Return a key for each item, by which Python orders them as NumPy would, NaN included."""
    items = object_array(values)
    numbers = map(number_of, items.flat)
    return objects(
        [(0, x) if x == x else (1 if nan_is_last else -1,) for x in numbers], items.shape
    )


def holds_operands(x: ArrayLike) -> bool:
    items = numpy.asarray(bare(x))
    return items.dtype == object and any(isinstance(item, Operand) for item in items.flat)


def is_float_type(dtype: DTypeLike) -> bool:
    return bool(numpy.dtype(dtype).kind == "f")


def axes_of(ndim: int, axis: Axes) -> tuple[int, ...]:
    """Return the axes that `axis` names, counted from 0. None names them all."""
    return numpy.lib.array_utils.normalize_axis_tuple(range(ndim) if axis is None else axis, ndim)


def reduce_along(
    f: Callable[[list[Item]], Item], items: Array, axis: Axes, keepdims: bool
) -> Array:
    """Apply `f` to each list of the items that lie along `axis`."""
    if axis is None or (items.ndim == 1 and axis in (0, -1)):
        return objects([f(items.ravel().tolist())], (1,) * items.ndim * keepdims)
    axes = axes_of(items.ndim, axis)
    others = [i for i in range(items.ndim) if i not in axes]
    kept, gone = ([items.shape[i] for i in part] for part in (others, axes))
    rows = items.transpose(*others, *axes).reshape(math.prod(kept), math.prod(gone)).tolist()
    result = objects(list(map(f, rows)), kept)
    return numpy.expand_dims(result, axes) if keepdims else result


def check_destination(out: Array) -> None:
    if out.dtype != object:
        raise refusal(
            f"An array of {out.dtype} cannot hold Values. In place of a += b, write a = a + b, "
            "or start from an array that can: np.zeros_like(b), or ag.array(a)."
        )


def check_size(nodes: int, terms: int = 0) -> None:
    """Refuse a call that would make too large a graph, before any of it is built."""
    for count, limit, what in (nodes, MOST_NODES, "nodes"), (terms, MOST_TERMS, "products"):
        if count > limit:
            raise ValueError(
                f"This NumPy call would record {count:,} {what}, and the limit for one call is "
                f"{limit:,}. Compile it, as in ag.jit(ag.grad(f)), where whole arrays stay loops, "
                "or work on a part of the data at a time."
            )


# ---- Traced ints and bools. All arithmetic is on floats, and NumPy says what type results.

_BOOLS = bool, numpy.bool_
_INTEGERS = int, numpy.integer, numpy.bool_


def type_of(x: ArrayLike) -> type:
    """Return bool, int or float: the type that the number, or all items of the array, pass for."""
    if isinstance(x, _INTEGERS):
        return bool if isinstance(x, _BOOLS) else int
    if not isinstance(x, numpy.ndarray | Mask):
        return type_of(numpy.asarray(x)) if isinstance(x, list | tuple) else float
    if x.dtype.kind != "O" or is_lazy(x) or not x.size:
        return {"b": bool, "i": int, "u": int}.get(x.dtype.kind, float)
    if not all(isinstance(y, _INTEGERS) for y in x.flat):
        return float
    return bool if all(isinstance(y, _BOOLS) for y in x.flat) else int


def _may_be_integer(x: ArrayLike) -> bool:
    """A quick test that looks at the first item only."""
    if type(x) is ValueArray and x.size:
        x = x.item(0)
    return isinstance(x, int) or getattr(x, "dtype", None) == numpy.bool_


def are_traced_integers(inputs: Sequence[ArrayLike]) -> bool:
    """Whether the inputs are all ints or bools, and some are tracers."""
    for x in inputs:
        if type_of(x) is float or is_lazy(x):
            return False
    return any(isinstance(x, Mask) or holds_operands(x) for x in inputs)


def result_type(f: Callable[..., Any], inputs: Sequence[ArrayLike]) -> type:
    """Return the type that NumPy's `f` gives for such inputs, or raise as for bool − bool."""
    with numpy.errstate(all="ignore"):
        return type_of(f(*(numpy.ones(1, type_of(x)) for x in inputs)))


def cast(result: ArrayLike, kind: type) -> ArrayLike:
    """Convert a result whose numbers are whole to ints or bools. Floats stay as they are."""
    if kind is float:
        return result
    given = numpy.asarray(bare(result))
    items = [x.astype(kind) if hasattr(x, "astype") else kind(x) for x in given.ravel().tolist()]
    found = objects(items, given.shape)
    return as_mask(found) if kind is bool and found.ndim else wrapped(found[()])


def numpy_bool(condition: Item) -> Item:
    """Convert a condition to NumPy's bool, which has `~`, or to a tracer of that."""
    holds: Item = truth(condition)
    if type(holds) is bool:
        return numpy.bool_(holds)
    return holds.astype(bool) if isinstance(holds, Operand) and hasattr(holds, "astype") else holds


def as_mask(conditions: Array) -> ArrayLike:
    """Convert conditions to an array of bools or, if some are tracers, to a `Mask`."""
    items = [truth(condition) for condition in conditions.flat]
    if any(isinstance(item, Operand) for item in items):
        items = [numpy_bool(x) if isinstance(x, Operand) else x for x in items]
        return Mask(objects(items, conditions.shape))
    return numpy.array(items, bool).reshape(conditions.shape)


def symbolic(x: ArrayLike) -> ArrayLike:
    """Return a mask, or a lazy array, as an array of its tracers. Anything else stays as it is."""
    x = x.unrolled() if is_lazy(x) else x
    return wrapped(x.items) if isinstance(x, Mask) else x


def concrete(x: ArrayLike) -> ArrayLike:
    """Return a mask as an array of real bools. Anything else stays as it is."""
    return x.concrete() if isinstance(x, Mask) else x


class Mask(AnswersNumPy, numpy.lib.mixins.NDArrayOperatorsMixin):
    """An array of bools of which some are tracers.

    `np.where`, `&`, `|`, `~`, arithmetic and sums use the tracers as they are. Anything else needs
    real bools, which costs a guard for each, and from then on this is an ordinary array of bools.
    """

    dtype = numpy.dtype(bool)

    def __init__(self, items: Array) -> None:
        self.items = items
        self.shape, self.ndim, self.size = items.shape, items.ndim, items.size

    def concrete(self) -> Array:
        self.items = self.items.astype(bool, copy=False)
        return self.items

    def any(self, axis: Option = None, **options: Option) -> ArrayLike:
        if axis is None and not options:
            return reduce(operator.or_, self.items.flat)
        return self.concrete().any(axis, **options)

    def all(self, axis: Option = None, **options: Option) -> ArrayLike:
        if axis is None and not options:
            return reduce(operator.and_, self.items.flat)
        return self.concrete().all(axis, **options)

    def sum(self, *args: Option, **options: Option) -> ArrayLike:
        return symbolic(self).sum(*args, **options)

    def cumsum(self, *args: Option, **options: Option) -> ArrayLike:
        return symbolic(self).cumsum(*args, **options)

    def mean(self, *args: Option, **options: Option) -> ArrayLike:
        return self.astype(float).mean(*args, **options)

    def astype(self, dtype: DTypeLike, *args: Option, **options: Option) -> ArrayLike:
        source = symbolic(self) if is_float_type(dtype) else self.concrete()
        return source.astype(dtype, *args, **options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self.concrete().astype(dtype or bool, copy=bool(copy))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(numpy.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return getattr(self.concrete(), name)

    def __getitem__(self, key: Any) -> ArrayLike:
        found = self.items[key]
        return Mask(found) if type(found) is numpy.ndarray else found

    def __setitem__(self, key: Any, new: ArrayLike) -> None:
        self.items[key] = symbolic(numpy_bool(numpy.not_equal(new, 0)))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[ArrayLike]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.items)

    def __repr__(self) -> str:
        return repr(self.concrete())
