"""Finding outer products among the sums of a loop: the gradients of a layer's weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .products import FEWEST_WEIGHTS
from .program import Program, Ref
from .shelf import spacing


class Outer(NamedTuple):
    """totals[address + j·down + k] += Σ over rows of left[j] × right[k]."""

    address: int
    down: int
    left: tuple[Ref, ...]
    right: tuple[Ref, ...]


class Sums(NamedTuple):
    addresses: list[int]  # of each sum's total
    outers: list[Outer]
    others: dict[int, Ref]  # the term to add at each remaining address, in order


def find_outers(program: Program, terms: Sequence[Ref], addresses: Sequence[int] = ()) -> Sums:
    """Split the sums of these terms. Unless their addresses are given, matrices come first."""
    by_left: dict[tuple[Ref, ...], list[tuple[int, tuple[Ref, ...]]]] = {}
    for number, term in enumerate(terms):
        kind, operands, _ = program.code[term]
        if kind in ("mul", "dot"):  # a dot, where a layer is used several times
            uses = len(operands) // 2
            by_left.setdefault(operands[:uses], []).append((number, operands[uses:]))
    by_right: dict[tuple[tuple[Ref, ...], ...], list[tuple[Ref, ...]]] = {}
    for left, row in by_left.items():
        by_right.setdefault(tuple(right for _, right in row), []).append(left)
    matrices = [
        (lefts, rights, [[number for number, _ in by_left[left]] for left in lefts])
        for rights, lefts in by_right.items()
        if len(rights) > 1 and len(rights) * len(lefts) >= FEWEST_WEIGHTS
    ]

    at = np.array(addresses, int)
    if not addresses:
        first = [number for _, _, rows in matrices for row in rows for number in row]
        at = np.array(list(dict.fromkeys([*first, *range(len(terms))])), int).argsort()
    outers, covered = [], np.zeros(len(terms), bool)
    for lefts, rights, rows in matrices:
        if (place := spacing(at[rows])) and place[2] == 1:
            factors = zip(zip(*lefts, strict=True), zip(*rights, strict=True), strict=True)
            outers += [Outer(*place[:2], *pair) for pair in factors]
            covered[rows] = True
    others = {int(at[number]): terms[number] for number in np.flatnonzero(~covered).tolist()}
    return Sums(at.tolist(), outers, dict(sorted(others.items())))
