// Predicts from a file: in one request, or through a job where it has too many rows for that.

import { at, cells, json, send } from "./api.js";
import { announce, h } from "./dom.js";
import { stem, tableDownloaders } from "./downloads.js";
import { textField } from "./fields.js";
import { clipped, counted, listed } from "./format.js";
import { fileForm, upload } from "./reading.js";
import { card, link, outcome, preview, warnings } from "./widgets.js";

const FIRST_ROWS = 8;
const SINGULAR = new Map([
  ["probabilities", "probability"],
  ["expected_rewards", "expected_reward"],
]);
const MEANINGS = {
  regression: "“value” is the prediction, and “lower” to “upper” its likely range.",
  classification: "“label” is the likeliest class.",
  policy: "“action” is what to give. Expected rewards are before any costs.",
  construction: "“value” is the prediction.",
};

export const OFF_MANIFOLD =
  "Where “off_manifold” is true, the row is unlike those that the model learnt from, " +
  "and the report's figures do not cover it.";

/** Return a prediction as [name, value] pairs, named like the columns of its CSV. */
const flattened = (prediction) =>
  Object.entries(prediction).flatMap(([name, value]) =>
    value !== null && typeof value === "object"
      ? Object.entries(value).map(([key, part]) => [`${SINGULAR.get(name) ?? name}.${key}`, part])
      : [[name, value]],
  );

async function throughJob(model, file, query, keep) {
  const dataset = await upload(file, query);
  const name = clipped(`Predictions · ${file.name}`);
  try {
    return await json("jobs", {
      json: { task: "prediction", dataset_id: dataset.id, model_id: model.id, keep, name },
    });
  } catch (error) {
    await send(at`datasets/${dataset.id}`, { method: "DELETE" }).catch(() => {});
    throw error;
  }
}

function shown(model, answer, name, path, request) {
  const rows = answer.predictions.slice(0, FIRST_ROWS).map(flattened);
  const [title, state] = [
    `Predictions for ${counted(answer.predictions.length, "row")}`,
    outcome(),
  ];
  announce(`${title} are ready to download.`);
  return h(
    "div.answer",
    {},
    h("h3", {}, title),
    h("div.actions", {}, tableDownloaders(name, path, { ...request, state, kind: ".primary" })),
    state.element,
    warnings(answer.warnings),
    rows.length > 0 &&
      preview(
        "First predictions",
        rows[0].map(([name]) => name),
        rows.map((row) => row.map(([, value]) => value)),
      ),
    h("p.hint", {}, `${MEANINGS[model.task]} ${OFF_MANIFOLD}`),
  );
}

export function predictor(model, { signal, go }) {
  const idColumn = textField({
    name: "keep",
    label: "Column to copy beside the answers",
    hint: "Optional, such as an id. Rows keep their order either way.",
  });

  let copied;

  async function use(file, query) {
    copied = idColumn.value();
    const [path, keep] = [at`models/${model.id}/predict`, [copied ?? []].flat()];
    const request = { file, query: { ...query, keep } };
    try {
      const answer = await cells(path, { ...request, accept: "application/json", signal });
      return shown(model, answer, `${stem(file.name)}-predictions`, path, request);
    } catch (error) {
      if (error.code !== "too_many_rows") throw error;
      return go(at`jobs/${(await throughJob(model, file, query, keep)).id}`);
    }
  }

  // Answers that are on show would otherwise be downloaded without the column just named.
  idColumn.element.addEventListener("change", (event) => {
    if (idColumn.value() !== copied) event.target.form.requestSubmit();
  });

  const needed = listed(
    model.columns.map((column) => column.name),
    6,
  );
  return card(
    model.task === "policy" ? "Decide for new rows" : "Predict new rows",
    h(
      "p",
      {},
      `The file needs ${model.columns.length > 1 ? "the columns" : "the column"} ${needed}. Others are ignored.`,
    ),
    fileForm(
      { prompt: "Drop a file of new rows here", doing: "Predicting…", use, signal },
      h("div.narrow", {}, idColumn.element),
    ),
    h(
      "p.hint",
      {},
      "No file at hand? ",
      link(
        at`datasets/${model.dataset_id}/new?model=${model.id}`,
        "Try it on the table that it learnt from",
      ),
      ".",
    ),
  );
}
