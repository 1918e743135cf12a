// The text box: sending, and never losing what was typed.

import "./enter.js";
import * as attachments from "./attachments.js";
import { all, onClick, one } from "./dom.js";
import * as drafts from "./drafts.js";
import { showProblem } from "./problem.js";

const form = /** @type {HTMLFormElement} */ (one("#composer"));
const box = /** @type {HTMLTextAreaElement} */ (one("textarea", form));

/** @param {(text: string, attached: attachments.Attached[]) => void} send */
export function enableComposer(send) {
  box.readOnly = false; // The box is read-only until this script can handle Enter.
  attachments.enableAttachments();
  write(drafts.withLeftBehind(box.value || (drafts.read("draft") ?? "")));
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) write(drafts.withLeftBehind(box.value));
  });
  box.addEventListener("input", () => write(box.value));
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

/** Say what sending would do to the calls that wait. @returns {string[]} Their ids. */
export function noteWaitingCalls() {
  const rows = all("#log [data-tool-use-id][data-state=awaiting_approval]:not(:has(.for-others))");
  const approvals = rows.filter((row) => row.querySelector("[data-decide=approve]"));
  one("#will-deny").hidden = approvals.length === 0;
  const questions = rows.filter((row) => row.querySelector(".choices"));
  const isAmbiguous = questions.length > 1 && questions.some((row) => row.closest(".nested"));
  one("#will-answer").hidden = questions.length === 0 || isAmbiguous;
  one("#will-not-answer").hidden = !isAmbiguous;
  one("#will-decline").hidden = !rows.some((row) => row.querySelector(".need"));
  return rows.flatMap((row) => row.querySelector("[data-call]")?.getAttribute("data-call") ?? []);
}

/** @param {string} text */
function write(text) {
  if (box.value !== text) box.value = text; // Setting the value interrupts an input method.
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
  drafts.keep("draft", text);
}

// Messages that were still queued at Stop, or were taken back, go to one tab's composer. They arrive as hidden elements of
// the transcript, and stay there until a tab has told the server, so a dropped connection can't lose them.

// The tab that pressed Stop takes them at once. If none has after this long, the first to ask gets them.
const OTHERS_WAIT_MS = 2000;

let hasStopped = false;
let returnTimer = 0;

onClick("[data-action=stop], [data-action=unsend]", () => {
  hasStopped = true;
});

/** @param {(id: string) => Promise<boolean>} claim Gives false if another tab was first. */
export function takeReturned(claim) {
  const wait = hasStopped ? 0 : OTHERS_WAIT_MS;
  if (document.querySelector("#log[data-run-state=idle]")) hasStopped = false;
  if (returnTimer || !returned().length) return;
  returnTimer = setTimeout(async () => {
    for (const { dataset } of returned()) if (await claim(dataset.returned ?? "")) putBack(dataset);
    returnTimer = 0;
  }, wait);
}

/** Newest first, because each goes in front of what the box holds. */
function returned() {
  return all("[data-returned]").reverse();
}

/** @param {DOMStringMap} message */
function putBack({ returned: id, text = "", attachments = "[]" }) {
  if (!sessionStorage.getItem(`returned:${id}`)) giveBack(text, JSON.parse(attachments));
  sessionStorage.setItem(`returned:${id}`, "yes");
}
