"""How a `Value` compares, converts, prints and copies. None of it bears on derivatives."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, SupportsFloat

from ..node import Node
from ..operations import protocols, special
from ..operations.conditions import RELATIONS, Condition
from . import deferred, leaves
from .boundary import class_of
from .errors import refuse_complex, refuse_float, undefined
from .lines import Line, Site, site_of
from .numbers import as_float, is_number
from .seam import interceptable


def _comparison(name: str) -> Callable[[Conversions, object], Any]:
    """Make the method behind `a < b`, which gives a truth value that remembers `a` and `b`."""
    op, holds = RELATIONS[name], getattr(operator, name)

    def compare(a: Conversions, b: object) -> Any:
        if isinstance(b, Conversions):
            return Condition(op, a, b, holds(a.data, b.data))
        if is_number(b):
            return Condition(op, a, b, holds(a.data, as_float(b, "A comparison")))
        return NotImplemented

    return compare


def _micrograds(name: str, ours: str) -> property:
    def refuse(self: Node, *_: object) -> NoReturn:
        raise AttributeError(f"{name} is micrograd's. Here, {ours}")

    return property(refuse, refuse)


class Conversions(protocols.NumberLike, Node):
    """The base of `Value` that makes it a well-behaved Python number."""

    __slots__ = ("site",)
    site: Site  # only a node that `ag.record` has seen has one

    @property
    def line(self) -> Line | None:
        """The line of source that made this node, or None if that was not recorded."""
        return site.line if (site := site_of(self)) else None

    @property
    @interceptable
    def data(self) -> float:
        """The node's number, as users read and set it. Setting it changes no recorded edge."""
        return self.number

    @data.setter
    def data(self, number: SupportsFloat) -> None:
        leaves.replace(self, number)

    # Comparisons look at the numbers. Sets and dicts tell nodes apart by identity.
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, RELATIONS)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        if self.op is not None and deferred.pending and type(self.number) is float:
            deferred.check([self])
        return bool(self.data)

    def __int__(self) -> int:
        """Between its jumps, an int has no gradient to lose."""
        try:
            return int(self.data)
        except (OverflowError, ValueError) as error:  # of inf or NaN
            undefined(error)
            return 0

    def __index__(self) -> int:
        """Python's `round(x)` is an int, which counts and indexes. So does the node we give."""
        if self.op is not special.rint:
            raise TypeError(
                "A Value cannot index or count, but round(x) can. To scale a list, use ag.array."
            )
        return int(self)

    __float__, __complex__ = refuse_float, refuse_complex  # math.exp(x) would cut the gradient
    __reduce__, __copy__, __deepcopy__ = leaves.reduced, leaves.copied, leaves.copied
    __class__ = property(class_of)
    leaky_relu, clip = protocols.leaky_relu, protocols.clip

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = "" if self.label is None else f", label={self.label!r}"
        op = "" if self.op is None else f", op={self.op}"
        return f"Value(data={self.number!r}, grad={self.grad!r}{label}{op})"

    _prev = _micrograds("_prev", "a node's inputs are the .source of each of its .edges.")
    _op = _micrograds("_op", "a node's operation is .op.")
    _backward = _micrograds(
        "_backward",
        "each of a node's .edges has its .local derivative. To take one step at a time, use "
        "ag.Stepper(root); to add an operation, ag.primitive.",
    )
