import shutil
import signal
import time
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from lesion_core.synthetic import dermoscopy
from lesion_core.types.segmentation import Region, Segmentation
from lesion_edge import Box, Size, read_mask
from lesion_edge.commands.segment import app
from lesion_edge.runs.video import sources
from lesion_edge.runs.video.stabilising import Stabiliser, thumbnail

LESION, PLAIN = (dermoscopy(0, shape=shape)[0][..., ::-1].copy() for shape in ("round", None))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def film(name, frames):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 10, (256, 192))
    for frame in frames:
        writer.write(frame)
    writer.release()
    return Path(name)


def playable_frames(path):
    capture = cv2.VideoCapture(str(path))
    return sum(1 for _ in iter(capture.grab, False))


class StandInCamera:
    """Gives `count` frames, each filled with its own number unless `frame` is given."""

    def __init__(self, count, frame=None):
        self.sent, self.count, self.frame = 0, count, frame

    def read(self):
        time.sleep(0.002)
        self.sent += 1
        frame = np.full((8, 8, 3), self.sent) if self.frame is None else self.frame
        return self.sent <= self.count, frame

    def get(self, _):
        return 0

    def release(self):
        self.count = 0


def test_a_video_gives_an_overlay_and_a_row_for_each_frame(invoke, rows):
    assert invoke(app, film("a.avi", [LESION] * 9)).exit_code == 0
    result = invoke(app, film("a.avi", [LESION, PLAIN, LESION]))
    assert result.stdout == "a.avi: 3 frames, 2 with a lesion outlined -> segmented/a_overlay.mp4\n"
    assert [(row["frame"], row["seconds"], row["lesions"]) for row in rows()] == [
        ("1", "0.000", "1"),
        ("2", "0.100", "0"),
        ("3", "0.200", "1"),
    ]
    assert [row["frame"] for row in rows(name="lesions.csv")] == ["1", "3"]
    assert playable_frames("segmented/a_overlay.mp4") == 3
    _, drawn = cv2.VideoCapture("segmented/a_overlay.mp4").read()
    assert (drawn[..., 0].astype(int) - drawn[..., 2] > 40).sum() > 100  # the cyan outline


def test_the_overlay_is_h264_with_each_frame_at_its_sources_time(invoke):
    milliseconds = [0, 40, 80, 500, 520, 1500]
    with av.open("a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25)
        codec = stream.codec_context
        codec.width, codec.height, codec.time_base = 255, 191, Fraction(1, 1000)
        for time_ in milliseconds:
            frame = av.VideoFrame.from_ndarray(LESION[:191, :255].copy(), "bgr24")
            frame.pts, frame.time_base = time_, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    assert invoke(app, "a.mkv").exit_code == 0
    with av.open("segmented/a_overlay.mp4") as container:
        codec, frames = container.streams[0].codec_context, list(container.decode())
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            256,
            192,
        )
    assert [round(1000 * frame.time) for frame in frames] == milliseconds
    skin = (
        pixels[:20, :200].mean((0, 1)) for pixels in (frames[0].to_ndarray(format="bgr24"), LESION)
    )
    assert np.allclose(*skin, atol=4)
    content = Path("segmented/a_overlay.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")  # so it plays as it downloads


def test_masks_are_written_when_asked_and_an_edited_one_is_never_replaced(invoke, rows, save):
    def folders():
        return {p.name: len(list(p.iterdir())) for p in Path("segmented").glob("*_masks*")}

    invoke(app, video := film("a.avi", [LESION, PLAIN, LESION]))
    assert (folders(), rows()[0]["mask"]) == ({}, "")
    invoke(app, video, "--masks", "--resume")
    assert rows()[2]["mask"] == "a_masks/000003_segmentation.png"
    masks = [read_mask(Path("segmented", row["mask"])) for row in rows()]
    assert [(m.shape, str(m.sum())) for m in masks] == [((192, 256), r["area_px"]) for r in rows()]
    assert "1 done before" in invoke(app, video, "--masks", "--resume").stderr

    shutil.rmtree("segmented/.lesion-record")
    invoke(app, film("a.avi", [LESION] * 2))
    assert folders() == {"a_masks": 2}
    edited = save(Path("segmented", rows()[0]["mask"]), ~masks[0])
    invoke(app, video)
    assert folders() == {"a_masks": 1, "a.avi_masks": 2}
    assert np.array_equal(read_mask(edited), ~masks[0])
    assert rows()[0]["mask"] == "a.avi_masks/000001_segmentation.png"


def noisy(frame, seed, deviation=5):
    noise = np.random.default_rng(seed).normal(0, deviation, frame.shape)
    return (frame + noise).clip(0, 255).astype(np.uint8)


def test_outlines_keep_still_on_a_still_scene_and_follow_a_moving_one(invoke, rows, fast):
    still = [noisy(LESION, seed) for seed in range(12)]
    moving = [np.roll(LESION, 4 * step, axis=1) for step in range(1, 5)]
    assert len({fast(frame[..., ::-1]).mask.sum() for frame in still}) > 3
    invoke(app, film("a.avi", still + moving), "--masks")
    assert len({row["checksum"] for row in rows()[:12]}) == 1
    centres = [np.nonzero(read_mask(Path("segmented", r["mask"])))[1].mean() for r in rows()[11:]]
    assert np.allclose(np.diff(centres), 4, atol=2)


def squares(*corners):
    regions = [Region(Box(x, y, 30, 30), np.ones((30, 30), bool), 1) for x, y in corners]
    return Segmentation(Size(256, 192), regions)


def corners_after(stabiliser, truth, found):
    frame = np.dstack([np.where(squares(*truth).mask, 60, 200).astype(np.uint8)] * 3)
    return sorted(r.box[:2] for r in stabiliser(thumbnail(frame), squares(*found)).regions)


def test_a_still_lesion_is_held_while_another_moves_or_leaves():
    stabiliser = Stabiliser()
    corners_after(stabiliser, [(20, 20), (150, 100)], [(20, 20), (150, 100)])
    moved = corners_after(stabiliser, [(20, 20), (153, 100)], [(21, 19), (153, 100)])
    assert moved == [(20, 20), (153, 100)]
    assert corners_after(stabiliser, [(20, 20)], [(22, 20)]) == [(20, 20)]


def test_a_lesion_does_not_blink_but_a_lasting_change_of_mind_is_followed():
    stabiliser, lesion = Stabiliser(), [(20, 20)]
    blinking = [corners_after(stabiliser, lesion, lesion * (n % 3 == 0)) for n in range(31)]
    assert blinking == [lesion] * 31
    lasting = [corners_after(stabiliser, lesion, []) for _ in range(12)]
    assert (lasting[0], lasting[-1]) == (lesion, [])


def test_a_video_of_the_users_is_never_replaced(invoke):
    Path("a_overlay.mp4").write_text("mine")
    assert invoke(app, film("a.avi", [LESION]), "--out", ".").exit_code == 0
    assert (Path("a_overlay.mp4").read_text(), playable_frames("a.avi_overlay.mp4")) == ("mine", 1)


def test_bad_videos_are_named_and_the_rest_are_done(invoke):
    whole = film("whole.avi", [LESION] * 30)
    Path("cut.avi").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    Path("text.mp4").write_text("hello")
    result = invoke(app, "cut.avi", "text.mp4", "missing.mov", whole)
    assert result.exit_code == 1
    assert all(
        cause in result.stderr for cause in ("damaged after", "text.mp4: ", "missing.mov: No such")
    )
    assert playable_frames("segmented/whole_overlay.mp4") == 30


def frame_files():
    return Path().glob("segmented/.lesion-record/*.frames.jsonl")


def interrupt(launch, video, stop):
    earlier = set(frame_files())
    with launch("lesion-segment", video) as process:
        while not any(path.stat().st_size > 2000 for path in set(frame_files()) - earlier):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
        return process.communicate()[0]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_playable_output(launch, rows, stop):
    assert "stopped before its end" in interrupt(launch, film("a.avi", [LESION] * 1500), stop)
    assert 2 < playable_frames("segmented/a_overlay.mp4") == len(rows()) < 1500


def test_a_finished_video_is_skipped_on_resume_and_survives_a_broken_rerun(invoke, launch, rows):
    invoke(app, video := film("a.avi", [LESION] * 500))
    for stop in (signal.SIGINT, signal.SIGKILL):
        interrupt(launch, video, stop)
    assert "0 done, 0 failed, 1 done before" in invoke(app, video, "--resume").stderr
    assert playable_frames("segmented/a_overlay.mp4") == len(rows()) == 500
    left = {path.name for path in Path("segmented").iterdir()} - {".lesion-record"}
    assert (left, len(list(frame_files()))) == ({"a_overlay.mp4", "lesions.csv", "results.csv"}, 1)


def test_a_slow_reader_gets_the_newest_frame():
    camera = StandInCamera(10_000)
    frames = sources.newest_frames(camera)
    next(frames)
    while camera.sent < 30:
        time.sleep(0.005)
    assert next(frames).bgr[0, 0, 0] >= 29
    frames.close()
    assert camera.count == 0


def test_a_lost_camera_leaves_playable_output_beside_earlier_ones(invoke, rows, monkeypatch):
    monkeypatch.setattr(sources, "_open_live", lambda _: StandInCamera(40, LESION))
    for _ in range(2):
        result = invoke(app, "camera:0")
        assert (result.exit_code, "stopped sending" in result.stderr) == (1, True)
    recordings = list(Path("segmented").glob("*.mp4"))
    assert (len(recordings), sum(map(playable_frames, recordings))) == (2, len(rows()))


def test_show_without_a_window_says_so_before_any_work(invoke, monkeypatch):
    def headless(*_):
        raise cv2.error

    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(cv2, "namedWindow", headless)
    result = invoke(app, film("a.avi", [LESION]), "--show")
    assert (result.exit_code, "pip install opencv-python" in result.stderr) == (2, True)
    assert not Path("segmented").exists()
