"""Scores fit for a paper: by lesion, by group, in millimetres, and of faulty masks."""

import csv
import pickle
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_edge import UsageError, evaluate, read_mask, segment_files
from lesion_edge.commands.evaluate import app

PHOTO = np.random.default_rng(0).integers(100, 156, (100, 200, 3), np.uint8)
LEFT, RIGHT = (20, 20, 40, 40), (120, 30, 20, 20)


def mask_of(*boxes):
    mask = np.zeros(PHOTO.shape[:2], bool)
    for x, y, width, height in boxes:
        mask[y : y + height, x : x + width] = True
    return mask


BLURRED = cv2.GaussianBlur(mask_of(LEFT).astype(np.float32), (0, 0), 3).clip(0, 1)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scored(save):
    """Of pairs of a reference and a prediction, for images called 01, 02 and so on."""

    def score(*pairs, suffix="png", **options):
        for number, (reference, predicted) in enumerate(pairs, 1):
            save(Path(f"data/images/0{number}.png"), PHOTO)
            if reference is not None:
                save(Path(f"data/masks/0{number}.png"), reference)
            save(Path(f"out/0{number}.{suffix}"), predicted)
        return evaluate("data", masks="out", **options)

    return score


def test_lesions_are_found_missed_and_false(scored):
    with_speck = mask_of(LEFT, RIGHT, (190, 90, 1, 1))
    pairs = (with_speck, mask_of(LEFT, (80, 70, 9, 9))), (mask_of(), mask_of(RIGHT))
    evaluation = scored(*pairs)
    assert "Lesions 1 1 2 0.333 0.500 0.400" in " ".join(str(evaluation).split())
    assert scored(pairs[0], (mask_of(), mask_of()), largest=True).means["dice"].mean == 1


def test_a_set_of_boxes_is_scored_on_boxes(scored):
    Path("data").mkdir()
    Path("data/boxes.csv").write_text(
        "image,x,y,width,height\n01.png,20,20,40,40\n01.png,120,30,20,20\n02.png,0,0,0,0\n"
    )
    cross = mask_of((20, 38, 40, 4), (38, 20, 4, 40))
    evaluation = scored((None, cross), (None, mask_of()), report="report.html")
    (result,) = evaluation.as_json()["results"]
    assert (result["lesions"]["precision"], result["lesions"]["recall"]) == (1, 0.5)
    assert (result["per_image"][0]["box_jaccard"], "dice" in result["pooled"]) == (0.8, False)
    with pytest.raises(UsageError, match="labelled with boxes"):
        evaluate("data", true_boxes=True)


def test_distances_are_in_millimetres_where_there_is_a_scale(scored, save_dicom):
    evaluation = scored((mask_of(LEFT), mask_of((30, 20, 40, 40))), mm_per_px=0.5)
    assert (evaluation.means["hd95_mm"].mean, "HD95, pixels" in str(evaluation)) == (5, False)
    assert evaluation.table()[0]["area_mm2"] == 400
    Path("data/images/01.png").unlink()
    save_dicom(Path("data/images/01.dcm"), PHOTO, PixelSpacing=[0.1, 0.3])
    assert scored().means["hd95_mm"].mean == pytest.approx(3)


@pytest.fixture
def three(scored):
    """Dice of 1, 0 and 2/3, on lesions that cover 8%, 2% and 8% of their images."""
    left, right = mask_of(LEFT), mask_of(RIGHT)
    return scored((left, left), (right, left), (left, mask_of((20, 20, 20, 40))))


def dice_by_group(evaluation, column):
    groups = evaluation.results[0].groups[column]
    return {name: round(group.means["dice"].mean, 2) for name, group in groups.items()}


def test_median_sd_and_lesion_size(three, scored):
    (result,) = three.as_json()["results"]
    assert result["per_image_median"]["dice"] == pytest.approx(2 / 3)
    assert result["per_image_sd"]["dice"] == pytest.approx(np.std([1, 0, 2 / 3], ddof=1))
    assert dice_by_group(scored(group_by="size"), "size") == {"1% to 5%": 0, "5% to 20%": 0.83}
    assert str(pickle.loads(pickle.dumps(three))) == str(three)


@pytest.mark.parametrize(
    "table",
    [
        "image,skin type\n01.png,2\n02.png,2\n",
        "\ufeffCohort A;;\n;;\nSkin_Type;age;id\r\n2;1;1\r\n2,0;1;2\r\nN/A;1;3\r\n",
        "file\tskin type\nC:\\set\\images\\01.PNG\t2.0\nimages/02.jpg\t 2\nother/02.jpg\t5\n",
    ],
)
def test_metadata_as_people_save_it(three, scored, table):
    Path("meta.csv").write_text(table, "utf-8")
    evaluation = scored(group_by="skin type", metadata="meta.csv")
    assert dice_by_group(evaluation, "skin type") == {"2": 0.5, "unknown": 0.67}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,age\n01,3\n", "no column 'site'; it has image, age"),
        ("image,site\nx,arm\n", "no column of .* names the images"),
        ("image,site\n01,arm\n01,leg\n", "several values, arm, leg"),
    ],
)
def test_metadata_that_cannot_group_is_refused(three, scored, table, message):
    Path("data/metadata.csv").write_text(table)
    with pytest.raises(UsageError, match=message):
        scored(group_by="site")


def test_the_csv_has_each_image_and_replaces_no_other_file(three, scored):
    Path("meta.csv").write_text("image,site\n01,=1+1\n")
    for _ in range(2):
        scored(csv="data/scores.csv", group_by="site", metadata="meta.csv")
    first, *_ = rows = list(
        csv.DictReader(Path("data/scores.csv").read_text("utf-8-sig").splitlines())
    )
    assert [row["reference_area_px"] for row in rows] == ["1600", "400", "1600"]
    assert (first["dice"], first["area_px"], first["site"]) == ("1", "1600", "'=1+1")
    with pytest.raises(UsageError, match="will not be replaced"):
        scored(csv="meta.csv")


def test_the_report_names_what_was_scored_and_its_command_repeats_it(skin_dataset, fast, invoke):
    evaluation = evaluate(skin_dataset, ["fast", "dsca"], group_by="size", report="report.html")
    page = Path("report.html").read_text()
    facts = (
        skin_dataset,
        "<dd>validation",
        fast.fingerprint,
        evaluation.version,
        "--group-by size",
    )
    assert ([fact for fact in facts if str(fact) not in page], page.count("<svg")) == ([], 3)
    printed = invoke(app, *shlex.split(evaluation.command)[1:]).stdout
    assert (printed, "dsca minus fast" in printed) == (f"{evaluation}\n", True)
    first = evaluation.table()[0]
    assert first["confidence"] == round(fast(first["image"]).confidence, 3)


@pytest.mark.parametrize(
    ("form", "suffix"),
    [
        (lambda p: (p * 255).round().astype(np.uint8), "png"),
        (lambda p: np.dstack([(p * 255).round().astype(np.uint8)] * 3), "jpg"),
        (lambda p: (p * 65535).astype(np.uint16), "png"),
        (lambda p: p, "tif"),
        (lambda p: np.log((p + 1e-4) / (1 - p + 1e-4)), "tif"),
    ],
    ids=["8 bits", "JPEG", "16 bits", "floats", "logits"],
)
def test_probability_maps_are_cut_at_one_half(scored, form, suffix):
    for peaks, expected in (((90 / 255, 0.1), [0, 0]), ((0.1, 0.1), [0, 0]), ((0.1, 1), [0, 1])):
        evaluation = scored(*((mask_of(LEFT), form(BLURRED * p)) for p in peaks), suffix=suffix)
        assert evaluation.results[0].values["dice"] == pytest.approx(expected, abs=0.02)
        assert "probability maps" in evaluation.notes[0]
    assert scored(threshold=0.05).results[0].values["dice"][0] > 0.95


def test_masks_of_numbers_and_of_the_references_grey_are_no_probabilities(scored):
    boxes = [(15 * n, 20, 14 + n % 2, 30) for n in range(12)]
    numbered = sum(mask_of(box) * np.uint8(n) for n, box in enumerate(boxes, 1))
    assert scored((mask_of(*boxes), numbered)).means["dice"].mean == 1
    grey = mask_of(LEFT) * np.uint8(90)
    assert [scored((m, grey)).means["dice"].mean for m in (grey, mask_of(LEFT))] == [1, 0]


@pytest.mark.parametrize(
    ("pairs", "named"),
    [
        ([(~mask_of(LEFT), mask_of(RIGHT))] * 2, "2 references look inverted"),
        ([(mask_of(LEFT), ~mask_of(LEFT))] * 2, "2 masks of out look inverted"),
        (
            [(mask_of(LEFT),) * 2, (mask_of(LEFT),) * 2, (~mask_of(LEFT), mask_of(LEFT))],
            "1 references look inverted, those for 03.png",
        ),
        ([(mask_of(), mask_of())] * 2, "every reference is empty"),
    ],
)
def test_faulty_masks_are_named(scored, pairs, named, capsys):
    (note,) = scored(*pairs).notes
    assert (named in note, named in capsys.readouterr().err) == (True, True)


def test_one_lesion_that_fills_its_frame_is_not_called_inverted(scored):
    assert scored(*[(mask_of(LEFT),) * 2] * 2, (~mask_of(), mask_of(LEFT))).notes == []


@pytest.mark.parametrize("keeps_record", [True, False])
def test_our_own_masks_stay_no_labels_after_a_spreadsheet(skin_dataset, fast, keeps_record):
    shutil.copytree(skin_dataset / "val/images", "set")
    list(segment_files(fast, "set", "set/out"))
    for table in Path("set/out").glob("*.csv"):
        table.write_text(table.read_text("utf-8-sig").replace(",", ";"), "cp1252")
    if not keeps_record:
        shutil.rmtree("set/out/.lesion-record")
    with pytest.raises(UsageError, match="lesion-segment wrote are not taken as labels"):
        evaluate("set")


def test_clicks_correct_a_prompt_model(skin_dataset, save):
    data = shutil.copytree(skin_dataset / "val", Path("data"))
    for path in (data / "masks").iterdir():  # a notch that the photo does not show
        mask = read_mask(path)
        rows, columns = np.nonzero(mask)
        mask[: int(rows.mean()), : int(columns.mean())] = False
        save(path, Image.fromarray(mask))
    box, clicked, one, four = (
        evaluate(data, "prompt", largest=True, **options)
        for options in ({}, {"true_boxes": True, "clicks": 3}, {"clicks": 1}, {"clicks": 4})
    )
    assert clicked.means["dice"].mean > box.means["dice"].mean
    assert four.means["dice"].mean > one.means["dice"].mean > 0
    assert "given the true boxes:" in str(box)
    assert "given the true boxes and 3 clicks a lesion:" in str(clicked)
