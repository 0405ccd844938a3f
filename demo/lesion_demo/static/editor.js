// The mask editor: its tools and keys change an `Annotation`, which it draws over the photo.
import { Annotation, boxAround } from "./annotation.js";
import { ask } from "./connection.js";
import { onActions } from "./controls.js";
import { Viewport, clamp } from "./viewport.js";

const RIGHT_BUTTON = 2;
const BRUSH_STEPS = { "[": 0.8, "]": 1.25 };
const REPEATABLE = ["undo", "redo", "zoom"];

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, properties) => Object.assign(document.createElement(tag), properties);
const boxPath = ([x, y, width, height]) => `M${x},${y}h${width}v${height}h${-width}Z`;
const linePath = (points) => `M${points.join(" ")}l0,0`;

export class Editor {
  annotation = null;
  classes = [];
  onChange = () => {};
  #opening = null;
  #shown = [];
  #isSpaceDown = false;

  /** While `scope` is on show, each control in it with `data-keys` answers to those keys. */
  constructor(scope) {
    const element = (this.element = scope.querySelector(".editor"));
    this.find = (selector) => element.querySelector(selector);
    this.brush = this.find(".brush-size input");
    this.viewport = new Viewport(this.find(".stage"), (press) => this.#begin(press), (pixel) => this.#hover(pixel));
    onActions(element, {
      mode: ({ value }) => this.#setMode(value),
      class: ({ value }) => this.annotation?.setClass(Number(value)),
      new: () => this.annotation?.startLesion(),
      delete: () => this.annotation?.deleteSelected(),
      clear: () => this.annotation?.clear(),
      undo: () => this.annotation?.undo(),
      redo: () => this.annotation?.redo(),
      hide: () => this.#hide(!element.classList.contains("bare")),
      zoom: ({ value }) => this.viewport.zoomBy(Number(value)),
      fit: () => this.viewport.fit(),
    });
    // A clicked button that kept the focus would take the next Enter.
    scope.addEventListener("click", ({ target, detail }) => detail && target.closest("button") && this.focus());
    this.brush.addEventListener("pointerup", () => this.focus());
    addEventListener("keydown", (event) => scope.checkVisibility() && this.#press(event, scope));
    for (const type of ["keyup", "blur"]) addEventListener(type, ({ key = " " }) => key === " " && this.#holdSpace(false));
    this.#setMode("add");
    this.close();
  }

  focus = () => this.viewport.stage.focus({ preventScroll: true });

  /** `label` promises the lesions and classes. `draft` is earlier work. Null if another has been opened since. */
  async open(photo, label, draft) {
    this.close();
    const opening = (this.#opening = {});
    try {
      const image = html("img", { alt: "", draggable: false });
      const shown = ask("edit/picture", photo).then(async ({ url, size }) => {
        await Object.assign(image, { src: url }).decode();
        return size;
      });
      const [size, opened] = await Promise.all([shown, label]);
      if (opening !== this.#opening) return null;
      this.annotation = draft ?? new Annotation(photo, opened.lesions, opened.classes[0].value);
      this.annotation.onChange = () => this.#draw();
      this.viewport.show(image, size);
      this.#hide(false);
      this.setClasses(opened.classes);
      return opened;
    } catch (error) {
      if (opening === this.#opening) this.close(error.message);
      return null;
    }
  }

  /** Without a message, the last photo stays dimmed until the next one comes. */
  close(message = "") {
    this.viewport.cancel();
    [this.annotation, this.#opening] = [null, null];
    this.find(".placeholder").textContent = message;
    this.#draw();
  }

  setClasses(classes) {
    this.classes = classes;
    const chips = classes.map(({ value, name, colour }, index) => {
      const chip = html("button", { value });
      Object.assign(chip.dataset, { action: "class", keys: index < 9 ? index + 1 : "" });
      chip.setAttribute("aria-label", name);
      chip.append(html("i", { style: `background: ${colour}` }), html("span", { textContent: name }));
      if (chip.dataset.keys) chip.append(html("kbd", { textContent: chip.dataset.keys }));
      return chip;
    });
    this.find(".classes").replaceChildren(...chips);
    this.#draw();
  }

  #draw() {
    const { lesions = [], selected, value, canUndo, canRedo, pending } = this.annotation ?? {};
    // Painting a long border takes as long as finding it, so an unchanged one stays.
    const shown = [selected, this.classes, ...lesions];
    if (shown.length !== this.#shown.length || shown.some((each, index) => each !== this.#shown[index])) this.#drawLesions(lesions, selected);
    this.#shown = shown;
    this.find(".clicks").replaceChildren(...(selected?.points ?? []).map(([x, y, label]) => dot([x + 0.5, y + 0.5], label)));
    const usable = { undo: canUndo || pending, redo: canRedo, delete: selected || pending, clear: lesions.length || pending };
    for (const [action, isUsable] of Object.entries(usable)) this.find(`[data-action=${action}]`).disabled = !isUsable;
    this.find("[data-action=new]").setAttribute("aria-pressed", lesions.length > 0 && !selected);
    for (const chip of this.find(".classes").children) chip.setAttribute("aria-pressed", Number(chip.value) === value);
    this.element.classList.toggle("closed", !this.annotation);
    this.element.setAttribute("aria-busy", this.annotation ? pending > 0 : !this.find(".placeholder").textContent);
    this.onChange();
  }

  #drawLesions(lesions, selected) {
    const drawn = lesions.map((lesion) => {
      const color = this.classes.find((each) => each.value === lesion.value)?.colour;
      const paths = ["shadow", "outline"].map((kind) => shape("path", { class: kind, d: lesion.path }));
      return shape("g", { class: lesion === selected ? "lesion selected" : "lesion", style: `color: ${color}` }, ...paths);
    });
    this.find(".lesions").replaceChildren(...drawn);
  }

  #setMode(mode) {
    this.element.dataset.mode = mode;
    for (const button of this.find(".modes").children) button.setAttribute("aria-pressed", button.value === mode);
  }

  #hide(isHidden) {
    this.element.classList.toggle("bare", isHidden);
    this.find("[data-action=hide]").setAttribute("aria-pressed", isHidden);
  }

  #holdSpace(isDown) {
    this.#isSpaceDown = isDown;
    this.element.classList.toggle("panning", isDown);
  }

  #hover([cx, cy]) {
    this.find(".cursor").setAttribute("transform", `translate(${cx},${cy})`);
    this.find(".cursor").setAttribute("r", this.brush.value / this.viewport.zoom / 2);
  }

  /** The gesture that a press starts. Its sketch stays on the photo until the server has answered. */
  #begin({ button, shiftKey, altKey }) {
    const { annotation, viewport, element } = this;
    const { mode } = element.dataset;
    if (!annotation || this.#isSpaceDown) return { pans: true };
    if (mode === "move") return { pans: true, end: ([point], hasMoved) => hasMoved || annotation.selectAt(point) };
    this.#hide(false);
    const isReversed = button === RIGHT_BUTTON || shiftKey || altKey;
    const sketch = this.find(".sketches").appendChild(shape("g", {}));
    const cancel = () => sketch.remove();

    if (mode === "brush" || mode === "eraser") {
      const [width, isErasing] = [this.brush.value / viewport.zoom, (mode === "eraser") !== isReversed];
      const stroke = isErasing ? "#000" : this.classes.find(({ value }) => value === annotation.value).colour;
      return {
        cancel,
        drag: (points) => sketch.replaceChildren(shape("path", { class: "stroke", d: linePath(points), stroke, "stroke-width": width })),
        end: (points) => annotation.stroke(points, width, isErasing).then(cancel),
      };
    }
    const isPositive = (mode === "add") !== isReversed;
    const onPhoto = (point) => point.map((at, axis) => clamp(Math.round(at), 0, viewport.size[axis]));
    const boxOf = (points) => boxAround([points[0], points.at(-1)].map(onPhoto));
    return {
      cancel,
      pans: !isPositive,
      drag: (points, hasMoved) => hasMoved && isPositive && sketch.replaceChildren(shape("path", { class: "mark box", d: boxPath(boxOf(points)) })),
      end: (points, hasMoved) => {
        const [point, box] = [points[0], boxOf(points)];
        if (hasMoved) return isPositive && box[2] > 1 && box[3] > 1 ? annotation.box(box).then(cancel) : cancel();
        if (point.some((at, axis) => at < 0 || at >= viewport.size[axis])) return cancel();
        sketch.append(dot(point, isPositive));
        annotation.click(point, isPositive).then(cancel);
      },
    };
  }

  #press(event, scope) {
    const { target, key, ctrlKey, metaKey, shiftKey, altKey, repeat } = event;
    const dialog = target.closest?.("dialog");
    if ((dialog && !scope.contains(dialog)) || target.matches?.("input[type=text], select, textarea")) return;
    // These keys belong to the control that has the focus.
    if (/^(Enter| |Arrow\w+)$/.test(key) && target.matches?.("button, input, a")) return;
    const isCommand = (ctrlKey || metaKey) && !altKey; // Ctrl with Alt is AltGr, which types [ and ]
    if (altKey && key.length > 1) return;
    const name = (isCommand ? `ctrl+${shiftKey ? "shift+" : ""}` : "") + key.toLowerCase();
    const control = [...scope.querySelectorAll("[data-keys]")].find(({ dataset }) => dataset.keys.split(" ").includes(name));
    if (name === " ") this.#holdSpace(true);
    else if (name in BRUSH_STEPS) this.brush.value = (name === "[" ? Math.floor : Math.ceil)(this.brush.value * BRUSH_STEPS[name]);
    else if (!control) return;
    else if (control.matches("input")) control.focus();
    else if (!repeat || REPEATABLE.includes(control.dataset.action)) control.click(); // a held Enter accepts one photo
    event.preventDefault();
  }
}

function dot(point, isPositive) {
  const d = linePath([point]);
  return shape("g", { class: isPositive ? "click" : "click negative" }, shape("path", { d }), shape("path", { d }));
}
