"""`vsum`: the sum of a function over rows, in one loop, and in the graph as one node."""

from collections.abc import Callable
from typing import Any

from ..core import rules
from ..core.errors import located
from ..core.extras import has_compiler
from ..transforms.batch import Batch
from ..transforms.nests import build, flatten
from .calls import OverRows


class Vsum(OverRows):
    def over(self, batch: Batch) -> Any:
        return self.inline(lambda: self._sum(batch))

    def _sum(self, batch: Batch) -> Any:
        if has_compiler() and batch.rows and batch.is_regular:
            from .summed import compiled_sum

            if found := compiled_sum(self, batch):
                return found[0]
        return self.in_python(batch)

    def in_python(self, batch: Batch) -> Any:
        rows = [self.row_in_python(batch, i) for i in range(batch.rows)]
        if any(shape != rows[0][1] for _, shape in rows):
            raise ValueError("The function's result must have the same shape for every row.")
        totals = [
            rules.total(*terms) for terms in zip(*(leaves for leaves, _ in rows), strict=True)
        ]
        return build(rows[0][1], totals) if rows else 0.0

    def row_in_python(self, batch: Batch, i: int) -> Any:
        with located(f"Row {i}"):
            return flatten(self.of_row(batch.row(i)), "The function's result")


def vsum(f: Callable[..., Any], in_axes: Any = 0, *, on_error: str = "raise") -> Callable[..., Any]:
    """The sum of `f` over the rows of its arguments. It is differentiable, to any order.

    in_axes    the axis that holds the rows, or one for each argument; None shares an argument

    >>> from autograd_lite import grad
    >>> squares = vsum(lambda w, x: (w - x) ** 2, in_axes=(None, 0))
    >>> grad(squares)(0.0, [1, 2, 3])
    -12.0
    """
    return Vsum(f, on_error, in_axes)
