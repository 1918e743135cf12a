// Folding a group of calls under its head, and a finished turn's earlier steps under their line.

import { all, onClick } from "./dom.js";

/** What the reader chose, by the id of a fold's button. @type {Map<string, boolean>} */
const opened = new Map();

export function enableFolds() {
  onClick("[data-fold]", (button) => choose(button.id, button.ariaExpanded !== "true"));
}

/** @param {Element} place */
export function unfoldAround(place) {
  const head = place.closest(".group")?.querySelector("[data-fold]");
  const step = place.closest("[data-step-of]") ?? place.querySelector("[data-step-of]");
  for (const id of [head?.id, step?.getAttribute("data-step-of")]) if (id) choose(id, true);
}

/** Give new markup the reader's choices. A step in which they have a row open isn't folded away.
 * @param {ParentNode} fragment
 */
export function keepFolds(fragment) {
  for (const { dataset } of all("[data-step-of]:has(details[open])", fragment)) {
    if (dataset.stepOf && !opened.has(dataset.stepOf)) choose(dataset.stepOf, true);
  }
  show(fragment);
}

/** @param {string} id @param {boolean} isOpen */
function choose(id, isOpen) {
  opened.set(id, isOpen);
  show(document);
}

/** @param {ParentNode} root */
function show(root) {
  for (const [id, isOpen] of opened) {
    root.querySelector(`#${id}`)?.setAttribute("aria-expanded", String(isOpen));
    for (const step of all(`[data-step-of="${id}"]`, root)) step.hidden = !isOpen;
  }
}
