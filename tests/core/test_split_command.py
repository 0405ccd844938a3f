import shutil
from collections import Counter

import pytest

from lesion_core.data import Dataset, Layout
from lesion_core.data.manifest import ManifestRow, read_manifest, update_manifest, write_manifest
from lesion_core.errors import UsageError
from lesion_core.synthetic import dermoscopy
from lesion_core.training.planning import Planner
from lesion_core.training.splitting import Splitter
from lesion_core.types.geometry import Size
from lesion_edge.commands.data import app


@pytest.fixture
def add(tmp_path, save):
    def write(name, seed, folder=""):
        image, mask = dermoscopy(seed, Size(96, 64))
        save(tmp_path / folder / f"images/{name}.png", image)
        save(tmp_path / folder / f"masks/{name}.png", mask)

    return write


@pytest.fixture
def root(tmp_path, add):
    """Ten patients with two images each."""
    for number in range(20):
        add(f"{number // 2:02}_{number % 2}", number)
    return tmp_path


def rows_of(root):
    return {row.image.stem: row for row in read_manifest(root / "manifest.csv")}


@pytest.mark.parametrize("seed", range(3))
def test_a_test_split_is_drawn_by_patient_with_duplicates_dropped(root, add, invoke, seed):
    add("copy", 0)
    result = invoke(app, "split", root, "--seed", seed)
    assert "images/copy.png (the same as images/00_0.png)" in result.stderr
    rows = rows_of(root).values()
    assert Counter(row.split for row in rows) == {"train": 16, "test": 4}
    assert len({(row.patient, row.split) for row in rows}) == 10
    assert invoke(app, "check", root).exit_code == 0
    training, validation, _ = Splitter([Dataset(root)], "masks", print).split(0)
    assert {*training, *validation} == {row.image for row in rows if row.split == "train"}


def test_given_splits_are_kept_and_their_leaks_dropped(tmp_path, add, invoke):
    for seed, name in enumerate(["train/1_1", "train/2_1", "train/3_1", "val/4_1", "test/1_2"]):
        add(name[-3:], seed, name[:-4])
    assert "(a leak with test/images/1_2.png)" in invoke(app, "split", tmp_path).stderr
    splits = {name: row.split for name, row in rows_of(tmp_path).items()}
    assert splits == {"1_2": "test", "2_1": "train", "3_1": "train", "4_1": "val"}


def test_with_a_manifest_nothing_is_guessed(root):
    (root / "test").mkdir()
    shutil.move(root / "images/00_0.png", root / "test/photo_mask.png")
    (root / "manifest.csv").write_text(
        "image;label;split;patient\n"
        "TEST\\Photo_mask.png;masks/09_1.png;train;Ann\n"
        "images/01_0.png;masks/01_0.png;train;ann\n"
        "images/01_1.png;;val;\n"
    )
    data = Dataset(root)
    first, second = data.labelled("train")
    assert (first.image, first.label.source) == (
        root / "test/photo_mask.png",
        root / "masks/09_1.png",
    )
    assert data.patients == {first.image: "Ann", second.image: "ann"}
    with pytest.raises(UsageError, match=r"no label for \S*01_1"):
        data.labelled("val")
    assert "17 images are not in manifest.csv" in next(data.omissions())
    (root / "masks/01_0.png").unlink()
    with pytest.raises(UsageError, match=r"not there: masks.01_0\.png"):
        Dataset(root)


def test_folds_follow_the_manifests_patients(root):
    rows = Dataset(root).manifest_rows()
    write_manifest(
        root / "manifest.csv",
        [ManifestRow(row.image, row.label, patient=f"p{n % 5}") for n, row in enumerate(rows)],
    )
    data = Dataset(root)
    for fold in range(5):
        held_out = Splitter([data], "masks", print).split(0, fold, 5).held_out
        assert list(Counter(data.patients[image] for image in held_out).values()) == [4]


def test_edits_stay_and_new_images_join_their_patient(root, add, invoke):
    invoke(app, "split", root)
    tested = next(row for row in rows_of(root).values() if row.split == "test")
    edited = ManifestRow(tested.image, tested.label, "test", "Ann", extra={"Site": "arm"})
    update_manifest(root / "manifest.csv", [edited])
    sibling = rows_of(root)[f"{tested.patient}_1"]
    update_manifest(
        root / "manifest.csv", [ManifestRow(sibling.image, sibling.label, "test", "Ann")]
    )
    before = rows_of(root)
    add(f"{tested.patient}_2", 50)
    add("77_1", 51)
    assert invoke(app, "split", root, "--seed", 5).exit_code == 0
    assert rows_of(root) == before
    invoke(app, "split", root, "--add")
    after = rows_of(root)
    assert {name: after[name] for name in before} == before
    joined = after[f"{tested.patient}_2"]
    assert (joined.split, joined.patient, after["77_1"].split) == ("test", "Ann", "train")


def test_model_labelled_images_are_never_drawn_for_test(root, invoke):
    rows = Dataset(root).manifest_rows()
    by_model = [ManifestRow(row.image, row.label, origin="model-labelled") for row in rows[3:]]
    write_manifest(root / "manifest.csv", rows[:3] + by_model)
    invoke(app, "split", root)
    assert {n for n, row in rows_of(root).items() if row.split == "test"} == {
        "00_0",
        "00_1",
        "01_0",
    }


def test_a_folder_above_or_a_pattern_keeps_the_drawn_test_split(root, invoke, tmp_path_factory):
    invoke(app, "split", root)
    moved = shutil.copytree(root, (above := tmp_path_factory.mktemp("above")) / "set")
    for data in (Dataset(above), Dataset(moved, Layout(labels="masks/*"))):
        assert [i.stem for i in data.images["test"]] == [
            i.stem for i in Dataset(root).images["test"]
        ]


def test_a_table_of_another_kind_is_passed_over_and_never_replaced(root, invoke):
    (root / "manifest.csv").write_text(table := "image,label,split\n00_0.png,melanoma,test\n")
    assert len(Dataset(root).labelled(None)) == 20
    assert "rename it" in invoke(app, "split", root).stderr
    assert (root / "manifest.csv").read_text() == table


def test_unlabelled_images_wait_in_no_split(root, invoke):
    (root / "masks/00_0.png").unlink()
    assert invoke(app, "split", root).exit_code == 2
    assert "1 unlabelled" in invoke(app, "split", root, "--unlabelled", "skip").stdout
    assert invoke(app, "check", root).exit_code == 0


def test_a_table_of_boxes_beside_the_masks_stays_in_use(root, invoke):
    lines = [f"{image.name},1,2,30,40\n" for image in root.glob("images/*")]
    (root / "boxes.csv").write_text("image,x,y,width,height\n" + "".join(lines))
    invoke(app, "split", root)
    data = Dataset(root)
    assert data.labelled("test", "boxes")[0].boxes() == [(1, 2, 30, 40)]
    assert data.labelled("test")[0].label.format == "mask image"


def test_a_patient_that_was_cleared_is_not_guessed_again(root, add, invoke):
    rows = [ManifestRow(row.image, row.label) for row in Dataset(root).manifest_rows()]
    write_manifest(root / "manifest.csv", rows)
    add("77_1", 51)
    invoke(app, "split", root, "--add")
    assert [row.patient for row in rows_of(root).values()] == [None] * 21


def test_a_run_on_images_outside_the_folder_resumes(root, tmp_path_factory):
    """Also with `--class all`, which a run of version 0.1 may now need for its masks."""
    listed = tmp_path_factory.mktemp("listed")
    write_manifest(listed / "manifest.csv", Dataset(root).manifest_rows())

    def plan(**layout):
        data = Dataset(listed, Layout(**layout))
        return Planner([data], None, None, None, {}, None, print).plan(listed / "run")

    (first := plan()).write(listed / "run")
    assert len(first.items([Dataset(listed)], "training")) + len(first.datasets[0].validation) == 20
    assert plan(classes=("all",), unlabelled="empty") == first
    with pytest.raises(UsageError, match="was started with layout"):
        plan(keep_classes=True)
