// Follows a running trial's progress, and shows its results when it ends.

const POLL_MS = 1000;
const bar = document.querySelector("progress");
const count = document.querySelector("output");

async function follow() {
  if (!(bar && count)) return;
  try {
    const response = await fetch("?progress");
    // After a sign-out or a deletion, the page itself says what happened.
    const isGone = response.redirected || [403, 404].includes(response.status);
    const progress = isGone ? {} : await response.json();
    if (!progress.isRunning) return location.reload();
    bar.max = progress.total;
    bar.value = progress.done;
    count.value = `${progress.done} / ${progress.total}`;
  } catch {
    // The server may be restarting, so ask again.
  }
  setTimeout(follow, POLL_MS);
}

setTimeout(follow, POLL_MS);
