"""Watching what a function reads from outside, to notice a change between calls or during one."""

import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter, call, is_
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...core.operations.operation import Operand
from ...core.value import Value
from ...data.tables import Table, columns_of, is_pandas, is_sparse, names_of
from ..llvm.digest import digest
from .reads import Container, Place, Reads

Raised = tuple[CodeType, int, type]  # where an error has arrived, and its class
SHORT = 8  # items of a container that get a check each
_ABSENT = object()
_RANDOM = {"random", "numpy.random"}


class Check(NamedTuple):
    """Holds while `read(source)` is the very object `found`. Machine code can run this too."""

    read: Callable[[Any], object]
    source: object
    found: object


class Watch:
    """A snapshot of all that some functions and their arguments lead to.

    `checks` must hold for a compiled program to stay valid. The numbers of `Value`s and the states
    of random generators are not among them, and count only as an `effect` of one run.
    """

    def __init__(self, functions: Iterable[object], arguments: Iterable[object] = ()) -> None:
        self.reads = reads = Reads(functions, arguments)
        self.unknown = reads.unknown
        self.is_random = not _RANDOM.isdisjoint(reads.libraries)
        self.arrays = [x for _, x in reads.arrays]
        self.checks: list[Check] = []
        self._named: list[tuple[str, Check]] = []
        self._containers: list[tuple[Container, Any]] = []  # each with a shallow copy
        self._views: list[Any] = []  # of long containers, which are all checked in one pass
        self._alive: list[object] = []  # so that no other objects get their addresses
        for name, namespace, key in {(id(x.holder), x.key): x for x in reads.items}.values():
            self._check(name, namespace.get, key, namespace.get(key))
        for place in reads.attributes:
            self._attribute(place)
        for name, array in reads.arrays:
            self._array(name, array)
        for container in reads.containers:
            self._container(container)
        if views := self._views:
            same = partial(_hold, list(map(len, views)), list(chain.from_iterable(views)))
            self.checks.append(Check(same, views, True))
        self._values = [(name, nodes, _numbers(nodes)) for name, nodes in reads.values]
        for key in reads.mentioned & {"grad", "label", "number"}:  # .data is an input
            for name, nodes in reads.values:
                same = partial(_have_same, attrgetter(key), list(map(attrgetter(key), nodes)))
                self._check(f"{name}.{key}", same, nodes, True)
        for name, cache in reads.caches:
            self._check(name, partial(_is_not_cleared, cache.cache_info().misses), cache, True)
        generators = list(reads.generators)
        if self.is_random or reads.libraries & {"scipy", "pandas"}:  # which draw unasked
            generators += ("the module random", random), ("np.random", np.random)
        self._generators = [(name, x, _state(x)) for name, x in generators]
        self._columns = tuple(zip(*self.checks, strict=True)) or ((), (), ())

    def holds(self) -> bool:
        reads, sources, found = self._columns
        try:
            return all(map(is_, map(call, reads, sources), found))
        except Exception:  # it is gone
            return False

    def changed(self) -> str:
        """Name something that has changed. Filling in a cached property is no change."""
        for name, (read, source, found) in self._named:
            with suppress(Exception):
                now = read(source)
                if now is found or (found is None and isinstance(now, ModuleType)):  # an import
                    continue
            return name
        return next(filter(None, (_changed_item(*pair) for pair in self._containers)), "")

    def effect(self) -> str:
        """Say what has been done to the watched things, as in "changes total", if anything."""
        for name, generator, state in self._generators:
            if not _equal(_state(generator), state):
                return f"draws random numbers from {name}"
        moved = (name for name, nodes, before in self._values if _numbers(nodes) != before)
        name = self.changed() or next(moved, "")
        return name and f"changes {name}"

    def _check(
        self, name: str, read: Callable[[Any], object], source: object, found: object
    ) -> None:
        self.checks.append(check := Check(read, source, found))
        self._named.append((name, check))

    def _attribute(self, place: Place) -> None:
        name, owner, key = place
        if (found := _read(place)) is _ABSENT:
            self._check(name, _read, place, found)
        else:
            self._check(name, attrgetter(key), owner, found)

    def _array(self, name: str, x: Table) -> None:
        try:
            contents = _contents(x)
        except Exception:  # another library's array that will not convert
            self.unknown = self.unknown or f"{name} (a {type(x).__name__})"
            return
        if isinstance(x, np.ndarray) and x.dtype.hasobject:
            self._alive.append(np.array(x))
        self._check(name, lambda x: _contents(x) == contents, x, True)

    def _container(self, container: Container) -> None:
        _, x, extent, owner = container
        is_mapping, length = isinstance(x, Mapping), len(x)
        self._containers.append((container, dict(x.items()) if is_mapping else list(x)))
        is_short = type(x) in (list, dict) and length <= SHORT and owner is None
        if extent == "items" and not is_short:
            self._views += [x.keys(), x.values()] if is_mapping else [x]
        elif extent != "none":
            if is_mapping and is_short and length > 1:  # a loop over it would see their order
                self.checks.append(Check(partial(_has_keys, list(x)), x, True))
            elif length < 256:  # small numbers are each one object
                self.checks.append(Check(len, x, length))
            else:
                self.checks.append(Check(lambda x: len(x) == length, x, True))
            for key in () if extent == "length" else x if is_mapping else range(length):
                self.checks.append(Check(x.__getitem__, key, x[key]))


@contextmanager
def errors_in(reads: Reads) -> Iterator[set[Raised]]:
    """Collect the errors that reach the user's code meanwhile, if it has any way to catch one."""
    found, files, before = set[Raised](), {x.co_filename for x in reads.codes}, sys.gettrace()

    def note(frame: FrameType, event: str, detail: Any) -> Any:
        if event == "exception" and issubclass(detail[0], Exception):
            found.add((frame.f_code, frame.f_lineno, detail[0]))
        if frame.f_code.co_filename in files and frame.f_code.co_exceptiontable:
            frame.f_trace_lines = False
            return note
        return None

    if not reads.catches_errors:
        yield found
        return
    sys.settrace(note)
    try:
        yield found
    finally:
        sys.settrace(before)


def replace_everywhere(reads: Reads, convert: Callable[[Any], Any]) -> None:
    """Put `convert(x)` in the place of each `x` that the functions can reach, where it differs."""
    holders = [x.items for x in reads.containers if x.owner is None]
    holders += [x.flat for _, x in reads.arrays if isinstance(x, np.ndarray) and x.dtype == object]
    places: list[tuple[Any, object]] = [(x.holder, x.key) for x in reads.items if x.key in x.holder]
    for x in holders:
        if isinstance(x, dict | list | deque | np.flatiter):
            places += [(x, key) for key in (x if isinstance(x, dict) else range(len(x)))]
    for holder, key in places:
        if (new := convert(old := holder[key])) is not old and hasattr(holder, "__setitem__"):
            holder[key] = new
    for place in reads.attributes:
        if (new := convert(old := _read(place))) is not old:
            setattr(place.holder, place.key, new)


def _read(place: Place) -> object:
    try:
        return getattr(place.holder, place.key)
    except (AttributeError, ValueError):  # an empty slot or cell
        return _ABSENT


def _changed_item(container: Container, before: Any) -> str:
    name, x, extent, owner = container
    if not isinstance(x, Mapping):
        return "" if _hold([len(before)], before, [list(x)]) else name
    now = dict(x.items())
    for key in before.keys() ^ now.keys():
        if key in before or not _is_filled_on_demand(container, key):
            return name if owner is None else f"{name}.{key}"
    for key, item in before.items() if extent == "items" else ():
        if now[key] is not item:
            return name if owner is None else f"{name}.{key}"
    return ""


def _is_filled_on_demand(container: Container, key: Any) -> bool:
    """Whether merely reading has added this item: a default, a cached property or an import."""
    _, x, _, owner = container
    if isinstance(x, defaultdict):
        return bool(x.default_factory and _equal(x[key], x.default_factory()))
    return owner is not None and (
        key.startswith("__")
        or isinstance(x[key], ModuleType)
        or isinstance(getattr(type(owner), key, None), cached_property)
    )


def _hold(lengths: list[int], items: list[object], views: list[Any]) -> bool:
    return list(map(len, views)) == lengths and all(map(is_, chain.from_iterable(views), items))


def _has_keys(keys: list[object], x: Iterable[object]) -> bool:
    return [*x] == keys


def _numbers(nodes: Iterable[Value]) -> list[tuple[float, float]]:
    return list(map(attrgetter("number", "grad"), nodes))


def _have_same(read: Callable[[Value], object], found: list[object], nodes: list[Value]) -> bool:
    return all(map(is_, map(read, nodes), found))


def _is_not_cleared(misses: int, cache: Any) -> bool:
    return bool(cache.cache_info().misses >= misses)


def _contents(x: Table) -> object:
    """Return something that is equal for as long as an array, a series or a frame is unchanged."""
    if isinstance(x, np.ndarray):
        mask = _contents(np.ma.getmaskarray(x)) if hasattr(x, "filled") else None
        return x.shape, x.dtype, mask, digest(np.asarray(x))
    if is_sparse(x):
        entries = x.tocoo()
        labels, arrays = [x.shape], [entries.row, entries.col, entries.data]
    elif is_pandas(x):
        labels = [*map(id, x.axes), x.name if x.ndim == 1 else None]
        arrays = [column.to_numpy() for column in columns_of(x)]
    else:
        labels, arrays = [names_of(x)], [np.asarray(x)]
    return labels, [list(map(_item, a.flat)) if a.dtype.hasobject else _contents(a) for a in arrays]


def _item(x: object) -> object:
    """Text and dates in a frame may be new objects each time that they are read."""
    return id(x) if isinstance(x, Operand) else str(x)


def _state(generator: Any) -> object:
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    return getattr(generator, "bit_generator", generator).state


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return type(a) is type(b) and bool(np.array_equal(a, b) if type(a) is np.ndarray else a == b)
