// A model's figures on new rows, beside its report's or another model's, and what they come to.

import { at } from "./api.js";
import { h, typed } from "./dom.js";
import { percent } from "./format.js";
import { prose } from "./prose.js";
import { AS_PERCENT, IN_POINTS, interval } from "./rounding.js";
import { modelName } from "./tasks.js";
import { link, table, verdict } from "./widgets.js";

/** Each metric's label, and whether it is a share or is in the target's units. */
const METRICS = {
  mae: { label: "Average error (MAE)", hasUnits: true },
  rmse: { label: "Root mean squared error", hasUnits: true },
  r2: { label: "Variation explained (R²)", isShare: true },
  bias: { label: "Prediction less truth, on average", hasUnits: true },
  deviance: { label: "Deviance (lower is better)", hasUnits: true },
  deviance_explained: { label: "Deviance explained", isShare: true },
  coverage: { label: "True values in their ranges", isShare: true },
  within_epsilon: { label: "Rows within epsilon", isShare: true },
  accuracy: { label: "Accuracy", isShare: true },
  balanced_accuracy: { label: "Accuracy with labels counted equally", isShare: true },
  average_precision: { label: "Average precision", isShare: true },
  auc: { label: "AUC (0.5 is chance)" },
  log_loss: { label: "Log loss (lower is better)" },
};

/** Where the target moves with time, the report tells one to expect its figures on later rows. */
const reported = ({ result }) => ({ ...result, ...(result.later_rows ?? result).metrics });

function columnsOf(answer, job) {
  if (answer.against)
    return [
      ["This model", answer.metrics],
      ["The other", answer.against.metrics],
      ["This less the other", answer.difference, true],
    ];
  const now = ["On these rows", { ...answer, ...answer.metrics }];
  if (!job) return [now];
  const head = job.result.later_rows ? "In its report, on later rows" : "In its report";
  return [now, [head, { ...reported(job), coverage: { aim: job.spec.confidence } }]];
}

function written(figure, looks) {
  if (!figure) return ["–"];
  return figure.aim ? [percent(figure.aim), "(the aim)"] : interval(figure, looks);
}

export function scores(model, answer, job) {
  const columns = columnsOf(answer, job);
  const isMixed = model.targets.length > 1; // Their units may differ, so no error is averaged.
  const lines = Object.entries(METRICS)
    .filter(
      ([name, { hasUnits }]) =>
        columns[0][1][name] && !(isMixed && hasUnits && name !== answer.metric),
    )
    .sort(([a], [b]) => (b === answer.metric) - (a === answer.metric)) // What decides comes first.
    .map(([name, { label, isShare }]) =>
      h(
        "tr",
        {},
        h("th", { scope: "row" }, label),
        columns.map(([head, measured, signed]) => {
          const looks = { ...(isShare && (signed ? IN_POINTS : AS_PERCENT)), signed };
          const [estimate, range] = written(measured[name], looks);
          return h("td", { "data-head": head }, estimate, " ", h("span.hint", {}, range));
        }),
      ),
    );
  return table(
    "Figures on the new rows",
    ["Figure", ...columns.map(([head]) => head)],
    lines,
    ".scores",
  );
}

export function againstRival(model, rival, answer) {
  const lead = {
    [model.id]: "Better: this model",
    [rival.id]: "Better: the other model",
  }[answer.better];
  return verdict(lead ?? "Too close to call", false, [
    h("p", {}, prose(answer.summary)),
    h("p.hint", {}, "The other is ", link(at`models/${rival.id}`, typed(modelName(rival))), "."),
  ]);
}

/** Return [metric, its words, whether more is better] for the figure that shows a change. */
function yardstick({ task, targets }) {
  if (task === "classification") return ["log_loss", "log loss", false];
  return targets.length > 1 ? ["r2", "R²", true] : ["mae", "average error", false];
}

/** The rows differ, so nothing can be paired: only intervals that lie apart show a change. */
export function againstReport(model, job, answer) {
  const [name, words, rises] = yardstick(model);
  const [now, then] = [answer.metrics?.[name], reported(job)[name]];
  const hasRange = (figure) => Number.isFinite(figure?.lower) && Number.isFinite(figure.upper);
  if (model.task === "construction" || !hasRange(now) || !hasRange(then)) return null;
  const [isHigher, isLower] = [now.lower > then.upper, now.upper < then.lower];
  if (!isHigher && !isLower) {
    const why = `The two intervals of its ${words} overlap. A small file shows only a large change.`;
    return verdict("No clear change from its report", false, h("p", {}, why));
  }
  const isWorse = isHigher !== rises;
  const why = `Its ${words} is clearly ${isHigher ? "higher" : "lower"} on these rows.`;
  return verdict(`${isWorse ? "Worse" : "Better"} than in its report`, isWorse, h("p", {}, why));
}
