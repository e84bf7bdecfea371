"""PNG and PDF. Graphviz draws the shapes where our layout has put them.

It is the copy inside pygraphviz if that loads, or else the `dot` program. pygraphviz is not
thread-safe, prints font warnings and cannot be interrupted, so it gets a process of its own.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .dot_source import escaped
from .measure import Box, text_width
from .paint import Attributes, Painter, Shape

if TYPE_CHECKING:
    from .drawing import Drawing

MOST_PIXELS = 16_000  # along one side of a PNG
_FONT = "Liberation Sans,Arial,Helvetica,Nimbus Sans,DejaVu Sans,sans-serif"
_SIDES = {"": ("left", 0.5), "middle": ("center", 0), "end": ("right", -0.5)}
_SAMPLE = "tanh z = 0.1234, gradient"
_NO_PYGRAPHVIZ = 77
_CHILD = f"""
import sys
try:
    from pygraphviz import AGraph
except (ImportError, OSError) as error:
    print(error, file=sys.stderr)
    sys.exit({_NO_PYGRAPHVIZ})
kind, *names = sys.argv[1:]
for name in names:
    AGraph(filename=name).draw(f"{{name}}.{{kind}}", format=kind, prog="dot")
"""


def printed(drawings: Sequence[Drawing], kind: str, timeout: float | None) -> list[bytes]:
    """Each drawing as a "png" or a "pdf" file."""
    shrink = _font_fit(timeout)
    sources = [_Page(drawing.painter).source(kind, shrink) for drawing in drawings]
    return _render(sources, kind, timeout)


def _font_fit(timeout: float | None) -> float:
    """How much smaller this machine's font must be set, to keep within the measured widths."""
    probe = f'digraph {{ a [shape=plain fontname="{_FONT}" fontsize=96 label="{_SAMPLE}"] }}'
    node = _render([probe], "plain", timeout)[0].splitlines()[1].split()
    width, height = (72 * float(inches) for inches in node[4:6])
    if height < 48:  # with no font, the boxes that stand for letters ignore the size
        raise RuntimeError(
            "This machine has no font, so the text of a PNG or PDF would be empty boxes. Install "
            "one: `apt install fonts-dejavu-core`, `apk add font-dejavu`, `dnf install "
            "dejavu-sans-fonts` or `conda install fonts-conda-forge`. SVG needs none here."
        )
    return min(1.0, text_width(_SAMPLE, 96) / width)


class _Page:
    """Shapes go into the graph's background, in xdot's language. Texts are pinned nodes."""

    def __init__(self, painter: Painter) -> None:
        self._painter = painter
        self._size = painter.layout.width, painter.layout.height

    def source(self, kind: str, shrink: float) -> str:
        shapes = [shape for group in self._painter.shapes() for shape in group.walk()]
        width, height = self._size
        drawn = " ".join(op for shape in shapes for op in self._drawn(shape))
        # Graphviz reads no string longer than 16 kB, but joins strings.
        pieces = " + ".join(f'"{drawn[i : i + 8000]}"' for i in range(0, len(drawn), 8000))
        texts = [shape.attributes for shape in shapes if shape.attributes.get("text")]
        dpi = min(144, 72 * MOST_PIXELS / max(self._size)) if kind == "png" else 72
        lines = [
            f'layout=nop2 notranslate=true bb="0,0,{width},{height}" pad=0 margin=0 dpi={dpi:.2f}',
            f'bgcolor="{self._painter.theme.background}" _background={pieces}',
            f'node [shape=plain fontname="{_FONT}"]',
            *(f"t{i} [{self._text(text, shrink)}]" for i, text in enumerate(texts)),
        ]
        return "graph {\n" + "\n".join(lines) + "\n}\n"

    def _placed(self, point: complex) -> complex:
        return complex(point.real, self._size[1] - point.imag)

    def _text(self, text: Attributes, shrink: float) -> str:
        """In a cell so wide that the text keeps to its side, whatever its width in this font."""
        size, bold = int(text["font-size"]), bool(text["font-weight"])
        x, (side, to_middle) = float(text["x"]), _SIDES[text["text-anchor"]]
        to_edge = self._size[0] - x if side == "left" else x
        width = int(min(1.5 * text_width(text["text"], size, bold) + 4, to_edge - 1))
        middle = complex(x + to_middle * width, float(text["y"]) - 0.34 * size)
        at = self._placed(middle)
        content = f"<b>{escaped(text['text'])}</b>" if bold else escaped(text["text"])
        if to_middle:
            cell = f'<tr><td align="{side}" width="{width}">{content}</td></tr>'
            content = f'<table border="0" cellpadding="0" cellspacing="0">{cell}</table>'
        font = f'fontsize={size * shrink:.2f} fontcolor="{text["fill"]}"'
        return f'pos="{at.real:.2f},{at.imag:.2f}" {font} label=<{content}>'

    def _drawn(self, shape: Shape) -> Iterator[str]:
        if not (shape.route or shape.boxes):
            return
        attributes = shape.attributes
        fill, stroke = attributes["fill"], attributes.get("stroke")
        alpha = f"{round(255 * float(attributes.get('fill-opacity', 1))):02x}"
        style = "dashed" if attributes.get("stroke-dasharray") else "solid"
        pen = f"setlinewidth({attributes.get('stroke-width', 1)})"
        colors = {"c": stroke or "#ffffff00", "C": "#ffffff00" if fill == "none" else fill + alpha}
        for op, setting in [*colors.items(), ("S", style), ("S", pen)]:
            yield f"{op} {len(setting)} -{setting}"
        for op, points in _outlines(shape):
            placed = (f"{p.real:.2f} {p.imag:.2f}" for p in map(self._placed, points))
            yield f"{op} {len(points)} {' '.join(placed)}"


def _outlines(shape: Shape) -> Iterator[tuple[str, list[complex]]]:
    """xdot's filled polygons (P), filled curves (b) and open curves (B)."""
    for box in shape.boxes:
        yield _rectangle(box, float(shape.attributes.get("rx", 0)))
    if shape.route:
        points = list(shape.route[0])
        for piece in shape.route[1:]:
            points += [points[-1], *piece, *piece] if len(piece) == 1 else piece
        yield "P" if shape.tag == "polygon" else "B", points


def _rectangle(box: Box, r: float) -> tuple[str, list[complex]]:
    at, width, height = complex(box.x, box.y), box.width, box.height
    corners = [at, at + width, at + complex(width, height), at + 1j * height]
    if not r:
        return "P", corners
    points = [at + 1j * r]
    for turn, corner in enumerate(corners):
        back, on = r * 1j ** (turn + 1), r * 1j**turn
        points += [points[-1], corner + back, corner + back]
        points += [corner + 0.448 * back, corner + 0.448 * on, corner + on]
    return "b", [*points, points[-1], points[0], points[0]]


def _render(sources: Sequence[str], kind: str, timeout: float | None) -> list[bytes]:
    """Each DOT source as a file of this kind."""
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            Path(folder, name).write_text(source, encoding="utf-8")
        # The child looks for packages where this process does.
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
        environment = {**os.environ, "PYTHONPATH": search_path}

        def run(*command: str) -> subprocess.CompletedProcess[bytes]:
            try:
                return subprocess.run(
                    [*command, *names],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=timeout and timeout * len(names),
                )
            except subprocess.TimeoutExpired:
                raise TimeoutError(
                    f"Graphviz took over {timeout:g} s for this picture. Draw less, with detail= "
                    "or wrt=, or allow longer with timeout=."
                ) from None

        result = run(sys.executable, "-c", _CHILD, kind)
        if result.returncode == _NO_PYGRAPHVIZ:
            if not (dot := shutil.which("dot")):
                raise RuntimeError(
                    "PNG and PDF need Graphviz, and pygraphviz did not load "
                    f"({_complaint(result)}). Run `pip install 'pygraphviz>=2'`, or install the "
                    "dot program: `apt install graphviz`, `brew install graphviz` or `winget "
                    "install graphviz`. SVG, pages and the text views work without it."
                )
            result = run(dot, f"-T{kind}", "-O")
        if result.returncode:
            raise RuntimeError(f"Graphviz could not draw this graph: {_complaint(result)}")
        return [Path(folder, f"{name}.{kind}").read_bytes() for name in names]


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    lines = result.stderr.decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"exit status {result.returncode}"
