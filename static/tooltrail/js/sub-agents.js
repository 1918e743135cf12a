// Loading a sub-agent's own calls while its row is open. A page with 32 would be slow if it held them all.

import { query } from "./addresses.js";
import { all, fetchHtml, one } from "./dom.js";
import { morphChildren } from "./morph.js";
import { keepingScroll } from "./scroll.js";
import { tick } from "./timers.js";
import { keepReaderState } from "./trace.js";
import { showValues } from "./values.js";

const PAUSE_MS = 150;

/** What each list was loaded for. @type {WeakMap<HTMLElement, string>} */
const loaded = new WeakMap();
let isLoading = false;

one("#log").addEventListener("toggle", refreshSubAgents, true);

/** After each change to the transcript. The lists load one at a time, with a pause after each round. */
export async function refreshSubAgents() {
  if (isLoading) return;
  isLoading = true;
  for (let lists = stale(); lists.length; lists = stale()) {
    for (const list of lists) await load(list);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  isLoading = false;
}

function stale() {
  return all("details[open] > [data-sub-calls]").filter((list) => loaded.get(list) !== versionOf(list));
}

/** Its bars lie on its group's axis, which changes as any call there ends. @param {HTMLElement} list */
function versionOf(list) {
  const going = list.closest(".group")?.querySelectorAll(':scope > [data-state="running"]').length;
  return `${list.dataset.revision} ${going}`;
}

/** @param {HTMLElement} list */
async function load(list) {
  const version = versionOf(list);
  const page = await fetchHtml(`${list.dataset.subCalls}?${query}`);
  if (!page) return new Promise((resolve) => setTimeout(resolve, 20 * PAUSE_MS)); // It is then tried again.
  loaded.set(list, version);
  keepReaderState(page, new Set(all("details[id][open]", list).map((details) => details.id)));
  keepingScroll(() => morphChildren(list, [...page.children]));
  showValues(list);
  tick();
}
