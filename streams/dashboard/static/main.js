// Starts the panels, and handles the theme and the keys.

import "./status.js";
import "./alerts.js";
import "./models.js";
import "./quality.js";
import { LABELS, byId } from "./dom.js";
import { labelFocused, leaveFeed, moveFocus, togglePause } from "./feed.js";
import { undo } from "./labelling.js";
import { refreshMood } from "./mood.js";
import { answer } from "./queue.js";
import { choose, view } from "./view.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");
const otherTheme = () => ((localStorage.getItem("theme") ?? systemTheme()) === "dark" ? "light" : "dark");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
  byId("theme").textContent = otherTheme() === "dark" ? "Dark" : "Light";
  refreshMood();
}

byId("theme").onclick = () => {
  if (otherTheme() === systemTheme()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", otherTheme());
  applyTheme();
};
prefersDark.onchange = applyTheme;
applyTheme();

const give = (label) => (view.isQueue ? answer(label) : labelFocused(label));
const KEYS = {
  ...Object.fromEntries(LABELS.map((label, index) => [index + 1, () => give(label)])),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  u: undo,
  p: togglePause,
  q: () => choose({ isQueue: !view.isQueue }),
  s: () => view.isQueue && answer(null),
  "/": () => {
    choose({ isQueue: false });
    byId("search").focus();
  },
  "?": () => byId("keys-dialog").showModal(),
};

byId("show-keys").onclick = KEYS["?"];
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") return leaveFeed();
  // A key that is held down must not label post after post.
  const isRepeat = event.repeat && !"jk".includes(event.key);
  if (isRepeat || event.target.matches("input, textarea, select") || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
