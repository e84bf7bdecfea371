"""Scalar reverse-mode autodiff that shows its work.

>>> x = Value(1, label="x")
>>> h = (x**2 * x.sin()).named("h")
>>> h.backward()
>>> round(x.grad, 4)
2.2232
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .core.operations.operation import PUBLIC
from .core.operations.primitive import primitive as primitive
from .core.operations.protocols import clip as clip, leaky_relu as leaky_relu
from .core.support.errors import UndefinedGradient as UndefinedGradient
from .core.support.labels import find as find, label_from as label_from
from .core.value import Value as Value
from .functions import (
    dot as dot,
    group as group,
    logsumexp as logsumexp,
    take as take,
    total as total,
    where as where,
)

__version__ = "0.2.0"

# These load on first use, which keeps `import autograd_lite` quick.
_HOMES = {
    ".arrays": "array",
    ".source.record": "record",
    ".views.text.listing": "listing",
    ".transforms.derivatives": "grad value_and_grad jacobian hessian jvp vjp",
    ".transforms.gradcheck": "gradcheck",
    ".transforms.loops": "scan",
    ".compiler.vsum": "vsum",
    ".compiler.jit": "jit",
    ".compiler.vmap": "vmap",
    ".chain.graph.paths": "paths count_paths",
    ".views.pictures.drawing": "draw",
    ".views.text.explanation": "explain",
    ".views.player.stepper": "Stepper",
    ".views.text.trace_table": "table",
    ".views.player.player": "Player",
    ".homework.checking": "check_answers",
    ".homework.homework": "Homework",
}
_HOME = {name: module for module, names in _HOMES.items() for name in names.split()}
_NEED_AN_EXTRA = ("array", "jit", "vmap")

if TYPE_CHECKING:  # the same names, spelled out for editors and type checkers
    from . import nn as nn, stats as stats
    from .arrays import array as array
    from .chain.graph.paths import count_paths as count_paths, paths as paths
    from .compiler.jit import jit as jit
    from .compiler.vmap import vmap as vmap
    from .compiler.vsum import vsum as vsum
    from .core.operations.operation import Operation
    from .homework.checking import check_answers as check_answers
    from .homework.homework import Homework as Homework
    from .source.record import record as record
    from .transforms.derivatives import (
        grad as grad,
        hessian as hessian,
        jacobian as jacobian,
        jvp as jvp,
        value_and_grad as value_and_grad,
        vjp as vjp,
    )
    from .transforms.gradcheck import gradcheck as gradcheck
    from .transforms.loops import scan as scan
    from .views.pictures.drawing import draw as draw
    from .views.player.player import Player as Player
    from .views.player.stepper import Stepper as Stepper
    from .views.text.explanation import explain as explain
    from .views.text.listing import listing as listing
    from .views.text.trace_table import table as table

    def __getattr__(name: str) -> Operation: ...  # exp, log, sin and the rest of the table

else:
    globals().update(PUBLIC, clip=clip)
    __all__ = ["UndefinedGradient", "Value", "find", "label_from", "primitive", "where"]
    __all__ += ["dot", "group", "leaky_relu", "logsumexp", "take", "total", "nn", "stats", *PUBLIC]
    __all__ += [name for name in _HOME if name not in _NEED_AN_EXTRA]

    def __getattr__(name: str) -> object:
        if name in ("nn", "stats"):
            return import_module(f".{name}", __name__)
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOME[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *_NEED_AN_EXTRA]
