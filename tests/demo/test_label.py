"""The Label view and the editor, in real browsers."""

import numpy as np
import pytest
from playwright.sync_api import expect

from lesion_core.data import Dataset, Layout
from lesion_core.synthetic import dermoscopy
from lesion_core.types.masks import mask_box
from lesion_edge import Size, read_mask

pytestmark = pytest.mark.slow
SIZE = Size(1200, 900)


class Editing:
    """What a user does in an editor. Places are pixels of the photo."""

    def __init__(self, page, scope):
        self.page, self.editor = page, page.locator(f"{scope} .editor")
        self.lesions, self.press = self.editor.locator(".lesion"), page.keyboard.press

    def settled(self, name=None):
        if name:
            expect(self.page.locator("#label-name")).to_have_text(name)
        expect(self.editor).to_have_attribute("aria-busy", "false")

    def on_screen(self, x, y):
        shown = self.editor.locator("img").bounding_box()
        zoom = shown["width"] / SIZE.width
        return shown["x"] + x * zoom, shown["y"] + y * zoom

    def click(self, x, y, **options):
        self.page.mouse.click(*self.on_screen(x, y), **options)

    def drag(self, start, end):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(*end), steps=2)
        self.page.mouse.up()


@pytest.fixture
def label(serving, lesion_demo, skin, save, tmp_path):
    """Starts a demo on three photos. With no pre-labels, they come by name."""
    save(tmp_path / "photos/a <i>.png", skin[0])
    for seed, name in enumerate("bc"):
        save(tmp_path / f"photos/{name}.png", dermoscopy(seed)[0])
    (tmp_path / "server").mkdir()
    command = [lesion_demo, "--label", tmp_path / "photos", "--out", tmp_path / "set"]
    return lambda *options: serving([*command, *options], tmp_path / "server")


def without_pre_labels(visitor):
    editing = Editing(visitor.page, "#label")
    editing.settled()
    expect(models := visitor.page.get_by_label("Pre-label with")).to_have_value("fast")
    models.select_option("")
    expect(editing.lesions).to_have_count(0)
    editing.settled()
    visitor.page.locator(".queue button", has_text="a <i>.png").click()
    editing.settled("a <i>.png")
    return editing


def saved(root):
    items = Dataset(root, Layout(keep_classes=True)).labelled(None)
    return {item.image.stem: item.label_map() for item in items}


def test_every_tool_reaches_the_data_set_and_a_kill_loses_nothing(
    label, visit, skin, tmp_path, jaccard
):
    with label() as first:
        visitor = visit(first.address)
        editing, corners = without_pre_labels(visitor), mask_box(skin[1]).corners
        editing.press("Enter")
        expect(visitor.alert).to_contain_text("Outline a lesion first")
        editing.drag(corners[:2], corners[2:])
        editing.click(corners[0] + 60, corners[1] + 200, button="right")
        editing.press("z")
        editing.press("e")
        editing.drag((590, 450), (610, 450))
        editing.press("n")
        editing.press("k")
        visitor.page.keyboard.type("scar\n")
        expect(visitor.button("scar")).to_have_attribute("aria-pressed", "true")
        visitor.page.mouse.move(*editing.on_screen(100, 100))
        visitor.page.mouse.wheel(0, -120)
        expect(editing.editor.locator(".stage")).to_be_focused()
        editing.press("+")
        editing.press("f")
        editing.press("b")
        editing.drag((60, 100), (160, 100))
        editing.press("Enter")  # before the server has answered
        editing.settled("b.png")
        editing.press("ArrowRight")
        editing.settled("c.png")
        editing.press("x")
        editing.settled("b.png")
        first.process.kill()
    maps = saved(tmp_path / "set")
    assert (maps.keys(), maps["c"].mask.any()) == ({"a <i>", "c"}, False)
    classes = maps["a <i>"].classes
    assert jaccard(classes == 1, skin[1]) > 0.85
    assert classes[[450, 100, 100, 100], [600, 62, 158, 200]].tolist() == [0, 2, 2, 0]

    with label("--port", first.address.strip("/").rpartition(":")[2]):
        editing.press("ArrowLeft")  # the page outlives the server
        editing.settled("c.png")
        expect(visitor.page.locator(".progress")).to_contain_text("2 of 3")
        visitor.page.locator(".queue button", has_text="a <i>.png").click()
        editing.settled("a <i>.png")
        expect(editing.lesions).to_have_count(2)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # only it can be sent touches
def test_fingers_label_on_a_phone_and_the_trained_model_takes_over(
    label, visit, browser, skin, tmp_path, jaccard
):
    pytest.importorskip("torch")
    context = browser.new_context(viewport={"width": 390, "height": 780}, has_touch=True)
    with label("--train-options", "--from fast --epochs 1 --size 64") as served:
        visitor = visit(served.address, context)
        page, editing = visitor.page, without_pre_labels(visitor)
        editing.editor.scroll_into_view_if_needed()
        session = context.new_cdp_session(page)

        def touch(*frames):
            for kind, places in zip(("Start", "Move", "End"), (*frames, []), strict=True):
                points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places)]
                event = {"type": f"touch{kind}", "touchPoints": points}
                session.send("Input.dispatchTouchEvent", event)

        width = editing.editor.locator("img").bounding_box()["width"]
        touch(*([editing.on_screen(600 + n * reach, 450) for n in (-1, 1)] for reach in (200, 260)))
        page.wait_for_function(
            "width => document.querySelector('#label img').getBoundingClientRect().width > width",
            arg=1.25 * width,
        )
        expect(editing.lesions).to_have_count(0)
        corners = mask_box(skin[1]).corners
        touch([editing.on_screen(*corners[:2])], [editing.on_screen(*corners[2:])])
        expect(editing.lesions).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        visitor.button("Accept").tap()
        editing.settled("b.png")
        assert jaccard(saved(tmp_path / "set")["a <i>"].mask, skin[1]) > 0.85
        visitor.button("No lesion here").tap()
        editing.settled("c.png")

        visitor.button("Train on what I have reviewed").tap()
        expect(page.locator(".training .about")).to_contain_text(
            "round-1 now pre-labels", timeout=240_000
        )
        expect(page.get_by_label("Pre-label with")).to_have_value("round-1")
        page.locator(".queue button", has_text="c.png").tap()
        expect(page.locator("#label-source")).to_contain_text("Pre-labelled by round-1")
    assert list(Dataset(tmp_path / "set").omissions()) == []


def test_a_visitor_corrects_a_mask_and_downloads_it(visitor, skin, save, tmp_path, fast):
    visitor.open(photo := save(tmp_path / "a.png", skin[0]))
    editing, before = Editing(visitor.page, "#correction"), fast(photo).mask

    def download():
        visitor.page.locator("#correction").get_by_text("Download mask").click()
        return read_mask(visitor.downloaded("a_corrected_segmentation.png"))

    visitor.button("Edit fast's mask").click()
    editing.settled()
    assert np.array_equal(download(), before)
    x, y = np.argwhere(before).mean(0)[::-1].astype(int)
    editing.click(x + 0.5, y + 0.5, button="right")
    editing.press("Escape")
    visitor.button("Edit fast's mask").click()
    editing.settled()
    after = download()
    assert before[y, x] > after[y, x]
    assert not (after & ~before).any()
