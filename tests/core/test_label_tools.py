"""Files as CVAT, Label Studio, LabelMe, VIA and YOLO write them."""

import json

import numpy as np
import pytest

from lesion_core.data import Dataset, Layout
from lesion_core.errors import UsageError
from lesion_edge.commands.data import app

SQUARE = [[10, 20], [50, 20], [50, 40], [10, 40]]
EXPECTED = np.zeros((200, 250), bool)
EXPECTED[20:40, 10:50] = True
TURNED = (113, 36, 30, 120)  # 68,81,120,30 after a quarter turn about its centre


@pytest.fixture
def dataset(tmp_path, save):
    def make(files, images=("a.jpg",), **layout):
        for name in images:
            save(tmp_path / name, np.zeros(EXPECTED.shape, np.uint8))
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name).write_bytes(text.encode())
        return Dataset(tmp_path, Layout(**layout))

    return make


def only(data):
    (item,) = data.labelled(*data.splits, or_boxes=True)
    return item


def labelme(*shapes):
    fields = ("label", "shape_type", "points", "group_id")
    return {"shapes": [dict(zip(fields, s, strict=False)) for s in shapes], "imagePath": "a.jpg"}


def cvat(shapes, more=""):
    return (
        "<annotations><version>1.1</version><meta><job><labels><label><name>scar</name></label>"
        "<label><name>mole</name></label></labels></job></meta>"
        f'<image id="0" name="a.jpg" width="250" height="200">{shapes}</image>{more}</annotations>'
    )


def coco(*annotations):
    return {
        "info": {},
        "images": [{"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate("ab")],
        "annotations": [{"image_id": 0, "category_id": 1, **one} for one in annotations],
        "categories": [{"id": 1, "name": "lesion"}],
    }


def task(*values, image="/data/upload/3/0f9a33c1-a.jpg", **annotation):
    size = {"original_width": 250, "original_height": 200}
    result = [{"id": str(n), **size, "value": value} for n, value in enumerate(values)]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": result, **annotation}]}


def brush(mask):
    """Each run of the RGBA bytes as a repeat, but for the first byte, which is listed."""
    rgba = np.repeat(mask.ravel() * 255, 4)
    starts = [1, *np.flatnonzero(np.diff(rgba)) + 1]
    bits = f"{rgba.size:032b}{7:05b}" + "".join(f"{n - 1:04b}" for n in (3, 4, 8, 16))
    bits += f"000000{rgba[0]:08b}"
    for start, end in zip(starts, [*starts[1:], rgba.size], strict=True):
        for part in range(start, end, 2**16):
            bits += f"111{min(end - part, 2**16) - 1:016b}{rgba[start]:08b}"
    return [int(bits[n : n + 8].ljust(8, "0"), 2) for n in range(0, len(bits), 8)]


POLYGON = {"points": (np.array(SQUARE) / (2.5, 2)).tolist(), "polygonlabels": ["mole"]}
OUTLINES = {
    "CVAT polygon": cvat(
        '<tag label="x"/><polygon label="mole" points="10,20;50,20;50,40;10,40"/>'
    ),
    "CVAT mask": cvat(
        '<mask label="mole" rle="40, 800" left="10" top="19" width="40" height="21"/>'
    ),
    "CVAT layers": cvat(
        '<box label="background" xtl="50" ytl="0" xbr="99" ybr="99" z_order="1"/>'
        '<polygon label="mole" points="10,20;70,20;70,40;10,40" z_order="0"/>'
    ),
    "Label Studio polygon": [task(POLYGON, {"choices": ["benign"]})],
    "Label Studio local file": [task(POLYGON, image="/data/local-files/?d=my%20photos/a.jpg")],
    "Label Studio brush": [
        task({"format": "rle", "rle": brush(EXPECTED), "brushlabels": ["mole"]})
    ],
    "Label Studio JSON-MIN": [
        {
            "id": 1,
            "annotation_id": 4,
            "image": "s3://bucket/a.jpg",
            "label": [POLYGON | {"original_width": 250, "original_height": 200}],
        }
    ],
}


@pytest.mark.parametrize("form", OUTLINES)
def test_outlines_and_their_class(dataset, form):
    data = dataset({"x.xml" if "CVAT" in form else "x.json": OUTLINES[form]}, keep_classes=True)
    assert np.array_equal(only(data).mask(), EXPECTED)
    assert data.classes == ((2 if "CVAT" in form else 1, "mole"),)


def test_an_upload_is_found_under_the_name_it_had(dataset):
    export = [task(POLYGON, image="/data/upload/3/0f9a33c1-left_arm_2.jpg")]
    assert only(dataset({"x.json": export}, ["left arm (2).jpg"])).mask().sum() == 800


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.xml", cvat('<ellipse label="a" cx="128" cy="96" rx="60" ry="15" rotation="90"/>')),
        ("x.json", [task({"x": 51.2, "y": 48, "radiusX": 24, "radiusY": 7.5, "rotation": 90})]),
        ("x.json", coco({"bbox": [68, 81, 120, 30], "attributes": {"rotation": 90.0}})),
        ("x.xml", cvat('<box label="a" xtl="68" ytl="81" xbr="188" ybr="111" rotation="90.00"/>')),
        # Label Studio turns a box about its first corner.
        ("x.json", [task({"x": 57.2, "y": 18, "width": 48, "height": 15, "rotation": 90})]),
        (
            "a.xml",
            "<annotation><object><bndbox><xmin>69</xmin><ymin>82</ymin><xmax>188</xmax>"
            "<ymax>111</ymax></bndbox><attributes><attribute><name>rotation</name>"
            "<value>90.0</value></attribute></attributes></object></annotation>",
        ),
    ],
)
def test_a_rotated_shape_is_turned(dataset, name, content):
    assert only(dataset({name: content})).boxes() == [pytest.approx(TURNED)]


VIA_REGION = {"shape_attributes": {"name": "circle", "cx": 50, "cy": 50, "r": 9}}
HALF_LABELLED = {
    "coco.json": coco({"segmentation": [np.ravel(SQUARE).tolist()]}),
    "via.json": {
        "a": {"filename": "a.jpg", "size": 9, "regions": [VIA_REGION], "file_attributes": {}},
        "b": {"filename": "b.jpg", "size": 9, "regions": [], "file_attributes": {}},
    },
    "via.csv": 'filename,region_shape_attributes\na.jpg,"{}"\nb.jpg,{{}}'.format(
        json.dumps(VIA_REGION["shape_attributes"]).replace('"', '""')
    ),
    "cvat.xml": cvat(
        '<polygon label="mole" points="10,20;50,20;50,40"/>',
        '<image id="1" name="b.jpg" width="250" height="200"/>',
    ),
    "studio.json": [task(POLYGON), task(image="/b.jpg", was_cancelled=True)],
}


@pytest.mark.parametrize("name", HALF_LABELLED)
def test_an_image_that_is_only_listed_is_unlabelled(dataset, name):
    with pytest.raises(UsageError, match=r"no label for \S*b\.jpg.*--unlabelled"):
        dataset({name: HALF_LABELLED[name]}, ["a.jpg", "b.jpg"]).labelled(None)
    assert only(dataset({}, unlabelled="skip")).image.name == "a.jpg"
    items = dataset({}, unlabelled="empty").labelled(None)
    assert [item.mask().any() for item in items] == [True, False]


def test_an_empty_annotation_that_was_submitted_is_lesion_free(dataset):
    assert not only(dataset({"x.json": [task()]})).mask().any()


def test_the_lesion_free_images_of_version_0_1s_exports_stay_so(dataset, tmp_path):
    box = {"id": 1, "image_id": 0, "category_id": 1, "iscrowd": 0, "bbox": [1, 2, 3, 4]}
    via = {name: image | {"size": -1} for name, image in HALF_LABELLED["via.json"].items()}
    exports = {
        "annotations.json": coco() | {"annotations": [box | {"area": 12, "segmentation": []}]},
        "via.json": via,
    }
    for name in exports:
        items = dataset(exports, ["a.jpg", "b.jpg"], labels=name).labelled(None, "boxes")
        assert [len(item.boxes()) for item in items] == [1, 0]


MARKS = {
    "a zero-size rectangle": ("ruler", "rectangle", [[5, 5], [5, 5]]),
    "a linestrip": ("mole", "linestrip", [[60, 60], [90, 60], [90, 90]]),
    "a flat polygon": ("mole", "polygon", [[1, 1], [5, 5], [9, 9]]),
    "a circle with no radius": ("mole", "circle", [[5, 5], [5, 5]]),
}


@pytest.mark.parametrize("mark", MARKS)
def test_a_shape_with_no_area_is_passed_over_with_a_note(dataset, tmp_path, invoke, mark):
    data = dataset({"a.json": labelme(MARKS[mark], ("mole", "polygon", SQUARE))})
    assert np.array_equal(data.labelled(None)[0].mask(), EXPECTED)
    result = invoke(app, "check", tmp_path)
    assert (result.exit_code, "passed over: a.jpg" in result.stdout) == (0, True)
    with pytest.raises(UsageError, match=r"no label for .*--unlabelled"):
        dataset({"a.json": labelme(MARKS[mark])}).labelled(None)


def test_a_linestrip_that_was_closed_is_an_outline(dataset):
    closed = labelme(("mole", "linestrip", [*SQUARE, [10, 21]]))
    assert np.array_equal(only(dataset({"a.json": closed})).mask(), EXPECTED)


def test_an_oriented_rectangle_is_a_box(dataset):
    corners = [[30, 10], [50, 30], [40, 40], [20, 20]]
    item = only(dataset({"a.json": labelme(("mole", "oriented_rectangle", corners))}))
    assert (item.label.has_outlines, item.boxes()) == (False, [(20, 10, 30, 30)])


def test_labelmes_groups_and_ignored_regions(dataset):
    moved = (np.array(SQUARE) + 100).tolist()
    shapes = [("mole", "polygon", SQUARE, 1), ("mole", "polygon", moved, 1)]
    item = only(
        dataset({"a.json": labelme(*shapes, ("__ignore__", "rectangle", [[0, 0], [20, 99]]))})
    )
    assert [lesion.area for lesion in item.label_map().lesions()] == [1400]
    assert item.label_map().ignored.sum() == 20 * 99


def test_class_names_that_differ_by_spaces_or_case_are_one_class(dataset):
    names = ["Skin lesion", " skin  lesion ", "skin\xa0lesion", "skinlesion"]
    files = {"a.json": labelme(*((name, "polygon", SQUARE) for name in names))}
    assert len(only(dataset(files)).boxes()) == 4
    assert len(dataset(files, keep_classes=True, classes=("skin lesion ",)).classes) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "nc: 3\nnames: ['ruler', no, mole]"),
        ("lesions.yml", "names:\n  0: ruler\n  1: no\n  2: mole\n"),
        ("labels/classes.txt", "ruler\nno\nmole\n"),
        ("obj.names", "ruler\nno\nmole"),
    ],
)
def test_yolos_classes_go_by_their_names_or_numbers(dataset, name, text):
    files = {name: text, "labels/a.txt": "1 .5 .5 .2 .2\n2 .12 .15 .16 .1"}
    assert dataset(files, keep_classes=True).classes == ((2, "no"), (3, "mole"))
    for choice in ("mole", "2"):
        assert only(dataset({}, classes=(choice,))).boxes() == [pytest.approx((10, 20, 40, 20))]


def test_yolos_settings_name_the_splits(dataset):
    settings = "train: one\nval: [two]\ntest: three.txt\nnames: [mole]"
    images = ["one/a.jpg", "two/b.jpg", "one/c.jpg"]
    data = dataset({"data.yaml": settings, "three.txt": "./one/c.jpg"}, images)
    assert [data.split_of(data.root / name) for name in images] == ["train", "val", "test"]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("masks/a.nii.gz", "", "NIfTI"),
        ("a_mask.npy", "", "a NumPy array"),
        ("a.geojson", "{}", "GeoJSON"),
        (
            "a.json",
            {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [SQUARE]}},
            "GeoJSON",
        ),
    ],
)
def test_a_type_that_is_not_read_is_named(dataset, name, content, kind):
    for files, images in (({name: content}, ["a.jpg"]), ({}, ["b.jpg", "b_mask.png"])):
        with pytest.raises(UsageError, match=f"is {kind}, which is not read: .* as "):
            dataset(files, images, unlabelled="empty").labelled(None)


def test_a_folder_of_volumes_says_what_to_export(dataset):
    with pytest.raises(UsageError, match="NIfTI, which is not read: export each slice"):
        dataset({"imagesTr/a_0000.nii.gz": ""}, images=[])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.xml", '<annotations><track id="0"/></annotations>', "CVAT for images"),
        (
            "x.xml",
            cvat('<mask label="a" rle="1,2" left="0" top="0" width="9" height="9"/>'),
            "fill",
        ),
        ("x.json", [task({"rle": brush(EXPECTED)[:-9]})], "cut short"),
        ("data.yaml", "names: [a", r"data\.yaml: while parsing"),
    ],
)
def test_a_bad_file_names_its_cause(dataset, name, content, cause):
    with pytest.raises(UsageError, match=cause):
        dataset({name: content})
