"""Telling plain numbers from arrays, and the one hook through which `arrays` takes the latter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from numbers import Real
from typing import Any


class AnswersNumPy:
    """When NumPy's or SciPy's functions meet one of these, they leave the work to `arrays`."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return arrays_module("ufuncs").call(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return arrays_module("functions").call(function, args, options)


@cache
def arrays_module(module: str) -> Any:
    return import_module(f"...arrays.{module}", __package__)  # whoever has an array has NumPy


def is_array(x: Any) -> bool:
    return hasattr(x, "ndim") and hasattr(x, "__array__") and not is_number(x)


class LazyArray:
    """An array of compiled code, whose items are computed by a loop: see `arrays.lazy`."""

    def each_item(self, f: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def pick_from(self, table: Any) -> Any:
        """`table[self]`."""
        raise NotImplementedError


def is_lazy(x: Any) -> bool:
    return isinstance(x, LazyArray)


def nodes_of(leaves: Sequence[Any]) -> list[Any]:
    """Return the leaves, with the one node of each lazy array in its place (or else None)."""
    return [x.contents.node if is_lazy(x) else x for x in leaves]


def for_each_item(f: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """`f` of each item of the arrays among the inputs, broadcast as NumPy does."""
    for x in inputs:
        if is_lazy(x):
            return x.each_item(f, inputs)
    return arrays_module("ufuncs").mapped(f, inputs)


def is_number(x: Any) -> bool:
    """Whether `x` is one plain real number, from Python or NumPy, or passes for one."""
    if isinstance(x, (float, int)):
        return True
    if hasattr(x, "dtype"):
        return getattr(x, "shape", None) == () and getattr(x.dtype, "kind", "O") in "biuf"
    return isinstance(x, Real)


def is_zero(x: Any) -> bool:
    """Only a plain 0 can be left out of a sum: a node that holds 0 may yet vary."""
    return type(x) is float and x == 0


def as_float(x: Any, user: str) -> float:
    """`x` as a float. Unlike `float`, this refuses text."""
    if not is_number(x):
        is_many = isinstance(x, list | tuple) or getattr(x, "ndim", 0) > 0
        hint = " For many numbers at once, use ag.array." * is_many
        raise TypeError(f"{user} takes a real number, not {type(x).__name__}.{hint}")
    # What only passes for a number, as a condition does, converts itself.
    return float(x) if type(x) is x.__class__ else 1.0 * x


def float_or_none(x: Any) -> float | None:
    """`x` as a float if it is a plain number, and otherwise None."""
    if type(x) is int:
        return float(x)
    return as_float(x, "An operator") if is_number(x) else None
