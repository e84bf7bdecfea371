import subprocess

import pytest

import autograd_lite as ag
from autograd_lite import Value as V
from tests.graphs import AWKWARD_LABELS, random_graph, three_neurons, two_paths


@pytest.mark.outside
def test_pdflatex_compiles_every_kind_of_explanation(tmp_path):
    leaves = [V(1e-9, label) for label in [*AWKWARD_LABELS, "θ_1", "Größe", "50% #1 ~^"]]
    views = [
        ag.explain(*three_neurons(4)),
        ag.explain(*two_paths()),
        ag.explain(*two_paths(), through=[["g1", "g2"]]),
        ag.explain(ag.total(leaf**2 for leaf in leaves).named("ℓ"), leaves),
        *(ag.explain(*random_graph(seed)) for seed in range(30)),
    ]
    body = "\n".join(view.latex() for view in views)
    document = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "handout.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "handout.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    assert "Missing character" not in (tmp_path / "handout.log").read_text("latin-1")
