"""A very long run of instructions as data, with a small interpreter for it.

Past some length, compiling takes minutes and gives code that no cache holds. A record of the tape
is an operation's number, the slot of its result and the slots of its operands.
"""

from collections.abc import Sequence

import numpy as np

from ..ir.program import Ref
from . import instructions
from .layout import Layout
from .writer import Function

_FOREVER = 2**62


def write(layout: Layout, f: Function, run: Sequence[Ref]) -> None:
    code, slots, tile = layout.code, layout.slots, layout.tile
    operations: dict[tuple[str, int], int] = {}  # by kind and the number of operands
    tape: list[int] = []

    def record(kind: str, result: int, *operands: int) -> None:
        tape.extend((operations.setdefault((kind, len(operands)), len(operations)), result))
        tape.extend(operands)

    fetched: dict[Ref, int] = {}  # from the constant pool

    def fetch(ref: Ref) -> int:
        if ref not in fetched:
            fetched[ref] = layout.allocate(1)
            record("constant", fetched[ref], layout.address(ref))
        return fetched[ref]

    for ref in run:
        kind, operands, _ = code[ref]
        places, result = [slots[x] if x in slots else fetch(x) for x in operands], layout.slot(ref)
        if kind == "dot":
            half = len(places) // 2
            record("mul", result, places[0], places[half])
            for a, b in zip(places[1:half], places[half + 1 :], strict=True):
                record("times_plus", result, a, b, result)
        else:
            record(
                "own" if kind == "load" and operands[0] in layout.wide else kind, result, *places
            )

    work, shared = f.arguments
    records = layout.unit.asset(f, np.array(tape, np.int32))
    with f.loop(_FOREVER, [f.index(0)]) as loop:
        (place,) = loop.values
        cases = f.cases(records.load_int32(place), len(operations), loop.values)
        for _, (kind, count) in zip(cases, operations, strict=True):
            out, *fields = (records.load_int32(place + (1 + i)) for i in range(1 + count))
            if kind == "constant":
                value = shared.load(fields[0]).spread(tile)
            else:
                given = [work.load(field * tile, tile) for field in fields]
                if kind in ("load", "own"):
                    value = instructions.load(given[0], given[1], tile * (kind == "own"), 0)
                else:
                    value = instructions.write(kind, given)
            work.store(out * tile, instructions.number(value))
            loop.values[0] = place + (2 + count)
        loop.stop = loop.values[0] >= len(tape)
