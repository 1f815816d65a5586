// What the reader has chosen to look at. Panels listen for its changes.

export const view = {
  range: localStorage.getItem("range") ?? "1h",
  // The time at which the chart ends, or null to follow the feed.
  end: null,
  watch: "",
  lang: "",
  label: "",
  q: "",
  isQueue: false,
};

const listeners = [];

export function choose(changes) {
  Object.assign(view, changes);
  localStorage.setItem("range", view.range);
  for (const [names, listener] of listeners) if (names.some((name) => name in changes)) listener();
}

export function whenChosen(names, listener) {
  listeners.push([names, listener]);
}
