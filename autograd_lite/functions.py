"""The `ag.` functions that take lists or branches, and so are more than one operation."""

import math
import operator
from collections.abc import Iterable, Sequence, Set
from math import nan
from typing import Any, TypeAlias

from .core import rules
from .core.node import Node
from .core.operations import softmax
from .core.operations.conditions import Condition
from .core.operations.operation import Operand
from .core.support.errors import NO_LAZY_ARRAYS, NO_TILDE
from .core.support.groups import Group
from .core.support.lists import NodeList
from .core.support.numbers import (
    arrays_module,
    as_float,
    for_each_item,
    is_array,
    is_lazy,
    is_number,
)
from .core.support.seam import interceptable
from .core.value import Value, number_of
from .data.nests import Nest, stack
from .data.rows import is_row, numbers_in
from .data.tables import aligned, is_pandas

Numbers: TypeAlias = Any  # any iterable or array of floats and values


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the condition holds, else `b`. Only the chosen one gets a gradient.

    A branch may be a function of no arguments. It runs only when chosen, so it can guard a domain:
    `where(x > 0, lambda: x.log(), 0)`. If the condition is about values, the result is then a
    `Value` whichever way it goes.
    """
    if is_array(condition):
        if callable(a) or callable(b):
            raise TypeError(NO_LAZY_ARRAYS)
        return for_each_item(rules.where, (condition, a, b))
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


def total(xs: Numbers) -> Any:
    """The sum of `xs`, as one node."""
    if is_lazy(xs) and xs.ndim == 1:
        return 1.0 * xs.sum()
    if _is_long_vector(xs):
        return xs.cumsum(dtype=float)[-1].item()  # which adds from left to right too
    return rules.total(*numbers_in(list(xs) if isinstance(xs, Set) else xs, "total()"))


def dot(ws: Numbers, xs: Numbers, bias: Any = 0.0) -> Any:
    """The weighted sum Σ wᵢ·xᵢ + bias, as one node."""
    if is_pandas(ws):
        xs = aligned(xs, ws.axes)
    are_arrays = all(_is_long_vector(x) or is_lazy(x) for x in (ws, xs))
    if are_arrays and ws.shape == xs.shape == (len(ws),):
        return total(ws.astype(float) * xs) + bias
    ws, xs = numbers_in(ws, "dot()"), numbers_in(xs, "dot()")
    if len(ws) != len(xs):
        raise ValueError(f"dot() needs one weight for each input, not {len(ws)} for {len(xs)}.")
    return rules.dot(*ws, *xs, bias)


def logsumexp(xs: Numbers, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Any:
    """ln Σ e^xᵢ without overflow, as one node for each result.

    As in SciPy, it sums over all entries of an array, or along `axis`.
    """
    is_matrix = isinstance(xs, list | tuple) and len(xs) > 1 and is_row(xs[0])
    if axis is not None or keepdims or is_matrix or is_array(xs):
        return arrays_module("composite").logsumexp(xs, axis, keepdims)
    if not (xs := numbers_in(xs, "logsumexp()")):
        raise ValueError("logsumexp() needs at least one input.")
    return softmax.logsumexp(*xs)


def _is_long_vector(xs: Numbers) -> bool:
    """Whether this is a long NumPy vector of plain numbers, on which NumPy is quicker."""
    is_plain = type(xs).__name__ == "ndarray" and xs.dtype.kind in "biuf"
    return is_plain and xs.ndim == 1 and len(xs) > 64


def take(table: Nest, index: Nest) -> Nest:
    """`table[index]`, a number or a row. Compiled, one program serves every index.

    An array of indices gives an array.

    >>> take([[1, 2], [3, 4]], 1)
    [3, 4]
    """
    if isinstance(table, dict | str) or not hasattr(table, "__len__"):
        raise TypeError(f"take looks into a list or an array, not into {type(table).__name__}.")
    table, index = (x.to_numpy() if is_pandas(x) else x for x in (table, index))
    if not is_array(index) or not index.ndim:
        return run_take(table, number_of(index))
    if index.dtype == bool:
        raise TypeError("The indices of take must be whole numbers, not a mask of bools.")
    index = next(iter(arrays_module("ufuncs").with_lazy_data([index])), index)
    if is_lazy(index):
        return run_take(table, index)
    if is_array(table) and index.dtype.kind in "iu" and not is_lazy(table):
        if index.size and not -len(table) <= index.min() <= index.max() < len(table):
            take_in_python(table, max(index.min(), index.max(), key=abs).item())  # which raises
        return table[index]
    return stack([take(table, i) for i in index], (len(index),))


def take_in_python(table: Nest, index: Nest) -> Nest:
    if not is_number(index) or index % 1:
        raise TypeError(f"The index of take must be one whole number, not {index!r}.")
    if not -len(table) <= index < len(table):
        raise IndexError(f"take cannot find row {index:.0f} in a table of {len(table)}.")
    found: Nest = table[int(index)]
    return found.item() if is_number(found) and hasattr(found, "dtype") else found  # as in `scan`


@interceptable
def run_take(table: Nest, index: Nest) -> Nest:
    return take_in_python(table, index)


def group(label: str, nodes: Iterable[Any]) -> Any:
    """Mark a list of nodes as a vector, or a list of lists as a matrix, and return them.

    >>> W = group("W", [[Value(1), Value(2)], [Value(3), Value(4)]])
    >>> W[1][0].label
    'W_{2,1}'

    Only unlabelled nodes get a label. Plain numbers pass through, so the same code runs on floats.
    """
    if not isinstance(label, str) or not label:
        raise TypeError(f'group() takes a label and then the nodes: group("x", xs), not {label!r}.')
    nodes = _kept(nodes)
    if len(nodes) and all(map(is_row, nodes)):
        given = list(nodes)  # an array makes its rows anew each time
        rows = list(map(_kept, given))
        if any(map(operator.is_not, rows, given)):
            nodes = rows
        if len({len(row) for row in rows}) > 1:
            raise ValueError(
                f"The rows of the matrix {label} differ in length. Group each row by itself."
            )
        shape: tuple[int, ...] = (len(rows), len(rows[0]))
        members = [node for row in rows for node in row]
    else:
        shape, members = (len(nodes),), list(nodes)
    _check(label, members, shape)
    whole = Group(label, shape)
    whole.fill(members)
    for position, node in enumerate(members):
        if isinstance(node, Value) and node.label is None:
            node.label = whole.label_at(position)
    return nodes


def _kept(nodes: Any) -> Any:
    """The collection itself if it can be read twice, or else a list of its items."""
    if not is_row(nodes) or isinstance(nodes, dict | set | frozenset):
        raise TypeError(
            f"group() takes a list of nodes, or a list of lists, not {type(nodes).__name__}. "
            "To label one node, use .named()."
        )
    return nodes if isinstance(nodes, Sequence) or hasattr(nodes, "shape") else NodeList(nodes)


def _check(label: str, members: Sequence[Any], shape: tuple[int, ...]) -> None:
    if not math.prod(shape):
        raise ValueError(f"The group {label} is empty.")
    for member in members:
        if not (isinstance(member, Operand) or is_number(member)):
            raise TypeError(
                f"The group {label} must be a vector or a matrix of nodes, but it holds a "
                f"{type(member).__name__}."
            )
