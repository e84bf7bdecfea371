"""Products of matrices and vectors. Each entry of a result is one `dot` node."""

import math
from typing import Any

import numpy

from ..core.support.bulk import weighted_sums
from .value_array import Array, delivered, items_of, objects

PRODUCTS = {"matmul", "vecdot", "matvec", "vecmat"}  # the ufuncs among them


def inner_products(a: Array, b: Array) -> Array:
    """Each vector on the last axis of `a`, times each on the last axis of `b`."""
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(
            f"A product needs vectors of one length, not {a.shape[-1]} and {b.shape[-1]}. "
            "Check the shapes, or transpose a matrix."
        )
    rows, columns = _vectors(a), _vectors(b)
    return objects(weighted_sums(rows, columns), a.shape[:-1] + b.shape[:-1])


def _vectors(x: Array) -> list[list[Any]]:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1]).tolist()


def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = items_of(a), items_of(b)
    if not (a.ndim and b.ndim):
        return delivered(items_of(a * b), out)
    return delivered(inner_products(a, b if b.ndim == 1 else b.swapaxes(-1, -2)), out)


def inner(a: Any, b: Any) -> Any:
    a, b = items_of(a), items_of(b)
    return delivered(inner_products(a, b)) if a.ndim and b.ndim else dot(a, b)


def vdot(a: Any, b: Any) -> Any:
    return dot(items_of(a).ravel(), items_of(b).ravel())


def matmul(name: str, a: Any, b: Any, out: Any = (), axis: int = -1, axes: Any = None) -> Any:
    """`a @ b`, or the relative with this name, for stacks too."""
    a, b = items_of(a), items_of(b)
    if name == "matmul" and a.ndim in (1, 2) and b.ndim in (1, 2) and axes is None:
        return delivered(inner_products(a, b.T), *out)
    if not (a.ndim and b.ndim):
        raise ValueError(f"{name} takes vectors and matrices. To scale by a number, use *.")
    if axes not in (None, [(-2, -1)] * 3, [(-1,), (-2, -1), (-1,)]):  # which `@=` passes
        raise TypeError(f"{name} of Values takes no axes=. Use np.moveaxis first.")
    if name == "vecdot":
        a, b = numpy.moveaxis(a, axis, -1), numpy.moveaxis(b, axis, -1)
    # How many of its last axes make one vector or matrix
    left = 1 if name.startswith("vec") else min(a.ndim, 2)
    right = 1 if name in ("matvec", "vecdot") else min(b.ndim, 2)
    b = b if right == 1 else b.swapaxes(-1, -2)
    stack = numpy.broadcast_shapes(a.shape[:-left], b.shape[:-right])
    a, b = (numpy.broadcast_to(x, stack + x.shape[-n:]) for x, n in ((a, left), (b, right)))
    result = numpy.empty(stack + a.shape[-left:-1] + b.shape[-right:-1], object)
    for index in numpy.ndindex(stack):
        result[(*index, ...)] = inner_products(a[index], b[index])
    return delivered(result, *out)
