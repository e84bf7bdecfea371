import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
# What each script must print, worked out by hand or fixed by how its data was made.
PRINTS = {
    "one_path": "= 0.5441",
    "two_paths": "1.6829 + 0.5403 = 2.2232",
    "vector_form": "∂h/∂x = ∂g/∂x · ∂h/∂g",
    "regression": "∂J/∂w₁ = 1.162500",
    "activations": "= −6",
    "three_neurons": "The loss goes from 0.25 to 0.004356.",
    "traffic": "\n   19  ",
    "deeper_network": "Paths from x_1 to the output: 6",
    "vanishing_gradient": "= 0.04797",
    "sigmoid_layer": "−2(y₃ − a₁,₃) · σ(z₁,₃)(1 − σ(z₁,₃)) · x₂",
    "network_picture": "6 neurons, 19 edges",
    "two_moons": "Accuracy: 100%",
    "digits": "which is over 95%",
    "restarts_with_dask": "8 restarts on 2 workers",
    "curve_fit": "0.4  3.  ]",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_a_script_prints_its_result(script, tmp_path):
    command = [sys.executable, "-X", "utf8", script]
    assert PRINTS[script.stem] in subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")


@pytest.mark.outside
def test_the_notebook_shows_pictures_tables_and_players():
    import nbformat
    from nbclient import NotebookClient

    notebook = NotebookClient(nbformat.read(EXAMPLES / "lecture.ipynb", 4)).execute()
    shown = [output.data for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in data for data in shown) == 3
    assert sum("<iframe" in data.get("text/html", "") for data in shown) == 2
    assert "the sign is wrong" in shown[-1]["text/html"]
