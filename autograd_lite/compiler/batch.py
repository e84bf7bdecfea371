"""The arguments of a `vmap` call, as tables of rows and numbers that all rows share."""

import math
from typing import Any

import numpy as np

from ..core.operation import is_number
from ..core.value import Value
from ..transforms.nests import NUMBER, Shape, as_array, flatten
from .memory import Array

NO_GRADIENT = (
    "vmap gives plain numbers, so no gradient can flow through it. For each row's gradient, "
    "use vmap(grad(f)). To train, use nn.fit or a plain loop."
)


class Batch:
    """The arguments, taken apart. Each source is a table of rows or a list of shared numbers."""

    def __init__(self, arguments: Any, axes: Any) -> None:
        self.sources: list[Any] = []
        self.shape = self._visit(arguments, axes, depth=0)
        lengths = [len(source) for source in self.sources if not isinstance(source, list)]
        if not lengths:
            raise ValueError("vmap needs at least one array to map over.")
        if len(set(lengths)) > 1:
            raise ValueError(
                f"The mapped arguments must have equally many rows, not {lengths}. "
                "To share an argument between all rows, put None for it in in_axes."
            )
        self.rows = lengths[0]

    def _visit(self, x: Any, axis: Any, depth: int) -> Shape:
        if axis is None or x is None:
            numbers, shape = flatten(x)
            self.sources.append(numbers)
            return shape
        if depth > 1 and not isinstance(axis, tuple | list | dict) and not holds_arrays(x):
            return self._table(x, axis)
        keys = (
            tuple(x) if isinstance(x, dict) else range(len(x) if isinstance(x, tuple | list) else 0)
        )
        if not isinstance(axis, tuple | list | dict):
            axis = dict.fromkeys(keys, axis)
        if set(keys) != set(axis if isinstance(axis, dict) else range(len(axis))):
            raise ValueError(
                f"in_axes needs an entry for each of {len(keys)} arguments, not {axis}."
            )
        children = tuple(self._visit(x[key], axis[key], depth + 1) for key in keys)
        return Shape.of(x, children)

    def _table(self, x: Any, axis: int) -> Shape:
        try:
            array = as_array(x, "An argument of vmap")
        except ValueError:
            raise ValueError("An argument of vmap has rows of unequal lengths.") from None
        if type(axis) is not int or not -array.ndim <= axis < array.ndim:
            raise ValueError(
                f"vmap cannot map over axis {axis!r} of an argument of shape {array.shape}. "
                "To share an argument between all rows, put None for it in in_axes."
            )
        array = np.moveaxis(array, axis, 0) if axis else array
        self.sources.append(array.reshape(len(array), math.prod(array.shape[1:])))
        return Shape("array", array.shape[1:]) if array.ndim > 1 else NUMBER

    def kinds(self) -> list[str]:
        sizes = (
            (len(s), "shared") if isinstance(s, list) else (s.shape[1], "row") for s in self.sources
        )
        return [kind for size, kind in sizes for _ in range(size)]

    def row(self, i: int) -> list[Any]:
        return [x for s in self.sources for x in (s if isinstance(s, list) else s[i].tolist())]

    def as_floats(self) -> tuple[list[Array], list[float]]:
        """The tables as dense arrays of native floats, and the shared numbers."""
        tables = [source for source in self.sources if not isinstance(source, list)]
        given = [x for source in self.sources if isinstance(source, list) for x in source]
        for items in (given, *(table.flat for table in tables if table.dtype.kind == "O")):
            for item in items:
                if isinstance(item, Value):
                    raise TypeError(NO_GRADIENT)
                if type(item) is not float and not is_number(item):
                    raise TypeError(f"An argument of vmap holds {item!r}, which is not a number.")
        return [np.require(table, float, ["C", "A"]) for table in tables], given


def holds_arrays(x: Any) -> bool:
    """Whether `x` is a nest of arrays, as in JAX. A list of numbers or of lists is one array."""
    while isinstance(x, list | tuple) and x:
        x = x[0]
        if getattr(x, "ndim", 0):
            return True
    return isinstance(x, dict)
