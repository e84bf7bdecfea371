"""Leaving a call to Python: for its error, for a path with no code, or to settle a NaN."""

from collections.abc import Callable
from math import nan
from typing import Any, TypeVar

import numpy as np

from ..arrays.lazy import SMALL
from ..core.support import deferred
from ..core.support.errors import UndefinedGradient
from ..core.support.mode import Transform
from ..core.value import Value, number_of
from ..data.nests import Shape, assemble, build, flatten, parts_of, with_columns
from .calls import is_text
from .trace.arguments import take_apart, widened
from .trace.guards import Uncompilable, Untraceable
from .trace.mapping import array_of
from .trace.tracers import Recorder

T = TypeVar("T")


def in_python(f: Callable[[Any], Any], arguments: Any, on_error: str) -> Any:
    """`f(arguments)` as plain numbers.

    The function may be written for `Value`s, or need their errors: floats can turn complex, and
    arrays only warn. So if the numbers themselves fail, it gets them as nodes.
    """
    shape, errors = take_apart(arguments, parts := []), []  # type: ignore[var-annotated]
    for as_nodes in ("", "f", "fiu"):
        given = assemble(shape, map(_converted, parts_of(shape), parts, [as_nodes] * len(parts)))
        try:
            with (
                Transform("jit", on_error) as scope,
                np.errstate(all="raise", under="ignore") if not as_nodes else np.errstate(),
            ):
                leaves, found = flatten(f(given), "The function's result", is_text)
                deferred.check(leaves)
        except (ArithmeticError, AttributeError, TypeError) as error:
            # Nodes would only word it better, and for many numbers that takes too long.
            is_clear = (
                shape.size > SMALL and on_error == "raise" and type(error) is not FloatingPointError
            )
            if isinstance(error, ArithmeticError) and (
                as_nodes or is_clear or type(error) is UndefinedGradient
            ):
                raise
            errors.append(error)
        else:
            return build(found, [nan if scope.spoiled else number_of(x) for x in leaves])
    telling = (e for e in errors if not isinstance(e, AttributeError | FloatingPointError))
    raise next(telling, errors[0])


def _converted(shape: Shape, part: Any, as_nodes: str) -> Any:
    is_node = shape.kind != "object" and (shape.dtype or "f") in as_nodes
    if shape.kind != "array":
        return Value(part) if is_node else part
    if is_node:
        return with_columns(
            array_of(list(map(Value, part.ravel().tolist())), part.shape), shape.columns
        )
    return with_columns(widened(part), shape.columns)


class LeftToPython(Exception):
    """Tracing has failed. `settle` gives Python's result, or the error that is due."""

    def __init__(self, cause: BaseException, is_lenient: bool = False) -> None:
        self.is_lenient = is_lenient  # then an error on constants is no surprise
        self.cause, self.warning = cause, str(cause) if isinstance(cause, Uncompilable) else ""

    def settle(self, call: Callable[[], T]) -> T:
        result = call()
        if isinstance(self.cause, IndexError):
            self.cause = Uncompilable(
                "This function runs in Python, since NumPy cannot index a plain array by traced "
                f"numbers ({self.cause}). For table[indices], write ag.take(table, indices)."
            )
            self.warning = str(self.cause)
        if isinstance(self.cause, Exception) and not self.is_lenient:
            self.warning = f"This function runs in Python, since tracing it raised {self.cause!r}."
        if isinstance(self.cause, TypeError | AttributeError):
            self.cause.add_note("The function runs in Python, but cannot be compiled as it is.")
            raise self.cause  # better than being slow without a word
        return result


def attempt(recorder: Recorder, trace: Callable[[], T]) -> T | LeftToPython:
    """A refusal is final. After any other error, Python must say whether it raises too."""
    try:
        return trace()
    except Untraceable as cause:
        if recorder.refusal:
            raise recorder.refusal from None
        return LeftToPython(cause)
    except Exception as error:
        if recorder.refusal or isinstance(error, MemoryError):
            raise
        return LeftToPython(error, recorder.is_lenient)
