"""Whether a traced function gives what plain Python gives, allowing for rounding."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..core.operations.operation import Operand
from ..core.value import Value, number_of
from ..data.nests import Nest, Part, build, flatten, items_of, map_parts
from ..data.tables import Array, is_pandas, kinds_of
from .progress import Output
from .trace.arguments import Arguments, Call, Trace, Traced, is_opaque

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


def nearby(call: Call, *distances: float) -> Iterator[Call]:
    """Yield calls with the same structure, whose floats have moved by about these factors."""
    for distance in distances:
        low, high = sorted((distance / 2, distance))
        other = moved(call, low, high, 0, is_nearby=True)
        if other.arguments.shape == call.arguments.shape:
            yield other


def moved(call: Call, low: float, high: float, seed: int, is_nearby: bool = False) -> Call:
    """Return the call with each float scaled by 1 + a random amount. A nearby point moves 0 too."""

    def move(nest: Nest) -> Nest:
        uniform = np.random.default_rng(seed).uniform

        def floats(x: Array) -> Array:
            amounts = uniform(low, high, x.shape)
            with np.errstate(all="ignore"):
                return (x + amounts * (np.where(x == 0, 1, x) if is_nearby else x)).astype(x.dtype)

        return map_parts(lambda x: _moved_part(x, floats, is_nearby), nest)

    arguments = Arguments(move(call.arguments.nest), with_nodes=True)
    return replace(call, arguments=arguments, own=lambda: move(call.own()), output=Output())


def _moved_part(x: Part, floats: Callable[[Array], Array], is_nearby: bool) -> Part:
    if type(x) is float or isinstance(x, np.floating):
        return type(x)(floats(np.asarray(x)))
    if isinstance(x, Operand):
        return Value(float(floats(np.asarray(number_of(x)))))
    if type(x) is np.ndarray and x.dtype.kind == "f" and x.ndim:
        return x if is_nearby and x.size > MOST_NUDGED else floats(x)
    if kinds_of(x) == {"f"} if is_pandas(x) else isinstance(x, np.ndarray) and x.dtype == object:
        leaves, shape = flatten(x, keep_whole=True)
        return build(shape, [_moved_part(leaf, floats, is_nearby) for leaf in leaves])
    return x


def narrowest(*arrays: object) -> type[np.floating[Any]]:
    """Return the least precise type of float among these arrays and parts' `settings`."""
    dtypes = (x[1] if type(x) is tuple else getattr(x, "dtype", x) for x in arrays)
    floats = [x for x in dtypes if isinstance(x, np.dtype) and x.kind == "f"]
    return min([np.dtype(float), *floats], key=attrgetter("itemsize")).type
