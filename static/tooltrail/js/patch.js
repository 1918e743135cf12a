// Applying the server's updates to the transcript. chatapp/live/edits.py is the other half.

import { showTyped } from "./decisions.js";
import { all, parse } from "./dom.js";
import { morph, morphChildren } from "./morph.js";
import { keepReaderState } from "./trace.js";
import { showValues } from "./values.js";

/**
 * @typedef {{at: number, insert?: string, remove?: number, head?: number, html?: string, tail?: number}} Edit
 * @typedef {{id: string, parts?: string[], edits?: Edit[]}} Item
 * @typedef {{items: Item[], whole?: boolean, state?: string}} Update
 */

/** Each item's parts as the server sent them. Edits count characters in these. @type {Map<string, string[]>} */
const sources = new Map();
/** Noted before an update, because an edit may remove a row that a later one puts back. @type {Set<string>} */
let open = new Set();

/** @param {HTMLElement} log @param {Update} update */
export function patch(log, update) {
  open = new Set(all("details[id][open]", log).map((details) => details.id));
  if (update.whole) {
    const kept = new Set(update.items.map((item) => item.id));
    for (const element of [...log.children]) if (!kept.has(element.id)) element.remove();
  }
  /** @type {Element | null} */
  let previous = null;
  for (const item of update.items) {
    // The server drops a long turn's older steps, but not from under a reader who has them open.
    if (
      item.parts?.length === 0 &&
      log.querySelector(`#${item.id} > [data-step-of]:not([hidden], [data-gap])`)
    )
      continue;
    const element = document.getElementById(item.id) ?? addItem(log, item.id, update.whole);
    if (update.whole && element.previousElementSibling !== previous) {
      log.insertBefore(element, previous ? previous.nextSibling : log.firstChild);
    }
    if (item.parts) {
      sources.set(item.id, item.parts);
      morphChildren(element, item.parts.map(build));
    }
    apply(element, sources.get(item.id) ?? [], item.edits ?? []);
    showValues(element);
    if (element.firstChild) previous = element;
    else element.remove();
  }
  if (update.state === "idle") sources.clear();
}

/** @param {HTMLElement} item @param {string[]} parts @param {Edit[]} edits */
function apply(item, parts, edits) {
  for (const [index, { at, insert, remove, head = 0, html = "", tail = 0 }] of edits.entries()) {
    if (insert !== undefined) {
      parts.splice(at, 0, insert);
      item.insertBefore(build(insert), item.children[at] ?? null);
    } else if (remove) {
      parts.splice(at, remove);
      for (let left = remove; left > 0; left--) item.children[at].remove();
    } else {
      parts[at] = parts[at].slice(0, head) + html + parts[at].slice(parts[at].length - tail);
      const isWholeAgain = edits[index + 1]?.at !== at; // A part's splices come in a row.
      if (isWholeAgain) morph(item.children[at], build(parts[at]));
    }
  }
}

/** @param {string} html */
function build(html) {
  const fragment = parse(html);
  keepReaderState(fragment, open);
  showTyped(fragment);
  return /** @type {ChildNode} */ (fragment.firstChild);
}

/** An item from above those that are loaded, as when another tab rates it, stays out of the page.
 * @param {HTMLElement} log @param {string} id @param {boolean} [isWhole]
 */
function addItem(log, id, isWhole) {
  const element = Object.assign(document.createElement("div"), { className: "item", id });
  const first = document.querySelector("#earlier + .item");
  if (!isWhole && first && Number(id.slice(1)) < Number(first.id.slice(1))) {
    element.append(...(sources.get(id) ?? []).map(build));
    return element;
  }
  return log.insertBefore(element, document.getElementById("status"));
}
