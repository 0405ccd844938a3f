import numpy as np
import pytest

from lesion_core.io.images import decode, decode_frames
from lesion_core.synthetic import dermoscopy
from lesion_core.types.geometry import Box, Size
from lesion_core.types.intensity import Window

pydicom = pytest.importorskip("pydicom")
GREY = dermoscopy(7)[0][..., 1]
WIDE = GREY.astype(np.uint16)


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def table(entries, first, bits, words="<u2"):
    lut = pydicom.Dataset()
    lut.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    lut.add_new(
        "LUTData", *(("OW", entries.astype(words).tobytes()) if words else ("US", entries.tolist()))
    )
    return [lut]


def region(left, top, right, bottom, x=0.01, y=0.01, units=(3, 3)):
    return item(
        RegionLocationMinX0=left,
        RegionLocationMinY0=top,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
        PhysicalUnitsXDirection=units[0],
        PhysicalUnitsYDirection=units[1],
        PhysicalDeltaX=x,
        PhysicalDeltaY=y,
    )


@pytest.fixture
def image(tmp_path, save_dicom):
    return lambda pixels=GREY, **tags: decode(save_dicom(tmp_path / "a.dcm", pixels, **tags))


def error(image, expected):
    return np.abs(image.rgb().pixels[..., 0].astype(float) - expected).max()


@pytest.mark.parametrize("photometric", ["MONOCHROME2", "MONOCHROME1"])
@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("pixels", [GREY // 8, WIDE // 8], ids=["8", "16"])
def test_a_window_is_shown_as_pydicom_computes_it(image, pixels, function, photometric):
    tags = {"WindowCenter": [14, 200], "WindowWidth": [12, 9], "VOILUTFunction": function}
    decoded = image(pixels, photometric=photometric, **tags)
    expected = pydicom.pixels.apply_voi_lut(pixels, pydicom.dcmread(decoded.path))
    expected *= 255 / np.iinfo(pixels.dtype).max
    assert np.ptp(expected) > 150
    assert error(decoded, 255 - expected if photometric == "MONOCHROME1" else expected) < 0.51


GAMMA = np.sqrt(np.arange(1024) / 1023)


@pytest.mark.parametrize(
    "lut",
    [
        (GAMMA * 65535, 100, 16),
        (GAMMA * 4095, 100, 12, None),
        (GAMMA * 4095, 100, 16),
        (GAMMA * 255, 100, 8),
        (GAMMA * 255, 100, 8, "u1"),
    ],
    ids=["16", "as numbers", "12 declared as 16", "8", "8 packed"],
)
def test_a_voi_lut_comes_before_a_window(image, lut):
    entries, *rest = lut
    voi = table(entries.astype(int), *rest)
    decoded = image(WIDE * 4 + 100, VOILUTSequence=voi, WindowCenter=5, WindowWidth=5)
    assert error(decoded, GAMMA[WIDE * 4] * 255) < 1.5


def test_an_enhanced_files_frames_have_their_own_windows(tmp_path, save_dicom):
    windows = [item(WindowCenter=128 + shift, WindowWidth=256) for shift in (0, 1000)]
    groups = [item(FrameVOILUTSequence=[window]) for window in windows]
    path = save_dicom(
        tmp_path / "a.dcm", np.stack([WIDE, WIDE + 1000]), PerFrameFunctionalGroupsSequence=groups
    )
    assert [error(frame, GREY) for frame in decode_frames(path, [1, 2])] == [0, 0]


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (GREY, {"RescaleSlope": None, "RescaleIntercept": None}),
        (WIDE * 257, {"RescaleSlope": "", "RescaleIntercept": 0}),
        (WIDE * 257, {"RescaleSlope": 0, "RescaleIntercept": 0}),
        (WIDE + 900, {"RescaleIntercept": -900, "WindowCenter": 128, "WindowWidth": 256}),
        (GREY, {"WindowCenter": None, "WindowWidth": None}),
        (GREY, {"WindowCenter": 0, "WindowWidth": 0}),
        (~GREY, {"PresentationLUTShape": "INVERSE"}),
        (~GREY, {"PresentationLUTShape": "INVERSE", "photometric": "MONOCHROME1"}),
        (4095 - WIDE * 16 - 8, {"photometric": "MONOCHROME1"}),
        (~GREY, {"ModalityLUTSequence": table(np.arange(256)[::-1] * 257, 0, 16)}),
    ],
)
def test_empty_and_unusual_tags_give_the_same_image(image, pixels, tags):
    assert error(image(pixels, **tags), GREY) == 0


@pytest.mark.parametrize("keyword", ["FloatPixelData", "DoubleFloatPixelData"])
@pytest.mark.parametrize(
    ("white", "tags"),
    [
        (1, {}),
        (1, {"WindowCenter": 0.5, "WindowWidth": 1}),
        (0.004, {"WindowCenter": 0.002, "WindowWidth": 0.004, "VOILUTFunction": "LINEAR_EXACT"}),
    ],
)
def test_float_pixels(tmp_path, save_dicom, keyword, white, tags):
    file = pydicom.dcmread(path := save_dicom(tmp_path / "a.dcm", GREY, **tags))
    del file.PixelData, file.BitsStored, file.HighBit, file.PixelRepresentation
    file.BitsAllocated = 32 if keyword == "FloatPixelData" else 64
    setattr(file, keyword, (GREY * (white / 255)).astype(f"<f{file.BitsAllocated // 8}").tobytes())
    file.save_as(path)
    assert error(decode(path), GREY) == 0


def test_a_models_window_sees_the_values_and_not_their_display(image):
    decoded = image(
        WIDE + 1000, RescaleIntercept=-1000, RescaleSlope=1, WindowCenter=9, WindowWidth=4
    )
    assert np.array_equal(decoded.rgb(Window(0, 256)).pixels[..., 0], GREY)


@pytest.mark.parametrize(
    ("tags", "spacing", "aspect", "source"),
    [
        ({"PixelSpacing": [0.04, 0.02]}, (0.02, 0.04), 0.5, "DICOM PixelSpacing"),
        ({"ImagerPixelSpacing": [0.1, 0.2]}, None, 2, "at the detector"),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.1, 0.1]}, None, 1, "detector"),
        (
            {"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.08, 0.08]},
            (0.08, 0.08),
            1,
            "DICOM",
        ),
        (
            {
                "ImagerPixelSpacing": [0.1, 0.1],
                "PixelSpacing": [0.1, 0.1],
                "PixelSpacingCalibrationType": "FIDUCIAL",
            },
            (0.1, 0.1),
            1,
            "DICOM PixelSpacing",
        ),
        ({"NominalScannedPixelSpacing": [0.1, 0.1]}, None, 1, "on film"),
        ({"PixelAspectRatio": [4, 3]}, None, 0.75, "no pixel spacing"),
        ({"PixelSpacing": [0, 0]}, None, 1, "no pixel spacing"),
        ({"PixelSpacing": None}, None, 1, "no pixel spacing"),
        (
            {"SequenceOfUltrasoundRegions": [region(0, 0, 255, 191, y=0.02)]},
            (0.1, 0.2),
            0.5,
            "ultra",
        ),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 511, 383)]}, None, 1, "resized"),
        (
            {"SequenceOfUltrasoundRegions": [region(0, 0, 99, 99, units=(4, 3))]},
            None,
            1,
            "no pixel",
        ),
    ],
)
def test_the_scale_says_where_it_came_from_or_why_there_is_none(
    image, tags, spacing, aspect, source
):
    scale = image(**tags).scale
    assert (scale.spacing, scale.pixel_aspect) == (spacing, aspect)
    assert source in scale.source


def test_each_ultrasound_region_has_its_own_scale_and_none_holds_outside(image):
    regions = [region(0, 50, 99, 191), region(100, 50, 255, 191, 0.03, 0.03)]
    scale = image(SequenceOfUltrasoundRegions=regions).scale
    boxes = [Box(9, 60, 40, 40), Box(200, 60, 56, 40), Box(9, 0, 40, 40), Box(80, 60, 40, 40)]
    assert [scale.at(box).mm_per_px for box in boxes] == [0.1, 0.3, None, None]
    assert (scale.mm_per_px, "outside" in scale.at(boxes[2]).source) == (None, True)


def test_a_deflated_stack_is_inflated_as_often_for_500_frames_as_for_one(
    tmp_path, save_dicom, monkeypatch
):
    stack = (np.arange(500)[:, None, None] * np.ones((8, 8))).astype(np.uint16)
    file = pydicom.dcmread(path := save_dicom(tmp_path / "a.dcm", stack))
    file.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    file.save_as(path)
    reads, read = [], pydicom.dcmread
    monkeypatch.setattr(pydicom, "dcmread", lambda *a, **k: reads.append(a) or read(*a, **k))
    frames = range(1, 501)
    for images in (decode_frames(path, frames), (decode(path, frame=n) for n in frames)):
        assert [image.values[0, 0] for image in images] == list(range(500))
    assert len(reads) == 4  # its tags and its pixels, for each of the two ways

    save_dicom(path, stack[:2, :4])
    assert decode(path, frame=1).size == Size(8, 4)
