"""The wording of errors: what went wrong, where, and the way out."""

from __future__ import annotations

from collections.abc import Sequence
from math import nan
from types import TracebackType
from typing import Any, NoReturn

from . import deferred
from .boundary import no_complex, no_float
from .mode import is_lenient, transform
from .numbers import arrays_module

NO_TILDE = (
    "~ does not negate a comparison: Python's ~True is -2. Swap the branches of where(), or write "
    "np.logical_not."
)
GUARD = "guard it: ag.where(condition, lambda: ..., otherwise)."
_IN_NUMPY = "np.where(v > 0, np.log(v), 0)."
GUARD_ARRAY = f"guard it with NumPy's functions, whose unchosen side does not count: {_IN_NUMPY}"
NO_LAZY_ARRAYS = (
    "With an array of conditions, where() cannot run a branch for some items only. Make the input "
    f"safe, or use NumPy's functions, whose unchosen side does not count: {_IN_NUMPY}"
)


class UndefinedGradient(ArithmeticError):
    """A gradient came out as NaN, from 0·∞, ∞ − ∞ or a local derivative that does not exist."""


def failed(op: Any, error: Exception, numbers: Sequence[float]) -> float:
    """Raise an error of the same type that names the operation.

    Inside NumPy's functions and under on_error="nan", return an infinity or NaN instead.
    """
    if deferred.is_active():
        return float(arrays_module("floats").numpys_result(op, numbers))
    call = f"{op}({', '.join(map(repr, numbers))})"
    if not isinstance(error, OverflowError):
        kind = ZeroDivisionError if isinstance(error, ZeroDivisionError) else ValueError
        reason = getattr(error, "reason", error)  # a rule may have called another operation
        failure = kind(
            f"{call} is undefined ({reason}). Keep the input inside the domain, or {GUARD}"
        )
        failure.reason = reason  # type: ignore[union-attr]
        return undefined(failure)
    if is_lenient():
        return float(op.overflow(*numbers))
    raise with_way_out(OverflowError(f"{call} is too large for a float. Scale the input down."))


def undefined(error: Exception) -> float:
    """Raise the error. Under on_error="nan", give NaN, as the whole call then will."""
    if not ((running := transform.get()) and running.lenient):
        raise with_way_out(error)
    running.domain_error = True
    return nan


def with_way_out(error: Exception) -> Exception:
    error.__suppress_context__ = True
    running = transform.get()
    if running and running.name != "fit" and "on_error" not in str(error):
        error.args = (f'{error} To get inf or NaN in place of errors, pass on_error="nan".',)
    return error


def refuse_float(*_: object) -> NoReturn:
    raise no_float(in_transform=transform.get() is not None)


def refuse_complex(*_: object) -> NoReturn:
    raise no_complex(in_transform=transform.get() is not None)


def checked_label(label: object, *extra: object) -> str | None:
    """Return a label. `extra` is what else `Value()` was given."""
    if extra or isinstance(label, tuple):
        raise TypeError(
            "Value() takes a number and a label. micrograd's Value(data, (a, b), '+') makes a node "
            "by hand. Here, write a + b and read its .edges and .op, or add an operation with "
            "ag.primitive."
        )
    if label is None or isinstance(label, str):
        return label
    raise TypeError(f"A label is text, not {type(label).__name__}.")


def undefined_tangent() -> Exception:
    return with_way_out(
        UndefinedGradient(
            "The derivative in this direction is undefined: it comes out as 0·∞ or ∞ − ∞."
        )
    )


def describe(node: Any) -> str:
    """A node as an error message names it: `z = sqrt(0.0)`."""
    if node.op is None:
        return node.label or f"Value({node.number!r})"
    return f"{node.label} = {call_text(node)}" if node.label else call_text(node)


def call_text(node: Any) -> str:
    """A node's operation with the numbers that it was given, `sqrt(0.0)`, or a leaf's number."""
    if node.op is None:
        return f"the input {node.number!r}"
    inputs = [repr(x if type(x) is float else x.number) for x in node.inputs[:4]]
    return f"{node.op}({', '.join(inputs)}{', ...' * (len(node.inputs) > 4)})"


class located:
    """`with located("Row 3"):` puts the place in front of any error's message."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> located:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            if len(error.args) == 1 and str(error) == error.args[0]:
                error.args = (f"{self.place}: {error}",)
            else:
                error.add_note(self.place)
