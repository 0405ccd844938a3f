import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from lesion_core.errors import ImageError
from lesion_core.io import images
from lesion_core.io.images import decode, decode_frames, read_header, read_rgb
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, resize
from lesion_core.types.intensity import Window

PHOTO, _ = dermoscopy(0, Size(320, 192), "crescent")
GREY = PHOTO[..., 1]
# How a camera stores an upright scene, for each EXIF orientation.
STORED = {
    1: PHOTO,
    2: PHOTO[:, ::-1],
    3: PHOTO[::-1, ::-1],
    4: PHOTO[::-1],
    5: PHOTO.swapaxes(0, 1),
    6: np.rot90(PHOTO),
    7: PHOTO[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(PHOTO, -1),
}


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, save, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = save(tmp_path / f"a.{suffix}", STORED[orientation], exif=exif)
    small = Size(80, 48)
    for picture in (read_rgb(path), read_rgb(path, at_least=small)):
        assert picture.size == (320, 192)
        assert picture.pixels.shape[1] >= small.width
        assert difference(resize(picture.pixels, small), resize(PHOTO, small)) < 2.5


def test_a_jpeg_is_reduced_but_keeps_its_size(tmp_path, save):
    picture = read_rgb(save(tmp_path / "a.jpg", PHOTO), at_least=Size(70, 40))
    assert (picture.pixels.shape, picture.size) == ((48, 80, 3), (320, 192))


@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("P", "png"), ("CMYK", "jpg")])
def test_colour_modes_give_the_same_colours(tmp_path, save, mode, suffix):
    converted = Image.fromarray(PHOTO).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert difference(read_rgb(save(tmp_path / f"a.{suffix}", converted)).pixels, PHOTO) < 3


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [
        (np.uint16, 65535, "png"),
        (np.uint16, 65280, "png"),
        (np.uint16, 4095, "tif"),
        (np.int32, 255, "tif"),
        (np.float32, 1, "tif"),
    ],
)
def test_a_deep_image_equals_its_8_bit_copy(tmp_path, save, dtype, white, suffix):
    deep = (GREY * (white / 255) + (0.5 if white > 1 else 0)).astype(dtype)
    assert np.array_equal(
        read_rgb(save(tmp_path / f"a.{suffix}", deep)).pixels, np.dstack([GREY] * 3)
    )


@pytest.mark.parametrize(
    ("dtype", "white", "outlier"),
    [
        ("f4", 1, 1.01),
        ("f4", 1, -0.01),
        ("f4", 1, 1e6),
        ("f8", 1, np.inf),
        ("f4", 1, np.nan),
        ("f4", 255, 256),
        ("f4", 255, -9999),
        ("u2", 255, 256),
        ("i2", 255, -1),
        ("u2", 4095, 65535),
    ],
)
@pytest.mark.parametrize("pixels", [GREY, PHOTO], ids=["grey", "colour"])
def test_one_pixel_out_of_range_changes_no_other(pixels, dtype, white, outlier):
    values = (pixels * (white / 255)).astype(dtype)
    expected = decode(values.copy()).rgb().pixels
    values[0, 0] = outlier
    assert np.array_equal(decode(values).rgb().pixels[1:], expected[1:])
    assert difference(expected, np.atleast_3d(pixels)) < 1


@pytest.mark.parametrize("white", [1, 255])
def test_floats_that_overshoot_in_many_pixels_keep_their_range(white):
    values = GREY * (white / 255)
    values[:10], values[-10:] = 1.06 * white, -0.04 * white
    assert np.array_equal(decode(values).rgb().pixels[10:-10, :, 0], GREY[10:-10])


@pytest.mark.parametrize(("low", "high"), [(0, 3), (0, 0.003), (-2, 3), (-1000, 400)])
def test_floats_in_no_usual_range_span_their_own_even_with_an_outlier(low, high):
    values = np.linspace(low, high, 256) * np.ones((64, 1))
    values[0, 9] = 1000 * high
    assert difference(decode(values).rgb().pixels[1:, :, 0], np.arange(256)) < 0.1


@pytest.mark.parametrize(("dtype", "white"), [("f4", 1), ("f4", 255), ("f8", 1), ("u2", 4095)])
@pytest.mark.parametrize("pixels", [GREY, PHOTO], ids=["grey", "colour"])
def test_every_page_of_a_deep_tiff_equals_its_8_bit_copy(tmp_path, pixels, dtype, white):
    bgr = np.atleast_3d(pixels)[..., ::-1] * (white / 255) + (dtype == "u2") / 2
    pages = [page.astype(dtype) for page in (bgr, bgr[:100])]
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), pages, [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    before = path.read_bytes()
    first, second, third = decode_frames(path, [1, 2, 3])
    assert (read_header(path).size, read_header(path).frames) == ((320, 192), 2)
    assert difference(first.rgb().pixels, np.atleast_3d(pixels)) == 0
    assert difference(second.rgb().pixels, np.atleast_3d(pixels[:100])) == 0
    assert ("no frame 3" in str(third), path.read_bytes()) == (True, before)


CLEAR = np.indices(GREY.shape)[1] < 100
ALPHA = np.where(CLEAR, 0, 255).astype(np.uint8)
ALPHA[:, 100:110] = 51
RGBA = np.dstack([PHOTO, ALPHA])
ON_BLACK = PHOTO * (ALPHA[..., None] / 255)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_transparent_pixels_are_black_in_files(tmp_path, save, suffix):
    path = save(tmp_path / f"a.{suffix}", RGBA, lossless=True, exact=True)
    assert np.abs(read_rgb(path).pixels - ON_BLACK).max() <= 1


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f4", 255)])
def test_transparent_pixels_are_black_at_any_bit_depth(tmp_path, dtype, white):
    values = (RGBA * (white / 255)).astype(dtype)
    paths = [tmp_path / f"a.{suffix}" for suffix in ("tif", "png")[: 1 + (dtype == "u2")]]
    for path in paths:
        cv2.imwrite(str(path), values[..., [2, 1, 0, 3]])
    for source in (values, *paths):
        assert np.abs(decode(source).rgb().pixels - ON_BLACK).max() <= 1


@pytest.mark.parametrize(
    ("pixels", "mode", "clear", "suffix"),
    [
        (PHOTO, "RGB", (255, 255, 255), "png"),
        (GREY, "L", 255, "png"),
        (GREY, "P", 255, "png"),
        (GREY, "P", 255, "gif"),
        (GREY.astype(np.uint16) * 257, "I;16", 65535, "png"),
    ],
)
def test_a_transparent_colour_is_black(tmp_path, save, pixels, mode, clear, suffix):
    pixels = pixels.copy()
    pixels[CLEAR] = clear
    path = save(tmp_path / f"a.{suffix}", Image.fromarray(pixels).convert(mode), transparency=clear)
    expected = np.atleast_3d(PHOTO if mode == "RGB" else GREY) * ~CLEAR[..., None]
    assert difference(read_rgb(path).pixels, expected) == 0


def test_a_models_window_maps_signed_values_and_refuses_8_bits(tmp_path, save):
    path = save(tmp_path / "a.tif", np.array([[-3000, -1000, 0, 1000]], np.int32))
    assert read_rgb(path, window=Window(-1000, 1000)).pixels[0, :, 0].tolist() == [
        0,
        0,
        128,
        255,
    ]
    with pytest.raises(ImageError, match=r"a\.png: it has 8 bits"):
        read_rgb(save(tmp_path / "a.png", GREY), window=Window(-1000, 1000))


def test_a_stack_of_pages_is_refused_instead_of_cut_to_one(tmp_path, save):
    path = save(
        tmp_path / "a.tif", PHOTO, save_all=True, append_images=[Image.fromarray(PHOTO[::-1])]
    )
    with pytest.raises(ImageError, match="2 pages"):
        read_rgb(path)
    assert np.array_equal(decode(path, frame=2).values, PHOTO[::-1])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_a_cut_off_file_is_named(tmp_path, save, suffix, kept):
    path = save(tmp_path / f"broken.{suffix}", PHOTO)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ImageError, match="broken"):
        read_rgb(path, at_least=Size(40, 24))


def test_an_image_past_the_limit_is_refused(tmp_path, save, monkeypatch):
    monkeypatch.setattr(images, "MAX_MEGAPIXELS", 0.05)
    with pytest.raises(ImageError, match="limit"):
        read_rgb(save(tmp_path / "a.png", PHOTO))


@pytest.mark.parametrize("array", [PHOTO > 0, PHOTO.transpose(2, 0, 1), PHOTO[:0], PHOTO[None]])
def test_ambiguous_arrays_are_refused(array):
    with pytest.raises(ImageError):
        RgbImage.from_array(array)


@pytest.mark.parametrize("shape", [(1500, 2100), (400, 700), (100, 900)])
def test_shrinking_averages_fine_stripes(shape):
    stripes = np.zeros((*shape, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(resize(stripes, Size(128, 128)).astype(int) - 100).max() < 30


@pytest.mark.parametrize("seed", range(20))
def test_resizing_keeps_things_in_their_place(seed):
    random = np.random.default_rng(seed)
    (height, width), size = (
        random.integers(100, 2500, 2),
        Size(*random.integers(64, 400, 2).tolist()),
    )
    ramps = np.dstack([*np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)]) / (
        width,
        height,
    )
    expected = np.dstack([*np.meshgrid(*(np.arange(side) + 0.5 for side in size))])
    error = resize(ramps.astype(np.float32), size) * size - expected
    assert np.abs(error[3:-3, 3:-3]).max() < 0.5  # of a pixel


@pytest.mark.parametrize("size", [(1920, 1080), (1080, 1920), (4000, 3000), (3000, 400)])
def test_a_large_image_shrinks_as_by_area_and_without_aliasing(size):
    smooth = cv2.resize(dermoscopy(0)[0], size)
    exact = cv2.resize(smooth, (192, 192), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(resize(smooth, Size(192, 192)), exact).mean() < 0.6
    smooth[:, ::2], smooth[:, 1::2] = 0, 255
    assert resize(smooth, Size(192, 192)).std() < 4
