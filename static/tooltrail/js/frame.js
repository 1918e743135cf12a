// The panel's frame, from the inside. It has the site's origin, so the site's page needs no script of ours.

import { isTouchScreen, onClick, one } from "./dom.js";

const launcher = frameElement?.closest("details");

onClick("[data-close-panel]", close);
if (launcher) {
  // A panel that a page opens by itself leaves the focus where it is.
  if (launcher.contains(launcher.ownerDocument.activeElement)) takeFocus();
  launcher.ontoggle = () => launcher.open && takeFocus();
  launcher.onkeydown = closeOnEscape;
  // On a phone the panel covers the page, where Tab would lead to what can't be seen.
  launcher.ownerDocument.addEventListener("focusin", ({ target }) => {
    const coversPage = frameElement?.getBoundingClientRect().left === 0;
    if (coversPage && target !== frameElement) launcher.open = false;
  });
}
if (!document.getElementById("chat")) addEventListener("keydown", closeOnEscape); // A chat has its own rules.

export function close() {
  if (!launcher) return;
  launcher.open = false;
  one("summary", launcher).focus();
}

/** @param {KeyboardEvent} event */
function closeOnEscape(event) {
  if (event.key === "Escape") close();
}

/** On a touch screen the message box would open the keyboard. */
function takeFocus() {
  const box = isTouchScreen() ? null : document.getElementById("message");
  (box ?? one("[data-close-panel]")).focus();
}
