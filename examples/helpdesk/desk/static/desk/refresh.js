// When Claude has changed something, show the ticket as it is now. The panel stays open.
document.addEventListener("tooltrail:changed", async () => {
  const html = await (await fetch(location.href)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  if (fresh) document.querySelector("main")?.replaceWith(fresh);
});
