"""Which views a player offers. A view is a picture at one level, with steps of one size."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...chain.derivations.derivation import DETAILS
from ...chain.derivations.steps import Stream
from ..pictures.layout import SCREEN
from ..pictures.levels.choosing import Options
from ..pictures.levels.layer import has_grids
from ..pictures.levels.limits import MAX_NODES, TooBig, refuse_early
from ..pictures.levels.numbers import Typeset
from .frames import Frames

STEPS_A_NODE = 5  # so that max_nodes= limits the steps of a pass too
FULL_PASSES = 8  # a slider may have as many steps in all as this many of the longest passes
EDGES_A_NODE = 10  # a graph with more is seen only by layer, unless another level is asked for
# What the captions of each size of step leave to the picture, of a screen 720 px high.
HEIGHTS = {"edge": 500, "neuron": 460, "layer": 400}


class TooLong(ValueError):
    """A pass with more steps than a page may hold."""


class View(NamedTuple):
    """A picture, and the steps that are taken through it. `stride` is the level of those."""

    frames: Frames
    streams: Sequence[Stream]  # one for each place of the slider, with its forward pass
    is_wide: bool  # whether it needs the page's whole width, with the code below and not beside it

    @property
    def stride(self) -> str:
        return self.streams[0].detail


class Views:
    """The views of a page. `opening` is the one asked for; others are left out if too big."""

    def __init__(self, streams: Sequence[Stream], width: float, options: Options) -> None:
        detail, max_nodes = options.detail, options.max_nodes
        self._given, self._width, self._options = streams, width, options
        self._streams: dict[str, list[Stream]] = {}
        self._usual_limit = MAX_NODES if max_nodes is None else min(max_nodes, MAX_NODES)
        strides = DETAILS[DETAILS.index(streams[0].detail) :] if detail == "auto" else [detail]
        refuse_early(streams[0].graph.everything, strides[-1], streams[0].wrt, max_nodes)
        fitting = (
            x for x in strides[:-1] if self._is_small(max_nodes) and _fits(self.at(x), max_nodes)
        )
        stride = next(fitting, strides[-1])
        if detail == "auto" and stride == "edge" and self._is_unfolded():
            with suppress(TooBig):
                self.opening = self._view("edge", self.at("edge"), max_nodes)
                return
        self.opening = self._view(detail, self.at(stride), max_nodes)
        # A coarser picture folds or renames unlabelled nodes. Captions must name what it shows.
        shown = self.opening.frames.detail
        drawn, told = (self.at(level)[0].graph for level in (shown, stride))
        if (set(drawn.nodes), drawn.roles) != (set(told.nodes), told.roles):
            refolded = [
                Stream(x.graph, x.write.digits, stride, True, x.wrt) for x in self.at(shown)
            ]
            self.opening = self._view(shown, refolded, max_nodes)

    def at(self, level: str) -> list[Stream]:
        if level not in self._streams:
            digits = self._given[0].write.digits
            self._streams[level] = [
                stream.with_options(detail=level, forward=True, digits=digits)
                for stream in self._given
            ]
            for stream in self._streams[level]:
                stream.write = Typeset(digits)
        return self._streams[level]

    def __iter__(self) -> Iterator[View]:
        """The opening view, then each level with steps of its own size."""
        yield self.opening
        shown = self.opening.frames.detail
        for level in DETAILS if self._is_small(self._usual_limit) else ["layer"]:
            if not level == shown == self.opening.stride and (level == shown or self._has(level)):
                with suppress(TooBig, TooLong):
                    yield self._view(level, self.at(level), self._usual_limit)

    def _has(self, level: str) -> bool:
        """Whether this level shows the graph in a way of its own."""
        network = self.at(level)[0].network
        if network is None:
            return True
        if level == "neuron":
            return any(
                len(n.weights) > 1 or n.bias is not None or n.a is not None for n in network.neurons
            )
        return not all(tensor.is_lone for tensor in network.tensors)

    def _is_small(self, max_nodes: int | None) -> bool:
        """Whether the graph has few enough edges for the finer levels to be worth a try."""
        return max_nodes is None or self._given[0].uses.total() <= EDGES_A_NODE * max_nodes

    def _is_unfolded(self) -> bool:
        """Whether each operation was to have its own box."""
        graph = self.at("edge")[0].graph
        return not graph.folded and bool(graph.with_fold(True).folded)

    def _view(self, level: str, streams: Sequence[Stream], max_nodes: int | None) -> View:
        stride = streams[0].detail
        if max_nodes is not None and not _fits(streams, max_nodes):
            most, graphs = STEPS_A_NODE * max_nodes, len(streams)
            size = f"{len(streams[0]):,} steps by {stride}, forward and back"
            size += f", for each of {graphs:,} graphs" * (graphs > 1)
            ways = ["larger steps with detail="] * (stride != "layer")
            ways += ["fewer graphs"] * (graphs > 1) + ["only some paths with wrt="]
            raise TooLong(
                f"This is too long to play: {size}. The limit is {most:,} for a graph and "
                f"{most * FULL_PASSES:,} in all. Take {' or '.join(ways)}, or lift the limit with "
                "max_nodes=None."
            )
        # Matrices keep their numbers, though the picture may then have to scroll.
        network = self.at("layer")[0].network if level in ("auto", "layer") else None
        is_wide = network is not None and has_grids(network)
        frame = SCREEN if is_wide else (self._width, HEIGHTS[stride])
        options = replace(self._options, detail=level, max_nodes=max_nodes, frame=frame)
        frames = Frames(streams, options, captions=False)
        return View(frames, streams, is_wide and frames.size[0] > self._width)


def _fits(streams: Sequence[Stream], max_nodes: int | None) -> bool:
    steps = len(streams[0]) * max(1, len(streams) / FULL_PASSES)
    return max_nodes is None or steps <= STEPS_A_NODE * max_nodes
