"""`record`: run ordinary code, and get a graph that has its variables' names and its lines."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, overload

from ..core.support.groups import entry_label
from ..core.support.lines import Scope
from ..core.support.numbers import is_number
from ..core.value import Value
from ..data.nests import Nest, build, chosen_positions, flatten, items_of
from ..data.tables import is_table
from .recorder import Recorder

Function = Callable[..., Any]


@overload
def record(f: Function, argnums: int | Sequence[int] | None = None) -> Function: ...
@overload
def record() -> AbstractContextManager[None]: ...
def record(
    f: Function | None = None, argnums: int | Sequence[int] | None = None
) -> Function | AbstractContextManager[None]:
    """Label each node after the variable that first holds it, and note the line that made it.

    `record(f)(*args)` calls `f` with its numeric arguments, or those at `argnums`, as leaves.
    `with record():` records a block. Lists and arrays of values become groups.

    >>> def f(x):
    ...     square = x * x
    ...     return square + 1
    >>> record(f)(3).inputs[0].label
    'square'
    """
    if f is None and argnums is None:
        return _Block()
    if not callable(f):
        raise TypeError(
            f"record() takes a function, not {type(f).__name__}. Write ag.record(f)(x), or put the "
            "lines that compute a Value under `with ag.record():`."
        )

    @functools.wraps(f, updated=())
    def recorded(*args: Any, **kwargs: Any) -> Any:
        return _call(f, argnums, list(args), kwargs)

    return recorded


class _Block:
    def __enter__(self) -> None:
        frame = inspect.currentframe()
        assert frame and frame.f_back
        self._recorder = Recorder(own_file=frame.f_back.f_code.co_filename)
        self._recorder.follow_block(frame.f_back)
        self._recorder.__enter__()

    def __exit__(self, *error: object) -> None:
        self._recorder.__exit__(*error)
        del self._recorder


def _call(
    f: Function, argnums: int | Sequence[int] | None, args: list[Any], kwargs: dict[str, Any]
) -> Any:
    code = getattr(inspect.unwrap(f), "__code__", None)
    recorder = Recorder(own_file=code.co_filename if code else "")
    namer, names = recorder.namer, _parameter_names(f)
    assert namer
    chosen = range(len(args)) if argnums is None else chosen_positions(argnums, len(args))
    slots: list[tuple[Any, Any, str]] = [(args, i, names(i)) for i in chosen]
    slots += [(kwargs, name, name) for name in kwargs if argnums is None]
    integers = [name for place, key, name in slots if _is_whole(place[key])]
    leaves: dict[str, list[Value]] = {}
    for place, key, name in slots:
        place[key], leaves[name] = _as_leaves(place[key], name, must=argnums is not None)
        namer.use(leaves[name])
        namer.see(name, place[key])
        namer.see(name, [leaf for leaf in leaves[name] if leaf.label is None])  # those in a frame
    try:
        with recorder:
            result = f(*args, **kwargs)
    except (TypeError, IndexError) as error:
        if integers and argnums is None:
            error.args = (
                f"{error}\nrecord made a leaf of each number that it was given, also of "
                f"{', '.join(integers)}. To keep a count or an index as it is, list the other "
                "arguments in argnums.",
            )
        raise
    if recorder.last_line:
        scope, last = recorder.last_line
        for name, nodes in leaves.items():
            for leaf in (node for node in nodes if node.op is None):
                recorder.stamp(leaf, scope, _def_line(scope), name)
        if is_number(result) and not isinstance(
            result, bool
        ):  # no path leads here, and `listing` can say why
            recorder.stamp(result := Value(result), scope, last, "result")
    return result


def _is_whole(x: object) -> bool:
    """Whether an argument is an integer, or a list or an array of them."""
    if isinstance(x, list | tuple) and x:
        return _is_whole(x[0])
    return type(x) is int or getattr(getattr(x, "dtype", None), "kind", None) in ("i", "u")


def _parameter_names(f: Function) -> Callable[[int], str]:
    """Return a function that names each positional argument of `f`."""
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except ValueError:  # a built-in function
        parameters = []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "x")
    return lambda i: named[i] if i < len(named) else entry_label(rest, i - len(named) + 1)


def _as_leaves(argument: Nest, name: str, must: bool) -> tuple[Nest, list[Value]]:
    """Return the argument with a leaf for each plain number, and all of its nodes."""

    def is_setting(x: object) -> bool:
        is_numeric = isinstance(x, Value) or is_number(x) or is_table(x) or items_of(x) is not None
        return isinstance(x, bool) or getattr(x, "dtype", None) == "bool" or not is_numeric

    try:
        numbers, shape = flatten(argument, f"The argument {name}", None if must else is_setting)
    except TypeError:
        if must:
            raise
        return argument, []  # a table with text in it, say
    # Multiplying makes a float of its own, so that `.data` of it can be told from a literal.
    nodes = [x if isinstance(x, Value) else Value(1.0 * x) for x in numbers]
    is_unchanged = all(isinstance(x, Value) for x in numbers)
    return argument if is_unchanged else build(shape, nodes), nodes


def _def_line(scope: Scope) -> int:
    """A function's first line, after its decorators."""
    lines = map(scope.line, range(scope.first, scope.last + 1))
    return next((line.number for line in lines if not line.text.startswith("@")), scope.first)
