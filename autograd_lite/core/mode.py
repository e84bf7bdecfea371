"""What a thread is in the middle of. Both modes change how a `Value` behaves.

Inside a transform such as `grad`, `==` between two nodes compares their numbers.
While the compiler traces, every `Value` gives way to a stand-in that has no number yet.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import get_ident
from typing import Any, Protocol

from .operation import Operation


class Tracer(Protocol):
    """What the rest of the library asks of the compiler while it records a function."""

    def apply(self, op: Operation, inputs: Sequence[Any]) -> Any:
        """Record an operation."""

    def compare(self, relation: str, a: Any, b: Any) -> Any:
        """Record a comparison: "lt", "le", "gt", "ge", "eq" or "ne"."""

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        """Record a choice. A branch that is a function counts only when chosen."""

    def detach(self, x: Any) -> Any:
        """The number of `x`, with no edge to it."""

    def require(self, condition: Any) -> None:
        """Note that the eager engine raises unless `condition` holds."""

    def reversing(self, node: Any) -> AbstractContextManager[None]:
        """The stretch of a backward pass that belongs to `node`. Nothing in it raises."""

    def open_edges(self, node: Any, slopes: Sequence[Any], reached: Any) -> Sequence[Any]:
        """For each input of `node`, the condition on which a gradient flows to it."""


# What is running the user's function: "grad", "fit", "jit", or "" for nothing.
transform = ContextVar("transform", default="")
tracers: dict[int, Tracer] = {}  # by thread; nearly always empty, which is quick to test


def tracer() -> Tracer | None:
    """The tracer at work in this thread, if any."""
    return tracers.get(get_ident()) if tracers else None


@contextmanager
def transforming(name: str) -> Iterator[None]:
    token = transform.set(name)
    try:
        yield
    finally:
        transform.reset(token)


def require(condition: Any, error: Callable[[], Exception]) -> None:
    """Raise `error()` unless the condition holds. Compiled code makes the test when it runs."""
    if not isinstance(condition, bool) and (active := tracer()):
        active.require(condition)
    elif not condition:
        raise error()
