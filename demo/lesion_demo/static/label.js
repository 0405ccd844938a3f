// The Label view: it walks the queue, and saves each photo that is accepted.
import { ask, notify } from "./connection.js";
import { onActions } from "./controls.js";
import { Editor } from "./editor.js";
import { View, report } from "./view.js";

const POLL_MS = 1000;
const FINISHED = "Every photo is reviewed and saved. Train on them, or choose one from the list to change it.";

export function mount(element) {
  const find = (selector) => element.querySelector(selector);
  const editor = new Editor(element);
  const drafts = new Map(); // edits that were not accepted, by photo
  const visited = [];
  let [photo, skipped, rows, source, poll, isMoving] = [null, [], 50, "", null, false];

  const models = find("select");
  const panel = new View(find("#label-panel"), {
    onPaint: () => {
      if (document.activeElement !== models) models.value = models.querySelector("[selected]").value;
      if (find("[data-busy]")) poll = setTimeout(refresh, POLL_MS);
    },
  });
  function refresh() {
    clearTimeout(poll);
    panel.show("label/panel", { current: photo?.id, skipped, rows });
  }

  editor.onChange = () => {
    const { annotation } = editor;
    const usable = { accept: annotation, empty: annotation, skip: photo, back: visited.length };
    for (const [action, isUsable] of Object.entries(usable)) find(`[data-action=${action}]`).disabled = !isUsable;
    find("#label-name").textContent = photo?.name ?? "";
    find("#label-source").textContent = !annotation ? "" : annotation.canUndo ? "Edited, and not yet accepted" : source;
  };

  function leave() {
    if (editor.annotation?.canUndo || editor.annotation?.pending) drafts.set(photo.id, editor.annotation);
    else if (editor.annotation) drafts.delete(photo.id);
    editor.close();
  }

  async function open(next, isRemembered = true) {
    leave();
    if (photo && isRemembered && photo.id !== next?.id) visited.push(photo);
    photo = next;
    refresh();
    if (!photo) return editor.close(FINISHED);
    source = (await editor.open(photo, ask("label/open", photo), drafts.get(photo.id)))?.source ?? "";
    editor.onChange();
  }

  const openNext = async () => open(await ask("label/next", { skipped }));

  /** One change of photo at a time, so that a second press does not act on one that is unseen. */
  const moving = (move) => async (control) => {
    if (isMoving) return;
    isMoving = true;
    notify("alert");
    await move(control).catch(report);
    isMoving = false;
  };

  async function accept(isEmpty) {
    const { annotation } = editor;
    const label = await annotation.label();
    if (!isEmpty && !label.lesions.length) throw Error("Outline a lesion first, or press “No lesion here”.");
    find(".work").inert = true; // an edit from now on would not be saved
    try {
      await ask("label/accept", isEmpty ? { ...label, lesions: [] } : label);
    } finally {
      find(".work").inert = false;
      editor.focus();
    }
    editor.close();
    drafts.delete(photo.id);
    await openNext();
  }

  const tell = (route) => ask(route, {}).then(refresh, report);
  onActions(element, {
    accept: moving(() => accept(false)),
    empty: moving(() => accept(true)),
    back: moving(() => open(visited.pop(), false)),
    open: moving(({ value, title }) => open({ id: value, name: title })),
    skip: moving(() => {
      skipped = [...skipped.filter((id) => id !== photo.id), photo.id];
      return openNext();
    }),
    more: () => refresh((rows *= 4)),
    train: () => tell("label/train"),
    stop: () => tell("label/stop"),
  });

  const reopen = moving(() => (editor.annotation?.canUndo || !photo ? Promise.resolve() : open(photo)));
  models.addEventListener("change", async ({ target }) => {
    editor.focus();
    await ask("label/model", { name: target.value }).then(reopen, report);
    refresh();
  });
  find(".new-class").addEventListener("submit", async (event) => {
    event.preventDefault();
    const [input, { annotation }] = [find(".new-class input"), editor];
    const added = input.value.trim() && (await ask("label/class", { name: input.value }).catch(report));
    if (added) {
      editor.setClasses(added.classes);
      annotation?.setClass(added.value);
      input.value = "";
    }
    if (!input.value) editor.focus();
  });

  // Gradio's tab would otherwise keep the keys.
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && editor.focus()).observe(element);
  refresh();
  moving(openNext)();
}
