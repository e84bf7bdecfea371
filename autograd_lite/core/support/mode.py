"""Which transform is running the user's function, and what that one needs to know afterwards."""

from __future__ import annotations

from collections.abc import Collection
from contextvars import ContextVar
from itertools import count
from typing import Any

from .boundary import advise, left_by

# A node is always younger than its inputs, so age alone puts any graph in order.
clock = count()
transform: ContextVar[Transform | None] = ContextVar("transform", default=None)


class Transform:
    """One call of a function by "grad", "jit" or "fit". Use it in a `with` statement."""

    __slots__ = (
        "_token",
        "changes",
        "domain_error",
        "lenient",
        "name",
        "outer",
        "since",
        "variables",
    )

    def __init__(self, name: str, on_error: str = "raise") -> None:
        self.name, self.since = name, next(clock)
        self.outer = outer = transform.get()
        self.lenient: bool = on_error == "nan" or (outer is not None and outer.lenient)
        self.domain_error: Any = False  # whether something would have raised, but for on_error
        self.variables: Collection[Any] = ()
        # For each node that gets a new number meanwhile: when, and what it was before.
        self.changes: dict[Any, list[tuple[int, float]]] = outer.changes if outer else {}

    def __enter__(self) -> Transform:
        self._token = transform.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: Any) -> None:
        transform.reset(self._token)
        if self.outer and self.outer.lenient:
            self.outer.domain_error |= self.domain_error
        if error is not None:
            advise(error, left_by(trace))

    def nesting(self) -> list[Transform]:
        """This one, then each that it runs inside."""
        return [self, *(self.outer.nesting() if self.outer else ())]


def is_lenient() -> bool:
    """Whether on_error="nan" is in force."""
    running = transform.get()
    return running is not None and running.lenient


def is_differentiating() -> bool:
    """Whether a gradient will be taken of what is computed now."""
    running = transform.get()
    return running is not None and running.name in ("grad", "fit")


def checked_on_error(on_error: str) -> str:
    if on_error not in ("raise", "nan"):
        raise ValueError(f"on_error must be 'raise' or 'nan', not {on_error!r}.")
    return on_error
