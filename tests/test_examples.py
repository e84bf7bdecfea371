"""Each example prints and draws its lesson. The numbers expected are worked out here, in NumPy."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image, pyplot
from scipy import optimize, special

from tests.chain.reader import shows
from tests.graphs import THREE_NEURON_CASES, svg_texts

EXAMPLES = Path(__file__).parents[1] / "examples"
CHECKS = {}


def check(*pictures):
    """Register a check of what a script prints and defines.

    It returns the numbers that the text and the last picture must both show.
    """
    return lambda function: CHECKS.setdefault(function.__name__, (function, pictures))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def slope(f, x):
    return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6


def gradients(model, activations, loss, x):
    """Central differences of a NumPy copy of the model, by each parameter in turn."""
    layers = getattr(model, "layers", [model])
    start = np.array([p.data for p in model.parameters()])

    def run(numbers):
        a = np.array(x, float)
        for layer, activation in zip(layers, activations, strict=True):
            size = len(layer.neurons) * (len(a) + 1)
            rows, numbers = numbers[:size].reshape(len(layer.neurons), -1), numbers[size:]
            a = activation(rows[:, :-1] @ a + rows[:, -1])
        return loss(a)

    return np.array([slope(lambda t, e=e: run(start + t * e), 0) for e in np.eye(len(start))])


@check("one_path.svg")
def one_path(out, _):
    return [slope(lambda x: np.log(1 + np.exp(np.sin(x * x))), 0.5), np.cos(0.25)]


@check("two_paths.svg")
def two_paths(out, _):
    assert "∂h/∂x = 1.6829 + 0.5403 = 2.2232" in out
    return [np.cos(1), np.sin(1), 2 * np.sin(1) + np.cos(1)]


@check()
def vector_form(out, names):
    assert "∂h/∂x = ∂g/∂x · ∂h/∂g" in out and "∂h/∂x = ∂h/∂g · ∂g/∂x" in out
    assert (np.array(names["row"]) @ names["column"]).item() == pytest.approx(2.2232442755)
    return [2.2232442755]


@check()
def regression(out, names):
    X, y = np.array(names["X"]), np.array(names["y"])
    z = X @ [0.5, -0.25] + 0.1
    expected = [-2 * np.mean((y - z) * X[:, 0]), -np.mean((y - sigmoid(z)) * X[:, 0])]
    printed = list(map(float, re.findall(r"gives (?:∂J/∂w₁ = )?(\S+\d)", out)))
    assert printed == pytest.approx(np.repeat(expected, 2), abs=1e-6)


@check()
def activations(out, _):
    rows = {name: list(map(float, row)) for name, *row in map(str.split, out.splitlines()[1:5])}
    z = np.array([-2.0, 0, 2])
    assert rows["sigmoid"] == pytest.approx(slope(sigmoid, z), abs=1e-4)
    assert rows["tanh"] == pytest.approx(slope(np.tanh, z), abs=1e-4)
    assert (rows["relu"], rows["threshold"]) == ([0, 0, 1], [0, 0, 0])
    assert "is 0 because the threshold" in out and out.endswith("= −6\n")


@check("three_neurons_diagram.svg", "three_neurons.svg")
def three_neurons(out, _):
    (_, _, first), *others = THREE_NEURON_CASES
    results = re.findall(r"= (\S+)\n\n", out)[:7]
    assert [float(result.replace("−", "-")) for result in results] == first
    assert all(str([float(g) for g in grads]) in out.replace("-0.0", "0.0") for *_, grads in others)
    assert "0.25 to 0.004356." in out and "0.25 to 6.0025: the step overshoots" in out
    return [0.25, -4]


@check("traffic.png")
def traffic(out, names):
    rows = [line.split(maxsplit=3) for line in out.splitlines()[1:]]
    best = np.polyfit(names["times"], names["traffic"], 2, full=True)[1].item() / 25
    assert [float(row[1]) for row in rows] == pytest.approx([best] * 20, abs=1e-4)
    errors = {float(row[2]): row[3] for row in rows}
    assert max(errors) > 5 * min(errors) and errors[max(errors)] != "[]" == errors[min(errors)]


@check("deeper_network.svg")
def deeper_network(out, names):
    assert re.findall(r"output: (\d+)", out) == ["1", "1", "2", "6"] and re.search(r"\b23\n", out)
    return [gradients(names["model"], [np.tanh, np.tanh, sigmoid], sum, [0.5, -1, 2])[3]]


@check()
def vanishing_gradient(out, _):
    for depth, printed in map(str.split, out.splitlines()[-6:]):
        a = [0.5]
        for _ in range(int(depth)):
            a.append(np.tanh(2 * a[-1]))
        links = 2 * (1 - np.array(a[1:]) ** 2)
        assert float(printed) == pytest.approx((a[-1] - 0.25) * links.prod() / 4, rel=1e-3, abs=0)


@check("sigmoid_layer.svg")
def sigmoid_layer(out, names):
    assert "−2(y₃ − a₁,₃) · σ(z₁,₃)(1 − σ(z₁,₃)) · x₂" in out
    return [gradients(names["layer"], [sigmoid], lambda a: sum((a - [1, 0, 0]) ** 2), [1, -2])[7]]


@check("network.svg")
def network_picture(out, names):
    assert "6 neurons" in out
    steps = [lambda z: np.maximum(z, 0)] * 2 + [lambda z: z]
    grads = gradients(names["model"], steps, lambda a: sum((a - 1) ** 2), [1, -2, 0.5])
    assert shows(" ".join(svg_texts(names["picture"].svg)), *grads[abs(grads) > 1e-6])


@check("training.html")
def explore_training(out, _):
    losses = re.findall(r"J = (\S+)", out)
    assert losses == sorted(losses, key=float, reverse=True) and len(set(losses)) == 10
    assert f"J = (y − ŷ)² = {losses[0]}" in Path("training.html").read_text("utf-8")


@check("four_equations.svg")
def four_equations(out, names):
    return gradients(names["model"], [sigmoid] * 2, lambda a: sum((a - [1, 0]) ** 2), [1, -2])


@check("softmax.svg")
def softmax(out, _):
    assert all(formula in out for formula in ("= p − y", "p₁(1 − p₁)", "−p₁p₂"))
    return [0.6590, 0.4170, -0.3410, 0.24243, 0.098566]


@check("mini_batch.svg")
def mini_batch(out, names):
    shares = [
        gradients(names["model"], [np.tanh, lambda z: z], lambda a, y=y: sum((a - y) ** 2) / 4, x)
        for x, y in zip(names["X"], names["y"], strict=True)
    ]
    return [*np.array(shares)[:, -3:].ravel(), *sum(shares)[-3:]]


@check("through_time.svg")
def through_time(out, _):
    return [0.74836, 0.40538]


@check("residual.svg")
def residual(out, _):
    assert "∂y/∂x (direct)" in out
    return [1 - np.tanh(1) ** 2, 2 - np.tanh(1) ** 2]


@check("forward_mode.svg")
def forward_mode(out, _):
    assert [line.split()[-1] for line in out.splitlines()[2:]] == ["1", "2", "0.5403", "2.2232"]
    return [np.cos(1), 2 * np.sin(1) + np.cos(1)]


@check("two_moons.png", "two_moons_loss.png")
def two_moons(out, names):
    assert "Accuracy: 100%" in out
    assert [round(names["model"](row).data) for row in names["X"]] == names["y"]


@check()
def digits(out, _):
    assert float(re.search(r"accuracy: (\S+)%", out)[1]) >= 95


@check()
def restarts_with_dask(out, _):
    assert "8 restarts on 2 workers" in out
    assert float(re.search(r"Best loss: (\S+)", out)[1]) < 0.01
    assert float(re.search(r"worker: (\S+)\.", out)[1]) == pytest.approx(3, abs=0.5)


@check()
def curve_fit(out, _):
    fits = [list(map(float, fit.split())) for fit in re.findall(r"\[(.*)\]", out)]
    assert np.array(fits) == pytest.approx(np.array([[2, 0.4, 3]] * 2), abs=0.03)


def logistic_fit(X, y):
    """The weights at which the score Xᵀ(y − p) is 0."""
    return optimize.fsolve(lambda w: X.T @ (y - special.expit(X @ w)), np.zeros(X.shape[1]))


@check()
def likelihood(out, names):
    X, y = names["X"], names["y"]
    weights = logistic_fit(X, y)
    p = special.expit(X @ weights)
    errors = np.diag(np.linalg.inv(X.T * (p * (1 - p)) @ X)) ** 0.5
    assert estimates(out) == pytest.approx(np.column_stack([weights, errors]), abs=6e-4)


@check()
def likelihood_with_dask(out, _):
    make_data = runpy.run_path(str(EXAMPLES / "likelihood.py"))["make_data"]
    X, y = map(np.concatenate, zip(*(make_data(50_000, seed) for seed in range(4)), strict=True))
    assert estimates(out)[:, 0] == pytest.approx(logistic_fit(X, y), abs=6e-4)


def estimates(out):
    return np.array(re.findall(r"(\S+) ± (\S+)", out), float)


@check()
def predators(out, _):
    assert list(map(float, out.split()[1:5])) == pytest.approx([1.1, 0.4, 0.4, 0.1], rel=0.02)


@check()
def tiny_gpt(out, _):
    assert out.endswith("one two three four five six seven eight nine ten\n")


@check("attention.svg")
def attention(out, _):
    assert "∂J/∂W_K = Xᵀ·∂J/∂K" in out and shows(out, -0.2308, -2.7943, -0.07065, 0.09942)
    return [1.9323]


@check("pooling.svg", "convolution.svg")
def convolution(out, _):
    assert "∂J/∂K = X ⋆ ∂J/∂Y" in out and "p = maxpool(y)" in out
    return [18.5, 5.5, 13, 29]


@check("layer_norm.svg")
def layer_norm(out, _):
    assert shows(out, 1.5814, -2.3721, 0.7907) and "e-16" not in out
    return [3.9544]


@check("vanishing_layers.svg")
def vanishing_layers(out, names):
    def loss(a):
        return np.sum((a - [1, 0, 0, 1]) ** 2)

    by_layer = gradients(names["model"], [sigmoid] * 8, loss, [1, -1, 0.5, 2]).reshape(8, 4, 5)
    largest = abs(by_layer[:, :, :4]).max(axis=(1, 2))
    assert shows(out, *largest) and largest[0] < 1e-5 * largest[-1]


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_a_script_prints_and_draws_its_result(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if script.stem.endswith("with_dask"):  # its workers import it as the main module
        command = [sys.executable, "-X", "utf8", script]
        names, out = {}, subprocess.check_output(command, encoding="utf-8")
    else:
        names, out = runpy.run_path(str(script), run_name="__main__"), capsys.readouterr().out
        pyplot.close("all")
    function, pictures = CHECKS[script.stem]
    numbers = function(out, names)
    numbers = () if numbers is None else numbers
    assert shows(out, *numbers) and not re.search(r"\b(nan|NaN|None)\b|object at", out)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(pictures)
    for name in pictures:
        if name.endswith(".png"):
            assert image.imread(name)[..., :3].std() > 0.05  # not blank
        elif name == pictures[-1] and name.endswith(".svg"):
            assert shows(" ".join(svg_texts(Path(name).read_text("utf-8"))), *numbers)


def test_the_docs_list_every_script():
    listed = re.findall(
        r"^\| `(\w+)`", (EXAMPLES.parent / "docs/examples.md").read_text("utf-8"), re.M
    )
    assert sorted(listed) == sorted(CHECKS)


@pytest.mark.outside
def test_the_notebook_shows_pictures_tables_and_players():
    import nbformat
    from nbclient import NotebookClient

    notebook = NotebookClient(nbformat.read(EXAMPLES / "lecture.ipynb", 4)).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in data for data in shown) == 3
    assert sum("<iframe" in data.get("text/html", "") for data in shown) == 2
    assert "the sign is wrong" in shown[-1]["text/html"]
