// The admin's entry point: small repairs to Django's own forms.

import "./once.js";
import { all } from "./dom.js";

// A browser would cut a paste at the limit without a word. The server refuses it, and names the limit.
for (const field of all("[maxlength]")) field.removeAttribute("maxlength");

// Some of Django's fields have no name for screen readers. It builds its two-column choosers at this event.
addEventListener("load", () => {
  for (const icon of all(".search-label-icon")) icon.role = "img";
  for (const field of all("#searchbar")) field.ariaLabel = all("[for=searchbar] img")[0]?.getAttribute("alt");
  for (const field of all(".datetime input")) {
    const label = field.closest(".form-row")?.querySelector("label, legend");
    field.ariaLabel = `${label?.textContent} ${field.previousSibling?.textContent?.trim()}`;
  }
});

// After Back, a browser fetches the form anew and puts back what was typed. That was typed over the values of
// the first visit, so those fields get their first fingerprints back too (chatapp/admin/conflicts.py).

const fingerprints = /** @type {HTMLInputElement[]} */ (all("input[type=hidden][name$='-seen']"));

// A page with errors answers a post, and comes back by being posted again. Giving it a state would stop that.
if (fingerprints.length && !document.querySelector(".errornote")) {
  addEventListener("pageshow", () => setTimeout(restoreFingerprints)); // By then the browser has restored the fields.
}

function restoreFingerprints() {
  const first = history.state?.seen ?? {};
  for (const input of fingerprints) {
    const fields = document.getElementsByName(input.name.slice(0, -"-seen".length));
    if (input.name in first && [...fields].some(isEdited)) input.value = first[input.name];
  }
  const seen = Object.fromEntries(fingerprints.map((input) => [input.name, input.value]));
  history.replaceState({ seen }, "");
}

/** @param {Element} field */
function isEdited(field) {
  if (field instanceof HTMLSelectElement) {
    return [...field.options].some((option) => option.selected !== option.defaultSelected);
  }
  const input = /** @type {HTMLInputElement} */ (field);
  if (input.type === "checkbox") return input.checked !== input.defaultChecked;
  return input.value !== input.defaultValue;
}
