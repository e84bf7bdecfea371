"""The numbers of a data frame, or of one of its rows, with the names of the columns."""

from typing import Any

import numpy

from ..data.tables import Names


class NamedArray(numpy.ndarray):
    """A plain array to the user's code. A model that gets it, however deep inside, sees the names.

    Slices and results have none, since their columns may be others.
    """

    columns: Names | None = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(numpy.ndarray)[()]

    def __repr__(self) -> str:
        return repr(self.view(numpy.ndarray))


def named(array: Any, columns: Names) -> NamedArray:
    view: NamedArray = array.view(NamedArray)
    view.columns = columns
    return view
