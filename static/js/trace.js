// What a reader can do in any transcript: copy, load a long value, sort a table, follow a link to a call.

import { all, fetchText, onClick, one } from "./dom.js";
import { prepareDrawn } from "./drawn.js";

/** Long values that were loaded, by address. @type {Map<string, string>} */
const loaded = new Map();

export function enableTrace() {
  onClick("[data-load]", (button) => loadWhole(valueNear(button)));
  onClick("[data-copy]", copy);
  onClick("[data-rows]", async (button) => (await import("./table.js")).showRows(button));
  showLinked();
}

export async function showLinked() {
  if (location.hash) (await import("./links.js")).revealLinked();
}

/**
 * Before new markup replaces the old, give it the open rows, long values and table pages that the reader had.
 * @param {ParentNode} fragment
 */
export function keepReaderState(fragment) {
  for (const details of all("details[id]", fragment)) {
    details.toggleAttribute("open", document.getElementById(details.id)?.hasAttribute("open") ?? false);
  }
  for (const value of all("[data-whole]", fragment)) showIfLoaded(value);
  prepareDrawn(fragment);
  for (const table of all("[data-table]", fragment)) {
    const shown = document.getElementById(table.id);
    if (shown) table.replaceWith(shown.cloneNode(true));
  }
}

/** @param {HTMLElement} button */
function valueNear(button) {
  return one("pre", button.closest(".side, .code, .json, .copyable") ?? document);
}

/** @param {HTMLElement} value */
export async function loadWhole(value) {
  const url = value.dataset.whole;
  if (url && !loaded.has(url)) loaded.set(url, await fetchText(url));
  showIfLoaded(value);
}

/** @param {HTMLElement} value */
function showIfLoaded(value) {
  const text = loaded.get(value.dataset.whole ?? "");
  if (text === undefined || value.hasAttribute("data-loaded")) return;
  one("code", value).textContent = text;
  value.toggleAttribute("data-loaded", true);
}

/** @param {HTMLElement} button */
async function copy(button) {
  const value = valueNear(button);
  if (!navigator.clipboard) {
    // Over plain HTTP there is no clipboard, so leave the copying to the reader.
    await loadWhole(value);
    return getSelection()?.selectAllChildren(value);
  }
  const url = value.dataset.whole;
  await navigator.clipboard.writeText(url ? await fetchText(url) : (value.textContent ?? ""));
  const [label, copied] = [button.textContent, one("[data-copied]").dataset.copied ?? ""];
  if (label === copied) return;
  button.textContent = copied;
  setTimeout(() => button.replaceChildren(label ?? ""), 1200);
}
