"""From a program to LLVM functions over the work array, which holds `rows` numbers in each slot.

LLVM takes more than linear time on one long function, so the program is cut into stages: short
runs of instructions, and products. Only a value that leaves its stage goes through a slot.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from . import kernels, machine, vector_math
from .kernels import Grid
from .layout import Layout
from .matrices import Product, expand_dots
from .program import Program, Ref
from .team import Team
from .writer import FLAG, FLOAT, POINTER, Function, Register

STAGE = 200  # instructions
MOST_INLINED = 24  # calls of exp, sin, ...; a program with more shares one copy of each

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{kind: getattr(operator, kind) for kind in "add sub mul neg lt le eq ne".split()},
    "div": operator.truediv,
    "fabs": abs,
    "sqrt": lambda x: x.intrinsic("sqrt"),
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
}
_NO_WORK = ("row", "shared", "constant", "entry")


class Emitter:
    """Writes instructions into one function. `fetch` gives a value that comes from elsewhere."""

    def __init__(
        self,
        f: Function,
        program: Program,
        lanes: int,
        fetch: Callable[[Ref], Register],
        library: dict[str, Function] | None = None,
    ) -> None:
        self.f, self.program, self.lanes, self.fetch, self.library = (
            f,
            program,
            lanes,
            fetch,
            library,
        )
        self.values: dict[Ref, Register] = {}

    def _value(self, ref: Ref) -> Register:
        if ref in self.program.constants:
            return self.f.constant(self.program.constants[ref], FLOAT, self.lanes)
        if ref not in self.values:
            self.values[ref] = self.fetch(ref)
        return self.values[ref]

    def number(self, ref: Ref) -> Register:
        value = self._value(ref)
        return value.choose(1.0, 0.0) if value.element == FLAG else value

    def flag(self, ref: Ref) -> Register:
        value = self._value(ref)
        return value if value.element == FLAG else value != 0

    def write(self, ref: Ref) -> None:
        kind, inputs = self.program.code[ref]
        if kind in _ARITHMETIC:
            value = _ARITHMETIC[kind](*map(self.number, inputs))
        elif kind in _LOGIC:
            value = _LOGIC[kind](*map(self.flag, inputs))
        elif kind == "where":
            value = self.flag(inputs[0]).choose(*map(self.number, inputs[1:]))
        elif kind == "copy":
            value = self._value(inputs[0])
        else:
            value = self._function(kind, list(map(self.number, inputs)))
        self.values[ref] = value

    def _function(self, kind: str, inputs: list[Register]) -> Register:
        if self.library is None:
            return _mathematics(kind, inputs)
        name = f"{kind}.{self.lanes}"
        if name not in self.library:
            f = self.library[name] = Function(name, *[FLOAT] * len(inputs), lanes=self.lanes)
            f.finish(_mathematics(kind, f.arguments))
        return self.f.call(name, *inputs, returns=inputs[0])


def _mathematics(kind: str, inputs: list[Register]) -> Register:
    if kind in vector_math.FUNCTIONS:
        return vector_math.FUNCTIONS[kind](*inputs)
    return vector_math.from_c_library(kind, *inputs)


def _calls_early(program: Program, order: list[Ref]) -> list[Ref]:
    """Move each cos x up to x, where it overlaps with sin x instead of slowing the way back."""
    place = {ref: 2 * i for i, ref in enumerate(order)}
    for ref in order:
        kind, inputs = program.code[ref]
        if kind in ("sin", "cos") and program.code[inputs[0]][1]:
            place[ref] = place[inputs[0]] + 1
    return sorted(order, key=place.__getitem__)


class Body:
    """The program in stages. Its `outputs` and its "row" leaves must have their slots already."""

    def __init__(
        self, layout: Layout, products: dict[Ref, Product], outputs: Sequence[Ref]
    ) -> None:
        self.layout, self.program = layout, layout.program
        code = self.program.code
        expand_dots(self.program, outputs)
        self.stages: list[list[Ref] | Product] = []
        run: list[Ref] = []
        calls = 0
        for ref in _calls_early(self.program, self.program.needed(outputs)):
            if ref in products:
                self.stages.append(products[ref])
                run = []
            elif code[ref][0] not in _NO_WORK:
                if len(run) in (0, STAGE):
                    self.stages.append(run := [])
                run.append(ref)
                calls += code[ref][0] in vector_math.FUNCTIONS
        self._inline = calls <= MOST_INLINED
        for stage in self.stages:
            if isinstance(stage, list):
                own = set(stage)
                for x in (x for ref in stage for x in code[ref][1] if x not in own):
                    if code[x][0] == "shared":
                        layout.address(x)
                    elif code[x][0] != "constant":
                        layout.slot(x)

    def functions(self, rows: int, lanes: int, team: Team | None = None) -> list[Function]:
        """The last is `body(work, shared)`, which runs the program on one tile of rows."""
        library: dict[str, Function] = {}
        body, parts = Function("body", POINTER, POINTER), []
        for number, stage in enumerate(self.stages):
            f = Function(f"stage{number}", POINTER, POINTER)
            if isinstance(stage, Product):
                self._product(f, stage, rows, team or Team(wanted=False))
            else:
                self._run(f, stage, rows, lanes, None if self._inline else library)
            f.finish()
            parts.append(f)
            body.call(f.name, *body.arguments)
        body.finish()
        return [*library.values(), *parts, body]

    def _run(
        self,
        f: Function,
        run: list[Ref],
        rows: int,
        lanes: int,
        library: dict[str, Function] | None,
    ) -> None:
        (work, shared), slots = f.arguments, self.layout.slots

        def fetch(ref: Ref) -> Register:
            if ref in slots:
                return these_rows.load(slots[ref] * rows, lanes)
            return shared.load(self.layout.addresses[ref]).spread(lanes)

        with f.loop(rows // lanes) as loop:
            these_rows = work.at(loop.index * lanes)
            emitter = Emitter(f, self.program, lanes, fetch, library)
            for ref in run:
                emitter.write(ref)
                if ref in slots:
                    these_rows.store(slots[ref] * rows, emitter.number(ref))

    def _product(self, f: Function, product: Product, rows: int, team: Team) -> None:
        (work, shared), slots = f.arguments, self.layout.slots
        results, inputs = (work.at(slots[block[0]] * rows) for block in product[:2])
        matrix = Grid(shared.at(product.address), product.down, product.across)
        m, n = len(product.results), len(product.inputs)
        if rows > 1:
            team.multiply(work, Grid(results, rows), matrix, Grid(inputs, rows), (m, n, rows))
        elif matrix.across == 1:  # with one row, the vectors run along the matrix instead
            kernels.row_sums(results, matrix, (m, n), inputs)
        else:
            turned = Grid(matrix.start, matrix.across)
            kernels.multiply(Grid(results, 0), Grid(inputs, 0), turned, (1, n, m))


def load_rows(slots: Register, rows: int, row_at: Callable[[Any], Register], width: int) -> None:
    """Fill `width` slots with a tile of rows from a table."""
    if rows == 1:
        kernels.copy(slots, row_at(0), width)
    elif width < machine.HOST.lanes // 2:
        with slots.f.loop(rows) as loop:
            row = row_at(loop.index)
            for j in range(width):
                slots.at(loop.index).store(j * rows, row.load(j))
    else:
        kernels.transpose(Grid(slots, rows), row_at, (rows, width))
