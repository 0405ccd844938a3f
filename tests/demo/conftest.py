"""One demo, one proxy in front of it that can fail on demand, and real browsers."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace
from urllib.parse import urlsplit
from zipfile import ZipFile

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect, sync_playwright

from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LesionClass
from lesion_edge.bundled import find_model

PATIENCE = 60  # seconds, on a busy machine
GRACE = 4
BROWSERS = {
    "chromium": {
        "args": [
            "--disable-background-networking",
            "--use-fake-device-for-media-stream",
            "--use-fake-ui-for-media-stream",
        ]
    },
    "firefox-esr": {
        "channel": "moz-firefox",  # an ordinary Firefox, by WebDriver BiDi
        "firefox_user_prefs": {
            "media.navigator.streams.fake": True,
            "media.navigator.permission.disabled": True,
            "ui.primaryPointerCapabilities": 6,  # a mouse, which headless Firefox lacks
        },
    },
}
expect.set_options(timeout=1000 * PATIENCE)


def _until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def _serving(command, folder):
    """A demo on loopback, with its temporary files in `folder`."""
    settings = os.environ | {"TMPDIR": str(folder), "GRADIO_ANALYTICS_ENABLED": "False"}
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=settings, cwd=folder
    ) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            yield SimpleNamespace(address=address, process=process, folder=folder)
        finally:
            process.terminate()


class Proxy(ThreadingHTTPServer):
    """Buffers each upload, and drops a connection that has been idle for `idle_seconds`."""

    def __init__(self, upstream, idle_seconds=PATIENCE):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream, self.idle_seconds = urlsplit(upstream).netloc, idle_seconds
        self.address = f"http://127.0.0.1:{self.server_port}/"
        self.is_down, self.paths, self.holds, self.dropped = False, [], [], 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def handle_error(self, *_):
        """Browsers hang up whenever they like."""

    @contextmanager
    def holding(self, route, after=0, most=np.inf):
        """Requests for `route` wait until the block ends. Yields the list of those that do."""
        hold = SimpleNamespace(
            route=f"/lesion/{route}", skips=after, most=most, held=[], end=threading.Event()
        )
        self.holds.append(hold)
        try:
            yield hold.held
        finally:
            self.holds.remove(hold)
            hold.end.set()

    @contextmanager
    def down(self):
        self.is_down = True
        try:
            yield
        finally:
            self.is_down = False


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if proxy.is_down:
            return
        for hold in [hold for hold in proxy.holds if self.path.startswith(hold.route)]:
            hold.skips -= 1
            if hold.skips < 0 and len(hold.held) < hold.most:
                hold.held.append(self.path)
                hold.end.wait()
        upstream = HTTPConnection(proxy.upstream, timeout=proxy.idle_seconds)
        try:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            proxy.paths.append(self.path)
            self._relay(response)
        except TimeoutError:
            proxy.dropped += 1
        finally:
            upstream.close()

    do_POST = do_GET

    def _relay(self, response):
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        while chunk := response.read1(2**20):
            self.wfile.write(chunk)


class Visit:
    """An open page, and what a visitor does on it."""

    def __init__(self, page, address, downloads):
        self.page, self.downloads, self.elsewhere, self.errors = page, downloads, [], []
        own = (address, "data:", "blob:")
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda r: r.url.startswith(own) or self.elsewhere.append(r.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        # Firefox saves its downloads there itself, and Playwright hears nothing of them.
        page.on("download", lambda d: Path(d.path()).rename(downloads / d.suggested_filename))
        page.goto(address)
        page.wait_for_selector("#photo, .labelling")
        page.evaluate("import('./lesion/static/compare.js').then(() => null)")
        self.results, self.viewer = page.locator("#results"), page.locator("#viewer")
        self.alert = page.locator(".notice[role=alert]").first
        self.status = page.locator(".notice[role=status]").first

    def check(self):
        assert (self.elsewhere, self.errors) == ([], [])

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).filter(visible=True).last

    def card(self, name):
        return self.results.locator(f'[data-name="{name}"]')

    def choose(self, area, files):
        self.page.set_input_files(f"{area} input[type=file]", files)

    def open(self, path):
        self.choose("#photo", path)
        self.settled(path.name)

    def settled(self, name=""):
        expect(self.results.locator("h2")).to_contain_text(name)
        expect(self.results).to_have_attribute("aria-busy", "false")

    def type_scale(self, text):
        field = self.page.get_by_label("Millimetres per pixel").filter(visible=True)
        field.fill(text)
        return field

    def measured(self, model, name):
        """Each lesion's cell."""
        row = self.card(model).locator("tr", has_text=name)
        return row.locator("td").all_inner_texts()

    def drag(self, picture, start, end, meanwhile=lambda: None):
        """From and to pixels of the photo."""
        picture.scroll_into_view_if_needed()
        shown = picture.bounding_box()
        zoom = [shown[s] / float(picture.get_attribute(f"data-{s}")) for s in ("width", "height")]
        start, end = (np.add(np.multiply(p, zoom), (shown["x"], shown["y"])) for p in (start, end))
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*(start + end) / 2)
        meanwhile()
        self.page.mouse.move(*end)
        self.page.mouse.up()

    def box(self):
        return [int(n) for n in re.findall(r"\d+", self.page.inner_text("#box output"))]

    def downloaded(self, pattern):
        """Wait for the file, and take it out of the way of the next with its name."""

        def find():
            self.page.title()  # lets Playwright deliver its events
            return [path for path in self.downloads.glob(pattern) if path.stat().st_size]

        _until(find)
        (path,) = find()
        return path.rename(Path(mkdtemp(dir=self.downloads)) / path.name)

    def mask(self, model):
        self.card(model).get_by_text("Download mask").click()
        return self.downloaded(f"*_{model}_segmentation.png")

    def archive(self):
        self.button("Download masks and table").click()
        return ZipFile(self.downloaded("masks.zip"))

    def batch_summary(self, text):
        expect(self.page.locator("#batch .summary")).to_contain_text(text)
        expect(self.button("Download masks and table")).to_be_enabled()

    def batch_column(self, number):
        return self.page.locator(f"#batch td:nth-child({number})").all_inner_texts()


@pytest.fixture(scope="session")
def until():
    return _until


@pytest.fixture(scope="session")
def serving():
    return _serving


@pytest.fixture(scope="session")
def proxy_to():
    return Proxy


@pytest.fixture(scope="session")
def lesion_demo():
    return Path(sys.executable).with_name("lesion-demo")


@pytest.fixture(scope="session")
def skin():
    """A synthetic photo and its mask."""
    return dermoscopy(3, Size(1200, 900))


@pytest.fixture(scope="session")
def two_classes(tmp_path_factory):
    """`fast`, but it calls the left half of any image slough, and the right half eschar."""
    folder = shutil.copytree(find_model("fast"), tmp_path_factory.mktemp("own") / "tissue")
    graph = onnx.load(path := folder / "network.fp32.onnx", load_external_data=False)
    ramp = np.broadcast_to(np.linspace(9, -9, 32, dtype=np.float32), (24, 32))
    planes = onnx.numpy_helper.from_array(np.stack([ramp, -ramp])[None], "planes")
    graph.graph.initializer.append(planes)
    graph.graph.node.append(onnx.helper.make_node("Add", ["planes", "presence"], ["classes"]))
    output = onnx.helper.make_tensor_value_info("classes", onnx.TensorProto.FLOAT, planes.dims)
    graph.graph.output.append(output)
    onnx.save(graph, path)
    classes = (LesionClass(2, "slough"), LesionClass(5, "<eschar>"))
    changes = {"classes": classes, "scores": {"validation_jaccard": 0.9, "test_jaccard": 0.654}}
    ModelSpec.read(folder).model_copy(update=changes).write(folder)
    return folder


@pytest.fixture(scope="package")
def demo(lesion_demo, two_classes, tmp_path_factory):
    """One of the user's own models has a bundled one's name, and no test score."""
    own = shutil.copytree(find_model("fast"), tmp_path_factory.mktemp("own") / "fast")
    ModelSpec.read(own).model_copy(update={"scores": {"validation_jaccard": 0.9876}}).write(own)
    folder = tmp_path_factory.mktemp("server")
    command = [lesion_demo, "--model", own, "--model", two_classes, "--grace", GRACE]
    with _serving(command, folder) as served:
        served.grace = GRACE
        yield served
    assert not list(folder.glob("lesion-demo-*"))


@pytest.fixture(scope="package")
def proxy(demo):
    with Proxy(demo.address) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package", params=BROWSERS)
def browser(request, playwright, downloads):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"install {request.param} to test the demo in it")
    kind = playwright.chromium if request.param == "chromium" else playwright.firefox
    options = {"executable_path": program, "downloads_path": downloads, **BROWSERS[request.param]}
    with closing(kind.launch(**options)) as launched:
        yield launched


@pytest.fixture(scope="package")
def profile(browser):
    """Make a context, which shares nothing with the others."""
    return lambda width=1400, height=1000: closing(
        browser.new_context(viewport={"width": width, "height": height})
    )


@pytest.fixture(scope="package")
def desktop(profile):
    with profile() as context:
        yield context


@pytest.fixture
def visit(desktop, downloads):
    """Open a new page, which may ask nothing of any other host, and raise no error."""
    visits = []

    def open_page(address, context=desktop):
        visits.append(Visit(context.new_page(), address, downloads))
        return visits[-1]

    yield open_page
    for each in visits:
        each.page.close()
        each.check()


@pytest.fixture(scope="package")
def _shared_visit(desktop, proxy, downloads):
    return Visit(desktop.new_page(), proxy.address, downloads)


@pytest.fixture
def visitor(_shared_visit):
    """One page serves most tests, because Gradio takes longer to load than a test to run."""
    _shared_visit.page.bring_to_front()
    _shared_visit.page.keyboard.press("Escape")
    _shared_visit.tab("Compare")
    yield _shared_visit
    _shared_visit.check()
