"""The one call to Graphviz: through pygraphviz, else the `dot` program, and viz.js in a browser."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TIMEOUT = 60.0  # seconds

_LOCK = threading.Lock()  # Graphviz keeps its state in global variables
_CHILD = """
import sys, pygraphviz
format, *files = sys.argv[1:]
for file in files:
    pygraphviz.AGraph(filename=file).draw(f"{file}.{format}", format=format, prog="dot")
"""


class Deadline(NamedTuple):
    """A time limit that several calls share. With `seconds=None` there is none."""

    seconds: float | None
    start: float

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        return cls(seconds, time.monotonic())

    def remaining(self) -> float | None:
        """Return the seconds that are left, or raise `TimeoutError` if none are."""
        if self.seconds is None:
            return None
        if (left := self.start + self.seconds - time.monotonic()) <= 0:
            raise self.error()
        return left

    def error(self) -> TimeoutError:
        return TimeoutError(
            f"This picture took over {self.seconds:g} s. Draw less, with detail= or wrt=, or "
            "allow longer with timeout=."
        )


def run_graphviz(
    sources: Sequence[str], format: str, deadline: Deadline, quick: bool = False
) -> list[bytes]:
    """Lay out DOT sources, and return Graphviz's output in a format such as "json0" or "png".

    A library call cannot be interrupted, so only a job that is known to be `quick` runs in this
    process. Any other gets a child process, which the deadline or Ctrl-C ends.
    """
    deadline.remaining()  # raises if the time is up
    if sys.platform == "emscripten":
        import js  # Pyodide's view of JavaScript's globals

        if not hasattr(js, "viz") or format in ("png", "pdf"):
            raise RuntimeError(
                "In a browser, pictures are SVG only, and need the npm package @viz-js/viz. Run "
                "`globalThis.viz = await instance()` in JavaScript before you draw."
            )
        return [str(js.viz.renderString(source, format=format)).encode() for source in sources]
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        if not (dot := shutil.which("dot")):
            raise RuntimeError(
                f"Pictures need Graphviz, and pygraphviz did not load ({error}). Run `pip install "
                "'pygraphviz>=2'`, or install the dot program: `apt install graphviz`, `brew "
                "install graphviz` or `winget install graphviz`. The text views work without it."
            ) from None
        return _in_child([dot, f"-T{format}", "-O"], sources, format, deadline)
    if not quick:
        return _in_child([sys.executable, "-c", _CHILD, format], sources, format, deadline)
    with _LOCK:
        return [pygraphviz.AGraph(string=x).draw(format=format, prog="dot") for x in sources]


def _in_child(
    command: list[str], sources: Sequence[str], format: str, deadline: Deadline
) -> list[bytes]:
    """Run a command that takes the names of DOT files, and writes NAME.FORMAT for each."""
    packages = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            Path(folder, name).write_text(source, encoding="utf-8")
        with subprocess.Popen(
            [*command, *names],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": packages},  # to find pygraphviz where we did
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as child:
            try:
                _, errors = child.communicate(timeout=deadline.remaining())
            except subprocess.TimeoutExpired:
                raise deadline.error() from None
            finally:  # after Ctrl-C, `subprocess.run` would not wait for the child's end
                child.kill()
                child.wait()
        if child.returncode:
            complaint = errors.decode(errors="replace").strip().rpartition("\n")[2]
            complaint = complaint or f"exit status {child.returncode}"
            raise RuntimeError(f"Graphviz could not draw this graph: {complaint}")
        return [Path(folder, f"{name}.{format}").read_bytes() for name in names]
