// A form is posted once, however often its button is pressed while the next page loads.

/** @type {HTMLFormElement | null} */
let posted = null;

document.addEventListener("submit", (event) => {
  const form = event.target;
  // An admin list's action may answer with a download, which leaves the page as it is.
  if (!(form instanceof HTMLFormElement && form.matches("[method=post]:not(#changelist-form)"))) return;
  if (form === posted) event.preventDefault();
  else if (!event.defaultPrevented) posted = form;
});

// After Back, or after loading was cancelled, the form can be posted again.
for (const type of ["pageshow", "input"]) addEventListener(type, release);
Reflect.get(window, "navigation")?.addEventListener("navigateerror", release);

function release() {
  posted = null;
}
