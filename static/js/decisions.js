// Deciding about a call that waits: approving, correcting, denying, answering, and entering a secret.

import { all, csrfToken, onClick, one } from "./dom.js";
import { OFFLINE, showProblem } from "./problem.js";
import { pauseActions } from "./requests.js";

const FIELDS = ":is(.approval, .choices, .need) :is(input, textarea, select:not([multiple]))";
/** What the user has typed, by call and field. @type {Map<string, string>} */
const typed = new Map();

/** @param {(frame: object) => Promise<boolean>} request Gives whether the server took the frame. */
export function enableDecisions(request) {
  /** @param {HTMLElement} approval */
  const approve = (approval) =>
    request({ type: "approve", call: approval.dataset.call, corrections: corrections(approval) });

  onClick("[data-decide]", async (button) => {
    pauseActions(); // The next call's buttons move up, perhaps under the second click of a double click.
    const { decide: type, call, text } = button.dataset;
    const approval = /** @type {HTMLElement} */ (button.closest(".approval"));
    if (type === "approve-all") {
      for (const each of all(".approval", button.closest(".group") ?? button))
        if (!(await approve(each))) return;
    } else if (type === "approve") {
      approve(approval);
    } else {
      request({ type, call, text: text ?? input(approval).value });
    }
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement && form.matches(".choices, .need"))) return;
    event.preventDefault();
    const { call, needs } = form.dataset;
    if (needs === "secret") return void storeSecrets(form);
    const text = needs ? JSON.stringify(values(form)) : input(form).value;
    request({ type: "answer", call, text }).then((isTaken) => isTaken && forget(form));
  });
  keepTypedText();
  // What is approved is what is shown, so closing the corrections undoes them.
  document.addEventListener(
    "toggle",
    ({ target }) => {
      if (target instanceof HTMLDetailsElement && target.matches(".correct") && !target.open)
        for (const box of boxes(target)) {
          box.value = box.defaultValue;
          typed.delete(keyOf(box));
        }
    },
    true,
  );
}

/** By POST, so that no frame of the socket holds a secret. @param {HTMLFormElement} form */
async function storeSecrets(form) {
  const headers = { Accept: "text/plain", "X-CSRFToken": csrfToken() };
  const options = { method: "POST", body: new FormData(form), headers };
  const response = await fetch(form.action, { ...options, redirect: "error" }).catch(() => null);
  if (response?.ok) forget(form);
  if (response?.ok || response?.status === 400) showProblem(await response.text());
  else showProblem(OFFLINE);
}

/** The answer to a server's question, by field. @param {HTMLFormElement} form */
function values(form) {
  /** @type {(HTMLInputElement | HTMLSelectElement)[]} */
  const fields = all("input, select", form);
  const data = new FormData(form);
  return Object.fromEntries(
    fields.map(({ name, multiple, value }) => [
      name.slice("field-".length),
      multiple ? data.getAll(name) : value,
    ]),
  );
}

/** The call's next question may have a field of the same name. @param {HTMLFormElement} form */
function forget(form) {
  for (const key of typed.keys()) if (key.startsWith(`${form.dataset.call} `)) typed.delete(key);
  form.reset();
}

/** An update can build a call's fields anew. Without its corrections, Approve would run the first input. */
function keepTypedText() {
  const log = one("#log");
  log.addEventListener("input", ({ target }) => {
    const field = /** @type {HTMLInputElement} */ (target);
    if (field.matches(FIELDS)) typed.set(keyOf(field), field.value);
  });
  new MutationObserver(() => {
    /** @type {HTMLInputElement[]} */
    const fields = typed.size ? all(FIELDS, log) : [];
    for (const field of fields) {
      const text = typed.get(keyOf(field));
      if (text !== undefined && field.value !== text) field.value = text;
    }
  }).observe(log, { childList: true, subtree: true });
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
function keyOf(field) {
  return `${field.closest("[data-call]")?.getAttribute("data-call")} ${field.tagName} ${field.name}`;
}

/** @param {HTMLElement} approval */
function corrections(approval) {
  const changed = boxes(approval).filter((box) => box.value !== box.defaultValue.replace(/\r\n?/g, "\n"));
  return Object.fromEntries(changed.map((box) => [box.name, box.value]));
}

/** @param {HTMLElement} within @returns {HTMLTextAreaElement[]} */
function boxes(within) {
  return all("textarea", within);
}

/** @param {HTMLElement} within @returns {HTMLInputElement} */
function input(within) {
  return one("input", within);
}
