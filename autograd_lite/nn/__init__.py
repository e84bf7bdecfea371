"""Neural networks on `Value`s, from one neuron to a trained MLP.

module, layers        what a model is; `contents` finds its parameters, `copying` replaces them,
                      and `stale` refuses nodes that lag them
losses, optimizers    what training needs; `preview` shows one step of it
inputs, numbering     a layer's inputs, and the numbers in its labels
settings              checking an option
training, prediction  `fit` and `predict`: `data`, `columns` and `named_array` read their input
run, compiled         the steps of `fit`, on each engine; `costs` chooses
storage               model files
diagram, plots        pictures; `wiring` finds the layers for a diagram
"""

from ..training.diagram import draw
from ..training.fit import fit
from ..training.plots import plot
from ..training.prediction import predict
from ..training.preview import preview_step
from ..training.storage import load, save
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

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "Layer",
    "Module",
    "Neuron",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "draw",
    "fit",
    "hinge",
    "load",
    "plot",
    "predict",
    "preview_step",
    "save",
    "softmax",
    "squared_error",
]
