// The composer's list of tools: its filter, its groups' counts, and its servers' health.

import { all, one } from "./dom.js";

/** The boxes that the filter leaves. @param {ParentNode} root @returns {HTMLInputElement[]} */
export function listed(root) {
  return all("label:not([hidden]) > [name=tool]", root);
}

/** @param {string} typed Every word of it must be in a tool's name, or in its server's. */
export function filterTools(typed) {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  for (const group of all(".tool-group")) {
    for (const label of all("label", group)) {
      const text = `${group.dataset.server} ${label.textContent}`.toLowerCase();
      label.hidden = !words.every((word) => text.includes(word));
    }
    group.hidden = listed(group).length === 0;
    if (words.length) one("details", group).toggleAttribute("open", true);
  }
  one("#tool-list > .help").hidden = !words.length || listed(one("#tool-list")).length > 0;
  showCounts();
}

export function showCounts() {
  for (const group of all(".tool-group")) {
    const [boxes, shown] = [all("[name=tool]", group), listed(group)];
    one(".count", group).textContent =
      `${boxes.filter((box) => box.matches(":checked")).length}/${boxes.length}`;
    const on = shown.filter((box) => box.checked).length;
    for (const box of all("[name=group]", group)) {
      Object.assign(box, { checked: on === shown.length, indeterminate: on > 0 && on < shown.length });
    }
  }
  one("#tool-count").textContent = `(${all("#tool-list [name=tool]:checked").length})`;
}

/** Take the servers' states from a newer copy of the page. @param {ParentNode} page */
export function showHealth(page) {
  for (const group of all(".tool-group")) {
    const fresh = page.querySelector(`[data-server="${CSS.escape(group.dataset.server ?? "")}"]`);
    if (!fresh) continue;
    group.querySelector("small")?.remove();
    one("summary", group).append(fresh.querySelector("small") ?? "");
  }
}
