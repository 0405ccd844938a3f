// Dragging on a picture with a tool, and the marks that every picture of the scene shows.
import * as scene from "./scene.js";

const SLIP_PX = 6; // on the screen: a shorter drag is a click

// What each tool's drag from one point to another, in the photo's pixels, changes in the scene.
const TOOLS = {
  box(...ends) {
    const [[x0, y0], [x1, y1]] = ends.map((end) => end.map(Math.round));
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
    return box[2] > 1 && box[3] > 1 && { box };
  },
  ruler: (start, end) => `${start}` !== `${end}` && { ruler: [...start, ...end], mm_per_px: null },
};

let [drag, hasMoved] = [null, false];

function drawMarks() {
  const { box, ruler } = { ...scene.wanted, ...drag?.changes };
  const [x, y, width, height] = box ?? [];
  document.querySelector("#marks .box").setAttribute("d", box ? `M${x},${y}h${width}v${height}h${-width}Z` : "");
  document.querySelector("#marks .ruler").setAttribute("d", ruler ? `M${ruler}` : "");
}

/** From a pointer to the photo's pixels. Measured once, because an update may replace the picture. */
function locator(picture) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  const clamp = (fraction) => Math.min(1, Math.max(0, fraction));
  return ({ clientX, clientY }) => [
    clamp((clientX - left) / width) * picture.dataset.width,
    clamp((clientY - top) / height) * picture.dataset.height,
  ];
}

function start(press) {
  const picture = press.target.closest(".picture");
  const tool = TOOLS[picture?.closest("[data-tool]")?.dataset.tool];
  drag = picture && press.isPrimary && press.button === 0 ? { press, tool, pixelAt: locator(picture) } : null;
  hasMoved = false;
}

function move(event) {
  if (!drag) return;
  const { press, tool, pixelAt } = drag;
  hasMoved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > SLIP_PX;
  drag.changes = hasMoved && tool?.(pixelAt(press), pixelAt(event));
  drawMarks();
}

function end({ type }) {
  const changes = type === "pointerup" && drag?.changes;
  drag = null;
  if (changes) scene.adjust(changes);
  drawMarks();
}

/** A drag uses the nearest `data-tool`. A picture that is only clicked goes to `onClick`. */
export function watchPictures(onClick) {
  scene.on("wanted", drawMarks);
  addEventListener("pointerdown", start);
  addEventListener("pointermove", move);
  addEventListener("pointerup", end);
  addEventListener("pointercancel", end);
  addEventListener("click", ({ target }) => {
    const picture = target.closest(".picture");
    if (picture && !hasMoved) onClick(picture);
  });
}
