// Requests to the server. Each can be repeated safely, and so is, until it has an answer.
const IDLE_MS = 30 * 60 * 1000;
const RETRY_MS = 1000;
const PASSING_FAULTS = [408, 429, 502, 503, 504];
const [PARTIAL, NOT_UPLOADED] = [202, 409];

const settings = () => document.querySelector("#page header").dataset;
const address = (route) => new URL(`../${route}`, import.meta.url);
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (n) => n.toString(16).padStart(2, "0")).join("");

const files = new Map();
let secret = newId();
let [usedAt, waiting] = [0, 0];

export class Refusal extends Error {
  constructor(message, upload) {
    super(message);
    this.upload = upload;
  }
}

/** Show an "alert" or a "status" over the page. Without a message, remove it. */
export function notify(role, message = "") {
  for (const notice of document.querySelectorAll(`.notice[role=${role}]`)) notice.textContent = message;
}

/** A file's part in a view's state. Its content is sent when the server asks for it. */
export function offer(file) {
  const id = newId();
  files.set(id, file);
  return { id, name: file.name };
}

const send = (route, content, signal) => {
  const isFile = content instanceof Blob;
  return fetch(address(route), {
    method: "POST",
    headers: { "X-Visitor": secret, "Content-Type": `application/${isFile ? "octet-stream" : "json"}` },
    body: isFile ? content : JSON.stringify(content),
    signal,
  });
};

/** Have the server delete these uploads or batches. */
export const withdraw = (ids) => ids.length && exchange("stay", ids).catch(() => {});

async function exchange(route, content, signal, check = () => {}) {
  for (;;) {
    await check();
    try {
      const response = await send(route, content, signal);
      if (!PASSING_FAULTS.includes(response.status)) {
        const isJson = response.headers.get("Content-Type") === "application/json";
        const body = isJson ? JSON.parse((await response.text()) || "null") : await response.blob();
        notify("status");
        return { ok: response.ok, status: response.status, body };
      }
    } catch {
      signal?.throwIfAborted();
    }
    notify("status", "No connection to the demo. Your work is safe, and goes on when it is back.");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

const refusal = ({ status, body }, upload) =>
  new Refusal(body?.message ?? `The server could not do that (HTTP ${status}).`, body?.upload ?? upload);

async function upload(id, signal) {
  const file = files.get(id);
  if (!file) throw new Refusal("The demo no longer has that image: reload the page.");
  const refuse = (cause) => Promise.reject(new Refusal(`${file.name} cannot be used: ${cause}.`, id));
  if (file.size > settings().maxFileMb * 1e6) return refuse(`it has over ${settings().maxFileMb} MB`);
  // To `fetch`, a file that cannot be read looks like a lost connection.
  const check = () => file.slice(0, 1).arrayBuffer().catch(() => refuse("it is a folder, or has changed or moved"));
  const answer = await exchange(`upload/${id}`, file, signal, check);
  if (!answer.ok) throw refusal(answer, id);
}

/** The whole answer to `state`, parsed if it is JSON, and else a blob. `onPartial` gets those that come before it. */
export async function ask(route, state, signal, onPartial) {
  waiting += 1;
  try {
    for (;;) {
      const answer = await exchange(route, state, signal);
      if (answer.status === NOT_UPLOADED) {
        await Promise.all(answer.body.map((id) => upload(id, signal)));
      } else if (!answer.ok) throw refusal(answer);
      else if (answer.status === PARTIAL) await onPartial?.(answer.body);
      else return answer.body;
    }
  } finally {
    [usedAt, waiting] = [Date.now(), waiting - 1];
  }
}

/** Keep the visitor's files on the server while the page is in use, and no longer. */
export function watchPresence() {
  const stay = () => (waiting || Date.now() - usedAt < IDLE_MS) && send("stay", []).catch(() => {});
  setInterval(stay, (settings().graceSeconds * 1000) / 4);
  addEventListener("pagehide", () => {
    if (waiting || usedAt) navigator.sendBeacon(address("leave"), secret);
  });
  // The Back button may bring the page back as it was. It is then a new visitor.
  addEventListener("pageshow", (event) => event.persisted && (secret = newId()));
}
