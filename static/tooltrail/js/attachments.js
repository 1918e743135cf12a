// Attaching files by button, paste and drop. Each is uploaded at once, and the message carries its ticket.

import { isNew } from "./addresses.js";
import { choices } from "./choices.js";
import { all, csrfHeader, csrfToken, make, one } from "./dom.js";
import { shownProblem, showProblem } from "./problem.js";

/** @typedef {{encoding: string, sample: string}} Reading */
/** @typedef {{name: string, ticket: string, note?: string, readings?: Reading[]}} Attached */

const list = one("#attachments");
const picker = /** @type {HTMLInputElement} */ (one("#composer [type=file]"));
const { conversation, user } = one("#chat").dataset;
const KEY = `attachments:${user}:${conversation}`;

export function enableAttachments() {
  restore(JSON.parse(sessionStorage.getItem(KEY) ?? "[]"));
  one("#attach").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    attach([...(picker.files ?? [])]);
    picker.value = "";
  });
  one("#message").addEventListener("paste", (event) => {
    const data = event.clipboardData;
    // Office programs put a picture of the copied text beside the text.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    attach(data.files);
  });
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      one("#composer").classList.toggle("dropping", type === "dragover");
      if (type === "drop") attach(event.dataTransfer.files);
    });
  }
}

export function isUploading() {
  return list.querySelector("progress") !== null;
}

/** @returns {Attached[]} */
export function ready() {
  return all("[data-ticket]", list).map(({ dataset }) => ({
    name: dataset.name ?? "",
    ticket: dataset.ticket ?? "",
    note: dataset.note ?? "",
    readings: JSON.parse(dataset.readings ?? "[]"),
  }));
}

export function clear() {
  list.replaceChildren();
  remember();
}

/** @param {Attached[]} attached */
export function restore(attached) {
  for (const each of attached) markReady(addChip(each.name), each);
  remember();
}

/** @param {Iterable<File>} files */
function attach(files) {
  showProblem();
  for (const file of files) {
    upload(file).catch((reason) => showProblem(`${shownProblem()} ${file.name}: ${reason}`.trim()));
  }
}

/** Rejects with the reason, in words. @param {File} file */
async function upload(file) {
  if (list.children.length >= Number(list.dataset.most)) throw list.dataset.tooMany;
  if (file.size > Number(list.dataset.largest)) throw list.dataset.tooLarge;
  const request = new XMLHttpRequest(); // fetch() reports no progress of an upload.
  const chip = addChip(file.name, () => request.abort());
  const progress = chip.insertBefore(document.createElement("progress"), chip.lastChild);
  progress.ariaLabel = file.name;
  request.upload.onprogress = ({ loaded, total }) => Object.assign(progress, { max: total, value: loaded });
  request.open(
    "POST",
    `${list.dataset.url}?${new URLSearchParams({ name: file.name, model: choices().model })}`,
  );
  request.setRequestHeader(csrfHeader(), csrfToken());
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.responseType = "json";
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (!chip.isConnected) return;
  if (!request.response?.ticket) {
    chip.remove();
    throw request.response?.error ?? list.dataset.failed;
  }
  progress.remove();
  markReady(chip, request.response);
  remember();
  // A ticket is for one conversation, so a reload of a new chat must keep its id.
  if (isNew()) history.replaceState(null, "", `?id=${conversation}`);
}

/** @param {string} name @param {() => void} [cancel] */
function addChip(name, cancel) {
  const chip = list.appendChild(document.createElement("li"));
  const remove = make("button", "link", "✕");
  remove.type = "button";
  remove.ariaLabel = `${list.dataset.remove} ${name}`;
  remove.addEventListener("click", () => {
    chip.remove();
    cancel?.();
    if (chip.dataset.ticket) discard(chip.dataset.ticket);
    remember();
    one("#message").focus();
  });
  chip.dataset.name = name;
  chip.append(make("span", "", name), remove);
  return chip;
}

/** Has the server delete a removed file. If this fails, its sweep does. @param {string} ticket */
function discard(ticket) {
  if (isUploading()) return; // That upload may be of the same file.
  const form = new URLSearchParams({ csrfmiddlewaretoken: csrfToken(), ticket });
  for (const each of ready()) form.append("kept", each.ticket);
  navigator.sendBeacon(`${list.dataset.url}discard/`, form);
}

/** The note says how the file was read, such as its encoding. @param {HTMLElement} chip @param {Attached} attached */
function markReady(chip, { name, ticket, note = "", readings = [] }) {
  Object.assign(chip.dataset, { ticket, note, readings: JSON.stringify(readings) });
  for (const old of all("small, select", chip)) old.remove();
  if (note) chip.lastChild?.before(make("small", "", note));
  if (!readings.length) return;
  const menu = make("select", "", new Option(list.dataset.wrongLetters, ""));
  menu.ariaLabel = `${list.dataset.encodingOf} ${name}`;
  for (const { encoding, sample } of readings) menu.add(new Option(`${encoding} · ${sample}`, encoding));
  menu.addEventListener("change", () => reread(chip, menu));
  chip.lastChild?.before(menu);
}

/** @param {HTMLElement} chip @param {HTMLSelectElement} menu */
async function reread(chip, menu) {
  showProblem();
  const progress = chip.insertBefore(document.createElement("progress"), chip.lastChild);
  progress.ariaLabel = chip.dataset.name ?? "";
  menu.disabled = true;
  const query = new URLSearchParams({ encoding: menu.value, model: choices().model });
  const body = new URLSearchParams({ csrfmiddlewaretoken: csrfToken(), ticket: chip.dataset.ticket ?? "" });
  const answer = await fetch(`${list.dataset.url}reread/?${query}`, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => null);
  progress.remove();
  if (!chip.isConnected) return;
  if (answer?.ticket) {
    markReady(chip, answer);
    remember();
  } else {
    Object.assign(menu, { disabled: false, value: "" });
    showProblem(`${chip.dataset.name}: ${answer?.error ?? list.dataset.failed}`);
  }
  chip.querySelector("select")?.focus();
}

function remember() {
  sessionStorage.setItem(KEY, JSON.stringify(ready()));
}
