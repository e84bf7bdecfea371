"""An optimiser's rule for one parameter, run over all of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..ir.program import Program, Ref
from . import instructions
from .writer import FLOAT, Register


def write_update(
    rule: Program,
    places: Sequence[Register],
    grads: Register,
    settings: Register,
    blocks: Iterable[tuple[Any, int]],
) -> None:
    """The rule takes (parameter, gradient, *state, *settings), and gives (parameter, *state).

    `places` hold the parameters and then each state. A block is an offset and its lanes.
    """
    f, sources = grads.f, [places[0], grads, *places[1:]]
    # What is the same for all parameters is computed once, before the loop.
    once: dict[Ref, Register] = {}
    for ref, (kind, operands, detail) in enumerate(rule.code[len(sources) :], len(sources)):
        if kind == "input":
            once[ref] = settings.load(ref - len(sources))
        elif kind == "constant":
            once[ref] = f.constant(float.fromhex(detail), FLOAT)
        elif all(x in once for x in operands):
            once[ref] = instructions.number(instructions.write(kind, [once[x] for x in operands]))
    for at, lanes in blocks:
        each = {ref: source.load(at, lanes) for ref, source in enumerate(sources)}
        for ref, (kind, operands, _) in enumerate(rule.code):
            if ref not in once and ref not in each:
                given = [each[x] if x in each else once[x].spread(lanes) for x in operands]
                each[ref] = instructions.write(kind, given)
        for place, ref in zip(places, rule.outputs, strict=True):
            place.store(at, instructions.number(each[ref]))
