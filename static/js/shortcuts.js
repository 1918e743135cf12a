// The keyboard's shortcuts. The Account page lists them.

import { one } from "./dom.js";

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing) return;
  const key = event.key?.toLowerCase();
  const withModifier = event.ctrlKey || event.metaKey;
  if (key === "escape") {
    // Escape stops the run only when there is no dialog, menu or panel for it to close.
    if (event.repeat || document.querySelector("dialog[open], :popover-open")) return;
    if (!one("#panel").hidden) return one("#panel .close").click();
    if (event.target instanceof Element && event.target.matches("#log :is(input, textarea)")) return;
    if (document.querySelector("#log [data-action=cancel]")) return; // Stop would end that background job too.
    if (!one("#stop").hidden) one("#stop").click();
  } else if (withModifier && (event.shiftKey ? key === "o" : key === "k")) {
    event.preventDefault();
    one(event.shiftKey ? ".new-chat" : "[data-search]").click();
  }
});
