import re
import subprocess

import pytest

import autograd_lite as ag
from autograd_lite import Value as V, nn
from tests import networks
from tests.graphs import AWKWARD_LABELS, random_graph, three_neurons, two_paths
from tests.matrix_programs import CLOSED, OTHERS, leaves as matrix_of, random_program
from tests.random_networks import random_network

LEVELS = ("edge", "neuron", "layer")


def lessons():
    yield ag.explain(*three_neurons(4))
    yield ag.explain(*two_paths(), through=[["g1", "g2"]])
    yield ag.table(*two_paths())
    yield ag.table(networks.through_time(), ["w", "h0"])
    for detail in LEVELS:
        yield ag.explain(networks.through_time(), "w", detail=detail)
        yield ag.explain(networks.mlp(*[1] * 11, bias=False), "w_{1,1,1}", detail=detail)
        yield ag.explain(networks.classifier(2, 3, 3), "b_1", detail=detail)
    net = networks.mlp(2, 2, 2, activation="sigmoid", output_activation="sigmoid")
    yield ag.explain(net, "W_1", through=["z_1", "a_1", "z_2", "ŷ"])
    model = nn.MLP(2, [16, 1], seed=0)
    yield nn.preview_step(lambda: nn.squared_error(model([1, 2]), 4), model.parameters(), 0.1)


def matrices():
    for seed in range(16):
        yield ag.explain(random_program(seed, CLOSED + OTHERS, named=0.8)[0], detail="layer")
    labels = [r"\hat y", "z^{(1)}", "a^{[1]}", "W_Q", r"\sigma^2", "net_{h1}"]
    for label in labels:
        matrix = matrix_of(label, [[1, 2], [3, 4]])
        root = (ag.group("P", matrix.T @ matrix**2) ** 2).sum()
        yield from (ag.explain(root, matrix[0, 0], detail=detail) for detail in LEVELS)


def large_networks():
    batch, wide = networks.mlp(3, 4, 2, rows=4), networks.mlp(4, 8, 8, 3, activation="relu")
    for root in (batch, wide, networks.mlp(30, 20, 10, rows=9), networks.recurrent(steps=14)):
        yield ag.explain(root, detail="layer")
        yield ag.explain(root, "w_{1,2,1}", detail="neuron")
        yield ag.Stepper(root, detail="layer").run().table()
    yield ag.explain(networks.mlp(40, 30, 2), "x", through=["a_1"])
    yield ag.table(wide, "x", digits=8)


def awkward_labels():
    labels = [*AWKWARD_LABELS, "θ_1", "Größe", "50% #1 ~^", "权重", "a_very_long_name" * 6]
    leaves = [V(1e-9, label) for label in labels]
    root = ag.total((leaf**2).named(f"{leaf.label}'") for leaf in leaves).named("the loss, ℓ")
    yield from (ag.explain(root, leaves, detail=detail) for detail in LEVELS)
    yield ag.table(root, leaves[-3:])
    for label in labels:
        weights = ag.group(label, [[V(1), V(2)], [V(3), V(4)]])
        x = ag.group(f"{label}!", [V(1), V(-1)])
        yield ag.explain(ag.total(ag.dot(row, x).tanh() for row in weights), detail="layer")


def random_graphs():
    for seed in range(24):
        root, leaves = random_graph(seed) if seed % 2 else random_network(seed)
        yield from (ag.explain(root, leaves[:3], detail=detail) for detail in LEVELS)
        yield ag.table(root)


@pytest.mark.outside
@pytest.mark.parametrize("size", ["10pt", "12pt"])
@pytest.mark.parametrize(
    "views", [lessons, matrices, large_networks, awkward_labels, random_graphs]
)
def test_it_compiles_with_amsmath_alone_and_fits_a4(views, size, tmp_path):
    preamble = rf"\documentclass[a4paper,{size}]{{article}}\usepackage{{amsmath}}"
    body = "\n\n".join(view.latex() for view in views())
    document = f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "handout.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "handout.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    log = (tmp_path / "handout.log").read_text("latin-1")
    assert not re.findall("Overfull.*|Missing character.*", log)


def test_a_long_sum_breaks_between_its_terms():
    tex = ag.explain(networks.mlp(2, 2, 7), "a_{1,1}", detail="neuron").latex()
    assert re.search(r"&\\quad \{\} \+", tex) and not re.search(r"&\\quad \{\} \\cdot", tex)
