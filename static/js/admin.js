// The admin's entry point. It names those of Django's own fields that have no name for screen readers.

import "./admin-back.js";
import "./once.js";
import { all } from "./dom.js";

// A browser would cut a paste at the limit without a word. The server refuses it, and names the limit.
for (const field of all("[maxlength]")) field.removeAttribute("maxlength");

// Django builds its two-column choosers at this event.
addEventListener("load", () => {
  for (const icon of all(".search-label-icon")) icon.role = "img";
  for (const field of all("#searchbar")) field.ariaLabel = all("[for=searchbar] img")[0].getAttribute("alt");
  for (const field of all(".datetime input")) {
    const label = field.closest(".form-row")?.querySelector("label, legend");
    field.ariaLabel = `${label?.textContent} ${field.previousSibling?.textContent?.trim()}`;
  }
});
