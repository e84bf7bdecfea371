"""The one place where the compiler enters: while it records, it stands in for a few functions."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from threading import get_ident
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

tracers: dict[int, Any] = {}  # by thread; nearly always empty, which is quick to test
# While the compiler runs a function in Python to check it, long loops and derivatives ask this.
plain_run: ContextVar[Any] = ContextVar("plain run", default=None)


def at_work() -> Any:
    """The tracer of this thread, if there is one."""
    return tracers.get(get_ident())


def interceptable(plain: F) -> F:
    """If a tracer is at work in this thread, call its method of the same name instead."""
    name = plain.__name__

    @functools.wraps(plain)
    def either(*args: Any) -> Any:
        if tracers and (tracer := tracers.get(get_ident())):
            return getattr(tracer, name)(*args)
        return plain(*args)

    return cast(F, either)
