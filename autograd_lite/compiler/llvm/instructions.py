"""Each scalar instruction as LLVM's."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from . import vector_math
from .writer import FLAG, FLOAT, Register, Unit


def _bitwise(join: Callable[..., Register]) -> Callable[..., Register]:
    return lambda a, b: join(a.whole(), b.whole()).cast("sitofp", FLOAT)


def _intrinsic(name: str) -> Callable[[Register], Register]:
    return lambda x: x.intrinsic(name)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{kind: getattr(operator, kind) for kind in "add sub mul neg lt le eq ne".split()},
    **{kind: _intrinsic(kind) for kind in "fabs sqrt floor ceil trunc rint".split()},
    "div": operator.truediv,
    "bitand": _bitwise(operator.and_),
    "bitor": _bitwise(operator.or_),
    "bitxor": _bitwise(operator.xor),
    "times_plus": lambda a, b, c: a * b + c,  # a term of a dot, on a tape
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
}


def number(x: Register) -> Register:
    return x.choose(1.0, 0.0) if x.element == FLAG else x


def flag(x: Register) -> Register:
    return x if x.element == FLAG else x != 0


def is_call(kind: str) -> bool:
    return kind in vector_math.FUNCTIONS


def write(kind: str, operands: Sequence[Register], library: Unit | None = None) -> Register:
    """With a `library`, long functions such as exp stand there once, and are called."""
    if kind in _ARITHMETIC:
        return _ARITHMETIC[kind](*map(number, operands))  # type: ignore[no-any-return]
    if kind in _LOGIC:
        return _LOGIC[kind](*map(flag, operands))  # type: ignore[no-any-return]
    if kind == "where":
        return flag(operands[0]).choose(*map(number, operands[1:]))
    if kind == "copy":
        return operands[0]
    numbers = list(map(number, operands))
    if kind == "dot":
        return reduce(operator.add, map(operator.mul, numbers, numbers[len(numbers) // 2 :]))  # type: ignore[no-any-return]
    if kind not in vector_math.FUNCTIONS:
        return vector_math.from_c_library(kind, *numbers)
    if library is None:
        return vector_math.FUNCTIONS[kind](*numbers)
    return library.call((kind,), vector_math.FUNCTIONS[kind], *numbers)


def load(address: Register, index: Register, stride: int, first_lane: Any) -> Register:
    """An item of an array. With a stride, each lane has an array of its own."""
    array, places = address.pick([0]).pointer(), index.whole()
    result = index
    for lane in range(index.lanes):
        place = places.pick([lane])
        item = array.load(place * stride + first_lane + lane if stride else place)
        result = item if index.lanes == 1 else result.with_lane(lane, item)
    return result
