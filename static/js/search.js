// The search dialog, which shows hits as the user types.

import { fetchHtml, onClick, one } from "./dom.js";

const search = /** @type {HTMLDialogElement} */ (one("#search"));
const query = /** @type {HTMLInputElement} */ (one("[name=q]", search));
let timer = 0;
let latest = "";

onClick("[data-search]", (_link, event) => {
  event.preventDefault();
  search.showModal();
  query.select();
});
onClick("#search .hits a", (link, event) => {
  if (!("more" in link.dataset)) return search.close();
  event.preventDefault();
  show(link.getAttribute("href") ?? "");
});
query.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(() => query.form?.requestSubmit(), 150);
});
search.addEventListener("submit", (event) => {
  event.preventDefault();
  show(`${query.form?.action}?${new URLSearchParams({ q: query.value })}`);
});

/** @param {string} url */
async function show(url) {
  latest = url;
  const page = await fetchHtml(url);
  if (url !== latest) return;
  if (page) one(".hits", search).replaceWith(one(".hits", page));
  else one(".hits", search).textContent = search.dataset.failed ?? "";
}
