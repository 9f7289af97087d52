// The first predictions for some rows, and what their columns mean.

import { h } from "./dom.js";
import { cell, count, counted, percent } from "./format.js";
import { interval } from "./rounding.js";
import { button, preview, warnings } from "./widgets.js";

const FIRST_ROWS = 8;
const SINGULAR = new Map([
  ["probabilities", "probability"],
  ["expected_rewards", "expected_reward"],
  ["effects", "effect"],
  ["quantiles", "quantile"],
]);
export const DECISIONS =
  "“action” is what to give. Where “extrapolated” is true, the log has almost no such rows with " +
  "that action, and no bound covers it. An effect is against the baseline and after costs; its " +
  "range is for the average over rows with a like estimate. Expected rewards are before costs. " +
  "The probabilities are a softer form of the rule, and not the chance of any outcome.";
/** A preview has few columns, so these and the effects come first. */
export const FIRST_OF_A_DECISION = ["action", "extrapolated", "off_manifold"];
const MEANINGS = {
  regression: "“value” is the prediction, and “lower” to “upper” its likely range.",
  classification: "“label” is the likeliest class, or the cheaper decision if the job gave costs.",
  policy: DECISIONS,
  construction: "“value” is the prediction.",
};

const QUANTILES = "A quantile's level is the share of true values that should fall below it.";

const OFF_MANIFOLD =
  "Where “off_manifold” is true, the row is unlike those that the model learnt from, " +
  "and the report's figures do not cover it.";

/** Return a prediction as [name, value] pairs, named like the columns of its CSV. */
const flattened = (fields, spelt, prefix = "") =>
  Object.entries(fields).flatMap(([key, value]) => {
    const name = prefix && prefix + spelt(key);
    return value !== null && typeof value === "object"
      ? flattened(value, spelt, `${name || (SINGULAR.get(key) ?? key)}.`)
      : [[name || key, value]];
  });

function leadingWithEffects({ effects, ...fields }, keep) {
  const written = (effect) => interval(effect).join(" ");
  const first = [...keep.filter((name) => Object.hasOwn(fields, name)), ...FIRST_OF_A_DECISION];
  const ranges = Object.entries(effects ?? {}).map(([action, part]) => [action, written(part)]);
  return {
    ...Object.fromEntries(first.map((name) => [name, fields[name]])),
    effects: Object.fromEntries(ranges),
    ...fields,
  };
}

/** The baseline is the one action that has no effect of its own. */
function baselineOf({ probabilities, effects }, spelt) {
  const others = Object.keys(probabilities).filter((key) => !Object.hasOwn(effects ?? {}, key));
  return others.length === 1 && `The baseline is “${spelt(others[0])}”. `;
}

function meaning(model, prediction, threshold) {
  if (prediction?.quantiles) return `${MEANINGS.regression} ${QUANTILES}`;
  if (threshold === undefined) return MEANINGS[model.task];
  return `“label” is “${model.positive}” where its probability is at least ${threshold}.`;
}

export function offManifold(nOff, nRows) {
  if (!nOff) return h("p", {}, "No row is off the manifold of those that the model learnt from.");
  return h(
    "p.notice.warning",
    {},
    h("strong", {}, `${count(nOff)} of ${counted(nRows, "row")} (${percent(nOff / nRows)})`),
    ` ${nOff === 1 ? "is" : "are"} off the manifold. ${OFF_MANIFOLD}`,
  );
}

/** `asked` is the {keep, threshold} that `answer` is for. `explainRow` is optional. */
export function firstPredictions(model, answer, asked, explainRow) {
  const isPolicy = model.task === "policy";
  const doses = new Set(isPolicy ? model.labels.filter(Number.isFinite) : []);
  const spelt = (key) => (doses.has(Number(key)) ? cell(Number(key)) : key);
  const rows = answer.predictions
    .slice(0, FIRST_ROWS)
    .map((fields) => flattened(isPolicy ? leadingWithEffects(fields, asked.keep) : fields, spelt));
  function why(i) {
    const element = button(`${i + 1} · Why?`, () => explainRow(i + 1), ".link");
    element.ariaLabel = `Why? Explain row ${i + 1}`;
    return element;
  }
  return [
    offManifold(answer.n_off_manifold, answer.lengths.predictions),
    warnings(answer.warnings),
    preview(
      "First predictions",
      rows[0].map(([name]) => name),
      rows.map((row) => row.map(([, value]) => value)),
      explainRow && why,
    ),
    h(
      "p.hint",
      {},
      isPolicy && baselineOf(answer.predictions[0], spelt),
      meaning(model, answer.predictions[0], asked.threshold),
    ),
  ];
}
