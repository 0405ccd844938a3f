"""What is on screen is what you get: the Compare, Inside and Models views in a browser."""

import re
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from lesion_core.types.masks import mask_box
from lesion_edge import (
    Segmenter,
    bundled_models,
    class_colour,
    encode_mask,
    example_images,
    read_mask,
)
from lesion_edge.commands import segment

pytestmark = pytest.mark.slow

ODD_NAME = "<img src=x onerror=window.ran=1>${window.ran=1}{{x}}.jpg"
DROP = """(target, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
PLACES = """() => [...document.querySelectorAll("#results :is(.picture, button)")].map((part) => {
    const { x, y, width, height } = part.getBoundingClientRect();
    return [x, y + scrollY, width, height].map(Math.round);
})"""


@pytest.fixture
def photo(skin, save, tmp_path, request):
    """Named after its test, so that no earlier test's results can pass for its own."""
    return save(tmp_path / f"{request.node.originalname[5:30]}.jpg", skin[0])


@pytest.fixture
def pair(skin, save, photo):
    """Two lesions side by side, and the corners of each one's box."""
    corners = np.reshape(mask_box(skin[1]).corners, (2, 2))
    return save(photo, np.hstack([skin[0]] * 2)), corners, corners + np.array([1200, 0])


def number(text):
    return float(re.match(r"[\d,.]+", text)[0].replace(",", ""))


def test_every_model_gives_the_commands_own_mask(visitor, skin, tmp_path, save, invoke):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    automatic = bundled_models().keys() - {"prompt"}
    visitor.open(photo := save(tmp_path / "a.jpg", np.rot90(skin[0]), exif=exif))
    expect(visitor.results.locator(".card")).to_have_count(len(automatic) + 3)
    expect(visitor.card("fast-2")).to_contain_text("px²")
    for model in automatic:
        invoke(segment.app, photo, "--model", model, "--out", tmp_path / model)
        written = tmp_path / model / "a_segmentation.png"
        assert visitor.mask(model).read_bytes() == written.read_bytes()


def test_the_latest_action_wins_everywhere(visitor, proxy, photo, skin, save, fast, until):
    visitor.open(photo)
    example = example_images()[1]
    # The reference's request reaches the server after the example's.
    with proxy.holding("compare", after=1, most=1) as held:
        visitor.choose("#reference", save(photo.with_name("mask.png"), skin[1]))
        until(lambda: held)
        visitor.button(example.stem.replace("_", " ")).click()
        visitor.settled(example.name)
        answered = len(proxy.paths)
    until(lambda: "/lesion/compare" in proxy.paths[answered:])
    assert visitor.mask("fast").read_bytes() == encode_mask(fast(example).mask)
    visitor.settled(example.name)
    expect(visitor.results).not_to_contain_text("Dice")
    expect(visitor.page.locator("#reference output")).to_be_empty()

    with proxy.holding("stages", most=1) as held:
        visitor.tab("Inside")
        until(lambda: held)
        visitor.tab("Compare")
        visitor.choose("#photo", photo)
        visitor.tab("Inside")
        expect(visitor.page.locator("#stages .card")).to_have_count(3 + 2 * 4)
        answered = len(proxy.paths)
    until(lambda: "/lesion/stages" in proxy.paths[answered:])
    expect(visitor.page.locator('#stages [data-width="1200"]')).to_have_count(3 + 2 * 4)


def test_a_scale_belongs_to_one_photo(visitor, photo, skin, save_dicom):
    scale = visitor.page.locator("#scale output")
    visitor.open(photo)
    pixels = number(visitor.measured("fast", "Area")[0])
    field = visitor.type_scale("0.02")
    expect(scale).to_have_text("0.02 mm per pixel, typed")
    visitor.settled()
    assert visitor.measured("fast", "Area") == [f"{pixels * 0.02**2:.1f} mm²"]

    visitor.open(save_dicom(photo.with_name("IM0001"), skin[0], PixelSpacing=[0.5, 0.5]))
    expect(scale).to_have_text("0.5 mm per pixel, DICOM PixelSpacing")
    expect(field).to_have_value("")
    assert number(visitor.measured("fast", "Area")[0]) == pytest.approx(pixels / 4, rel=0.03)

    visitor.type_scale(".")
    visitor.open(photo)
    expect(scale).to_contain_text("Sizes are in pixels")
    expect(field).to_have_value("")


def test_a_scale_is_read_or_flagged_with_nothing_lost(visitor, photo):
    visitor.open(photo)
    read = {"0.02 mm/px": 0.02, " 0,03": 0.03, "40 µm per pixel": 0.04, ".05MM": 0.05, "6e-2": 0.06}
    for text, value in read.items():
        visitor.type_scale(text)
        expect(visitor.page.locator("#scale output")).to_contain_text(f"{value} mm per pixel")
    visitor.settled()
    before = visitor.measured("fast", "Area")
    for text in (".", "0", "-1", "1e999", "50 px/mm", "1,250", "0.0.2", "nan"):
        expect(visitor.type_scale(text)).to_have_attribute("aria-invalid", "true")
        expect(visitor.page.locator("#scale .fault")).to_contain_text("Type")
        visitor.settled()
        assert visitor.measured("fast", "Area") == before
    visitor.button("Remove the scale").click()
    expect(visitor.card("fast")).to_contain_text("px²")
    expect(visitor.page.locator("#scale .fault")).to_be_empty()


def test_a_ruler_sets_the_scale(visitor, photo):
    visitor.open(photo)
    pixels = number(visitor.measured("fast", "Diameter")[0])
    visitor.button("Use a ruler").click()
    expect(visitor.viewer).to_have_attribute("aria-busy", "false")
    visitor.drag(visitor.viewer.locator(".picture"), (100, 100), (500, 400))
    visitor.page.keyboard.type("1 cm")
    expect(visitor.viewer).to_contain_text("from the ruler's 10 mm")
    visitor.button("Close").click()
    visitor.settled()
    millimetres = number(visitor.measured("fast", "Diameter")[0])
    assert millimetres == pytest.approx(pixels * 10 / 500, rel=0.015)
    assert visitor.box() == []


def test_the_last_box_wins_and_every_download_arrives(visitor, proxy, pair, skin, jaccard, until):
    path, left, right = pair
    visitor.open(path)
    picture, models = visitor.card("fast").locator(".picture"), ("fast", "full", "weak")
    with proxy.holding("compare") as held, proxy.holding("mask"):
        visitor.drag(picture, *left)
        until(lambda: held)
        visitor.drag(picture, *right)
        for model in models:
            visitor.card(model).get_by_text("Download mask").click()
    visitor.settled()
    box = visitor.box()
    assert box == pytest.approx([*right[0], *(right[1] - right[0])], abs=15)
    for model in models:
        mask = visitor.downloaded(f"{path.stem}_{model}_segmentation.png")
        assert mask.read_bytes() == encode_mask(Segmenter(model)(path, box).mask)
        assert jaccard(read_mask(mask), np.hstack([np.zeros_like(skin[1]), skin[1]])) > 0.7

    with proxy.holding("compare") as held:
        visitor.drag(picture, *left)
        until(lambda: held)
        visitor.button("Remove the box").click()
    visitor.settled()
    assert visitor.box() == []
    assert visitor.mask("fast").read_bytes() == encode_mask(Segmenter("fast")(path).mask)


def test_nothing_moves_and_a_drag_outlives_an_update(visitor, proxy, pair):
    path, _, right = pair
    visitor.open(path)
    picture, before = visitor.card("weak").locator(".picture"), visitor.page.evaluate(PLACES)
    with ExitStack() as slow:
        slow.enter_context(proxy.holding("compare"))
        visitor.drag(picture, (20, 20), (200, 150))  # plain skin, which gets a warning
        assert visitor.page.evaluate(PLACES) == before
        visitor.drag(picture, *right, meanwhile=lambda: (slow.close(), visitor.settled()))
    assert visitor.box()[:2] == pytest.approx(right[0], abs=15)
    visitor.settled()
    assert visitor.page.evaluate(PLACES) == before


def test_cards_that_wait_are_as_large_as_those_that_are_done(visitor, proxy, photo, save, until):
    large = save(photo, Image.open(photo).resize((6000, 4500)))
    visitor.open(large)
    # Scoring 27 megapixels takes several steps on any machine. The first two ask for files.
    with proxy.holding("compare", after=2) as held:
        visitor.choose("#reference", save(photo.with_name("mask.png"), np.tri(4500, 6000, 0, bool)))
        until(lambda: held)
        expect(visitor.card("tissue")).to_contain_text("working…")
        waiting = visitor.page.evaluate(PLACES)
    visitor.settled()
    assert visitor.page.evaluate(PLACES) == waiting


def test_the_camera_can_be_left_and_used(visitor, photo):
    visitor.button("Camera").click()
    visitor.button("Cancel").click()
    visitor.page.click("#photo label", trial=True)
    visitor.open(photo)
    visitor.button("Camera").click()
    visitor.page.wait_for_function("() => document.querySelector('video').readyState >= 2")
    visitor.button("Take the photo").click()
    visitor.settled("camera.jpg")
    assert not visitor.page.evaluate("document.querySelector('video').srcObject.active")


def test_a_reference_is_a_mask_and_is_named_and_removable(visitor, photo, skin, save):
    visitor.open(photo)
    name = visitor.page.locator("#reference output")
    visitor.choose("#reference", save(photo.with_name("truth.png"), skin[1]))
    expect(visitor.card("fast").locator("dl")).to_contain_text(re.compile(r"Dice\s*0\.[89]"))
    small = save(photo.with_name("small.png"), skin[1][::2, ::2])
    for wrong, cause in ((photo, "looks like a photo"), (small, "600x450, but the image is 1200x")):
        visitor.choose("#reference", wrong)
        expect(visitor.alert).to_contain_text(f"{wrong.name} cannot be the reference")
        expect(visitor.alert).to_contain_text(cause)
        visitor.settled()
        expect(name).to_have_text("truth.png")
    visitor.button("Remove the reference").click()
    expect(name).to_be_empty()
    expect(visitor.results).not_to_contain_text("Dice")


def test_a_file_can_be_dropped_anywhere(visitor, photo, skin, save):
    save(photo, skin[0][::6, ::6])
    mask = save(photo.with_name("dropped.png"), skin[1][::6, ::6])
    for target, path in (("#page h1", photo), ("#reference h4", mask)):
        visitor.page.locator(target).evaluate(DROP, [path.name, list(path.read_bytes())])
        visitor.settled(photo.name)
    expect(visitor.page.locator("#reference output")).to_have_text("dropped.png")


def test_a_bad_file_gets_its_cause_loses_nothing_and_its_name_stays_text(visitor, photo, fast):
    visitor.open(photo)
    visitor.type_scale("0.02")
    expect(visitor.card("fast")).to_contain_text("mm²")
    (bad := photo.with_name(ODD_NAME)).write_text("hello")
    with (huge := photo.with_name("huge.jpg")).open("wb") as file:
        file.truncate(100_000_001)
    for path, cause in ((bad, "not a JPEG"), (huge, "it has over 100 MB")):
        visitor.choose("#photo", path)
        expect(visitor.alert).to_contain_text(f"{path.name} cannot be used: {cause}")
        visitor.settled(photo.name)
        expect(visitor.card("fast")).to_contain_text("mm²")
    assert visitor.mask("fast").read_bytes() == encode_mask(fast(photo).mask)
    visitor.open(photo.replace(bad))
    assert visitor.page.evaluate("window.ran") is None


def test_each_lesion_is_numbered_and_measured(visitor, pair, fast):
    visitor.open(pair[0])
    lesions = fast(pair[0]).lesions
    assert len(lesions) == 2
    assert visitor.measured("fast", "Area") == [f"{x.area_px:,} px²" for x in lesions]
    assert visitor.measured("fast", "Confidence") == [f"{x.confidence:.2f}" for x in lesions]
    expect(visitor.card("fast").locator("text")).to_have_text(["1", "2"])


def test_classes_have_colours_and_names_and_a_palette_mask(visitor, photo, two_classes, invoke):
    visitor.open(photo)
    card = visitor.card("tissue")
    names = [header.split()[1] for header in card.locator("th[scope=col]").all_inner_texts()]
    fills = card.locator(".outline").evaluate_all("all => all.map(p => getComputedStyle(p).fill)")
    assert dict(zip(names, fills, strict=True)) == {
        "slough": f"rgb{class_colour(2)}",
        "<eschar>": f"rgb{class_colour(5)}",
    }
    with Image.open(mask := visitor.mask("tissue")) as opened:
        assert (opened.mode, np.unique(opened).tolist()) == ("P", [0, 2, 5])
    invoke(segment.app, photo, "--model", two_classes, "--out", out := photo.with_name("out"))
    assert mask.read_bytes() == (out / f"{photo.stem}_segmentation.png").read_bytes()


def test_pixels_that_are_not_square_are_shown_and_measured_rightly(
    visitor, photo, skin, save_dicom
):
    narrow = save_dicom(photo.with_suffix(".dcm"), skin[0][:, ::2], PixelSpacing=[0.02, 0.04])
    visitor.open(narrow)
    expect(visitor.page.locator("#scale output")).to_contain_text("0.04 by 0.02 mm per pixel")
    shown = visitor.card("fast").locator(".picture").bounding_box()
    assert shown["width"] / shown["height"] == pytest.approx(1200 / 900, rel=0.01)
    area = number(visitor.measured("fast", "Area")[0])
    assert area == pytest.approx(skin[1].sum() * 0.02**2, rel=0.2)

    visitor.button("Use a ruler").click()
    expect(visitor.viewer).to_have_attribute("aria-busy", "false")
    visitor.drag(visitor.viewer.locator(".picture"), (50, 100), (550, 100))
    visitor.page.keyboard.type("40")  # twice what the file says
    expect(visitor.page.locator("#scale output")).to_contain_text("ruler's 40 mm")
    visitor.settled()
    assert number(visitor.measured("fast", "Area")[0]) == pytest.approx(4 * area, rel=0.02)


def test_an_empty_stage_says_why(visitor, photo, save):
    stages = visitor.page.locator("#stages")
    visitor.open(save(photo, np.full((450, 600, 3), (200, 160, 140), np.uint8)))
    visitor.tab("Inside")
    expect(stages).to_contain_text("Empty, because the detector found no lesion")
    visitor.tab("Compare")
    visitor.drag(visitor.card("fast").locator(".picture"), (100, 100), (300, 300))
    visitor.tab("Inside")
    expect(stages).to_contain_text("Empty, because your box takes the place of its detector")
    expect(stages.locator(".outline")).to_have_count(3)
    visitor.button("Enlarge 2. GrabCut").click()
    expect(visitor.viewer.locator('.picture[viewBox="0 0 1600 1200"] .outline')).to_be_visible()


def test_a_phone_enlarges_any_result(profile, visit, demo, photo):
    with profile(390, 800) as context:
        phone = visit(demo.address, context)
        phone.open(photo)
        assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
        for name in ("weak", "Disagreement"):
            phone.card(name).locator(".picture").click()
            sharp = phone.viewer.locator(f'[data-name="{name}"] [viewBox="0 0 1600 1200"]')
            assert sharp.bounding_box()["width"] > 350
            phone.button("Close").click()


def test_models_have_one_comparable_score_and_are_timed_again(visitor):
    visitor.tab("Models")
    models = visitor.page.locator("#models")
    tested = models.locator('[data-name="tissue"]')
    expect(tested).to_contain_text("Test Jaccard (IoU)0.654")
    assert tested.inner_text().count("Jaccard") == 1
    expect(models.locator("dl", has_text=re.compile("box|validation", re.I))).to_have_count(0)
    own = models.locator('[data-name="fast-2"]')
    expect(own).to_contain_text("Not comparable: Jaccard 0.988 on its own validation images")
    expect(own).to_contain_text(re.compile(r"Speed here\d+ ms"))
    first = models.locator(".lead").inner_text()
    visitor.page.wait_for_timeout(1000)  # the time of the timing is shown in whole seconds
    visitor.button("Time them again").click()
    expect(models.locator(".lead")).not_to_have_text(first)
