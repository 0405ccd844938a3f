"""A results folder never loses or mixes a user's work."""

import csv
import io
import os
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from lesion_core.io.labels.masks import read_mask
from lesion_core.synthetic import dermoscopy
from lesion_edge import Segmenter, UsageError, segment_files
from lesion_edge.commands import data, evaluate
from lesion_edge.commands.segment import app

PHOTOS = [dermoscopy(seed)[0] for seed in range(3)]
EDIT = np.zeros(PHOTOS[0].shape[:2], bool)
EDIT[10:30, 10:40] = True


@pytest.fixture
def segment(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args: invoke(app, *args)


@pytest.fixture
def project(segment, save):
    """Three photos of one file size, and their results."""
    for name, photo in zip(("a", "é", "sub/c"), PHOTOS, strict=True):
        save(Path(f"old/photos/{name}.bmp"), photo)
    segment("old/photos", "--out", "old/out")
    return Path("old")


@pytest.fixture
def converted(invoke):
    """Each image's mask, as `convert` exports it."""

    def convert(results):
        result = invoke(data.app, "convert", results, "--to", "masks", "--out", "set")
        assert result.exit_code == 0, result.output
        return {m.stem.removesuffix("_mask"): read_mask(m) for m in Path("set").rglob("*.png")}

    return convert


def masks(folder):
    found = Path(folder).rglob("*_segmentation.png")
    return {mask.relative_to(folder).as_posix(): mask.read_bytes() for mask in found}


def save_from_spreadsheet(table, separator, encoding):
    with table.open(encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    if separator == ";":
        lines = [[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in line] for line in lines]
    if separator == "\t":  # as pandas saves a column of whole numbers that has a gap
        lines = [[cell + ".0" * cell.isdecimal() for cell in line] for line in lines]
    lines = [[*header, "Notes"], *([*line, "seen"] for line in lines), []]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(lines)
    table.write_bytes(text.getvalue().encode(encoding))
    return table.read_bytes()


SPREADSHEETS = pytest.mark.parametrize(
    "form", [(";", "utf-8-sig"), (",", "cp1252"), (";", "cp1252"), ("\t", "utf-8")], ids=str
)


def test_a_second_run_into_one_folder_is_refused(project, segment, fast, save, rows):
    other = save(Path("other/a.bmp"), PHOTOS[1])
    next(first := segment_files(fast, project / "photos", "out"))
    second = segment(other, "--out", "out")
    assert (second.exit_code, "another run is writing out" in second.stderr) == (2, True)
    with pytest.raises(UsageError, match="another run"):
        next(segment_files(fast, other, "out"))
    list(first)
    assert (masks("out"), len(rows("out"))) == (masks(project / "out"), 3)
    assert segment(other, "--out", "out").exit_code == 0


@pytest.mark.parametrize(
    "options",
    [["--resume"], [], ["--resume", "--boxes", "boxes.csv"], ["--mm-per-px", 2, "--overlay"]],
)
def test_a_correction_with_a_box_is_kept(project, segment, rows, options):
    photo, out, mask = project / "photos/a.bmp", project / "out", "a_segmentation.png"
    plain = masks(out)[mask]
    segment(photo, "--out", out, "--box", "80,60,60,50")
    corrected = masks(out)[mask]
    Path("boxes.csv").write_text("image,x,y,w,h\na.bmp,40,30,170,130\n")
    result = segment(project / "photos", "--out", out, *options)
    assert plain != corrected == masks(out)[mask]
    assert "which you made with a box" in result.stderr
    (row,) = (row for row in rows(out) if row["mask"] == mask)
    assert (row["correction"], bool(row["confidence"])) == ("box", True)
    if "--overlay" in options:
        assert (float(row["area_mm2"]) / 4, row["overlay"]) == (
            int(row["area_px"]),
            "a_overlay.jpg",
        )

    segment(photo, "--out", out)  # named alone, it is segmented afresh
    assert masks(out)[mask] == plain


def touched(project):
    for photo in project.rglob("*.bmp"):
        os.utime(photo, (5, 5))
    return project / "photos", project / "out"


def copied(project):
    shutil.copytree(project, "new", copy_function=shutil.copyfile)
    return Path("new/photos"), Path("new/out")


def moved(project):
    return touched(project.rename("new"))


def photos_copied(project):
    return shutil.copytree(project / "photos", Path("elsewhere")), project / "out"


def photos_moved(project):
    return (project / "photos").rename("elsewhere"), project / "out"


def copied_without_hidden_files(project):
    shutil.rmtree(project / "out/.lesion-record")
    return copied(project)


@pytest.mark.parametrize(
    "change", [touched, copied, moved, photos_copied, photos_moved, copied_without_hidden_files]
)
def test_an_edit_stands_once_wherever_the_photos_go(
    project, segment, save, rows, converted, change
):
    save(project / "out/a_segmentation.png", EDIT)
    before = masks(project / "out")
    photos, out = change(project)
    result = segment(photos, "--out", out, "--resume")
    assert (result.exit_code, masks(out)) == (0, before)
    assert (
        change is copied_without_hidden_files or "0 done, 0 failed, 3 done before" in result.stderr
    )
    assert sorted(row["image"] for row in rows(out)) == sorted(
        map(str, photos.resolve().rglob("*.bmp"))
    )
    labels = converted(out)
    assert (sorted(labels), np.array_equal(labels["a"], EDIT)) == (["a", "c", "é"], True)


def test_a_copied_project_converts_its_own_photos(project, converted):
    _, out = copied(project)
    shutil.rmtree(project)
    assert len(converted(out)) == 3


def test_an_edited_mask_is_measured_and_drawn_again(project, segment, save, rows):
    arguments = project / "photos", "--out", project / "out"
    segment(*arguments, "--mm-per-px", 0.5, "--overlay")
    overlay = (project / "out/a_overlay.jpg").read_bytes()
    save(project / "out/a_segmentation.png", EDIT.astype(np.uint8)[..., None].repeat(3, 2) * 255)
    segment(*arguments)
    for table in ("results.csv", "lesions.csv"):
        (row,) = (row for row in rows(project / "out", table) if row["correction"] == "edited")
        assert [row[name] for name in ("area_px", "area_mm2", "confidence")] == ["600", "150", ""]
    assert (project / "out/a_overlay.jpg").read_bytes() != overlay

    wrong = save(project / "out/a_segmentation.png", EDIT[:99]).read_bytes()
    result = segment(*arguments)
    assert (result.exit_code, "a_segmentation.png is 256x99" in result.stderr) == (1, True)
    assert masks(project / "out")["a_segmentation.png"] == wrong


def test_renamed_and_swapped_photos_keep_their_own_masks(project, segment, save, rows):
    photos, out = project / "photos", project / "out"
    save(out / "a_segmentation.png", EDIT)
    before = masks(out)
    expected = {
        (photos / n).read_bytes(): before[f"{n[:-4]}_segmentation.png"]
        for n in ("a.bmp", "é.bmp", "sub/c.bmp")
    }
    for old, new in (("a", "x"), ("é", "a"), ("x", "é"), ("sub/c", "d")):
        (photos / f"{old}.bmp").rename(photos / f"{new}.bmp")
    segment(photos, "--out", out, "--resume")
    found = {Path(row["image"]).read_bytes(): masks(out)[row["mask"]] for row in rows(out)}
    assert (found, len(rows(out)), len(masks(out))) == (expected, 3, 3)
    assert "d_segmentation.png" in masks(out)


def test_identical_photos_each_get_a_mask(project, segment, rows):
    shutil.copy(project / "photos/a.bmp", project / "photos/b.bmp")
    segment(project / "photos/b.bmp", "--out", project / "out", "--resume")
    assert len(rows(project / "out")) == len(masks(project / "out")) == 4


def test_convert_never_pairs_a_mask_with_another_photo(project, save, invoke):
    save(project / "photos/a.bmp", PHOTOS[1])
    result = invoke(data.app, "convert", project / "out", "--to", "masks", "--out", "set")
    assert (result.exit_code, "a.bmp: it has changed since" in result.stderr) == (1, True)
    assert len(list(Path("set").rglob("*.bmp"))) == 2


@pytest.mark.parametrize("out", ["old/out", "fresh"])
def test_a_mask_that_is_saved_while_the_model_runs_is_kept(project, save, fast, monkeypatch, out):
    call, saved = Segmenter.__call__, Path(out, "a_segmentation.png")

    def save_meanwhile(self, image, *args, **options):
        if image.name == "a.bmp":
            save(saved, EDIT)
        return call(self, image, *args, **options)

    monkeypatch.setattr(Segmenter, "__call__", save_meanwhile)
    first, *_ = segment_files(fast, project / "photos", out)
    assert np.array_equal(read_mask(saved), EDIT)
    assert first.mask == ("a.bmp_segmentation.png" if out == "fresh" else saved.name)


@SPREADSHEETS
def test_saving_the_reports_from_a_spreadsheet_is_harmless(project, segment, rows, converted, form):
    out = project / "out"
    before = masks(out), rows(out)
    saved = [save_from_spreadsheet(out / f"{name}.csv", *form) for name in ("results", "lesions")]
    assert len(converted(out)) == 3
    for _ in range(2):
        assert "3 done before" in segment(project / "photos", "--out", out, "--resume").stderr
    assert (masks(out), rows(out)) == before
    assert [path.read_bytes() for path in sorted(out.glob("*-edited*"), reverse=True)] == saved


def test_the_users_own_lesions_table_stays_where_it_is(project, segment, rows):
    (table := project / "photos/lesions.csv").write_text("lesion,diagnosis\n1,naevus\n")
    for _ in range(2):
        segment(project / "photos", "--out", project / "photos")
    assert table.read_text() == "lesion,diagnosis\n1,naevus\n"
    assert len(rows(table.parent, "lesions-2.csv")) == 3


@pytest.mark.parametrize("harm", ["saved", "saved without its record", "deleted"])
def test_a_models_masks_never_become_references(project, segment, invoke, harm):
    segment(photos := project / "photos", "--out", photos)
    save_from_spreadsheet(photos / "results.csv", ";", "cp1252")
    if harm == "deleted":
        for table in photos.glob("*.csv"):
            table.unlink()
    elif harm != "saved":
        shutil.rmtree(photos / ".lesion-record")
    for folder in (photos, photos / "sub")[: 1 + (harm != "saved without its record")]:
        result = invoke(evaluate.app, folder, "--unlabelled", "skip")
        assert (result.exit_code, "lesion-segment wrote" in result.stderr) == (2, True)


def test_half_an_entry_from_a_power_cut_spoils_no_other(project, segment, save):
    journal = project / "out/.lesion-record/entries.jsonl"
    journal.write_bytes(journal.read_bytes() + journal.read_bytes()[:50] + b"\0\0")
    (draft := project / f"out/sub/.{'0' * 32}.partial.jpg").touch()
    save(project / "photos/new.png", PHOTOS[0])
    for expected in ("1 done, 0 failed, 3 done before", "0 done, 0 failed, 4 done before"):
        assert expected in segment(project / "photos", "--out", project / "out", "--resume").stderr
    assert not draft.exists()


def test_what_cannot_be_read_or_written_is_named_and_the_rest_is_done(
    project, segment, monkeypatch, save
):
    photos, scandir = project / "photos", os.scandir

    def refuse(path):  # root may read any folder
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    save(photos / "private/p.png", PHOTOS[0])
    monkeypatch.setattr(os, "scandir", refuse)
    for name in ("loop.jpg", "loop", "clip.mp4"):
        (photos / name).symlink_to(name)
    (photos / "up").symlink_to(photos.resolve())
    os.mkfifo(photos / "pipe.png")
    Path("out").mkdir()
    Path("out/sub").touch()  # where a folder is needed
    result = segment(photos, photos / "loop/x.jpg", photos / "clip.mp4", "x" * 300, "--out", "out")
    assert (result.exit_code, sorted(masks("out"))) == (
        1,
        ["a_segmentation.png", "é_segmentation.png"],
    )
    for name in ("private", "loop.jpg", "x.jpg", "clip.mp4", "pipe.png", "c.bmp", "xxx"):
        assert re.search(rf"skipped \S*{name}: \w", result.stderr)
    assert segment(photos, "--out", photos / "loop").exit_code == 1


@pytest.mark.parametrize("stem", ["x" * 250, "a" + "皮" * 83], ids=["ASCII", "CJK"])
@pytest.mark.parametrize("target", ["masks", "labelme"])
def test_the_longest_names_are_segmented_and_converted(segment, save, invoke, rows, stem, target):
    for ending, photo in zip("12", PHOTOS, strict=False):
        save(Path(f"in/{stem}{ending}.png"), photo)
    assert segment("in", "--overlay").exit_code == 0
    assert len({row["mask"].encode("utf-8") for row in rows()}) == len(masks("segmented")) == 2
    result = invoke(data.app, "convert", "segmented", "--to", target, "--out", "set")
    assert (result.exit_code, "2 images" in result.stdout) == (0, True)
    assert invoke(data.app, "check", "set").exit_code == 0


@pytest.fixture
def released(segment, tmp_path, monkeypatch):
    """As version 0.1.0 wrote it in /tmp/project: a run with `--mm-per-px 0.1`, then one box."""
    with tarfile.open(Path(__file__).parent / "fixtures/results-0.1.0.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (path := Path(member.name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    monkeypatch.setattr(Segmenter, "fingerprint", "d23ef8b9125a")  # of the weights that it used
    return Path("project")


RESUME = "project/photos", "project/photos/clip.avi", "--out", "project/results", "--resume"


@pytest.mark.parametrize("form", [None, (";", "cp1252"), ("\t", "utf-8")])
def test_a_folder_of_version_0_1_resumes(released, segment, save, rows, form):
    out = released / "results"
    for row in rows(out):
        if stamp := row["settings"].partition("@")[2]:
            os.utime(row["image"].removeprefix("/tmp/"), ns=(0, int(stamp)))
    save(out / "edited_segmentation.png", EDIT[:96, :128])
    before, areas = masks(out), {(r["mask"], r["frame"]): r["area_mm2"] for r in rows(out)}
    if form:
        save_from_spreadsheet(out / "results.csv", *form)
    assert "0 done, 1 failed, 6 done before" in segment(*RESUME, "--mm-per-px", 0.1).stderr
    areas |= {("edited_segmentation.png", ""): "6", ("boxed_segmentation.png", ""): "20.94"}
    assert (masks(out), {(r["mask"], r["frame"]): r["area_mm2"] for r in rows(out)}) == (
        before,
        areas,
    )
    assert (out / "results-edited.csv").exists() == bool(form)
    measured = sorted(area for area in areas.values() if area)
    assert sorted(row["area_mm2"] for row in rows(out, "lesions.csv")) == measured


def test_a_copied_folder_of_version_0_1_converts_and_keeps_its_corrections(
    released, segment, save, converted
):
    out = released / "results"
    save(out / "edited_segmentation.png", EDIT[:96, :128])
    before, files = masks(out), sorted(out.rglob("*"))
    assert np.array_equal(converted(out)["edited"], EDIT[:96, :128])
    assert (len(list(Path("set").rglob("*.jpg"))), sorted(out.rglob("*"))) == (5, files)
    assert "4 done, 1 failed, 2 done before" in segment(*RESUME).stderr
    assert masks(out).keys() == before.keys()
    assert all(masks(out)[n] == before[n] for n in before if n.startswith(("edited", "boxed")))
