// Cuts a row's contributions down to the few steps that a chart can hold.

import { h, typed } from "./dom.js";
import { cell, counted } from "./format.js";

const STEPS = 10;
const RUNS = 20;
/** If the largest columns hold less than this share of all the movement, runs of them are shown. */
const LEADING_SHARE = 0.25;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const sizeOf = (names, contributions) => sum(names.map((name) => contributions[name]));
const movement = (steps) => sum(steps.map(({ size }) => Math.abs(size)));

/** Return runs of `length` neighbouring columns as {names, size}, the largest first. */
const ranked = (columns, contributions, length) =>
  Array.from({ length: Math.ceil(columns.length / length) }, (_, i) => {
    const names = columns.slice(i * length, (i + 1) * length);
    return { names, size: sizeOf(names, contributions) };
  }).sort((a, b) => Math.abs(b.size) - Math.abs(a.size));

function labelOf(names, cells) {
  const [first, last] = [names[0], names.at(-1)];
  const [name, note] =
    names.length > 1
      ? [`${first} to ${last}`, counted(names.length, "column")]
      : [first, `= ${cell(cells[first]) || "empty"}`];
  return h(
    "span.step",
    { title: `${name} ${note}` },
    h("span", {}, typed(name)),
    " ",
    h("span.hint", {}, typed(note)),
  );
}

/** Return [label, contribution] pairs that add up to all of them. `cells` are the row's own. */
export function stepsOf(model, contributions, cells) {
  const columns = model.columns
    .map(({ name }) => name)
    .filter((name) => Object.hasOwn(contributions, name));
  let parts = ranked(columns, contributions, 1);
  // Along a spectrum or a signal no one column adds much, but a band of them does.
  if (movement(parts.slice(0, STEPS)) < LEADING_SHARE * movement(parts))
    parts = ranked(columns, contributions, Math.ceil(columns.length / RUNS));
  const others = parts.slice(STEPS).flatMap(({ names }) => names);
  const steps = parts.slice(0, STEPS).map(({ names, size }) => [labelOf(names, cells), size]);
  if (others.length)
    steps.push([counted(others.length, "other column"), sizeOf(others, contributions)]);
  return steps;
}
