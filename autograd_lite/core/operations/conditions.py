"""What comparing values gives: a truth value that remembers its nodes, so `where` can show them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, overload

from ..support import deferred
from ..support.errors import NO_TILDE
from ..support.numbers import is_array
from .operation import Operand, Operation, Rule, Scalar, define


def _test(name: str, holds: Rule, notation: Rule | None = None) -> Operation:
    """An operation that is 1 or 0, and that no gradient passes."""
    return Operation(
        name,
        lambda a, b: float(holds(a, b)),
        lambda a, b, out: (0.0, 0.0),
        arity=2,
        notation=notation or holds,
        gate=True,
        machine=name,
    )


RELATIONS = {name: _test(name, getattr(operator, name)) for name in "lt le gt ge eq ne".split()}
_BOTH = _test("and", lambda a, b: bool(a and b), lambda a, b: a * b)
_EITHER = _test("or", lambda a, b: bool(a or b), lambda a, b: a + b > 0)
TESTS = {*RELATIONS.values(), _BOTH, _EITHER}


def _joined(op: Operation, join: Rule) -> Callable[[Condition, Any], Any]:
    def method(self: Condition, other: Any) -> Any:
        holds = join(self.holds, truth(other))
        return Condition(op, self, other, holds) if isinstance(other, bool) else holds

    return method


def _as_bool(name: str) -> tuple[Rule, Rule]:
    function = getattr(operator, name)
    return (lambda a, b: function(a.holds, truth(b))), (lambda b, a: function(a, b.holds))


class Condition:
    """`x > 0` for a `Value` x. Use it as you would a `bool`."""

    __slots__ = ("a", "b", "holds", "op")
    __class__ = bool  # type: ignore[assignment]  # for isinstance; bool takes no subclasses

    def __init__(self, op: Operation, a: Any, b: Any, holds: bool) -> None:
        self.op, self.a, self.b, self.holds = op, a, b, holds

    def node(self) -> Any:
        """The comparison as a node of the graph."""
        return self.op(*(x.node() if type(x) is Condition else x for x in (self.a, self.b)))

    __and__ = __rand__ = _joined(_BOTH, operator.and_)
    __or__ = __ror__ = _joined(_EITHER, operator.or_)
    __xor__ = __rxor__ = _joined(RELATIONS["ne"], operator.xor)
    __add__, __radd__ = _as_bool("add")
    __sub__, __rsub__ = _as_bool("sub")
    __mul__, __rmul__ = _as_bool("mul")
    __truediv__, __rtruediv__ = _as_bool("truediv")
    __floordiv__, __rfloordiv__ = _as_bool("floordiv")
    __mod__, __rmod__ = _as_bool("mod")
    __pow__, __rpow__ = _as_bool("pow")
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = (_as_bool(name)[0] for name in RELATIONS)

    def __bool__(self) -> bool:
        if deferred.pending and type(self.holds) is bool:
            deferred.check(self.operands())
        return bool(self.holds)

    def operands(self) -> list[Any]:
        """The numbers that were compared. `x != x` only tests for NaN, and does not count."""
        sides = () if self.a is self.b else (self.a, self.b)
        return [
            x for side in sides for x in (side.operands() if type(side) is Condition else [side])
        ]

    def all(self, *axis: Any, **options: Any) -> Condition:
        """Itself. A comparison of NumPy's own numbers has this method, and `any`."""
        return self

    any = all

    def astype(self, dtype: Any) -> Any:
        return self.__array__(dtype)[()]

    def __index__(self) -> int:
        return int(bool(self))

    def __hash__(self) -> int:
        return hash(bool(self))

    def __neg__(self) -> Any:
        return 0 - self.holds

    def __abs__(self) -> Any:
        return 0 + self.holds

    def __invert__(self) -> NoReturn:
        raise TypeError(NO_TILDE)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy  # whoever asks has it

        return numpy.array(bool(self.holds), dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return bool, (bool(self),)

    def __format__(self, spec: str) -> str:
        return format(bool(self), spec)

    def __repr__(self) -> str:
        return repr(bool(self))


def truth(x: Any) -> Any:
    """A condition without its nodes. Anything else stays as it is."""
    return x.holds if type(x) is Condition else x


@overload
def select(condition: bool, a: float, b: float) -> float: ...
@overload
def select(condition: object, a: Scalar, b: Scalar) -> Scalar: ...
def select(condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, also for a condition that is a formula, a tracer or an array."""
    if type(condition) is not bool:
        condition = truth(condition)
        if type(condition) is not bool and (isinstance(condition, Operand) or is_array(condition)):
            return where(condition, a, b)
    return a if condition else b


where = define(
    "where",
    lambda test, a, b: a if test else b,
    lambda test, a, b, out: (0.0, select(test != 0, 1.0, 0.0), select(test != 0, 0.0, 1.0)),
    arity=3,
    gate=True,
    machine="where",
)
