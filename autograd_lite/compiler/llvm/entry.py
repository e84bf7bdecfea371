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

from ...core.support.mode import transform
from . import machine
from .writer import FLOAT, INT, POINTER, Function, Register, Unit

_USED = """PyBuffer_Release PyBytes_AsString PyContextVar_Get PyErr_Clear PyErr_NoMemory
    PyErr_Occurred PyFloat_AsDouble PyFloat_FromDouble PyMem_Free PyMem_Malloc PyObject_Call
    PyObject_CallOneArg PyObject_GetBuffer PyObject_Type PySequence_GetItem PySequence_Size
    PyTuple_New PyTuple_SetItem Py_DecRef"""
_ARGUMENTS_AND_KEYWORDS, _CONTIGUOUS_WITH_FORMAT = 3, 0x3C  # flags of a method, and of a buffer
_VIEW = 10  # words in a Py_buffer
_HEAD = 9  # the general way, the running transform, None, int, slots, and the four counts
_STEP = 6  # words: holder, place, action, type, and two that depend on the action
FLAGS = 3  # the last outputs: whether the guard holds, a fault, a domain error


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


# What to do with an argument. An array is copied, or else its address is the input.
FIXED, NUMBER, SEQUENCE, COPIED, ADDRESSED = range(5)


class Step(NamedTuple):
    """Takes one argument, or one item of a list or a tuple, if it is like the example."""

    holder: int  # 0 for the call's arguments, or else 1 more than the step that took the holder
    place: int
    action: int
    example: Any


class Quick(NamedTuple):
    body: int  # the address of body(work, shared)
    slots: int
    constants: Any
    outputs: Any  # their slots
    build: Callable[[tuple[float, ...]], Any]


def _write(f: Function) -> None:
    own, arguments, keywords = f.arguments
    table, null = f.call("PyBytes_AsString", own, returns=POINTER), f.pointer("null")
    general, running, none, whole = (table.load(i, element=POINTER) for i in range(4))
    slots, length, count, checks, variants = (table.load(i, element=INT) for i in range(4, _HEAD))
    work = f.call("PyMem_Malloc", (slots + count + (_VIEW + 1)) * 8, returns=POINTER)
    view, holders = work.at(slots), work.at(slots + _VIEW)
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

    give_up_if(keywords != null)
    f.call("PyContextVar_Get", running, null, work, returns="i32")
    give_up_if(dropped(work.load(element=POINTER)) != none)
    with f.when(checks > 0), f.loop(checks) as loop:
        check = table.at(count * _STEP + loop.index * 3 + _HEAD)
        read, source, found = (check.load(i, element=POINTER) for i in range(3))
        give_up_if(dropped(f.call("PyObject_CallOneArg", read, source, returns=POINTER)) != found)
    give_up_if(f.call("PySequence_Size", arguments, returns=INT) != length)
    holders.store(0, arguments)
    with f.when(count > 0), f.loop(count, [work]) as loop:
        step, (inputs,) = table.at(loop.index * _STEP + _HEAD), loop.values
        holder, place, action = (step.load(i, element=INT) for i in range(3))
        kind, detail = (step.load(i, element=POINTER) for i in (3, 4))
        size, holder = step.load(5, element=INT), holders.load(holder, element=POINTER)
        given = dropped(f.call("PySequence_GetItem", holder, place, returns=POINTER))
        give_up_if(dropped(f.call("PyObject_Type", given, returns=POINTER)) != kind)
        for case in f.cases(action, 5, loop.values):
            if case == FIXED:
                give_up_if(given != detail)
            elif case == SEQUENCE:
                give_up_if(f.call("PySequence_Size", given, returns=INT) != size)
                holders.store(loop.index + 1, given)
            elif case == NUMBER:
                inputs.store(0, number := f.call("PyFloat_AsDouble", given, returns=FLOAT))
                with f.when(kind == whole):
                    failed = f.call("PyErr_Occurred", returns=POINTER) != null
                    give_up_if(failed | (abs(number) >= 2.0**53))
                loop.values[0] = inputs.at(1)
            else:
                numbers, total = _floats_in(given, view, detail, size, give_up_if)
                if case == COPIED:
                    with f.loop(total) as items:
                        inputs.store(items.index, numbers.load(items.index))
                else:
                    inputs.store(0, numbers.as_number())
                loop.values[0] = inputs.at(total if case == COPIED else 1)

    with f.loop(variants) as loop:
        variant = table.at(count * _STEP + checks * 3 + loop.index * 5 + _HEAD)
        body, constants, outputs, build = (variant.load(i, element=POINTER) for i in range(4))
        size = variant.load(4, element=INT)
        f.call_at(body, work, constants)
        holds, fault, domain_error = (
            work.load(outputs.load(size + i, element=INT)) for i in range(FLAGS)
        )
        with f.when(holds != 0):
            with f.loop(size + 1, [fault + domain_error]) as items:  # 0·x is 0 only for a finite x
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


def _floats_in(
    array: Register,
    view: Register,
    shape: Register,
    dimensions: Register,
    give_up_if: Callable[[Register], None],
) -> tuple[Register, Register]:
    """Where the numbers of a contiguous array of floats lie, and how many it has."""
    f, flags = array.f, array.f.constant(_CONTIGUOUS_WITH_FORMAT, "i32")
    give_up_if(f.call("PyObject_GetBuffer", array, view, flags, returns="i32") != 0)
    letters, lengths = (view.load(i, element=POINTER) for i in (5, 6))
    differs = f.emit(f"load i16, {letters.to('i16')}, align 1", "i16") != ord("d")
    differs |= view.at(4).load_int32(1) != dimensions
    with f.when(~differs, [differs]) as found, f.loop(dimensions, found) as loop:
        length, wanted = (x.load(loop.index, element=INT) for x in (lengths, shape))
        found[0] = loop.values[0] = loop.values[0] | (length != wanted)
    numbers, size = view.load(0, element=POINTER), view.load(2, element=INT)
    f.call("PyBuffer_Release", view)  # the caller keeps the array alive
    give_up_if(found[0])
    return numbers, size >> 3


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
    steps: Sequence[Step],
    checks: Sequence[tuple[Any, Any, Any]],
    variants: Sequence[Quick],
    keep: Any,
) -> Callable[..., Any]:
    """For calls whose arguments pass these steps."""
    slots = max(variant.slots for variant in variants) + 1
    words = [id(general), id(transform), id(None), id(int), slots]
    words += sum(not step.holder for step in steps), len(steps), len(checks), len(variants)
    details: list[Any] = []
    for holder, place, action, x in steps:
        words += holder, place, action, id(type(x))
        if action in (COPIED, ADDRESSED):
            details.append(shape := np.array(x.shape, np.int64))
            words += shape.ctypes.data, x.ndim
        else:
            details.append(x if action == FIXED else type(x))
            words += id(x), len(x) if action == SEQUENCE else 0
    words += [id(x) for check in checks for x in check]
    for body, _, constants, outputs, build in variants:
        words += body, constants.ctypes.data, outputs.ctypes.data, id(build), len(outputs) - FLAGS
    alive = general, details, tuple(checks), tuple(variants), keep, (method := _method())
    table = np.array(words, np.uint64).tobytes()
    return _new_built_in(ctypes.addressof(method[0]), table, alive)  # type: ignore[no-any-return]
