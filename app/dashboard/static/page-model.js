// A model: use it here, or take it away.

import { at, json } from "./api.js";
import { columnTable } from "./columns.js";
import { h } from "./dom.js";
import { downloader, stem } from "./downloads.js";
import { listed, moment } from "./format.js";
import { deleterOf } from "./lists.js";
import { predictor } from "./predicting.js";
import { sampler } from "./sampling.js";
import { TASKS, modelName } from "./tasks.js";
import { card, dotted, facts, heading, link, outcome } from "./widgets.js";

export function modelDownloaders(model, state) {
  const name = stem(modelName(model));
  return [
    downloader("Model as ONNX", `${name}.onnx`, at`models/${model.id}/onnx`, { state }),
    downloader("Model as safetensors", `${name}.safetensors`, at`models/${model.id}/weights`, {
      state,
    }),
  ];
}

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
      h("div.actions", {}, modelDownloaders(model, state)),
      state.element,
    ),
    card(
      model.generates ? "Columns that it generates" : "Columns that it needs",
      columnTable(model.generates ? model.targets : model.columns),
    ),
  ];
}
