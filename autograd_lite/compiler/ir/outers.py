"""Finding outer products among the sums of a loop: the gradients of a layer's weights."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .products import FEWEST_WEIGHTS, choice_among
from .program import Program, Ref
from .shelf import spacing


class Outer(NamedTuple):
    """totals[address + j·down + k] += Σ over rows and uses of left[j] × right[k].

    Where a layer is used several times, each side has the factors of one use after another.
    With `choices`, as in a `Product`, a use has only its k on the right.
    """

    address: int
    down: int
    left: tuple[Ref, ...]
    right: tuple[Ref, ...]
    uses: int
    choices: int


class Split(NamedTuple):
    addresses: list[int]  # of each sum's total
    outers: list[Outer]
    others: dict[int, Ref]  # the term to add at each remaining address, in order


def find_outers(program: Program, terms: Sequence[Ref], addresses: Sequence[int] = ()) -> Split:
    """Split the sums of these terms. Unless their addresses are given, matrices come first."""
    by_left: dict[tuple[Ref, ...], list[tuple[int, tuple[Ref, ...]]]] = {}
    for number, term in enumerate(terms):
        kind, operands, _ = program.code[term]
        if kind in ("mul", "dot"):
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
            left, right = (tuple(chain(*zip(*side, strict=True))) for side in (lefts, rights))
            outer = Outer(*place[:2], left, right, len(lefts[0]), 0)
            chosen = [choice_among(program, use) for use in zip(*rights, strict=True)]
            if len(found := tuple(x for x in chosen if x is not None)) == outer.uses:
                outer = outer._replace(right=found, choices=len(rights))
            outers.append(outer)
            covered[rows] = True
    others = {int(at[number]): terms[number] for number in np.flatnonzero(~covered).tolist()}
    return Split(at.tolist(), outers, dict(sorted(others.items())))
