// After Back, a browser fetches the form anew and puts back what was typed. That was typed over the values of
// the first visit, so those fields get their first fingerprints back too (chatapp/admin/conflicts.py).

import { all } from "./dom.js";

const fingerprints = /** @type {HTMLInputElement[]} */ (all("input[type=hidden][name$='-seen']"));

// A page with errors answers a post, and comes back by being posted again. Giving it a state would stop that.
if (fingerprints.length && !document.querySelector(".errornote")) {
  addEventListener("pageshow", () => setTimeout(restore)); // By then the browser has restored the fields.
}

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
  if (input.type === "checkbox") return input.checked !== input.defaultChecked;
  return input.value !== input.defaultValue;
}
