// What the job form asks for each task. A question's `name` is its field in the spec.

const isNumber = ({ type }) => type === "number" || type === "integer" || type === "boolean";
const NUMBERS = { suits: isNumber, noun: "number column" };

const ask = (kind) => (name, label, hint, more) => ({ kind, name, label, hint, ...more });
const [column, number, numbers] = ["column", "number", "numbers"].map(ask);
const [text, pairs, model] = ["text", "pairs", "model"].map(ask);
const choice = (name, label, hint, ...options) => ({ kind: "choice", name, label, hint, options });
const columns = (name, label, hint, more) => column(name, label, hint, { many: "bulk", ...more });
/** A column with a role is offered for no other, and is never a feature. */
const role = (name, label, hint, more) => column(name, label, hint, { isRole: true, ...more });

const effort = choice(
  "effort",
  "Effort",
  "More effort takes longer, and is often more accurate.",
  ["standard", "Standard"],
  ["fast", "Fast"],
  ["thorough", "Thorough"],
);
const exclude = (hint) =>
  columns("exclude", "Columns to leave out", hint, { when: (answers) => !answers.features });
const unknownLater = exclude(
  "All others are used. Leave out any that you will not have when you predict.",
);
const features = columns("features", "Use only these columns", "In place of all the others.");
const name = text("name", "Name", "For the job and its model.", { maxlength: 200 });
const device = choice(
  "device",
  "Run on",
  "A GPU job waits for a worker that has one.",
  ["auto", "Whatever is free"],
  ["cpu", "A CPU"],
  ["cuda", "A GPU"],
);

const FIT = [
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
  name,
];
const THEORY = [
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
const riskCurve = choice(
  "risk_curve",
  "Would more rows help?",
  "Finding out takes some extra fits.",
  [true, "Find out"],
  [false, "Skip it"],
);

const AMOUNTS = [
  choice(
    "loss",
    "What kind of number is it?",
    "It decides which errors count most, and whether a prediction can be negative.",
    ["auto", "Work it out"],
    ["squared", "A measurement: predict the average"],
    ["absolute", "A measurement: predict the median"],
    ["poisson", "A count, such as visits"],
    ["tweedie", "An amount of zero or more, such as costs"],
  ),
  role(
    "exposure",
    "What it is proportional to",
    "Such as the days insured behind a count of claims. New rows need it too.",
    NUMBERS,
  ),
  numbers(
    "quantiles",
    "Quantiles to predict as well",
    "At 0.9, nine values in ten are lower. Put commas between several.",
    { placeholder: "Such as 0.1, 0.5, 0.9" },
  ),
];

const LABEL_HINT =
  "The one that holds each row's label. For a count, such as 0 to 9 visits, choose “Predict a number”.";
const hasTwoLabels = (answers, find) => find(answers.target)?.n_distinct === 2;
const cost = (name, label, hint, partner) =>
  number(`error_costs.${name}`, label, hint, {
    min: 0,
    when: hasTwoLabels,
    needs: `error_costs.${partner}`,
  });
const TWO_LABELS = [
  text("positive", "Label to look for", "Such as a fraud or a fault. By default, the rarer.", {
    suggests: "target",
    when: hasTwoLabels,
  }),
  cost(
    "false_positive",
    "Cost of a false alarm",
    "With both costs, each row gets the cheaper decision.",
    "false_negative",
  ),
  cost("false_negative", "Cost of a miss", "In the same unit.", "false_positive"),
];

const SUPERVISED = [
  features,
  choice(
    "split",
    "Look for rows that belong together?",
    "Such as repeats of one sample. Testing on a repeat flatters the model.",
    ["auto", "Yes, and test on new ones"],
    ["random", "No, split rows at random"],
  ),
  column(
    "time",
    "Time column",
    "To be judged on the latest rows, after learning from earlier ones. It is learnt from too.",
    {
      suits: ({ type }) => type !== "category" && type !== "boolean",
      noun: "date or number column",
    },
  ),
  column("weight", "Row weights", "How much each row counts.", NUMBERS),
  ...FIT,
  riskCurve,
  choice(
    "network",
    "Kind of model",
    "A blend is usually the most accurate.",
    ["auto", "A blend"],
    ["feedforward", "Feedforward network"],
    ["convresnet", "Convolutional residual network"],
    ["atlas", "Atlas of local fits"],
  ),
  choice(
    "sizing",
    "Size of the network",
    "Theory gives one sparse network with bounded weights.",
    ["auto", "Chosen by validation"],
    ["theory", "Chosen by theory"],
  ),
  ...THEORY,
  number("constraints.max_weight", "Largest weight", "With any limit, the model is one network.", {
    min: 0.001,
  }),
  number("constraints.max_nonzero", "Most nonzero weights", "For a small model.", {
    min: 16,
    step: 1,
  }),
  number("constraints.output_bound", "Largest output", "In absolute value.", { min: 0 }),
  number(
    "constraints.lipschitz",
    "Steepest slope",
    "The most that the output may change for a unit step.",
    { min: 0 },
  ),
];

export const hasPositive = (model) => (model?.positive ?? null) !== null;
export const THRESHOLD = number(
  "threshold",
  "Threshold",
  "The label of interest is given from this probability up. The report's table shows what each one catches.",
  { min: 0, max: 1, placeholder: "As the job decided" },
);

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
    "The features: only columns recorded before the action was chosen. A later one spoils the answer, and no check can see that.",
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
    ],
    [...TWO_LABELS, ...SUPERVISED],
  ],
  policy: [
    [...LOG, effort],
    [
      ...LOG_MORE,
      pairs("max_share", "Limits", "The greatest share of rows that may get an action.", {
        amount: { label: "Share, 0 to 1", min: 0, max: 1 },
        suggests: "action",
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
    ],
    [...LOG_MORE, ...FIT, ...THEORY],
  ],
  geometry: [
    [exclude("All others are measured. Leave out any label or outcome."), effort],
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
    [exclude("All others are generated. Generated rows are not a guarantee of privacy."), effort],
    [
      features,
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
    ],
    [features, ...FIT, ...THEORY],
  ],
  prediction: [
    [
      model("model_id", "Model", "This data set must have the columns that it learnt from.", {
        required: true,
        suits: ({ generates }) => !generates,
        none: "Choose…",
      }),
      columns("keep", "Columns to copy beside the predictions", "Such as an id."),
      { ...THRESHOLD, when: (answers, find, findModel) => hasPositive(findModel(answers.model_id)) },
    ],
    [device, name],
  ],
};
