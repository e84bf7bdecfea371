import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


WITHOUT_EXTRAS = """
from autograd_lite import *
model = nn.MLP(1, [8, 1])
history = nn.fit(model, [0, 1], [1, 0], nn.squared_error, nn.Adam(model.parameters()), epochs=4000)
print(history.compiled)
import autograd_lite as ag
for call in (history.plot, lambda: ag.jit(ag.sin), lambda: ag.vmap(ag.sin)):
    try:
        call()
    except ImportError as error:
        print(str(error).split()[-1])
"""


@pytest.mark.outside
def test_the_wheel_works_alone_in_a_new_environment(tmp_path):
    def run(*command, **options):
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8", **options)

    shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    run(sys.executable, "-m", "build", "--wheel", "--outdir", ".", "source")
    (wheel,) = tmp_path.glob("*.whl")
    assert "autograd_lite/py.typed" in zipfile.ZipFile(wheel).namelist()
    run(sys.executable, "-m", "venv", "env")
    scripts = tmp_path / "env/bin"
    run(scripts / "pip", "install", wheel)

    bare = {"PATH": str(scripts), "PYTHONUTF8": "1"}  # so no dot program is in reach
    for name in ("h.svg", "h.html"):
        assert "2.2232" in run("autograd-lite", "x^2*sin(x)", "x=1", "-o", name, env=bare)
        assert "2.2232" in (tmp_path / name).read_text("utf-8")
    printed = run("python", "-c", WITHOUT_EXTRAS, env=bare).split()
    assert printed == ["False", '".[plot]"', '".[fast]"', '".[fast]"']
