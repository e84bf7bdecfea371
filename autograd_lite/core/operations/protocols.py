"""What Python and NumPy expect of a number, beyond + − × ÷ and powers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from .. import rules
from ..support.numbers import arrays_module, is_number
from . import elementary, special
from .operation import Operand, Operation


def leaky_relu(x: Any, slope: Any = 0.01) -> Any:
    """x where it is positive, and slope·x elsewhere."""
    if is_number(slope) and slope == 0:
        return rules.relu(x)
    return elementary.leaky_relu(x, slope)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """The number between `low` and `high` that is nearest to x. None is no bound."""
    if low is not None and high is not None:
        return special.clip(x, low, high)
    x = x if low is None else elementary.maximum(x, low)
    return +x if high is None else elementary.minimum(x, high)


def _method(op: Operation, reflected: bool = False) -> Callable[..., Any]:
    def method(*inputs: Any) -> Any:
        if not all(isinstance(x, Operand) or is_number(x) for x in inputs):
            return NotImplemented
        return op(*(inputs[::-1] if reflected else inputs))

    return method


def _array_method(name: str) -> Callable[..., Any]:
    def method(self: Operand, *args: Any, **options: Any) -> Any:
        result = getattr(arrays_module("value_array").as_values(self), name)(*args, **options)
        return result if isinstance(result, Operand) else result[()]

    return method


class NumberLike(Operand):
    """An operand with remainders, rounding, and the attributes of NumPy's scalars."""

    __slots__ = ()

    __mod__, __rmod__ = _method(special.mod), _method(special.mod, reflected=True)
    __floordiv__ = _method(special.floordiv)
    __rfloordiv__ = _method(special.floordiv, reflected=True)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        return special.rounded(self, digits)

    # Python wants an int of these. Between its jumps, an int has no gradient to lose.

    def __floor__(self) -> int:
        return int(_method(special.floor)(self))

    def __ceil__(self) -> int:
        return int(_method(special.ceil)(self))

    def __trunc__(self) -> int:
        return int(_method(special.trunc)(self))

    # On a plain array of objects, NumPy asks each item for these.

    arctan2, hypot = _method(elementary.atan2), _method(special.hypot)
    rint, fabs = _method(special.rint), _method(rules.absolute)

    # NumPy's own scalars have these, so code that is written for arrays may ask too.

    def item(self) -> Self:
        return self

    conj = conjugate = copy = max = mean = min = squeeze = sum = item
    T = real = property(item)
    imag, ndim, shape, size = 0.0, 0, (), 1
    astype, flatten, ravel = map(_array_method, ("astype", "flatten", "ravel"))
    reshape, round = map(_array_method, ("reshape", "round"))
