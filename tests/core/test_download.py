import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread

import pytest

from lesion_core.data import Dataset
from lesion_edge.commands.data import app

IMAGES, MASKS = "ISIC-2017_Validation_Data", "ISIC-2017_Validation_Part1_GroundTruth"


def zipped(files):
    with zipfile.ZipFile(content := BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        content = server.archives[self.path.removeprefix("/2017/").removesuffix(".zip")]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start : server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(skin_dataset):
    photo = (skin_dataset / "val/images/synthetic_8.jpg").read_bytes()
    mask = (skin_dataset / "val/masks/synthetic_8.png").read_bytes()
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.starts, server.cut_at, server.resumes = [], None, True
        server.archives = {
            IMAGES: zipped(
                {
                    f"{IMAGES}/ISIC_1.jpg": photo,
                    f"{IMAGES}/ISIC_1_superpixels.png": mask,
                    f"{IMAGES}/metadata.csv": "image_id,age\nISIC_1,50",
                }
            ),
            MASKS: zipped({f"{MASKS}/ISIC_1_segmentation.png": mask}),
        }
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(mirror, invoke, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = ("--out", tmp_path / "isic", "--base-url", f"http://127.0.0.1:{mirror.server_port}")
    return lambda: invoke(app, "download", "isic2017", "--split", "val", *options)


@pytest.mark.parametrize(("resumes", "starts"), [(True, [0, 3000, 0]), (False, [0, 0, 0])])
def test_a_broken_download_continues_to_a_usable_data_set(
    mirror, download, tmp_path, resumes, starts
):
    mirror.cut_at, mirror.resumes = 3000, resumes
    result = download()
    assert (result.exit_code, "again to continue" in result.stderr) == (1, True)
    mirror.cut_at = None
    assert (download().exit_code, download().exit_code, mirror.starts) == (0, 0, starts)
    assert sorted(path.name for path in (tmp_path / "isic").iterdir()) == [IMAGES, MASKS]
    (item,) = Dataset(tmp_path / "isic").labelled("val")
    assert (item.image.parent.name, item.mask().any()) == (IMAGES, True)


@pytest.mark.parametrize(
    "archive",
    [
        zipped({"../../escaped": "x"}),
        zipped({"a": "content"}).replace(b"content", b"changed"),
        b"<html>",
    ],
    ids=["escaping", "corrupt", "no archive"],
)
def test_a_bad_archive_leaves_nothing(mirror, download, tmp_path, archive):
    mirror.archives[IMAGES] = archive
    result = download()
    assert (result.exit_code, "is damaged" in result.stderr) == (1, True)
    assert [path.name for path in tmp_path.rglob("*")] == ["isic"]
