// The photo with its box, reference and scale (`Scene` in protocol.py). Only this file changes it.
// `wanted` follows the visitor's latest action; `shown` is the latest that the server accepted.
import { notify, offer, withdraw } from "./connection.js";

export let [wanted, shown, isAccepted] = [null, null, false];
const listeners = { wanted: [], shown: [] };
let offered = [];

export const on = (event, listener) => listeners[event].push(listener);
export const isOpening = () => wanted?.photo !== shown?.photo;
export const maskName = (maker) => `${wanted.photo.name.replace(/(.)\.[^.]*$/, "$1")}_${maker}_segmentation.png`;

function want(scene) {
  [wanted, isAccepted] = [scene, false];
  notify("alert");
  listeners.wanted.forEach((listener) => listener());
}

function withdrawUnused() {
  const isUsed = (id) => [wanted?.photo, wanted?.reference].some((upload) => upload?.id === id);
  withdraw(offered.filter((id) => !isUsed(id)));
  offered = offered.filter(isUsed);
}

export function upload(file) {
  const described = offer(file);
  offered.push(described.id);
  return described;
}

/** Nothing that was given for the last photo carries over. */
export const open = (photo) => want({ photo });

export function adjust(changes) {
  if (wanted && !isOpening()) want({ ...wanted, ...changes });
}

export function accept() {
  if (isAccepted) return;
  const isNewPhoto = isOpening();
  [shown, isAccepted] = [wanted, true];
  withdrawUnused();
  listeners.shown.forEach((listener) => listener(isNewPhoto));
}

/** Undo what the server refused, and nothing else. */
export function refuse({ message, upload }) {
  if (upload && upload === wanted.reference?.id) {
    want({ ...wanted, reference: shown.reference?.id === upload ? null : shown.reference });
  } else if (wanted !== shown) want(shown);
  withdrawUnused();
  notify("alert", message);
}
