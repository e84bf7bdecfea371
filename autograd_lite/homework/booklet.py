"""All the sheets of a class as one PDF, with an A4 page for each.

Graphviz prints each template once. A page refers to that, and stamps its own numbers on top in
Helvetica, which every PDF reader has. Graphviz also sets any line with letters that Helvetica
lacks, since it finds a font for them and embeds it.
"""

import io
import re
import unicodedata
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from pypdf import PageObject, PdfReader, PdfWriter
from pypdf.generic import (
    ArrayObject,
    ContentStream,
    DictionaryObject,
    NameObject,
    NumberObject,
    PdfObject,
)

from ..chain.formulas.rounding import number_text
from ..views.pictures.export import FONT, escaped, printed
from ..views.pictures.measure import text_width
from ..views.pictures.run_graphviz import TIMEOUT, Deadline, run_graphviz
from .sheet import Assignment, Sheet
from .template import HEADER, MARGIN

_HEADING_SIZE, _TASK_SIZE = 14, 9  # points
_MINUS = 127  # a code that the Windows encoding leaves free
_FONT_NAMES = dict.fromkeys(["Hangul", "Cjk", "Hiragana", "Katakana"], "CJK")


class _Form(NamedTuple):
    """A page that Graphviz printed, as something that other pages can draw."""

    reference: PdfObject
    width: float
    height: float


def booklet(assignment: Assignment, sheets: Sequence[Sheet]) -> bytes:
    """Return the PDF. Warn if this machine has no font for some name."""
    writer = _Writer()
    templates = list(dict.fromkeys(sheet.template for sheet in sheets))
    files = printed([template.drawing.painter for template in templates], "pdf", TIMEOUT)
    pictures = {x: writer.form(_only_page(file)) for x, file in zip(templates, files, strict=True)}
    for number, sheet in enumerate(sheets, 1):
        page = _Page(writer, *sheet.template.paper)
        page.line(assignment.heading, MARGIN + 10, _HEADING_SIZE, bold=True)
        page.line(sheet.student, MARGIN + 30, _HEADING_SIZE, bold=True)
        page.line(assignment.task, MARGIN + HEADER - 21, _TASK_SIZE)
        page.line(sheet.definitions, MARGIN + HEADER - 8, _TASK_SIZE)
        page.picture(sheet, pictures[sheet.template])
        footer = f"Student {number} of {len(sheets)} in key.csv. Sheet code {assignment.code}."
        page.line(footer, page.height - MARGIN + 10, _TASK_SIZE)
        page.finish(bookmark=sheet.student)
    if writer.unprintable:
        letters = (x for text in writer.unprintable for x in text if not x.isascii())
        scripts = dict.fromkeys(unicodedata.name(x, "?").split()[0].title() for x in letters)
        fonts = ", ".join(f"Noto Sans {_FONT_NAMES.get(x, x)}" for x in scripts)
        warnings.warn(
            f"This machine has no font for {', '.join(writer.unprintable[:5])}, so sheets.pdf has "
            f"boxes there. Install one, such as {fonts} (`apt install fonts-noto-core "
            "fonts-noto-cjk`), and save again. The foot of each page gives the student's place in "
            "key.csv, and the web pages are not affected.",
            stacklevel=3,
        )
    writer.pdf.add_metadata({"/Title": assignment.heading})
    whole = io.BytesIO()
    writer.pdf.write(whole)
    return whole.getvalue()


class _Writer:
    """The PDF, with the forms that its pages share."""

    def __init__(self) -> None:
        self.pdf = PdfWriter()
        self.unprintable: list[str] = []  # the lines that have a letter with no font
        self._lines: dict[str, _Form] = {}

    def form(self, page: PageObject) -> _Form:
        form = page["/Contents"].clone(self.pdf)
        assert isinstance(form, DictionaryObject) and form.indirect_reference
        resources = page.raw_get("/Resources").clone(self.pdf)
        form.update(
            _entries({"/Subtype": "/Form", "/BBox": page.mediabox, "/Resources": resources})
        )
        return _Form(form.indirect_reference, page.mediabox.width, page.mediabox.height)

    def typeset(self, text: str, size: float, bold: bool) -> _Form:
        """Return a line of text as Graphviz sets it."""
        if text not in self._lines:
            look = f'fontname="{FONT}"; fontsize={size}; fontcolor="#1f2933"; bgcolor=none'
            source = f"graph {{ {look}; pad=0; margin=0; label=<{escaped(text, bold)}> }}"
            page = _only_page(*run_graphviz([source], "pdf", Deadline.after(TIMEOUT), quick=True))
            # A letter that no font has is printed as a box around its hexadecimal code.
            if _hex_digits(page.extract_text()) >= _hex_digits(text) + 4:
                self.unprintable.append(text)
            self._lines[text] = self.form(page)
        return self._lines[text]


def _only_page(file: bytes) -> PageObject:
    return PdfReader(io.BytesIO(file)).pages[0]


def _hex_digits(text: str) -> int:
    return len(re.findall("[0-9A-F]", text))


class _Page:
    """PDF's drawing operators, with heights counted from the top."""

    def __init__(self, writer: _Writer, width: float, height: float) -> None:
        self._writer, self.width, self.height = writer, width, height
        self._operators = ["0.12 0.16 0.2 rg"]
        self._forms: dict[str, PdfObject] = {}

    def line(self, text: str, baseline: float, size: float, bold: bool = False) -> None:
        """Write a centred line, smaller if it would not fit."""
        is_latin = text.encode("cp1252", "ignore").decode("cp1252") == text
        form = None if is_latin else self._writer.typeset(text, size, bold)
        width = form.width if form else text_width(text, size, bold)
        scale = min(1, (self.width - 2 * MARGIN) / max(width, 1))
        left = (self.width - width * scale) / 2
        if form:
            self._place(form, left, baseline + (form.height / 2 - 0.34 * size) * scale, scale)
        else:
            self._write(text, left, baseline, size * scale, "Bold" if bold else "Plain")

    def picture(self, sheet: Sheet, form: _Form) -> None:
        """Draw the template, and stamp the student's numbers into its gaps."""
        template, givens = sheet.template, sheet.exercise.givens
        (width, height), scale = template.printed_size, template.scale
        left, top = (self.width - width * scale) / 2, MARGIN + HEADER
        self._place(form, left, top + height * scale, scale)
        for given, x, y, size in template.gaps:
            text = number_text(givens[given])
            start = x - text_width(text, size)
            self._write(text, left + start * scale, top + y * scale, size * scale)

    def _place(self, form: _Form, left: float, bottom: float, scale: float) -> None:
        name = f"/Form{len(self._forms)}"
        self._forms[name] = form.reference
        matrix = f"{scale:.5f} 0 0 {scale:.5f} {left:.2f} {self.height - bottom:.2f}"
        self._operators.append(f"q {matrix} cm {name} Do Q")

    def _write(self, text: str, x: float, y: float, size: float, font: str = "Plain") -> None:
        codes = text.replace("−", chr(_MINUS)).encode("cp1252").hex()
        at = f"{x:.2f} {self.height - y:.2f}"
        self._operators.append(f"BT /{font} {size:.2f} Tf {at} Td <{codes}> Tj ET")

    def finish(self, bookmark: str) -> None:
        """Add the page to the PDF."""
        pdf, content = self._writer.pdf, ContentStream(None, None)
        content.set_data("\n".join(self._operators).encode())
        page = pdf.add_blank_page(self.width, self.height)
        page.replace_contents(content)
        page.update(_entries({"/Resources": {"/Font": _FONTS, "/XObject": self._forms}}))
        pdf.add_outline_item(title=bookmark, page_number=page)


def _entries(plain: dict[str, object]) -> DictionaryObject:
    return DictionaryObject({NameObject(key): _object(x) for key, x in plain.items()})


def _object(plain: object) -> PdfObject:
    """Return a dict, a list, a name or a whole number as one of PDF's own objects."""
    if isinstance(plain, PdfObject):
        return plain
    if isinstance(plain, dict):
        return _entries(plain)
    if isinstance(plain, list):
        return ArrayObject(map(_object, plain))
    return NameObject(plain) if isinstance(plain, str) else NumberObject(plain)


_ENCODING = {"/BaseEncoding": "/WinAnsiEncoding", "/Differences": [_MINUS, "/minus"]}
_FONTS = _entries(
    {
        name: {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": font, "/Encoding": _ENCODING}
        for name, font in (("/Plain", "/Helvetica"), ("/Bold", "/Helvetica-Bold"))
    }
)
