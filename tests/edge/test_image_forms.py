"""The same image in any form gives the same mask."""

import cv2
import numpy as np
import pytest
from PIL import Image

from lesion_core.metrics import Counts
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Box, Size
from lesion_edge import ImageError, decode

PHOTO, _ = dermoscopy(7, Size(640, 480))
GREY = PHOTO[..., 1]
IMAGE = Image.fromarray(PHOTO)
LOSSLESS = {
    "png": (IMAGE, {"format": "PNG"}),
    "alpha": (IMAGE.convert("RGBA"), {"format": "PNG"}),
    "tiff": (IMAGE, {"format": "TIFF", "compression": "tiff_lzw"}),
    "bmp": (IMAGE, {"format": "BMP"}),
    "webp": (IMAGE, {"format": "WEBP", "lossless": True}),
}
LOSSY = {
    "progressive": (IMAGE, {"format": "JPEG", "progressive": True, "quality": 90}),
    "cmyk": (IMAGE.convert("CMYK"), {"format": "JPEG", "quality": 90}),
    "palette": (IMAGE.quantize(), {"format": "PNG"}),
    "webp": (IMAGE, {"format": "WEBP", "quality": 90}),
}


def dice(first, second):
    return Counts.of(first.mask, second.mask).ratios()["dice"]


@pytest.mark.parametrize("form", LOSSLESS)
def test_lossless_forms_under_a_wrong_extension(fast, tmp_path, save, form):
    image, options = LOSSLESS[form]
    assert dice(fast(save(tmp_path / "родинка.JPG", image, **options)), fast(PHOTO)) == 1


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_forms(bundled, tmp_path, save, form):
    image, options = LOSSY[form]
    assert dice(bundled(save(tmp_path / "a.png", image, **options)), bundled(PHOTO)) > 0.98


def test_heic_is_upright(fast, tmp_path):
    heif = pytest.importorskip("pillow_heif")
    sideways = Image.fromarray(np.rot90(PHOTO))
    sideways.info["exif"] = (exif := Image.Exif(), exif.update({274: 6}))[0].tobytes()
    heif.register_heif_opener()
    sideways.save(tmp_path / "a.heic", quality=90)
    assert dice(fast((tmp_path / "a.heic").rename(tmp_path / "a.jpg")), fast(PHOTO)) > 0.98


def test_colour_dicom(fast, tmp_path, save_dicom):
    assert dice(fast(save_dicom(tmp_path / "a.dcm", PHOTO)), fast(PHOTO)) == 1
    ybr = save_dicom(tmp_path / "b.dcm", np.asarray(IMAGE.convert("YCbCr")), "YBR_FULL")
    assert dice(fast(ybr), fast(PHOTO)) > 0.98


WIDE = GREY.astype(np.uint16)


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (GREY, {}),
        (~GREY, {"photometric": "MONOCHROME1"}),
        (WIDE * 257, {}),
        (WIDE * 4 + 2, {"bits": 10}),
        (4095 - (WIDE * 16 + 8), {"bits": 12, "photometric": "MONOCHROME1"}),
        (
            WIDE.astype(np.int16) + 1000,
            {"RescaleSlope": 2, "RescaleIntercept": -2100, "WindowCenter": 156, "WindowWidth": 512},
        ),
    ],
    ids=["8", "8 inverted", "16", "10", "12 inverted", "rescaled"],
)
def test_grey_dicom(tmp_path, save_dicom, pixels, tags):
    shown = decode(save_dicom(tmp_path / "a.dcm", pixels, **tags)).rgb().pixels
    assert np.array_equal(shown[..., 0], GREY)


@pytest.mark.parametrize(
    ("spacing", "scale"), [([0.1, 0.1], 0.1), ([0.1, 0.2], None), ([0, 0], None)]
)
def test_only_square_pixels_give_one_number_as_their_scale(
    fast, tmp_path, save_dicom, spacing, scale
):
    path = save_dicom(tmp_path / "a.dcm", PHOTO, PixelSpacing=spacing)
    assert (fast(path).mm_per_px, fast(path, mm_per_px=3).mm_per_px) == (scale, 3)


def test_a_cut_off_dicom_is_named(fast, tmp_path, save_dicom):
    path = save_dicom(tmp_path / "cut.dcm", PHOTO)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ImageError, match=r"cut\.dcm"):
        fast(path)


def test_a_header_past_the_limit_is_refused_before_decoding(fast, tmp_path, save_dicom):
    with pytest.raises(ImageError, match="limit of 250 megapixels"):
        fast(save_dicom(tmp_path / "a.dcm", GREY, Rows=20_000, Columns=20_000))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("factor", [16, 257])
def test_deep_colour_gives_the_pixels_of_its_8_bit_copy(tmp_path, suffix, factor):
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), PHOTO[..., ::-1].astype(np.uint16) * factor)
    assert np.array_equal(decode(path).rgb().pixels, PHOTO)


def test_a_closer_view_is_square_to_the_eye(tmp_path, save_dicom):
    image = decode(save_dicom(tmp_path / "a.dcm", PHOTO, PixelSpacing=[0.04, 0.02])).rgb()
    assert image.undistorted_size == (640, 960)
    assert image.square_around(Box(100, 100, 40, 10), 2) == (80, 85, 80, 40)
