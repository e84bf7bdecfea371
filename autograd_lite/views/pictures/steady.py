"""Drawings that hold still while their numbers change, as when a slider is dragged."""

from dataclasses import replace

from ...chain.graph.graph import Graph
from ...core.value import Value
from .drawing import Drawing, caption_of
from .layout import SCREEN, Frame, Layout, lay_out, plans_of
from .levels.choosing import Levels, Options, Style, choose_and_lay_out
from .levels.limits import refuse_early
from .levels.numbers import STATE_NOTES, Writer
from .measure import wrapped
from .paint import Painter
from .picture import Picture, Scene
from .themes import THEMES


class _Widest(Writer):
    """Writes every number as wide as an ordinary one can be."""

    def text(self, x: float) -> str:
        return "−0.000" + "0" * self.write.digits


class SteadyDrawer:
    """Draws one graph after another, in the same style and layout while they have one outline.

    The layout has room for wide numbers from the start. If a text still does not fit, it grows.
    """

    def __init__(self, detail: str = "auto", frame: Frame = SCREEN) -> None:
        self._options = Options(detail, frame=frame, roles=True)
        self._kept: tuple[Style, Layout] | None = None
        self._widest: list[Picture] = []  # what the layout has room for

    def draw(self, root: Value) -> Drawing:
        options = self._options
        refuse_early(root.ancestry(), options.levels[-1], None, options.max_nodes)
        levels = Levels(Graph(root), options)
        picture = self._in_kept_style(levels) or self._in_new_style(levels)
        assert self._kept is not None
        style, layout = self._kept
        picture.captions = [caption_of(picture)]
        if not self._fits(picture, layout):
            self._widest.append(picture)
            layout = lay_out(self._widest, options.frame)
            self._kept = style, layout
        return Drawing(Painter(picture, layout, Scene(picture.captions[0]), THEMES["light"]))

    def _in_kept_style(self, levels: Levels) -> Picture | None:
        if self._kept is None or self._kept[0] not in levels.styles():
            return None
        if not levels.is_allowed(self._kept[0].detail):
            return None
        picture = levels.picture(self._kept[0])
        return picture if picture.outline() == self._widest[0].outline() else None

    def _in_new_style(self, levels: Levels) -> Picture:
        (picture,), _, style = choose_and_lay_out(
            [levels.graph], [self._options], lambda pictures: None
        )
        widest = levels.picture(style, _Widest)
        legend = list(dict.fromkeys([*picture.legend, *STATE_NOTES.values()]))
        widest.captions = [caption_of(replace(widest, legend=legend))]
        self._widest = [picture, widest]
        self._kept = style, lay_out(self._widest, self._options.frame)
        return picture

    def _fits(self, picture: Picture, layout: Layout) -> bool:
        width = layout.caption.width
        room = max(len(wrapped(text, width)) for each in self._widest for text in each.captions)
        is_short = len(wrapped(picture.captions[0], width)) <= room
        return is_short and plans_of([*self._widest, picture]) == layout.plans
