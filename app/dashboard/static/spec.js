// Turns the job form's answers into a spec, and a spec back into answers.

import { clipped } from "./format.js";
import { TASKS, datasetName } from "./tasks.js";

/** Fields that are objects. The form asks for each of their parts, as "constraints.lipschitz". */
const NESTED = ["constraints", "error_costs"];

const suggestedName = (spec, dataset) =>
  clipped(`${TASKS[spec.task].title(spec)} · ${datasetName(dataset)}`);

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
  spec.name ??= suggestedName(spec, dataset);
  return spec;
}

export function answersOf(spec, dataset) {
  const answers = { ...spec };
  for (const field of NESTED) {
    for (const [part, value] of Object.entries(spec[field] ?? {}))
      answers[`${field}.${part}`] = value;
  }
  if (spec.propensity && typeof spec.propensity === "object") {
    Object.assign(answers, { trial: spec.propensity, propensity: null });
  }
  // A name that the form made up would be wrong once the answers change.
  if (spec.name && spec.name === suggestedName(spec, dataset)) delete answers.name;
  return answers;
}
