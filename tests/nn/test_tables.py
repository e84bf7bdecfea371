"""Rows and targets in every form that people keep them in."""

import math
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.data.tables import as_table
from tests.models import numbers

FRAME = pd.DataFrame({"a": [0.0, 1, -1, 0.5], "b": [1, 0, 2, -1], "c": [True, False, False, True]})
Y = (2 * FRAME.a - FRAME.b).rename("y")


def trained(model, X=FRAME, y=Y, loss=nn.squared_error, fit=nn.fit, **options):
    fit(model, X, y, loss, nn.SGD(model.parameters(), 0.05), **{"epochs": 3, **options})
    return model


def neuron():
    return nn.Neuron(3, None).with_parameters([1, 10, 100, 0.5])


class Own(nn.Module):
    def __init__(self):
        self.w = [V(0.1), V(0.2), V(0.3)]

    def __call__(self, x):
        return self.w[0] * x[0] + self.w[1] * x[1] + (x * self.w[2]).sum() / x.size


class Wrapper(nn.Module):
    def __init__(self, inner):
        self.inner = inner

    def __call__(self, x):
        return self.inner(x)


@pytest.mark.parametrize(
    "row",
    [
        pd.DataFrame([[5.0, 7.0, 1.0]]),
        pd.DataFrame({"a": [5], "b": [7.0], "c": [True]}),
        pd.DataFrame([[5, 7, 1]], dtype="Int64"),
        pd.Series([5, 7, 1], index=[2, 1, 0]),
        np.array([[5, 7, 1]], np.uint8),
        np.ma.array([5, 7, 1]),
        np.array([(5, 7.0, True)], "i,f,?"),
        sparse.csr_matrix([[5, 7, 1]]),
        sparse.csr_array([[5, 7, 1]]),
        (5, np.float32(7), True),
    ],
    ids=lambda row: type(row).__name__,
)
def test_one_row_gives_its_numbers(row):
    assert neuron()(row).data == 175.5
    assert nn.squared_error([V(5), V(5), V(5)], row).data == 20
    assert nn.softmax(row)[2] == pytest.approx(1 / (1 + math.exp(4) + math.exp(6)))
    model = nn.Neuron(2)
    model.set_parameters(row)
    assert numbers(model) == [5, 7, 1]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({0: 5, 1: 7, 2: 1}, "dict"),
        ({5, 7, 1}, "no order"),
        (np.ma.array([5, 7, 1], mask=[0, 1, 0]), "item 1 is missing"),
        (np.array([5, 7, 1], "timedelta64[ns]"), "durations"),
        ("571", "not a number"),
    ],
)
def test_what_is_no_row_is_refused(row, words):
    for use in neuron(), nn.Neuron(2).set_parameters, nn.softmax, lambda y: nn.hinge([0, 0, 0], y):
        with pytest.raises(TypeError, match=words):
            use(row)


@pytest.mark.parametrize("X", [FRAME, FRAME.to_numpy(), FRAME.to_numpy().tolist()], ids=type)
def test_many_rows_name_predict(X):
    for model in neuron(), trained(neuron()), trained(Wrapper(neuron())):
        with pytest.raises(TypeError, match=r"4 rows.*nn\.predict"):
            model(X)
    with pytest.raises(ValueError, match=r"nn\.predict"):
        trained(nn.Neuron(1), FRAME[["a"]])(FRAME.a)


@pytest.mark.parametrize("make", [neuron, Own, lambda: Wrapper(neuron())])
def test_columns_are_matched_by_name(make, fit, tmp_path):
    model, twin = trained(make(), fit=fit), trained(make(), FRAME.to_numpy(float))
    expected = [twin(row).data for row in FRAME.to_numpy(float)]
    mixed = FRAME.assign(y=Y, note="text")[["note", "c", "y", "a", "b"]]
    nn.save(model, tmp_path / "m.json")
    loaded = nn.load(tmp_path / "m.json", into=make())
    for m in model, loaded, model.with_parameters(numbers(model)):
        assert m.fitted_columns == ("a", "b", "c")
        assert nn.predict(m, mixed) == pytest.approx(expected)
        assert nn.predict(lambda row, m=m: m(row), mixed) == pytest.approx(expected)
        for row in mixed.iloc[2], mixed.iloc[[2]]:
            assert m(row).data == m(x=row).data == pytest.approx(expected[2])
    assert numbers(trained(model, mixed, fit=fit)) == pytest.approx(
        numbers(trained(twin, FRAME.to_numpy(float)))
    )


def test_names_reach_a_model_inside_another_also_from_a_file(tmp_path):
    inner = trained(neuron())
    nn.save(Wrapper(inner), tmp_path / "m.json")
    outer = nn.load(tmp_path / "m.json", into=Wrapper(neuron()))
    assert nn.predict(outer, FRAME[["c", "b", "a"]]).tolist() == nn.predict(inner, FRAME).tolist()


def test_rows_with_names_of_their_own():
    model, records = trained(neuron()), FRAME[["c", "b", "a"]].to_dict("records")
    expected = nn.predict(model, FRAME).tolist()
    backwards = FRAME[["c", "b", "a"]]
    for rows in records, list(backwards.itertuples()), backwards.to_records():
        assert [model(row).data for row in rows] == expected
        assert nn.predict(model, rows).tolist() == expected
    series = [row[::-1] if i else row for i, row in FRAME.iterrows()]
    assert numbers(trained(neuron(), series)) == numbers(model)
    assert ag.grad(model)(pd.Series(records[0], dtype=float)).b == model.w[1].data


def test_labels_that_are_only_positions_name_nothing():
    bare, model = pd.DataFrame(FRAME.to_numpy(float)), trained(neuron())
    expected = nn.predict(model, FRAME).tolist()
    assert nn.predict(model, bare).tolist() == expected
    model = trained(neuron(), bare)
    for X in FRAME, bare[[2, 0, 1]]:
        assert nn.predict(model, X).tolist() == expected
    with pytest.raises(ValueError, match="4 number"):
        nn.predict(model, pd.DataFrame(np.ones((2, 4))))
    assert trained(model).fitted_columns == ("a", "b", "c")


@pytest.mark.parametrize(
    ("X", "words"),
    [
        (FRAME.rename(columns={"b": "B"}), "no 'b' among 'a', 'B', 'c'"),
        (FRAME[["a", "b", "c", "a"]], "Several columns are called 'a'"),
        (FRAME.assign(b=pd.array([1, None, 2, 3])), "Row 1 of X.*NaN in column 'b'"),
        (FRAME.assign(c=list("1234")), "Row 0 of X.*'1' is not a number.*column 'c'"),
        (FRAME.assign(c=pd.Timestamp("2020-01-01")), "not a number.*column 'c'"),
    ],
)
def test_columns_that_do_not_fit_are_named(X, words):
    model = trained(neuron())
    for use in nn.predict, trained:
        with pytest.raises((ValueError, TypeError), match=words):
            use(model, X)


def test_a_fit_that_fails_at_once_leaves_no_names():
    model = neuron()
    with pytest.raises(ZeroDivisionError):
        trained(model, loss=lambda p, y: p / y if y > 0 else p / 0)
    assert model.fitted_columns is None


def test_validation_columns_follow_the_training_columns():
    Ys, model = pd.DataFrame({"u": Y, "v": -Y}), nn.Layer(3, 2, None, seed=0)
    optimizer, held_out = nn.SGD(model.parameters(), 0), (FRAME.iloc[:, ::-1], Ys[["v", "u"]])
    history = nn.fit(model, FRAME, Ys, nn.squared_error, optimizer, epochs=1, validation=held_out)
    assert history.validation_loss == pytest.approx(history.loss)


Pair = namedtuple("Pair", "label weight")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64, np.int8, bool, np.float16])
@pytest.mark.parametrize(
    ("form", "label"),
    [
        (lambda y: y, lambda t: t),
        (list, lambda t: t),
        (pd.Series, lambda t: t),
        (lambda y: y[:, None], lambda t: t),
        (lambda y: np.column_stack([y, y]), lambda t: t[0]),
        (lambda y: list(np.column_stack([y, y])), lambda t: t[0]),
        (lambda y: [Pair(t, 1) for t in y], lambda t: t.label),
        (lambda y: [{"label": t} for t in y], lambda t: t["label"]),
    ],
)
def test_small_types_do_not_wrap_around(dtype, form, label):
    def margin(p, t):
        return (1 - (200 * label(t) - 100) / 100.1 * p).relu()

    y = np.array([1, 0, 0, 1])
    found = numbers(trained(neuron(), y=form(y.astype(dtype)), loss=margin))
    assert found == numbers(trained(neuron(), y=form(y.astype(float)), loss=margin))
    assert found != numbers(neuron())


def test_a_users_module_gets_whole_numbers_that_index_and_do_not_wrap():
    class Pixels(nn.Module):
        def __init__(self):
            self.w = [V(0), V(0)]

        def __call__(self, x):
            return self.w[x[0]] * (x[1] - 128)

    model = trained(Pixels(), np.array([[0, 127], [1, 129]], np.uint8), [1, 1], epochs=300)
    assert numbers(model) == pytest.approx([-1, 1])


def test_a_gap_that_a_users_module_cannot_take_is_named(fit):
    masked = np.ma.array(np.ones((4, 3)), mask=np.eye(4, 3, -2))
    with pytest.raises(ValueError, match="Row 2 of X holds NaN"):
        trained(Own(), masked.filled(math.nan), fit=fit)
    with pytest.raises(ValueError, match="X is a MaskedArray with a number missing in row 2"):
        trained(Own(), masked, fit=fit)


@pytest.mark.parametrize(
    ("X", "dtype"),
    [
        (FRAME, float),
        (FRAME[["b", "c"]], np.int64),
        (FRAME.convert_dtypes(), float),
        (FRAME[["b"]].convert_dtypes(), np.int64),
        (FRAME.b.astype("category"), np.int64),
        (FRAME.to_numpy(), float),
        (np.array([2**63], np.uint64), float),
        (np.array([2**70, 1], object), float),
    ],
)
def test_tables_of_mixed_types_become_arrays_of_numbers(X, dtype):
    table = as_table(X)
    assert (table.dtype, table.tolist()) == (dtype, np.asarray(X, object).tolist())


def test_a_sparse_matrix_trains_as_a_dense_one(fit):
    X = FRAME.to_numpy(float)
    assert numbers(trained(neuron(), sparse.csr_matrix(X), fit=fit)) == numbers(
        trained(neuron(), X, fit=fit)
    )


def test_the_plot_follows_and_shows_the_names():
    model = trained(nn.MLP(2, [1], seed=0), FRAME[["a", "b"]])
    axes = nn.plot(model, FRAME[["b", "a"]], Y)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "b")
    assert axes.collections[-1].get_offsets().tolist() == FRAME[["a", "b"]].to_numpy().tolist()


def test_a_long_list_is_read_and_checked_as_a_short_one(fit):
    X, y = FRAME.to_numpy(float).tolist() * 60, Y.tolist() * 60
    assert numbers(trained(neuron(), X, y, fit=fit)) == pytest.approx(numbers(trained(neuron())))
    for row, words in [
        ([1, 2], "2 number"),
        ([1, "2", 3], "'2' is not a number"),
        ([1, None, 3], "missing"),
        ([1, math.nan, 3], "NaN in column 1"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "missing"),
    ]:
        with pytest.raises((ValueError, TypeError), match=f"Row 239 of X.*{words}"):
            trained(neuron(), [*X[:-1], row], y, fit=fit)


def test_labels_in_another_order_are_matched():
    weights, row = pd.Series({"a": 1.0, "b": 2.0}), pd.Series({"b": 10.0, "a": 100.0})
    assert ag.dot(weights, row) == weights @ row
    assert ag.jvp(lambda p: p.a * p.b, (weights,), (row,))[1] == 2 * 100 + 1 * 10
    model = nn.Neuron(1)
    model.set_parameters(pd.Series({model.b.label: 3, model.w[0].label: 2}))
    assert numbers(model) == [2, 3]


@pytest.mark.parametrize("names", [[0, 1], [2019, 2020]])
def test_numbered_columns_are_known_when_they_come_back_as_text(names):
    frame = FRAME[["a", "b"]].set_axis(names, axis=1)
    model = trained(nn.Neuron(2, None, seed=0), frame)
    read = frame.rename(columns=str).iloc[:, ::-1]
    assert list(nn.predict(model, read)) == list(nn.predict(model, frame.to_numpy()))


def test_small_integers_from_take_do_not_wrap():
    assert 2 * ag.take(np.array([200], "uint8"), 0) == 400


def test_rows_that_could_pair_up_in_two_ways_are_refused():
    X = FRAME.sort_values("a")
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        trained(nn.Neuron(3, None), X, Y)
    found, expected = (trained(nn.Neuron(3, None, seed=0), x, Y.loc[x.index]) for x in (X, FRAME))
    assert numbers(found) == pytest.approx(numbers(expected))
