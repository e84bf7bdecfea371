"""A deep copy of a model in which other nodes stand for its parameters."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from types import CellType, FunctionType
from typing import Any

from ..core.value import Value
from .contents import Contents, attributes_of


def copy_with(model: Any, contents: Contents, replacements: Mapping[Value, Value]) -> Any:
    """`deepcopy` would share functions and the attributes of classes, which may hold nodes too."""
    # `deepcopy` takes from this table what it finds there.
    copies: dict[int, Any] = {id(node): replacements.get(node, node) for node in contents.nodes()}

    def copied(x: Any) -> Any:
        return deepcopy(x, copies) if Contents(x).nodes() else x

    functions = [f for f in contents.functions() if Contents(f).nodes()]
    cells = {id(cell): (cell, CellType()) for f in functions for cell in f.__closure__ or ()}
    for f in functions:  # empty for now, since they may refer to the model
        closure = tuple(cells[id(cell)][1] for cell in f.__closure__ or ())
        copies[id(f)] = FunctionType(f.__code__, f.__globals__, f.__name__, None, closure)
    twin = deepcopy(model, copies)
    for cell, new in cells.values():
        with suppress(ValueError):  # a variable that has no value yet
            new.cell_contents = copied(cell.cell_contents)
    for f in functions:
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            setattr(copies[id(f)], name, copied(getattr(f, name)))
    for _, module in contents.modules:
        for name, shared in attributes_of(module).items():
            if shared is getattr(type(module), name, None) and Contents(shared).nodes():
                vars(deepcopy(module, copies))[name] = copied(shared)
    return twin
