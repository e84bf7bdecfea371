"""`Module`: anything with parameters."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import is_
from typing import Any, SupportsFloat

from ..core.lists import NodeList
from ..core.operation import as_float
from ..core.value import Value
from ..views.table import Table


class Module:
    """Subclass this, keep `Value`s or other modules in attributes, and write `__call__`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __call__ method of its own.")

    def parameters(self) -> list[Value]:
        """The leaves in the attributes and in their lists, dicts and modules, each once."""
        return NodeList(find_parameters(self))

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each parameter under its label or, if that is missing or repeated, its attribute path."""
        pairs = by_path(self).items()
        uses = Counter(p.label for _, p in pairs)
        return [(p.label if p.label and uses[p.label] == 1 else path, p) for path, p in pairs]

    def set_parameters(self, numbers: Iterable[SupportsFloat]) -> None:
        """Set every parameter, in the order of `parameters()`. On an error, none changes."""
        params = self.parameters()
        floats = [as_float(number, "set_parameters()") for number in numbers]
        if len(floats) != len(params):
            raise ValueError(
                f"The model has {len(params)} parameters, but got {len(floats)} numbers."
            )
        for position, number in enumerate(floats):
            if not math.isfinite(number):
                raise ValueError(f"Parameters must be finite, but number {position} is {number}.")
        assign(params, floats)

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = 0.0

    def summary(self) -> Table:
        """The number of parameters in each part, and in all."""
        counted: set[Value] = set()
        rows = []
        for name, part in self._parts():
            own = find_parameters(part).keys() - counted
            counted |= own
            if own:
                kind, sum_ = part._description() if isinstance(part, Module) else ("", "")
                rows.append([name, kind, sum_, str(len(own))])
        rows.append(["total", "", "", str(len(self.parameters()))])
        return Table(["part", "kind", "count", "parameters"], rows)

    def _watch(self) -> Callable[[], bool]:
        """A test of whether every attribute and item inside is still the same object."""
        holders = [vars(x) if isinstance(x, Module) else x for x in _contents(self)[1]]
        views = [
            x.values() if isinstance(x, dict) else x for x in holders if getattr(x, "ndim", 1) == 1
        ]
        before = list(chain.from_iterable(views))
        return lambda: (
            sum(map(len, views)) == len(before)
            and all(map(is_, chain.from_iterable(views), before))
        )

    def _parts(self) -> Iterator[tuple[str, Any]]:
        for name, part in vars(self).items():
            if isinstance(part, list | tuple) and all(isinstance(x, Module) for x in part):
                yield from ((f"{name}[{i}]", module) for i, module in enumerate(part))
            else:
                yield name, part

    def _description(self) -> tuple[str, str]:
        """What this is, and how its parameters are counted."""
        return type(self).__name__, ""


def find_parameters(thing: Any) -> dict[Value, tuple[str, Any]]:
    """Each leaf inside `thing`, with the path to its holder and its key there."""
    return {node: place for node, place in _contents(thing)[0].items() if node.op is None}


def _contents(thing: Any) -> tuple[dict[Value, tuple[str, Any]], list[Any]]:
    """Each node inside `thing` with its place, and each holder that was searched."""
    found: dict[Value, tuple[str, Any]] = {}
    visited: dict[int, Any] = {}  # a module may point back at its owner

    def visit(holder: Any, path: str) -> None:
        items: Iterable[tuple[Any, Any]]
        if isinstance(holder, Module):
            items = ((_Attribute(name), value) for name, value in vars(holder).items())
        elif isinstance(holder, dict):
            items = holder.items()
        elif isinstance(holder, list | tuple) or getattr(holder, "dtype", None) == "O":
            items = enumerate(holder)
        else:
            return
        if id(holder) in visited:
            return
        visited[id(holder)] = holder
        for key, item in items:
            if not isinstance(item, Value):
                visit(item, _joined(path, key))
            elif item not in found:
                found[item] = path, key

    visit([thing] if isinstance(thing, Value) else thing, "")
    return found, list(visited.values())


def refuse_computed_parameters(model: Any, params: set[Value]) -> None:
    """A would-be parameter such as `Value(1) * 0.1` is no leaf, so nothing would train it."""
    for node, place in _contents(model)[0].items():
        if node.op and params.isdisjoint(node.ancestry()):
            raise ValueError(
                f"{_joined(*place)} was computed from other Values, so it is no parameter and "
                "would not be trained. Add .detach() to train it, or keep .data as a constant."
            )


class _Attribute(str):
    """A key that is written `.name`, not `[key]`."""


def _joined(path: str, key: Any) -> str:
    return f"{path}.{key}".lstrip(".") if isinstance(key, _Attribute) else f"{path}[{key!r}]"


def by_path(model: Module) -> dict[str, Value]:
    """The parameters under paths such as `layers[0].neurons[1].w[2]`."""
    places = find_parameters(model)
    return {
        _joined(*places[p]) if p in places else f"parameters()[{i}]": p
        for i, p in enumerate(model.parameters())
    }


def assign(params: Sequence[Value], numbers: Sequence[float]) -> None:
    """Set all the parameters, even if Ctrl-C arrives half way."""
    try:
        for parameter, number in zip(params, numbers, strict=True):
            parameter.data = number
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
    return list(dict.fromkeys(listed))
