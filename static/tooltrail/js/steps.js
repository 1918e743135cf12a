// Loading the folded steps of a long turn, once the reader has opened their line and scrolls toward them.

import { query } from "./addresses.js";
import { all, fetchHtml, onClick, one } from "./dom.js";
import { keepReaderState } from "./trace.js";

/** By fold: the id of the last message that was loaded. @type {Map<string, number>} */
const loadedUpTo = new Map();
const nearView = new IntersectionObserver(
  (seen) => {
    for (const { isIntersecting, target } of seen) if (isIntersecting) loadSteps(foldOf(target));
  },
  { root: one("#scroller"), rootMargin: "400px" },
);
/** @type {Promise<unknown>} */
let loading = Promise.resolve();

onClick("[data-gap]", (gap) => loadSteps(foldOf(gap)));

/** After each change to the transcript. @param {boolean} isWhole If so, what was loaded has gone. */
export function watchGaps(isWhole) {
  if (isWhole) loadedUpTo.clear();
  nearView.disconnect();
  for (const gap of all("[data-gap]")) {
    gap.classList.toggle("filled", isFilled(gap));
    nearView.observe(gap);
  }
}

/** Load as far as a message, if it is among the steps that the page lacks. @param {string} message */
export async function reachStep(message) {
  const id = Number(message);
  const gap = all("[data-gap]").find((each) => idOf(foldOf(each)) < id && id <= Number(each.dataset.last));
  if (gap && !document.getElementById(`m${id}`)) await loadSteps(foldOf(gap), message);
}

/** Loads wait for each other, since each starts where the one before ended. @param {string} fold */
function loadSteps(fold, reaching = "") {
  const gapNow = () => all("[data-gap]").find((each) => foldOf(each) === fold);
  loading = loading.then(async () => {
    const gap = gapNow();
    if (!gap || isFilled(gap)) return;
    const after = loadedUpTo.get(fold) ?? 0;
    const page = await fetchHtml(`${gap.dataset.gap}?after=${after}&reaching=${reaching}&${query}`);
    // If it fails, or another branch is shown by now, the reader can still press the button.
    if (!page?.firstElementChild || !gapNow() || after !== (loadedUpTo.get(fold) ?? 0)) return;
    keepReaderState(page, new Set());
    let place = one(`#${fold}`).closest(".item");
    for (const item of [...page.children]) {
      while (place && idOf(place.id) < idOf(item.id)) place = place.nextElementSibling;
      if (place?.id !== item.id) place?.before(item);
      loadedUpTo.set(fold, idOf(item.id));
    }
    watchGaps(false);
  });
  return loading;
}

/** @param {HTMLElement} gap */
function isFilled(gap) {
  return (loadedUpTo.get(foldOf(gap)) ?? 0) >= Number(gap.dataset.last);
}

/** @param {Element} gap */
function foldOf(gap) {
  return gap.getAttribute("data-step-of") ?? "";
}

/** The message that an item or a fold is named after. @param {string} name */
function idOf(name) {
  return Number(name.replace(/\D/g, ""));
}
