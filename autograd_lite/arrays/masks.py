"""What comparing arrays gives: NumPy's own array of bools, or else a `Mask`."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy

from ..core.conditions import truth
from ..core.operand import AnswersNumPy, Operand
from .value_array import Array, objects


def truths(conditions: Array) -> Any:
    """An array of conditions, in the form in which NumPy takes it as an index."""
    items = [truth(condition) for condition in conditions.flat]
    if any(isinstance(item, Operand) for item in items):
        return Mask(objects(items, conditions.shape))
    return numpy.array(items, bool).reshape(conditions.shape)


def asked(x: Any) -> Any:
    """A mask as bools. Anything else stays as it is."""
    return x.asked() if isinstance(x, Mask) else x


class Mask(AnswersNumPy, numpy.lib.mixins.NDArrayOperatorsMixin):
    """Truth values of which some are stand-ins, where each answer ties compiled code to it.

    `np.where`, `&`, `|`, `~` and arithmetic with values use them unasked. For anything else they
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

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.asked().astype(dtype or bool, copy=bool(copy))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.asked(), name)

    def __getitem__(self, key: Any) -> Any:
        found = self.items[key]
        return Mask(found) if type(found) is numpy.ndarray else found

    def __setitem__(self, key: Any, new: Any) -> None:
        self.items[key] = new.items if isinstance(new, Mask) else new

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.items)

    def __repr__(self) -> str:
        return repr(self.asked())
