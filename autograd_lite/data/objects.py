"""What a Python object refers to: its items, attributes, slots, closure and class.

`children` takes one step. Callers decide which steps to follow: `nn` to find a model's parameters,
the compiler to watch what a function can read. No property or `__getattr__` is ever run.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property, lru_cache, partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple

from .tables import is_pandas


class Via(Enum):
    """How an object leads to its children. The comments say what `Children.source` is."""

    INDEX = auto()  # a list, tuple, deque, or array or frame of objects
    KEY = auto()  # a mapping
    MEMBER = auto()  # a set, whose members have no keys but their positions in this iteration
    SLOT = auto()  # the object, whose empty slots are left out
    ATTRIBUTE = auto()  # the `__dict__` of an object, a module or a class
    CELL = auto()  # a dict of a closure's cells by name; the empty ones have no child
    DEFAULT = auto()  # a function: keyword-only defaults by name, then the others by position
    BOUND = auto()  # a partial or a method, whose attributes cannot change
    CODE = auto()  # the object, whose attribute leads to code: `__func__`, `fget`, `__class__`


class Children(NamedTuple):
    """Those children of one object that are reached in the same way."""

    via: Via
    source: Any
    keys: Collection[Any]
    values: Collection[Any]


_CODE = (
    (MethodType | staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
    (cached_property, ("func",)),
    (type, ("__bases__",)),
)


def children(x: Any, built_in_slots: bool = False) -> Iterator[Children]:
    """Yield what `x` refers to directly, in a stable order: items first, then attributes.

    A function's globals are not among them, since only its code says which it reads. With
    `built_in_slots`, the fields of types written in C count as slots, such as `default_factory`.

    >>> [(group.via.name, list(group.keys)) for group in children(partial(max, 1))][0]
    ('BOUND', ['func', 'args', 'keywords'])
    """
    kind: Any = type(x)
    if kind is list or kind is tuple:
        yield Children(Via.INDEX, x, range(len(x)), x)
        return
    if kind is FunctionType:
        yield from _captured(x)
    elif kind is MethodType:
        yield _named(Via.BOUND, x, ("__self__",))
    elif isinstance(x, partial):
        yield _named(Via.BOUND, x, ("func", "args", "keywords"))
    elif isinstance(x, (list, tuple, deque)):
        yield Children(Via.INDEX, x, range(len(x)), x)
    elif is_pandas(x) or (hasattr(kind, "dtype") and hasattr(kind, "__array__")):
        rows = _objects_in(x)  # before Mapping, which a sparse matrix may be too
        yield Children(Via.INDEX, x, range(len(rows)), rows)
        return
    elif isinstance(x, Mapping):
        yield Children(Via.KEY, x, list(x), list(x.values()))
    elif isinstance(x, Set):
        yield Children(Via.MEMBER, x, range(len(x)), list(x))
    if slots := slots_of(kind, built_in_slots):
        yield _slot_values(x, slots)
    if kind.__dictoffset__ and hasattr(x, "__dict__"):
        yield _by_key(Via.ATTRIBUTE, vars(x), vars(x))
    for kinds, names in _CODE:
        if isinstance(x, kinds):
            yield _named(Via.CODE, x, names)
    yield Children(Via.CODE, x, ("__class__",), (kind,))


def _named(via: Via, x: object, names: tuple[str, ...]) -> Children:
    return Children(via, x, names, [getattr(x, name) for name in names])


def _by_key(via: Via, source: object, found: Mapping[Any, Any]) -> Children:
    return Children(via, source, found.keys(), found.values())


def _objects_in(table: Any) -> Collection[Any]:
    """Return the rows of an array or a frame that holds objects, and none of any other."""
    if is_pandas(table):
        dtypes = table.dtypes if table.ndim == 2 else [table.dtype]
        return table.to_numpy() if any(dtype == "O" for dtype in dtypes) else ()
    if getattr(table.dtype, "kind", None) != "O":
        return ()
    return table.__array__() if table.ndim else [table.item()]


def cells_of(function: FunctionType) -> dict[str, CellType]:
    """Return the cells of a function's closure, by the names of their variables."""
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _captured(function: FunctionType) -> Iterator[Children]:
    cells, contents = cells_of(function), {}
    for name, cell in cells.items():
        with suppress(ValueError):  # a variable that has no value yet
            contents[name] = cell.cell_contents
    yield _by_key(Via.CELL, cells, contents)
    defaults: dict[Any, Any] = dict(function.__kwdefaults__ or {})
    yield _by_key(Via.DEFAULT, function, defaults | dict(enumerate(function.__defaults__ or ())))


@lru_cache(maxsize=1024)
def slots_of(kind: type, built_in: bool = False) -> dict[str, MemberDescriptorType]:
    """Return the slots that a class and its bases declare, bases first and in declared order."""
    found: dict[str, MemberDescriptorType] = {}
    for base in reversed(kind.__mro__):
        if built_in or "__slots__" in vars(base):
            order = {name: i for i, name in enumerate(vars(base).get("__slots__", ()))}
            own = [pair for pair in vars(base).items() if type(pair[1]) is MemberDescriptorType]
            found.update(sorted(own, key=lambda pair: order.get(pair[0], -1)))
    return found


def _slot_values(x: object, slots: Mapping[str, MemberDescriptorType]) -> Children:
    found = {}
    for name, slot in slots.items():
        with suppress(AttributeError):  # an empty slot
            found[name] = slot.__get__(x)
    return _by_key(Via.SLOT, x, found)


def class_attributes(classes: Iterable[type]) -> dict[str, Any]:
    """Return the data, and not the methods, that these classes share. The first of a name wins."""
    found: dict[str, Any] = {}
    for kind in classes:
        for name, value in vars(kind).items():
            if not (name.startswith(("__", "_abc_")) or hasattr(type(value), "__get__")):
                found.setdefault(name, value)
    return found
