"""The demo in a real browser against a Gradio app that only returns a thumbnail; then under load.

python benchmarks/demo_speed.py PHOTOS

It uses the largest photo for the first, and all of them for the second. Linux only.
"""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx
from common import AUTOMATIC, hardware, megabytes, program, race, serving
from label_page import chromium
from playwright.sync_api import Browser

from lesion_edge import Segmenter, decode, encode_mask, find_photos

VISITORS, REQUESTS, UPLOADS = 8, 200, 9
ROUTES = "http://127.0.0.1:7891/lesion/"
THUMBNAIL_APP = """
import gradio as gr
from PIL import Image
def thumbnail(path):
    (image := Image.open(path)).thumbnail((560, 560))
    return image
with gr.Blocks(analytics_enabled=False) as page:
    photo = gr.Image(type="filepath", image_mode=None, elem_id="photo")
    photo.upload(thumbnail, photo, gr.Image(elem_id="results"))
page.launch(server_port=7892, quiet=True, prevent_thread_lock=True)
print(flush=True)
page.block_thread()
"""
# From the upload's last byte until a picture that matches the selector is painted.
# In the demo, that is the disagreement, which comes last.
STOPWATCH = """(selector) => new Promise((resolve) => {
    const check = () => {
        const picture = document.querySelector(selector);
        if (!picture || picture.naturalWidth === 0) return requestAnimationFrame(check);
        const requests = performance.getEntriesByType("resource");
        const upload = requests.findLast((request) => /upload[?/]/.test(request.name));
        resolve(performance.now() - upload.responseEnd);
    };
    check();
})"""


def upload_to_screen(browser: Browser, port: int, photo: Path) -> float:
    page = browser.new_page()
    page.add_init_script("performance.setResourceTimingBufferSize(5000)")
    page.goto(f"http://127.0.0.1:{port}")
    page.wait_for_selector("#photo input[type=file]", state="attached")
    page.wait_for_timeout(1000)
    page.set_input_files("#photo input[type=file]", photo)
    milliseconds = page.evaluate(STOPWATCH, "#results img, #results .result image")
    page.close()
    return milliseconds


def visit(number: int) -> int:
    """How many of this visitor's answers were their own, and right."""
    secret, right = uuid4().hex, 0
    with httpx.Client(base_url=ROUTES, headers={"X-Visitor": secret}, timeout=60) as client:
        for request in range(REQUESTS // VISITORS):
            photo, upload = photos[(number * 5 + request) % len(photos)], uuid4().hex
            scene = {"photo": {"id": upload, "name": photo.name}}
            client.post(f"upload/{upload}", content=photo.read_bytes())
            while (page := client.post("compare", json=scene)).status_code == 202:
                pass
            mask = client.post("mask", params={"model": "fast"}, json=scene).content
            right += photo.name in page.text and mask == expected[photo]
            client.post("stay", json=[upload])
        client.post("leave", content=secret)
    return right


def footprint(server: subprocess.Popen, folder: str) -> str:
    files = {p.stat().st_ino: p.stat().st_size for p in Path(folder).rglob("*") if p.is_file()}
    return f"{megabytes(server.pid)[0]} MB of memory, {sum(files.values()) / 1e6:.0f} MB on disk"


photos = find_photos(Path(sys.argv[1]))
largest = max(photos, key=lambda photo: decode(photo).size.frame.area)
models = {name: Segmenter(name) for name in AUTOMATIC}
expected = {photo: encode_mask(models["fast"](photo).mask) for photo in photos}
own = sum(race({n: lambda m=m: m(largest).mask for n, m in models.items()}, rounds=5).values())

with (
    TemporaryDirectory() as ours,
    TemporaryDirectory() as theirs,
    serving([program("lesion-demo"), "--port", "7891"], ours) as demo,
):
    with serving([sys.executable, "-c", THUMBNAIL_APP], theirs), chromium() as browser:
        times = [
            [upload_to_screen(browser, p, largest) for p in (7891, 7892)] for _ in range(UPLOADS)
        ]
    shown, round_trip = map(statistics.median, zip(*times, strict=True))
    print(f"{hardware()}; a {decode(largest).size} photo")
    print(f"every method on screen in {shown:.0f} ms")
    print(f"the pipelines take {own:.0f} ms, and the thumbnail app {round_trip:.0f} ms")
    print(f"{shown / (own + round_trip):.2f} times their sum")

    for _ in range(2):
        print(f"before: {footprint(demo, ours)}")
        started = time.monotonic()
        with ThreadPoolExecutor(VISITORS) as pool:
            right = sum(pool.map(visit, range(VISITORS)))
        seconds = time.monotonic() - started
        print(f"{right} of {REQUESTS} right in {seconds:.0f} s: {footprint(demo, ours)}")
