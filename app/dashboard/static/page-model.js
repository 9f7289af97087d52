// A model: use it here, or take it away.

import { at, json } from "./api.js";
import { columnTable } from "./columns.js";
import { h } from "./dom.js";
import { PREPARING, downloader, save, stem } from "./downloads.js";
import { listed, moment } from "./format.js";
import { deleterOf } from "./lists.js";
import { predictor } from "./predicting.js";
import { sampler } from "./sampling.js";
import { TASKS, modelName } from "./tasks.js";
import { askFirst, button, card, dotted, facts, heading, link, outcome } from "./widgets.js";

const FILES = [
  ["Model as ONNX", "onnx", "onnx"],
  ["Model as safetensors", "safetensors", "weights"],
];
const HOLDS_ROWS =
  "This model's files hold rows of the table that it learnt from, which anyone who has a file " +
  "can recover. Downloading them needs a full key.";

export const modelDownloaders = (model, state) =>
  FILES.map(([text, suffix, kind]) => {
    const filename = `${stem(modelName(model))}.${suffix}`;
    const path = at`models/${model.id}/${kind}`;
    if (!model.holds_training_rows) return downloader(text, filename, path, { state });
    return button(text, () =>
      askFirst({
        question: "Download its training rows too?",
        effect: HOLDS_ROWS,
        no: "Cancel",
        yes: "Download with the rows",
        doing: PREPARING,
        work: () => save(filename, path, { query: { include_training_rows: true } }),
      }),
    );
  });

export async function modelPage(page) {
  const model = await json(at`models/${page.id}`, { signal: page.signal });
  const state = outcome();
  const labels = model.labels && [
    [model.task === "policy" ? "Actions" : "Labels", listed(model.labels, 30)],
  ];
  return [
    heading(modelName(model), {
      trail: link("models", "Models"),
      about: dotted(TASKS[model.task].label, moment(model.created_at)),
      actions: [
        link(at`jobs/${model.job_id}`, "Read its report", ".button"),
        deleterOf("models", model, () => page.go("models", { replace: true })),
      ],
    }),
    (model.generates ? sampler : predictor)(model, page),
    card(
      "Take it away",
      facts([["Id in the API", h("code", {}, model.id)], ...(labels ?? [])]),
      model.holds_training_rows && h("p.notice.warning", {}, HOLDS_ROWS),
      h("div.actions", {}, modelDownloaders(model, state)),
      state.element,
    ),
    card(
      model.generates ? "Columns that it generates" : "Columns that it needs",
      columnTable(model.generates ? model.targets : model.columns),
    ),
  ];
}
