// The banner above the composer that says what went wrong.

import { one } from "./dom.js";

const banner = one("#problem");

/** The words for an action that didn't reach the server. */
export const OFFLINE = banner.dataset.offline ?? "";

/** @param {string | null} [message] Without one, the banner is hidden. */
export function showProblem(message) {
  banner.textContent = message ?? "";
  banner.hidden = !message;
}

export function shownProblem() {
  return banner.textContent ?? "";
}
