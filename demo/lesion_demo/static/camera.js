// Taking a photo: with a phone's own camera app, or else in a dialog that shows the webcam.
import { notify } from "./connection.js";
import { onActions, onChoice } from "./controls.js";

/** Returns what opens the camera. */
export function camera(dialog, onFiles) {
  const [video, cameraApp] = [dialog.querySelector("video"), dialog.querySelector("input")];
  const stop = () => video.srcObject?.getTracks().forEach((track) => track.stop());
  const shoot = async () => {
    await video.play(); // the first frame may still be on its way
    if (!dialog.open) return;
    const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => onFiles([new File([blob], "camera.jpg")]), "image/jpeg", 0.95);
    dialog.close();
  };
  onChoice(cameraApp, onFiles);
  onActions(dialog, { shoot, close: () => dialog.close() });
  dialog.addEventListener("close", stop);

  return async () => {
    if (matchMedia("(pointer: coarse)").matches || !navigator.mediaDevices) return cameraApp.click();
    try {
      const stream = await navigator.mediaDevices.getUserMedia({ video: { width: { ideal: 4096 } } });
      stop();
      video.srcObject = stream;
      dialog.showModal();
    } catch (error) {
      notify("alert", `The camera cannot be used: ${error.message}`);
    }
  };
}
