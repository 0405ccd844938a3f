"""Segment, correct, convert and train: a model's labels never pass for reviewed ones."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lesion_core.data import Dataset, Layout
from lesion_core.data.manifest import ManifestRow, read_manifest, write_manifest
from lesion_core.errors import UsageError
from lesion_core.io.images import read_rgb
from lesion_core.synthetic import dermoscopy
from lesion_core.training.splitting import Splitter
from lesion_edge import encode_mask
from lesion_edge.commands import data, segment


@pytest.fixture
def convert(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, target, *options, out="set"):
        result = invoke(data.app, "convert", source, "--to", target, "--out", out, *options)
        assert result.exit_code == 0, result.output
        return Path(out)

    return run


@pytest.fixture
def results(skin_dataset, tmp_path, invoke):
    photos = shutil.copytree(skin_dataset / "train/images", tmp_path / "photos")
    invoke(segment.app, photos, "--out", tmp_path / "results")
    return tmp_path / "results"


def reviewed(root, layout=None):
    found = Dataset(root, layout)
    return [image.stem for image in found.images[None] if found.origin_of(image) == "reviewed"]


def split(root, *options, say=print):
    parts = Splitter([Dataset(root)], "masks", say).split(*options or [0])
    return [[image.stem for image in part] for part in parts]


@pytest.mark.parametrize("target", ["masks", "labelme", "coco", "via", "yolo", "csv"])
def test_an_edited_mask_is_reviewed_and_a_boxed_one_is_not(results, convert, invoke, target):
    (results / "synthetic_2_segmentation.png").write_bytes(encode_mask(dermoscopy(2)[1]))
    invoke(segment.app, "photos/synthetic_3.jpg", "--box", "60,40,130,110", "--out", results)
    assert reviewed(convert(results, target)) == ["synthetic_2"]
    assert reviewed(convert("set", "coco", out="again")) == ["synthetic_2"]


def test_a_correction_in_labelme_is_noticed_and_is_what_validates(results, convert):
    root = convert(results, "labelme")
    for path in root.glob("*.json"):
        content = json.loads(path.read_text())
        points = np.float32(content["shapes"][0]["points"])
        points[0] += 3 * (path.stem in ("synthetic_1", "synthetic_5"))
        content["shapes"][0] |= {"points": points.tolist(), "description": ""}
        path.write_text(json.dumps(content | {"version": "5.8.1"}, indent=2))
    assert reviewed(root) == reviewed(root, Layout(labels="*.json"))
    assert reviewed(root) == ["synthetic_1", "synthetic_5"]
    for seed in range(4):
        training, validation, _ = split(root, seed)
        assert validation in (["synthetic_1"], ["synthetic_5"])
        assert len({*training, *validation}) == len(training) + 1 == 8


def test_one_correction_in_a_shared_file_reviews_one_image(results, convert):
    path = convert(results, "coco") / "annotations.json"
    content = json.loads(path.read_text())
    content["annotations"][0]["segmentation"][0][0] += 2
    path.write_text(json.dumps(content))
    assert reviewed(path.parent) == ["synthetic_0"]


def test_with_nothing_reviewed_the_score_is_called_agreement(results, convert):
    said = []
    training, validation, _ = split(convert(results, "masks"), say=said.append)
    assert (len(training), len(validation)) == (7, 1)
    assert any("agreement" in line for line in said)


@pytest.fixture
def listed(skin_dataset, tmp_path):
    """The first four images are reviewed."""

    def write(**changes):
        rows = [
            ManifestRow(image, image.parents[1] / f"masks/{image.stem}.png", origin=origin)
            for n, image in enumerate(sorted(skin_dataset.glob("train/images/*")))
            for origin in ["reviewed" if n < 4 else "model-labelled"]
        ]
        changed = [replace(row, **changes.get(row.image.stem, {})) for row in rows]
        write_manifest(tmp_path / "listed/manifest.csv", changed)
        return tmp_path / "listed"

    return write


def test_folds_are_scored_on_reviewed_labels_and_leak_no_patient(listed):
    root = listed(synthetic_0={"patient": "a"}, synthetic_7={"patient": "a"})
    folds = [split(root, 0, fold, 4) for fold in range(4)]
    assert sorted(held_out for _, _, held_out in folds) == [[f"synthetic_{n}"] for n in range(4)]
    for training, validation, _ in folds:
        assert max(validation) < "synthetic_4"
        assert ("synthetic_0" in training) == ("synthetic_7" in training)
    with pytest.raises(UsageError, match="reviewed labels of at least 5"):
        split(root, 0, 0, 5)


def test_a_given_val_split_loses_its_model_labelled_images(listed):
    splits = {f"synthetic_{n}": {"split": "val" if n in (3, 4) else "train"} for n in range(8)}
    training, validation, _ = split(listed(**splits))
    assert (len(training), validation) == (6, ["synthetic_3"])


def test_boxes_become_model_labelled_masks(skin_dataset, convert, jaccard):
    boxes = convert(skin_dataset / "val", "labelme", "--boxes", out="boxes")
    mixed, empty, _ = paths = sorted(boxes.rglob("*.json"))
    contents = [json.loads(path.read_text()) for path in paths]
    square = [[2, 2], [12, 2], [12, 12], [2, 12]]
    contents[0]["shapes"].append({"label": "scar", "shape_type": "polygon", "points": square})
    mixed.write_text(json.dumps(contents[0]))
    empty.write_text(json.dumps(contents[1] | {"shapes": []}))
    masks = convert(boxes, "masks", "--keep-classes")
    assert reviewed(masks) == [empty.stem]
    found = Dataset(masks, Layout(keep_classes=True))
    values = {name: value for value, name in found.classes}
    first, _, last = (item.label_map().classes for item in found.labelled(None))
    assert np.count_nonzero(first == values["scar"]) == 100
    for classes, seed in ((first, 10), (last, 9)):
        assert jaccard(classes == values["lesion"], dermoscopy(seed)[1]) > 0.85


def test_the_tolerance_sets_the_number_of_vertices(results, convert):
    def vertices(*options):
        root = convert(results, "labelme", *options, out=f"set{len(list(Path().iterdir()))}")
        files = (json.loads(path.read_text()) for path in root.glob("*.json"))
        return sum(len(shape["points"]) for file in files for shape in file["shapes"])

    assert vertices("--tolerance", 0.1) > vertices() == vertices("--tolerance", 0.5)
    assert vertices() > vertices("--tolerance", 2)


def test_heic_and_dicom_become_images_that_labelme_opens(
    tmp_path, save, save_dicom, invoke, convert
):
    pytest.importorskip("pillow_heif").register_heif_opener()
    pixels = dermoscopy(0)[0]
    save(tmp_path / "photos/a.jpg", pixels)
    sources = {
        "a.jpg": save(tmp_path / "photos/a.heic", pixels),
        "1.2.840.7.png": save_dicom(tmp_path / "photos/1.2.840.7", pixels),
        "ct.png": save_dicom(tmp_path / "photos/ct.dcm", pixels[..., 0] * np.uint16(16)),
    }
    invoke(segment.app, "photos", "--out", "results")
    root = convert("results", "labelme")
    for name, source in sources.items():
        assert json.loads((root / name).with_suffix(".json").read_text())["imagePath"] == name
        with Image.open(root / name, formats=["JPEG", "PNG"]) as image:
            assert np.abs(np.int16(image) - read_rgb(source).pixels).mean() < 1.5
    assert len(read_manifest(root / "manifest.csv")) == len(Dataset(root).labelled(None)) == 4
