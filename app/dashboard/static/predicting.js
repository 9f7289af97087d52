// Predicts from a file: in one request, or through a job where it has too many rows for that.

import { Problem, at, cells, json, send } from "./api.js";
import { announce, h } from "./dom.js";
import { stem, tableDownloaders } from "./downloads.js";
import { numberField, textField } from "./fields.js";
import { clipped, counted, listed, number } from "./format.js";
import { THRESHOLD, hasPositive } from "./questions-supervised.js";
import { fileForm, upload } from "./reading.js";
import { card, link, outcome, preview, warnings } from "./widgets.js";

const FIRST_ROWS = 8;
const TOO_LONG = ["too_many_rows", "too_many_cells"];
const SINGULAR = new Map([
  ["probabilities", "probability"],
  ["expected_rewards", "expected_reward"],
  ["effects", "effect"],
  ["quantiles", "quantile"],
]);
export const DECISIONS =
  "“action” is what to give. Where “extrapolated” is true, the log has almost no such rows with " +
  "that action, and no bound covers it. An effect is against the baseline and after costs; its " +
  "range is for the average over rows with a like estimate. Expected rewards are before costs.";
/** A preview has few columns, so these and the effects come first. */
export const FIRST_OF_A_DECISION = ["action", "extrapolated", "off_manifold"];
const MEANINGS = {
  regression: "“value” is the prediction, and “lower” to “upper” its likely range.",
  classification: "“label” is the likeliest class, or the cheaper decision if the job gave costs.",
  policy: DECISIONS,
  construction: "“value” is the prediction.",
};

const QUANTILES = "A quantile's level is the share of true values that should fall below it.";

export const OFF_MANIFOLD =
  "Where “off_manifold” is true, the row is unlike those that the model learnt from, " +
  "and the report's figures do not cover it.";

/** Return a prediction as [name, value] pairs, named like the columns of its CSV. */
const flattened = (fields, prefix = "") =>
  Object.entries(fields).flatMap(([name, value]) =>
    value !== null && typeof value === "object"
      ? flattened(value, `${prefix ? prefix + name : (SINGULAR.get(name) ?? name)}.`)
      : [[prefix + name, value]],
  );

function leadingWithEffects({ effects, ...fields }, keep) {
  const written = ({ estimate, lower, upper }) =>
    `${number(estimate)} (${lower === null ? "no range" : `${number(lower)} to ${number(upper)}`})`;
  const first = [...keep, ...FIRST_OF_A_DECISION];
  const ranges = Object.entries(effects ?? {}).map(([action, part]) => [action, written(part)]);
  return {
    ...Object.fromEntries(first.map((name) => [name, fields[name]])),
    effects: Object.fromEntries(ranges),
    ...fields,
  };
}

function meaning(model, prediction, threshold) {
  if (prediction?.quantiles) return `${MEANINGS.regression} ${QUANTILES}`;
  if (threshold === undefined) return MEANINGS[model.task];
  return `“label” is “${model.positive}” where its probability is at least ${threshold}.`;
}

async function throughJob(model, file, query, asked, refusal) {
  const path = at`models/${model.id}/datasets`;
  const dataset = await upload(file, { ...query, keep: asked.keep }, path).catch((error) => {
    if (error.status !== 403) throw error;
    throw new Problem(
      `${refusal.message.split(". ")[0]}. More go through a job, which a read-only key cannot ` +
        "start. Use a full key, or split the file.",
    );
  });
  const name = clipped(`Predictions · ${file.name}`);
  try {
    return await json("jobs", {
      json: { task: "prediction", dataset_id: dataset.id, model_id: model.id, ...asked, name },
    });
  } catch (error) {
    await send(at`datasets/${dataset.id}`, { method: "DELETE" }).catch(() => {});
    throw error;
  }
}

function shown(model, answer, name, path, request) {
  const arranged = (fields) =>
    model.task === "policy" ? leadingWithEffects(fields, request.query.keep) : fields;
  const rows = answer.predictions.slice(0, FIRST_ROWS).map((fields) => flattened(arranged(fields)));
  const [title, state] = [
    `Predictions for ${counted(answer.lengths.predictions, "row")}`,
    outcome(),
  ];
  const about = meaning(model, answer.predictions[0], request.query.threshold);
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
    h("p.hint", {}, `${about} ${OFF_MANIFOLD}`),
  );
}

export function predictor(model, { signal, go }) {
  const idColumn = textField({
    name: "keep",
    label: "Column to copy beside the answers",
    hint: "Optional, such as an id. Rows keep their order either way.",
  });

  const threshold =
    hasPositive(model) &&
    numberField({
      ...THRESHOLD,
      label: `Threshold for “${model.positive}”`,
    });
  const asked = () => ({
    keep: [idColumn.value() ?? []].flat(),
    ...(threshold && { threshold: threshold.value() }),
  });
  let sent;
  const hasChanged = () => JSON.stringify(asked()) !== JSON.stringify(sent);

  async function use(file, query) {
    sent = asked();
    const path = at`models/${model.id}/predict`;
    const request = { file, query: { ...query, ...sent } };
    try {
      const answer = await cells(path, { ...request, accept: "application/json", signal });
      if (hasChanged()) return await use(file, query);
      return shown(model, answer, `${stem(file.name)}-predictions`, path, request);
    } catch (error) {
      if (!TOO_LONG.includes(error.code)) throw error;
      return go(at`jobs/${(await throughJob(model, file, query, sent, error)).id}`);
    }
  }

  // Answers that are on show would otherwise be downloaded without what was just asked for.
  function onchange(event) {
    if (hasChanged()) event.target.form.requestSubmit();
  }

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
      h("div.narrow", { onchange }, idColumn.element, threshold?.element),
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
