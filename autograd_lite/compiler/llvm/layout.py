"""Where each value of a program lies: in a slot of the work array, or in the constant pool."""

from collections.abc import Hashable, Sequence

from ..ir.products import ConstantPool
from ..ir.program import Program, Ref
from ..runtime.memory import LINE
from . import kernels
from .writer import Function, Unit

FEWEST_MOVED = 16  # slots; fewer are copied by instructions of their own, not by a loop


class Layout:
    """The memory of one program. Each slot holds one number for each of the `tile` rows.

    keys   each input's key in the constant pool, or None if it varies by row and so has a slot
    wide   the arrays of which each row has its own, interleaved item by item
    """

    def __init__(
        self,
        unit: Unit,
        program: Program,
        keys: Sequence[Hashable],
        constants: ConstantPool,
        tile: int,
    ) -> None:
        self.unit, self.wide = unit, set[Ref]()
        self.code, self.keys, self.constants, self.tile = list(program.code), keys, constants, tile
        varying = [ref for ref, key in enumerate(keys) if key is None]
        self.slots, self.size = {ref: slot for slot, ref in enumerate(varying)}, len(varying)
        self.copies: dict[Ref, list[Ref]] = {}  # those to make before each instruction
        self.moves: dict[Ref, list[tuple[int, int]]] = {}  # likewise, from slot to slot in bulk
        self._blocks: dict[tuple[Ref, ...], int] = {}

    def allocate(self, count: int) -> int:
        start = self.size + (-self.size % LINE if self.tile == 1 and count >= LINE else 0)
        self.size = start + count
        return start

    def slot(self, ref: Ref) -> int:
        if ref not in self.slots:
            self.slots[ref] = self.size
            self.size += 1
        return self.slots[ref]

    def is_constant(self, ref: Ref) -> bool:
        return self.code[ref][0] == "constant" or (ref < len(self.keys) and ref not in self.slots)

    def address(self, ref: Ref) -> int:
        return self.constants.address(self.code[ref][2] or self.keys[ref])

    def slotted(self, ref: Ref, user: Ref) -> int:
        """Return a value's slot or, for a constant, that of a copy which is made before `user`."""
        return self.block([ref], user) if self.is_constant(ref) else self.slot(ref)

    def block(self, refs: Sequence[Ref], user: Ref) -> int:
        """Return the first of consecutive slots that hold these values, or copies of them."""
        key = tuple(refs)
        if key not in self._blocks:
            first = self.slots.get(refs[0], -len(refs)) if refs else 0
            if any(self.slots.get(ref) != slot for slot, ref in enumerate(refs, first)):
                first = self.allocate(len(refs))
                in_bulk = sum(ref in self.slots for ref in refs) >= FEWEST_MOVED
                for slot, ref in enumerate(refs, first):
                    if in_bulk and ref in self.slots:
                        self.moves.setdefault(user, []).append((slot, self.slots[ref]))
                        continue
                    if ref in self.slots or self.is_constant(ref):
                        self.code.append(("copy", (ref,), None))
                        ref = len(self.code) - 1
                        self.copies.setdefault(user, []).append(ref)
                    self.slots[ref] = slot
            self._blocks[key] = first
        return self._blocks[key]

    def write_moves(self, user: Ref, f: Function) -> None:
        """Write the bulk copies that the instruction `user` needs."""
        work = f.arguments[0]
        kernels.move(self.unit, work, work, self.moves.get(user, []), self.tile)
