"""Labelling nodes after the variables that hold them, and making groups of lists and arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.node import Node
from ..core.operations.softmax import probability
from ..core.rules import add
from ..core.support.groups import Group, entry_label, group_of
from ..core.support.lines import site_of
from ..core.support.numbers import is_number
from ..core.value import Value

SHORT = 32  # a longer list is searched for nodes only at its ends, since each line asks again


class Namer:
    """The names of one recording.

    A list may be filled after it is first seen, so each is looked at twice: then, and at the end.
    Until the end, the labels that a list may yet improve on are provisional.
    """

    def __init__(self, since: int, leaves: dict[str, list[Node]]) -> None:
        self._since, self._leaves = since, leaves
        self._containers: dict[int, tuple[str, object]] = {}  # by identity
        self._provisional: dict[Value, str] = {}
        self._labelled: set[Value] = set()  # after a variable that held just that node
        self._members: dict[int, list[Value]] = {}  # of each container, when it was last grouped
        self._groups: dict[Group, object] = {}  # those made here, and the container of each
        # An older node is named only when the recorded code computes with it.
        self._unused: dict[Value, tuple[str, object]] = {}
        self._used: set[Value] = set()

    def see(self, name: str, held: object, newer_than: float = math.inf) -> None:
        """Note what a variable holds. A node made after `newer_than` went straight into it."""
        if isinstance(held, Value):
            if held.label is None and self._may_name([held], name, held):
                held.label = name
                self._labelled.add(held)
                if held.order < newer_than:  # it may have come out of a list
                    self._provisional[held] = name
                self._note_leaf(name, held)
        elif id(held) not in self._containers and _holds_nodes(held):
            self._containers[id(held)] = name, held
            self._name_container(name, held)

    def use(self, inputs: Iterable[object]) -> None:
        """Note that the recorded code has computed with these."""
        for x in inputs:
            if isinstance(x, Value) and not self._is_own(x):
                self._used.add(x)
                if x in self._unused:
                    name, held = self._unused.pop(x)
                    self._containers.pop(id(held), None)
                    self.see(name, held)
                if x.op is None and x.label is not None:
                    self._note_leaf(x.label if (g := group_of(x)) is None else g.label, x)

    def finish(self) -> None:
        for name, held in list(self._containers.values()):
            self._name_container(name, held)

    def _is_own(self, node: Value) -> bool:
        """Whether the recorded code has made or used a node. Another thread's have no site."""
        return (node.order >= self._since and site_of(node) is not None) or node in self._used

    def _may_name(self, nodes: Sequence[Value], name: str, held: object) -> bool:
        if any(map(self._is_own, nodes)):
            for node in nodes:
                self._unused.pop(node, None)
            return True
        for node in nodes:
            self._unused.setdefault(node, (name, held))
        return False

    def _note_leaf(self, name: str, node: Value) -> None:
        if node.op is None:
            self._leaves.setdefault(name, []).append(node)

    def _name_container(self, name: str, held: Any) -> None:
        if isinstance(held, Mapping) or hasattr(held, "_fields"):
            fields = held if isinstance(held, Mapping) else held._asdict()
            for key, item in list(fields.items()):
                self.see(key if isinstance(key, str) and key else f"{name}[{key!r}]", item)
        elif matrix := _as_matrix(held):
            self._group(name, held, *matrix)
        else:  # layers of different sizes, say
            for i, item in enumerate(_items(held), 1):
                self.see(entry_label(name, i), item)

    def _group(self, name: str, held: object, items: list[Any], shape: tuple[int, ...]) -> None:
        nodes = [x for x in items if isinstance(x, Value)]
        if not nodes or not self._may_name(nodes, name, held):
            return
        self._forget_partial_sums(held, nodes)
        is_new = len(set(nodes)) == len(nodes) and all(self._is_free(x, held, shape) for x in nodes)
        if isinstance(held, tuple) and all(map(self._has_firm_label, nodes)):
            is_new = False  # as in `result = loss, accuracy`
        group = Group(name, shape)
        for position, node in enumerate(items):
            if not isinstance(node, Value) or (group_of(node) and not is_new):
                continue
            if node.label is None:
                self._note_leaf(name, node)
            if not self._has_firm_label(node):
                node.label = self._provisional[node] = group.label_at(position)
        if is_new:
            self._groups[group], self._members[id(held)] = held, nodes
            group.fill(items)

    def _forget_partial_sums(self, held: object, nodes: Sequence[Value]) -> None:
        """Unname the steps by which entries were built: `Y[i] += …`, or `s += …; Y.append(s)`."""
        entries = set(nodes)
        for node in self._members.pop(id(held), ()):
            if node.op and node not in entries and not self._has_firm_label(node):
                node.label = node.place = None
                self._provisional.pop(node, None)
        for entry in self._labelled.intersection(nodes):
            node, name = entry, entry.label
            while node.op is add and (node := node.inputs[0]) in self._labelled:
                if node.label != name or node.op is None or node in entries or group_of(node):
                    break
                node.label, self._provisional[entry] = None, str(name)

    def _has_firm_label(self, node: Value) -> bool:
        return node.label != self._provisional.get(node) and not _is_softmax(node)

    def _is_free(self, node: Value, held: object, shape: tuple[int, ...]) -> bool:
        """Whether a node has no group but the start of this container, or one row of it."""
        if (earlier := group_of(node)) is None or self._groups.get(earlier) is held:
            return True
        return earlier.shape == shape[1:] and (earlier in self._groups or _is_softmax(node))


def _is_softmax(node: Value) -> bool:
    """Whether `nn.softmax` made this node. It calls every result p, for want of a better name."""
    return node.op is probability and (group := group_of(node)) is not None and group.label == "p"


def _items(held: Any) -> Sequence[Any]:
    """The items of a list, a tuple, a dict or a NumPy array of objects. All else has none."""
    if isinstance(held, list | tuple):
        return held
    if isinstance(held, dict):
        return list(held.values()) if len(held) <= SHORT else [next(iter(held.values()))]
    is_array = hasattr(type(held), "__array_interface__") and held.dtype == object and held.ndim
    return held if is_array else ()


def _holds_nodes(held: object, depth: int = 4) -> bool:
    items = _items(held) if depth else ()
    return any(
        isinstance(x, Value) or (type(x) is not float and _holds_nodes(x, depth - 1))
        for x in (items if len(items) <= SHORT else (items[0], items[-1]))
    )


def _as_matrix(held: object) -> tuple[list[Any], tuple[int, ...]] | None:
    """The entries, row by row, and the shape, if `held` is a vector or a matrix."""

    def is_vector(items: Sequence[Any]) -> bool:
        return all(isinstance(x, Value) or is_number(x) for x in items)

    items = list(_items(held))
    if is_vector(items):
        return items, (len(items),)
    rows = [() if isinstance(row, dict) else list(_items(row)) for row in items]
    if rows[0] and len(set(map(len, rows))) == 1 and all(map(is_vector, rows)):
        return [x for row in rows for x in row], (len(rows), len(rows[0]))
    return None
