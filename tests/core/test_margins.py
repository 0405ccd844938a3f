import cv2
import numpy as np
import pytest

from lesion_core.inference.views import Viewer
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Box, Size
from lesion_core.types.image import RgbImage, resize

PHOTO = dermoscopy(0, Size(600, 450))[0]
INPUT = Size(192, 192)


def seen(pixels):
    return Viewer(RgbImage.from_array(pixels), INPUT).without_margins().covers


def on_page(colour, place, size=(1000, 900), photo=PHOTO):
    page = np.full((size[1], size[0], 3), colour, np.uint8)
    page[Box(*place, 600, 450).slices] = photo
    return page


@pytest.mark.parametrize("colour", [255, 0, 128, (24, 28, 44), (0, 90, 200)])
@pytest.mark.parametrize("place", [(200, 200), (0, 0), (400, 30)])
def test_margins_of_any_flat_colour_are_trimmed(colour, place):
    assert seen(on_page(colour, place)) == pytest.approx((*place, 600, 450), abs=16)


def test_a_compressed_screenshot_with_a_bar_and_a_caption():
    page = on_page(255, (30, 400), (660, 1400))
    page[:60] = 30, 32, 40
    cv2.putText(page, "Left arm, 3 May", (40, 950), 0, 1, (0, 0, 0), 2)
    page = cv2.imdecode(cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1)
    assert seen(page) == pytest.approx((30, 400, 600, 450), abs=20)


def test_a_viewers_bars_inside_a_pages_margins():
    page = np.full((1100, 1200, 3), 255, np.uint8)
    page[100:1000, 100:1100] = on_page(0, (200, 200))
    assert seen(page) == pytest.approx((300, 300, 600, 450), abs=20)


def test_a_round_field_of_view_in_noisy_black():
    field = cv2.circle(np.zeros(PHOTO.shape, np.uint8), (300, 225), 220, (1, 1, 1), -1)
    page = on_page(0, (200, 200), photo=PHOTO * field)
    page = np.maximum(page, np.random.default_rng(0).integers(0, 12, page.shape, np.uint8))
    assert seen(page) == pytest.approx((280, 205, 440, 440), abs=16)


@pytest.mark.parametrize(
    "pixels",
    [
        PHOTO,
        cv2.convertScaleAbs(PHOTO, alpha=1.9),
        on_page((225, 180, 160), (200, 200), photo=(70, 40, 30)),
        np.full((50, 80, 3), 255, np.uint8),
        np.zeros((1, 1, 3), np.uint8),
    ],
    ids=["photo", "overexposed", "drawn on skin", "white", "one pixel"],
)
def test_what_is_no_margin_stays(pixels):
    assert seen(pixels) == Size.of(pixels.shape).frame


def test_a_small_window_of_a_reduced_image_is_decoded_again():
    asked, size = [], Size.of(PHOTO.shape)

    def sharper(at_least):
        asked.append(at_least)
        return RgbImage.from_array(PHOTO)

    viewer = Viewer(RgbImage(resize(PHOTO, Size(300, 225)), size), INPUT, sharper)
    viewer.of(size.frame)
    assert not asked
    for window in (Box(100, 100, 192, 192), Box(0, 0, 20, 20)):
        assert np.array_equal(viewer.of(window).pixels, resize(PHOTO[window.slices], INPUT))
    assert asked == [(600, 450)]
