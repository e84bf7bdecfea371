"""Listing what a function can read from outside: globals, closures, defaults and attributes.

The list is made from the names in its code, and in the code of the user's functions that those
lead to. It may hold more than is read, which at worst traces again. It never chooses a result.
"""

from __future__ import annotations

import dis
import functools
import inspect
import random
import sys
import time
import weakref
from collections import UserList, deque
from collections.abc import Iterator, Mapping, MappingView
from contextvars import ContextVar
from datetime import date
from operator import attrgetter
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.operations.operand import LazyArray
from ...core.operations.operation import Operation
from ...core.value import Value
from ...data.tables import is_pandas
from ...transforms.derivatives import Wrapper
from .stand_ins import StandIn

if TYPE_CHECKING:
    from .watch import Watch

OURS = __name__.partition(".")[0]
LIBRARIES = {OURS, "numpy", "scipy", "pandas", "sklearn", "matplotlib", "tqdm", "dask", "IPython"}
LIBRARIES |= {"pytest", "_pytest", *sys.stdlib_module_names}
_VOLATILE = {"time", "datetime", "random", "secrets", "uuid", "os", "posix", "nt", "numpy.random"}
_ATOMS = {float, int, bool, str, bytes, complex, range, type(None), np.float64, np.ufunc, Value}
_GLOBAL = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME")
_ANY_ATTRIBUTE = {"getattr", "setattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"}
_MAKERS = ("__new__", "__init__", "__post_init__")  # which run only if the class itself is reached
_TO_THE_CLASS = {"type", "__class__", "classmethod"}  # the ways there from an object
_CLOCKS = (time.time, time.time_ns, time.monotonic, time.localtime, time.gmtime, time.strftime)
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator, np.random.BitGenerator)


class _Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[tuple[str | None, str]]  # the global that each is read from, if any
    imports: frozenset[str]
    tests_types: bool  # whether it has `type(x)`, `is True` or the like


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> _Names:
    found = list(dis.get_instructions(code))
    own, attributes, imports, tests_types = set(), set[tuple[str | None, str]](), set(), False
    for before, this in zip([found[-1], *found], found, strict=False):
        if this.opname in _GLOBAL:
            own.add(this.argval)
        elif this.opname == "IMPORT_NAME":
            imports.add(this.argval)
        elif this.opcode in dis.hasname:
            attributes.add((before.argval if before.opname in _GLOBAL else None, this.argval))
        tests_types |= this.opname == "IS_OP" and type(before.argval) is bool
        tests_types |= this.opname == "LOAD_ATTR" and this.argval == "dtype"
        if before.opname in _GLOBAL and before.argval in ("type", "hasattr"):
            tests_types |= this.argval != "self"  # which is no stand-in
    constants = [x for c in code.co_consts for x in (c if isinstance(c, tuple) else [c])]
    attributes |= {(None, x) for x in constants if isinstance(x, str) and x.isidentifier()}
    for inner in (_names(x) for x in constants if isinstance(x, CodeType)):
        own, attributes, imports = (
            own | inner.globals,
            attributes | inner.attributes,
            imports | inner.imports,
        )
        tests_types |= inner.tests_types
    return _Names(frozenset(own), frozenset(attributes), frozenset(imports), tests_types)


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


class Listing:
    """Tells the watch of everything that these objects lead to."""

    def __init__(self, watch: Watch, roots: list[tuple[str, Any]]) -> None:
        self._watch, self._waiting = watch, deque(roots)
        self._seen: dict[int, Any] = {}
        self._mentioned: set[str] = set()  # as an attribute, anywhere
        self._owners: list[tuple[str, Any, set[str]]] = []  # and the attributes listed so far
        self._classes: set[type] = set()
        self._leaves: list[Any] = []
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            for name, owner, done in self._owners:
                self._list_attributes(name, owner, done)
        if "grad" in self._mentioned:
            for name, leaf in self._leaves:
                self._visit(f"{name}.grad", watch.attribute(f"{name}.grad", leaf, "grad"))
        if not {"now", "today", "utcnow"}.isdisjoint(self._mentioned) and any(
            isinstance(x, type) and issubclass(x, date) for x in self._seen.values()
        ):
            watch.clock("the date and time")
        if watch.iterator and not {"next", "send", "__next__"}.isdisjoint(self._mentioned):
            watch.forbidden = f"takes items from the iterator {watch.iterator}"

    def _visit(self, name: str, x: Any) -> None:
        kind, watch, add = type(x), self._watch, self._waiting.append
        if isinstance(x, StandIn) or (kind is Value and type(x.number) is not float):
            watch.traced = name
        elif isinstance(x, Value):
            self._leaves.append((name, x))
        if kind in _ATOMS or id(x) in self._seen or isinstance(x, StandIn | Value):
            return
        self._seen[id(x)] = x
        module = str(
            x.__name__
            if kind is ModuleType
            else getattr(x, "__module__", "")
            if callable(x)
            else ""
        )
        if {module, _package(module), ".".join(module.split(".")[:2])} & _VOLATILE:
            watch.volatile = name
        if kind is FunctionType:
            self._function(x)
        elif isinstance(x, LazyArray):  # it can change only once it is an ordinary array
            add((name, watch.attribute(name, x, "items")))
        elif isinstance(x, Wrapper):
            add((name, x.f))
        elif isinstance(x, weakref.ref):
            add((name, x()))
        elif isinstance(x, MappingView | np.void):  # a view of a dict, or a row of an array
            add((name, x.base if isinstance(x, np.void) else getattr(x, "mapping", None)))
        elif kind is attrgetter:
            self._mentioned.add("attrgetter")
        elif isinstance(x, Operation):
            self._waiting += (name, x.value), (name, x.partials)
        elif isinstance(x, _GENERATORS):
            watch.generator(name, x)
        elif isinstance(x, functools.partial):
            self._waiting += [(name, part) for part in (x.func, x.args, x.keywords)]
        elif isinstance(x, property | functools.cached_property | staticmethod | classmethod):
            self._mentioned.add(kind.__name__)
            parts = "fget", "fset", "func", "__func__"
            self._waiting += [(name, getattr(x, part, None)) for part in parts]
        elif kind is MethodType or (
            callable(x) and kind.__module__ in ("builtins", "_cython") and hasattr(x, "__self__")
        ):
            self._waiting += (name, x.__self__), (name, getattr(x, "__func__", None))
            if x in _CLOCKS:
                watch.clock(name)
        elif isinstance(x, np.ndarray) or is_pandas(x):
            watch.array(name, x)
            if isinstance(x, np.ndarray) and x.dtype.hasobject:
                self._items(name, list(x.flat))
        else:
            self._object(name, x)

    def _function(self, f: FunctionType) -> None:
        watch, code = self._watch, f.__code__
        is_users = _package(f.__globals__.get("__name__")) not in LIBRARIES
        for name, cell in zip(code.co_freevars, f.__closure__ or (), strict=True):
            self._waiting.append((name, watch.attribute(name, cell, "cell_contents", is_users)))
        if not is_users:
            return
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(f, part):
                self._waiting.append(
                    (f"a default of {f.__name__}", watch.attribute(f.__name__, f, part))
                )
        self._owners.append((f.__name__, f, set()))
        names, namespace = _names(code), f.__globals__
        takes_any = not names.globals.isdisjoint(("globals", "eval", "exec"))
        for name in {*names.globals, *(x for x in namespace if takes_any and x[:1] != "_")}:
            self._waiting.append((name, watch.item(name, namespace, name)))
        self._waiting += [(name, sys.modules.get(name)) for name in names.imports]
        for owner, attribute in names.attributes:
            if isinstance(module := namespace.get(owner or ""), ModuleType):
                self._of_module(owner or "", module, attribute)
            else:
                self._mentioned.add(attribute)
        self._mentioned |= names.globals & {*_ANY_ATTRIBUTE, "next", "type"}
        watch.tests_types |= names.tests_types

    def _of_module(self, name: str, module: ModuleType, attribute: str) -> None:
        is_users, path = _package(module.__name__) not in LIBRARIES, f"{name}.{attribute}"
        if attribute in _ANY_ATTRIBUTE:
            self._mentioned.add(attribute)
        if is_users and (attribute in vars(module) or attribute not in self._mentioned):
            self._watch.item(path, vars(module), attribute)
        attribute = "environ" if (module.__name__, attribute) == ("os", "getenv") else attribute
        self._waiting.append((path, vars(module).get(attribute)))

    def _items(self, name: str, items: Any) -> None:
        if "grad" in self._mentioned or not _ATOMS.issuperset(map(type, items)):
            self._waiting += [(name, item) for item in items]
        elif Value in map(type, items) and any(
            type(x.number) is not float for x in items if type(x) is Value
        ):
            self._watch.traced = name

    def _object(self, name: str, x: Any) -> None:
        kind, watch = type(x), self._watch
        if isinstance(x, list | set | deque | dict | Mapping):
            watch.container(name, x)
        elif hasattr(kind, "buffer_info") or kind is bytearray:
            watch.array(name, np.asarray(memoryview(x)))
        elif isinstance(x, ContextVar):
            watch.variable(name, x)
            self._waiting.append((name, x.get(None)))
        if isinstance(x, list | tuple | set | frozenset | deque | Mapping):
            self._items(name, [*x, *x.values()] if isinstance(x, Mapping) else x)
        elif isinstance(x, Iterator) and not hasattr(x, "write"):
            watch.iterator = watch.volatile = name
        if hasattr(kind, "cache_clear"):
            watch.cache(x)
            self._waiting.append((name, x.__wrapped__))
            return
        if _package(kind.__module__) not in LIBRARIES:
            self._list_class(kind)
            watch.attribute(name, x, "__class__")
        elif _package(kind.__module__) == "scipy":  # a distribution has its generator there
            self._waiting.append((name, getattr(x, "random_state", None)))
        if isinstance(x, type):
            self._list_class(x)
            self._waiting += [(name, inspect.getattr_static(x, made, None)) for made in _MAKERS]
            return
        if isinstance(x, ModuleType) or hasattr(x, "__dict__") or hasattr(kind, "__slots__"):
            self._owners.append((name, x, set()))
            if not isinstance(x, ModuleType):
                self._instance(name, x)

    def _list_class(self, kind: type) -> None:
        if kind not in self._classes:
            self._classes.add(kind)
            for base in _users_classes(kind):
                self._watch.names_in(base)
            self._owners.append((kind.__name__, kind, {"__repr__"}))

    def _instance(self, name: str, x: Any) -> None:
        """Our own code is not listed, so it may read any attribute. Other libraries' too."""
        own, bases = _slots_and_attributes(x), {_package(c.__module__) for c in type(x).__mro__}
        is_foreign = _package(type(x).__module__) in LIBRARIES
        if hasattr(x, "__dict__"):
            self._watch.container(name, vars(x), whole=is_foreign or OURS in bases, of_object=True)
        for attribute, value in own.items():
            if OURS in bases or (is_foreign and (_is_data(x, value) or _is_users(value))):
                self._waiting.append((f"{name}.{attribute}", value))
            if attribute not in getattr(x, "__dict__", ()):
                self._watch.attribute(f"{name}.{attribute}", x, attribute)

    def _list_attributes(self, name: str, x: Any, done: set[str]) -> None:
        takes_any = not _ANY_ATTRIBUTE.isdisjoint(self._mentioned)
        if isinstance(x, type):
            found = [item for c in _users_classes(x) for item in vars(c).items()]
            skipped = _MAKERS if _TO_THE_CLASS.isdisjoint(self._mentioned) else ()
            found = [
                (k, v)
                for k, v in found
                if k in self._mentioned
                or (k[:2] == "__" and callable(v) and k not in skipped)
                or (takes_any and k[:2] != "__")
            ]
        else:
            own = _slots_and_attributes(x)
            takes_any &= (
                not isinstance(x, ModuleType) and _package(type(x).__module__) not in LIBRARIES
            )
            found = [(k, own[k]) for k in (own if takes_any else self._mentioned & own.keys())]
        for attribute, value in [item for item in found if item[0] not in done]:
            done.add(attribute)
            path = f"{name}.{attribute}"
            if isinstance(x, ModuleType):
                self._of_module(name, x, attribute)
                continue
            if isinstance(x, type):
                self._watch.attribute(path, x, attribute)
            elif attribute in getattr(x, "__dict__", ()):
                self._watch.item(path, vars(x), attribute)
            self._waiting.append((path, value))


def _users_classes(kind: type) -> list[type]:
    return [c for c in reversed(kind.__mro__) if _package(c.__module__) not in LIBRARIES]


def _is_data(owner: Any, x: Any) -> bool:
    return isinstance(x, (np.ndarray, deque, *_GENERATORS)) or isinstance(owner, UserList)


def _is_users(x: Any) -> bool:
    """Whether a library's object holds a function of the user's here, as np.vectorize does."""
    return callable(x) and _package(getattr(x, "__module__", None) or "builtins") not in LIBRARIES


def _slots_and_attributes(x: Any) -> dict[str, Any]:
    found = dict(getattr(x, "__dict__", {}))
    for base in type(x).__mro__:
        if "__slots__" in vars(base):
            slots = (k for k, v in vars(base).items() if type(v) is MemberDescriptorType)
            found |= {name: getattr(x, name, None) for name in slots}
    return found
