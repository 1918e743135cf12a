// What a reader can do in any transcript: copy, fold, view a value, sort a table, follow a link to a call.

import { all, fetchHtml, fetchText, onClick, one } from "./dom.js";
import { prepareDrawn } from "./drawn.js";
import { morph } from "./morph.js";
import { enableValues, keepLoaded } from "./values.js";

export function enableTrace() {
  enableValues();
  enableFolds();
  onClick("[data-copy]", copy);
  onClick("[data-save]", save);
  onClick("[data-rows]", showRows);
  onClick(".cited a[href]", (link) => /** @type {HTMLElement} */ (link.closest(".cited")).hidePopover());
  showLinked();
}

export function showLinked() {
  if (location.hash) revealLinked();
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

// Folding a group of calls under its head, and a finished turn's earlier steps under their line.

/** What the reader chose, by the id of a fold's button. @type {Map<string, boolean>} */
const openFolds = new Map();

function enableFolds() {
  onClick("[data-fold]", (button) => setFold(button.id, button.ariaExpanded !== "true"));
}

/** @param {Element} place */
function unfoldAround(place) {
  const head = place.closest(".group")?.querySelector("[data-fold]");
  const step = place.closest("[data-step-of]") ?? place.querySelector("[data-step-of]");
  for (const id of [head?.id, step?.getAttribute("data-step-of")]) if (id) setFold(id, true);
}

/** Give new markup the reader's choices. A step in which they have a row open isn't folded away.
 * @param {ParentNode} fragment
 */
function keepFolds(fragment) {
  for (const { dataset } of all("[data-step-of]:has(details[open])", fragment)) {
    if (dataset.stepOf && !openFolds.has(dataset.stepOf)) setFold(dataset.stepOf, true);
  }
  showFolds(fragment);
}

/** @param {string} id @param {boolean} isOpen */
function setFold(id, isOpen) {
  openFolds.set(id, isOpen);
  showFolds(document);
}

/** @param {ParentNode} root */
function showFolds(root) {
  for (const [id, isOpen] of openFolds) {
    root.querySelector(`#${id}`)?.setAttribute("aria-expanded", String(isOpen));
    for (const step of all(`[data-step-of="${id}"]`, root)) step.hidden = !isOpen;
  }
}

// Showing the place that the page's address names. chatapp/render/transcript/links.py writes such addresses.

/** @returns {{id: string, message?: string, call?: string, find: string | null}} */
export function linked() {
  const query = new URLSearchParams(location.search);
  const id = location.hash.slice(1);
  const message = /^(?:m|call-|late-)(\d+)/.exec(id)?.[1];
  const call = /^\d+$/.exec(query.get("call") ?? "")?.[0];
  return { id, message, call, find: query.get("find") };
}

/** @returns {boolean} False if the place isn't on the page, or its row shows another execution. */
export function revealLinked() {
  const { id, call, find } = linked();
  const place = document.getElementById(id);
  for (const other of all(".linked")) other.classList.remove("linked");
  // A place is revealed again once the socket is open. Its marks stay until the new ones replace them.
  if (!place || !find) CSS.highlights?.delete("found");
  if (!place?.closest("#log")) return false;
  if (call && !document.querySelector(`[data-execution="${call}"]`)) return false;
  unfoldAround(place);
  place.closest(".nested")?.closest(".delegated")?.querySelector("details")?.setAttribute("open", "");
  place.querySelector(":scope.call > details")?.setAttribute("open", "");
  place.classList.add("linked"); // CSS's :target doesn't match an element that arrives after the page.
  place.scrollIntoView({ block: place.matches(".item") ? "start" : "center" });
  if (find) import("./matches.js").then(({ showMatches }) => showMatches(place, find.split(" ")));
  return true;
}

// Sorting and paging a tool's table. The server does both.

/** The address that each table was last asked for, by its id. @type {Map<string, string>} */
const askedRows = new Map();

/** @param {HTMLElement} button */
async function showRows(button) {
  const pressed = button.closest("[data-table]");
  if (!pressed || button.ariaDisabled) return;
  const url = `${pressed.getAttribute("data-table")}?${button.dataset.rows}`;
  askedRows.set(pressed.id, url);
  pressed.ariaBusy = "true";
  one(".output-problem", pressed).hidden = true;
  const page = await fetchHtml(url);
  const card = document.getElementById(pressed.id); // An update may have replaced it meanwhile.
  if (!card || askedRows.get(card.id) !== url) return;
  card.ariaBusy = null;
  one(".output-problem", card).hidden = page !== null;
  if (!page) return;
  for (const piece of [".output-controls", ".output-rows"]) morph(one(piece, card), one(piece, page));
  one(".output-scroll", card).scrollTop = 0;
}

/** Download a code block as a file. @param {HTMLElement} button */
function save(button) {
  const code = button.closest(".code")?.querySelector("pre")?.textContent ?? "";
  const href = URL.createObjectURL(new Blob([code], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: button.dataset.save }).click();
  URL.revokeObjectURL(href);
}

// The Copy buttons. Each says whether it has copied.

const SAID_FOR_MS = 2000;

/** Copies what is at the address that the button names, or else the text near it. @param {HTMLElement} button */
async function copy(button) {
  const value = button.closest("[data-value], .code, .copyable")?.querySelector("pre");
  const url = button.dataset.copy || value?.dataset.whole;
  const text = url ? fetchText(url) : Promise.resolve(value?.textContent ?? "");
  const { copied = "", notCopied = "" } = one("[data-copied]").dataset;
  try {
    await Promise.all([text, writeToClipboard(text)]);
    flashLabel(button, copied);
  } catch {
    flashLabel(button, notCopied);
  }
}

/** @param {Promise<string>} text */
async function writeToClipboard(text) {
  if (navigator.clipboard) {
    // Safari lets only the click itself write, so the clipboard is given a promise of the text.
    const content = text.then((each) => new Blob([each], { type: "text/plain" }));
    content.catch(() => {}); // The caller reports it.
    return navigator.clipboard.write([new ClipboardItem({ "text/plain": content })]);
  }
  // Over plain HTTP a page has only the older way.
  const content = await text;
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", content);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) throw new Error("The browser refused to copy.");
}

/** Show words in place of the button's own, for a moment. @param {HTMLElement} button @param {string} words */
function flashLabel(button, words) {
  const label = button.querySelector("span") ?? button;
  const { textContent: before, className } = label;
  label.textContent = words;
  if (button.dataset.isSaying) return;
  button.dataset.isSaying = "yes";
  label.className = "";
  setTimeout(() => {
    Object.assign(label, { textContent: before, className });
    delete button.dataset.isSaying;
  }, SAID_FOR_MS);
}
