import numpy as np
import pytest
from PIL import ExifTags, Image

from lesion_core.errors import ImageError
from lesion_core.io import images
from lesion_core.io.images import decode, read_rgb
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Size
from lesion_core.types.image import RgbImage, Window, resize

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
