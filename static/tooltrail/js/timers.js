// What moves with the clock rather than with updates: the bars of running calls, and countdowns.

import { all, one } from "./dom.js";

const seconds = new Intl.NumberFormat(document.documentElement.lang, {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
});
/** @type {[string, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const RUNNING = '.group > [data-state="running"]';
let serverAheadBy = 0;
let timer = 0;

/** @param {number} serverTime */
export function setServerTime(serverTime) {
  serverAheadBy = serverTime - Date.now();
}

/** Draw now, and go on for as long as anything moves. */
export function tick() {
  clearTimeout(timer);
  const now = Date.now() + serverAheadBy;
  const groups = new Set(all(RUNNING).map((call) => call.parentElement));
  const countdowns = all("[data-until]");
  for (const group of groups) if (group) drawBars(group, now);
  for (const countdown of countdowns) {
    countdown.textContent = String(Math.max(0, Math.ceil((Number(countdown.dataset.until) - now) / 1000)));
  }
  const clocks = all("[data-since]");
  for (const clock of clocks) clock.textContent = wholeDuration((now - Number(clock.dataset.since)) / 1000);
  if (groups.size || countdowns.length) timer = setTimeout(tick, 100);
  else if (clocks.length) timer = setTimeout(tick, 1000);
}

/** @param {HTMLElement} group @param {number} now */
function drawBars(group, now) {
  const bars = all("[data-start]", group).map((axis) => {
    const row = axis.closest("[data-state]"); // It may be a sub-agent's, within the row that started it.
    const running = row?.matches('[data-state="running"]') ? row : null;
    const rect = axis.querySelector("rect"); // A lone call has no bar.
    const start = Number(axis.dataset.start);
    return { rect, running, start, end: Math.max(start, running ? now : Number(axis.dataset.end)), x: 0 };
  });
  // As in chatapp/render/transcript/timing.py, the axis leaves out the time in which nothing ran.
  let idle = 0;
  let reached = 0;
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    idle += Math.max(0, bar.start - reached);
    reached = Math.max(reached, bar.end);
    bar.x = bar.start - idle;
  }
  // The axis doubles whenever it is full, so that bars are seen to grow.
  const length = 1000 * 2 ** Math.ceil(Math.log2(Math.max(reached - idle, 2000) / 1000));
  for (const { rect, running, start, end, x } of bars) {
    rect?.setAttribute("x", `${(x / length) * 100}%`);
    rect?.setAttribute("width", `${Math.max(((end - start) / length) * 100, 1.5)}%`);
    if (running) one(".duration", running).textContent = duration((end - start) / 1000);
  }
}

/** Such as "6 min". @param {number} elapsed In seconds. */
function wholeDuration(elapsed) {
  const [unit, length] = UNITS.find(([, each]) => elapsed >= 2 * each) ?? ["second", 1];
  const format = new Intl.NumberFormat(document.documentElement.lang, { style: "unit", unit });
  return format.format(Math.max(0, Math.floor(elapsed / length)));
}

/** As the server writes it. @param {number} elapsed In seconds. */
function duration(elapsed) {
  if (elapsed < 59.95) return `${seconds.format(elapsed)} s`;
  const whole = Math.round(elapsed);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
