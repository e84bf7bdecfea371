"""Running a ufunc on values. We supply the function of one item, and NumPy runs the loop."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache

import numpy

from ..core.operations.operation import Operand, Operation, Rule
from ..core.support import deferred
from ..core.support.boundary import advise, callers, note_doubt, unsupported
from ..core.support.errors import GUARD, GUARD_ARRAY
from ..core.support.numbers import for_each_item, is_lazy, is_number
from ..core.support.seam import interceptable, tracers
from ..core.value import Value
from ..data.tables import is_pandas
from .floats import as_floats, on_floats
from .linalg import PRODUCTS, matmul
from .lowering import call_ufunc
from .ufunc_rules import ARITHMETIC, BITWISE, COMPARISONS, PREDICATES, REDUCTIONS, is_true
from .value_array import (
    MOST_NODES,
    ArrayLike,
    Item,
    Mask,
    Option,
    ValueArray,
    are_traced_integers,
    as_index,
    as_mask,
    bare,
    cast,
    check_destination,
    check_size,
    concrete,
    delivered,
    holds_operands,
    is_float_type,
    numpy_bool,
    object_array,
    objects,
    reduce_along,
    result_type,
    symbolic,
    wrapped,
)

Inputs = Sequence[ArrayLike]
Options = dict[str, Option]


def call(ufunc: numpy.ufunc, method: str, inputs: Inputs, options: Options) -> ArrayLike:
    """Answer `__array_ufunc__`. As in NumPy, leaving a domain gives inf or NaN."""
    if tracers and any(map(is_lazy, (*inputs, *options.get("out", ())))):
        return call_ufunc(ufunc, method, inputs, options)
    name = _name_of(ufunc)
    with deferred.errors():
        if method == "__call__" and not options:
            result = _usual_call(ufunc, name, inputs)
            if result is not None:
                return result
        is_arithmetic = name in ARITHMETIC or name in PRODUCTS
        is_typed = is_arithmetic and ufunc.nout == 1 and method not in ("at", "reduceat")
        if is_typed and are_traced_integers(inputs):
            return _on_integers(ufunc, name, method, inputs, options)
        return _any_call(ufunc, name, method, inputs, options)


def mapped(f: Callable[..., Item], inputs: Inputs) -> ArrayLike:
    """Apply `f` to each item, with broadcasting. Plain numbers alone give an array of floats."""
    if isinstance(f, Operation) and (result := on_floats(f, inputs)) is not None:
        return result
    if tracers and (lazy := with_lazy_data(inputs)):
        return for_each_item(f, lazy)
    is_plain = not any(_has_objects(x) and not isinstance(x, Mask) for x in inputs)
    if not is_plain:
        _check_broadcast(inputs)
    try:
        result = _run(numpy.frompyfunc(f, len(inputs), 1), "__call__", inputs, {})
    except (ValueError, ZeroDivisionError) as error:
        if GUARD in str(error):
            error.args = (str(error).replace(GUARD, GUARD_ARRAY),)
        raise
    is_plain = is_plain and hasattr(result, "astype") and not holds_operands(result)
    return result.astype(float) if is_plain else result


@interceptable
def with_lazy_data(inputs: Inputs) -> Inputs:
    """Return the inputs with each long array of data as a lazy array, if the compiler wants."""
    return ()


def _usual_call(ufunc: numpy.ufunc, name: str, inputs: Inputs) -> ArrayLike | None:
    """Answer the commonest calls quickly, and return None for the others."""
    if tracers and (lazy := with_lazy_data(inputs)):
        return ufunc(*lazy)
    rule = ARITHMETIC.get(name) if ufunc.nout == 1 else None
    if rule and Value in map(type, inputs) and (numbers := _single_numbers(inputs)):
        return rule(*numbers)  # as in `data[i] * x`
    if all(map(_is_usual, inputs)):
        if name == "matmul":
            return matmul(name, *inputs)
        if rule and ValueArray in map(type, inputs):
            _check_broadcast(inputs)
            with numpy.errstate(all="ignore"):
                return _looped(rule, ufunc.nin, 1)(*map(bare, inputs)).view(ValueArray)
    elif name and ufunc.nout == 1 and (floats := as_floats(inputs)):  # a buffer with no values yet
        with numpy.errstate(all="ignore"):
            result = ufunc(*floats)
        if not result.ndim:
            return result.item()
        return result.astype(object).view(ValueArray) if result.dtype.kind == "f" else result
    return None


def _is_usual(x: ArrayLike) -> bool:
    """Whether this is a number, a `Value`, an array of floats or an array of `Value`s."""
    if (kind := type(x)) is ValueArray:
        return bool(x.ndim and x.size) and type(x.item(0)) is Value
    return kind in (float, int, Value) or (kind is numpy.ndarray and x.dtype.char == "d")


def _on_integers(
    ufunc: numpy.ufunc, name: str, method: str, inputs: Inputs, options: Options
) -> ArrayLike:
    """Compute on traced ints and bools, and give the result the type that NumPy would."""
    kind = float if options.get("dtype") else result_type(getattr(ufunc, method), inputs)
    arrays = (numpy.asarray(bare(symbolic(x))) for x in inputs)
    ints = [wrapped(objects([0 + y for y in x.ravel().tolist()], x.shape)[()]) for x in arrays]
    result = _any_call(ufunc, name, method, ints, dict(options))
    if name == "power":  # which gives an int by itself, unless the exponent is negative
        return result
    return delivered(cast(result, kind), *options.get("out", ()))


def _any_call(
    ufunc: numpy.ufunc, name: str, method: str, inputs: Inputs, options: Options
) -> ArrayLike:
    if name in PRODUCTS:
        return matmul(name, *map(symbolic, inputs), **options)
    rule = ARITHMETIC.get(name) or PREDICATES.get(name)
    is_simple = method == "__call__" and not options and name not in BITWISE
    if rule and is_simple and (numbers := _single_numbers(inputs)):
        result = rule(*numbers)
        # A comparison keeps its nodes. Other predicates give NumPy's bool, which has ~ and .all().
        return numpy_bool(result) if name in PREDICATES and name not in COMPARISONS else result
    arrays = (inputs[0], *inputs[2:]) if method in ("at", "reduceat") else inputs
    is_predicate = name in PREDICATES and (name not in BITWISE or all(map(_is_boolean, arrays)))
    if not any(map(_has_objects, arrays)) and not (is_predicate and method == "__call__"):
        return _run(ufunc, method, list(map(concrete, inputs)), options)  # no value is involved
    if method == "outer":
        check_size(math.prod(map(numpy.size, map(bare, inputs))))
    elif method == "__call__":
        _check_broadcast(inputs)
    if is_predicate:
        return _predicate(ufunc, PREDICATES[name], method, inputs, options)
    dtype = options.pop("dtype", None)
    if dtype is not None and not is_float_type(dtype) and numpy.dtype(dtype) != object:
        raise TypeError(f"np.{name} of Values gives Values, not {numpy.dtype(dtype)}.")
    if name in ARITHMETIC:
        try:
            return _arithmetic(ufunc, name, method, inputs, options)
        except TypeError as error:  # perhaps SciPy is calling, with numbers of its own making
            advise(error, callers())
            raise
    if name in BITWISE or all(set(types) <= set("O->") for types in ufunc.types):
        return _run(ufunc, method, inputs, options)  # on integers, or made by np.frompyfunc
    raise unsupported(f"The ufunc {ufunc.__name__}")


def _arithmetic(
    ufunc: numpy.ufunc, name: str, method: str, inputs: Inputs, options: Options
) -> ArrayLike:
    outs = options.get("out", ())
    for out in inputs[:1] if method == "at" else outs:
        if out is not None:
            check_destination(out)
    if method == "reduce":
        items, is_partial = object_array(inputs[0]), options.get("where", True) is not True
        if name in REDUCTIONS and items.size and not is_partial:
            start = _single_numbers([options["initial"]]) if "initial" in options else ()
            axis, keepdims = options.get("axis", 0), options.get("keepdims", False)
            result = reduce_along(lambda xs: REDUCTIONS[name](*start, *xs), items, axis, keepdims)
            return delivered(result, *outs)
        if ufunc.identity is not None and (is_partial or not items.size):
            options.setdefault("initial", float(ufunc.identity))
    return _run(_looped(ARITHMETIC[name], ufunc.nin, ufunc.nout), method, inputs, options)


def _predicate(
    ufunc: numpy.ufunc, rule: Rule, method: str, inputs: Inputs, options: Options
) -> ArrayLike:
    if method not in ("__call__", "outer"):  # as for `any` and `all`
        first = numpy.asarray(mapped(is_true, inputs[:1]), bool)
        return _run(ufunc, method, [first, *inputs[1:]], options)
    result = _run(_looped(rule, ufunc.nin, 1), method, inputs, {})
    if isinstance(result, numpy.ndarray):
        result = as_mask(bare(result))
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
        numpy.copyto(bare(concrete(out)), numpy.asarray(result), where=concrete(where))
    return out


def _run(ufunc: numpy.ufunc, method: str, inputs: Inputs, options: Options) -> ArrayLike:
    """Let NumPy run a ufunc on plain arrays, and wrap its result."""
    arrays = [x.items if isinstance(x, Mask) else bare(x) for x in inputs]
    if method in ("at", "reduceat"):
        arrays[1] = as_index(concrete(inputs[1]))
    if outs := options.get("out", ()):
        options["out"] = tuple(bare(concrete(out)) for out in outs)
    if options.get("where", True) is not True:
        options["where"] = numpy.asarray(options["where"], bool)
    with numpy.errstate(all="ignore"):  # values have errors of their own
        result = getattr(ufunc, method)(*arrays, **options)
    if is_pandas(result):
        note_doubt()
        if result.ndim == 1 and result.dtype == object:
            return type(result)(wrapped(result.to_numpy()), result.index, name=result.name)
    return outs[0] if len(outs) == 1 else wrapped(result)


def _check_broadcast(inputs: Inputs) -> None:
    most = 1
    for x in inputs:
        most *= len(x) if type(x) is list else getattr(x, "size", 1)
    if most > MOST_NODES:
        check_size(math.prod(numpy.broadcast_shapes(*(numpy.shape(bare(x)) for x in inputs))))


def _single_numbers(inputs: Inputs) -> list[Item]:
    """Return the inputs as floats and operands, or nothing if one of them is an array."""
    numbers: list[Item] = []
    for x in inputs:
        if isinstance(x, Operand) or type(x) is int:
            numbers.append(x)
        elif is_number(x):
            numbers.append(float(x))
        else:
            return []
    return numbers


@cache
def _name_of(ufunc: numpy.ufunc) -> str:
    """Return the name of NumPy's or SciPy's ufunc, and "" for any other, which may share one."""
    libraries = numpy, sys.modules.get("scipy.special")
    return ufunc.__name__ * any(getattr(x, ufunc.__name__, None) is ufunc for x in libraries)


@cache
def _looped(rule: Rule, inputs: int, outputs: int) -> numpy.ufunc:
    return numpy.frompyfunc(rule, inputs, outputs, identity=None)


def _is_boolean(x: ArrayLike) -> bool:
    return isinstance(x, Mask) or all(
        isinstance(y, bool | numpy.bool_) for y in numpy.ravel(bare(x))
    )


def _has_objects(x: ArrayLike) -> bool:
    if isinstance(x := symbolic(x), numpy.ndarray):
        return bool(x.dtype.hasobject)
    return isinstance(x, Operand) or numpy.asarray(bare(x)).dtype.hasobject
