"""Finding where whole-array code made a NaN, without running it again in Python.

The search goes backwards from a result, along operands that are not finite. At an array it asks
compiled code for the first index that stored such a number, and goes on with that index alone.
"""

import math
from collections.abc import Iterable

from ...core.operations.operation import BUILT_IN
from ...core.support.errors import UndefinedGradient, located
from ..ir.builder import INDEXED, ONE, ZERO
from ..ir.program import Ref
from .stored import Place, pack
from .tracers import Recorder

_BY_INSTRUCTION = {op.machine: op for op in reversed(BUILT_IN.values()) if op.machine}
_WAY_OUT = 'To get NaN in place of this error, pass on_error="nan".'


def raise_for_nan(recorder: Recorder, results: Iterable[Ref], is_derivative: bool) -> None:
    """If one of these is NaN because of one item of an array, raise the error, with its row."""
    samples, code = recorder.samples, recorder.builder.code
    ref = next((x for x in results if math.isnan(samples(x))), None)
    index, line = list[int](), ""
    while ref is not None:
        kind, operands, detail = code[ref]
        line, origin = recorder.lines.get(ref, line), ref
        if kind in ("load", "item"):
            steps = zip(operands[1:], detail.strides if detail else (1,), strict=True)
            place = sum(int(samples(x)) * step for x, step in steps) + (
                detail.offset if detail else 0
            )
            ref, found = _stored_at(recorder, operands[0], place)
            index = found or index
        else:
            chosen = (
                operands[1 if samples(operands[0]) else 2 :][:1] if kind == "where" else operands
            )
            ref = _worst(recorder, chosen)
        if kind == "result" or (ref is None and operands and code[operands[0]][0] == "result"):
            return  # inside a scan or a vsum, which name their own steps and rows
    if not index:
        return
    kind, operands, _ = code[origin]
    where = f"Row {index[0]}" if len(index) == 1 else f"Item {index}"
    with located(f"{where}, at {line}" if line else where):
        if origin in recorder.failures and kind in _BY_INSTRUCTION:
            _BY_INSTRUCTION[kind](*map(samples, operands))  # which raises Python's own error
        if is_derivative and kind in ("load", "item"):
            raise UndefinedGradient(
                f"The data holds {samples(origin)}, so the gradient is undefined. Drop such rows, "
                f"or replace their numbers before the call. {_WAY_OUT}"
            )
        if is_derivative:
            raise UndefinedGradient(
                f"A value or a local derivative is {samples(origin)} here, so the gradient is "
                f"undefined. Keep the input away from that point, as with np.where. {_WAY_OUT}"
            )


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
                builder.add("ne", value, value)
                if wants_nan
                else builder.negate(builder.is_finite(value))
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
