// A part of the page that shows the server's HTML for the latest state that it was given.
import { Refusal, ask, notify } from "./connection.js";

/** Change only what differs, so that a press, the focus and a scroll position outlive an update. */
function patch(old, fresh) {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.slice(0, olds.length).forEach((node, index) => {
    if (olds[index].cloneNode().isEqualNode(node.cloneNode())) patch(olds[index], node);
    else olds[index].replaceWith(node);
  });
  olds.slice(news.length).forEach((node) => node.remove());
  news.slice(olds.length).forEach((node) => old.appendChild(node));
}

export const report = (error) => notify("alert", error.message);

export class View {
  #request;

  constructor(element, { onPaint, onRefusal = report } = {}) {
    Object.assign(this, { element, onPaint, onRefusal });
  }

  /** What is shown is out of date, and no answer that is on its way will be shown. */
  outdate() {
    this.#request?.abort();
    this.element.classList.add("outdated");
    this.element.setAttribute("aria-busy", true);
  }

  clear() {
    this.outdate();
    for (const slot of this.element.querySelectorAll("[data-slot]")) slot.replaceChildren();
    this.#settle();
  }

  /** `finish` is further work that belongs to this state, and that the next state ends. */
  async show(route, state, finish) {
    this.outdate();
    const { signal } = (this.#request = new AbortController());
    const paint = async (answer) => {
      const parsed = Object.assign(document.createElement("template"), { innerHTML: await answer.text() });
      signal.throwIfAborted();
      for (const slot of this.element.querySelectorAll("[data-slot]")) {
        patch(slot, parsed.content.querySelector(`[data-slot=${slot.dataset.slot}]`) ?? new DocumentFragment());
      }
      this.element.classList.remove("outdated");
      this.onPaint?.();
    };
    try {
      await paint(await ask(route, state, signal, paint));
      await finish?.(signal);
      if (!signal.aborted) this.#settle();
    } catch (error) {
      if (signal.aborted) return;
      this.#settle();
      if (!(error instanceof Refusal)) throw error;
      this.onRefusal(error);
    }
  }

  #settle() {
    this.element.classList.remove("outdated");
    this.element.setAttribute("aria-busy", false);
  }
}
