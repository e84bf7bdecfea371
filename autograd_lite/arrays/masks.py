"""What comparing arrays gives: NumPy's own array of bools, or else a `Mask`."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy

from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.support.numbers import AnswersNumPy
from .value_array import Array, is_float_type, objects, wrapped


def truths(conditions: Array) -> Any:
    """An array of conditions, in the form in which NumPy takes it as an index."""
    items = [truth(condition) for condition in conditions.flat]
    if any(isinstance(item, Operand) for item in items):
        items = [numpy_bool(x) if isinstance(x, Operand) else x for x in items]
        return Mask(objects(items, conditions.shape))
    return numpy.array(items, bool).reshape(conditions.shape)


def numpy_bool(condition: Any) -> Any:
    """As NumPy's own bool, which has `~`, or as a stand-in for that."""
    holds: Any = truth(condition)
    if type(holds) is bool:
        return numpy.bool_(holds)
    return holds.astype(bool) if isinstance(holds, Operand) and hasattr(holds, "astype") else holds


def unasked(x: Any) -> Any:
    """A mask as an array of its stand-ins. Anything else stays as it is."""
    return wrapped(x.items) if isinstance(x, Mask) else x


def asked(x: Any) -> Any:
    """A mask as bools. Anything else stays as it is."""
    return x.asked() if isinstance(x, Mask) else x


class Mask(AnswersNumPy, numpy.lib.mixins.NDArrayOperatorsMixin):
    """Truth values of which some are stand-ins, where each answer ties compiled code to it.

    `np.where`, `&`, `|`, `~`, arithmetic and sums use them unasked. For anything else they
    are all asked, and from then on this is an array of bools.
    """

    dtype = numpy.dtype(bool)

    def __init__(self, items: Array) -> None:
        self.items = items
        self.shape, self.ndim, self.size = items.shape, items.ndim, items.size

    def asked(self) -> Array:
        self.items = self.items.astype(bool, copy=False)
        return self.items

    def any(self, axis: Any = None, **options: Any) -> Any:
        if axis is None and not options:
            return reduce(operator.or_, self.items.flat)
        return self.asked().any(axis, **options)

    def all(self, axis: Any = None, **options: Any) -> Any:
        if axis is None and not options:
            return reduce(operator.and_, self.items.flat)
        return self.asked().all(axis, **options)

    def sum(self, *args: Any, **options: Any) -> Any:
        return unasked(self).sum(*args, **options)

    def cumsum(self, *args: Any, **options: Any) -> Any:
        return unasked(self).cumsum(*args, **options)

    def mean(self, *args: Any, **options: Any) -> Any:
        return self.astype(float).mean(*args, **options)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        source = unasked(self) if is_float_type(dtype) else self.asked()
        return source.astype(dtype, *args, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.asked().astype(dtype or bool, copy=bool(copy))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(numpy.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        return getattr(self.asked(), name)

    def __getitem__(self, key: Any) -> Any:
        found = self.items[key]
        return Mask(found) if type(found) is numpy.ndarray else found

    def __setitem__(self, key: Any, new: Any) -> None:
        self.items[key] = unasked(numpy_bool(numpy.not_equal(new, 0)))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.items)

    def __repr__(self) -> str:
        return repr(self.asked())
