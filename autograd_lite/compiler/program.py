"""The compiler's one intermediate form: scalar instructions, each computed once.

An instruction is a kind and its inputs, and a `Ref` is its place in the list. The kinds:

row, shared, constant    leaves: differs by row, the same for all rows, known now
add sub mul div neg      IEEE arithmetic; nothing raises, and nothing is fused or reordered
lt le eq ne and or not   conditions, which count as 1 and 0
where, copy, dot         dot(a₁…aₙ, b₁…bₙ) is Σ aᵢ·bᵢ
exp, log, sin, ...       any other name is that function of the C library; erf also gets exp(−x²)
product, entry           a matrix times a vector, and one of its results (see `matrices`)
"""

import math
from collections.abc import Iterable

Ref = int
Instruction = tuple[str, tuple[Ref, ...]]
MOST_OPERATIONS = 4_000_000  # a gradient about triples a function's own


class Program:
    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self.constants: dict[Ref, float] = {}
        self._known: dict[Instruction | str, Ref] = {}

    def append(self, kind: str, *inputs: Ref) -> Ref:
        """A new instruction, even if an equal one exists."""
        self.code.append((kind, inputs))
        return len(self.code) - 1

    def add(self, kind: str, *inputs: Ref) -> Ref:
        """The instruction, which is added unless it exists."""
        instruction = kind, inputs
        ref = self._known.setdefault(instruction, len(self.code))
        if ref == len(self.code):
            self.code.append(instruction)
        return ref

    def constant(self, number: float) -> Ref:
        key = number.hex()  # tells 0 from −0, and finds NaN
        if key not in self._known:
            self._known[key] = ref = self.append("constant")
            self.constants[ref] = number
        return self._known[key]

    def sum(self, terms: Iterable[Ref]) -> Ref:
        total, *rest = terms
        for term in rest:
            total = self.add("add", total, term)
        return total

    def is_finite(self, x: Ref) -> Ref:
        return self.add("lt", self.add("fabs", x), self.constant(math.inf))

    def pairs(self, ref: Ref) -> list[tuple[Ref, Ref]]:
        """The factors of each term of a product or a dot. Any other instruction has none."""
        kind, inputs = self.code[ref]
        if kind not in ("mul", "dot"):
            return []
        half = len(inputs) // 2
        return list(zip(inputs[:half], inputs[half:], strict=True))

    def needed(self, outputs: Iterable[Ref]) -> list[Ref]:
        """What the outputs depend on, each after its inputs and otherwise in the traced order."""
        code, live, waiting = self.code, set(), list(outputs)
        while waiting:
            if (ref := waiting.pop()) not in live:
                live.add(ref)
                waiting += code[ref][1]
        order: dict[Ref, None] = {}
        waiting = sorted(live, reverse=True)
        while waiting:
            if missing := [x for x in code[waiting[-1]][1] if x not in order]:
                waiting += reversed(missing)  # a later pass added these
            else:
                order[waiting.pop()] = None
        return list(order)
