// Showing the place that the page's address names. chatapp/render/transcript/links.py writes such addresses.

import { all } from "./dom.js";
import { unfoldAround } from "./folds.js";

/** @returns {{id: string, message?: string, call?: string, find: string | null}} */
export function linked() {
  const query = new URLSearchParams(location.search);
  const id = location.hash.slice(1);
  const message = /^(?:m|call-|late-)(\d+)/.exec(id)?.[1];
  const call = /^\d+$/.exec(query.get("call") ?? "")?.[0];
  return { id, message, call, find: query.get("find") };
}

/** @returns {boolean} False if the place isn't on the page, or its row shows another execution. */
export function revealLinked() {
  const { id, call, find } = linked();
  const place = document.getElementById(id);
  for (const other of all(".linked")) other.classList.remove("linked");
  CSS.highlights?.delete("found");
  if (!place?.closest("#log")) return false;
  if (call && !document.querySelector(`[data-execution="${call}"]`)) return false;
  unfoldAround(place);
  place.querySelector(":scope.call > details")?.setAttribute("open", "");
  place.classList.add("linked"); // CSS's :target doesn't match an element that arrives after the page.
  place.scrollIntoView({ block: place.matches(".item") ? "start" : "center" });
  if (find) import("./matches.js").then(({ showMatches }) => showMatches(place, find.split(" ")));
  return true;
}
