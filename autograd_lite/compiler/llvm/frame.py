"""A program as a function `body(work, shared)`, where `work` has a slot for each value.

LLVM takes more than linear time on one long function, so the program is cut into stages: short
runs of instructions, products and loops. Only a value that leaves its stage needs its slot.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Protocol

import numpy as np

from .. import progress
from ..ir.groups import is_narrow, vectorise
from ..ir.products import ConstantPool, expand_dots
from ..ir.program import Instruction, Pack, Program, Ref
from . import groups, instructions, kernels, products, tape
from .layout import Layout
from .writer import FLOAT, POINTER, Function, Register, Unit

STAGE, CALL = 200, 10  # instructions: in a function, and what a product or a group counts for
MOST_INLINED = 24  # calls of exp, sin, ...; a program with more shares one copy of each
MOST_TERMS, SHORT_DOT = 2000, 5  # with more terms in all, a longer dot is a loop over a table
_NO_CODE = ("constant", "result", "load")
_WRITERS = ("pack", "loop", "buffer", "nest", "filled", "cumsum")  # they reach memory by address
MOST_WRITTEN_OUT = 3000  # instructions; in a longer program, even cheap ones form groups
MOST_COMPILED = 50_000  # instructions; a longer program goes on a tape

Stage = Callable[[Function], None]


class InnerLoop(Protocol):
    """A loop instruction's code, as the frame that contains it uses it.

    results   the slot of each result
    arrays    for each result that is an array, its first slot
    """

    results: list[int]
    arrays: dict[int, int]

    def plan(self) -> None: ...
    def write_start(self, f: Function) -> None: ...
    def write_whole(self, f: Function) -> None: ...


class Frame(Layout):
    """The stages of one program.

    loop_at  makes the code for a loop instruction, whose body is a frame again
    blocks   the outputs, in groups that each need consecutive slots; `starts` says where they are
    wide     the inputs that are arrays with a number for each row of the tile
    """

    def __init__(
        self,
        unit: Unit,
        program: Program,
        keys: Sequence[Hashable],
        constants: ConstantPool,
        loop_at: Callable[[Frame, Ref], InnerLoop],
        tile: int = 1,
        lanes: int = 1,
        blocks: Sequence[int] = (),
        wide: Collection[Ref] = (),
    ) -> None:
        self._is_inline = sum(instructions.is_call(x[0]) for x in program.code) <= MOST_INLINED
        program, self._on_tape = _prepared(program, tile, self._is_inline)
        super().__init__(unit, program, keys, constants, tile)
        self.lanes, self.wide, self._loop_at = lanes, set(wide), loop_at
        self.loops: dict[Ref, InnerLoop] = {}
        self.arrays: dict[Ref, int] = {}  # the first slot of each array that is made here
        self._stages: dict[Ref, Stage] = {}
        self._writers = {ref for ref, x in enumerate(self.code) if x[0] in _WRITERS}

        self._place_results(program.outputs)
        end, edges = len(self.code), pairwise(accumulate([0, *blocks]))
        self.blocks = [program.outputs[a:b] for a, b in edges]
        self.starts = [self.block(refs, end) for refs in self.blocks]
        self._blocks.clear()  # their copies are made last, too late for anything else
        for ref in range(end):
            if self.code[ref][0] in ("product", "group", *_WRITERS):
                self._plan(ref)
            elif self.code[ref][0] == "dot" and not self._on_tape:
                for x in filter(self.is_constant, self.code[ref][1]):
                    self.slotted(x, ref)
        self.outputs = [self.slotted(ref, end) for ref in program.outputs[sum(blocks) :]]
        if end in self.moves:
            self._stages[end] = partial(self.write_moves, end)
        self._order = self._in_order(end)

    def _place_results(self, outputs: Sequence[Ref]) -> None:
        """Allocate the arrays. A result, or a fixed item of one, gets the slot where it arises."""
        code, slots = self.code, self.slots
        self._in_place: set[Ref] = set()
        results: dict[Ref, Sequence[int]] = {}
        ends, free = _last_uses(code, outputs), dict[int, list[int]]()  # buffers, by their size
        for ref, (kind, operands, detail) in enumerate(code):
            for buffer in ends.get(ref - 1, ()):
                free.setdefault(code[buffer][2].size, []).append(self.arrays[buffer])
            if kind in ("product", "group"):
                first = self.allocate(detail.results)
                results[ref] = range(first, first + detail.results)
                self.arrays[ref] = first
            elif kind in ("buffer", "cumsum"):
                spare = free.get(detail.size)
                self._new_array(ref, spare.pop() if spare else self.allocate(detail.size))
            elif kind == "filled":
                self._new_array(ref, self.arrays[operands[0]])
            elif kind in ("loop", "nest"):
                self.loops[ref] = loop = self._loop_at(self, ref)
                results[ref] = loop.results
            elif kind == "pack":
                self._new_array(ref, self.allocate(detail.size))
            elif kind == "result":
                slots[ref] = results[operands[0]][detail]
                self._in_place.add(ref)
                if operands[0] in self.loops and detail in self.loops[operands[0]].arrays:
                    self._new_array(ref, self.loops[operands[0]].arrays[detail])
            elif (
                kind == "load" and operands[0] in self.arrays and code[operands[1]][0] == "constant"
            ):
                slots[ref] = self.arrays[operands[0]] + int(float.fromhex(code[operands[1]][2]))
                self._in_place.add(ref)

    def _new_array(self, ref: Ref, first: int) -> None:
        self.arrays[ref] = first
        if self.tile > 1:
            self.wide.add(ref)

    def _plan(self, ref: Ref) -> None:
        kind, operands, detail = self.code[ref]
        if kind == "product":
            places = self.arrays[ref], self.block(operands, ref)
            self._stages[ref] = partial(products.write, self, ref, *places)
        elif kind == "group":
            self._stages[ref] = groups.plan(self, ref, self.arrays[ref])
        elif kind == "pack":
            sources = [self.slotted(x, ref) for x in operands]
            self._stages[ref] = partial(
                self._pack, detail, self.arrays[ref], self.slot(ref), sources
            )
        elif kind in ("buffer", "filled", "cumsum"):
            for x in (ref, *operands[:1]):
                if not self.is_constant(x) and self.code[x][0] != "buffer":
                    self.slot(x)
            self._stages[ref] = partial(self._write_array, ref)
        else:
            self.loops[ref].plan()
            self._stages[ref] = self.loops[ref].write_whole

    # ---- Stages

    def _in_order(self, end: Ref) -> list[Ref | list[Ref]]:
        """Runs of scalar instructions, and between them the instructions that are stages."""
        code, early = self.code, self._cosines_early(end)
        run: list[Ref] = []
        order: list[Ref | list[Ref]] = [run]
        moved = {ref for refs in early.values() for ref in refs}
        for ref in range(len(self.keys), end + 1):
            run += self.copies.get(ref, ())
            if ref in self._stages:
                order += [ref, run := []]
            elif ref < end and code[ref][0] != "constant" and ref not in self._in_place:
                if ref not in moved:
                    run.append(ref)
                run += early.get(ref, ())
        if self._on_tape:
            return [stage for stage in order if stage != []]
        cut: list[Ref | list[Ref]] = []
        for stage in order:
            if not isinstance(stage, list):
                cut.append(stage)
                continue
            length = STAGE * (3 if self.lanes > 1 else 1)  # a vector costs more to put in a slot
            for start in range(0, len(stage), length):
                cut.append(run := stage[start : start + length])
                own = set(run)
                for kind, operands, _ in map(code.__getitem__, run):
                    for x in operands:
                        if (x not in own or kind == "dot") and not self.is_constant(x):
                            self.slot(x)
        return cut

    def _cosines_early(self, end: Ref) -> dict[Ref, list[Ref]]:
        """Return for each sin x or cos x its later twin, which shares most of its work."""
        first: dict[Ref, Ref] = {}
        early: dict[Ref, list[Ref]] = {}
        for ref, (kind, operands, _) in enumerate(self.code[:end]):
            if kind in ("sin", "cos") and first.setdefault(operands[0], ref) != ref:
                early.setdefault(first[operands[0]], []).append(ref)
        return early

    def write(self, driven: Collection[Ref] = ()) -> list[str]:
        """Write the body, and return its name, or those of its parts between the driven loops.

        Of a driven loop it writes only the start, since Python runs that loop on all cores.
        """
        bodies: list[list[str]] = [[]]
        for stages in self._functions(driven):
            refs = [stage for stage in stages if not isinstance(stage, list)]
            f = self.unit.function(
                "stage", POINTER, POINTER, noalias=self._writers.isdisjoint(refs)
            )
            for stage in stages:
                if isinstance(stage, list) and self._on_tape:
                    tape.write(self, f, stage)
                elif isinstance(stage, list):
                    self._run(f, stage)
                    progress.tick(len(stage))
                elif stage in driven:
                    self.loops[stage].write_start(f)
                else:
                    self._stages[stage](f)
            bodies[-1].append(self.unit.finish(f))
            if refs and refs[-1] in driven:
                bodies.append([])
        return list(map(self._one_after_another, bodies))

    def _functions(self, driven: Collection[Ref]) -> list[list[Ref | list[Ref]]]:
        """Join the stages in groups of about one run's length, as each function costs LLVM time."""
        functions: list[list[Ref | list[Ref]]] = []
        room = 0
        for stage in self._order:
            size = len(stage) if isinstance(stage, list) else CALL
            if size > room:
                functions.append([])
                room = STAGE
            functions[-1].append(stage)
            room = 0 if not isinstance(stage, list) and stage in driven else room - size
        return functions

    def _one_after_another(self, stages: list[str]) -> str:
        if len(stages) == 1:
            return stages[0]
        body = self.unit.function("body", POINTER, POINTER)
        for stage in stages:
            body.call(stage, *body.arguments)
        return self.unit.finish(body)

    def _run(self, f: Function, run: list[Ref]) -> None:
        (work, shared), code, slots = f.arguments, self.code, self.slots
        tile, lanes = self.tile, self.lanes
        library = None if self._is_inline else self.unit
        values: dict[Ref, Register] = {}

        def fetch(ref: Ref) -> Register:
            if code[ref][0] == "constant":
                return f.constant(float.fromhex(code[ref][2]), FLOAT, lanes)
            if ref in slots:
                values[ref] = these_rows.load(slots[ref] * tile, lanes)
            else:
                values[ref] = shared.load(self.address(ref)).spread(lanes)
            return values[ref]

        with f.loop(tile // lanes) as loop:
            these_rows = work.at(loop.index * lanes)
            for ref in run:
                kind, operands, _ = code[ref]
                given = (
                    []
                    if kind == "dot"
                    else [values[x] if x in values else fetch(x) for x in operands]
                )
                if kind == "dot":
                    values[ref] = self._long_dot(these_rows, ref)
                elif kind == "load":
                    stride = tile if operands[0] in self.wide else 0
                    index = instructions.number(given[1])
                    values[ref] = instructions.load(given[0], index, stride, loop.index * lanes)
                else:
                    values[ref] = instructions.write(kind, given, library)
                if ref in slots:
                    these_rows.store(slots[ref] * tile, instructions.number(values[ref]))

    def _long_dot(self, work: Register, ref: Ref) -> Register:
        f, lanes, (_, operands, _) = work.f, self.lanes, self.code[ref]
        places = np.array([self.slotted(x, ref) for x in operands]).reshape(2, -1) * self.tile
        table = self.unit.asset(f, places[0].astype(np.int64) << 32 | places[1])
        write = partial(kernels.dot_by_table, lanes)
        return self.unit.call(("dot", lanes), write, work, table, f.index(len(places[0])))

    def array(self, f: Function, ref: Ref) -> Register:
        """Return a pointer to the array that an instruction is the address of."""
        work, constants = f.arguments
        if ref in self.arrays:
            return work.at(self.arrays[ref] * self.tile)
        if self.is_constant(ref):
            return constants.load(self.address(ref)).pointer()
        return work.load(self.slots[ref] * self.tile).pointer()

    def _write_array(self, ref: Ref, f: Function) -> None:
        (kind, operands, detail), tile, array = self.code[ref], self.tile, self.array(f, ref)
        if kind == "cumsum":
            shape = detail.before, detail.length, detail.after * tile
            write = partial(kernels.cumsum, shape, detail.reverse)
            self.unit.call(
                ("cumsum", shape, detail.reverse), write, array, self.array(f, *operands)
            )
        if kind != "buffer":
            f.arguments[0].store(self.slots[ref] * tile, array.as_number().spread(tile))
        elif detail.fill is not None:
            count = detail.size * tile
            fill = partial(kernels.clear, count=count, number=detail.fill)
            self.unit.call(("fill", count, detail.fill), fill, array)

    def _pack(self, pack: Pack, first: int, slot: int, sources: list[int], f: Function) -> None:
        work, tile = f.arguments[0], self.tile
        array = work.at(first * tile)
        if len(sources) < pack.size:
            kernels.clear(array, pack.size * tile)
        kernels.move(self.unit, array, work, list(zip(pack.places, sources, strict=True)), tile)
        work.store(slot * tile, array.as_number().spread(tile))


def _last_uses(code: Sequence[Instruction], outputs: Sequence[Ref]) -> dict[Ref, list[Ref]]:
    """Return the buffers that are free after each instruction: those that only nests have used."""
    buffers: dict[Ref, Ref] = {}  # by each instruction that is the address of one
    last: dict[Ref, Ref] = {}
    for ref, (kind, operands, _) in enumerate([*code, ("return", tuple(outputs), None)]):
        if kind in ("buffer", "cumsum", "filled"):
            buffers[ref] = operands[0] if kind == "filled" else ref
        for buffer in (buffers[x] for x in operands if x in buffers) if buffers else ():
            use = ref if kind in ("nest", "filled", "cumsum") else len(code)
            last[buffer] = max(last.get(buffer, 0), use)
    ends: dict[Ref, list[Ref]] = {}
    for buffer, ref in last.items():
        ends.setdefault(ref, []).append(buffer)
    return ends


def _prepared(program: Program, tile: int, is_inline: bool) -> tuple[Program, bool]:
    """Vectorise the program and expand its short dots. Return it, and whether it needs a tape."""
    terms = sum(len(operands) // 2 for kind, operands, _ in program.code if kind == "dot")
    longest = SHORT_DOT if terms > MOST_TERMS else math.inf

    def is_costly(instruction: Instruction) -> bool:
        kind, operands, _ = instruction
        if kind == "dot":
            return len(operands) > 2 * longest
        return not is_inline and instructions.is_call(kind)

    is_long = _is_longer(program, longest, MOST_WRITTEN_OUT)
    if tile == 1 and (is_long or terms > MOST_TERMS or not is_inline):
        if not is_narrow(program):
            program = vectorise(program, is_costly, cheap=is_long)
        elif not (is_inline or _is_longer(program, longest, MOST_COMPILED)):
            program = vectorise(program, is_costly, cheap=False)
    if _is_longer(program, longest, MOST_COMPILED):
        return program, True
    return expand_dots(program, longest), False


def _is_longer(program: Program, longest: float, most: int) -> bool:
    """Whether more instructions than `most` take code, with dots up to `longest` written out."""
    sizes = (
        len(operands) if kind == "dot" and len(operands) <= 2 * longest else kind not in _NO_CODE
        for kind, operands, _ in program.code[program.inputs :]
    )
    return any(length > most for length in accumulate(sizes))
