"""Numbering the layers of a user's module, so that no two of them use the same labels."""

from collections.abc import Iterable
from typing import Any

Taken = set[tuple[int, int]]  # (layer, neuron)


class Numbered:
    """A built-in part, whose labels carry the numbers of its layers."""

    _predicts = True  # whether its outputs are the model's, and so may be called ŷ

    def _take_numbers(self, taken: Taken) -> Iterable["Numbered"]:
        """Move to free numbers if its own are taken, take them, and give the parts inside it."""
        raise NotImplementedError


def free_layer(taken: Taken) -> int:
    return max(taken)[0] + 1


def number_apart(modules: Iterable[Any]) -> None:
    """`modules` come in the order of their attributes, each before those inside it."""
    taken: Taken = set()
    inside: set[int] = set()
    parts = []
    for module in modules:
        if isinstance(module, Numbered) and id(module) not in inside:
            inside.update(map(id, module._take_numbers(taken)))
            parts.append(module)
    for part in parts[:-1]:
        part._predicts = False
