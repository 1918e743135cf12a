// Marking a search's words in a message or a call. Highlights leave the markup as the server sent it.

import { all } from "./dom.js";
import { choose, loadWhole } from "./values.js";

/** @typedef {{range: Range, term: string, at: number}} Match `at` counts characters from the place's start. */

// These follow chatapp/models/search.py. In JSON, an accent may be an escape.
const IDEOGRAPHS = String.raw`\u3040-\u30ff\u3400-\u9fff\u{20000}-\u{3ffff}`;
const UNSPACED = String.raw`\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf\u1000-\u103f\u1050-\u108f\u1780-\u17d3\u1950-\u19c9\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0`;
const RUN = new RegExp(`^[${UNSPACED}]+$`, "u");
const WORD = new RegExp(
  String.raw`[${IDEOGRAPHS}]|(?:\\u[\da-fA-F]{4}|(?![${IDEOGRAPHS}${UNSPACED}])[\p{L}\p{N}\p{M}])+`,
  "gu",
);
/** @type {Record<string, string>} */
const STROKED = { đ: "d", ð: "d", ø: "o", ł: "l", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };
const NEAR = 160;
const MOST_MATCHES = 2000;

/** @param {HTMLElement} place @param {string[]} terms Folded. The last may be only the start of a word. */
export async function showMatches(place, terms) {
  const isCall = place.matches(".call");
  // If a long value fails to load, its start is searched.
  if (isCall) await Promise.allSettled(all("[data-whole]", place).map(loadWhole));
  const roots = isCall
    ? all(".pair pre", place)
    : all(":scope > :not(.group, .actions, .thinking, details)", place);
  const matches = find(roots.flatMap(textsIn), terms);
  CSS.highlights?.set("found", new Highlight(...matches.map((match) => match.range)));
  if (!matches.length) return;
  for (const box of all("[data-value]", place)) {
    if (matches.some(({ range }) => box.contains(range.startContainer))) choose(box, { isRaw: true });
  }
  scrollTo(best(matches).range);
}

/** @param {Element} root */
function textsIn(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  return texts;
}

/** @param {Text[]} texts @param {string[]} terms */
function find(texts, terms) {
  /** @type {Match[]} */
  const matches = [];
  /** @type {Map<string, number>} */
  const counts = new Map();
  let passed = 0;
  for (const text of texts) {
    const searched = /^[{["]/.test(text.data) ? text.data.replace(/\\[\\bfnrt]/g, "  ") : text.data;
    for (const { term, start, end } of [...wordsIn(searched, terms), ...runsIn(searched, terms)]) {
      // A common word mustn't use up the room before a rare one is reached.
      const count = (counts.get(term) ?? 0) + 1;
      counts.set(term, count);
      if (count > MOST_MATCHES) continue;
      const range = new Range();
      range.setStart(text, start);
      range.setEnd(text, end);
      matches.push({ range, term, at: passed + start });
    }
    passed += text.length;
  }
  return matches.sort((a, b) => a.at - b.at);
}

/** @param {string} text @param {string[]} terms */
function* wordsIn(text, terms) {
  const last = terms[terms.length - 1];
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const folded = /^\w+$/.test(word) ? word.toLowerCase() : fold(word);
    const end = index + word.length;
    if (terms.includes(folded)) yield { term: folded, start: index, end };
    else if (last && folded.startsWith(last)) yield { term: last, start: index, end };
  }
}

/** In a script without spaces, a term may stand anywhere. @param {string} text @param {string[]} terms */
function* runsIn(text, terms) {
  for (const term of terms.filter((each) => RUN.test(each))) {
    const pattern = new RegExp([...term].join("[\\u200b-\\u200d\\u2060]*"), "g");
    for (const { 0: found, index } of text.matchAll(pattern)) {
      yield { term, start: index, end: index + found.length };
    }
  }
}

/** @param {string} word */
function fold(word) {
  return word
    .replace(/\\u(.{4})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[đðøłıæœßς]/g, (letter) => STROKED[letter])
    .normalize("NFC");
}

/** The first match that has the most of the other terms close behind it. @param {Match[]} matches */
function best(matches) {
  const scores = matches.map(({ at }, index) => {
    const near = matches.slice(index, index + NEAR).filter((other) => other.at < at + NEAR);
    return new Set(near.map((other) => other.term)).size;
  });
  return matches[scores.indexOf(scores.reduce((a, b) => Math.max(a, b)))];
}

/** A long value scrolls inside the transcript, which scrolls too. @param {Range} range */
function scrollTo(range) {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    if (!/auto|scroll/.test(getComputedStyle(box).overflow)) continue;
    const word = range.getBoundingClientRect();
    const frame = box.getBoundingClientRect();
    box.scrollTop += word.top - frame.top - box.clientHeight / 2;
    if (word.right > frame.right) box.scrollLeft += word.left - frame.left - box.clientWidth / 2;
  }
}
