"""An operation: one value and its partial derivatives, for any kind of number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import nan
from numbers import Real
from typing import Any, TypeVar, overload

Rule = Callable[..., Any]


class Operand:
    """Something that stands for a number and records what is done to it: a node, a formula."""

    __slots__ = ()

    def record(self, op: Operation, inputs: Sequence[Any]) -> Any:
        """Run `op` on `inputs`, of which this operand is one."""
        raise NotImplementedError


SomeOperand = TypeVar("SomeOperand", bound=Operand)


def is_number(x: Any) -> bool:
    """Whether `x` is one plain real number, from Python or NumPy."""
    if isinstance(x, (float, int)):
        return True
    if hasattr(x, "dtype"):
        return getattr(x, "shape", None) == () and getattr(x.dtype, "kind", "O") in "biuf"
    return isinstance(x, Real)


def as_float(x: Any, user: str) -> float:
    """`x` as a float. Unlike `float`, this refuses text."""
    if not is_number(x):
        hint = " Apply it to each element in turn." * (
            isinstance(x, list | tuple) or hasattr(x, "ndim")
        )
        raise TypeError(f"{user} takes a real number, not {type(x).__name__}.{hint}")
    return float(x)


class Operation:
    """A differentiable function. Call it on plain numbers, `Value`s, formulas or traced numbers.

    value(*inputs)          The result. Outside the domain it raises, as `math` does.
    partials(*inputs, out)  The derivative by each input. It gives inf or NaN, never an error.
    shown(*inputs, out)     The partials as a textbook writes them, where that differs.
    notation                The name in formulas, or a function that spells the operation out.
    gate                    True if a slope of 0 means "off": nothing flows, not even 0·∞.
    factors(*inputs)        What scales each input's slope. A plain 0 there also means "off".
    """

    def __init__(
        self,
        name: str,
        value: Rule,
        partials: Rule,
        *,
        shown: Rule | None = None,
        notation: str | Rule | None = None,
        gate: bool = False,
        factors: Rule | None = None,
    ) -> None:
        self.name = self.__name__ = name
        self.value = value
        self.partials = partials
        self.shown = shown or partials
        self.notation = notation or name
        self.gate = gate
        self.factors = factors

    @overload
    def __call__(self, *inputs: float) -> float: ...
    @overload
    def __call__(self, x: SomeOperand, /, *others: SomeOperand | float) -> SomeOperand: ...
    @overload
    def __call__(
        self, x: float, y: SomeOperand, /, *others: SomeOperand | float
    ) -> SomeOperand: ...
    def __call__(self, *inputs: Any) -> Any:
        for x in inputs:
            if type(x) is not float:
                if isinstance(x, Operand):
                    return x.record(self, inputs)
                return self(*self.convert(inputs))
        try:
            return self.value(*inputs)
        except (ArithmeticError, ValueError) as error:
            raise self.failure(error, *inputs) from None

    @property
    def arity(self) -> int:
        """How many inputs it takes, if that number is fixed."""
        return self.partials.__code__.co_argcount - 1

    def convert(self, inputs: Sequence[Any]) -> list[Any]:
        """The inputs, with each plain number as a float."""
        return [
            x if type(x) is float or isinstance(x, Operand) else as_float(x, f"{self.name}()")
            for x in inputs
        ]

    def failure(self, error: Exception, *numbers: float) -> Exception:
        """An error of the same type that names this operation and its inputs."""
        call = f"{self.name}({', '.join(map(repr, numbers))})"
        if isinstance(error, OverflowError):
            return OverflowError(f"{call} is too large for a float. Scale the input down.")
        kind = ZeroDivisionError if isinstance(error, ZeroDivisionError) else ValueError
        return kind(
            f"{call} is undefined ({error}). Keep the input inside the domain, "
            "or guard it: ag.where(condition, lambda: ..., otherwise)."
        )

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


def primitive(name: str, value: Rule, partials: Rule) -> Operation:
    """Make your own operation from its value and a list of its partial derivatives.

        cube = primitive("cube", value=lambda x: x**3, partials=lambda x, out: [3 * x**2])

    Written with operators and `ag.` functions, it works everywhere. Written with `math`, it gives
    first derivatives only.
    """
    if not (isinstance(name, str) and callable(value) and callable(partials)):
        raise TypeError("primitive() takes a name and two functions: value= and partials=.")
    rules = _UsersRules(name, value, partials)
    return Operation(name, rules.value, rules.partials)


class _UsersRules:
    """Holds a user's rules to the contract that the built-in ones keep by themselves."""

    def __init__(self, name: str, value: Rule, partials: Rule) -> None:
        self.name, self._value, self._partials = name, value, partials

    def value(self, *inputs: Any) -> Any:
        out = self._run(self._value, inputs)
        if isinstance(out, complex):
            raise ValueError("the result is not real")
        return self._checked(out, inputs)

    def partials(self, *inputs_and_out: Any) -> list[Any]:
        count = len(inputs_and_out) - 1
        try:
            slopes = self._run(self._partials, inputs_and_out)
        except (ArithmeticError, ValueError):
            return [nan] * count
        if not hasattr(slopes, "__len__") or len(slopes) != count:
            raise TypeError(
                f"The partials of {self.name} must be a list with one entry for each of its "
                f"{count} input(s), not {slopes!r}."
            )
        return [nan if isinstance(s, complex) else self._checked(s, inputs_and_out) for s in slopes]

    def _run(self, rule: Rule, inputs: Sequence[Any]) -> Any:
        try:
            return rule(*inputs)
        except TypeError as error:
            if all(type(x) is float for x in inputs):
                raise
            raise TypeError(
                f"The primitive {self.name} runs on plain floats only, so it has first derivatives "
                "and no more. To nest or compile it, write its value and partials with ag. "
                "functions (ag.exp, ag.where, ...) in place of math and if."
            ) from error

    def _checked(self, result: Any, inputs: Sequence[Any]) -> Any:
        if not isinstance(result, Operand):
            return as_float(result, f"Each result of the primitive {self.name}")
        if all(type(x) is float for x in inputs):
            raise stray_value(self.name)
        return result


def stray_value(name: str) -> TypeError:
    return TypeError(
        f"The primitive {name} uses a Value that is not among its inputs, so that Value would "
        "get no gradient. Pass it as an input."
    )
