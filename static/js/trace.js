// What a reader can do in any transcript: copy, fold, view a value, sort a table, follow a link to a call.

import { copy } from "./copy.js";
import { all, onClick } from "./dom.js";
import { prepareDrawn } from "./drawn.js";
import { enableFolds, keepFolds } from "./folds.js";
import { enableValues, keepLoaded } from "./values.js";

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
