// The list of conversations.

import { all, fetchText, onClick, one, parse } from "./dom.js";

const list = one("#conversations");
/** How many pages the reader has asked for. A refresh keeps them. */
let pages = "1";

onClick("[data-page]", async (button) => {
  const older = parse(await fetchText(`${list.dataset.url}?page=${button.dataset.page}`));
  const heading = older.querySelector("h2");
  if (heading?.textContent === all("h2", list).at(-1)?.textContent) heading?.remove();
  button.replaceWith(older);
  pages = button.dataset.page ?? pages;
  markCurrent();
});
markCurrent();
showCurrent();
one("#sidebar").addEventListener("toggle", showCurrent); // On a phone it is closed at first.

export async function refreshSidebar() {
  const query = new URLSearchParams({ pages, open: one("#chat").dataset.conversation ?? "" });
  const html = await fetchText(`${list.dataset.url}?${query}`).catch(() => null);
  if (html === null || list.contains(document.activeElement)) return;
  list.replaceChildren(parse(html));
  markCurrent();
}

function showCurrent() {
  const [link, frame] = [list.querySelector("[aria-current]"), list.getBoundingClientRect()];
  // scrollIntoView would also move the place from which Tab starts.
  const { top = 0, bottom = 0 } = link?.getBoundingClientRect() ?? {};
  if (bottom > frame.bottom - frame.height / 4) list.scrollTop += top - frame.top - frame.height / 2;
}

function markCurrent() {
  list.querySelector(`a[href="${CSS.escape(location.pathname)}"]`)?.setAttribute("aria-current", "page");
}
