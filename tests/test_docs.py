import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import autograd_lite as ag
from autograd_lite import nn
from tests.graphs import svg_texts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def run_repl(text, names):
    # A blank line inside an output is part of it.
    test = doctest.DocTestParser().get_doctest(
        text.replace("\n\n", "\n<BLANKLINE>\n"), {}, "", "", 0
    )
    test.globs = names
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    assert runner.run(test, clear_globs=False).failed == 0


def run_command(text):
    command, expected = text.split("\n", 1)
    words = [sys.executable, "-X", "utf8", "-m", "autograd_lite", *shlex.split(command)[2:]]
    result = subprocess.run(words, capture_output=True, encoding="utf-8")
    assert result.stdout + result.stderr == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run_and_links_and_pictures_are_true(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for i, (kind, sample) in enumerate(re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)):
        if kind == "python":  # from a file, so that `record` finds its source
            (script := tmp_path / f"sample_{i}.py").write_text(sample, "utf-8")
            exec(compile(sample, script, "exec"), names)
        elif kind == "pycon":
            run_repl(sample, names)
        elif kind == "console":
            run_command(sample)
        elif kind == "json":
            Path("sample.json").write_text(sample)
            assert nn.load("sample.json")(3).data == names["model"](3).data
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()
        if link.endswith(".svg"):  # the page's own samples draw it
            shown = svg_texts((page.parent / link).read_text("utf-8"))
            assert shown in [svg_texts(path.read_text("utf-8")) for path in tmp_path.glob("*.svg")]


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    documented = set(re.findall(r"`(\w+)", text))
    assert {*dir(ag), *nn.__all__} - {"nn"} <= documented
