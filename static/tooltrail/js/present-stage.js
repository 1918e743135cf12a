// Drawing Present at one step and time. The server has rendered every step, and says when each thing happened.

import { all, onClick, one } from "./dom.js";

const root = one("#present");
let length = 0;
let seconds = new Intl.NumberFormat();
/** By list, the lane that was last scrolled to. @type {Map<string, string>} */
const followed = new Map();

/** Lay the bars out on the time axis. @returns {number[]} When each step ends. */
export function read() {
  length = Number(one("#versions").dataset.length);
  const digits = length < 1 ? 3 : 1;
  const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  seconds = new Intl.NumberFormat(document.documentElement.lang, format);
  for (const span of all("#versions [data-start]")) {
    span.style.setProperty("--start", share(Number(span.dataset.start)));
    span.style.setProperty("--end", share(Number(span.dataset.end)));
  }
  fitColumn("who");
  fitColumn("outcome");
  return (one("#versions").dataset.stepEnds ?? "").trim().split(" ").map(Number);
}

/** Both versions' lanes get the same columns, so that they share one axis. @param {string} name */
function fitColumn(name) {
  const versions = one("#versions");
  versions.classList.add("measuring");
  const widest = Math.max(...all(`.${name}`, versions).map((cell) => cell.offsetWidth));
  const em = Number.parseFloat(getComputedStyle(versions).fontSize);
  versions.style.setProperty(`--${name}`, `${widest / em + 0.2}em`);
  versions.classList.remove("measuring");
}

/** The last message of the version that is stepped through. */
export function message() {
  return one("#versions").dataset.message ?? "";
}

/** @param {number} step @param {number} time @param {boolean} isPlaying */
export function draw(step, time, isPlaying) {
  root.classList.toggle("playing", isPlaying);
  one("#versions").style.setProperty("--now", share(time));
  for (const [index, sentence] of all("#steps p").entries()) sentence.hidden = index !== step;
  drawHistory(step, time);
  for (const list of all(".lanes")) followLanes(list, time);
  for (const outcome of all("#versions .outcome"))
    outcome.classList.toggle("ahead", !hasEnded(outcome, time));
  const clock = one("#clock");
  const words = length ? (clock.dataset.words ?? "") : "";
  clock.textContent = words.replace("{now}", seconds.format(time)).replace("{all}", seconds.format(length));
}

/** @param {number} step @param {number} time */
function drawHistory(step, time) {
  const before = newestBlock();
  for (const card of all("#cards .message")) {
    const own = Number(card.dataset.step);
    const blocks = all(".block", card);
    for (const block of blocks)
      block.hidden = own > step || (own === step && time < Number(block.dataset.at));
    card.hidden = blocks.every((block) => block.hidden);
    card.classList.toggle("current", own === step);
  }
  if (newestBlock() !== before) one("#cards").scrollTop = one("#cards").scrollHeight;
}

/**
 * Where not all lanes fit, keep the call that started last in view.
 * @param {HTMLElement} list
 * @param {number} time
 */
function followLanes(list, time) {
  const started = all("[data-call] .span", list).filter((span) => Number(span.dataset.start) <= time);
  const lane = started.at(-1)?.closest("[data-call]") ?? list.querySelector("[data-call]");
  const call = lane?.getAttribute("data-call");
  if (!call || followed.get(list.id) === call) return;
  followed.set(list.id, call);
  reveal(call, list);
}

function newestBlock() {
  return all("#cards .message:not([hidden]) .block:not([hidden])").at(-1);
}

/**
 * Without a time to go by, a call has ended once the history has its result.
 * @param {HTMLElement} outcome
 * @param {number} time
 */
function hasEnded(outcome, time) {
  const at = Number(outcome.dataset.at);
  if (at) return time >= at;
  const blocks = all(`#cards [data-call="${outcome.parentElement?.dataset.call}"]`);
  return blocks.every((block) => !block.hidden);
}

/**
 * Scroll a list, and never the page, to the last that it shows of a call.
 * @param {string} call
 * @param {HTMLElement} list
 */
function reveal(call, list) {
  const found = all(`[data-call="${call}"]:not([hidden])`, list).at(-1);
  if (!found) return;
  const inner = found.getBoundingClientRect();
  const outer = list.getBoundingClientRect();
  const margin = Math.min(inner.height, 48); // The model's lane stays on top of the others.
  if (inner.top < outer.top + margin) list.scrollTop -= outer.top + margin - inner.top;
  else if (inner.bottom > outer.bottom) list.scrollTop += inner.bottom - outer.bottom;
}

/** @param {number} time */
function share(time) {
  return String(length ? time / length : 0);
}

// Pointing at a call, or focusing it, lights its request, its bar and its result.
// A click on its id keeps them lit.

/** @type {string | undefined} */
let keptCall;

export function enablePointing() {
  document.addEventListener("pointerover", point);
  document.addEventListener("focusin", point);
  onClick(".id", (id, event) => {
    event.preventDefault(); // In the history, the rest of a line opens its JSON.
    if (event.detail > 1) return;
    const call = callAt(id);
    keptCall = keptCall === call ? undefined : call;
    for (const button of all("button.id")) button.ariaPressed = String(callAt(button) === keptCall);
    light(call);
  });
}

/** @param {Event} event */
function point({ target }) {
  if (!(target instanceof Element)) return;
  const call = callAt(target);
  light(call ?? keptCall);
  if (!(call && target.matches(".id, :focus"))) return;
  for (const list of all(".lanes, #cards")) if (!list.contains(target)) reveal(call, list);
}

/** @param {string | undefined} call */
function light(call) {
  for (const each of all("[data-call]")) each.classList.toggle("lit", each.dataset.call === call);
}

/** @param {Element} element */
function callAt(element) {
  return element.closest("[data-call]")?.getAttribute("data-call") ?? undefined;
}
