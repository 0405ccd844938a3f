// What works in every view: notices, enlarging, drawing, and correcting or downloading a mask.
import { ask, notify, watchPresence } from "./connection.js";
import { onActions, save } from "./controls.js";
import { mountCorrection } from "./correction.js";
import { watchPictures } from "./drawing.js";
import * as scene from "./scene.js";
import { report } from "./view.js";
import { enlarge, mountViewer } from "./viewer.js";

/** Of the scene as it is at the click, whatever the visitor does next. */
function download(button) {
  const model = button.closest(".card").dataset.name;
  const name = scene.maskName(model);
  ask(`mask?model=${encodeURIComponent(model)}`, scene.wanted).then((mask) => save(name, mask), report);
}

export function mount(element) {
  watchPresence();
  mountViewer(element.querySelector("#viewer"));
  const correct = mountCorrection(element.querySelector("#correction"));
  watchPictures((picture) => picture.closest("dialog") || enlarge(picture.closest(".card")));
  onActions(document, {
    download,
    correct: (button) => correct(button.closest(".card").dataset.name),
    enlarge: (button) => enlarge(button.closest(".card")),
    dismiss: () => notify("alert"),
  });
  // The browser would otherwise leave the page, to show a file that is dropped on it.
  for (const type of ["dragover", "drop"]) {
    addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
}
