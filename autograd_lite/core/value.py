"""`Value`: a number that remembers how it was computed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, SupportsFloat

from . import functions, mode, rules
from .backward import backward, describe
from .mode import tracers
from .node import MANY, NO_INPUT, Node, clock
from .operation import PUBLIC, Operation, as_float, is_number

new = object.__new__


def apply(op: Operation, inputs: Sequence[Any]) -> Value:
    """Run an operation and record it: the forward pass, for one node."""
    if tracers and (tracer := mode.tracer()):
        return tracer.apply(op, inputs)  # type: ignore[no-any-return]
    try:
        numbers = [x.number for x in inputs]
    except AttributeError:  # some are plain numbers
        inputs = op.convert(inputs)
        numbers = [x if type(x) is float else x.number for x in inputs]
    node = new(Value)
    try:
        node.number = out = op.value(*numbers)
    except (ArithmeticError, ValueError) as error:
        raise op.failure(error, *numbers) from None
    node.grad, node.label, node.op, node.born = 0.0, None, op, next(clock)
    node._left, node._by_left, node._right = inputs, op.partials(*numbers, out), MANY
    return node


def _operator(op: Operation, reflected: bool = False) -> Callable[[Value, Any], Value]:
    """The method behind `a * b`: `apply` for two inputs, with no loop and no list."""
    value, partials = op.value, op.partials

    def method(left: Any, right: Any) -> Any:
        kind = type(right)
        if kind is Value and not tracers and not reflected:
            a, b = left.number, right.number
        elif (kind is float or kind is int) and not tracers:
            a, b = left.number, right * 1.0
            right = b
            if reflected:
                left, right = right, left
                a, b = b, a
        elif isinstance(right, Value) or is_number(right):
            return apply(op, (right, left) if reflected else (left, right))
        else:
            return NotImplemented  # an array, say, which knows what to do
        node = new(Value)
        try:
            node.number = out = value(a, b)
        except (ArithmeticError, ValueError) as error:
            raise op.failure(error, a, b) from None
        node.grad, node.label, node.op = 0.0, None, op
        node.born = next(clock)
        node._left, node._right = left, right
        node._by_left, node._by_right = partials(a, b, out)
        return node

    return method


def _method(op: Operation) -> Callable[[Value], Value]:
    """The method behind `x.sin()`: `apply` for one input."""
    value, partials = op.value, op.partials

    def method(self: Value) -> Value:
        if tracers:
            return apply(op, (self,))
        x = self.number
        node = new(Value)
        try:
            node.number = out = value(x)
        except (ArithmeticError, ValueError) as error:
            raise op.failure(error, x) from None
        node.grad, node.label, node.op = 0.0, None, op
        node.born = next(clock)
        node._left, node._right = self, NO_INPUT
        (node._by_left,) = partials(x, out)
        return node

    method.__name__, method.__doc__ = op.name, f"{op.name} of this value, as a new node."
    return method


def _comparison(relation: str) -> Callable[[Value, Any], bool]:
    holds = getattr(operator, relation)

    def method(self: Value, other: Any) -> Any:
        is_node = isinstance(other, Value)
        if not (is_node or is_number(other)):
            return NotImplemented
        if tracer := mode.tracer():
            return tracer.compare(relation, self, other)
        return bool(holds(self.number, other.number if is_node else other))

    return method


def _leaf_number(data: Any) -> Any:
    # While the compiler traces, a plain stand-in comes where the eager engine has a float.
    return data if getattr(data, "plain", False) is True else as_float(data, "Value()")


def _checked_label(label: str | None) -> str | None:
    if label is None or isinstance(label, str):
        return label
    raise TypeError(f"A label is text, not {type(label).__name__}.")


_pow, _pow_by_number = _operator(rules.pow), _operator(rules.pow_by_number)


class Value(Node):
    """A number in a computation graph.

    >>> x = Value(3, label="x")
    >>> (x * x).backward()
    >>> x.grad
    6.0
    """

    __slots__ = ()
    __array_priority__ = -1.0  # NumPy's scalars leave the work to us; its arrays do it themselves

    def __init__(self, data: SupportsFloat, label: str | None = None) -> None:
        self.number = data if type(data) is float else _leaf_number(data)
        self.grad = 0.0
        self.label = label if label is None else _checked_label(label)
        self.op = None
        self.born = next(clock)

    @property
    def data(self) -> float:
        """The number. Changing it changes no edge that is already recorded."""
        if tracers and (tracer := mode.tracer()):
            return tracer.detach(self)  # type: ignore[no-any-return]  # read at each call
        return self.number

    @data.setter
    def data(self, number: SupportsFloat) -> None:
        if tracers and mode.tracer():
            raise TypeError("Compiled code cannot set .data. Return the new number instead.")
        number = number if type(number) is float else as_float(number, ".data")
        if number != self.number:
            self.change = next(clock), self.number
        self.number = number

    def backward(self) -> None:
        """Compute ∂self/∂node for every node behind this one. Leaves accumulate it in `.grad`."""
        if tracers and mode.tracer():
            raise TypeError("Compiled code cannot call .backward(). Use ag.grad instead.")
        backward(self)

    def named(self, label: str | None) -> Self:
        """Label this node and return it."""
        self.label = _checked_label(label)
        return self

    def detach(self) -> Value:
        """A new leaf with the same number: no gradient flows back through it."""
        if tracer := mode.tracer():
            return tracer.detach(self)  # type: ignore[no-any-return]
        return Value(self.number)

    # ---- Arithmetic

    def record(self, op: Operation, inputs: Sequence[Any]) -> Value:
        if len(inputs) == 1 and op in _METHODS:
            return _METHODS[op](self)
        return apply(op, inputs)

    __add__, __radd__ = _operator(rules.add), _operator(rules.add, reflected=True)
    __sub__, __rsub__ = _operator(rules.sub), _operator(rules.sub, reflected=True)
    __mul__, __rmul__ = _operator(rules.mul), _operator(rules.mul, reflected=True)
    __truediv__, __rtruediv__ = _operator(rules.div), _operator(rules.div, reflected=True)
    __rpow__ = _operator(rules.pow, reflected=True)
    __neg__, __abs__ = _method(rules.neg), _method(rules.absolute)
    leaky_relu = functions.leaky_relu

    def __pow__(self, exponent: Any) -> Value:
        return (_pow if isinstance(exponent, Value) else _pow_by_number)(self, exponent)

    def __pos__(self) -> Self:
        return self

    def conjugate(self) -> Self:
        """This value, since it is real. NumPy's `var` and `norm` ask for it."""
        return self

    if TYPE_CHECKING:  # the loop at the end of this file makes these
        exp = expm1 = log = log1p = sqrt = sin = cos = tan = asin = acos = atan = __neg__
        sinh = cosh = tanh = erf = sigmoid = softplus = relu = threshold = __neg__

    # ---- Comparing and converting

    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "A Value does not turn into a float, because that would cut its gradient unnoticed. "
            "In place of math.exp(x), write x.exp() or ag.exp(x). For the bare number, use x.data."
        )

    def __format__(self, spec: str) -> str:
        return format(self.number, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        op = "" if self.op is None else f", op={self.op}"
        return f"Value(data={self.number!r}, grad={self.grad!r}{label}{op})"

    def __reduce__(self) -> Any:
        if self.op is not None:
            raise TypeError(
                f"Only a leaf can be copied or pickled, and {describe(self)} has a graph behind "
                "it. Use .detach() to keep just its number."
            )
        return Value, (self.number, self.label), (None, {"grad": self.grad})


def number_of(x: Any) -> Any:
    """A node's number. Anything else stays as it is."""
    return x.number if isinstance(x, Value) else x


# Each public operation of one input is also a method. NumPy looks for three under other names.
_METHODS = {op: _method(op) for op in PUBLIC.values() if op.arity == 1}
for _op in _METHODS:
    setattr(Value, _op.name, _METHODS[_op])
for _op in (rules.asin, rules.acos, rules.atan):
    setattr(Value, f"arc{_op.name[1:]}", _METHODS[_op])
