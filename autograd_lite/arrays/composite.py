"""NumPy's functions written with other whole-array functions, for eager and lazy arrays alike.

They use only ufuncs and their reductions, `@`, `np.where`, `take`, and functions that move items.
None looks at a single item, so under `jit` each stays a loop.

`COMPOSITE` has those that NumPy's own code cannot run on values. `FOR_LAZY` adds those where that
code would unroll a lazy array. One of these returns NotImplemented for options that it lacks.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import signature
from math import factorial, inf, pi
from sys import float_info

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from ..core import rules
from ..core.operations import softmax, special
from ..core.operations.conditions import truth
from ..core.rules import select
from ..core.support.boundary import unsupported
from ..core.support.numbers import for_each_item, is_lazy
from ..data.tables import to_numpy
from ..functions import run_branches, take
from .floats import as_floats
from .value_array import (
    ArrayLike,
    Axes,
    Item,
    Option,
    ValueArray,
    as_values,
    asarray,
    axes_of,
    bare,
    delivered,
    object_array,
    reduce_along,
)

Function = Callable[..., ArrayLike]


def _reduce(ufunc: numpy.ufunc, a: ArrayLike, axis: Axes, keepdims: Option = False) -> ArrayLike:
    return ufunc.reduce(a, axes_of(a.ndim, axis), keepdims=keepdims)


_sum = partial(_reduce, numpy.add)


# ---- Item by item


def select_first(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> ArrayLike:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = numpy.where(condition, asarray(choice), default)
    return default


def round_(a: ArrayLike, decimals: int = 0, out: Option = None) -> ArrayLike:
    """Round as NumPy does, which on a half may differ from Python's `round`."""
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return delivered(numpy.rint(a * scale) / scale, out)
    return delivered(numpy.rint(a / scale) * scale if decimals else numpy.rint(a), out)


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ArrayLike:
    a, b = (x if is_lazy(x) else as_values(x) for x in (a, b))
    close = (abs(a - b) <= atol + rtol * abs(b)) & numpy.isfinite(b) | (a == b)
    return close | numpy.isnan(a) & numpy.isnan(b) if equal_nan else close


def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: Item = 0.0, posinf: Item = None, neginf: Item = None
) -> ArrayLike:
    result: ArrayLike = numpy.where(numpy.isnan(x), nan, x)
    result = numpy.where(x == inf, float_info.max if posinf is None else posinf, result)
    result = numpy.where(x == -inf, -float_info.max if neginf is None else neginf, result)
    return result if copy or not x.ndim else delivered(result, x)


def sinc(x: ArrayLike) -> ArrayLike:
    """Near 0, where the derivatives of sin y / y cancel, this uses the series."""
    y = pi * x
    small = abs(y) < 0.25
    far, near = numpy.where(small, 1.0, y), numpy.where(small, y, 0.0)
    series = [(-1) ** k / factorial(2 * k + 1) for k in range(8)]
    return numpy.where(small, special.polynomial(series, near * near), numpy.sin(far) / far)


def polyval(p: ArrayLike, x: ArrayLike) -> ArrayLike:
    return special.polynomial([*p][::-1] or [0.0], asarray(x)) + numpy.zeros_like(x)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Option = None,
    axis: int = 0,
) -> ArrayLike:
    start, stop = asarray(start), asarray(stop)
    counts = numpy.linspace(0, num, num, endpoint=False)  # NumPy checks `num`
    step = (stop - start) / (num - endpoint) if num > endpoint else 0 * (stop - start)
    points = counts.reshape(-1, *[1] * numpy.ndim(step)) * step + start
    if endpoint and num > 1:
        points[-1, ...] = stop
    points = numpy.moveaxis(points, 0, axis).astype(dtype or float)
    return (points, step) if retstep else points


# ---- Statistics and norms


def _root(x: ArrayLike, p: float = 2) -> ArrayLike:
    """The pth root of a sum of pth powers. At 0 it has the kink of abs, not an infinite slope."""

    def of_one(total: Item) -> Item:
        return _either(total == 0, lambda: abs(total), lambda: _power(total, 1 / p))

    return for_each_item(of_one, [x]) if numpy.ndim(x) else of_one(x)


def _power(x: Item, exponent: float) -> Item:
    return rules.sqrt(x) if exponent == 0.5 else rules.power(x, exponent)


def _either(condition: Item, a: Callable[[], Item], b: Callable[[], Item]) -> Item:
    """A lazy `where` that adds no node when the condition is known."""
    return select(condition, *run_branches(truth(condition), a, b))


def mean(
    a: ArrayLike, axis: Axes = None, *, keepdims: bool = False, where: ArrayLike = True
) -> ArrayLike:
    if where is not True:
        count = _sum(numpy.broadcast_to(asarray(where), a.shape, subok=True), axis, keepdims)
        return numpy.divide(_sum(numpy.where(where, a, 0), axis, keepdims), count)
    return _sum(a, axis, keepdims) / math.prod(a.shape[i] for i in axes_of(a.ndim, axis))


def var(
    a: ArrayLike,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float = 0,
) -> ArrayLike:
    deviations = a - mean(a, axis, keepdims=True)
    degrees = math.prod(a.shape[i] for i in axes_of(a.ndim, axis)) - (ddof or correction)
    return numpy.divide(_sum(deviations * deviations, axis, keepdims), max(degrees, 0))


def _standard_deviation(
    variance: Function,
    a: ArrayLike,
    axis: Axes = None,
    dtype: Option = None,
    out: Option = None,
    *args: Option,
    **options: Option,
) -> ArrayLike:
    given = (dtype, None, *args) if dtype or args else ()
    return delivered(
        _root(variance(a if is_lazy(a) else numpy.atleast_1d(a), axis, *given, **options)), out
    )


def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike = None, *, keepdims: bool = False
) -> ArrayLike:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = asarray(a), asarray(weights)
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (a.shape[axis],):
            return NotImplemented
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    total = _sum(numpy.broadcast_to(weights, a.shape, subok=True), axis, keepdims)
    if numpy.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return _sum(a * weights, axis, keepdims) / total


def nansum(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ArrayLike:
    return _sum(numpy.where(numpy.isnan(a), 0, a), axis, keepdims)


def nanmean(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ArrayLike:
    return numpy.divide(nansum(a, axis, keepdims=keepdims), _sum(~numpy.isnan(a), axis, keepdims))


def nanvar(
    a: ArrayLike, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False
) -> ArrayLike:
    deviations = numpy.where(numpy.isnan(a), 0, a - nanmean(a, axis, keepdims=True))
    degrees = _sum(~numpy.isnan(a), axis, keepdims) - ddof
    return _sum(deviations * deviations, axis, keepdims) / numpy.where(
        degrees > 0, degrees, math.nan
    )


def ptp(a: ArrayLike, axis: Option = None, *, keepdims: bool = False) -> ArrayLike:
    return numpy.max(a, axis, keepdims=keepdims) - numpy.min(a, axis, keepdims=keepdims)


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    **weights: ArrayLike,
) -> ArrayLike:
    if weights:
        raise unsupported(f"A covariance with {', '.join(weights)}")
    parts = [asarray(x) for x in (m, y) if x is not None]
    rows = numpy.vstack([x if rowvar else x.T for x in parts])
    rows = rows - mean(rows, 1, keepdims=True)
    degrees = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return (rows @ rows.T / degrees).squeeze()[()]


def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True) -> ArrayLike:
    covariance = numpy.atleast_2d(cov(x, y, rowvar))
    deviations = numpy.sqrt(covariance.diagonal())
    return (covariance / deviations[:, None] / deviations).squeeze()[()]


def _vector_norm(x: ArrayLike, p: float, axis: Axes, keepdims: bool) -> ArrayLike:
    if p in (inf, -inf) and x.size:
        return _reduce(numpy.maximum if p > 0 else numpy.minimum, abs(x), axis, keepdims)
    if p in (0, 1, inf):
        return _sum(abs(x) if p else numpy.where(x == 0, 0 * x, 1.0), axis, keepdims)
    return _root(_sum(x * x if p == 2 else abs(x) ** p, axis, keepdims), p)


def norm(
    x: ArrayLike, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> ArrayLike:
    x = asarray(x) if numpy.ndim(x) else asarray([x])
    axes = axes_of(x.ndim, axis)
    if ord is None or (ord == "fro" and len(axes) == 2):
        return _vector_norm(x, 2, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2 or ord not in (1, -1, inf, -inf):
        raise ValueError(
            f"The norm of Values with ord={ord!r} over {len(axes)} axes is not available. A vector "
            "takes any number for ord, and a matrix takes 'fro', ±1 or ±inf."
        )
    sums = _vector_norm(x, 1, axes[ord in (inf, -inf)], keepdims=True)
    return _vector_norm(sums, float(ord) * inf, axes, keepdims)


def logsumexp(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> ArrayLike:
    """ln Σ e^a. Unless the array is long and has no nodes, each result is one operation."""
    a = asarray(a if is_lazy(a) or type(a) is ValueArray else to_numpy(a))
    axes = axes_of(a.ndim, axis)
    if not all(a.shape[i] for i in axes):
        raise ValueError("logsumexp() needs at least one input.")
    if not is_lazy(a) and not as_floats([a]):
        found = reduce_along(lambda xs: softmax.logsumexp(*xs), object_array(a), axes, keepdims)
        return delivered(found if a.dtype == object or not found.ndim else found.astype(float))
    a = a if is_lazy(a) else numpy.asarray(a, float)
    top = numpy.maximum.reduce(a.detached() if is_lazy(a) else a, axes, keepdims=True)
    with numpy.errstate(all="ignore"):
        # Shifting by the largest keeps e^a in range. The shift cancels, and `ceil` has no slope.
        shift = numpy.where(numpy.isfinite(top), numpy.ceil(top), 0.0)
        result = shift + numpy.log(_sum(numpy.exp(a - shift), axes, keepdims=True))
    return result if keepdims else result.squeeze(axes)[()]


# ---- Differences and interpolation


def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> ArrayLike:
    parts = [numpy.moveaxis(x, axis, 0) if numpy.ndim(x) else x for x in (prepend, a, append)]
    row = 1, *parts[1].shape[1:]
    parts = [
        x if numpy.ndim(x) else numpy.broadcast_to(asarray(x), row) for x in parts if x is not None
    ]
    a = numpy.concatenate(parts) if n and len(parts) > 1 else numpy.moveaxis(a, axis, 0)
    subtract = numpy.not_equal if a.dtype == bool else numpy.subtract
    for _ in range(n):
        a = subtract(a[1:], a[:-1])
    return numpy.moveaxis(a, 0, axis)


def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: Item = 1.0, axis: int = -1) -> ArrayLike:
    y = numpy.moveaxis(asarray(y), axis, -1)
    if x is not None:
        dx = diff(asarray(x) if numpy.ndim(x) == 1 else numpy.moveaxis(asarray(x), axis, -1))
    return _sum(dx * (y[..., 1:] + y[..., :-1]) / 2, -1)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Item = None,
    right: Item = None,
    period: Item = None,
) -> ArrayLike:
    shape, x, xp, fp = numpy.shape(bare(x)), asarray(x).ravel(), asarray(xp), asarray(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"interp needs xp and fp of one length, not {xp.shape} and {fp.shape}.")
    if period is not None:
        period, left, right = abs(period), None, None
        x, xp, order = x % period, xp % period, (xp % period).argsort()
        xp = numpy.concatenate([xp[order[-1:]] - period, xp[order], xp[order[:1]] + period])
        fp = fp[[order[-1], *order, order[0]]]
    last = len(xp) - 1
    start = numpy.zeros(x.shape, int)  # of each x's segment, by binary search
    for bit in reversed(range(max(last - 1, 0).bit_length())):
        further = numpy.minimum(start + 2**bit, last - 1)
        start = numpy.where(x >= take(xp, further), further, start)
    ends = [take(table, i) for i in (start, start + min(last, 1)) for table in (xp, fp)]
    inside = for_each_item(_on_segment, [x, *ends])
    inside = numpy.where(x > xp[-1], fp[-1] if right is None else right, inside)
    return numpy.where(x < xp[0], fp[0] if left is None else left, inside).reshape(shape)[()]


def _on_segment(x: Item, x0: Item, y0: Item, x1: Item, y1: Item) -> Item:
    slope = rules.divide(y1 - y0, x1 - x0)
    line = slope * (x - x0) + y0

    def from_the_ends() -> Item:
        """NumPy's answer where an end is infinite or NaN, or the segment has no width."""
        between = select((y0 == y1) & (x == x), y0, slope * (x - x1) + y1)
        return select(x == x1, y1, select(x == x0, y0, between))

    return _either(line == line, lambda: line, from_the_ends)


# ---- Products


def tensordot(a: ArrayLike, b: ArrayLike, axes: Option = 2) -> ArrayLike:
    a, b = asarray(a), asarray(b)
    of_a, of_b = axes if numpy.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = axes_of(a.ndim, of_a), axes_of(b.ndim, of_b)
    sizes, others = [a.shape[i] for i in of_a], [b.shape[i] for i in of_b]
    if sizes != others:
        raise ValueError(
            f"A product needs axes of equal lengths, not {' × '.join(map(str, sizes))} and "
            f"{' × '.join(map(str, others))}. Check the shapes, or transpose a matrix."
        )
    n = len(sizes)
    a, b = numpy.moveaxis(a, of_a, range(-n, 0)), numpy.moveaxis(b, of_b, range(n))
    rows, columns, size = a.shape[: a.ndim - n], b.shape[n:], math.prod(sizes)
    product = a.reshape(math.prod(rows), size) @ b.reshape(size, math.prod(columns))
    return product.reshape(rows + columns)[()]


def dot(a: ArrayLike, b: ArrayLike, out: Option = None) -> ArrayLike:
    a, b = asarray(a), asarray(b)
    if not (a.ndim and b.ndim):
        return delivered(a * b, out)
    return delivered(a @ b if b.ndim < 3 else tensordot(a, b, (-1, -2)), out)


def inner(a: ArrayLike, b: ArrayLike) -> ArrayLike:
    a, b = asarray(a), asarray(b)
    return dot(a, b.swapaxes(-1, -2) if a.ndim and b.ndim > 1 else b)


def outer(a: ArrayLike, b: ArrayLike, out: Option = None) -> ArrayLike:
    return delivered(asarray(a).reshape(-1, 1) * asarray(b).ravel(), out)


def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ArrayLike:
    return _sum(numpy.diagonal(a, offset, axis1, axis2), -1)


def einsum(subscripts: str, *operands: ArrayLike, optimize: Option = False) -> ArrayLike:
    """Give all operands the same axes, multiply them, and sum over the axes that are not kept."""
    given, arrow, kept = str(subscripts).replace(" ", "").partition("->")
    terms, arrays = given.split(","), list(map(asarray, operands))
    letters = "".join(terms)
    is_plain = letters.isalpha() and all(len(set(term)) == len(term) for term in terms)
    if (
        not is_plain
        or all(x.dtype == bool for x in arrays)
        or [x.ndim for x in arrays] != list(map(len, terms))
    ):
        return NotImplemented
    kept = kept if arrow else "".join(sorted(c for c in letters if letters.count(c) == 1))
    if len(set(kept) & set(letters)) != len(kept):
        return NotImplemented
    if len(terms) == 2 and set(kept) == set(terms[0]) ^ set(terms[1]):  # a matrix product
        shared = [c for c in terms[0] if c not in kept]
        product = tensordot(arrays[0], arrays[1], [[x.index(c) for c in shared] for x in terms])
        left = [c for c in letters if c in kept]
        return product.transpose([left.index(c) for c in kept]) if kept else product
    order = list(dict.fromkeys(kept + letters))
    factors = [
        x.transpose([term.index(c) for c in order if c in term])[
            tuple(slice(None) if c in term else None for c in order)
        ]
        for term, x in zip(terms, arrays, strict=True)
    ]
    return _sum(math.prod(factors[1:], start=factors[0]), range(len(kept), len(order)))


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ArrayLike:
    """Each entry is a window of the longer array, times the shorter one reversed."""
    a, v = sorted((numpy.atleast_1d(asarray(x)) for x in (a, v)), key=len, reverse=True)
    n = len(v)
    paddings = {"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}
    if mode not in paddings or not n or a.ndim > 1 or v.ndim > 1:
        raise ValueError("convolve takes two vectors, and the mode 'full', 'same' or 'valid'.")
    before, after = paddings[mode]
    padded = numpy.concatenate([numpy.zeros(before, int), a, numpy.zeros(after, int)])
    windows, kernel = sliding_window_view(padded, n, subok=True), v[::-1]
    is_inside = sliding_window_view(numpy.pad(numpy.ones(len(a), bool), (before, after)), n)

    def at_an_end(rows: slice) -> ArrayLike:
        """Where a window overlaps the padding, 0·∞ must not give NaN."""
        with_zero = numpy.concatenate([kernel, numpy.zeros(1, int)])
        return _sum(windows[rows] * with_zero[numpy.where(is_inside[rows], range(n), n)], -1)

    end = len(windows) - after
    first = [at_an_end(slice(before))] if before else []
    last = [at_an_end(slice(end, None))] if after else []
    return numpy.concatenate([*first, windows[before:end] @ kernel, *last])


def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> ArrayLike:
    a, v = numpy.atleast_1d(asarray(a)), numpy.atleast_1d(asarray(v))
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


COMPOSITE: dict[Function, Function] = {
    numpy.select: select_first,
    numpy.round: round_,
    numpy.around: round_,
    numpy.isclose: isclose,
    numpy.allclose: lambda *args, **options: bool(numpy.all(isclose(*args, **options))),
    numpy.nan_to_num: nan_to_num,
    numpy.sinc: sinc,
    numpy.linspace: linspace,
    numpy.count_nonzero: lambda a, *args, **options: numpy.sum(a != 0, *args, **options),
    numpy.std: partial(_standard_deviation, numpy.var),
    numpy.nanstd: partial(_standard_deviation, numpy.nanvar),
    numpy.cov: cov,
    numpy.corrcoef: corrcoef,
    numpy.linalg.norm: norm,
    numpy.interp: interp,
    numpy.tensordot: tensordot,
    numpy.dot: dot,
    numpy.inner: inner,
    numpy.vdot: lambda a, b: asarray(a).ravel() @ asarray(b).ravel(),
    numpy.outer: outer,
    numpy.convolve: convolve,
    numpy.correlate: correlate,
}


def _if_options_fit(f: Function) -> Function:
    parameters = signature(f)

    @wraps(f)
    def checked(*args: ArrayLike, **options: Option) -> ArrayLike:
        try:
            parameters.bind(*args, **options)
        except TypeError:
            return NotImplemented
        return f(*args, **options)

    return checked


_STATISTICS = mean, var, average, nansum, nanmean, nanvar, ptp
FOR_LAZY = COMPOSITE | {
    getattr(numpy, f.__name__): _if_options_fit(f)
    for f in (*_STATISTICS, diff, trapezoid, polyval, trace, einsum)
}
