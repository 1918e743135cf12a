// The Inspect panel. It shows the content of any link marked data-panel, beside the transcript.

import { fetchHtml, onClick, one, opensElsewhere } from "./dom.js";
import { morph } from "./morph.js";
import { showValues } from "./values.js";

const panel = one("#panel");
let address = "";
let timer = 0;
/** @type {HTMLElement | null} */
let opener = null;

onClick("a[data-panel]", async (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  if (!panel.contains(link)) opener = link;
  address = link.getAttribute("href") ?? "";
  panel.hidden = false;
  panel.setAttribute("aria-busy", "true");
  panel.focus();
  await load();
  panel.removeAttribute("aria-busy");
  panel.scrollTop = 0;
});
onClick("#panel .close", close);
// On a narrow screen the panel covers the transcript, so following a link to a call's row closes it.
onClick('#panel a[href*="#"]', () => {
  if (getComputedStyle(panel).position === "fixed") close();
});

/** Reload the panel if it shows a waterfall, which changes with the run. At most twice a second. */
export function refreshPanel() {
  if (panel.hidden || timer || !panel.querySelector("[data-live]")) return;
  timer = setTimeout(() => {
    timer = 0;
    load();
  }, 500);
}

async function load() {
  const wanted = address;
  const page = await fetchHtml(wanted);
  if (wanted !== address) return;
  if (page) morph(one(".inspect", panel), one(".inspect", page));
  else one(".inspect", panel).textContent = panel.dataset.failed ?? "";
  showValues(panel);
}

function close() {
  panel.hidden = true;
  opener?.focus({ preventScroll: true });
}
