"""`grad`, `jit`, `vmap`, `vsum` and `fit` take the same inputs, and read the same numbers."""

import random
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import autograd_lite as ag
from autograd_lite import Value, nn


class Record(dict):
    pass


class Items(list):
    pass


def keyed(items):
    return {f"k{i}": item for i, item in enumerate(items)}


CONTAINERS = [
    list,
    tuple,
    deque,
    Items,
    keyed,
    lambda items: namedtuple("Fields", keyed(items))(*items),
    lambda items: Record(keyed(items)),
    lambda items: OrderedDict(keyed(items)),
    lambda items: Counter(keyed(items)),
    lambda items: defaultdict(float, keyed(items)),
]
COLUMNS = {  # each holds a list of consecutive whole numbers
    "list": list,
    "tuple": tuple,
    "deque": deque,
    "range": lambda xs: range(xs[0], xs[-1] + 1),
    "scalars": lambda xs: list(map(np.float32, xs)),
    "int8": lambda xs: np.array(xs, np.int8),
    "uint64": lambda xs: np.array(xs, np.uint64),
    "float16": lambda xs: np.array(xs, np.float16),
    "big-endian": lambda xs: np.array(xs, ">f8"),
    "strided": lambda xs: np.repeat(np.array(xs, float), 2)[::2],
    "objects": lambda xs: np.array(xs, object),
    "nothing masked": lambda xs: np.ma.array(xs, float),
    "pandas": lambda xs: pd.Series(xs, index=xs[::-1], dtype=float),
    "nullable": lambda xs: pd.Series(xs, dtype="Int64"),
    "polars": lambda xs: pl.Series(xs, dtype=pl.Float64),
    "arrow": pa.array,
    "chunked": lambda xs: pa.chunked_array([xs[:1], xs[1:]], pa.float64()),
}
TABLES = {  # each of a dict of columns
    "lists": lambda columns: [list(row) for row in zip(*columns.values(), strict=True)],
    "array": lambda columns: np.array(list(columns.values()), np.float32).T,
    "arrays": lambda columns: np.array(list(columns.values())).T.astype(np.uint8),
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
}
REFUSED = {
    "masked": np.ma.array([1.0, 2.0], mask=[0, 1]),
    "complex": np.array([1j, 2]),
    "dates": np.array(["2020-01-01", "2020-01-02"], "datetime64[D]"),
    "durations": np.array([1, 2], "timedelta64[ns]"),
}


def numbers(x):
    """All the numbers in `x`, read without the library's help."""
    if isinstance(x, dict):
        x = list(x.values())
    elif hasattr(x, "__array__") and hasattr(x, "__len__"):
        x = np.asarray(x)
    if isinstance(x, list | tuple | deque | range) or getattr(x, "ndim", 0):
        return [number for item in x for number in numbers(item)]
    return [1.0 * (x.item() if isinstance(x, np.generic) else x)]


def energy(x):
    """Σ i·xᵢ², which changes if a number is lost or moved."""
    return sum(i * number * number for i, number in enumerate(numbers(x), 1))


def mean_by_fit(X, compiled):
    """The mean of `energy` over the examples, as the first loss of a fit."""
    w = Value(1)
    model, loss = (lambda x: w * energy(x)), (lambda prediction, _: prediction)
    history = nn.fit(model, X, [0] * len(X), loss, nn.SGD([w], 0), epochs=1, compiled=compiled)
    return history.loss[0]


def assert_whole_argument_is_read(x, flat):
    expected = sum(i * number**2 for i, number in enumerate(flat, 1))
    gradient = [2 * i * number for i, number in enumerate(flat, 1)]
    assert numbers(ag.grad(energy)(x)) == numbers(ag.jit(ag.grad(energy))(x)) == gradient
    assert ag.jit(energy)(x) == expected
    shared = (lambda t, x: t * energy(x)), (0, None)
    assert list(ag.vmap(*shared)(np.array([1.0, 2.0]), x)) == [expected, 2 * expected]
    assert ag.vsum(*shared)(np.ones(120), x) == 120 * expected
    assert mean_by_fit([x, x], False) == mean_by_fit([x, x], True) == expected


def assert_examples_are_read(X, rows):
    expected = [sum(i * number**2 for i, number in enumerate(row, 1)) for row in rows]
    assert list(ag.vmap(energy)(X)) == list(nn.predict(energy, X)) == expected
    assert ag.vsum(energy)(X) == sum(expected)
    assert mean_by_fit(X, False) == mean_by_fit(X, True) == pytest.approx(np.mean(expected))


def random_nest(rng, flat, depth):
    """A nest whose numbers are appended to `flat`."""
    if depth and rng.random() < 0.8:
        items = [random_nest(rng, flat, depth - 1) for _ in range(rng.randint(1, 3))]
        return rng.choice(CONTAINERS)(items)
    start = rng.randrange(2, 100)
    if rng.random() < 0.5:
        flat.append(start)
        return rng.choice([int, float, np.float32, np.uint8])(start)
    flat += (xs := list(range(start, start + rng.randint(2, 3))))
    return rng.choice(list(COLUMNS.values()))(xs)


@pytest.mark.parametrize("seed", range(20))
def test_random_nests(seed):
    flat = []
    assert_whole_argument_is_read(random_nest(random.Random(seed), flat, 2), flat)


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_a_column(make):
    assert_whole_argument_is_read(make([99, 100, 101]), [99, 100, 101])
    assert_examples_are_read(make(list(range(5, 125))), [[x] for x in range(5, 125)])


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_table(make):
    assert_whole_argument_is_read(make({"a": [1, 2], "b": [3.0, 4.0]}), [1, 3, 2, 4])
    columns = {"a": list(range(120)), "b": [float(x % 7) for x in range(120)]}
    assert_examples_are_read(make(columns), list(zip(*columns.values(), strict=True)))


@pytest.mark.parametrize("x", REFUSED.values(), ids=REFUSED)
def test_what_holds_no_real_numbers_is_refused_by_all(x):
    def fit(X):
        model = nn.Neuron(1)
        nn.fit(model, X, [0, 0], nn.squared_error, nn.SGD(model.parameters(), 0), epochs=1)

    for use in (*(transform(energy) for transform in (ag.grad, ag.jit, ag.vmap, ag.vsum)), fit):
        with pytest.raises(TypeError, match="number"):
            use(x)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_every_kind_of_frame_is_matched_by_name(make):
    model = nn.Neuron(2, None).with_parameters([1, 10, 0])
    X = make({"a": [1, 2], "^b$": [3.0, 4.0]})
    nn.fit(model, X, [0, 0], nn.squared_error, nn.SGD(model.parameters(), 0), epochs=1)
    other = make({"note": ["x", "y"], "^b$": [3.0, 4.0], "a": [1, 2]})
    assert nn.predict(model, other).tolist() == [31, 42]
    assert model(other[:1]).data == 31
    assert list(ag.vmap(model)(make({"^b$": [3.0, 4.0], "a": [1, 2]}))) == [31, 42]
