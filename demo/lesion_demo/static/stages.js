// The stages view follows the scene, and asks for nothing while it is out of sight.
import * as scene from "./scene.js";
import { View } from "./view.js";

export function mount(element) {
  const view = new View(element.querySelector("[data-route]"));
  let isCurrent = false;
  const refresh = () => {
    element.querySelector(".welcome").hidden = Boolean(scene.wanted);
    if (isCurrent || !scene.isAccepted || !element.offsetParent) return;
    isCurrent = true;
    view.show("stages", scene.shown);
  };
  scene.on("wanted", () => {
    isCurrent = false;
    view.clear();
    refresh();
  });
  scene.on("shown", refresh);
  new ResizeObserver(refresh).observe(element);
}
