"""`apply` and the backward pass once more, written for speed. Tests hold them to the plain forms.

Most operations have one or two inputs. Those sit in slots of the node itself, with their slopes:
two tuples for each node would make a large graph a third bigger, and keep the garbage collector
busy. Anything unusual, and everything while the compiler traces, goes to the plain `apply`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from itertools import chain
from math import isfinite
from operator import mul
from typing import TYPE_CHECKING, Any

from . import rules  # the table must be whole for `methods`
from .operations import special as _  # noqa: F401  # the table must be whole for `methods`
from .operations.operand import Operand, is_number
from .operations.operation import PUBLIC, Operation
from .support.mode import clock
from .support.seam import tracers

if TYPE_CHECKING:
    from .node import Node
    from .value import Value

    Operator = Callable[[Value, Any], Value]

new = object.__new__
# What `_right` holds with one input, and with more than two. Then the left slots hold them all.
NO_INPUT, MANY = float("nan"), None


class Connected(Operand):
    """Keeps a node's `inputs` and `slopes`."""

    __slots__ = ("_by_left", "_by_right", "_left", "_right")
    op: Operation | None
    _left: Any
    _by_left: Any
    _right: Any
    _by_right: Any

    def connect(self, inputs: Sequence[Any], slopes: Sequence[float]) -> None:
        self._left, self._by_left, self._right = inputs, slopes, MANY

    @property
    def inputs(self) -> Sequence[Any]:
        if self.op is None:
            return ()
        if self._right is MANY:
            return self._left  # type: ignore[no-any-return]
        return (self._left,) if self._right is NO_INPUT else (self._left, self._right)

    @property
    def slopes(self) -> Sequence[float]:
        if self.op is None:
            return ()
        if self._right is MANY:
            return self._by_left  # type: ignore[no-any-return]
        return (self._by_left,) if self._right is NO_INPUT else (self._by_left, self._by_right)


def operators(op: Operation, by_number: Operation | None = None) -> tuple[Operator, Operator]:
    """The methods behind `x * y` and `2 * x`. With a plain number on the right, use `by_number`."""
    compute, partials, special = op.value, op.partials, by_number or op
    # For + − and ×, which are most of any graph, calling the rule would take longer than the rule.
    fixed = partials(0.0, 0.0, 0.0) if op in (rules.add, rules.sub) else None
    is_product = op is rules.mul

    def forwards(left: Any, right: Any) -> Any:
        kind = type(right)
        if kind is value.Value and not tracers:
            a, b, used = left.number, right.number, op
        elif (kind is float or kind is int) and not tracers:
            a, used = left.number, special
            b = right = right * 1.0
        elif isinstance(right, value.Value):
            return value.apply(op, (left, right))
        else:  # an array, say, knows what to do
            return value.apply(special, (left, right)) if is_number(right) else NotImplemented
        node = new(value.Value)
        try:
            node.number = out = compute(a, b)
        except (ArithmeticError, ValueError):
            return value.apply(used, (left, right))
        node.grad, node.label, node.op = 0.0, None, used
        node.order = next(clock)
        node._left, node._right = left, right
        node._by_left, node._by_right = fixed or (
            (b, a) if is_product else used.partials(a, b, out)
        )
        return node

    def reflected(right: Any, left: Any) -> Any:
        if (type(left) is not float and type(left) is not int) or tracers:
            known = isinstance(left, value.Value) or is_number(left)
            return value.apply(op, (left, right)) if known else NotImplemented
        a, b = left * 1.0, right.number
        node = new(value.Value)
        try:
            node.number = out = compute(a, b)
        except (ArithmeticError, ValueError):
            return value.apply(op, (left, right))
        node.grad, node.label, node.op = 0.0, None, op
        node.order = next(clock)
        node._left, node._right = a, right
        node._by_left, node._by_right = fixed or ((b, a) if is_product else partials(a, b, out))
        return node

    return forwards, reflected


_METHODS: dict[Operation, Callable[[Value], Value]] = {}


def method(op: Operation) -> Callable[[Value], Value]:
    """The method behind `x.sin()`."""
    compute, partials = op.value, op.partials

    def of_one(self: Value) -> Value:
        if tracers:
            return value.apply(op, (self,))
        x = self.number
        node = new(value.Value)
        try:
            node.number = out = compute(x)
        except (ArithmeticError, ValueError):
            return value.apply(op, (self,))
        node.grad, node.label, node.op = 0.0, None, op
        node.order = next(clock)
        node._left, node._right = self, NO_INPUT
        (node._by_left,) = partials(x, out)
        return node

    of_one.__name__, of_one.__doc__ = op.name, f"{op.name} of this value, as a new node."
    _METHODS[op] = of_one
    return of_one


def methods() -> dict[str, Callable[[Value], Value]]:
    """A method for each public operation of one input, also by the names that NumPy looks for."""
    found = {op: method(op) for op in PUBLIC.values() if op.arity == 1}
    return {name: found[op] for op in found for name in (op.name, *op.numpy)}


def record(self: Value, op: Operation, inputs: Sequence[Any]) -> Value:
    """`apply`, for any number of inputs."""
    if len(inputs) == 1 and op in _METHODS:
        return _METHODS[op](self)
    if tracers or op.arity not in (None, len(inputs)):
        return value.apply(op, inputs)
    try:
        numbers = [x if type(x) is float else x.number for x in inputs]
    except AttributeError:  # some other kind of number
        return value.apply(op, inputs)
    node = new(value.Value)
    try:
        node.number = out = op.value(*numbers)
    except (ArithmeticError, ValueError):
        return value.apply(op, inputs)
    node.grad, node.label, node.op, node.order = 0.0, None, op, next(clock)
    node._left, node._by_left, node._right = inputs, op.partials(*numbers, out), MANY
    return node


def dots(
    rows_of_weights: Sequence[Sequence[Any]], xs: Sequence[Any], biases: Sequence[Any]
) -> list[Any]:
    """`dot(weights, xs, bias)` for each row: a layer's sums, which read their inputs just once."""
    dot, kind, nodes = rules.dot, value.Value, []
    try:
        numbers: Any = None if tracers else [x if type(x) is float else x.number for x in xs]
    except AttributeError:
        numbers = None
    for row, bias in zip(rows_of_weights, biases, strict=True):
        if len(row) != len(xs):
            raise ValueError(f"Each of {len(xs)} inputs needs one weight, not {len(row)} in all.")
        try:
            slopes, total = numbers.copy(), 0.0
            for w, x in zip(row, numbers):  # noqa: B905  # strict= costs as much as five weights
                slopes.append(weight := w.number)
                total += weight * x
            total += bias if type(bias) is float else bias.number
        except (AttributeError, TypeError):  # not the usual layer
            nodes.append(dot(*row, *xs, bias))
            continue
        slopes.append(1.0)
        node = new(kind)
        node.number, node.grad, node.label = total, 0.0, None
        node.op, node.order, node._right = dot, next(clock), MANY
        node._left, node._by_left = (*row, *xs, bias), tuple(slopes)
        nodes.append(node)
    return nodes


def products(rows: list[list[Any]], columns: list[list[Any]]) -> list[Any]:
    """`dot(row, column)` for each pair, all of one length: a matrix product, read just once."""
    dot, nodes = rules.dot, []
    usual = not tracers and value.Value in map(type, chain(*columns[:1], *rows[:1]))
    try:
        if usual:
            lefts = [[x if type(x) is float else x.number for x in row] for row in rows]
            rights = [[x if type(x) is float else x.number for x in column] for column in columns]
    except AttributeError:  # some other kind of number
        usual = False
    if not usual:
        return [dot(*row, *column, 0.0) for row in rows for column in columns]
    sides = list(zip(columns, rights, strict=True))
    for row, weights in zip(rows, lefts, strict=True):
        for column, numbers in sides:
            total = 0.0
            for term in map(mul, weights, numbers):
                total += term
            node = new(value.Value)
            node.number, node.grad, node.label = total, 0.0, None
            node.op, node.order, node._right = dot, next(clock), MANY
            node._left, node._by_left = (*row, *column, 0.0), (*numbers, *weights, 1.0)
            nodes.append(node)
    return nodes


def quick_gradients(root: Node, since: int = 0) -> tuple[dict[Node, float], list[Node]]:
    """Each node's gradient, and the nodes where the pass ends: leaves, or born before `since`.

    This ignores gates. An off gate has slope 0, so that makes no difference until 0 meets ∞,
    and then a NaN gives it away.
    """
    grads, ends = {root: 1.0}, []
    ages: list[int] = []  # a heap, youngest on top
    waiting: dict[int, Node] = {}  # the node of each age
    so_far = grads.get
    node, upstream = root, 1.0
    while True:
        # The same few lines stand here three times: one loop for all makes the pass half as fast.
        if node.op is None or node.order < since:
            ends.append(node)
        elif (source := node._right) is MANY:
            # Behind an off ReLU there are only zeros to add.
            idle = not upstream and isfinite(sum(node._by_left))
            if not (idle and all(map(grads.__contains__, node._left))):
                for source, local in zip(node._left, node._by_left):  # noqa: B905
                    if (earlier := so_far(source)) is not None:
                        grads[source] = earlier + upstream * local
                    elif type(source) is not float:
                        grads[source] = upstream * local
                        if source.op is None:  # a network's weights would only slow the heap
                            ends.append(source)
                        else:
                            heappush(ages, age := -source.order)
                            waiting[age] = source
        else:
            new_node = None  # the younger of the inputs that are met for the first time
            if type(source) is not float:
                if source in grads:
                    grads[source] += upstream * node._by_right
                else:
                    grads[new_node := source] = upstream * node._by_right
            if type(source := node._left) is not float:
                if source in grads:
                    grads[source] += upstream * node._by_left
                else:
                    grads[source] = upstream * node._by_left
                    if new_node is None:
                        new_node = source
                    else:
                        if source.order > new_node.order:
                            source, new_node = new_node, source
                        heappush(ages, age := -source.order)
                        waiting[age] = source
            if new_node is not None:
                age = -new_node.order
                if not ages or age < ages[0]:  # mostly it is next, and need not wait
                    upstream = grads[node := new_node]
                    continue
                heappush(ages, age)
                waiting[age] = new_node
        if not ages:
            return grads, ends
        upstream = grads[node := waiting.pop(heappop(ages))]


from . import value  # noqa: E402  # `Value` is built from this file, so it comes last
