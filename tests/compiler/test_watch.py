"""What a compiled function reads from outside is watched, so that a change is seen."""

import functools
import random
import types
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.core.operations.operation import Operand


@dataclass(slots=True)
class Slotted:
    k: float


class Settings:
    shared = 1.0

    def __init__(self):
        self.k, self.unrelated = 1.0, 0

    @property
    def double(self):
        return 2 * self.k


def a_world():
    module = types.ModuleType("config")
    module.k = 1.0
    exec("def helper(): return k", vars(module))
    world = {
        "__name__": "theirs",
        "K": 1.0,
        "small": np.ones(3),
        "large": np.ones(5000),
        "items": [1.0, [1.0]],
    }
    world |= {"long": [1.0] * 50, "table": {"k": 1.0}, "config": module, "slotted": Slotted(1.0)}
    world |= {"settings": type("Own", (Settings,), {})(), "space": types.SimpleNamespace(k=1.0)}
    world |= {"frame": pd.DataFrame({"k": [1.0], "name": ["a"]}), "w": V(1), "chosen": {1}}
    source = """
def helper(): return K
def with_default(k=1.0): return k
def closure():
    k = 1.0
    def change():
        nonlocal k
        k = 5.0
    return lambda: k, change
inner, change_inner = closure()
import collections, contextvars, numpy
vectorized, listed = numpy.vectorize(lambda x: x * K), collections.UserList([1.0])
chained, variable = collections.ChainMap({"a": [1.0]}), contextvars.ContextVar("v", default=1)
variable.set(1)
import operator, queue, weakref
view, weak, line = table.values(), weakref.ref(settings), queue.Queue()
getter = operator.attrgetter("k")
records = numpy.ones(2, [("k", float)])
record, keyed = records[0], {settings: 1}
class Remade:
    def __init__(self): self.k = K
    def again(self): return type(self)()
    @classmethod
    def new(cls): return cls()
remade = Remade()
import functools
cached = functools.cache(helper)
"""
    exec(source, world)
    return world


@pytest.mark.parametrize(
    ("reads", "change"),
    [
        ("K", "K = 5.0"),
        ("helper()", "K = 5.0"),
        ("helper()", "def helper(): return 5.0"),
        ("helper()", "helper.__code__ = (lambda: 5.0).__code__"),
        ("sum(K for _ in range(2))", "K = 5"),
        ("with_default()", "with_default.__defaults__ = (5.0,)"),
        ("inner()", "change_inner()"),
        ("small[1]", "small[1] = 5"),
        ("large @ range(5000)", "large[[7, 4000]] = 5, -3"),
        ("items[1][0]", "items[1][0] = 5"),
        ("len(items)", "items.append(0)"),
        ("long[40]", "long[40] = 5"),
        ("table['k']", "table['k'] = 5"),
        ("table.get('new', 1)", "table['new'] = 5"),
        ("(2 in chosen)", "chosen.add(2)"),
        ("config.k", "config.k = 5"),
        ("config.helper()", "config.k = 5"),
        ("settings.double", "settings.k = 5"),
        ("settings.shared", "type(settings).shared = 5"),
        ("settings.shared", "settings.shared = 5"),
        ("getattr(settings, 'K'.lower())", "settings.k = 5"),
        ("getattr(settings, 'new', 1)", "settings.new = 5"),
        ("slotted.k", "slotted.k = 5"),
        ("space.k", "space.k = 5"),
        ("frame['k'].sum()", "frame.loc[0, 'k'] = 5"),
        ("vectorized(1.0)", "K = 5.0"),
        ("listed[0]", "listed[0] = 5"),
        ("chained['a'][0]", "chained['a'][0] = 5"),
        ("abs(2)", "abs = lambda x: 5"),
        ("getter(settings)", "settings.k = 5"),
        ("record['k']", "records['k'] = 5"),
        ("sum(key.k for key in keyed)", "settings.k = 5"),
        ("getattr(settings, 'new', 1)", "type(settings).new = 5"),
        ("settings.shared", "settings.__class__ = type('Other', (), {'shared': 5})"),
        ("remade.again().k", "K = 5.0"),
        ("remade.new().k", "K = 5.0"),
        ("float('{0.k}'.format(space))", "space.k = 5"),
        ("cached()", "K = 5.0; cached.cache_clear()"),
        ("w.data", "w.data = 5"),
        ("w.number", "w.data = 5"),
        ("w.grad", "w.grad = 5.0"),
    ],
)
def test_after_a_change_the_next_call_gives_the_new_answer(reads, change, compiles):
    world = a_world()
    f = eval(f"lambda x: x * {reads}", world)
    one, many, before = ag.jit(f), ag.vmap(f), f(2.0)
    assert one(2.0) == one(2.0) == many([2.0])[0] == before
    exec(change, world)
    assert one(2.0) == one(2.0) == many([2.0])[0] == f(2.0) != before


def test_a_dict_with_methods_of_its_own_keeps_them(compiles):
    class Doubling(dict):
        def __getitem__(self, key):
            return 2 * super().__getitem__(key)

        __getattr__ = __getitem__

    table, f = Doubling(k=1.0), ag.jit(lambda x, table: x * table["k"] + table.k)
    assert f(3.0, table) == 8
    table["k"] = 2.0
    assert f(3.0, table) == 16


def test_what_it_does_not_read_may_change_freely(capsys):
    settings = Settings()
    f = ag.jit(lambda x: print("traced") or x * settings.k)
    for settings.unrelated in range(3):
        assert f(2.0) == 2
    assert capsys.readouterr().out == "traced\n"


def test_a_global_that_never_rests_does_not_compile_for_ever(capsys):
    world = {}
    f = ag.jit(eval("lambda x: print(isinstance(x, Operand)) or x * k", world))
    world["Operand"] = Operand
    with pytest.warns(RuntimeWarning, match="keeps changing: k"):
        for world["k"] in range(1000):
            assert f(2.0) == 2 * world["k"]
    assert capsys.readouterr().out.count("True") < 100


class Masked(nn.Module):
    def __init__(self):
        self.w, self.mask, self.scale = [V(1), V(2)], np.ones(2), 1

    def __call__(self, x):
        return self.scale * ag.dot(self.w, x * self.mask)


def test_a_models_attributes(compiles):
    m = Masked()
    direct, nested = ag.vmap(m), ag.vmap(ag.jit(lambda x: m(x).data))
    assert direct([[1, 1]])[0] == nested([[1, 1]])[0] == 3
    m.mask[1] = 0
    assert direct([[1, 1]])[0] == 1
    m.scale = 3
    assert nested([[1, 1]])[0] == 3


def test_caches_and_seeded_generators_are_no_state(compiles):
    class Lazy:
        @functools.cached_property
        def k(self):
            return 3.0

    lazy, square = Lazy(), functools.cache(lambda n: n * n)
    f = ag.jit(lambda x, n: x * lazy.k + square(n) + random.Random(0).randrange(1))
    assert [f(1.0, 2), f(2.0, 3), f(1.0, 2)] == [7, 15, 7]
    assert type(square(2)) is int
