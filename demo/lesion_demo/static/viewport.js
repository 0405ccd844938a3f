// The editor's stage: zooming and panning, and pointers as gestures in the photo's own pixels.
const SLIP_PX = 6; // on the screen: a shorter drag is a click
const [MAX_ZOOM, MIN_OF_FIT] = [32, 0.5];
const MIDDLE_BUTTON = 1;

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class Viewport {
  zoom = 1; // screen pixels to a photo's pixel, downwards
  #origin = [0, 0];
  #stretch = 1; // a pixel's width over its height
  #isFitted = true;
  #pointers = new Map();
  #gesture = null;

  /** `begin(event)` gives a gesture with any of `drag(points, hasMoved)`, `end(points, hasMoved)`, `cancel()` and `pans`. */
  constructor(stage, begin, onHover) {
    Object.assign(this, { stage, begin, size: [1, 1], image: stage.querySelector("img") });
    // Chromium takes a quick drag for a fling, and then spends the next tap on stopping it.
    stage.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    stage.addEventListener("pointermove", (event) => {
      this.#move(event);
      onHover(this.#pixelAt(this.#place(event)));
    });
    for (const type of ["pointerup", "pointercancel"]) stage.addEventListener(type, (event) => this.#release(event));
    stage.addEventListener("contextmenu", (event) => event.preventDefault());
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.#isFitted && this.fit()).observe(stage);
  }

  /** `image` is decoded already, has square pixels, and may be smaller than `size`. */
  show(image, size) {
    this.cancel();
    this.image.replaceWith(image);
    Object.assign(this, { image, size });
    this.#stretch = image.naturalWidth / image.naturalHeight / (size[0] / size[1]);
    Object.assign(image.style, { width: `${size[0]}px`, height: `${size[1]}px` });
    this.fit();
  }

  fit() {
    this.zoom = this.#fittingZoom;
    this.#origin = this.#bounds.map((side, axis) => (side - this.size[axis] * this.#scales[axis]) / 2);
    this.#isFitted = true;
    this.#apply();
  }

  zoomBy(factor, about = this.#bounds.map((side) => side / 2)) {
    const zoom = clamp(this.zoom * factor, MIN_OF_FIT * this.#fittingZoom, Math.max(MAX_ZOOM, this.#fittingZoom));
    const shift = about.map((at, axis) => (at - this.#origin[axis]) * (1 - zoom / this.zoom));
    this.zoom = zoom;
    this.#pan(shift);
  }

  cancel() {
    this.#gesture?.cancel?.();
    this.#gesture = null;
  }

  get #bounds() {
    return [this.stage.clientWidth, this.stage.clientHeight];
  }

  get #scales() {
    return [this.zoom * this.#stretch, this.zoom];
  }

  get #fittingZoom() {
    return Math.min(this.#bounds[0] / this.#stretch / this.size[0], this.#bounds[1] / this.size[1]) || 1;
  }

  /** The photo cannot leave the middle of the stage. */
  #pan(shift) {
    this.#origin = this.#bounds.map((side, axis) =>
      clamp(this.#origin[axis] + shift[axis], side / 2 - this.size[axis] * this.#scales[axis], side / 2),
    );
    this.#isFitted = false;
    this.#apply();
  }

  #apply() {
    const matrix = `matrix(${this.#scales[0]},0,0,${this.zoom},${this.#origin})`;
    this.image.style.transform = matrix;
    this.stage.querySelector(".frame").setAttribute("transform", matrix);
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #pixelAt(place) {
    return place.map((at, axis) => (at - this.#origin[axis]) / this.#scales[axis]);
  }

  #press(event) {
    event.preventDefault();
    this.stage.focus({ preventScroll: true });
    this.stage.setPointerCapture(event.pointerId);
    if (event.isPrimary) this.#pointers.clear();
    const start = this.#place(event);
    this.#pointers.set(event.pointerId, start);
    this.cancel(); // a second finger turns the first one's gesture into a pinch
    if (this.#pointers.size > 1 || event.button === MIDDLE_BUTTON) return;
    this.#gesture = { ...this.begin(event), start, points: [this.#pixelAt(start)], hasMoved: false };
    this.#gesture.drag?.(this.#gesture.points, false);
  }

  #move(event) {
    const [last, place, gesture] = [this.#pointers.get(event.pointerId), this.#place(event), this.#gesture];
    if (!last) return;
    const [other] = [...this.#pointers.values()].filter((each) => each !== last);
    this.#pointers.set(event.pointerId, place);
    // One of two fingers moves the point between them by half as much.
    if (!gesture || gesture.pans) this.#pan(place.map((at, axis) => (at - last[axis]) / this.#pointers.size));
    if (other) this.zoomBy(distance(place, other) / distance(last, other) || 1, place.map((at, axis) => (at + other[axis]) / 2));
    if (!gesture) return;
    gesture.hasMoved ||= distance(place, gesture.start) > SLIP_PX;
    gesture.points.push(this.#pixelAt(place));
    gesture.drag?.(gesture.points, gesture.hasMoved);
  }

  #release({ type, pointerId }) {
    if (!this.#pointers.delete(pointerId)) return;
    if (type === "pointercancel") return this.cancel();
    const gesture = this.#gesture;
    this.#gesture = null;
    gesture?.end?.(gesture.points, gesture.hasMoved);
  }

  /** A pinch on a touchpad arrives as small steps of the wheel, with Ctrl. */
  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 33 : 1) * (event.ctrlKey ? 5 : 1);
    this.zoomBy(Math.exp(-clamp(pixels, -150, 150) / 500), this.#place(event));
  }
}
