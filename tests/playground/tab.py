"""The build script, a local server, and a browser's tab that has the playground open."""

import functools
import importlib.util
import threading
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DESKTOP = {"width": 1280, "height": 720}

_path = Path(__file__).parents[2] / "docs/playground/build.py"
_spec = importlib.util.spec_from_file_location("playground_build", _path)
_spec.loader.exec_module(build := importlib.util.module_from_spec(_spec))


@contextmanager
def serving(folder):
    """Yield a server's address, and the list of paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(getattr(self, "path", "a connection"))

        def copyfile(self, *files):
            with suppress(ConnectionError):  # a reload drops what is on its way
                super().copyfile(*files)

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


class Tab:
    """Requests for any place but `address` and the `others` are blocked, and noted."""

    def __init__(self, browser, address, *others):
        self.address, self.errors, self.blocked = address, [], []
        self.page = page = browser.new_page(viewport=DESKTOP)
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: self.errors.append(error))
        allowed = address, *(f"{other}/" for other in others), "data:", "blob:"
        page.context.route(lambda url: not url.startswith(allowed), self._block)
        self.player = page.frame_locator("#player")

    def _block(self, route):
        self.blocked.append(route.request.url)
        route.abort()

    def wait(self):
        self.page.wait_for_selector("#view[aria-busy=false]", timeout=90_000)

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.wait()

    def follow(self, fragment):
        script = "to => new Promise(done => { onhashchange = () => done(); location.hash = to })"
        self.page.evaluate(script, fragment)
        self.wait()

    def write(self, code, language="Python"):
        self.click(language)
        self.page.fill("#code", code)
        self.wait()

    def set(self, name, number):
        self.type(self.field(name), number)
        self.wait()

    def type(self, field, number):
        field.press("ControlOrMeta+a")  # Firefox's fill() adds to a number field
        field.press_sequentially(str(number))

    def field(self, name):
        return self.page.get_by_label(f"Value of {name}", exact=True)

    def gradients(self):
        script = "sliders => sliders.map(slider => slider.ariaLabel)"
        names = self.page.eval_on_selector_all("#leaves [type=range]", script)
        texts = self.texts("#leaves .gradient")
        return {k: float(x.replace("−", "-")) for k, x in zip(names, texts, strict=True)}

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def text(self, selector):
        return self.page.text_content(selector)

    def boxes(self):
        """Where the picture is on the screen, and each of its cards within it."""
        script = "all => all.map(card => card.getBBox()).map(b => [b.x, b.y, b.width, b.height])"
        cards = self.page.eval_on_selector_all("#picture .card > rect", script)
        assert cards
        return self.page.locator("#picture > svg > rect").bounding_box(), cards
