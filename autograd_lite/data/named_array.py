"""An array that remembers the names of its columns. This file needs NumPy."""

from typing import Any

import numpy


class NamedArray(numpy.ndarray):
    """A plain array to the user's code, while a model that receives it can match its columns.

    Slices and results have no names, since their columns may be others.
    """

    columns: tuple[str | int, ...] | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(numpy.ndarray)[()]

    def __repr__(self) -> str:
        return repr(self.view(numpy.ndarray))
