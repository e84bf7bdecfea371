"""From a program to machine code: find its matrices, lay it out, write it, compile it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .ir.products import ConstantPool, find_products
from .ir.program import Loop, Program
from .llvm import machine
from .llvm.frame import Frame, InnerLoop
from .llvm.loops import Parallel, RowLoop, loop_at
from .llvm.nests import NestCode
from .llvm.writer import Unit
from .runtime import executable, workers
from .runtime.executable import (
    OPERATIONS_AT_ONCE,
    PIECES_AT_ONCE,
    Executable,
    Filler,
    Runner,
    RunRows,
)
from .runtime.memory import LINE, Pool


def _keys(program: Program, own: int) -> list[int | None]:
    return [None] * own + list(range(program.inputs - own))


def _pieces(loop: InnerLoop) -> int:
    """Return into how many pieces to cut a loop, for other cores and for Ctrl-C."""
    if isinstance(loop, Parallel):
        return 1 + (loop.cost * loop.loop.length > OPERATIONS_AT_ONCE)  # its runner decides
    if not isinstance(loop, NestCode):
        return 1
    copied = sum(total.size for total in loop.totals)  # each piece has its own
    pairs = loop.cost // (OPERATIONS_AT_ONCE + 4 * copied)
    return max(1, 2 * min(pairs, loop.turns // 4, PIECES_AT_ONCE if copied else pairs))


def compile_program(program: Program, own: int) -> Executable:
    """Compile a program. The first `own` inputs go in slots, and others in the constant pool."""
    unit, constants, keys = Unit(), ConstantPool(), _keys(program, own)
    frame = Frame(unit, find_products(program, keys, constants), keys, constants, loop_at)
    long = {ref: loop for ref, loop in frame.loops.items() if _pieces(loop) > 1}
    bodies = frame.write(long)
    code, start = machine.compile_unit(unit), frame.size + -frame.size % LINE

    def stretch(body: str) -> executable.Step:
        return executable.stretch(_interruptible(code.function(body, 2), unit, code), start)

    def on_all_cores(loop: InnerLoop) -> executable.Step:
        if isinstance(loop, NestCode):
            nest = code.function(loop.name, 1, 2)
            return executable.in_pieces(nest, loop.turns, _pieces(loop), loop.table, loop.totals)
        assert isinstance(loop, Parallel)
        places = loop.totals, loop.constants_slot, loop.tables
        return executable.all_rows(_runnable(loop.rows, unit, code), loop.loop.length, *places)

    steps = [stretch(bodies[0])]
    for loop, body in zip(long.values(), bodies[1:], strict=True):
        steps += on_all_cores(loop), stretch(body)
    memory, outputs = Pool(start + len(constants.keys)), np.array(frame.outputs, int)
    whole = None if long or unit.stop is not None else code.address(bodies[0])
    return Executable(steps, memory, start, Filler(constants.keys), outputs, whole)


def compile_again(program: Program, own: int) -> Executable:
    """Compile a program, unless it is one of the last few."""
    return _recent(program, own, machine.HOST)


@functools.lru_cache(maxsize=16)
def _recent(program: Program, own: int, _: machine.Host) -> Executable:
    return compile_program(program, own)


def compile_rows(loop: Loop, keys: Sequence[Hashable] = ()) -> tuple[RunRows, Filler]:
    """Compile a loop without carries, for any number of rows in the caller's arrays."""
    unit, constants = Unit(), ConstantPool()
    rows = RowLoop(
        unit, loop, keys or _keys(loop.body, loop.own_inputs), constants, range(loop.sums)
    )
    return _runnable(rows, unit, machine.compile_unit(unit)), Filler(constants.keys)


def _runnable(rows: RowLoop, unit: Unit, code: machine.Code) -> RunRows:
    function = _interruptible(code.function(rows.name, 5, 3), unit, code)
    runner = Runner(function, rows.tile, rows.cost, rows.work_size, len(rows.addresses))
    return _interruptible(runner, unit, code)


def _interruptible(f: Callable[..., Any], unit: Unit, code: machine.Code) -> Callable[..., Any]:
    return f if unit.stop is None else workers.interruptible(f, code.assets[unit.stop :])
