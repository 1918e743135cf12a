// Pointing at a call, or focusing it, lights its request, its bar and its result.
// A click on its id keeps them lit.

import { all, onClick } from "./dom.js";
import { reveal } from "./present-stage.js";

/** @type {string | undefined} */
let kept;

export function enablePointing() {
  document.addEventListener("pointerover", point);
  document.addEventListener("focusin", point);
  onClick(".id", (id, event) => {
    event.preventDefault(); // In the history, the rest of a line opens its JSON.
    if (event.detail > 1) return;
    const call = callAt(id);
    kept = kept === call ? undefined : call;
    for (const button of all("button.id")) button.ariaPressed = String(callAt(button) === kept);
    light(call);
  });
}

/** @param {Event} event */
function point({ target }) {
  if (!(target instanceof Element)) return;
  const call = callAt(target);
  light(call ?? kept);
  if (!(call && target.matches(".id, :focus"))) return;
  for (const list of all(".lanes, #cards")) if (!list.contains(target)) reveal(call, list);
}

/** @param {string | undefined} call */
function light(call) {
  for (const each of all("[data-call]")) each.classList.toggle("lit", each.dataset.call === call);
}

/** @param {Element} element */
function callAt(element) {
  return element.closest("[data-call]")?.getAttribute("data-call") ?? undefined;
}
