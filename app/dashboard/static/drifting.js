// Says whether new rows are like those that a model learnt from, and which columns are not.

import { at, json } from "./api.js";
import { fill, focusOn, h, typed } from "./dom.js";
import { count, number } from "./format.js";
import { latest } from "./latest.js";
import { about, furtherWarnings } from "./new-rows.js";
import { prose } from "./prose.js";
import { badge, button, table, verdict } from "./widgets.js";

const FIRST_COLUMNS = 5;
const MORE_COLUMNS = 25;

const line = ({ name, distance, drifted, change }) =>
  h(
    "tr",
    {},
    h("th", { scope: "row" }, typed(name)),
    h("td", {}, drifted ? badge("failed", "drifted") : badge("steady", "no sign")),
    h("td", { "data-head": "Distance" }, number(distance, 2)),
    h("td", {}, prose(change)),
  );

const changes = (label, first, entries) =>
  table(label, [first, "Drift", "Distance", "What changed"], entries.map(line), ".changes");

function worstColumns(columns) {
  const element = h("div.stack");
  function draw(n) {
    const more = () => (draw(n + MORE_COLUMNS), focusOn(element.querySelectorAll("tbody tr")[n]));
    fill(
      element,
      changes("Columns that changed most", "Column", columns.slice(0, n)),
      columns.length > n &&
        h(
          "div.actions",
          {},
          h("span.hint", {}, `The worst ${count(n)} of ${count(columns.length)} columns.`),
          button("Show more columns", more, ".link"),
        ),
    );
  }
  draw(FIRST_COLUMNS);
  return element;
}

const shown = (rows, answer) => [
  verdict(answer.drifted ? "Drift" : "No sign of drift", answer.drifted, [
    h("p", {}, prose(answer.summary)),
    answer.lacks.map((sentence) => h("p.hint", {}, prose(sentence))),
  ]),
  answer.columns.length > 0 && worstColumns(answer.columns),
  answer.predictions.length > 0 &&
    changes("Changes in the predictions", "Prediction", answer.predictions.slice(0, FIRST_COLUMNS)),
  h("p.hint", {}, "A distance is in standard deviations, less what chance would give."),
  furtherWarnings(rows, answer),
];

export function driftCheck(model, source, { signal }) {
  const result = latest(signal);
  const say = (text) => result.show(h("p.hint", {}, text));
  source.watch((rows) => {
    if (!rows) return say("Any file of new rows can tell. It needs no true values.");
    if (rows.isTraining) return say("These are the rows that it learnt from. Choose a new file.");
    if (rows.refusal)
      return result.show(
        h(
          "p.notice.warning",
          {},
          `${rows.refusal}. Check a random sample of the file. `,
          "All of it can be predicted by a job, under “Use it”.",
        ),
      );
    result.run("Looking for drift…", async (call) =>
      shown(rows, await json(at`models/${model.id}/drift`, about(rows, {}, call))),
    );
  });
  return [h("h3", {}, "Are the rows like those that it learnt from?"), result.element];
}
