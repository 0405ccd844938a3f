import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from lesion_demo.protocol import NotUploaded, Refusal, Upload
from lesion_demo.visitors import VisitorStore, private_folder

UPLOAD = Upload(id="a" * 32, name="a.jpg")


async def chunks(*contents, stall=False):
    for content in contents:
        yield content
    if stall:
        await asyncio.Event().wait()


async def send(store, secret):
    with store.visit(secret) as visitor:
        await visitor.receive(UPLOAD.id, chunks(b"pix", b"els"))
        return visitor.paths([UPLOAD])[0]


@pytest.fixture
def run():
    """In a thread, because Playwright's event loop may be running in this one."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda scenario: pool.submit(asyncio.run, scenario()).result()


def test_files_go_at_once_on_leaving_but_never_under_a_request(tmp_path, run):
    async def scenario():
        store = VisitorStore(tmp_path, 3600)
        path, others = await send(store, "../one"), await send(store, "other")
        with store.visit("../one"):
            with store.visit("../one") as leaving:
                leaving.has_left = True
            assert path.read_bytes() == b"pixels"
        assert list(tmp_path.iterdir()) == [others.parent]
        with pytest.raises(Refusal):
            await send(store, "../one")  # an upload that was already on its way
        assert list(tmp_path.iterdir()) == [others.parent]

    run(scenario)


def test_a_stalled_upload_does_not_keep_a_visitor(tmp_path, run):
    async def scenario():
        store = VisitorStore(tmp_path, 0.05)
        with pytest.raises(TimeoutError), store.visit("one") as visitor:
            await visitor.receive(UPLOAD.id, chunks(b"pix", stall=True))
        with pytest.raises(NotUploaded):
            visitor.paths([UPLOAD])
        await asyncio.sleep(0.1)
        assert not list(tmp_path.iterdir())

    run(scenario)


def test_too_large_a_file_is_refused_and_not_kept(tmp_path, run):
    async def scenario():
        with pytest.raises(Refusal), VisitorStore(tmp_path, 3600).visit("one") as visitor:
            await visitor.receive(UPLOAD.id, chunks(b"1", bytes(100_000_000)))
        assert not list(visitor.folder.iterdir())

    run(scenario)


def test_a_crowd_displaces_the_longest_idle(tmp_path, run):
    async def scenario():
        store = VisitorStore(tmp_path, 3600)
        paths = [await send(store, str(number)) for number in range(66)]
        assert [path.exists() for path in paths] == [False] * 2 + [True] * 64

    run(scenario)


def test_a_start_spares_a_running_demo_and_the_users_own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (own := tmp_path / "lesion-demo-notes").mkdir()
    with private_folder() as running, private_folder():
        assert running.is_dir()
    assert list(tmp_path.iterdir()) == [own]
