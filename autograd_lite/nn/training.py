"""`fit`: minimise the mean loss over rows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ..chain.notation import number_text
from ..chain.paths import counted
from ..core.extras import has_compiler
from ..core.value import Value
from .data import checked_data
from .layers import layers_of
from .module import Module, refuse_computed_parameters
from .plots import plot_loss
from .run import Run
from .settings import generator_for, whole_number


@dataclass(repr=False)
class History:
    """`.loss` has each epoch's mean loss, and `.compiled` says which engine ran."""

    loss: list[float]
    compiled: bool

    def plot(self, ax: Any = None) -> Any:
        """The loss curve, as Matplotlib axes."""
        return plot_loss(self.loss, ax)

    def __repr__(self) -> str:
        ends = " → ".join(map(number_text, self.loss[:1] + self.loss[1:][-1:]))
        engine = "compiled" if self.compiled else "eager"
        return (
            f"<History of {counted(len(self.loss), 'epoch')}, {engine}: loss {ends or 'unknown'}>"
        )


def fit(
    model: Callable[[Any], Any],
    X: Any,
    y: Any,
    loss: Callable[[Any, Any], Any],
    optimizer: Any,
    *,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    progress: bool | None = None,
    compiled: bool | None = None,
) -> History:
    """Train `model` on the rows of X and their targets y.

    batch_size   rows for each step; None means all of them
    seed         fixes the shuffling; None follows `random.seed`
    progress     None shows a bar on long runs, in a terminal or a notebook
    compiled     None compiles when every part is built in and the job is worth it
    """
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.squared_error, not {loss!r}.")
    params = _trained(model, optimizer)
    rows, targets = checked_data(model, X, y, loss)
    epochs = whole_number(epochs, "epochs", 0)
    size = (
        len(rows) if batch_size is None else min(len(rows), whole_number(batch_size, "batch_size"))
    )
    mixed = generator_for(seed).getrandbits(62) if shuffle and size < len(rows) else None
    run = Run(model, rows, targets, loss, optimizer, params, epochs, size, mixed)

    try:
        with ExitStack() as stack:
            advance = _compiled_steps(run, compiled, stack)
            report = stack.enter_context(_progress_bar(run, progress))
            while run.done < run.steps:
                (advance or run.step)()
                report()
    finally:
        for parameter in params:
            parameter.grad = 0.0
    return History([total / len(rows) for total in run.totals], advance is not None)


def _worth_compiling(run: Run) -> bool:
    # Rough costs in microseconds. Loading the compiler takes a third of a second.
    size = len(run.params)
    eager = run.epochs * len(run.rows) * (25 + size)
    return eager > 300_000 + 30 * size and run.is_built_in and has_compiler()


def _compiled_steps(run: Run, asked: bool | None, stack: ExitStack) -> Callable[[], None] | None:
    """What takes the next steps in machine code, or None to stay eager."""
    if not (_worth_compiling(run) if asked is None else asked):
        return None
    from .. import compiler  # noqa: F401  (without the extra, this says how to get it)
    from .compiled import compiled_steps

    try:
        return stack.enter_context(compiled_steps(run))
    except (TypeError, ValueError):  # rows that hold nodes, say
        if asked:
            raise
        return None


def _trained(model: Any, optimizer: Any) -> list[Value]:
    """The parameters that the optimiser moves."""
    if isinstance(optimizer, type) or not hasattr(optimizer, "step"):
        raise TypeError(
            f"Expected an optimiser such as nn.SGD(model.parameters(), lr=0.1), not {optimizer!r}."
        )
    own = model.parameters() if isinstance(model, Module) else []
    params = list(getattr(optimizer, "params", own))
    if not layers_of(model):
        refuse_computed_parameters(model, {*own, *params})
    if not params or (own and set(own).isdisjoint(params)):
        raise ValueError(
            "The optimiser holds none of this model's parameters, so nothing would be learnt. "
            "Build it from model.parameters()."
        )
    return params


@contextmanager
def _progress_bar(run: Run, progress: bool | None) -> Iterator[Callable[[], None]]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=run.steps, unit="step", delay=0 if progress else 1) as bar:

        def report() -> None:
            if epoch := run.done // run.steps_per_epoch:
                mean = run.totals[epoch - 1] / len(run.rows)
                bar.set_postfix_str(f"epoch {epoch}, loss {mean:.4g}", refresh=False)
            bar.update(run.done - bar.n)

        yield report
