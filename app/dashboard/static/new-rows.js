// The one table of new rows that a model's page checks, predicts and explains.

import { at, cells } from "./api.js";
import { announce, fill, h, typed } from "./dom.js";
import { counted, listed } from "./format.js";
import { attempts } from "./latest.js";
import { prose } from "./prose.js";
import { fileForm } from "./reading.js";
import { datasetName } from "./tasks.js";
import { button, explain, warnings } from "./widgets.js";

const TOO_LONG = ["too_many_rows", "too_many_cells"];
const MOST_NAMED = 6;

/** Return the options of a call about `rows`, with more in its query. */
export const about = (rows, query, signal) => ({
  ...rows.body,
  query: { ...rows.reading, ...query },
  accept: "application/json",
  signal,
});

/** Return an answer's warnings, less those that came with the file and so are on show already. */
export const furtherWarnings = (rows, answer) =>
  warnings(
    answer.warnings.filter(({ message }) =>
      rows.answer.warnings.every((shown) => !message.endsWith(shown.message)),
    ),
  );

/**
 * Return {form, shortcut, watch(listener)}: two places to choose the rows, and a way to follow them.
 *
 * A listener gets null whenever the last rows no longer stand, and then {name, body, reading} with
 * either `answer`, their plain predictions, or `refusal`, why they are too many for one request. It
 * also gets a signal, which ends when they no longer stand.
 */
export function newRows(model, dataset, signal) {
  const [listeners, readings] = [[], attempts(signal)];
  const [summary, status] = [h("div.stack"), h("div")];
  let isFile = false;

  function withdraw(...why) {
    readings.stop();
    fill(summary);
    fill(status, why);
    for (const listener of listeners) listener(null, signal);
  }

  async function read(rows, replaced) {
    isFile = "file" in rows.body;
    withdraw(h("p.busy", {}, "Reading ", typed(rows.name), "…"));
    const reading = AbortSignal.any([readings.next(), replaced].filter(Boolean));
    try {
      rows.answer = await cells(at`models/${model.id}/predict`, about(rows, {}, reading));
    } catch (error) {
      if (!reading.aborted) fill(status, isFile ? unread(rows, error) : explain(error));
      if (!TOO_LONG.includes(error.code)) throw error;
      [rows.refusal] = error.message.split(". "); // The rest advises callers of the API.
    }
    reading.throwIfAborted();
    const size = rows.answer ? counted(rows.answer.lengths.predictions, "row") : "many rows";
    const line = () => h("p", {}, h("strong", {}, typed(rows.name)), ` has ${size}.`);
    fill(summary, line(), rows.answer && warnings(rows.answer.warnings));
    fill(status, line());
    announce(`${rows.name} has ${size}.`);
    for (const listener of listeners) listener(rows, reading);
  }

  const toOptions = () =>
    button("Go to its reading options", () => form.querySelector("summary").focus(), ".link");
  const unread = ({ name }, { message }) =>
    h("p", {}, typed(name), " was refused. ", prose(message), " ", toOptions());

  const form = fileForm({
    prompt: "Drop a file of new rows here",
    doing: "Reading the file…",
    use: (file, reading, replaced) => read({ name: file.name, body: { file }, reading }, replaced),
    signal,
  });
  const chooser = form.querySelector("input[type=file]");
  form.addEventListener("input", ({ target }) => {
    if (!isFile || target === chooser) return;
    const changed = "The reading options have changed, so read the file again. ";
    withdraw(h("p", {}, changed, toOptions()));
    fill(summary, h("p.hint", {}, changed));
  });

  function readTrainingRows() {
    const body = { json: { dataset_id: dataset.id } };
    read({ name: datasetName(dataset), body, isTraining: true }).catch(() => {}); // It shows its error.
  }

  const names = model.columns.map((column) => column.name);
  const needs = () =>
    h(
      "p.hint",
      {},
      `A file needs the column${names.length > 1 ? "s" : ""} `,
      typed(listed(names, MOST_NAMED)),
      ". Chosen once, it serves this whole page.",
    );
  return {
    form: [needs(), h("div.new-rows", {}, form), summary],
    shortcut: [
      needs(),
      h(
        "div.actions",
        {},
        button("Choose a file", () => chooser.click()),
        dataset && button("Try it on the table that it learnt from", readTrainingRows, ".link"),
      ),
      status,
    ],
    watch(listener) {
      listeners.push(listener);
      listener(null, signal);
    },
  };
}
