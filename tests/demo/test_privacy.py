"""No image outlives its visitor, reaches another, or is lost while its page is open."""

import signal
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from lesion_edge import encode_mask

pytestmark = pytest.mark.slow


@pytest.fixture
def photos(skin, save, tmp_path):
    """Each has content that no other test's file has."""
    noise = np.random.default_rng(list(str(tmp_path).encode()))
    small = skin[0][::3, ::3]
    pixels = (small ^ noise.integers(2, size=small.shape, dtype=np.uint8) for _ in range(6))
    return [save(tmp_path / f"Jane Doe {n}.png", each) for n, each in enumerate(pixels)]


def copies(server, photo):
    found, size = [], photo.stat().st_size
    for path in server.folder.rglob("*"):
        try:
            if path.stat().st_size == size and path.read_bytes() == photo.read_bytes():
                found.append(path)
        except OSError:  # deleted meanwhile
            continue
    return found


def test_work_survives_a_lost_connection_and_leaving_still_deletes_it(
    visit, demo, proxy, photos, fast, until
):
    visitor = visit(proxy.address)
    visitor.open(photos[0])
    visitor.tab("Batch")
    visitor.choose("#files", photos[1:3])
    visitor.batch_summary("2 done")
    with proxy.down():  # for longer than the server waits
        until(lambda: not copies(demo, photos[0]) + copies(demo, photos[1]))
        with visitor.archive() as zipped:
            assert sum(name.endswith(".png") for name in zipped.namelist()) == 2
        visitor.choose("#files", photos[3])
        expect(visitor.status).to_contain_text("No connection")
    visitor.batch_summary("3 done")
    expect(visitor.status).to_be_empty()
    visitor.tab("Compare")
    assert visitor.mask("fast").read_bytes() == encode_mask(fast(photos[0]).mask)

    visitor.open(photos[4])
    until(lambda: not copies(demo, photos[0]))
    assert copies(demo, photos[4])
    answered = len(proxy.paths)
    visitor.page.goto("about:blank")
    until(lambda: "/lesion/leave" in proxy.paths[answered:])
    until(lambda: not any(copies(demo, photo) for photo in photos))


def test_an_open_page_keeps_its_files(visitor, demo, photos):
    visitor.open(photos[0])
    time.sleep(1.5 * demo.grace)
    assert copies(demo, photos[0])


def test_leaving_during_a_batch_leaves_nothing(visit, demo, proxy, photos, until):
    frames = [Image.open(photo) for photo in photos] * 50
    frames[0].save(stack := photos[0].with_suffix(".tif"), save_all=True, append_images=frames[1:])
    visitor = visit(proxy.address)
    visitor.tab("Batch")
    visitor.choose("#files", [stack, *photos])
    until(lambda: list(demo.folder.rglob("Jane*_segmentation.png")))
    (folder,) = {path.parents[2] for path in demo.folder.rglob("Jane*")}
    visitor.page.close()
    until(lambda: not folder.exists())
    assert not list(demo.folder.rglob("Jane*"))


def test_no_link_leads_to_an_upload(visitor, visit, profile, demo, proxy, photos):
    asked = len(proxy.paths)
    visitor.open(photos[0])
    (kept,), routes = copies(demo, photos[0]), set(proxy.paths[asked:])
    assert f"/lesion/upload/{kept.name}" in routes
    with profile() as context:
        other = visit(demo.address, context)
        other.tab("Inside")
        expect(other.page.locator("#stages")).to_contain_text("Add an image")
        links = [*routes, f"/gradio_api/file={kept}", "/monitoring"]
        get = "links => Promise.all(links.map(async (link) => (await fetch(link)).status))"
        assert set(other.page.evaluate(get, links)) <= {403, 404, 405}
        ask = """(id) => import("./lesion/static/connection.js").then(({ newId }) =>
            fetch("lesion/compare", {
                method: "POST",
                headers: { "X-Visitor": newId(), "Content-Type": "application/json" },
                body: JSON.stringify({ photo: { id, name: "a.png" } }),
            })).then((response) => response.status)"""
        assert other.page.evaluate(ask, kept.name) == 409


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # the browser has no part in it
def test_a_kill_or_a_closed_terminal_leaves_no_image(
    visit, serving, lesion_demo, photos, tmp_path_factory, until
):
    folder = tmp_path_factory.mktemp("server")
    with serving([lesion_demo], folder) as first:
        visitor = visit(first.address)
        visitor.open(photos[0])
        first.process.kill()
    assert copies(first, photos[0])
    port = first.address.strip("/").rpartition(":")[2]
    with serving([lesion_demo, "--port", port], folder) as second:
        assert not copies(second, photos[0])
        visitor.mask("fast")  # the page outlives the server, and sends its photo again
        assert copies(second, photos[0])
        for _ in range(2):
            second.process.send_signal(signal.SIGHUP)
        assert second.process.wait() == 0
    assert not list(folder.glob("lesion-demo-*"))
