// What a screen reader hears: changes of state, never the tokens of a reply.

import { all, one } from "./dom.js";

const announcer = one("#announcer");
const log = one("#log");
const UNFINISHED =
  '.call:is([data-state="queued"], [data-state="running"], [data-state="awaiting_approval"])';
let runState = log.dataset.runState ?? "";
let wasAsleep = log.querySelector(".asleep") !== null;
let watched = all(UNFINISHED).map((call) => call.id);

export function announce() {
  const ended = watched
    .map((id) => document.getElementById(id))
    .filter((call) => call && !call.matches(UNFINISHED));
  const news = ended.map(
    (call) =>
      call && `${one(".what b", call).textContent}: ${one(".state", call).lastChild?.textContent?.trim()}.`,
  );
  watched = all(UNFINISHED).map((call) => call.id);
  if (log.dataset.runState !== runState) {
    runState = log.dataset.runState ?? "";
    const notice =
      runState === "idle" && all(".item:not(#status)", log).at(-1)?.querySelector(".notice")?.textContent;
    const question = log.querySelector('[data-state="awaiting_approval"] .question bdi')?.textContent;
    news.push(notice || question || (announcer.dataset[runState] ?? ""));
  }
  // While background calls keep the run going, a reply ends with no change of state.
  const asleep = log.querySelector(".asleep")?.textContent?.trim() ?? "";
  if (asleep && !wasAsleep) news.push(announcer.dataset.idle ?? "", asleep);
  wasAsleep = Boolean(asleep);
  if (news.length) announcer.textContent = news.join(" ");
}
