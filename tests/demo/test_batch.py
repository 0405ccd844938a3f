"""The Batch view in a browser."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from lesion_core.synthetic import dermoscopy
from lesion_edge import encode_mask

pytestmark = pytest.mark.slow

LINES_OF_EACH_WORD = r"""(headers) => headers.flatMap(({ firstChild: text }) =>
    [...text.data.matchAll(/\w+/g)].map((word) => {
        const range = new Range();
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        return range.getClientRects().length;
    }))"""


@pytest.fixture
def batch(visitor):
    visitor.tab("Batch")
    yield visitor
    visitor.button("Start a new batch").click()


@pytest.fixture
def photos(tmp_path, save):
    return [save(tmp_path / f"p{number}.png", dermoscopy(number)[0]) for number in range(11)]


@pytest.fixture
def unzipped(batch, tmp_path_factory):
    def download():
        with batch.archive() as archive:
            archive.extractall(folder := tmp_path_factory.mktemp("unzipped"))
        return folder

    return download


def test_a_batch_survives_bad_files(batch, skin, tmp_path, save, rows, unzipped, fast):
    (bad := tmp_path / "bad.jpg").write_text("hello")
    with (huge := tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(100_000_001)
    names = ("one/a.jpg", "two/a.jpg", "=1+1.png", "three/a.png", ".hidden.png")
    good = [save(tmp_path / name, np.roll(skin[0], 20 * n, 1)) for n, name in enumerate(names)]
    good.append(shutil.copy(good[0], tmp_path / "copy.jpg"))
    batch.choose("#files", [good[0], bad, huge, *good[1:]])
    batch.batch_summary("6 done with fast, 2 failed")
    assert [text[:18] for text in batch.batch_column(2)[1:3]] == [
        "failed: not a JPEG",
        "failed: huge.jpg c",
    ]
    table = rows(folder := unzipped())
    assert [row["image"] for row in table[:3]] == ["a.jpg", "bad.jpg", "a-2.jpg"]
    assert table[3]["image"][0] != "="
    masks = [row["mask"] for row in table if row["mask"]]
    assert [(folder / mask).read_bytes() for mask in masks] == [
        encode_mask(fast(path).mask) for path in good
    ]
    assert {path.name for path in folder.iterdir() if path.suffix != ".csv"} == {
        Path(mask).name for mask in masks
    }
    assert b"lesion-demo" not in b"".join(path.read_bytes() for path in folder.iterdir())


def test_a_slow_upload_and_files_added_meanwhile_are_done(
    batch, demo, proxy, photos, rows, unzipped, until
):
    with proxy.holding("upload", after=4) as held:
        batch.choose("#files", photos[:6])
        until(lambda: held)
        expect(batch.page.locator("#batch .summary")).to_contain_text("4 done")
        time.sleep(1.5 * demo.grace)
        batch.choose("#files", photos[6:])
    batch.batch_summary("11 done")
    names = [photo.name for photo in photos]
    assert batch.batch_column(1) == [row["image"] for row in rows(unzipped())] == names


def test_the_zip_follows_the_scale_and_outlives_a_mistyped_one(batch, photos, rows, unzipped):
    batch.choose("#files", photos[:2])
    batch.batch_summary("2 done")
    batch.type_scale("0.02 mm/px")
    expect(batch.page.locator("#batch td:nth-child(7)")).to_have_text(["0.02"] * 2)
    expect(batch.type_scale(".")).to_have_attribute("aria-invalid", "true")
    assert [row["mm_per_px"] for row in rows(unzipped())] == ["0.02"] * 2


def test_the_table_sorts_by_any_column_and_marks_doubtful_rows(batch, photos, save):
    plain = save(photos[0].with_name("plain.png"), np.full((90, 120, 3), 180, np.uint8))
    batch.choose("#files", [*photos[::-1], plain])
    batch.batch_summary("12 done")

    def sorted_by(header, column):
        batch.button(header).click()
        return [float(text.replace(",", "") or "inf") for text in batch.batch_column(column)]

    assert (areas := sorted_by("Area, px²", 5)) == sorted(areas)
    assert (diameters := sorted_by("Diameter, px", 6)) == sorted(diameters)
    assert (confidences := sorted_by("Confidence", 4)) == sorted(confidences)
    assert sorted_by("Confidence", 4) == confidences[::-1]
    batch.button("Image").click()
    assert batch.batch_column(1) == [path.name for path in (*photos, plain)]

    last = batch.page.locator("#batch tbody tr").last
    expect(last).to_have_class("doubtful")
    expect(last).to_contain_text("check by eye")
    assert batch.page.locator("#batch .doubtful").count() < len(photos)
    batch.page.set_viewport_size({"width": 700, "height": 1000})
    lines = batch.page.locator("#batch th button").evaluate_all(LINES_OF_EACH_WORD)
    batch.page.set_viewport_size({"width": 1400, "height": 1000})
    assert set(lines) == {1}
