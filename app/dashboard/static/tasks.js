// The tasks in plain words: what each is for, and what a list says of its result.

import { count, listed, number, percent } from "./format.js";
import { interval } from "./rounding.js";

/** Below this share of positive rows, accuracy says little. The findings draw the same line. */
const RARE = 0.2;

const estimated = (figure) => interval(figure)[0];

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
  const score = isFair ? `Gain ${estimated(gain)}` : `Value ${estimated(value)}`;
  return extrapolation ? `${score} on supported rows` : score;
}

export const TASKS = {
  regression: {
    label: "Predict a number",
    about: "A price, a yield or a measurement, with a range for each prediction.",
    headline: leading(({ mae }) => `Average error ${estimated(mae)}`),
  },
  classification: {
    label: "Predict a label",
    about: "Which class a row belongs to, and how likely each one is.",
    headline: leading(labelScore),
  },
  policy: {
    label: "Choose the best action",
    about: "From a record of who got what and how it went, learn what to give the next case.",
    headline: policyScore,
  },
  policy_evaluation: {
    label: "Judge a decision rule",
    about: "From the same kind of record, measure what a rule that you already have is worth.",
    headline: policyScore,
  },
  geometry: {
    label: "See the shape of the data",
    about: "How many things really vary behind all these columns, with a map of the rows.",
    headline: (result) => `Dimension ${number(result.intrinsic_dim.estimate, 2)}`,
  },
  distribution: {
    label: "Generate similar rows",
    about: "Learn to make new rows like these, and measure how alike they are.",
    headline: (result) => `Detection score ${number(result.detection_auc.estimate, 2)}`,
  },
  construction: {
    label: "Copy an exact function",
    about:
      "Build a network within an error that you set. For noiseless data, such as a simulator's.",
    headline: (result) => `Largest error ${number(result.max_error)}`,
    shortfall: (result) => !result.epsilon_met && "missed its error",
  },
  prediction: {
    label: "Apply a model",
    about: "Predict every row of this data set with a model that you have fitted.",
    headline: (result) => `${count(result.n_rows)} rows`,
  },
};

export const datasetName = (dataset) => dataset.name ?? dataset.id;
export const jobName = (job) => job.title;
export const modelName = (model) => model.title;

/** Return what a job found, in a few words, if it has finished. */
export const headline = ({ task, result, warnings }) =>
  result && TASKS[task].headline(result, warnings);

/** Return how a job that ran to its end fell short of what it was asked for, if it did. */
export const shortfall = ({ task, result }) => result && TASKS[task].shortfall?.(result);
