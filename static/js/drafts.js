// What a tab keeps of an unsent message, through reloads and Back: its text and its choices.
// A tab's storage goes with the tab, so the text is also left in the browser's, for the chat's next page.

import { one } from "./dom.js";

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
  texts.push(sessionStorage.getItem(key("draft", "/")));
  sessionStorage.setItem(key("draft", "/"), texts.filter(Boolean).join("\n\n"));
  sessionStorage.setItem("deleted", "yes");
  location.replace("/");
}

/** True once, on the page that `leaveDeleted` led to. */
export function comesFromDeleted() {
  const isSo = sessionStorage.getItem("deleted") !== null;
  sessionStorage.removeItem("deleted");
  return isSo;
}

/** @param {Part} part @param {string} path */
function key(part, path) {
  return `${part}:${user}:${path}`;
}
