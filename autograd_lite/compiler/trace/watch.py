"""Watching what a function reads from outside, and putting back what it changes while traced."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain
from operator import attrgetter, call, is_
from typing import Any, NamedTuple

import numpy as np

from ...data.tables import columns_of
from ..llvm.digest import digest
from .reads import Listing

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
    traced        the name of a place that holds a stand-in
    forbidden     what the function may do, and could not be put back afterwards
    tests_types   whether the code has a test that no stand-in can pass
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
        """Tracing is over. A cache that has been filled meanwhile may hold stand-ins."""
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
        """Whole seconds and dates look fixed from one run to the next, but do not stay so."""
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
