"""`Player`: several steppers on one page, with a slider over them."""

import copy
import operator
from collections.abc import Mapping
from typing import TypeVar

from ...chain.derivations.steps import Stream
from ...chain.graph.paths import counted
from ...core.value import Value
from .page import Playable
from .stepper import Stepper

MOST_GRAPHS = 200
Title = TypeVar("Title")


class Player(Playable):
    """One page with a slider over graphs of one shape: other inputs, or steps of training.

    `steppers` maps each title to a `Stepper`, which keeps the numbers that it was made with. The
    first one's `detail`, `forward` and `digits` hold for all.
    """

    def __init__(self, steppers: Mapping[Title, Stepper]) -> None:
        if not isinstance(steppers, Mapping):
            raise TypeError(
                f'Player takes a dict such as {{"x = 1": ag.Stepper(loss)}}, not a '
                f"{type(steppers).__name__}. One stepper has .show() and .save() of its own."
            )
        if not 1 <= len(steppers) <= MOST_GRAPHS:
            advice = " Keep every few steps of training, not all." * bool(steppers)
            raise ValueError(
                f"Player takes 1 to {MOST_GRAPHS} steppers, not {len(steppers)}.{advice}"
            )
        self._streams: dict[str, Stream] = {}
        for key, stepper in steppers.items():
            title = f"{key:.12g}" if isinstance(key, float) else str(key)
            if not isinstance(stepper, Stepper):
                raise TypeError(
                    f"{title!r} is a {type(stepper).__name__}, not a stepper. Use "
                    "ag.Stepper(loss), made before the parameters change."
                )
            if title in self._streams:
                raise ValueError(f"Two steppers have the title {title!r}. Give each its own.")
            self._streams[title] = stepper.stream
        _check_shapes(self._streams)
        first = next(iter(self._streams.values()))
        self._streams = {title: _ordered_like(first, x) for title, x in self._streams.items()}

    def _slides(self) -> tuple[Mapping[str, Stream], int]:
        return self._streams, 0

    def __repr__(self) -> str:
        first, *others = map(repr, self._streams)
        titles = f"{first} to {others[-1]}" if others else first
        graphs = counted(len(self._streams), "graph")
        return f'<Player of {graphs}, {titles}. To see it: .show() or .save("steps.html")>'


def _ordered_like(first: Stream, stream: Stream) -> Stream:
    """Return a stream whose nodes are listed in the same order as their twins in `first`.

    Pictures follow the creation order, which differs if, say, each step makes its weights anew.
    """
    twins: dict[Value, Value] = {first.graph.root: stream.graph.root}
    for node in reversed(first.graph.everything):
        ours, theirs = ([x for x in y.inputs if isinstance(x, Value)] for y in (node, twins[node]))
        if len(ours) != len(theirs):
            return stream
        if any(twins.setdefault(x, y) is not y for x, y in zip(ours, theirs, strict=True)):
            return stream
    order = [twins[node] for node in first.graph.everything]
    if len(set(order)) < len(order) or all(map(operator.is_, order, stream.graph.everything)):
        return stream
    graph = copy.copy(stream.with_options(detail="edge").graph)
    graph.everything = order
    options = stream.write.digits, stream.detail, stream.forward, stream.wrt
    return Stream(graph.refolded(graph.folded), *options)


def _check_shapes(streams: Mapping[str, Stream]) -> None:
    def size(stream: Stream) -> str:
        if stream.detail != first.detail:
            stream = stream.with_options(detail=first.detail)
        return f"{counted(len(stream.nodes), 'node')} and {counted(stream.uses.total(), 'edge')}"

    (first_title, first), *others = streams.items()
    for title, stream in others:
        if size(stream) != size(first):
            raise ValueError(
                f"A slider needs graphs of one shape, but {first_title!r} has {size(first)}, and "
                f"{title!r} has {size(stream)}. Build them the same way, with ag.where in place of "
                "an if, and batches of one size."
            )
