"""`jit`: one call of a function, as machine code.

The code is itself a Python built-in function, made with Python's C interface: a call through
ctypes would cost more than most functions take to run.
"""

import ctypes
from array import array
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import llvmlite.binding as llvm

from ..core import mode
from ..core.value import Value
from ..transforms.nests import NUMBER, Shape, build, flatten
from . import machine
from .calls import Call, Compilable
from .vmap import Vmap
from .writer import INT, POINTER, Function

_USED = """PyObject_IsInstance PyFloat_Type PyFloat_AsDouble PyFloat_FromDouble PyBytes_AsString
    PyTuple_New PyTuple_SetItem PyMem_Malloc PyMem_Free PyErr_NoMemory"""
for _name in _USED.split():
    llvm.add_symbol(_name, ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, _name)))
_METH_FASTCALL = 0x80
_new_built_in = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _entry(call: Call, inputs: int) -> Function:
    """entry(shared bytes, *floats) gives a tuple of the results and then 0.0.

    It gives () if the arguments are not so many floats, or if the eager engine must decide.
    """
    f = Function("entry", POINTER, POINTER, INT)
    _, arguments, count = f.arguments
    f.declarations["PyFloat_Type"] = "@PyFloat_Type = external global i8"
    float_type, outputs = f.pointer("@PyFloat_Type"), call.result_shape.size
    work = f.call("PyMem_Malloc", 8 * call.slots, returns=POINTER)
    with f.when(work == f.pointer("null")):
        f.finish(f.call("PyErr_NoMemory", returns=POINTER))

    def give_up() -> None:
        f.call("PyMem_Free", work)
        f.finish(f.call("PyTuple_New", 0, returns=POINTER))

    with f.when(count != inputs + 1):
        give_up()
    if inputs:
        with f.loop(inputs) as loop:
            argument = arguments.load(loop.index + 1, element=POINTER)
            with f.when(f.call("PyObject_IsInstance", argument, float_type, returns="i32") != 1):
                give_up()
            work.store(loop.index, f.call("PyFloat_AsDouble", argument, returns="double"))
    f.call(
        "body", work, f.call("PyBytes_AsString", arguments.load(element=POINTER), returns=POINTER)
    )
    results = work.at(call.results)
    with f.when(results.load(outputs) != 0):
        give_up()
    answer = f.call("PyTuple_New", outputs + 1, returns=POINTER)
    with f.when(answer != f.pointer("null")), f.loop(outputs + 1) as loop:
        number = f.call("PyFloat_FromDouble", results.load(loop.index), returns=POINTER)
        f.call("PyTuple_SetItem", answer, loop.index, number, returns="i32")
    f.call("PyMem_Free", work)
    f.finish(answer)
    return f


def _builder(shape: Shape) -> Callable[[Any], Any]:
    """`build` for this shape. The usual results are cut from the tuple in one C call."""

    def part(child: Shape, start: int) -> int | slice | None:
        flat = child.kind is tuple and all(item == NUMBER for item in child.children)
        return start if child == NUMBER else slice(start, start + child.size) if flat else None

    if (whole := part(shape, 0)) is not None:
        return itemgetter(whole)
    if shape.kind is tuple and len(shape.children) == 2:
        first, second = shape.children
        if None not in (parts := (part(first, 0), part(second, first.size))):
            return itemgetter(*parts)
    return lambda numbers: build(shape, numbers)


class _Compiled:
    def __init__(self, function: Compilable, shape: Shape) -> None:
        call = Call(function, shape, ["row"] * shape.size)
        code = machine.compile_functions([*call.functions(1, 1), _entry(call, shape.size)])
        method = _PyMethodDef(b"compiled", code.address("entry"), _METH_FASTCALL)
        self.run = _new_built_in(ctypes.addressof(method), (code, method), None)  # keeps both alive
        self.build, self._shared = _builder(call.result_shape), call.shared
        self.constants = None if call.shared.nodes else self.shared()

    def shared(self) -> bytes:
        return array("d", [*self._shared(), 0.0]).tobytes()  # never empty, so never false


class Jit(Compilable):
    _for_floats: _Compiled | None = None  # the code for the latest call on bare numbers

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if mode.transform.get():
            return self.f(*args, **kwargs)
        if (code := self._for_floats) and not kwargs:  # noqa: SIM102
            if results := code.run(code.constants or code.shared(), *args):
                return code.build(results)

        numbers, shape = flatten((args, kwargs))
        if any(issubclass(kind, Value) for kind in set(map(type, numbers))):
            return self.f(*args, **kwargs)
        code = self.code_for(shape, lambda: _Compiled(self, shape))
        if (
            not kwargs
            and self.model is None
            and shape.children[0].children == (NUMBER,) * len(args)
        ):
            self._for_floats = code
        results = code.run(code.constants or code.shared(), *numbers)
        return code.build(results or tuple(self.eagerly(shape, numbers)))


def jit(f: Callable[..., Any], *, on_error: str = "raise") -> Callable[..., Any]:
    """`f` as machine code: numbers in, plain numbers out. It compiles for each new shape of input.

    With on_error="nan", a call that would raise gives NaN.

    >>> jit(lambda x, y: x * y + 1)(2, 3)
    7.0
    """
    compiled = Jit(f, on_error)
    if isinstance(f, Vmap):  # which is compiled already
        return f if on_error == "raise" else Vmap(f.f, on_error, f.in_axes)
    return compiled
