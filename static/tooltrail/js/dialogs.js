// The chat page's dialogs: Rename, Delete, the editor, a rating's comment, and search.

import { fetchHtml, fetchText, onClick, one } from "./dom.js";
import { forgetTyped, keepTyped, readTyped } from "./drafts.js";
import { OFFLINE, showProblem } from "./problem.js";
import { pauseActions } from "./requests.js";

// Opening the Rename and Delete dialogs, and closing any dialog.

onClick("[data-dialog]", (button) => {
  /** @type {HTMLInputElement} */ (one("#rename [name=title]")).value = one("#title").textContent ?? "";
  /** @type {HTMLDialogElement} */ (one(`#${button.dataset.dialog}`)).showModal();
});
onClick("[data-close]", (button) => button.closest("dialog")?.close("cancelled"));

/**
 * Show a dialog whose text is kept under `key` until it is saved or cancelled. Esc only puts it aside.
 * @param {HTMLDialogElement} dialog @param {string} key @param {string} text
 */
function showWithTypedText(dialog, key, text) {
  const box = /** @type {HTMLTextAreaElement} */ (dialog.querySelector("textarea"));
  box.value = readTyped(key) ?? text;
  box.oninput = () => keepTyped(key, box.value);
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue) forgetTyped(key);
  };
  dialog.showModal();
}

// The dialog in which a message, a call's input or its result is edited.

/** @param {import("./requests.js").Request} request */
export function enableEditor(request) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#editor"));
  const box = /** @type {HTMLTextAreaElement} */ (one("textarea", dialog));
  const isError = /** @type {HTMLInputElement} */ (one("[name=is_error]", dialog));
  const problem = one(".form-error", dialog);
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
    showWithTypedText(dialog, `${type} ${message ?? call}`, text);
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault(); // The dialog stays open until the server has stored the text.
    const refusal = await request({ ...frame, text: box.value, is_error: isError.checked });
    problem.textContent = refusal;
    if (refusal === "") dialog.close("saved");
  });
}

// The thumbs under an answer, and their comment.

/** @param {import("./requests.js").Request} request */
export function enableRatings(request) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#comment"));
  const box = /** @type {HTMLTextAreaElement} */ (one("textarea", dialog));
  const error = one(".form-error", dialog);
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
    showWithTypedText(dialog, key, button.dataset.comment ?? "");
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    error.textContent = await request({ ...commented, text: box.value });
    if (!error.textContent) dialog.close("saved");
  });
}

// The search dialog, which shows hits as the user types.

const search = /** @type {HTMLDialogElement} */ (one("#search"));
const query = /** @type {HTMLInputElement} */ (one("[name=q]", search));
let searchTimer = 0;
let latestSearch = "";

onClick("[data-search]", (_link, event) => {
  event.preventDefault();
  search.showModal();
  query.select();
});
onClick("#search .hits a", (link, event) => {
  if (!("more" in link.dataset)) return search.close();
  event.preventDefault();
  showHits(link.getAttribute("href") ?? "");
});
query.addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => query.form?.requestSubmit(), 150);
});
search.addEventListener("submit", (event) => {
  event.preventDefault();
  showHits(`${query.form?.action}?${new URLSearchParams({ q: query.value })}`);
});

/** @param {string} url */
async function showHits(url) {
  latestSearch = url;
  const page = await fetchHtml(url);
  if (url !== latestSearch) return;
  if (page) one(".hits", search).replaceWith(one(".hits", page));
  else one(".hits", search).textContent = search.dataset.failed ?? "";
}
