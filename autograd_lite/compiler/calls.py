"""What `jit` and `vmap` share: tracing a call, and leaving a call to the eager engine."""

import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..core import mode
from ..core.backward import UndefinedGradient
from ..core.value import Value, number_of
from ..transforms.nests import Shape, build, flatten
from .layout import Layout
from .lowering import Body
from .matrices import find_products
from .program import Ref
from .tracing import Recorder

T = TypeVar("T")


class Compilable:
    """A function with its options. It pickles without its machine code, and compiles anew."""

    def __init__(self, f: Callable[..., Any], on_error: str) -> None:
        if not callable(f):
            raise TypeError(f"Expected a function to compile, not {type(f).__name__}.")
        if on_error not in ("raise", "nan"):
            raise ValueError(f"on_error must be 'raise' or 'nan', not {on_error!r}.")
        functools.update_wrapper(self, f, updated=())
        self.f, self.on_error = f, on_error
        self._compiled: dict[Any, Any] = {}  # by the shape of the arguments
        inner: Any = f
        while hasattr(inner, "argnums"):  # grad(model) and the like
            inner = inner.f
        self.model = inner if hasattr(inner, "_watch") else None
        self._unchanged: Callable[[], bool] = lambda: True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def code_for(self, key: Any, compile_anew: Callable[[], T]) -> T:
        """The code for this kind of call. A model whose parts were replaced is traced again."""
        if not self._unchanged():
            self._compiled.clear()
        if (code := self._compiled.get(key)) is None:
            code = self._compiled[key] = compile_anew()
            if self.model is not None:
                self._unchanged = self.model._watch()
        return code

    def _options(self) -> tuple[Any, ...]:
        return self.f, self.on_error

    def __reduce__(self) -> Any:
        name = getattr(self, "__name__", "")
        if (
            self.__module__ != "__main__"
            and getattr(sys.modules.get(self.__module__), name, 0) is self
        ):
            return name  # as a decorator, this has taken the name by which f would be found
        return type(self), self._options()

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} of {getattr(self.f, '__name__', self.f)}>"

    def eagerly(self, shape: Shape, numbers: Sequence[float]) -> list[float]:
        """The eager engine's results for one call, or its error."""
        with mode.transforming("jit"):
            try:  # nodes keep to the real numbers, where floats could turn complex
                results = self.flat(shape, map(Value, numbers))[0]
            except (UndefinedGradient, TypeError):  # but only a plain 0 blocks, or makes a Value
                results = self.flat(shape, numbers)[0]
        return list(map(number_of, results))

    def flat(self, shape: Shape, leaves: Iterable[Any]) -> tuple[list[Any], Shape]:
        """Call the function, with `shape` that of the pair (args, kwargs)."""
        args, kwargs = build(shape, leaves)
        return flatten(self.f(*args, **kwargs), "The function's result")


class Call:
    """One call as a program. Its "row" arguments fill the first slots, in order.

    results   the first slot of the results; one more follows them, set if the call must go eager
    """

    def __init__(self, function: Compilable, shape: Shape, kinds: Sequence[str]) -> None:
        recorder = Recorder(exact=function.on_error == "nan")
        program = recorder.program
        with recorder.recording():
            arguments = [recorder.argument(kind) for kind in kinds]
            results, self.result_shape = function.flat(shape, arguments)
        outputs, fault = list(map(recorder.ref, results)), recorder.fault
        if recorder.exact:
            outputs = [program.add("where", fault, program.constant(math.nan), x) for x in outputs]
            fault = program.constant(0.0)
        elif outputs:  # their sum is finite only if each one is
            fault = program.add(
                "or", fault, program.add("not", program.is_finite(program.sum(outputs)))
            )

        layout = Layout(program)
        layout.block([x.ref for x, kind in zip(arguments, kinds, strict=True) if kind == "row"])
        products = find_products(layout, [*outputs, fault])
        block = layout.block([*outputs, fault])
        self.functions = Body(layout, products, block).functions
        self.results, self.slots = layout.slots[block[0]], len(layout.slots)
        self.has_products, self.operations = bool(products), recorder.operations + len(kinds) + 1
        given = [x.ref for x, kind in zip(arguments, kinds, strict=True) if kind == "shared"]
        self.shared = SharedArray(recorder, layout, given)


class SharedArray:
    """Fills the shared array from given numbers, the nodes closed over, and constants."""

    def __init__(self, recorder: Recorder, layout: Layout, given: Sequence[Ref] = ()) -> None:
        program = recorder.program
        self.nodes, self._constants = list(recorder.shared), list(program.constants.values())
        sources = [*given, *recorder.shared.values(), *program.constants]
        place = {ref: i for i, ref in enumerate(sources)}
        self._places = [place[ref] for ref in layout.shared]

    def __call__(self, given: Sequence[float] = ()) -> list[float]:
        numbers = [*given, *[node.number for node in self.nodes], *self._constants]
        return [numbers[place] for place in self._places]
