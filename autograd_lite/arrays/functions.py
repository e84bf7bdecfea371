"""NumPy's functions that are not ufuncs. Most run as NumPy wrote them; these are the others."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil, factorial, floor, inf, nan, pi
from sys import float_info
from typing import Any

import numpy

from .. import functions
from ..core import rules
from ..core.operations import protocols, special
from ..core.operations.conditions import truth
from ..core.operations.operation import Operand
from ..core.rules import select
from ..core.support.boundary import unsupported
from ..core.support.numbers import is_lazy
from . import linalg, products
from .masks import Mask, asked, unasked
from .ufuncs import mapped, with_lazy_data
from .value_array import (
    ValueArray,
    along,
    array,
    bare,
    delivered,
    is_float_type,
    items_of,
    wrapped,
)
from .wholes import are_whole, cast, result_type, type_of

Function = Callable[..., Any]
_OF_MASKS = {numpy.any, numpy.all, numpy.sum, numpy.cumsum, numpy.mean}
_KEEP_WHOLE = {numpy.where, numpy.clip, numpy.dot, numpy.inner, numpy.vdot}


def call(function: Function, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """What `__array_function__` gives."""
    if function is numpy.sum and len(args) == 1 and type(args[0]) is ValueArray and not options:
        return args[0].sum()
    if any(map(is_lazy, args)):
        return NotImplemented  # NumPy then asks that array
    if function in _KEEP_WHOLE and not options and (lazy := with_lazy_data(args)):
        return function(*lazy)
    if function in _KEEP_WHOLE and len(args) > 1 and not options and are_whole(args):
        return cast(OURS[function](*args), result_type(function, args))
    if function is numpy.einsum and are_whole(args[1:]) and {*map(type_of, args[1:])} == {bool}:
        return _numpys(function, args[0], *(numpy.asarray(x, bool) for x in args[1:]), **options)
    if function in OURS:
        return OURS[function](*args, **options)
    if function in _OF_MASKS and args and isinstance(args[0], Mask):
        return getattr(args[0], function.__name__)(*args[1:], **options)
    return _numpys(function, *args, **options)


def _numpys(function: Function, /, *args: Any, **options: Any) -> Any:
    """NumPy's own code for the function, whose inner calls may come back to us."""
    given = tuple(map(_as_argument, args))
    options = {name: _as_argument(x) for name, x in options.items()}
    if options.get("dtype") is not None and is_float_type(options["dtype"]):
        options["dtype"] = object
    try:
        result = numpy.empty(0).__array_function__(function, (numpy.ndarray,), given, options)
    except (TypeError, AttributeError) as error:
        raise unsupported(f"{function.__module__}.{function.__name__}", error) from error
    return result if result is options.get("out") else wrapped(result)


def _as_argument(x: Any) -> Any:
    if type(x) in (list, tuple) and any(are_whole([item]) for item in x) and not are_whole(x):
        x = type(x)(array(unasked(y)) if numpy.ndim(y) and are_whole([y]) else y for y in x)
    if type(x) in (list, tuple) and any(isinstance(item, Mask) for item in x):
        return type(x)(map(_as_argument, x))
    return wrapped(bare(x)) if isinstance(x, Operand) else asked(x)


def _like(function: Function) -> Function:
    """NumPy would fill an array of objects with ints, whatever its items are."""

    def like(a: Any, *args: Any, **options: Any) -> Any:
        result = _numpys(function, a, *args, **options)
        if result.dtype != object:
            return result
        has_dtype = "dtype" in options or len(args) > (function is numpy.full_like)
        if not has_dtype and are_whole([a]) and result.shape == numpy.shape(a):
            return cast(0 * a + result, type_of(a))
        return array(result)

    return like


def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return numpy.nonzero(condition)
    # As in NumPy, a series or a frame counts by position here.
    inputs = [x if isinstance(x, Mask) else numpy.asarray(bare(x)) for x in (condition, *choices)]
    return mapped(functions.where, inputs)


def select_first(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = where(condition, choice, default)
    return default


def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **bounds: Any) -> Any:
    inputs = a, bounds.pop("min", a_min), bounds.pop("max", a_max)
    result = protocols.clip(
        *(array(x) if type(x) in (list, tuple) else x for x in inputs), **bounds
    )
    return result if out is None else delivered(result, out)


def round_(a: Any, decimals: int = 0, out: Any = None) -> Any:
    """NumPy's way, which on a half may differ from Python's `round`."""
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return numpy.divide(numpy.rint(a * scale), scale, out)
    return numpy.multiply(numpy.rint(a / scale), scale, out) if decimals else numpy.rint(a, out)


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = array(a), array(b)
    close = (abs(a - b) <= atol + rtol * abs(b)) & numpy.isfinite(b) | (a == b)
    return close | numpy.isnan(a) & numpy.isnan(b) if equal_nan else close


def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = where(numpy.isnan(x), nan, x)
    result = where(x == inf, float_info.max if posinf is None else posinf, result)
    result = where(x == -inf, -float_info.max if neginf is None else neginf, result)
    return result if copy or isinstance(x, Operand) else delivered(result, x)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    xp, fp = items_of(xp), items_of(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"interp needs xp and fp of one length, not {xp.shape} and {fp.shape}.")
    if period is not None:
        period = abs(period)
        x, xp = array(x) % period, array(xp) % period
        order = xp.argsort()
        xp, fp = xp[order], fp[order]
        return interp(x, [xp[-1] - period, *xp, xp[0] + period], [fp[-1], *fp, fp[0]])
    knots, heights = xp.tolist(), fp.tolist()
    left, right = heights[0] if left is None else left, heights[-1] if right is None else right

    def between(x: Any, i: int, j: int) -> Any:
        if j > i + 1:
            k = (i + j) // 2
            return _either(x < knots[k], lambda: between(x, i, k), lambda: between(x, k, j))
        slope = rules.divide(heights[j] - heights[i], knots[j] - knots[i])
        return select(knots[i] == knots[j], heights[j], slope * (x - knots[i]) + heights[i])

    def at(x: Any) -> Any:
        inside = between(x, 0, len(knots) - 1)
        return functions.where(x < knots[0], left, functions.where(x > knots[-1], right, inside))

    return mapped(at, [array(x)])


def _either(condition: Any, a: Function, b: Function) -> Any:
    """A lazy `where` that adds no node when the answer is known."""
    return select(condition, *functions.run_branches(truth(condition), a, b))


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop = array(start), array(stop)
    counts = numpy.linspace(0, num, num, endpoint=False)  # NumPy checks `num`
    step = (stop - start) / (num - endpoint) if num > endpoint else 0 * (stop - start)
    points = numpy.multiply.outer(counts, step) + start
    if endpoint and num > 1:
        points[-1, ...] = stop
    points = numpy.moveaxis(points, 0, axis).astype(dtype or float)
    return (points, step) if retstep else points


def sinc(x: Any) -> Any:
    """Near 0, where the slopes of sin y / y cancel, its series stands in."""
    y = pi * x
    small = abs(y) < 0.25
    far, near = where(small, 1.0, y), where(small, y, 0.0)
    series = [(-1) ** k / factorial(2 * k + 1) for k in range(8)]
    return where(small, special.polynomial(series, near * near), numpy.sin(far) / far)


def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    weights: Any = None,
    skips_nan: bool = False,
) -> Any:
    if method != "linear" or weights is not None:
        raise unsupported("A quantile with a method or weights")
    if numpy.ndim(q):
        each = [quantile(a, x, axis, keepdims=keepdims, skips_nan=skips_nan) for x in q]
        return delivered(array(each), out)
    if not 0 <= q <= 1:
        raise ValueError("A quantile lies from 0 to 1, and a percentile from 0 to 100.")

    def of(row: list[Any]) -> Any:
        row = [x for x in row if x == x] if skips_nan else row
        ordered, place = numpy.sort(array(row or [nan])), q * max(len(row) - 1, 0)
        low, high = ordered[floor(place)], ordered[ceil(place)]
        found = low if low is high else low + (place - floor(place)) * (high - low)
        return select(ordered[-1] == ordered[-1], found, ordered[-1])  # a NaN sorts last

    return delivered(along(of, items_of(a), axis, keepdims), out)


def percentile(a: Any, q: Any, *args: Any, **options: Any) -> Any:
    return quantile(a, numpy.divide(q, 100), *args, **options)


def cov(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None, **weights: Any
) -> Any:
    if weights:
        raise unsupported(f"A covariance with {', '.join(weights)}")
    parts = [array(x) for x in (m, y) if x is not None]
    rows = numpy.vstack([x if rowvar else x.T for x in parts])
    rows = rows - rows.mean(axis=1, keepdims=True)
    degrees = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return (rows @ rows.T / degrees).squeeze()[()]


def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = numpy.atleast_2d(cov(x, y, rowvar))
    spreads = numpy.sqrt(covariance.diagonal())
    return (covariance / spreads[:, None] / spreads).squeeze()[()]


OURS: dict[Function, Function] = {
    **{f: _like(f) for f in (numpy.zeros_like, numpy.ones_like, numpy.full_like)},
    numpy.where: where,
    numpy.select: select_first,
    numpy.clip: clip,
    numpy.round: round_,
    numpy.around: round_,
    numpy.isclose: isclose,
    numpy.allclose: lambda *args, **options: bool(numpy.all(isclose(*args, **options))),
    numpy.nan_to_num: nan_to_num,
    numpy.interp: interp,
    numpy.linspace: linspace,
    numpy.sinc: sinc,
    numpy.quantile: quantile,
    numpy.percentile: percentile,
    numpy.nanquantile: partial(quantile, skips_nan=True),
    numpy.nanpercentile: partial(percentile, skips_nan=True),
    numpy.median: lambda a, *args, **options: quantile(a, 0.5, *args, **options),
    numpy.count_nonzero: lambda a, *args, **options: numpy.sum(a != 0, *args, **options),
    numpy.cov: cov,
    numpy.corrcoef: corrcoef,
    numpy.dot: products.dot,
    numpy.inner: products.inner,
    numpy.vdot: products.vdot,
    numpy.linalg.solve: linalg.solve,
    numpy.linalg.inv: linalg.inv,
    numpy.linalg.cholesky: linalg.cholesky,
    numpy.linalg.det: linalg.det,
    numpy.linalg.slogdet: linalg.slogdet,
    numpy.linalg.norm: linalg.norm,
}
