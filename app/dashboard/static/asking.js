// The kinds of question in the job form, and the questions that several tasks share.

import { MOST_LETTERS } from "./format.js";

export const isNumber = ({ type }) => type === "number" || type === "integer" || type === "boolean";
export const NUMBERS = { suits: isNumber, noun: "number column" };

const ask = (kind) => (name, label, hint, more) => ({ kind, name, label, hint, ...more });
export const [column, number, numbers] = ["column", "number", "numbers"].map(ask);
export const [text, pairs, model] = ["text", "pairs", "model"].map(ask);
export const choice = (name, label, hint, ...options) => ({
  kind: "choice",
  name,
  label,
  hint,
  options,
});
export const columns = (name, label, hint, more) =>
  column(name, label, hint, { many: "bulk", ...more });
/** A column with a role is offered for no other, and is never a feature. */
export const role = (name, label, hint, more) =>
  column(name, label, hint, { isRole: true, ...more });

export const effort = choice(
  "effort",
  "Effort",
  "More effort takes longer, and is often more accurate.",
  ["standard", "Standard"],
  ["fast", "Fast"],
  ["thorough", "Thorough"],
);
export const exclude = (hint) =>
  columns("exclude", "Columns to leave out", hint, { when: (answers) => !answers.features });
export const unknownLater = exclude(
  "All others are used. Leave out any that you will not have when you predict.",
);
export const features = columns(
  "features",
  "Use only these columns",
  "In place of all the others.",
);
export const name = text(
  "name",
  "Name",
  "Optional. By default the job is numbered, and named after its settings.",
  { maxlength: MOST_LETTERS },
);
export const device = choice(
  "device",
  "Run on",
  "A GPU job waits for a worker that has one.",
  ["auto", "Whatever is free"],
  ["cpu", "A CPU"],
  ["cuda", "A GPU"],
);

export const FIT = [
  columns(
    "categorical",
    "Numbers that are really categories",
    "Such as postcodes or product codes.",
    NUMBERS,
  ),
  column(
    "group",
    "Rows that belong together",
    "Such as a patient's id, so that figures hold for new patients.",
  ),
  number(
    "time_budget_s",
    "Time limit in seconds",
    "The job plans for it, and says if it had to do less.",
    { min: 1 },
  ),
  number("confidence", "Confidence", "The level of every range.", {
    placeholder: 0.95,
    min: 0.5,
    max: 0.9999,
  }),
  number("seed", "Seed", "The same seed gives the same result.", {
    placeholder: 0,
    min: 0,
    step: 1,
  }),
  device,
];
export const THEORY = [
  number("intrinsic_dim", "True dimension", "How many things really vary.", {
    placeholder: "Estimated",
    min: 1,
  }),
  number("smoothness", "Smoothness", "How many derivatives to assume.", {
    placeholder: 2,
    min: 0.01,
    max: 10,
  }),
];
export const riskCurve = choice(
  "risk_curve",
  "Would more rows help?",
  "Finding out takes some extra fits.",
  [true, "Find out"],
  [false, "Skip it"],
);
