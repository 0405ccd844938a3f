"""The page, in Chromium, served as any static host would serve it."""

import shutil
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from PIL import ExifTags, Image

from lesion_core.spec.model import ModelSpec
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.label_map import LesionClass
from lesion_edge import decode, read_mask
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_edge.bundled import find_model
from lesion_export import export
from lesion_export.command import app
from lesion_export.web import runtime

PATIENCE = 120_000  # milliseconds, on a busy machine
FLAGS = [
    "--disable-background-networking",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
LESION = dermoscopy(0, Size(640, 480), shape="round")[0]


@contextmanager
def serving(folder):
    """Yield the address, and every path that was asked for, by a page or by its workers."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            paths.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    model = shutil.copytree(find_model("fast"), tmp_path_factory.mktemp("own") / "model")
    classes = (LesionClass(3, "<b>mole</b>"),)
    ModelSpec.read(model).model_copy(update={"classes": classes}).write(model)
    export(model, web=model.with_name("page"))
    return model.with_name("page")


@pytest.fixture(scope="module")
def loaded(site):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("install chromium to test the page in it")
    with (
        serving(site.parent) as (address, paths),
        playwright.sync_playwright() as started,
        closing(started.chromium.launch(executable_path=program, args=FLAGS)) as browser,
    ):
        page, urls, errors = browser.new_page(), [], []
        page.set_default_timeout(PATIENCE)
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{address}/page/")
        page.get_by_text("Ready.").or_(page.get_by_text("could not be loaded")).wait_for()
        assert page.inner_text("#status") == "Ready."
        assert "/page/model.onnx" in paths
        assert [url for url in urls if not url.startswith(address)] == []
        yield page, (paths, urls, errors)


@pytest.fixture
def page(loaded):
    """Once it has loaded, it may make no request and raise no error."""
    page, logs = loaded
    before = [len(log) for log in logs[:2]]
    yield page
    assert [len(log) for log in logs] == [*before, 0], logs


def choose(page, path, outcome=" px"):
    page.set_input_files("#file", path)
    page.locator("#status", has_text=path.name).filter(has_text=outcome).wait_for()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["plain.png", "turned.jpg", "transparent.png"])
def test_its_mask_and_area_are_the_files(page, site, tmp_path, save, jaccard, form):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    rgba = np.dstack([LESION, np.full(LESION.shape[:2], 255, np.uint8)])
    rgba[:, :60, 3] = 0
    options = {"exif": exif} if form == "turned.jpg" else {}
    choose(
        page,
        path := save(tmp_path / form, rgba if form == "transparent.png" else LESION, **options),
    )
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    graph = OnnxGraph((site / "model.onnx").read_bytes(), b"")
    mask, expected = read_mask(saved), graph(image=decode(path).rgb().pixels)["mask"] > 0
    assert (saved.name, mask.shape) == (f"{path.stem}_segmentation.png", expected.shape)
    assert expected.any()
    assert jaccard(mask, expected) > 0.98
    assert page.inner_text("#areas").startswith(f"<b>mole</b>: {mask.sum():,} px")


@pytest.mark.slow
def test_a_file_that_is_no_photo_is_named_and_leaves_no_stale_mask(page, tmp_path, save):
    choose(page, save(tmp_path / "black.png", np.zeros((40, 60, 3), np.uint8)))
    assert page.inner_text("#areas").startswith("No lesion outlined")
    (broken := tmp_path / "broken.jpg").write_text("hello")
    choose(page, broken, "cannot read it")
    assert page.is_disabled("#download")
    assert page.is_hidden("#mask")


@pytest.mark.slow
def test_the_camera_is_live_until_a_photo_is_chosen(page, tmp_path, save):
    page.click("#camera")
    page.wait_for_selector("#photo[width='1280']")
    choose(page, save(tmp_path / "after.png", LESION))
    assert page.inner_text("#camera") == "Use the camera"
    assert page.get_attribute("#photo", "width") == "640"


def test_a_wrong_runtime_or_a_used_folder_leaves_nothing_changed(tmp_path, invoke, monkeypatch):
    (archive := tmp_path / f"onnxruntime-web/-/onnxruntime-web-{runtime.VERSION}.tgz").parent.mkdir(
        parents=True
    )
    archive.write_text("something else")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with serving(tmp_path) as (address, _):
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", address)
        result = invoke(app, "fast", "--web", tmp_path / "page")
        assert (result.exit_code, "checksum is wrong" in result.stderr) == (1, True)
        result = invoke(app, "fast", "--web", archive.parent)
        assert (result.exit_code, "not empty" in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["onnxruntime-web"]
