import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from lesion_core.synthetic import dermoscopy
from lesion_core.types.masks import mask_box
from lesion_core.types.segmentation import Region, Segmentation
from lesion_edge import Box, Size, decode, encode_segmentation, read_mask, segment_files
from lesion_edge.commands import data
from lesion_edge.commands.segment import app

PHOTO, MASK = dermoscopy(0)
PLAIN, _ = dermoscopy(0, shape=None)


@pytest.fixture
def segment(invoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args: invoke(app, *args)


def listing(folder="segmented"):
    files = (p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())
    return sorted(name for name in files if not name.startswith(".lesion-record/"))


def test_a_rotated_photo_gives_an_upright_mask_overlay_and_row(segment, rows, save, jaccard):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    result = segment(
        save(Path("a.jpg"), np.rot90(PHOTO), exif=exif), "--overlay", "--mm-per-px", 0.5
    )
    assert (result.exit_code, result.stdout) == (
        0,
        "a.jpg: 1 lesion outlined -> segmented/a_segmentation.png\n",
    )
    assert listing() == ["a_overlay.jpg", "a_segmentation.png", "lesions.csv", "results.csv"]
    mask = cv2.imread("segmented/a_segmentation.png", cv2.IMREAD_GRAYSCALE)
    assert set(np.unique(mask)) == {0, 255}
    assert jaccard(mask > 0, MASK) > 0.8
    with Image.open("segmented/a_overlay.jpg") as overlay:
        assert (overlay.size, dict(overlay.getexif())) == ((256, 192), {})
    (row,) = rows()
    assert (row["width"], row["height"], int(row["area_px"])) == ("256", "192", (mask > 0).sum())
    assert float(row["area_mm2"]) == (mask > 0).sum() / 4


def test_plain_skin_is_never_called_healthy(segment, rows, save):
    assert "no lesion outlined" in segment(save(Path("a.png"), PLAIN)).stdout
    assert [(row["status"], row["area_px"]) for row in rows()] == [("no lesion outlined", "0")]


def test_bad_files_are_named_and_the_rest_are_done(segment, rows, save):
    good = save(Path("in/good.jpg"), PHOTO)
    Path("in/cut.jpg").write_bytes(good.read_bytes()[:2000])
    Path("in/text.png").write_text("hello")
    result = segment("in", "missing.jpg")
    assert result.exit_code == 1
    assert all(f"{name}:" in result.stderr for name in ("cut.jpg", "text.png", "missing.jpg"))
    assert listing() == ["good_segmentation.png", "lesions.csv", "results.csv"]
    assert [row["status"] for row in rows()] == ["failed", "outlined", "failed", "failed"]


def test_namesakes_never_replace_each_other(segment, rows, save):
    for name in ("one/a.jpg", "one/a.png", "one/deep/a.jpg", "two/A.jpg"):
        save(Path(name), PHOTO)
    save(Path("later/deep/a.jpg"), PHOTO[::-1])
    segment("one", "two", "one/a.jpg")
    segment("later")
    expected = ["a.jpg", "a.png", "deep/a", "A.jpg-2", "deep/a.jpg"]
    assert [row["mask"] for row in rows()] == [f"{name}_segmentation.png" for name in expected]
    assert len(listing()) == 7


def test_inputs_and_the_users_own_masks_are_never_replaced(segment, save):
    save(Path("in/a.jpg"), PHOTO)
    reference = save(Path("in/a_segmentation.png"), ~MASK).read_bytes()
    for _ in range(2):
        assert segment("in", "--out", "in").exit_code == 0
    assert listing("in") == [
        "a.jpg",
        "a.jpg_segmentation.png",
        "a_segmentation.png",
        "lesions.csv",
        "results.csv",
    ]
    assert Path("in/a_segmentation.png").read_bytes() == reference

    ours = save(Path("in/a.jpg_segmentation.png"), PHOTO).read_bytes()
    segment("in/a.jpg", "in/a.jpg_segmentation.png", "--out", "in")
    assert Path("in/a.jpg_segmentation.png").read_bytes() == ours


def test_someone_elses_table_is_left_alone(segment, save):
    Path("results.csv").write_text("patient,result\n1,2\n")
    result = segment(save(Path("a.jpg"), PHOTO), "--out", ".")
    assert (result.exit_code, Path("results.csv").read_text()) == (2, "patient,result\n1,2\n")


def test_a_second_run_renews_the_mask_its_row_and_its_overlay(segment, rows, save):
    segment(save(Path("a.png"), PHOTO), "--overlay")
    outlined = Path("segmented/a_overlay.jpg").read_bytes()
    segment(save(Path("a.png"), PLAIN))
    assert [row["status"] for row in rows()] == ["no lesion outlined"]
    assert not cv2.imread("segmented/a_segmentation.png").any()
    assert Path("segmented/a_overlay.jpg").read_bytes() != outlined


def test_odd_names_stay_text(segment, rows, save):
    names = ["=1+1", "[red]é 皮肤", "a,b\x1b[2J", os.fsdecode(b"caf\xe9"), "x" * 250]
    for name in names:
        save(Path("in", f"{name}.jpg"), PHOTO)
    result = segment("in")
    assert (result.exit_code, "\x1b" in result.output, "[red]é 皮肤" in result.stdout) == (
        0,
        False,
        True,
    )
    assert sorted(Path(row["image"]).stem for row in rows()) == sorted(names)
    assert all(Path("segmented", row["mask"]).is_file() for row in rows())
    assert not any(cell.startswith(tuple("=+-@")) for row in rows() for cell in row.values())


def test_resume_after_a_kill_loses_no_row(segment, rows, save, launch):
    photo = save(Path("in/0.jpg"), PHOTO)
    for number in range(1, 150):
        Path(f"in/{number}.jpg").hardlink_to(photo)
    with launch("lesion-segment", "in") as process:
        next(line for line in process.stdout if "outlined" in line)
        process.kill()
    done = len(list(Path("segmented").glob("*_segmentation.png")))
    assert 0 < done < 150
    assert segment("in", "--resume").stdout.count("\n") == 150 - done
    assert sorted(row["mask"] for row in rows()) == sorted(
        f"{n}_segmentation.png" for n in range(150)
    )


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        (".",),
        ("--examples", "--box", "1,2,3"),
        ("--examples", "--box", "1,2,0,4"),
        ("--examples", "--box", "0.3,0.3,0.4,0.4"),
        ("--examples", "--model", "best"),
        ("--examples", "--mm-per-px", "-1"),
        ("--examples", "--model", "weak", "--refine", "rectangle"),
    ],
)
def test_wrong_usage_writes_nothing(segment, arguments):
    assert (segment(*arguments).exit_code, listing(".")) == (2, [])


def test_resume_does_again_what_has_changed(segment, save):
    segment(save(Path("a.png"), PHOTO))
    assert segment("a.png", "--resume").stdout == ""
    assert segment("a.png", "--resume", "--mm-per-px", 0.1).stdout
    segment(save(Path("b.bmp"), PHOTO))
    times = Path("b.bmp").stat()
    os.utime(save(Path("b.bmp"), PLAIN), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "no lesion outlined" in segment("b.bmp", "--resume").stdout
    assert segment("a.png", "--resume", "--mm-per-px", 0.1, "--largest").stdout
    assert segment("a.png", "--resume", "--mm-per-px", 0.1).stdout
    assert segment("a.png", "--resume", "--mm-per-px", 0.1, "--model", "weak").stdout


def test_resume_does_not_take_one_box_for_another(segment, save):
    segment(save(Path("a.png"), PHOTO), "--box", "40,30,170,130")
    assert segment("a.png", "--resume", "--box", "40,30,170,130").stdout == ""
    assert segment("a.png", "--resume", "--box", "30,30,180,130").stdout


def test_every_frame_of_a_dicom_is_done_at_its_own_scale(segment, rows, save_dicom):
    save_dicom(Path("export/IM0001"), np.stack([PHOTO, PLAIN]), PixelSpacing=[0.5, 0.5])
    Path("export/DICOMDIR").write_bytes(Path("export/IM0001").read_bytes()[:200])
    assert segment("export").exit_code == 0
    first, second = rows()
    assert (first["frame"], first["mask"]) == ("1", "IM0001_0001_segmentation.png")
    assert float(first["area_mm2"]) == int(first["area_px"]) / 4
    assert (second["frame"], second["status"]) == ("2", "no lesion outlined")
    assert segment("export", "--resume").stdout == ""


@pytest.mark.parametrize("room", [False, True])
def test_a_full_disk_harms_no_earlier_result(segment, rows, save, room):
    """A limit on file sizes stands in for it: the first stops a mask, the second its entry."""
    resource = pytest.importorskip("resource")
    segment(save(Path("in/a.png"), PHOTO))
    before = {name: Path("segmented", name).read_bytes() for name in listing()}
    save(Path("in/b.png"), PHOTO)
    journal = Path("segmented/.lesion-record/entries.jsonl")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room and journal.stat().st_size + 20, limits[1]))
    try:
        result = segment("in/b.png" if room else "in")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.exit_code, "File too large" in result.stderr) == (1, True)
    assert {name: Path("segmented", name).read_bytes() for name in listing()} == before
    assert (segment("in", "--resume").exit_code, len(rows())) == (0, 2)


def test_a_corrected_mask_is_the_users(segment, save, rows):
    segment(save(Path("a.png"), PHOTO))
    corrected = save(Path("segmented/a_segmentation.png"), MASK).read_bytes()
    assert segment("a.png", "--resume").stdout == ""
    assert "kept segmented/a_segmentation.png" in segment("a.png", "--model", "dsca").stderr
    assert [Path("segmented", row["mask"]).read_bytes() for row in rows()] == [corrected]
    assert "a.png_segmentation.png" in segment(save(Path("a.png"), PLAIN)).stdout  # another photo
    assert Path("segmented/a_segmentation.png").read_bytes() == corrected


def test_results_follow_photos_that_were_moved_with_them(segment, save, rows, invoke):
    segment(save(Path("old/photos/a.png"), PHOTO), "--out", "old/out")
    Path("old").rename("new")
    assert invoke(data.app, "convert", "new/out", "--to", "masks", "--out", "set").exit_code == 0
    assert "1 done before" in segment("new/photos", "--out", "new/out", "--resume").stderr
    assert [row["image"] for row in rows("new/out")] == [str(Path("new/photos/a.png").resolve())]


def test_a_namesake_is_not_taken_for_a_moved_photo(segment, save):
    segment(save(Path("first/a.bmp"), PHOTO))
    os.utime(save(Path("a.bmp"), PLAIN), (0, 0))
    Path("first/a.bmp").unlink()
    segment("a.bmp")
    assert listing() == [
        "a.bmp_segmentation.png",
        "a_segmentation.png",
        "lesions.csv",
        "results.csv",
    ]


def test_one_path_is_one_input(segment, fast, save):
    save(Path("photos/a.png"), PHOTO)
    assert [row.mask for row in segment_files(fast, "photos", "out")] == ["a_segmentation.png"]


def test_every_typed_box_is_outlined(segment, rows, save):
    left, top, width, height = mask_box(MASK)
    boxes = [f"--box={x},{top},{width},{height}" for x in (left, left + PHOTO.shape[1])]
    segment(save(Path("a.png"), np.hstack([PHOTO, PHOTO])), *boxes)
    assert rows()[0]["lesions"] == "2"


def test_a_table_gives_each_image_its_own_boxes(segment, rows, save, jaccard):
    for name in "abc":
        save(Path(f"photos/{name}.png"), np.hstack([PHOTO, PHOTO]))
    left, *rest = mask_box(MASK)
    table = Path("Boxes.CSV")

    def run(shift):
        box = ";".join(map(str, [left + shift, *rest]))
        table.write_text(f"My boxes\n\nImage;X;Y;W;H\nA.png;{box}\nb;0;0;0;0\n")
        result = segment("photos", "--boxes", table, "--resume")
        return result, np.hsplit(read_mask(Path("segmented/a_segmentation.png")), 2)

    result, (first, second) = run(0)
    assert (result.exit_code, jaccard(first, MASK) > 0.8, second.any()) == (1, True, False)
    assert [row["status"] for row in rows()] == ["outlined", "no lesion outlined", "failed"]
    assert "c.png: Boxes.CSV has no box for it" in result.stderr
    result, (first, second) = run(PHOTO.shape[1])
    assert (first.any(), second.any(), "1 done before" in result.stderr) == (False, True, True)


def test_each_lesion_has_a_row_and_largest_keeps_one(segment, rows, save, fast):
    left, top, width, height = mask_box(MASK)
    small = cv2.resize(PHOTO, None, fx=0.7, fy=1)
    boxes = [
        f"--box={left},{top},{width},{height}",
        f"--box={256 + 0.7 * left},{top},{0.7 * width},{height}",
    ]
    segment(save(Path("a.png"), np.hstack([PHOTO, small])), *boxes, "--mm-per-px", 0.5)
    (row,), (first, second) = rows(), rows(name="lesions.csv")
    assert [(each["lesion"], each["class"], each["mask"]) for each in (first, second)] == [
        (number, "lesion", "a_segmentation.png") for number in "12"
    ]
    assert int(first["area_px"]) > int(second["area_px"]) == 4 * float(second["area_mm2"])
    assert int(row["area_px"]) == int(first["area_px"]) + int(second["area_px"])
    assert (row["diameter_mm"], row["scale_source"]) == (first["diameter_mm"], "given")
    assert 0 < float(second["confidence"]) <= 1

    segment("a.png", *boxes, "--largest")
    assert [each["area_px"] for each in rows(name="lesions.csv")] == [first["area_px"]]
    assert read_mask(Path("segmented/a_segmentation.png")).sum() == int(first["area_px"])


def test_pixels_that_are_not_square_are_measured_and_shown_undistorted(segment, rows, save_dicom):
    photo, _ = dermoscopy(0, Size(512, 384))
    save_dicom(Path("in/a.dcm"), photo, PixelSpacing=[0.02, 0.02])
    save_dicom(
        Path("in/b.dcm"),
        cv2.resize(photo, (512, 192), interpolation=cv2.INTER_AREA),
        PixelSpacing=[0.04, 0.02],
    )
    segment("in", "--overlay")
    square, flat = rows()
    for name in ("area_mm2", "diameter_mm", "perimeter_mm"):
        assert float(flat[name]) == pytest.approx(float(square[name]), rel=0.03)
    assert [flat[f"mm_per_px{axis}"] for axis in ("", "_x", "_y")] == ["", "0.02", "0.04"]
    assert read_mask(Path("segmented/b_segmentation.png")).shape == (192, 512)
    assert cv2.imread("segmented/b_overlay.jpg").shape == photo.shape


def test_a_row_without_millimetres_says_why(segment, rows, save_dicom):
    region = pytest.importorskip("pydicom").Dataset()
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.05
    region.RegionLocationMinX0 = region.RegionLocationMinY0 = 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = 255, 191
    save_dicom(Path("a.dcm"), np.hstack([PHOTO, PHOTO]), SequenceOfUltrasoundRegions=[region])
    left, *rest = mask_box(MASK)
    segment("a.dcm", *(f"--box={x},{','.join(map(str, rest))}" for x in (left, left + 256)))
    inside, outside = sorted(rows(name="lesions.csv"), key=lambda row: float(row["box_x"]))
    assert float(inside["area_mm2"]) == int(inside["area_px"]) / 4
    for row in (outside, *rows()):
        assert (row["area_mm2"], "outside the calibrated" in row["scale_source"]) == ("", True)


def test_a_stack_is_opened_as_often_for_many_pages_as_for_few(segment, save, monkeypatch):
    opened, open_image = [], Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: opened.append(a) or open_image(*a, **k))
    for pages in (2, 12):
        save(
            Path("a.tif"),
            PHOTO,
            save_all=True,
            append_images=[Image.fromarray(PLAIN)] * (pages - 1),
        )
        opened.clear()
        assert segment("a.tif", "--overlay").stdout.count("no lesion outlined") == pages - 1
        assert len(opened) == 2


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_huge_photos_overlay_is_halved_and_its_mask_is_not(
    invoke, rows, save, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lesion_edge.overlay._MAX_SAVED_PIXELS", 100_000)
    pixels = dermoscopy(0, Size(803, 600), shape="round")[0]
    invoke(app, save(Path(name), pixels), "--overlay")
    mask, drawn = read_mask(Path("segmented/a_segmentation.png")), decode("segmented/a_overlay.jpg")
    assert (mask.shape, str(mask.sum())) == ((600, 803), rows()[0]["area_px"])
    assert drawn.size in ((401, 300), (402, 300))
    outline = np.nonzero(drawn.values[..., 2].astype(int) - drawn.values[..., 0] > 40)
    assert np.allclose(2 * np.ptp(outline, axis=1), np.ptp(np.nonzero(mask), axis=1), atol=8)


def test_a_mask_file_holds_every_region_wherever_it_lies(tmp_path):
    random = np.random.default_rng(0)
    for width in range(20, 37):
        boxes = [Box(x, int(random.integers(9)), 11, 7) for x in (0, width // 3, width - 11)]
        regions = [Region(box, random.random((7, 11)) < 0.5, 1) for box in boxes]
        result = Segmentation(Size(width, 16), regions)
        (path := tmp_path / "mask.png").write_bytes(encode_segmentation(result))
        assert np.array_equal(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), result.mask * 255)
