"""From the open form to a closed program, with only what its outputs need.

What a loop's body computes without its parameters stays outside the loop. Loops over the same
rows become one, so a sum and its gradient take a single pass.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .builder import INDEXED, Builder, Key, OpenLoop
from .nests import lower_arrays
from .program import Instruction, Loop, Program, Ref

OUTLIVED = "A traced number has outlived its call. Return it; do not store it."
_ORDER = {"last": 0, "array": 1, "sum": 2}


class ClosedLoop(NamedTuple):
    loop: Loop
    operands: list[Ref]
    places: dict[Key, int]  # of each result


def close_loop(builder: Builder, loop: OpenLoop, keys: Iterable[Key]) -> ClosedLoop:
    wanted = dict.fromkeys([*(("last", carry[0]) for carry in loop.carries), *keys])
    ordered = sorted(wanted, key=lambda key: _ORDER[key[0]])
    body, shared = close(builder, loop.parameters(), loop.outputs(ordered), builder.bound_by(loop))
    reads = tuple(read[2] for read in loop.reads)
    writes = tuple(key[2] for key in ordered if key[0] == "array")
    sums = sum(key[0] == "sum" for key in ordered)
    arrays = tuple(
        (i, loop.sizes[x]) for i, (x, _, _) in enumerate(loop.carries) if x in loop.sizes
    )
    closed = Loop(body, loop.length, loop.reverse, len(loop.carries), reads, writes, sums, arrays)
    return ClosedLoop(closed, [*loop.operands(), *shared], {k: i for i, k in enumerate(ordered)})


def close(
    builder: Builder, inputs: Sequence[Ref], outputs: Sequence[Ref], scopes: int = 0
) -> tuple[Program, list[Ref]]:
    """Return the program from these inputs to these outputs, and its further inputs.

    With `scopes`, whatever depends on none of those parameters is such a further input.
    """
    code, given = builder.code, set(inputs)
    live, order, further = bytearray(len(code)), [], []
    keys: dict[Ref, list[Key]] = {}
    loops: dict[Ref, ClosedLoop] = {}
    for ref in outputs:
        live[ref] = 1
    ref = len(code)
    while (ref := live.rfind(1, 0, ref)) >= 0:
        if ref in given:
            continue
        kind, operands, detail = code[ref]
        if scopes and kind != "constant" and not builder.scopes(ref) & (scopes | INDEXED):
            further.append(ref)
            continue
        if kind == "result":
            keys.setdefault(operands[0], []).append(detail)
        elif kind == "open":
            keys[ref].reverse()
            loops[ref] = close_loop(builder, detail, keys[ref])
            operands = tuple(loops[ref].operands)
        elif kind in ("parameter", "input"):
            raise TypeError(OUTLIVED)
        for x in operands:
            live[x] = 1
        order.append(ref)
    further.reverse()
    order.reverse()
    hosts = _fuse(builder, order, loops, keys) if len(loops) > 1 else {}

    new = {ref: i for i, ref in enumerate([*inputs, *further])}
    closed: list[Instruction] = [("input", (), None)] * (len(inputs) + len(further))
    renumbered = new.__getitem__
    for ref in order:
        kind, operands, detail = code[ref]
        if kind == "open":
            if ref in hosts:
                continue
            kind, operands, detail = "loop", tuple(loops[ref].operands), loops[ref].loop
        elif kind == "result" and operands[0] in loops:
            host = hosts.get(operands[0], operands[0])
            operands, detail = (host,), loops[host].places[detail]
        new[ref] = len(closed)
        closed.append((kind, tuple(map(renumbered, operands)), detail))
    count = len(inputs) + len(further)
    program = Program(count, tuple(closed), tuple(map(renumbered, outputs)))
    has_arrays = any(kind == "array" for kind, _, _ in closed)
    return lower_arrays(program) if has_arrays else program, further


def _fuse(
    builder: Builder,
    order: list[Ref],
    loops: dict[Ref, ClosedLoop],
    keys: dict[Ref, list[Key]],
) -> dict[Ref, Ref]:
    """Fuse each loop without carries into an earlier one over the same rows. Return those hosts."""
    code, inside = builder.code, set(order)
    hosts: dict[Ref, Ref] = {}
    fused: dict[Ref, list[list[Ref]]] = {}  # by index; the first of each is the host
    before: dict[Ref, Ref] = {}  # the host in front of which an instruction must move
    for ref in sorted(loops):
        if not loops[ref].loop.is_parallel:
            continue
        for members in fused.setdefault(code[ref][2].index, []):
            needs = _needs_after(code, inside, members[0], loops[ref].operands)
            if needs is not None:
                before |= {x: min(before.get(x, x), members[0]) for x in needs}
                hosts[ref] = members[0]
                members.append(ref)
                break
        else:
            fused[code[ref][2].index].append([ref])
    for members in (members for found in fused.values() for members in found if len(members) > 1):
        first = code[members[0]][2]
        reads = list(dict.fromkeys(read for ref in members for read in code[ref][2].reads))
        joined = OpenLoop(first.length, first.index, reads=reads)
        loops[members[0]] = close_loop(
            builder, joined, [key for ref in members for key in keys[ref]]
        )
    order.sort(key=lambda ref: (before.get(ref, ref), ref not in before))
    return hosts


def _needs_after(
    code: list[Instruction], inside: set[Ref], host: Ref, operands: list[Ref]
) -> set[Ref] | None:
    """Return what would have to move before the host, or None if a loop is among it."""
    needs: set[Ref] = set()
    waiting = list(operands)
    while waiting:
        ref = waiting.pop()
        if ref >= host and ref in inside and ref not in needs:
            if code[ref][0] == "open":
                return None
            needs.add(ref)
            waiting += code[ref][1]
    return needs


def rebuilt(program: Program) -> tuple[Builder, list[Ref]]:
    """Return a builder for a pass to copy the program into, with its inputs already there."""
    builder = Builder()
    return builder, [builder.append("input") for _ in range(program.inputs)]


def copy_into(builder: Builder, instruction: Instruction, new: list[Ref]) -> Ref:
    kind, operands, detail = instruction
    if kind == "constant":
        return builder.constant(float.fromhex(detail))
    builder.code.append((kind, tuple([new[x] for x in operands]), detail))
    return len(builder.code) - 1


def reclosed(program: Program, builder: Builder, new: list[Ref]) -> Program:
    """Finish a pass that began with `rebuilt`. `new` has each instruction's copy."""
    return close(builder, new[: program.inputs], [new[x] for x in program.outputs])[0]


def pruned(program: Program) -> Program:
    """Return the program without what its outputs do not need."""
    builder = Builder()
    builder.code = list(program.code)
    return close(builder, range(program.inputs), program.outputs)[0]
