from unittest.mock import Mock

import pytest

from lesion_core.data import Dataset, Layout, matching
from lesion_core.errors import UsageError


def dataset(root, names, table=None, **layout):
    for name in names.split() if isinstance(names, str) else names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    if table:
        (root / "boxes.csv").write_text(f"image,x,y,width,height\n{table}")
    return Dataset(root, Layout(**layout))


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("images/a.JPG", "Masks/A_Segmentation.PNG"),
        ("a.jpg", "a_mask.png"),
        ("Slide_01/01_1.png", "GT_01/01_1.png"),
        ("skin_segmentation/images/a.jpg", "skin_segmentation/labels/a.png"),
        ("IMD002/IMD002_Dermoscopic_Image/IMD002.bmp", "IMD002/IMD002_lesion/IMD002_lesion.bmp"),
        ("TrainImages/a.jpg", "TrainMasks/a.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("фото/痣 1.jpeg", "masks/痣 1.png"),
        ("ISIC_Data/a.jpg", "ISIC_Part1_GroundTruth/a_segmentation.png"),
    ],
)
def test_layouts(tmp_path, image, mask):
    clutter = "images/._a.jpg images/Thumbs.db images/a_superpixels.png x_roi/x_R1_Label4.bmp"
    (pair,) = (data := dataset(tmp_path, [image, mask, *clutter.split()])).labelled(*data.splits)
    assert (pair.image, pair.label.source) == (tmp_path / image, tmp_path / mask)


def test_namesakes_pair_within_their_own_folders(tmp_path):
    data = dataset(tmp_path, "images/p1/a.jpg images/p2/a.jpg masks/p1/a.png masks/p2/a.png")
    assert [pair.label.source.parent.name for pair in data.labelled(None)] == ["p1", "p2"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("images/a.jpg images/b.jpg masks/a.png", r"no label for .*b\.jpg"),
        ("images/a.jpg masks/a.png masks/a_mask.png", "more than one label"),
        ("images/a.jpg images/a.png masks/a.png", "could belong to"),
        ("p1/images/1.jpg p2/masks/1.png", "no label for"),
        ("images/a.jpg images/a_mask.png masks/a.png", "more than one label"),
        ("notes.txt", "no images"),
    ],
)
def test_nothing_is_dropped_or_guessed(tmp_path, names, cause):
    with pytest.raises(UsageError, match=cause):
        dataset(tmp_path, names).labelled(None)


def test_patterns_pair_what_names_do_not(tmp_path):
    names = "7/scan.tif 7/Expert1.gif 7/Expert2.gif 8/scan.tif 8/expert1.gif"
    data = dataset(tmp_path, names, images="{name}/scan.*", labels="{name}/expert1.gif")
    found = [
        (i.image.parent.name, i.label.source.relative_to(tmp_path).as_posix())
        for i in data.labelled(None)
    ]
    assert found == [("7", "7/Expert1.gif"), ("8", "8/expert1.gif")]


def test_a_mask_never_serves_another_split(tmp_path):
    with pytest.raises(UsageError, match="no label for"):
        dataset(tmp_path, "train/images/1.png test/masks/1.png").labelled("train")


@pytest.mark.parametrize(
    ("names", "lists"),
    [
        ("train_test_split/train/1.jpg train_test_split/test/1.jpg", {}),
        ("TrainSet/1.jpg TestSet/1.jpg", {}),
        ("train2017/1.jpg test2017/2.jpg", {}),
        ("p1/1.jpg p2/1.jpg", {"train": "./p1/1.jpg", "test": "D:\\data\\p2\\1.jpg\r\n"}),
        ("1.2.0.png 1.2.1.png", {"train": "1.2.0", "test": "1.2.1"}),
        ("Training/a.jpg Training/b.jpg", {"train": "a\nb", "test": "b"}),
    ],
)
def test_a_test_image_is_known_however_it_is_named(tmp_path, names, lists):
    for split, text in lists.items():
        (tmp_path / f"{split}.txt").write_text(text)
    trained, tested = (tmp_path / name for name in names.split())
    assert dataset(tmp_path, names).images == {"train": [trained], "test": [tested]}


def test_visits_and_a_folder_that_only_sounds_like_masks(tmp_path):
    folders = [f"Lesion_Segmentation/patient_{p}/visit_{v}" for p in (1, 2) for v in (1, 2)]
    data = dataset(tmp_path, [f"{f}/photo{end}" for f in folders for end in (".jpg", "_mask.png")])
    assert [i.image.parent == i.label.source.parent for i in data.labelled(None)] == [True] * 4


def test_a_second_lesions_mask_joins_the_first(tmp_path):
    (item,) = dataset(tmp_path, "a.png a_mask.png a_mask_1.png").labelled(None)
    assert item.label.more == (tmp_path / "a_mask_1.png",)


@pytest.mark.parametrize("choice", ["skip", "empty"])
def test_labels_in_an_unknown_format_are_not_taken_for_none(tmp_path, choice):
    (tmp_path / "boxes.csv").write_text("image,x_center,y_center,w,h\nb.jpg,5,5,2,2")
    with pytest.raises(UsageError, match=r"boxes\.csv is in no known"):
        dataset(tmp_path, "a.jpg a_mask.png b.jpg", unlabelled=choice).labelled(None)


@pytest.mark.parametrize(("choice", "count"), [("skip", 1), ("empty", 2)])
def test_unlabelled_images_go_as_told_unless_a_label_is_damaged(tmp_path, choice, count):
    names = "images/a.jpg images/b.jpg masks/a.png"
    assert len(dataset(tmp_path, names, unlabelled=choice).labelled(None)) == count
    (tmp_path / "images/b.json").write_text('{"shapes": [')
    with pytest.raises(UsageError, match=r"b\.json is damaged"):
        dataset(tmp_path, names, unlabelled=choice).labelled(None)


def test_a_correction_is_never_passed_over_for_the_old_mask(tmp_path):
    (tmp_path / "a.json").write_text('{"shapes": [], "imagePath": "a.jpg"}')
    with pytest.raises(UsageError, match=r'more than one label.*--labels "\*\.json"'):
        dataset(tmp_path, "a.jpg a_segmentation.png").labelled(None)
    (item,) = dataset(tmp_path, "", labels="*.json").labelled(None)
    assert item.label.format == "LabelMe"


def test_box_rows_name_images_in_any_usual_way(tmp_path):
    table = "A,1,1,5,5\nimages\\b.jpg,2,2,5,5\n./images/c.jpg,0,0,0,0\nb.JPG,3,3,5,5"
    data = dataset(tmp_path, "images/a.jpg images/b.jpg images/c.jpg", table)
    assert [
        [shape.box.x for shape in item.label.shapes] for item in data.labelled(None, "boxes")
    ] == [
        [1],
        [2, 3],
        [],
    ]


@pytest.mark.parametrize(
    ("table", "labels", "cause"),
    [
        ("p1/a,1,1,5,5", "boxes", "no label for .*p2"),
        ("a,1,1,5,5", "boxes", "could belong to"),
        ("p1/a,1,1,5,5\np2/a,0,0,0,0", "masks", "only fast, fast-weak and weak train on boxes"),
    ],
)
def test_boxes_that_do_not_fit_are_named(tmp_path, table, labels, cause):
    with pytest.raises(UsageError, match=cause):
        dataset(tmp_path, "p1/a.jpg p2/a.jpg", table).labelled(None, labels)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.csv", "image,patient,region,width,height\nb.jpg,7,left top lip,80,60"),
        ("GroundTruth.csv", "image,MEL,NV,BCC,AK\nb,0.0,1.0,0.0,0.0"),
        ("Diagnosen.csv", "Bild;Größe\nb.jpg;groß"),
        ("b.json", '{"meta": {"age": 60, "sex": "female"}}'),
        ("b.txt", "A mole on the back."),
    ],
)
def test_metadata_is_passed_over(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    data = dataset(tmp_path, "a.jpg a_mask.png b.jpg", unlabelled="empty")
    assert [item.label.format for item in data.labelled(None)] == ["mask image", "none"]


def test_a_lossless_mask_serves_in_place_of_its_jpeg_twin(tmp_path):
    (item,) = dataset(tmp_path, "images/a.jpg masks/a.JPG masks/a.png").labelled(None)
    assert item.label.source.name == "a.png"


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("patient_{0}/photo.jpg", "patient_{0}/photo_mask.png"),
        ("images/p{0}/photo.jpg", "masks/m{0}/photo.png"),
        ("p{1}/visit_{2}/photo.jpg", "p{1}/visit_{2}/masks/photo.png"),
    ],
)
def test_namesakes_in_many_folders_pair_up_in_linear_time(tmp_path, monkeypatch, image, mask):
    pairs = [[name.format(n, *divmod(n, 20)) for name in (image, mask)] for n in range(400)]
    (tmp_path / "test.txt").write_text("\n".join(pair[0] for pair in pairs))
    monkeypatch.setattr(matching, "_conflict", compare := Mock(wraps=matching._conflict))
    items = dataset(tmp_path, [name for pair in pairs for name in pair]).labelled("test")
    assert {(i.image, i.label.source) for i in items} == {
        (tmp_path / a, tmp_path / b) for a, b in pairs
    }
    assert compare.call_count <= 2 * len(pairs)
