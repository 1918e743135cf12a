// What a screen reader hears: changes of state, never the tokens of a reply.

import { all, one } from "./dom.js";

const announcer = one("#announcer");
const log = one("#log");
const UNFINISHED =
  '.group > .call:is([data-state="queued"], [data-state="running"], [data-state="awaiting_approval"])';
let runState = log.dataset.runState ?? "";
let wasAsleep = log.querySelector(".asleep") !== null;
let watched = all(UNFINISHED).map((call) => call.id);

export function announce() {
  const news = [...endedCalls(), ...changeOfState(), ...fallingAsleep()];
  if (news.length) announcer.textContent = news.join(" ");
}

function endedCalls() {
  const news = [];
  for (const id of watched) {
    const call = document.getElementById(id);
    if (!call || call.matches(UNFINISHED)) continue;
    news.push(`${one(".what b", call).textContent}: ${one(".state .unseen", call).textContent}.`);
  }
  watched = all(UNFINISHED).map((call) => call.id);
  return news;
}

function changeOfState() {
  if (log.dataset.runState === runState) return [];
  runState = log.dataset.runState ?? "";
  if (log.querySelector("[data-for-others]")) return []; // That line is announced instead.
  const notice = all(".item:not(#status)", log).at(-1)?.querySelector(".notice");
  if (runState === "idle" && notice) return [notice.textContent?.trim()];
  const question = log.querySelector('[data-state="awaiting_approval"] .question bdi');
  return [question?.textContent || announcer.dataset[runState]];
}

/** While background calls keep the run going, a reply ends with no change of state. */
function fallingAsleep() {
  const asleep = log.querySelector(".asleep");
  const isNews = asleep && !wasAsleep;
  wasAsleep = asleep !== null;
  return isNews ? [announcer.dataset.idle, asleep.textContent?.trim()] : [];
}
