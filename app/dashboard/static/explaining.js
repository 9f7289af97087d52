// Explains one row's prediction at a time, and downloads the explanations of all.

import { at, cells } from "./api.js";
import { stepsOf } from "./contributions.js";
import { announce, focusOn, h, typed } from "./dom.js";
import { stem, tableSaver } from "./downloads.js";
import { choiceField, numberField } from "./fields.js";
import { cell, count } from "./format.js";
import { latest, watchInputs } from "./latest.js";
import { about, furtherWarnings } from "./new-rows.js";
import { AS_PERCENT, IN_POINTS } from "./rounding.js";
import { waterfall } from "./waterfall.js";
import { form } from "./widgets.js";

export const isExplainable = ({ task }) =>
  ["regression", "classification", "policy"].includes(task);

const quoted = (label) => ["“", typed(cell(label)), "”"];

/** Return the fields that say what is to be explained, by their names in the API. */
function questionFields(model) {
  const labels = (model.labels ?? []).map((label) => [label, cell(label)]);
  const field = (name, label, options, initial) => choiceField({ name, label, options }, initial);
  if (model.task === "policy")
    return {
      label: field("label", "Action", [[undefined, "The one that it chooses"], ...labels]),
      baseline: field("baseline", "Against", [[undefined, "Its usual baseline"], ...labels]),
    };
  if (model.task === "classification") {
    const likeliest = (model.positive ?? null) === null ? [[undefined, "The predicted label"]] : [];
    return {
      label: field(
        "label",
        "Probability of",
        [...likeliest, ...labels],
        model.positive ?? undefined,
      ),
    };
  }
  const targets = model.targets.map(({ name }) => [name, name]);
  return model.keyed ? { target: field("target", "Target", targets) } : {};
}

function wording(model, { label, action, baseline }, target) {
  if (model.task === "policy")
    return { subject: ["Gain of ", quoted(action), " over ", quoted(baseline)] };
  if (model.task === "classification")
    return { subject: ["Probability of ", quoted(label)], looks: AS_PERCENT, stepLooks: IN_POINTS };
  return { subject: ["Predicted ", typed(target ?? model.targets[0].name)] };
}

function chart(model, answer, { row, target }) {
  const [explanation] = answer.explanations;
  const { base, value, contributions, action, baseline } = explanation;
  if (model.task === "policy" && action === baseline)
    return h(
      "p",
      {},
      `For row ${count(row)}, `,
      quoted(action),
      " is both the action and the baseline, so it gains nothing. Choose another of either.",
    );
  const steps = stepsOf(model, contributions, answer.cells);
  const { subject, ...looks } = wording(model, explanation, target);
  return [
    h("h4", {}, `Row ${count(row)}: `, subject),
    waterfall({ first: ["Base", base], steps, last: ["This row", value], ...looks }),
    h(
      "p.hint",
      {},
      "The base is the model's average over typical rows, and each column moves it towards this ",
      "row's value. That describes the model: it is no proof that a column causes anything.",
    ),
  ];
}

/** Return {element, explainRow(row), outdate()} for some rows. `kept()` gives the columns to copy. */
export function explainer(model, rows, kept, signal) {
  const [path, nRows] = [at`models/${model.id}/explain`, rows.answer.lengths.predictions];
  const [fields, result] = [questionFields(model), latest(signal)];
  const position = numberField(
    { name: "row", label: "Row", required: true, min: 1, max: nRows, step: 1 },
    1,
  );
  const input = position.element.querySelector("input");
  const question = () =>
    Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.value()]));
  const saver = tableSaver(
    `${stem(rows.name)}-explanations`,
    path,
    () => ({ ...rows.body, query: { ...rows.reading, ...question(), keep: kept() } }),
    { signal, verb: "All explanations as" },
  );

  function ask() {
    if (!input.validity.valid) return;
    const asked = { ...question(), row: position.value(), top: model.columns.length };
    result.run(`Explaining row ${count(asked.row)}…`, async (call) => {
      const answer = await cells(path, about(rows, asked, call));
      announce(`Row ${count(asked.row)} is explained.`);
      return [chart(model, answer, asked), furtherWarnings(rows, answer)];
    });
  }

  const choices = Object.values(fields).map((field) => field.element);
  const controls = form(
    ask,
    h("div.controls", {}, position.element, choices, h("button", { type: "submit" }, "Explain")),
  );
  watchInputs(controls, question, { edited: saver.outdate, settled: ask });
  input.addEventListener("input", () => result.show());

  const title = h("h3", {}, "Why did a row get its answer?");
  return {
    element: h(
      "div.stack.topic",
      {},
      title,
      controls,
      result.element,
      saver.element,
      h(
        "p.hint",
        {},
        "Explaining every row takes far longer than predicting it. ",
        "A wide table gets each row's largest contributions, and the sum of the rest.",
      ),
    ),
    explainRow(row) {
      input.value = row;
      ask();
      focusOn(title, { preventScroll: true });
      title.scrollIntoView();
    },
    outdate: saver.outdate,
  };
}
