"""What the values of a set of masks mean, and the class files that name them."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_core.data import Dataset, Layout
from lesion_core.errors import ImageError, UsageError
from lesion_core.io.labels.masks import class_colour, encode_label_map
from lesion_core.types.label_map import LESION, LabelMap

TWO = np.zeros((60, 80), np.uint8)
TWO[10:30, 10:40], TWO[45:55, 5:75] = 1, 2  # a lesion and a ruler
ONE = (TWO == 1).astype(np.uint8)
RED, GREEN = (255, 0, 0), (0, 160, 0)


def shown(values, *colours):
    return np.array(colours, np.uint8)[values]


def with_palette(indices, *colours):
    image = Image.fromarray(indices)
    image.putpalette(bytes(np.ravel(colours).tolist()))
    return image


@pytest.fixture
def dataset(tmp_path, save):
    def make(masks, suffix="png", files=None, **layout):
        for number, mask in enumerate(masks):
            save(tmp_path / f"images/{number:03}.png", np.zeros(np.shape(mask)[:2], np.uint8))
            save(tmp_path / f"masks/{number:03}.{suffix}", mask)
        for name, text in (files or {}).items():
            (tmp_path / name).write_bytes(text.encode())
        return Dataset(tmp_path, Layout(**layout))

    return make


def values(data, split=None):
    return [item.label_map().values for item in data.labelled(split)]


@pytest.mark.parametrize("form", ["grey", "palette", "-1"])
def test_void_is_ignored_in_every_file_of_the_set(dataset, form):
    small = np.zeros_like(ONE)
    small[20:30, 20:30], small[24:27, 24:27] = 255, 1
    patch, rim = (TWO == 2) * np.uint8(255), np.where(cv2.dilate(ONE, None) > ONE, 255, ONE)
    masks = [small, patch, rim.astype(np.uint8), ONE, 0 * ONE]
    files = {
        "grey": masks,
        "palette": [with_palette(m, *map(class_colour, range(256))) for m in masks],
        "-1": [m.view(np.int8).astype(np.int32) for m in masks],
    }
    data = dataset(files[form], "tif" if form == "-1" else "png")
    assert np.array_equal(values(data), masks)
    assert [item.mask().sum() for item in data.labelled(None)] == [9, 0, 600, 600, 0]


def test_255_is_a_class_if_it_is_asked_for(dataset):
    masks = [shown(TWO, 0, 1, 255)]
    assert np.array_equal(values(dataset(masks, classes=("1", "255"))), [TWO > 0])
    assert np.array_equal(values(dataset(masks, classes=("all",))), masks)


def test_masks_of_1_beside_masks_of_255_need_a_choice(dataset):
    masks = [ONE, ONE * 255]
    with pytest.raises(UsageError, match="if 255 is lesion too"):
        values(dataset(masks))
    assert np.array_equal(values(dataset(masks, classes=("all",))), [ONE, ONE])
    assert np.array_equal(values(dataset(masks, classes=("1",))), masks)


def test_a_stray_value_in_one_file_does_not_turn_every_lesion_into_void(dataset):
    stray = ONE * 255
    stray[0, 0] = 1
    with pytest.raises(UsageError, match="several values"):
        values(dataset([ONE * 255, ONE * 255, stray]))


TWO_CLASSES = {
    "values": (TWO, "1", [(1, "1"), (2, "2")]),
    "16-bit values": (TWO.astype(np.uint16), "1", [(1, "1"), (2, "2")]),
    "values in RGB": (shown(TWO, (0,) * 3, (1,) * 3, (2,) * 3), "1", [(1, "1"), (2, "2")]),
    "grey levels": (shown(TWO, 0, 100, 200), "100", [(100, "100"), (200, "200")]),
    "grey and white": (shown(TWO, 0, 128, 255), "128", [(1, "128"), (2, "255")]),
    "palette": (with_palette(TWO, (0, 0, 0), RED, GREEN), "1", [(1, "1"), (2, "2")]),
    "colours": (shown(TWO, (0, 0, 0), GREEN, RED), "0,160,0", [(1, "#00a000"), (2, "#ff0000")]),
    "on white": (shown(TWO, (255,) * 3, GREEN, RED), "#00A000", [(1, "#00a000"), (2, "#ff0000")]),
}


@pytest.mark.parametrize("form", TWO_CLASSES)
def test_masks_with_two_classes_need_a_choice(dataset, form):
    mask, lesion, classes = TWO_CLASSES[form]
    with pytest.raises(UsageError, match=r"several classes.*--class"):
        values(dataset([mask]))
    assert np.array_equal(values(dataset([mask], classes=(lesion,))), [ONE])
    assert np.array_equal(values(dataset([mask], classes=("all",))), [TWO > 0])
    kept = dataset([mask], keep_classes=True)
    assert list(kept.classes) == classes
    assert np.array_equal(values(kept), [shown(TWO, 0, *(value for value, _ in classes))])


def test_classes_that_never_share_an_image_are_still_two(dataset):
    with pytest.raises(UsageError, match="several classes"):
        values(dataset([ONE, ONE * 2]))


def test_a_rare_class_is_an_error_and_never_merged(dataset):
    masks = [ONE[::4, ::4] * 255] * 203 + [shown(TWO[::4, ::4], 0, 255, 128)]
    with pytest.raises(ImageError, match=r"203\.png: it holds 128, which most masks do not"):
        values(dataset(masks))
    assert len(dataset([], keep_classes=True).classes) == 2


def test_a_rare_void_is_ignored(dataset):
    masks = [ONE[::4, ::4]] * 203 + [shown(TWO[::4, ::4], 0, 1, 255)]
    assert np.array_equal(values(dataset(masks)), masks)


@pytest.mark.parametrize("count", [100, 300])
def test_many_numbered_objects_may_include_tiny_ones(dataset, count):
    cells = np.arange(320, dtype=np.uint16).reshape(16, 20).repeat(4, 0).repeat(4, 1)
    cells[cells >= count] = 0
    cells[0, 0] = count
    (item,) = dataset([cells]).labelled(None)
    assert len(item.label_map().lesions()) == count


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize("colours", [(0, 128, 255), ((0, 0, 0), GREEN, RED)])
def test_soft_edges_are_no_class_of_their_own(dataset, jaccard, colours, suffix):
    soft = cv2.GaussianBlur(shown(TWO.repeat(3, 0).repeat(3, 1), *colours), (0, 0), 1)
    data = dataset([soft], suffix, keep_classes=True)
    assert len(data.classes) == 2
    (found,) = values(data)
    assert all(jaccard(found[1::3, 1::3] == n, n == TWO) > 0.97 for n in (1, 2))
    assert not (found[120:] == 1).any()


def test_one_class_in_several_forms_needs_no_choice(dataset):
    soft = cv2.resize(cv2.resize(ONE * 255, (160, 120), interpolation=cv2.INTER_CUBIC), (80, 60))
    masks = [ONE > 0, ONE * 255, soft, ONE * np.uint16(65535), shown(ONE, (0,) * 3, (255,) * 3)]
    masks += [with_palette(1 - ONE, (255,) * 3, (0,) * 3), with_palette(ONE, (0,) * 3, (255,) * 3)]
    data = dataset(masks, keep_classes=True)
    assert data.classes == (LESION,)
    assert np.array_equal(values(data), [ONE] * 7)


def test_palettes_that_each_file_numbers_anew_go_by_colour(dataset):
    swapped = with_palette(shown(TWO, 0, 2, 1), (0, 0, 0), GREEN, RED)
    data = dataset([with_palette(TWO, (0, 0, 0), RED, GREEN), swapped], classes=("red",))
    assert np.array_equal(values(data), [ONE, ONE])


def test_numbered_objects_are_touching_instances_of_one_class(dataset):
    cells = np.zeros_like(ONE)
    cells[20:30] = np.arange(80) // 10 + 1
    (item,) = dataset([cells]).labelled(None)
    assert item.boxes() == [(x, 20, 10, 10) for x in range(0, 80, 10)]
    assert item.label_map().present == [1]


def test_the_command_line_names_and_merges_classes(dataset):
    masks = [shown(TWO, 0, 3, 5), ONE * 7]
    data = dataset(masks, classes=("3=mole", "7= Mole", "all"), keep_classes=True)
    assert data.classes == ((3, "mole"), (5, "5"))
    assert np.array_equal(values(data), [masks[0], ONE * 3])
    with pytest.raises(UsageError, match="no label has the class '4'"):
        values(dataset([], classes=("4",)))


CLASS_FILES = {
    "_classes.csv": "Pixel Value, Class\n0, background\n1, mole\n2, ruler\n",
    "classes.txt": "\ufeffmole\r\n\r\nruler\r\n",
    "Classes.TXT": "2: ruler\n1: mole",
    "labels.txt": "__ignore__\n_background_\nmole\nruler\n",
    "class_names.txt": "_background_\nmole\nruler",
    "dataset.json": '{"labels": {"0": "background", "1": "mole", "2": "ruler"}}',
    "labelmap.txt": "# label:color_rgb:parts:actions\n"
    "background:0,0,0::\nmole:255,0,0::\nruler:0,160,0::\nunused:1,2,3::\n",
}


@pytest.mark.parametrize("name", CLASS_FILES)
def test_a_class_file_names_the_values(dataset, name):
    mask = shown(TWO, (0, 0, 0), RED, GREEN) if name == "labelmap.txt" else TWO
    data = dataset([mask], files={name: CLASS_FILES[name]}, keep_classes=True)
    assert data.classes == ((1, "mole"), (2, "ruler"))
    assert np.array_equal(values(data), [TWO])
    for choice in ("Mole", "1"):
        assert np.array_equal(values(dataset([], classes=(choice,))), [ONE])


def test_class_files_that_disagree_are_named(dataset):
    with pytest.raises(UsageError, match="class files disagree"):
        values(dataset([TWO], files={"classes.txt": "a\nb", "labels.txt": "b\na"}))


def test_cvats_masks_keep_their_instances(tmp_path, save):
    objects = ONE * (1 + (np.arange(80) >= 25)).astype(np.uint8)
    save(tmp_path / "JPEGImages/a.jpg", ONE)
    save(tmp_path / "SegmentationClass/a.png", shown(ONE, (0, 0, 0), RED))
    save(tmp_path / "SegmentationObject/a.png", with_palette(objects, (0, 0, 0), RED, GREEN))
    (item,) = Dataset(tmp_path).labelled(None)
    assert item.boxes() == [(10, 10, 15, 20), (25, 10, 15, 20)]


def test_nnunets_test_images_and_ignore_label(tmp_path, save):
    for part, name in (("Tr", "case_1"), ("Tr", "case_2"), ("Ts", "case_3")):
        save(tmp_path / f"images{part}/{name}_0000.png", ONE)
        save(tmp_path / f"labels{part}/{name}.png", TWO)
    labels = {"background": 0, "lesion": 1, "ignore": 2}
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels, "numTraining": 2}))
    data = Dataset(tmp_path)
    assert data.images["test"] == [tmp_path / "imagesTs/case_3_0000.png"]
    assert np.array_equal(values(data, "train"), [shown(TWO, 0, 1, 255)] * 2)
    assert not data.patients
    save(tmp_path / "imagesTr/case_1_0001.png", ONE)
    with pytest.raises(UsageError, match="further channel"):
        Dataset(tmp_path)


def test_wound_tissue_opens_with_its_three_values(real_data):
    data = Dataset(real_data / "wound-tissue", Layout(keep_classes=True))
    assert [value for value, _ in data.classes] == [1, 2, 3]
    for item in data.labelled("test"):
        assert np.array_equal(item.label_map().classes, Image.open(item.label.source).getchannel(0))


def test_a_palette_mask_holds_the_values_in_colours_that_all_differ(tmp_path):
    every = np.arange(256, dtype=np.uint8).reshape(16, 16)
    (path := tmp_path / "a.png").write_bytes(encode_label_map(every))
    with Image.open(path) as image:
        assert np.array_equal(image, every)
        assert len(np.unique(np.reshape(image.convert("RGB"), (-1, 3)), axis=0)) == 256


@pytest.mark.parametrize("layers", [(ONE > 0,), (ONE, ONE[1:]), (ONE, None, ONE)])
def test_a_label_map_refuses_layers_that_do_not_fit(layers):
    with pytest.raises(ValueError, match="are"):
        LabelMap(*layers)
