// Messages that the server hasn't acknowledged. They are kept in localStorage, and sent again at each
// connection. Each has an id, and the server ignores an id that it has seen.

import { make, one } from "./dom.js";

/** @typedef {{frame: {type: string, id: string, text: string}, attached: import("./attachments.js").Attached[], conversation: string, newAt: string, at: number}} Letter */

const PREFIX = `outbox:${one("#chat").dataset.user}:`;

/** @returns {Letter[]} */
export function letters() {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => JSON.parse(localStorage[key]))
    .sort((a, b) => a.at - b.at);
}

/** @param {Letter} letter */
export function keep(letter) {
  localStorage.setItem(PREFIX + letter.frame.id, JSON.stringify(letter));
}

/** @param {string} id @returns {Letter | null} */
export function take(id) {
  const letter = JSON.parse(localStorage.getItem(PREFIX + id) ?? "null");
  localStorage.removeItem(PREFIX + id);
  return letter;
}

/** @param {string} conversation */
export function show(conversation) {
  const unsent = one("#unsent");
  const { label = "" } = unsent.dataset;
  const mine = letters().filter((letter) => letter.conversation === conversation);
  unsent.replaceChildren(
    ...mine.map(({ frame }) => make("div", "said pending", frame.text, make("small", "", label))),
  );
}

/** crypto.randomUUID() is missing over plain HTTP. */
export function newId() {
  const hex = [...crypto.getRandomValues(new Uint8Array(16))]
    .map((n) => n.toString(16).padStart(2, "0"))
    .join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
