// The panel's entry point: the chat, and what it tells the site's page.

import { isNew, newAddress } from "./addresses.js";
import { ready } from "./attachments.js";
import { events } from "./chat.js";
import { all, onClick, one, opensElsewhere } from "./dom.js";
import { read } from "./drafts.js";
import { close } from "./frame.js";

// The site's page always opens the last chat. A new one that holds unsent work comes before it.
const UNSENT = `unsent:${newAddress}`;
const unsentAt = sessionStorage.getItem(UNSENT);
sessionStorage.removeItem(UNSENT);
if (unsentAt && unsentAt !== location.href) location.replace(unsentAt);
else addEventListener("pagehide", noteUnsent);

/** The site's page already shows what a call did before this. Back can bring an old page, so it says so itself. */
const renderedAt = Date.parse(frameElement?.getAttribute("data-rendered-at") ?? "");
/** @type {Set<string>} */
const told = new Set();

events.addEventListener("stored", () => {
  one("[data-whole-page]").hidden = !document.querySelector("#log .item .user");
  for (const { dataset } of all("[data-changed-by]")) {
    const detail = { tool: dataset.changedBy, toolUseId: dataset.toolUseId ?? dataset.standsFor };
    const execution = `${detail.toolUseId} ${dataset.changedAt}`;
    const isNews = Date.parse(dataset.changedAt ?? "") > renderedAt && !told.has(execution);
    if (!isNews) continue;
    told.add(execution);
    frameElement?.dispatchEvent(new CustomEvent("tooltrail:changed", { bubbles: true, detail }));
  }
});
events.addEventListener("escape", (event) => {
  event.preventDefault();
  close();
});
onClick("a[href]", (link, event) => {
  if (!(link instanceof HTMLAnchorElement) || event.defaultPrevented || opensElsewhere(event)) return;
  if (link.matches(".new-chat")) {
    event.preventDefault();
    location.replace(link.href); // Back stays the site's.
  } else if (link.pathname !== location.pathname && !link.hasAttribute("download")) {
    link.target = "_blank"; // No other page shows in a frame.
  }
});

function noteUnsent() {
  if (isNew() && (read("draft") || ready().length)) sessionStorage.setItem(UNSENT, location.href);
}
