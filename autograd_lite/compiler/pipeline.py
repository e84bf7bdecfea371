"""From a program to machine code: find its matrices, lay it out, write it, compile it."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np

from .llvm import machine
from .llvm.frame import Frame
from .llvm.loops import AnyLoop, Parallel, Sequential
from .llvm.rows import RowLoop
from .llvm.writer import Unit
from .program.products import find_products
from .program.program import Loop, Program
from .program.shelf import Shelf
from .run import executable
from .run.executable import OPERATIONS_AT_ONCE, Executable, Filler, Runner
from .run.memory import LINE, Pool


def _keys(program: Program, own: int) -> list[int | None]:
    return [None] * own + list(range(program.inputs - own))


def _is_long(loop: AnyLoop) -> bool:
    # Rows pay for threads early. Steps need Python only so that Ctrl-C is answered.
    most = OPERATIONS_AT_ONCE * (1 if isinstance(loop, Parallel) else 4)
    return loop.cost * loop.loop.length > most


def compile_program(program: Program, own: int) -> Executable:
    """The first `own` inputs go in slots. The others may be weights, and go on the shelf."""
    unit, shelf, keys = Unit(), Shelf(), _keys(program, own)
    frame = Frame(unit, find_products(program, keys, shelf), keys, shelf)
    bodies = frame.write(_is_long)
    long = list(filter(_is_long, frame.loops.values()))
    names = [loop.steps if isinstance(loop, Sequential) else "" for loop in long]
    code, start = machine.compile_unit(unit), frame.size + -frame.size % LINE

    steps = [executable.stretch(code.function(bodies[0], 2), start)]
    for loop, name, body in zip(long, names, bodies[1:], strict=True):
        length = loop.loop.length
        if isinstance(loop, Parallel):
            rows = runnable(code, loop.rows)
            steps.append(
                executable.all_rows(rows, length, loop.totals, loop.shelf_slot, loop.tables)
            )
        else:
            steps.append(executable.all_steps(code.function(name, 1, 2), length, loop.cost))
        steps.append(executable.stretch(code.function(body, 2), start))
    memory, outputs = Pool(start + len(shelf.keys)), np.array(frame.outputs, int)
    whole = None if long else code.address(bodies[0])
    return Executable(steps, memory, start, Filler(shelf.keys), outputs, whole)


def compile_again(program: Program, own: int) -> Executable:
    """`compile_program`, for a caller that traces at every call, and mostly finds the same."""
    return _recent(program, own, machine.HOST)


@functools.lru_cache(maxsize=4)
def _recent(program: Program, own: int, _: machine.Host) -> Executable:
    return compile_program(program, own)


def compile_rows(loop: Loop, keys: Sequence[Hashable] = ()) -> tuple[Runner, Filler]:
    """A loop without carries, for any number of rows in arrays that the caller provides."""
    unit, shelf = Unit(), Shelf()
    rows = RowLoop(unit, loop, keys or _keys(loop.body, loop.own_inputs), shelf, range(loop.sums))
    return runnable(machine.compile_unit(unit), rows), Filler(shelf.keys)


def runnable(code: machine.Code, rows: RowLoop) -> Runner:
    function = code.function(rows.name, 5, 3)
    return Runner(function, rows.tile, rows.cost, rows.work_size, len(rows.addresses))
