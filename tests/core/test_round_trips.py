"""Random label maps, with classes, touching instances and ignored pixels, through each format."""

import cv2
import numpy as np
import pytest
import yaml

from lesion_core.data import Dataset, Layout
from lesion_core.data.manifest import ManifestRow, read_manifest, write_manifest
from lesion_core.io.labels.masks import encode_label_map
from lesion_core.types.label_map import IGNORED, LabelMap
from lesion_edge.commands.data import app

NAMES = ["=fibrin", "no", "ткань, 2: a", "12"]
KEEP = Layout(keep_classes=True)


def random_label_map(random, values):
    """Rectangles with holes, in a grid so that they touch."""
    classes, instances = np.zeros((60, 90), np.uint8), np.zeros((60, 90), np.uint16)
    for number, cell in enumerate(random.permutation(9)[: random.choice([0, 4, 7, 9])], 1):
        top, left = cell // 3 * 20, cell % 3 * 30
        region = np.s_[top + random.integers(2) * 5 : top + 20, left : left + 30]
        classes[region], instances[region] = random.choice([*values, *values, IGNORED]), number
        if random.random() < 0.4:
            classes[top + 9 : top + 15, left + 9 : left + 19] = random.choice([0, IGNORED])
    return LabelMap.from_values(classes, instances)


@pytest.fixture(params=range(4))
def source(request, tmp_path, save):
    random, root = np.random.default_rng(request.param), tmp_path / "source"
    values = sorted(random.choice(np.arange(1, 255), 3, replace=False).tolist())
    label_maps = [random_label_map(random, values) for _ in range(6)]
    for number, label_map in enumerate(label_maps):
        save(root / f"{number}.png", random.integers(0, 255, (60, 90, 3), np.uint8))
        (root / f"{number}_mask.png").write_bytes(encode_label_map(label_map.values))
        cv2.imwrite(str(root / f"{number}_instances.png"), label_map.instances)
    names = dict(zip([*values, IGNORED], [*random.permutation(NAMES)[:3], "void"], strict=True))
    lines = "".join(f"{value}: {name}\n" for value, name in names.items())
    (root / "classes.txt").write_bytes(lines.encode())
    return root, label_maps, names


@pytest.fixture
def convert(invoke):
    def run(root, target, *options):
        out = root.with_name(f"{root.name}-{target}")
        result = invoke(app, "convert", root, "--out", out, "--to", target, *options)
        assert result.exit_code == 0, result.output
        return out

    return run


def lesions(label_map, names):
    return sorted((names[x.value], x.box, x.mask.tobytes()) for x in label_map.lesions())


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("target", ["masks", "coco", "labelme", "via", "yolo"])
def test_classes_instances_and_ignored_pixels_survive(source, convert, target, keep):
    root, label_maps, names = source
    there = convert(root, target, *(["--keep-classes"] if keep else ["--class", "all"]))
    back = convert(there, "masks", *["--keep-classes"] * keep)
    for data in (Dataset(there, KEEP), Dataset(back, KEEP)):
        for before, item in zip(label_maps, data.labelled(None), strict=True):
            after = item.label_map()
            expected = names if keep else dict.fromkeys(names, "lesion")
            assert lesions(after, dict(data.classes)) == lesions(before, expected)
            assert np.array_equal(after.values == IGNORED, before.values == IGNORED)
        if keep and target != "yolo":  # which counts its classes from 0
            assert dict(data.classes).items() <= names.items()


@pytest.mark.parametrize("target", ["coco", "labelme", "via", "yolo", "voc", "csv"])
def test_boxes_keep_their_classes(source, convert, target):
    root, label_maps, names = source
    data = Dataset(convert(root, target, "--boxes", "--keep-classes"), KEEP)
    for before, item in zip(label_maps, data.labelled(None, "boxes"), strict=True):
        after = [(dict(data.classes)[v], *np.round(box, 2)) for v, box in item.class_boxes()]
        assert after == [(names[lesion.value], *lesion.box) for lesion in before.lesions()]


@pytest.mark.parametrize("target", ["masks", "coco", "via", "yolo", "csv"])
def test_a_manifest_follows_its_data_set(skin_dataset, tmp_path, convert, target):
    images = sorted(skin_dataset.glob("train/images/*"))[:3]
    rows = [
        ManifestRow(image, image.parents[1] / f"masks/{image.stem}.png", split, "7", origin)
        for image, split, origin in zip(
            images, ["train", "test", None], ["model-labelled", "reviewed", "reviewed"], strict=True
        )
    ]
    write_manifest(tmp_path / "listed/manifest.csv", rows)
    out = convert(tmp_path / "listed", target)
    after = read_manifest(out / "manifest.csv")
    assert [(r.image.name, r.split, r.patient, r.origin) for r in after] == [
        (r.image.name, r.split, r.patient, r.origin) for r in rows
    ]
    assert all(len(Dataset(out).labelled(row.split, "boxes")[0].boxes()) == 1 for row in rows)


def test_yolo_is_written_where_ultralytics_looks(skin_dataset, tmp_path, invoke):
    invoke(app, "convert", skin_dataset, "--to", "yolo", "--out", out := tmp_path / "yolo")
    assert yaml.safe_load((out / "data.yaml").read_text()) == {
        "train": ["train/images"],
        "val": ["val/images"],
        "names": {0: "lesion"},
    }
    assert (out / "classes.txt").read_text() == "lesion\n"
    assert (out / "val/labels/synthetic_8.txt").read_text().startswith("0 0.")
