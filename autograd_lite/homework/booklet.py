"""All the sheets of a class as one PDF, with an A4 page for each.

Graphviz prints each stencil once. A page refers to that, and stamps its own numbers on top in
Helvetica, which every PDF reader has.
"""

import io
from collections.abc import Sequence
from typing import Any

from pypdf import PdfReader, PdfWriter
from pypdf.generic import (
    ArrayObject,
    ContentStream,
    DictionaryObject,
    NameObject,
    NumberObject,
    PdfObject,
)

from ..chain.formulas.notation import number_text
from ..views.pictures.drawing import Drawing
from ..views.pictures.export import printed
from ..views.pictures.layout import Layout
from ..views.pictures.measure import text_width
from ..views.pictures.paint import Painter
from ..views.pictures.picture import Picture, Scene
from ..views.pictures.themes import THEMES
from .draws import Draw
from .sheet import TASK
from .stencil import HEADER, MARGIN, Stencil

TIMEOUT = 60  # seconds for a picture
_HEADING_SIZE, _HEADING_BASELINE = 14, 26  # of a picture's heading; the second is from its top
_STRIP = 40  # the height of a picture that has only a heading


def booklet(
    title: str, names: Sequence[str], draws: Sequence[Draw], stencils: Sequence[Stencil]
) -> bytes:
    writer = PdfWriter()
    # Text beyond ASCII needs a font that has its letters, which Graphviz finds and embeds.
    drawings: dict[object, Drawing] = {stencil: stencil.drawing for stencil in stencils}
    drawings |= {text: _heading(text) for text in (title, *names) if not text.isascii()}
    files = printed([drawing.painter for drawing in drawings.values()], "pdf", TIMEOUT)
    forms = {key: _form(writer, file) for key, file in zip(drawings, files, strict=True)}
    for name, draw, stencil in zip(names, draws, stencils, strict=True):
        page = _Page(*stencil.paper)
        page.heading(title, forms.get(title), MARGIN + 10)
        page.heading(name, forms.get(name), MARGIN + 30)
        page.task()
        page.picture(stencil, forms[stencil], draw.givens)
        page.add_to(writer, name)
    writer.add_metadata({"/Title": title})
    whole = io.BytesIO()
    writer.write(whole)
    return whole.getvalue()


class _Page:
    """PDF's drawing operators, with heights counted from the top."""

    def __init__(self, width: float, height: float) -> None:
        self._width, self._height = width, height
        self._operators = ["0.12 0.16 0.2 rg"]
        self._forms: dict[str, Any] = {}

    def heading(self, text: str, form: Any, baseline: float) -> None:
        width = _heading_width(text) if form else text_width(text, _HEADING_SIZE, True)
        scale = min(1, (self._width - 2 * MARGIN) / max(width, 1))
        left = (self._width - width * scale) / 2
        if form:
            self._place(form, left, baseline + (_STRIP - _HEADING_BASELINE) * scale, scale)
        else:
            self._write(text, left, baseline, _HEADING_SIZE * scale, "Bold")

    def task(self) -> None:
        self._write(TASK, (self._width - text_width(TASK, 10)) / 2, MARGIN + HEADER - 8, 10)

    def picture(self, stencil: Stencil, form: Any, givens: Sequence[float]) -> None:
        (width, height), scale = stencil.printed_size, stencil.scale
        left, top = (self._width - width * scale) / 2, MARGIN + HEADER
        self._place(form, left, top + height * scale, scale)
        for given, x, y, size in stencil.gaps:
            text = number_text(givens[given])
            start = x - text_width(text, size)
            self._write(text, left + start * scale, top + y * scale, size * scale)

    def _place(self, form: Any, left: float, bottom: float, scale: float) -> None:
        name = f"/Form{len(self._forms)}"
        self._forms[name] = form
        matrix = f"{scale:.5f} 0 0 {scale:.5f} {left:.2f} {self._height - bottom:.2f}"
        self._operators.append(f"q {matrix} cm {name} Do Q")

    def _write(self, text: str, x: float, y: float, size: float, font: str = "Plain") -> None:
        codes = text.replace("−", chr(_MINUS)).encode("latin-1").hex()
        at = f"{x:.2f} {self._height - y:.2f}"
        self._operators.append(f"BT /{font} {size:.2f} Tf {at} Td <{codes}> Tj ET")

    def add_to(self, writer: PdfWriter, bookmark: str) -> None:
        page, content = writer.add_blank_page(self._width, self._height), ContentStream(None, None)
        content.set_data("\n".join(self._operators).encode())
        page.replace_contents(content)
        page.update(_object({"/Resources": {"/Font": _FONTS, "/XObject": self._forms}}))
        writer.add_outline_item(title=bookmark, page_number=page)


def _object(plain: Any) -> Any:
    """Dicts, lists, whole numbers and names as PDF's own."""
    if isinstance(plain, PdfObject):
        return plain
    if isinstance(plain, dict):
        return DictionaryObject({NameObject(key): _object(x) for key, x in plain.items()})
    if isinstance(plain, list):
        return ArrayObject(map(_object, plain))
    return NameObject(plain) if isinstance(plain, str) else NumberObject(plain)


_MINUS = 128
_ENCODING = {"/BaseEncoding": "/WinAnsiEncoding", "/Differences": [_MINUS, "/minus"]}
_FONTS = _object(
    {
        name: {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": font, "/Encoding": _ENCODING}
        for name, font in (("/Plain", "/Helvetica"), ("/Bold", "/Helvetica-Bold"))
    }
)


def _form(writer: PdfWriter, file: bytes) -> Any:
    """The page of a PDF, as something that other pages can draw."""
    page: Any = PdfReader(io.BytesIO(file)).pages[0]
    form = page["/Contents"].clone(writer)
    resources = page.raw_get("/Resources").clone(writer)
    form.update(_object({"/Subtype": "/Form", "/BBox": page.mediabox, "/Resources": resources}))
    return form.indirect_reference


def _heading_width(text: str) -> int:
    return round(1.2 * text_width(text, _HEADING_SIZE, True)) + 20  # other scripts run wider


def _heading(text: str) -> Drawing:
    picture = Picture([], [], text, [], heading=[text])
    layout = Layout({}, width=_heading_width(text), height=_STRIP)
    return Drawing(
        Painter(picture, layout, Scene(), THEMES["light"]._replace(background="#ffffff00"))
    )
