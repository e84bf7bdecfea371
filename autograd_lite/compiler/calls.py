"""What `jit`, `vmap` and `vsum` share, and none of which needs the compiler to be installed."""

import functools
import inspect
import sys
import threading
import warnings
from collections.abc import Callable
from math import nan
from pathlib import Path
from types import MethodType
from typing import Any

from ..core import rules
from ..core.support.mode import Transform, checked_on_error, transform
from ..data.nests import build, flatten
from ..transforms.batch import Batch, holds_arrays
from ..transforms.derivatives import Wrapper

_PACKAGE = str(Path(__file__).parents[1])


class Compilable(Wrapper):
    """A function with its options. It pickles without its machine code, and compiles anew."""

    def __init__(self, f: Callable[..., Any], on_error: str) -> None:
        if not callable(f):
            raise TypeError(f"Expected a function to compile, not {type(f).__name__}.")
        functools.update_wrapper(self, f, updated=())  # type: ignore[arg-type]
        self.f, self.on_error = f, checked_on_error(on_error)
        self._lock, self._has_warned = threading.RLock(), False

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_method = instance is not None and hasattr(type(self.f), "__get__")
        return MethodType(self, instance) if is_method else self  # type: ignore[arg-type]

    def _options(self) -> tuple[Any, ...]:
        return self.f, self.on_error

    def __reduce__(self) -> Any:
        found: Any = sys.modules.get(self.__module__)
        for part in (name := getattr(self, "__qualname__", "")).split("."):
            found = getattr(found, part, None)
        if found is self and self.__module__ != "__main__":
            return name  # as a decorator, this has taken the name by which f would be found
        return type(self), self._options()

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} of {getattr(self.f, '__name__', self.f)}>"

    def warn(self, message: str) -> None:
        if message and not self._has_warned:
            self._has_warned = True
            frame, level = inspect.currentframe(), 1
            while frame and frame.f_code.co_filename.startswith(_PACKAGE):
                frame, level = frame.f_back, level + 1
            warnings.warn(message, RuntimeWarning, level)

    def inline(self, call: Callable[[], Any]) -> Any:
        """A call inside a transform, or on nodes, with this function's own `on_error`."""
        if self.on_error == "raise":
            return call()
        running = transform.get()
        with Transform(running.name if running else "jit", self.on_error) as scope:
            result = call()
            domain_error, scope.spoiled = scope.spoiled, False
            if domain_error is False:
                return result
            leaves, shape = flatten(result, "The function's result", is_text)
            return build(shape, [rules.select(domain_error, nan, x) for x in leaves])


class OverRows(Compilable):
    def __init__(self, f: Callable[..., Any], on_error: str, in_axes: Any) -> None:
        super().__init__(f, on_error)
        self.in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    def _options(self) -> tuple[Any, ...]:
        return *super()._options(), self.in_axes

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        bound = super().__get__(instance, owner)
        return bound if bound is self else functools.partial(self.run, (instance,))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run((), *args, **kwargs)

    def run(self, bound: tuple[Any, ...], /, *args: Any, **kwargs: Any) -> Any:
        """`in_axes` is about the arguments after those that are bound, such as `self`."""
        if getattr(self.f, "takes_rows", False):  # so a list of arrays is not a nest of them
            args = tuple(
                [list(row) for row in x] if holds_arrays(x) and isinstance(x, list) else x
                for x in args
            )
        name = type(self).__name__.lower()
        return self.over(Batch(name, (bound, args, kwargs), (None, self.in_axes, 0)))

    def over(self, batch: Batch) -> Any:
        raise NotImplementedError

    def of_row(self, arguments: Any) -> Any:
        bound, args, kwargs = arguments
        return self.f(*bound, *args, **kwargs)


def is_text(x: Any) -> bool:
    return isinstance(x, str)
