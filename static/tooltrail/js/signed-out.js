// The sign-in page drops the drafts that closed tabs left (drafts.js): the next person may be somebody else.

for (const key of Object.keys(localStorage)) {
  if (key.startsWith("draft:")) localStorage.removeItem(key);
}
