// The whole page's entry point: the chat, with its header, sidebar and shortcuts.

import { events } from "./chat.js";
import { all, one } from "./dom.js";
import { refreshSidebar, showMarks } from "./sidebar.js";

events.addEventListener("moved", refreshSidebar); // This chat's mark and the spending have changed.
events.addEventListener("stored", (event) => {
  updateHeader(/** @type {CustomEvent} */ (event).detail);
  showMarks();
});
addEventListener("keydown", onShortcut);

/** @param {import("./chat.js").UpdateFrame} frame */
function updateHeader({ title, usage = "", context, inspects }) {
  for (const link of all("[data-details]")) link.hidden = !inspects;
  one("#usage").textContent = usage;
  if (typeof context === "string") one("#context").textContent = context;
  if (!title) return;
  if (!one("#about").hidden && one("#title").textContent !== title) refreshSidebar();
  one("#about").hidden = false;
  one("#title").textContent = title;
}

/** The Account page lists the shortcuts. @param {KeyboardEvent} event */
function onShortcut(event) {
  if (event.defaultPrevented || event.isComposing || !(event.ctrlKey || event.metaKey)) return;
  const key = event.key?.toLowerCase();
  if (event.shiftKey && key === "o") {
    event.preventDefault();
    one(".new-chat").click();
  } else if (!event.shiftKey && key === "k") {
    event.preventDefault();
    one("[data-search]").click();
  }
}
