// A small plot of the latest values, newest at the right.

import { element } from "./dom.js";

export const PLOTTED_SECONDS = 120;
const LEAST_SECONDS = 20;
const HEIGHT = 100;

/** @typedef {{ from: number, to: number, value: number | null }} Point Null if nothing was measured. */

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** @type {(label: string, points: Point[], format: (value: number) => string, className: string) => HTMLElement} */
export function plot(label, points, format, className) {
  const peak = Math.max(0, ...points.map((point) => point.value ?? 0));
  const [start, end] = [points[0]?.from ?? 0, points.at(-1)?.to ?? 0];
  const width = Math.max(LEAST_SECONDS, end - start);
  let [line, area, isJoined] = ["", "", false];
  for (const { from, to, value } of points) {
    if (value !== null) {
      const top = HEIGHT * (1 - value / (1.1 * peak || 1));
      line += `${isJoined ? "V" : `M${from - start} `}${top}H${to - start}`;
      area += `M${from - start} ${HEIGHT}V${top}H${to - start}V${HEIGHT}Z`;
    }
    isJoined = value !== null;
  }
  const viewBox = `${end - start - width} 0 ${width} ${HEIGHT}`;
  const drawing = shape("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" });
  drawing.append(
    shape("path", { class: "area", d: area }),
    shape("path", { class: "line", d: line }),
  );
  const latest = points.at(-1)?.value ?? null;
  const scale = element("small", {}, peak > 0 ? `peak ${format(peak)}` : "");
  return element(
    "figure",
    { className },
    element("figcaption", {}, label, element("b", {}, latest === null ? "–" : format(latest))),
    drawing,
    scale,
  );
}
