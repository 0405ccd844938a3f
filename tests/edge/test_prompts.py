"""The prompt model: boxes, points, and masks to correct."""

import cv2
import numpy as np
import pytest

from lesion_core.inference.clicks import next_click
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.masks import mask_box
from lesion_edge import Image, ImageError, Segmenter, UsageError, read_mask
from lesion_edge.commands import segment

PHOTO, MASK = dermoscopy(3, Size(900, 600))
BOX = mask_box(MASK)
CENTRE = tuple(map(int, BOX.centre))
TWO, NOTHING = np.hstack([PHOTO, PHOTO]), np.zeros_like(MASK)


@pytest.fixture(scope="module")
def prompt():
    return Segmenter("prompt")


def test_a_box_or_one_click_outlines_the_lesion_that_it_shows(prompt, jaccard):
    left = np.hstack([MASK, NOTHING])
    assert jaccard(prompt(TWO, BOX).mask, left) > 0.88
    assert jaccard(prompt(TWO, points=[CENTRE]).mask, left) > 0.8


def test_a_box_gives_the_same_mask_in_a_rotated_photo(prompt, jaccard):
    photo, mask = dermoscopy(3, Size(300, 200))  # a larger one is halved, which rounds one way
    rotated = prompt(np.rot90(photo), mask_box(np.rot90(mask).copy())).mask
    assert jaccard(np.rot90(prompt(photo, mask_box(mask)).mask), rotated) > 0.999


def test_one_click_finds_a_small_lesion_in_a_large_photo(prompt, jaccard):
    image = dermoscopy(3, Size(2400, 1800), shape=None)[0]
    mask = cv2.circle(np.zeros(image.shape[:2], np.uint8), (1700, 500), 45, 1, -1) > 0
    image[mask] //= 2
    assert jaccard(prompt(image, points=[(1710, 490)]).mask, mask) > 0.85


def test_clicks_mend_a_wrong_box(prompt, jaccard):
    box, points, labels = BOX._replace(width=BOX.width * 0.6), [], []
    first = mask = prompt(PHOTO, box).mask
    for _ in range(3):
        point, label = next_click(mask, MASK)
        points, labels = [*points, point], [*labels, label]
        mask = prompt(PHOTO, box, points=points, point_labels=labels).mask
    assert jaccard(first, MASK) < 0.8 < jaccard(mask, MASK)


@pytest.mark.parametrize(
    "start", [{}, {"box": BOX}, {"box": [BOX, (0, 0, 90, 70)]}, {"mask": MASK}]
)
@pytest.mark.parametrize("seed", range(6))
def test_every_point_ends_on_its_own_side(prompt, start, seed):
    random = np.random.default_rng(seed)
    points = random.integers(0, (899, 600), (5, 2)).tolist()
    # Neighbours with opposite labels, and the image's corners.
    points += [CENTRE, (CENTRE[0] + 1, CENTRE[1]), (0, 0), (899, 599)]
    labels = [*random.integers(0, 2, 5), seed % 2, 1 - seed % 2, *random.integers(0, 2, 2)]
    mask = prompt(PHOTO, points=points, point_labels=labels, **start).mask
    assert [mask[y, x] for x, y in points] == labels


@pytest.mark.parametrize("start", [{}, {"box": BOX}])
def test_a_read_only_image_runs_each_click_once_for_the_same_masks(start):
    prompt, runs = Segmenter("prompt"), []
    network = prompt._pipeline.graphs["network"]
    prompt._pipeline.graphs["network"] = lambda **inputs: runs.append(1) or network(**inputs)
    kept = Image.from_array(PHOTO.copy())
    kept.values.setflags(write=False)
    points = [CENTRE, (CENTRE[0] + 20, CENTRE[1]), (CENTRE[0], CENTRE[1] + 20)]
    for count in (1, 2, 3, 2):
        expected = prompt(PHOTO, points=points[:count], **start).mask
        runs.clear()
        assert np.array_equal(prompt(kept, points=points[:count], **start).mask, expected)
        assert count < 3 or len(runs) == 1
    assert not runs


def test_an_image_whose_pixels_change_is_read_again(prompt):
    image = Image.from_array(PHOTO.copy())
    prompt(image, BOX)
    image.values[:] = PHOTO[::-1]
    assert np.array_equal(prompt(image, BOX).mask, prompt(PHOTO[::-1], BOX).mask)


def test_an_earlier_result_is_corrected_as_its_mask_is(prompt):
    earlier = prompt(TWO, [BOX, BOX.moved(900, 0)])
    given = {"points": [CENTRE], "point_labels": [0]}
    corrected = prompt(TWO, mask=earlier, **given).mask
    assert np.array_equal(corrected, prompt(TWO, mask=earlier.mask, **given).mask)
    assert corrected[CENTRE[1], CENTRE[0] + 900]
    assert not corrected[CENTRE[::-1]]


def test_a_point_changes_a_given_mask_only_around_itself(prompt, jaccard):
    drawn, half = MASK.copy(), np.s_[:, : CENTRE[0]]
    drawn[:, CENTRE[0] + int(BOX.width) // 4 :] = False
    drawn[CENTRE[1] : CENTRE[1] + 3, 5 : CENTRE[0]] = (
        True  # a brush stroke that no model would draw
    )
    assert np.array_equal(prompt(PHOTO, mask=drawn).mask, drawn)
    corrected = prompt(PHOTO, mask=drawn, points=[next_click(drawn, MASK)[0]]).mask
    assert corrected[drawn].all()
    assert jaccard(corrected[half], drawn[half]) > 0.95
    assert jaccard(corrected, MASK) > jaccard(drawn, MASK) + 0.05


def test_negative_points_alone_outline_nothing(prompt):
    assert prompt(PHOTO, points=[CENTRE], point_labels=[0]).lesions == []


def test_fast_passes_its_prompts_on_and_fast_weak_does_not(prompt, fast):
    given = {"box": BOX, "points": [CENTRE]}
    assert np.array_equal(fast(PHOTO, **given).mask, prompt(PHOTO, **given).mask)
    with pytest.raises(UsageError, match="takes boxes only"):
        Segmenter("fast-weak")(PHOTO, **given)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, UsageError, "needs a box or a point"),
        ({"points": [(900, 5)]}, ImageError, "outside"),
        ({"points": [(np.nan, 5)]}, ImageError, "outside"),
        ({"points": [(0.5, 0.4)]}, UsageError, "fractions"),
        ({"points": [(1, 2, 3)]}, UsageError, "pairs"),
        ({"points": [(5, 5)], "point_labels": [1, 0]}, UsageError, "for each point"),
        ({"points": [(5, 5)], "point_labels": [-1]}, UsageError, "for each point"),
        ({"points": [(5, 5)] * 201}, UsageError, "at most 200"),
        ({"mask": MASK.T}, ImageError, "shape"),
        ({"mask": MASK, "box": BOX}, UsageError, "not both"),
    ],
)
def test_bad_prompts_are_named(prompt, arguments, error, message):
    with pytest.raises(error, match=message):
        prompt(PHOTO, **arguments)


def test_the_command_takes_points(tmp_path, save, invoke, rows, prompt):
    photo, out = save(tmp_path / "a.png", PHOTO), tmp_path / "out"
    points = [CENTRE, (CENTRE[0] + 60, CENTRE[1])]
    options = "--point", "{},{}".format(*points[0]), "--point", "{},{},0".format(*points[1])
    assert invoke(segment.app, photo, "--out", out, *options).exit_code == 0
    expected = prompt(PHOTO, points=points, point_labels=[1, 0]).mask
    assert np.array_equal(read_mask(out / "a_segmentation.png"), expected)
    assert rows(out)[0]["correction"]
    for wrong in (("--point", "5"), ("--point", "5,5,2"), ("--model", "prompt")):
        assert invoke(segment.app, photo, "--out", out, *wrong).exit_code == 2
