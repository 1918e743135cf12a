// Taking the reader to a linked place, on whichever branch, and keeping their place between versions.

import { inPanel, query, root } from "./addresses.js";
import { all, fetchText, onClick, one, opensElsewhere, parse } from "./dom.js";
import { prepareDrawn } from "./drawn.js";
import { followAgain, stopFollowing } from "./scroll.js";
import { reachStep, watchGaps } from "./steps.js";
import { linked, revealLinked } from "./trace.js";

/** What to do when the branch that was asked for arrives. @type {(() => unknown) | null} */
let onBranch = null;
/** What to do once the socket has brought the page up to date. @type {(() => unknown) | null} */
let onFirstUpdate = null;

/** @param {(message: string) => unknown} switchTo Shows the branch that holds a message. */
export function enablePlaces(switchTo) {
  /** @param {string} message @param {() => unknown} then */
  function go(message, then) {
    onBranch = then;
    switchTo(message);
  }
  /** @param {boolean} maySwitch */
  async function follow(maySwitch) {
    if (location.hash) await seek(maySwitch ? go : null);
  }
  const isFirst = isFirstVisit();
  onFirstUpdate = () => follow(isFirst);
  addEventListener("popstate", () => follow(isFirstVisit())); // A new fragment fires this too.
  onClick('a[href*="#"]', (link, event) => {
    if (!(link instanceof HTMLAnchorElement) || opensElsewhere(event)) return;
    if (link.origin !== location.origin || link.pathname !== location.pathname) return;
    if (!/^#(m|call-|late-)\d/.test(link.hash)) return;
    event.preventDefault(); // A new query would load the page again.
    // A bare fragment must not inherit the query of the link before it.
    const address = link.getAttribute("href")?.startsWith("#") ? link.pathname + link.hash : link.href;
    if (inPanel) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    follow(isFirstVisit());
  });
  onClick('[data-action="switch"]', keepPlace);
}

/** @param {boolean} isWhole */
export function afterUpdate(isWhole) {
  onFirstUpdate?.();
  onFirstUpdate = null;
  watchEarlier();
  watchGaps(isWhole);
  if (!isWhole) return; // News of the old branch may come before the new one.
  onBranch?.();
  forgetBranch();
}

/** The branch that was asked for has come, or was refused. */
export function forgetBranch() {
  onBranch = null;
}

/** A link may move the branch once. Its entry in the history remembers that, through reloads and Back. */
function isFirstVisit() {
  if (history.state?.isVisited) return false;
  history.replaceState({ ...history.state, isVisited: true }, "");
  return true;
}

/** When the other version arrives, scroll so that its arrows are where the pressed ones were.
 * @param {HTMLElement} arrow
 */
function keepPlace(arrow) {
  const arrows = arrow.closest(".versions");
  const item = arrow.closest(".item");
  if (!arrows || !item) return;
  const { top } = arrows.getBoundingClientRect();
  const { message = "" } = arrow.dataset;
  const side = arrow === arrows.firstElementChild ? 0 : -1;
  stopFollowing();
  onBranch = async () => {
    await loadEarlier(message, item.id);
    // Results have no item of their own. Their arrows are the last in the item that asked for them.
    const own = document.querySelector(`#m${message} .versions`);
    const shown = own ?? all(`#${item.id} .versions`).at(-1);
    if (!shown) return;
    one("#scroller").scrollTop += shown.getBoundingClientRect().top - top;
    const enabled = all("button:enabled", shown);
    enabled.at(side)?.focus({ preventScroll: true });
  };
}

// Finding a linked place in the chat: on the page, among earlier messages, or on another branch.

/**
 * @param {((message: string, then: () => unknown) => void) | null} switchTo Shows the branch that holds a
 * message. Without it, a place on another branch is given up for the end of this one.
 */
async function seek(switchTo) {
  const { message, call } = linked();
  if (!message || (await reach(message))) return;
  if (!switchTo) return followAgain();
  const holder = call ? await fetchText(`${root}calls/${call}/holder/`).catch(() => message) : message;
  switchTo(holder, () => reach(message));
}

/** @param {string} message @returns {Promise<boolean>} False if the linked place is on another branch. */
async function reach(message) {
  stopFollowing();
  await loadEarlier(message);
  await reachStep(message);
  return revealLinked();
}

// Loading earlier messages: on scrolling up to them, or when a link leads to one.

const scroller = one("#scroller");
const nearTop = new IntersectionObserver(
  (seen) => {
    if (seen.some((each) => each.isIntersecting)) loadEarlier();
  },
  { root: scroller, rootMargin: "400px" },
);
/** @type {Promise<unknown>} */
let loading = Promise.resolve();

onClick("[data-earlier]", () => loadEarlier());

/**
 * Loads wait for each other, because each starts where the one before ended. If one fails, the reader can
 * still press "Show earlier messages".
 * @param {string} [reaching] The id of a message to load as far back as.
 * @param {string} [item] The id of the item that may show it, if it has none of its own.
 */
function loadEarlier(reaching = "", item = "") {
  const next = async () => {
    const url = earlierAddress();
    if (!url || document.getElementById(`m${reaching}`) || document.getElementById(item)) return;
    const html = await fetchText(`${url}?reaching=${reaching}&${query}`);
    if (url !== earlierAddress()) return; // Another branch is shown by now.
    const first = one("#earlier").nextElementSibling;
    const top = first?.getBoundingClientRect().top ?? 0;
    one("#earlier").replaceWith(parse(html));
    prepareDrawn(document);
    scroller.scrollTop += (first?.getBoundingClientRect().top ?? 0) - top;
    watchEarlier();
    watchGaps(false);
  };
  loading = loading.then(next).catch(() => {});
  return loading;
}

function watchEarlier() {
  const button = document.querySelector("[data-earlier]");
  if (button) nearTop.observe(button);
}

function earlierAddress() {
  return document.querySelector("[data-earlier]")?.getAttribute("data-earlier");
}
