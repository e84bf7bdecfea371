"""Running Graphviz: the copy inside pygraphviz if that loads, or else the `dot` program.

pygraphviz is not thread-safe, prints font warnings and cannot be interrupted, so it gets a
process of its own.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

_NO_PYGRAPHVIZ = 77
_CHILD = f"""
import sys
try:
    from pygraphviz import AGraph
except (ImportError, OSError) as error:
    print(error, file=sys.stderr)
    sys.exit({_NO_PYGRAPHVIZ})
kind, *names = sys.argv[1:]
for name in names:
    AGraph(filename=name).draw(f"{{name}}.{{kind}}", format=kind, prog="dot")
"""


def render(sources: Sequence[str], kind: str, timeout: float | None) -> list[bytes]:
    """Each DOT source as a file of this kind: "svg", "png" or "pdf"."""
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            if kind == "png":
                source = source.replace("{", "{\n\tdpi=144", 1)
            Path(folder, name).write_text(source, encoding="utf-8")
        # The child looks for packages where this process does.
        search_path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
        environment = {**os.environ, "PYTHONPATH": search_path}

        def run(*command: str) -> subprocess.CompletedProcess[bytes]:
            try:
                return subprocess.run(
                    [*command, *names],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=timeout and timeout * len(names),
                )
            except subprocess.TimeoutExpired:
                raise TimeoutError(
                    f"Graphviz took over {timeout:g} s to lay this out. Draw less, with wrt= or "
                    "more labels, or allow longer with timeout=."
                ) from None

        result = run(sys.executable, "-c", _CHILD, kind)
        if result.returncode == _NO_PYGRAPHVIZ:
            if not (dot := shutil.which("dot")):
                raise RuntimeError(
                    f"Pictures need Graphviz, and pygraphviz did not load ({_complaint(result)}). "
                    "Run `pip install 'pygraphviz>=2'`, or install the dot program: `apt install "
                    "graphviz`, `brew install graphviz` or `winget install graphviz`. "
                    ".dot and the text views work without it."
                )
            result = run(dot, f"-T{kind}", "-O")
        if result.returncode:
            raise RuntimeError(f"Graphviz could not draw this graph: {_complaint(result)}")
        return [Path(folder, f"{name}.{kind}").read_bytes() for name in names]


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    lines = result.stderr.decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"exit status {result.returncode}"
