"""The conditions under which a traced program stands for the function: its guard and its fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from ...core.support import mode
from ..ir.builder import INDEXED, ONE, ZERO, Builder
from ..ir.closing import OUTLIVED
from ..ir.program import CONDITIONS, Ref
from ..progress import users_line
from .samples import Samples

_POWERS = {"exp", "exp2", "expm1", "sinh", "cosh", "pow"}
# The instructions that overflow each type on ordinary data. A guard on all would cost much speed.
_GROWING = {np.float32: _POWERS, np.float16: _POWERS | {"add", "sub", "mul", "div", "dot"}}


class Untraceable(BaseException):
    """Plain Python must do this call. The function's own `except Exception` lets this pass."""


class Uncompilable(Untraceable):
    """Python must do all calls like this one. The message is a warning that says why."""

    @classmethod
    def since(cls, reason: str) -> Self:
        return cls(f"This function runs in Python, since {reason}")


class NotTaken(BaseException):
    """A lazy side of `where` that this call does not choose has reached a branch."""


class Guards:
    """The IR under construction, with three conditions on it.

    guard     whether the function's branches go the way that they went while it was traced
    fault     whether Python would raise or, for another reason, must do this call itself
    mask      whether the lazy branch that is running has been chosen
    """

    def __init__(self) -> None:
        self.builder = Builder()
        self.samples = Samples(self.builder)
        self.guard, self.fault, self.mask = ONE, ZERO, ONE
        self.branches: list[tuple[str, float]] = []  # the line of each, and its outcome
        self.is_open, self.has_samples = False, True
        self.refusal: Exception | None = None
        self.integers: range | None = None  # that of the smallest dtype, if it may overflow
        self.narrow: type[np.floating[Any]] | None = None  # the smallest float, if below 64 bits
        self.has_numpy = False  # whether numbers may be NumPy's, whose bools add up differently
        self.failures: dict[Ref, Ref] = {}  # NumPy's operations, and when each defers an error
        self._noted: tuple[Ref, set[Ref]] = ZERO, set()  # a fault, and the conditions in it

    @contextmanager
    def having(self, **settings: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(before)

    def refuse(self, message: str) -> Exception:
        """An error that counts even if the function catches it."""
        self.refusal = TypeError(message)
        return self.refusal

    def redo_if(self, condition: Ref) -> None:
        if condition == ZERO:
            return
        condition = self.builder.both(self.mask, condition)
        if self._noted[0] != self.fault:  # it has been set aside, or put back
            self._noted = self.fault, set()
        if condition not in (noted := self._noted[1]):
            noted.add(condition)
            self.fault = self.builder.either(self.fault, condition)
            self._noted = self.fault, noted

    def redo_if_too_large(self, out: Ref, kind: str) -> None:
        """Leave a call to Python where a small type of float may have overflowed."""
        if self.narrow and kind in _GROWING[self.narrow]:
            largest = self.builder.constant(float(np.finfo(self.narrow).max))
            self.redo_if(self.builder.add("lt", largest, self.builder.add("fabs", out)))

    def range_for(self, integer: Ref) -> range | None:
        """Return the range outside which a small dtype may have overflowed, if there is any.

        Python has agreed on this call, so an integer that is outside it already has a wide dtype.
        """
        if self.integers and self.has_samples and not self.builder.scopes(integer) & INDEXED:
            return (
                self.integers
                if self.integers[0] <= self.samples(integer) <= self.integers[-1]
                else None
            )
        return self.integers

    def domain_error(self) -> Ref:
        running = mode.transform.get()
        flag = running.domain_error if running else False
        return (ONE if flag else ZERO) if type(flag) is bool else flag.ref

    def failure_behind(self, refs: Iterable[Ref]) -> tuple[Ref, bool]:
        """Return when an operation behind these has deferred an error, and whether that is exact.

        The search does not enter loops, and takes whatever comes out of one to have failed.
        """
        condition, first = ZERO, min(self.failures)
        seen = set(found := [ref for ref in refs if ref >= first])
        for ref in found:  # the list grows as we go
            kind, operands, _ = self.builder.code[ref]
            if kind in ("result", "array"):
                return ONE, False
            condition = self.builder.either(condition, self.failures.get(ref, ZERO))
            found += (new := {x for x in operands if x >= first} - seen)
            seen |= new
        return condition, True

    # ---- Branches

    def decide(self, ref: Ref) -> bool:
        if (test := self.builder.truth(ref)) <= ONE:
            return test == ONE
        for x in self._compared(ref) if self.failures else ():
            self.redo_if(self.builder.is_nan(x))  # a branch on a NaN may have to raise
        answer = bool(self._answer(test))
        self.require(test if answer else self.builder.negate(test))
        return answer

    def _compared(self, condition: Ref) -> list[Ref]:
        """Return the numbers that a condition compares. `x != x` tests for NaN, and has none."""
        kind, operands, _ = self.builder.code[condition]
        if kind not in CONDITIONS:
            return [] if kind in ("constant", "input") else [condition]
        sides = () if operands == operands[:1] * 2 else operands
        return [x for side in sides for x in self._compared(side)]

    def pin(self, ref: Ref) -> float:
        if ref in self.builder.constants:
            return self.builder.constants[ref]
        number = self._answer(ref)
        same = ("eq", ref, self.builder.constant(number)) if number == number else ("ne", ref, ref)
        self.require(self.builder.add(*same))
        return number

    def require(self, condition: Ref) -> None:
        builder = self.builder
        self.guard = builder.both(self.guard, builder.either(builder.negate(self.mask), condition))

    def _answer(self, ref: Ref) -> float:
        if not self.is_open:
            raise TypeError(OUTLIVED)
        if not self.has_samples:
            raise self.refuse(
                "A primitive's rule branches on its input, which a higher derivative of a compiled "
                "loop cannot follow. Write the rule with ag.where."
            )
        if not self.samples(self.mask):
            raise NotTaken
        if self.samples(self.fault) or self.samples(self.domain_error()):
            raise Untraceable  # Python would not have come here, and might never stop
        self.branches.append((users_line(), number := self.samples(ref)))
        return number
