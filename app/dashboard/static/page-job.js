// A job: its progress, and then its report or why there is none.

import { at, briefly, json, jsonIfThere } from "./api.js";
import { announce, fill, focusOn, h, typed } from "./dom.js";
import { downloader, stem } from "./downloads.js";
import { isActive } from "./events.js";
import { folded } from "./fields.js";
import { findingsOf, report } from "./findings.js";
import { counted, duration, moment } from "./format.js";
import { deleterOf, statusBadge } from "./lists.js";
import { modelDownloaders } from "./model-files.js";
import { rowsOf } from "./page-dataset.js";
import { DECISIONS, FIRST_OF_A_DECISION, offManifold } from "./predictions.js";
import { progressOf } from "./progress.js";
import { renamer } from "./renaming.js";
import { settingsOf } from "./settings.js";
import { TASKS, datasetName, jobName } from "./tasks.js";
import {
  card,
  dotted,
  explain,
  facts,
  failure,
  heading,
  link,
  outcome,
  warnings,
} from "./widgets.js";

const WITH_HELD_OUT_ROWS = ["regression", "classification", "construction", "policy"];

function settings(job) {
  const pairs = settingsOf([job]).map(({ term, texts }) => [term, texts[0]]);
  const id = ["Id in the API", h("code", {}, job.id)];
  return folded("Settings", facts([...pairs, id], ".facts.settings"));
}

const deleted = (what) => h("p.hint.deleted", {}, `${what} has been deleted.`);

async function predictions(job, dataset, signal) {
  const made = await jsonIfThere(at`datasets/${job.result.dataset_id}`, { signal });
  if (!made)
    return card(null, h("p", {}, "The data set that held these predictions has been deleted."));
  const names = made.columns.map(({ name }) => name);
  const decides = names.includes("action") && names.includes("extrapolated");
  const nOff = job.result.n_off_manifold ?? null;
  const effects = names.filter((name) => name.startsWith("effect."));
  const leading = decides ? [...job.spec.keep, ...FIRST_OF_A_DECISION, ...effects] : [];
  return [
    warnings([...(dataset?.warnings ?? []), ...job.warnings], job.task),
    card(
      `Predictions for ${counted(made.n_rows, "row")}`,
      nOff !== null && offManifold(nOff, made.n_rows),
      rowsOf(made, signal, ".primary", leading),
      decides && h("p.hint", {}, DECISIONS),
    ),
  ];
}

/** Return the leading actions and the body for a job that has ended. */
async function ending(job, dataset, signal) {
  if (job.status === "failed") return [[], failure(job.error.detail, job.task)];
  if (job.status === "cancelled") {
    return [
      [],
      card(null, h("p", {}, "This job was cancelled, and nothing that it made was kept.")),
    ];
  }
  if (job.task === "prediction") return [[], await predictions(job, dataset, signal)];

  const alike = { dataset_id: job.spec.dataset_id, task: job.task, status: job.status, limit: 1 };
  const [findingsShown, model, hasPeers] = await Promise.all([
    findingsOf(job, signal).then((findings) => report(job, findings, signal), explain),
    job.model_id && jsonIfThere(at`models/${job.model_id}`, { signal }),
    briefly("jobs", alike, signal).then((page) => page.next !== null),
  ]);
  const [name, above, below] = [stem(jobName(job)), outcome(), outcome()];
  const use = model?.generates
    ? "Generate rows"
    : job.task === "policy"
      ? "Decide for new rows"
      : "Predict new rows";
  const files = [
    WITH_HELD_OUT_ROWS.includes(job.task) &&
      downloader("Held-out predictions", `${name}-held-out.csv`, at`jobs/${job.id}/predictions`, {
        state: below,
        accept: "text/csv",
      }),
    model && modelDownloaders(model, below),
  ].filter(Boolean);
  return [
    [
      model && link(at`models/${model.id}?to=use`, use, ".button.primary"),
      downloader("Download the report", `${name}.html`, at`jobs/${job.id}/report`, {
        state: above,
      }),
      hasPeers &&
        link(at`datasets/${job.spec.dataset_id}/compare?with=${job.id}`, "Compare", ".button"),
    ],
    [
      above.element,
      job.model_id && !model && deleted("Its model"),
      findingsShown,
      files.length > 0 && card("Downloads", h("div.actions", {}, files), below.element),
    ],
  ];
}

export async function jobPage({ id, signal, go, reload }) {
  const first = await json(at`jobs/${id}`, { signal });
  const dataset = await jsonIfThere(at`datasets/${first.spec.dataset_id}`, { signal });
  const page = h("div");

  function draw(job, actions, body) {
    const hasEnded = !isActive(job);
    const again = job.status === "succeeded" ? ".button" : ".button.primary";
    fill(
      page,
      heading(jobName(job), {
        trail: dataset
          ? link(at`datasets/${dataset.id}`, typed(datasetName(dataset)))
          : link("jobs", "Jobs"),
        about: [
          hasEnded && [statusBadge(job), " "],
          dotted(
            TASKS[job.task].label,
            moment(job.created_at),
            hasEnded && job.started_at && `took\u00a0${duration(job)}`,
          ),
        ],
        actions: [
          actions,
          hasEnded &&
            dataset &&
            link(at`datasets/${dataset.id}/new?from=${id}`, "Change and run again", again),
          renamer("jobs", job, reload),
          hasEnded && deleterOf("jobs", job, () => go("jobs", { replace: true })),
        ],
      }),
      !dataset && deleted("Its data set"),
      body,
      settings(job),
    );
  }

  async function finish(job) {
    const parts = await ending(job, dataset, signal);
    const hadFocus = page.contains(document.activeElement);
    draw(job, ...parts);
    if (hadFocus) focusOn(page.querySelector("h1"));
  }

  if (!isActive(first)) {
    await finish(first);
    return page;
  }
  const { element, ended } = progressOf(first, signal);
  draw(first, [], element);
  ended
    .then((job) =>
      finish(job).then(() =>
        announce(`The job ${job.status === "cancelled" ? "was " : ""}${job.status}.`),
      ),
    )
    .catch((error) => fill(element, explain(error)));
  return page;
}
