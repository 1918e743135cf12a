// Keeping the reader's scroll position and selection while the transcript changes.

import { one } from "./dom.js";

// Following the end of the transcript, until the reader scrolls away or selects something.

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

// Keeping the reader's selection when the nodes under it are replaced, as when code gets its colours.

/**
 * Run `change`. If that disturbs the selection, select the same text again.
 * @param {() => void} change
 */
export function keepingSelection(change) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return change();
  const range = selection.getRangeAt(0);
  const start = placeInItem(range.startContainer, range.startOffset);
  const end = placeInItem(range.endContainer, range.endOffset);
  const text = range.toString();
  change();
  if (!start || !end || range.toString() === text) return;
  const from = textAt(start);
  const to = textAt(end);
  if (from && to) selection.setBaseAndExtent(from.node, from.offset, to.node, to.offset);
}

/** A place as its item and a count of characters. @param {Node} node @param {number} offset */
function placeInItem(node, offset) {
  const item = (node instanceof Element ? node : node.parentElement)?.closest(".item");
  if (!item) return null;
  const before = new Range();
  before.setStart(item, 0);
  before.setEnd(node, offset);
  return { item, count: before.toString().length };
}

/** @param {{item: Element, count: number}} place */
function textAt({ item, count }) {
  const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  let offset = count;
  for (let node = walker.nextNode(); node instanceof Text; node = walker.nextNode()) {
    if (offset <= node.length) return { node, offset };
    offset -= node.length;
  }
  return null;
}
