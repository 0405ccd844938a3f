"""What a Python program gives a segmenter, and what it gets back."""

import io
import json
import pickle
import subprocess
import sys
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_core.synthetic import dermoscopy
from lesion_edge import (
    ImageError,
    Segmenter,
    UsageError,
    copy_model,
    decode,
    example_images,
    read_mask,
    segment_files,
)
from lesion_edge.commands.segment import app

PHOTO = dermoscopy(0)[0]
PAIR = np.hstack([PHOTO, dermoscopy(1)[0]])
BOX = (40, 30, 170, 130)


def segment(model, image, **options):
    return model(image, BOX if model.spec.needs_prompt else None, **options)


def test_every_form_of_a_file_gives_its_mask(fast, tmp_path, save):
    (exif := Image.Exif())[0x0112] = 6
    path = save(tmp_path / "a.png", np.rot90(PHOTO), exif=exif)
    with path.open("rb") as file, Image.open(path) as opened:
        written = io.BytesIO()
        written.write(file.read())
        for form in (path.read_bytes(), bytearray(path.read_bytes()), file, written, opened):
            assert np.array_equal(fast(form).mask, fast(PHOTO).mask)
        assert opened.size == PHOTO.shape[:2]
    large = example_images()[0]
    assert np.array_equal(fast(large.read_bytes()).mask, fast(large).mask)


def test_deep_files_are_read_from_memory_too(tmp_path, save_dicom):
    deep = PHOTO.astype(np.uint16) * 16
    paths = [save_dicom(tmp_path / "a.dcm", deep[..., 0], PixelSpacing=[0.2, 0.2])]
    for name in ("a.png", "a.tif"):
        cv2.imwrite(str(tmp_path / name), deep)
        paths.append(tmp_path / name)
    for path in paths:
        ours, expected = decode(path.read_bytes()), decode(path)
        assert (np.array_equal(ours.values, expected.values), ours.scale) == (True, expected.scale)


def test_bgr_arrays_when_told(fast):
    assert np.array_equal(fast(PHOTO[..., ::-1], bgr=True).mask, fast(PHOTO).mask)
    assert np.array_equal(fast(Image.fromarray(PHOTO), bgr=True).mask, fast(PHOTO).mask)


def test_tensors(fast):
    torch = pytest.importorskip("torch")
    planes = torch.from_numpy(PHOTO).permute(2, 0, 1)
    for tensor in (planes, torch.from_numpy(PHOTO), (planes / 255)[None].requires_grad_()):
        assert np.array_equal(fast(tensor).mask, fast(PHOTO).mask)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("https://example.invalid/a.jpg?token=1", "is a URL"),
        ("data:image/png;base64,AAAA", "is a URL"),
        (b"text", "not a JPEG"),
        (io.StringIO("text"), "binary mode"),
        ([PHOTO], "use the segmenter's map"),
    ],
)
def test_what_is_no_image_is_named(fast, image, message):
    with pytest.raises(ImageError, match=message):
        fast(image)


def test_a_list_is_run_in_order(fast):
    images = [PHOTO, PAIR, example_images()[0]]
    areas = [result.area_mm2 for result in fast.map(images, mm_per_px=2)]
    assert areas == [4 * fast(image).mask.sum() for image in images]
    with pytest.raises(ImageError, match=r"missing\.jpg"):
        list(fast.map([PHOTO, "missing.jpg"]))


def test_probabilities_agree_with_the_mask_at_any_threshold(bundled, jaccard):
    low, usual, high = (segment(bundled, PHOTO, threshold=t) for t in (0.1, 0.5, 0.9))
    assert low.area_px > usual.area_px > high.area_px > 0
    assert (usual.probabilities.dtype, usual.probabilities.min() >= 0) == (np.float32, True)
    for result, threshold in ((low, 0.1), (usual, 0.5), (high, 0.9)):
        assert np.array_equal(result.probabilities > threshold, result.mask)
        assert jaccard(usual.probabilities > threshold, result.mask) > 0.95


def test_the_command_takes_a_threshold_and_resumes_by_it(fast, tmp_path, save, invoke):
    photo, out = save(tmp_path / "a.png", PHOTO), tmp_path / "out"
    for threshold in (0.5, 0.8):
        invoke(app, photo, "--out", out, "--resume", "--threshold", threshold)
        expected = fast(PHOTO, threshold=threshold).mask
        assert np.array_equal(read_mask(out / "a_segmentation.png"), expected)
    assert invoke(app, photo, "--out", out, "--threshold", 50).exit_code == 2


def test_each_lesion_has_its_mask_and_polygon(fast, jaccard):
    result = fast(PAIR)
    first, second = result.lesions
    assert np.array_equal(first.mask ^ second.mask, result.mask)
    for lesion in result.lesions:
        corners = np.floor(lesion.polygon).astype(np.int32)
        filled = cv2.fillPoly(np.zeros(PAIR.shape[:2], np.uint8), [corners], 1)
        assert jaccard(filled > 0, lesion.mask) > 0.97
        assert json.loads(json.dumps(asdict(lesion)))["area_px"] == lesion.mask.sum()


def test_tables_hold_numbers(fast, tmp_path, save):
    pandas = pytest.importorskip("pandas")
    plain = dermoscopy(0, shape=None)[0]
    areas = [pandas.DataFrame(fast(image).table()).area_px.sum() for image in (PAIR, plain)]
    assert areas == [fast(PAIR).mask.sum(), 0]
    paths = [save(tmp_path / f"{n}.png", image) for n, image in enumerate((PAIR, PAIR, plain))]
    rows = pandas.DataFrame(segment_files(fast, [*paths, tmp_path / "none.png"], tmp_path / "out"))
    assert (rows.area_px.sum(), rows.area_mm2.isna().all()) == (2 * areas[0], True)


def test_overlapping_boxes_count_a_pixel_once(tmp_path, save, invoke, rows):
    boxes = ("--box", "40,30,170,130", "--box", "45,30,170,130")
    invoke(app, save(tmp_path / "a.png", PHOTO), *boxes, "--mm-per-px", 2, "--out", tmp_path / "o")
    (row,), area = rows(tmp_path / "o"), read_mask(tmp_path / "o/a_segmentation.png").sum()
    assert (row["lesions"], int(row["area_px"]), float(row["area_mm2"])) == ("2", area, 4 * area)


def test_a_result_shows_itself_even_when_its_array_has_been_reused(fast):
    result = fast(buffer := PHOTO.copy())
    buffer[:] = 0
    shown = np.asarray(Image.open(io.BytesIO(result._repr_png_())))
    assert 0 < (shown != PHOTO).any(2).mean() < 0.1


def test_results_and_segmenters_are_pickled(bundled):
    result = segment(bundled, PHOTO)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.lesions, copy.stages.keys()) == (result.lesions, result.stages.keys())
    assert np.array_equal(copy.probabilities, result.probabilities)
    assert np.array_equal(segment(pickle.loads(pickle.dumps(bundled)), PHOTO).mask, result.mask)


def test_a_pickle_keeps_its_settings_and_takes_no_other_weights(fast, tmp_path):
    copy_model(fast.folder, tmp_path)
    pickled = pickle.dumps(Segmenter(tmp_path, threshold=0.7))
    assert pickle.loads(pickled).threshold == 0.7
    copy_model(Segmenter("fast-weak").folder, tmp_path)
    with pytest.raises(UsageError, match="have changed"):
        pickle.loads(pickled)


FORKING = """
import multiprocessing, cv2, numpy
from lesion_edge import Segmenter, example_images

photo, segment = example_images()[0], Segmenter("fast", threads=4)
cv2.setNumThreads(4)
cv2.GaussianBlur(numpy.zeros((2000, 2000), numpy.uint8), (9, 9), 0)  # starts its threads

def areas():
    return [next(segment.map([photo])).area_px, segment(photo, (200, 150, 400, 300)).area_px]

def work(_):
    global segment
    inherited = areas()
    segment = Segmenter("fast")
    return inherited == areas() == expected

expected = areas()
cv2.GaussianBlur(numpy.zeros((2000, 2000), numpy.uint8), (9, 9), 0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0]).get(100) == [True]
assert areas() == expected
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_nothing_hangs_after_a_fork():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=300)
