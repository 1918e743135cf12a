// Loading earlier messages: on scrolling up to them, or when a link leads to one.

import { fetchText, onClick, one, parse } from "./dom.js";
import { prepareDrawn } from "./drawn.js";
import { stopFollowing } from "./scroll.js";
import { revealLinkedCall } from "./trace.js";

const scroller = one("#scroller");
const nearTop = new IntersectionObserver(
  // If loading fails, the reader can still press "Show earlier messages".
  (seen) => seen.some((each) => each.isIntersecting) && load().catch(() => {}),
  { root: scroller, rootMargin: "400px" },
);
/** @type {Promise<unknown>} */
let loading = Promise.resolve();
let awaitsBranch = false;

/** @param {(message: string) => unknown} switchTo Shows the branch that holds a message. */
export function enableEarlier(switchTo) {
  async function follow() {
    if (await reach()) return;
    awaitsBranch = true;
    switchTo(linkedMessage() ?? "");
  }
  onClick("[data-earlier]", () => load());
  addEventListener("hashchange", follow);
  addEventListener("connected", follow, { once: true });
}

/** @param {boolean} isWhole */
export function afterUpdate(isWhole) {
  dispatchEvent(new Event("connected"));
  watch();
  if (!(isWhole && awaitsBranch)) return;
  awaitsBranch = false;
  reach();
}

function linkedMessage() {
  return /^#(?:m|call-|late-)(\d+)/.exec(location.hash)?.[1];
}

/** @returns {Promise<boolean>} False if the linked message is on another branch. */
async function reach() {
  const message = linkedMessage();
  if (!message) return true;
  stopFollowing();
  if (!document.getElementById(`m${message}`)) await load(message).catch(() => {});
  revealLinkedCall();
  return document.getElementById(`m${message}`) !== null;
}

/**
 * Load earlier messages. Loads wait for each other, because each starts where the one before ended.
 * @param {string} [reaching] The id of a message to load as far back as.
 */
function load(reaching = "") {
  const next = async () => {
    const button = document.querySelector("[data-earlier]");
    if (!button || document.getElementById(`m${reaching}`)) return;
    const html = await fetchText(`${button.getAttribute("data-earlier")}?reaching=${reaching}`);
    if (!button.isConnected) return;
    const first = one("#earlier").nextElementSibling;
    const top = first?.getBoundingClientRect().top ?? 0;
    one("#earlier").replaceWith(parse(html));
    prepareDrawn(document);
    scroller.scrollTop += (first?.getBoundingClientRect().top ?? 0) - top;
    watch();
  };
  loading = loading.then(next, next);
  return loading;
}

function watch() {
  const button = document.querySelector("[data-earlier]");
  if (button) nearTop.observe(button);
}
