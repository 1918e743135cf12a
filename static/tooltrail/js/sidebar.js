// The list of conversations, with its marks for chats that run or need the user. The tab's title has them too.

import { all, fetchHtml, onClick, one } from "./dom.js";
import { morphChildren } from "./morph.js";
import { notify } from "./notify.js";
import { OFFLINE, showProblem } from "./problem.js";

/** No socket tells of other chats, so the list is fetched again: often while one of them runs. */
const SOON_MS = 3000;
const LATER_MS = 60_000;
const WIDE = matchMedia("(width >= 48rem)");
const list = one("#conversations");
/** How many pages the reader has asked for. A refresh keeps them. */
let pages = "1";
/** The links as last fetched. The list itself can lag behind them. */
let links = all("a", list);
let timer = 0;
let loads = 0;
let isStale = false;

onClick("[data-page]", async (button) => {
  const older = await fetchHtml(`${list.dataset.url}?page=${button.dataset.page}`);
  showProblem(older ? "" : OFFLINE);
  if (!older) return;
  const heading = older.querySelector("h2");
  if (heading?.textContent === all("h2", list).at(-1)?.textContent) heading?.remove();
  button.replaceWith(older);
  pages = button.dataset.page ?? pages;
  markCurrent();
});
onClick("#hide-sidebar", () => {
  if (WIDE.matches) hide(true);
  else one("#sidebar").hidePopover();
});
onClick(".bar .menu", (_button, event) => {
  if (!WIDE.matches) return;
  event.preventDefault(); // On a phone it opens the list as a popover.
  hide(false);
});
list.addEventListener("focusout", ({ relatedTarget }) => {
  if (isStale && !(relatedTarget instanceof Node && list.contains(relatedTarget))) refreshSidebar();
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refreshSidebar();
});
one("#chat").classList.toggle("no-sidebar", localStorage.getItem("tooltrail-sidebar") === "hidden");
markCurrent();
showCurrent();
showMarks();
one("#sidebar").addEventListener("toggle", showCurrent); // On a phone it is closed at first.

export async function refreshSidebar() {
  const query = new URLSearchParams({ pages, open: one("#chat").dataset.conversation ?? "" });
  const load = ++loads;
  const fresh = await fetchHtml(`${list.dataset.url}?${query}`);
  if (load !== loads) return;
  // The order stays while the reader is in the list, or the link under their focus would become another.
  isStale = list.contains(document.activeElement);
  if (fresh) notifyOfOthers(all("a[data-needs-user]", fresh));
  if (fresh) links = all("a", fresh).map((link) => /** @type {HTMLElement} */ (link.cloneNode()));
  if (fresh && !isStale) morphChildren(list, [...fresh.childNodes]);
  markCurrent();
  showMarks();
}

/** Of approvals and other chats that have begun to need the user. @param {HTMLElement[]} needing */
function notifyOfOthers(needing) {
  for (const link of needing) {
    const address = link.getAttribute("href") ?? "";
    const before = links.find((each) => each.getAttribute("href") === address && "needsUser" in each.dataset);
    const isNews = !before || Number(link.dataset.approvals) > Number(before.dataset.approvals);
    if (isNews && address !== location.pathname) notify("Tooltrail", link.textContent?.trim() ?? "", address);
  }
}

/** Put the marks in the tab's title: "(2)" if two chats need the user, or "●" while this one runs. */
export function showMarks() {
  const state = one("#log").dataset.runState;
  const others = links.filter((link) => link.getAttribute("href") !== location.pathname);
  const needsUser =
    (state === "waiting" && !document.querySelector("[data-for-others]")) ||
    document.querySelector("#status :is([data-action=retry], [data-action=continue])");
  const count = others.filter((link) => "needsUser" in link.dataset).length + (needsUser ? 1 : 0);
  const words = [];
  if (count) words.push(`(${count})`);
  if (state === "running") words.push("●");
  if (!one("#about").hidden) words.push(one("#title").textContent, "·");
  document.title = [...words, "Tooltrail"].join(" ");
  clearTimeout(timer);
  const isBusy = others.some((link) => link.dataset.run === "running");
  timer = setTimeout(refreshSidebar, isBusy ? SOON_MS : LATER_MS);
}

/** @param {boolean} isHidden */
function hide(isHidden) {
  one("#chat").classList.toggle("no-sidebar", isHidden);
  localStorage.setItem("tooltrail-sidebar", isHidden ? "hidden" : "shown");
  one(isHidden ? ".bar .menu" : "#hide-sidebar").focus();
  showCurrent();
}

function showCurrent() {
  const link = list.querySelector("[aria-current]");
  const frame = list.getBoundingClientRect();
  // scrollIntoView would also move the place from which Tab starts.
  const { top = 0, bottom = 0 } = link?.getBoundingClientRect() ?? {};
  if (bottom > frame.bottom - frame.height / 4) list.scrollTop += top - frame.top - frame.height / 2;
}

function markCurrent() {
  list.querySelector(`a[href="${CSS.escape(location.pathname)}"]`)?.setAttribute("aria-current", "page");
}
