// The tool list names MCP servers that were unwell when the page loaded. Opening it asks about them again.

import { all, fetchText, one, parse } from "./dom.js";

export async function refreshHealth() {
  const list = one("#tool-list");
  if (!list.querySelector("small")) return;
  const assistant = /** @type {HTMLSelectElement | null} */ (document.querySelector("[name=assistant]"));
  const page = parse(await fetchText(`${location.pathname}?assistant=${assistant?.value ?? ""}`));
  const fresh = labels(page);
  for (const [name, label] of labels(list)) {
    if (!fresh.has(name)) continue;
    label?.querySelector("small")?.remove();
    label?.append(fresh.get(name)?.querySelector("small") ?? "");
  }
}

/** Each tool's label, by the tool's name. @param {ParentNode} root */
function labels(root) {
  return new Map(all("[name=tool]", root).map((box) => [box.getAttribute("value"), box.closest("label")]));
}
