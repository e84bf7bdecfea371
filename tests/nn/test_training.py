import math

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.models import numbers

X = [[0.0, 1.0], [1.0, 0.5], [-1.0, 2.0], [0.5, -1.0], [2.0, 0.0]]
Y = [1.0, 0.0, 1.0, 0.0, 1.0]


def train(fit, X=X, y=Y, loss=nn.squared_error, model=None, lr=0.05, **options):
    model = model or nn.MLP(2, [3, 1], seed=0)
    history = fit(model, X, y, loss, nn.SGD(model.parameters(), lr), **{"epochs": 3, **options})
    return numbers(model), history.loss


def test_fit_is_gradient_descent_on_each_batchs_mean(fit):
    model = nn.Neuron(2, None, seed=0)
    w, rows, losses = np.array(numbers(model)), np.column_stack([X, np.ones(5)]), []
    for _ in range(3):
        losses.append(0)
        for batch in (slice(0, 2), slice(2, 4), slice(4, 5)):
            errors = rows[batch] @ w - Y[batch]
            losses[-1] += errors @ errors / 5
            w -= 0.05 * 2 * errors @ rows[batch] / len(errors)
    found = train(fit, model=model, batch_size=2, shuffle=False)
    assert found == (pytest.approx(w), pytest.approx(losses))


def test_every_form_of_the_same_data_trains_alike(fit):
    frame = pd.DataFrame(X, index=[9, 7, 5, 3, 1]).assign(y=Y)
    expected = train(fit)
    for rows, targets in [
        (np.array(X, dtype=np.float32), np.array(Y, dtype=int)),
        (X, [[y] for y in Y]),
        (np.asfortranarray(X), np.array(Y)[:, None]),
        (frame[[0, 1]], frame["y"]),
        (frame[[0, 1]], frame[["y"]].astype(bool)),
    ]:
        assert train(fit, rows, targets) == expected


def test_shuffling_follows_the_seed_and_meets_each_row_once(fit):
    runs = [train(fit, batch_size=2, seed=seed) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]
    assert train(fit, lr=0, batch_size=2)[1] == pytest.approx(train(fit, lr=0)[1])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": Y[:4]}, "5 rows but y has 4"),
        ({"X": [], "y": []}, "no rows"),
        ({"X": [*X[:3], [1.0], X[4]]}, "Row 3 of X.* 1 number.* 2"),
        ({"X": [*X[:4], [1.0, math.nan]]}, "Row 4 of X.*NaN"),
        ({"X": np.array([*X[:4], [1.0, math.inf]])}, "Row 4 of X.*inf"),
        ({"X": [X[0], [1.0, "2"], *X[2:]]}, "Row 1 of X.*'2' is not a number"),
        (
            {"y": np.array([1, 0, 2, 0, 1]), "loss": nn.binary_cross_entropy_with_logits},
            "Row 2 of y",
        ),
        ({"loss": nn.hinge}, "Row 1 of y.*-1 or 1"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_data_is_named_before_anything_changes(fit, change, words):
    model = nn.MLP(2, [3, 1], seed=0)
    before = numbers(model)
    with pytest.raises((ValueError, TypeError), match=words):
        train(fit, model=model, **{"batch_size": 1, **change})
    assert numbers(model) == before


def test_divergence_says_when_and_keeps_finite_parameters(fit):
    model = nn.Neuron(2, None, seed=0)
    with pytest.raises(FloatingPointError, match=r"diverged in epoch \d+.*smaller lr"):
        train(fit, model=model, lr=50, epochs=1000)
    assert all(map(math.isfinite, numbers(model)))


def test_a_loss_may_hold_a_derivative_of_the_model(fit):
    class Curve(nn.Module):
        def __init__(self):
            self.a = V(0)

        def __call__(self, x):
            return ag.grad(lambda t: self.a * t**2)(x)

    found, _ = train(fit, [1.0, -0.5], [6.0, -3.0], model=Curve(), lr=0.1, epochs=60)
    assert found == pytest.approx([3])


def test_a_users_module_gets_its_rows_untouched():
    class Bag(nn.Module):
        def __init__(self):
            self.scores = [V(0), V(0)]

        def __call__(self, tokens):
            return ag.total(self.scores[token] for token in tokens)

    found, _ = train(nn.fit, [[0], [0, 1, 1]], [1, 5], model=Bag(), lr=0.15, epochs=200)
    assert found == pytest.approx([1, 2])


def test_the_bar_shows_only_when_asked_or_watched(fit, capsys):
    train(fit)
    assert capsys.readouterr() == ("", "")
    train(fit, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_plots_show_the_data_and_the_model():
    model = nn.Neuron(1, None)
    model.set_parameters([2, 1])
    data, curve = nn.plot(model, [0, 1, 3], [1, 2, 6]).lines
    assert data.get_ydata().tolist() == [1, 2, 6]
    assert curve.get_ydata() == pytest.approx(2 * curve.get_xdata() + 1)


def test_a_computed_parameter_is_named(fit):
    class Line(nn.Module):
        def __init__(self):
            self.w, self.b = V(1) * 0.1, V(0)

    with pytest.raises(ValueError, match=r"w was computed.*detach"):
        train(fit, model=Line())


def test_validation_is_the_mean_loss_after_each_epoch(fit):
    model, seen = nn.MLP(2, [3, 1], seed=0), []
    held_out = [[0.3, 0.1], [-2.0, 1.0]], [0.5, 2.0]

    def by_hand(history):
        errors = [model(x).data - y for x, y in zip(*held_out, strict=True)]
        seen.append(np.mean(np.square(errors)))
        assert len(history.loss) == len(history.validation_loss) == len(seen)

    optimizer = nn.SGD(model.parameters(), 0.05)
    options = {"epochs": 3, "batch_size": 2, "seed": 0}
    history = fit(
        model, X, Y, nn.squared_error, optimizer, validation=held_out, callback=by_hand, **options
    )
    assert history.validation_loss == pytest.approx(seen)
    assert (numbers(model), history.loss) == train(fit, **options)
    assert "validation" in repr(history)
    assert history.plot().lines[1].get_ydata() == pytest.approx(seen)


@pytest.mark.parametrize(
    ("validation", "words"),
    [(X, "pair"), ((X, Y[1:]), "Validation.*5 rows"), (([[1.0]], [1]), "Validation: Row 0 of X")],
)
def test_bad_validation_data_is_named_first(fit, validation, words):
    model = nn.MLP(2, [3, 1], seed=0)
    before = numbers(model)
    with pytest.raises((ValueError, TypeError), match=words):
        train(fit, model=model, validation=validation)
    assert numbers(model) == before


def test_a_callback_may_change_anything_and_stop(fit):
    def change(model, optimizer):
        optimizer.lr, optimizer.momentum = optimizer.lr / 2, 0.5
        model.layers[1].neurons[0].b.data += 0.25

    models = [nn.MLP(2, [3, 1], seed=0) for _ in range(2)]
    first, second = (nn.SGD(model.parameters(), 0.05) for model in models)

    def callback(history):
        change(models[0], first)
        return len(history.loss) == 3

    history = fit(models[0], X, Y, nn.squared_error, first, epochs=50, callback=callback)
    losses = []
    for _ in range(3):
        losses += nn.fit(models[1], X, Y, nn.squared_error, second, epochs=1, compiled=False).loss
        change(models[1], second)
    assert history.loss == pytest.approx(losses)
    assert numbers(models[0]) == pytest.approx(numbers(models[1]))


def test_a_loop_of_short_fits_is_compiled_after_the_first():
    model = nn.MLP(2, [16, 1], seed=0)
    optimizers = (nn.SGD(model.parameters(), lr) for lr in (0.1, 0.05, 0.02))
    engines = [
        nn.fit(model, X * 20, Y * 20, nn.squared_error, optimizer, epochs=1).compiled
        for optimizer in optimizers
    ]
    assert engines == [False, True, True]


def test_a_callback_may_freeze_and_thaw_layers(fit):
    model = nn.MLP(2, [1, 2, 1], None, seed=0)
    first, second, last = (layer.parameters() for layer in model.layers)
    schedule = [first, last, last + second, model.parameters()]
    twin = model.with_parameters(numbers(model))
    velocity = dict.fromkeys(model.parameters(), 0.0)
    for trained in schedule:
        twin.zero_grad()
        (ag.total(map(nn.squared_error, map(twin, X), Y)) / 5).backward()
        for p, copy in zip(model.parameters(), twin.parameters(), strict=True):
            if p in trained:
                velocity[p] = 0.5 * velocity[p] + copy.grad
                copy.data -= 0.05 * velocity[p]

    def callback(history):
        optimizer.params = iter(schedule[len(history.loss) % 4])

    optimizer = nn.SGD(first, 0.05, momentum=0.5)
    fit(model, X, Y, nn.squared_error, optimizer, epochs=4, callback=callback)
    assert numbers(model) == pytest.approx(numbers(twin), rel=1e-12)
