// Deciding about a call that waits: approving, correcting, denying, and answering a question.

import { all, onClick, one } from "./dom.js";
import { pauseActions } from "./requests.js";

const FIELDS = ":is(.approval, .choices) :is(input, textarea)";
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
    if (!(event.target instanceof HTMLFormElement && event.target.matches(".choices"))) return;
    event.preventDefault();
    request({ type: "answer", call: event.target.dataset.call, text: input(event.target).value });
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

/** An update can build a call's fields anew. Without its corrections, Approve would run the first input. */
function keepTypedText() {
  const log = one("#log");
  log.addEventListener("input", ({ target }) => {
    const isField = target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement;
    if (isField && target.matches(FIELDS)) typed.set(keyOf(target), target.value);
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
