"""`primitive`: an operation of the user's own."""

from collections.abc import Sequence
from math import inf, nan
from typing import Any

from ..support.numbers import as_float
from ..value import Value, number_of
from .operation import Operand, Operation, Rule


def primitive(name: str, value: Rule, partials: Rule) -> Operation:
    """Make your own operation from its value and a list of its partial derivatives.

        cube = primitive("cube", value=lambda x: x**3, partials=lambda x, out: [3 * x**2])

    Written with operators and `ag.` functions, it works everywhere. Written with `math`, it gives
    first derivatives only.
    """
    if not (isinstance(name, str) and callable(value) and callable(partials)):
        raise TypeError("primitive() takes a name and two functions: value= and partials=.")
    rules = UsersRules(name, value, partials)
    return Primitive(name, rules.value, rules.partials, arity=None, overflow=rules.overflow)


class Primitive(Operation):
    """An operation whose rules may branch or raise, as any Python may."""


class UsersRules:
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

    def overflow(self, *inputs: float) -> Any:
        try:  # our operations know the sign, where Python's floats just raise
            return number_of(self._value(*map(Value, inputs)))
        except (TypeError, OverflowError):
            return inf

    def _run(self, rule: Rule, inputs: Sequence[Any]) -> Any:
        try:
            return rule(*inputs)
        except TypeError as error:
            if all(type(x) is float for x in inputs):
                raise
            raise TypeError(
                f"The primitive {self.name} runs on plain floats only, so it has first derivatives "
                "and no more. To nest or compile it, write its value and partials with ag. "
                "functions in place of math's."
            ) from error

    def _checked(self, result: Any, inputs: Sequence[Any]) -> Any:
        if isinstance(result, Value) and not any(isinstance(x, Value) for x in inputs):
            raise TypeError(
                f"The primitive {self.name} uses a Value that is not among its inputs, so that "
                "Value would get no gradient. Pass it as an input."
            )
        if isinstance(result, Operand):
            return result
        return as_float(result, f"Each result of the primitive {self.name}")
