"""Matplotlib pictures: the loss curve, a fitted curve, a decision boundary."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..core.support.extras import missing_extra
from ..data.rows import is_row, numbers_in
from ..data.tables import Array, named
from ..nn.module import Model
from . import prediction
from .examples import checked_examples

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID = 80  # points along each side of a decision boundary


def _axes(ax: Axes | None) -> Axes:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise missing_extra("Plotting", "plot") from error
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def plot_loss(losses: Sequence[float], validation: Sequence[float], ax: Axes | None = None) -> Axes:
    ax = _axes(ax)
    epochs, marker = range(1, len(losses) + 1), "." if len(losses) < 30 else ""
    ax.plot(epochs, losses, marker=marker, label="training")
    if validation:
        ax.plot(epochs, validation, marker=marker, label="validation")
        ax.legend()
    wide = bool(losses) and 0 < min(losses) < max(losses) / 30
    ax.set(xlabel="epoch", ylabel="mean loss", yscale="log" if wide else "linear")
    return ax


def plot(model: Model, X: object, y: object, ax: Axes | None = None) -> Axes:
    """Plot the data with the fitted curve (one input) or the decision boundary (two inputs)."""
    rows, targets, columns, _ = checked_examples(model, X, y, None)
    width = len(numbers_in(rows[0], "nn.plot"))
    if width > 2:
        raise ValueError(f"nn.plot shows models of one or two inputs, and X has {width}.")
    ax = _axes(ax)
    import numpy

    points = numpy.array([numbers_in(row, "nn.plot") for row in rows], dtype=float)
    targets = numpy.array(targets, dtype=float)

    def predict(grid: Array) -> Array:
        """Pass the grid's points to the model in the form of the user's own examples."""
        given = grid if is_row(rows[0]) else grid[:, 0]
        given = named(given, columns) if columns else given
        outputs: Array = prediction.predict(model, given.tolist() if type(rows) is list else given)
        return outputs.reshape(len(grid), -1)

    if width == 1:
        line = numpy.linspace(points.min(), points.max(), 300)
        ax.plot(points[:, 0], targets, "o", color="#52606d", markersize=3, label="data")
        ax.plot(line, predict(line[:, None]), linewidth=2, label="model")
        ax.set(xlabel="x", ylabel="y")
        ax.legend()
    else:
        _plot_plane(ax, points, targets, predict)
    for axis, name in zip((ax.xaxis, ax.yaxis), columns or (), strict=False):
        if isinstance(name, str):
            axis.set_label_text(name, parse_math=False)
    return ax


def _plot_plane(ax: Axes, points: Array, targets: Array, predict: Callable[[Array], Array]) -> None:
    import numpy

    margin = 0.1 * numpy.ptp(points, axis=0) + 1e-9
    sides = numpy.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T
    x1, x2 = numpy.meshgrid(*sides)
    scores = predict(numpy.column_stack([x1.ravel(), x2.ravel()])).reshape(GRID, GRID, -1)
    targets = targets.argmax(axis=1) if targets.ndim > 1 else targets
    classes = numpy.unique(targets)
    if scores.shape[2] == 1 and len(classes) > 2:  # regression: show the surface
        surface = ax.contourf(x1, x2, scores[..., 0], levels=20, alpha=0.6)
        low, high = surface.get_clim()
        ax.scatter(points[:, 0], points[:, 1], c=targets, vmin=low, vmax=high, edgecolors="white")
        ax.figure.colorbar(surface, label="y")
    else:
        if scores.shape[2] == 1:
            # A probability parts the classes at ½ and a logit at 0: take whichever fits the data.
            sample = slice(None, None, len(points) // 500 + 1)
            outputs, upper = predict(points[sample])[:, 0], targets[sample] == classes[-1]
            cuts = (0.5, 0.0) if scores.min() >= 0 else (0.0, 0.5)
            cut = max(cuts, key=lambda cut: ((outputs > cut) == upper).sum())
            scores = numpy.concatenate([cut - scores, scores - cut], axis=2)
        else:
            classes = numpy.arange(scores.shape[2])
        for k, label in enumerate(classes):
            lead = scores[..., k] - numpy.delete(scores, k, axis=2).max(axis=2)
            if lead.max() > 0:
                ax.contourf(x1, x2, lead, levels=[0, numpy.inf], colors=f"C{k}", alpha=0.2)
            own = points[targets == label]
            ax.scatter(*own.T, color=f"C{k}", edgecolors="white", label=f"y = {label:g}")
        ax.legend()
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
