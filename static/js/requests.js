// Asking the server to do something, once for each time that a person meant it.

import { choices, reloadChoices } from "./choices.js";
import { newId } from "./outbox.js";
import { OFFLINE } from "./problem.js";

const DOUBLE_CLICK_MS = 600;

/**
 * The answers still awaited, by frame, so that a repeated frame isn't sent. If an answer leads to another
 * page, its entry stays until that page has loaded.
 * @type {Map<string, Promise<string>>}
 */
const underWay = new Map();
let timer = 0;

addEventListener("pageshow", () => underWay.clear());

/**
 * @param {import("./socket.js").Socket} socket
 * @param {object} frame
 * @returns {Promise<string>} Why the server refused the frame, or "".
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
  const answer = await socket.request({ ...frame, id: newId(), ...choices() });
  if (answer?.type === "ack" && !("type" in frame && frame.type === "switch")) leaveLink();
  if (answer?.url) location.assign(answer.url);
  else done();
  if (answer?.message) reloadChoices(); // The cause may be an assistant or a model that was withdrawn.
  return answer ? (answer.message ?? "") : OFFLINE;
}

/** Once the reader goes on, a reload must not return to the place that a link once led to. */
export function leaveLink() {
  if (location.hash) history.replaceState(history.state, "", location.pathname);
}
