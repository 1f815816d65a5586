// The bars at the top of the page, for what must not be missed.

import { byId, element, fill } from "./dom.js";

const bySender = new Map();

/** Replaces a sender's notices. Each is a text, and perhaps buttons. */
export function notify(sender, notices) {
  bySender.set(sender, notices);
  const bars = [...bySender.values()].flat().map(([text, ...buttons]) =>
    element("p.notice", {}, element("span", {}, text), ...buttons.map((make) => make())),
  );
  fill(byId("notices"), bars);
}
