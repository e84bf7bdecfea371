"""Compiling LLVM functions for this computer."""

import ctypes
import functools
import platform
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from .. import progress
from .writer import ASSETS, Function, Unit

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

LINES_AT_ONCE = 20_000  # Ctrl-C is answered between these pieces
MOST_OPTIMISED, MOST_SCHEDULED = 4_000, 600_000  # in lines; past each, compiling gets cheaper


class Host(NamedTuple):
    cpu: str
    features: str
    lanes: int  # floats in a vector
    registers: int


def _this_host() -> Host:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system
        features = ""
    present = features.split(",")
    lanes = 8 if "+avx512f" in present else 4 if "+avx" in present else 2
    many = lanes == 8 or platform.machine().lower() in ("arm64", "aarch64")
    return Host(llvm.get_host_cpu_name(), features, lanes, 32 if many else 16)


HOST = _this_host()


class Code:
    """Machine code, which is freed along with this object."""

    def __init__(
        self, pieces: Sequence[str], assets: bytes, lines: int, host: Host, inline: bool
    ) -> None:
        self.assets = np.frombuffer(assets, np.int64).copy()
        resources = ExitStack()
        weakref.finalize(self, resources.close).atexit = False  # by then llvmlite may be gone
        context = resources.enter_context(llvm.create_context())  # its constants go with it
        effort = 2 if lines <= MOST_OPTIMISED else 1 if lines <= MOST_SCHEDULED else 0
        target = llvm.Target.from_default_triple()
        machine = target.create_target_machine(host.cpu, host.features, effort, jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), machine)
        resources.enter_context(self._engine)
        for piece in pieces:
            module = llvm.parse_assembly(piece, context)
            self._engine.add_module(module)
            if assets and piece is pieces[0]:
                start = module.get_global_variable("assets")
                self._engine.add_global_mapping(start, self.assets.ctypes.data)
            if inline and effort == 2:
                _optimise(module, machine)
            self._engine.finalize_object()
            self._engine.remove_module(module)  # its machine code stays
            module.close()
            progress.tick(piece.count("\n") // 3)

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def function(self, name: str, pointers: int, integers: int = 0) -> Any:
        """Return a callable that takes addresses and then integers, and releases the GIL."""
        types = [ctypes.c_void_p] * pointers + [ctypes.c_int64] * integers
        function = ctypes.CFUNCTYPE(None, *types)(self.address(name))
        function.code = self  # type: ignore[attr-defined]  # which it keeps alive
        return function


def _optimise(module: Any, machine: Any) -> None:
    module.data_layout, module.triple = str(machine.target_data), machine.triple
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)


_remembered = functools.lru_cache(maxsize=32)(Code)


def compile_unit(unit: Unit, inline: bool = False) -> Code:
    """Compile a unit, unless it is small and has been compiled recently.

    `inline` runs LLVM's own passes. They double the time to get ready, and pay only where a few
    dozen instructions run between calls.
    """
    lines = sum(len(function.lines) for function in unit.functions)
    is_small = lines <= LINES_AT_ONCE and len(unit.assets) < 2**20
    build = _remembered if is_small else Code
    return build(tuple(_pieces(unit.functions)), bytes(unit.assets), lines, HOST, inline)


def _pieces(functions: Sequence[Function]) -> Iterator[str]:
    group: list[Function] = []
    lines = 0
    for function in functions:
        group.append(function)
        lines += len(function.lines)
        if lines > LINES_AT_ONCE or function is functions[-1]:
            declared = {name: text for f in group for name, text in f.declarations.items()}
            for f in group:
                declared.pop(f.name, None)
            yield "\n".join([ASSETS, *declared.values(), *(f.text() for f in group)])
            group, lines = [], 0
