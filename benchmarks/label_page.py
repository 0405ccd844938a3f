"""The Label view as a simulated user works it in Chromium, with the mouse and keys alone."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import Browser, expect, sync_playwright

from lesion_demo.editing import decode_mask
from lesion_demo.protocol import Mask
from lesion_edge import Box, Segmentation, Size

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)
# Chromium shows Playwright no body that the page has read as a blob.
_REMEMBER = """
const plainFetch = fetch;
window.fetch = async (...request) => {
  const response = await plainFetch(...request);
  if (/(edit.prompt|label.open)$/.test(response.url)) window.lastAnswer = response.clone();
  return response;
};
"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class LabelPage:
    """Places are pixels of the photo. Each box, click and key counts as an action."""

    def __init__(self, browser: Browser, port: int) -> None:
        self.page = browser.new_page(viewport={"width": 1280, "height": 800})
        self.page.set_default_timeout(PATIENCE_MS)
        self.actions = 0
        self.page.add_init_script(_REMEMBER)
        self.page.goto(f"http://127.0.0.1:{port}")
        self.wait()

    def wait(self) -> None:
        expect(self.page.locator("#label .editor")).to_have_attribute("aria-busy", "false")

    @property
    def name(self) -> str:
        return self.page.inner_text("#label-name")

    @property
    def size(self) -> Size:
        sides = "({ style }) => [style.width, style.height].map(parseFloat)"
        return Size(*self.page.locator("#label .stage img").evaluate(sides))

    def mask(self) -> np.ndarray:
        """Of the lesion that was last changed, or else the largest of the pre-label."""
        self.wait()
        answer = self.page.evaluate("lastAnswer.clone().json()") or {"lesions": []}
        lesions = answer.get("lesions", [answer])[:1]
        size = self.size
        return Segmentation(size, [decode_mask(Mask(**x["mask"]), size) for x in lesions]).mask

    def press(self, key: str) -> None:
        self.actions += 1
        self.page.keyboard.press(key)

    def box(self, box: Box) -> None:
        self.actions += 1
        start, end = self._on_screen(*box.corners[:2]), self._on_screen(*box.corners[2:])
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end)
        self.page.mouse.up()

    def click(self, pixel: tuple[int, int], is_positive: int) -> None:
        self.actions += 1
        place = self._on_screen(*np.add(pixel, 0.5))
        self.page.mouse.click(*place, button="left" if is_positive else "right")

    def _on_screen(self, x: float, y: float) -> tuple[float, float]:
        shown = self.page.locator("#label .stage img").bounding_box()
        zoom = shown["width"] / self.size.width
        return float(shown["x"] + x * zoom), float(shown["y"] + y * zoom)
