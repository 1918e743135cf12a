// Following the end of the transcript, until the reader scrolls away or selects something.

import { one } from "./dom.js";

const NEAR_PX = 8;
const scroller = one("#scroller");
const toEnd = one("#to-end");
let following = !location.hash;
let lastTop = scroller.scrollTop;

scroller.addEventListener("scroll", noticeScroll, { passive: true });
toEnd.addEventListener("click", followAgain);
// A reader who opens a call's row wants to read it, so the page stops following the end.
scroller.addEventListener("click", (event) => {
  if (event.target instanceof Element && event.target.closest("summary, [data-rows], [data-fold]"))
    following = false;
});

/** Run `change`, and stay at the end if that is where the reader was. @param {() => void} change */
export function keepingScroll(change) {
  noticeScroll(); // A scroll event comes a frame late, and an update may come first.
  change();
  const selection = getSelection();
  if (selection && !selection.isCollapsed && scroller.contains(selection.anchorNode)) following = false;
  if (following && !isWelcoming()) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  toEnd.hidden = isAtEnd() || isWelcoming();
}

export function stopFollowing() {
  following = false;
}

export function followAgain() {
  following = true;
  keepingScroll(() => {});
}

function noticeScroll() {
  if (scroller.scrollTop === lastTop) return;
  following = isAtEnd() || (following && scroller.scrollTop > lastTop);
  lastTop = scroller.scrollTop;
  toEnd.hidden = isAtEnd() || isWelcoming();
}

/** A new chat is read from its top, though on a phone it may not fit. */
function isWelcoming() {
  return document.getElementById("welcome")?.hidden === false;
}

function isAtEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_PX;
}
