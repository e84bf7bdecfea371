"""What an operation runs on: plain numbers, and things that stand for one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from numbers import Number, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .operation import Operation


class AnswersNumPy:
    """When NumPy's or SciPy's functions meet one of these, they leave the work to `arrays`."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return _arrays("ufuncs").call(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _arrays("functions").call(function, args, options)


@cache
def _arrays(module: str) -> Any:
    return import_module(f"...arrays.{module}", __package__)  # whoever has an array has NumPy


def is_array(x: Any) -> bool:
    return hasattr(x, "ndim") and hasattr(x, "__array__") and not is_number(x)


class LazyArray:
    """An array that is better not converted, since its rows are yet to be computed."""

    def each_item(self, f: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        raise NotImplementedError

    def pick_from(self, table: Any) -> Any:
        """`table[self]`."""
        raise NotImplementedError


def is_lazy(x: Any) -> bool:
    return isinstance(x, LazyArray)


def for_each_item(f: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """`f` of each item of the arrays among the inputs, broadcast as NumPy does."""
    for x in inputs:
        if is_lazy(x):
            return x.each_item(f, inputs)
    return _arrays("ufuncs").mapped(f, inputs)


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    """A method for the operation with this name, which is defined later than `Operand`."""

    def method(*inputs: Any) -> Any:
        from .operation import BUILT_IN

        if not all(isinstance(x, Operand) or is_number(x) for x in inputs):
            return NotImplemented
        return BUILT_IN[name](*(inputs[::-1] if reflected else inputs))

    return method


def _of_array(name: str) -> Callable[..., Any]:
    def method(self: Operand, *args: Any, **options: Any) -> Any:
        result = getattr(_arrays("value_array").array(self), name)(*args, **options)
        return result if isinstance(result, Operand) else result[()]

    return method


class Operand(AnswersNumPy):
    """Something that stands for a number and records what is done to it: a node, a formula."""

    __slots__ = ()

    def record(self, op: Operation, inputs: Sequence[Any]) -> Any:
        """Run `op` on `inputs`, of which this operand is one."""
        raise NotImplementedError

    __mod__, __rmod__ = _method("mod"), _method("mod", reflected=True)
    __floordiv__, __rfloordiv__ = _method("floordiv"), _method("floordiv", reflected=True)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        from .special import rounded

        return rounded(self, digits)

    # Python wants an int of these. Between its jumps, an int has no gradient to lose.

    def __floor__(self) -> int:
        return int(_method("floor")(self))

    def __ceil__(self) -> int:
        return int(_method("ceil")(self))

    def __trunc__(self) -> int:
        return int(_method("trunc")(self))

    # On a plain array of objects, NumPy asks each item for these.

    arctan2, hypot, rint, fabs = map(_method, ("atan2", "hypot", "rint", "abs"))

    # NumPy's own single numbers have these, so code that is written for arrays may ask too.

    def item(self) -> Any:
        return self

    conj = conjugate = copy = max = mean = min = squeeze = sum = item
    T = real = property(item)
    imag, ndim, shape, size = 0.0, 0, (), 1
    astype, flatten, ravel, reshape = map(_of_array, ("astype", "flatten", "ravel", "reshape"))
    round = _of_array("round")


Number.register(Operand)  # for np.isscalar. It is no `Real`, since it does not turn into a float.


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
