"""The colours of a drawing."""

from typing import NamedTuple


class Theme(NamedTuple):
    """A colour for each role. A web page has the same names as CSS variables."""

    background: str
    text: str
    muted: str  # captions, and whatever carries no gradient
    gradient: str
    edge: str
    faint_edge: str
    label_border: str
    highlight: str
    highlight_fill: str
    undefined: str
    # Each kind of box has a border and a heading.
    input_border: str
    parameter_border: str
    parameter_fill: str
    step_fill: str
    root_border: str
    root_fill: str
    # Heat maps, and the weights of the classic diagram.
    positive: str
    negative: str
    stripe: str  # sets a table's matrices apart


THEMES = {
    "light": Theme(
        background="#ffffff",
        text="#1f2933",
        muted="#6b7480",
        gradient="#a84300",
        edge="#52606d",
        faint_edge="#9aa5b1",
        label_border="#cbd2d9",
        highlight="#7b2fbe",
        highlight_fill="#f3e8ff",
        undefined="#d0021b",
        input_border="#7b8794",
        parameter_border="#0072b2",
        parameter_fill="#dceefa",
        step_fill="#eef1f4",
        root_border="#b87800",
        root_fill="#fdebc4",
        positive="#0a6fb8",
        negative="#c8372d",
        stripe="#f6f8fa",
    ),
    "dark": Theme(
        background="#14181d",
        text="#e6eaee",
        muted="#98a2ad",
        gradient="#ffab70",
        edge="#aab4bf",
        faint_edge="#5c6773",
        label_border="#46505b",
        highlight="#cf9bff",
        highlight_fill="#33204a",
        undefined="#ff6b7a",
        input_border="#8591a0",
        parameter_border="#56b4e9",
        parameter_fill="#173a52",
        step_fill="#2a313a",
        root_border="#e6a935",
        root_fill="#4a3812",
        positive="#4aa8f0",
        negative="#ff7a6b",
        stripe="#1c2229",
    ),
}


def theme_named(name: str) -> Theme:
    if name not in THEMES:
        raise ValueError(f"theme must be 'light' or 'dark', not {name!r}.")
    return THEMES[name]
