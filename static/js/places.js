// Taking the reader to a linked place, on whichever branch, and keeping their place between versions.

import { all, onClick, one, opensElsewhere } from "./dom.js";
import { loadEarlier, watchEarlier } from "./earlier.js";
import { stopFollowing } from "./scroll.js";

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
    if (location.hash) (await import("./seek.js")).seek(maySwitch ? go : null);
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
    history.pushState(null, "", address);
    follow(isFirstVisit());
  });
  onClick('[data-action="switch"]', keepPlace);
}

/** @param {boolean} isWhole */
export function afterUpdate(isWhole) {
  onFirstUpdate?.();
  onFirstUpdate = null;
  watchEarlier();
  if (isWhole) onBranch?.();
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
  const [arrows, item] = [arrow.closest(".versions"), arrow.closest(".item")];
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
