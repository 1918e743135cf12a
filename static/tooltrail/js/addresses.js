// Where this chat is. A site may mount Tooltrail under any prefix, and a panel has addresses of its own.

import { one } from "./dom.js";

const { root = "", address = "", newAddress = "", query = "" } = one("#chat").dataset;

/** Tooltrail's prefix, this conversation's page, a new one's, and the query that picks their language and form. */
export { address, newAddress, query, root };

/** A panel adds nothing to the history, so that Back stays the site's. */
export const inPanel = "panel" in one("#chat").dataset;

export function isNew() {
  return location.pathname === newAddress;
}
