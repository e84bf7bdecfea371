"""Lists in which a node is found by identity, though `==` compares its number."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeVar

T = TypeVar("T")


class NodeList(list[T]):
    """`in`, `index`, `count` and `remove` look for the very node, not for an equal number."""

    def __contains__(self, node: object) -> bool:
        return any(item is node for item in self)

    def count(self, node: T) -> int:
        return sum(item is node for item in self)

    def index(self, node: T, start: SupportsIndex = 0, stop: SupportsIndex = sys.maxsize) -> int:
        for position in range(len(self))[start:stop]:
            if self[position] is node:
                return position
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
