"""`Value`: a number that remembers how it was computed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from . import functions, rules, shortcuts
from .backward import backward
from .node import Node
from .operations.conditions import RELATIONS, Condition
from .operations.operand import as_float, is_number
from .operations.operation import Operation
from .support import changes, copies
from .support.errors import checked_label, refuse_complex, refuse_float
from .support.mode import clock
from .support.seam import interceptable


@interceptable  # lets the compiler in, and changes nothing otherwise
def apply(op: Operation, inputs: Sequence[Any]) -> Value:
    """The forward pass, for one node: compute its number, and its slope by each input."""
    inputs = op.convert(inputs)  # ints become floats, and what is no number is refused
    numbers = [x.number if isinstance(x, Value) else x for x in inputs]
    node = Value(op(*numbers))
    node.op = op
    node.connect(inputs, op.slopes(numbers, node.number))
    return node


def _comparison(name: str) -> Callable[[Value, Any], Any]:
    """The method behind `a < b`. It gives a truth value that remembers `a` and `b`."""
    op, holds = RELATIONS[name], getattr(operator, name)

    def compare(a: Value, b: Any) -> Any:
        if isinstance(b, Value):
            return Condition(op, a, b, holds(a.data, b.data))
        if is_number(b):
            return Condition(op, a, b, holds(a.data, as_float(b, "A comparison")))
        return NotImplemented

    return compare


class Value(Node):
    """A number in a computation graph.

    >>> x = Value(3, label="x")
    >>> (x * x).backward()
    >>> x.grad
    6.0
    """

    __slots__ = ()

    def __init__(self, data: SupportsFloat, label: str | None = None) -> None:
        self.number = data if type(data) is float else as_float(data, "Value()")
        self.grad = 0.0
        self.label = label if label is None else checked_label(label)
        self.op = None
        self.order = next(clock)

    @property
    @interceptable
    def data(self) -> float:
        """`number`, as users read and set it. Setting it changes no edge that is recorded."""
        return self.number

    @data.setter
    def data(self, number: SupportsFloat) -> None:
        changes.replace(self, number)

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

    # ---- Arithmetic. a * b means apply(rules.mul, (a, b)), and so on. shortcuts.py makes these
    # methods, with `apply` written out in each for speed.

    __add__, __radd__ = shortcuts.operators(rules.add)
    __sub__, __rsub__ = shortcuts.operators(rules.sub)
    __mul__, __rmul__ = shortcuts.operators(rules.mul)
    __truediv__, __rtruediv__ = shortcuts.operators(rules.div)
    __pow__, __rpow__ = shortcuts.operators(rules.pow, by_number=rules.pow_by_number)
    __neg__, __abs__ = shortcuts.method(rules.neg), shortcuts.method(rules.absolute)
    vars().update(shortcuts.methods())  # x.exp(), x.sin() and every other function of one input
    leaky_relu, clip = functions.leaky_relu, functions.clip
    record = shortcuts.record  # ag.sin(x) and the like come here

    def __pos__(self) -> Self:
        return self

    if TYPE_CHECKING:

        def __getattr__(self, function: str) -> Any: ...

    # ---- Comparisons look at the numbers. Sets and dicts tell nodes apart by identity.

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, RELATIONS)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.data)

    # ---- Converting and copying

    __int__, __index__ = functions.whole_part, functions.as_index
    __float__, __complex__ = refuse_float, refuse_complex  # math.exp(x) would cut the gradient
    __reduce__, __copy__, __deepcopy__ = copies.reduced, copies.copied, copies.copied

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        op = "" if self.op is None else f", op={self.op}"
        return f"Value(data={self.number!r}, grad={self.grad!r}{label}{op})"


def number_of(x: Any) -> Any:
    """A node's number. Anything else stays as it is."""
    return x.data if isinstance(x, Value) else x


def value_of(x: Any) -> Value:
    """A plain number as a leaf. A node stays as it is."""
    return x if isinstance(x, Value) else Value(x)
