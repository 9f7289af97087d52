// A data set: how it was read, its first rows and its jobs.

import { at, cells, json } from "./api.js";
import { columnTable } from "./columns.js";
import { fill, h } from "./dom.js";
import { stem, tableDownloaders } from "./downloads.js";
import { counted, moment } from "./format.js";
import { deleterOf, listOf } from "./lists.js";
import { datasetName } from "./tasks.js";
import { card, dotted, explain, heading, link, outcome, preview, warnings } from "./widgets.js";

const FIRST_ROWS = 5;
const READ_AGAIN = "To use such an option, set it under “Reading options” and add the file again.";

/** Return the first rows, which arrive later, and the buttons that download them all. */
export function rowsOf(dataset, signal, kind, leading = []) {
  const [rows, state] = [h("div", {}, h("p.busy", {}, "Loading…")), outcome()];
  const path = at`datasets/${dataset.id}/rows`;
  const names = [...new Set([...leading, ...dataset.columns.map(({ name }) => name)])];
  cells(path, { query: { limit: FIRST_ROWS }, signal })
    .then(({ items }) =>
      preview(
        "First rows",
        names,
        items.map((row) => names.map((name) => row[name])),
      ),
    )
    .catch(explain)
    .then((content) => fill(rows, content));
  const buttons = tableDownloaders(stem(datasetName(dataset)), path, { state, kind });
  return [rows, h("div.actions", {}, buttons), state.element];
}

export async function datasetPage({ id, signal, go }) {
  const [dataset, jobs] = await Promise.all([
    json(at`datasets/${id}`, { signal }),
    listOf("jobs", { query: { dataset_id: id }, signal, empty: "None." }),
  ]);
  const namesAnOption = dataset.warnings.some(({ message }) => message.includes("`"));
  return [
    heading(datasetName(dataset), {
      trail: link("", "Data sets"),
      about: dotted(
        counted(dataset.n_rows, "row"),
        counted(dataset.n_columns, "column"),
        moment(dataset.created_at),
      ),
      actions: [
        link(at`datasets/${id}/new`, "Choose a task", ".button.primary"),
        jobs.items.length > 1 && link(at`datasets/${id}/compare`, "Compare jobs", ".button"),
        deleterOf("datasets", dataset, () => go("", { replace: true })),
      ],
    }),
    warnings(dataset.warnings, null, namesAnOption && READ_AGAIN),
    jobs.items.length > 0 && card("Jobs", jobs.element),
    card("Columns", columnTable(dataset.columns)),
    card("First rows", rowsOf(dataset, signal)),
  ];
}
