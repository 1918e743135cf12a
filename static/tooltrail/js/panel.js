// The panel's entry point: the chat, and what it tells the site's page.

import { events } from "./chat.js";
import { all, onClick, one, opensElsewhere } from "./dom.js";
import { close } from "./frame.js";

/** The executions that the page has heard of, or that had ended before it could. */
const told = new Set(changes().map(executionOf));
/** Those before the first that shows now may be loaded later, and are no news either. */
const oldest = Number(document.querySelector("[data-execution]")?.getAttribute("data-execution"));

events.addEventListener("stored", () => {
  one("[data-whole-page]").hidden = !document.querySelector("#log .item .user");
  for (const row of changes()) {
    const execution = executionOf(row);
    if (told.has(execution) || execution < oldest) continue;
    told.add(execution);
    const detail = { tool: row.dataset.changedBy, toolUseId: row.dataset.toolUseId };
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

function changes() {
  return all("[data-changed-by]");
}

/** @param {HTMLElement} row */
function executionOf(row) {
  return Number(row.dataset.execution);
}
