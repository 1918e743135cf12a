// The text box: sending, and never losing what was typed.

import * as attachments from "./attachments.js";
import { all, one } from "./dom.js";

const form = /** @type {HTMLFormElement} */ (one("#composer"));
const box = /** @type {HTMLTextAreaElement} */ (one("textarea", form));
const problem = one("#problem");
const user = one("#chat").dataset.user;
// Safari ends a composition before the keydown that confirms it, which then has this code.
const COMPOSING = 229;

/** @param {(text: string, attached: attachments.Attached[]) => void} send */
export function enableComposer(send) {
  box.readOnly = false; // Until now, Enter would have done nothing.
  attachments.enableAttachments(showProblem);
  write(box.value || (sessionStorage.getItem(draftKey()) ?? ""));
  box.addEventListener("input", () => write(box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === COMPOSING) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (attachments.isUploading()) return showProblem(one("#attachments").dataset.busy);
    if (!box.value.trim() && !attachments.ready().length) return;
    if ([...box.value].length > Number(form.dataset.limit)) return showProblem(form.dataset.tooLong);
    send(box.value, attachments.ready());
    attachments.clear();
    write("");
  });
}

/** Put text back, in front of whatever was typed since. @param {string} text @param {attachments.Attached[]} attached */
export function giveBack(text, attached) {
  attachments.restore(attached);
  write([text, box.value].filter(Boolean).join("\n\n"));
}

/**
 * Stop hands pending messages back through the transcript, so that a lost frame can't lose them.
 * @param {(id: string) => void} confirm
 */
export function takeReturned(confirm) {
  for (const { dataset } of all("[data-returned]").reverse()) {
    if (!sessionStorage.getItem(`returned:${dataset.returned}`))
      giveBack(dataset.text ?? "", JSON.parse(dataset.attachments ?? "[]"));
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
