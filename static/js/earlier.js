// Loading earlier messages: on scrolling up to them, or when a link leads to one.

import { fetchText, onClick, one, parse } from "./dom.js";
import { prepareDrawn } from "./drawn.js";

const scroller = one("#scroller");
const nearTop = new IntersectionObserver(
  (seen) => seen.some((each) => each.isIntersecting) && loadEarlier(),
  {
    root: scroller,
    rootMargin: "400px",
  },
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
export function loadEarlier(reaching = "", item = "") {
  const next = async () => {
    const url = address();
    if (!url || document.getElementById(`m${reaching}`) || document.getElementById(item)) return;
    const html = await fetchText(`${url}?reaching=${reaching}`);
    if (url !== address()) return; // Another branch is shown by now.
    const first = one("#earlier").nextElementSibling;
    const top = first?.getBoundingClientRect().top ?? 0;
    one("#earlier").replaceWith(parse(html));
    prepareDrawn(document);
    scroller.scrollTop += (first?.getBoundingClientRect().top ?? 0) - top;
    watchEarlier();
  };
  loading = loading.then(next).catch(() => {});
  return loading;
}

export function watchEarlier() {
  const button = document.querySelector("[data-earlier]");
  if (button) nearTop.observe(button);
}

function address() {
  return document.querySelector("[data-earlier]")?.getAttribute("data-earlier");
}
