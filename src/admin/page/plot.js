// A small plot of the latest values, newest at the right.

import { element } from "./dom.js";

export const PLOTTED_SECONDS = 120;
const HEIGHT = 100;

/** @typedef {{ seconds: number, value: number | null }} Point A null value was not measured. */

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** @type {(label: string, points: Point[], format: (value: number) => string, className: string) => HTMLElement} */
export function plot(label, points, format, className) {
  const newest = points.at(-1);
  const peak = Math.max(0, ...points.map((point) => point.value ?? 0));
  // The plot fills its width from the start, and narrows its scale until it holds the whole span.
  const start = points[0]?.seconds ?? 0;
  const width = Math.max(1, (newest?.seconds ?? 0) - start);
  const corners = points.flatMap(({ seconds, value }) =>
    value === null ? [] : [[seconds - start, HEIGHT * (1 - value / (1.1 * peak || 1))]],
  );
  const floor =
    corners.length > 0
      ? [
          [corners[corners.length - 1][0], HEIGHT],
          [corners[0][0], HEIGHT],
        ]
      : [];
  const drawing = shape("svg", {
    viewBox: `0 0 ${width} ${HEIGHT}`,
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  });
  drawing.append(
    shape("polygon", { points: [...corners, ...floor].join(" ") }),
    shape("polyline", { points: corners.join(" ") }),
  );
  const latest = newest?.value ?? null;
  return element(
    "figure",
    { className },
    element("figcaption", {}, label, element("b", {}, latest === null ? "–" : format(latest))),
    drawing,
    element("small", {}, `peak ${format(peak)}`),
  );
}
