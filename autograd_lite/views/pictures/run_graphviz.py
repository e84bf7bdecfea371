"""The one call to Graphviz: through pygraphviz, else the `dot` program, and viz.js in a browser."""

import os
import shutil
import subprocess
import sys
import threading
import time
from typing import NamedTuple

TIMEOUT = 60.0  # seconds

_LOCK = threading.Lock()  # Graphviz keeps its state in global variables
_CHILD = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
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


def run_graphviz(source: str, format: str, deadline: Deadline, quick: bool = False) -> bytes:
    """Lay out DOT source, and return Graphviz's output in a format such as "json0" or "png".

    A library call cannot be interrupted, so only a job that is known to be `quick` runs in this
    process. Any other gets a child process, which the deadline or Ctrl-C ends.
    """
    timeout = deadline.remaining()
    if sys.platform == "emscripten":
        import js  # Pyodide's view of JavaScript's globals

        if not hasattr(js, "viz") or format in ("png", "pdf"):
            raise RuntimeError(
                "In a browser, pictures are SVG only, and need the npm package @viz-js/viz. Run "
                "`globalThis.viz = await instance()` in JavaScript before you draw."
            )
        return str(js.viz.renderString(source, format=format)).encode()
    try:
        import pygraphviz
    except (ImportError, OSError) as error:
        if not (dot := shutil.which("dot")):
            raise RuntimeError(
                f"Pictures need Graphviz, and pygraphviz did not load ({error}). Run `pip install "
                "'pygraphviz>=2'`, or install the dot program: `apt install graphviz`, `brew "
                "install graphviz` or `winget install graphviz`. The text views work without it."
            ) from None
        command = [dot, f"-T{format}"]
    else:
        if quick:
            with _LOCK:
                return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))
        command = [sys.executable, "-P", "-c", _CHILD, format]
    # The child looks for packages where this process does, but not in the current folder.
    packages = os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)
    try:
        result = subprocess.run(
            command,
            input=source.encode(),
            env={**os.environ, "PYTHONPATH": packages},
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise deadline.error() from None
    if result.returncode:
        complaint = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"Graphviz could not draw this graph: {complaint or result.returncode}")
    return result.stdout
