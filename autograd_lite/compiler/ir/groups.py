"""Vectorising a scalar program, by grouping instructions of one kind that are independent.

A vectorised group is one loop over a table. It takes no time to compile, and its vectors run along
the table, so a program with only one row still gets to use them.
"""

from collections.abc import Callable

from .builder import ZERO, Builder
from .closing import copy_into, rebuilt, reclosed
from .program import Group, Instruction, Program, Ref

FEWEST_COSTLY, FEWEST_CHEAP = 4, 16  # members
PADDING = 8  # terms; dots that are too few for a group of their own may differ by fewer than this
SAMPLE, NARROW = 20_000, 6  # instructions: to look at, and side by side on average
_NEVER = frozenset("constant result load pack loop product buffer nest filled cumsum".split())
IsCostly = Callable[[Instruction], bool]


def vectorise(program: Program, is_costly: IsCostly, cheap: bool) -> Program:
    """Group the program's costly instructions and, with `cheap`, all others too."""
    program = _with_trees(program) if cheap else program
    code, steps = program.code, _steps(program, is_costly, cheap)
    # What stays scalar keeps its order, and is cut up as little as can be.
    phase = [0] * len(code)
    for members in steps:
        latest = max((phase[x] for ref in members for x in code[ref][1]), default=0)
        for ref in members:
            phase[ref] = latest + (len(members) > 1)
    steps.sort(key=lambda members: (phase[members[0]], len(members) == 1, members[0]))

    builder, new = rebuilt(program)
    new += [ZERO] * (len(code) - program.inputs)
    for members in steps:
        if len(members) == 1:
            new[members[0]] = copy_into(builder, code[members[0]], new)
            continue
        operands = [[new[x] for x in code[ref][1]] for ref in members]
        group = _group(builder, code[members[0]][0], operands)
        for place, ref in enumerate(members):
            new[ref] = builder.add("result", group, detail=place)
    return reclosed(program, builder, new)


def _group(builder: Builder, kind: str, members: list[list[Ref]]) -> Ref:
    longest, operands = max(map(len, members)), list[Ref]()
    for own in members:
        half, missing = len(own) // 2, (longest - len(own)) // 2
        # A shorter dot gets terms of −0, which change no sum.
        operands += *own[:half], *[builder.constant(-0.0)] * missing, *own[half:], *[ZERO] * missing
    return builder.add("group", *operands, detail=Group(kind, len(members)))


def is_narrow(program: Program) -> bool:
    """Whether most instructions wait for the few before them, as in an ODE. The start tells."""
    depths = [0] * program.inputs
    for kind, operands, _ in program.code[program.inputs : program.inputs + SAMPLE]:
        depths.append(max(map(depths.__getitem__, operands), default=0) + (kind != "or"))
    return len(depths) - program.inputs < NARROW * max(depths)


def _steps(program: Program, is_costly: IsCostly, cheap: bool) -> list[list[Ref]]:
    """Return each group, and each other instruction alone, in an order in which they can run.

    An instruction's level counts the costly ones before it, and then the cheap ones since. A costly
    one begins a level, so it does not miss its group just because its operands took longer.
    """
    stride, levels = len(program.code), [0] * program.inputs
    needed: dict[Ref, int] = {}  # the last level that begins before a costly one's first use
    buckets: dict[tuple[int, str, int, bool], list[Ref]] = {}
    for ref, instruction in enumerate(program.code[program.inputs :], program.inputs):
        kind, operands, _ = instruction
        level, costly = max(map(levels.__getitem__, operands), default=0), is_costly(instruction)
        level += stride - level % stride if costly or kind == "product" else 1
        levels.append(level)
        for x in operands:
            if not levels[x] % stride:
                needed[x] = min(needed.get(x, level), (level - 1) // stride * stride)
        buckets.setdefault((level, kind, len(operands), costly), []).append(ref)
    for (level, kind, size, costly), members in list(buckets.items()):
        if costly and kind == "dot" and len(members) < FEWEST_CHEAP // 2 and size % (2 * PADDING):
            del buckets[level, kind, size, costly]
            buckets.setdefault((level, kind, -size // (2 * PADDING), costly), []).extend(members)
        elif costly and kind != "dot" and len(members) < FEWEST_COSTLY:
            # It waits as long as it can. So the slopes along a chain meet before the backward pass.
            for ref in buckets.pop((level, kind, size, costly)):
                buckets.setdefault((needed.get(ref, level), kind, -size, costly), []).append(ref)
    steps: list[list[Ref]] = []
    for (_, kind, _, costly), members in sorted(buckets.items()):
        is_wide = len(members) >= (FEWEST_COSTLY if costly else FEWEST_CHEAP)
        is_group = is_wide and (costly or cheap) and kind not in _NEVER
        steps += [sorted(members)] if is_group else [[ref] for ref in members]
    return steps


def _with_trees(program: Program) -> Program:
    """Turn each chain of `or`, such as that of the faults, into a balanced tree."""
    uses = program.uses()
    links = {x for kind, own, _ in program.code if kind == "or" for x in own if uses[x] == 1}
    builder, new = rebuilt(program)
    chains: dict[Ref, list[Ref]] = {}
    for ref, instruction in enumerate(program.code[program.inputs :], program.inputs):
        if instruction[0] != "or":
            new.append(copy_into(builder, instruction, new))
            continue
        few, flags = sorted((chains.pop(x, [new[x]]) for x in instruction[1]), key=len)
        flags += few
        if ref in links:
            chains[ref] = flags
        while ref not in links and len(flags) > 1:
            half = len(flags) // 2
            pairs = zip(flags[:half], flags[half:], strict=False)
            flags = [*(builder.add("or", *pair) for pair in pairs), *flags[2 * half :]]
        new.append(flags[0])
    return reclosed(program, builder, new)
