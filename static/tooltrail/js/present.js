// The entry point of Present: its controls and keys, and the place that its address keeps.

import { all, onClick, one } from "./dom.js";
import { enableComparing } from "./present-compare.js";
import { Player } from "./present-player.js";
import * as stage from "./present-stage.js";

const root = one("#present");
/** @type {HTMLInputElement} */
const position = one("#position");
/** @type {HTMLSelectElement} */
const speed = one("#speed");
const player = new Player(stage.read(), () => Number(speed.value), show);

/** A clicker's two buttons send PageUp and PageDown. @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: () => player.stepBy(-1),
  ArrowRight: () => player.stepBy(1),
  PageUp: () => player.stepBy(-1),
  PageDown: () => player.stepBy(1),
  Home: () => player.jumpTo(0),
  End: () => player.jumpTo(Infinity),
  " ": () => player.toggle(),
  f: toggleFullscreen,
};

function show() {
  stage.draw(player.step, player.time, player.isPlaying);
  position.max = String(player.length || player.lastStep);
  position.value = String(player.length ? player.time : player.step);
  position.style.setProperty("--done", String(position.valueAsNumber / Number(position.max) || 0));
  position.ariaValueText = one("#steps p:not([hidden]) b").textContent?.trim() ?? "";
  const play = one("#play");
  play.ariaLabel = play.dataset[player.isPlaying ? "pause" : "play"] ?? "";
  one("#previous").ariaDisabled = String(player.step === 0);
  one("#next").ariaDisabled = String(player.step === player.lastStep);
  keepPlace();
}

/** A reload, Back and a copied link all come to the same turn and step. */
function keepPlace() {
  const address = new URL(location.href);
  if (!address.searchParams.has("message")) address.searchParams.set("message", stage.message());
  address.hash = player.step ? `step-${player.step + 1}` : "";
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function goToPlace() {
  player.jumpTo(Number(location.hash.match(/^#step-(\d+)$/)?.[1] ?? 1) - 1);
}

/** @param {string} shape */
function showShape(shape) {
  root.dataset.shape = shape;
  for (const button of all("[name=shape]")) button.ariaPressed = String(button.matches(`[value=${shape}]`));
  sessionStorage.setItem("present:shape", shape);
}

function toggleFullscreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else if (document.fullscreenEnabled) document.documentElement.requestFullscreen();
}

document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key];
  if (!act || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]"))
    return;
  if (event.key === " " && event.target instanceof Element && event.target.matches("button, summary, select"))
    return;
  event.preventDefault();
  act();
});
onClick("#previous", () => player.stepBy(-1));
onClick("#next", () => player.stepBy(1));
onClick("#play", (_button, event) => {
  if (event.detail < 2) player.toggle();
}); // A double click counts once.
onClick("#fullscreen", toggleFullscreen);
onClick("[name=shape]", (button) => showShape(button.getAttribute("value") ?? ""));
position.addEventListener("input", () => {
  if (player.length) player.seek(position.valueAsNumber);
  else player.jumpTo(Math.round(position.valueAsNumber));
});
addEventListener("hashchange", goToPlace);

one("#fullscreen").hidden = !document.fullscreenEnabled;
showShape(sessionStorage.getItem("present:shape") === "converse" ? "converse" : "messages");
goToPlace();
stage.enablePointing();
enableComparing((showsEnd) => player.load(stage.read(), showsEnd));
