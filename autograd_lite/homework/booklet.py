"""All the sheets of a class as one PDF, with an A4 page for each.

Graphviz prints each template once. A page refers to that, and stamps its own numbers on top in
Helvetica, which every PDF reader has. Graphviz also sets any line with letters that Helvetica
lacks, since it finds a font for them and embeds it.
"""

import io
import re
import warnings
from collections.abc import Sequence

from pypdf import PageObject, PdfReader, PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, IndirectObject, NameObject, read_object

from ..chain.formulas.rounding import number_text
from ..views.pictures.export import escaped, printed
from ..views.pictures.measure import text_width
from ..views.pictures.paint import FONT
from ..views.pictures.run_graphviz import TIMEOUT, Deadline, run_graphviz
from .sheet import Assignment, Sheet
from .template import HEADER, MARGIN

_HEADING_SIZE, _TASK_SIZE = 14, 9  # points
_MINUS = 127  # a code that the Windows encoding leaves free
_ENCODING = f"<< /BaseEncoding /WinAnsiEncoding /Differences [{_MINUS} /minus] >>"
_FONTS = " ".join(
    f"/{font} << /Type /Font /Subtype /Type1 /BaseFont /{font} /Encoding {_ENCODING} >>"
    for font in ("Helvetica", "Helvetica-Bold")
)


def booklet(assignment: Assignment, sheets: Sequence[Sheet]) -> bytes:
    """Return the PDF. Warn if this machine has no font for some name."""
    writer = _Writer()
    templates = list(dict.fromkeys(sheet.template for sheet in sheets))
    files = printed([template.painter for template in templates], "pdf", TIMEOUT)
    pictures = dict(zip(templates, map(writer.imported, map(_only_page, files)), strict=True))
    for number, sheet in enumerate(sheets, 1):
        writer.width, writer.height = sheet.template.paper
        writer.line(assignment.heading, MARGIN + 10, _HEADING_SIZE, bold=True)
        writer.line(sheet.student, MARGIN + 30, _HEADING_SIZE, bold=True)
        writer.line(assignment.task, MARGIN + HEADER - 21, _TASK_SIZE)
        writer.line(sheet.definitions, MARGIN + HEADER - 8, _TASK_SIZE)
        writer.picture(sheet, pictures[sheet.template])
        footer = f"Student {number} of {len(sheets)} in key.csv. Sheet code {assignment.code}."
        writer.line(footer, writer.height - MARGIN + 10, _TASK_SIZE)
        writer.end_page(bookmark=sheet.student)
    if writer.unprintable:
        warnings.warn(
            f"This machine has no font for {', '.join(writer.unprintable[:5])}, so sheets.pdf has "
            "boxes there. Install Noto Sans for that script (`apt install fonts-noto-core "
            "fonts-noto-cjk`), and save again. The foot of each page gives the student's place in "
            "key.csv, and the web pages are not affected.",
            stacklevel=3,
        )
    writer.pdf.add_metadata({"/Title": assignment.heading})
    whole = io.BytesIO()
    writer.pdf.write(whole)
    return whole.getvalue()


class _Writer:
    """Writes the PDF a page at a time, in its drawing operators. Heights count from the top."""

    def __init__(self) -> None:
        self.pdf, self.width, self.height = PdfWriter(), 0.0, 0.0
        self.unprintable: list[str] = []  # the lines that have a letter with no font
        self._lines: dict[str, tuple[int, float, float]] = {}  # their forms and sizes
        self._operators: list[str] = []  # of this page
        self._forms: set[int] = set()

    def imported(self, page: PageObject) -> int:
        """Copy a page as a form that other pages can draw, and return the form's number."""
        form = page["/Contents"].clone(self.pdf)
        assert isinstance(form, DictionaryObject) and form.indirect_reference
        form[NameObject("/Subtype")], form[NameObject("/BBox")] = NameObject("/Form"), page.mediabox
        form[NameObject("/Resources")] = page.raw_get("/Resources").clone(self.pdf)
        return form.indirect_reference.idnum

    def line(self, text: str, baseline: float, size: float, bold: bool = False) -> None:
        """Write a centred line, smaller if it would not fit."""
        form, width, height = 0, text_width(text, size, bold), 0.0
        if text.encode("cp1252", "ignore").decode("cp1252") != text:
            form, width, height = self._lines.get(text) or self._typeset(text, size, bold)
        scale = min(1, (self.width - 2 * MARGIN) / max(width, 1))
        left = (self.width - width * scale) / 2
        if form:
            self._place(form, left, baseline + (height / 2 - 0.34 * size) * scale, scale)
        else:
            self._write(text, left, baseline, size * scale, bold)

    def _typeset(self, text: str, size: float, bold: bool) -> tuple[int, float, float]:
        look = f'fontname="{FONT}"; fontsize={size}; fontcolor="#1f2933"; bgcolor=none'
        source = f"graph {{ {look}; pad=0; margin=0; label=<{escaped(text, bold)}> }}"
        page = _only_page(*run_graphviz([source], "pdf", Deadline.after(TIMEOUT), quick=True))
        # A letter that no font has is printed as a box around its hexadecimal code.
        before, after = (len(re.findall("[0-9A-F]", x)) for x in (text, page.extract_text()))
        if after >= before + 4:
            self.unprintable.append(text)
        self._lines[text] = self.imported(page), page.mediabox.width, page.mediabox.height
        return self._lines[text]

    def picture(self, sheet: Sheet, form: int) -> None:
        """Draw the template, and stamp the student's numbers into its gaps."""
        template, givens = sheet.template, sheet.exercise.givens
        (width, height), scale = template.size, template.scale
        left, top = (self.width - width * scale) / 2, MARGIN + HEADER
        self._place(form, left, top + height * scale, scale)
        for given, x, y, size in template.gaps:
            text = number_text(givens[given])
            start = x - text_width(text, size)
            self._write(text, left + start * scale, top + y * scale, size * scale)

    def _place(self, form: int, left: float, bottom: float, scale: float) -> None:
        self._forms.add(form)
        matrix = f"{scale:.5f} 0 0 {scale:.5f} {left:.2f} {self.height - bottom:.2f}"
        self._operators.append(f"q {matrix} cm /Form{form} Do Q")

    def _write(self, text: str, x: float, y: float, size: float, bold: bool = False) -> None:
        codes = text.replace("−", chr(_MINUS)).encode("cp1252").hex()
        font, at = f"/Helvetica{'-Bold' * bold} {size:.2f}", f"{x:.2f} {self.height - y:.2f}"
        self._operators.append(f"0.12 0.16 0.2 rg BT {font} Tf {at} Td <{codes}> Tj ET")

    def end_page(self, bookmark: str) -> None:
        page, content = self.pdf.add_blank_page(self.width, self.height), ContentStream(None, None)
        content.set_data("\n".join(self._operators).encode())
        page.replace_contents(content)
        resources = read_object(io.BytesIO(f"<< /Font << {_FONTS} >> >>".encode()), None)
        assert isinstance(resources, DictionaryObject)
        forms = {
            NameObject(f"/Form{n}"): IndirectObject(n, 0, self.pdf) for n in sorted(self._forms)
        }
        resources[NameObject("/XObject")] = DictionaryObject(forms)
        page[NameObject("/Resources")] = resources
        self.pdf.add_outline_item(title=bookmark, page_number=page)
        self._operators, self._forms = [], set()


def _only_page(file: bytes) -> PageObject:
    return PdfReader(io.BytesIO(file)).pages[0]
