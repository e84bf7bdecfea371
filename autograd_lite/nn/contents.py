"""Finding the nodes and the modules that a model keeps, wherever it keeps them."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from ..core.support.lists import NodeList
from ..core.value import Value
from ..data.tables import is_pandas

# The way to an item: the way to its holder, how a step is written, and the key of that step.
Path = tuple[Any, str, Any] | None
Part = tuple[str, Collection[Any], Collection[Any]]  # how a step is written, keys, items

_EMPTY = frozenset({float, int, bool, str, bytes, type(None), complex, range, ModuleType})
_LISTS, _NODE = frozenset({list, NodeList, tuple}), frozenset({Value})
_PACKAGE = __name__.partition(".")[0]


class Holder:
    """One of our objects that is searched. The others, such as optimisers, only refer to nodes."""


class Contents:
    """What `thing` holds, in the order of attributes and items, each under the first path to it.

    With `narrow`, only where the first format of model files looked: in the attributes of
    modules, and in lists, tuples, dicts and arrays.
    """

    def __init__(self, thing: Any, narrow: bool = False) -> None:
        self.modules: list[tuple[Path, Any]] = []
        self._runs: list[tuple[Path, str, Iterable[Any], Iterable[Value]]] = []  # of nodes
        self._parts_of = _first_parts if narrow else _parts
        self._seen: dict[int, Any] = {}  # a module may point back at its owner
        searches = [self._search([thing] if isinstance(thing, Value) else thing, None)]
        while searches:  # not recursion, since a chain of objects may be long
            if inner := next(searches[-1], None):
                searches.append(self._search(*inner))
            else:
                searches.pop()

    def _search(self, holder: Any, path: Path) -> Iterator[tuple[Any, Path]]:
        """Note the nodes in `holder`, and stop at each item that needs a search of its own."""
        self._seen[id(holder)] = holder
        if isinstance(holder, Holder):
            self.modules.append((path, holder))
        for form, keys, items in self._parts_of(holder):
            for key, item in zip(keys, items, strict=True):
                kind = type(item)
                if kind in _EMPTY:
                    continue
                if kind in _LISTS:  # weights and data come in long ones, which need no loop
                    if _EMPTY.issuperset(map(type, item)):
                        continue
                    if _NODE.issuperset(map(type, item)):
                        self._runs.append(((path, form, key), *_in_order(item)))
                        continue
                if isinstance(item, Value):
                    self._runs.append((path, form, (key,), (item,)))
                elif id(item) not in self._seen:
                    yield item, (path, form, key)

    def nodes(self) -> Collection[Value]:
        return dict.fromkeys(chain.from_iterable(run[3] for run in self._runs))

    def functions(self) -> list[FunctionType]:
        return [holder for holder in self._seen.values() if type(holder) is FunctionType]

    def paths(self) -> dict[Value, str]:
        """Each node's path, such as `layers[0].neurons[1].w[2]`. No two are the same."""
        found: dict[Value, str] = {}
        taken: set[str] = set()
        for path, form, keys, nodes in self._runs:
            start = written(path)
            for key, node in zip(keys, nodes, strict=True):
                if node not in found:
                    text = (start + form.format(key)).removeprefix(".")
                    found[node] = f"{text}#{len(found)}" if text in taken else text
                    taken.add(text)
        return found


def written(path: Path) -> str:
    steps = []
    while path:
        path, form, key = path
        steps.append(form.format(key))
    return "".join(reversed(steps)).removeprefix(".")


def _in_order(items: Collection[Any], form: str = "[{}]") -> Part:
    return form, range(len(items)), items


def _by_key(table: Mapping[Any, Any], form: str) -> Part:
    return form, table.keys(), table.values()


def _first_parts(holder: Any) -> list[Part]:
    if isinstance(holder, Holder):
        return [_by_key(vars(holder), ".{}")]
    if isinstance(holder, dict):
        return [_by_key(holder, "[{!r}]")]
    holds = isinstance(holder, list | tuple) or getattr(holder, "dtype", None) == "O"
    return [_in_order(holder)] if holds else []


def _parts(holder: Any) -> list[Part]:
    kind: Any = type(holder)
    if isinstance(holder, Holder):
        items = _items(holder) if isinstance(holder, (list, dict)) else []
        return [*items, _by_key(attributes_of(holder), ".{}")]
    if kind in _LISTS:
        return [_in_order(holder)]
    if kind is FunctionType:
        return _captured(holder)
    if kind is MethodType:
        return [(".{}", ["__self__"], [holder.__self__])]
    if kind is partial:
        return [(".{}", ["func", "args", "keywords"], [holder.func, holder.args, holder.keywords])]
    if is_pandas(holder):
        return [_in_order(holder.to_numpy())] if _has_objects(holder) else []
    if hasattr(kind, "dtype"):
        if getattr(holder.dtype, "kind", None) != "O":
            return []
        return [_in_order(holder.__array__() if holder.ndim else [holder.item()])]
    if (attributes := _attribute_reader(kind)) is None:
        return []
    return [*_items(holder), _by_key(attributes(holder), ".{}")]


def _has_objects(table: Any) -> bool:
    return any(dtype == "O" for dtype in (table.dtypes if table.ndim == 2 else [table.dtype]))


def _items(holder: Any) -> list[Part]:
    if isinstance(holder, Mapping):
        keys, values = list(holder), list(holder.values())
        if all(map(_prints_the_same, keys)):
            return [("[{!r}]", keys, values)]
        return [_in_order(keys, ".keys()[{}]"), _in_order(values, ".values()[{}]")]
    if isinstance(holder, Set):
        return [_in_order(sorted(holder, key=_rank))]
    return [_in_order(holder)] if isinstance(holder, list | tuple | deque) else []


def _prints_the_same(key: Any) -> bool:
    """Whether a key can stand in a path that another run of the program must find again."""
    if isinstance(key, tuple):
        return all(map(_prints_the_same, key))
    by_address = repr(key) == object.__repr__(key)
    return not (by_address or isinstance(key, FunctionType | Value | Holder))


def _rank(item: Any) -> tuple[str, int]:
    """A set's own order changes from run to run. That in which its nodes were made does not."""
    nodes = () if type(item) in _EMPTY else Contents(item, narrow=True).nodes()
    return next(((node.label or "", node.order) for node in nodes), ("", -1))


def _captured(function: FunctionType) -> list[Part]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            cells[name] = cell.cell_contents
    defaults = _in_order(function.__defaults__ or (), ".__defaults__[{}]")
    return [_by_key(cells | (function.__kwdefaults__ or {}), ".{}"), defaults]


def attributes_of(module: Any) -> Mapping[str, Any]:
    kind: Any = type(module)
    return (_attribute_reader(kind) or vars)(module)


def _slots(kind: type) -> list[tuple[str, Any]]:
    """The slots that a class adds, as it declares them. Python keeps them in another order."""
    order = {name: i for i, name in enumerate(vars(kind).get("__slots__", ()))}
    slots = [pair for pair in vars(kind).items() if type(pair[1]) is MemberDescriptorType]
    return sorted(slots, key=lambda pair: order.get(pair[0], -1))


@cache
def _attribute_reader(kind: type) -> Callable[[Any], Mapping[str, Any]] | None:
    """What gives the attributes of such an object, or None if it is not to be searched."""
    users = [k for k in kind.__mro__[-2::-1] if k.__module__.partition(".")[0] != _PACKAGE]
    if issubclass(kind, type | ModuleType) or not (kind in users or issubclass(kind, Holder)):
        return None
    if issubclass(kind, Holder) and not users:
        return vars
    slots = dict(chain.from_iterable(map(_slots, users)))
    classes = users if issubclass(kind, Holder) else []

    def attributes(holder: Any) -> Mapping[str, Any]:
        found = {}
        for name, slot in slots.items():
            with suppress(AttributeError):  # an empty slot
                found[name] = slot.__get__(holder)
        found.update(getattr(holder, "__dict__", {}))
        for name, shared in chain.from_iterable(vars(k).items() for k in reversed(classes)):
            if not (name.startswith(("__", "_abc_")) or hasattr(type(shared), "__get__")):
                found.setdefault(name, shared)
        return found

    return attributes
