// Writes numbers that are read together to the same digit.

import { number } from "./format.js";

const MOST_DECIMALS = 6;
const LARGEST_PLAIN = 1e15;

/** Return a function that writes values to the digit at which `scale` has `digits` of its own. */
export function writer(scale, digits, { unit = "", times = 1, signed = false } = {}) {
  const decimals = scale > 0 ? digits - 1 - Math.floor(Math.log10(scale * times)) : Infinity;
  const places = Math.max(decimals, 0);
  const fixed = { minimumFractionDigits: places, maximumFractionDigits: places };
  return (value) => {
    const size = Math.abs(value * times);
    const isPlain = places <= MOST_DECIMALS && size < LARGEST_PLAIN;
    const text = isPlain ? size.toLocaleString("en", fixed) : number(size);
    const sign = !/[1-9]/.test(text) ? "" : value < 0 ? "−" : signed ? "+" : "";
    return sign + text + unit;
  };
}

export const AS_PERCENT = { unit: "%", times: 100 };
export const IN_POINTS = { unit: "\u00a0pt", times: 100 };

/** Return an estimate and its interval, with no more digits than the interval's width bears out. */
export function interval({ estimate, lower, upper }, looks) {
  if (estimate === null) return ["unknown"];
  if (lower === null || upper === null) return [writer(0, 0, looks)(estimate), "(no range)"];
  const width = upper - lower;
  const step = width >= 100 ? 10 ** (Math.floor(Math.log10(width)) - 1) : 0; // Tens, or more.
  const plain = writer(width, 2, looks);
  const written = (value) => plain(step ? Math.round(value / step) * step : value);
  return [written(estimate), `(${written(lower)} to ${written(upper)})`];
}
