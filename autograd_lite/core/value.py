"""`Value`, a number that remembers how it was computed, and `apply`, the forward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from . import rules
from .backward import backward
from .operations.operation import PUBLIC, Operation
from .support.conversions import Conversions
from .support.errors import checked_label
from .support.mode import clock
from .support.numbers import as_float, float_or_none
from .support.seam import at_work, tracers

Operator = Callable[["Value", Any], "Value"]
blank = object.__new__  # makes an instance without __init__, which is for leaves


def apply(op: Operation, inputs: Sequence[Any], numbers: Sequence[float]) -> Value:
    """Make the node `op(*inputs)`: compute its number, and its local derivative by each input.

    The rule's `partials` gives those derivatives, and the node keeps them as its `slopes`.
    An input is a `Value` or a float, and `numbers` has the number of each. Every operator and
    function on `Value`s comes through here.
    """
    if tracers and (tracer := at_work()):  # only while the compiler traces a function
        return tracer.apply(op, inputs)  # type: ignore[no-any-return]
    node = blank(Value)
    try:
        node.number = out = op.value(*numbers)
        node.slopes = op.partials(*numbers, out)
    except (ArithmeticError, ValueError) as error:
        node.number, node.slopes = op.outside_domain(error, numbers)
    node.op, node.inputs, node.order = op, inputs, next(clock)
    node.grad, node.label = 0.0, None
    return node


def _operator(op: Operation, by_number: Operation | None = None) -> tuple[Operator, Operator]:
    """Make the methods behind `x * y` and `2 * x`. If y is a plain number, use `by_number`."""

    def method(self: Value, other: Any) -> Any:
        if isinstance(other, Value):
            return apply(op, (self, other), (self.number, other.number))
        if type(other) is not float and (other := float_or_none(other)) is None:
            return NotImplemented  # an array, say, knows what to do
        return apply(by_number or op, (self, other), (self.number, other))

    def reflected(self: Value, other: Any) -> Any:
        if type(other) is not float and (other := float_or_none(other)) is None:
            return NotImplemented
        return apply(op, (other, self), (other, self.number))

    return method, reflected


def _function(op: Operation) -> Callable[[Value], Value]:
    """Make the method behind `x.tanh()`."""

    def method(self: Value) -> Value:
        return apply(op, (self,), (self.number,))

    method.__name__, method.__doc__ = op.name, f"{op.name} of this value, as a new node."
    return method


class Value(Conversions):
    """A number in a computation graph.

    `Node` lists its fields. Users read and set its `number` as `.data`, which `Conversions` adds,
    along with comparisons and printing.

    >>> x = Value(3, label="x")
    >>> (x * x).backward()
    >>> x.grad
    6.0
    """

    __slots__ = ()

    def __init__(self, data: SupportsFloat, label: str | None = None, *extra: object) -> None:
        """Make a leaf: a node with no operation and no inputs. Anything `extra` is an error."""
        self.number = data if type(data) is float else as_float(data, "Value()")
        self.op, self.inputs, self.slopes = None, (), ()
        self.grad, self.order = 0.0, next(clock)
        self.label = None if label is None and not extra else checked_label(label, *extra)

    # So a * b is apply(rules.mul, (a, b), (a.number, b.number)), and likewise for the others.
    __add__, __radd__ = _operator(rules.add)
    __sub__, __rsub__ = _operator(rules.sub)
    __mul__, __rmul__ = _operator(rules.mul)
    __truediv__, __rtruediv__ = _operator(rules.div)
    __pow__, __rpow__ = _operator(rules.pow, by_number=rules.pow_by_number)
    __neg__, __abs__ = _function(rules.neg), _function(rules.absolute)

    def __pos__(self) -> Self:
        return self

    @staticmethod
    def record(op: Operation, inputs: Sequence[Any]) -> Value:
        """Make a node from any number of inputs. `ag.tanh(x)` and the like come here."""
        inputs = op.convert(inputs)  # ints become floats, and what is no number is refused
        return apply(op, inputs, [x.number if isinstance(x, Value) else x for x in inputs])

    def backward(self) -> None:
        """Compute ∂self/∂node for every node behind this one. Leaves accumulate it in `.grad`."""
        backward(self)

    def named(self, label: str | None) -> Self:
        """Label this node and return it."""
        self.label = checked_label(label)
        return self

    def detach(self) -> Value:
        """A new leaf with the same number: no gradient flows back through it."""
        return Value(self.data)

    if TYPE_CHECKING:  # the methods that are added below

        def __getattr__(self, function: str) -> Any: ...


# x.tanh(), x.exp() and every other public operation of one input, by NumPy's names too.
for _op in PUBLIC.values():
    if _op.arity == 1:
        for _name in (_op.name, *_op.numpy):
            setattr(Value, _name, _function(_op))


def number_of(x: Any) -> Any:
    """A node's number. Anything else stays as it is."""
    return x.data if isinstance(x, Value) else x


def value_of(x: Any) -> Value:
    """A plain number as a leaf. A node stays as it is."""
    return x if isinstance(x, Value) else Value(x)
