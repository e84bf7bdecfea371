"""Neural networks on `Value`s: modules, layers, losses and optimisers.

`fit`, `predict`, model files and pictures live in `training`, which loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .layers import MLP, Layer, Neuron
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge,
    softmax,
    squared_error,
)
from .module import Module
from .optimizers import SGD, Adam

_IN_TRAINING = {
    "draw": "diagram",
    "fit": "fit",
    "load": "storage",
    "plot": "plots",
    "predict": "prediction",
    "preview_step": "reports",
    "save": "storage",
}
__all__ = ["MLP", "SGD", "Adam", "Layer", "Module", "Neuron", "binary_cross_entropy"]
__all__ += ["binary_cross_entropy_with_logits", "cross_entropy", "hinge", "softmax"]
__all__ += ["draw", "fit", "load", "plot", "predict", "preview_step", "save", "squared_error"]

if TYPE_CHECKING:  # for editors and type checkers
    from ..training.diagram import draw
    from ..training.fit import fit
    from ..training.plots import plot
    from ..training.prediction import predict
    from ..training.reports import preview_step
    from ..training.storage import load, save
else:

    def __getattr__(name: str) -> object:
        if name not in _IN_TRAINING:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"..training.{_IN_TRAINING[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
