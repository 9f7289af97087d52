// What the job form asks for each task. A question's `name` is its field in the spec.

import {
  FIT,
  NUMBERS,
  THEORY,
  choice,
  column,
  columns,
  device,
  effort,
  exclude,
  features,
  isNumber,
  model,
  name,
  number,
  pairs,
  riskCurve,
  role,
  text,
  unknownLater,
} from "./asking.js";
import {
  AMOUNTS,
  LABEL_HINT,
  SUPERVISED,
  THRESHOLD,
  TWO_LABELS,
  hasPositive,
} from "./questions-supervised.js";

const isDiscrete = (answers) => answers.action_type !== "continuous";
const LOG = [
  role("action", "Action", "What each row was given, such as a treatment or an offer.", {
    required: true,
    suits: ({ type }) => type !== "datetime",
  }),
  {
    ...choice(
      "action_type",
      "The action's numbers are",
      "",
      [undefined, "Choose…"],
      ["discrete", "Codes for separate choices"],
      ["continuous", "A dose or an amount"],
    ),
    required: true,
    when: (answers, find) =>
      isNumber(find(answers.action) ?? {}) && find(answers.action).n_distinct > 2,
  },
  role("reward", "Outcome", "The reward: the number that says how it went.", {
    required: true,
    ...NUMBERS,
  }),
  {
    ...choice(
      "direction",
      "Which is better?",
      "",
      ["maximize", "A higher outcome"],
      ["minimize", "A lower outcome"],
    ),
    required: true,
  },
  columns(
    "features",
    "What was known beforehand",
    "The features: only columns recorded before the action was chosen. A later one spoils the answer, and is not always noticed.",
    { required: true },
  ),
];
const LOG_MORE = [
  role(
    "propensity",
    "Probability of the action given",
    "A column, if it was recorded. Otherwise it is estimated.",
    { ...NUMBERS, when: (answers) => !answers.trial },
  ),
  text("baseline", "Action to compare with", "By default the commonest, or the middle dose.", {
    suggests: "action",
  }),
  pairs("trial", "Probabilities in a randomised trial", "One for each action. They add up to 1.", {
    amount: { label: "Probability", min: 0, max: 1 },
    shownAs: "propensity",
    suggests: "action",
    when: (answers) => isDiscrete(answers) && !answers.propensity,
  }),
  pairs("costs", "Costs", "What an action costs, in the outcome's units.", {
    amount: { label: "Cost" },
    suggests: "action",
    when: isDiscrete,
  }),
  choice(
    "unsupported",
    "Where the log never tried an action",
    "Rows that get it by extrapolation are counted and marked, and have no bound.",
    ["avoid", "Do not rely on it"],
    ["extrapolate", "Extrapolate"],
  ),
];

/** For each task, the questions that are always shown, and those under "More options". */
export const QUESTIONS = {
  regression: [
    [
      role("target", "Column to predict", "One number column, or several.", {
        required: true,
        many: true,
        ...NUMBERS,
      }),
      unknownLater,
      effort,
      name,
    ],
    [...AMOUNTS, ...SUPERVISED],
  ],
  classification: [
    [
      role("target", "Column to predict", LABEL_HINT, {
        required: true,
        suits: ({ type }) => type !== "datetime",
      }),
      unknownLater,
      effort,
      name,
    ],
    [...TWO_LABELS, ...SUPERVISED],
  ],
  policy: [
    [...LOG, effort, name],
    [
      ...LOG_MORE,
      pairs("max_share", "Caps", "The greatest share of rows that may get each action.", {
        amount: { label: "Share, 0 to 1", min: 0, max: 1 },
        suggests: "action",
        when: isDiscrete,
      }),
      number("budget", "Budget for each row", "The most that the costs may average over rows.", {
        needs: "costs",
        when: isDiscrete,
      }),
      number("temperature", "Softness", "Of the actions' probabilities, in the outcome's units.", {
        min: 0,
      }),
      ...FIT,
      riskCurve,
      ...THEORY,
    ],
  ],
  policy_evaluation: [
    [
      ...LOG,
      model("model_id", "Rule to judge", "One that Lowfold learnt, or your own.", {
        suits: ({ task }) => task === "policy",
        none: "My own, in a column",
        always: true,
      }),
      // No role: it may be a feature too, and dropping a feature would bias the answer.
      column(
        "policy_column",
        "The rule's choices",
        "The column with the action that your rule gives each row.",
        { required: true, when: (answers) => !answers.model_id },
      ),
      effort,
      name,
    ],
    [...LOG_MORE, ...FIT, ...THEORY],
  ],
  geometry: [
    [exclude("All others are measured. Leave out any label or outcome."), effort, name],
    [
      features,
      choice(
        "units",
        "Do the columns share a unit?",
        "Pixels, spectra and coordinates do.",
        ["auto", "Work it out"],
        ["shared", "Yes: keep their scale"],
        ["standardised", "No: standardise each"],
      ),
      ...FIT,
    ],
  ],
  distribution: [
    [
      exclude("All others are generated. Generated rows are not a guarantee of privacy."),
      columns(
        "identifiers",
        "Columns that name a person or thing",
        "Such as emails or account numbers. They get made-up values. By default they are found.",
      ),
      effort,
      name,
    ],
    [
      features,
      choice(
        "training",
        "Train by",
        "Training against a critic takes longer.",
        ["auto", "Whichever suits"],
        ["transport", "Optimal transport"],
        ["adversarial", "A critic (a GAN)"],
      ),
      choice(
        "structure",
        "Generate in",
        "A subspace suits very wide tables.",
        ["auto", "Whichever suits"],
        ["subspace", "A learnt subspace"],
        ["full", "All the columns"],
      ),
      number("latent_dim", "The subspace's dimension", "By default it is estimated.", {
        min: 1,
        max: 1024,
        step: 1,
        when: (answers) => answers.structure !== "full",
      }),
      ...FIT,
      riskCurve,
      ...THEORY,
    ],
  ],
  construction: [
    [
      role("target", "Column to copy", "The one that holds the function's values.", {
        required: true,
        ...NUMBERS,
      }),
      number("epsilon", "Largest error to allow", "In that column's units.", {
        required: true,
        min: 0,
      }),
      unknownLater,
      effort,
      name,
    ],
    [
      choice(
        "network",
        "Kind of network",
        "The convolutional one is deeper, and follows the function's slopes and kinks more closely.",
        ["feedforward", "Feedforward network"],
        ["convresnet", "Convolutional residual network"],
      ),
      features,
      ...FIT,
      ...THEORY,
    ],
  ],
  prediction: [
    [
      model("model_id", "Model", "This data set must have the columns that it learnt from.", {
        required: true,
        suits: ({ generates }) => !generates,
        none: "Choose…",
      }),
      columns("keep", "Columns to copy beside the predictions", "Such as an id."),
      {
        ...THRESHOLD,
        when: (answers, find, findModel) => hasPositive(findModel(answers.model_id)),
      },
      name,
    ],
    [
      choice(
        "gradients",
        "Gradients",
        "The change in each answer for a unit of each number column.",
        [false, "Leave them out"],
        [true, "Add them"],
      ),
      device,
    ],
  ],
};
