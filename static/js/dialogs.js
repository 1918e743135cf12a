// Opening the Rename and Delete dialogs, and closing any dialog.

import { onClick, one } from "./dom.js";

onClick("[data-dialog]", (button) => {
  /** @type {HTMLInputElement} */ (one("#rename [name=title]")).value = one("#title").textContent ?? "";
  /** @type {HTMLDialogElement} */ (one(`#${button.dataset.dialog}`)).showModal();
});
onClick("[data-close]", (button) => button.closest("dialog")?.close("cancelled"));
