// Numbers as people read them.

const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @type {(value: number) => string} */
export const count = (value) => Math.round(value).toLocaleString("en");

/** @type {(value: number) => string} */
export const hex = (value) => `0x${value.toString(16)}`;

/** @type {(value: number, step: number, units: string[]) => string} */
function scaled(value, step, [unit, ...larger]) {
  if (value >= step && larger.length > 0) return scaled(value / step, step, larger);
  return `${ROUNDED.format(value)} ${unit}`;
}

/** @type {(value: number) => string} */
export const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB"]);

/** @type {(value: number) => string} */
export const micros = (value) => scaled(value, 1000, ["µs", "ms", "s"]);

/** @type {(seconds: number) => string} */
export const span = (seconds) =>
  seconds < 2 * 86400
    ? scaled(Math.floor(seconds), 60, ["s", "min", "h"])
    : `${count(seconds / 86400)} days`;

/** @type {(unixMillis: number) => string} */
export const time = (unixMillis) => (unixMillis ? new Date(unixMillis).toLocaleString("sv") : "–");
