// Generated data sets to try, and the job that suits a data set.

const LOG = {
  task: "policy",
  action: "action",
  reward: "reward",
  propensity: "propensity",
  features: ["x"],
};
const USUAL_TARGETS = new Set(["target", "label", "class", "outcome", "y"]);
// The Python client and the command line guess by the same rule.
const MOST_GUESSED_CLASSES = 12;
const ROWS_A_CLASS = 2;

// Few columns: a hundred random waves of two angles let even a linear model fit the target.
export const EXAMPLES = [
  ["A number to predict", { problem: "torus", n_rows: 2000, ambient_dim: 20 }],
  ["A label to predict", { problem: "two_class", n_rows: 2000, ambient_dim: 20 }],
  ["Decisions to improve", { problem: "bandit", n_rows: 3000, ambient_dim: 30 }],
  ["Rows to imitate", { problem: "ring", n_rows: 2000, ambient_dim: 10 }],
  ["A function to copy", { problem: "circle", n_rows: 2000, ambient_dim: 20, noise: 0 }],
];

function forProblem({ problem, noise }) {
  if (problem === "bandit") return { ...LOG, action_type: "discrete" };
  if (problem === "dose") return { ...LOG, action_type: "continuous" };
  if (problem === "ring" || problem === "banana") return { task: "distribution" };
  if (problem === "two_class") return { task: "classification", target: "target" };
  if (noise === 0) return { task: "construction", target: "target", epsilon: 0.01 };
  return { task: "regression", target: "target" };
}

const looksLikeLabels = ({ type, n_distinct, n_missing }, nRows) =>
  type === "category" ||
  type === "boolean" ||
  (type === "integer" &&
    n_distinct <= Math.min(MOST_GUESSED_CLASSES, (nRows - n_missing) / ROWS_A_CLASS));

/** Return the part of a spec that can be told from the data set alone, which may be none. */
export function suggestedSpec(dataset) {
  if (dataset.synthetic) return { ...forProblem(dataset.synthetic), effort: "fast" };
  const named = dataset.columns.filter((column) => USUAL_TARGETS.has(column.name.toLowerCase()));
  if (named.length !== 1 || named[0].type === "datetime") return {};
  return {
    task: looksLikeLabels(named[0], dataset.n_rows) ? "classification" : "regression",
    target: named[0].name,
  };
}
