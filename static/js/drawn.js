// Formulas and diagrams: their styles load with the first one, and a failed picture gives way to its source.

import { all, onClick, one } from "./dom.js";

const styles = document.createElement("link");
Object.assign(styles, { rel: "stylesheet", href: new URL("../css/drawn.css", import.meta.url) });
const failed = new Set();

addEventListener(
  "error",
  ({ target }) => {
    if (target instanceof HTMLImageElement) fail(target);
  },
  true,
);
for (const image of document.images)
  if (image.currentSrc && image.complete && !image.naturalWidth) fail(image);
prepareDrawn(document);
onClick("[data-enlarge]", (button) => {
  button.ariaPressed = String(button.ariaPressed !== "true");
});

/** @param {ParentNode} root */
export function prepareDrawn(root) {
  if (!styles.isConnected && root.querySelector(".formula, .diagram")) document.head.append(styles);
  for (const figure of all(".diagram:has(img)", root)) {
    if (!failed.has(one("img", figure).getAttribute("src"))) continue;
    figure.toggleAttribute("data-undrawn", true);
    one("details", figure).toggleAttribute("open", true);
  }
}

/** @param {HTMLImageElement} image */
function fail(image) {
  failed.add(image.getAttribute("src"));
  prepareDrawn(document);
}
