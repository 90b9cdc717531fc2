// Builds elements. Strings only ever become text nodes, so nothing from the server is markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {(id: string) => HTMLElement} */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);

/** @type {(text: string) => HTMLElement} */
export const note = (text) => element("p", { className: "note" }, text);

/** @type {(text: string) => HTMLElement} */
export const name = (text) => element("span", { className: "name" }, text);

/** @type {(label: string, value: Child, className?: string) => HTMLElement} */
export const term = (label, value, className = "") =>
  element("div", { className }, element("dt", {}, label), element("dd", {}, value));

/** @type {(title: string, ...beside: Child[]) => HTMLElement} */
export const heading = (title, ...beside) =>
  element("div", { className: "heading" }, element("h3", {}, title), ...beside);

/** @type {(view: string, parameters: Record<string, string>) => string} */
export const address = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;

/** @type {(path: string, text?: string) => HTMLElement} */
export const nodeLink = (path, text = path) =>
  element("a", { href: address("tree", { path }), className: "name" }, text);

/**
 * Links to the first and the next page. The browser's Back goes to the one before.
 * @type {(link: (after: string) => string, after: string, next: string | null) => Child}
 */
export function pager(link, after, next) {
  /** @type {(label: string, target: string | null) => HTMLElement} */
  const button = (label, target) =>
    target === null
      ? element("span", { className: "button" }, label)
      : element("a", { className: "button", href: link(target) }, label);
  if (!after && next === null) return "";
  return element(
    "div",
    { className: "pager" },
    button("First", after ? "" : null),
    button("Next", next),
  );
}

/**
 * A title that starts with # heads a column of numbers.
 * @type {(titles: string[], rows: Child[][]) => HTMLElement}
 */
export function table(titles, rows) {
  /** @type {(tag: "th" | "td", cells: Child[]) => HTMLElement} */
  const row = (tag, cells) =>
    element(
      "tr",
      {},
      ...cells.map((cell, column) =>
        element(tag, { className: titles[column].startsWith("#") ? "number" : "" }, cell),
      ),
    );
  return element(
    "table",
    {},
    element(
      "thead",
      {},
      row(
        "th",
        titles.map((title) => title.replace("#", "")),
      ),
    ),
    element("tbody", {}, ...rows.map((cells) => row("td", cells))),
  );
}
