"""Compiled code gives what plain Python gives: branches, loops, indices, whole numbers, types."""

import copy
import math
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn

FLOATS = ["x", "y", "SCALE", "TABLE[k % 3]", "WEIGHTS.get(k, 1.5)", "box.level", "0.25", "n"]
WHOLES = ["k", "n", "STEPS", "2", "(k & 3)", "(k >> 1)", "(k // 2)", "(-k % 3)", "abs(k - n)"]


def random_program(rng):
    def whole():
        a, b = rng.choices(WHOLES, k=2)
        return rng.choice([a, f"({a} + {b})", f"({a} * {b} % 5)", f"({a} ^ {b})", f"min({a}, {b})"])

    def number(depth=2):
        if not depth:
            return rng.choice(FLOATS)
        a, b = number(depth - 1), number(depth - 1)
        forms = [f"({a} + {b})", f"({a} * {b} / 3)", f"({a} - {whole()})", f"ag.sin({a})", a]
        forms += [f"max({a}, {b})", f"sorted([{a}, {b}, y])[1]", f"({a} if {test(0)} else {b})"]
        forms += [f"ag.where({test(0)}, lambda: {a}, {b})", f"({a} % 2)", f"math.floor({a})"]
        return rng.choice(forms)

    def test(depth=1):
        relation = rng.choice(["<", ">=", "==", "!="])
        tests = [f"{number(depth)} {relation} {number(0)}", f"{whole()} {relation} {whole()}"]
        return rng.choice([*tests, "on", "on is True", f"{whole()} in (1, 2)", "k & 1"])

    def statement():
        name = rng.choice("xy")
        return rng.choice(
            [
                f"{name} = {number()}",
                f"if {test()} and {test(0)}: {name} = {number()}",
                f"if {test()} or not {test(0)}: return {number()}",
                f"for _ in range({whole()} % 3): {name} = {number(1)}",
                f"while abs({name}) > 1: {name} = {name} / 3",
            ]
        )

    lines = [statement() for _ in range(4)]
    return "\n    ".join(["def f(x, y, k, n, on):", *lines, "return x + y"])


class Box:
    level = 0.5


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.filterwarnings("ignore:Compiled code has")
def test_random_programs_give_what_python_gives(seed):
    rng, box = random.Random(seed), Box()
    world = {"SCALE": 2.0, "STEPS": 1, "TABLE": np.ones(3), "WEIGHTS": {1: 10.0}, "box": box}
    exec(source := random_program(rng), world := {**world, "ag": ag, "math": math})
    f, one, many = world["f"], ag.jit(world["f"]), ag.vmap(world["f"])
    slope = ag.jit(ag.grad(f))
    changes = [
        lambda: world.update(SCALE=rng.uniform(-2, 2), STEPS=rng.randrange(4)),
        lambda: world["TABLE"].__setitem__(rng.randrange(3), rng.random()),
        lambda: world["WEIGHTS"].update({rng.randrange(3): rng.random()}),
        lambda: setattr(box, "level", rng.random()),
    ]
    for change in rng.sample(changes, 2):
        rows = [
            (
                rng.uniform(-3, 3),
                rng.choice([0.25, -1.5]),
                rng.randint(-1, 3),
                2,
                rng.random() < 0.5,
            )
            for _ in range(5)
        ]
        expected = pytest.approx([f(*row) for row in rows], rel=1e-12, abs=1e-13)
        assert [one(*row) for row in rows] == expected, source
        assert many(*map(list, zip(*rows, strict=True))).tolist() == expected, source
        assert slope(*rows[0]) == pytest.approx(ag.grad(f)(*rows[0]), rel=1e-11), source
        change()


# Statements on a float x, an array v, a list seen, a dict state and a frame d. Some are harmless.
STATEMENTS = {
    "plain": [
        "x = x * v[1] + 1",
        "u = v * 1.0; u[0] = x; u += 1; x = u.sum()",
        "x = x + len(seen) + state['n']",
        "x = ag.scan(lambda c, y: (c / 2 + y, None), x, v)[0]",
        "x = x + (1 if isinstance(x, float) else 2)",
    ],
    "writes": [
        "v[0] = x",
        "v *= 2",
        "v[1:][0] += 1",
        "if x > 1: seen.append(x)",
        "state['n'] += 1",
        "state['n'] = max(state['n'], x)",
        "d['c'] = d.a * x",
        "v.sort()",
    ],
    "types": [
        "x = x * x if type(x) is float else x",
        "x = x / 255 if v.dtype == np.uint8 else x",
        "x = x + isinstance(v[0], np.floating)",
        "x = x + hasattr(v[0], 'dtype') + (type(v) is np.ndarray)",
        "x = x + ((x > 0) is True)",
    ],
    "exceptions": [
        "try: x = ag.log(x)\n    except ValueError: x = -3.0",
        "try: x = 1 / (x > 0)\n    except ZeroDivisionError: x = 7.0",
        "try: x = x + [1, 2][int(x)]\n    except IndexError: pass",
        "try: x = x + np.interp(0.5, [0, 1], v[:2]).item()\n    except Exception: x = 1e10",
        "try: x = x + state['absent']\n    except KeyError: x = x / 2",
    ],
    "pandas": [
        "x = x + d.select_dtypes('number').shape[1]",
        "x = x + d.sum(numeric_only=True).sum()",
        "x = x + d.a.to_numpy() @ d.b.fillna(0).to_numpy()",
        "x = x + d.b.count() + pd.isna(d.b).sum()",
        "x = x + (x * d.b).sum()",
        "x = x + len(d.dropna()) + d.a[d.name == 'p'].sum()",
    ],
}


def random_call(rng):
    size, kind = rng.choice([3, 300]), rng.choice([np.float64, np.float64, np.uint8])
    v = np.array([rng.randint(1, 9) for _ in range(size)], kind)
    gap = rng.choice([math.nan, 2.0])
    frame = pd.DataFrame({"a": [rng.random(), 1.0], "b": [1.0, gap], "name": ["p", "q"]})
    return rng.choice([0.0, 1.0, rng.uniform(-3, 3)]), v, [], {"n": 0}, frame


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", STATEMENTS)
def test_random_programs_that_write_test_types_catch_and_use_pandas(kind, seed, fallbacks):
    rng = random.Random(f"{kind} {seed}")
    lines = rng.sample(STATEMENTS["plain"], 2) + rng.sample(STATEMENTS[kind], 1 + seed % 2)
    rng.shuffle(lines)
    source = "\n    ".join(["def f(x, v, seen, state, d):", *lines, "return x"])
    exec(source, world := {"ag": ag, "np": np, "pd": pd})
    compiled = ag.jit(world["f"])
    for given in (random_call(rng) for _ in range(4)):
        plain = copy.deepcopy(given)
        for _ in range(2):
            with warnings.catch_warnings(action="ignore"):
                found, expected = compiled(*given), world["f"](*plain)
            assert found == pytest.approx(expected, rel=1e-12), source
            np.testing.assert_equal(given[:4], plain[:4], source)
            assert given[4].equals(plain[4]), source
    assert kind != "plain" or not fallbacks, source


def test_whole_numbers(compiles):
    assert ag.vmap(lambda k: ag.where(k & 1, -1, 1))([0, 1, 2, 3]).tolist() == [1, -1, 1, -1]
    lookup = ag.jit(lambda k: {1: 10.0}.get(k, 1.0))
    assert [lookup(1), lookup(2), lookup(1.0), lookup(True)] == [10, 1, 10, 10]

    def f(a, b):
        return [a // b, a % b, *divmod(a, -b), a**2, ~a, a | b, a << 2, b**-1, round(a / b), -a]

    for a, b in [(7, 2), (-7, 2), (5, -3), (0, 4)]:
        assert ag.jit(f)(a, b) == pytest.approx(f(a, b), rel=1e-15)
    assert ag.jit(lambda k: len(str(k)) + k.bit_length())(300) == 12


def test_whole_numbers_too_large_for_a_float_stay_exact():
    def f(k):
        return (k * k + 1) % 10

    for k in (3, 10**9 + 7, 2**53 + 1, 10**400):
        assert ag.jit(f)(k) == f(k)
    ks = [3, 10**9 + 7, 2**53 + 1]
    assert ag.vmap(f)(ks).tolist() == list(map(f, ks))


def test_a_whole_number_is_traced_once_unless_it_is_asked_for(capsys):
    f = ag.jit(lambda x, n: print("traced") or x**n + n)
    assert [f(2.0, n) for n in range(1, 6)] == [3, 6, 11, 20, 37]
    assert capsys.readouterr().out == "traced\n"


def test_what_is_not_a_number_is_part_of_the_key():
    f = ag.jit(lambda x, on=None: 2 * x if on is True else 3 * x if on == "thrice" else x)
    for _ in range(2):
        assert [f(1.0, on) for on in (True, False, "thrice", None, 1)] == [2, 1, 3, 1, 1]
    flagged = ag.vmap(lambda x, on: 2 * x if on is True else x)
    assert flagged([1, 1], [True, False]).tolist() == [2, 1]
    apply = ag.jit(lambda g, x: g(x))
    assert [apply(ag.exp, 0), apply(abs, -3), apply(ag.exp, 0)] == [1, 3, 1]


def test_type_tests_answer_as_for_the_real_argument():
    def f(x):
        return [isinstance(x, kind) for kind in (float, int, bool, np.ndarray, V)]

    compiled = ag.jit(f)
    for x in (1.5, 2, True, np.ones(2), np.ones(999), 1.5):
        assert compiled(x) == f(x)
    with pytest.warns(RuntimeWarning, match=r"type\(x\)"):
        assert ag.jit(lambda x: 1 if type(x) is float else 2)(0.5) == 1
    with pytest.warns(RuntimeWarning, match=r"type\(x\)"):
        assert ag.jit(lambda x: (x, 1) if type(x) is float else x)(0.5) == (0.5, 1)
    with pytest.warns(RuntimeWarning, match=r"type\(x\)"):
        assert ag.vsum(lambda x: 1 if type(x) is float else 2)(np.ones(200)) == 200


def kepler(M, e):
    E = M
    while abs(step := (E - e * ag.sin(E) - M) / (1 - e * ag.cos(E))) > 1e-13:
        E -= step
    return E


def test_newtons_while(compiles):
    rng = np.random.default_rng(0)
    M, e = rng.uniform(0.1, 6, 5000), rng.uniform(0, 0.8, 5000)
    E, slope = ag.vmap(ag.value_and_grad(kepler))(M, e)
    assert np.allclose(E - e * np.sin(E), M, atol=1e-12, rtol=0)
    assert np.allclose(slope, 1 / (1 - e * np.cos(E)), rtol=1e-5)
    assert ag.jit(ag.grad(kepler))(M[0], e[0]) == pytest.approx(slope[0])


def test_data_is_the_number_without_a_gradient(compiles):
    def loss(logits):
        top = max(v.data for v in logits)
        return top + ag.log(sum((v - top).exp() for v in logits)) - logits[0]

    for logits in ([1.0, 2.0, 0.0], [3.0, 2.0, 0.0]):
        assert ag.jit(ag.grad(loss))(logits) == pytest.approx(ag.grad(loss)(logits))
    assert ag.jit(ag.grad(lambda x: x * x.data))(3.0) == 3


class Spring:
    def __init__(self, k):
        self.k, self.time = k, 0

    @ag.jit
    def energy(self, x):
        return self.k * x**2 / 2

    @ag.vmap
    def forces(self, x):
        return -self.k * x


def test_methods(compiles):
    soft, hard = Spring(2), Spring(8)
    for _ in range(2):
        assert (soft.energy(1.0), hard.energy(1.0)) == (soft.k / 2, 4)
        assert (soft.forces([1, 2]).tolist(), hard.forces([1])[0]) == ([-soft.k, -2 * soft.k], -8)
        soft.k = 6
    assert ag.jit(Spring.energy.f.__get__(hard))(2) == 16


@pytest.mark.parametrize("compile_it", [lambda f: np.vectorize(ag.jit(f)), ag.vmap])
def test_past_many_variants_it_is_still_right_and_says_so_once(compile_it):
    table = [float(i * i) for i in range(100)]

    def look_up(i):
        return table[i]

    f = compile_it(look_up)
    with warnings.catch_warnings(record=True, action="always") as heard:
        assert f(np.arange(100)).tolist() == f(np.arange(100)).tolist() == table
    (warning,) = heard
    line = look_up.__code__.co_firstlineno + 1
    assert f"test_same_python.py, line {line}" in str(warning.message)
    assert "ag.take" in str(warning.message)


def test_errors_and_their_handlers_are_pythons():
    def f(x):
        if x < -5:
            raise KeyError("far too low")
        try:
            return ag.log(x)
        except ValueError:
            return -99.0

    compiled = ag.jit(f)
    assert [compiled(x) for x in (1.0, -1.0, 1.0)] == ag.vmap(f)([1, -1, 1]).tolist() == [0, -99, 0]
    with pytest.raises(KeyError, match="far too low"):
        compiled(-9.0)
    with pytest.raises(ValueError, match="log"):  # and not a loop for ever on NaN
        ag.jit(lambda x: next(i for i in range(10**9) if ag.log(x) < i))(-1.0)


def test_a_refusal_counts_even_if_it_is_caught():
    def f(x):
        try:
            return math.exp(x)
        except TypeError:
            return 0.0

    with pytest.warns(RuntimeWarning, match=r"ag\.exp"):
        assert ag.jit(f)(1.0) == math.e
    with pytest.raises(TypeError, match=r"ag\.exp"):
        ag.jit(ag.grad(f))(1.0)


def test_questions_and_recursion_in_lazy_branches():
    def halvings(x):
        return ag.where(x < 1, 0, lambda: 1 + halvings(x / 2))

    def clipped_log(x):
        return ag.where(x > 0, lambda: min(ag.log(x), 1), lambda: [5][int(x)])

    xs = [0.5, 3, 1e9]
    assert list(map(ag.jit(halvings), xs)) == ag.vmap(halvings)(xs).tolist() == [0, 2, 30]
    xs = [0.0, 1.0, 100.0, -1.0]
    assert list(map(ag.jit(clipped_log), xs)) == ag.vmap(clipped_log)(xs).tolist() == [5, 0, 1, 5]


def test_a_primitive_may_branch(compiles):
    huber = ag.primitive(
        "huber",
        lambda x: x * x / 2 if abs(x) < 1 else abs(x) - 0.5,
        lambda x, out: [max(-1, min(1, x))],
    )
    xs = np.array([-3, 0.5, 2])
    assert ag.vmap(ag.grad(huber))(xs).tolist() == [-1, 0.5, 1]
    assert ag.grad(ag.vsum(lambda w, x: huber(w * x), (None, 0)))(1.0, xs) == 5.25


def test_class_weights_in_compiled_fit(compiles):
    weights = {0: 1.0, 1: 5.0}
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 3

    def loss(logits, label):
        return weights.get(label, 0.5) * nn.cross_entropy(logits, label)

    model = nn.MLP(3, [12, 3], seed=0)
    for weights[1] in (5.0, 2.0):
        expected = np.mean([loss(model(x), int(k)).data for x, k in zip(X, y, strict=True)])
        optimizer = nn.SGD(model.parameters(), 0.1)
        history = nn.fit(model, X, y, loss, optimizer, epochs=2, batch_size=30, compiled=True)
        assert history.loss[0] == pytest.approx(expected, rel=1e-12)
