"""Model files: versioned JSON with exact floats. docs/model-files.md describes the format."""

import json
import math
import sys
from pathlib import Path
from typing import Any

from ..core.errors import located
from ..views.files import PathLike, write_whole
from .layers import ACTIVATIONS, MLP, Layer, layers_of
from .module import Module, assign, by_path

FORMAT = "autograd_lite.model"
VERSION = 1


def save(model: Module, path: PathLike) -> None:
    """Write a model's parameters and, for a built-in model, its architecture."""
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes an nn.Module first, not {type(model).__name__}.")
    numbers = {name: p.data for name, p in by_path(model).items()}
    for name, number in numbers.items():
        if not math.isfinite(number):
            raise ValueError(f"The model was not saved, because {name} is {number}.")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "architecture": _architecture(model),
        "parameters": numbers,
    }
    write_whole(path, (json.dumps(content, indent=1) + "\n").encode())


def load(path: PathLike, into: Module | None = None) -> Any:
    """Read a model. A module of your own needs an instance to load `into`, which is returned."""
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into= takes an instance of an nn.Module, not {into!r}.")
    content = Path(path).read_bytes()
    with located(f"Cannot load {path}"):
        architecture, numbers = _parse(content)
        if into is None:
            into = _build(architecture, len(numbers))
        elif architecture and (own := _architecture(into)) and own != architecture:
            raise ValueError(
                f"it holds {_build(architecture, len(numbers))}, which differs from {into}. "
                "Leave out into= to get the saved model."
            )
        params = by_path(into)
        if params.keys() != numbers.keys():
            name = min(params.keys() ^ numbers.keys())
            raise ValueError(
                f"it has {len(numbers)} parameters and the model has {len(params)}, and {name} is "
                f"only in the {'model' if name in params else 'file'}. Build the model as it was "
                "when it was saved."
            )
    assign(list(params.values()), [float(numbers[name]) for name in params])
    return into


def _architecture(model: Module) -> dict[str, Any] | None:
    """What it takes to build the model again. None if that takes the user's own code."""
    layers = layers_of(model)
    if not layers:
        return None
    described = [
        {"size": len(layer), "activation": layer[0].activation, "bias": layer[0].b is not None}
        for layer in layers
    ]
    architecture = {
        "kind": type(model).__name__,
        "inputs": len(layers[0][0].w),
        "layers": described,
    }
    # Neurons may have been changed by hand: tied weights, an activation of their own.
    uniform = all(n.activation == layer[0].activation for layer in layers for n in layer)
    regular = uniform and _parameter_count(architecture) == len(model.parameters())
    return architecture if regular else None


def _parameter_count(architecture: Any) -> int | None:
    """How many parameters an architecture has, or None if it is malformed."""
    match architecture:
        case {"kind": "MLP", "inputs": int(width), "layers": [_, *_] as layers}:
            pass
        case {"kind": "Layer", "inputs": int(width), "layers": [_] as layers}:
            pass
        case {"kind": "Neuron", "inputs": int(width), "layers": [{"size": 1}] as layers}:
            pass
        case _:
            return None
    count = 0
    for layer in layers:
        match layer:
            case {"size": int(size), "bias": bool(bias), "activation": activation} if (
                size > 0 and width > 0 and activation in (None, *ACTIVATIONS)
            ):
                count, width = count + size * (width + bias), size
            case _:
                return None
    return count


def _parse(content: bytes) -> tuple[Any, dict[str, float]]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"it is not whole JSON ({error}). It was cut short, or nn.save did not write it."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a model file that nn.save wrote.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"it has format version {version}, newer than version {VERSION}, which this release "
            "reads. Upgrade autograd_lite."
        )
    numbers = document.get("parameters")
    if type(version) is not int or version < 1 or not isinstance(numbers, dict):
        raise ValueError(
            "it is damaged: it needs a whole-number version and a table of parameters."
        )
    for name, number in numbers.items():
        if type(number) not in (int, float) or not abs(number) <= sys.float_info.max:
            raise ValueError(f"it is damaged: {name} is {number!r}, not a finite number.")
    return document.get("architecture"), numbers


def _build(architecture: Any, parameters: int) -> Module:
    if architecture is None:
        raise ValueError(
            "it holds the parameters of a model with code of your own. Build that model, and "
            "pass it: nn.load(path, into=model)."
        )
    if (count := _parameter_count(architecture)) is None:
        raise ValueError(
            "it is damaged: its architecture needs a known kind, whole-number inputs, and for each "
            f"layer a size, a bias flag and an activation (null, {', '.join(ACTIVATIONS)})."
        )
    if count != parameters:
        raise ValueError(
            f"it is damaged: its architecture does not fit its {parameters} parameters."
        )
    layers, width = [], architecture["inputs"]
    for number, layer in enumerate(architecture["layers"], 1):
        size = layer["size"]
        layers.append(Layer(width, size, layer["activation"], layer["bias"], 0, number=number))
        width = size
    if architecture["kind"] != "MLP":
        return layers[0] if architecture["kind"] == "Layer" else layers[0].neurons[0]
    model = MLP(1, [1], seed=0)
    model.layers = layers
    return model
