"""The colours of a drawing."""

from typing import NamedTuple


class Theme(NamedTuple):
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
        *("#ffffff", "#1f2933", "#6b7480", "#a84300", "#52606d", "#9aa5b1", "#cbd2d9"),
        *("#7b2fbe", "#f3e8ff", "#d0021b"),
        *("#7b8794", "#0072b2", "#dceefa", "#eef1f4", "#b87800", "#fdebc4"),
        *("#0a6fb8", "#c8372d", "#f6f8fa"),
    ),
    "dark": Theme(
        *("#14181d", "#e6eaee", "#98a2ad", "#ffab70", "#aab4bf", "#5c6773", "#46505b"),
        *("#cf9bff", "#33204a", "#ff6b7a"),
        *("#8591a0", "#56b4e9", "#173a52", "#2a313a", "#e6a935", "#4a3812"),
        *("#4aa8f0", "#ff7a6b", "#1c2229"),
    ),
}


def theme_named(name: str) -> Theme:
    if name not in THEMES:
        raise ValueError(f"theme must be 'light' or 'dark', not {name!r}.")
    return THEMES[name]
