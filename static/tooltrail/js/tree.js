// JSON text as a tree of elements. It is read token by token, because JSON.parse would round long numbers,
// reorder numeric keys and drop repeated ones.

import { make } from "./dom.js";

/** @typedef {{key: string, text: string, start: number, end: number, children?: Value[]}} Value */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]]+/g;
/** How many children are drawn at a time. */
const PAGE = 100;
/** Values with few children are open at first, from the top down, until this many lines show. */
const FEW = 12;
const LINES = 30;

/** @param {string} source @returns {HTMLElement | null} Null unless it is an object or a list. */
export function treeOf(source) {
  const root = read(source);
  if (!root?.children?.length) return null;
  const tree = make("div", "tree");
  tree.tabIndex = 0;
  addChildren(tree, root.children, source);
  return tree;
}

/** @param {string} source */
function read(source) {
  /** @type {Value[]} */
  const open = [{ key: "", text: "[", start: 0, end: 0, children: [] }];
  /** @type {string | null} */
  let key = null;
  try {
    JSON.parse(source); // What follows relies on valid JSON.
    for (const { 0: text, index } of source.matchAll(TOKEN)) {
      const parent = open[open.length - 1];
      if (text === "}" || text === "]") {
        parent.end = index + 1;
        open.pop();
      } else if (parent.text === "{" && key === null) {
        key = JSON.parse(text);
      } else {
        /** @type {Value} */
        const value = { key: key ?? String(parent.children?.length), text, start: index, end: index };
        parent.children?.push(value);
        if (text === "{" || text === "[") open.push(Object.assign(value, { children: [] }));
        key = null;
      }
    }
  } catch {
    return null;
  }
  return open[0].children?.[0];
}

/** @param {HTMLElement} list @param {Value[]} values @param {string} source */
function addChildren(list, values, source, room = { lines: LINES }) {
  room.lines -= values.length;
  for (const value of values.slice(0, PAGE)) {
    list.append(value.children?.length ? branch(value, source, room) : leaf(value));
  }
  if (values.length <= PAGE) return;
  const more = list.appendChild(make("button", "link", `… +${values.length - PAGE}`));
  more.onclick = () => {
    more.remove();
    addChildren(list, values.slice(PAGE), source);
  };
}

/** @param {Value} value */
function leaf(value) {
  return make("div", "leaf", make("bdi", "key", value.key || '""'), " ", leafContent(value));
}

/** @param {Value} value */
function leafContent({ text, children }) {
  if (children) return make("span", "size", text === "[" ? "[]" : "{}");
  if (text.startsWith('"')) return make("bdi", "string", `"${JSON.parse(text)}"`);
  return make("span", "literal", text);
}

/** Its children are drawn when it is first opened.
 * @param {Value} value @param {string} source @param {{lines: number}} room
 */
function branch({ key, text, start, end, children = [] }, source, room) {
  const size = make("span", "size", text === "[" ? `[${children.length}]` : `{${children.length}}`);
  const glimpse = make("span", "glimpse", source.slice(start + 1, Math.min(end - 1, start + 300)));
  const list = make("div", "children");
  const summary = make("summary", "", make("bdi", "key", key || '""'), " ", size, " ", glimpse);
  const details = make("details", "", summary, list);
  details.ontoggle = () => {
    if (!list.firstChild) addChildren(list, children, source);
  };
  details.open = children.length <= Math.min(FEW, room.lines);
  if (details.open) addChildren(list, children, source, room);
  return details;
}
