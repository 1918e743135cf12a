// Choosing a second version, asking for a new one, and following a turn that is still running.

import { all, fetchHtml, onClick, one } from "./dom.js";

const MILLISECONDS = new Map([
  ["running", 500],
  ["waiting", 2000],
]);

/** Each region as the server last sent it. One that hasn't changed keeps its focus and what is open in it. */
const sent = new Map(all("[data-region]").map((region) => [region.id, region.outerHTML]));
let timer = 0;
let loads = 0;
let isAsking = false;
/** @type {(showsEnd: boolean) => void} */
let onRefresh;

/** @param {(showsEnd: boolean) => void} refreshed Called when the page has new regions. */
export function enableComparing(refreshed) {
  onRefresh = refreshed;
  document.addEventListener("submit", submit);
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && target.id === "beside") showBeside(target.value, false);
  });
  // The second half of a double click must not press what the first has put under the pointer.
  onClick(".compare :is(a, button)", (_control, event) => {
    if (event.detail > 1) event.preventDefault();
  });
  onClick("#cancel", (button, event) => {
    if (event.detail < 2) button.closest("dialog")?.close();
  });
  addEventListener("pageshow", (event) => {
    if (event.persisted) refresh();
  });
  follow();
}

/** @param {SubmitEvent} event */
async function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  if (isAsking) return;
  const dialog = form.querySelector("dialog");
  if (dialog && !dialog.open) return dialog.showModal();
  const body = new FormData(form, event.submitter);
  dialog?.close();
  isAsking = true;
  const response = await fetch(form.action, { method: "POST", body, redirect: "error" }).catch(() => null);
  if (response?.ok) {
    await showBeside(null, true);
    one("#lanes-1").focus();
  } else {
    complain(response?.status === 409 ? await response.text() : undefined);
  }
  isAsking = false;
}

/** @param {string | null} version With none, the server chooses. @param {boolean} showsEnd */
function showBeside(version, showsEnd) {
  const address = new URL(location.href);
  if (version === null) address.searchParams.delete("beside");
  else address.searchParams.set("beside", version);
  history.replaceState(null, "", address);
  return refresh(showsEnd);
}

async function refresh(showsEnd = false) {
  clearTimeout(timer);
  const load = ++loads;
  const page = await fetchHtml(location.href);
  if (load !== loads) return;
  complain(page ? "" : undefined);
  if (page) {
    replaceRegions(page);
    onRefresh(showsEnd);
  }
  follow();
}

/** @param {DocumentFragment} page */
function replaceRegions(page) {
  const focused = document.activeElement?.id;
  const scrolled = all(".lanes, #cards").map((list) => /** @type {const} */ ([list.id, list.scrollTop]));
  for (const region of all("[data-region]", page)) {
    if (sent.get(region.id) === region.outerHTML) continue;
    sent.set(region.id, region.outerHTML);
    one(`#${region.id}`).replaceWith(region);
  }
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function follow() {
  const pause = MILLISECONDS.get(one("#versions").dataset.runState ?? "");
  if (pause) timer = setTimeout(() => requestAnimationFrame(() => refresh()), pause); // Not in a hidden tab.
}

/** @param {string} [words] By default, that the server didn't answer. */
function complain(words) {
  const problem = one("#problem");
  problem.textContent = words ?? problem.dataset.offline ?? "";
}
