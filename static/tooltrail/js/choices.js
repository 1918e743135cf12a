// The composer's choices: assistant, model, effort, tools and parallel calls. `chosen` is the one record of them:
// the controls show it, frames carry it, and it is kept with the draft.

import { root } from "./addresses.js";
import { all, csrfHeader, csrfToken, fetchHtml, onClick, one } from "./dom.js";
import * as drafts from "./drafts.js";

const form = one("#composer");
let offeredFor = shownAssistant(); // The assistant whose models and tools the controls list.
let loads = 0;
let remembering = Promise.resolve(); // One request at a time, so that the last choice stays.
const chosen = {
  assistant: offeredFor,
  /** Blank until the user picks one, so that the chat follows its assistant's. */
  model: one("#choices").dataset.model ?? "",
  effort: one("#choices").dataset.effort ?? "",
  /** With those that this assistant lacks, so that they are still off for the next. @type {string[]} */
  tools_off: JSON.parse(one("#choices").dataset.toolsOff ?? "[]"),
  parallel: parallel().hasAttribute("checked"),
};

Object.assign(chosen, JSON.parse(drafts.read("choices") ?? "{}"));
if (offeredFor === null || chosen.assistant === null) chosen.assistant = offeredFor;
show();
if (chosen.assistant !== offeredFor) reloadChoices();
addEventListener("pageshow", show);

form.addEventListener("change", async ({ target }) => {
  if (!(target instanceof HTMLSelectElement || target instanceof HTMLInputElement)) return;
  const isOn = target.matches(":checked");
  if (target.name === "assistant")
    Object.assign(chosen, { assistant: Number(target.value), model: "", effort: "" });
  else if (target.name === "effort") chosen.effort = target.value;
  else if (target.name === "model") chosen.model = target.value;
  else if (target.name === "parallel") chosen.parallel = isOn;
  else if (target.name === "group") turn(listed(target.parentElement ?? form), isOn);
  else if (target.name === "tool") turn([target], isOn);
  else return;
  keep();
  if (target.name === "assistant") await reloadChoices();
});

onClick("[data-tools]", ({ dataset }) => {
  turn(listed(form), dataset.tools === "on");
  keep();
});
form.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "search") filterTools(target.value);
});
form.addEventListener("keydown", (event) => {
  // Enter in the list would send the message.
  if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
});
onClick("[popovertarget=tool-list]", async () => {
  if (!form.querySelector("#tool-list small")) return; // No server's state is shown.
  const page = await fetchPage();
  if (page) showHealth(page);
});

/** @param {{value: string}[]} boxes @param {boolean} isOn */
function turn(boxes, isOn) {
  const names = new Set(boxes.map((box) => box.value));
  chosen.tools_off = chosen.tools_off.filter((name) => !names.has(name));
  if (!isOn) chosen.tools_off.push(...names);
  remembering = remembering.then(rememberTools);
}

/** For the user's next chat. If it fails, this one still has the choice. */
async function rememberTools() {
  const request = { method: "POST", headers: { [csrfHeader()]: csrfToken() } };
  await fetch(`${root}account/tools/`, { ...request, body: JSON.stringify(chosen.tools_off) }).catch(
    () => {},
  );
}

function fetchPage() {
  return fetchHtml(`${location.pathname}?assistant=${chosen.assistant}`);
}

/** The fields that go with every frame that starts a run. */
export function choices() {
  return { ...chosen, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
}

/** An admin may have given the assistant another model since this page loaded. @param {string} model */
export function noteAnsweredBy(model) {
  if (!chosen.model && select("model")?.value !== model) reloadChoices();
}

/** Fetch the chosen assistant's models, tools and starters. If that fails, the last assistant stays. */
export async function reloadChoices() {
  if (chosen.assistant === null) return;
  const load = ++loads;
  const page = await fetchPage();
  if (load !== loads) return;
  if (!page) {
    chosen.assistant = offeredFor;
  } else {
    const hadFocus = document.activeElement === select("assistant");
    one("#choices").replaceWith(one("#choices", page));
    if (chosen.assistant !== offeredFor)
      document.querySelector("#welcome:not([hidden])")?.replaceWith(page.querySelector("#welcome") ?? "");
    offeredFor = chosen.assistant;
    if (hadFocus) select("assistant")?.focus();
  }
  keep();
}

function keep() {
  show();
  drafts.keep("choices", JSON.stringify(chosen));
}

function show() {
  const assistant = select("assistant");
  const model = select("model");
  if (assistant && model) {
    const isLoaded = chosen.assistant === offeredFor;
    assistant.value = String(chosen.assistant);
    const isWithdrawn = assistant.selectedOptions[0]?.disabled ?? true;
    one("#withdrawn").hidden = !isWithdrawn;
    model.hidden = !isLoaded || isWithdrawn;
    if (isLoaded) {
      if (![...model.options].some((each) => each.value === chosen.model)) chosen.model = "";
      model.value = chosen.model || model.options[0].value;
    }
    showEfforts(model);
  }
  /** @type {HTMLInputElement[]} */
  const tools = all("[name=tool]", form);
  for (const box of tools) box.checked = !chosen.tools_off.includes(box.value);
  parallel().checked = chosen.parallel;
  showCounts();
}

/** Those that the model takes. @param {HTMLSelectElement} model */
function showEfforts(model) {
  const effort = /** @type {HTMLSelectElement} */ (select("effort"));
  const taken = model.selectedOptions[0]?.dataset.efforts?.split(" ").filter(Boolean) ?? [];
  for (const option of effort.options)
    option.disabled = Boolean(option.value) && !taken.includes(option.value);
  effort.hidden = model.hidden || !taken.length;
  if (!model.hidden && !taken.includes(chosen.effort)) chosen.effort = "";
  effort.value = chosen.effort;
}

/** Null where only the scripted demo answers. */
function shownAssistant() {
  const assistant = select("assistant");
  return assistant && Number(assistant.value);
}

/** @param {string} name @returns {HTMLSelectElement | null} */
function select(name) {
  return form.querySelector(`select[name=${name}]`);
}

/** @returns {HTMLInputElement} */
function parallel() {
  return one("[name=parallel]", form);
}

// The composer's list of tools: its filter, its groups' counts, and its servers' health.

/** The boxes that the filter leaves. @param {ParentNode} within @returns {HTMLInputElement[]} */
function listed(within) {
  return all("label:not([hidden]) > [name=tool]", within);
}

/** @param {string} typed Every word of it must be in a tool's name, or in its server's. */
function filterTools(typed) {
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

function showCounts() {
  for (const group of all(".tool-group")) {
    const boxes = all("[name=tool]", group);
    const shown = listed(group);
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
function showHealth(page) {
  for (const group of all(".tool-group")) {
    const fresh = page.querySelector(`[data-server="${CSS.escape(group.dataset.server ?? "")}"]`);
    if (!fresh) continue;
    group.querySelector("small")?.remove();
    one("summary", group).append(fresh.querySelector("small") ?? "");
  }
}
