"""Finding the `Value`s that an object holds, and copying the object with others in their place."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from io import BytesIO
from itertools import chain
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias, TypeVar
from weakref import ref

from ..core.support.lists import NodeList
from ..core.value import Value
from .objects import Children, Via, children, class_attributes

T = TypeVar("T")
# The way to an item: the way to its holder, the format of the last step, and that step's key.
Path: TypeAlias = "tuple[Path, str, object] | None"

_EMPTY = frozenset({float, int, bool, str, bytes, type(None), complex, range, ModuleType})
_LISTS, _NODE = frozenset({list, NodeList, tuple}), frozenset({Value})
_PACKAGE = __name__.partition(".")[0]


class Owner:
    """Marks a class of ours that owns its nodes. Others, such as optimisers, only refer to some."""


class Steps(NamedTuple):
    """Children whose paths are written alike: `form` is "[{}]" or ".{}", for example."""

    form: str
    keys: Collection[Any]
    values: Collection[Any]


class Contents:
    """All that `root` holds, in the order of attributes and items, each under the first path to it.

    With `narrow`, the search enters only owners, lists, tuples, dicts and arrays, as version 1 of
    the model files did.

    >>> list(Contents({"w": [0, Value(2)]}).paths().values())
    ["['w'][1]"]
    """

    def __init__(self, root: object, narrow: bool = False) -> None:
        self.owners: list[tuple[Path, Any]] = []
        self._nodes: list[tuple[Path, Steps]] = []
        self._steps_from = _narrow_steps if narrow else steps_from
        self._seen: dict[int, object] = {}  # a module may point back at its owner
        searches = [self._search([root] if isinstance(root, Value) else root, None)]
        while searches:  # not recursion, since a chain of objects may be long
            if inner := next(searches[-1], None):
                searches.append(self._search(*inner))
            else:
                searches.pop()

    def _search(self, holder: object, path: Path) -> Iterator[tuple[object, Path]]:
        """Note the nodes in `holder`, and yield each item that needs a search of its own."""
        self._seen[id(holder)] = holder
        if isinstance(holder, Owner):
            self.owners.append((path, holder))
        for form, keys, items in self._steps_from(holder):
            for key, item in zip(keys, items, strict=True):
                kind = type(item)
                if kind in _EMPTY:
                    continue
                if kind in _LISTS:  # weights and data come in long ones, which need no loop
                    if _EMPTY.issuperset(map(type, item)):
                        continue
                    if _NODE.issuperset(map(type, item)):
                        self._nodes.append(((path, form, key), _by_position(item)))
                        continue
                if isinstance(item, Value):
                    self._nodes.append((path, Steps(form, (key,), (item,))))
                elif id(item) not in self._seen:
                    yield item, (path, form, key)

    def nodes(self) -> Collection[Value]:
        return dict.fromkeys(chain.from_iterable(steps.values for _, steps in self._nodes))

    def functions(self) -> list[FunctionType]:
        return [holder for holder in self._seen.values() if type(holder) is FunctionType]

    def paths(self) -> dict[Value, str]:
        """Return each node's path, such as `layers[0].neurons[1].w[2]`. No two are the same."""
        found: dict[Value, str] = {}
        taken: set[str] = set()
        for path, (form, keys, nodes) in self._nodes:
            start = path_text(path)
            for key, node in zip(keys, nodes, strict=True):
                if node not in found:
                    text = (start + form.format(key)).removeprefix(".")
                    found[node] = f"{text}#{len(found)}" if text in taken else text
                    taken.add(text)
        return found


def path_text(path: Path) -> str:
    steps = []
    while path:
        path, form, key = path
        steps.append(form.format(key))
    return "".join(reversed(steps)).removeprefix(".")


# ---- Where the search goes. Model files store these paths, so their spelling must not change.


def steps_from(holder: object) -> Iterator[Steps]:
    """Yield the children of `holder` that may hold its nodes: its data, and not its code."""
    kind: Any = type(holder)
    is_ours = _is_ours(kind)
    if is_ours and isinstance(holder, Owner):
        yield _by_name(vars(holder))
    elif not isinstance(holder, type | ModuleType):
        skips_attributes = is_ours or kind in (FunctionType, MethodType, partial)
        for group in children(holder, built_in_slots=True):
            if not (skips_attributes and group.via in (Via.SLOT, Via.ATTRIBUTE)):
                yield from _spelled(group)
        if isinstance(holder, Owner):
            yield _by_name(_shared_by_class(holder))


@lru_cache(maxsize=1024)
def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == _PACKAGE


def _shared_by_class(owner: Owner) -> dict[str, object]:
    shared = class_attributes(base for base in type(owner).__mro__[:-1] if not _is_ours(base))
    return {name: value for name, value in shared.items() if name not in vars(owner)}


def _spelled(group: Children) -> Iterator[Steps]:
    via, _, keys, values = group
    if via is Via.INDEX:
        yield _by_position(values)
    elif via is Via.MEMBER:
        yield _by_position(sorted(values, key=_rank_in_set))
    elif via is Via.KEY and all(map(_prints_the_same, keys)):
        yield Steps("[{!r}]", keys, values)
    elif via is Via.KEY:
        yield _by_position(keys, ".keys()[{}]")
        yield _by_position(values, ".values()[{}]")
    elif via is Via.DEFAULT:
        names = [key if isinstance(key, str) else f"__defaults__[{key}]" for key in keys]
        yield Steps(".{}", names, values)
    elif via is not Via.CODE:
        yield Steps(".{}", keys, values)


def _narrow_steps(holder: Any) -> Iterator[Steps]:
    if isinstance(holder, Owner):
        yield _by_name(vars(holder))
    elif isinstance(holder, dict):
        yield Steps("[{!r}]", holder.keys(), holder.values())
    elif isinstance(holder, list | tuple) or getattr(holder, "dtype", None) == "O":
        yield _by_position(holder)


def _by_position(items: Collection[object], form: str = "[{}]") -> Steps:
    return Steps(form, range(len(items)), items)


def _by_name(attributes: Mapping[str, object]) -> Steps:
    return Steps(".{}", attributes.keys(), attributes.values())


def _prints_the_same(key: object) -> bool:
    """Whether a key can stand in a path that another run of the program must find again."""
    if isinstance(key, tuple):
        return all(map(_prints_the_same, key))
    by_address = repr(key) == object.__repr__(key)
    return not (by_address or isinstance(key, FunctionType | Value | Owner))


def _rank_in_set(item: object) -> tuple[str, int]:
    """A set's own order changes from run to run. The order in which nodes are made does not."""
    nodes = () if type(item) in _EMPTY else Contents(item, narrow=True).nodes()
    return next(((node.label or "", node.order) for node in nodes), ("", -1))


# ---- Copying

_NEVER_COPIED = (type, FunctionType, BuiltinFunctionType, CodeType, ModuleType, property, ref)
_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__")


def copy_with(root: T, contents: Contents, replacements: Mapping[Value, Value]) -> T:
    """Return a deep copy of `root` in which these nodes are replaced, and all others are shared.

    Unlike `deepcopy`, this also copies the closures and class attributes that hold nodes.
    """
    swaps: dict[int, Any] = {id(node): replacements.get(node, node) for node in contents.nodes()}
    functions = [f for f in contents.functions() if _holds_nodes(f)]
    cells = {id(cell): (cell, CellType()) for f in functions for cell in f.__closure__ or ()}
    for f in functions:  # with empty cells for now, since those may refer to the root
        closure = tuple(cells[id(cell)][1] for cell in f.__closure__ or ())
        swaps[id(f)] = FunctionType(f.__code__, f.__globals__, f.__name__, None, closure)

    places = [(swaps[id(f)], name, getattr(f, name)) for f in functions for name in _FUNCTION_STATE]
    for cell, new in cells.values():
        with suppress(ValueError):  # a variable that has no value yet
            places.append((new, "cell_contents", cell.cell_contents))
    to_copy = [x if _holds_nodes(x) else None for _, _, x in places]
    on_classes = [
        (owner, name, shared)
        for _, owner in contents.owners
        for name, shared in _shared_by_class(owner).items()
        if _holds_nodes(shared)
    ]

    twin: T
    twin, copies, on_classes = _copy_swapping((root, to_copy, on_classes), swaps)
    for (holder, name, original), copy in zip(places, copies, strict=True):
        setattr(holder, name, original if copy is None else copy)
    for owner, name, copy in on_classes:
        vars(owner)[name] = copy
    return twin


def _holds_nodes(x: object) -> bool:
    return bool(Contents(x).nodes())


def _copy_swapping(root: Iterable[object], swaps: Mapping[int, object]) -> Any:
    """Copy deeply, swapping objects by their ids. It pickles: `deepcopy` cannot swap a function."""
    aside: list[object] = []
    copied = partial(deepcopy, memo={})

    class Writer(pickle.Pickler):
        def persistent_id(self, x: object) -> int | None:
            if id(x) in swaps or isinstance(x, _NEVER_COPIED):
                aside.append(swaps.get(id(x), x))
            elif hasattr(x, "__deepcopy__") and not _holds_nodes(x):
                aside.append(copied(x))
            else:
                return None
            return len(aside) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> object:
            return aside[position]

    Writer(stream := BytesIO()).dump(root)
    return Reader(BytesIO(stream.getvalue())).load()
