"""A quick call of `jit`: a built-in function, made with Python's C interface.

A call through Python and ctypes would cost more than most functions take to run. This one function
serves every `jit`. It reads a table of what to check and what to run, and hands any call that does
not fit to the general way.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from ...core.mode import transform
from . import machine
from .writer import FLOAT, INT, POINTER, Function, Register, Unit

_USED = """PyBytes_AsString PyContextVar_Get PyErr_Clear PyErr_NoMemory PyErr_Occurred
    PyFloat_AsDouble PyFloat_FromDouble PyMem_Free PyMem_Malloc PyObject_Call PyObject_CallOneArg
    PyObject_Type PyTuple_GetItem PyTuple_New PyTuple_SetItem PyTuple_Size Py_DecRef"""
_ARGUMENTS_AND_KEYWORDS = 3
_HEAD = 8  # the general way, the running transform, None, int, slots, and the three counts
FLAGS = 3  # the last outputs: whether the guard holds, a fault, whether the call is spoiled


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Quick(NamedTuple):
    body: int  # the address of body(work, shared)
    slots: int
    shelf: Any
    outputs: Any  # their slots
    build: Callable[[tuple[float, ...]], Any]


def _write(f: Function) -> None:
    own, arguments, keywords = f.arguments
    table, null = f.call("PyBytes_AsString", own, returns=POINTER), f.pointer("null")
    general, running, none, whole = (table.load(i, element=POINTER) for i in range(4))
    slots, count, checks, variants = (table.load(i, element=INT) for i in range(4, _HEAD))
    work = f.call("PyMem_Malloc", slots * 8, returns=POINTER)
    with f.when(work == null):
        f.finish(f.call("PyErr_NoMemory", returns=POINTER))

    def give_up_if(condition: Register) -> None:
        with f.when(condition):
            f.call("PyMem_Free", work)
            f.call("PyErr_Clear")
            f.finish(f.call("PyObject_Call", general, arguments, keywords, returns=POINTER))

    def dropped(reference: Register) -> Register:
        f.call("Py_DecRef", reference)  # only its address is wanted
        return reference

    give_up_if((keywords != null) | (f.call("PyTuple_Size", arguments, returns=INT) != count))
    f.call("PyContextVar_Get", running, null, work, returns="i32")
    give_up_if(dropped(work.load(element=POINTER)) != none)
    with f.when(checks > 0), f.loop(checks) as loop:
        check = table.at(count * 2 + loop.index * 3 + _HEAD)
        read, source, found = (check.load(i, element=POINTER) for i in range(3))
        give_up_if(dropped(f.call("PyObject_CallOneArg", read, source, returns=POINTER)) != found)
    with f.when(count > 0), f.loop(count, [f.index(0)]) as loop:
        given = f.call("PyTuple_GetItem", arguments, loop.index, returns=POINTER)
        kind, fixed = (table.load(loop.index * 2 + (_HEAD + i), element=POINTER) for i in range(2))
        give_up_if((fixed != null) & (fixed != given))
        with f.when(fixed == null, loop.values) as loop.values:
            give_up_if(dropped(f.call("PyObject_Type", given, returns=POINTER)) != kind)
            number = f.call("PyFloat_AsDouble", given, returns=FLOAT)
            with f.when(kind == whole):
                failed = f.call("PyErr_Occurred", returns=POINTER) != null
                give_up_if(failed | (abs(number) >= 2.0**53))
            work.store(loop.values[0], number)
            loop.values[0] += 1

    with f.loop(variants) as loop:
        variant = table.at(count * 2 + checks * 3 + loop.index * 5 + _HEAD)
        body, shelf, outputs, build = (variant.load(i, element=POINTER) for i in range(4))
        size = variant.load(4, element=INT)
        f.call_at(body, work, shelf)
        holds, fault, spoiled = (
            work.load(outputs.load(size + i, element=INT)) for i in range(FLAGS)
        )
        with f.when(holds != 0):
            with f.loop(size + 1, [fault + spoiled]) as items:  # 0·x is 0 only for a finite x
                items.values[0] += work.load(outputs.load(items.index, element=INT)) * 0.0
            give_up_if(items.values[0] != 0)
            numbers = f.call("PyTuple_New", size, returns=POINTER)
            give_up_if(numbers == null)
            with f.when(size > 0), f.loop(size) as items:
                number = work.load(outputs.load(items.index, element=INT))
                boxed = f.call("PyFloat_FromDouble", number, returns=POINTER)
                f.call("PyTuple_SetItem", numbers, items.index, boxed, returns="i32")
            f.call("PyMem_Free", work)
            result = f.call("PyObject_CallOneArg", build, numbers, returns=POINTER)
            dropped(numbers)
            f.finish(result)
    f.call("PyMem_Free", work)
    f.finish(f.call("PyObject_Call", general, arguments, keywords, returns=POINTER))


@functools.cache
def _method() -> tuple[_PyMethodDef, machine.Code]:
    for name in _USED.split():
        llvm.add_symbol(name, ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, name)))
    unit = Unit()
    _write(f := unit.function("entry", POINTER, POINTER, POINTER))
    unit.functions.append(f)
    code = machine.compile_unit(unit)
    return _PyMethodDef(b"compiled", code.address(f.name), _ARGUMENTS_AND_KEYWORDS), code


_new_built_in = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.py_object
)(("PyCFunction_NewEx", ctypes.pythonapi))


def built_in(
    general: Callable[..., Any],
    arguments: Sequence[tuple[Any, bool]],
    checks: Sequence[tuple[Any, Any, Any]],
    variants: Sequence[Quick],
    keep: Any,
) -> Callable[..., Any]:
    """For calls like one with these arguments, each of which is a number or else is fixed."""
    slots = max(variant.slots for variant in variants) + 1
    words = [id(general), id(transform), id(None), id(int), slots]
    words += len(arguments), len(checks), len(variants)
    for x, is_number in arguments:
        words += id(type(x)), 0 if is_number else id(x)
    words += [id(x) for check in checks for x in check]
    for body, _, shelf, outputs, build in variants:
        words += body, shelf.ctypes.data, outputs.ctypes.data, id(build), len(outputs) - FLAGS
    alive = general, tuple(arguments), tuple(checks), tuple(variants), keep, (method := _method())
    table = np.array(words, np.uint64).tobytes()
    return _new_built_in(ctypes.addressof(method[0]), table, alive)  # type: ignore[no-any-return]
