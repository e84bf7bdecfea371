"""The versions of other packages that people have. CI also runs this beside those of Colab."""

import math
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.markers import default_environment
from packaging.requirements import Requirement

from autograd_lite import nn
from autograd_lite.core.support.extras import OLDEST_LLVMLITE, has_compiler

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PAGE = (ROOT / "docs/installing.md").read_text("utf-8")


def test_a_default_fit_learns_with_the_llvmlite_that_is_here():
    model, X = nn.MLP(1, [8, 1], "tanh", seed=0), [i / 10 - 1 for i in range(21)]
    y = [math.sin(3 * x) for x in X]
    history = nn.fit(model, X, y, nn.squared_error, nn.Adam(model.parameters(), 0.02), epochs=500)
    assert history.compiled == has_compiler()
    assert nn.predict(model, X * 2000) == pytest.approx(y * 2000, abs=0.06)


TOO_OLD = """
import autograd_lite as ag
from autograd_lite import nn
model = nn.MLP(1, [8, 1])
optimizer = nn.Adam(model.parameters())
print(nn.fit(model, [0, 1] * 20, [1, 0] * 20, nn.squared_error, optimizer, epochs=200).compiled)
try:
    ag.jit(ag.sin)
except ImportError as error:
    print(error)
"""


def test_with_an_old_llvmlite_fit_is_eager_and_jit_says_what_to_upgrade(tmp_path):
    (tmp_path / "llvmlite.py").write_text("__version__ = '0.41.1'")
    (tmp_path / "numba.py").touch()
    code = f"import sys; sys.path[:0] = {[str(tmp_path), str(ROOT)]!r}\n{TOO_OLD}"
    compiled, advice = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert compiled == "False"
    assert re.search(r"this is 0\.41\.1.*pip install --upgrade llvmlite numba$", advice)


@pytest.mark.parametrize(
    ("platform", "machine", "allowed"),
    [
        ("linux", "x86_64", ["0.43.0", "0.44.0", "0.45.1", "0.50.0"]),
        ("darwin", "arm64", ["0.43.0", "0.44.0", "0.45.1", "0.50.0"]),
        ("darwin", "x86_64", ["0.43.0", "0.44.0", "0.45.1"]),
    ],
)
def test_the_fast_extra_forces_no_upgrade_and_no_build(platform, machine, allowed):
    here = default_environment() | {"sys_platform": platform, "platform_machine": machine}
    versions = ["0.43.0", "0.44.0", "0.45.1", "0.50.0"]
    for wanted in map(Requirement, PROJECT["optional-dependencies"]["fast"]):
        if wanted.name == "llvmlite" and (not wanted.marker or wanted.marker.evaluate(here)):
            versions = list(wanted.specifier.filter(versions))
    assert versions == allowed


def test_the_page_on_installing_agrees_with_the_project():
    listed = re.search(r"pip install (.*)\npip install --no-deps", PAGE)[1].split()
    assert {*listed, "pygraphviz"} == {Requirement(x).name for x in PROJECT["dependencies"]}
    assert "needs llvmlite {}.{} or newer".format(*OLDEST_LLVMLITE) in PAGE
