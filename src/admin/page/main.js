// Follows the address bar, and keeps what is shown up to date.

import { address, badge, byId, element } from "./dom.js";
import { span } from "./format.js";
import { showOverview } from "./overview.js";
import { sessionCards } from "./sessions.js";
import { nodeCards, showPath } from "./tree.js";

const VIEWS = ["overview", "tree", "sessions"];
const STATUS_INTERVAL_MILLIS = 1000;
const VIEW_INTERVAL_MILLIS = 3000;
const PATIENCE_MILLIS = 10000;

/** What the tree or the sessions were last drawn from. */
let drawn = "";
let latestLoad = 0;

/** @type {(path: string, parameters?: Record<string, string>) => Promise<string>} */
async function get(path, parameters = {}) {
  const signal = AbortSignal.timeout(PATIENCE_MILLIS);
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { signal });
  const text = await response.text();
  if (!response.ok) throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
  return text;
}

/** @type {(text: string | null) => void} */
function showAlert(text) {
  Object.assign(byId("alert"), { textContent: text, hidden: text === null });
}

/** @type {() => Promise<void>} */
async function loadStatus() {
  try {
    /** @type {import("./overview.js").Status} */
    const status = JSON.parse(await get("status"));
    byId("identity").replaceChildren(
      `server ${status.id} · ${status.version} · up ${span(status.uptime_seconds)}`,
      badge(status.role, status.is_ready ? "" : "degraded"),
      badge(status.health, status.health),
    );
    showAlert(status.fault ?? (status.is_ready ? null : "This member has no leader."));
    showOverview(status);
  } catch {
    byId("identity").replaceChildren(badge("unreachable", "failed"));
    showAlert("The server does not answer. What is shown is out of date.");
  }
}

/** @type {() => { view: string, path: string, after: string }} */
function route() {
  const [, view, query] = location.hash.match(/^#(\w*)\??(.*)$/) ?? [];
  const parameters = new URLSearchParams(query);
  return {
    view: VIEWS.includes(view) ? view : VIEWS[0],
    path: parameters.get("path") ?? "/",
    after: parameters.get("after") ?? "",
  };
}

/** @type {() => Promise<void>} */
async function loadView() {
  const { view, path, after } = route();
  const load = ++latestLoad;
  if (view === "overview") return;
  const isTree = view === "tree";
  const target = byId(isTree ? "node" : "sessions");
  const answer = await get(isTree ? "node" : "sessions", { path, after }).catch((error) => error);
  if (load !== latestLoad || answer === drawn) return;
  drawn = String(answer);
  if (answer instanceof Error) {
    target.replaceChildren(element("div", { className: "card error" }, answer.message));
  } else {
    target.replaceChildren(...(isTree ? nodeCards : sessionCards)(JSON.parse(answer), after));
  }
}

/** @type {() => Promise<void>} */
async function refreshView() {
  // Drawing again would take away what the reader is typing, selecting or scrolled to.
  const isScrolled = (document.getElementById("data")?.scrollTop ?? 0) > 0;
  const isInUse = byId(route().view).querySelector("#children input:focus, details[open]");
  if (!document.hidden && !isScrolled && !isInUse && !getSelection()?.toString()) await loadView();
}

/** @type {() => void} */
function navigate() {
  const { view, path } = route();
  for (const other of VIEWS) {
    byId(other).hidden = other !== view;
    byId(`${other}-tab`).ariaCurrent = other === view ? "page" : null;
  }
  drawn = "";
  showPath(path);
  loadView();
}

/** @type {(work: () => Promise<void>, millis: number) => void} */
function repeat(work, millis) {
  setTimeout(() => work().finally(() => repeat(work, millis)), millis);
}

byId("path-form").onsubmit = (event) => {
  event.preventDefault();
  const typed = /** @type {HTMLInputElement} */ (byId("path-input")).value;
  location.hash = address("tree", { path: `/${typed.replace(/^\s*\/*|\/+$/g, "")}` });
};
addEventListener("hashchange", navigate);
navigate();
loadStatus().then(() => repeat(loadStatus, STATUS_INTERVAL_MILLIS));
repeat(refreshView, VIEW_INTERVAL_MILLIS);
