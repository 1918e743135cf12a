// The dialog in which a message, a call's input or its result is edited.

import { fetchText, onClick, one } from "./dom.js";
import { OFFLINE, showProblem } from "./problem.js";
import * as typed from "./typed.js";

const dialog = /** @type {HTMLDialogElement} */ (one("#editor"));
const box = /** @type {HTMLTextAreaElement} */ (one("textarea", dialog));
const isError = /** @type {HTMLInputElement} */ (one("[name=is_error]", dialog));
const problem = one(".form-error", dialog);

/** @param {import("./requests.js").Request} request */
export function enableEditor(request) {
  let frame = {};
  onClick("[data-edit]", async (button) => {
    const { edit: type, message, call, from } = button.dataset;
    const text = from
      ? await fetchText(from).catch(() => null)
      : (document.querySelector(`#m${message} .said`)?.textContent ?? "");
    showProblem(text === null ? OFFLINE : "");
    if (text === null) return;
    frame = { type, message, call };
    one("h2", dialog).textContent = dialog.dataset[`${type}Title`] ?? "";
    one("label", dialog).hidden = type !== "replace";
    isError.checked = false;
    problem.textContent = "";
    typed.showDialog(dialog, `${type} ${message ?? call}`, text);
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault(); // The dialog stays open until the server has stored the text.
    const refusal = await request({ ...frame, text: box.value, is_error: isError.checked });
    problem.textContent = refusal;
    if (refusal === "") dialog.close("saved");
  });
}
