"""The public forms of the operations that take lists, branches or defaults."""

from collections.abc import Iterable, Set
from math import nan
from typing import Any

from ..data.rows import numbers_in
from ..data.tables import aligned, is_pandas
from . import rules
from .node import Node
from .operations import special
from .operations.conditions import Condition
from .operations.operand import Operand, as_float, for_each_item, is_array, is_lazy, is_number
from .support.errors import NO_LAZY_ARRAYS, NO_TILDE, undefined
from .support.seam import interceptable


def leaky_relu(x: Any, slope: Any = 0.01) -> Any:
    """x where it is positive, and slope·x elsewhere."""
    if is_number(slope) and slope == 0:
        return rules.relu(x)
    return rules.leaky_relu(x, slope)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """The number between `low` and `high` that is nearest to x. None is no bound."""
    if low is not None and high is not None:
        return special.clip(x, low, high)
    x = x if low is None else rules.maximum(x, low)
    return +x if high is None else rules.minimum(x, high)


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the condition holds, else `b`. Only the chosen one gets a gradient.

    A branch may be a function of no arguments. It runs only when chosen, so it can guard a domain:
    `where(x > 0, lambda: x.log(), 0)`. If the condition is about values, the result is then a
    `Value` whichever way it goes.
    """
    if is_array(condition):
        if callable(a) or callable(b):
            raise TypeError(NO_LAZY_ARRAYS)
        return for_each_item(where, (condition, a, b))
    is_whole = isinstance(condition, int) and not isinstance(condition, bool)
    if is_whole and (condition == -1) | (condition == -2):  # ~False and ~True
        raise TypeError(NO_TILDE)
    is_constant = is_number(a) and is_number(b)
    if type(condition) is Condition:
        condition = condition.holds if is_constant else condition.node()
    if not isinstance(condition, Operand):
        condition = as_float(condition, "The condition of where()")
    elif not (isinstance(condition, Node) or is_number(condition)):  # a formula
        return rules.select(condition, *(side() if callable(side) else side for side in (a, b)))
    return rules.where(condition, *run_branches(condition, a, b))


@interceptable
def run_branches(condition: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Call the chosen branch if it is a function. One that is not chosen counts as NaN."""
    if callable(a):
        a = a() if condition else nan
    if callable(b):
        b = nan if condition else b()
    return a, b


def total(xs: Iterable[Any]) -> Any:
    """The sum of `xs`, as one node."""
    if is_lazy(xs) and xs.ndim == 1:  # type: ignore[attr-defined]
        return 1.0 * xs.sum()  # type: ignore[attr-defined]
    return rules.total(*numbers_in(list(xs) if isinstance(xs, Set) else xs, "total()"))


def dot(ws: Iterable[Any], xs: Iterable[Any], bias: Any = 0.0) -> Any:
    """The weighted sum Σ wᵢ·xᵢ + bias, as one node."""
    if is_pandas(ws):
        xs = aligned(xs, ws.axes)  # type: ignore[attr-defined]
    ws, xs = numbers_in(ws, "dot()"), numbers_in(xs, "dot()")
    if len(ws) != len(xs):
        raise ValueError(f"dot() needs one weight for each input, not {len(ws)} for {len(xs)}.")
    return rules.dot(*ws, *xs, bias)


def logsumexp(xs: Iterable[Any]) -> Any:
    """ln Σ e^xᵢ, as one node and without overflow."""
    if is_lazy(xs) and xs.ndim == 1:  # type: ignore[attr-defined]
        return xs.logsumexp()  # type: ignore[attr-defined]
    if not (xs := numbers_in(xs, "logsumexp()")):
        raise ValueError("logsumexp() needs at least one input.")
    return rules.logsumexp(*xs)


def whole_part(x: Any) -> int:
    """`int(x)`. Between its jumps, an int has no gradient to lose."""
    try:
        return int(x.data)
    except (OverflowError, ValueError) as error:  # of inf or NaN
        undefined(error)
        return 0


def as_index(x: Any) -> int:
    """Python's `round(x)` is an int, which counts and indexes. So does the node that we give."""
    if x.op is not special.rint:
        raise TypeError(
            "A Value cannot index or count, but round(x) can. To scale a list, use ag.array."
        )
    return whole_part(x)
