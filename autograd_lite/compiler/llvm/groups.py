"""A group as a loop, whose table says where each vector of results and of operands lies."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ..ir.program import Ref
from ..runtime.memory import Array
from . import instructions, kernels, machine, vector_math
from .layout import Layout
from .writer import Function, Register, Unit

# How the numbers of a vector lie in memory.
NEIGHBOURS, SAME, SCATTERED = "neighbours", "same", "scattered"


def plan(layout: Layout, ref: Ref, results: int) -> Callable[[Function], None]:
    """Find the operands of the group at `ref`, and return the function that writes its code."""
    _, operands, (kind, count) = layout.code[ref]
    sides = np.reshape(operands, (count, 2 if kind == "dot" else len(operands) // count, -1))
    places, in_pool = [], []
    for side in sides.transpose(1, 2, 0):
        refs = side.ravel().tolist()
        in_pool.append(all(map(layout.is_constant, refs)))
        found = [layout.address(x) if in_pool[-1] else layout.slotted(x, ref) for x in refs]
        places.append(np.reshape(found, side.shape))

    def write(f: Function) -> None:
        work, shared = f.arguments
        bases = [shared if is_shared else work for is_shared in in_pool]
        _write(layout.unit, kind, work.at(results), bases, np.array(places))

    return write


def _write(unit: Unit, kind: str, out: Register, bases: Sequence[Register], places: Array) -> None:
    """`places[operand, term, i]` is where result i finds that operand, counted from its base.

    Only a dot has more than one term.
    """
    _, terms, count = places.shape
    # For a long instruction, two vectors side by side hide each other's latency.
    is_long = kind == "dot" or instructions.is_call(kind)
    width = min(machine.HOST.lanes * (1 + is_long), 1 << count.bit_length() - 1)
    if kind in vector_math.ONLY_ON_VECTORS:  # equal numbers must give equal bits
        width = 1
    lanes = min(width, machine.HOST.lanes)
    starts = np.minimum(np.arange(0, count, width), count - width)  # the last may overlap
    vectors = places[:, :, starts[:, None] + np.arange(width)].transpose(0, 2, 1, 3)
    spacings, columns = zip(*(_described(side, lanes) for side in vectors), strict=True)
    rows = np.concatenate(columns, axis=2).reshape(len(starts), -1)
    table = unit.asset(out.f, np.column_stack([starts, rows]).astype(np.int32))
    loop = partial(_loop, unit, kind, spacings, width, lanes)
    sizes = map(out.f.index, (len(starts), terms))
    unit.call(("group", kind, spacings, width), loop, out, table, *sizes, *bases)


def _described(places: Array, lanes: int) -> tuple[str, Array]:
    """Return the spacing that all these vectors have, and the places that locate them."""
    steps = np.diff(places.reshape(-1, lanes))
    for spacing, step in ((NEIGHBOURS, 1), (SAME, 0)):
        if (steps == step).all():
            return spacing, places[:, :, ::lanes]
    return SCATTERED, places


def _loop(
    unit: Unit,
    kind: str,
    spacings: Sequence[str],
    width: int,
    lanes: int,
    out: Register,
    table: Register,
    vectors: Register,
    terms: Register,
    *bases: Register,
) -> None:
    f = out.f
    sizes = [width if spacing == SCATTERED else width // lanes for spacing in spacings]

    def operands(entry: Register) -> list[Register]:
        places = iter([table.load_int32(entry + i) for i in range(sum(sizes))])
        return [
            kernels.joined([_vector(base, spacing, places, lanes) for _ in range(width // lanes)])
            for base, spacing in zip(bases, spacings, strict=True)
        ]

    with f.loop(vectors) as vector:
        row = vector.index * (terms * sum(sizes) + 1)
        if kind == "dot":  # added in order, as the written-out sum is
            with f.loop(terms, [f.constant(-0.0, lanes=width)]) as term:
                a, b = operands(row + term.index * sum(sizes) + 1)
                term.values = [term.values[0] + a * b]
            result = term.values[0]
        else:
            result = instructions.write(kind, operands(row + 1), unit)
        out.store(table.load_int32(row), instructions.number(result))


def _vector(base: Register, spacing: str, places: Iterator[Register], lanes: int) -> Register:
    if spacing == NEIGHBOURS:
        return base.load(next(places), lanes)
    vector = base.load(next(places)).spread(lanes)
    for lane in range(1, lanes if spacing == SCATTERED else 1):
        vector = vector.with_lane(lane, base.load(next(places)))
    return vector
