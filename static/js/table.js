// Sorting and paging a tool's table. The server does both. This module loads at the first press.

import { fetchHtml, one } from "./dom.js";
import { morph } from "./morph.js";

/** The address that each table was last asked for, by its id. @type {Map<string, string>} */
const asked = new Map();

/** @param {HTMLElement} button */
export async function showRows(button) {
  const pressed = button.closest("[data-table]");
  if (!pressed || button.ariaDisabled) return;
  const url = `${pressed.getAttribute("data-table")}?${button.dataset.rows}`;
  asked.set(pressed.id, url);
  pressed.ariaBusy = "true";
  one(".output-problem", pressed).hidden = true;
  const page = await fetchHtml(url);
  const card = document.getElementById(pressed.id); // An update may have replaced it meanwhile.
  if (!card || asked.get(card.id) !== url) return;
  card.ariaBusy = null;
  one(".output-problem", card).hidden = page !== null;
  if (!page) return;
  for (const piece of [".output-controls", ".output-rows"]) morph(one(piece, card), one(piece, page));
  one(".output-scroll", card).scrollTop = 0;
}
