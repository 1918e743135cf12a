// The list of conversations.

import { all, fetchText, onClick, one, parse } from "./dom.js";

const list = one("#conversations");

onClick("[data-page]", async (button) => {
  const older = parse(await fetchText(`${list.dataset.url}?page=${button.dataset.page}`));
  const heading = older.querySelector("h2");
  if (heading?.textContent === all("h2", list).at(-1)?.textContent) heading?.remove();
  button.replaceWith(older);
  markCurrent();
});
markCurrent();

export async function refreshSidebar() {
  const html = await fetchText(list.dataset.url ?? "").catch(() => null);
  if (html === null || list.contains(document.activeElement)) return;
  list.replaceChildren(parse(html));
  markCurrent();
}

function markCurrent() {
  list.querySelector(`a[href="${CSS.escape(location.pathname)}"]`)?.setAttribute("aria-current", "page");
}
