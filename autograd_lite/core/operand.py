"""What an operation runs on: plain numbers, and things that stand for one."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .operation import Operation


class Operand:
    """Something that stands for a number and records what is done to it: a node, a formula."""

    __slots__ = ()
    __array_priority__ = -1.0  # NumPy's scalars leave the work to us; its arrays do it themselves

    def record(self, op: Operation, inputs: Sequence[Any]) -> Any:
        """Run `op` on `inputs`, of which this operand is one."""
        raise NotImplementedError

    def conjugate(self) -> Any:
        """This operand, since it is real. NumPy's `var` and `norm` ask for it."""
        return self


def is_number(x: Any) -> bool:
    """Whether `x` is one plain real number, from Python or NumPy, or passes for one."""
    if isinstance(x, (float, int)):
        return True
    if hasattr(x, "dtype"):
        return getattr(x, "shape", None) == () and getattr(x.dtype, "kind", "O") in "biuf"
    return isinstance(x, Real)


def as_float(x: Any, user: str) -> float:
    """`x` as a float. Unlike `float`, this refuses text."""
    if getattr(x, "plain", False) is True:
        return x  # type: ignore[no-any-return]
    if not is_number(x):
        hint = " Apply it to each element in turn." * (
            isinstance(x, list | tuple) or hasattr(x, "ndim")
        )
        raise TypeError(f"{user} takes a real number, not {type(x).__name__}.{hint}")
    # What only passes for a number, as a condition does, converts itself.
    return float(x) if type(x) is x.__class__ else 1.0 * x
