"""`fit`: minimise the mean loss over rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from ..chain.formulas.notation import number_text
from ..chain.graph.paths import counted
from ..compiler.progress import compiling, is_watched
from ..core.support.errors import located
from ..core.support.extras import has_compiler, require_compiler
from ..core.value import Value
from ..data.columns import are_positions
from ..data.contents import Contents
from ..data.tables import Names
from ..nn.layers import generator_for, layers_of, whole_number
from ..nn.losses import Loss
from ..nn.module import Model, Module, derived
from ..nn.optimizers import Optimizer, are_same
from .examples import Examples, checked_examples
from .plots import plot_loss
from .run import EagerEngine, Run

# Rough costs in microseconds: of starting the compiler, and of compiling for each parameter.
STARTING, COMPILING = 300_000, 30
REPEATS = 100  # a model that is fitted again is taken to be in a loop of so many calls
_eager_cost: WeakKeyDictionary[Model, float] = WeakKeyDictionary()  # of its fits so far


@dataclass(repr=False)
class History:
    """Each epoch's mean loss, on the training rows and on any others, and which engine ran."""

    loss: list[float]
    compiled: bool
    validation_loss: list[float] = field(default_factory=list)

    def plot(self, ax: Any = None) -> Any:
        """The loss curve, as Matplotlib axes."""
        return plot_loss(self.loss, self.validation_loss, ax)

    def __repr__(self) -> str:
        engine = "compiled" if self.compiled else "eager"
        losses = f"loss {_ends(self.loss) or 'unknown'}"
        if self.validation_loss:
            losses += f", validation {_ends(self.validation_loss)}"
        return f"<History of {counted(len(self.loss), 'epoch')}, {engine}: {losses}>"


def _ends(losses: list[float]) -> str:
    return " → ".join(map(number_text, losses[:1] + losses[1:][-1:]))


def fit(
    model: Model,
    X: object,
    y: object,
    loss: Loss,
    optimizer: Any,
    *,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    progress: bool | None = None,
    compiled: bool | None = None,
    validation: tuple[Any, Any] | None = None,
    callback: Callable[[History], Any] | None = None,
) -> History:
    """Train `model` on the rows of X and their targets y.

    batch_size   rows for each step; None means all of them
    seed         fixes the shuffling; None follows `random.seed`
    progress     None shows a bar on long runs, in a terminal or a notebook
    compiled     None compiles when every part is built in and the job is worth it
    validation   (X, y) of other rows, whose mean loss is taken after each epoch
    callback     gets the history after each epoch; a true result stops the training
    """
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.squared_error, not {loss!r}.")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of the history, not {callback!r}.")
    params = _trained(model, optimizer)
    data = checked_examples(model, X, y, loss)
    held_out = None if validation is None else _checked_validation(model, validation, loss, data)
    epochs, size = whole_number(epochs, "epochs", 0), len(data.rows)
    if batch_size is not None:
        size = min(size, whole_number(batch_size, "batch_size"))
    mixed = generator_for(seed).getrandbits(62) if shuffle and size < len(data.rows) else None
    run = Run(model, data.rows, data.targets, loss, optimizer, params, epochs, size, mixed)

    is_shown = is_watched() if progress is None else progress
    quietly = nullcontext() if is_shown else compiling(silently=True)
    with _keeping_columns(run, data.columns), quietly:
        engine = _engine(run, compiled)
        history = History([], not isinstance(engine, EagerEngine))
        # With nothing to do between epochs, one call of compiled code may take many.
        stride = run.steps_per_epoch if held_out or callback else max(1, run.steps)
        with _progress_bar(run, progress) as report:
            for until in range(stride, run.steps + 1, stride):
                _train(run, engine, until, report)
                history.loss += [x / len(data.rows) for x in run.totals[len(history.loss) :]]
                if held_out:
                    with located("Validation"):
                        total = engine.total_loss(held_out.rows, held_out.targets)
                    history.validation_loss.append(total / len(held_out.rows))
                if callback and callback(history):
                    break
                if callback and _follow_optimizer(run):
                    engine = _engine(run, history.compiled)
    return history


def _follow_optimizer(run: Run) -> bool:
    """Return whether a callback has frozen or thawed parameters, and if so, train the new ones."""
    if isinstance(run.optimizer, Optimizer):
        run.optimizer.follow_params()
    params = list(getattr(run.optimizer, "params", run.params))
    if are_same(params, run.params):
        return False
    run.params = _trained(run.model, run.optimizer)
    return True


def _train(run: Run, engine: Any, until: int, report: Callable[[], None]) -> None:
    try:
        while run.done < until:
            engine.advance(until)
            report()
    finally:
        engine.catch_up()
        for parameter in run.params:
            parameter.grad = 0.0


def _checked_validation(model: Model, validation: Any, loss: Loss, training: Examples) -> Examples:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation takes other rows and their targets, as a pair: (X, y).")
    with located("Validation"):
        return checked_examples(model, validation[0], validation[1], loss, like=training)


@contextmanager
def _keeping_columns(run: Run, columns: Names | None) -> Iterator[None]:
    """Give the model the names of its columns, unless it fails before it has learnt anything."""
    model = run.model
    before = model.fitted_columns if isinstance(model, Module) else columns
    if not columns or columns == before or (before and not are_positions(before)):
        yield
        return
    vars(model)["fitted_columns"] = columns  # through vars(), since a dataclass may be frozen
    try:
        yield
    finally:
        if not run.done:
            vars(model)["fitted_columns"] = before


def _engine(run: Run, asked: bool | None) -> Any:
    if not (_is_worth_compiling(run) if asked is None else asked):
        return EagerEngine(run)
    require_compiler()
    from .compiled import Engine

    try:
        return Engine(run)
    except (TypeError, ValueError):  # rows that hold nodes, say
        if asked:
            raise
        return EagerEngine(run)


def _is_worth_compiling(run: Run) -> bool:
    """Decide by sizes alone, so that a run can be repeated. Once it has paid, it always does."""
    if not (run.is_built_in and run.epochs):
        return False
    cost, before = run.epochs * len(run.rows) * (25 + len(run.params)), _eager_cost.get(run.model)
    expected = cost if before is None else before + REPEATS * cost
    pays = expected > STARTING + COMPILING * len(run.params)
    _eager_cost[run.model] = expected if pays else (before or 0) + cost
    return pays and has_compiler()


def _trained(model: Model, optimizer: Any) -> list[Value]:
    """The parameters that the optimiser moves."""
    if isinstance(optimizer, type) or not hasattr(optimizer, "step"):
        raise TypeError(
            f"Expected an optimiser such as nn.SGD(model.parameters(), lr=0.1), not {optimizer!r}."
        )
    if isinstance(optimizer, Optimizer):
        optimizer.follow_params()
    layers, params = layers_of(model), list(getattr(optimizer, "params", ()))
    size = sum(len(n.w) + (n.b is not None) for layer in layers or () for n in layer)
    if layers and len(params) == size and params[0] is layers[0][0].w[0]:
        return params  # the usual case, with no search through a large model
    own = model.parameters() if isinstance(model, Module) else []
    if not hasattr(optimizer, "params"):
        params = list(own)
    _refuse_computed_parameters(model, {*own, *params})
    if not params or (own and set(own).isdisjoint(params)):
        raise ValueError(
            "The optimiser holds none of this model's parameters, so nothing would be learnt. "
            "Build it from model.parameters()."
        )
    return params


def _refuse_computed_parameters(model: Model, params: set[Value]) -> None:
    """A would-be parameter such as `Value(1) * 0.1` is no leaf, so nothing would train it."""
    contents = Contents(model)
    following = {*params, *derived(contents.nodes(), params)}
    for node in contents.nodes():
        if node.op and node not in following:
            raise ValueError(
                f"{contents.paths()[node]} was computed from other Values, so it is no parameter "
                "and would not be trained. Add .detach() to train it, or keep .data as a constant."
            )


@contextmanager
def _progress_bar(run: Run, progress: bool | None) -> Iterator[Callable[[], None]]:
    if not (is_watched() if progress is None else progress):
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
