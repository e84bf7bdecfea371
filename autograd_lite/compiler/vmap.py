"""`vmap`: a function over the rows of arrays, a tile of rows at a time, on all cores."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from . import required  # noqa: F401

# isort: split
import numpy as np

from ..core.support.errors import located
from ..core.support.mode import is_differentiating, is_lenient, transform
from ..core.support.numbers import is_number
from ..core.support.seam import at_work
from ..data.nests import HoldsValues, assemble, flatten, parts_of
from ..data.rows import is_row
from ..transforms.batch import Batch
from ..transforms.loops import stacked
from .calls import OverRows
from .in_python import in_python
from .mapped import Mapped, Operands
from .trace import mapping
from .trace.guards import Untraceable

NO_GRADIENT = (
    "vmap gives plain numbers, so no gradient can flow through it. For the gradient of a sum over "
    "rows, use ag.vsum. For each row's gradient, use vmap(grad(f))."
)
MOST_KEPT = 64


class Vmap(OverRows):
    def __init__(self, f: Callable[..., Any], on_error: str, in_axes: Any) -> None:
        super().__init__(f, on_error, in_axes)
        self._known: list[tuple[Any, Mapped]] = []  # the latest first

    def over(self, batch: Batch) -> Any:
        if is_differentiating():
            raise TypeError(NO_GRADIENT)
        if not batch.is_regular:
            raise _irregular(batch)
        recorder = at_work()
        if recorder and (found := mapping.over_rows(recorder, self._inline_row, batch, False)):
            return found[0]
        try:
            if recorder:
                raise HoldsValues
            return self._compiled(batch)
        except HoldsValues:
            if not transform.get():
                raise TypeError(NO_GRADIENT) from None
        if not batch.rows:
            raise ValueError("Inside compiled code, vmap needs at least one row.")
        return _stacked(map(self._inline_row, batch))

    def _inline_row(self, arguments: Any) -> Any:
        return self.inline(lambda: self.of_row(arguments))

    def in_python(self, batch: Batch, i: int) -> Any:
        with located(f"Row {i}"):
            return in_python(self.of_row, batch.row(i), self.on_error)

    def _compiled(self, batch: Batch) -> Any:
        try:
            operands = Operands(batch)
        except Untraceable:
            return self._all_in_python(batch)
        key = operands.key, is_lenient()
        with self._lock:
            fitting = (x for own, x in self._known if own == key and x.serves(operands))
            if (mapped := next(fitting, None)) is None or not mapped.is_current():
                others = [entry for entry in self._known if entry[1] is not mapped]
                mapped = Mapped(self.on_error, operands)
                self._known = [(key, mapped), *others[:MOST_KEPT]]
        found = mapped.run(self, operands)
        self.warn(mapped.warning)
        if found is None:
            return self._all_in_python(batch)
        shape, results, left = found
        for i in left:
            leaves, own = flatten(self.in_python(batch, i))
            if [part.keys for part in parts_of(own)] != [x.shape[1:] for x in results]:
                raise ValueError(
                    f"Row {i}: the function's result has another shape than for other rows."
                )
            numbers = iter(leaves)
            for result in results:
                result[i : i + 1].flat = list(islice(numbers, result[i].size))
        return assemble(shape, results)

    def _all_in_python(self, batch: Batch) -> Any:
        return _stacked(self.in_python(batch, i) for i in range(batch.rows))


def _stacked(results: Iterable[Any]) -> Any:
    return stacked([flatten(x, "The function's result") for x in results], "The function's result")


def _irregular(batch: Batch) -> Exception:
    column = next(column for column in batch.columns if isinstance(column, list))
    for x in np.array(column, object).flat:
        if not is_row(x) and not is_number(x):
            return TypeError(f"An argument of vmap holds {x!r}, which is not a number.")
    return ValueError("An argument of vmap has rows of unequal lengths.")


def vmap(f: Callable[..., Any], in_axes: Any = 0, *, on_error: str = "raise") -> Callable[..., Any]:
    """`f` for each row of its arguments, compiled. Each number of the result becomes an array.

    in_axes    the axis that holds the rows, or one for each argument; None shares an argument
    on_error   "nan" gives ±inf for an overflow, and NaN for a row that would raise

    >>> vmap(lambda x, y: x * y, in_axes=(0, None))([1, 2, 3], 10)
    array([10., 20., 30.])
    """
    return Vmap(f, on_error, in_axes)
