// The inspector. It shows the content of any link marked data-inspector, beside the transcript.

import { fetchHtml, onClick, one, opensElsewhere } from "./dom.js";
import { morph } from "./morph.js";
import { showValues } from "./values.js";

const inspector = one("#inspector");
let address = "";
let timer = 0;
/** @type {HTMLElement | null} */
let opener = null;

onClick("a[data-inspector]", async (link, event) => {
  if (opensElsewhere(event)) return;
  event.preventDefault();
  if (!inspector.contains(link)) opener = link;
  address = link.getAttribute("href") ?? "";
  inspector.hidden = false;
  inspector.setAttribute("aria-busy", "true");
  inspector.focus();
  await load();
  inspector.removeAttribute("aria-busy");
  inspector.scrollTop = 0;
});
onClick("#inspector .close", close);
// On a narrow screen the inspector covers the transcript, so following a link to a call's row closes it.
onClick('#inspector a[href*="#"]', () => {
  if (getComputedStyle(inspector).position === "fixed") close();
});

/** Reload the inspector if it shows a waterfall, which changes with the run. At most twice a second. */
export function refreshInspector() {
  if (inspector.hidden || timer || !inspector.querySelector("[data-live]")) return;
  timer = setTimeout(() => {
    timer = 0;
    load();
  }, 500);
}

async function load() {
  const wanted = address;
  const page = await fetchHtml(wanted);
  if (wanted !== address) return;
  if (page) morph(one(".inspect", inspector), one(".inspect", page));
  else one(".inspect", inspector).textContent = inspector.dataset.failed ?? "";
  showValues(inspector);
}

function close() {
  inspector.hidden = true;
  opener?.focus({ preventScroll: true });
}
