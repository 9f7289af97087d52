// The parts of a job's findings that belong on its model's page.

import { at } from "./api.js";
import { h } from "./dom.js";
import { exhibits, findingsOf, plots } from "./findings.js";
import { prose } from "./prose.js";
import { card, explain, facts, figure, link, warnings } from "./widgets.js";

const HEADLINE_FIGURES = 4;
/** The table of importance adds to its plot only where it lists the columns of a group. */
const isDriverTable = ({ name, rows }) =>
  name === "tree" || (name === "importance" && rows.some(([group, columns]) => group !== columns));
const isDriverPlot = ({ name }) => /^(importance|dose_response)/.test(name);
const isLikenessPlot = ({ name }) => ["real_and_generated", "columns"].includes(name);

/** Return a job's findings, or none with the `error`: the model can be used without them. */
export const findingsIfAny = (job, signal) =>
  findingsOf(job, signal).catch((error) => ({
    summary: [],
    figures: [],
    tables: [],
    plots: [],
    error,
  }));

export function headline(model, job, findings) {
  if (!job) {
    const instead = model.generates ? "" : " It can still be checked on new rows, below.";
    return card(
      "What its job found",
      h("p", {}, `Its job has been deleted, and its figures and warnings with it.${instead}`),
    );
  }
  const figures = findings.figures.slice(0, HEADLINE_FIGURES);
  return card(
    "What its job found",
    findings.error && explain(findings.error),
    h(
      "div.summary",
      {},
      findings.summary.map((sentence) => h("p", {}, prose(sentence, job.task))),
    ),
    figures.length > 0 &&
      facts(
        figures.map(({ label, text }) => [label, figure(text)]),
        ".figures",
      ),
    warnings(job.warnings, job.task),
    h("p", {}, link(at`jobs/${job.id}`, "Read its whole report")),
  );
}

/** A generator has no new rows to be checked on, but its rows can be seen beside the real ones. */
export const likeness = (job, findings, signal) =>
  job && plots(job, findings.plots.filter(isLikenessPlot), signal);

export function drivers(job, findings, signal) {
  const tables = findings?.tables.filter(isDriverTable) ?? [];
  const drawn = findings?.plots.filter(isDriverPlot) ?? [];
  if (tables.length || drawn.length) return exhibits(job, tables, drawn, signal);
  const why =
    job && !findings.error
      ? "Its job did not rank the columns."
      : "That was in the report of its job.";
  return card(null, h("p", {}, `${why} Any one row's answer can be explained, under “Use it”.`));
}
