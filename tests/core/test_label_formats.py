import base64
import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from lesion_core.data import Dataset, Layout
from lesion_core.errors import ImageError, UsageError
from lesion_core.inference.regions import fill_holes
from lesion_core.io.labels.masks import encode_mask
from lesion_core.io.labels.polygons import fill_polygon
from lesion_core.synthetic import dermoscopy, oral, write_dataset
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import label_lesions, lesion_boxes, mask_box
from lesion_edge.commands import segment
from lesion_edge.commands.data import app

SQUARE = [[10, 20], [50, 20], [50, 40], [10, 40]]
EXPECTED = np.zeros((60, 80), bool)
EXPECTED[20:40, 10:50] = True


def labelme(*shapes, size=(80, 60)):
    drawn = [dict(zip(("label", "shape_type", "points", "mask"), s, strict=False)) for s in shapes]
    return {
        "shapes": drawn,
        "imagePath": "..\\old name.jpg",
        "imageWidth": size[0],
        "imageHeight": size[1],
    }


def coco(**annotation):
    return {
        "images": [{"id": 7, "file_name": "C:\\photos\\A.JPG", "width": 80, "height": 60}],
        "annotations": [{"image_id": 7, "category_id": 1, **annotation}],
    }


def via(shape):
    return {"a.jpg123": {"filename": "a.jpg", "regions": [{"shape_attributes": shape}]}}


VIA_POLYGON = {
    "name": "polygon",
    "all_points_x": [10, 50, 50, 10],
    "all_points_y": [20, 20, 40, 40],
}
BITMAP = base64.b64encode(encode_mask(np.ones((20, 40), bool))).decode()
OUTLINES = {
    "LabelMe": ("a.json", labelme(("mole", "polygon", SQUARE), ("mole", "line", SQUARE[:2]))),
    "LabelMe bitmap": ("a.json", labelme(("mole", "mask", [[10, 20], [49, 39]], BITMAP))),
    "COCO": ("x.json", coco(segmentation=[np.ravel(SQUARE).tolist()])),
    "COCO runs": (
        "x.json",
        coco(segmentation={"size": [60, 80], "counts": [620, *[20, 40] * 39, 20, 1820]}),
    ),
    "VIA": ("x.json", via(VIA_POLYGON)),
    "VIA project": ("x.json", {"_via_img_metadata": via(VIA_POLYGON)}),
    "VIA table": (
        "x.csv",
        'Title\nFilename;region_shape_attributes;region_attributes\n;;\na.jpg;"{}";{{}}'.format(
            json.dumps(VIA_POLYGON).replace('"', '""')
        ),
    ),
    "YOLO": (
        "labels/a.txt",
        "\ufeff3 " + " ".join(map(str, (np.array(SQUARE) / (80, 60)).ravel())) + "\r\n\r\n",
    ),
}
BOXES = {
    "LabelMe": ("a.json", labelme(("mole", "rectangle", [[50, 40], [10, 20]]))),
    "COCO": ("x.json", coco(bbox=[10, 20, 40, 20], segmentation=[])),
    "VIA": ("x.json", via({"name": "rect", "x": 10, "y": 20, "width": 40, "height": 20})),
    "VOC": (
        "Annotations/a.xml",
        "<annotation><object><name>mole</name><bndbox><xmin>11</xmin><ymin>21</ymin>"
        "<xmax>50</xmax><ymax>40</ymax></bndbox></object></annotation>",
    ),
    "YOLO": ("a.txt", f"0 0.375 0.5 0.5 {1 / 3}"),
    "CSV": ("May.CSV", "File name;X;Y;W;H\nA;10;20;40;20"),
}


@pytest.fixture
def labelled(tmp_path, save):
    def make(name, content, kind="masks", orientation=1, **layout):
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        save(
            tmp_path / "a.jpg",
            np.zeros((80, 60) if orientation > 4 else (60, 80), np.uint8),
            exif=exif,
        )
        (tmp_path / name).parent.mkdir(exist_ok=True)
        if isinstance(content, np.ndarray):
            save(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
        (item,) = Dataset(tmp_path, Layout(**layout)).labelled(None, kind)
        return item

    return make


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("form", OUTLINES)
def test_outlines_line_up_with_the_upright_photo(labelled, form, orientation):
    item = labelled(*OUTLINES[form], orientation=orientation)
    assert np.array_equal(item.mask(), EXPECTED)
    assert item.boxes() == [pytest.approx((10, 20, 40, 20))]


@pytest.mark.parametrize("form", BOXES)
def test_boxes_serve_only_methods_that_learn_from_boxes(labelled, form):
    assert labelled(*BOXES[form], "boxes").boxes() == [pytest.approx((10, 20, 40, 20))]
    with pytest.raises(UsageError, match="only fast, fast-weak and weak train on boxes"):
        labelled(*BOXES[form], "masks")


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (5, EXPECTED.T),
        (6, np.rot90(EXPECTED)),
        (7, EXPECTED[::-1, ::-1].T),
        (8, np.rot90(EXPECTED, -1)),
    ],
)
def test_labels_drawn_on_sideways_pixels_are_turned(labelled, orientation, stored):
    box = mask_box(np.ascontiguousarray(stored))
    drawing = labelme(
        ("mole", "rectangle", np.reshape(box.corners, (2, 2)).tolist()), size=(60, 80)
    )
    assert labelled("a.json", drawing, "boxes", orientation).boxes() == [(10, 20, 40, 20)]
    assert np.array_equal(labelled("a_mask.png", stored, orientation=orientation).mask(), EXPECTED)


def test_several_classes_need_a_choice_and_background_cuts_holes(labelled):
    drawing = labelme(
        ("Mole", "polygon", SQUARE),
        ("_background_", "rectangle", [[20, 25], [30, 35]]),
        ("ruler", "circle", [[70, 50], [70, 55]]),
    )
    with pytest.raises(UsageError, match=r"'mole' \(1\), 'ruler' \(1\).*--class"):
        labelled("a.json", drawing)
    with pytest.raises(UsageError, match="no label has the class 'moel'"):
        labelled("a.json", drawing, classes=("moel",))
    assert labelled("a.json", drawing, classes=("mole",)).mask().sum() == 700
    assert labelled("a.json", drawing, classes=("all",)).mask().sum() == pytest.approx(778.5, abs=3)


@pytest.mark.parametrize(
    ("name", "content", "error", "cause"),
    [
        ("a.txt", "0 30 30 40 20", UsageError, "not pixels"),
        ("a.txt", "0 .5 .5 .2 .2 .9", UsageError, "5 numbers"),
        ("a.json", labelme(("mole", "point", [[1, 1]])), UsageError, "no shape with an area"),
        ("x.json", coco(bbox=[9, 9, -5, 5]), UsageError, "no area"),
        (
            "a.json",
            labelme(("mole", "polygon", SQUARE), size=(160, 120)),
            ImageError,
            "made for 160x120",
        ),
        ("x.json", coco(bbox=[500, 0, 9, 9]), ImageError, "covers no part"),
        ("x.json", coco(bbox=[9, 9, 900, 900]), ImageError, "far beyond"),
        (
            "x.csv",
            "file,width,height,x1,y1,x2,y2\na,160,120,9,9,30,30",
            ImageError,
            "made for 160x",
        ),
        (
            "x.csv",
            "file,name,x,y,w,h\na,mole,9,9,5,5\na,ruler,1,1,5,5",
            UsageError,
            "several classes",
        ),
        ("x.json", coco(), UsageError, "lacks 'bbox'"),
        ("a.xml", "<annotation>", UsageError, "is damaged"),
    ],
)
def test_a_bad_label_names_its_cause(labelled, name, content, error, cause):
    with pytest.raises(error, match=cause):
        labelled(name, content, "boxes").boxes()


@pytest.mark.parametrize("seed", range(10))
def test_a_polygon_holds_the_pixels_whose_centres_are_inside(seed):
    points = np.random.default_rng(seed).uniform(-10, 50, (7, 2)).astype(np.float32)
    window = Box(3, 5, 30, 25)
    expected = [
        [cv2.pointPolygonTest(points, (x + 0.5, y + 0.5), False) > 0 for x in range(3, 33)]
        for y in range(5, 30)
    ]
    assert np.array_equal(fill_polygon(points.astype(float), window), expected)


@pytest.fixture(scope="module")
def mouths(tmp_path_factory):
    root = tmp_path_factory.mktemp("mouths")
    write_dataset(root / "train", oral, range(10))
    write_dataset(root / "train", lambda seed: oral(seed, Size(1300, 900)), range(10, 12))
    write_dataset(root / "test", lambda seed: dermoscopy(seed, shape=None), range(12, 13))
    return root


def convert(invoke, source, out, *options):
    result = invoke(app, "convert", source, "--out", out, "--to", *options)
    assert result.exit_code == 0, result.output
    return Dataset(out)


@pytest.mark.parametrize("target", ["masks", "coco", "labelme", "via", "yolo"])
def test_outlines_survive_a_round_trip(mouths, tmp_path, invoke, jaccard, target):
    convert(invoke, mouths, tmp_path / "there", target)
    back, original = (
        convert(invoke, tmp_path / "there", tmp_path / "back", "masks"),
        Dataset(mouths),
    )
    holes = 0
    for split in ("train", "test"):
        for before, after in zip(original.labelled(split), back.labelled(split), strict=True):
            first, second = before.mask(), after.mask()
            assert jaccard(first, second) > 0.98
            assert len(label_lesions(first)[1]) == len(label_lesions(second)[1])
            holes += np.count_nonzero(fill_holes(second) & ~second)
    assert holes > 1000


@pytest.mark.parametrize("target", ["coco", "labelme", "via", "yolo", "voc", "csv"])
def test_masks_become_boxes_that_survive_a_round_trip(mouths, tmp_path, invoke, target):
    convert(invoke, mouths, tmp_path / "there", target, "--boxes")
    back = convert(invoke, tmp_path / "there", tmp_path / "back", "coco")
    for split in ("train", "test"):
        for before, after in zip(
            Dataset(mouths).labelled(split), back.labelled(split, "boxes"), strict=True
        ):
            assert np.allclose(after.boxes(), lesion_boxes(before.mask()), atol=0.02)


def test_our_coco_means_the_same_to_pycocotools(mouths, tmp_path, invoke, jaccard):
    convert(invoke, mouths / "train", tmp_path / "coco", "coco")
    theirs = pytest.importorskip("pycocotools.coco").COCO(tmp_path / "coco/annotations.json")
    for number, item in enumerate(Dataset(mouths).labelled("train"), 1):
        mask = np.any([theirs.annToMask(a) for a in theirs.imgToAnns[number]], axis=0)
        assert jaccard(mask, item.mask()) > 0.96


def test_results_come_back_as_a_data_set_to_correct(skin_dataset, tmp_path, invoke, fast, jaccard):
    invoke(segment.app, skin_dataset / "val/images", "--out", tmp_path / "results")
    target = "labelme", "--tolerance", 0.1
    items = convert(invoke, tmp_path / "results", tmp_path / "edit", *target).labelled(None)
    assert len(items) == 3
    assert all(jaccard(item.mask(), fast(item.image).mask) > 0.99 for item in items)
    again = invoke(
        app, "convert", tmp_path / "results", "--to", "labelme", "--out", tmp_path / "edit"
    )
    assert (again.exit_code, "not empty" in again.stderr) == (2, True)


def test_a_models_masks_never_pass_for_the_users(skin_dataset, tmp_path, invoke):
    data = shutil.copytree(skin_dataset / "val", tmp_path / "data")
    for out in (data, data / "images"):
        invoke(segment.app, data / "images", "--out", out)
    originals, copies = (
        Dataset(data).labelled(None),
        convert(invoke, data, tmp_path / "copy", "masks").labelled(None),
    )
    assert {item.label.source.parent.name for item in originals} == {"masks"}
    assert all(np.array_equal(a.mask(), b.mask()) for a, b in zip(originals, copies, strict=True))


def test_a_rectangle_does_not_turn_the_polygons_into_boxes(labelled, tmp_path, invoke):
    labelled(
        "a.json",
        labelme(("mole", "polygon", SQUARE), ("mole", "rectangle", [[60, 5], [70, 15]])),
        "boxes",
    )
    (item,) = convert(invoke, tmp_path, tmp_path.with_suffix(".out"), "coco").labelled(
        None, "boxes"
    )
    assert [shape.has_outline for shape in item.label.shapes] == [True, False]
