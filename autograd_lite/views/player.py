"""The backward pass as a web page: one layout, restyled by a script as the scenes go by."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from ..chain.steps import Stream
from .drawing import Drawing, TooBig
from .files import PathLike, write_whole
from .themes import THEMES

CONTROLS_HEIGHT = 190  # pixels below the picture


def save(stream: Stream, path: PathLike, **options: Any) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"The player is a web page, so end {path} in .html. For one picture, use "
            ".draw().save(path)."
        )
    write_whole(path, page(*film(stream, **options), 0, options.get("theme")).encode())


def for_notebook(stream: Stream, position: int) -> str | None:
    try:
        return embedded(page(*film(stream), position, None))
    except (TooBig, RuntimeError):  # or no Graphviz: the notebook then shows the text
        return None


def page(picture: Picture, scenes: Sequence[Scene], start: int, theme: str | None) -> str:
    """A whole HTML document. With no `theme` it follows the reader's system."""
    # The page has a caption of its own, and recolours the light picture for the dark.
    bare = replace(picture, theme=THEMES["light"], caption_room=[[""]])
    svg = Drawing(bare.dot(Scene({}, [])), bare.summary()).svg
    labels = {link_id(link): picture.label_id(link) for link in picture.links}
    steps = []
    for before, scene in zip([Scene({}, []), *scenes], scenes, strict=False):
        news = scene.grads.items() - before.grads.items()
        steps.append(
            {
                "caption": scene.caption,
                "grads": {picture.ids[node]: grad for node, grad in news},
                "edge": next((labels[link] for link in scene.lit), None),
                "dead": any(link in scene.dead for link in scene.lit),
                "undefined": any(link in scene.undefined for link in scene.lit),
            }
        )
    template = resources.files(__package__).joinpath("player.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        title=html.escape(f"Backward pass of {picture.graph.name(picture.graph.root)}"),
        colors=_colors(),
        svg=re.sub(r"<title>.*?</title>|<!--.*?-->", "", svg[svg.index("<svg") :]),
        # Without "<", no label can close the script.
        film=json.dumps({"steps": steps, "start": start, "theme": theme}).replace("<", "\\u003c"),
    )


def _colors() -> str:
    """A CSS variable for each colour of a theme, and rules that apply them to the picture."""
    rules = [
        f".{name} {{ {' '.join(f'--{k}: {v};' for k, v in theme._asdict().items())} }}"
        for name, theme in THEMES.items()
    ]
    for role, color in THEMES["light"]._asdict().items():
        rules += [f'[{use}="{color}"] {{ {use}: var(--{role}); }}' for use in ("fill", "stroke")]
    return "\n".join(rules)


def embedded(document: str) -> str:
    """The page for a notebook. In a frame of its own, its ids and keys disturb nothing else."""
    points = re.search(r'<svg[^>]* height="(\d+)', document)
    height = min(int(points[1]) if points else 0, 480) + CONTROLS_HEIGHT
    return (
        f'<iframe title="Backward pass" sandbox="allow-scripts" srcdoc="{html.escape(document)}" '
        f'style="width:100%;height:{height}px;border:0"></iframe>'
    )
