"""`Module`: anything with parameters."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from inspect import getattr_static
from typing import Any, Self, SupportsFloat

from ..core.support import mode
from ..core.support.lists import NodeList
from ..core.support.mode import clock
from ..core.value import Value
from ..data.rows import numbers_in
from ..data.tables import Names, aligned, is_pandas
from ..training.columns import row_by_name
from ..views.text.table import Table
from .contents import Contents, Holder, attributes_of
from .copying import copy_with
from .numbering import Numbered, number_apart
from .stale import derived, refuse_outdated, sources


class Module(Holder):
    """Subclass this, keep `Value`s or other modules in attributes, and write `__call__`."""

    fitted_columns: Names | None = None  # the columns that it was fitted on, if they had names
    takes_rows = True  # so for vmap and vsum, a list of arrays is a list of rows
    # Nodes that are not leaves, by their time of birth:
    _adopted: frozenset[int] = frozenset()  # those that `with_parameters` was given
    _derived: Mapping[int, list[float]] = {}  # those that `__init__` computed from parameters

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if "__call__" in vars(base))
        if owner is cls or not issubclass(owner, Module):
            cls.__call__ = _guarded(getattr_static(cls, "__call__"))  # type: ignore[method-assign]
        if Numbered not in cls.__bases__:
            # A class with no __init__ may become a dataclass, whose own ends with __post_init__.
            name = "__init__" if "__init__" in vars(cls) else "__post_init__"
            setattr(cls, name, _then_finish(getattr(cls, name, lambda *_: None)))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__ method of its own.")

    def parameters(self) -> list[Value]:
        """The leaves in the attributes, and in whatever those hold, each once."""
        adopted = self._adopted
        return NodeList([n for n in Contents(self).nodes() if n.op is None or n.order in adopted])

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter under its label or, if that is missing or repeated, its attribute path."""
        pairs = by_path(self).items()
        uses = Counter(p.label for _, p in pairs)
        return [(p.label if p.label and uses[p.label] == 1 else path, p) for path, p in pairs]

    def set_parameters(self, numbers: Iterable[SupportsFloat]) -> None:
        """Set every parameter, in the order of `parameters()`. On an error, none changes."""
        params = self.parameters()
        floats = _one_each(self, params, numbers, "set_parameters()")
        for position, number in enumerate(floats):
            if isinstance(number, Value):
                raise TypeError(
                    "set_parameters() takes plain numbers, not a Value. To differentiate by the "
                    "parameters, use model.with_parameters(values). For its number, use .data."
                )
            if not math.isfinite(number):
                raise ValueError(f"Parameters must be finite, but number {position} is {number}.")
        assign(params, floats)

    def with_parameters(self, values: Iterable[Any]) -> Self:
        """A copy that uses these numbers or `Value`s, in the order of `parameters()`."""
        params, held = self.parameters(), Contents(self)
        given = _one_each(self, params, values, "with_parameters()")
        new = list(map(_in_place_of, params, given))
        twin: Self = copy_with(self, held, dict(zip(params, new, strict=True)))
        contents = Contents(twin)
        if left := (set(params) - set(new)) & {*contents.nodes(), *twin.parameters()}:
            name = next(path for path, p in by_path(self).items() if p in left)
            raise TypeError(
                f"with_parameters() cannot replace {name}, since a copy of the model would share "
                "it. Keep it in an attribute of the model, alone or in a list, a dict or an array."
            )
        if adopted := frozenset(node.order for node in new if node.op):
            for _, module in contents.modules:
                vars(module)["_adopted"] = adopted
        _note_derived(twin, derived(held.nodes(), set(params)))
        return twin

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = 0.0

    def summary(self) -> Table:
        """The number of parameters in each part, and in all."""
        params = self.parameters()
        left, rows = set(params), []
        for name, part in self._parts():
            if own := left.intersection(Contents(part).nodes()):
                left -= own
                kind, sum_ = part._description() if isinstance(part, Module) else ("", "")
                rows.append([name, kind, sum_, str(len(own))])
        if left:
            rows.append(["elsewhere", "", "", str(len(left))])
        rows.append(["total", "", "", str(len(params))])
        return Table(["part", "kind", "count", "parameters"], rows)

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for name, part in attributes_of(self).items():
            if isinstance(part, list | tuple) and all(isinstance(x, Module) for x in part):
                yield from ((f"{name}[{i}]", module) for i, module in enumerate(part))
            else:
                yield name, part

    def _description(self) -> tuple[str, str]:
        """What this is, and how its parameters are counted."""
        return type(self).__name__, ""


def _guarded(method: Any) -> Callable[..., Any]:
    """A module's `__call__`, which matches a row's names first and refuses stale nodes after."""
    bind = getattr(method, "__get__", lambda *_: method)

    @wraps(method, updated=())
    def call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        if names := self.fitted_columns:
            if args:
                args = row_by_name(args[0], names), *args[1:]
            elif kwargs:
                first = next(iter(kwargs))
                kwargs[first] = row_by_name(kwargs[first], names)
        result = bind(self, type(self))(*args, **kwargs)
        if self._derived:
            refuse_outdated(self, result, self._derived)
        return result

    return call


def _then_finish(init: Callable[..., None]) -> Callable[..., None]:
    """A user's `__init__`, after which the module's parts are all there."""

    @wraps(init)
    def initialise(self: Module, /, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        contents = Contents(self)
        number_apart(module for _, module in contents.modules)
        nodes = contents.nodes()
        _note_derived(self, derived(nodes, {node for node in nodes if node.op is None}))

    return initialise


def _note_derived(module: Module, nodes: Sequence[Value]) -> None:
    if nodes:  # through vars(), since a dataclass may be frozen
        vars(module)["_derived"] = {node.order: sources(node) for node in nodes}


def _one_each(model: Module, params: Sequence[Value], numbers: Any, user: str) -> list[Any]:
    if is_pandas(numbers):
        names = [name for name, _ in model.named_parameters()]
        numbers = aligned(numbers, [*numbers.axes[:-1], names])
    found = numbers_in(numbers, user, "Flatten them, in the order of parameters().")
    if len(found) != len(params):
        raise ValueError(f"The model has {len(params)} parameters, but got {len(found)} numbers.")
    return found


def _in_place_of(parameter: Value, given: Any) -> Value:
    if isinstance(given, Value):
        return given
    leaf = Value(given, parameter.label)
    if hasattr(parameter, "place"):
        leaf.place = parameter.place
    return leaf


def by_path(model: Module, narrow: bool = False) -> dict[str, Value]:
    """The parameters under paths such as `layers[0].neurons[1].w[2]`."""
    paths = Contents(model, narrow).paths()
    return {paths.get(p, f"parameters()[{i}]"): p for i, p in enumerate(model.parameters())}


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


def leaves(params: Iterable[Value], user: str) -> list[Value]:
    """`params` as a list of parameters, each once."""
    if isinstance(params, Module | Value):
        raise TypeError(f"{user} takes a list of parameters, such as model.parameters().")
    listed = list(params)
    if not listed:
        raise ValueError(f"{user} got no parameters.")
    for position, p in enumerate(listed):
        if not isinstance(p, Value) or p.op is not None:
            raise TypeError(f"{user} takes leaf Values, but parameter {position} is {p!r}.")
    return NodeList(dict.fromkeys(listed))
