"""Model files: versioned JSON with exact floats. docs/reference/nn.md describes the format."""

import json
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ..core.support.errors import located
from ..core.value import Value
from ..data.contents import Contents, path_text
from ..nn.layers import ACTIVATIONS, MLP, Layer, Neuron, activation_name, layers_of
from ..nn.module import Module, assign, by_path, derived
from ..views.files import PathLike, write_whole

FORMAT = "autograd_lite.model"
VERSION = 2
AS_SAVED = "Build the model as it was when it was saved."


class _Saved(NamedTuple):
    """What a file holds. The keys of each table are attribute paths."""

    version: int
    architecture: Any
    parameters: dict[str, float]
    constants: dict[str, float]
    activations: dict[str, str]
    columns: dict[str, list[str | int]]


def save(model: Module, path: PathLike) -> None:
    """Write a model's parameters and, for a built-in model, its architecture."""
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes an nn.Module first, not {type(model).__name__}.")
    params, architecture = by_path(model), _architecture(model)
    for name, p in params.items():
        if not math.isfinite(p.data):
            raise ValueError(f"The model was not saved, because {name} is {p.data}.")
    optional = {
        "constants": {n: c.data for n, c in _constants(model).items() if math.isfinite(c.data)},
        "activations": {} if architecture else _activations(model),
        "columns": {n: m.fitted_columns for n, m in _modules(model).items() if m.fitted_columns},
    }
    content = {
        "format": FORMAT,
        "version": VERSION,
        "architecture": architecture,
        **{field: table for field, table in optional.items() if table},
        "parameters": {name: p.data for name, p in params.items()},
    }
    write_whole(path, (json.dumps(content, indent=1) + "\n").encode())


def load(path: PathLike, into: Module | None = None) -> Any:
    """Read a model. A module of your own needs an instance to load `into`, which is returned."""
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into= takes an instance of an nn.Module, not {into!r}.")
    content = Path(path).read_bytes()
    with located(f"Cannot load {path}"):
        saved = _parse(content)
        if into is None:
            into = _build(saved.architecture, len(saved.parameters))
        else:
            _compare_structure(saved, into)
        numbers, modules = _numbers_for(into, saved), _modules(into)
        if unknown := saved.columns.keys() - modules.keys():
            raise ValueError(f"it names the columns of {min(unknown)}, which the model lacks.")
    assign(list(numbers), list(numbers.values()))
    for name, module in modules.items():
        if name in saved.columns or module.fitted_columns:
            vars(module)["fitted_columns"] = tuple(saved.columns.get(name, ())) or None
    return into


def _modules(model: Module) -> dict[str, Module]:
    return {path_text(path): module for path, module in Contents(model).owners}


def _activations(model: Module) -> dict[str, str]:
    modules = _modules(model).items()
    return {path: activation_name(m) for path, m in modules if isinstance(m, Neuron)}


def _constants(model: Module) -> dict[str, Value]:
    """Return the nodes that are neither parameters nor computed from them, as in a frozen layer."""
    params, contents = set(model.parameters()), Contents(model)
    others = [node for node in contents.nodes() if node not in params]
    kept = set(others).difference(derived(others, params))
    return {path: n for n, path in contents.paths().items() if n in kept} if kept else {}


def _compare_structure(saved: _Saved, model: Module) -> None:
    own, activations = _architecture(model), saved.activations
    if saved.architecture:
        built = _build(saved.architecture, len(saved.parameters))
        if own and own != saved.architecture:
            raise ValueError(
                f"it holds {built}, which differs from {model}. Leave out into= to get the saved "
                "model."
            )
        activations = _activations(built)
    elif own and saved.version == 1:  # which does not name the user's own activations
        raise ValueError(f"it holds a model with code of your own, unlike {model}. {AS_SAVED}")
    for path, name in _activations(model).items():
        if activations.get(path, name) != name:
            raise ValueError(
                f"the activation of {path or 'its neuron'} is {activations[path]}, which differs "
                f"from the model's {name}. {AS_SAVED}"
            )


def _numbers_for(model: Module, saved: _Saved) -> dict[Value, float]:
    """Pair the model's nodes with the file's numbers. Both must have the same parameters."""
    params = by_path(model, narrow=saved.version == 1)
    if saved.version == 1:  # what that version did not find, it did not save
        found = set(Contents(model, narrow=True).nodes())
        params = {n: p for n, p in params.items() if p in found or n in saved.parameters}
    places, numbers = _constants(model) | params, saved.constants | saved.parameters
    if odd := (params.keys() - numbers.keys()) | (saved.parameters.keys() - places.keys()):
        name = min(odd)
        raise ValueError(
            f"it has {len(saved.parameters)} parameters and the model has {len(params)}, and "
            f"{name} is only in the {'model' if name in params else 'file'}. {AS_SAVED}"
        )
    if not numbers and model.parameters():
        raise ValueError("it holds no parameters, since nn.save found none. Train and save again.")
    return {node: float(numbers[name]) for name, node in places.items() if name in numbers}


def _architecture(model: Module) -> dict[str, Any] | None:
    """Describe how to build the model again, or return None if that takes the user's own code."""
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


def _parameter_count(architecture: object) -> int | None:
    """Return how many parameters an architecture has, or None if it is malformed."""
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


def _parse(content: bytes) -> _Saved:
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
    if type(version) is not int or version < 1 or not isinstance(document.get("parameters"), dict):
        raise ValueError(
            "it is damaged: it needs a whole-number version and a table of parameters."
        )
    tables = {field: document.get(field, {}) for field in _ENTRIES}
    for field, (is_good, wanted) in _ENTRIES.items():
        if not isinstance(tables[field], dict):
            raise ValueError(f"it is damaged: its {field} must be a table.")
        for name, entry in tables[field].items():
            if not is_good(entry):
                raise ValueError(f"it is damaged: {name or field} is {entry!r}, not {wanted}.")
    return _Saved(version, document.get("architecture"), **tables)


def _is_finite(entry: object) -> bool:
    return (type(entry) is float or type(entry) is int) and abs(entry) <= sys.float_info.max


def _is_names(entry: object) -> bool:
    return type(entry) is list and all(type(name) in (str, int) for name in entry)


_ENTRIES = {
    "parameters": (_is_finite, "a finite number"),
    "constants": (_is_finite, "a finite number"),
    "activations": (lambda entry: type(entry) is str, "the name of an activation"),
    "columns": (_is_names, "a list of names"),
}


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
