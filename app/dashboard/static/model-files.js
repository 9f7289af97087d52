// A model's files, to take away.

import { at } from "./api.js";
import { h } from "./dom.js";
import { PREPARING, downloader, save, stem } from "./downloads.js";
import { modelName } from "./tasks.js";
import { askFirst, button, card, facts, outcome } from "./widgets.js";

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

export function takeAway(model) {
  const state = outcome();
  return card(
    "Take it away",
    facts([["Id in the API", h("code", {}, model.id)]]),
    model.holds_training_rows && h("p.notice.warning", {}, HOLDS_ROWS),
    h("div.actions", {}, modelDownloaders(model, state)),
    state.element,
  );
}
