"""`jit`: a function as machine code, with a variant for each kind of call and each path."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from . import required  # noqa: F401

# isort: split
import numpy as np

from ..arrays.lazy import SMALL
from ..core.support.mode import transform
from ..data.nests import HoldsValues, Shape, parts_of
from .calls import Compilable
from .in_python import LeftToPython, attempt, in_python
from .ir.program import Program
from .llvm import entry
from .trace.arguments import numbers_of, take_apart
from .trace.guards import Untraceable
from .trace.interceptor import Interceptor
from .trace.paths import MOST_PATHS, MOST_SECONDS, SECONDS_AN_OPERATION, too_many
from .trace.watch import Watch
from .variant import MISSED, REDO, Variant
from .vmap import Vmap

MOST_KINDS = 1024
NO_KEYWORDS = Shape(dict)
Key = tuple[tuple[Shape, ...], Shape]  # of the arguments by position, and of those by name


def _key(args: tuple[Any, ...], kwargs: dict[str, Any], parts: list[Any]) -> Key | None:
    """None if there are nodes among the arguments."""
    try:
        by_position = tuple([take_apart(x, parts) for x in args])
        return by_position, take_apart(kwargs, parts) if kwargs else NO_KEYWORDS
    except HoldsValues:
        return None


class _Kind:
    """The variants for arguments of one shape, the latest to fit first."""

    def __init__(self, key: Key) -> None:
        self.shape = Shape(tuple, (), (Shape(tuple, (), key[0]), key[1]))
        self.parts = list(parts_of(self.shape))
        self.may_be_quick = key[1] is NO_KEYWORDS
        self.variants: list[Variant] = []
        self.watch: Watch | None = None
        self.seconds = 0.0  # that variants after the first have taken longer than Python would
        self.is_closed = False  # to more variants
        self.quick: Callable[..., Any] | None = None


class Jit(Compilable):
    # Each one has a __call__ of its own, which may be machine code with no Python in between.
    __slots__ = ("__call__",)
    __call__: Callable[..., Any]

    def __init__(self, f: Callable[..., Any], on_error: str) -> None:
        super().__init__(f, on_error)
        self._kinds: dict[Key, _Kind] = {}
        self._fresh_starts, self._debt = 0, 0.0
        self.__call__ = self._call

    def programs(self) -> list[Program]:
        """That of each variant, to print."""
        return [variant.program for kind in self._kinds.values() for variant in kind.variants]

    def _of(self, arguments: Any) -> Any:
        return self.f(*arguments[0], **arguments[1])

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        parts: list[Any] = []
        if transform.get() or not (key := _key(args, kwargs, parts)):
            return self.inline(lambda: self.f(*args, **kwargs))
        kind, changed = self._kinds.get(key), "Its arguments"
        if kind and kind.watch and not kind.watch.holds():
            changed, kind = kind.watch.what_changed(), None
            self.__call__ = self._call
        if kind is None and self._debt > 0:
            return self._pay_off((args, kwargs), changed)
        kind = kind or self._start_afresh(key)

        try:
            numbers, _kept = numbers_of(kind.parts, parts)
        except Untraceable:
            return self._in_python((args, kwargs))
        variant: Variant | None
        for variant in kind.variants:
            if variant and (result := variant.run(numbers)) is not MISSED:
                break
        else:
            variant, result = self._add_variant(kind, parts, numbers, (args, kwargs))
        if result is MISSED or result is REDO:
            return self._in_python((args, kwargs))
        if variant and variant is not kind.variants[0]:
            kind.variants = [variant, *(other for other in kind.variants if other is not variant)]
        if variant and variant.quick and kind.may_be_quick:
            self._offer_quick_way(kind, args)
        return result

    def _in_python(self, arguments: Any) -> Any:
        return in_python(self._of, arguments, self.on_error)

    def _start_afresh(self, key: Key) -> _Kind:
        with self._lock:
            self._fresh_starts += 1
            if len(self._kinds) >= MOST_KINDS:
                del self._kinds[next(iter(self._kinds))]
            kind = self._kinds[key] = _Kind(key)
        return kind

    def _pay_off(self, arguments: Any, changed: str) -> Any:
        """If it keeps compiling afresh, Python gets as much time as compiling has had."""
        self.warn(
            f"{self!r} has been compiled afresh {MOST_PATHS} times, so from now on it may run in "
            f"Python. What keeps changing: {changed}. Pass numbers that change as arguments."
        )
        start = time.perf_counter()
        try:
            return self._in_python(arguments)
        finally:
            self._debt -= time.perf_counter() - start

    def _add_variant(
        self, kind: _Kind, parts: list[Any], numbers: list[float], arguments: Any
    ) -> tuple[Variant | None, Any]:
        is_full = len(kind.variants) >= MOST_PATHS or kind.seconds > MOST_SECONDS
        if is_full:
            self.warn(too_many([variant.branches for variant in kind.variants[::-1]]))
        if is_full or kind.is_closed:
            return None, REDO
        with self._lock:
            recorder, start = Interceptor(), time.perf_counter()
            variant = attempt(
                recorder,
                lambda: Variant(
                    recorder, self, kind.shape, parts, numbers, lambda: self._in_python(arguments)
                ),
            )
            if isinstance(variant, LeftToPython):
                result = variant.settle(lambda: self._in_python(arguments))
                self.warn(variant.warning)
                kind.is_closed = bool(variant.warning)
                return None, result
            if kind.watch and not kind.watch.holds():
                kind.variants = []
            if kind.variants:
                kind.seconds += time.perf_counter() - start - variant.cost * SECONDS_AN_OPERATION
            kind.variants, kind.watch, kind.quick = [variant, *kind.variants], variant.watch, None
            if self._fresh_starts >= MOST_PATHS and len(kind.variants) == 1:
                self._debt = time.perf_counter() - start - variant.cost * SECONDS_AN_OPERATION
        return variant, variant.run(numbers)

    def _offer_quick_way(self, kind: _Kind, args: tuple[Any, ...]) -> None:
        """Calls on numbers, arrays of floats, lists of those and what is fixed need no Python."""
        if kind.quick is None and kind.watch:
            steps: list[entry.Step] = []
            kind.may_be_quick = _add_steps(steps, args, kind.shape.children[0].children, 0)
            if kind.may_be_quick:
                variants = [variant.quick for variant in kind.variants if variant.quick]
                checks = kind.watch.checks
                kind.quick = entry.built_in(self._call, steps, checks, variants, kind.variants)
        self.__call__ = kind.quick or self.__call__


def _add_steps(
    steps: list[entry.Step], items: Sequence[Any], shapes: Sequence[Shape], holder: int
) -> bool:
    """Whether machine code can take all these items."""
    for place, (x, shape) in enumerate(zip(items, shapes, strict=True)):
        if shape.kind in ("fixed", "object"):
            action = entry.FIXED
        elif shape.kind == "number" and (isinstance(x, float) or type(x) is int):
            action = entry.NUMBER
        elif type(x) is np.ndarray and shape.kind == "array" and shape.dtype == "f" and x.size:
            action = entry.ADDRESSED if x.size > SMALL else entry.COPIED
        elif type(x) in (list, tuple):
            action = entry.SEQUENCE
        else:
            return False
        steps.append(entry.Step(holder, place, action, x))
        if action == entry.SEQUENCE and not _add_steps(steps, x, shape.children, len(steps)):
            return False
    return True


def jit(f: Callable[..., Any], *, on_error: str = "raise") -> Callable[..., Any]:
    """`f` as machine code. It gives what `f` gives, as plain numbers.

    With on_error="nan", an overflow gives ±inf, and a call that would raise gives NaN.

    >>> jit(lambda x, y: x * y + 1 if x > 0 else 0)(2, 3)
    7.0
    """
    compiled = Jit(f, on_error)
    if isinstance(f, Vmap):  # which is compiled already
        return f if on_error == "raise" else Vmap(f.f, on_error, f.in_axes)
    return compiled
