// Enter submits a box that takes several lines, and Shift+Enter makes a new one.

import { isTouchScreen } from "./dom.js";

// The keyCode of an Enter that confirms an input method's text. Safari has cleared isComposing by then.
const COMPOSING = 229;

document.addEventListener("keydown", (event) => {
  const box = event.target;
  if (!(box instanceof HTMLTextAreaElement && box.form && box.matches("#message, .grows"))) return;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === COMPOSING) return;
  // A touch keyboard has no Shift+Enter, so there Enter makes a new line.
  if (isTouchScreen() && !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  box.form.requestSubmit();
});
