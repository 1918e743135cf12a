// An input or a result as its reader wants it: as a tree or raw, narrow or wide, clipped or whole.
// The server sends each as raw text, in a box marked data-value.

import { all, fetchText, onClick, one } from "./dom.js";
import { treeOf } from "./tree.js";

/** JSON that is no longer than this is loaded whole when it is opened, since a part makes no tree. */
const LONGEST_LOADED_UNASKED = 300_000;
/** Long values that were loaded, by address. @type {Map<string, string>} */
const loaded = new Map();
/** By box: what the reader chose, and the tree, with the text that it shows.
 * @type {Map<string, {isRaw?: boolean, isWide?: boolean, text?: string, tree?: HTMLElement | null}>}
 */
const views = new Map();

export function enableValues() {
  onClick("[data-load]", (button) => loadWhole(one("pre", boxOf(button))));
  onClick("[data-view]", (button) => choose(boxOf(button), { isRaw: button.dataset.view === "raw" }));
  onClick("[data-widen]", (button) => choose(boxOf(button), { isWide: button.ariaPressed !== "true" }));
  document.addEventListener(
    "toggle",
    ({ target }) => {
      if (target instanceof Element) showValues(target);
    },
    true,
  );
  showValues(document);
}

/** Call it when new markup is in the page. @param {ParentNode} root */
export function showValues(root) {
  for (const box of all("[data-value]:not(details:not([open]) *)", root)) {
    show(box);
    const value = one("pre", box);
    const size = box.querySelector("[data-size]")?.getAttribute("data-size");
    const isJson = /^\s*[{[]/.test(value.textContent ?? "");
    // If loading fails, the clipped text stays, with its button.
    if (isJson && size && Number(size) <= LONGEST_LOADED_UNASKED) loadWhole(value).catch(() => {});
  }
}

/** Give new markup the long texts that are in the page, so that patching leaves them be. @param {ParentNode} root */
export function keepLoaded(root) {
  all("[data-whole]", root).forEach(showIfLoaded);
}

/** @param {HTMLElement} value */
export async function loadWhole(value) {
  const url = value.dataset.whole;
  if (!url || value.hasAttribute("data-loaded")) return;
  if (!loaded.has(url)) loaded.set(url, await fetchText(url));
  showIfLoaded(value);
  show(boxOf(value));
}

/** @param {HTMLElement} box @param {{isRaw?: boolean, isWide?: boolean}} choice */
export function choose(box, choice) {
  views.set(box.id, { ...views.get(box.id), ...choice });
  show(box);
}

/** @param {HTMLElement} box */
function show(box) {
  const value = one("pre", box);
  const view = views.get(box.id) ?? {};
  const text = value.textContent ?? "";
  if (view.text !== text) {
    view.tree?.remove();
    views.set(box.id, Object.assign(view, { text, tree: treeOf(text) }));
  }
  if (view.tree && view.tree.parentNode !== box) value.after(view.tree);
  box.dataset.value = view.tree && !view.isRaw ? "tree" : "raw";
  one(".views", box).hidden = !view.tree;
  for (const button of all("[data-view]", box)) {
    button.ariaPressed = String(button.dataset.view === box.dataset.value);
  }
  box.querySelector("[data-widen]")?.setAttribute("aria-pressed", String(Boolean(view.isWide)));
}

/** @param {HTMLElement} value */
function showIfLoaded(value) {
  const text = loaded.get(value.dataset.whole ?? "");
  if (text === undefined || value.hasAttribute("data-loaded")) return;
  one("code", value).textContent = text;
  value.toggleAttribute("data-loaded", true);
}

/** @param {HTMLElement} inside */
function boxOf(inside) {
  return /** @type {HTMLElement} */ (inside.closest("[data-value]"));
}
