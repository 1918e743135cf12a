// Once Claude has changed something, Save would write the form's old values back. What was typed stays in view.
document.addEventListener("tooltrail:changed", () => {
  for (const buttons of document.querySelectorAll(".submit-row")) {
    const link = document.createElement("a");
    link.href = location.href;
    link.textContent = "Claude has changed something. Reload before you save.";
    buttons.replaceChildren(link);
    buttons.closest("form")?.addEventListener("submit", (event) => event.preventDefault());
  }
});
