"""Operations on arrays of plain floats, at NumPy's speed.

An operation runs as NumPy's ufunc of the same name. If there is none, its own rule runs on the
whole arrays, since `select` and the other operations take arrays too.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import nan

import numpy

from ..core import rules
from ..core.operations.operation import Operation
from ..core.operations.primitive import Primitive
from ..core.support import deferred
from ..core.support.errors import located
from ..core.support.numbers import is_lazy
from ..data.tables import is_pandas
from .value_array import Array, ArrayLike, ValueArray, bare

FEW = 64  # items; a smaller array is as quick item by item
_BY_MACHINE_NAME: dict[str | None, Callable[..., Array]] = {
    "where": numpy.where,
    "div": numpy.divide,
    "quotient": numpy.divide,
    "power": numpy.power,
    "total": rules.add_up,
}


def as_floats(inputs: Sequence[ArrayLike]) -> list[Array] | None:
    """Return the inputs as NumPy's own arrays, if one is large and all hold only plain numbers."""
    if all(getattr(x, "size", 1) <= FEW for x in inputs) or any(map(is_lazy, inputs)):
        return None
    arrays = []
    for x in inputs:
        if type(x) is ValueArray and all(type(item) is float for item in x.flat):
            x = bare(x).astype(float)
        elif not (type(x) in (float, int, numpy.ndarray) or isinstance(x, numpy.generic)):
            return None
        arrays.append(numpy.asarray(x))
    return arrays if all(x.dtype.kind in "biuf" for x in arrays) else None


def on_floats(op: Operation, inputs: Sequence[ArrayLike]) -> ArrayLike | None:
    """Return `op` of each item, or None if that must be done one item at a time."""
    frames = [x for x in inputs if is_pandas(x)]
    if isinstance(op, Primitive) or len(frames) > 1:  # a user's rule may branch; pandas aligns
        return None
    arrays = as_floats([x.to_numpy() if is_pandas(x) else x for x in inputs])
    if arrays is None or op.arity not in (None, len(arrays)):
        return None
    arrays = list(numpy.broadcast_arrays(*(x.astype(float, copy=False) for x in arrays)))
    with numpy.errstate(all="ignore"), deferred.errors():
        result = _for_arrays(op)(*arrays)
    if op is not rules.where and not deferred.is_active() and not numpy.isfinite(result).all():
        _redo_failures(op, arrays, result)
    if frames:
        labelled = frames[0].astype(float)
        labelled.iloc[:] = result
        return labelled
    is_buffer = any(type(x) is ValueArray for x in inputs)
    return result.astype(object).view(ValueArray) if is_buffer else result


def _redo_failures(op: Operation, arrays: Sequence[Array], result: Array) -> None:
    """Run `op` on single floats wherever it made a new NaN or infinity, so that it can raise."""
    is_suspect = ~numpy.isfinite(result)
    for x in arrays:
        is_suspect &= ~numpy.isnan(x)
    with located("") as place:
        for index in numpy.argwhere(is_suspect).tolist():
            place.place = f"Item {index}"
            result[tuple(index)] = op(*(x.item(*index) for x in arrays))


def _for_arrays(op: Operation) -> Callable[..., Array]:
    """Prefer the rule to SciPy's ufunc, which takes a while to import."""
    if op.machine is None:
        return _ufunc(op, "numpy") or op.value
    return _ufunc(op, "numpy", "scipy.special") or numpy.vectorize(op, [float])


@cache
def _ufunc(op: Operation, *modules: str) -> Callable[..., Array] | None:
    """Return the first of these modules' functions that computes `op`, if there is one."""
    installed = (import_module(name) for name in modules if find_spec(name.partition(".")[0]))
    named = (getattr(x, name, None) for x in installed for name in op.numpy or [op.name])
    ufuncs = (f for f in named if isinstance(f, numpy.ufunc) and f.nin == op.arity)
    return _BY_MACHINE_NAME.get(op.machine) or next(ufuncs, None)


def numpys_result(op: Operation, numbers: Sequence[float]) -> float:
    """Return the infinity or NaN that NumPy or SciPy gives where `op` raises."""
    f = _ufunc(op, "numpy", "scipy.special")
    with numpy.errstate(all="ignore"):
        return float(f(*numbers)) if f else nan
