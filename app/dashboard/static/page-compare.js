// Finished jobs on one data set, side by side: their figures, and the settings that differ.

import { allOf, at, json, jsonIfThere } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { findingsOf } from "./findings.js";
import { duration, moment } from "./format.js";
import { shortfallBadge } from "./lists.js";
import { settingsOf } from "./settings.js";
import { TASKS, datasetName, headline, jobName, leakedColumns } from "./tasks.js";
import { card, dotted, explain, figure, heading, link, table, titled } from "./widgets.js";

const CHOSEN_AT_FIRST = 4;
const PAIRED_TASKS = ["regression", "classification", "construction"];

const line = (label, texts) =>
  h(
    "tr",
    {},
    h("th", { scope: "row" }, label),
    texts.map((text) => h("td", {}, text || "–")),
  );

/** The settings in a made-up name are left off, since the table has those that differ. */
const inShort = (job) => job.name ?? jobName(job).split(" (")[0];

/** Return links that test the first model of each target against each other one. */
function whichIsBetter(jobs, modelIds) {
  const usable = jobs.filter(
    (job) => PAIRED_TASKS.includes(job.task) && modelIds.has(job.model_id),
  );
  const target = (job) => JSON.stringify([job.spec.target].flat().sort());
  const pairs = usable
    .map((job) => [usable.find((first) => target(first) === target(job)), job])
    .filter(([first, job]) => first !== job);
  const test = ([first, job]) =>
    link(at`models/${first.model_id}?against=${job.model_id}`, [
      "Test ",
      typed(inShort(first)),
      " against ",
      typed(inShort(job)),
    ]);
  return (
    pairs.length > 0 &&
    h(
      "div.notice.advice",
      {},
      h("strong", {}, "Which is better?"),
      h(
        "p",
        {},
        "Figures side by side cannot say. Try both models on a file of rows that neither " +
          "learnt from, with the true values.",
      ),
      h(
        "ul",
        {},
        pairs.map((pair) => h("li", {}, test(pair))),
      ),
    )
  );
}

function comparison(jobs, figures, modelIds) {
  const labels = new Set(jobs.flatMap((job) => [...figures.get(job).keys()]));
  const changed = settingsOf(jobs).filter(({ differs }) => differs);
  const heads = jobs.map((job) => [
    link(at`jobs/${job.id}`, typed(inShort(job))),
    h("p.hint", {}, moment(job.created_at), " ", shortfallBadge(job)),
  ]);
  const leaks = jobs.map((job) => leakedColumns(job.result)).map((names) => names && typed(names));
  const { label } = TASKS[jobs[0].task];
  return card(
    label,
    whichIsBetter(jobs, modelIds),
    table(
      label,
      [h("span.unseen", {}, "Figure"), ...heads],
      [
        changed.map(({ term, texts }) => line(term, texts)),
        leaks.some(Boolean) && line("Suspected leak", leaks),
        [...labels].map((name) =>
          line(
            name,
            jobs.map((job) => figure(figures.get(job).get(name) ?? "")),
          ),
        ),
        line(
          "Warnings",
          jobs.map((job) => String(job.warnings.length)),
        ),
        line("Time taken", jobs.map(duration)),
      ],
      ".comparison",
    ),
  );
}

export async function comparePage({ id, query, signal }) {
  const [dataset, finished, models] = await Promise.all([
    jsonIfThere(at`datasets/${id}`, { signal }), // Its jobs outlive it.
    allOf("jobs", { dataset_id: id, status: "succeeded" }, signal),
    allOf("models", { dataset_id: id }, signal),
  ]);
  const modelIds = new Set(models.map((model) => model.id));
  const jobs = finished.filter((job) => job.task !== "prediction");
  const peersOf = (job) => jobs.filter((other) => other !== job && other.task === job.task);
  const anchor =
    jobs.find((job) => job.id === query.get("with")) ?? jobs.find((job) => peersOf(job).length);
  const peers = anchor ? [anchor, ...peersOf(anchor)] : jobs;
  const newest = peers.slice(0, CHOSEN_AT_FIRST).map((job) => job.id);
  const chosen = new Set(query.get("jobs")?.split(",") ?? newest);
  const [figures, tables] = [new Map(), h("div")];

  async function load(job) {
    const [findings, whole] = await Promise.all([
      findingsOf(job, signal),
      json(at`jobs/${job.id}`, { signal }),
    ]);
    Object.assign(job, whole); // Settings may differ in the part that the list left off.
    figures.set(job, new Map(findings.figures.map(({ label, text }) => [label, text])));
  }

  async function draw() {
    await Promise.all(jobs.filter((job) => chosen.has(job.id) && !figures.has(job)).map(load));
    const shown = jobs.filter((job) => chosen.has(job.id) && figures.has(job));
    const groups = Object.keys(TASKS).map((task) => shown.filter((job) => job.task === task));
    const largestFirst = groups.filter((group) => group.length).sort((a, b) => b.length - a.length);
    fill(
      tables,
      largestFirst.map((group) => comparison(group, figures, modelIds)),
    );
  }

  function tick(job) {
    function onchange() {
      if (!chosen.delete(job.id)) chosen.add(job.id);
      history.replaceState(null, "", at`#/datasets/${id}/compare?jobs=${[...chosen].join(",")}`);
      draw().catch((error) => fill(tables, explain(error)));
    }
    return h(
      "label.tick",
      {},
      h("input", { type: "checkbox", checked: chosen.has(job.id), onchange }),
      h(
        "span",
        {},
        titled(jobName(job)),
        h("br"),
        h("span.hint", {}, dotted(headline(job), moment(job.created_at))),
      ),
    );
  }

  await draw();
  return [
    heading("Compare jobs", {
      trail: dataset ? link(at`datasets/${id}`, typed(datasetName(dataset))) : link("jobs", "Jobs"),
      about:
        "Each range is for one job alone. Jobs tend to err on the same rows, so ranges that " +
        "overlap do not show that two jobs are equally good.",
    }),
    h(
      "fieldset.card",
      {},
      h("legend", {}, h("h2", {}, "Finished jobs")),
      jobs.length ? h("div.ticks", {}, jobs.map(tick)) : h("p.hint", {}, "None has finished yet."),
    ),
    tables,
  ];
}
