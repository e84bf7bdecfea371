"""What a traced function gets in place of its numbers.

A `Traced` stands for a `Value`: it has edges, so `grad` works on it as on any other graph. `Plain`,
`Whole` and `Flag` stand for a float, an int and a bool, and pass for one; a `Bit` is NumPy's bool.
Arithmetic on them is recorded. When Python needs the number itself, as `if` does, the recorder
answers and notes a guard.
"""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import functions, rules
from ...core.operations import special
from ...core.operations.conditions import RELATIONS, truth
from ...core.operations.operand import Operand, as_float, is_number
from ...core.operations.operation import PUBLIC, Operation
from ...core.support.errors import NO_TILDE
from ...core.support.mode import clock
from ...core.value import Value
from ..ir.program import Ref

if TYPE_CHECKING:
    from .recorder import Recorder

Method = Callable[..., Any]
EXACT = 2**53  # a float holds every whole number below this
new = object.__new__


def _operand(x: Any) -> Any:
    """`x` as the input of an operation, or None if it should do the work itself."""
    if type(x) is float or isinstance(x, Operand):
        return x
    return as_float(x, "Arithmetic") if is_number(x) else None


def _operators(op: Operation, by_number: Operation | None = None) -> tuple[Method, Method]:
    def forwards(a: Any, b: Any) -> Any:
        if type(b) is not type(a) and type(b) is not float and (b := _operand(b)) is None:
            return NotImplemented
        return a.recorder.record(op if not by_number or isinstance(b, Value) else by_number, (a, b))

    def reflected(b: Any, a: Any) -> Any:
        if type(a) is not float and (a := _operand(a)) is None:
            return NotImplemented
        return b.recorder.record(op if not by_number or isinstance(b, Value) else by_number, (a, b))

    return forwards, reflected


def _method(op: Operation) -> Method:
    return lambda x: x.recorder.record(op, (x,))


def _comparison(op: Operation) -> Method:
    def compare(a: Plain, b: Any) -> Any:
        if isinstance(b, Value) or (b := _operand(truth(b))) is None:
            return NotImplemented
        return stand_in(Flag, a.recorder, a.recorder.record(op, (a, b)).ref)

    return compare


class StandIn(Operand):
    __slots__ = ()
    recorder: Recorder
    ref: Ref

    def record(self, op: Operation, inputs: Any) -> Any:
        return self.recorder.apply(op, inputs)

    __add__, __radd__ = _operators(rules.add)
    __sub__, __rsub__ = _operators(rules.sub)
    __mul__, __rmul__ = _operators(rules.mul)
    __truediv__, __rtruediv__ = _operators(rules.div)
    __pow__, __rpow__ = _operators(rules.pow, rules.pow_by_number)
    __neg__, __abs__ = _method(rules.neg), _method(rules.absolute)


class Traced(StandIn, Value):
    __slots__ = ("recorder", "ref")

    @property
    def number(self) -> Any:  # type: ignore[override]
        return stand_in(Plain, self.recorder, self.ref)


class Plain(StandIn):
    __slots__ = ("recorder", "ref")
    __class__ = float  # type: ignore[assignment]

    def pinned(self) -> Any:
        """The number of this call. The code will serve only calls that have the same."""
        return self.__class__(self.recorder.pin(self.ref))

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, RELATIONS.values())

    def __bool__(self) -> bool:
        return self.recorder.decide(self.ref)

    def __hash__(self) -> int:
        return hash(self.pinned())

    def __int__(self) -> int:
        return int(self.__trunc__().pinned())

    def __float__(self) -> float:
        raise self.recorder.refuse(
            "Compiled code cannot turn a traced number into a float, as math's functions and "
            "NumPy's arrays of floats do. Write ag.exp or np.exp for math.exp, np.isnan for "
            "math.isnan, 1.0 * x for float(x), ag.array(v) for np.asarray(v, float), and "
            "np.zeros_like(v) or ag.array(...) for an array to fill."
        )

    def astype(self, dtype: Any) -> Any:
        """As for an item of an array."""
        if (dtype := np.dtype(dtype)) == np.bool_:
            return stand_in(Bit, self.recorder, self.recorder.builder.truth(self.ref))
        if dtype == np.int64:
            return self.__trunc__() + 0
        return stand_in(Plain, self.recorder, self.ref) if dtype == np.float64 else dtype.type(self)

    def __floor__(self) -> Any:
        return self._whole(special.floor(self))

    def __ceil__(self) -> Any:
        return self._whole(special.ceil(self))

    def __trunc__(self) -> Any:
        return self._whole(special.trunc(self))

    def __round__(self, digits: int | None = None) -> Any:
        rounded = special.rounded(self, digits)
        return self._whole(rounded) if digits is None or isinstance(self, int) else rounded

    def _whole(self, x: Any) -> Any:
        """The float `x` as an int. Where it is too large to be exact, Python takes over."""
        if self.recorder.may_raise:  # in a slope, it serves as a float
            self.recorder.redo_unless(abs(x) < EXACT)
        return stand_in(Whole, self.recorder, x.ref)

    def __format__(self, spec: str) -> str:
        return format(self.pinned(), spec)

    def __repr__(self) -> str:
        return repr(self.pinned()) if self.recorder.is_open else "<traced number>"

    def is_integer(self) -> Any:
        return (special.floor(self) == self) & (abs(self) < float("inf"))

    def itself(self, *_: Any) -> Any:
        return self

    # A function may be written for Values, so their methods work too.
    __pos__ = __copy__ = __deepcopy__ = detach = named = itself
    data = property(itself)
    leaky_relu, clip = functions.leaky_relu, functions.clip
    vars().update(
        {n: _method(op) for op in PUBLIC.values() if op.arity == 1 for n in (op.name, *op.numpy)}
    )


def _on_wholes(name: str, compute: Method) -> tuple[Method, Method]:
    """An operator that gives an int on two ints. On anything else it is that of floats."""

    def either_way(method: str, order: int) -> Method:
        def run(self: Whole, other: Any, *modulus: Any) -> Any:
            if modulus:
                return pow(*map(index, (self, other)[::order] + modulus))
            other = bool(other) if type(other) is np.bool_ else truth(other)
            if not isinstance(other, Integral):
                return getattr(Plain, method, lambda *_: NotImplemented)(self, other)
            if not isinstance(other, Whole):
                self.recorder.redo_unless(abs(int(other)) < EXACT)
                other = stand_in(Whole, self.recorder, self.recorder.ref(float(other)))
            return compute(*(self, other)[::order])

        return run

    return either_way(f"__{name}__", 1), either_way(f"__r{name}__", -1)


def _exactly(op: Operation) -> Method:
    def compute(a: Whole, b: Whole) -> Any:
        out = a.recorder.record(op, (a, b))
        is_small = isinstance(a, Flag) and isinstance(b, Flag)
        return stand_in(Whole, a.recorder, out.ref) if is_small else a._whole(out)

    return compute


def _floor_divided(a: Whole, b: Whole) -> Any:
    return stand_in(Whole, a.recorder, a.recorder.ref(special.floor(a / b)))  # exact, below EXACT


def _power(a: Whole, b: Whole) -> Any:
    out = a.recorder.record(rules.pow_by_number, (a, b))
    return a._whole(out) if b >= 0 else out


def _bitwise(kind: str, on_flags: Callable[[Any, Ref, Ref], Ref]) -> tuple[Method, Method]:
    def on_ints(a: Whole, b: Whole) -> Any:
        return stand_in(Whole, a.recorder, a.recorder.builder.add(f"bit{kind}", a.ref, b.ref))

    def method(self: Whole, other: Any) -> Any:
        other, recorder = truth(other), self.recorder
        if not isinstance(self, Flag) or not isinstance(other, bool | np.bool_):
            return general(self, other)
        made = Bit if Bit in (type(self), type(other)) or type(other) is np.bool_ else Flag
        return stand_in(made, recorder, on_flags(recorder.builder, self.ref, recorder.ref(other)))

    general = _on_wholes(kind, on_ints)[0]
    return method, method


class Whole(Plain):
    __slots__ = ()
    __class__ = int  # type: ignore[assignment]

    __add__, __radd__ = _on_wholes("add", _exactly(rules.add))
    __sub__, __rsub__ = _on_wholes("sub", _exactly(rules.sub))
    __mul__, __rmul__ = _on_wholes("mul", _exactly(rules.mul))
    __floordiv__, __rfloordiv__ = _on_wholes("floordiv", _floor_divided)
    __mod__, __rmod__ = _on_wholes("mod", lambda a, b: a - a // b * b)
    __pow__, __rpow__ = _on_wholes("pow", _power)
    __lshift__, __rlshift__ = _on_wholes("lshift", lambda a, b: a * (1 << b.pinned()))
    __rshift__, __rrshift__ = _on_wholes("rshift", lambda a, b: a // (1 << b.pinned()))
    __and__, __rand__ = _bitwise("and", lambda builder, a, b: builder.both(a, b))
    __or__, __ror__ = _bitwise("or", lambda builder, a, b: builder.either(a, b))
    __xor__, __rxor__ = _bitwise("xor", lambda builder, a, b: builder.add("ne", a, b))
    __floor__ = __ceil__ = __trunc__ = Plain.itself

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return stand_in(Whole, self.recorder, Plain.__abs__(self).ref)

    def __invert__(self) -> Any:
        return -1 - self

    def __index__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __getattr__(self, name: str) -> Any:  # bit_length and the like
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}", name=name, obj=self)
        return getattr(self.pinned(), name)


class Flag(Whole):
    __slots__ = ()
    __class__ = bool  # type: ignore[assignment]

    def pinned(self) -> bool:
        return bool(self)

    def __invert__(self) -> Any:
        raise self.recorder.refuse(NO_TILDE)

    all = any = Plain.itself


class Bit(Flag):
    __slots__ = ()
    __class__ = bool

    def __invert__(self) -> Any:
        return self ^ True

    def __add__(self, other: Any) -> Any:
        if type(other) is Bit:  # `or`, unless this is the sum of a plain array of objects
            from .paths import Unsuited

            raise Unsuited(
                "This function adds two of NumPy's bools, so it runs in Python. Write a | b for "
                "either, and ag.array(flags).sum() to count them."
            )
        return Whole.__add__(self, other)


KINDS: tuple[type, ...] = (Flag, Whole, Plain, Traced)  # each can stand for those before it


# Python's own errors name the class.
Plain.__name__, Whole.__name__ = "traced float", "traced int"
Flag.__name__ = Bit.__name__ = "traced bool"


def stand_in(kind: type, recorder: Recorder, ref: Ref) -> Any:
    x: Any = new(kind)
    x.recorder, x.ref = recorder, ref
    if issubclass(kind, Traced):
        x.grad, x.label, x.op, x.order = 0.0, None, None, next(clock)
    return x


def kind_of(*numbers: Any) -> type:
    """The stand-in that can stand for each of these."""
    for kind, stands_for in ((Flag, bool), (Whole, int), (Plain, int | float)):
        if all(isinstance(x, stands_for) for x in numbers):
            return kind
    return Traced
