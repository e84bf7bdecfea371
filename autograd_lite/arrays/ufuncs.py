"""Running a ufunc on values. We give the function of one item, and NumPy runs the loop."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy

from ..core.operations.operation import Operand, Rule
from ..core.support.boundary import advise, callers, unsupported
from ..core.support.errors import GUARD, GUARD_ARRAY
from ..core.support.numbers import is_lazy, is_number
from ..core.support.seam import interceptable, tracers
from ..core.value import Value
from ..data.tables import is_pandas
from .masks import Mask, asked, numpy_bool, truths, unasked
from .names import BITWISE, COMPARISONS, NUMBERS, OF_MANY, TESTS, is_true
from .products import PRODUCTS, matmul
from .value_array import (
    ValueArray,
    along,
    as_index,
    bare,
    check_destination,
    delivered,
    holds_operands,
    is_float_type,
    items_of,
    wrapped,
)
from .wholes import are_whole, cast, counted, result_type

Options = dict[str, Any]


def call(ufunc: numpy.ufunc, method: str, inputs: Sequence[Any], options: Options) -> Any:
    """What `__array_ufunc__` gives."""
    name = _name_of(ufunc)
    is_plain_call = method == "__call__" and not options
    if is_plain_call and tracers and (lazy := with_lazy_data(inputs)):
        return ufunc(*lazy)
    if is_plain_call and name in NUMBERS and ufunc.nout == 1:
        if Value in map(type, inputs) and (numbers := _single_numbers(inputs)):
            return NUMBERS[name](*numbers)  # as in `data[i] * x`
        if ValueArray in map(type, inputs) and all(map(_is_usual, inputs)):
            return _loop(_looped(NUMBERS[name], ufunc.nin, 1), *map(bare, inputs)).view(ValueArray)
    if method == "reduce" and name in OF_MANY and _is_usual(inputs[0]) and not options.get("dtype"):
        return _compute(ufunc, name, method, inputs, options)
    is_arithmetic = (name in NUMBERS or name in PRODUCTS) and method not in ("at", "reduceat")
    if not (is_arithmetic and ufunc.nout == 1 and are_whole(inputs)):
        return _call(ufunc, name, method, inputs, options)
    kind = float if options.get("dtype") else result_type(getattr(ufunc, method), inputs)
    result = _call(ufunc, name, method, list(map(counted, inputs)), dict(options))
    if name == "power":  # which is an int by itself, unless the exponent is negative
        return result
    return (
        delivered(cast(result, kind), *outs) if (outs := options.get("out")) else cast(result, kind)
    )


@interceptable
def with_lazy_data(inputs: Sequence[Any]) -> Sequence[Any]:
    """The inputs with each long array of data as a `LazyArray`, if the compiler wants that."""
    return ()


def _is_usual(x: Any) -> bool:
    """Whether this is a number, a `Value` or an array of those, which need no further look."""
    if (kind := type(x)) is ValueArray:
        return bool(x.ndim and x.size) and type(x.item(0)) is Value
    return kind in (float, int, Value) or (kind is numpy.ndarray and x.dtype.char == "d")


def _call(
    ufunc: numpy.ufunc, name: str, method: str, inputs: Sequence[Any], options: Options
) -> Any:
    if name in PRODUCTS:
        return matmul(name, *map(unasked, inputs), **options)
    f = NUMBERS.get(name) or TESTS.get(name)
    is_simple = method == "__call__" and not options and name not in BITWISE
    if f and is_simple and (numbers := _single_numbers(inputs)):  # as in `data[i] * x`
        result = f(*numbers)
        # Only a comparison keeps its nodes. Other tests give NumPy's bool, which has ~ and .all().
        return numpy_bool(result) if name in TESTS and name not in COMPARISONS else result
    if any(map(is_lazy, inputs)) and not any(isinstance(x, Mask) for x in inputs):
        return NotImplemented  # NumPy then asks that array
    arrays = (inputs[0], *inputs[2:]) if method in ("at", "reduceat") else inputs
    is_test = name in TESTS and (name not in BITWISE or all(map(_is_truth, arrays)))
    if not any(map(_has_objects, arrays)) and not (is_test and method == "__call__"):
        return _run(ufunc, method, list(map(asked, inputs)), options)  # no value is involved
    if is_test:
        return _test(ufunc, TESTS[name], method, inputs, options)
    dtype = options.pop("dtype", None)
    if dtype is not None and not is_float_type(dtype) and numpy.dtype(dtype) != object:
        raise TypeError(f"np.{name} of Values gives Values, not {numpy.dtype(dtype)}.")
    if name in NUMBERS:
        try:
            return _compute(ufunc, name, method, inputs, options)
        except TypeError as error:  # perhaps SciPy is calling, with numbers of its own making
            advise(error, callers())
            raise
    if name in BITWISE or all(set(types) <= set("O->") for types in ufunc.types):
        return _run(ufunc, method, inputs, options)  # whole numbers, or made by np.frompyfunc
    raise unsupported(f"The ufunc {ufunc.__name__}")


def mapped(f: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """`f` of each item. On plain numbers alone, the result is an array of floats."""
    result = _run(numpy.frompyfunc(f, len(inputs), 1), "__call__", inputs, {})
    plain = not any(_has_objects(x) and not isinstance(x, Mask) for x in inputs) and hasattr(
        result, "astype"
    )
    return result.astype(float) if plain and not holds_operands(result) else result


def _single_numbers(inputs: Sequence[Any]) -> list[Any]:
    """The inputs as floats and operands, or nothing if one of them is an array."""
    numbers: list[Any] = []
    for x in inputs:
        if isinstance(x, Operand) or type(x) is int:
            numbers.append(x)
        elif is_number(x):
            numbers.append(float(x))
        else:
            return []
    return numbers


def _compute(
    ufunc: numpy.ufunc, name: str, method: str, inputs: Sequence[Any], options: Options
) -> Any:
    outs = options.get("out", ())
    for out in inputs[:1] if method == "at" else outs:
        if out is not None:
            check_destination(out)
    if method == "reduce":
        items, is_partial = items_of(inputs[0]), options.get("where", True) is not True
        if name in OF_MANY and items.size and not is_partial:
            start = _single_numbers([options["initial"]]) if "initial" in options else ()
            axis, keepdims = options.get("axis", 0), options.get("keepdims", False)
            result = along(lambda row: OF_MANY[name](*start, *row), items, axis, keepdims)
            return delivered(result, *outs)
        if ufunc.identity is not None and (is_partial or not items.size):
            options.setdefault("initial", float(ufunc.identity))
    return _run(_looped(NUMBERS[name], ufunc.nin, ufunc.nout), method, inputs, options)


def _test(ufunc: numpy.ufunc, f: Rule, method: str, inputs: Sequence[Any], options: Options) -> Any:
    if method not in ("__call__", "outer"):  # as for `any` and `all`
        first = numpy.asarray(mapped(is_true, inputs[:1]), bool)
        return _run(ufunc, method, [first, *inputs[1:]], options)
    result = _run(_looped(f, ufunc.nin, 1), method, inputs, {})
    if isinstance(result, numpy.ndarray):
        result = truths(bare(result))
    elif isinstance(result, Operand):
        result = numpy_bool(result)
    elif hasattr(result, "astype"):  # a series or a frame
        result = result.astype(bool)
    if "out" not in options:
        return result
    (out,), where = options["out"], options.get("where", True)
    if isinstance(out, Mask) and where is True:
        out[...] = result
    else:
        numpy.copyto(bare(asked(out)), numpy.asarray(result), where=asked(where))
    return out


def _run(ufunc: Any, method: str, inputs: Sequence[Any], options: Options) -> Any:
    """Let NumPy run a ufunc."""
    arrays = [x.items if isinstance(x, Mask) else bare(x) for x in inputs]
    if method in ("at", "reduceat"):
        arrays[1] = as_index(asked(inputs[1]))
    if outs := options.get("out", ()):
        options["out"] = tuple(bare(asked(out)) for out in outs)
    if options.get("where", True) is not True:
        options["where"] = numpy.asarray(options["where"], bool)
    result = _loop(getattr(ufunc, method), *arrays, **options)
    if is_pandas(result) and result.ndim == 1 and result.dtype == object:
        return type(result)(wrapped(result.to_numpy()), result.index, name=result.name)
    return outs[0] if len(outs) == 1 else wrapped(result)


def _loop(run: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """Values raise errors of their own, so NumPy's warnings are off."""
    try:
        with numpy.errstate(all="ignore"):
            return run(*arrays, **options)
    except (ValueError, ZeroDivisionError) as error:
        if GUARD in str(error):
            error.args = (str(error).replace(GUARD, GUARD_ARRAY),)
        raise


@cache
def _name_of(ufunc: numpy.ufunc) -> str:
    """The name, if it is NumPy's or SciPy's. Someone's own ufunc may be called anything."""
    homes = numpy, sys.modules.get("scipy.special")
    return ufunc.__name__ * any(getattr(home, ufunc.__name__, None) is ufunc for home in homes)


@cache
def _looped(f: Rule, inputs: int, outputs: int) -> Any:
    return numpy.frompyfunc(f, inputs, outputs, identity=None)


def _is_truth(x: Any) -> bool:
    return isinstance(x, Mask) or all(
        isinstance(y, bool | numpy.bool_) for y in numpy.ravel(bare(x))
    )


def _has_objects(x: Any) -> bool:
    if isinstance(x := unasked(x), numpy.ndarray):
        return bool(x.dtype.hasobject)
    return isinstance(x, Operand) or numpy.asarray(bare(x)).dtype.hasobject
