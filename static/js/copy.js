// The Copy buttons. Each says whether it has copied.

import { fetchText, one } from "./dom.js";

const SAID_FOR_MS = 2000;

/** Copies what is at the address that the button names, or else the text near it. @param {HTMLElement} button */
export async function copy(button) {
  const value = button.closest("[data-value], .code, .copyable")?.querySelector("pre");
  const url = button.dataset.copy || value?.dataset.whole;
  const text = url ? fetchText(url) : Promise.resolve(value?.textContent ?? "");
  const { copied = "", notCopied = "" } = one("[data-copied]").dataset;
  try {
    await Promise.all([text, write(text)]);
    say(button, copied);
  } catch {
    say(button, notCopied);
  }
}

/** @param {Promise<string>} text */
async function write(text) {
  if (navigator.clipboard) {
    // Safari lets only the click itself write, so the clipboard is given a promise of the text.
    const content = text.then((each) => new Blob([each], { type: "text/plain" }));
    content.catch(() => {}); // The caller reports it.
    return navigator.clipboard.write([new ClipboardItem({ "text/plain": content })]);
  }
  // Over plain HTTP a page has only the older way.
  const content = await text;
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", content);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) throw new Error("The browser refused to copy.");
}

/** Show words in place of the button's own, for a moment. @param {HTMLElement} button @param {string} words */
function say(button, words) {
  const label = button.querySelector("span") ?? button;
  const [before, className] = [label.textContent, label.className];
  label.textContent = words;
  if (button.dataset.isSaying) return;
  button.dataset.isSaying = "yes";
  label.className = "";
  setTimeout(() => {
    Object.assign(label, { textContent: before, className });
    delete button.dataset.isSaying;
  }, SAID_FOR_MS);
}
