// Finished jobs on one data set, side by side: their figures, and the settings that differ.

import { at, briefly, json } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { findingsOf } from "./findings.js";
import { duration, moment, setting } from "./format.js";
import { TASKS, datasetName, jobName, leakedColumns } from "./tasks.js";
import { card, dotted, explain, heading, link, table } from "./widgets.js";

const CHOSEN_AT_FIRST = 4;

const line = (label, texts) =>
  h(
    "tr",
    {},
    h("th", { scope: "row" }, label),
    texts.map((text) => h("td", {}, typed(text || "–"))),
  );

function comparison(jobs, figures) {
  const labels = new Set(jobs.flatMap((job) => [...figures.get(job).keys()]));
  // A job from an earlier release lacks the later fields.
  const written = (value) => setting(value ?? null) && JSON.stringify(value);
  const differs = (name) => new Set(jobs.map((job) => written(job.spec[name]))).size > 1;
  const fields = new Set(jobs.flatMap((job) => Object.keys(job.spec)));
  const changed = [...fields].filter((name) => name !== "name" && differs(name));
  const heads = jobs.map((job) => [
    link(at`jobs/${job.id}`, typed(jobName(job))),
    h("p.hint", {}, moment(job.created_at)),
  ]);
  const leaks = jobs.map((job) => leakedColumns(job.result));
  const { label } = TASKS[jobs[0].task];
  return card(
    label,
    table(
      label,
      [h("span.unseen", {}, "Figure"), ...heads],
      [
        changed.map((name) =>
          line(
            h("code", {}, name),
            jobs.map((job) => setting(job.spec[name])),
          ),
        ),
        leaks.some(Boolean) && line("Suspected leak", leaks),
        [...labels].map((figure) =>
          line(
            figure,
            jobs.map((job) => figures.get(job).get(figure)),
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
  const [dataset, page] = await Promise.all([
    json(at`datasets/${id}`, { signal }),
    briefly("jobs", { dataset_id: id, status: "succeeded", limit: 200 }, signal),
  ]);
  const jobs = page.items.filter((job) => job.task !== "prediction");
  const anchor = jobs.find((job) => job.id === query.get("with"));
  const isAlike = (job) => job !== anchor && job.task === anchor.task;
  const peers = anchor ? [anchor, ...jobs.filter(isAlike)] : jobs;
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
      largestFirst.map((group) => comparison(group, figures)),
    );
  }

  function tick(job) {
    const headline = TASKS[job.task].headline(job.result, job.warnings);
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
        typed(jobName(job)),
        h("br"),
        h("span.hint", {}, dotted(headline, moment(job.created_at))),
      ),
    );
  }

  await draw();
  return [
    heading("Compare jobs", {
      trail: link(at`datasets/${id}`, typed(datasetName(dataset))),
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
