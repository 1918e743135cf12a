// Finding a linked place in the chat: on the page, among earlier messages, or on another branch.

import { fetchText } from "./dom.js";
import { loadEarlier } from "./earlier.js";
import { linked, revealLinked } from "./links.js";
import { followAgain, stopFollowing } from "./scroll.js";

/**
 * @param {((message: string, then: () => unknown) => void) | null} switchTo Shows the branch that holds a
 * message. Without it, a place on another branch is given up for the end of this one.
 */
export async function seek(switchTo) {
  const { message, call } = linked();
  if (!message || (await reach(message))) return;
  if (!switchTo) return followAgain();
  const holder = call ? await fetchText(`/calls/${call}/holder/`).catch(() => message) : message;
  switchTo(holder, () => reach(message));
}

/** @param {string} message @returns {Promise<boolean>} False if the linked place is on another branch. */
async function reach(message) {
  stopFollowing();
  await loadEarlier(message);
  return revealLinked();
}
