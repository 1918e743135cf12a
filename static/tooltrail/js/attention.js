// Telling the user of news that they aren't looking at, and the server of news that they are.

import { one } from "./dom.js";
import { notify } from "./notify.js";

const log = one("#log");
const { conversation = "", sendsMail } = one("#chat").dataset;
let reported = "";
let lastNews = news();

/** @param {import("./socket.js").Socket} socket */
export function reportSeen(socket) {
  const isInView = !document.hidden && frameElement?.closest("details")?.open !== false;
  if (sendsMail === undefined || !isInView || !news() || reported === log.dataset.revision) return;
  if (socket.send({ type: "seen" })) reported = log.dataset.revision ?? "";
}

export function notifyOfNews() {
  const now = news();
  if (now && now !== lastNews)
    notify(one("h1").textContent?.trim() ?? "", one("#announcer").dataset[now] ?? "", conversation);
  lastNews = now;
}

/** "waiting" if a call needs the user, "idle" if Claude has ended its turn, and otherwise blank. */
function news() {
  if (log.querySelector(":is(.approval, .choices, .need)")) return "waiting";
  return log.dataset.runState === "idle" || log.querySelector(".asleep") ? "idle" : "";
}
