// After Back, a browser fetches the form anew and puts back what was typed. That was typed over the values of
// the first visit, so those fields get their first fingerprints back too (chatapp/admin/conflicts.py).

import { all } from "./dom.js";

const fingerprints = /** @type {HTMLInputElement[]} */ (all("input[type=hidden][name$='-seen']"));

// Browsers have restored the fields just after this event.
addEventListener("pageshow", () => fingerprints.length && setTimeout(restore));

function restore() {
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
  return input.type === "checkbox" ? input.checked !== input.defaultChecked : input.value !== input.defaultValue;
}
