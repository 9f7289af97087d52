// Draws a row's contributions as steps from the base to the value. It is a table, so it can be read out.

import { h } from "./dom.js";
import { writer } from "./rounding.js";
import { table } from "./widgets.js";

const DIGITS = 3;

function mark(kind, from, to) {
  const element = h(`span.${kind}`);
  // The content security policy forbids a style attribute, but not this.
  element.style.left = `${100 * Math.min(from, to)}%`;
  element.style.width = `${100 * Math.abs(to - from)}%`;
  return element;
}

/**
 * `first` and `last` are [label, value], and each of `steps` is [label, contribution]. `looks` and
 * `stepLooks` say how to write the values and the contributions.
 */
export function waterfall({ first, steps, last, looks, stepLooks }) {
  const totals = [first[1]];
  for (const [, size] of steps) totals.push(totals.at(-1) + size);
  const [low, high] = [Math.min(...totals), Math.max(...totals)];
  const place = (value) => (high > low ? (value - low) / (high - low) : 0.5);
  const largest = Math.max(...steps.map(([, size]) => Math.abs(size)));
  const total = writer(largest, DIGITS, looks);
  const step = writer(largest, DIGITS, { ...stepLooks, signed: true });

  const line = (kind, label, text, ...marks) =>
    h(
      `tr${kind}`,
      {},
      h("th", { scope: "row" }, label),
      h("td", {}, text),
      h("td", {}, h("div.track", {}, marks)),
    );
  const end = ([label, value]) =>
    line(".total", label, total(value), mark("point", place(value), place(value)));
  const lines = steps.map(([label, size], i) => {
    const [from, to] = [place(totals[i]), place(totals[i + 1])];
    return line("", label, step(size), mark(size < 0 ? "down" : "up", from, to));
  });
  const heads = ["Column", "Adds", "From the base to this row"];
  return table("Contributions", heads, [end(first), lines, end(last)], ".waterfall");
}
