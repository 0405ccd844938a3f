"""A click to the new border on screen, against a Gradio call that does nothing, in Chromium.

python benchmarks/click_speed.py [PHOTO MASK]

Without arguments, it draws a synthetic 12-megapixel photo. The clicks correct the largest error,
first of the pre-label and then of a mask from a box.
"""

import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from common import hardware, program, serving
from label_page import LabelPage, chromium
from PIL import Image
from playwright.sync_api import Page

from lesion_core.inference.clicks import next_click
from lesion_core.synthetic import dermoscopy
from lesion_core.types.masks import mask_box
from lesion_edge import Size, read_mask

CLICKS = 10
IDLE_APP = """
import itertools, gradio as gr
calls = itertools.count(1)
with gr.Blocks(analytics_enabled=False) as page:
    answer = gr.HTML("0", elem_id="answer")
    gr.Button("Call").click(lambda: str(next(calls)), None, answer, show_progress="hidden")
page.launch(server_port=7892, quiet=True, prevent_thread_lock=True)
print(flush=True)
page.block_thread()
"""
# From the release of the button until the frame after the one in which the answer is drawn.
STOPWATCH = """(read) => {
    const before = eval(read);
    window.timed = new Promise((resolve) => addEventListener("pointerup", ({ timeStamp }) => {
        const stop = () => resolve(performance.now() - timeStamp);
        const check = () => requestAnimationFrame(eval(read) === before ? check : stop);
        requestAnimationFrame(check);
    }, { once: true, capture: true }));
}"""
BORDERS = "[...document.querySelectorAll('#label .outline')].map((p) => p.getAttribute('d')).join()"
ANSWER = "document.querySelector('#answer').textContent"


def timed(page: Page, read: str, click: Callable[[], None]) -> float:
    page.bring_to_front()
    page.wait_for_timeout(200)
    page.evaluate(STOPWATCH, read)
    click()
    return page.evaluate("window.timed")


def race(label: LabelPage, idle: Page, true: np.ndarray, name: str) -> None:
    """The two take turns, so that drift hits them alike."""
    times = []
    for _ in range(CLICKS):
        ours = timed(label.page, BORDERS, partial(label.click, *next_click(label.mask(), true)))
        times.append((ours, timed(idle, ANSWER, idle.get_by_text("Call", exact=True).click)))
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    print(f"{name}: {ours:.0f} ms, and the idle call {theirs:.0f} ms: {ours / theirs:.2f} times")


with TemporaryDirectory() as folder:
    (photos := Path(folder, "photos")).mkdir()
    if sys.argv[1:]:
        true = read_mask(Path(sys.argv[2]))
        shutil.copy(sys.argv[1], photos)
    else:
        drawn = dermoscopy(0, Size(1000, 750), "lobed")
        pixels, shade = (cv2.resize(np.uint8(a), (4000, 3000)) for a in (drawn[0], 255 * drawn[1]))
        Image.fromarray(pixels).save(photos / "synthetic.jpg", quality=92)
        true = shade > 127
    demo = [program("lesion-demo"), "--port", 7891, "--label", photos, "--out", f"{folder}/set"]
    with (
        serving(demo, folder),
        serving([sys.executable, "-c", IDLE_APP], folder),
        chromium() as browser,
    ):
        idle = browser.new_page()
        idle.goto("http://127.0.0.1:7892")
        label = LabelPage(browser, 7891)
        print(f"{hardware()}; a {label.size} photo, {true.mean():.0%} of it lesion")
        race(label, idle, true, "a click on the pre-label")
        label.press("c")
        label.box(mask_box(true))
        race(label, idle, true, "a click after a box")
