"""Lowering whole-array code to loop nests.

The tracer writes array code in index notation. An `axis` stands for every index along one axis at
once, so whatever depends on it stands for a whole array, which exists only if a `store` puts it
into an `array`. Here each store gets its loops. Stores over the same axes that do not wait for
each other share one nest, so a sum and its gradient take a single pass.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .program import (
    CHEAP,
    NEUTRAL,
    Buffer,
    Contents,
    Instruction,
    Nest,
    Position,
    Program,
    Ref,
    Store,
)

MOST_UNRELATED = 32  # stores in one nest that share no computation with the others
MOST_KEPT = 2**19  # items; more are quicker to compute again than to fetch from memory
_IN_ORDER = Position(0, (1,))
Statement = tuple[Ref, Ref]  # an array, and one of its stores
Round = tuple[int, tuple[Ref, ...]]  # the level and the axes of stores that can share a nest


def lower_arrays(program: Program) -> Program:
    """Return the program with each `array` as a buffer that loop nests fill."""
    code = list(program.code)
    indexed: list[bool] = []  # whether an instruction belongs inside a nest
    levels: list[int] = []  # how many nests must run before it, one after the other
    ready: dict[Round, list[Statement]] = {}
    for ref, (kind, operands, _) in enumerate(code):
        is_indexed = kind in ("axis", "store") or any(map(indexed.__getitem__, operands))
        indexed.append(is_indexed and kind != "array")
        levels.append(max(map(levels.__getitem__, operands), default=0) + (kind == "store"))
        for store in operands if kind == "array" else ():
            axes = tuple(sorted(x for x in code[store][1][1:] if code[x][0] == "axis"))
            ready.setdefault((levels[store], axes), []).append((ref, store))

    lowered: list[Instruction] = []
    new: dict[Ref, Ref] = {}
    fillers: dict[Ref, list[Ref]] = {}  # the nests that write to each array
    modes = {ref: _mode(code, ref) for ref, x in enumerate(code) if x[0] == "array"}

    def add(kind: str, operands: Sequence[Ref], detail: object) -> Ref:
        lowered.append((kind, tuple(operands), detail))
        return len(lowered) - 1

    def add_nest(statements: list[Statement], members: set[Ref]) -> None:
        targets = list(dict.fromkeys(array for array, _ in statements))
        for array in targets:
            if array not in fillers:
                buffer = Buffer(code[array][2].size, NEUTRAL.get(modes[array]))
                new[array], fillers[array] = add("buffer", (), buffer), []
        nest, operands = _nest(code, statements, members, modes)
        ref = add("nest", [new[x] for x in operands], nest)
        for array in targets:
            fillers[array].append(ref)

    def add_round(key: Round) -> None:
        """Add these stores' nests. They also keep the costly values that later rounds need."""
        arrays = {}
        for ref in reused.get(key, ()):
            (axis,), store = key[1], len(code)
            code.append(("store", (ref, axis), _IN_ORDER))
            code.append(("array", (store,), Contents(code[axis][2].length, "add")))
            indexed.extend([True, False])
            arrays[ref], modes[store + 1] = store + 1, "set"
            ready[key].append((store + 1, store))
        for statements, members in _fused(code, indexed, ready[key]):
            add_nest(statements, members)
        for ref, array in arrays.items():
            new[array] = add("filled", [new[array], *fillers[array]], None)
            code[ref] = "item", (array, *key[1]), _IN_ORDER

    waiting, reused = sorted(ready, reverse=True), _reused(code, indexed, ready)
    for ref in sorted(range(len(code)), key=levels.__getitem__):
        while waiting and waiting[-1][0] <= levels[ref]:
            add_round(waiting.pop())
        kind, operands, detail = code[ref]
        if kind == "array":
            new[ref] = add("filled", [new[ref], *fillers[ref]], None)
        elif not indexed[ref]:
            new[ref] = add(kind, [new[x] for x in operands], detail)
    return Program(program.inputs, tuple(lowered), tuple(new[x] for x in program.outputs))


def _reused(
    code: Sequence[Instruction], indexed: Sequence[bool], ready: dict[Round, list[Statement]]
) -> dict[Round, list[Ref]]:
    """Return for each round the costly values that it computes first, and later ones need too."""
    first = {store: key for key, statements in ready.items() for _, store in statements}
    last, found = dict(first), dict[Round, list[Ref]]()
    for ref in reversed(range(len(code))):
        if ref not in first:
            continue
        (level, axes), (kind, operands, _) = first[ref], code[ref]
        is_short = len(axes) == 1 and code[axes[0]][2].length <= MOST_KEPT
        if kind not in CHEAP and is_short and level < last[ref][0]:
            found.setdefault(first[ref], []).append(ref)
            last[ref] = first[ref]
        for x in filter(indexed.__getitem__, operands):
            first[x] = min(first.get(x, first[ref]), first[ref])
            last[x] = max(last.get(x, last[ref]), last[ref])
    return found


def _mode(code: Sequence[Instruction], array: Ref) -> str:
    """Return how an array's stores combine. If each item is written once, they just "set" it."""
    _, stores, (size, mode) = code[array]
    shapes = []
    for _, (_, *indices), _ in map(code.__getitem__, stores):
        if any(code[x][0] != "axis" for x in indices):
            return str(mode)
        shapes.append([code[x][2].length for x in indices])
    if sum(map(math.prod, shapes)) != size:
        return str(mode)
    if len(stores) == 1:
        return "set" if is_one_to_one(shapes[0], code[stores[0]][2].strides) else str(mode)
    written = np.zeros(size, bool)
    for store, shape in zip(stores, shapes, strict=True):
        np.ndarray(shape, bool, written, *code[store][2])[...] = True
    return "set" if written.all() else str(mode)


def is_one_to_one(lengths: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether these strides surely give each index a position of its own."""
    extent = 0
    for stride, length in sorted(zip(map(abs, strides), lengths, strict=True)):
        if stride <= extent:
            return False
        extent += stride * (length - 1)
    return True


def is_product(code: Sequence[Instruction], value: Ref, indices: Sequence[Ref]) -> bool:
    """Whether a store of this value at these indices may be a matrix product."""
    kind, factors, _ = code[value]
    if kind != "mul" or len(indices) < 2 or any(code[x][0] != "item" for x in factors):
        return False
    used = [*indices, *(index for x in factors for index in code[x][1][1:])]
    return all(code[x][0] == "axis" for x in used)


def _fused(
    code: Sequence[Instruction], indexed: Sequence[bool], statements: list[Statement]
) -> Iterator[tuple[list[Statement], set[Ref]]]:
    """Split statements into nests. Yield those of each, with the instructions that they need."""

    def needed(store: Ref, known: set[Ref]) -> tuple[set[Ref], bool]:
        """Return what a store adds to the known instructions, and whether it reuses work."""
        found, waiting, reuses = set[Ref](), list(code[store][1]), False
        while waiting:
            if (ref := waiting.pop()) in known:
                reuses |= code[ref][0] not in ("axis", "item", "constant")
            elif ref not in found and (indexed[ref] or code[ref][0] == "constant"):
                found.add(ref)
                waiting += code[ref][1]
        return found, reuses

    together, members = list[Statement](), set[Ref]()
    for statement in statements:
        value, *indices = code[store := statement[1]][1]
        if is_product(code, value, indices):  # which has a faster loop of its own
            yield [statement], needed(store, set())[0]
            continue
        found, reuses = needed(store, members)
        if len(together) >= MOST_UNRELATED and not reuses:
            yield together, members
            together, members, found = [], set(), needed(store, set())[0]
        together.append(statement)
        members |= found
    if together:
        yield together, members


def _nest(
    code: Sequence[Instruction],
    statements: list[Statement],
    members: set[Ref],
    modes: dict[Ref, str],
) -> tuple[Nest, list[Ref]]:
    """Return the nest that runs these statements, and its operands."""
    inside = sorted(members)
    used = [x for ref in inside for x in code[ref][1]]
    used += [x for array, store in statements for x in (array, *code[store][1])]
    operands = [x for x in dict.fromkeys(used) if x not in members]
    new = {ref: i for i, ref in enumerate([*operands, *inside])}
    body: list[Instruction] = [("input", (), None)] * len(operands)
    body += [(code[ref][0], tuple(new[x] for x in code[ref][1]), code[ref][2]) for ref in inside]
    for array, store in statements:
        _, given, (offset, strides) = code[store]
        body.append(
            ("store", tuple(new[x] for x in (array, *given)), Store(offset, strides, modes[array]))
        )
    stores = tuple(range(len(body) - len(statements), len(body)))
    return Nest(Program(len(operands), tuple(body), stores)), operands
