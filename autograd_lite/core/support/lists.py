"""Lists in which a node is found by identity, though `==` compares its number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from operator import eq, is_
from typing import Any, SupportsIndex, TypeVar

from ..operations.operation import Operand

T = TypeVar("T")


class NodeList(list[T]):
    """`in`, `index`, `count` and `remove` look for the very node, not for an equal one."""

    def _matches(self, wanted: object) -> Iterator[Any]:
        return map(is_ if isinstance(wanted, Operand) else eq, self, repeat(wanted))

    def __contains__(self, node: object) -> bool:
        return any(self._matches(node))

    def count(self, node: T) -> int:
        return sum(self._matches(node))

    def index(self, node: T, *span: SupportsIndex) -> int:
        with suppress(ValueError):
            return list(self._matches(node)).index(True, *span)
        raise ValueError(f"{node!r} is not in the list.")

    def remove(self, node: T) -> None:
        del self[self.index(node)]

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return NodeList(found) if isinstance(key, slice) else found

    def __add__(self, other: list[T]) -> NodeList[T]:  # type: ignore[override]
        return NodeList(super().__add__(other))

    def __radd__(self, other: Iterable[T]) -> NodeList[T]:
        return NodeList([*other, *self]) if isinstance(other, list) else NotImplemented

    def copy(self) -> NodeList[T]:
        return NodeList(self)
