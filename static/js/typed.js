// What is typed into a call's card or a dialog. It outlasts updates, and in its tab a reload and Back.

import { one } from "./dom.js";

const PREFIX = `typed:${one("#chat").dataset.conversation}:`;
/** Secrets are only here, and never in the browser's storage. @type {Map<string, string>} */
const inMemory = new Map();

/** @param {string} key */
export function read(key) {
  return inMemory.get(key) ?? sessionStorage.getItem(PREFIX + key);
}

/** @param {string} key @param {string} text */
export function keep(key, text, isSecret = false) {
  inMemory.set(key, text);
  if (!isSecret) sessionStorage.setItem(PREFIX + key, text);
}

/** @param {string} key */
export function forget(key) {
  inMemory.delete(key);
  sessionStorage.removeItem(PREFIX + key);
}

/** All that this chat has kept, which is then forgotten. */
export function takeAll() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  const texts = keys.map((key) => sessionStorage.getItem(key) ?? "");
  for (const key of keys) sessionStorage.removeItem(key);
  return texts;
}

/**
 * Show a dialog whose text is kept under `key` until it is saved or cancelled. Esc only puts it aside.
 * @param {HTMLDialogElement} dialog @param {string} key @param {string} text
 */
export function showDialog(dialog, key, text) {
  const box = /** @type {HTMLTextAreaElement} */ (dialog.querySelector("textarea"));
  box.value = read(key) ?? text;
  box.oninput = () => keep(key, box.value);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && forget(key);
  dialog.showModal();
}
