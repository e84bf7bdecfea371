"""`Module`, the base class of anything with parameters."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from functools import cached_property, wraps
from importlib import import_module
from inspect import getattr_static
from typing import Any, Self, SupportsFloat

from ..core.node import topological_order
from ..core.support import mode
from ..core.support.leaves import number_at
from ..core.support.lists import NodeList
from ..core.support.mode import clock
from ..core.support.seam import tracers
from ..core.value import Value
from ..data.columns import row_by_name
from ..data.contents import Contents, Owner, copy_with
from ..data.rows import numbers_in
from ..data.tables import Names, aligned, names_of

Model = Callable[[Any], Any]  # a module, or any function of one example
Places = set[tuple[int, int]]  # the (layer, neuron) numbers that labels already use


class Module(Owner):
    """Subclass this, keep `Value`s or other modules in attributes, and write `__call__`."""

    fitted_columns: Names | None = None  # the columns that it was fitted on, if they had names
    takes_rows = True  # tells vmap and vsum that a list of arrays is a list of examples
    # In a copy from `with_parameters`, the creation orders of these computed nodes:
    _adopted: Set[int] = frozenset()  # those that are its parameters
    _inherited: Set[int] = frozenset()  # those that follow the original's parameters

    def __init_subclass__(cls, built_in: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        definer = next(base for base in cls.__mro__ if "__call__" in vars(base))
        if definer is cls or not issubclass(definer, Module):
            call = _checked_call(getattr_static(cls, "__call__"), built_in)
            cls.__call__ = call  # type: ignore[method-assign]
        if not built_in:
            for name, found in list(vars(cls).items()):
                if type(found) is cached_property:
                    setattr(cls, name, checked := _CheckedCache(found.func))
                    checked.__set_name__(cls, name)
            # A class with no __init__ may become a dataclass, whose own ends with __post_init__.
            name = "__init__" if "__init__" in vars(cls) else "__post_init__"
            setattr(cls, name, _then_number_layers(getattr(cls, name, lambda *_: None)))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__ method of its own.")

    def parameters(self) -> list[Value]:
        """Return the leaves in the attributes, and in whatever those hold, each once."""
        adopted = self._adopted
        return NodeList([n for n in Contents(self).nodes() if n.op is None or n.order in adopted])

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Pair each parameter with its label or, if that is missing or repeated, with its path."""
        pairs = by_path(self).items()
        uses = Counter(p.label for _, p in pairs)
        return [(p.label if p.label and uses[p.label] == 1 else path, p) for path, p in pairs]

    def set_parameters(self, numbers: Iterable[SupportsFloat]) -> None:
        """Set every parameter, in the order of `parameters()`. On an error, none changes."""
        params = self.parameters()
        floats = self._one_for_each(params, numbers, "set_parameters()")
        for position, number in enumerate(floats):
            if isinstance(number, Value):
                raise TypeError(
                    "set_parameters() takes plain numbers, not a Value. To differentiate by the "
                    "parameters, use model.with_parameters(values). For its number, use .data."
                )
            if not math.isfinite(number):
                raise ValueError(f"Parameters must be finite, but number {position} is {number}.")
        assign(params, floats)

    def with_parameters(self, values: Iterable[SupportsFloat | Value]) -> Self:
        """Return a copy that uses these numbers or `Value`s, in the order of `parameters()`."""
        params, held = self.parameters(), Contents(self)
        given = self._one_for_each(params, values, "with_parameters()")
        new = list(map(_in_place_of, params, given))
        twin = copy_with(self, held, dict(zip(params, new, strict=True)))
        contents = Contents(twin)
        if shared := (set(params) - set(new)) & {*contents.nodes(), *twin.parameters()}:
            name = next(path for path, p in by_path(self).items() if p in shared)
            raise TypeError(
                f"with_parameters() cannot replace {name}, since a copy of the model would share "
                "it. Keep it in an attribute of the model, alone or in a list, a dict or an array."
            )
        adopted = frozenset(node.order for node in new if node.op)
        inherited = self._inherited | {node.order for node in derived(held.nodes(), set(params))}
        for _, module in contents.owners if adopted or inherited else ():
            vars(module).update(_adopted=adopted, _inherited=inherited)  # it may be frozen
        return twin

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = 0.0

    def summary(self) -> Any:
        """Return a table of the number of parameters in each part."""
        return import_module("..training.reports", __package__).summary(self)

    def _one_for_each(self, params: Sequence[Value], numbers: Any, user: str) -> list[Any]:
        if names_of(numbers):
            numbers = aligned(numbers, [[name for name, _ in self.named_parameters()]])
        found = numbers_in(numbers, user, "Flatten them, in the order of parameters().")
        if len(found) != len(params):
            raise ValueError(
                f"The model has {len(params)} parameters, but got {len(found)} numbers."
            )
        return found


class BuiltIn(Module, built_in=True):
    """A neuron, a layer or an MLP, whose labels carry the numbers of its layers."""

    _is_last = True  # in the user's module, so that its outputs may be called ŷ

    def _claim(self, taken: Places) -> Iterable[Module]:
        """Renumber this part if its numbers are taken, claim them, and return its own parts."""
        raise NotImplementedError


def _then_number_layers(init: Callable[..., None]) -> Callable[..., None]:
    """Wrap a user's `__init__`, so that no two of the module's layers get the same labels."""

    @wraps(init)
    def initialise(self: Module, /, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        taken, inner, parts = Places(), set[int](), []
        for _, module in Contents(self).owners:  # each comes before those inside it
            if isinstance(module, BuiltIn) and id(module) not in inner:
                inner.update(map(id, module._claim(taken)))
                parts.append(module)
        for part in parts[:-1]:
            part._is_last = False

    return initialise


def _checked_call(method: Any, built_in: bool) -> Callable[..., Any]:
    """Wrap `__call__`, to match a row's columns by name and to refuse stale nodes."""
    bind = getattr(method, "__get__", lambda *_: method)

    @wraps(method, updated=())
    def call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        if names := self.fitted_columns:
            if args:
                args = row_by_name(args[0], names), *args[1:]
            elif kwargs:
                first = next(iter(kwargs))
                kwargs[first] = row_by_name(kwargs[first], names)
        start = next(clock)
        result = bind(self, type(self))(*args, **kwargs)
        if not built_in and (older := _older_computed_nodes(result, start)):
            _refuse_outdated(self, older.difference(Contents((args, kwargs)).nodes()))
        return result

    return call


# ---- Stale nodes: one that is computed from a parameter keeps its number when that changes


class StaleNode(TypeError, ValueError):
    """A computation used a node from before the parameters changed."""

    def __str__(self) -> str:
        return (
            f"The model or the loss uses {self.args[0] or 'a node'}, which was computed from the "
            "parameters earlier, so it does not follow them. Compute it inside __call__ or the "
            "loss, and do not cache it. To keep just its number, use .data."
        )


class _CheckedCache(cached_property[Any]):
    """A `cached_property` that refuses its stale nodes, also when a loss reads it directly."""

    def __get__(self, module: Any, owner: Any = None) -> Any:
        start, found = next(clock), super().__get__(module, owner)
        if module is not None and (older := _older_computed_nodes(found, start)):
            _refuse_outdated(module, older)
        return found

    # With these two, Python calls __get__ even once the result is in the module's __dict__.

    def __set__(self, module: object, value: object) -> None:
        vars(module)[str(self.attrname)] = value

    def __delete__(self, module: Module) -> None:
        if vars(module).pop(str(self.attrname), self) is self:
            raise AttributeError(self.attrname)


def refuse_stale(model: object, nodes: Iterable[Value]) -> None:
    """Raise for the first of these nodes, if there is one, by its path in the model."""
    for node in nodes:
        raise StaleNode(Contents(model).paths().get(node, node.label))


def derived(nodes: Iterable[Value], params: Set[Value]) -> list[Value]:
    """Return those of the nodes that were computed from these parameters."""
    computed = [node for node in nodes if node.op and node not in params]
    reached = set(params) if computed else set()
    for node in topological_order(computed):  # one search, as they may share a long history
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return [node for node in computed if node in reached]


def _older_computed_nodes(result: object, start: int) -> set[Value]:
    """Return the nodes that were computed before `start`, and that the result uses directly."""
    nodes = [result] if type(result) is Value else list(Contents(result).nodes())
    seen = set(nodes)
    for node in nodes:  # the list grows as we go
        if node.order > start:
            for source in node.inputs:
                if isinstance(source, Value) and source.op and source not in seen:
                    seen.add(source)
                    nodes.append(source)
    # Not tracers: the paths of a compiled function share theirs.
    return {node for node in nodes if node.order < start and node.op and type(node) is Value}


def _refuse_outdated(model: Module, older: Collection[Value]) -> None:
    """Raise if one of these nodes was computed from a parameter that has changed since."""
    refuse_stale(model, (node for node in older if node.order in model._inherited))
    older = [node for node in older if node.order not in model._adopted]
    changes = {p: getattr(p, "change", None) for p in (model.parameters() if older else ())}
    if not tracers:  # a state from after the last change needs no search through its history
        latest = max((change[0] for change in changes.values() if change), default=0)
        older = [node for node in older if node.order < latest]
    for node in topological_order(older):
        for p in (x for x in node.inputs if isinstance(x, Value) and x in changes):
            # Through .data, so that compiled code notices a later change.
            if p.data != number_at(p, node.order, list(filter(None, [changes[p]]))):
                refuse_stale(model, derived(older, {node}) or [node])


# ---- Parameters


def by_path(model: Module, narrow: bool = False) -> dict[str, Value]:
    """Return the parameters under paths such as `layers[0].neurons[1].w[2]`."""
    paths = Contents(model, narrow).paths()
    return {paths.get(p) or f"parameters()[{i}]": p for i, p in enumerate(model.parameters())}


def assign(params: Sequence[Value], numbers: Sequence[float]) -> None:
    """Set all the parameters to these floats, even if Ctrl-C arrives half way."""
    pairs, now = zip(params, numbers, strict=True), next(clock)
    try:
        if mode.transform.get():  # which must hear of each change
            for parameter, number in pairs:
                parameter.data = number
            return
        for parameter, number in pairs:  # the same, several times sooner
            if number != parameter.number:
                parameter.change = now, parameter.number
            parameter.number = number
    except KeyboardInterrupt:
        assign(params, numbers)
        raise


def _in_place_of(parameter: Value, given: Value | float) -> Value:
    if isinstance(given, Value):
        return given
    leaf = Value(given, parameter.label)
    if hasattr(parameter, "place"):
        leaf.place = parameter.place
    return leaf
