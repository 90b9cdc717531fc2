// One node, and a page of its children.

import {
  address,
  badge,
  byId,
  element,
  heading,
  name,
  nodeLink,
  note,
  pager,
  table,
  term,
} from "./dom.js";
import { bytes, count, hex, time } from "./format.js";

/**
 * @typedef {{ name: string, children: number, data_bytes: number, is_ephemeral: boolean }} Entry
 * @typedef {{ path: string, lifetime: string | null, data_base64: string, acl: string[],
 *   stat: Record<string, number>, children: Entry[], hidden_children: number,
 *   next: string | null }} TreeNode
 */

/** @type {Record<string, (value: number) => string>} */
const STAT_FORMATS = {
  czxid: hex,
  mzxid: hex,
  pzxid: hex,
  version: String,
  cversion: String,
  aversion: String,
  ctime: time,
  mtime: time,
};
const BYTES_PER_LINE = 16;

/** @type {(data: Uint8Array) => string} */
function hexDump(data) {
  const lines = [];
  for (let start = 0; start < data.length; start += BYTES_PER_LINE) {
    const line = [...data.subarray(start, start + BYTES_PER_LINE)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    lines.push(
      `${start.toString(16).padStart(4, "0")}  ${digits.padEnd(3 * BYTES_PER_LINE)} ${letters}`,
    );
  }
  return lines.join("\n");
}

/** @type {(data: Uint8Array, isCut: boolean) => string | null} */
function asText(data, isCut) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(data, { stream: isCut });
    return /[^\P{Cc}\t\n\r]/u.test(text) ? null : text;
  } catch {
    return null;
  }
}

/** @type {(node: TreeNode) => HTMLElement} */
function dataCard(node) {
  const data = Uint8Array.from(atob(node.data_base64), (letter) => letter.charCodeAt(0));
  const isCut = data.length < node.stat.data_length;
  const text = asText(data, isCut);
  const className = text === null ? "name binary" : "name";
  return element(
    "div",
    { className: "card" },
    heading("Data", badge(bytes(node.stat.data_length))),
    data.length > 0
      ? element("pre", { id: "data", className }, text ?? hexDump(data))
      : note("None."),
    isCut ? note(`The first ${bytes(data.length)} are shown.`) : "",
  );
}

/** @type {(node: TreeNode, after: string) => HTMLElement} */
function childrenCard({ path, children, hidden_children, next, stat }, after) {
  /** @type {(after: string) => string} */
  const link = (after) => address("tree", { path, after });
  const rows = children.map((child) => [
    element(
      "span",
      {},
      nodeLink(`${path === "/" ? "" : path}/${child.name}`, child.name),
      " ",
      child.is_ephemeral ? badge("ephemeral") : "",
    ),
    count(child.children),
    bytes(child.data_bytes),
  ]);
  const jump = element("input", {
    value: after,
    placeholder: "Start after…",
    ariaLabel: "Start after",
  });
  const form = element("form", {}, jump, pager(link, after, next));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = link(jump.value);
  };
  return element(
    "div",
    { id: "children", className: "card" },
    heading(`Children (${count(stat.num_children)})`, after || next ? form : ""),
    rows.length > 0 ? table(["Name", "#Children", "#Data"], rows) : note("None to show."),
    hidden_children > 0
      ? note(`${count(hidden_children)} hidden, which an anonymous client may not read.`)
      : "",
  );
}

/** @type {(path: string) => void} */
export function showPath(path) {
  const names = path.split("/").filter(Boolean);
  const first = Math.max(0, names.length - 20);
  const crumbs = names
    .slice(first)
    .flatMap((text, index) => [
      "›",
      nodeLink(`/${names.slice(0, first + index + 1).join("/")}`, text),
    ]);
  byId("crumbs").replaceChildren(nodeLink("/", "root"), first > 0 ? "› …" : "", ...crumbs);
  /** @type {HTMLInputElement} */ (byId("path-input")).value = path;
}

/** @type {(node: TreeNode, after: string) => HTMLElement[]} */
export function nodeCards(node, after) {
  const stat = Object.entries(STAT_FORMATS).map(([field, format]) =>
    term(field, format(node.stat[field])),
  );
  const acl = node.acl.map((entry) => element("li", {}, name(entry)));
  return [
    childrenCard(node, after),
    element(
      "div",
      { id: "details" },
      dataCard(node),
      element(
        "div",
        { className: "card" },
        heading("Stat", badge(node.lifetime ?? "deleted")),
        element("dl", { id: "stat" }, ...stat),
      ),
      element("div", { className: "card" }, heading("ACL"), element("ul", { id: "acl" }, ...acl)),
    ),
  ];
}
