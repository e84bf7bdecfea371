"""Deferred errors: NumPy's functions give inf or NaN where `math` would raise.

`np.where(x > 0, np.log(x), 0)` takes the logarithm of negative numbers too, and then drops it.
So a node whose operation failed inside a NumPy call is only marked, and its error is raised when
the NaN reaches a result or a Python branch.
"""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from math import isfinite
from operator import attrgetter
from typing import Any
from weakref import WeakSet

from .lines import with_line
from .seam import interceptable

_is_active = ContextVar("deferring errors", default=False)
is_active = _is_active.get


class errors:
    """Inside `with deferred.errors():`, an operation that fails gives NumPy's inf or NaN."""

    def __enter__(self) -> None:
        self._token = _is_active.set(True)

    def __exit__(self, *error: object) -> None:
        _is_active.reset(self._token)


class FailedSlopes(list[float]):
    """The local derivatives of a node whose error was deferred. Their type is the node's mark."""

    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]

    def __init__(self, slopes: Iterable[float]) -> None:
        super().__init__(slopes)
        pending.add(self)


pending = WeakSet[FailedSlopes]()  # nearly always empty, and then there is nothing to search for


@interceptable
def check(results: Sequence[Any]) -> None:
    """If one of these is a NaN that stems from a deferred error, raise that error."""
    if not pending or is_active():
        return
    nodes = [x for x in results if hasattr(x, "slopes") and x.number != x.number]
    seen = set(nodes)
    for node in nodes:  # the list grows as we go
        is_choice = str(node.op) == "where"
        for source, slope in zip(node.inputs, node.slopes, strict=True):
            if type(source) is float or source in seen or (is_choice and not slope):
                continue
            if not isfinite(source.number):  # an infinity may have become the NaN, by ∞ − ∞
                seen.add(source)
                nodes.append(source)
    for node in sorted(nodes, key=attrgetter("order")):
        if type(node.slopes) is FailedSlopes:  # computing it again raises the error
            try:
                node.op(*(x if type(x) is float else x.number for x in node.inputs))
            except (ArithmeticError, ValueError) as error:
                raise with_line(error, node) from None
