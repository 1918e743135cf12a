// The chat page's entry point: it joins the socket, the composer and the transcript.

import "./dialogs.js";
import "./once.js";
import "./search.js";
import "./shortcuts.js";
import { announce } from "./announcer.js";
import { choices, noteAnsweredBy, reloadChoices } from "./choices.js";
import { enableComposer, giveBack, noteWaitingCalls } from "./composer.js";
import { enableDecisions } from "./decisions.js";
import { all, isTouchScreen, onClick, one } from "./dom.js";
import { comesFromDeleted, leaveBehind, leaveDeleted, moveTo } from "./drafts.js";
import { enableEditor } from "./editor.js";
import * as outbox from "./outbox.js";
import { refreshPanel } from "./panel.js";
import { patch } from "./patch.js";
import { afterUpdate, enablePlaces } from "./places.js";
import { OFFLINE, shownProblem, showProblem } from "./problem.js";
import { enableRatings } from "./ratings.js";
import { leaveLink, pauseActions, requestOnce } from "./requests.js";
import { takeReturned } from "./returned.js";
import { followAgain, keepingScroll } from "./scroll.js";
import { keepingSelection } from "./selection.js";
import { refreshSidebar, showMarks } from "./sidebar.js";
import { Socket } from "./socket.js";
import { setServerTime, tick } from "./timers.js";
import { enableTrace } from "./trace.js";
import * as typed from "./typed.js";

const log = one("#log");
// A new chat's first message may still be in the outbox, if its tab closed before the server stored it.
// Then this page reopens under that chat's id, and sends the message.
const orphan = isNew() && outbox.letters().find((letter) => letter.isNew);
const conversation = one("#chat").dataset.conversation ?? "";
if (orphan && orphan.conversation !== conversation) location.replace(`/?id=${orphan.conversation}`);
let problemIsPassing = false;
let isDeleting = false;

// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
document.cookie = `time_zone=${encodeURIComponent(choices().time_zone)}; path=/; max-age=31536000; samesite=lax`;

const socket = new Socket({
  path: () => `/ws/c/${conversation}/?since=${log.dataset.revision}`,
  onFrame,
  onStatus(online) {
    one("#offline").hidden = online;
    if (!online) return;
    if (shownProblem() === OFFLINE) showProblem();
    for (const letter of outbox.letters())
      if (letter.conversation === conversation) socket.send(letter.frame);
  },
  onGone() {
    if (isDeleting) return; // The form's own answer leads on.
    const unsent = outbox.letters().filter((letter) => letter.conversation === conversation);
    leaveDeleted([
      ...unsent.map((letter) => outbox.take(letter.frame.id)?.frame.text ?? ""),
      ...typed.takeAll(),
    ]);
  },
});
one("#delete").addEventListener("submit", () => {
  isDeleting = true;
});
addEventListener("pageshow", () => {
  isDeleting = false;
});
addEventListener("pagehide", () => isDeleting || leaveBehind());
if (comesFromDeleted()) showProblem(one("#chat").dataset.deleted);

enableTrace();
enableComposer(send);
noteWaitingCalls();
keepingScroll(() => outbox.show(conversation));
onClick("[data-prompt]", ({ dataset }) => send(dataset.prompt ?? "", [], "demo" in dataset));
onClick("[data-action]", async ({ dataset }) => {
  if (dataset.action !== "switch") pauseActions();
  showProblem(await request({ type: dataset.action, call: dataset.call, message: dataset.message }));
});
enableDecisions(request);
enableEditor(request);
enableRatings(request);
enablePlaces(async (message) => showProblem(await request({ type: "switch", message })));

/** @param {object} frame */
function request(frame) {
  return requestOnce(socket, frame);
}

/**
 * Ask for a message that Stop returned. If the connection is lost before the answer, this tab takes the
 * message anyway, because two copies are better than none.
 * @param {string} returned
 */
async function claim(returned) {
  return (await socket.request({ type: "take_back", id: outbox.newId(), returned }))?.type !== "error";
}

function isNew() {
  return location.pathname === "/";
}

/** @param {string} text @param {import("./attachments.js").Attached[]} attached */
function send(text, attached, demo = false) {
  const attachments = attached.map((each) => each.ticket);
  const decides = noteWaitingCalls();
  const frame = { type: "send", id: outbox.newId(), text, attachments, demo, decides, ...choices() };
  outbox.keep({ frame, attached, conversation, isNew: isNew(), at: Date.now() });
  socket.send(frame);
  showProblem();
  document.querySelector("#welcome")?.toggleAttribute("hidden", true);
  outbox.show(conversation);
  followAgain();
  leaveLink();
}

/** @param {any} frame */
function onFrame(frame) {
  if (frame.type === "update") {
    try {
      update(frame);
    } catch (error) {
      socket.reconnect(); // Later edits would build on the one that failed.
      throw error;
    }
  } else if (frame.type === "ack" || frame.type === "error") {
    answered(frame);
  }
}

/** @param {{type: string, id?: string, message?: string, passing?: boolean, model?: string}} frame */
function answered({ type, id, message, passing, model }) {
  const letter = outbox.take(id ?? "");
  if (type === "error") {
    showProblem(message);
    problemIsPassing = Boolean(passing);
    if (letter) {
      giveBack(letter.frame.text, letter.attached);
      reloadChoices(); // The cause may be an assistant or a model that was withdrawn.
    }
    document.querySelector("#welcome")?.toggleAttribute("hidden", false);
    outbox.show(conversation);
  } else if (id) {
    if (isNew()) moveTo(`/c/${conversation}/`);
    if (model) noteAnsweredBy(model);
    refreshSidebar();
  }
}

/** @param {import("./patch.js").Update & {revision?: number, title?: string, usage?: string, context?: string | null, inspects?: boolean, now?: number}} frame */
function update(frame) {
  const focused = document.activeElement;
  keepingScroll(() => {
    keepingSelection(() => patch(log, frame));
    if (frame.state) {
      outbox.show(conversation);
      noteWaitingCalls();
    }
    if (frame.revision) document.querySelector("#welcome")?.remove();
  });
  if (!frame.state) return; // An update without a state only adds to the streaming reply.
  log.dataset.revision = String(frame.revision);
  setServerTime(frame.now ?? Date.now());
  tick();
  refreshPanel();
  for (const link of all("[data-details]")) link.hidden = !frame.inspects;
  one("#usage").textContent = frame.usage ?? "";
  one("#context").textContent = frame.context ?? one("#context").textContent;
  if (problemIsPassing) showProblem();
  problemIsPassing = false;
  if (frame.title) {
    one("#about").hidden = false;
    one("#title").textContent = frame.title;
  }
  if (log.dataset.runState !== frame.state) refreshSidebar(); // Its mark and the spending have changed.
  log.dataset.runState = frame.state;
  showMarks();
  takeReturned(claim);
  one("#stop").hidden = frame.state === "idle";
  // An update can remove the focused button, such as Approve. The focus then moves to the message box, or
  // Tab would start from the top of the page. On a touch screen it doesn't, as that would open the keyboard.
  const isLost =
    focused?.matches("button, input, textarea") && !focused.checkVisibility({ visibilityProperty: true });
  if (isLost && !isTouchScreen()) one("#message").focus();
  announce();
  afterUpdate(Boolean(frame.whole));
}
