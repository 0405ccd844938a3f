// The standalone graph does all the segmenting. This moves pixels into it and out of it.
import * as ort from "./ort.wasm.bundle.min.mjs";

ort.env.wasm.numThreads = 1; // more need cross-origin isolation, which a static host may not give
ort.env.wasm.proxy = true; // in a worker, so that the page stays responsive

export async function loadModel() {
  const [session, classes] = await Promise.all([
    ort.InferenceSession.create(new URL("model.onnx", import.meta.url).href),
    fetch("classes.json").then((reply) => reply.json()),
  ]);
  let last = Promise.resolve(); // a session takes one call at a time

  /** The class value of each pixel of an ImageData. */
  async function segment({ data, width, height }) {
    const rgb = new Uint8Array(width * height * 3);
    for (let from = 0, to = 0; to < rgb.length; from += 4, to += 3) {
      rgb[to] = data[from];
      rgb[to + 1] = data[from + 1];
      rgb[to + 2] = data[from + 2];
    }
    const run = () => session.run({ image: new ort.Tensor("uint8", rgb, [height, width, 3]) });
    last = last.then(run, run);
    return { values: (await last).mask.data, width, height };
  }
  return { classes, segment };
}

/** Draw a mask, with a colour for each class value. Returns how many pixels have each value. */
export function drawMask(canvas, { values, width, height }, colours) {
  const palette = new Uint8Array(256 * 4);
  for (const [value, colour] of colours) palette.set([...colour, 255], 4 * value);
  const image = new ImageData(width, height);
  const [from, to] = [palette, image.data].map((bytes) => new Uint32Array(bytes.buffer));
  const counts = new Uint32Array(256);
  for (let i = 0; i < values.length; i++) {
    to[i] = from[values[i]];
    counts[values[i]]++;
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  return counts;
}
