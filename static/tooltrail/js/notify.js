// The browser's own notifications, for somebody who has asked for them and is looking elsewhere.

const CHOICE = "tooltrail-notifies";
const box = document.getElementById("notifies");

if (box instanceof HTMLInputElement) {
  box.checked = isOn();
  box.addEventListener("change", async () => {
    const isBlocked = box.checked && (await window.Notification?.requestPermission()) !== "granted";
    box.checked &&= !isBlocked;
    localStorage.setItem(CHOICE, box.checked ? "yes" : "no");
    document.getElementById("notifications-blocked")?.toggleAttribute("hidden", !isBlocked);
  });
}

/** Tabs that give the same tag show one between them. @param {string} title @param {string} body @param {string} tag */
export function notify(title, body, tag) {
  if (!isOn() || (top ?? window).document.hasFocus()) return;
  try {
    new Notification(title, { body, tag }).onclick = () => (top ?? window).focus();
  } catch {
    // Android allows them only from a service worker.
  }
}

function isOn() {
  return localStorage.getItem(CHOICE) === "yes" && window.Notification?.permission === "granted";
}
