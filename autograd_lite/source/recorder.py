"""A trace function, as a debugger has, that ties each new node to the line that made it.

Python calls it whenever a function starts in this thread. It then watches three kinds:

- the engine's functions that make nodes, to note which of the user's lines called them;
- those that read a node's number and make no edge, such as `.data`;
- the user's own, to look at their variables after each line.

So the engine has no code for recording, and runs at full speed when nothing records.
"""

from __future__ import annotations

import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from math import nan
from pathlib import PurePath
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, Self, TypeAlias

from ..core.support.bulk import weighted_sums
from ..core.support.lines import Scope, Site, site_of
from ..core.support.mode import clock
from ..core.support.seam import at_work
from ..core.value import Value, apply
from .log import How, Log, LoggedSite, Read, Reentry
from .naming import Namer

Trace: TypeAlias = Callable[[FrameType, str, Any], "Trace | None"]

_MAKERS = {apply.__code__, weighted_sums.__code__, Value.__init__.__code__}
_READERS: dict[CodeType, How] = {
    inspect.unwrap(inspect.getattr_static(Value, "data").fget).__code__: ".data",
    Value.detach.__code__: "detach()",
    Value.__int__.__code__: "int()",
    Value.__bool__.__code__: "a comparison",
    Value.__lt__.__code__: "a comparison",  # all six comparisons share their code
}
_DATA_WRAPPER = inspect.getattr_static(Value, "data").fget.__code__
# From Python 3.14, code keeps its small integers in its instructions, and not in co_consts.
_INLINE_CONSTANTS = frozenset(range(256) if sys.version_info >= (3, 14) else ())
_NOT_THE_USERS = PurePath(__file__).parents[1], PurePath(os.__file__).parent


@lru_cache(maxsize=4096)
def _is_library(file: str) -> bool:
    path = PurePath(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return (
        is_installed or file.startswith("<frozen") or any(map(path.is_relative_to, _NOT_THE_USERS))
    )


class Recorder:
    """Records this thread inside a `with` statement.

    names        whether to label nodes after their variables
    own_file     a file to follow even if it is installed as a library
    derivatives  the function that builds a `node`'s local derivatives as new nodes, which then
                 count as made where `node` was
    """

    def __init__(
        self, names: bool = True, own_file: str = "", derivatives: CodeType | None = None
    ) -> None:
        self.log = Log()
        self.namer = Namer(next(clock), self.log.variables) if names else None
        self._own_file = "" if PurePath(own_file).is_relative_to(_NOT_THE_USERS[0]) else own_file
        self._derivatives = derivatives
        self._scopes: dict[tuple[str, CodeType], Scope] = {}
        self._sites: dict[tuple[Scope, int, object], Site] = {}
        self.moment = self.made = 0  # how many lines have run, and how many nodes are recorded
        self.frames: dict[FrameType, _UsersFrame] = {}  # those that are running
        self.escaped: dict[int, tuple[float, Read]] = {}  # numbers from .data, by identity
        self.last_line: tuple[Scope, int] | None = None
        self._hook = self._on_call  # one object, to compare with what is installed

    # ---- Sharing the thread's one trace function with a debugger or coverage

    def __enter__(self) -> Self:
        self._outer: Any = sys.gettrace()
        sys.settrace(self._hook)
        return self

    def __exit__(self, *_: object) -> None:
        if sys.gettrace() is self._hook:  # unless breakpoint() has taken over
            sys.settrace(self._outer)
        for watched in list(self.frames.values()):
            watched.leave()
        if self.namer:
            self.namer.finish()

    def follow_block(self, frame: FrameType) -> None:
        """Also record the rest of a frame that is running already."""
        scope = _scope(frame, frame.f_lineno, frame.f_lineno)
        frame.f_trace = _UsersFrame(self, frame, scope, frame.f_trace).trace

    def forward(self, theirs: Trace, frame: FrameType, event: str, arg: Any) -> Trace | None:
        """Pass an event on to another tool, which may install or remove itself meanwhile."""
        before, result = sys.gettrace(), theirs(frame, event, arg)
        if before is self._hook and (installed := sys.gettrace()) is not before:
            self._outer = installed
            sys.settrace(self._hook)
        return result

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Trace | None:
        theirs = self.forward(self._outer, frame, event, arg) if self._outer else None
        code = frame.f_code
        if code.co_filename != self._own_file and _is_library(code.co_filename):
            if code in _MAKERS and not at_work():
                frame.f_trace_lines = theirs is not None
                return self._watch_maker(theirs)
            if code in _READERS and not at_work():
                self._on_read(frame)
            return theirs
        if at_work():  # the compiler's tracers are no part of the graph
            return theirs
        return _UsersFrame(self, frame, self.scope_of(frame), theirs).trace

    # ---- New nodes

    def _watch_maker(self, theirs: Trace | None) -> Trace:
        def trace(frame: FrameType, event: str, result: Any) -> Trace:
            if theirs:
                self.forward(theirs, frame, event, result)
            if event == "return":
                if frame.f_code is Value.__init__.__code__:
                    result = frame.f_locals["self"]
                for node in result if isinstance(result, list) else [result]:
                    if hasattr(node, "order") and not site_of(node):
                        self._on_node(node, frame)
            return trace

        return trace

    def _on_node(self, node: Value, frame: FrameType) -> None:
        self.made += 1
        if self.namer:
            self.namer.use(node.inputs)
        caller = frame.f_back
        while caller and caller not in self.frames:
            if caller.f_code is self._derivatives and (site := site_of(caller.f_locals["node"])):
                self.stamp(node, site.scope, site.line.number, site)
                return
            caller = caller.f_back
        if caller:
            watched = self.frames[caller]
            self.stamp(node, watched.scope, caller.f_lineno, caller.f_lasti)
            if self.escaped:
                self._find_reentries(node, watched)

    def stamp(self, node: Value, scope: Scope, number: int, place: object) -> None:
        """Note that a node was made on this line. `place` tells apart the line's operations."""
        key = scope, number, (place, node.op)
        if (site := self._sites.get(key)) is None:
            site = self._sites[key] = LoggedSite(scope, number, self.log)
        site.add(node, self.moment)
        node.site = site

    def scope_of(self, frame: FrameType) -> Scope:
        code = frame.f_code
        if (scope := self._scopes.get((code.co_filename, code))) is None:
            last = max(number or 0 for *_, number in code.co_lines())
            scope = self._scopes[code.co_filename, code] = _scope(frame, code.co_firstlineno, last)
        return scope

    # ---- Numbers that leave the graph

    def _on_read(self, frame: FrameType) -> None:
        code, caller = frame.f_code, frame.f_back
        how = _READERS[code]
        # The engine reads .data all the time. Only the user's own reading can cut a path.
        while caller and caller not in self.frames:
            if how == ".data" and caller.f_code is not _DATA_WRAPPER:
                return
            caller = caller.f_back
        if caller is None:
            return
        watched = self.frames[caller]
        operands = list(map(frame.f_locals.get, code.co_varnames[: code.co_argcount]))
        against = operands[-1] if isinstance(operands[-1], float) else nan
        for node in operands:
            if isinstance(node, Value):
                read = Read(node, how, watched.scope, caller.f_lineno, against)
                self.log.reads.append(read)
                if self.namer:
                    self.namer.use([node])
                if how in (".data", "int()"):
                    self.escaped[id(node.number)] = node.number, read
                    watched.has_read(read)

    def _find_reentries(self, node: Value, watched: _UsersFrame) -> None:
        numbers = enumerate(node.inputs) if node.op else [(None, node.number)]
        for position, x in numbers:
            if type(x) is float and (read := watched.origin_of(x)):
                self.log.reentries.append(Reentry(read, node, position))


class _UsersFrame:
    """One running call of a user's function, or a recorded block."""

    def __init__(
        self, recorder: Recorder, frame: FrameType, scope: Scope, theirs: Trace | None
    ) -> None:
        self._recorder, self._frame, self.scope, self._theirs = recorder, frame, scope, theirs
        self._line_start, self._made = next(clock), -1
        self._seen_lines: set[int] = set()
        self._read: Read | None = None  # the current line's last use of .data
        self._known: set[object] = set()  # the numbers that were at hand before that line
        recorder.frames[frame] = self
        self._look()

    def trace(self, frame: FrameType, event: str, arg: Any) -> Trace | None:
        recorder = self._recorder
        if self._theirs:
            self._theirs = recorder.forward(self._theirs, frame, event, arg) or self._theirs
        if frame not in recorder.frames:
            return self._theirs
        if event == "line":
            number = frame.f_lineno
            # A loop that makes no nodes runs on without a look at its variables.
            if recorder.made != self._made or self._read or number not in self._seen_lines:
                self._look()
                self._seen_lines.add(number)
                self.scope.last = max(self.scope.last, number)
                self._line_start = next(clock)
            recorder.moment += 1
        elif event == "return":
            self._hand_back(arg)
            self._look()
            del recorder.frames[frame]
            recorder.last_line = self.scope, frame.f_lineno
        return self.trace

    def _hand_back(self, result: object) -> None:
        """A number that a helper or a generator takes from `.data` is its caller's use of it."""
        recorder = self._recorder
        caller = recorder.frames.get(self._frame.f_back or self._frame)
        if isinstance(result, float) and caller and (read := self.origin_of(result)):
            recorder.escaped[id(result)] = result, read
            caller.has_read(read)

    def leave(self) -> None:
        """Stop following a frame that goes on after the recording."""
        self._look()
        del self._recorder.frames[self._frame]
        if self._frame.f_trace == self.trace:
            self._frame.f_trace = self._theirs

    def _variables(self) -> Iterator[tuple[str, object]]:
        """The variables that this code mentions, and those attributes of its first argument."""
        frame, code = self._frame, self._frame.f_code
        local_variables = frame.f_locals
        own, others = _names_in(code)
        first = local_variables.get(code.co_varnames[0]) if code.co_argcount else None
        attributes = vars(first) if type(first).__dictoffset__ else {}
        places: list[tuple[tuple[str, ...], Mapping[str, object]]] = [(own, local_variables)]
        places += [(others, attributes), (others, frame.f_globals)]
        if not code.co_flags & inspect.CO_OPTIMIZED:  # a module's or a cell's own variables
            places.insert(1, (others, local_variables))
        for names, place in places:
            for name in names:
                if name in place:
                    yield name, place[name]

    def _look(self) -> None:
        """Name what the last line has left in the variables."""
        recorder, read = self._recorder, self._read
        self._made, self._read = recorder.made, None
        if recorder.namer or read:
            for name, held in self._variables():
                if isinstance(held, float):
                    if read and held not in self._known:
                        recorder.escaped[id(held)] = held, read
                elif recorder.namer:
                    recorder.namer.see(name, held, self._line_start)

    def has_read(self, read: Read) -> None:
        """Note a use of `.data`. A new number on this line may have been computed from it."""
        if not self._read:
            at_hand = [*self._frame.f_code.co_consts, *(held for _, held in self._variables())]
            self._known = {x for x in at_hand if isinstance(x, float | int)}
        self._read = read

    def origin_of(self, number: float) -> Read | None:
        """The use of `.data` that this constant came from, if any."""
        if any(number is constant for constant in self._frame.f_code.co_consts):
            return None
        if found := self._recorder.escaped.get(id(number)):
            return found[1]
        return None if number in self._known or number in _INLINE_CONSTANTS else self._read


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A function's own variables, and the other names in it. `_` and `_3` are no names."""

    def usable(*names: str) -> tuple[str, ...]:
        return tuple(name for name in names if name.isidentifier() and name.strip("_0123456789"))

    return usable(*code.co_freevars, *code.co_varnames, *code.co_cellvars), usable(*code.co_names)


def _scope(frame: FrameType, first: int, last: int) -> Scope:
    """Lines `first` to `last` of a frame's code, with as much source as Python has kept."""
    code = frame.f_code
    linecache.checkcache(code.co_filename)
    source = linecache.getlines(code.co_filename, frame.f_globals)
    if not source:  # from Python 3.13, the REPL's source is found only through a function
        cells = tuple(CellType() for _ in code.co_freevars)
        with suppress(OSError):
            source, _ = inspect.findsource(FunctionType(code, frame.f_globals, closure=cells))
    outermost = code.co_qualname.partition(".<locals>")[0]
    return Scope(
        code.co_filename, outermost if outermost[0] != "<" else "<module>", source, first, last
    )
