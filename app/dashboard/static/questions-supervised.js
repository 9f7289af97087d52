// What the job form asks about predicting a number or a label.

import {
  FIT,
  NUMBERS,
  THEORY,
  choice,
  column,
  features,
  number,
  numbers,
  riskCurve,
  role,
  text,
} from "./asking.js";

export const AMOUNTS = [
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

export const LABEL_HINT =
  "The one that holds each row's label. For a count, such as 0 to 9 visits, choose “Predict a number”.";
const hasTwoLabels = (answers, find) => find(answers.target)?.n_distinct === 2;
const cost = (name, label, hint, partner) =>
  number(`error_costs.${name}`, label, hint, {
    min: 0,
    when: hasTwoLabels,
    needs: `error_costs.${partner}`,
  });
export const TWO_LABELS = [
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

export const SUPERVISED = [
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
