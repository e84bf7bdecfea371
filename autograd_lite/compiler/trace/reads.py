"""Listing what a function can read from outside: globals, closures, defaults and attributes.

The list is made from the names in its code, and in the code of the user's functions that those
lead to. It may hold more than is read, and it never chooses a result. A library's code is not
listed: the library is known to be pure, or else it makes the function impossible to watch.
"""

import builtins
import dis
import functools
import inspect
import random
import re
import sys
import sysconfig
from array import array
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, MappingView
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import resolve_name
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from ...core.operations.operation import Operand, Operation
from ...core.support.numbers import is_lazy
from ...core.value import Value
from ...data.objects import Via, cells_of, children, slots_of
from ...data.tables import is_sparse
from ...transforms.derivatives import Wrapper

OURS = __name__.partition(".")[0]
# Their functions compute from their arguments alone, but for the exceptions below. Printing is
# no effect, and random generators are watched.
PURE = frozenset(
    f"""{OURS} numpy scipy pandas abc array bisect builtins cmath collections contextlib copy
    dataclasses datetime decimal enum fractions functools heapq itertools json math numbers operator
    pprint random re statistics string struct textwrap types typing warnings""".split()
)
_IMPURE_MODULES = "scipy.io", "scipy.datasets", "pandas.io"
_IMPURE_FUNCTIONS = re.compile(
    "input|breakpoint|eval|exec|globals|__import__|SystemRandom|seed|"
    "(open|load|save|read_|write_).*|.*(file|File|memmap)|genfromtxt|fromregex|DataSource"
)
# These count if the code mentions them and reaches the library. `query` reads its caller's names.
_IMPURE_METHODS = {
    "datetime": {"now", "today", "utcnow"},
    "numpy": {"tofile", "dump"},
    "pandas": {"now", "today", "query", "eval"}
    | {f"to_{x}" for x in "csv excel feather hdf json parquet pickle sql stata".split()},
}
_ANY_ATTRIBUTE = {"getattr", "setattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"}
# Code that mentions one of these may tell equal arguments apart, and is checked at more points.
IDENTITY = {"is", "id", "is_", "is_not", "base", "shares_memory", "may_share_memory"}
LAYOUT = {"K", "A", "flags", "strides", "nditer", "isfortran"}
_NOTED = _ANY_ATTRIBUTE | IDENTITY | LAYOUT | {"suppress"}
_CONSTRUCTORS = "__new__", "__init__", "__post_init__"  # which run only if the class is reached
_NEVER_CALLED = "__repr__", "__annotate__", "__annotate_func__"  # by numerical code
_TO_THE_CLASS = {"type", "__class__", "classmethod", "replace"}  # the ways there from an instance
_ATOMS = {float, bool, str, bytes, complex, type(None), np.float64}
_CONTAINERS = list, tuple, deque, dict, set, frozenset, MappingProxyType
_GENERATORS = random.Random | np.random.RandomState | np.random.Generator | np.random.BitGenerator
_HOLD_FUNCTIONS = (
    *(MethodType, staticmethod, classmethod, functools.cached_property),
    *(functools.partial, functools.partialmethod, functools.singledispatchmethod),
)
_OPAQUE = MappingView | memoryview | random.SystemRandom  # pure types that hide what they hold
_IS_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
Origin = Literal["user", "pure", "unknown"]


class _Chain(NamedTuple):
    """A variable with the attributes that are read from it in a row, as in np.linalg.norm."""

    is_global: bool
    names: tuple[str, ...]
    item: str | None = None  # the literal key that is then looked up, as in settings["k"]


class _Names(NamedTuple):
    chains: list[_Chain]
    attributes: set[str]  # all others, and those in text, as in "k" or "{0.k}"
    imports: set[str]  # with a dot in front for each level of a relative import
    largest: int  # of the integer literals


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> _Names:
    chains, attributes, imports, is_open = list[_Chain](), set[str](), set[str](), False
    instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    for i, this in enumerate(instructions):
        if is_variable := this.opname.endswith(("_GLOBAL", "LOAD_NAME", "LOAD_DEREF")):
            chains.append(_Chain(this.opname != "LOAD_DEREF", (this.argval,)))
        elif is_open and this.opname.endswith(("_ATTR", "_METHOD")) and not this.is_jump_target:
            chains[-1] = chains[-1]._replace(names=(*chains[-1].names, this.argval))
            continue
        elif is_open and this.opname == "LOAD_CONST" and type(this.argval) is str:
            if (then := instructions[i + 1]).opname == "BINARY_SUBSCR" or then.argrepr == "[]":
                chains[-1] = chains[-1]._replace(item=this.argval)
        elif this.opname == "IMPORT_NAME":
            imports.add("." * instructions[i - 2].argval + this.argval)
        elif this.opcode in dis.hasname:
            attributes.add(this.argval)
        elif this.opname == "IS_OP":
            attributes.add("is")
        elif this.opname == "PUSH_EXC_INFO" and instructions[i + 1].opname != "WITH_EXCEPT_START":
            attributes.add("except")
        is_open = is_variable
    literals = [x for c in code.co_consts for x in (c if isinstance(c, tuple) else [c])]
    for text in (x for x in literals if isinstance(x, str)):
        attributes.update([text] if text.isidentifier() else re.findall(r"\.(\w+)[^{]*}", text))
    sizes = [x for x in literals if type(x) is int]
    for inner in (_names(x) for x in literals if isinstance(x, CodeType)):
        chains += inner.chains
        attributes |= inner.attributes
        imports |= inner.imports
        sizes.append(inner.largest)
    return _Names(list(dict.fromkeys(chains)), attributes, imports, max(sizes, default=0))


@functools.lru_cache(maxsize=1024)
def _is_installed(file: str) -> bool:
    path = Path(file)
    return (
        not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or path.is_relative_to(sysconfig.get_path("stdlib"))
        or file.endswith(tuple(EXTENSION_SUFFIXES))
    )


def _package_of(f: object) -> str:
    """The package that defines a function, behind any transforms and partials."""
    while isinstance(f, Wrapper | functools.partial):
        f = f.f if isinstance(f, Wrapper) else f.func
    return str(getattr(f, "__module__", "")).partition(".")[0]


class Place(NamedTuple):
    """An item of a namespace, or an attribute of an object."""

    name: str
    holder: Any
    key: str


class Container(NamedTuple):
    name: str
    items: Any
    extent: Literal["items", "length", "none"]  # what must stay as it is between calls
    owner: object = None  # if these are its attributes


class Reads:
    """All that some functions and their arguments lead to.

    unknown      the name of something that cannot be watched, if there is any
    largest      the largest integer or array size met, as a hint of how long a call takes
    """

    def __init__(self, functions: Iterable[object], arguments: Iterable[object] = ()) -> None:
        self.items: list[Place] = []
        self.attributes: list[Place] = []
        self.containers: list[Container] = []
        self.arrays: list[tuple[str, Any]] = []
        self.generators: list[tuple[str, Any]] = []
        self.values: list[tuple[str, Collection[Value]]] = []
        self.lazy: list[Any] = []
        self.caches: list[tuple[str, Any]] = []
        self.codes: list[CodeType] = []
        self.mentioned: set[str] = set()  # as an attribute, anywhere
        self.libraries: set[str] = set()  # the pure packages, and numpy.random by itself
        self.unknown, self.largest = "", 0
        self._waiting = deque((getattr(f, "__name__", type(f).__name__), f) for f in functions)
        # Code that the user asks to compile is theirs, even if it is installed.
        self._own = {_package_of(f) for _, f in self._waiting} - PURE - sys.stdlib_module_names
        self._waiting += [("an argument", x) for x in arguments]
        self._seen: dict[int, object] = {}
        self._classes: set[type] = set()
        self._owners: list[tuple[str, Any, set[str]]] = []  # with the attributes listed so far
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.popleft())
            for owner in self._owners:
                self._list_mentioned(*owner)
        for library in self.libraries & _IMPURE_METHODS.keys():
            for method in sorted(self.mentioned & _IMPURE_METHODS[library]):
                self._cannot_watch(f".{method}() of {library}")
        if self.generators and "seed" in self.mentioned:
            self._cannot_watch(f"{self.generators[0][0]}.seed")

    @property
    def catches_errors(self) -> bool:
        return not self.mentioned.isdisjoint(("except", "suppress"))

    def _cannot_watch(self, name: str) -> None:
        self.unknown = self.unknown or name

    def _origin(self, module: object, namespace: Mapping[str, Any] | None = None) -> Origin:
        """Whose code a module is. Its file decides, since a user's may have a library's name."""
        name = str(module)
        package = name.partition(".")[0]
        if namespace is None:
            namespace = getattr(sys.modules.get(name), "__dict__", {})
        file = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
        if package not in (OURS, "numpy", "scipy", "pandas"):  # which may be installed anywhere
            is_library = _is_installed(file) if file else package in sys.stdlib_module_names
            is_binary = str(file).endswith(tuple(EXTENSION_SUFFIXES))
            if not is_library or (package in {"__main__", *self._own} and not is_binary):
                return "user"
        if package.lstrip("_") not in PURE or name.startswith(_IMPURE_MODULES):
            return "unknown"
        self.libraries.add(
            "numpy.random" if name.startswith("numpy.random") else package.lstrip("_")
        )
        return "pure"

    def _class_origin(self, kind: type) -> Origin:
        if kind.__flags__ & _IS_IMMUTABLE:  # written in C
            return "pure" if self._origin(kind.__module__) == "pure" else "unknown"
        return "user" if kind.__module__ == "builtins" else self._origin(kind.__module__)

    def _visit(self, name: str, x: Any) -> None:
        kind = type(x)
        if kind is int or kind is range:
            self.largest = max(self.largest, x if kind is int else x.stop)
        elif kind is Value:
            self.values.append((name, [x]))
        elif kind not in _ATOMS and not issubclass(kind, Operand) and id(x) not in self._seen:
            self._seen[id(x)] = x
            if kind is FunctionType:
                self._function(name, x)
            elif isinstance(x, ModuleType):
                self._module(name, x)
            elif isinstance(x, type):
                self._class(name, x)
            else:
                self._object(name, x)

    def _follow(self, name: str, items: Collection[Any]) -> None:
        """Visit many items. The usual lists of floats or of parameters take no step for each."""
        kinds = set(map(type, items))
        if kinds == {Value}:
            self.values.append((name, list(items)))
        elif kinds == {int}:
            self.largest = max(self.largest, *items)
        elif not kinds <= _ATOMS:
            self._waiting += [(name, item) for item in items]

    def _follow_inside(self, held: Iterable[tuple[str, object]]) -> None:
        """Visit what our own code or a decorator holds, but for a model's logger and the like."""
        self._waiting += [x for x in held if self._class_origin(type(x[1])) != "unknown"]

    # ---- Code

    def _function(self, name: str, f: FunctionType) -> None:
        namespace, cells = f.__globals__, cells_of(f)
        captured = {group.via: group for group in children(f)}
        variables = dict(zip(captured[Via.CELL].keys, captured[Via.CELL].values, strict=True))
        if self._origin(namespace.get("__name__"), namespace) != "user":
            self._library_routine(name, f, namespace.get("__name__"))
            if namespace["__name__"].partition(".")[0] in (OURS, "functools", "contextlib"):
                self._follow_inside(variables.items())  # a decorator has the user's function there
            return
        self.codes.append(f.__code__)
        self.attributes += [Place(key, cell, "cell_contents") for key, cell in cells.items()]
        names = _names(f.__code__)
        named = {chain.names[0] for chain in names.chains if not chain.is_global}
        self._waiting += [x for x in variables.items() if x[0] not in named]
        for part in "__code__", "__defaults__", "__kwdefaults__":
            if getattr(f, part):
                self.attributes.append(Place(f.__name__, f, part))
        self._waiting += [(f"a default of {name}", x) for x in (f.__defaults__, f.__kwdefaults__)]
        self.containers.append(Container(name, vars(f), "none", f))
        self._owners.append((name, f, set()))

        self.mentioned |= names.attributes
        self.largest = max(self.largest, names.largest)
        used = {chain.names[0] for chain in names.chains if chain.is_global}
        self.mentioned |= used & (_ANY_ATTRIBUTE | _TO_THE_CLASS)
        for key in used:
            self.items.append(Place(key, namespace, key))
        for is_global, (key, *attributes), item in names.chains:
            if key.isidentifier():  # pytest adds other names to a function that asserts
                builtin = getattr(builtins, key, None)
                found = namespace.get(key, builtin) if is_global else variables.get(key)
                if type(found) is dict and not attributes and found.get(item) is not None and item:
                    self.items.append(Place(key, found, item))  # the rest of it is not read here
                    found = found[item]
                self._chain(key, found, attributes)
        for module in names.imports:
            self._import(module, namespace.get("__package__"))

    def _import(self, name: str, package: str | None) -> None:
        if name.startswith("."):
            name = resolve_name(name, package) if package else ""
        for key in {name, name.partition(".")[0]}:
            self._waiting.append((key, sys.modules.get(key)))
            if key not in sys.modules and key in sys.stdlib_module_names - PURE:
                self._cannot_watch(key)

    def _chain(self, name: str, x: object, attributes: list[str]) -> None:
        """Of a module, only the attribute that the code names is read."""
        while isinstance(x, ModuleType) and attributes and attributes[0] != "__dict__":
            key, *attributes = attributes
            name = f"{name}.{key}"
            if x is sys and key in ("stdout", "stderr", "exit"):
                return
            if (origin := self._origin(x.__name__, vars(x))) != "pure":
                self.items.append(Place(name, vars(x), key))
            if key in _ANY_ATTRIBUTE | _TO_THE_CLASS:
                self.mentioned.add(key)
            if origin == "user" and key not in vars(x):
                key = "__getattr__"
            x = getattr(x, key, None) if origin == "pure" else vars(x).get(key, x)
        self.mentioned.update(attributes)
        self._waiting.append((name, x))

    def _module(self, name: str, module: ModuleType) -> None:
        """A module that is handed around, so that any attribute may be read from it."""
        if (origin := self._origin(module.__name__, vars(module))) == "unknown":
            return self._cannot_watch(name)
        if origin == "user":
            self.containers.append(Container(name, vars(module), "length", module))
        self._owners.append((name, module, set()))

    def _library_routine(self, name: str, f: object, module: object) -> None:
        own_name = getattr(f, "__name__", "")
        if self._origin(module) != "pure" or (
            _IMPURE_FUNCTIONS.fullmatch(own_name) and not str(module).startswith("json")
        ):
            self._cannot_watch(name)
        if own_name == "datetime64":  # which takes "now"
            self.libraries.add("datetime")
        if own_name in _NOTED | _TO_THE_CLASS:
            self.mentioned.add(own_name)

    def _class(self, name: str, kind: type) -> None:
        if self._class_origin(kind) != "user":
            return self._library_routine(name, kind, kind.__module__)
        self._list_class(name, kind)
        self._waiting += [(name, inspect.getattr_static(kind, x, None)) for x in _CONSTRUCTORS]

    def _list_class(self, name: str, kind: type) -> None:
        if kind not in self._classes:
            self._classes.add(kind)
            for base in kind.__mro__:
                if (origin := self._class_origin(base)) == "unknown":
                    self._cannot_watch(f"{name} (a {base.__name__})")
                elif origin == "user":
                    self.containers.append(Container(base.__name__, vars(base), "length", base))
                    self._owners.append((base.__name__, base, {*_NEVER_CALLED}))

    # ---- Data

    def _object(self, name: str, x: Any) -> None:
        kind = type(x)
        origin = self._class_origin(kind)
        if is_lazy(x):  # a local variable of a function that is being traced
            self.largest = max(self.largest, x.size)
            self.lazy.append(x)
        elif isinstance(x, Wrapper):
            self._waiting.append((name, x.f))
        elif isinstance(x, Operation):
            self._waiting += (name, x.value), (name, x.partials)
        elif isinstance(x, _GENERATORS) and not isinstance(x, random.SystemRandom):
            self.generators.append((name, x))
        elif hasattr(kind, "cache_info"):
            self.caches.append((name, x))
            self._waiting.append((name, x.__wrapped__))
        elif isinstance(x, np.ufunc):
            if all(types.endswith("O") for types in x.types):  # np.frompyfunc hides its function
                self._cannot_watch(name)
        elif isinstance(x, np.generic):
            self._waiting.append((name, x.base))  # a record is a view of its array
        elif origin != "user" and (
            hasattr(kind, "__array__") or is_sparse(x) or kind in (array, bytearray)
        ):
            self._array(name, x)
        elif origin != "user" and inspect.isroutine(x) and not isinstance(x, _HOLD_FUNCTIONS):
            owner = getattr(x, "__self__", None) or getattr(x, "__objclass__", None)
            module = getattr(x, "__module__", None) or type(owner).__module__
            self._library_routine(name, x, module)
            self._waiting.append((name, None if isinstance(owner, ModuleType) else owner))
        elif origin == "unknown" and isinstance(x, tuple):  # such as sys.float_info
            self._follow(name, x)
        elif (
            origin == "unknown"
            or isinstance(x, _OPAQUE)
            or (origin == "pure" and isinstance(x, Iterator))
        ):
            self._cannot_watch(f"{name} (a {kind.__name__})")
        else:
            self._instance(name, x, origin)

    def _array(self, name: str, x: Any) -> None:
        self.arrays.append((name, x))
        self.largest = max(self.largest, int(np.prod(getattr(x, "shape", ()))))
        if isinstance(x, np.ndarray) and x.dtype.kind == "O":
            self._follow(name, list(np.asarray(x).flat))

    def _instance(self, name: str, x: Any, origin: Origin) -> None:
        """The user's code reads the attributes that it mentions. A library's may read any."""
        kind: type = type(x)
        is_ours = any(base.__module__.partition(".")[0] == OURS for base in kind.__mro__)
        reads_any = is_ours or any(
            self._class_origin(base) == "pure" and base.__module__ == "collections"
            for base in kind.__mro__
        )
        reads_any |= origin == "pure" and kind not in (SimpleNamespace, functools.cached_property)
        if origin == "user":
            self._list_class(name, kind)
            self.attributes.append(Place(name, x, "__class__"))
            if isinstance(x, np.ndarray):
                self._array(name, x)
        if kind is attrgetter or kind is classmethod:
            self.mentioned.add(kind.__name__)
        for via, source, keys, values in children(x):
            if via in (Via.INDEX, Via.KEY, Via.MEMBER) and isinstance(x, _CONTAINERS):
                if not isinstance(x, tuple | frozenset):
                    self.containers.append(Container(name, x, "items"))
                self.largest = max(self.largest, len(values))
                self._follow(name, [*keys, *values] if via is Via.KEY else values)
            elif via is Via.BOUND or (via is Via.CODE and "__class__" not in keys):
                self._waiting += [(name, value) for value in values]
            elif via is Via.SLOT:
                self.attributes += [Place(f"{name}.{key}", x, key) for key in slots_of(kind)]
            elif via is Via.ATTRIBUTE:
                self.containers.append(
                    Container(name, source, "items" if reads_any else "length", x)
                )
            if reads_any and via in (Via.SLOT, Via.ATTRIBUTE):
                held = [(f"{name}.{key}", y) for key, y in zip(keys, values, strict=True)]
                (self._follow_inside if is_ours else self._waiting.extend)(held)
        if isinstance(x, defaultdict):
            self._waiting.append((name, x.default_factory))
        if kind.__dictoffset__ or slots_of(kind):
            self._owners.append((name, x, set()))

    def _list_mentioned(self, name: str, x: Any, done: set[str]) -> None:
        """List those attributes of an object, a class or a module that some code may name."""
        own = getattr(x, "__dict__", {})
        is_class, is_module = isinstance(x, type), isinstance(x, ModuleType)
        kind: type = type(x)
        slots = {} if is_class else slots_of(kind)
        keys = self.mentioned & {*own, *slots}
        if not _ANY_ATTRIBUTE.isdisjoint(self.mentioned) and not (
            is_module and self._origin(x.__name__, own) == "pure"
        ):
            keys |= {key for key in (*own, *slots) if not key.startswith(("__", "_abc"))}
        if is_class:  # operators and the like are called without being named
            skipped = _CONSTRUCTORS if _TO_THE_CLASS.isdisjoint(self.mentioned) else ()
            keys |= {
                k for k, v in own.items() if k[:2] == "__" and callable(v) and k not in skipped
            }
        for key in sorted(keys - done):
            done.add(key)
            if is_module:
                self._chain(name, x, [key])
            elif key in own:
                self.items.append(Place(f"{name}.{key}", own, key))
                self._waiting.append((f"{name}.{key}", own[key]))
            else:
                self._waiting.append((f"{name}.{key}", getattr(x, key, None)))
