// Keeping the reader's selection when the nodes under it are replaced, as when code gets its colours.

/**
 * Run `change`. If that disturbs the selection, select the same text again.
 * @param {() => void} change
 */
export function keepingSelection(change) {
  const selection = getSelection();
  const range = selection && !selection.isCollapsed ? selection.getRangeAt(0) : null;
  const start = range && mark(range.startContainer, range.startOffset);
  const end = range && mark(range.endContainer, range.endOffset);
  const text = range?.toString();
  change();
  if (!selection || !start || !end || range?.toString() === text) return;
  const [from, to] = [find(start), find(end)];
  if (from && to) selection.setBaseAndExtent(from.node, from.offset, to.node, to.offset);
}

/** A place as its item and a count of characters. @param {Node} node @param {number} offset */
function mark(node, offset) {
  const item = (node instanceof Element ? node : node.parentElement)?.closest(".item");
  if (!item) return null;
  const before = new Range();
  before.setStart(item, 0);
  before.setEnd(node, offset);
  return { item, count: before.toString().length };
}

/** @param {{item: Element, count: number}} place */
function find({ item, count }) {
  const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  let offset = count;
  for (let node = walker.nextNode(); node instanceof Text; node = walker.nextNode()) {
    if (offset <= node.length) return { node, offset };
    offset -= node.length;
  }
  return null;
}
