"""Time the playground in Chromium: `python -m tests.playground.measure`."""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser import QUIET
from tests.playground.tab import Tab, build, serving

MOVES = 60
# The milliseconds from a slider's event until the frame with the new picture is painted.
MOVE = """(slider, part) => new Promise(done => {
  const view = document.getElementById("view"), start = performance.now();
  const observer = new MutationObserver(() => {
    if (view.ariaBusy === "true") return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  });
  observer.observe(view, { attributes: true });
  slider.value = part * slider.max;
  slider.dispatchEvent(new Event("input"));
})"""


def measure(tab):
    start, generator = time.perf_counter(), random.Random(0)
    tab.page.goto(tab.address)
    print(f"first picture: {time.perf_counter() - start:.1f} s")
    tab.wait()
    print(f"Python ready: {time.perf_counter() - start:.1f} s")
    for lesson in tab.texts("#lessons button"):
        tab.click(lesson)
        sliders = generator.choices(tab.page.get_by_role("slider").all(), k=MOVES)
        times = [slider.evaluate(MOVE, generator.uniform(-1, 1)) for slider in sliders]
        print(f"{lesson}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        build.build(Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with serving(folder) as (address, _):
            measure(Tab(browser, f"{address}/"))
