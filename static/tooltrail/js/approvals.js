// The inbox's entry point. A card that is decided stays in its place, so that no other moves under a click.

import { all, csrfToken, fetchHtml, onClick, one } from "./dom.js";
import { notify } from "./notify.js";

const REFRESH_MS = 3000;
const TOKEN = "[name=csrfmiddlewaretoken]";
const { gone = "", offline = "", signedOut = "" } = one("#inbox").dataset;
const title = document.title;

onClick("#cards fieldset button", async (button) => {
  const controls = /** @type {HTMLFieldSetElement} */ (button.closest("fieldset"));
  const status = one("[role=status]", controls.parentElement ?? controls);
  const body = new URLSearchParams({
    csrfmiddlewaretoken: csrfToken(),
    verdict: button.getAttribute("value") ?? "",
    reason: /** @type {HTMLTextAreaElement} */ (one("textarea", controls)).value,
  });
  controls.disabled = true;
  const options = { method: "POST", body };
  const response = await fetch(controls.dataset.url ?? "", { ...options, redirect: "manual" }).catch(
    () => null,
  );
  const isAnswered = response?.headers.get("Content-Type")?.startsWith("text/plain");
  if (response && isAnswered) status.textContent = await response.text();
  else status.textContent = response?.type === "opaqueredirect" ? signedOut : offline;
  controls.disabled = Boolean(response?.ok); // After a refusal, the next refresh says whether it still waits.
  status.tabIndex = -1;
  status.focus({ preventScroll: true });
});
showCount();
setTimeout(keepFresh, REFRESH_MS);

async function keepFresh() {
  const page = await fetchHtml(location.href);
  if (page) takeCards(page);
  setTimeout(keepFresh, REFRESH_MS);
}

/** @param {DocumentFragment} page */
function takeCards(page) {
  one(TOKEN).replaceWith(one(TOKEN, page)); // Signing in again, in any tab, voids the old one.
  for (const card of all("#cards article:has(fieldset:enabled)")) {
    if (page.getElementById(card.id)) continue;
    /** @type {HTMLFieldSetElement} */ (one("fieldset", card)).disabled = true;
    one("[role=status]", card).textContent ||= gone;
  }
  const added = all("#cards article", page).filter((card) => !document.getElementById(card.id));
  one("#cards").append(...added);
  const count = one("#count", page).textContent;
  if (added.length) notify(one("h1").textContent ?? "", one("h2", added[0]).textContent ?? "", "approvals");
  one("#count").textContent = count;
  if (!one("#more").isEqualNode(one("#more", page))) one("#more").replaceWith(one("#more", page));
  showCount();
}

function showCount() {
  const count = one("#count").textContent;
  document.title = count === "0" ? title : `(${count}) ${title}`;
}
