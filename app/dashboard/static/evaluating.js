// Measures a model on labelled rows, alone or against another model of the same target.

import { allOf, at, json } from "./api.js";
import { h, typed } from "./dom.js";
import { choiceField } from "./fields.js";
import { counted, listed, number } from "./format.js";
import { latest } from "./latest.js";
import { about, furtherWarnings } from "./new-rows.js";
import { againstReport, againstRival, scores } from "./scores.js";
import { modelName } from "./tasks.js";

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

function shown(model, rival, job, rows, answer) {
  const nSeen = answer.n_seen_in_training;
  return [
    rival ? againstRival(model, rival, answer) : job && againstReport(model, job, answer),
    !rival &&
      "max_error" in answer &&
      h(
        "p",
        {},
        `Its largest error is ${number(answer.max_error)}, which is `,
        answer.epsilon_met ? "within" : h("strong", {}, "over"),
        " the error allowed.",
      ),
    scores(model, answer, job),
    h(
      "p.hint",
      {},
      `Measured on ${counted(answer.n_rows, "row")}, with intervals in brackets.`,
      nSeen > 0 &&
        ` That leaves out ${counted(nSeen, "row")} with the same features and target as a training row.`,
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
