"""The numbers of the call that is being traced. They are worked out only when something asks."""

import ctypes
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...arrays.floats import numpys_result
from ...core.operations.operation import BUILT_IN
from ...core.rules import divide, power
from ..ir.builder import Builder, Key, OpenLoop
from ..ir.closing import OUTLIVED, close, close_loop
from ..ir.program import Program, Ref
from ..pipeline import compile_again


def _item(address: float, index: float) -> float:
    return ctypes.c_double.from_address(int(address) + 8 * int(index)).value


OPERATIONS = {op.machine: op for op in BUILT_IN.values() if op.machine}
OPERATIONS["log1p_of_fraction"] = OPERATIONS["log1p"]
_MEANINGS: dict[str, Callable[..., Any]] = {
    **{kind: op.value for kind, op in OPERATIONS.items()},
    **{kind: getattr(operator, kind) for kind in "lt le eq ne".split()},
    "div": divide,
    "pow": power,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "not": operator.not_,
    "dot": lambda *xs: reduce(operator.add, map(operator.mul, xs, xs[len(xs) // 2 :])),
    "erf": lambda x, bell: math.erf(x),
    "erfc": lambda x, bell: math.erfc(x),
    "bitand": lambda a, b: int(a) & int(b),
    "bitor": lambda a, b: int(a) | int(b),
    "bitxor": lambda a, b: int(a) ^ int(b),
    "load": _item,
}


class Samples:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.inputs: dict[Ref, float] = {}
        self.known: dict[Ref, float] = {}
        # For a parameter that is an item of a row: the array, the index, where the item lies,
        # and whether the parameter is the address there, of a whole row.
        self.items: dict[Ref, tuple[Ref, Ref, int, int, bool]] = {}
        self.aliases: dict[Ref, Ref] = {}  # a carry starts as its first value
        self._memory: dict[Ref, Any] = {}  # which known addresses point into

    def assign(self, numbers: Mapping[Ref, float], scopes: int = 0) -> None:
        """Give new numbers to these scopes of parameters or, with no scope, to the inputs."""
        scopes_of = self._builder.scopes
        known = self.known.items() if scopes else ()
        self.known = {ref: x for ref, x in known if not scopes_of(ref) & scopes}
        self._memory = {ref: x for ref, x in self._memory.items() if ref in self.known}
        (self.known if scopes else self.inputs).update(numbers)

    def __call__(self, wanted: Ref) -> float:
        code, known, waiting = self._builder.code, self.known, [wanted]
        while waiting:
            if (ref := waiting.pop()) in known:
                continue
            kind, operands, detail = code[ref]
            if kind == "result":
                self._run(code[operands[0]][2], detail)
                continue
            if kind == "array":
                operands = self._outside(ref)
            if kind == "parameter":
                if ref not in self.items and ref not in self.aliases:
                    raise TypeError(OUTLIVED)
                operands = self.items[ref][:2] if ref in self.items else (self.aliases[ref],)
            if missing := [x for x in operands if x not in known]:
                waiting += [ref, *missing]
            else:
                known[ref] = self._compute(ref, [known[x] for x in operands])
        return float(known[wanted])

    def compute(self, refs: Sequence[Ref]) -> None:
        """Work out all these by one compiled program, in which loops are fused."""
        builder, known = self._builder, self.known
        given = {x: known[x] for x in known if builder.code[x][0] == "parameter"} | self.inputs
        program = close(builder, list(given), refs)[0]
        loops = sum(kind in ("loop", "array", "cumsum") for kind, _, _ in program.code)
        if len(program.code) < 1000 * loops:  # or else it is quicker to compile just the loops
            executable = compile_again(program, 0)
            block = executable.run((), list(given.values()))
            known.update(zip(refs, block.array[executable.outputs].tolist(), strict=True))
            self._memory.update(dict.fromkeys(refs, block))

    def _compute(self, ref: Ref, numbers: Sequence[float]) -> float:
        kind, _, detail = self._builder.code[ref]
        if kind in ("input", "constant"):
            return (self.inputs if kind == "input" else self._builder.constants)[ref]
        if ref in self.aliases:
            return numbers[0]
        if kind == "parameter":
            first, step, is_address = self.items[ref][2:]
            place = first + step * numbers[1]
            return numbers[0] + 8 * place if is_address else _item(numbers[0], place)
        if kind in ("array", "cumsum"):
            operands = self._outside(ref)
            executable = compile_again(close(self._builder, operands, [ref])[0], len(operands))
            self._memory[ref] = block = executable.run(numbers)
            return float(block.array[executable.outputs[0]])
        if kind == "item":
            return _item(numbers[0], detail.offset + np.dot(numbers[1:], detail.strides))
        if kind == "pack":
            self._memory[ref] = array = np.zeros(detail.size)
            array[list(detail.places)] = numbers
            return float(array.ctypes.data)
        try:
            return float(_MEANINGS[kind](*numbers))
        except (OverflowError, ValueError):
            return numpys_result(OPERATIONS[kind], numbers) if kind in OPERATIONS else math.nan

    def _outside(self, array: Ref) -> tuple[Ref, ...]:
        """Return what an array is made from: the nearest instructions that depend on no axis."""
        builder, stores = self._builder, self._builder.code[array][1]
        inside = builder.indexed_behind(stores)
        used = {*stores, *(x for ref in inside for x in builder.code[ref][1])}
        return tuple(sorted(x for x in used.difference(inside) if x not in builder.constants))

    def _run(self, loop: OpenLoop, wanted: Key) -> None:
        """Compile and run a loop. It writes an array only if that is the wanted result."""
        keys = [key for key in loop.results if key[0] != "array" or key == wanted]
        closed, operands, places = close_loop(self._builder, loop, keys)
        count = len(operands)
        code = [("input", (), None)] * count + [("loop", tuple(range(count)), closed)]
        code += [("result", (count,), places[key]) for key in keys]  # type: ignore[misc]
        program = Program(count, tuple(code), tuple(range(count + 1, len(code))))
        executable = compile_again(program, count)
        block = executable.run(list(map(self, operands)))
        for key, number in zip(keys, block.array[executable.outputs].tolist(), strict=True):
            self.known[loop.results[key]] = number
            if key[0] == "array" or key[1] in loop.sizes:
                self._memory[loop.results[key]] = block

    def array(self, ref: Ref, size: int) -> Any:
        """Return a copy of the array that an instruction is the address of."""
        return np.array((ctypes.c_double * size).from_address(int(self(ref))))
