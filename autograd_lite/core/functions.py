"""The public forms of the operations that take lists, branches or defaults."""

from collections.abc import Iterable
from math import nan
from typing import Any

from . import mode, rules
from .node import Node
from .operation import Operand, as_float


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
    if not isinstance(condition, Operand):
        condition = as_float(condition, "The condition of where()")
    elif tracer := mode.tracer():
        return tracer.where(condition, a, b)
    elif not isinstance(condition, Node):  # a formula
        return rules.select(condition, *(side() if callable(side) else side for side in (a, b)))
    chosen = bool(condition)
    if callable(a):
        a = a() if chosen else nan
    if callable(b):
        b = nan if chosen else b()
    return rules.where(float(chosen), a, b)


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
