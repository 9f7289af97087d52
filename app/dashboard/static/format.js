// Numbers, dates and lists in words.

export const count = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) =>
  share > 0.999 && share < 1 ? "over 99.9%" : `${Number((100 * share).toFixed(1))}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Return `digits` significant digits, without rounding away any that come before the point. */
export function number(value, digits = 3) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return value.toExponential(digits - 1);
  const whole = size >= 1 ? Math.floor(Math.log10(size)) + 1 : 0;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, whole) });
}

const MIDNIGHT = /(?<=^\d{4}-\d\d-\d\d)T00:00:00$/;

export function cell(value) {
  if (value === null || value === undefined) return "";
  // A short number, such as a dose of 1012.25, was typed so.
  const isLong = typeof value === "number" && !Number.isInteger(value) && String(value).length > 8;
  return isLong ? number(value, 5) : String(value).replace(MIDNIGHT, "");
}

export function moment(iso) {
  const date = new Date(iso);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const text = date.toLocaleString("en-GB", { day: "numeric", month: "short", year, ...time });
  return text.replaceAll(" ", "\u00a0");
}

export function duration(job) {
  const seconds = Math.round((new Date(job.finished_at) - new Date(job.started_at)) / 1000);
  if (seconds < 100) return `${Math.max(seconds, 1)}\u00a0s`;
  return seconds < 6000
    ? `${Math.round(seconds / 60)}\u00a0min`
    : `${number(seconds / 3600, 2)}\u00a0h`;
}

export function listed(items, most = 8) {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${count(items.length - most)} more` : shown;
}

export const MOST_LETTERS = 200;
/** Return a name short enough for the API, cut between characters. */
export const clipped = (name) => [...name].slice(0, MOST_LETTERS).join("");

export const TYPE_NAMES = {
  number: "number",
  integer: "whole number",
  boolean: "true or false",
  category: "category",
  datetime: "date",
};
