"""A matrix product as code: which kernel suits it, and whether other cores help."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ..ir.program import Ref
from . import kernels
from .kernels import Grid
from .team import Team
from .writer import Function, Register, Unit

if TYPE_CHECKING:
    from .frame import Frame


def write(frame: Frame, ref: Ref, results: int, inputs: int, f: Function) -> None:
    """The product at `ref`, whose results and inputs begin at these slots."""
    (work, shared), tile, (_, operands, product) = f.arguments, frame.tile, frame.code[ref]
    frame.write_moves(ref, f)
    out, given = (Grid(work.at(first * tile), tile) for first in (results, inputs))
    matrix = Grid(shared.at(product.address), product.down, product.across)
    m, n = product.results, len(operands)
    if product.choices:
        kernels.columns(out, matrix, given.start, (m, product.choices, tile))
    elif tile > 1:
        multiply(frame.unit, frame.team, work, out, matrix, given, (m, n, tile))
    elif matrix.across == 1:  # with one row, the vectors run along the matrix instead
        frame.unit.call(
            ("matvec", m, n, matrix.down),
            lambda c, a, b: kernels.row_sums(c, Grid(a, matrix.down), (m, n), b),
            *(out.start, matrix.start, given.start),
        )
    else:
        multiply(frame.unit, None, work, out, given, Grid(matrix.start, matrix.across), (1, n, m))


def multiply(
    unit: Unit,
    team: Team | None,
    work: Register,
    c: Grid,
    a: Grid,
    b: Grid,
    shape: tuple[int, int, int],
    add: bool = False,
) -> None:
    """C = A·B, shared between cores if that pays. Products of one shape share their code."""
    (rows, terms, columns), starts = shape, (c.start, a.start, b.start)

    def write(first: int, count: int, *pointers: Register) -> None:
        """So many rows of C, from the first on."""
        out, left, right = (g._replace(start=p) for g, p in zip((c, a, b), pointers, strict=True))
        kernels.multiply(out.at(first, 0), left.at(first, 0), right, (count, terms, columns), add)

    if team and team.takes(shape):
        team.share(work, starts, rows, write)
    else:
        unit.call(("multiply", shape, add, c[1:], a[1:], b[1:]), partial(write, 0, rows), *starts)
