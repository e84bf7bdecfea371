"""`vsum`: the sum of a function over rows, in one loop, and in the graph as one node."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..core import rules
from ..core.operations.operation import Operation
from ..core.support.errors import UndefinedGradient, located
from ..core.support.extras import has_compiler
from ..core.support.mode import clock, is_differentiating
from ..core.support.seam import at_work, plain_run
from ..core.value import Value
from ..data.nests import Leaf, Nest, Shape, build, flatten
from ..transforms.batch import Batch
from ..transforms.passes import gradients
from ..transforms.symbolic import Symbolic, history
from .progress import muted
from .wrappers import Axes, OverRows

FEWEST_COMPILED = 100  # rows; Python has added up fewer before they are traced


class Vsum(OverRows):
    _driver: Any = None  # made on first use, since it needs the compiler

    def over(self, batch: Batch) -> Nest:
        return self.inline(lambda: self._sum(batch))

    def _sum(self, batch: Batch) -> Nest:
        if not batch.is_regular:
            return self.in_python(batch)
        if recorder := at_work():
            found = recorder.over_rows(self.of_row, batch, True)
            return found[0] if found else self.in_python(batch)
        if (run := plain_run.get()) and run.takes_shortcuts:
            since, row = next(clock), partial(self.row_in_python, batch)
            if len(first := run.first_rows([self.f, batch.shared], batch.rows, row)) == batch.rows:
                return _total(first, since)
            with muted():
                return self._compiled(batch)
        pays = batch.rows >= FEWEST_COMPILED and has_compiler()
        return self._compiled(batch) if pays else self.in_python(batch)

    def _compiled(self, batch: Batch) -> Nest:
        from .driver import Driver
        from .summed import compiled_sum

        self._driver = self._driver or Driver("raise", forgives=True)
        return compiled_sum(self._driver, self.f, batch, partial(self.in_python, batch))

    def in_python(self, batch: Batch) -> Nest:
        since = next(clock)
        return _total([self.row_in_python(batch, i) for i in range(batch.rows)], since)

    def row_in_python(self, batch: Batch, i: int) -> tuple[list[Leaf], Shape]:
        with located(f"Row {i}"):
            return flatten(self.of_row(batch.row(i)), "The function's result")


def _total(rows: Sequence[tuple[list[Leaf], Shape]], since: int) -> Nest:
    if any(shape != rows[0][1] for _, shape in rows):
        raise ValueError("The function's result must have the same shape for every row.")
    columns = zip(*(leaves for leaves, _ in rows), strict=True)
    totals = [_as_one_node(terms, since) for terms in columns]
    return build(rows[0][1], totals) if rows else 0.0


def _as_one_node(terms: Sequence[Leaf], since: int) -> Leaf:
    """The total, with an edge straight to each older node that it depends on."""
    total: Leaf = rules.total(*terms)
    if type(total) is not Value:
        return total
    if not (nodes := [node for node in history([total], since) if node.order < since]):
        return total
    try:
        slopes = gradients(total, nodes, since)
    except UndefinedGradient:
        for i, term in enumerate(terms if is_differentiating() else ()):
            with located(f"Row {i}"):
                gradients(term, nodes, since)
        return total  # if its gradient is ever wanted, the whole graph says what is wrong

    def partials(*inputs: Any) -> Any:
        as_nodes = isinstance(inputs[-1], Value)
        return Symbolic([total], nodes, since).backward([1.0]) if as_nodes else slopes

    return Value.record(Operation("vsum", lambda *_: total.number, partials, arity=None), nodes)


def vsum(
    f: Callable[..., Any], in_axes: Axes = 0, *, on_error: str = "raise"
) -> Callable[..., Any]:
    """The sum of `f` over the rows of its arguments. It is differentiable, to any order.

    in_axes    the axis that holds the rows, or one for each argument; None shares an argument

    >>> from autograd_lite import grad
    >>> squares = vsum(lambda w, x: (w - x) ** 2, in_axes=(None, 0))
    >>> grad(squares)(0.0, [1, 2, 3])
    -12.0
    """
    return Vsum(f, on_error, in_axes)
