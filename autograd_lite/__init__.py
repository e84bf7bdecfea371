"""Scalar reverse-mode autodiff that shows its work.

>>> x = Value(1, label="x")
>>> h = (x**2 * x.sin()).named("h")
>>> h.backward()
>>> round(x.grad, 4)
2.2232
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .core.backward import UndefinedGradient as UndefinedGradient
from .core.functions import (
    dot as dot,
    leaky_relu as leaky_relu,
    logsumexp as logsumexp,
    total as total,
    where as where,
)
from .core.labels import find as find, label_from as label_from
from .core.operation import PUBLIC, primitive as primitive
from .core.value import Value as Value

__version__ = "0.1.0"

# These load on first use, which keeps `import autograd_lite` quick.
_HOME = {
    "grad": ".transforms.derivatives",
    "value_and_grad": ".transforms.derivatives",
    "jacobian": ".transforms.derivatives",
    "hessian": ".transforms.derivatives",
    "gradcheck": ".transforms.checking",
    "jit": ".compiler.jit",
    "vmap": ".compiler.vmap",
    "paths": ".chain.paths",
    "count_paths": ".chain.paths",
    "draw": ".views.drawing",
    "explain": ".views.explanation",
    "Stepper": ".views.stepper",
    "group": ".core.groups",
    "array": ".arrays",
    "table": ".views.trace_table",
    "Player": ".views.player",
    "Homework": ".homework.homework",
    "check_answers": ".homework.answers",
}

if TYPE_CHECKING:  # the same names, spelled out for editors and type checkers
    from . import nn as nn
    from .chain.paths import count_paths as count_paths, paths as paths
    from .compiler.jit import jit as jit
    from .compiler.vmap import vmap as vmap
    from .core.groups import group as group
    from .core.rules import (
        acos as acos,
        asin as asin,
        atan as atan,
        atan2 as atan2,
        cos as cos,
        cosh as cosh,
        erf as erf,
        exp as exp,
        expm1 as expm1,
        log as log,
        log1p as log1p,
        maximum as maximum,
        minimum as minimum,
        relu as relu,
        sigmoid as sigmoid,
        sin as sin,
        sinh as sinh,
        softplus as softplus,
        sqrt as sqrt,
        tan as tan,
        tanh as tanh,
        threshold as threshold,
    )
    from .homework.answers import check_answers as check_answers
    from .transforms.checking import gradcheck as gradcheck
    from .transforms.derivatives import (
        grad as grad,
        hessian as hessian,
        jacobian as jacobian,
        value_and_grad as value_and_grad,
    )
    from .views.drawing import draw as draw
    from .views.explanation import explain as explain
    from .views.stepper import Stepper as Stepper
else:
    globals().update(PUBLIC)  # exp, log, sin, ...: an entry in core/rules.py is all that one needs
    __all__ = ["UndefinedGradient", "Value", "find", "label_from", "primitive", "where"]
    __all__ += ["dot", "leaky_relu", "logsumexp", "total", "nn", *PUBLIC]
    __all__ += [
        name
        for name in _HOME
        if name not in ("jit", "vmap", "array", "table", "Player", "Homework")
    ]  # they need an extra

    def __getattr__(name: str) -> object:
        if name == "nn":
            return import_module(".nn", __name__)
        if name not in _HOME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOME[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "jit", "vmap"]
