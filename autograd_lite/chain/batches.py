"""Finding a batch: blocks that come from the same parameters in the same way, from other data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core.value import Value
    from .structure import Block, Layer

    ByBlock = dict[Block, list[Block]]


def find_stacks(sources: ByBlock, layer_of: Mapping[Value, Layer]) -> ByBlock:
    """Each block's stack. `sources` lists the blocks in order, each with those that feed it."""
    stacks = _computed_alike(sources, layer_of)
    computed = set(stacks)
    _split_by_step(stacks, sources, layer_of)
    for block in reversed(sources):  # data is stacked as its users are
        stack = stacks.setdefault(block, [block])
        if len(stack) > 1 and block is stack[0]:
            for column in zip(*(sources[row] for row in stack), strict=False):
                free = all(len(stacks.get(x, ())) <= 1 and x not in computed for x in column)
                same = len({x.shape for x in column}) == 1
                if free and same and len(set(column)) == len(stack):
                    rows = list(column)
                    stacks |= dict.fromkeys(rows, rows)
    return stacks


def _computed_alike(sources: ByBlock, layer_of: Mapping[Value, Layer]) -> ByBlock:
    """The stacks of the layers, and of the blocks that those lead to."""
    stacks: ByBlock = {}
    by_part: dict[Hashable, list[Block]] = {}
    siblings: Counter[Hashable] = Counter()
    for block, feeders in sources.items():
        layer = layer_of.get(block.nodes[0])
        behind = tuple(source for source in feeders if source in stacks)
        if layer or behind:
            weights = layer and (layer.W, layer.b, block is layer.z)
            kind = weights, block.shape, len(feeders)
            siblings[kind, behind] += not layer  # two functions of one row are not two rows
            part = kind, tuple(stacks[source][0] for source in behind), siblings[kind, behind]
            stacks[block] = by_part.setdefault(part, [])
            stacks[block].append(block)
    return stacks


def _split_by_step(stacks: ByBlock, sources: ByBlock, layer_of: Mapping[Value, Layer]) -> None:
    """Like blocks that enter a recurrence at different steps are not the rows of a batch."""
    users: ByBlock = {block: [] for block in sources}
    inner: set[Block] = set()  # what is a layer, or leads to one
    for block in reversed(sources):
        if block.nodes[0] in layer_of or not inner.isdisjoint(users[block]):
            inner.add(block)
        for source in sources[block]:
            users[source].append(block)
    for block in reversed(sources):
        stack = stacks.get(block, [])
        if stack[1:] and block is stack[0] and any(x in inner for r in stack for x in users[r]):
            steps: dict[Hashable, list[Block]] = {}
            for row in stack:
                step = frozenset(stacks[user][0] for user in users[row])
                stacks[row] = steps.setdefault(step, [])
                stacks[row].append(row)
