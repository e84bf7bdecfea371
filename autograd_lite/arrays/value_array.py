"""An array whose items are values, or values and floats in any mix."""

from typing import Any

import numpy

from ..core.operation import Operand, as_float


class ValueArray(numpy.ndarray[Any, Any]):
    """An array of objects on which NumPy's functions record a graph."""


def array(nest: Any) -> ValueArray:
    """An array of the values and numbers in `nest`, on which NumPy's functions keep gradients."""
    items = numpy.array(nest, dtype=object)
    items.flat = [x if isinstance(x, Operand) else as_float(x, "array()") for x in items.flat]
    return items.view(ValueArray)
