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
  if (!styles.isConnected && root.querySelector(".formula, .diagram")) {
    document.head.append(styles);
    addMathsFont();
  }
  for (const figure of all(".diagram:has(img)", root)) {
    if (!failed.has(one("img", figure).getAttribute("src"))) continue;
    figure.toggleAttribute("data-undrawn", true);
    one("details", figure).toggleAttribute("open", true);
  }
}

/** A style sheet can't name it, since it is under Tooltrail's prefix and not among the static files. */
function addMathsFont() {
  const address = one("meta[name=tooltrail-maths-font]").getAttribute("content");
  const sources = `local("STIX Two Math"), local("Cambria Math"), url("${address}")`;
  document.fonts.add(new FontFace("Tooltrail Math", sources, { display: "swap" }));
}

/** @param {HTMLImageElement} image */
function fail(image) {
  failed.add(image.getAttribute("src"));
  prepareDrawn(document);
}
