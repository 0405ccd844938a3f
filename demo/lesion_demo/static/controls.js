// Controls that the views share.
const MILLIMETRES = { mm: 1, cm: 10, μm: 0.001, um: 0.001 };
const LENGTH = /^(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*(mm|cm|μm|um)?\s*((?:\/|per)\s*(?:px|pixels?))?$/;

/** Millimetres, or null for no text. Throws advice for text that it cannot read. */
function readLength(typed, isPerPixel) {
  const text = typed.normalize("NFKC").trim().toLowerCase();
  if (!text) return null;
  const [, digits = "", exponent = "", unit = "mm", perPixel] = text.match(LENGTH) ?? [];
  if (/^[1-9]\d{0,2},\d{3}$/.test(digits)) {
    throw Error(`Type ${digits.replace(",", ".")} or ${digits.replace(",", "")}.`);
  }
  const length = Number(digits.replace(",", ".") + exponent) * MILLIMETRES[unit];
  if (length >= 1e-6 && length <= 1e6 && (isPerPixel || !perPixel)) return length;
  throw Error(`Type a number above 0, such as ${isPerPixel ? "0.02" : "10"}.`);
}

/** Text that cannot be read is flagged at the field, and changes nothing. Returns what clears it. */
export function lengthField(field, onLength) {
  const [input, fault] = [field.querySelector("input"), field.querySelector(".fault")];
  const read = () => {
    let length;
    try {
      length = readLength(input.value, "perPixel" in field.dataset);
      fault.textContent = "";
    } catch (error) {
      fault.textContent = error.message;
    }
    input.setAttribute("aria-invalid", length === undefined);
    return length;
  };
  input.addEventListener("input", () => {
    const length = read();
    if (length !== undefined) onLength(length);
  });
  return () => {
    input.value = "";
    read();
  };
}

/** Files that are chosen with `input`. The same file may be chosen twice. */
export function onChoice(input, onFiles) {
  const take = () => {
    if (input.files.length) onFiles([...input.files]);
    input.value = "";
  };
  input.addEventListener("change", take);
  take(); // one may have been chosen before this script had loaded
}

/** Files that are chosen in `area` or, while it is on show, pasted or dropped on any target. */
export function dropArea(area, onFiles) {
  const take = (event, { files }) => {
    area.classList.remove("hovered");
    if (!files.length || !area.offsetParent) return;
    event.preventDefault();
    onFiles([...files], event.type === "drop" ? event.target : null);
  };
  addEventListener("drop", (event) => take(event, event.dataTransfer));
  addEventListener("paste", (event) => take(event, event.clipboardData));
  addEventListener("dragover", () => area.classList.add("hovered"));
  addEventListener("dragleave", () => area.classList.remove("hovered"));
  for (const input of area.querySelectorAll("input[type=file]")) onChoice(input, onFiles);
}

/** Call `actions[name]` for each click inside `element` on a button with that `data-action`. */
export function onActions(element, actions) {
  element.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-action]");
    actions[button?.dataset.action]?.(button);
  });
}

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
