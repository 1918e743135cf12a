// Messages that were still queued at Stop go back to one tab's composer. They arrive as hidden elements of
// the transcript, and stay there until a tab has told the server, so a dropped connection can't lose them.

import { giveBack } from "./composer.js";
import { all, onClick } from "./dom.js";

// The tab that pressed Stop takes them at once. If none has after this long, the first to ask gets them.
const OTHERS_WAIT_MS = 2000;

let hasStopped = false;
let timer = 0;

onClick("[data-action=stop]", () => {
  hasStopped = true;
});

/** @param {(id: string) => Promise<boolean>} claim Gives false if another tab was first. */
export function takeReturned(claim) {
  const wait = hasStopped ? 0 : OTHERS_WAIT_MS;
  if (document.querySelector("#log[data-run-state=idle]")) hasStopped = false;
  if (timer || !returned().length) return;
  timer = setTimeout(async () => {
    for (const { dataset } of returned()) if (await claim(dataset.returned ?? "")) putBack(dataset);
    timer = 0;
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
