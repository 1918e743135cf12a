// Asking the server to do something, once for each time that a person meant it.

import { choices, noteAnsweredBy, reloadChoices } from "./choices.js";
import { make, one } from "./dom.js";
import { newId } from "./outbox.js";
import { OFFLINE } from "./problem.js";

/** @typedef {(frame: object) => Promise<Refusal>} Request */
/** @typedef {string | null} Refusal Why the server refused a frame, or "". Null if the user thought better of it. */

const DOUBLE_CLICK_MS = 600;

/**
 * The answers still awaited, by frame, so that a repeated frame isn't sent.
 * @type {Map<string, Promise<Refusal>>}
 */
const underWay = new Map();
let timer = 0;

/**
 * @param {import("./socket.js").Socket} socket
 * @param {object} frame
 * @returns {Promise<Refusal>}
 */
export function requestOnce(socket, frame) {
  const key = JSON.stringify(frame);
  const answer = underWay.get(key) ?? ask(socket, frame, () => underWay.delete(key));
  underWay.set(key, answer);
  return answer;
}

/** Have the transcript's buttons ignore the pointer, for as long as a double click takes. */
export function pauseActions() {
  document.body.classList.add("acting");
  clearTimeout(timer);
  timer = setTimeout(() => document.body.classList.remove("acting"), DOUBLE_CLICK_MS);
}

/** @param {import("./socket.js").Socket} socket @param {object} frame @param {() => void} done */
async function ask(socket, frame, done) {
  let answer = await socket.request({ ...frame, id: newId(), ...choices() });
  while (answer?.already_ran) {
    if (!(await mayRepeat(answer.message))) {
      done();
      return null;
    }
    answer = await socket.request({ ...frame, id: newId(), ...choices(), told_of: answer.already_ran });
  }
  if (answer?.type === "ack" && !("type" in frame && frame.type === "switch")) leaveLink();
  if (answer?.model) noteAnsweredBy(answer.model);
  done();
  if (answer?.message) reloadChoices(); // The cause may be an assistant or a model that was withdrawn.
  return answer ? (answer.message ?? "") : OFFLINE;
}

/** Ask before a new branch that could repeat side effects. @param {string} calls One on each line. */
function mayRepeat(calls) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#repeat"));
  one("#repeated").replaceChildren(...calls.split("\n").map((call) => make("li", "", call)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/** Once the reader goes on, a reload must not return to the place that a link once led to. */
export function leaveLink() {
  if (location.hash) history.replaceState(history.state, "", location.pathname);
}
