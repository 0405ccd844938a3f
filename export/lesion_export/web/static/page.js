import { drawMask, loadModel } from "./model.js";

const MAX_PIXELS = 4096 * 4096; // the largest canvas that every phone allows
const $ = (id) => document.getElementById(id);
const say = (text) => ($("status").textContent = text);
const scratch = document.createElement("canvas");

let action = 0; // counts the visitor's actions, since the latest always wins
let stream = null;
let result = null;

say("Loading the model…");
const loading = loadModel();
loading.then(
  () => {
    $("controls").disabled = false;
    if (!action) say("Ready.");
  },
  (error) => say(`The model could not be loaded: ${error.message}`),
);

function beginAction() {
  stream?.getTracks().forEach((track) => track.stop());
  stream = null;
  $("camera").textContent = "Use the camera";
  const own = ++action;
  return () => own === action;
}

function clear(message) {
  result = null;
  $("photo").hidden = $("mask").hidden = $("download").disabled = true;
  $("hint").hidden = false;
  $("areas").replaceChildren();
  say(message);
}

/** Transparency becomes black, as in lesion-segment. */
function pixelsOf(source, width, height) {
  const scale = Math.min(1, Math.sqrt(MAX_PIXELS / (width * height)));
  [scratch.width, scratch.height] = [width, height].map((n) => Math.max(1, Math.floor(n * scale)));
  const context = scratch.getContext("2d", { alpha: false, willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(source, 0, 0, scratch.width, scratch.height);
  return context.getImageData(0, 0, scratch.width, scratch.height);
}

/** The photo and its mask appear together, so that they always match. */
async function show(pixels, name, isLatest) {
  const { classes, segment } = await loading;
  const mask = await segment(pixels);
  if (!isLatest()) return;
  const { width, height } = pixels;
  Object.assign($("photo"), { width, height }).getContext("2d").putImageData(pixels, 0, 0);
  const counts = drawMask($("mask"), mask, classes.map((each) => [each.value, each.colour]));
  const rows = classes.filter((each) => counts[each.value]).map(({ value, name, colour }) => {
    const row = document.createElement("li");
    const percent = ((100 * counts[value]) / (width * height)).toPrecision(3);
    row.textContent = `${name}: ${counts[value].toLocaleString("en")} px, ${percent}% of the image`;
    row.style.setProperty("--colour", `rgb(${colour})`);
    return row;
  });
  const nothing = "No lesion outlined. That says what the model did, and nothing about the skin.";
  $("areas").replaceChildren(...(rows.length ? rows : [nothing]));
  $("photo").hidden = $("mask").hidden = $("download").disabled = false;
  $("hint").hidden = true;
  result = { mask, name, classes };
}

async function openPhoto(file) {
  if (!file) return;
  const isLatest = beginAction();
  clear(`Segmenting ${file.name}…`);
  try {
    // The model was trained on the values in the file, whatever its colour profile.
    const photo = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
      throw new Error("this browser cannot read it. Save it as a JPEG or PNG.");
    });
    const pixels = pixelsOf(photo, photo.width, photo.height);
    const reduced = pixels.width < photo.width ? "reduced to " : "";
    photo.close();
    await show(pixels, file.name.replace(/\.[^.]*$/, ""), isLatest);
    if (isLatest()) say(`${file.name}, ${reduced}${pixels.width} × ${pixels.height} px`);
  } catch (error) {
    if (isLatest()) clear(`${file.name}: ${error.message ?? error}`);
  }
}

async function toggleCamera() {
  const wasOn = stream;
  const isLatest = beginAction();
  if (wasOn) return say("The camera is off.");
  try {
    if (!isSecureContext) throw new Error("browsers allow it only on https or localhost");
    const wanted = { video: { facingMode: "environment", width: 1280, height: 720 } };
    const opened = await navigator.mediaDevices.getUserMedia(wanted);
    if (!isLatest()) return opened.getTracks().forEach((track) => track.stop());
    const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
    video.srcObject = stream = opened;
    $("camera").textContent = "Stop the camera";
    await video.play();
    if (isLatest()) say("Live. Stop the camera to keep a frame.");
    while (isLatest()) {
      if (!opened.active) throw new Error("it stopped sending frames");
      await show(pixelsOf(video, video.videoWidth, video.videoHeight), "camera", isLatest);
      await new Promise(requestAnimationFrame);
    }
  } catch (error) {
    if (!isLatest()) return;
    beginAction();
    say(`The camera cannot be used: ${error.message ?? error}`);
  }
}

function download() {
  const { mask, name, classes } = result;
  const canvas = document.createElement("canvas");
  drawMask(canvas, mask, [[0, [0, 0, 0]], ...classes.map((each) => [each.value, each.maskColour])]);
  canvas.toBlob((png) => {
    const href = URL.createObjectURL(png);
    Object.assign(document.createElement("a"), { href, download: `${name}_segmentation.png` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  openPhoto(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
$("camera").onclick = toggleCamera;
$("download").onclick = download;
document.onpaste = (event) => openPhoto(event.clipboardData.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  openPhoto(event.dataTransfer.files[0]);
};
