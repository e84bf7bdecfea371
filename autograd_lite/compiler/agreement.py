"""Whether a traced function gives what plain Python gives, allowing for rounding."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import numpy as np

from ..core.operations.operation import Operand
from ..core.value import Value, number_of
from ..data.nests import Nest, Part, Shape, build, container, flatten, items_of, map_parts, split
from ..data.tables import Array, is_pandas, kinds_of
from .progress import Output
from .trace.arguments import Arguments, Call, Trace, Traced, is_opaque
from .trace.tracers import EXACT

Move = Callable[[Array], Array]
MOST_TRIED = 4  # arguments that get a point of their own
MOST_NUDGED = 2**20  # items; a larger array is data, and is not copied for a nearby point
ROUNDINGS = 4  # perturbed runs that estimate how much rounding can change a result


class Contents(NamedTuple):
    """A result as its structure, and all its numbers in one array."""

    structure: list[object]
    numbers: Array


def contents(result: Nest) -> Contents:
    structure: list[object] = []

    def visit(x: Nest) -> Iterator[Array]:
        if (items := items_of(x)) is not None:
            structure.append(list(x) if isinstance(x, dict) else len(x))
            for item in items:
                yield from visit(item)
        elif is_opaque(x):
            structure.append(x if isinstance(x, str) else type(x))
        elif type(x) is np.ndarray and x.dtype.kind in "biuf":
            structure.append(x.shape)
            yield x.ravel()
        else:
            leaves, shape = flatten(x, "The function's result")
            structure.append(shape.keys)
            yield np.array(list(map(number_of, leaves)), float)

    return Contents(structure, np.concatenate([np.empty(0), *visit(result)], dtype=float))


def agrees(trace: Trace, traced: Traced, call: Call, expected: Nest, epsilon: float) -> bool:
    """Compare the traced value for this call with Python's. `epsilon` is Python's precision.

    Where terms cancel or a loop is chaotic, rounding alone may change every digit. So a difference
    passes if perturbing the last bits of the arguments changes the traced value about as much.
    """

    def evaluate(call: Call) -> Contents:
        trace.go_to(call)
        return contents(trace.concrete(traced.value, *traced.conditions))

    (structure, wanted), (own, found) = contents(expected), evaluate(call)
    if own != structure:
        return False
    if trace.recorder.samples(traced.path.domain_error):
        return bool(np.isnan(wanted).any())
    with np.errstate(all="ignore"):
        slack = epsilon**0.75 * abs(wanted[np.isfinite(wanted)]).max(initial=0)
        differs = ~np.isclose(found, wanted, epsilon**0.6, slack, equal_nan=True)
        for seed in range(ROUNDINGS):
            if differs.any():
                other = evaluate(moved(call, -16 * epsilon, 16 * epsilon, seed)).numbers
                noise = np.nan_to_num(abs(other - found), nan=0, posinf=0)
                differs &= ~(abs(found - wanted) <= 64 * noise)
    return not differs.any()


# ---- Other points at which to compare


def nearby(call: Call, *distances: float, with_integers: bool = False) -> Iterator[Call]:
    """Yield calls whose floats have moved by about these factors."""
    for distance in distances:
        low, high = sorted((distance / 2, distance))
        other = moved(call, low, high, 0, is_nearby=True)
        yield _changed(other, _stepped, "biu") if with_integers else other


def with_one_integer_moved(call: Call, count: int) -> Iterator[Call]:
    """Yield a call for each of the first parts that hold integers, as others may be sizes."""

    def move(chosen: int, places: Iterator[int], x: Array) -> Array:
        return _stepped(x) if next(places) == chosen else x

    for chosen in range(min(count, MOST_TRIED)):
        yield _changed(call, partial(move, chosen, itertools.count()), "biu")


def _stepped(x: Array) -> Array:
    return x if _is_data(x) else x.astype(np.int64) + 3


def _is_data(x: Array) -> bool:
    return x.size > MOST_NUDGED and bool(x.any())


def at_extremes(call: Call, limits: range, seed: int, with_wide: bool) -> Call:
    """Return the call with its integers at the ends of a range, or all over it.

    Seeds 0 to 3 give the low end, the high one, and both in turns. Only `with_wide` do Python's
    ints and int64 take part.
    """
    generator, place = np.random.default_rng(seed), seed

    def move(x: Array) -> Array:
        nonlocal place
        if x.dtype == np.int64 and not with_wide:
            return x
        own = limits if x.dtype == np.int64 else narrowest(x)[1] or limits
        least, most = own.start, min(own.stop - 1, 2**32)
        if seed > 3:
            return generator.integers(least, most, x.shape, endpoint=True)
        place += 1
        turns = np.arange(place, place + x.size).reshape(x.shape) if seed > 1 else seed
        return np.where(np.broadcast_to(turns, x.shape) % 2, most, least)

    return _changed(call, move, "iu")


def moved(call: Call, low: float, high: float, seed: int, is_nearby: bool = False) -> Call:
    """Return the call with each float scaled by 1 + a random amount. A nearby point moves 0 too."""
    uniform = np.random.default_rng(seed).uniform

    def move(x: Array) -> Array:
        if is_nearby and _is_data(x):
            return x
        return x + uniform(low, high, x.shape) * (np.where(x == 0, 1, x) if is_nearby else x)

    return _changed(call, move, "f")


def _changed(call: Call, move: Move, kinds: str) -> Call:
    """Return the call with `move` applied to its numbers and arrays of these kinds of dtype."""

    def part(x: Part) -> Part:
        if isinstance(x, Operand):
            return Value(part(float(number_of(x)))) if "f" in kinds else x
        is_plain = type(x) in (float, int, np.ndarray) or isinstance(x, np.number)
        if is_plain and (array := np.asarray(x)).dtype.kind in kinds:
            new = np.asarray(move(array)).astype(array.dtype, copy=False)
            return new if type(x) is np.ndarray else type(x)(new)
        holds_objects = isinstance(x, np.ndarray) and x.dtype == object
        if "f" in kinds and (kinds_of(x) == {"f"} if is_pandas(x) else holds_objects):
            leaves, shape = flatten(x, keep_whole=True)
            return build(shape, map(part, leaves))
        return x

    with np.errstate(all="ignore"):
        shared, own = map_parts(part, (call.arguments.nest, call.own()))
    return _with(replace(call, own=partial(map_parts, _copied, own)), shared)


def _copied(x: Part) -> Part:
    return x.copy() if type(x) is np.ndarray else x


def _with(call: Call, shared: Nest) -> Call:
    return replace(call, arguments=Arguments(shared, with_nodes=True), output=Output())


def aliased(call: Call, outside: Iterable[Nest]) -> Iterator[Call]:
    """Yield calls in which one array, frame, list or dict stands for all arguments like it."""

    def swapped(x: Nest, new: Nest) -> Nest:
        if type(x) is type(new) and len(x) == len(new) and shape_of(x) == shape_of(new):
            return new
        if type(x) in (tuple, list, dict):
            items = [swapped(item, new) for item in items_of(x) or ()]
            if any(map(is_not, items, items_of(x) or ())):
                return container(Shape.of(x, ()), items)
        return x

    shape_of, nest = partial(split, parts=[], with_operands=True), call.arguments.nest
    things = (*nest, *call.arguments.parts, *outside)
    sized = (x for x in things if type(x) in (np.ndarray, list, dict) or is_pandas(x))
    distinct = {id(x): x for x in sized if np.iterable(x)}
    others = (other for x in distinct.values() if (other := swapped(nest, x)) is not nest)
    return (_with(call, other) for other in itertools.islice(others, MOST_TRIED))


def in_other_layouts(call: Call) -> Iterator[Call]:
    """Yield a nearby call with its arrays in C's order, and in Fortran's."""
    for other in nearby(call, 0.05):
        for order in "C", "F":
            yield _changed(other, partial(np.array, order=order), "biuf")


def narrowest(*arrays: object) -> tuple[type[np.floating[Any]], range | None]:
    """Look at the dtypes of these arrays and parts' `settings`.

    Return the least precise type of float, and the range that fits all types of integer, if one
    of those can overflow before a float is inexact.
    """
    found = (x[1] if type(x) is tuple else getattr(x, "dtype", x) for x in arrays)
    dtypes = {x for x in found if isinstance(x, np.dtype)}
    floats = min(
        [np.dtype(float), *(x for x in dtypes if x.kind == "f")], key=attrgetter("itemsize")
    )
    limits = [np.iinfo(x) for x in dtypes if x.kind in "iu" and x != np.int64]
    if not limits:
        return floats.type, None
    return floats.type, range(max(x.min for x in limits), min(EXACT, *(x.max + 1 for x in limits)))
