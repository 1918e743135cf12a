// What the whole page and the panel share: it joins the socket, the composer and the transcript.

import "./once.js";
import { address, inPanel, isNew, newAddress, query, root } from "./addresses.js";
import { announce } from "./announcer.js";
import { notifyOfNews, reportSeen } from "./attention.js";
import { choices, noteAnsweredBy, reloadChoices } from "./choices.js";
import { enableComposer, giveBack, noteWaitingCalls, takeReturned } from "./composer.js";
import { enableDecisions } from "./decisions.js";
import { enableEditor, enableRatings } from "./dialogs.js";
import { isTouchScreen, onClick, one, parse } from "./dom.js";
import { comesFromDeleted, leaveBehind, leaveDeleted, moveTo, takeAllTyped } from "./drafts.js";
import { refreshInspector } from "./inspector.js";
import { morphChildren } from "./morph.js";
import * as outbox from "./outbox.js";
import { patch } from "./patch.js";
import { afterUpdate, enablePlaces, forgetBranch } from "./places.js";
import { OFFLINE, shownProblem, showProblem } from "./problem.js";
import { leaveLink, pauseActions, requestOnce } from "./requests.js";
import { followAgain, keepingScroll, keepingSelection } from "./scroll.js";
import { Socket } from "./socket.js";
import { refreshSubAgents } from "./sub-agents.js";
import { setServerTime, tick } from "./timers.js";
import { enableTrace } from "./trace.js";

/**
 * @typedef {import("./patch.js").Update & {
 *   revision?: number, title?: string, usage?: string, context?: string | null, inspects?: boolean, now?: number,
 *   progress?: string
 * }} UpdateFrame
 */

/**
 * For what is around the chat. "stored" has an UpdateFrame as its detail. "moved" says that a message was
 * taken, or the run's state or the inbox has changed. Cancelling "escape" keeps that key from stopping the run.
 */
export const events = new EventTarget();

const log = one("#log");
const conversation = one("#chat").dataset.conversation ?? "";
// A new chat's first message may still be in the outbox, if its tab closed before the server stored it.
// Then this page reopens under that chat's id, and sends the message.
if (isNew() || inPanel) {
  const orphan = outbox.letters().find((letter) => letter.newAt === newAddress);
  if (orphan && orphan.conversation !== conversation)
    location.replace(`${newAddress}?id=${orphan.conversation}`);
}
let problemIsPassing = false;
let isDeleting = false;

// biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
document.cookie = `tooltrail_time_zone=${encodeURIComponent(choices().time_zone)}; path=${root}; max-age=31536000; samesite=lax`;

const socket = new Socket({
  path: () => `${root}ws/c/${conversation}/?since=${log.dataset.revision}&${query}`,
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
      ...takeAllTyped(),
    ]);
  },
});
one("#delete").addEventListener("submit", () => {
  isDeleting = true;
});
addEventListener("pageshow", () => {
  isDeleting = false;
});
addEventListener("pagehide", () => {
  if (!isDeleting) leaveBehind();
});
if (comesFromDeleted()) showProblem(one("#chat").dataset.deleted);

enableTrace();
enableComposer(send);
noteWaitingCalls();
keepingScroll(() => outbox.show(conversation));
onClick("[data-prompt]", ({ dataset }) => send(dataset.prompt ?? "", [], "demo" in dataset));
onClick("[data-action]", async ({ dataset }) => {
  if (dataset.action !== "switch") pauseActions();
  showProblem(
    await request({ type: dataset.action, call: dataset.call, message: dataset.message, tool: dataset.tool }),
  );
});
addEventListener("keydown", onEscape);
for (const type of ["visibilitychange", "focusin"]) document.addEventListener(type, () => reportSeen(socket));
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

/** @param {string} text @param {import("./attachments.js").Attached[]} attached */
function send(text, attached, demo = false) {
  const attachments = attached.map((each) => each.ticket);
  const decides = noteWaitingCalls();
  const { panel } = one("#chat").dataset;
  const frame = {
    type: "send",
    id: outbox.newId(),
    text,
    attachments,
    demo,
    decides,
    panel,
    steer: true,
    ...choices(),
  };
  outbox.keep({ frame, attached, conversation, newAt: isNew() ? newAddress : "", at: Date.now() });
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
  } else if (frame.type === "approvals") {
    events.dispatchEvent(new Event("moved"));
  }
}

/** @param {{type: string, id?: string, message?: string, passing?: boolean, model?: string}} frame */
function answered({ type, id, message, passing, model }) {
  const letter = outbox.take(id ?? "");
  if (type === "error") {
    showProblem(message);
    problemIsPassing = Boolean(passing);
    forgetBranch();
    if (letter) {
      giveBack(letter.frame.text, letter.attached);
      reloadChoices(); // The cause may be an assistant or a model that was withdrawn.
    }
    document.querySelector("#welcome")?.toggleAttribute("hidden", false);
    outbox.show(conversation);
  } else if (id) {
    if (isNew()) moveTo(address);
    if (model) noteAnsweredBy(model);
    events.dispatchEvent(new Event("moved"));
  }
}

/** @param {UpdateFrame} frame */
function update(frame) {
  const focused = document.activeElement;
  keepingScroll(() => updateTranscript(frame));
  if (!frame.state) return; // An update without a state only adds to the streaming reply.
  updateRunState(frame.state);
  events.dispatchEvent(new CustomEvent("stored", { detail: frame }));
  refreshInspector();
  refreshSubAgents();
  clearPassingProblem();
  takeReturned(claim);
  recoverFocus(focused);
  announce();
  notifyOfNews();
  reportSeen(socket);
  afterUpdate(Boolean(frame.whole));
}

/** Everything that changes the height of what scrolls. @param {UpdateFrame} frame */
function updateTranscript(frame) {
  keepingSelection(() => patch(log, frame));
  if (frame.revision) document.querySelector("#welcome")?.remove();
  if (!frame.state) return;
  log.dataset.revision = String(frame.revision);
  morphChildren(one("#progress"), [...parse(frame.progress ?? "").childNodes]);
  setServerTime(frame.now ?? Date.now());
  tick();
  outbox.show(conversation);
  noteWaitingCalls();
}

/** @param {string} state */
function updateRunState(state) {
  if (log.dataset.runState !== state) events.dispatchEvent(new Event("moved"));
  log.dataset.runState = state;
  one("#stop").hidden = state === "idle";
}

function clearPassingProblem() {
  if (problemIsPassing) showProblem();
  problemIsPassing = false;
}

/**
 * An update can remove the focused button, such as Approve. The focus then moves to the message box, or
 * Tab would start from the top of the page. On a touch screen it doesn't, as that would open the keyboard.
 * @param {Element | null} focused
 */
function recoverFocus(focused) {
  if (!focused?.matches("button, input, textarea") || isTouchScreen()) return;
  if (!focused.checkVisibility({ visibilityProperty: true })) one("#message").focus();
}

/** Escape stops the run only when there is no dialog, menu or inspector for it to close. @param {KeyboardEvent} event */
function onEscape(event) {
  if (event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
  if (event.repeat || document.querySelector("dialog[open], :popover-open")) return;
  if (!one("#inspector").hidden) return one("#inspector .close").click();
  if (event.target instanceof Element && event.target.matches("#log :is(input, textarea)")) return;
  if (!events.dispatchEvent(new Event("escape", { cancelable: true }))) return;
  const inBackground = "#log :is(.below > [data-action=cancel], .for-others, .asleep)";
  if (document.querySelector(inBackground)) return; // Stop would end that too.
  if (one("#stop").checkVisibility()) one("#stop").click();
}
