"""Watching what a function reads from outside, and putting back what it changes while traced."""

from __future__ import annotations

import dis
import functools
import inspect
import random
import sys
import time
import weakref
from collections import UserList, deque
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import date
from functools import partial
from itertools import chain
from operator import attrgetter, call, is_
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...core.operations.operation import Operation
from ...core.support.numbers import LazyArray
from ...core.value import Value
from ...data.tables import columns_of, is_pandas
from ...transforms.derivatives import Wrapper
from ..llvm.digest import digest
from .tracers import Tracer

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


SHORT = 8  # items of a container that get a check each
MOST_COPIED = 2**26  # bytes of an array that can be put back
_ABSENT = object()
_DRAWS = "draws random numbers from"


class Check(NamedTuple):
    """Holds while `read(source)` is the very object `found`. Machine code can run this too."""

    read: Callable[[Any], Any]
    source: Any
    found: Any


class _Kept(NamedTuple):
    """What something was before the function ran."""

    changed: Callable[[], str | bool]  # the name of what has changed, or False
    put_back: Callable[[], object]


class Watch:
    """Over all that the roots lead to.

    volatile      the name of something that may give another answer each time, such as a clock
    iterator      the name of one, if there is any
    traced        the name of a place that holds a tracer
    forbidden     what the function may do, and could not be put back afterwards
    tests_types   whether the code has a test that no tracer can pass
    """

    def __init__(self, roots: Sequence[Any]) -> None:
        self.checks: list[Check] = []
        self.volatile = self.iterator = self.traced = self.forbidden = ""
        self.tests_types = False
        self.arrays: list[Any] = []
        self._names: list[str] = []
        self._kept: list[_Kept] = []
        self._caches: list[tuple[Any, Any]] = []
        self._views: list[Any] = []  # of long containers, which are all checked in one pass
        Listing(self, [(type(x).__name__, x) for x in roots])
        self._own = len(self._kept)
        # A library may draw from these two without a word in the user's code, but so may a thread.
        self.generator("the module random", random)
        self.generator("np.random", np.random)
        if views := self._views:
            lengths, items = list(map(len, views)), list(chain.from_iterable(views))
            self._check(
                "a list, a dict or an attribute", partial(_hold, lengths, items), views, True
            )
        self._columns = tuple(zip(*self.checks, strict=True)) or ((), (), ())

    def holds(self) -> bool:
        reads, sources, found = self._columns
        try:
            return all(map(is_, map(call, reads, sources), found))
        except Exception:  # it is gone
            return False

    def what_changed(self) -> str:
        for name, (read, source, found) in zip(self._names, self.checks, strict=True):
            with suppress(Exception):
                if read(source) is found:
                    continue
            return name
        return ""

    # ---- While tracing

    def touched(self) -> str:
        return _first_changed(self._kept[: self._own])

    def doubt(self) -> str:
        """Why another run might differ, though the function has changed nothing of its own."""
        return _first_changed(self._kept[self._own :]) or self.volatile

    def misdeed(self, suspect: str, same_again: bool) -> str:
        """After a second run: the first has touched the suspect, or may have read it."""
        if self.traced:
            return f"stores a traced number in {self.traced}"
        if name := self.touched():
            return name if name.startswith(_DRAWS) else f"changes {name}"
        if same_again:
            return ""
        if suspect.startswith(_DRAWS):
            return suspect
        return f"does not do the same twice, by way of {suspect}"

    def put_back(self) -> None:
        for kept in self._kept:
            if kept.changed():
                kept.put_back()

    def settle(self) -> None:
        """Tracing is over. A cache that has been filled meanwhile may hold tracers."""
        for function, misses in self._caches:
            if function.cache_info().misses != misses:
                function.cache_clear()
        self._kept, self._caches = [], []

    # ---- What the listing finds

    def _check(self, name: str, read: Callable[[Any], Any], source: Any, found: Any) -> None:
        self.checks.append(Check(read, source, found))
        self._names.append(name)

    def _length(self, name: str, x: Any) -> None:
        if (length := len(x)) < 256:  # small numbers are each one object
            self._check(name, len, x, length)
        else:
            self._check(name, lambda x: len(x) == length, x, True)

    def item(self, name: str, namespace: dict[str, Any], key: str) -> Any:
        found = namespace.get(key, _ABSENT)
        self._check(name, namespace.get, key, namespace.get(key))
        put_back = (
            partial(namespace.pop, key)
            if found is _ABSENT
            else partial(namespace.update, {key: found})
        )
        self._kept.append(
            _Kept(lambda: namespace.get(key, _ABSENT) is not found and name, put_back)
        )
        return namespace.get(key)

    def attribute(self, name: str, owner: Any, key: str, may_change: bool = True) -> Any:
        def read() -> Any:
            try:
                return getattr(owner, key)
            except (AttributeError, ValueError):  # an empty slot or cell
                return _ABSENT

        found = read()
        if may_change and read() is found:  # a class method is a new object each time
            if found is _ABSENT:
                self._check(name, call, read, found)
            else:
                self._check(name, attrgetter(key), owner, found)
            put_back = (
                partial(delattr, owner, key)
                if found is _ABSENT
                else partial(setattr, owner, key, found)
            )
            self._kept.append(_Kept(lambda: read() is not found and name, put_back))
        return None if found is _ABSENT else found

    def names_in(self, kind: type) -> None:
        """A class may gain an attribute."""
        own, before = vars(kind), set(vars(kind))
        self._length(kind.__name__, own)

        def new() -> list[str]:
            return [key for key in own if key not in before]

        def put_back() -> None:
            for key in new():
                delattr(kind, key)

        self._kept.append(_Kept(lambda: any(new()) and f"{kind.__name__}.{new()[0]}", put_back))

    def clock(self, name: str) -> None:
        """IntTracer seconds and dates look fixed from one run to the next, but do not stay so."""
        self.volatile, second = name, int(time.time())
        self._check(name, lambda now: int(now()) == second, time.time, True)

    def variable(self, name: str, x: ContextVar[Any]) -> None:
        self._check(name, x.get, None, x.get(None))

    def container(self, name: str, x: Any, whole: bool = True, of_object: bool = False) -> None:
        """Unless it is watched `whole`, only its length counts between calls."""
        if isinstance(x, Mapping) and not isinstance(x, dict):  # which may make its items anew
            copy = dict(x)
            self._check(name, lambda x: _equal_items(dict(x), copy), x, True)
            return
        views: list[Any] = [x.keys(), x.values()] if isinstance(x, dict) else [x]
        before = dict(x) if isinstance(x, dict) else list(x)
        same = partial(_hold, [len(x)] * len(views), list(chain.from_iterable(views)))
        if not whole:
            self._length(name, x)
        elif type(x) in (list, dict) and len(x) <= SHORT and not of_object:
            self._length(name, x)
            for key in x if type(x) is dict else range(len(x)):
                self._check(name, x.__getitem__, key, x[key])
        else:
            self._views += views

        def changed() -> str | bool:
            if same(views) or not of_object:
                return not same(views) and name
            keys = (k for k in {*x, *before} if x.get(k, _ABSENT) is not before.get(k, _ABSENT))  # type: ignore[union-attr]
            return f"{name}.{next(keys, '')}"

        def put_back() -> None:
            x.clear()
            x.update(before) if isinstance(x, dict | set) else x.extend(before)

        self._kept.append(_Kept(changed, put_back))

    def array(self, name: str, x: Any) -> None:
        contents = _contents(x)
        self.arrays.append(x)
        self._check(name, lambda x: _contents(x) == contents, x, True)
        self._kept.append(_Kept(lambda: _contents(x) != contents and name, self._restorer(x)))

    def _restorer(self, x: Any) -> Callable[[], object]:
        is_frame = not isinstance(x, np.ndarray)  # or a series; either may gain items
        if not is_frame and x.dtype.hasobject:
            self.arrays.append(copy := np.array(x))  # so that no others get their addresses
        elif x.size * (8 if is_frame else x.itemsize) <= MOST_COPIED:
            copy = x.copy() if is_frame else np.array(x)
        else:
            return lambda: None
        return partial(x.__init__, copy) if is_frame else partial(np.copyto, np.asarray(x), copy)

    def generator(self, name: str, x: Any) -> None:
        deed = f"{_DRAWS} {name}"
        if isinstance(x, random.SystemRandom):
            self.forbidden = deed
            return
        if hasattr(x, "getstate"):
            read, write = x.getstate, x.setstate
        elif hasattr(x, "get_state"):
            read, write = x.get_state, x.set_state
        else:
            bits = getattr(x, "bit_generator", x)
            read, write = partial(getattr, bits, "state"), partial(setattr, bits, "state")
        state = read()
        self._kept.append(_Kept(lambda: not _equal(read(), state) and deed, partial(write, state)))

    def cache(self, function: Any) -> None:
        self._caches.append((function, function.cache_info().misses))


def _first_changed(some: Sequence[_Kept]) -> str:
    return next((str(name) for kept in some if (name := kept.changed())), "")


def _hold(lengths: list[int], items: list[Any], views: list[Any]) -> bool:
    return list(map(len, views)) == lengths and all(map(is_, chain.from_iterable(views), items))


def _equal_items(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    return list(a) == list(b) and all(
        x is b[k] or (type(x) is str and x == b[k]) for k, x in a.items()
    )


def _contents(x: Any) -> Any:
    if not isinstance(x, np.ndarray):  # a frame or a series
        arrays = [column.to_numpy() for column in columns_of(x)]
        return [
            *map(id, x.axes),
            *(str(a.tolist()) if a.dtype.hasobject else _contents(a) for a in arrays),
        ]
    data = np.asarray(x)
    mask = _contents(np.ma.getmaskarray(x)) if hasattr(x, "filled") else None
    return data.shape, data.dtype, mask, digest(data)


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_equal(a[key], b[key]) for key in a)
    if isinstance(a, tuple) and len(a) < 8:
        return all(map(_equal, a, b))
    return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)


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
            tests_types |= this.argval != "self"  # which is no tracer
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
        if isinstance(x, Tracer) or (kind is Value and type(x.number) is not float):
            watch.traced = name
        elif isinstance(x, Value):
            self._leaves.append((name, x))
        if kind in _ATOMS or id(x) in self._seen or isinstance(x, Tracer | Value):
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
