"""Nests of lists, tuples, dicts and arrays: flattening them, and building them again."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.support.numbers import as_float, is_number
from .tables import aligned, is_pandas, names_of


class Shape(NamedTuple):
    """A nest without its numbers."""

    kind: Any  # list, dict, a tuple or frame type, or "number", "array", "fixed", "object"
    keys: tuple[Any, ...] = ()  # a dict's keys, a frame's labels, an array's shape, what is fixed
    children: tuple["Shape", ...] = ()
    columns: tuple[Any, ...] | None = None  # of an array that is a row of a data frame
    dtype: str = ""  # NumPy's letter for the kind of number, where that matters

    @staticmethod
    def of(holder: Any, children: tuple["Shape", ...]) -> "Shape":
        """The shape of a list, a tuple or a dict whose items have these shapes."""
        if isinstance(holder, dict):
            return Shape(dict, tuple(holder), children)
        plain = list if isinstance(holder, list) else tuple
        return Shape(type(holder) if hasattr(holder, "_fields") else plain, (), children)

    @property
    def is_frame(self) -> bool:
        return hasattr(self.kind, "iloc")

    @property
    def size(self) -> int:
        if self.kind in ("number", "array"):
            return math.prod(self.keys)
        return sum(child.size for child in self.children)


NUMBER = Shape("number")
_PARTS = ("number", "array", "object")


def flatten(
    nest: Any,
    what: str = "An argument",
    fixed: Callable[[Any], bool] | None = None,
    keep_whole: bool = False,
) -> tuple[list[Any], Shape]:
    """The floats and operands in a nest, in order, and its shape. What is `fixed` stays in that.

    With `keep_whole`, ints and bools are not turned into floats.
    """
    leaves: list[Any] = []

    def visit(x: Any) -> Shape:
        if x is None or (fixed and fixed(x)):
            return Shape("fixed", (x,))
        if type(x) is float or isinstance(x, Operand):
            leaves.append(x)
        elif isinstance(x, (list, tuple, dict)):
            return Shape.of(x, tuple(map(visit, x.values() if isinstance(x, dict) else x)))
        elif is_number(x):
            leaves.append(_item(x, what, keep_whole))
        elif getattr(x, "ndim", None) is not None and hasattr(x, "__array__"):
            array = as_array(x, what)
            if array.dtype.kind == "O":
                leaves.extend(_item(item, what, keep_whole) for item in array.flat)
            else:
                is_kept = keep_whole and array.dtype.kind != "f"
                leaves.extend((array if is_kept else array.astype(float)).ravel().tolist())
            shape = Shape("array", array.shape) if array.ndim else NUMBER
            if is_pandas(x):  # which keeps its labels: frame[0] is a column, array[0] a row
                return Shape(type(x), tuple(map(tuple, x.axes)), (shape,))
            return shape._replace(columns=names_of(x))
        else:
            raise TypeError(
                f"{what} must be a real number, an array, or lists, tuples and dicts of those, "
                f"not {type(x).__name__}."
            )
        return NUMBER

    return leaves, visit(nest)


def _item(x: Any, what: str, keep_whole: bool) -> Any:
    if type(x) is float or isinstance(x, Operand):
        return x
    if not is_number(x):
        raise TypeError(f"{what} has an array whose items are not all numbers.")
    x = truth(x.item() if hasattr(x, "dtype") else x)
    return x if keep_whole and isinstance(x, int) else as_float(x, what)


def flatten_like(shape: Shape, nest: Any) -> list[Any]:
    """The leaves of a nest that matches `shape`. A list may stand for a tuple or an array."""
    if shape.kind == "fixed":
        return []
    if shape.is_frame:
        return flatten_like(shape.children[0], aligned(nest, shape.keys))
    if shape.kind in ("number", "array"):
        leaves, found = flatten(nest)
        if _dimensions(found) != shape.keys:
            wanted = f"an array of shape {shape.keys}" if shape.keys else "one number"
            raise ValueError(f"expected {wanted}, not {type(nest).__name__} of size {found.size}.")
        return leaves
    if shape.kind is dict:
        if not isinstance(nest, dict) or set(nest) != set(shape.keys):
            raise ValueError(f"expected a dict with the keys {list(shape.keys)}.")
        nest = [nest[key] for key in shape.keys]
    elif isinstance(nest, dict) or not hasattr(nest, "__len__") or len(nest) != len(shape.children):
        raise ValueError(f"expected {len(shape.children)} item(s) in a {shape.kind.__name__}.")
    return [x for pair in zip(shape.children, nest, strict=True) for x in flatten_like(*pair)]


def _dimensions(shape: Shape) -> tuple[int, ...] | None:
    """Those of the array that this nest could be, if any."""
    if shape.kind in ("number", "array"):
        return shape.keys
    inner = set(map(_dimensions, shape.children)) or {()}
    if shape.kind in (dict, "fixed") or len(inner) > 1 or (first := inner.pop()) is None:
        return None
    return first if shape.is_frame else (len(shape.children), *first)


def as_array(x: Any, what: str) -> Any:
    """`x` as a NumPy array of real numbers or of objects. Masked entries become NaN."""
    import numpy  # whoever passes an array has it

    if type(x) is not numpy.ndarray:
        from ..arrays.masks import unasked

        x = x.astype(float).filled(math.nan) if hasattr(x, "filled") else unasked(x)
    array = numpy.asarray(x)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype.name}.")
    return array


def build(shape: Shape, leaves: Iterable[Any]) -> Any:
    """A nest of this shape. Where a leaf is a nest itself, an array grows its dimensions."""
    return _build(shape, iter(leaves))


def _build(shape: Shape, leaves: Iterator[Any]) -> Any:
    if shape.kind == "number":
        return next(leaves)
    if shape.kind == "array":
        return with_columns(stack(list(islice(leaves, shape.size)), shape.keys), shape.columns)
    return container(shape, [_build(child, leaves) for child in shape.children])


def with_columns(row: Any, columns: tuple[Any, ...] | None) -> Any:
    """The row with the names of its columns, which a model matches with those of its inputs."""
    if columns is not None and getattr(row, "ndim", 0) == 1:
        import numpy

        from ..arrays import ValueArray

        row = numpy.asarray(row).astype(object).view(ValueArray)
        row.columns = columns
    return row


def parts_of(shape: Shape) -> Iterator[Shape]:
    """The numbers and the arrays of a nest, in order."""
    if shape.kind in _PARTS:
        yield shape
    for child in shape.children:
        yield from parts_of(child)


def assemble(shape: Shape, parts: Iterable[Any]) -> Any:
    """A nest of this shape, with one of `parts` in the place of each number and each array."""
    parts = iter(parts)
    if shape.kind in _PARTS:
        return next(parts)
    return container(shape, [assemble(child, parts) for child in shape.children])


def container(shape: Shape, children: Sequence[Any]) -> Any:
    """The outermost list, tuple or dict of `shape`, holding these children."""
    if shape.kind is dict:
        return dict(zip(shape.keys, children, strict=True))
    if shape.kind in (list, tuple):
        return shape.kind(children)
    if shape.is_frame:  # unless a Jacobian or vmap has added dimensions
        fits = getattr(children[0], "ndim", 0) == len(shape.keys)
        return shape.kind(children[0], *map(list, shape.keys)) if fits else children[0]
    return shape.keys[0] if shape.kind == "fixed" else shape.kind(*children)


def stack(items: list[Any], dimensions: tuple[int, ...]) -> Any:
    """Equal nests as one array or, unless they are plain lists, as one nest of arrays."""
    import numpy

    from ..arrays import ValueArray

    shape = flatten(items[0])[1] if items and not isinstance(items[0], float | int) else NUMBER
    if _is_rectangular(shape) or shape.is_frame:
        array = numpy.array(items)
        array = array.view(ValueArray) if array.dtype.kind == "O" else array
        return array.reshape(dimensions + array.shape[1:])
    keys = shape.keys or range(len(shape.children))
    return container(shape, [stack([item[key] for item in items], dimensions) for key in keys])


def _is_rectangular(shape: Shape) -> bool:
    if shape.kind is list:
        return len(set(shape.children)) <= 1 and all(map(_is_rectangular, shape.children[:1]))
    return shape.kind in ("number", "array")
