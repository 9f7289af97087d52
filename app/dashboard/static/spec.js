// Turns the job form's answers into a spec, and a spec back into answers.

import { suggestedSpec } from "./examples.js";

/** Fields that are objects. The form asks for each of their parts, as "constraints.lipschitz". */
const NESTED = ["constraints", "error_costs"];

const OUTCOMES = ["target", "action", "reward", "propensity"];

/** Return text as a value of its column, where it can be one. */
function asValueOf(column, text) {
  if (column.type === "boolean" && /^(true|false)$/i.test(text)) return /^true$/i.test(text);
  const isNumber = column.type === "number" || column.type === "integer";
  return isNumber && text.trim() && Number.isFinite(Number(text)) ? Number(text) : text;
}

/** `roles` are the columns that the answers give a part other than that of a feature. */
export function specOf(task, answers, roles, dataset) {
  const { trial, ...rest } = answers;
  const find = (name) => dataset.columns.find((column) => column.name === name);
  const spec = { task, dataset_id: dataset.id };
  for (const [name, value] of Object.entries(rest)) {
    if (value === undefined) continue;
    const [field, part] = name.split(".");
    if (part) (spec[field] ??= {})[part] = value;
    else spec[name] = value;
  }
  if (trial) spec.propensity = trial;
  if (spec.baseline) spec.baseline = asValueOf(find(spec.action), spec.baseline);
  if (spec.positive) spec.positive = asValueOf(find(spec.target), spec.positive);
  if (spec.features) spec.features = spec.features.filter((name) => !roles.has(name));
  if (Array.isArray(spec.target) && spec.target.length === 1 && find(spec.target[0])) {
    spec.target = spec.target[0];
  }
  return spec;
}

/** The name is left out: two runs with one name could not be told apart. */
export function answersOf({ name, ...spec }) {
  const answers = { ...spec };
  for (const field of NESTED) {
    for (const [part, value] of Object.entries(spec[field] ?? {}))
      answers[`${field}.${part}`] = value;
    delete answers[field];
  }
  if (spec.propensity && typeof spec.propensity === "object") {
    Object.assign(answers, { trial: spec.propensity, propensity: null });
  }
  return answers;
}

/** Return the answers with which the form for another task starts. */
export function carriedTo(task, { spared = [], ...answers }, dataset) {
  const exclude = answers.exclude?.filter((name) => !spared.includes(name)) ?? [];
  if (task !== "geometry") return { ...answers, task, exclude };
  // Geometry has no target, so it would measure one as a feature. Other tasks get it back.
  const suggested = suggestedSpec(dataset);
  const outcomes = OUTCOMES.flatMap((name) => answers[name] ?? suggested[name] ?? []);
  spared = [...new Set(outcomes)].filter((name) => !exclude.includes(name));
  return { ...answers, task, spared, exclude: [...exclude, ...spared] };
}
