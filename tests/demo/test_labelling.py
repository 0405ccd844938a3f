"""Labelling without a browser: the data set, the queue, the editor's work and the guards."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import ExifTags, Image

from lesion_core.data import Dataset, Layout
from lesion_core.data.manifest import read_manifest
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_demo import command, label_training
from lesion_demo.catalogue import Catalogue
from lesion_demo.editing import decode_mask, describe_region
from lesion_demo.labelling import LabelTask, labelling
from lesion_demo.loopback import OwnPageOnly
from lesion_demo.protocol import Mask
from lesion_demo.routes import build_routes
from lesion_demo.visitors import VisitorStore
from lesion_edge import Box, Region, Segmentation, UsageError

SIZE = Size(256, 192)
ADDRESS = "http://127.0.0.1:7860"


@pytest.fixture(scope="module")
def catalogue():
    return Catalogue.load([], None)


@pytest.fixture
def photos(tmp_path, save):
    for number in range(3):
        save(tmp_path / f"photos/{'abc'[number]}.png", dermoscopy(number)[0])
    return tmp_path / "photos"


class Page:
    """What the page would send."""

    def __init__(self, client, session):
        self.client, self.session = client, session

    def post(self, route, state=None, status=200):
        response = self.client.post(route, json=state or {})
        assert response.status_code == status, response.text
        return response.json()

    def photo(self, name):
        found = next(p for p in self.session.queue.photos.values() if p.name == name)
        return {"id": found.id, "name": name}

    def accept(self, name, *lesions, status=200):
        return self.post("/label/accept", {"photo": self.photo(name), "lesions": lesions}, status)

    def waiting(self):
        return sorted(photo.name for photo in self.session.queue.waiting())


@pytest.fixture
def start(catalogue, photos, tmp_path):
    @contextmanager
    def started(source=photos, out=tmp_path / "set", options=()):
        with labelling(LabelTask(source, out, options), catalogue) as session:
            app = OwnPageOnly(build_routes(catalogue, VisitorStore(tmp_path, 60), session))
            with TestClient(app, ADDRESS, headers={"X-Visitor": "0" * 32}) as client:
                yield Page(client, session)

    return started


def square(x, y, side, value=1):
    return {"value": value, "mask": {"box": [x, y, side, side], "runs": [0, side * side]}}


def pixels(lesion):
    return Segmentation(SIZE, [decode_mask(Mask(**lesion["mask"]), SIZE)]).mask


def label_maps(root):
    items = Dataset(root, Layout(keep_classes=True)).labelled(None)
    return {item.image.name: item.label_map() for item in items}


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_survives_the_page(seed):
    mask = np.random.default_rng(seed).random((7, 9)) < 0.6
    sent = Mask(**describe_region(Region(Box(3, 4, 9, 7), mask, 1))["mask"])
    assert np.array_equal(decode_mask(sent, SIZE).mask, mask)


def test_classes_touching_lesions_and_empty_photos_are_read_back(start, tmp_path):
    with start() as page:
        page.accept("a.png", square(10, 10, 20), square(30, 10, 30))
        assert page.post("/label/class", {"name": " <b>Slough "})["value"] == 2
        assert page.post("/label/class", {"name": "<B>slough"})["value"] == 2
        page.accept("b.png", square(20, 20, 10, 2), square(0, 0, 50))
        page.accept("c.png")
    saved = label_maps(tmp_path / "set")
    assert sorted(lesion.area for lesion in saved["a.png"].lesions()) == [400, 900]
    assert np.bincount(saved["b.png"].classes.ravel())[1:].tolist() == [2400, 100]
    assert not saved["c.png"].mask.any()
    with start() as page:
        opened = page.post("/label/open", page.photo("a.png"))
        assert [each["name"] for each in opened["classes"]] == ["lesion", "<b>Slough"]
        assert [each["mask"] for each in opened["lesions"]] == [
            square(30, 10, 30)["mask"],
            square(10, 10, 20)["mask"],
        ]
        assert page.post("/label/open", page.photo("c.png"))["lesions"] == []
        assert page.post("/label/next") is None
        page.accept("a.png", square(10, 10, 50))
    assert len(label_maps(tmp_path / "set")["a.png"].lesions()) == 1


@pytest.mark.parametrize("name", ["", "Background", "a: 1,2,3", "x" * 61, "a\0"])
def test_a_name_that_label_files_would_misread_is_no_class(start, tmp_path, name):
    with start() as page:
        page.post("/label/class", {"name": name}, 400)
    assert (tmp_path / "set/classes.txt").read_text() == "1: lesion\n"


def test_a_photo_is_known_by_its_content_and_is_never_changed(start, photos, tmp_path, save):
    shutil.copy(photos / "a.png", photos / "copy.png")
    before = {path: path.read_bytes() for path in photos.iterdir()}
    with start(out=photos / "set") as page:
        page.accept("a.png", square(0, 0, 10))
        assert page.waiting() == ["b.png", "c.png"]
    assert {path: path.read_bytes() for path in before} == before
    (photos / "copy.png").unlink()
    (photos / "a.png").rename(photos / "renamed.png")
    save(photos / "a.png", dermoscopy(7)[0])
    with start(out=photos / "set") as page:
        assert page.waiting() == ["a.png", "b.png", "c.png"]
        page.accept("a.png", square(0, 0, 20))
        save(photos / "b.png", dermoscopy(8)[0])
        assert "has changed" in page.accept("b.png", status=400)["message"]
    areas = {name: label.mask.sum() for name, label in label_maps(photos / "set").items()}
    assert areas == {"a.png": 100, "a-2.png": 400}


def test_a_sideways_photo_is_labelled_upright_and_patients_are_kept(start, photos, tmp_path, save):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    for number in (1, 2):
        save(photos / f"12_{number}.jpg", np.rot90(dermoscopy(4 + number)[0]), exif=exif)
    with start() as page:
        assert page.post("/edit/picture", page.photo("12_1.jpg"))["size"] == list(SIZE)
        page.accept("12_1.jpg", square(200, 0, 50))
    assert label_maps(tmp_path / "set")["12_1.jpg"].mask[:50, 200:250].all()
    (row,) = read_manifest(tmp_path / "set/manifest.csv")
    assert (row.patient, row.origin) == ("12", "reviewed")


def test_the_least_confident_photo_comes_first_and_skipped_ones_last(start, photos, fast, until):
    by_confidence = sorted(photos.iterdir(), key=lambda path: fast(path).confidence)
    with start() as page:
        until(lambda: not page.session.queue.unranked)
        first = page.post("/label/next")
        second = page.post("/label/next", {"skipped": [first["id"]]})
        assert [first["name"], second["name"]] == [path.name for path in by_confidence[:2]]
        (lesion,) = page.post("/label/open", first)["lesions"]
        assert np.array_equal(pixels(lesion), fast(by_confidence[0]).mask)
        page.post("/label/model", {"name": ""})
    with start() as page:
        assert page.post("/label/open", page.post("/label/next"))["lesions"] == []


def test_strokes_and_clicks_change_what_they_touch(start):
    with start() as page:
        photo, before = page.photo("a.png"), square(100, 80, 40)

        def paint(lesion, points, is_erasing):
            stroke = {"points": points, "width": 10, "is_erasing": is_erasing}
            return page.post("/edit/paint", {"photo": photo, "mask": lesion["mask"], **stroke})

        painted = paint(before, [[120, 100], [300, 100]], False)
        assert pixels(painted)[96:104, 120:].all()
        assert pixels(painted)[pixels(before)].all()
        assert pixels(painted)[:, 141:].sum(0).max() <= 11
        erased = pixels(paint(painted, [[110.5, 90.5]], True))
        assert 70 < (pixels(painted) & ~erased).sum() < 100
        assert not erased[90, 110]
        assert paint(square(0, 0, 3), [[1, 1]], True) is None
        clicked = {"photo": photo, "mask": painted["mask"], "points": [[105, 115, 0]]}
        after = pixels(page.post("/edit/prompt", clicked))
        assert not after[115, 105]
        assert not (after & ~pixels(painted)).any()


def test_a_mask_that_does_not_fit_is_not_saved(start, tmp_path):
    short = {"value": 1, "mask": {"box": [0, 0, 5, 5], "runs": [0, 24]}}
    with start() as page:
        for lesion in (square(250, 0, 10), square(0, 0, 10, 9), short):
            page.accept("a.png", lesion, status=400)
    assert read_manifest(tmp_path / "set/manifest.csv") == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Host": "other.example:7860", "Origin": "http://other.example:7860"},
    ],
)
def test_no_other_page_can_label_or_read(start, tmp_path, headers):
    with start() as page:
        label = {"photo": page.photo("a.png"), "lesions": []}
        for route in ("/label/accept", "/label/panel", "/label/train"):
            assert page.client.post(route, json=label, headers=headers).status_code == 403
        assert read_manifest(tmp_path / "set/manifest.csv") == []
        own = page.client.post("/label/accept", json=label, headers={"Origin": ADDRESS})
        assert own.status_code == 200
        assert own.headers["Content-Security-Policy"] == "frame-ancestors 'none'"


def test_what_could_expose_or_overwrite_is_refused(start, photos, skin_dataset, tmp_path, invoke):
    result = invoke(command.app, "--label", photos, "--out", tmp_path / "set", "--host", "0.0.0.0")
    assert (result.exit_code, "127.0.0.1 only" in result.stderr) == (2, True)
    assert invoke(command.app, "--label", photos).exit_code == 2
    for out, cause in ((photos, "must not hold the photos"), (skin_dataset, "other files")):
        with pytest.raises(UsageError, match=cause), start(out=out):
            pass
    with start(), pytest.raises(UsageError, match="another run"), start():
        pass


def test_a_failed_or_stopped_training_says_so_and_leaves_nothing(start, tmp_path, until):
    if not label_training.can_train():
        pytest.skip("needs the train extra")
    with start(options=["--size", "7"]) as page:
        page.post("/label/train")
        until(lambda: not page.session.training.is_running)
        assert page.session.training.has_failed
        assert "--size takes multiples of 32" in page.session.training.message
        page.post("/label/train")
        page.post("/label/stop")
        assert (page.session.training.message, page.session.model_name) == ("Stopped.", "fast")
    assert not (tmp_path / "set/models").exists()
