"""The page's model in Chromium on one WASM thread, against the same file on one native thread.

python benchmarks/page_speed.py PHOTO [--model fast]

The page's time includes packing the pixels, and the trip to its worker and back.
"""

import argparse
import shutil
import statistics
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import cv2
from common import hardware
from playwright.sync_api import sync_playwright

from lesion_core.metrics import Counts
from lesion_edge import Size, decode, read_mask
from lesion_edge.backends.onnx_runtime import OnnxGraph
from lesion_export import export

CALLS = 20
TIMES = """async (calls) => {
  const { segment } = await (await import("./model.js")).loadModel();
  const canvas = document.getElementById("photo");
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const times = [];
  while (times.length < calls) {
    const started = performance.now();
    await segment(pixels);
    times.push(performance.now() - started);
  }
  return times;
}"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("--model", default="fast")
args = parser.parse_args()

with TemporaryDirectory() as temporary, sync_playwright() as playwright:
    export(args.model, web=(site := Path(temporary, "page")))
    graph = OnnxGraph((site / "model.onnx").read_bytes(), b"", threads=1)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)
    )
    Thread(target=server.serve_forever, daemon=True).start()
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_default_timeout(300_000)
    page.goto(f"http://127.0.0.1:{server.server_port}")
    page.get_by_text("Ready.").wait_for()
    frame = decode(args.photo).rgb().resized(Size(1280, 720))
    cv2.imwrite(str(frame_file := Path(temporary, "frame.png")), frame[..., ::-1])
    print(hardware())
    for photo in (args.photo, frame_file):
        page.set_input_files("#file", photo)
        page.get_by_text(f"{photo.name}, ").wait_for()
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(saved := Path(temporary, "mask.png"))
        expected = graph(image=decode(photo).rgb().pixels)["mask"] > 0
        jaccard = Counts.of(read_mask(saved), expected).ratios()["jaccard"]
        print(f"{Size.of(expected.shape)}: the masks agree to a Jaccard of {jaccard:.4f}")
    browser, native = statistics.median(page.evaluate(TIMES, CALLS)), []
    for _ in range(CALLS):
        started = time.perf_counter()
        graph(image=frame)
        native.append(1000 * (time.perf_counter() - started))
    ms = statistics.median(native)
    print(
        f"A 1280x720 frame: {browser:.1f} ms in the page, {ms:.1f} ms native, {browser / ms:.1f}x"
    )
