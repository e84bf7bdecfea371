"""A deep copy of a model in which other nodes stand for its parameters."""

import pickle
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from io import BytesIO
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import ref

from ..core.value import Value
from .contents import Contents, attributes_of

_SHARED = (type, FunctionType, BuiltinFunctionType, CodeType, ModuleType, property, ref)
_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__")


def copy_with(model: Any, contents: Contents, replacements: Mapping[Value, Value]) -> Any:
    """Functions and the attributes of classes may hold nodes too, and are then copied as well."""
    swaps: dict[int, Any] = {id(node): replacements.get(node, node) for node in contents.nodes()}
    functions = [f for f in contents.functions() if Contents(f).nodes()]
    cells = {id(cell): (cell, CellType()) for f in functions for cell in f.__closure__ or ()}
    for f in functions:  # empty for now, since they may refer to the model
        closure = tuple(cells[id(cell)][1] for cell in f.__closure__ or ())
        swaps[id(f)] = FunctionType(f.__code__, f.__globals__, f.__name__, None, closure)

    places = [(swaps[id(f)], name, getattr(f, name)) for f in functions for name in _FUNCTION_STATE]
    for cell, new in cells.values():
        with suppress(ValueError):  # a variable that has no value yet
            places.append((new, "cell_contents", cell.cell_contents))
    holding = [x if Contents(x).nodes() else None for _, _, x in places]
    on_classes = [
        (module, name, shared)
        for _, module in contents.modules
        for name, shared in attributes_of(module).items()
        if shared is getattr(type(module), name, None) and Contents(shared).nodes()
    ]

    twin, copies, on_classes = _swapped((model, holding, on_classes), swaps)
    for (owner, name, original), copy in zip(places, copies, strict=True):
        setattr(owner, name, original if copy is None else copy)
    for module, name, copy in on_classes:
        vars(module)[name] = copy
    return twin


def _swapped(thing: Any, swaps: Mapping[int, Any]) -> Any:
    """A deep copy with objects swapped by their ids. `deepcopy` cannot swap a function."""
    aside: list[Any] = []
    copied = partial(deepcopy, memo={})

    class Writer(pickle.Pickler):
        def persistent_id(self, x: Any) -> int | None:
            if id(x) in swaps or isinstance(x, _SHARED):
                aside.append(swaps.get(id(x), x))
            elif hasattr(x, "__deepcopy__") and not Contents(x).nodes():
                aside.append(copied(x))
            else:
                return None
            return len(aside) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return aside[position]

    Writer(stream := BytesIO()).dump(thing)
    return Reader(BytesIO(stream.getvalue())).load()
