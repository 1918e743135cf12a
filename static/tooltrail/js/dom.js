// Small helpers for finding, making and fetching elements.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function one(selector, root = document) {
  const found = root.querySelector(selector);
  if (!found) throw new Error(`The page has no ${selector}`);
  return /** @type {T} */ (found);
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {T[]}
 */
export function all(selector, root = document) {
  return /** @type {T[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(string | Node)} content
 */
export function make(tag, className, ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/**
 * Handle clicks on whatever matches, now or later.
 * @param {string} selector
 * @param {(element: HTMLElement, event: MouseEvent) => unknown} handle
 */
export function onClick(selector, handle) {
  document.addEventListener("click", (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) handle(element, event);
  });
}

/** Whether a click on a link asks for a new tab or window. @param {MouseEvent} event */
export function opensElsewhere(event) {
  return event.metaKey || event.ctrlKey || event.shiftKey;
}

export function isTouchScreen() {
  return matchMedia("(pointer: coarse)").matches;
}

export function csrfToken() {
  return one("[name=csrfmiddlewaretoken]").getAttribute("value") ?? "";
}

/** A site may have renamed it. */
export function csrfHeader() {
  return one("#chat").dataset.csrfHeader ?? "";
}

/** @param {string} html Only ever HTML that our server rendered. */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** @param {string} url */
export async function fetchText(url) {
  const response = await fetch(url, { redirect: "error" });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.text();
}

/** @param {string} url @returns {Promise<DocumentFragment | null>} Null if it can't be fetched. */
export function fetchHtml(url) {
  return fetchText(url).then(parse, () => null);
}
