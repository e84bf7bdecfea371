"""Containers keep their types and labels on the way through a transform."""

from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag

Point = namedtuple("Point", "x y")


class Settings(dict):
    def __init__(self, scale):
        super().__init__(scale=scale)

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Stack(list):
    def top(self):
        return self[-1]


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("argument", "read", "gradient"),
    [
        (defaultdict(float, a=3.0), lambda d: d["a"] + d.default_factory(), {"a": 6}),
        (Counter(a=3.0), lambda d: d["a"] + d["absent"], {"a": 6}),
        (OrderedDict(b=1.0, a=3.0), lambda d: d[next(reversed(d))], {"b": 0, "a": 6}),
        (Settings(3.0), lambda d: d.scale, {"scale": 6}),
        (Stack([1.0, 3.0]), Stack.top, [0, 6]),
        (Point(3.0, 1.0), lambda p: p.x, (6, 0)),
        (deque([1.0, 3.0], 3), lambda q: q[q.maxlen - 2], deque([0, 6])),
    ],
)
def test_a_container_arrives_and_returns_as_its_own_type(wrap, argument, read, gradient):
    found = wrap(ag.grad(lambda x: read(x) ** 2))(argument)
    assert (type(found), found) == (type(argument), gradient)


def test_a_range_is_a_list_of_numbers():
    assert ag.grad(lambda v: v[1] * v[2])(range(1, 4)) == [0, 3, 2]


def test_a_series_keeps_its_name_and_its_index():
    series = pd.Series([1.0, 2.0], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]), name="w")
    found = ag.grad(lambda s: s.iloc[1] ** 2 * len(s.name))(series)
    pd.testing.assert_series_equal(found, series * [0, 2])


@pytest.mark.parametrize("transform", [ag.grad, ag.jit, ag.vmap])
def test_masked_entries_are_refused_everywhere(transform):
    with pytest.raises(TypeError, match="MaskedArray with a number missing in row 1"):
        transform(np.sum)(np.ma.array([1.0, 2.0], mask=[0, 1]))


def test_series_with_different_names_stack():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    _, rows = ag.scan(lambda carry, i: (carry, frame.iloc[i]), 0, [1, 0])
    assert np.array(rows).tolist() == [[2, 4], [1, 3]]


def test_compiled_code_tells_the_names_of_series_apart():
    f = ag.jit(lambda s: s.iloc[0] * len(s.name))
    assert [f(pd.Series([2.0], name=name)) for name in ("a", "abc")] == [2, 6]
