"""Tracers, which a traced function gets in place of its numbers, and the recorder behind them.

A `ValueTracer` stands for a `Value`: it has edges, so `grad` works on it as on any other graph. The
others stand for a float, an int, a bool and NumPy's bool. Arithmetic on them is recorded. When
Python needs the number itself, as `if` does, the recorder answers and notes a guard.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from numbers import Integral
from operator import index
from threading import get_ident
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...core import rules
from ...core.operations import protocols, special
from ...core.operations.conditions import RELATIONS, truth
from ...core.operations.operation import PUBLIC, Operand, Operation
from ...core.operations.primitive import Primitive
from ...core.support import deferred, mode
from ...core.support.errors import NO_TILDE
from ...core.support.mode import clock
from ...core.support.numbers import as_float, is_lazy, is_number
from ...core.support.seam import tracers
from ...core.value import Value
from ...data.nests import Leaf
from .. import progress
from ..ir.builder import ONE, ZERO, Builder
from ..ir.closing import OUTLIVED
from ..ir.program import Ref
from ..llvm.digest import digest
from ..runtime.memory import Array
from .guards import Guards, NotTaken, Uncompilable
from .translation import NEVER_RAISE, raises, translate
from .watch import Watch

Method = Callable[..., Leaf]
EXACT = 2**53  # a float holds every integer below this
new = object.__new__
MOST_OPERATIONS = 4_000_000  # a gradient about triples a function's own
DEEPEST = 10  # lazy branches inside each other; below that, only one that is taken is followed
_TICK = 20_000
_DIRECT = frozenset(("add", "sub", "mul"))  # most of any program, and their own instructions


def _operand(x: Leaf) -> Leaf:
    """Return `x` as an operation's input, or None for an array, which has its own operators."""
    if type(x) is float or isinstance(x, Operand):
        return x
    return as_float(x, "Arithmetic") if is_number(x) else None


def _operators(op: Operation, by_number: Operation | None = None) -> tuple[Method, Method]:
    def forwards(a: Leaf, b: Leaf) -> Leaf:
        if type(b) is not type(a) and type(b) is not float and (b := _operand(b)) is None:
            return NotImplemented
        return a.recorder.record(op if not by_number or isinstance(b, Value) else by_number, (a, b))

    def reflected(b: Leaf, a: Leaf) -> Leaf:
        if type(a) is not float and (a := _operand(a)) is None:
            return NotImplemented
        return b.recorder.record(op if not by_number or isinstance(b, Value) else by_number, (a, b))

    return forwards, reflected


def _method(op: Operation) -> Method:
    return lambda x: x.recorder.record(op, (x,))


def _comparison(op: Operation) -> Method:
    def compare(a: FloatTracer, b: Leaf) -> Leaf:
        if isinstance(b, Value) or (b := _operand(truth(b))) is None:
            return NotImplemented
        # NumPy compares a float32 with 0.1 rounded to that type. Where that matters, Python does.
        narrow = a.recorder.narrow
        if narrow and type(b) is float and abs(b) < np.finfo(narrow).max and float(narrow(b)) != b:
            a.recorder.redo_if(a.recorder.record(RELATIONS["eq"], (a, float(narrow(b)))).ref)
        return make_tracer(BoolTracer, a.recorder, a.recorder.record(op, (a, b)).ref)

    return compare


class Tracer(protocols.NumberLike):
    __slots__ = ()
    recorder: Recorder
    ref: Ref

    def record(self, op: Operation, inputs: Sequence[Leaf]) -> Leaf:
        return self.recorder.apply(op, inputs)

    __add__, __radd__ = _operators(rules.add)
    __sub__, __rsub__ = _operators(rules.sub)
    __mul__, __rmul__ = _operators(rules.mul)
    __truediv__, __rtruediv__ = _operators(rules.div)
    __pow__, __rpow__ = _operators(rules.pow, rules.pow_by_number)
    __neg__, __abs__ = _method(rules.neg), _method(rules.absolute)


class ValueTracer(Tracer, Value):
    __slots__ = ("recorder", "ref")

    @property
    def number(self) -> Leaf:  # type: ignore[override]
        return make_tracer(FloatTracer, self.recorder, self.ref)


class FloatTracer(Tracer):
    __slots__ = ("recorder", "ref")
    __class__ = float  # type: ignore[assignment]

    def pinned(self) -> Leaf:
        """Return this call's number, with a guard that later calls have the same."""
        return self.__class__(self.recorder.pin(self.ref))

    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, RELATIONS.values())

    def __bool__(self) -> bool:
        return self.recorder.decide(self.ref)

    def __hash__(self) -> int:
        if self.recorder.watch and self.recorder.watch.reads.caches:
            raise TypeError("A traced number cannot be a key, since a cache might keep it.")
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

    def astype(self, dtype: DTypeLike) -> Leaf:
        """Convert as NumPy's scalars do, since a tracer may stand for an array's item."""
        kind, recorder = np.dtype(dtype).type, self.recorder
        if kind is np.bool_:
            return make_tracer(NumpyBoolTracer, recorder, recorder.builder.truth(self.ref))
        if kind is np.int64:
            return self.__trunc__() + 0
        if kind is np.float64:
            return make_tracer(FloatTracer, recorder, self.ref)
        return np.array(self, dtype)[()]

    def __floor__(self) -> Leaf:
        return self._as_integer(special.floor(self))

    def __ceil__(self) -> Leaf:
        return self._as_integer(special.ceil(self))

    def __trunc__(self) -> Leaf:
        return self._as_integer(special.trunc(self))

    def __round__(self, digits: int | None = None) -> Leaf:
        rounded = special.rounded(self, digits)
        return self._as_integer(rounded) if digits is None or isinstance(self, int) else rounded

    def _as_integer(self, x: Leaf) -> Leaf:
        """Return the float `x` as an int. A call where that is inexact runs in Python."""
        if self.recorder.may_raise:  # in a slope, it serves as a float
            fits = self.recorder.range_for(x.ref)
            self.recorder.redo_unless((x >= fits[0]) & (x <= fits[-1]) if fits else abs(x) < EXACT)
        return make_tracer(IntTracer, self.recorder, x.ref)

    def __format__(self, spec: str) -> str:
        return format(self.pinned(), spec)

    def __repr__(self) -> str:
        return repr(self.pinned()) if self.recorder.is_open else "<traced number>"

    def is_integer(self) -> Leaf:
        return (special.floor(self) == self) & (abs(self) < float("inf"))

    def itself(self, *_: object) -> Leaf:
        return self

    # A function may be written for Values, so their methods work too.
    __pos__ = __copy__ = __deepcopy__ = detach = named = itself
    data = property(itself)
    leaky_relu, clip = protocols.leaky_relu, protocols.clip
    vars().update(
        {n: _method(op) for op in PUBLIC.values() if op.arity == 1 for n in (op.name, *op.numpy)}
    )


def _on_integers(name: str, compute: Method) -> tuple[Method, Method]:
    """Make an operator and its reflection, which give an int for two ints and else a float."""

    def either_way(method: str, order: int) -> Method:
        def run(self: IntTracer, other: Leaf, *modulus: Leaf) -> Leaf:
            if modulus:
                return pow(*map(index, (self, other)[::order] + modulus))
            other = bool(other) if type(other) is np.bool_ else truth(other)
            if not isinstance(other, Integral):
                return getattr(FloatTracer, method, lambda *_: NotImplemented)(self, other)
            if not isinstance(other, IntTracer):
                self.recorder.redo_unless(abs(int(other)) < EXACT)
                other = make_tracer(IntTracer, self.recorder, self.recorder.ref(float(other)))
            return compute(*(self, other)[::order])

        return run

    return either_way(f"__{name}__", 1), either_way(f"__r{name}__", -1)


def _exactly(op: Operation) -> Method:
    def compute(a: IntTracer, b: IntTracer) -> Leaf:
        out = a.recorder.record(op, (a, b))
        is_small = isinstance(a, BoolTracer) and isinstance(b, BoolTracer)
        if is_small and op is rules.add and a.recorder.has_numpy:
            bool(a & b)  # NumPy's True + True is True, so that case is a path with its own check
        return make_tracer(IntTracer, a.recorder, out.ref) if is_small else a._as_integer(out)

    return compute


def _floor_divided(a: IntTracer, b: IntTracer) -> Leaf:
    quotient = special.floor(a / b)  # which is exact below EXACT
    return make_tracer(IntTracer, a.recorder, a.recorder.ref(quotient))


def _power(a: IntTracer, b: IntTracer) -> Leaf:
    out = a.recorder.record(rules.pow_by_number, (a, b))
    return a._as_integer(out) if b >= 0 else out


def _bitwise(kind: str, on_bools: Callable[[Builder, Ref, Ref], Ref]) -> tuple[Method, Method]:
    def on_ints(a: IntTracer, b: IntTracer) -> Leaf:
        return make_tracer(
            IntTracer, a.recorder, a.recorder.builder.add(f"bit{kind}", a.ref, b.ref)
        )

    def method(self: IntTracer, other: Leaf) -> Leaf:
        other, recorder = truth(other), self.recorder
        if not isinstance(self, BoolTracer) or not isinstance(other, bool | np.bool_):
            return general(self, other)
        is_numpys = not {NumpyBoolTracer, np.bool_}.isdisjoint((type(self), type(other)))
        made = NumpyBoolTracer if is_numpys else BoolTracer
        return make_tracer(
            made, recorder, on_bools(recorder.builder, self.ref, recorder.ref(other))
        )

    general = _on_integers(kind, on_ints)[0]
    return method, method


class IntTracer(FloatTracer):
    __slots__ = ()
    __class__ = int  # type: ignore[assignment]

    __add__, __radd__ = _on_integers("add", _exactly(rules.add))
    __sub__, __rsub__ = _on_integers("sub", _exactly(rules.sub))
    __mul__, __rmul__ = _on_integers("mul", _exactly(rules.mul))
    __floordiv__, __rfloordiv__ = _on_integers("floordiv", _floor_divided)
    __mod__, __rmod__ = _on_integers("mod", lambda a, b: a - a // b * b)
    __pow__, __rpow__ = _on_integers("pow", _power)
    __lshift__, __rlshift__ = _on_integers("lshift", lambda a, b: a * (1 << b.pinned()))
    __rshift__, __rrshift__ = _on_integers("rshift", lambda a, b: a // (1 << b.pinned()))
    __and__, __rand__ = _bitwise("and", lambda builder, a, b: builder.both(a, b))
    __or__, __ror__ = _bitwise("or", lambda builder, a, b: builder.either(a, b))
    __xor__, __rxor__ = _bitwise("xor", lambda builder, a, b: builder.add("ne", a, b))
    __floor__ = __ceil__ = __trunc__ = FloatTracer.itself

    def __neg__(self) -> Leaf:
        return 0 - self

    def __abs__(self) -> Leaf:
        return make_tracer(IntTracer, self.recorder, FloatTracer.__abs__(self).ref)

    def __invert__(self) -> Leaf:
        return -1 - self

    def __index__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __getattr__(self, name: str) -> Leaf:  # bit_length and the like
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}", name=name, obj=self)
        return getattr(self.pinned(), name)


class BoolTracer(IntTracer):
    __slots__ = ()
    __class__ = bool  # type: ignore[assignment]

    def pinned(self) -> bool:
        return bool(self)

    def __invert__(self) -> Leaf:
        raise self.recorder.refuse(NO_TILDE)

    all = any = FloatTracer.itself


class NumpyBoolTracer(BoolTracer):
    __slots__ = ()
    __class__ = bool

    def __invert__(self) -> Leaf:
        return self ^ True

    def __add__(self, other: Leaf) -> Leaf:
        # For NumPy that is `or`, but the sum of a plain array of objects comes here too.
        if type(other) is NumpyBoolTracer:
            raise Uncompilable(
                "This function adds two of NumPy's bools, so it runs in Python. Write a | b for "
                "either, and ag.array(flags).sum() to count them."
            )
        return IntTracer.__add__(self, other)


KINDS: tuple[type, ...] = BoolTracer, IntTracer, FloatTracer, ValueTracer  # narrowest first

# Python's own errors name the class.
FloatTracer.__name__, IntTracer.__name__ = "traced float", "traced int"
BoolTracer.__name__ = NumpyBoolTracer.__name__ = "traced bool"


def make_tracer(kind: type, recorder: Recorder, ref: Ref) -> Leaf:
    x: Any = new(kind)
    x.recorder, x.ref = recorder, ref
    if issubclass(kind, ValueTracer):
        x.grad, x.label, x.op, x.order = 0.0, None, None, next(clock)
        x.inputs = x.slopes = ()
    return x


def kind_of(*numbers: Leaf) -> type:
    """Return the narrowest class of tracer that can stand for all these numbers."""
    for kind, stands_for in ((BoolTracer, bool), (IntTracer, int), (FloatTracer, int | float)):
        if all(isinstance(x, stands_for) for x in numbers):
            return kind
    return ValueTracer


class Recorder(Guards):
    """Writes what is done to tracers as IR. `core.support.seam` hands the work to it."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[Value, Ref] = {}  # from outside; each call reads their numbers anew
        self.tables: dict[Hashable, tuple[Ref, Array]] = {}  # likewise arrays, by their contents
        self.memo: dict[Hashable, list[ValueTracer]] | None = (
            None  # the nodes that a body's paths share
        )
        self.is_lenient = self.numbers_only = self.has_loops = self.has_carries = False
        self.broadcasts: dict[Hashable, tuple[ValueTracer, object]] = {}  # of nodes, to an array
        self.unrolled: set[object] = set()  # the bodies of loops that have state
        self.watch: Watch | None = None  # over what the function reads from outside
        self.may_raise = self.may_defer = True
        self.most_unrolled = 0.0  # items; an argument or data with no more does not become lazy
        # Whether every gate blocks its gradient, and whether that would matter to some array.
        self.is_exact = self.can_be_exact = False
        # For the instructions of arrays: the user's line, and the operation whose slope it is.
        self.sites: dict[Ref, tuple[str, str]] = {}
        self._since, self._depth = next(mode.clock), 0
        self._operations, self._next_tick = 0, min(_TICK, MOST_OPERATIONS)

    @contextmanager
    def recording(self, on_error: str = "raise") -> Iterator[None]:
        tracers[get_ident()], self.is_open, self.refusal = self, True, None
        try:
            with progress.compiling(), mode.Transform("jit", on_error) as scope:
                self.is_lenient = scope.lenient
                try:
                    yield
                finally:
                    scope.domain_error = False  # which is a tracer, and means nothing outside
        finally:
            del tracers[get_ident()]
            self.is_open = False

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that forgets the guards, faults and refusals noted from now on."""
        running = mode.transform.get()
        assert running is not None
        before = self.guard, self.fault, self.refusal, running.domain_error

        def go_back() -> None:
            self.guard, self.fault, self.refusal, running.domain_error = before

        return go_back

    # ---- Instructions

    def input(self, sample: float = math.nan) -> Ref:
        ref = self.builder.append("input")
        self.samples.inputs[ref] = sample
        return ref

    def table(self, array: Array) -> Ref:
        """Return the input that is the address of a closed-over array of floats."""
        key = array.shape, digest(array)
        if key not in self.tables:
            self.tables[key] = self.input(array.ctypes.data), array
        return self.tables[key][0]

    def is_watched(self, array: Array) -> bool:
        arrays = self.watch.arrays if self.watch else ()
        return any(isinstance(x, np.ndarray) and np.may_share_memory(x, array) for x in arrays)

    def outside(self) -> list[Ref]:
        return [*self.nodes.values(), *(ref for ref, _ in self.tables.values())]

    def ref(self, x: Leaf) -> Ref:
        """Return the instruction for a tracer, a node or a plain number."""
        if (kind := type(x)) is float:
            return self.builder.constant(x)
        if kind is Value and x in self.nodes:
            return self.nodes[x]
        if kind is ValueTracer or kind is FloatTracer or issubclass(kind, Tracer):
            if x.recorder is not self:
                raise self.refuse(OUTLIVED)
            return x.ref  # type: ignore[no-any-return]
        if not isinstance(x, Value):
            return self.ref(x if isinstance(x := truth(x), Tracer) else float(x))
        if x not in self.nodes:
            if x.order > self._since or type(x.number) is not float:  # the function has made it
                return self.ref(x.number)
            self.nodes[x] = self.input(x.number)
        return self.nodes[x]

    def apply(self, op: Operation, inputs: Sequence[Leaf]) -> Leaf:
        return self.record(op, op.convert(inputs))

    def record(self, op: Operation, inputs: Sequence[Leaf]) -> Leaf:
        if not self.is_open:
            raise TypeError(OUTLIVED)
        refs, is_node = [], False
        for x in inputs:
            kind = type(x)
            if (kind is ValueTracer or kind is FloatTracer) and x.recorder is self:
                refs.append(x.ref)
            else:
                refs.append(self.ref(x))
            is_node = is_node or (kind is not FloatTracer and issubclass(kind, Value))
        self._operations += len(refs) >> 1 or 1
        if self._operations > self._next_tick:
            self.count(0)
        slopes: Sequence[Leaf] = ()
        if machine := op.machine:
            is_direct = machine in _DIRECT and ONE not in refs
            ref = (
                self.builder.add(machine, *refs)
                if is_direct
                else translate(self.builder, machine, refs)
            )
            if machine not in NEVER_RAISE and self.may_raise:
                self._note_errors(ref, *raises(self.builder, machine, refs, ref))
            if self.narrow and self.may_raise and not is_node:
                self.redo_if_too_large(ref, machine)
        else:
            numbers = [self.data(x) for x in inputs]
            ref = self.ref(out := op.value(*numbers))
            if is_node and isinstance(op, Primitive) and not self.numbers_only:
                slopes = self._users_slopes(op, numbers, out)
        if is_node and not self.numbers_only:
            return self.node(op, inputs, ref, slopes)
        result: Any = new(FloatTracer)
        result.recorder, result.ref = self, ref
        return result

    def expect(self, items: int) -> None:
        """An array is about to be unrolled. Say so if that takes long, or refuse it unbuilt."""
        progress.unrolling(items)
        if self._operations + items > MOST_OPERATIONS:
            self.count(items)

    def count(self, operations: int) -> None:
        self._operations += operations
        if self._operations > self._next_tick:
            self._next_tick = min(self._next_tick + _TICK, MOST_OPERATIONS)
            progress.tick(_TICK)
            if self._operations > MOST_OPERATIONS:
                self.refusal = ValueError(
                    f"Too big to compile: the limit is {MOST_OPERATIONS:,} operations, derivatives "
                    "included. Use ag.scan for a long loop, and ag.vsum for a sum over rows."
                )
                raise self.refusal

    def node(
        self,
        op: Operation,
        inputs: Sequence[Leaf],
        ref: Ref,
        slopes: Sequence[object] = (),
        kind: type = ValueTracer,
    ) -> Leaf:
        twins = (
            []
            if self.memo is None or kind is not ValueTracer
            else self.memo.setdefault((op, ref), [])
        )
        for twin in twins:
            given, own = [*inputs, *slopes], [*twin.inputs, *twin.slopes]
            if list(map(self._identity, given)) == list(map(self._identity, own)):
                return twin
        node: Any = new(kind)
        node.recorder, node.ref, node.op, node.order = self, ref, op, next(mode.clock)
        node.grad, node.label = 0.0, None
        node.inputs, node.slopes = inputs, slopes
        twins.append(node)
        return node

    def _identity(self, x: Leaf) -> Hashable:
        """Return a key for a node's input, by which two paths' own `Value(x)` are the same."""
        if not isinstance(x, Value):
            return self.ref(x)
        if type(x) is Value and x.op is None and x.order > self._since:
            running = mode.transform.get()
            if running and not any(x in scope.variables for scope in running.nesting()):
                return "leaf", self.ref(x)
        return (id(x),)

    def _users_slopes(self, op: Operation, numbers: Sequence[Leaf], out: Leaf) -> Sequence[Leaf]:
        """Trace a primitive's local derivatives now, as eagerly, since they may branch or raise."""
        refusal = self.refusal
        with self.having(fault=ZERO, refusal=refusal), suppress(TypeError):
            with mode.Transform("jit") as scope:
                scope.lenient = False
                slopes = op.partials(*numbers, out)
            nan = self.builder.constant(math.nan)
            refs = [self.builder.choose(self.fault, nan, self.ref(slope)) for slope in slopes]
            return [make_tracer(FloatTracer, self, ref) for ref in refs]
        return ()  # written with math, which matters only if a gradient is wanted

    # ---- Faults

    def _note_errors(self, out: Ref, undefined: Ref, overflow: Ref, undecided: Ref) -> None:
        builder, running = self.builder, mode.transform.get()
        if deferred.is_active() and self.may_defer:
            overflow = ZERO if running and running.lenient else overflow
            self.failures[out] = builder.either(builder.either(undefined, overflow), undecided)
        elif running and running.lenient:
            if undefined != ZERO:
                running.domain_error |= make_tracer(
                    BoolTracer, self, builder.both(self.mask, undefined)
                )
            self.redo_if(undecided)
        else:
            self.redo_if(builder.either(builder.either(undefined, overflow), undecided))

    def check(self, results: Sequence[Leaf]) -> None:
        """The traced form of `deferred.check`: note when a deferred error reaches a result."""
        builder, running = self.builder, mode.transform.get()
        if not self.failures or not running:
            return
        refs = [x.ref for x in results if isinstance(x, Tracer)]
        refs += [x.contents.stored().checksum() for x in results if is_lazy(x)]
        has_failed, is_exact = self.failure_behind(refs)
        is_nan = reduce(builder.either, (builder.is_nan(x) for x in refs), ZERO)
        condition = builder.both(has_failed, is_nan)
        if running.lenient and (is_exact or (len(results) == 1 and not is_lazy(results[0]))):
            running.domain_error |= make_tracer(
                BoolTracer, self, builder.both(self.mask, condition)
            )
        else:
            self.redo_if(condition)

    def redo_unless(self, condition: Leaf) -> None:
        self.redo_if(self.builder.negate(self.ref(condition)))

    # ---- The rest of the seam

    def data(self, x: Leaf) -> Leaf:
        return self.number(self.ref(x))

    def number(self, ref: Ref) -> Leaf:
        """Return an instruction as a plain number: a tracer, unless it is a constant."""
        if ref in self.builder.constants:
            return self.builder.constants[ref]
        x: Any = new(FloatTracer)
        x.recorder, x.ref = self, ref
        return x

    def replace(self, *_: object) -> None:
        raise self.refuse("Compiled code cannot set .data. Return the new number instead.")

    def backward(self, *_: object) -> None:
        raise self.refuse("Compiled code cannot call .backward(). Use ag.grad instead.")

    def run_branches(self, condition: Leaf, a: Leaf, b: Leaf) -> tuple[Leaf, Leaf]:
        test = self.builder.truth(self.ref(condition))
        return self._branch(a, test), self._branch(b, self.builder.negate(test))

    def _branch(self, side: Leaf, chosen: Ref) -> Leaf:
        if not callable(side):
            return side
        running, mask = mode.transform.get(), self.builder.both(self.mask, chosen)
        assert running is not None
        domain_error, running.domain_error = running.domain_error, False
        try:
            if mask != ZERO and (self._depth < DEEPEST or self.samples(mask)):
                with self.having(mask=mask, _depth=self._depth + 1):
                    return side()
        except NotTaken:
            pass
        except Exception:
            if self.refusal or not self.has_samples or self.samples(mask):
                raise
        finally:
            running.domain_error = domain_error | (
                make_tracer(BoolTracer, self, mask) & running.domain_error
            )
        self.require(self.builder.negate(chosen))
        return math.nan
