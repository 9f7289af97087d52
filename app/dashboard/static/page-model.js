// A model, in the order that a user asks: can I trust it, what drives it, and how do I use it?

import { at, json, jsonIfThere } from "./api.js";
import { columnTable } from "./columns.js";
import { fill, focusOn, h, newId, typed } from "./dom.js";
import { driftCheck } from "./drifting.js";
import { evaluator, rivalsOf } from "./evaluating.js";
import { isExplainable } from "./explaining.js";
import { cell, listed, moment } from "./format.js";
import { deleterOf } from "./lists.js";
import { takeAway } from "./model-files.js";
import { drivers, findingsIfAny, headline, likeness } from "./model-findings.js";
import { newRows } from "./new-rows.js";
import { predictor } from "./predicting.js";
import { renamer } from "./renaming.js";
import { sampler } from "./sampling.js";
import { TASKS, datasetName, modelName } from "./tasks.js";
import { button, card, dotted, facts, heading, link, retitle } from "./widgets.js";

const MOST_LABELS = 30;

function part(title, ...cards) {
  const id = newId();
  const element = h("section.part", { "aria-labelledby": id }, h("h2", { id }, title), cards);
  for (const inner of element.querySelectorAll(".card > h2")) inner.ariaLevel = 3;
  return element;
}

function jumpTo(element) {
  focusOn(element.querySelector("h2"), { preventScroll: true });
  element.scrollIntoView();
}

const contents = (parts) =>
  h(
    "div.actions.contents",
    { role: "navigation", "aria-label": "On this page" },
    parts.map((element) => button(element.firstChild.textContent, () => jumpTo(element))),
  );

function checks(model, source, context) {
  const judging =
    "To measure what it is worth on a new log, upload the log as a data set, and choose " +
    `“${TASKS.policy_evaluation.label}” with this model.`;
  return card(
    "Check it on new rows",
    source.form,
    model.task !== "policy" && h("div.stack.topic", {}, evaluator(model, source, context)),
    h("div.stack.topic", {}, driftCheck(model, source, context)),
    model.task === "policy" && h("p.hint", {}, judging),
  );
}

const columnsCard = ({ task, labels, generates, targets, columns }) =>
  card(
    generates ? "Columns that it generates" : "Columns that it needs",
    columnTable(generates ? targets : columns),
    labels &&
      facts([[task === "policy" ? "Actions" : "Labels", listed(labels.map(cell), MOST_LABELS)]]),
  );

/** A model outlives its job and its data set, so either may be null. */
async function surroundings(model, signal) {
  const [job, dataset, rivals] = await Promise.all([
    jsonIfThere(at`jobs/${model.job_id}`, { signal }),
    jsonIfThere(at`datasets/${model.dataset_id}`, { signal }),
    rivalsOf(model, signal),
  ]);
  return { job, dataset, rivals, findings: job && (await findingsIfAny(job, signal)) };
}

const modelHeading = (model, dataset, { go }, renamed) =>
  heading(modelName(model), {
    trail: link("models", "Models"),
    about: dotted(
      TASKS[model.task].label,
      moment(model.created_at),
      dataset
        ? ["learnt from ", link(at`datasets/${dataset.id}`, typed(datasetName(dataset)))]
        : "its data set has been deleted",
    ),
    actions: [
      renamer("models", model, renamed),
      deleterOf("models", model, () => go("models", { replace: true })),
    ],
  });

export async function modelPage(page) {
  const { signal, query } = page;
  const model = await json(at`models/${page.id}`, { signal });
  const { job, dataset, rivals, findings } = await surroundings(model, signal);
  const source = !model.generates && newRows(model, dataset, signal);
  const check = source && checks(model, source, { ...page, job, rivals });
  const [top, files] = [h("div"), h("div")];
  /** Draw what bears the model's name. A new name leaves the rows and their answers on show. */
  function drawNamed() {
    const renamed = (changed) => {
      Object.assign(model, changed);
      drawNamed();
      retitle();
      top.querySelector(".actions button").focus();
    };
    fill(top, modelHeading(model, dataset, page, renamed));
    fill(files, takeAway(model));
  }
  drawNamed();
  const use = part(
    "Use it",
    source ? predictor(model, source, page) : sampler(model, page),
    files,
    columnsCard(model),
  );
  const parts = [
    part(
      "Can I trust it?",
      headline(model, job, findings),
      check || likeness(job, findings, signal),
    ),
    isExplainable(model) && part("What drives it?", drivers(job, findings, signal)),
    use,
  ].filter(Boolean);

  const opening = query.has("against") ? check : query.get("to") === "use" && use;
  if (opening) setTimeout(() => jumpTo(opening)); // Once the page is shown, at its top.
  return [top, contents(parts), parts];
}
