// What a person has typed and not sent. A tab keeps it through reloads and Back.

import { newAddress } from "./addresses.js";
import { one } from "./dom.js";

// The composer's draft: its text and its choices.
// A tab's storage goes with the tab, so the text is also left in the browser's, for the chat's next page.

/** @typedef {"draft" | "choices"} Part */

const user = one("#chat").dataset.user;

/** @param {Part} part */
export function read(part) {
  return sessionStorage.getItem(key(part, location.pathname));
}

/** @param {Part} part @param {string} value */
export function keep(part, value) {
  sessionStorage.setItem(key(part, location.pathname), value);
}

/** As the page goes. Another tab may have left a draft here too. */
export function leaveBehind() {
  const own = read("draft");
  if (own) localStorage.setItem(key("draft", location.pathname), withLeftBehind(own));
}

/** Takes what a page has left here, which is often this very text. @param {string} text */
export function withLeftBehind(text) {
  const left = localStorage.getItem(key("draft", location.pathname)) ?? "";
  localStorage.removeItem(key("draft", location.pathname));
  if (left.includes(text)) return left;
  return [left, text].filter(Boolean).join("\n\n");
}

/** Change the page's address, and move the draft, which is kept by address. @param {string} path */
export function moveTo(path) {
  for (const part of /** @type {const} */ (["draft", "choices"])) {
    const value = read(part);
    sessionStorage.removeItem(key(part, location.pathname));
    if (value !== null) sessionStorage.setItem(key(part, path), value);
  }
  history.replaceState(null, "", path);
}

/** Carry what was never sent to the page of a new chat. @param {string[]} unsent */
export function leaveDeleted(unsent) {
  const texts = [...unsent, read("draft")];
  sessionStorage.removeItem(key("draft", location.pathname));
  texts.push(sessionStorage.getItem(key("draft", newAddress)));
  sessionStorage.setItem(key("draft", newAddress), texts.filter(Boolean).join("\n\n"));
  sessionStorage.setItem("tooltrail-deleted", "yes");
  location.replace(newAddress);
}

/** True once, on the page that `leaveDeleted` led to. */
export function comesFromDeleted() {
  const wasDeleted = sessionStorage.getItem("tooltrail-deleted") !== null;
  sessionStorage.removeItem("tooltrail-deleted");
  return wasDeleted;
}

/** @param {Part} part @param {string} path */
function key(part, path) {
  return `${part}:${user}:${path}`;
}

// What is typed into a call's card or a dialog. It outlasts updates, and in its tab a reload and Back.

const TYPED_PREFIX = `typed:${one("#chat").dataset.conversation}:`;
/** Secrets are only here, and never in the browser's storage. @type {Map<string, string>} */
const inMemory = new Map();

/** @param {string} key */
export function readTyped(key) {
  return inMemory.get(key) ?? sessionStorage.getItem(TYPED_PREFIX + key);
}

/** @param {string} key @param {string} text */
export function keepTyped(key, text, isSecret = false) {
  inMemory.set(key, text);
  if (!isSecret) sessionStorage.setItem(TYPED_PREFIX + key, text);
}

/** @param {string} key */
export function forgetTyped(key) {
  inMemory.delete(key);
  sessionStorage.removeItem(TYPED_PREFIX + key);
}

/** All that this chat has kept, which is then forgotten. */
export function takeAllTyped() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(TYPED_PREFIX));
  const texts = keys.map((key) => sessionStorage.getItem(key) ?? "");
  for (const key of keys) sessionStorage.removeItem(key);
  return texts;
}
