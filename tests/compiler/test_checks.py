"""A compiled function does what Python does, or says why not: effects, types, files and Values."""

import copy
import functools
import importlib
import itertools
import random
import sqlite3
import sys
import threading
import time
import warnings
from contextlib import nullcontext, suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests.compiler.test_watch import a_world


def one_warning(words, run):
    """Return what `run` gives, which must warn exactly once."""
    with pytest.warns(RuntimeWarning, match=words) as heard:
        result = run()
    assert len(heard) == 1
    return result


# ---- Closed-over Values keep their gradient


class Compiled(nn.MLP):
    @ag.jit
    def __call__(self, x):
        return super().__call__(x)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compile_it", [lambda body: ag.jit(body), lambda body: body])
def test_jit_on_part_of_a_model_keeps_its_gradients(compile_it):
    def gradients(body, run):
        nn.Neuron(2, seed=1, activation="tanh")(run([0.5])).backward()
        return [p.grad for p in body.parameters()]

    plain, body = nn.MLP(1, [3, 2], "tanh", seed=0), Compiled(1, [3, 2], "tanh", seed=0)
    expected = gradients(plain, plain)
    assert gradients(body, compile_it(body)) == expected and all(expected)


def test_vmap_over_a_closed_over_value_gives_values():
    w = V(2)
    scaled = one_warning("vsum.*nn.predict", lambda: ag.vmap(lambda x: w * x)(np.ones(3)))
    (scaled.sum() + w * w).backward()
    assert w.grad == 7


@pytest.mark.filterwarnings("ignore:This vmap")
def test_a_value_counts_on_any_branch_and_under_a_derivative():
    w = V(3)

    def f(x):
        return w * x * x if x > 1 else x

    compiled, slope = ag.jit(f), ag.jit(ag.grad(f))
    assert (compiled(0.5), slope(0.5)) == (0.5, 1)
    (compiled(2.0) + slope(2.0) + ag.vmap(f)([0.5] * 200 + [3.0]).sum()).backward()
    assert w.grad == 4 + 4 + 9


def test_a_values_number_alone_still_compiles(compiles):
    w = V(2)
    f = ag.jit(lambda x: w.data * x)
    for w.data in (2, 5):
        assert f(3.0) == 3 * w.data
    assert len(f.programs()) == 1


# ---- Effects


def descend(w, g):
    w -= 0.1 * g


def count(state, x):
    state["steps"] += 1
    return x * state["steps"]


def remember(history, x):
    history.append(2 * x)
    return len(history)


def write_one_read_other(a, b):
    a[0] = 7.0
    return b[0]


def write_through_a_row(table, i):
    ag.take(table, i)[0] += 1


def write_through_astype(x):
    x.astype(float, copy=False)[:] *= 2


def write_through_a_carry(y, steps):
    def step(y, _):
        y += 1
        return y, None

    return ag.scan(step, y, length=steps)[0].sum()


@pytest.mark.parametrize(
    ("f", "make"),
    [
        (descend, lambda: (np.ones(3), np.ones(3))),
        (descend, lambda: (np.ones(3000), np.ones(3000))),
        (descend, lambda: (np.ones(3), np.zeros(3))),
        (count, lambda: ({"steps": 0}, 2.0)),
        (remember, lambda: ([], 2.0)),
        (write_one_read_other, lambda: (np.ones(2),) * 2),
        (write_through_a_row, lambda: (np.ones((400, 2)), 1)),
        (write_through_astype, lambda: (np.ones(400),)),
        (write_through_a_carry, lambda: (np.zeros(2), 3)),
        (write_through_a_carry, lambda: (np.zeros(2), 20_000)),
    ],
)
def test_a_write_to_an_argument_happens(f, make):
    plain, given, compiled = make(), make(), ag.jit(f)
    found = one_warning("argument", lambda: [compiled(*given) for _ in range(3)])
    assert found == [f(*plain) for _ in range(3)]
    np.testing.assert_equal(given, plain)


@pytest.mark.parametrize("steps", [3, 100_000])
def test_a_carry_that_is_made_inside_may_change_in_place(steps, compiles):
    def f(rate):
        def step(y, _):
            y += rate
            return y, None

        return ag.scan(step, rate * np.zeros(2), length=steps)[0].sum()

    assert ag.jit(f)(0.5) == steps


def test_a_carry_that_is_read_after_a_change_in_place():
    def f(rate):
        start = rate * np.ones(2)
        return write_through_a_carry(start, 20_000) + start[0]

    assert one_warning("another result", lambda: ag.jit(f)(1.0)) == f(1.0) == 3 * 20_001


EFFECTS = [
    ("return x * random.random()", "random numbers"),
    ("return x * (own.random() < 2)", "random numbers from own"),
    ("return x + generator.normal()", "random numbers from generator"),
    ("return x + np.random.rand()", "random numbers"),
    ("global K; K += 1; return x * K", "changes K"),
    ("items.append(1); return x", "changes items"),
    ("small[0] += 1; return x", "changes small"),
    ("frame.loc[0, 'k'] += 1; return x", "changes frame"),
    ("w.grad += 1; return x", "changes w"),
    ("w.data += 1; return x", "changes w"),
    ("(w * x).backward(); return x", "changes w"),
    ("type(settings).last = x; return x", r"Own\.last"),
    ("settings.k = 3 * x; return x", r"settings\.k"),
    ("settings.new = 2 * x; return x", r"settings\.new"),
    ("slotted.k += x; return x", r"slotted\.k"),
    ("table.setdefault('first', x); return x", "changes table"),
]


def world_with(body):
    random.seed(0), np.random.seed(0)
    world = a_world() | {"random": random, "np": np, "own": random.Random(0)}
    world["generator"] = np.random.default_rng(0)
    exec(f"def f(x): {body}", world)
    return world


def state_of(world):
    plain = [world[name] for name in ("K", "items", "table", "slotted")], vars(world["settings"])
    plain += world["frame"].to_dict(), world["w"].data, world["w"].grad, dir(world["settings"])
    draws = random.getstate(), world["own"].getstate(), world["generator"].bit_generator.state
    return copy.deepcopy((plain, draws, world["small"].tolist(), np.random.get_state()[2]))


@pytest.mark.parametrize(("body", "named"), EFFECTS)
def test_under_jit_an_effect_happens_as_in_python(body, named):
    world = world_with(body)
    expected = [world["f"](x) for x in (1.0, 2.0)], state_of(world)
    compiled = ag.jit((world := world_with(body))["f"])
    assert (
        one_warning(named, lambda: list(map(compiled, (1.0, 2.0)))),
        state_of(world),
    ) == expected


@pytest.mark.parametrize(("body", "named"), EFFECTS)
def test_under_a_transform_an_effect_happens_once_and_is_refused(body, named):
    (world := world_with(body))["f"](1.0)
    expected = state_of(world)
    for run in (
        lambda f: ag.jit(ag.grad(f))(1.0),
        lambda f: ag.vmap(f)([1.0, 1.0]),
        lambda f: ag.vsum(f)(np.ones(100)),
    ):
        with pytest.raises(TypeError, match=f"{named}.*happened once"):
            run((world := world_with(body))["f"])
        assert state_of(world) == expected


def test_a_generator_without_a_seed_is_an_effect_even_as_a_coin():
    def f(x):
        return x * (np.random.default_rng().random() < 0.7)

    compiled = ag.jit(f)
    assert one_warning("random", lambda: {compiled(1.0) for _ in range(100)}) == {0, 1}
    with pytest.raises(TypeError, match="random"):
        ag.vmap(f)([1.0])


def test_an_effect_on_a_later_branch_row_or_step():
    log = []

    def f(x):
        if x > 5:
            log.append(x)
        return x

    compiled = ag.jit(f)
    assert one_warning("log", lambda: list(map(compiled, (1.0, 6.0, 7.0)))) == [1, 6, 7]
    with pytest.raises(TypeError, match="changes log"):
        ag.vmap(f)([1.0] * 999 + [8.0])
    assert log == [6, 7, 8] and {type(x) for x in log} == {float}

    def falling(x):
        return ag.scan(lambda c, _: (f(c) + 1, c), x, length=100_000)[1]

    ys = one_warning("log", lambda: ag.jit(falling)(-99_992.0))
    assert ys.tolist() == list(range(-99_992, 8)) and log == [6, 7, 8, 6, 7]


def test_a_handlers_effect_happens_only_for_real_errors_and_once():
    log = []

    def f(x):
        try:
            return ag.log(x) / (x - 3)
        except (ValueError, ZeroDivisionError):
            log.append(x)
            raise

    compiled = ag.jit(f)
    assert compiled(1.0) == 0 and not log
    with pytest.raises(ZeroDivisionError):
        compiled(3.0)
    assert log == [3]


def test_a_long_scan_that_needs_values_keeps_a_closed_over_gradient():
    w = V(1)
    f = ag.jit(lambda x: ag.scan(lambda c, _: (c, w * c.exp()), x, length=3000)[1])
    f(0.0).sum().backward()
    assert w.grad == 3000


def test_storing_what_is_there_already_leaves_no_tracer():
    class Memory:
        def __call__(self, x):
            self.last = x
            return x.sum()

    memory, x = Memory(), np.arange(3.0)
    compiled = ag.jit(memory)
    assert memory(x) == one_warning(r"\.last", lambda: compiled(x)) == 3
    assert memory.last.dtype == float and memory.last.tolist() == [0, 1, 2]
    assert compiled(y := x + 1) == 6 and memory.last is y


class Forgetful(nn.Neuron):
    def __call__(self, x):
        return super().__call__(x) * (random.random() < 0.5)


class Remembering(nn.Module):
    def __init__(self):
        self.w, self.h = V(0.5), 0.0

    def __call__(self, x):
        self.h = ag.tanh(self.w * x + self.h).data
        return self.w * self.h


@pytest.mark.parametrize(("model", "named"), [(Forgetful(1), "random"), (Remembering(), r"\.h")])
def test_compiled_fit_refuses_effects_and_leaves_the_model_usable(model, named, tmp_path):
    optimizer = nn.SGD(model.parameters(), 0.1)
    with pytest.raises(TypeError, match=named):
        nn.fit(model, [1.0, 2.0], [0.0, 1.0], nn.squared_error, optimizer, epochs=1, compiled=True)
    with pytest.raises(TypeError, match=named):
        ag.vmap(model)([1.0, 2.0])
    nn.save(model, tmp_path / "model.json")
    assert type(model(1.0)) is V


def test_another_threads_items_are_untouched():
    items, stop = [], threading.Event()

    def fill():
        for i in itertools.takewhile(lambda _: not stop.wait(1e-4), itertools.count()):
            items.append(i)

    (thread := threading.Thread(target=fill)).start()
    with warnings.catch_warnings(action="ignore"), pytest.raises(TypeError):
        ag.jit(ag.grad(lambda x: len(items) * sum([x] * 5000) * float(x)))(1.0)
    stop.set(), thread.join()
    assert items == list(range(len(items)))


def test_the_users_cache_is_untouched(compiles):
    square = functools.cache(lambda n: n * n)
    square(10)
    f = ag.jit(lambda x, n: x * square(n))
    assert [f(1.0, 2), f(2.0, 3), f(3.0, 2)] == [4, 18, 12]
    assert (square.cache_info().currsize, square.cache_info().misses) == (3, 3)


@pytest.mark.parametrize(
    "compile_it",
    [ag.jit, lambda f: ag.jit(ag.hessian(f)), lambda f: lambda x: ag.vmap(f)([x] * 9)],
)
@pytest.mark.parametrize("result", ["x * x", "x.exp()", "x if type(x) is float else -x"])
@pytest.mark.filterwarnings("ignore:This function")
def test_checking_adds_no_printed_line(compile_it, result, capsys):
    f = eval(f"lambda x: (print('before'), {result}, print('after', file=sys.stderr))[1]")
    with suppress(TypeError) if "type" in result else nullcontext():  # a derivative is refused
        compile_it(f)(1.0)
    out, err = capsys.readouterr()
    assert (out.count("before"), err.count("after")) in [(1, 1), (9, 9)]


# ---- What tracers would get wrong


def swallowing(x):
    try:
        return -stats.norm.logpdf(x)
    except Exception:
        return 1e10


FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0], "name": ["p", "q"]})


@pytest.mark.filterwarnings("ignore:This function")
@pytest.mark.parametrize(
    ("f", "calls"),
    [
        (lambda d: d.select_dtypes("number").to_numpy().sum(), [FRAME]),
        (lambda d: d.sum(numeric_only=True).sum(), [FRAME]),
        (lambda s: pd.isna(s).sum() + s.sum(), [FRAME.a, FRAME.a.where(FRAME.a > 1)]),
        (lambda row: row["a"] * row.name, [FRAME[["a", "b"]].iloc[i] for i in (0, 1)]),
        (
            lambda x: (x / 255 if x.dtype == np.uint8 else x).sum(),
            [np.full(n, 51, kind) for n in (3, 300) for kind in (np.int64, np.uint8)],
        ),
        (lambda x: (x + x)[0], [np.array([200], kind) for kind in (np.int64, np.uint8)]),
        (lambda x: 1 if x[0] > 0.1 else 0, [np.float32([x]) for x in (0.5, 0.1)]),
        (lambda x: (x == 0.1).sum(), [np.full(300, x, np.float32) for x in (0.5, 0.1)]),
        (lambda v: 2 * v[0] if isinstance(v[0], np.floating) else v[0], [np.zeros(1), np.ones(1)]),
        (lambda x: 2 * x if isinstance(x, np.floating) else x, [1.0, np.float64(1), 1.0]),
        (lambda x: x * x if type(x) is float else x, [1.0, 3.0]),
        (lambda x: x * x if type(x) is float else x, [0.0, 3.0]),
        (lambda x: x if (x > 0) is True else -x, [1.0, -1.0]),
        (lambda x: x**3 if x.__class__ is type(x) else x**4, [1.0, 2.0]),
    ],
)
def test_types_and_pandas_give_pythons_answer(f, calls):
    compiled = ag.jit(f)
    assert list(map(compiled, calls)) == pytest.approx(list(map(f, calls)))


def test_fit_sees_an_int_in_a_column_of_floats():
    class Typed(nn.Neuron):
        def __call__(self, x):
            return super().__call__(x) * (2 if isinstance(x[0], int) else 1)

    def loss(compiled):
        optimizer = nn.SGD((model := Typed(1, None, seed=0)).parameters(), 0.01)
        X, y = [[0.5], [1]], [0, 0]
        return nn.fit(model, X, y, nn.squared_error, optimizer, epochs=1, compiled=compiled).loss

    assert one_warning("another result", lambda: loss(True)) == pytest.approx(loss(False))


def test_vmap_hands_over_rows_with_their_own_dtype():
    f = ag.vmap(lambda x: (x / 255 if x.dtype == np.uint8 else x).sum())
    assert one_warning("x.dtype", lambda: f(np.full((2, 3), 255, np.uint8))).tolist() == [3, 3]


@pytest.mark.filterwarnings("ignore:This function")
@pytest.mark.parametrize("rows", [99, 100, 3000])
def test_a_swallowed_error_is_the_same_at_any_size(rows):
    expected = rows * -stats.norm.logpdf(0.5)
    assert ag.vsum(swallowing)(np.full(rows, 0.5)) == pytest.approx(expected)
    assert ag.jit(ag.vsum(swallowing))(np.full(rows, 0.5)) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:This function")
def test_a_type_test_in_a_long_loop():
    def f(x):
        step = lambda c, _: (c + (1 if type(c) is float else 2), None)  # noqa: E731
        return ag.scan(step, x, length=20_000)[0] + ag.vsum(lambda y: step(y, 0)[0])(np.zeros(9000))

    assert ag.jit(f)(0.0) == 29_000


def logistic_map(x):
    for _ in range(200):
        x = 3.9 * x - 3.9 * x**3 / x
    return x


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda v: (v - v.mean()).sum(), np.random.default_rng(0).normal(1e6, 1, 5000)),
        (sum, [1e16, 1.0, -1e16]),
        (logistic_map, 0.3),
        (lambda x: ag.scan(lambda c, _: (4 * ag.sin(c) ** 3, None), x, length=10**5)[0], 1.3),
        (lambda v: np.exp(v).sum(), np.linspace(0, 1, 5000, dtype=np.float32)),
    ],
)
def test_rounding_is_no_disagreement(f, x, compiles):
    compiled = ag.jit(f)
    assert np.isfinite(compiled(x)) and len(compiled.programs()) == 1


def test_the_docs_primitive_that_calls_scipy_runs_or_is_advised():
    root = ag.primitive(
        "root", lambda a: optimize.brentq(lambda x: x**3 - a, 0, 9), lambda a, x: [1 / (3 * x**2)]
    )
    with pytest.raises(TypeError, match=r"ag\."):
        ag.jit(root)(8.0)


@pytest.mark.parametrize("size", [5, 3000])
def test_numpys_nan_is_an_error_where_it_reaches_a_result(size):
    good = np.ones(size)
    bad = np.where(np.arange(size) == 3, -1, good)
    for warm in (False, True):
        strict, lenient, safe = ag.jit(np.log), ag.jit(np.log, on_error="nan"), ag.jit(skipping)
        for f in (strict, lenient, safe) if warm else ():
            f(good)
        with pytest.raises(ValueError, match=r"log\(-1"):
            strict(bad)
        assert np.isnan(lenient(bad)).all() and safe(2 * bad) == pytest.approx(
            (size - 1) * np.log(2)
        )
    with pytest.raises(ValueError, match=r"Row 3: log\(-1"):
        ag.vmap(np.log)(bad)


def skipping(x):
    return np.nansum(np.log(x))


def test_numpys_nan_at_a_branch_in_pandas_and_under_errstate():
    def careful(x):
        try:
            with np.errstate(all="raise"):
                return np.exp(x).clip(0, 5)[0]
        except FloatingPointError:
            return -1

    with pytest.raises(ValueError, match=r"log\(-1"):
        ag.jit(lambda x: 1 if np.log(x).sum() > 0 else 2)(np.array([2.0, -1]))
    count = ag.jit(lambda s: np.log(s).count())
    assert [count(pd.Series([1.0, x])) for x in (1, -1)] == [2, 1]
    assert list(map(ag.jit(careful), np.array([[0.0], [1000]]))) == [1, -1]


# ---- What cannot be watched


def test_a_file_and_a_database_are_read_at_each_call(tmp_path):
    path, database = tmp_path / "k.txt", sqlite3.connect(":memory:")
    name = str(path)
    database.execute("create table t (k real)")
    readers = {
        "open": lambda x: x * float((file := open(name)).read() + (file.close() or "")),  # noqa: SIM115
        "path": lambda x: x * float(path.read_text()),
        "np.loadtxt": lambda x: x * np.loadtxt(name),
        "pd.read_csv": lambda x: x * pd.read_csv(name, header=None).iloc[0, 0],
        "database": lambda x: x * database.execute("select max(k) from t").fetchone()[0],
    }
    for thing, f in readers.items():
        for compiled in ag.jit(f), ag.jit(ag.grad(f)), lambda x, f=ag.vmap(f): f([x])[0]:  # noqa: B008

            def run(compiled=compiled):
                for k in (2, 5):
                    path.write_text(str(k))
                    database.executescript(f"delete from t; insert into t values ({k})")
                    assert compiled(1.0) == k

            one_warning(f"reach {thing}.*as arguments", run)
    database.close()


@pytest.mark.parametrize(
    "read",
    [lambda: time.perf_counter(), lambda: datetime.now().timestamp(), itertools.count().__next__],
)
def test_a_clock_and_a_counter_go_on(read):
    compiled = ag.jit(lambda x: x + read())
    first = one_warning("can reach", lambda: compiled(0.0))
    time.sleep(0.002)
    assert compiled(0.0) > first


@pytest.mark.filterwarnings("ignore:This function")
@pytest.mark.parametrize(
    ("reads", "change"),
    [
        ("globals()['K']", "K = 5.0"),
        ("hidden(1.0)", "K = 5.0"),
        ("len(frame.query('k < @K'))", "K = 5.0"),
        ("eval('K')", "K = 5.0"),
        ("variable.get()", "variable.set(5)"),
        ("sum(view)", "table['k'] = 5"),
        ("weak().k", "settings.k = 5"),
        ("line.qsize()", "line.put(1)"),
        ("matrix[0, 0]", "matrix[0, 0] = 5"),
    ],
)
def test_what_is_hard_to_see_is_never_stale(reads, change):
    world = a_world() | {"np": np, "matrix": sparse.dok_matrix(np.eye(2))}
    exec("hidden = np.frompyfunc(lambda x: x * K, 1, 1)", world)
    f = eval(f"lambda x: x * {reads}", world)
    compiled, before = ag.jit(f), f(2.0)
    assert compiled(2.0) == compiled(2.0) == before
    exec(change, world)
    assert compiled(2.0) == f(2.0) != before


def test_the_users_own_modules_are_watched(tmp_path, monkeypatch, compiles):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/__init__.py").write_text("")
    (tmp_path / "theirs/config.py").write_text("k = 1.0")
    (tmp_path / "theirs/model.py").write_text(
        "def f(x):\n from . import config\n return x * config.k"
    )
    (tmp_path / "wave.py").write_text("k = 1.0\ndef f(x): return x * k")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "modules", sys.modules)
    monkeypatch.delitem(sys.modules, "wave", raising=False)
    model, wave = map(importlib.import_module, ("theirs.model", "wave"))
    name = "K".lower()
    functions = list(map(ag.jit, (model.f, wave.f, lambda x: x * getattr(wave, name))))
    assert [f(2.0) for f in functions] == [2, 2, 2]
    sys.modules["theirs.config"].k = wave.k = 5.0
    assert [f(2.0) for f in functions] == [10, 10, 10]
    for key in "theirs", "theirs.model", "theirs.config", "wave":
        del sys.modules[key]


def test_a_global_that_an_arguments_method_reads(compiles):
    exec("def scaled(self): return self.x * K", world := {"K": 1.0})

    class Point(NamedTuple):
        x: float
        scaled = world["scaled"]

    f = ag.jit(lambda p: p.scaled())
    for world["K"] in (1.0, 5.0):
        assert f(Point(2.0)) == 2 * world["K"]


def test_constants_of_pure_libraries_compile(compiles):
    polars, jnp = pytest.importorskip("polars"), pytest.importorskip("jax.numpy")
    alias, table, array = dict[str, float], polars.DataFrame({"k": [2.0], "s": ["a"]}), jnp.ones(2)
    normal, day = stats.norm(0, 2), date(2000, 1, 3)

    def f(x):
        factors = alias(k=3)["k"], table["k"][0], float(array[0]), normal.std(), day.day
        return x * np.prod(factors) + 0 * sys.float_info.epsilon * ag.stats.norm.logpdf(x)

    assert ag.jit(f)(1.0) == 36
    assert ag.vmap(ag.sqrt)(polars.Series([4.0, 9.0])).tolist() == [2, 3]


def test_another_librarys_constant_runs_in_python():
    pi = pytest.importorskip("sympy").pi
    assert one_warning("pi", lambda: ag.jit(lambda x: x * float(pi))(1.0)) == np.pi


# ---- Long calls


def test_a_long_scan_names_its_step_without_running_the_others_in_python():
    def growing(rate, step):
        return ag.scan(lambda y, _: (step(y, rate), None), 1.0, length=500_000)[0]

    first = next(i for i in itertools.count(350_000, 100) if i * np.log(1.002) > 709.7)
    with pytest.raises(OverflowError, match=f"Step {str(first)[:3]}"):
        ag.jit(ag.grad(growing))(1.002, lambda y, rate: y * rate + 0 * y * y)
    with pytest.raises(ValueError, match=r"Step 400001: sqrt\(-1"):
        ag.jit(growing)(4e5, lambda y, n: y + 1 + 0 * ag.sqrt(n + 1 - y))
    with pytest.raises(ag.UndefinedGradient, match="Step 400000: "):
        ag.jit(ag.grad(growing))(4e5, lambda y, n: y + 1 + 0 * n * ag.sqrt((n + 1 - y) ** 2) ** 2)


@pytest.mark.parametrize("way", ["jit", "vmap", "vsum", "scan", "fit"])
def test_an_undefined_gradient_names_its_row_and_its_line(way):
    def distance(w, x):
        return ag.sqrt((w - x) ** 2)

    xs = np.where(np.arange(30_000) == 29_000, 0.0, 1.0)
    model = nn.Neuron(1, None).with_parameters([V(0), V(0)])
    optimizer = nn.SGD(model.parameters(), 1e-300)
    run, place = {
        "jit": (lambda: ag.jit(ag.grad(distance))(0.0, 0.0), ""),
        "vmap": (lambda: ag.vmap(ag.grad(distance), (None, 0))(0.0, xs), "Row 29000: "),
        "vsum": (lambda: ag.jit(ag.grad(ag.vsum(distance, (None, 0))))(0.0, xs), "Row 29000: "),
        "scan": (
            lambda: ag.jit(
                ag.grad(lambda w: ag.scan(lambda c, x: (c + distance(w, x), None), w, xs)[0])
            )(0.0),
            "Step 29000: ",
        ),
        "fit": (
            lambda: nn.fit(model, [1, 1], [1, 0], distance, optimizer, epochs=1, compiled=True),
            "Row 1: ",
        ),
    }[way]
    line = distance.__code__.co_firstlineno + 1
    with pytest.raises(ag.UndefinedGradient, match=f"(?s)^{place}.*test_checks.py, line {line}"):
        run()


def test_a_slow_loop_is_named(monkeypatch, capsys):
    monkeypatch.setattr("autograd_lite.compiler.progress.PATIENCE", 0)

    def f(x):
        for _ in range(11_000):
            x = x * 0.5 + 1
        return x

    assert ag.jit(f)(0.0) == 2
    notice = capsys.readouterr().err
    assert f"test_checks.py, line {f.__code__.co_firstlineno + 1}" in notice and "ag.scan" in notice
