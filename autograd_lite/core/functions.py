"""The public forms of the operations that take lists, branches or defaults."""

from collections.abc import Iterable
from contextlib import suppress
from math import nan
from types import FunctionType
from typing import Any

from . import mode, rules
from .node import Node
from .operation import Operand, as_float

NO_TILDE = "~ does not negate a comparison: Python's ~True is -2. Swap the branches of where()."


def leaky_relu(x: Any, slope: Any = 0.01) -> Any:
    """x where it is positive, and slope·x elsewhere."""
    if not isinstance(slope, Operand) and slope == 0:
        return rules.relu(x)
    return rules.leaky_relu(x, slope)


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the condition holds, else `b`. Only the chosen one gets a gradient.

    A branch may be a function of no arguments. It runs only when chosen, so it can guard a domain:
    `where(x > 0, lambda: x.log(), 0)`.
    """
    if type(condition) is int and condition in (~False, ~True):
        raise TypeError(NO_TILDE)
    if not isinstance(condition, Operand):
        condition = as_float(condition, "The condition of where()")
    elif tracer := mode.tracer():
        return tracer.where(condition, a, b)
    elif not isinstance(condition, Node):  # a formula
        return rules.select(condition, *(side() if callable(side) else side for side in (a, b)))
    chosen = bool(condition)
    skipped = b if chosen else a
    if callable(a):
        a = a() if chosen else nan
    if callable(b):
        b = nan if chosen else b()
    # The result is a node whichever way it goes, even if only the skipped branch has one.
    node = _node_in(skipped) if callable(skipped) else None
    inputs = float(chosen), a, b
    return rules.where(*inputs) if node is None else node.record(rules.where, inputs)


def _node_in(branch: Any) -> Node | None:
    """A node that a function names, as `x` in `lambda: x.log()`."""
    named = [getattr(branch, "__self__", None)]
    if isinstance(branch, FunctionType):
        named += map(branch.__globals__.get, branch.__code__.co_names)
        with suppress(ValueError):  # a variable that has no value yet
            named += (cell.cell_contents for cell in branch.__closure__ or ())
    return next((x for x in named if isinstance(x, Node)), None)


def total(xs: Iterable[Any]) -> Any:
    """The sum of `xs`, as one node."""
    return rules.total(*xs)


def dot(ws: Iterable[Any], xs: Iterable[Any], bias: Any = 0.0) -> Any:
    """The weighted sum Σ wᵢ·xᵢ + bias, as one node."""
    ws, xs = tuple(ws), tuple(xs)
    if len(ws) != len(xs):
        raise ValueError(f"dot() needs one weight for each input, not {len(ws)} for {len(xs)}.")
    return rules.dot(*ws, *xs, bias)


def logsumexp(xs: Iterable[Any]) -> Any:
    """ln Σ e^xᵢ, as one node and without overflow."""
    xs = tuple(xs)
    if not xs:
        raise ValueError("logsumexp() needs at least one input.")
    return rules.logsumexp(*xs)
