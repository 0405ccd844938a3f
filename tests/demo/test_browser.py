import shutil
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

from lesion_core.io.labels.masks import read_mask
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box
from lesion_edge.bundled import bundled_models, find_model
from lesion_edge.commands import segment

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

PHOTO, MASK = dermoscopy(3, Size(1200, 900))
ODD_NAME = "<img src=x onerror=window.ran=1>${window.ran=1}{{x}}.jpg"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def address(serving, private, tmp_path_factory):
    own = shutil.copytree(find_model("fast"), tmp_path_factory.mktemp("own") / "fast")
    with serving(
        [Path(sys.executable).with_name("lesion-demo"), "--model", own], private
    ) as address:
        yield address
    assert not list(private.glob("lesion-demo-*"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium to test the demo in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def visit(browser, address):
    """Pages that may ask nothing of any other host."""
    pages, elsewhere = [], []

    def open_page():
        pages.append(page := browser.new_page(viewport={"width": 1400, "height": 1000}))
        page.route(
            lambda url: not url.startswith(address),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(address)
        page.wait_for_selector("#photo input[type=file]", state="attached")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert elsewhere == []


def upload(page, path):
    page.set_input_files("#photo input[type=file]", path)
    expect(page.locator("#results")).to_contain_text(path.suffix)


def download(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value.path()


def mask_of(page, model):
    return download(page, page.locator(f'#results [data-name="{model}"] button'))


def test_every_method_answers_with_the_commands_own_mask(visit, tmp_path, save, invoke):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    photo, page = save(tmp_path / "a.jpg", np.rot90(PHOTO), exif=exif), visit()
    upload(page, photo)
    expect(page.locator("#results .card")).to_have_count(len(bundled_models()) + 2)
    expect(page.locator('[data-name="fast-2"]')).to_contain_text("Longest diameter")
    for model in bundled_models():
        invoke(segment.app, photo, "--model", model, "--out", tmp_path / model)
        assert (
            mask_of(page, model).read_bytes()
            == (tmp_path / model / "a_segmentation.png").read_bytes()
        )

    page.get_by_text("Scale, reference mask").click()
    page.get_by_label("Millimetres per pixel").first.fill("0,02")
    expect(page.locator('[data-name="fast"]')).to_contain_text("mm²")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Add a reference mask").click()
    chooser.value.set_files(save(tmp_path / "mask.png", MASK))
    expect(page.locator('[data-name="fast"]')).to_contain_text("Dice0.9")


def test_a_drawn_box_chooses_the_lesion(visit, tmp_path, save, jaccard):
    page, right = visit(), np.hstack([np.zeros_like(MASK), MASK])
    upload(page, save(tmp_path / "two.png", np.hstack([PHOTO, PHOTO])))
    expect(page.get_by_text("Where they disagree")).to_be_visible()
    page.wait_for_timeout(700)  # for the page to stop scrolling
    shown = page.locator("#results svg.picture").first.bounding_box()
    corners = np.reshape(mask_box(right).corners, (2, 2)) * shown["width"] / 2400
    for (x, y), press in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(shown["x"] + x, shown["y"] + y)
        press()
    expect(page.get_by_text("Remove the box")).to_be_visible()
    assert all(jaccard(read_mask(mask_of(page, m)), right) > 0.8 for m in ("fast", "weak"))


def test_an_example_and_the_other_views(visit):
    page = visit()
    page.get_by_text("synthetic round").click()
    expect(page.locator("#results h2")).to_contain_text("synthetic_round.jpg")
    page.get_by_role("tab", name="Inside").click()
    expect(page.locator("#inside .card")).to_have_count(3 + 2 * 4)
    page.get_by_role("tab", name="Models").click()
    expect(page.locator("#models")).to_contain_text("Speed here")


def test_a_bad_file_gets_its_cause_and_its_name_stays_text(visit, tmp_path, save):
    (bad := tmp_path / ODD_NAME).write_text("hello")
    upload(page := visit(), bad)
    expect(page.get_by_role("alert")).to_contain_text("cannot be used: not a JPEG")
    upload(page, save(tmp_path / ODD_NAME.replace("jpg", "png"), PHOTO))
    expect(page.locator("#results h2")).to_contain_text("window.ran")
    assert page.evaluate("window.ran") is None


def test_a_batch_survives_a_bad_file(visit, tmp_path, save, rows):
    (bad := tmp_path / "bad.jpg").write_text("hello")
    files = [save(tmp_path / "one/a.jpg", PHOTO), bad, save(tmp_path / "two/a.jpg", PHOTO[::-1])]
    page = visit()
    page.get_by_role("tab", name="Batch").click()
    page.set_input_files("#batch input[type=file]", [*files, save(tmp_path / "=1+1.png", PHOTO)])
    expect(page.get_by_text("3 done with fast, 1 failed")).to_be_visible()
    expect(page.get_by_text("failed: not a JPEG").last).to_be_visible()
    with zipfile.ZipFile(download(page, page.get_by_text("Download masks and table"))) as archive:
        archive.extractall(tmp_path / "out")
    table = rows(tmp_path / "out")
    assert [row["image"] for row in table[:3]] == ["a.jpg", "bad.jpg", "a-2.jpg"]
    assert table[3]["image"][0] != "="
    assert read_mask(tmp_path / "out" / table[0]["mask"]).shape == MASK.shape


def test_visitors_are_kept_apart_and_forgotten(visit, address, private, tmp_path, save):
    first, second = visit(), visit()
    upload(first, save(tmp_path / "first.png", PHOTO[:700]))
    second.get_by_role("tab", name="Inside").click()
    expect(second.locator("#inside")).to_contain_text("Add an image")
    (kept,) = private.glob("*/desks/*/photo/first.png")
    assert second.request.get(f"{address}gradio_api/file={kept}").status == 403
    assert second.request.get(f"{address}monitoring").status in (403, 404)
    first.close()
    deadline = time.monotonic() + 60
    while kept.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not kept.exists()
