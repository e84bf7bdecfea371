"""`vsum`, `scan` and `take`, alone and together. The oracle is a plain loop on the eager engine."""

import _thread
import math
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from autograd_lite.compiler.runtime import executable, workers

RNG = np.random.default_rng(0)
X, LABELS, W = RNG.normal(size=(301, 3)), RNG.integers(0, 2, 301), np.array([0.3, -0.2, 0.5])


def close(found, expected):
    return np.allclose(found, expected, rtol=1e-9, atol=1e-11)


def logistic(w, x, y):
    z = x @ w
    return ag.softplus(z) - y * z


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit])
def test_a_likelihood_with_its_gradient_and_hessian(wrap, any_host, compiles):
    loss, p = ag.vsum(logistic, (None, 0, 0)), 1 / (1 + np.exp(-X @ W))
    value, slopes = wrap(ag.value_and_grad(loss))(W, X, LABELS)
    assert close(value, np.sum(np.logaddexp(0, X @ W) - LABELS * (X @ W)))
    assert close(slopes, X.T @ (p - LABELS))
    assert close(wrap(ag.hessian(lambda w: loss(w, X, LABELS)))(W), X.T * (p * (1 - p)) @ X)


@pytest.mark.parametrize("rows", [3, 1000])
def test_in_the_graph_a_vsum_is_one_node(rows):
    a, b, xs = V(2), V(3), np.arange(rows)
    node = ag.vsum(lambda a, x: a * b * x + a, (None, 0))(a, xs)
    assert [(e.source is x, e.local) for e, x in zip(node.edges, (a, b), strict=True)] == [
        (True, 3 * xs.sum() + rows),
        (True, 2 * xs.sum()),
    ]
    assert f"{3 * xs.sum() + rows}" in str(ag.explain(node.named("S"), a))
    third = ag.grad(ag.grad(ag.grad(lambda a: ag.vsum(lambda x: (a * x) ** 4)(xs % 3))))
    assert third(1.0) == ag.jit(third)(1.0) == 24 * ((xs % 3) ** 4).sum()


def test_a_vsum_does_not_depend_on_the_number_of_cores(monkeypatch):
    monkeypatch.setattr(executable, "OPERATIONS_AT_ONCE", 100)
    xs, totals = RNG.normal(size=30_000), set()
    for cores in (1, 2, 5):
        monkeypatch.setattr(workers, "cores", lambda cores=cores: cores)
        totals.add(ag.vsum(ag.exp)(xs))
    (total,) = totals
    assert total == pytest.approx(math.fsum(np.exp(xs)), rel=1e-14)


def test_a_vsum_needs_no_memory_for_each_row():
    xs = np.ones(4_000_000)
    tracemalloc.start()
    assert ag.jit(ag.grad(ag.vsum(lambda w, x: w * x, (None, 0))))(2.0, xs) == len(xs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < xs.nbytes / 4


def looped(f, in_axes=0):
    def total(*args):
        axes = in_axes if isinstance(in_axes, tuple) else (0,) * len(args)
        count = len(args[axes.index(0)])
        rows = (
            [x if a is None else x[i] for x, a in zip(args, axes, strict=True)]
            for i in range(count)
        )
        return sum(f(*row) for row in rows)

    return total


def scanned(step, carry, xs=None, length=None):
    ys = []
    for x in [None] * length if xs is None else zip(*xs, strict=True) if type(xs) is tuple else xs:
        carry, y = step(carry, x)
        ys.append(y)
    return carry, None if ys[0] is None else ag.array(ys)


class Plainly:
    vsum, scan, take = looped, scanned, staticmethod(lambda table, i: table[int(i)])


def huber(w, m):
    def one(x):
        miss = x @ w
        return miss**2 / 2 if abs(miss) < 0.5 else ag.sqrt(abs(miss) - 0.5)

    return m.vsum(one)(X[:40])


def pendulum(w, m, steps=30):
    def step(state, _):
        angle, speed = state
        return (angle + 0.1 * speed, speed - 0.1 * w[1] * ag.sin(angle)), angle

    return m.scan(step, (w[0], 0), length=steps)


def bouncing(w, m):
    def step(state, push):
        height, speed = state[0] + 0.2 * state[1], state[1] - w[2] + push * w[1]
        return ((-height, -0.8 * speed) if height < 0 else (height, speed)), None

    return m.scan(step, (w[0], 0.0), X[:25, 0] / 10)[0][0]


def scan_in_scan(w, m):
    def outer(c, x):
        c, inner = m.scan(lambda d, _: (ag.tanh(d * w[1] + x), d), c, length=3)
        return c, inner.sum()

    last, ys = m.scan(outer, w[0], X[:4, 0])
    return last + ys @ ys


def descent(w, m):
    slope = ag.grad(lambda v: m.vsum(lambda x: ag.cos(v * x[0] - w[1]))(X[:20]))
    return m.scan(lambda v, _: (v - w[2] * slope(v) / 20, None), w[0], length=3)[0]


def uses_a_trajectory(w, m):
    ys = pendulum(w, m, 6)[1]
    return m.vsum(lambda x: m.scan(lambda c, y: (c * x + y, None), w[2], ys)[0])(X[:5, 0])


def counting(w, m):
    def step(carry, _):
        i, total = carry
        return (i + 1, total * m.take(w, i % 3) + m.take(X, i)[1]), None

    return m.scan(step, (0, 0), length=7)[0][1]


PROGRAMS = [
    huber,
    bouncing,
    scan_in_scan,
    descent,
    uses_a_trajectory,
    counting,
    lambda w, m: ag.log(m.vsum(lambda x: ag.exp(x @ w))(X)) * m.vsum(lambda x: x * w[0])(X[:9, 0]),
    lambda w, m: m.vsum(lambda x: m.vsum(lambda y: ag.sin(x[0] * y @ w))(X[:5]))(X[:7]),
    lambda w, m: m.vsum(lambda k, x: (m.take(w, k) - x) ** 3)(LABELS, X[:, 0]),
    lambda w, m: m.vsum(lambda v, x: v**2 * x)(w, [1, 2, 3]),
    lambda w, m: m.vsum(lambda x: ag.where(x > 0, lambda: ag.log(x * w[0]), w[1] * x))(X[:20, 0]),
    lambda w, m: ((pendulum(w, m, 301)[1] - X[:, 0]) ** 2).mean(),
    lambda w, m: (ys := pendulum(w, m, 600)[1])[-1] * np.sum(ys[1::2] * ys[-2::-2]),
    lambda w, m: m.vsum(lambda y, x: ag.cos(y - x[1]))(pendulum(w, m, 301)[1], X),
    lambda w, m: m.scan(
        lambda h, xy: (np.tanh(h * w + xy[0]) * xy[1], None), np.zeros(3), (X[:6], W.repeat(2))
    )[0].sum(),
    lambda w, m: ag.where(w[0] < 0, lambda: pendulum(np.sqrt(-w), m)[0][0], w[0] ** 3),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_loops_compose_with_every_transform(program, compiles):
    def f(w):
        return program(w, ag)

    def plain(w):
        return program(w, Plainly)

    value, slopes = ag.value_and_grad(plain)(W)
    second = ag.hessian(plain)(W)
    assert close(ag.jit(f)(W), value)
    assert close(np.hstack(ag.jit(ag.value_and_grad(f))(W)), [value, *slopes])
    assert close(ag.jit(lambda w: ag.jvp(f, (w,), (W,))[1])(W), slopes @ W)
    assert close(ag.jit(ag.hessian(f))(W), second)
    assert close(ag.jit(lambda w: ag.jvp(ag.grad(f), (w,), (W,))[1])(W), second @ W)
    rows = np.outer([1, 1.1, 0.7], W)
    assert close(ag.vmap(ag.grad(f))(rows), list(map(ag.grad(plain), rows)))


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("fewest", [1, math.inf])
def test_they_give_the_same_without_jit(program, fewest, monkeypatch):
    monkeypatch.setattr("autograd_lite.compiler.vsum.FEWEST_COMPILED", fewest)
    for derivative in (ag.grad, ag.hessian):
        found, expected = (derivative(lambda w, m=m: program(w, m))(W) for m in (ag, Plainly))
        assert close(found, expected)


def test_a_later_call_may_take_other_branches(compiles):
    f = ag.jit(ag.grad(lambda w: huber(w, ag) + bouncing(w, ag)))
    for w in (W / 1000 + [9, 0, 0] * np.array(0.001), W, [90, 1, 0.1]):
        assert close(f(w), ag.grad(lambda w: huber(w, Plainly) + bouncing(w, Plainly))(w))


def test_scan_stacks_each_number_of_y(compiles):
    def f(xs):
        return ag.scan(lambda c, x: (c + x["a"], {"c": c, "v": [x["b"] * 2]}), 0.0, xs)

    for count in (3, 300):
        xs = {"a": np.ones(count), "b": X[:count]}
        for last, ys in (f(xs), ag.jit(f)(xs)):
            assert last == count and ys["c"].tolist() == list(range(count))
            assert np.array_equal(ys["v"][0], 2 * X[:count])


def test_a_large_array_is_an_array(compiles):
    def f(A, v):
        B = A * 2
        B[0, 0] = v[0]
        mask = A[:, 0] > 0
        parts = (
            (A @ v).sum(),
            A.mean(axis=0),
            A.sum(axis=1),
            A.T[1, 2],
            B.sum(),
            A[5],
            ag.exp(A)[-1],
        )
        return *parts, np.where(mask, A[:, 1], 0).sum(), (A - A.mean(axis=0))[::-1], len(A)

    for found, expected in zip(ag.jit(f)(X, W), f(X, W), strict=True):
        assert close(found, expected)


def program_size(f, *args):
    compiled = ag.jit(f)
    compiled(*args)
    (program,) = compiled.programs()
    return len(str(program).splitlines())


def test_the_program_does_not_grow_with_rows_or_steps():
    def misfit(w, data):
        return ((pendulum(w, ag, len(data))[1] - data) ** 2).sum()

    sizes = {program_size(ag.value_and_grad(misfit), W, np.ones(n)) for n in (300, 30_000)}
    assert len(sizes) == 1 and sizes.pop() < 200


def test_a_sum_and_its_gradient_take_one_pass():
    compiled = ag.jit(ag.value_and_grad(ag.vsum(logistic, (None, 0, 0))))
    compiled(W, X, LABELS)
    (program,) = compiled.programs()
    assert str(program).count("= loop") == 1


def test_many_directions_become_a_loop(any_host, compiles):
    A, x = RNG.normal(size=(15, 14)), RNG.normal(size=14)
    p = np.exp(A @ x) / np.exp(A @ x).sum()
    f = ag.hessian(lambda x: ag.logsumexp(A @ x) + x @ x / 2)
    assert close(ag.jit(f)(x), A.T @ (np.diag(p) - np.outer(p, p)) @ A + np.eye(14))
    assert close(ag.jit(ag.jacobian(lambda x: np.sin(A @ x)))(x), np.cos(A @ x)[:, None] * A)
    trace = ag.grad(lambda x: np.trace(ag.hessian(lambda v: (v**4).sum())(x)))
    assert close(ag.vmap(trace)(A), 24 * A)


def test_errors_name_the_row_or_the_step():
    xs = np.ones(100_000)
    xs[98_765] = -1
    for wrap in (lambda f: f, ag.jit):
        with pytest.raises(ValueError, match=r"Row 98765: log\(-1"):
            wrap(ag.grad(ag.vsum(lambda w, x: ag.log(w * x), (None, 0))))(1.0, xs)
        for rows in (80, 200):
            gap = np.where(np.arange(rows) == 77, np.nan, 1)
            with pytest.raises(ag.UndefinedGradient, match="Row 77: "):
                wrap(ag.grad(ag.vsum(lambda w, x: ag.log(w * x), (None, 0))))(1.0, gap)
        with pytest.raises(ValueError, match=r"Step 3: sqrt\(-0.5"):
            wrap(lambda c: ag.scan(lambda c, _: (c - 1, ag.sqrt(c)), c, length=9))(2.5)
        with pytest.raises(IndexError, match="row 3 in a table of 3"):
            wrap(lambda i: ag.take(W, i))(3)
        with pytest.raises(TypeError, match="whole number"):
            wrap(lambda i: ag.take([V(1), V(2)], i))(0.5)
        assert math.isnan(wrap(ag.vsum(ag.log, on_error="nan"))(xs))
        assert wrap(ag.vsum(ag.exp, on_error="nan"))(1000 * xs) == math.inf


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ag.scan(lambda c, x: c + x, 0, [1]), "pair"),
        (lambda: ag.scan(lambda c, x: (c, x), 0), "length"),
        (lambda: ag.scan(lambda c, x: (c, x), 0, [1, 2], length=3), r"\[2, 3\]"),
        (lambda: ag.scan(lambda c, x: (c, [0] * x), 0, [1, 2]), "same shape"),
        (lambda: ag.vsum(ag.atan2)([1, 2], 3), "None"),
        (lambda: ag.take({0: 1}, 0), "list or an array"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_take_needs_no_variant_for_each_index(compiles):
    table, indices = np.arange(600.0).reshape(200, 3), np.arange(-200, 200)
    assert np.array_equal(ag.vmap(lambda i: ag.take(table, i))(indices), table[indices])
    rows = ag.vmap(lambda t, i: ag.take(t, i), (None, 0))
    assert np.array_equal(rows(table, indices), table[indices])
    assert rows([[1, 2], [3, 4]], [1, 0])[0].tolist() == [3, 1]
    assert ag.vmap(lambda row, i: ag.take(row, i))(table, indices[:200] % 3)[4] == table[4, 2]


def test_a_tape_that_would_not_fit_is_refused():
    f = ag.grad(lambda x: ag.scan(lambda c, _: (ag.sin(c), None), x, length=10**13)[0])
    with pytest.raises(MemoryError, match="GB"):
        ag.jit(f)(1.0)


def counted(x, steps):
    return ag.scan(lambda c, _: (c + 1, None), x, length=steps)[0]


@pytest.mark.parametrize(
    "endless",
    [
        lambda: ag.jit(lambda x: counted(x, 10**13))(1.0),
        lambda: ag.vmap(lambda x: counted(x, 10**13))(np.ones(1000)),
        lambda: ag.jit(ag.vsum(lambda x: counted(x, 10**13)))(np.ones(1000)),
        lambda: ag.jit(lambda x: ag.scan(lambda c, _: (counted(c, 10**12), None), x, length=3))(
            1.0
        ),
    ],
    ids=["alone", "in vmap", "in vsum", "in scan"],
)
def test_ctrl_c_stops_a_long_scan(endless):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(1, _thread.interrupt_main).start()
        endless()


def test_after_ctrl_c_a_scan_runs_to_its_end_again():
    f = ag.jit(lambda x: counted(x, 10**8))
    assert f(0.0) == 1e8
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
        while f(1.0) == 1e8 + 1:
            pass
    assert f(2.0) == 1e8 + 2


class Speller(nn.Module):
    def __init__(self):
        self.letters = [[V(x) for x in row] for row in RNG.normal(size=(9, 6))]
        self.layer = nn.Layer(6, 6, "tanh", seed=0)

    def __call__(self, word):
        def step(h, letter):
            return self.layer(
                [a + b for a, b in zip(h, ag.take(self.letters, letter), strict=True)]
            ), None

        return ag.total(ag.scan(step, [0.0] * 6, word[1:])[0]) * ag.take(self.letters, word[0])[0]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_fit_compiles_rows_of_unequal_length(compare, batch_size):
    words = [RNG.integers(0, 9, 1 + i % 4).tolist() for i in range(14)]
    compare(Speller(), words, list(map(len, words)), nn.squared_error, batch_size=batch_size)


def test_they_work_with_no_compiler_installed():
    script = """
import sys
sys.modules["numpy"] = sys.modules["llvmlite"] = None
import autograd_lite as ag
def f(w):
    last, ys = ag.scan(lambda c, i: (c * ag.take([w, 2], i), c), 1, [0, 1, 0])
    return last + ag.vsum(lambda w, y: w * y, (None, 0))(w, ys)
print(ag.value_and_grad(f)(3))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(48.0, 31.0)\n"


def draws(a):
    rng = np.random.default_rng(0)
    return ag.scan(lambda c, _: (c * a + rng.normal(), None), 0.0, length=5)[0] + ag.vsum(
        lambda x: x * rng.normal()
    )(W)


def counts_its_steps(a):
    i, items, seen, buffer = 0, iter([3, 5, 7]), [], ag.array(np.zeros(2))

    def count(c, _):
        nonlocal i
        i += 1
        return c * a + i, None

    def fill(c, x):
        buffer[0] += x * a
        seen.append(c)
        return c + buffer[0], None

    total = ag.scan(count, 0.0, length=4)[0] + ag.scan(fill, a, W)[0] + sum(seen)
    return total + ag.scan(lambda c, _: (c * a + next(items), None), 0.0, length=3)[0]


def skips_its_first_step(a):
    state, items = {"is_first": True}, iter(range(9))

    def step(c, x):
        c, state["is_first"] = c if state["is_first"] else c + a * x, False
        return c, None

    def taking(c, _):
        for item in items:
            return c * a + item, None

    return ag.scan(step, 0.0, W)[0] + ag.scan(taking, 0.0, length=3)[0]


@pytest.mark.parametrize("f", [draws, counts_its_steps, skips_its_first_step])
def test_a_step_with_a_state_of_its_own_is_written_out(f):
    def plain(a):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ag, "vsum", looped)
            return f(a)

    assert ag.jit(f)(0.9) == pytest.approx(plain(0.9), rel=1e-14)


def test_a_carry_that_is_changed_in_place_or_put_in_another_order(compiles):
    def step(carry, x):
        carry["v"][0] += x
        return {"n": carry["n"] + 1, "v": carry["v"]}, carry["v"]

    def f(xs):
        return ag.scan(step, {"v": np.zeros(1), "n": 0}, xs)[1]

    xs = np.array([1.0, 2.0])
    assert f(xs).tolist() == ag.jit(f)(xs).tolist() == [[1], [3]]
    assert ag.jit(lambda i: ag.take([np.sin, np.cos], i)(0.0))(1) == 1


def test_a_buffer_that_is_used_again_changes_no_derivative():
    def f(w, scale=1):
        total, buffer = 0, np.empty(len(X))
        for i in (1, 2):
            buffer[:] = i * X[:, 0]
            total += ag.vsum(lambda x: scale * ag.exp(w * x))(buffer)
        return total

    xs = np.concatenate([X[:, 0], 2 * X[:, 0]])
    assert close([ag.hessian(f)(0.3), ag.jit(ag.hessian(f))(0.3)], xs**2 @ np.exp(0.3 * xs))
    with pytest.raises(ValueError, match="copy"):
        ag.grad(f)(0.3, V(1))


def test_a_second_derivative_through_two_arrays_of_whole_numbers(compiles):
    f = ag.hessian(lambda p, k, mask: (k * p**2 * mask).sum())
    assert ag.jit(f)(0.1, np.arange(len(X)), LABELS) == 2 * np.arange(len(X)) @ LABELS


def test_a_gate_in_a_vsum_blocks_an_infinite_slope(compiles):
    f = ag.vsum(lambda w, x: ag.sqrt(ag.relu(w * x)), (None, 0))
    assert ag.grad(f)(1.0, [-1, 4]) == 1
    assert ag.hessian(f)(1.0, [-1, 4]) == -0.5
