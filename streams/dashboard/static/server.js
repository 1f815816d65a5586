// The page asks for what it shows, and never for every post. So no rate can swamp it.

import { byId, element, toast } from "./dom.js";

const TIMEOUT = 30_000;

export class Refusal extends Error {}

// A header takes one byte for each character, so the token goes as the bytes of its UTF-8.
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export async function request(path, { query = {}, method = "GET", body } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  const token = localStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, {
    method,
    body: body && JSON.stringify(body),
    headers: {
      ...(body && { "Content-Type": "application/json" }),
      ...(token && { Authorization: `Bearer ${asHeader(token)}` }),
    },
    signal: AbortSignal.timeout(TIMEOUT),
  });
  if (response.status === 401) askForToken(token);
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export const get = async (path, query) => (await request(path, { query })).json();
export const post = async (path, body) => (await request(path, { method: "POST", body })).json();
export const cause = (error) => (error instanceof Refusal ? error.message : "Stimmung does not answer");

export async function download(path, query, name) {
  try {
    const href = URL.createObjectURL(await (await request(path, { query })).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), TIMEOUT);
  } catch (error) {
    toast(`Nothing was exported: ${cause(error)}.`);
  }
}

/** Fetches and shows again and again. Returns a function that does so at once. */
export function poll(seconds, fetchData, show, fail = () => {}) {
  let timer;
  let turn = 0;
  async function refresh() {
    clearTimeout(timer);
    const own = ++turn;
    const [result] = document.hidden ? [] : await Promise.allSettled([fetchData()]);
    if (own !== turn) return;
    timer = setTimeout(refresh, 1000 * seconds);
    if (result?.status === "fulfilled") show(result.value);
    else if (result) fail(result.reason);
  }
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh);
  return refresh;
}

function askForToken(refused) {
  const dialog = byId("token-dialog");
  if (dialog.open) return;
  dialog.querySelector(".error").textContent = refused ? "That token was refused." : "";
  dialog.showModal();
}

byId("token-dialog").addEventListener("submit", (event) => {
  event.preventDefault();
  localStorage.setItem("token", event.target.token.value.trim());
  location.reload();
});

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!/^\P{Cc}+$/u.test(token ?? "")) return false;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
  return true;
}

takeTokenFromLink();
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
