"""Web pages of one file each, put together from the sources in web/, and ways to show them."""

import base64
import html
import json
import re
import tempfile
import webbrowser
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template

from .pictures.themes import THEMES

_IMPORT = re.compile(r'^import \{[^}]*\} from "[^"]*";\n', re.MULTILINE)

# In a frame or an image, `prefers-color-scheme` reports the `color-scheme` of its element.
_FOLLOW_THE_NOTEBOOK = (
    ':is([data-jp-theme-light="true"], .vscode-light) .autograd-lite {color-scheme: light}'
    ':is([data-jp-theme-light="false"], .vscode-dark, html[theme="dark"]) .autograd-lite '
    "{color-scheme: dark}"
)


def source(name: str, package: str = __package__) -> str:
    """The text of a file that ships in a package, such as "web/viewport.js"."""
    return resources.files(package).joinpath(name).read_text(encoding="utf-8")


def page(
    title: str,
    body: str,
    data: object,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    theme: str | None = None,
) -> str:
    """A whole HTML document. With no `theme` it follows the reader's system.

    The scripts are ES modules, each after those that it imports. They are joined into one, after
    web/page.js, so no two may declare the same name. web/page.js exports `data`.
    """
    packed = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Template(source("web/page.html")).substitute(
        title=html.escape(title),
        theme=theme or "",
        style="\n".join([_colors(), source("web/page.css"), *styles]).join(["<style>", "</style>"]),
        body=body,
        data=packed.replace("<", "\\u003c"),  # so that no label can close the script
        script=_IMPORT.sub("", "\n".join([source("web/page.js"), *scripts])),
    )


def inline(svg: str) -> str:
    """An SVG file as an element of a page."""
    return svg[svg.index("<svg") :].replace("\n", "")


def _variables(theme: str) -> str:
    return " ".join(f"--{role}: {color};" for role, color in THEMES[theme]._asdict().items())


def _recoloring() -> str:
    """Rules that give a picture drawn in the light theme the colours of the variables."""
    return "\n".join(
        f':where([{use}="{color}"]) {{ {use}: var(--{role}); }}'
        for role, color in THEMES["light"]._asdict().items()
        for use in ("fill", "stroke")
    )


def _colors() -> str:
    """Return the CSS for both themes. A page always prints in the light one."""
    dark = f"@media screen {{ .dark {{ {_variables('dark')} }} }}"
    return f":root {{ {_variables('light')} }}\n{dark}\n{_recoloring()}"


def show(content: bytes, suffix: str) -> Path:
    """Open a page or a picture in the browser. The file stays, since that may read it late."""
    with tempfile.NamedTemporaryFile(prefix="autograd-lite-", suffix=suffix, delete=False) as file:
        file.write(content)
    path = Path(file.name)
    if not webbrowser.open(path.as_uri()):
        print(f"No browser could be opened from here. The file is {path}")
    return path


# ---- Notebooks


def notebook_image(svg: str, description: str) -> str:
    """A picture that fits its cell, and that a notebook shows even if it is not trusted.

    If it was drawn in the light theme, it follows the notebook's.
    """
    dark = f"svg {{ {_variables('dark')} }}\n{_recoloring()}"
    style = f"<style>@media (prefers-color-scheme: dark) {{ {dark} }}</style>"
    packed = base64.b64encode(inline(svg).replace("</svg>", f"{style}</svg>").encode()).decode()
    return (
        f'<img class="autograd-lite" alt="{html.escape(description)}" style="max-width:100%" '
        f'src="data:image/svg+xml;base64,{packed}"><style>{_FOLLOW_THE_NOTEBOOK}</style>'
    )


def notebook_frame(document: str, title: str, height: int, otherwise: str) -> str:
    """A page in a frame, where its ids and keys disturb nothing else.

    A notebook that is not trusted drops the frame, and then shows the HTML in `otherwise`.
    """
    return (
        f'<iframe class="autograd-lite" title="{html.escape(title)}" sandbox="allow-scripts" '
        f'allow="fullscreen *" style="width:100%;height:{height}px;border:0" '
        f'srcdoc="{html.escape(document)}"></iframe><div>{otherwise}</div>'
        f"<style>iframe.autograd-lite + div {{display: none}}{_FOLLOW_THE_NOTEBOOK}</style>"
    )
