"""The entry for NumPy's functions that are not ufuncs, and those that work on single items.

Most functions run as NumPy wrote them, on arrays of objects. `OURS` has the others.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, floor, nan

import numpy

from ..core import rules
from ..core.operations import protocols
from ..core.operations.operation import Operand
from ..core.rules import select
from ..core.support import deferred
from ..core.support.boundary import unsupported
from ..core.support.seam import tracers
from . import linalg
from .composite import COMPOSITE
from .lazy import lazy_among
from .lowering import LOWERED, call_function
from .ufuncs import mapped, with_lazy_data
from .value_array import (
    ArrayLike,
    Axes,
    Item,
    Mask,
    Option,
    ValueArray,
    are_traced_integers,
    as_index,
    as_values,
    bare,
    cast,
    check_size,
    concrete,
    delivered,
    is_float_type,
    object_array,
    reduce_along,
    result_type,
    sort_keys,
    symbolic,
    type_of,
    wrapped,
)

Function = Callable[..., ArrayLike]
_MASK_METHODS = {numpy.any, numpy.all, numpy.sum, numpy.cumsum, numpy.mean}
_KEEP_INTEGERS = {numpy.where, numpy.clip, numpy.dot, numpy.inner, numpy.vdot}


def call(function: Function, args: Sequence[ArrayLike], options: dict[str, Option]) -> ArrayLike:
    """Answer `__array_function__`. As in NumPy, leaving a domain gives inf or NaN."""
    if function is numpy.sum and len(args) == 1 and type(args[0]) is ValueArray and not options:
        return args[0].sum()
    if tracers and lazy_among((args, options)):
        return call_function(function, args, options)
    if tracers and args and function in LOWERED and options.get("out") is None:
        if lazy := with_lazy_data(args):
            return function(*lazy, **options)
        if type(args[0]) in (list, tuple) and (lazy := with_lazy_data(args[0])):  # as for np.stack
            return function(lazy, *args[1:], **options)
    if function in _KEEP_INTEGERS and not options and len(args) > 1 and are_traced_integers(args):
        return cast(OURS[function](*args), result_type(function, args))
    if function in _MASK_METHODS and args and isinstance(args[0], Mask):
        return getattr(args[0], function.__name__)(*args[1:], **options)
    if function in _MAY_CALL_THE_USER:
        return _numpys(function, *args, **options)
    with deferred.errors():
        return OURS.get(function, partial(_numpys, function))(*args, **options)


def _numpys(function: Function, /, *args: ArrayLike, **options: Option) -> ArrayLike:
    """Run NumPy's own code for the function, whose inner calls may come back to us."""
    given = tuple(map(_as_argument, args))
    options = {name: _as_argument(x) for name, x in options.items()}
    if options.get("dtype") is not None and is_float_type(options["dtype"]):
        options["dtype"] = object
    try:
        result = numpy.empty(0).__array_function__(function, (numpy.ndarray,), given, options)
    except (TypeError, AttributeError) as error:
        raise unsupported(f"{function.__module__}.{function.__name__}", error) from error
    return result if result is options.get("out") else wrapped(result)


def _as_argument(x: ArrayLike) -> ArrayLike:
    """Convert masks and single values to arrays, and traced ints that join floats to floats."""
    if type(x) not in (list, tuple):
        return wrapped(bare(x)) if isinstance(x, Operand) else concrete(x)
    if any(are_traced_integers([item]) for item in x) and not are_traced_integers(x):
        x = type(x)(
            as_values(symbolic(y)) if numpy.ndim(y) and are_traced_integers([y]) else y for y in x
        )
    return type(x)(map(_as_argument, x)) if any(isinstance(y, Mask) for y in x) else x


def _filled_like(function: Function, a: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
    """np.zeros_like and its relatives, which would fill an array of objects with ints."""
    result = _numpys(function, a, *args, **options)
    if result.dtype != object:
        return result
    has_dtype = "dtype" in options or len(args) > (function is numpy.full_like)
    if not has_dtype and are_traced_integers([a]) and result.shape == numpy.shape(a):
        return cast(0 * a + result, type_of(a))
    return as_values(result)


def where(condition: ArrayLike, *choices: ArrayLike) -> ArrayLike:
    if not choices:
        return numpy.nonzero(condition)
    # As in NumPy, a series or a frame counts by position here.
    inputs = [x if isinstance(x, Mask) else numpy.asarray(bare(x)) for x in (condition, *choices)]
    return mapped(rules.where, inputs)


def clip(
    a: ArrayLike,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
    out: Option = None,
    **bounds: ArrayLike,
) -> ArrayLike:
    inputs = a, bounds.pop("min", a_min), bounds.pop("max", a_max)
    arrays = (as_values(x) if type(x) in (list, tuple) else x for x in inputs)
    return delivered(protocols.clip(*arrays, **bounds), out)


def bincount(x: ArrayLike, weights: ArrayLike = None, minlength: int = 0) -> ArrayLike:
    indices = as_index(numpy.asarray(concrete(x)))
    counts = numpy.bincount(indices, minlength=minlength)  # NumPy checks the indices
    if weights is None:
        return counts
    numpy.add.at(sums := as_values(numpy.zeros(len(counts))), indices, weights)
    return sums


def searchsorted(a: ArrayLike, v: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
    return sort_keys(a).searchsorted(sort_keys(v), *args, **options)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> ArrayLike:
    edges, side = as_values(bins), "left" if right else "right"
    if (edges[1:] >= edges[:-1]).all():
        return searchsorted(edges, x, side)
    if (edges[1:] <= edges[:-1]).all():
        return len(edges) - searchsorted(edges[::-1], x, side)
    raise ValueError("bins must be monotonically increasing or decreasing")


def histogram(a: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
    """A NaN would spoil NumPy's sorting of objects. As ∞, it falls into no bin either."""
    return _numpys(numpy.histogram, where(numpy.isnan(a), math.inf, a), *args, **options)


def einsum(*operands: ArrayLike, **options: Option) -> ArrayLike:
    subscripts, *arrays = operands
    if are_traced_integers(arrays) and {*map(type_of, arrays)} == {bool}:
        arrays = [numpy.asarray(x, bool) for x in arrays]  # so that a sum means `or`
    if isinstance(subscripts, str) and "." not in subscripts and not options.get("optimize"):
        terms = subscripts.replace(" ", "").partition("->")[0].split(",")
        shapes = (numpy.shape(bare(x)) for x in arrays)
        pairs = (zip(*pair, strict=False) for pair in zip(terms, shapes, strict=False))
        check_size(math.prod({name: size for pair in pairs for name, size in pair}.values()))
    return _numpys(numpy.einsum, subscripts, *arrays, **options)


# ---- Order statistics


def _interpolated(low: Item, high: Item, t: float) -> Item:
    """From the nearer end, as NumPy does it. That decides what an infinite end gives."""
    return low + t * (high - low) if t < 0.5 else high - (1 - t) * (high - low)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: Option = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    skips_nan: bool = False,
    between: Callable[[Item, Item, float], Item] = _interpolated,
) -> ArrayLike:
    if method != "linear" or weights is not None:
        raise unsupported("A quantile with a method or weights")
    if numpy.ndim(q):
        each = [quantile(a, x, axis, keepdims=keepdims, skips_nan=skips_nan) for x in q]
        return delivered(as_values(each), out)
    if not 0 <= q <= 1:
        raise ValueError("A quantile lies from 0 to 1, and a percentile from 0 to 100.")

    def of(row: list[Item]) -> Item:
        row = [x for x in row if x == x] if skips_nan else row
        ordered, place = numpy.sort(as_values(row or [nan])), q * max(len(row) - 1, 0)
        low, high = ordered[floor(place)], ordered[ceil(place)]
        found = low if low is high else between(low, high, place - floor(place))
        return select(ordered[-1] == ordered[-1], found, ordered[-1])  # a NaN sorts last

    return delivered(reduce_along(of, object_array(a), axis, keepdims), out)


def percentile(a: ArrayLike, q: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
    return quantile(a, numpy.divide(q, 100), *args, **options)


def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Option = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    skips_nan: bool = False,
) -> ArrayLike:
    def middle(low: Item, high: Item, t: float) -> Item:
        return (low + high) / 2

    return quantile(a, 0.5, axis, out, keepdims=keepdims, skips_nan=skips_nan, between=middle)


# The user's own code keeps its own errors.
_MAY_CALL_THE_USER = {numpy.piecewise, numpy.apply_along_axis, numpy.apply_over_axes}
OURS: dict[Function, Function] = {
    **COMPOSITE,
    **{f: partial(_filled_like, f) for f in (numpy.zeros_like, numpy.ones_like, numpy.full_like)},
    numpy.where: where,
    numpy.clip: clip,
    numpy.searchsorted: searchsorted,
    numpy.digitize: digitize,
    numpy.bincount: bincount,
    numpy.lexsort: lambda keys, axis=-1: numpy.lexsort(sort_keys(keys), axis),
    numpy.histogram: histogram,
    numpy.einsum: einsum,
    numpy.quantile: quantile,
    numpy.percentile: percentile,
    numpy.median: median,
    numpy.nanquantile: partial(quantile, skips_nan=True),
    numpy.nanpercentile: partial(percentile, skips_nan=True),
    numpy.nanmedian: partial(median, skips_nan=True),
    numpy.linalg.solve: linalg.solve,
    numpy.linalg.inv: linalg.inv,
    numpy.linalg.cholesky: linalg.cholesky,
    numpy.linalg.det: linalg.det,
    numpy.linalg.slogdet: linalg.slogdet,
}
