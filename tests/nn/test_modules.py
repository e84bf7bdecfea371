"""Users' own modules: where they keep their parameters, copies, and nodes that go stale."""

import functools
import json
import math
import pickle
from collections import UserDict, defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.models import numbers


class Box(nn.Module):
    def __init__(self, content):
        self.content = content


@dataclass(slots=True)
class Slotted(nn.Module):
    w: V
    b: V

    def __call__(self, x):
        return self.w * x + self.b


@dataclass(frozen=True)
class Frozen(nn.Module):
    w: V
    more: list = field(default_factory=list)


class Several(nn.Module, list):
    pass


class Plain:
    __slots__ = ("__hidden", "empty", "seen")

    def __init__(self, a, b):
        self.__hidden, self.seen = a, b

    def method(self):
        return self.seen


def on_the_class(a, b):
    return type("Shared", (nn.Module,), {"a": a, "rest": [b]})()


def chained(a, b):
    link = SimpleNamespace(b=b)
    for _ in range(1200):
        link = SimpleNamespace(next=link)
    return Box([a, link])


COPYABLE = {
    "slots": Slotted,
    "frozen": lambda a, b: Frozen(a, [b]),
    "namespace": lambda a, b: Box(SimpleNamespace(a=a, b=b)),
    "plain object": lambda a, b: Box(Plain(a, b)),
    "method": lambda a, b: Box(Plain(a, b).method),
    "list": lambda a, b: Several([a, b]),
    "deque": lambda a, b: Box(deque([a, b])),
    "set": lambda a, b: Box({a, b}),
    "set of modules": lambda a, b: Box(frozenset([Box(a), Box(b)])),
    "mapping": lambda a, b: Box(UserDict(a=a, b=b)),
    "nodes as keys": lambda a, b: Box({a: 1, b: 2}),
    "objects as keys": lambda a, b: Box({object(): a, object(): b}),
    "keys that print alike": lambda a, b: Box({math.nan: a, float("nan"): b}),
    "arrays": lambda a, b: Box([np.array(a), np.array([[b]])]),
    "ag.array": lambda a, b: Box(ag.array([[a], [b]])),
    "partial": lambda a, b: Box(functools.partial(max, a, key=b)),
    "closure": lambda a, b: Box(lambda x, b=b: a * x + b),
    "class": on_the_class,
    "series": lambda a, b: Box(pd.Series([a, b])),
}
PLACES = {
    **COPYABLE,
    "read-only dict": lambda a, b: Box(MappingProxyType({"a": a, "b": b})),
    "default factory": lambda a, b: Box(defaultdict(lambda: b, a=a)),
    "long chain": chained,
}


@pytest.mark.parametrize("make", PLACES.values(), ids=PLACES)
def test_parameters_are_found_and_saved_wherever_they_are(make, tmp_path):
    model = make(V(2), V(3))
    assert numbers(model) == [2, 3]
    assert str(model.summary()).split()[-1] == "2"
    nn.save(model, tmp_path / "m.json")
    assert numbers(nn.load(tmp_path / "m.json", into=make(V(0), V(0)))) == [2, 3]


@pytest.mark.parametrize("place", [name for name in PLACES if name != "long chain"])
def test_files_of_version_2_open_wherever_the_parameters_are(place, tmp_path):
    files = json.loads((Path(__file__).parent / "fixtures/places_v2.json").read_text())
    (tmp_path / "m.json").write_text(json.dumps(files[place]))
    assert numbers(nn.load(tmp_path / "m.json", into=PLACES[place](V(0), V(0)))) == [2, 3]


@pytest.mark.parametrize("make", COPYABLE.values(), ids=COPYABLE)
def test_with_parameters_replaces_them_wherever_they_are(make):
    model = make(V(2), V(3))
    assert (numbers(model.with_parameters([5, 4])), numbers(model)) == ([5, 4], [2, 3])


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "compiled"])
def test_a_copys_functions_use_the_copys_parameters(wrap):
    class Leaky(nn.Module):
        scale = V(1)

        def __init__(self):
            self.slope = V(0.1)
            self.neuron = nn.Neuron(1, lambda z: ag.leaky_relu(z, self.slope), bias=False)

        def __call__(self, x):
            return self.scale * self.neuron(x)

    model = Leaky()
    assert wrap(ag.grad(lambda p: model.with_parameters(p)(-1)))([2.0, 3.0, 5.0]) == [-15, -10, -6]
    assert (model.slope, model.scale) == (0.1, 1)


def test_with_parameters_refuses_what_a_copy_would_share():
    a, b = V(2), V(3)

    class Borrowing(nn.Module):
        def parameters(self):
            return [a, b]

    with pytest.raises(TypeError, match="cannot replace"):
        Borrowing().with_parameters([5, 4])


def test_what_only_refers_to_nodes_adds_no_parameters():
    other = nn.Neuron(2)
    model = Box([V(1), nn.SGD(other.parameters(), 0.1), ag.Stepper(other([1, 2])), np, nn.MLP])
    assert numbers(model) == [1]


def test_a_save_keeps_what_parameters_leaves_out(tmp_path):
    class FineTuned(nn.Module):
        def __init__(self, seed):
            self.body, self.head = nn.Layer(2, 2, "tanh", seed=seed), nn.Neuron(2, None, seed=seed)
            self.scale, self.mask = V(seed) * 0.1, V(-math.inf)

        def parameters(self):
            return self.head.parameters()

        def __call__(self, x):
            self.last = self.head(self.body(x)) * self.scale
            return self.last

    model = FineTuned(1)
    expected = model([1, 2]).data
    nn.save(model, tmp_path / "m.json")
    assert nn.load(tmp_path / "m.json", into=FineTuned(2))([1, 2]).data == expected


def test_layers_of_a_dataclass_are_numbered_apart_and_it_pickles():
    model = Slotted(nn.Neuron(1), nn.Neuron(1))
    labels = ["w_{1,1,1}", "b_{1,1}", "w_{2,1,1}", "b_{2,1}"]
    assert [p.label for p in pickle.loads(pickle.dumps(model)).parameters()] == labels


X = np.array([[0.0, 1.0], [1.0, 0.5], [-1.0, 2.0], [0.5, -1.0]])
Y = np.array([1.0, 0.0, 2.0, -1.0])
DESIGN = np.column_stack([X, np.ones(4)])


def ridge(values):
    model = nn.MLP(2, [1], seed=0).with_parameters(values)
    penalty = ag.total(p**2 for p in model.layers[0].parameters())
    return ag.total(map(nn.squared_error, map(model, X), Y)) + penalty


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "compiled"])
def test_scipy_and_the_transforms_work_on_a_model(wrap):
    normal = DESIGN.T @ DESIGN + np.eye(3)
    found = minimize(wrap(ag.value_and_grad(ridge)), np.zeros(3), jac=True, tol=1e-10)
    assert found.x == pytest.approx(np.linalg.solve(normal, DESIGN.T @ Y))
    assert wrap(ag.hessian(lambda v: ridge(3 * v)))(np.ones(3)) == pytest.approx(18 * normal)


def test_a_copy_keeps_labels_and_ties_and_leaves_the_model_alone():
    model = nn.MLP(1, [2, 1], seed=0)
    first, second = model.layers[0].neurons
    second.w[0] = first.w[0]
    before, twin = numbers(model), model.with_parameters([2, -1, 3, 2, 1, 0.5])
    assert twin(1).data == 2 * 1 + 1 * 5 + 0.5
    assert [p.label for p in twin.parameters()] == [p.label for p in model.parameters()]
    assert numbers(model) == before
    with pytest.raises(ValueError, match="6 parameters, but got 7"):
        model.with_parameters(range(7))
    with pytest.raises(TypeError, match="with_parameters"):
        model.set_parameters(twin.parameters())


class Positive(nn.Module):
    def __init__(self):
        self.r = V(0.5)
        self.w = self.r.softplus()

    def __call__(self, x):
        return self.w * x


def fitted(model, compiled=False, X=(1, 2), loss=nn.squared_error, params=None):
    optimizer = nn.SGD(params or model.parameters(), 0.1)
    return nn.fit(model, X, [3, 6], loss, optimizer, epochs=40, compiled=compiled)


@pytest.mark.parametrize("compiled", [False, True])
def test_both_engines_refuse_a_stale_node_before_any_step(compiled):
    model, line = Positive(), Slotted(V(1), V(0))
    penalty = line.w**2
    for job in (
        lambda: fitted(model, compiled),
        lambda: fitted(line, compiled, loss=lambda p, y: (p - y) ** 2 + penalty),
        lambda: fitted(lambda x: penalty * x, compiled, params=[line.w]),
    ):
        with pytest.raises(TypeError, match=r"computed from the parameters.*inside __call__"):
            job()
    assert numbers(model) + numbers(line) == [0.5, 1, 0]


def test_a_weight_that_is_no_longer_a_leaf_is_not_left_untrained():
    model = nn.MLP(1, [2, 1], seed=0)
    model.layers[0].neurons[1].w[0] -= 0.1
    with pytest.raises(ValueError, match=r"neurons\[1\]\.w\[0\] was computed"):
        fitted(model)


def test_stale_rows_and_state_are_refused():
    class Recurrent(Slotted):
        h = 0.0

        def __call__(self, x):
            self.h = (self.w * x + self.h).tanh()
            return self.h

    model = nn.Neuron(1, None, seed=0)
    with pytest.raises(TypeError, match="computed from the parameters"):
        fitted(model, X=[model(1), model(2)])
    with pytest.raises(TypeError, match="computed from the parameters"):
        fitted(Recurrent(V(1), V(0)))


def test_a_stale_node_is_refused_however_the_parameters_change():
    by_hand, by_numbers = Positive(), Positive()
    by_hand(1).backward()
    nn.SGD(by_hand.parameters(), 0.1).step()
    compiled, mapped = ag.jit(by_numbers), ag.vmap(by_numbers)
    assert compiled(1) == mapped([1])[0] == pytest.approx(math.log(1 + math.exp(0.5)))
    by_numbers.set_parameters([3])
    for model in (
        by_hand,
        by_numbers,
        compiled,
        lambda x: mapped([x]),
        Positive().with_parameters([3]),
    ):
        with pytest.raises(TypeError, match="uses w, which was computed"):
            model(1)


def test_nodes_that_are_renewed_unused_or_frozen_are_not_stale():
    class Renewed(Positive):
        def __call__(self, x):
            self.w = self.r.softplus()
            self.last = super().__call__(x)
            return self.last

    class Shifted(Positive):
        def __init__(self):
            super().__init__()
            self.b = V(0)

        def __call__(self, x):
            return self.w * x + self.b

    model = Renewed()
    fitted(model)
    assert model(1).data == pytest.approx(3)
    assert model.with_parameters([0])(1).data == pytest.approx(math.log(2))
    model = Shifted()
    fitted(model, params=[model.b])
    assert model(1.5).data == pytest.approx(4.5, abs=1e-3)


class Lazy(nn.Module):
    def __init__(self, cache):
        self.r, self.cache = V(0.5), cache

    @functools.cached_property
    def by_property(self):
        return self.r.softplus()

    def by_hand(self):
        if not hasattr(self, "kept"):
            self.kept = 2 * self.r.softplus()
        return self.kept / 2

    def __call__(self, x):
        return self.cache(self) * x


@pytest.mark.parametrize(
    "cache",
    [lambda m: m.by_property, Lazy.by_hand, functools.cache(lambda m: m.r.softplus())],
    ids=["cached_property", "attribute", "cache"],
)
def test_a_cached_node_is_refused_in_a_hand_loop_once_it_is_stale(cache):
    model = Lazy(cache)
    (model(1) + model(2)).backward()
    assert model.r.grad == pytest.approx(3 / (1 + math.exp(-0.5)))
    model.r.data -= 0.1 * model.r.grad
    for _ in range(2):
        with pytest.raises(TypeError, match="computed from the parameters"):
            model(1)
    with pytest.raises(TypeError, match="computed from the parameters"):
        fitted(Lazy(cache))


def test_a_cached_penalty_is_refused_outside_the_call_too():
    model = Lazy(None)
    assert model.by_property is model.by_property
    model.r.data = 0
    with pytest.raises(TypeError, match="by_property, which was computed from the parameters"):
        _ = V(1) + model.by_property
    del model.by_property
    assert model.by_property.data == math.log(2)


def test_an_argument_from_before_a_step_is_the_callers_business():
    model = Slotted(V(2), V(0))
    state = model(1)
    model.w.data = 3
    assert model(state).data == 6


def test_a_kept_state_is_refused_only_after_the_parameters_change():
    class Recurrent(Slotted):
        h = 0.0

        def __call__(self, x):
            self.h = self.w * x + self.h
            return self.h

    model = Recurrent(V(1), V(0))
    model.set_parameters([2, 0])
    assert [model(1) for _ in range(5000)][-1].data == 10_000
    model.set_parameters([3, 0])
    with pytest.raises(TypeError, match=r"computed from the parameters.*\.data"):
        model(1)
    model.h = 10_000.0
    assert model(1).data == 10_003
