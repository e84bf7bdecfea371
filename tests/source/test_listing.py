import math
import random
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

import autograd_lite as ag
from autograd_lite import Value as V, nn


def notes(f, *args, **options):
    found = ag.listing(ag.record(f, **options)(*args))
    return [(line.text, note) for line in found.lines for note in line.notes]


def test_each_line_has_its_nodes_largest_value_and_largest_gradient():
    def f(x):
        y = -3 * x + 1  # a comment

        return y * y

    listing = ag.listing(ag.record(f)(2))
    assert [(x.text, x.nodes, x.value, x.gradient) for x in listing.lines] == [
        ("def f(x):", 1, 2, 30),
        ("y = -3 * x + 1  # a comment", 2, -6, -10),
        ("", 0, None, None),
        ("return y * y", 1, 25, 1),
    ]
    assert re.search(r"2 +−6 +−10 +y = -3", str(listing))
    with pytest.raises(ValueError, match="not recorded"):
        ag.listing(V(1) * 2)


def test_source_stays_text():
    def f(x):
        return x * len("<script>|*a*`")

    listing = ag.listing(ag.record(f)(2))
    for page in (
        MarkdownIt("js-default", {"html": True}).render(listing.markdown()),
        listing._repr_html_(),
    ):
        assert "&lt;script&gt;|*a*`" in page


POINTS = np.random.default_rng(0).normal(size=(200, 2))


def distances_by_array(q):
    d = np.sqrt(((POINTS - q) ** 2).sum(axis=1))
    return d.sum()


def distances_by_loop(q):
    total = 0
    for x, y in POINTS:
        d = ((x - q[0]) ** 2 + (y - q[1]) ** 2) ** 0.5
        total += d
    return total


DISTANCES = [(distances_by_array, "sqrt(0.0)"), (distances_by_loop, "pow(0.0, 0.5)")]


@pytest.mark.parametrize(("f", "operation"), DISTANCES)
def test_a_zero_distance_is_found_with_its_item(f, operation):
    [(text, note)] = notes(f, POINTS[137])
    assert text.startswith("d = ") and operation in note and "137 of 200" in note
    assert notes(f, POINTS[137] + 0.1) == []


TRANSFORMS = {
    "grad": lambda f, q: ag.grad(f)(q),
    "jit": lambda f, q: ag.jit(ag.grad(f))(q),
    "vmap": lambda f, q: ag.vmap(ag.grad(f))(np.array([q + 1, q])),
    "jvp": lambda f, q: ag.jvp(f, (q,), (np.ones(2),)),
    "vjp": lambda f, q: ag.vjp(f, q)[1](1.0),
    "hessian": lambda f, q: ag.hessian(f)(q),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("f", "operation"), DISTANCES)
def test_a_transform_names_the_line_and_the_operation(transform, f, operation):
    with pytest.raises(ag.UndefinedGradient) as caught:
        TRANSFORMS[transform](f, POINTS[137])
    message = str(caught.value)
    assert f"arose at {operation}" in message and "137 of 200" in message
    assert re.search(r"test_listing.py, line \d+: d = ", message)


def test_a_second_derivative_names_the_line_of_the_first():
    def f(x):
        y = abs(x)
        return y * y

    with pytest.raises(ag.UndefinedGradient, match=r"line \d+: y = abs"):
        ag.grad(ag.grad(f))(0.0)


def test_a_nan_from_numpy_names_its_line_and_item():
    def f(v):
        logs = np.log(v)
        return logs.sum()

    with pytest.raises(ValueError, match=r"item 2 of 3.*line \d+: logs = np.log"):
        ag.grad(f)(np.array([1.0, 2.0, -1.0]))
    [(text, note)] = notes(f, np.array([1.0, 2.0, -1.0]))
    assert text == "logs = np.log(v)" and "NaN, from log(-1.0) at item 2 of 3" in note


def test_an_exploding_gradient_comes_with_its_factor():
    def logistic(x):
        for _ in range(300):
            rest = 1 - x
            x = 4 * x * rest
        return x

    [(text, note)] = notes(logistic, 0.3)
    assert text == "x = 4 * x * rest" and "explodes" in note and "300 turns" in note
    factor = float(re.search(r"about (\S+) each turn", note)[1])
    assert factor == pytest.approx(2, rel=0.03)  # the map's Lyapunov exponent is ln 2


def test_a_vanishing_gradient_comes_with_its_factor():
    def fading(h):
        for _ in range(40):
            h = 0.5 * h + 1
        return h

    [(_, note)] = notes(fading, 1.0)
    assert "vanishes" in note and "about 0.5 each turn" in note


def all_cut(x):
    y = math.exp(x.data)  # cut
    return 2 * y


def partly_cut(x):
    y = x * x
    return y * x.data  # cut


def cut_by_math(x):
    return x * math.sin(x.data)  # cut


def cut_on_an_earlier_line(x):
    s = x.data**2  # cut
    return s * x


def cut_in_a_generator(x):
    length = math.sqrt(sum(v.data**2 for v in [x, 2 * x]))  # cut
    return x / length


def cut_in_a_helper(x):
    def square(v):
        return v.data**2  # cut

    return x * square(x)


def rewrapped(x):
    y = V((x * 3).data)  # cut
    return y * x


def detached(x):
    y = (x * x).detach()  # cut
    return y + 1


def rounded(x):
    y = round(x * 10) / 10  # cut
    return y + x


def truncated(x):
    y = int(x * 10) / 10  # cut
    return y + x


def dead(x):
    y = ag.relu(-x)  # cut
    return y + 1


DATA_CUTS = [all_cut, partly_cut, cut_by_math, cut_on_an_earlier_line, rewrapped, detached]
DATA_CUTS += [cut_in_a_generator, cut_in_a_helper]


@pytest.mark.parametrize("f", [*DATA_CUTS, rounded, truncated, dead])
def test_a_cut_path_is_found(f):
    [(text, note)] = notes(f, 1.23)
    assert text.endswith("# cut") and "cuts the gradient" in note


@pytest.mark.parametrize("f", DATA_CUTS)
def test_gradcheck_names_the_line_that_cut_a_gradient(f):
    report = ag.gradcheck(f, 1.23)
    assert not report and re.search(r"line \d+: .*# cut", str(report))


def newton(a):
    x = 2.0
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


def test_a_solver_that_starts_converged():
    [(text, note)] = notes(newton, 4)
    assert text.startswith("while") and "a is only compared" in note
    assert "while abs" in str(ag.gradcheck(newton, 4))


def test_a_solver_whose_first_guess_comes_from_its_argument():
    def halving(a):
        x = a / 2
        while abs(x * x - a) > 1e-12:
            x = (x + a / x) / 2
        return x

    [(text, note)] = notes(halving, 4)
    assert text.startswith("while") and "starts converged" in note


def newton_with_a_last_step(a):
    x = a / 2
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return (x + a / x) / 2


def test_a_result_that_is_a_plain_number_is_listed():
    [(text, note)] = notes(lambda x: max(x, 5) ** 2, 3.0)
    assert "max(x, 5)" in text and "x is only compared" in note


def counted_newton(a, x):
    for _ in range(20):
        x = (x + a / x) / 2
    return x


def kepler(M, e):
    E = M
    for _ in range(60):
        E = M + e * ag.sin(E)
    return E


def shifted_softmax(z):
    top = max(v.data for v in z)
    powers = [ag.exp(v - top) for v in z]
    return -ag.log(powers[0] / sum(powers))


def logged(x):
    history = []
    y = x * 2.0
    history.append((x.data, y.data, (y * y).data))
    return y * 3 if y.data > 0 else y * 0.5


def network(W, x):
    hidden = np.maximum(W @ x, 0)
    return (hidden**2).sum()


def pendulum(angle, gravity):
    speed = 0.0
    for _ in range(500):
        angle, speed = angle + 0.01 * speed, speed - 0.01 * (gravity * ag.sin(angle) + 0.1 * speed)
    return angle


def independent_examples(w):
    return sum(ag.softplus(w * x) for x in range(-30, 30))


def running_sums(x):
    speed = place = area = 0
    for _ in range(1000):
        speed = speed + x
        place = place + speed
        area = area + place
    return area


def horner(x):
    total = 1.0
    for k in range(20, 0, -1):
        total = 1 + x * total / k
    return total


def fraction(x):
    return (x - np.floor(x)) ** 2


def masked(v):
    return ag.logsumexp(np.where(v > 0, np.log(v), -np.inf))


def mlp(x):
    return nn.cross_entropy(nn.MLP(2, [8, 8, 3], seed=1)(x), 1)


HEALTHY = [
    (newton, 3),
    (newton_with_a_last_step, 4),
    (counted_newton, 3, 1),
    (kepler, 1.0, 0.5),
    (shifted_softmax, [1.0, 2.5, 0.3]),
    (logged, 2.0),
    (network, np.array([[1.0, 2.0], [-3.0, 1.0]]), np.array([1.0, 0.5])),
    (pendulum, 1.0, 9.81),
    (independent_examples, 1.0),
    (running_sums, 1.0),
    (horner, 0.5),
    (fraction, 2.7),
    (masked, np.array([1.0, -2.0, 3.0])),
    (mlp, [1.0, -0.5]),
]


@pytest.mark.parametrize("case", HEALTHY, ids=lambda case: case[0].__name__)
def test_a_healthy_program_has_no_notes(case):
    assert notes(*case) == []


def test_a_healthy_training_loop_in_a_block_has_no_notes():
    rng, w, losses = random.Random(0), V(0.1), []
    with ag.record():
        for _ in range(20):
            x = V(rng.random())
            loss = (w * x - 2 * x) ** 2
            w.grad = 0.0
            loss.backward()
            w.data -= 0.1 * w.grad
            losses.append(loss.data)
    assert not any(line.notes for line in ag.listing(loss).lines)
