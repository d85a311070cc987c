// Keyboard shortcuts and live progress for the labelling page, which works without either.
"use strict";

// The second click of a double click arrives after the next question, and must not answer it.
const DOUBLE_CLICK_MS = 700;
const restLeft = () => Number(sessionStorage.getItem("clicked")) + DOUBLE_CLICK_MS - Date.now();
const isResting = () => 0 < restLeft() && restLeft() <= DOUBLE_CLICK_MS;

document.addEventListener("click", (event) => {
  if (!event.detail || !event.target.closest("button[aria-keyshortcuts]")) return;
  if (isResting()) event.preventDefault();
  else sessionStorage.setItem("clicked", Date.now());
});

function showRest() {
  for (const button of document.querySelectorAll("button[aria-keyshortcuts]")) {
    button.ariaDisabled = isResting() ? "true" : null;
  }
  if (isResting()) setTimeout(showRest, restLeft());
}

document.addEventListener("keydown", (event) => {
  // A key that is held down would answer questions that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = CSS.escape(event.key.toLowerCase());
  document.querySelector(`button[aria-keyshortcuts="${key}"]`)?.click();
});

async function refresh() {
  const response = await fetch(new URL(document.getElementById("progress").dataset.source, location.origin));
  if (!response.ok) return;
  const progress = await response.json();
  for (const element of document.querySelectorAll("[data-progress]")) {
    const text = progress[element.dataset.progress].toLocaleString("en");
    if (element.textContent !== text) element.textContent = text;
  }
  document.getElementById("paused").hidden = progress.state !== "paused";
  // Never while a page is shown: the next key would answer for one that has just replaced it.
  if (progress.waiting && !document.getElementById("question")) location.reload();
}

function keepRefreshing() {
  setTimeout(() => refresh().catch(() => {}).then(keepRefreshing), 1000);
}

document.addEventListener("DOMContentLoaded", () => {
  showRest();
  if (document.getElementById("progress")) keepRefreshing();
});
