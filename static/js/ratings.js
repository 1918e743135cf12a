// The thumbs under an answer, and their comment.

import { onClick, one } from "./dom.js";
import { showProblem } from "./problem.js";
import { pauseActions } from "./requests.js";
import * as typed from "./typed.js";

/** @param {import("./requests.js").Request} request */
export function enableRatings(request) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#comment"));
  const [box, error] = [
    /** @type {HTMLTextAreaElement} */ (one("textarea", dialog)),
    one(".form-error", dialog),
  ];
  let commented = {};

  onClick("[data-rate]", async (thumb) => {
    pauseActions(); // The second click of a double click would take the rating back.
    const isGood = thumb.ariaPressed === "true" ? null : thumb.dataset.rate === "good";
    showProblem(
      await request({ type: "rate", message: thumb.parentElement?.dataset.message, is_good: isGood }),
    );
  });
  onClick("[data-comment]", (button) => {
    const thumbs = /** @type {HTMLElement} */ (button.parentElement);
    const isGood = one("[data-rate=good]", thumbs).ariaPressed === "true";
    commented = { type: "rate", message: thumbs.dataset.message, is_good: isGood };
    error.textContent = "";
    const key = `comment ${thumbs.dataset.message}`;
    typed.showDialog(dialog, key, button.dataset.comment ?? "");
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    error.textContent = await request({ ...commented, text: box.value });
    if (!error.textContent) dialog.close("saved");
  });
}
