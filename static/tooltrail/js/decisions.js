// Deciding about a call that waits: approving, correcting, denying, answering, and entering a secret.

import { all, csrfHeader, csrfToken, onClick, one } from "./dom.js";
import { forgetTyped, keepTyped, readTyped } from "./drafts.js";
import { OFFLINE, showProblem } from "./problem.js";
import { pauseActions } from "./requests.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Field */

const CARD = ":is(.approval, .choices, .need)";
const FIELD = `${CARD} :is(input, textarea, select:not([multiple]))`;

/** @param {import("./requests.js").Request} request */
export function enableDecisions(request) {
  /** @param {HTMLElement[]} cards @param {object} frame */
  async function decide(cards, frame) {
    const keys = cards.flatMap(keysIn); // An update may take the cards away before the answer comes.
    const refusal = await request(frame);
    showProblem(refusal);
    if (refusal === "") keys.forEach(forgetTyped);
  }

  onClick("[data-decide]", (button) => {
    pauseActions(); // The next call's buttons move up, perhaps under the second click of a double click.
    const { decide: type, call, text } = button.dataset;
    const card = /** @type {HTMLElement} */ (button.closest(CARD) ?? button.closest(".group"));
    if (type === "approve" || type === "allow" || type === "approve-all") {
      const cards = type === "approve-all" ? all(".approval", card) : [card];
      const inputs = cards.map((each) => [each.dataset.call, shownInput(each)]);
      decide(cards, {
        type: "approve_shown",
        cards: Object.fromEntries(inputs),
        allows_tool: type === "allow",
      });
    } else {
      decide([card], { type, call, text: text ?? ownWords(card) });
    }
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement && form.matches(CARD))) return;
    event.preventDefault();
    const { call, needs } = form.dataset;
    if (needs === "secret") storeSecrets(form);
    else
      decide([form], { type: "answer", call, text: needs ? JSON.stringify(values(form)) : ownWords(form) });
  });
  one("#log").addEventListener("input", ({ target }) => {
    const field = /** @type {Field} */ (target);
    if (!field.matches(FIELD)) return;
    keepTyped(keyOf(field), field.value, field.matches(".secret"));
    showTyped(field.closest("[data-tool-use-id]") ?? field);
  });
  showTyped(document);
}

/** Put what was typed into the cards, such as those of new markup. @param {ParentNode} root */
export function showTyped(root) {
  for (const field of /** @type {Field[]} */ (all(FIELD, root))) {
    const text = readTyped(keyOf(field));
    if (text !== null && field.value !== text) field.value = text;
  }
  for (const card of all(".approval", root)) {
    const written = all("dd:not(.corrected)", card);
    const corrected = all("dd.corrected", card);
    boxes(card).forEach((box, index) => {
      const isCorrected = textOf(box) !== box.defaultValue;
      written[index].hidden = isCorrected;
      corrected[index].hidden = !isCorrected;
      corrected[index].textContent = isCorrected ? spelledOut(textOf(box)) : "";
    });
  }
}

/** As chatapp/waits/approval.py shows Claude's input: with nothing hidden. @param {string} text */
function spelledOut(text) {
  const unseen = /(?![\n\t])[\p{Cf}\p{Cc}\p{Zl}\p{Zp}]|[\u{e0100}-\u{e01ef}]/gu;
  return text.replace(unseen, (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`) || '""';
}

/** The text of each field, from the boxes if they are in view, or else as the list has it. @param {HTMLElement} card */
function shownInput(card) {
  const isOpen = card.querySelector(".correct[open]") !== null;
  return Object.fromEntries(boxes(card).map((box) => [box.name, isOpen ? box.value : textOf(box)]));
}

/** @param {HTMLTextAreaElement} box */
function textOf(box) {
  return readTyped(keyOf(box)) ?? box.defaultValue;
}

/** By POST, so that no frame of the socket holds a secret. @param {HTMLFormElement} form */
async function storeSecrets(form) {
  const keys = keysIn(form);
  const headers = { Accept: "text/plain", [csrfHeader()]: csrfToken() };
  const options = { method: "POST", body: new FormData(form), headers };
  const response = await fetch(form.action, { ...options, redirect: "error" }).catch(() => null);
  if (response?.ok) keys.forEach(forgetTyped);
  if (response?.ok || response?.status === 400) showProblem(await response.text());
  else showProblem(OFFLINE);
}

/** The answer to a server's question, by field. @param {HTMLFormElement} form */
function values(form) {
  /** @type {(HTMLInputElement | HTMLSelectElement)[]} */
  const fields = all("input, textarea, select", form);
  const data = new FormData(form);
  return Object.fromEntries(
    fields.map(({ name, multiple, value }) => [
      name.slice("field-".length),
      multiple ? data.getAll(name) : value,
    ]),
  );
}

/** @param {HTMLElement} card */
function keysIn(card) {
  return /** @type {Field[]} */ (all(FIELD, card)).map(keyOf);
}

/** A card has another id for each execution of its call, and for each of a server's questions. @param {Field} field */
function keyOf(field) {
  const toolUseId = field.closest("[data-tool-use-id]")?.getAttribute("data-tool-use-id");
  return JSON.stringify([toolUseId, field.closest(CARD)?.id, field.className, field.name]);
}

/** @param {HTMLElement} card @returns {HTMLTextAreaElement[]} */
function boxes(card) {
  return all(".correct textarea", card);
}

/** The reason for a denial, or the answer to a question. @param {HTMLElement} card */
function ownWords(card) {
  return /** @type {Field} */ (one(".grows", card)).value;
}
