// The enlarged card, over the whole page, with the tools that draw on it.
import { lengthField, onActions } from "./controls.js";
import * as scene from "./scene.js";
import { View } from "./view.js";

let dialog, view, route;

function choose(tool) {
  dialog.dataset.tool = tool;
  for (const button of dialog.querySelectorAll("[data-action=tool]")) {
    button.setAttribute("aria-pressed", button.value === tool);
  }
}

/** Without a tool, a finger scrolls and zooms. A mouse starts with the box. */
export function enlarge(card, tool = matchMedia("(pointer: fine)").matches ? "box" : "") {
  const source = card.closest("[data-route]").dataset.route;
  route = `${source}?enlarged=${encodeURIComponent(card.dataset.name)}`;
  dialog.dataset.route = source;
  choose(source === "compare" ? tool : "");
  view.clear();
  dialog.querySelector("[data-slot=cards]").append(card.cloneNode(true)); // until the sharp one comes
  dialog.showModal();
  if (scene.isAccepted) view.show(route, scene.shown);
}

export function mountViewer(element) {
  [dialog, view] = [element, new View(element)];
  const length = dialog.querySelector(".field");
  const clearLength = lengthField(length, (ruler_mm) => scene.adjust({ ruler_mm }));
  onActions(dialog, {
    tool: ({ value }) => choose(dialog.dataset.tool === value ? "" : value),
    close: () => dialog.close(),
  });
  dialog.addEventListener("close", () => dialog.open || view.clear());

  let ruler;
  scene.on("wanted", () => {
    if (scene.isOpening()) return dialog.close();
    if (dialog.open) view.outdate();
    if (scene.wanted?.ruler && scene.wanted.ruler !== ruler) length.querySelector("input").select();
    if (!scene.wanted?.ruler && !scene.wanted?.ruler_mm) clearLength();
    ruler = scene.wanted?.ruler;
  });
  scene.on("shown", (isNewPhoto) => {
    if (isNewPhoto) clearLength();
    if (dialog.open) view.show(route, scene.shown);
  });
}
