// The Compare view: its controls change the scene, and its cards follow.
import { camera } from "./camera.js";
import { notify } from "./connection.js";
import { dropArea, lengthField, onActions, onChoice } from "./controls.js";
import * as scene from "./scene.js";
import { View } from "./view.js";
import { enlarge } from "./viewer.js";

const NO_SCALE = { mm_per_px: null, ruler: null, ruler_mm: null };

export function mount(element) {
  const find = (selector) => element.querySelector(selector);
  const results = find("#results");
  const view = new View(results, { onPaint: scene.accept, onRefusal: scene.refuse });
  const clearScale = lengthField(find(".field"), (mm_per_px) => scene.adjust({ ...NO_SCALE, mm_per_px }));

  const describe = (name, text) => {
    find(`#${name} output`).textContent = text ?? "";
    find(`#${name} [data-action=remove]`).disabled = !text;
  };
  const showControls = () => {
    const { photo, box, reference, mm_per_px, ruler } = scene.wanted ?? {};
    results.inert = scene.isOpening();
    results.hidden = !scene.shown;
    find("#progress").textContent = scene.isOpening() ? `Opening ${photo.name}…` : "";
    if (scene.isOpening()) return;
    describe("box", box && `x ${box[0]}, y ${box[1]}, width ${box[2]}, height ${box[3]}`);
    describe("reference", reference?.name);
    find("#scale [data-action=remove]").disabled = !mm_per_px && !ruler;
    if (ruler) clearScale();
  };
  scene.on("wanted", () => {
    showControls();
    if (scene.wanted) view.show("compare", scene.wanted);
  });
  scene.on("shown", (isNewPhoto) => {
    showControls();
    if (!isNewPhoto) return;
    clearScale();
    // On a phone, a new photo's results would arrive below the screen.
    if (find(".cards").getBoundingClientRect().top > 0.8 * innerHeight) results.scrollIntoView();
  });

  const addReference = ([file]) => scene.adjust({ reference: scene.upload(file) });
  const openFiles = (files, target) => {
    if (files.length > 1) notify("alert", "Compare takes one image at a time. Batch takes many.");
    else if (target?.closest("#reference")) addReference(files);
    else scene.open(scene.upload(files[0]));
  };
  const removals = { box: { box: null }, reference: { reference: null }, scale: NO_SCALE };
  onActions(element, {
    example: ({ dataset }) => scene.open({ id: dataset.id, name: dataset.file }),
    camera: camera(find("dialog"), openFiles),
    draw: ({ value }) => enlarge(find(".card"), value),
    reference: () => find("#reference input").click(),
    remove: ({ value }) => {
      if (value === "scale") clearScale();
      scene.adjust(removals[value]);
    },
  });
  onChoice(find("#reference input"), addReference);
  dropArea(find("#photo"), openFiles);
}
