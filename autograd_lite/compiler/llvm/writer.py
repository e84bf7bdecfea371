"""Writing LLVM's text with Python's operators. Text is several times quicker than llvmlite.ir."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

FLOAT, INT, FLAG, POINTER = "double", "i64", "i1", "double*"  # LLVM 15 has no plain ptr
ASSETS = "@assets = external global double"  # where the data of a unit begins


def type_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _operator(for_floats: str, for_ints: str) -> Any:
    def method(a: Register, b: Any) -> Register:
        name = for_floats if a.element == FLOAT else for_ints
        return a.f.emit(f"{name} {a}, {a.like(b).name}", a.element, a.lanes)

    return method, lambda a, b: method(a.like(b), a)


def _comparison(for_floats: str, for_ints: str) -> Any:
    def method(a: Register, b: Any) -> Register:
        name = f"fcmp {for_floats}" if a.element == FLOAT else f"icmp {for_ints}"
        return a.f.emit(f"{name} {a}, {a.like(b).name}", FLAG, a.lanes)

    return method


@dataclass(slots=True, eq=False)
class Register:
    """A number, a flag or a vector of them. Its operators write instructions."""

    f: Function
    name: str
    element: str
    lanes: int = 1

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def type(self) -> str:
        return type_of(self.element, self.lanes)

    def like(self, x: Register | float) -> Register:
        return x if isinstance(x, Register) else self.f.constant(x, self.element, self.lanes)

    __add__, __radd__ = _operator("fadd", "add")
    __sub__, __rsub__ = _operator("fsub", "sub")
    __mul__, __rmul__ = _operator("fmul", "mul")
    __truediv__, __rtruediv__ = _operator("fdiv", "")
    __floordiv__ = _operator("", "sdiv")[0]
    __and__, __or__, __xor__ = (_operator("", name)[0] for name in ("and", "or", "xor"))
    __lshift__, __rshift__ = _operator("", "shl")[0], _operator("", "lshr")[0]
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    __eq__, __ne__ = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __neg__(self) -> Register:
        return self.f.emit(f"fneg {self}", FLOAT, self.lanes)

    def __abs__(self) -> Register:
        return self.intrinsic("fabs")

    def __invert__(self) -> Register:
        return self ^ -1  # type: ignore[no-any-return]

    def intrinsic(self, name: str, *others: Register | float) -> Register:
        suffix = "f64" if self.lanes == 1 else f"v{self.lanes}f64"
        return self.f.call(f"llvm.{name}.{suffix}", self, *map(self.like, others), returns=self)

    def times_plus(self, b: Register | float, c: Register | float) -> Register:
        """Return self·b + c, as a fused multiply-add where the machine has one."""
        return self.intrinsic("fmuladd", b, c)

    def choose(self, a: Register | float, b: Register | float) -> Register:
        """Return `a` where this flag is set, else `b`."""
        model = next((x for x in (a, b) if isinstance(x, Register)), None)
        model = self.f.constant(0.0, FLOAT, self.lanes) if model is None else model
        return self.f.emit(
            f"select {self}, {model.like(a)}, {model.like(b)}", model.element, self.lanes
        )

    def cast(self, how: str, element: str) -> Register:
        return self.f.emit(f"{how} {self} to {type_of(element, self.lanes)}", element, self.lanes)

    def whole(self) -> Register:
        """Convert this float to an integer. A NaN gives an arbitrary one."""
        return self.f.emit(f"freeze {self.cast('fptosi', INT)}", INT, self.lanes)

    def pointer(self) -> Register:
        """Return the pointer whose address this float holds."""
        return self.whole().cast("inttoptr", POINTER)

    def as_number(self) -> Register:
        return self.cast("ptrtoint", INT).cast("sitofp", FLOAT)

    def with_lane(self, lane: Index, item: Register) -> Register:
        text = f"insertelement {self}, {item}, {self.f.index(lane)}"
        return self.f.emit(text, self.element, self.lanes)

    def pick(self, places: Sequence[int], other: Register | None = None) -> Register:
        """Return the lanes at these places, counting on into `other`."""
        if len(places) == 1:
            return (
                self.f.emit(f"extractelement {self}, i32 {places[0]}", self.element)
                if self.lanes > 1
                else self
            )
        first, width = str(self), f"<{self.lanes} x {self.element}>"
        if self.lanes == 1:
            first = f"{width} {self.f.emit(f'insertelement {width} poison, {self}, i32 0').name}"
        mask = f"<{len(places)} x i32> <{', '.join(f'i32 {place}' for place in places)}>"
        second = f"{width} poison" if other is None else other
        return self.f.emit(f"shufflevector {first}, {second}, {mask}", self.element, len(places))

    def spread(self, lanes: int) -> Register:
        """Return this number in every lane."""
        return self.pick([0] * lanes)

    # ---- A pointer is to 8-byte items

    def at(self, index: Index) -> Register:
        if isinstance(index, int) and index == 0:
            return self
        return self.f.emit(f"getelementptr double, {self}, {self.f.index(index)}", POINTER)

    def to(self, item: str) -> Register:
        """Return this pointer, to items of another type."""
        return self if self.type == f"{item}*" else self.cast("bitcast", f"{item}*")

    def load(self, index: Index = 0, lanes: int = 1, element: str = FLOAT) -> Register:
        item = type_of(element, lanes)
        return self.f.emit(f"load {item}, {self.at(index).to(item)}, align 8", element, lanes)

    def load_int32(self, index: Index) -> Register:
        place = self.f.emit(f"getelementptr i32, {self.to('i32')}, {self.f.index(index)}", "i32*")
        return self.f.emit(f"load i32, {place}, align 4", "i32").cast("zext", INT)

    def prefetch(self, index: Index) -> None:
        """Ask for a cache line early. This is only a hint, so any address will do."""
        hints = (self.f.constant(x, "i32") for x in (0, 3, 1))  # for reading, to keep, data
        self.f.call("llvm.prefetch.p0i8", self.at(index).to("i8"), *hints)

    def stream(self, index: Index, value: Register) -> None:
        """Store past the cache, at a multiple of the value's size. A fence must follow."""
        where = f"{self.at(index).to(value.type)}, align {8 * value.lanes}"
        self.f.lines.append(f"store {value}, {where}, !nontemporal !{{i32 1}}")

    def store(self, index: Index, value: Register) -> None:
        self.f.lines.append(f"store {value}, {self.at(index).to(value.type)}, align 8")


Index = Register | int


@dataclass
class Round:
    index: Any
    values: list[Register]  # set these to carry them into the next round, and out of the last
    stop: Register | None = None  # set this to leave early


class Function:
    """One function's text. It lists what it calls, so that it can be compiled apart from that."""

    def __init__(self, name: str, *elements: str, noalias: bool = False) -> None:
        """With `noalias`, memory that it writes through one argument is reached in no other way."""
        self.name, self.lines, self.returns = name, ["entry:"], "void"
        self.arguments = [Register(self, f"%a{i}", e) for i, e in enumerate(elements)]
        self.declarations: dict[str, str] = {}
        self._block, self._noalias = "entry", noalias

    def emit(self, text: str, element: str = FLOAT, lanes: int = 1) -> Register:
        name = f"%r{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Register(self, name, element, lanes)

    def constant(self, x: float, element: str = FLOAT, lanes: int = 1) -> Register:
        text = f"0x{struct.pack('>d', x).hex()}" if element == FLOAT else str(x)
        if lanes > 1:
            text = f"<{', '.join([f'{element} {text}'] * lanes)}>"
        return Register(self, text, element, lanes)

    def lane_numbers(self, lanes: int) -> Register:
        return Register(self, f"<{', '.join(f'i64 {i}' for i in range(lanes))}>", INT, lanes)

    def pointer(self, name: str) -> Register:
        return Register(self, name, POINTER)

    def index(self, x: Index) -> Register:
        return self.constant(x, INT) if isinstance(x, int) else x

    def call(self, name: str, *arguments: Index, returns: Register | str = "void") -> Register:
        """Call a function whose result has this type, or that of this register."""
        given = list(map(self.index, arguments))
        model = Register(self, "", returns) if isinstance(returns, str) else returns
        if name not in self.declarations:
            types = ", ".join(argument.type for argument in given)
            self.declarations[name] = f"declare {model.type} @{name}({types})"
        text = f"call {model.type} @{name}({', '.join(map(str, given))})"
        if model.element != "void":
            return self.emit(text, model.element, model.lanes)
        self.lines.append(text)
        return model

    def call_at(self, address: Register, *arguments: Register) -> None:
        """Call the function at this address, which returns nothing."""
        function = address.to(f"void ({', '.join(x.type for x in arguments)})")
        self.lines.append(f"call void {function.name}({', '.join(map(str, arguments))})")

    def finish(self, result: Register | None = None) -> None:
        self.returns = "void" if result is None else result.type
        self.lines.append(f"ret {'void' if result is None else result}")

    def text(self) -> str:
        arguments = (
            f"{a.type} noalias {a.name}" if self._noalias and a.type == POINTER else str(a)
            for a in self.arguments
        )
        head = f"define {self.returns} @{self.name}({', '.join(arguments)}) nounwind {{"
        return "\n".join([head, *self.lines, "}"])

    # ---- Control flow

    def _enter(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self._block = block

    @contextmanager
    def loop(self, count: Index, carried: Sequence[Register] = ()) -> Iterator[Round]:
        """Write a loop whose index runs from 0 to count − 1. The count is at least 1."""
        if isinstance(count, int) and count == 1:
            yield Round(0, list(carried))
            return
        before, top, first = self._block, f"loop{len(self.lines)}", [self.index(0), *carried]
        self.lines.append(f"br label %{top}")
        self._enter(top)
        phis = len(self.lines)
        index, *values = (
            self.emit(f"phi {x.type} [{x.name}, %{before}]", x.element, x.lanes) for x in first
        )
        loop = Round(index, values)
        yield loop
        following = index + 1
        for line, value in enumerate([following, *loop.values], phis):
            self.lines[line] += f", [{value.name}, %{self._block}]"
        again = following < count if loop.stop is None else (following < count) & ~loop.stop
        self.lines.append(f"br {again}, label %{top}, label %{top}.end")
        self._enter(f"{top}.end")

    @contextmanager
    def when(self, flag: Register, carried: Sequence[Register] = ()) -> Iterator[list[Register]]:
        """Write code that runs only if the flag is set. It may replace the carried values."""
        before, top, values = self._block, f"when{len(self.lines)}", list(carried)
        self.lines.append(f"br {flag}, label %{top}, label %{top}.end")
        self._enter(top)
        yield values
        last = self._block
        if not self.lines[-1].startswith("ret"):
            self.lines.append(f"br label %{top}.end")
        self._enter(f"{top}.end")
        values[:] = (
            self.emit(
                f"phi {a.type} [{a.name}, %{before}], [{b.name}, %{last}]", a.element, a.lanes
            )
            for a, b in zip(carried, values, strict=True)
        )

    def cases(self, selector: Register, count: int, carried: list[Register]) -> Iterator[int]:
        """Write a branch for each number below `count`. Each may replace the carried values."""
        top, before, ends = f"case{len(self.lines)}", list(carried), []
        targets = " ".join(f"i64 {i}, label %{top}.{i}" for i in range(count))
        self.lines.append(f"switch {selector}, label %{top}.none [{targets}]")
        self._enter(f"{top}.none")
        self.lines.append("unreachable")
        for case in range(count):
            self._enter(f"{top}.{case}")
            carried[:] = before
            yield case
            ends.append((self._block, list(carried)))
            self.lines.append(f"br label %{top}.end")
        self._enter(f"{top}.end")
        for i, x in enumerate(before):
            sources = ", ".join(f"[{values[i].name}, %{block}]" for block, values in ends)
            carried[i] = self.emit(f"phi {x.type} {sources}", x.element, x.lanes)


class Unit:
    """Functions that are compiled together, each after those that it calls, and their data."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.assets = bytearray()
        self.stop: int | None = None  # the place in the assets of the count that long loops read
        self._count = 0
        self._shared: dict[Hashable, str] = {}
        self._returns: dict[str, Register | str] = {}

    def function(self, role: str, *elements: str, noalias: bool = False) -> Function:
        self._count += 1
        return Function(f"{role}.{self._count}", *elements, noalias=noalias)

    def finish(self, f: Function, result: Register | None = None) -> str:
        f.finish(result)
        self.functions.append(f)
        return f.name

    def call(self, key: tuple[Any, ...], write: Callable[..., Any], *given: Register) -> Register:
        """Write `write(*given)` as a call of a function, which is written once for this key."""
        name = self.shared(key, write, *given)
        return given[0].f.call(name, *given, returns=self._returns[name])

    def shared(self, key: tuple[Any, ...], write: Callable[..., Any], *like: Register) -> str:
        """Return the name of the function for this key, whose arguments are like these."""
        signature = *key, *(x.type for x in like)
        if signature not in self._shared:
            f = self.function(key[0], noalias=True)
            f.arguments = [Register(f, f"%a{i}", x.element, x.lanes) for i, x in enumerate(like)]
            result = write(*f.arguments)
            self._shared[signature] = self.finish(f, result)
            self._returns[f.name] = "void" if result is None else result
        return self._shared[signature]

    def is_stopped(self, f: Function) -> Register:
        """Whether another thread has made the count odd, to end all long loops at once."""
        if self.stop is None:
            self.stop = len(self.assets) // 8
            self.assets += bytes(8)
        count = f.pointer("@assets").at(self.stop).to(INT)
        return f.emit(f"load atomic i64, {count} monotonic, align 8", INT).cast("trunc", FLAG)

    def asset(self, f: Function, data: Any) -> Register:
        """Return a pointer to a copy of this array."""
        start = len(self.assets) // 8
        self.assets += data.tobytes() + bytes(-data.nbytes % 8)
        return f.pointer("@assets").at(start)
