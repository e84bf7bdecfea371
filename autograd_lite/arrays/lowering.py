"""NumPy's ufuncs and functions on lazy arrays, lowered to the few operations of their contents.

Elementwise functions need no second definition: the eager one runs on a symbolic item. Nor do those
in `composite`, which are written with other whole-array functions. Here are the remaining ones:
reductions, running totals, matrix products, and joining and ordering.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

import numpy
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from ..core.support import deferred
from ..core.support.numbers import is_lazy
from ..functions import take
from .composite import FOR_LAZY, logsumexp
from .lazy import (
    CannotLoop,
    Function,
    Selection,
    TracedArray,
    Window,
    as_operand,
    by_item,
    converted,
    elementwise,
    is_single,
    kind_of,
    lazy,
    lazy_among,
    long_axes,
    ready,
    replaced,
)
from .value_array import ArrayLike, Axes, Item, Option, ValueArray, axes_of, type_of

Inputs = Sequence[ArrayLike]
Options = dict[str, Option]
_NEUTRAL = {  # the ufuncs that reduce as a loop
    numpy.add: 0,
    numpy.multiply: 1,
    numpy.maximum: -math.inf,
    numpy.minimum: math.inf,
    numpy.logaddexp: -math.inf,
    numpy.logical_or: False,
    numpy.logical_and: True,
}


# ---- Ufuncs


def call_ufunc(ufunc: numpy.ufunc, method: str, inputs: Inputs, options: Options) -> ArrayLike:
    """Answer a ufunc that has a lazy array among its inputs or outputs."""
    run, outs = getattr(ufunc, method), options.get("out", ())
    if method == "at" and ufunc is numpy.add and _add_at(*inputs):
        return None
    if len(outs) == 1 and is_lazy(outs[0]):
        options = options | {"out": None}
        where = options.pop("where", True) if method == "__call__" else True
        outs[0][...] = (
            run(*inputs, **options)
            if where is True
            else numpy.where(where, run(*inputs, **options), outs[0])
        )
        return outs[0]
    if outs or method == "at":
        return by_item(run, inputs, options, TracedArray.unpacked)
    options = {name: x for name, x in options.items() if x is not None or name == "axis"}
    with suppress(CannotLoop):
        return _on_selections(ufunc, method, inputs, options)
    given = [ready(as_operand(x)) for x in inputs]
    with suppress(CannotLoop):
        return _as_loop(ufunc, method, given, dict(options))
    return by_item(run, given, options, TracedArray.unrolled)


def _on_selections(ufunc: numpy.ufunc, method: str, inputs: Inputs, options: Options) -> ArrayLike:
    """Compute with x[mask] as with all of x, so that the mask need not be pinned."""
    inputs = [x[0] if type(x) is ValueArray and x.shape == (1,) else x for x in inputs]
    first, *others = [x for x in inputs if not is_single(x)] or [None]
    if not (isinstance(first, Selection) and first.is_open) or ufunc.signature or ufunc.nout > 1:
        raise CannotLoop
    are_alike = all(isinstance(x, Selection) and x.is_by(first.mask) for x in others)
    if method == "__call__" and are_alike and not options:
        return Selection(ufunc(*(x if is_single(x) else x.full for x in inputs)), first.mask)
    is_reduction = method == "reduce" and ufunc in _NEUTRAL and "where" not in options
    if is_reduction and (ufunc.identity is not None or first.mask.any()):
        return ufunc.reduce(first.full.ravel(), **options, where=first.mask.ravel())
    raise CannotLoop


def _as_loop(ufunc: numpy.ufunc, method: str, inputs: Inputs, options: Options) -> ArrayLike:
    if not (arrays := lazy_among(inputs)):
        raise CannotLoop
    if options.get("dtype") in (float, numpy.float64, object):
        inputs = [converted(x, float) for x in inputs]
        del options["dtype"]
    if ufunc is numpy.matmul and not options:
        return _matmul(*map(arrays[0].beside, inputs))
    if ufunc.signature or ufunc.nout > 1:
        raise CannotLoop
    if method == "__call__" and not options:
        return elementwise(ufunc, inputs)
    if method == "outer" and not options:
        a, b = inputs
        return ufunc(numpy.reshape(a, numpy.shape(a) + (1,) * numpy.ndim(b)), b)
    if method == "reduce" and options.keys() <= {"axis", "keepdims", "initial", "where"}:
        return _reduce(ufunc, inputs[0], **options)
    if method == "accumulate" and options.keys() <= {"axis"}:
        return _accumulate(ufunc, inputs[0], **options)
    raise CannotLoop


def _reduce(
    ufunc: numpy.ufunc,
    x: ArrayLike,
    axis: Axes = 0,
    keepdims: bool = False,
    initial: Item = None,
    where: ArrayLike = True,
) -> ArrayLike:
    along, kind = axes_of(x.ndim, axis), type_of(ufunc.reduce(numpy.ones(1, x.kind)))
    if ufunc not in _NEUTRAL:
        raise CannotLoop
    x = x if where is True else numpy.where(where, x, _NEUTRAL[ufunc])
    if ufunc is numpy.add:
        x = lazy(converted(x, float).contents.sum(along))
    elif ufunc is numpy.maximum:
        x = lazy(converted(x, float).contents.max(along))
    elif ufunc is numpy.minimum:
        x = -lazy((-1.0 * x).contents.max(along))
    elif ufunc is numpy.logaddexp:
        x = logsumexp(x, along, keepdims=True)
    elif ufunc is numpy.logical_or:
        x = (x != 0).sum(along, keepdims=True) > 0
    elif ufunc is numpy.logical_and:
        x = (x == 0).sum(along, keepdims=True) == 0
    else:
        for k in along:
            x = ufunc.accumulate(x, k)[(*[slice(None)] * k, slice(-1, None))]
    x = converted(x, kind)
    x = ready(x if keepdims else x[tuple(0 if k in along else slice(None) for k in range(x.ndim))])
    return x if initial is None else ufunc(initial, x)


def _accumulate(ufunc: numpy.ufunc, x: ArrayLike, axis: int = 0) -> ArrayLike:
    kind = type_of(ufunc.accumulate(numpy.ones(1, x.kind)))
    if kind is not float and ufunc not in (numpy.add, numpy.maximum, numpy.minimum):
        raise CannotLoop
    x, axis = converted(x, float), normalize_axis_index(axis, x.ndim)
    if ufunc is numpy.add or not long_axes(x.shape)[axis]:
        return converted(lazy(x.contents.accumulate(ufunc, axis)), kind)
    rows = lazy(numpy.moveaxis(x, axis, 0).contents.accumulate(ufunc, 0))
    return converted(numpy.moveaxis(rows, 0, axis), kind)


def _matmul(a: TracedArray, b: TracedArray) -> ArrayLike:
    """Broadcast a[..., i, k, None] and b[..., None, k, j], multiply them, and sum over k."""
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul cannot multiply arrays of the shapes {a.shape} and {b.shape}.")
    kind = type_of(numpy.ones(1, a.kind) @ numpy.ones(1, b.kind))
    left, right = (a.beside(converted(x, float)) for x in (a, b))
    left = left[..., None] if b.ndim > 1 else left
    right = right[..., None, :, :] if min(a.ndim, b.ndim) > 1 else right
    axis = max(left.ndim, right.ndim) - min(b.ndim, 2)
    product = TracedArray(left.contents.contract(right.contents, axis))
    return converted(ready(product[(*[slice(None)] * axis, 0)]), kind)


def _add_at(target: ArrayLike, indices: ArrayLike, values: ArrayLike) -> bool:
    """Do np.add.at as a loop, if that can be done."""
    arrays = [x for x in lazy_among([target, indices, values]) if x.stays_lazy]
    if type(indices) is tuple or not arrays:
        return False
    if not (indices := arrays[0].beside(as_operand(indices))).size or indices.kind is not int:
        return False
    values = arrays[0].beside(converted(as_operand(values), kind_of(target)))
    rows: ArrayLike = numpy.broadcast_to(values, indices.shape + target.shape[1:])
    sums = rows.contents.scatter(indices.contents.as_index(len(target)), len(target))
    target += lazy(sums)
    return True


# ---- Functions. One that returns NotImplemented gets its arrays unrolled.


def call_function(function: Function, args: Inputs, options: Options) -> ArrayLike:
    """Answer one of NumPy's functions that has a lazy array among its arguments."""
    is_plain = options.get("out") is None
    if is_plain and args and is_lazy(first := args[0]):  # these keep a short view a view
        if function in _AS_METHODS:
            return _AS_METHODS[function](*args, **options)
        if function in _MOVES and not lazy_among([args[1:], options]):
            return first.moved(lambda a: function(a, *args[1:], **options))

    def prepared(x: TracedArray) -> ArrayLike:
        return x if isinstance(x, Selection) and x.is_open else ready(x)

    if is_plain and function in LOWERED:
        args, options = replaced((args, options), prepared)
        if not lazy_among([args, options]):
            return function(*args, **options)
        with deferred.errors():
            result = LOWERED[function](*args, **options)
        if result is not NotImplemented:
            return result
    return by_item(function, args, options, TracedArray.unpacked)


def _where(condition: ArrayLike, *choices: ArrayLike) -> ArrayLike:
    return elementwise(numpy.where, [condition, *choices]) if choices else condition.nonzero()


def _clip(a: ArrayLike, a_min: Item = None, a_max: Item = None, **bounds: Item) -> ArrayLike:
    low, high = bounds.get("min", a_min), bounds.get("max", a_max)
    if low is not None and high is not None:
        return elementwise(numpy.clip, [a, low, high])
    a = a.copy() if low is None else numpy.maximum(a, low)
    return a if high is None else numpy.minimum(a, high)


def _reduction(ufunc: numpy.ufunc, parameters: str) -> Function:
    def lowered(x: ArrayLike, *args: Option, **options: Option) -> ArrayLike:
        by_position = dict(zip(parameters.split(), args, strict=False))
        x = lazy_among([x, options])[0].beside(x)
        return ufunc.reduce(x, **{"axis": None, **by_position, **options})

    return lowered


def _running(ufunc: numpy.ufunc) -> Function:
    def lowered(
        x: ArrayLike, axis: Option = None, dtype: Option = None, out: None = None
    ) -> ArrayLike:
        return ufunc.accumulate(x.ravel() if axis is None else x, axis or 0, dtype)

    return lowered


def _first_of(extreme: Function) -> Function:
    """Return np.argmax or np.argmin. As in NumPy, a NaN wins."""

    def lowered(
        x: ArrayLike, axis: Option = None, out: None = None, keepdims: bool = False
    ) -> ArrayLike:
        x, shape = x.detached(), x.shape
        shape = shape if axis is None else [shape[axis], *[1] * len(shape[axis:][1:])]
        wins = (x == extreme(x, axis, keepdims=True)) | (x != x)
        indices = numpy.arange(math.prod(shape)).reshape(shape)
        return numpy.where(wins, indices, x.size).min(axis, keepdims=keepdims)

    return lowered


def _argsort(x: ArrayLike, *_: Option, **__: Option) -> ArrayLike:
    """Return this call's order. The code will serve all calls that have the same."""
    if x.ndim > 1:
        return NotImplemented
    order = numpy.argsort(x.contents.sample(), kind="stable")
    ordered = x.detached()[order]
    low, high, is_stable = ordered[:-1], ordered[1:], order[:-1] < order[1:]
    return order if ((low < high) | (low == high) & is_stable).all() else NotImplemented


def _sort(x: ArrayLike, *_: Option, **__: Option) -> ArrayLike:
    return order if (order := _argsort(x)) is NotImplemented else x[order]


def _concatenate(arrays: Inputs, axis: int | None = 0, **options: Option) -> ArrayLike:
    if options:
        return NotImplemented
    first, parts = lazy_among(arrays)[0], list(map(as_operand, arrays))
    parts = list(map(numpy.ravel, parts)) if axis is None else parts
    k = normalize_axis_index(axis or 0, numpy.ndim(parts[0]))
    # On empty arrays, NumPy checks the shapes and says which kind of number results.
    empty = [numpy.empty((*x.shape[:k], 0, *x.shape[k + 1 :]), kind_of(x)) for x in parts]
    model, starts = (
        numpy.concatenate(empty, k),
        [*accumulate((x.shape[k] for x in parts), initial=0)],
    )
    shape, strides, _ = Window.of((*model.shape[:k], starts[-1], *model.shape[k + 1 :]))
    placed = [
        (
            Window(x.shape, strides, start * strides[k]),
            first.beside(converted(x, type_of(model))).contents,
        )
        for x, start in zip(parts, starts, strict=False)
        if x.size
    ]
    return lazy(placed[0][1].assemble(shape, placed))


def _joined(prepare: Function, axis: int) -> Function:
    """Return a function such as np.vstack, which concatenates arrays once they are prepared."""

    def lowered(arrays: Inputs, **options: Option) -> ArrayLike:
        parts = [prepare(as_operand(x)) for x in arrays]
        return numpy.concatenate(parts, min(axis, parts[0].ndim - 1), **options)

    return lowered


def _stack(arrays: Inputs, axis: int = 0, **options: Option) -> ArrayLike:
    parts = [numpy.expand_dims(as_operand(x), axis) for x in arrays]
    return numpy.concatenate(parts, axis, **options)


def _roll(x: ArrayLike, shift: Option, axis: Axes = None) -> ArrayLike:
    if not isinstance(shift, int) or not (isinstance(axis, int) or x.ndim == 1):
        return x.moved(lambda a: numpy.roll(a, shift, axis))
    k = axis if isinstance(axis, int) else 0
    return numpy.concatenate(numpy.split(x, [-int(shift) % x.shape[k]], k)[::-1], k)


def _pad(
    x: ArrayLike, pad_width: Option, mode: Option = "constant", **options: Option
) -> ArrayLike:
    if options or mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        return NotImplemented
    return x.moved(lambda a: numpy.pad(a, pad_width, mode))


def _take(
    x: ArrayLike, indices: ArrayLike, axis: int | None = None, **options: Option
) -> ArrayLike:
    if options:
        return NotImplemented
    x, k = (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    rows, count = numpy.moveaxis(x, k, 0)[converted(as_operand(indices), int)], numpy.ndim(indices)
    return numpy.moveaxis(rows, range(count), range(k, k + count)) if k else rows


def _take_along_axis(x: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> ArrayLike:
    x, k = (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    if indices.ndim != x.ndim:
        return NotImplemented
    others = numpy.indices(x.shape, sparse=True)
    return lazy_among([x, indices])[0].beside(x)[(*others[:k], indices, *others[k + 1 :])]


def _fill_diagonal(a: ArrayLike, val: ArrayLike, wrap: bool = False) -> ArrayLike:
    if wrap or not is_lazy(a) or a.ndim != 2 or numpy.shape(val) not in ((), (min(a.shape),)):
        return NotImplemented
    a[numpy.diag_indices(min(a.shape))] = val
    return None


def _insert(x: ArrayLike, where: Option, values: ArrayLike, axis: Option = None) -> ArrayLike:
    if numpy.ndim(x) > 1:
        return NotImplemented
    new = numpy.ravel(converted(as_operand(values), kind_of(x)))
    order = numpy.insert(numpy.arange(len(x)), where, len(x) + numpy.arange(len(new)))
    return numpy.concatenate([x, new])[order]


def _searchsorted(
    edges: ArrayLike, x: ArrayLike, side: str = "left", **options: Option
) -> ArrayLike:
    """Count the edges before each x, by binary search. A NaN lies past all of them."""
    edges, count = as_operand(edges), numpy.zeros(numpy.shape(x), int)
    if options or not is_lazy(x):
        return NotImplemented
    for bit in reversed(range(len(edges).bit_length())):
        further = numpy.minimum(count + 2**bit, len(edges))
        edge = take(edges, further - 1)
        count = numpy.where(
            (x <= edge if side == "left" else x < edge) | (edge != edge), count, further
        )
    return count


def _digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> ArrayLike:
    is_rising = numpy.all(numpy.diff(bins := as_operand(bins)) >= 0)
    return _searchsorted(bins, x, "left" if right else "right") if is_rising else NotImplemented


def _bincount(x: ArrayLike, weights: ArrayLike = None, minlength: int = 0) -> ArrayLike:
    if x.min() < 0:
        raise ValueError("bincount takes no negative numbers.")
    first, length = (
        lazy_among([x, weights])[0],
        minlength if x.max() < minlength else int(x.max()) + 1,
    )
    values = first.beside(numpy.ones(len(x), int) if weights is None else converted(weights, float))
    return lazy(values.contents.scatter(first.beside(x).contents, length))


def _full_like(
    x: ArrayLike, fill_value: Item, dtype: Option = None, **options: Option
) -> ArrayLike:
    kinds = [kind for kind in (bool, int, float) if numpy.dtype(dtype) == kind]
    if options or not is_single(fill_value) or not (kinds or dtype == x.dtype):
        return NotImplemented
    item = x.beside(converted(fill_value, kinds[0] if kinds and dtype is not None else x.kind))
    return lazy(item.contents.view(Window.of(()).broadcast(x.shape)))


def _filled(number: int) -> Function:
    return lambda x, *args, **options: _full_like(x, number, *args[:1], **options)


_AS_METHODS: dict[Function, Function] = {
    numpy.shape: lambda a: a.shape,
    numpy.ndim: lambda a: a.ndim,
    numpy.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    numpy.reshape: lambda a, *args, shape=None, **options: a.reshape(*args or [shape], **options),
    numpy.ravel: TracedArray.ravel,
    numpy.copy: TracedArray.copy,
}
_MOVING = """array_split atleast_1d atleast_2d atleast_3d broadcast_to delete diag diagflat diagonal
    expand_dims flip fliplr flipud hsplit matrix_transpose moveaxis repeat rot90 split squeeze
    swapaxes tile transpose tril triu unstack vsplit"""
_MOVES = {sliding_window_view, *(getattr(numpy, name) for name in _MOVING.split())}
_OF_SUMS, _OF_EXTREMES = "axis dtype out keepdims initial where", "axis out keepdims initial where"
LOWERED: dict[Function, Function] = {
    **FOR_LAZY,
    numpy.where: _where,
    numpy.clip: _clip,
    numpy.sum: _reduction(numpy.add, _OF_SUMS),
    numpy.prod: _reduction(numpy.multiply, _OF_SUMS),
    **dict.fromkeys([numpy.max, numpy.amax], _reduction(numpy.maximum, _OF_EXTREMES)),
    **dict.fromkeys([numpy.min, numpy.amin], _reduction(numpy.minimum, _OF_EXTREMES)),
    numpy.any: _reduction(numpy.logical_or, _OF_EXTREMES),
    numpy.all: _reduction(numpy.logical_and, _OF_EXTREMES),
    numpy.cumsum: _running(numpy.add),
    numpy.cumprod: _running(numpy.multiply),
    numpy.argmax: _first_of(numpy.max),
    numpy.argmin: _first_of(numpy.min),
    numpy.argsort: _argsort,
    numpy.sort: _sort,
    numpy.nonzero: lambda a: a.pinned().nonzero(),
    numpy.flatnonzero: lambda a: numpy.flatnonzero(a.pinned()),
    numpy.concatenate: _concatenate,
    numpy.append: lambda a, values, axis=None: numpy.concatenate([a, values], axis),
    numpy.stack: _stack,
    numpy.hstack: _joined(numpy.atleast_1d, 1),
    numpy.vstack: _joined(numpy.atleast_2d, 0),
    numpy.column_stack: _joined(lambda x: x if x.ndim > 1 else x[:, None], 1),
    numpy.roll: _roll,
    numpy.pad: _pad,
    numpy.take: _take,
    numpy.take_along_axis: _take_along_axis,
    numpy.fill_diagonal: _fill_diagonal,
    numpy.insert: _insert,
    numpy.searchsorted: _searchsorted,
    numpy.digitize: _digitize,
    numpy.bincount: _bincount,
    numpy.full_like: _full_like,
    numpy.ones_like: _filled(1),
    **dict.fromkeys([numpy.zeros_like, numpy.empty_like], _filled(0)),
}
