// A page of sessions, each with its ephemerals and watches.

import { address, badge, element, heading, name, nodeLink, note, pager, table } from "./dom.js";
import { count, micros } from "./format.js";

/**
 * @typedef {{ id: string, timeout_millis: number, is_in_process: boolean,
 *   is_connected_here: boolean, client: string | null, ephemeral_count: number,
 *   ephemerals: string[], watch_count: number,
 *   watches: { path: string, kinds: string[] }[] }} Session
 * @typedef {{ total: number, sessions: Session[], next: string | null }} Sessions
 */

const UNFOLDED_PATHS = 5;

/** @type {(total: number, items: HTMLElement[]) => import("./dom.js").Child} */
function paths(total, items) {
  if (total === 0) return "–";
  const rest = total > items.length ? note(`${count(total - items.length)} not shown`) : "";
  const list = element("div", {}, element("ul", {}, ...items), rest);
  if (items.length <= UNFOLDED_PATHS) return list;
  return element("details", {}, element("summary", {}, `${count(total)} paths`), list);
}

/** @type {(session: Session) => import("./dom.js").Child[]} */
function row(session) {
  const client = session.is_in_process ? "in process" : name(session.client ?? "");
  const watches = session.watches.toSorted((left, right) => left.path.localeCompare(right.path));
  return [
    name(session.id),
    element("span", {}, client, " ", session.is_connected_here ? "" : badge("not connected here")),
    micros(1000 * session.timeout_millis),
    paths(
      session.ephemeral_count,
      session.ephemerals.toSorted().map((path) => element("li", {}, nodeLink(path))),
    ),
    paths(
      session.watch_count,
      watches.map(({ path, kinds }) =>
        element("li", {}, nodeLink(path), " ", badge(kinds.join(", "))),
      ),
    ),
  ];
}

/** @type {(page: Sessions, after: string) => HTMLElement[]} */
export function sessionCards({ total, sessions, next }, after) {
  const titles = ["Session", "Client", "#Timeout", "Ephemerals", "Watches on this server"];
  return [
    element(
      "div",
      { className: "card" },
      heading(
        `Sessions (${count(total)})`,
        pager((after) => address("sessions", { after }), after, next),
      ),
      sessions.length > 0 ? table(titles, sessions.map(row)) : note("None to show."),
    ),
  ];
}
