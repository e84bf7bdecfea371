"""The objects that `jit`, `vmap` and `vsum` return, as far as they need no compiler."""

import functools
import sys
from collections.abc import Callable, Sequence
from math import nan
from types import MethodType
from typing import Any

from ..core import rules
from ..core.support.mode import Transform, checked_on_error, transform
from ..core.support.numbers import AnswersNumPy
from ..data.nests import Nest, build, flatten
from ..transforms.batch import Batch, holds_arrays
from ..transforms.derivatives import Wrapper

Axes = int | Sequence[Any] | dict[Any, Any] | None  # an axis, or a nest of them


class Compilable(Wrapper):
    """A function with its options. It pickles without its machine code, and compiles anew."""

    def __init__(self, f: Callable[..., Any], on_error: str) -> None:
        if not callable(f):
            raise TypeError(f"Expected a function to compile, not {type(f).__name__}.")
        functools.update_wrapper(self, f, updated=())  # type: ignore[arg-type]
        self.f, self.on_error = f, checked_on_error(on_error)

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

    def inline(self, call: Callable[[], Nest]) -> Nest:
        """A call inside a transform, or on nodes, with this function's own `on_error`."""
        if self.on_error == "raise":
            return call()
        running = transform.get()
        with Transform(running.name if running else "jit", self.on_error) as scope:
            result = call()
            domain_error, scope.domain_error = scope.domain_error, False
            if domain_error is False:
                return result
            leaves, shape = flatten(result, "The function's result", is_text)
            return build(shape, [rules.select(domain_error, nan, x) for x in leaves])


class OverRows(Compilable):
    def __init__(self, f: Callable[..., Any], on_error: str, in_axes: Axes) -> None:
        super().__init__(f, on_error)
        self.in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    def _options(self) -> tuple[Any, ...]:
        return *super()._options(), self.in_axes

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        bound = super().__get__(instance, owner)
        return bound if bound is self else functools.partial(self.run, (instance,))

    @property
    def is_of_model(self) -> bool:
        return getattr(self.f, "takes_rows", False)

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        return self.run((), *args, **kwargs)

    def run(self, bound: tuple[object, ...], /, *args: Nest, **kwargs: Nest) -> Nest:
        """`in_axes` is about the arguments after those that are bound, such as `self`."""
        if self.is_of_model:  # so a list of arrays is not a nest of them
            args = tuple(
                [list(row) for row in x] if holds_arrays(x) and isinstance(x, list) else x
                for x in args
            )
        name = type(self).__name__.lower()
        try:
            return self.over(Batch(name, (bound, args, kwargs), (None, self.in_axes, 0)))
        except AttributeError as error:
            if not (isinstance(error.obj, AnswersNumPy) and hasattr(error.obj, "columns")):
                raise
            raise TypeError(
                f"{name} hands over each row of a data frame as an array, which has no "
                f".{error.name}. Pass the columns, as in {name}(f)(frame.x, frame.index)."
            ) from error

    def over(self, batch: Batch) -> Nest:
        raise NotImplementedError

    def of_row(self, arguments: Nest) -> Nest:
        bound, args, kwargs = arguments
        return self.f(*bound, *args, **kwargs)


def is_text(x: object) -> bool:
    return isinstance(x, str)
