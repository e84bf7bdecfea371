"""Finding where whole-array code made a NaN, without running it again in Python.

The search goes backwards from a result, along operands that are not finite. At an array it asks
compiled code for the first index that stored such a number, and goes on with that index alone.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core.support.errors import UndefinedGradient, located
from ...data.nests import Nest, Part, map_parts
from ..ir.builder import INDEXED, ONE, ZERO
from ..ir.program import Ref
from .arguments import InMemory, operands_in
from .samples import OPERATIONS
from .stored import Place, pack
from .tracers import Recorder

_WAY_OUT = 'To get NaN in place of this error, pass on_error="nan".'


def raise_for_nan(recorder: Recorder, value: Nest, result: Nest) -> None:
    """If an item of an array has made a NaN, raise the error that Python would, with its row.

    `value` is the function's own, and `result` that of the call, which may hold derivatives.
    """
    samples, code = recorder.samples, recorder.builder.code
    values = _nans(recorder, value)
    if values and (found := _origin(recorder, values[0])) and found.ref in recorder.failures:
        kind, operands, _ = code[found.ref]
        with located(found.place):
            if kind in OPERATIONS:  # computing it again raises Python's own error
                OPERATIONS[kind](*map(samples, operands))
            raise ValueError(f"A power of this number is undefined or too large. {_WAY_OUT}")
    derivatives = [ref for ref in _nans(recorder, result) if ref not in values]
    if derivatives and (found := _origin(recorder, derivatives[0])):
        what = "the data is" if code[found.ref][0] in ("load", "item") else "a value is"
        what = f"the local derivative of {found.operation} is" if found.operation else what
        with located(found.place):
            raise UndefinedGradient(
                f"The gradient is undefined, since {what} {samples(found.ref)} there. Drop that "
                f"row, or keep its input away from that point, as with np.where. {_WAY_OUT}"
            )


def _nans(recorder: Recorder, nest: Nest) -> list[Ref]:
    """Return the numbers of a traced nest that are NaN, and the first NaN of each array."""
    builder, parts, refs = recorder.builder, list[Part](), list[Ref]()
    map_parts(parts.append, nest)
    for x in parts:
        if isinstance(x, InMemory):
            first = np.isnan(recorder.samples.array(x.ref, math.prod(x.shape))).argmax()
            refs.append(builder.add("load", x.ref, builder.constant(float(first))))
    refs += map(recorder.ref, operands_in(parts))
    return [ref for ref in refs if math.isnan(recorder.samples(ref))]


class _Origin(NamedTuple):
    ref: Ref  # the first instruction that is not finite
    place: str
    operation: str  # whose local derivative it is a part of, if any


def _origin(recorder: Recorder, start: Ref) -> _Origin | None:
    """Follow a NaN back. Return None unless it began at some index of an array."""
    samples, code = recorder.samples, recorder.builder.code
    index, line, operation = list[int](), "", ""
    following: Ref | None = start
    while following is not None:
        kind, operands, detail = code[ref := following]
        if kind == "result":
            return None  # a scan and a vsum name their own steps and rows
        line, operation = recorder.sites.get(ref, (line, ""))
        if kind in ("load", "item") and code[operands[0]][0] != "result":
            offset, strides = detail or (0, (1,))
            steps = zip(operands[1:], strides, strict=True)
            place = offset + sum(int(samples(x)) * stride for x, stride in steps)
            following, found = _stored_at(recorder, operands[0], place)
            index = found or index
        elif kind in ("load", "item"):
            return None
        elif kind == "where":
            following = operands[1 if samples(operands[0]) else 2]
        else:
            following = _worst(recorder, operands)
    where = f"Row {index[0]}" if len(index) == 1 else f"Item {index}"
    return _Origin(ref, f"{where}, at {line}" if line else where, operation) if index else None


def _worst(recorder: Recorder, refs: Iterable[Ref]) -> Ref | None:
    """Return one of these that is NaN, or else one that is infinite."""
    bad = [x for x in refs if not math.isfinite(recorder.samples(x))]
    return min(bad, key=lambda x: math.isinf(recorder.samples(x)), default=None)


def _stored_at(recorder: Recorder, array: Ref, place: int) -> tuple[Ref | None, list[int]]:
    """Return what put a number that is not finite at this place, and the index of its loops."""
    builder, samples = recorder.builder, recorder.samples
    kind, operands, detail = builder.code[array]
    if kind == "pack":
        return operands[detail.places.index(place)], []
    if kind == "cumsum":
        first = place - place // detail.after % detail.length * detail.after
        places = range(first, detail.size, detail.after)[: detail.length]
        places = places[::-1] if detail.reverse else places
        sums = samples.array(array, detail.size)[places]
        first = (
            (sums != sums).argmax() if math.isnan(sums[-1]) else (abs(sums) == math.inf).argmax()
        )
        return _stored_at(recorder, operands[0], places[first])
    for wants_nan in (True, False) if kind == "array" else ():
        for _, (value, *indices), (offset, strides) in map(builder.code.__getitem__, operands):
            axes = [x for x in indices if builder.code[x][0] == "axis"]
            lengths = [builder.code[x][2].length for x in axes]
            is_bad = (
                builder.is_nan(value) if wants_nan else builder.negate(builder.is_finite(value))
            )
            is_here = builder.add("eq", _linear(recorder, offset - place, indices, strides), ZERO)
            # The largest countdown belongs to the first index.
            steps = [-math.prod(lengths[k + 1 :]) for k in range(len(axes))]
            countdown = _linear(recorder, math.prod(lengths), axes, steps)
            hit = recorder.number(builder.times(builder.both(is_bad, is_here), countdown))
            largest = pack(
                recorder, [(Place(0, tuple(axes), (0,) * len(axes)), hit)], 1, mode="max"
            )
            if left := int(samples(recorder.ref(largest.at(0)))):
                index = [
                    (math.prod(lengths) - left) // -s % n
                    for s, n in zip(steps, lengths, strict=True)
                ]
                samples.assign(dict(zip(axes, index, strict=True)), INDEXED)
                return value, index
    return None, []


def _linear(recorder: Recorder, offset: int, refs: Iterable[Ref], factors: Iterable[int]) -> Ref:
    builder = recorder.builder
    terms = zip((ONE, *refs), (offset, *factors), strict=True)
    return builder.sum(builder.times(x, builder.constant(float(factor))) for x, factor in terms)
