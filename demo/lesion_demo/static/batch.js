// The Batch view: the table and the zip follow the files, the model and the scale.
import { ask, newId, notify, offer, withdraw } from "./connection.js";
import { dropArea, lengthField, onActions, save } from "./controls.js";
import { View } from "./view.js";

const collator = new Intl.Collator(undefined, { numeric: true });

/** Empty cells come last in either direction. */
function sortRows(table, { column, sign }) {
  for (const header of table.tHead.rows[0].cells) {
    header.setAttribute("aria-sort", header.cellIndex !== column ? "none" : sign > 0 ? "ascending" : "descending");
  }
  const compare = (...rows) => {
    const [a, b] = rows.map((row) => row.cells[column]);
    const order = a.dataset.value ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
    return !a.textContent - !b.textContent || sign * order;
  };
  if (column !== null) table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

export function mount(element) {
  const find = (selector) => element.querySelector(selector);
  const [results, table, download] = [find("#batch-results"), find("table"), find("[data-action=save]")];
  const maxFiles = Number(results.dataset.maxFiles);
  let order = { id: newId(), model: find(":checked").value, mm_per_px: null, files: [] };
  let [sorting, archive] = [{ column: null }, null];

  const change = (changes) => {
    const asked = (order = { ...order, ...changes });
    [results.hidden, download.disabled] = [!order.files.length, true];
    find("#batch-count").textContent = `${order.files.length} ${order.files.length === 1 ? "file" : "files"}`;
    if (!order.files.length) return view.clear();
    // The zip is fetched at once, so that it is the table's, and outlasts the server's copy.
    view.show("batch", order, async (signal) => {
      const fetched = await ask("archive", asked, signal);
      if (!signal.aborted) [archive, download.disabled] = [fetched, false];
    });
  };
  const view = new View(results, {
    onPaint: () => sortRows(table, sorting),
    onRefusal: ({ message, upload }) => {
      notify("alert", message);
      if (upload) change({ files: order.files.map((file) => (file.id === upload ? { ...file, fault: message } : file)) });
    },
  });

  const clearScale = lengthField(find(".field"), (mm_per_px) => mm_per_px === order.mm_per_px || change({ mm_per_px }));
  find("fieldset").addEventListener("change", ({ target }) => change({ model: target.value }));
  onActions(element, {
    save: () => save("masks.zip", archive),
    sort: (button) => {
      const column = button.closest("th").cellIndex;
      sortRows(table, (sorting = { column, sign: sorting.column === column ? -sorting.sign : 1 }));
    },
    clear: () => {
      withdraw([order.id, ...order.files.map((file) => file.id)]);
      clearScale();
      change({ id: newId(), mm_per_px: null, files: [] });
    },
  });
  dropArea(find(".drop"), (files) => {
    const count = order.files.length + files.length;
    if (count > maxFiles) return notify("alert", `A batch takes up to ${maxFiles} files, and these would make ${count}.`);
    notify("alert");
    change({ files: [...order.files, ...files.map(offer)] });
  });
}
