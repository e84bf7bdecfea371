"""An operation: one value and its partial derivatives, for any kind of number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, isnan, nan
from numbers import Number
from typing import Any, Protocol, TypeVar, overload

from ..support import deferred
from ..support.errors import failed
from ..support.numbers import AnswersNumPy, as_float, for_each_item, is_array


class Scalar(Protocol):
    """A float, a `Value`, a formula or a tracer: one rule runs on them all."""

    def __add__(self, other: Any, /) -> Scalar: ...
    def __radd__(self, other: Any, /) -> Scalar: ...
    def __sub__(self, other: Any, /) -> Scalar: ...
    def __rsub__(self, other: Any, /) -> Scalar: ...
    def __mul__(self, other: Any, /) -> Scalar: ...
    def __rmul__(self, other: Any, /) -> Scalar: ...
    def __truediv__(self, other: Any, /) -> Scalar: ...
    def __rtruediv__(self, other: Any, /) -> Scalar: ...
    def __pow__(self, other: Any, /) -> Scalar: ...
    def __rpow__(self, other: Any, /) -> Scalar: ...
    def __neg__(self) -> Scalar: ...
    def __abs__(self) -> Scalar: ...
    # A comparison gives a bool, or an operand that stands for one.
    def __lt__(self, other: Any, /) -> Any: ...
    def __le__(self, other: Any, /) -> Any: ...
    def __gt__(self, other: Any, /) -> Any: ...
    def __ge__(self, other: Any, /) -> Any: ...


SomeScalar = TypeVar("SomeScalar", bound=Scalar)


class Operand(AnswersNumPy):
    """A number that records what is done to it: a `Value`, a formula or a tracer."""

    __slots__ = ()

    def record(self, op: Operation, inputs: Sequence[Any]) -> Any:
        """Run `op` on `inputs`, of which this operand is one."""
        raise NotImplementedError


Number.register(Operand)  # for np.isscalar. It is no `Real`, since it does not turn into a float.

Rule = Callable[..., Any]
SomeOperand = TypeVar("SomeOperand", bound=Operand)


def _plus_infinity(*inputs: float) -> float:
    return inf


class Operation:
    """A differentiable function. Call it on plain numbers, `Value`s, formulas or tracers.

    value(*inputs)          The result. Outside the domain it raises, as `math` does.
    partials(*inputs, out)  The derivative by each input. It gives inf or NaN, never an error.
    arity                   How many inputs it takes; None for any number.
    shown(*inputs, out)     The partials as a textbook writes them, where that differs.
    notation                The name in formulas, or a function that spells the operation out.
    gate                    True if a derivative of 0 means "off": nothing flows, not even 0·∞.
    factor(inputs, i)       What multiplies the derivative by input i. A plain 0 blocks that edge.
    overflow(*inputs)       The infinity that an overflow stands for, if that can be −inf.
    machine                 The instruction or C function that compiled code uses for the value.
                            Without one, the compiler runs `value` on its tracers.
    numpy                   Its names in NumPy and SciPy, where they differ.
    """

    def __init__(
        self,
        name: str,
        value: Rule,
        partials: Rule,
        *,
        arity: int | None = 1,
        shown: Rule | None = None,
        notation: str | Rule | None = None,
        gate: bool = False,
        factor: Rule | None = None,
        overflow: Rule = _plus_infinity,
        machine: str | None = None,
        numpy: str = "",
    ) -> None:
        self.name = self.__name__ = name
        self.value, self.partials, self.arity = value, partials, arity
        self.shown, self.notation = shown or partials, notation or name
        self.gate, self.factor, self.overflow = gate, factor, overflow
        self.machine, self.numpy = machine, numpy.split()

    @overload
    def __call__(self, *inputs: float) -> float: ...
    @overload
    def __call__(self, x: SomeOperand, /, *others: SomeOperand | float) -> SomeOperand: ...
    @overload
    def __call__(
        self, x: float, y: SomeOperand, /, *others: SomeOperand | float
    ) -> SomeOperand: ...
    @overload
    def __call__(self, *inputs: Scalar) -> Scalar: ...
    def __call__(self, *inputs: Any) -> Any:
        for x in inputs:
            if type(x) is not float:
                try:
                    if isinstance(x, Operand):
                        return x.record(self, inputs)
                    return self(*self.convert(inputs))
                except TypeError:  # looking for arrays first would slow every call
                    if not any(map(is_array, inputs)):
                        raise
                return for_each_item(self, inputs)
        try:
            return self.value(*inputs)
        except (ArithmeticError, ValueError) as error:
            return failed(self, error, inputs)

    def outside_domain(
        self, error: Exception, numbers: Sequence[float]
    ) -> tuple[float, Sequence[float]]:
        """Raise `error` with advice. If it must not be raised now, return inf or NaN instead."""
        out = failed(self, error, numbers)
        slopes = [nan] * len(numbers) if isnan(out) else self.partials(*numbers, out)
        return out, deferred.FailedSlopes(slopes) if deferred.is_active() else slopes

    def convert(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The inputs, with each plain number as a float."""
        if self.arity not in (None, len(inputs)):
            raise TypeError(f"{self.name}() takes {self.arity} input(s), not {len(inputs)}.")
        converted = [
            x if type(x) is float or isinstance(x, Operand) else as_float(x, f"{self.name}()")
            for x in inputs
        ]
        return tuple(converted)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Rules are lambdas, which do not pickle, so a built-in operation travels by name.
        if BUILT_IN.get(self.name) is self:
            return _built_in, (self.name,)
        return super().__reduce_ex__(protocol)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


BUILT_IN: dict[str, Operation] = {}
PUBLIC: dict[str, Operation] = {}


def _built_in(name: str) -> Operation:
    return BUILT_IN[name]


def define(name: str, value: Rule, partials: Rule, **details: Any) -> Operation:
    """Add an operation to the table."""
    BUILT_IN[name] = Operation(name, value, partials, **details)
    return BUILT_IN[name]


def public(name: str, value: Rule, partials: Rule, **details: Any) -> Operation:
    """Add an operation that is also an `ag.` function and, with one input, a method of `Value`."""
    PUBLIC[name] = define(name, value, partials, **details)
    return PUBLIC[name]
