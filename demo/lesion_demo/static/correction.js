// Correcting a model's mask from Compare, in the editor, and downloading it.
import { ask } from "./connection.js";
import { onActions, save } from "./controls.js";
import { Editor } from "./editor.js";
import * as scene from "./scene.js";
import { report } from "./view.js";

/** Returns what opens a model's mask. Corrections last until the photo or its box changes. */
export function mountCorrection(dialog) {
  const [editor, drafts] = [new Editor(dialog), new Map()];
  const download = dialog.querySelector("[data-action=save]");
  let [query, drafted] = ["", ""];
  editor.onChange = () => (download.disabled = !editor.annotation);
  onActions(dialog, {
    close: () => dialog.close(),
    save: async () => {
      const name = scene.maskName("corrected");
      ask(`edit/mask${query}`, await editor.annotation.label()).then((mask) => save(name, mask), report);
    },
  });
  scene.on("wanted", () => scene.isOpening() && dialog.close());

  return async (model) => {
    const { photo, box } = scene.wanted;
    if (drafted !== `${photo.id} ${box}`) drafts.clear();
    [query, drafted] = [`?model=${encodeURIComponent(model)}`, `${photo.id} ${box}`];
    dialog.querySelector("h3 span").textContent = `${photo.name}, from ${model}`;
    dialog.showModal();
    editor.focus();
    if (await editor.open(photo, ask(`edit/open${query}`, scene.wanted), drafts.get(model))) {
      drafts.set(model, editor.annotation);
    }
  };
}
