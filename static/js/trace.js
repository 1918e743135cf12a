// What a reader can do in any transcript: copy, fold, view a value, sort a table, follow a link to a call.

import { all, fetchText, onClick, one } from "./dom.js";
import { prepareDrawn } from "./drawn.js";
import { enableFolds, keepFolds } from "./folds.js";
import { enableValues, keepLoaded, loadWhole } from "./values.js";

export function enableTrace() {
  enableValues();
  enableFolds();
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
 * @param {Set<string>} open The ids of the details that were open before this update began.
 */
export function keepReaderState(fragment, open) {
  for (const details of all("details[id]", fragment)) {
    details.toggleAttribute("open", open.has(details.id));
  }
  keepLoaded(fragment);
  keepFolds(fragment);
  prepareDrawn(fragment);
  for (const table of all("[data-table]", fragment)) {
    const shown = document.getElementById(table.id);
    if (shown) table.replaceWith(shown.cloneNode(true));
  }
}

/** Copies what is at the address that the button names, or else the text near it. @param {HTMLElement} button */
async function copy(button) {
  const value = button.closest("[data-value], .code, .copyable")?.querySelector("pre");
  const url = button.dataset.copy || value?.dataset.whole;
  if (!navigator.clipboard) {
    // Over plain HTTP there is no clipboard, so leave the copying to the reader.
    if (!value) return window.open(url);
    await loadWhole(value);
    button.parentElement
      ?.querySelector("[data-view=raw]")
      ?.dispatchEvent(new Event("click", { bubbles: true }));
    return getSelection()?.selectAllChildren(value);
  }
  // Safari lets only the click itself write, so the clipboard is given a promise of the text.
  const text = url ? fetchText(url) : Promise.resolve(value?.textContent ?? "");
  const content = text.then((each) => new Blob([each], { type: "text/plain" }));
  await navigator.clipboard.write([new ClipboardItem({ "text/plain": content })]);
  const label = button.querySelector("span") ?? button;
  const [words, className, copied] = [
    label.textContent,
    label.className,
    one("[data-copied]").dataset.copied,
  ];
  if (words === copied) return;
  Object.assign(label, { textContent: copied, className: "" });
  setTimeout(() => Object.assign(label, { textContent: words, className }), 1200);
}
