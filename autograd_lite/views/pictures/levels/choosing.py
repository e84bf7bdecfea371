"""Choosing how to draw a graph: lay out each style in turn, and keep the first that is readable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....chain.derivations.derivation import DETAILS
from ....chain.formulas.rounding import checked_digits
from ....chain.graph.boxes import MOST_OPERATIONS
from ....chain.graph.graph import Graph, Nodes
from ....chain.network.network import Network
from ....core.value import Value
from ..layout import SCREEN, Frame, Layout, lay_out
from ..picture import Picture
from ..run_graphviz import TIMEOUT, Deadline
from .edge import by_edge
from .layer import Look, by_layer, has_grids
from .limits import EDGES_PER_NODE, MAX_NODES, longest_chain, too_big
from .neuron import MOST_EXAMPLE_COLUMNS, by_neuron, count_entries, entry_of
from .numbers import Numbers, Writer

# No frame has room for more wires than this at a readable size.
MOST_READABLE = {"edge": 150, "neuron": 300, "layer": 200}
FEW_ENTRIES = 150  # in all of a lesson's matrices: it is worked by hand, so maps would not do


@dataclass(frozen=True)
class Options:
    """What a picture shows. For `formulas` and `digits`, None leaves the choice to the level."""

    detail: str = "auto"
    formulas: bool | None = None
    wrt: Nodes | None = None
    params: Nodes | None = None
    tangents: Value | str | None = None
    keep: Sequence[Value | str] = ()  # these have a box at every level
    rankdir: str = "LR"
    digits: int | None = None
    max_nodes: int | None = MAX_NODES
    timeout: float | None = TIMEOUT
    among: Sequence[str] = DETAILS  # the levels that "auto" may take
    frame: Frame = SCREEN
    roles: bool = False  # whether unlabelled nodes may be named w, z and so on, in place of v
    network: Network | None = None  # of this graph and `wrt`, if it is known already

    def __post_init__(self) -> None:
        if self.detail not in ("auto", *DETAILS):
            raise ValueError(
                f"detail must be 'auto', 'edge', 'neuron' or 'layer', not {self.detail!r}."
            )
        if self.rankdir not in ("LR", "RL", "TB", "BT"):
            raise ValueError(f"rankdir must be 'LR', 'RL', 'TB' or 'BT', not {self.rankdir!r}.")
        if self.formulas not in (True, False, None):
            raise ValueError(f"formulas must be True or False, not {self.formulas!r}.")
        if self.digits is not None:
            checked_digits(self.digits)

    @property
    def levels(self) -> Sequence[str]:
        return self.among if self.detail == "auto" else [self.detail]


class Style(NamedTuple):
    """One way to draw a graph."""

    detail: str
    formulas: bool
    look: Look = Look.NUMBERS


class Levels:
    """One graph, ready to be drawn in any style."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self.graph, self.options = graph, options
        self._sizes: dict[str, tuple[int, int]] = {}
        resolve = graph.resolve_all
        self._wrt = None if options.wrt is None else resolve(options.wrt)
        self._params = None if options.params is None else set(resolve(options.params))
        self._seed = None if options.tangents is None else graph.resolve(options.tangents)
        # Whether the caller points at some nodes, which may be inputs.
        self._is_pointed = bool(self._wrt or options.keep) or self._seed is not None
        if self._seed is not None and self._seed not in graph.links:
            root = graph.name(graph.root)
            raise ValueError(f"tangents= takes a node that {root} depends on, not {self._seed!r}.")

    @cached_property
    def _plain(self) -> Numbers:
        return Numbers(self.graph, self._wrt, self._params, self._seed)

    @cached_property
    def _network(self) -> Network:
        keep = [*(self._wrt or ()), self._seed, *self.graph.resolve_all(self.options.keep)]
        return self.options.network or Network(self.graph, keep, self.options.roles)

    @cached_property
    def _grouped(self) -> Numbers:
        return Numbers(self._network.graph, self._wrt, self._params, self._seed)

    def styles(self) -> list[Style]:
        """Return the styles to try for this graph and its options, in order of preference."""
        options, formulas = self.options, self.options.formulas is not False
        edge, neuron = [Style("edge", formulas)], [Style("neuron", formulas)]
        circuit = [Style("edge", False)] * (options.formulas is None and options.detail == "auto")
        looks = [Look.NUMBERS] if self._keeps_numbers() else list(Look)
        layer = [Style("layer", formulas, look) for look in looks]
        styles = edge + circuit + neuron + layer
        if len(options.levels) > 1:
            network = self._network
            if len(network.neurons) > 1:
                styles = edge + neuron + circuit + layer
            elif network.is_grouped and not network.neurons:
                styles = edge + layer[:1] + circuit + layer[1:]
            styles = list(filter(self._suits, styles))
        styles = [style for style in styles if style.detail in options.levels]
        return styles or [Style(options.levels[0], formulas)]

    def _keeps_numbers(self) -> bool:
        """Whether a picture by layer keeps its numbers and equations, whatever its size."""
        if self.options.formulas or list(self.options.levels) != ["layer"]:
            return bool(self.options.formulas)
        entries = sum(len(tensor.nodes) for tensor in self._network.tensors)
        return has_grids(self._network) and entries <= FEW_ENTRIES

    def _suits(self, style: Style) -> bool:
        """Whether a style shows this graph's structure well enough for "auto" to take it."""
        network, options = self._network, self.options
        examples = max((len(layer.uses) for layer in network.layers.values()), default=0)
        may_be_coarser = "layer" in options.levels
        needs_grids = may_be_coarser and has_grids(network)
        if style.detail == "edge":
            # A batch is drawn once. Two like products are not yet one, unless they are grouped.
            is_batch = examples >= (2 if network.is_grouped else 3)
            return bool(self._wrt or options.keep) or not (is_batch or needs_grids)
        if style.detail == "neuron":
            is_too_wide = may_be_coarser and examples > MOST_EXAMPLE_COLUMNS
            return bool(network.neurons) and not (needs_grids or is_too_wide)
        if network.neurons or network.is_grouped:
            return True
        # Vectors that nobody grouped keep their entries' names, and a long chain is not one box.
        is_shallow = longest_chain(self.graph.everything) <= 2 * MOST_OPERATIONS
        return style.look is Look.NUMBERS and is_shallow

    def size(self, detail: str) -> tuple[int, int]:
        """Return about how many boxes and arrows a level has, without making them."""
        if detail not in self._sizes:
            self._sizes[detail] = self._count(detail)
        return self._sizes[detail]

    def _count(self, detail: str) -> tuple[int, int]:
        if detail == "edge":
            nodes, limit = self.graph.nodes, self.options.max_nodes
            if self._wrt is None and limit is not None and len(nodes) > limit:
                return len(nodes), len(nodes) - 1  # too many already
            numbers = self._plain
            return len(numbers.nodes), sum(len(numbers.links(node)) for node in numbers.nodes)
        network, shown = self._network, self._grouped.nodes
        merged = network.parameters | {layer.a for layer in network.layers.values()}
        boxes = arrows = 0
        for tensor in network.tensors:
            if tensor in merged or shown.isdisjoint(tensor.boxes):
                continue
            own = network.parameters if tensor in network.layers else set()
            if detail == "layer":
                sources = (x for x in network.sources[tensor] if not shown.isdisjoint(x.boxes))
                boxes, arrows = boxes + 1, arrows + sum(x not in own for x in sources)
                continue
            firsts = (x for i in range(count_entries(tensor)) for x in entry_of(tensor, i)[:1])
            for node in filter(shown.__contains__, firsts):
                sources = (network.of[link.source] for link in self._grouped.links(node))
                boxes, arrows = boxes + 1, arrows + sum(x not in own for x in sources)
        return boxes, arrows

    def is_allowed(self, detail: str) -> bool:
        limit = self.options.max_nodes
        if limit is None:
            return True
        boxes, arrows = self.size(detail)
        return boxes <= limit and arrows <= EDGES_PER_NODE * limit

    def picture(self, style: Style, kind: type[Writer] = Writer) -> Picture:
        digits, is_edge = self.options.digits, style.detail == "edge"
        digits = (4 if is_edge else 2) if digits is None else digits
        numbers = self._plain if is_edge else self._grouped
        writer = kind(numbers, digits, style.formulas, in_tables=not is_edge)
        if is_edge:
            picture = by_edge(writer)
        elif style.detail == "neuron":
            picture = by_neuron(writer, self._network, self.options.rankdir in ("TB", "BT"))
        else:
            picture = by_layer(writer, self._network, style.look, self._is_pointed)
        picture.rankdir = self.options.rankdir
        return picture


class Chosen(NamedTuple):
    pictures: list[Picture]
    layout: Layout
    style: Style


def choose_and_lay_out(
    graphs: Sequence[Graph],
    options: Sequence[Options],
    make_room: Callable[[list[Picture]], None],
) -> Chosen:
    """Lay out graphs of one shape in the finest readable style, or that with the largest text.

    `make_room` makes room in the pictures for all that they will show. It may get only the first.
    """
    first, deadline = options[0], Deadline.after(options[0].timeout)
    all_levels = list(map(Levels, graphs, options))
    levels = all_levels[0]
    wanted = levels.styles()
    styles = [style for style in wanted if levels.is_allowed(style.detail)]
    hopeful = [x for x in styles if levels.size(x.detail)[1] <= MOST_READABLE[x.detail]]

    def laid_out(style: Style, some: Sequence[Levels]) -> Chosen:
        pictures = [each.picture(style) for each in some]
        if any(picture.outline() != pictures[0].outline() for picture in pictures[1:]):
            raise ValueError("These graphs differ in shape, so they cannot share one picture.")
        make_room(pictures)
        return Chosen(pictures, lay_out(pictures, first.frame, deadline), style)

    best: Chosen | None = None
    # Where nothing can be readable, the choice is not worth a layout for each style.
    for style in hopeful or sorted(styles, key=lambda x: levels.size(x.detail)[0])[:1]:
        tried = laid_out(style, [levels])  # the other graphs can only need more room
        if all_levels[1:] and tried.layout.is_readable(first.frame):
            tried = laid_out(style, all_levels)
        layout = tried.layout
        if layout.is_readable(first.frame):
            return tried
        gain = 1.05 if best and best.style.detail == style.detail else 1.25  # worth the loss
        if not best or layout.text_size(first.frame) > gain * best.layout.text_size(first.frame):
            best = tried
    if not best:
        raise too_big(wanted[-1].detail, first.max_nodes or MAX_NODES)
    return best if len(best.pictures) == len(graphs) else laid_out(best.style, all_levels)
