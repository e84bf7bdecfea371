"""The options of `draw`, as a stepper's pictures and the player take them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ...chain.derivations.steps import Stream
from ...chain.graph.graph import NodeOrLabel, listed
from ...chain.graph.paths import Path
from ...core.value import Value
from ..pictures.levels.choosing import Options
from ..pictures.themes import theme_named

_OF_STEPS = ("wrt", "digits", "fold")
_OF_LAYOUT = ("detail", "formulas", "params", "rankdir", "max_nodes", "timeout")
OF_STILLS = (*_OF_LAYOUT, *_OF_STEPS, "theme")
OF_PLAYER = (*OF_STILLS, "highlight", "blank")


class Request(NamedTuple):
    """Some passes, and how the user has asked to see them."""

    streams: Sequence[Stream]
    options: Options
    theme: str | None
    highlight: Path | Sequence[NodeOrLabel]
    blank: bool


def parse(streams: Sequence[Stream], asked: Mapping[str, Any], known: Collection[str]) -> Request:
    """Check the options, and apply to the streams those that change the steps."""
    if asked.get("tangents") is not None:
        raise TypeError(
            "A stepper goes through reverse mode, so it has no option tangents=. For forward "
            "mode use ag.draw(root, tangents=x) or ag.table(root, wrt=x)."
        )
    if name := min(asked.keys() - {*known, "tangents"}, default=None):
        raise TypeError(f"This view has no option {name}=. It takes {'=, '.join(known)}=.")
    # None asks for the default, except where it lifts a limit.
    given = {k: x for k, x in asked.items() if x is not None or k in ("max_nodes", "timeout")}
    theme_named(given.get("theme", "light"))
    for name in given.keys() & {"wrt", "params", "highlight"}:
        given[name] = _in_all(streams, given[name])
    if changes := {name: given[name] for name in _OF_STEPS if name in given}:
        streams = [stream.with_options(**changes) for stream in streams]
    if given.get("fold") is False and given.get("detail", "auto") == "auto":
        given["detail"] = streams[0].detail  # as in `draw`, each operation has its own box
    options = Options(**{name: given[name] for name in _OF_LAYOUT if name in given})
    return Request(
        streams, options, given.get("theme"), given.get("highlight", []), bool(given.get("blank"))
    )


def _in_all(streams: Sequence[Stream], nodes: Any) -> Any:
    """Each graph has inputs of its own, so a node of only some graphs stands for its label."""

    def is_partial(node: Value) -> bool:
        return len({node in stream.graph.numbers for stream in streams}) > 1

    if isinstance(nodes, Path):
        if nodes.nodes[0] is streams[0].graph.root:
            return nodes
        nodes = nodes.nodes
    return [x.label or x if isinstance(x, Value) and is_partial(x) else x for x in listed(nodes)]
