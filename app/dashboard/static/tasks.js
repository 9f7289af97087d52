// The tasks in plain words: what each is for, and how a job or a model of it is named.

import { count, listed, number, percent } from "./format.js";

/** Below this share of positive rows, accuracy says little. The findings draw the same line. */
const RARE = 0.2;

/** A brief list has only an item's first columns, so the others cannot be counted. */
const firstOf = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? " and more" : "");
const targets = (spec) => firstOf([spec.target].flat());

export const leakedColumns = ({ without_leaks }) =>
  listed(without_leaks?.leaks.map(({ column }) => column) ?? [], 2);

/** Return the figure that the findings lead with. `score(metrics, result)` words it. */
const leading = (score) => (result) => {
  const { without_leaks, later_rows, metrics } = result;
  if (without_leaks) return `Suspected leak: ${leakedColumns(result)}`;
  return later_rows ? `${score(later_rows.metrics, result)} on later rows` : score(metrics, result);
};

function labelScore({ accuracy, average_precision }, { positive_share, threshold }) {
  const isForFlagging = Math.min(positive_share, 1 - positive_share) < RARE || threshold;
  if (!average_precision || !isForFlagging) return `${percent(accuracy.estimate)} correct`;
  const chance = percent(positive_share);
  return `Average precision ${percent(average_precision.estimate)} (chance ${chance})`;
}

/** The gain is over the logged actions, which are no yardstick if they break the limits. */
function policyScore({ gain, value, limits, extrapolation }, warnings = []) {
  if (warnings.some(({ code }) => code === "post_action_feature"))
    return "Suspected feature from after the action";
  const isFair = limits?.logging_within ?? true;
  const score = isFair ? `Gain ${number(gain.estimate)}` : `Value ${number(value.estimate)}`;
  return extrapolation ? `${score} on supported rows` : score;
}

export const TASKS = {
  regression: {
    label: "Predict a number",
    about: "A price, a yield or a measurement, with a range for each prediction.",
    title: (spec) => `Predict ${targets(spec)}`,
    headline: leading(({ mae }) => `Average error ${number(mae.estimate)}`),
  },
  classification: {
    label: "Predict a label",
    about: "Which class a row belongs to, and how likely each one is.",
    title: (spec) => `Predict ${targets(spec)}`,
    headline: leading(labelScore),
  },
  policy: {
    label: "Choose the best action",
    about: "From a record of who got what and how it went, learn what to give the next case.",
    title: (spec) => `Choose ${spec.action} for ${spec.reward}`,
    headline: policyScore,
  },
  policy_evaluation: {
    label: "Judge a decision rule",
    about: "From the same kind of record, measure what a rule that you already have is worth.",
    title: (spec) => `Judge a rule for ${spec.action}`,
    headline: policyScore,
  },
  geometry: {
    label: "See the shape of the data",
    about: "How many things really vary behind all these columns, with a map of the rows.",
    title: () => "Shape of the data",
    headline: (result) => `Dimension ${number(result.intrinsic_dim.estimate, 2)}`,
  },
  distribution: {
    label: "Generate similar rows",
    about: "Learn to make new rows like these, and measure how alike they are.",
    title: () => "Generate rows",
    headline: (result) => `Detection score ${number(result.detection_auc.estimate, 2)}`,
  },
  construction: {
    label: "Copy an exact function",
    about:
      "Build a network within an error that you set. For noiseless data, such as a simulator's.",
    title: (spec) => `Copy ${spec.target} within ${spec.epsilon}`,
    headline: (result) => `Largest error ${number(result.max_error)}`,
  },
  prediction: {
    label: "Apply a model",
    about: "Predict every row of this data set with a model that you have fitted.",
    title: () => "Predictions",
    headline: (result) => `${count(result.n_rows)} rows`,
  },
};

export const datasetName = (dataset) => dataset.name ?? dataset.id;
export const jobName = (job) => job.name ?? TASKS[job.task].title(job.spec);

export function modelName(model) {
  if (model.name) return model.name;
  if (model.task === "policy") return "Decision rule";
  const names = firstOf(model.targets.map((column) => column.name));
  return `${model.generates ? "Generate" : "Predict"} ${names}`;
}
