// The text box: sending, and never losing what was typed.

import { all, one } from "./dom.js";

const form = /** @type {HTMLFormElement} */ (one("#composer"));
const box = /** @type {HTMLTextAreaElement} */ (one("textarea", form));
const problem = one("#problem");
const user = one("#chat").dataset.user;
// Safari ends a composition before the keydown that confirms it, which then has this code.
const COMPOSING = 229;

/** @param {(text: string) => void} send */
export function enableComposer(send) {
  write(box.value || (sessionStorage.getItem(draftKey()) ?? ""));
  box.addEventListener("input", () => write(box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === COMPOSING) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!box.value.trim()) return;
    if ([...box.value].length > Number(form.dataset.limit)) return showProblem(form.dataset.tooLong);
    send(box.value);
    write("");
  });
}

/** Put text back, in front of whatever was typed since. @param {string} text */
export function giveBack(text) {
  write([text, box.value].filter(Boolean).join("\n\n"));
}

/**
 * Stop hands pending messages back through the transcript, so that a lost frame can't lose them.
 * @param {(id: string) => void} confirm
 */
export function takeReturned(confirm) {
  for (const { dataset } of all("[data-returned]").reverse()) {
    if (!sessionStorage.getItem(`returned:${dataset.returned}`)) giveBack(dataset.text ?? "");
    sessionStorage.setItem(`returned:${dataset.returned}`, "yes");
    confirm(dataset.returned ?? "");
  }
}

/** The draft belongs to an address, so it must move with it. @param {string} path */
export function moveTo(path) {
  sessionStorage.removeItem(draftKey());
  history.replaceState(null, "", path);
  write(box.value);
}

/** @param {string} [message] None hides it. */
export function showProblem(message) {
  problem.textContent = message ?? "";
  problem.hidden = !message;
}

/** @param {string} text */
function write(text) {
  if (box.value !== text) box.value = text; // Setting it needlessly would end a composition.
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
  sessionStorage.setItem(draftKey(), text);
}

function draftKey() {
  return `draft:${user}:${location.pathname}`;
}
