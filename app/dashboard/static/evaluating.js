// Measures a model on labelled rows, alone or against another model of the same target.

import { allOf, at, json } from "./api.js";
import { h, typed } from "./dom.js";
import { choiceField } from "./fields.js";
import { counted, listed, number } from "./format.js";
import { latest } from "./latest.js";
import { about, furtherWarnings } from "./new-rows.js";
import { prose } from "./prose.js";
import { AS_PERCENT, IN_POINTS, interval } from "./rounding.js";
import { modelName } from "./tasks.js";
import { link, table } from "./widgets.js";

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

/** Return the other models of the same task and targets, each with a `caption` to choose it by. */
export async function rivalsOf(model, signal) {
  if (model.generates || !model.targets.length) return [];
  const [models, aliases] = await Promise.all([
    allOf("models", { task: model.task }, signal),
    allOf("aliases", {}, signal),
  ]);
  const targets = new Set(model.targets.map(({ name }) => name));
  const first = models.find(({ id }) => id === model.id)?.targets; // A brief list cuts them alike.
  const isRival = (other) =>
    other.id !== model.id &&
    other.targets.length === first?.length &&
    other.targets.every(({ name }) => targets.has(name));
  return models.filter(isRival).map((other) => {
    const names = aliases.filter((alias) => alias.model_id === other.id).map((a) => a.name);
    return { ...other, caption: (names.length ? `${listed(names)}: ` : "") + modelName(other) };
  });
}

/** Whether the rows are known to lack a target. Only the first of their other columns are known. */
function lacksTargets(model, { other_columns, lengths }) {
  const names = new Set(other_columns.map((name) => name.toLowerCase()));
  const has = ({ name }) =>
    [name, name.replace(/\[\d+\]$/, "")].some((spelt) => names.has(spelt.toLowerCase()));
  return lengths.other_columns === other_columns.length && !model.targets.every(has);
}

function figures(model, answer, job) {
  const all = (measured) => ({ ...measured, ...measured.metrics });
  const columns = answer.against
    ? [
        ["This model", answer.metrics],
        ["The other", answer.against.metrics],
        ["This less the other", answer.difference, true],
      ]
    : [["On these rows", all(answer)], ...(job ? [["In its report", all(job.result)]] : [])];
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
          const [estimate, range] = measured[name] ? interval(measured[name], looks) : ["–"];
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

function verdict(model, rival, answer) {
  if (!rival) return null;
  const lead = {
    [model.id]: "Better: this model",
    [rival.id]: "Better: the other model",
  }[answer.better];
  return h(
    "div.verdict",
    {},
    h("strong", {}, lead ?? "Too close to call"),
    h("p", {}, prose(answer.summary)),
    h("p.hint", {}, "The other is ", link(at`models/${rival.id}`, typed(modelName(rival))), "."),
  );
}

function shown(model, rival, job, rows, answer) {
  const nSeen = answer.n_seen_in_training;
  return [
    verdict(model, rival, answer),
    !rival &&
      "max_error" in answer &&
      h(
        "p",
        {},
        `Its largest error is ${number(answer.max_error)}, which is `,
        answer.epsilon_met ? "within" : h("strong", {}, "over"),
        " the error allowed.",
      ),
    figures(model, answer, job),
    h(
      "p.hint",
      {},
      `Measured on ${counted(answer.n_rows, "row")}, with intervals in brackets.`,
      nSeen > 0 && ` That leaves out ${counted(nSeen, "row")} seen in training.`,
      model.targets.length > 1 && " Each figure is the average over the targets.",
    ),
    furtherWarnings(rows, answer),
  ];
}

export function evaluator(model, source, { job, rivals, query, signal }) {
  const [result, wanted] = [latest(signal), query.get("against")];
  const against = choiceField(
    {
      name: "against",
      label: "Model to compare it with",
      options: [[undefined, "None"], ...rivals.map((rival) => [rival, rival.caption])],
    },
    rivals.find(({ id }) => id === wanted),
  );
  const targets = listed(
    model.targets.map(({ name }) => name),
    3,
  );
  let rows = null;

  function measure() {
    const rival = against.value();
    if (!rows || lacksTargets(model, rows.answer)) {
      const [opening, closing] = rows
        ? ["These rows cannot show its errors, since they lack “", "”."]
        : ["A new file that also has “", "” shows its errors."];
      return result.show(h("p.hint", {}, opening, typed(targets), closing));
    }
    const asked = rows;
    result.run(rival ? "Comparing the models…" : "Measuring its errors…", async (call) => {
      const options = about(asked, { against: rival?.id }, call);
      return shown(model, rival, job, asked, await json(at`models/${model.id}/evaluate`, options));
    });
  }

  source.watch((given) => {
    rows = given?.answer && !given.isTraining ? given : null;
    measure();
  });
  return [
    h("h3", {}, "Is it still right?"),
    wanted &&
      !against.value() &&
      h("p.notice.warning", {}, "The model to compare with is deleted, or has another target."),
    rivals.length > 0 && h("div.narrow", { onchange: measure }, against.element),
    result.element,
  ];
}
