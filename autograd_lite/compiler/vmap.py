"""`vmap`: a function over the rows of arrays, a tile of rows at a time, on all cores."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import NamedTuple

from . import required  # noqa: F401

# isort: split
import numpy as np

from ..core.support.mode import is_differentiating, transform
from ..core.support.numbers import is_number
from ..core.support.seam import at_work, plain_run
from ..data.nests import HoldsValues, Nest, Shape, assemble, flatten, parts_of
from ..data.rows import is_row
from ..data.tables import Array
from ..transforms.batch import Batch
from ..transforms.loops import stacked
from .checks import UsesNodes, as_numbers
from .driver import Driver, Entry
from .ir.builder import ZERO
from .ir.program import Ref
from .progress import muted
from .rows import Examples, Kernel, RowTrace, examples_of
from .runtime.memory import Recycler
from .trace import mapping
from .trace.arguments import Arguments, Function
from .trace.paths import Path
from .wrappers import Axes, OverRows

NO_GRADIENT = (
    "vmap gives plain numbers, so no gradient can flow through it. For the gradient of a sum over "
    "rows, use ag.vsum. For each row's gradient, use vmap(grad(f))."
)
USES_NODES = (
    "This vmap runs in Python, since its results depend on a Value and so are Values too. For the "
    "gradient of a sum over rows, use ag.vsum. For a model's outputs as numbers, use nn.predict."
)


class _Code(NamedTuple):
    kernel: Kernel  # which writes the results, and counts the rows that are left to Python
    shape: Shape


class Mapped(RowTrace):
    """The function behind a `vmap`, for any number of rows."""

    def __init__(self, examples: Examples, on_error: str, keeps_nodes: bool) -> None:
        super().__init__(examples.arguments, examples.row, on_error, keeps_nodes)
        self._recycler = Recycler()

    def run(self, examples: Examples) -> tuple[Shape, list[Array], bool]:
        """Return the shape of one result, the arrays of all, and whether some row has failed."""
        kernel, shape = self.compiled("results", self._compile)
        parts = enumerate(parts_of(shape))
        results = [self._recycler.empty(i, (examples.size, *part.keys)) for i, part in parts]
        return shape, results, bool(kernel(examples, results)[0])

    def failure(self, path: Path) -> Ref:
        builder, failure = self.recorder.builder, super().failure(path)
        if self.on_error == "nan" or not path.leaves:
            return failure
        total = builder.sum(map(self.recorder.ref, path.leaves))  # finite only if each one is
        return builder.either(failure, builder.negate(builder.is_finite(total)))

    def _compile(self, path: Path) -> _Code:
        builder, refs = self.recorder.builder, map(self.recorder.ref, path.leaves)
        if path.domain_error != ZERO:
            refs = map(partial(builder.choose, path.domain_error, builder.constant(math.nan)), refs)
        written = [list(islice(refs, part.size)) for part in parts_of(path.shape)]
        return _Code(Kernel(self, written, [self.failure(path)]), path.shape)


class Vmap(OverRows):
    def __init__(self, f: Function, on_error: str, in_axes: Axes) -> None:
        super().__init__(f, on_error, in_axes)
        self._driver = Driver[Mapped](on_error)

    def over(self, batch: Batch) -> Nest:
        if is_differentiating():
            raise TypeError(NO_GRADIENT)
        if not batch.is_regular:
            raise _irregular(batch)
        if recorder := at_work():
            if found := mapping.over_rows(recorder, self._inline_row, batch, False):
                return found[0]
            if not batch.rows:
                raise ValueError("Inside compiled code, vmap needs at least one row.")
            return _stacked(map(self._inline_row, batch))
        if is_checking := (run := plain_run.get()) and run.takes_shortcuts:
            row = lambda i: self._inline_row(batch.row(i))  # noqa: E731
            first = run.first_rows([self.f, batch.shared], batch.rows, row)
            if len(first) == batch.rows > 0:
                return _stacked(first)
        try:
            with muted() if is_checking else nullcontext():
                return self._compiled(batch)
        except HoldsValues:
            if not transform.get():
                raise TypeError(NO_GRADIENT) from None
        return _stacked(map(self._inline_row, batch))

    def _inline_row(self, arguments: Nest) -> Nest:
        result = self.inline(lambda: self.of_row(arguments))
        return as_numbers(result) if self.is_of_model else result

    def _compiled(self, batch: Batch) -> Nest:
        driver, arguments = self._driver, Arguments(batch.shared)
        examples = examples_of(self.f, batch, arguments, may_write=False)
        key = batch.layout, arguments.shape, examples.row, driver.on_error
        entry = driver.entry(key, arguments.constants)
        make = partial(Mapped, examples, driver.on_error, self.is_of_model)
        if trace := driver.row_trace(entry, examples, make):
            shape, results, has_failed = trace.run(examples)
            if has_failed and driver.cover(entry, trace, examples):
                shape, results, has_failed = trace.run(examples)
            if not has_failed:
                return assemble(shape, results)
            if not isinstance(entry.closed_by, UsesNodes):
                for i in trace.rows_where("failed", trace.failure, examples).tolist():
                    _put_row(results, i, self._in_python(entry, examples, i))
                return assemble(shape, results)
        if isinstance(entry.closed_by, UsesNodes):
            driver.warn(USES_NODES)
        rows = [self._in_python(entry, examples, i) for i in range(batch.rows)]
        return _stacked(rows) if rows else np.empty(0)

    def _in_python(self, entry: Entry[Mapped], examples: Examples, i: int) -> Nest:
        result = self._driver.fall_back(
            entry, lambda: self._driver.in_python(entry, examples.call(i))
        )
        return as_numbers(result) if self.is_of_model else result


def _put_row(results: list[Array], i: int, result: Nest) -> None:
    leaves, shape = flatten(as_numbers(result), "The function's result")
    if [part.keys for part in parts_of(shape)] != [x.shape[1:] for x in results]:
        raise ValueError(f"Row {i}: the function's result has another shape than for other rows.")
    numbers = iter(leaves)
    for array in results:
        array[i] = np.reshape(list(islice(numbers, array[i].size)), array.shape[1:])


def _stacked(results: Iterable[Nest]) -> Nest:
    return stacked([flatten(x, "The function's result") for x in results], "The function's result")


def _irregular(batch: Batch) -> Exception:
    column = next(column for column in batch.columns if isinstance(column, list))
    for x in np.array(column, object).flat:
        if not is_row(x) and not is_number(x):
            return TypeError(f"An argument of vmap holds {x!r}, which is not a number.")
    return ValueError("An argument of vmap has rows of unequal lengths.")


def vmap(f: Function, in_axes: Axes = 0, *, on_error: str = "raise") -> Function:
    """`f` for each row of its arguments, compiled. Each number of the result becomes an array.

    in_axes    the axis that holds the rows, or one for each argument; None shares an argument
    on_error   "nan" gives ±inf for an overflow, and NaN for a row that would raise

    >>> vmap(lambda x, y: x * y, in_axes=(0, None))([1, 2, 3], 10)
    array([10., 20., 30.])
    """
    return Vmap(f, on_error, in_axes)
