// Predicts the page's rows: in one request, or through a job where they are too many for that.

import { Problem, at, cells, create, send } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { stem, tableSaver } from "./downloads.js";
import { explainer, isExplainable } from "./explaining.js";
import { numberField, textField } from "./fields.js";
import { clipped, counted } from "./format.js";
import { latest, watchInputs } from "./latest.js";
import { about } from "./new-rows.js";
import { firstPredictions } from "./predictions.js";
import { THRESHOLD, hasPositive } from "./questions-supervised.js";
import { upload } from "./reading.js";
import { button, card, form, outcome } from "./widgets.js";

const MOST_OFFERED = 8;
const isId = (name) => name.toLowerCase() === "id";
const isLikeId = (name) => /(^|[^a-z])id$/i.test(name);

async function startJob(model, rows, asked) {
  const stored = rows.body.json?.dataset_id;
  const path = at`models/${model.id}/datasets`;
  const id =
    stored ?? (await upload(rows.body.file, { ...rows.reading, keep: asked.keep }, path)).id;
  const name = clipped(`Predictions · ${rows.name}`);
  try {
    return await create("jobs", {
      json: { task: "prediction", dataset_id: id, model_id: model.id, ...asked, name },
    });
  } catch (error) {
    if (!stored) await send(at`datasets/${id}`, { method: "DELETE" }).catch(() => {});
    throw error;
  }
}

function jobOffer(model, rows, asked, go) {
  const state = outcome();
  const start = () =>
    state.run("Storing the rows…", async () => {
      const job = await startJob(model, rows, asked()).catch((error) => {
        if (error.status !== 403) throw error;
        throw new Problem("A read-only key cannot start a job. Use a full key, or split the file.");
      });
      go(at`jobs/${job.id}`);
    });
  return [
    h(
      "p",
      {},
      `${rows.refusal}. A job gives the same answers for any number. `,
      !rows.isTraining && "It stores the columns that it reads as a data set.",
    ),
    h("div.actions", {}, button("Predict them in a job", start, ".primary")),
    state.element,
  ];
}

/** Return the field for a column to copy. `offer(names)` lists a file's, and takes its `id`. */
function keepField() {
  const field = textField({
    name: "keep",
    label: "Column to copy beside the answers",
    hint: "Optional, such as an id. Rows keep their order either way.",
  });
  const [input, chips] = [field.element.querySelector("input"), h("div.chips")];
  let isTyped = false;
  input.addEventListener("input", () => (isTyped = true));
  function set(name) {
    field.set(name);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }
  function offer(names) {
    if (!isTyped) set(names.find(isId));
    const likeliest = [...new Set([...names.filter(isLikeId), ...names])].slice(0, MOST_OFFERED);
    const chip = (name) => button(["Copy ", typed(name)], () => set(name), ".offer");
    fill(chips, likeliest.map(chip));
  }
  field.element.append(chips);
  return { ...field, offer };
}

export function predictor(model, source, { go }) {
  const keep = keepField();
  const threshold =
    hasPositive(model) && numberField({ ...THRESHOLD, label: `Threshold for “${model.positive}”` });
  const kept = () => [keep.value() ?? []].flat();
  const asked = () => ({ keep: kept(), ...(threshold && { threshold: threshold.value() }) });
  const [path, shown] = [at`models/${model.id}/predict`, h("div.stack")];
  let follower = null;

  /** The buttons stay put while the preview is fetched, and ask for whatever is typed by then. */
  function answers(rows, signal) {
    const first = latest(signal);
    const why = isExplainable(model) ? explainer(model, rows, kept, signal) : null;
    const saver = tableSaver(
      `${stem(rows.name)}-predictions`,
      path,
      () => ({ ...rows.body, query: { ...rows.reading, ...asked() } }),
      { signal, kind: ".primary" },
    );
    function settled() {
      const now = asked();
      const isPlain = !now.keep.length && now.threshold === undefined;
      first.run("Predicting…", async (call) => {
        const answer = isPlain ? rows.answer : await cells(path, about(rows, now, call));
        return firstPredictions(model, answer, now, why?.explainRow);
      });
    }
    function edited() {
      first.show(h("p.hint", {}, "Press Enter to see the first predictions."));
      saver.outdate();
      why?.outdate();
    }
    follower = { edited, settled };
    settled();
    const title = h("h3", {}, `Predictions for ${counted(rows.answer.lengths.predictions, "row")}`);
    return [h("div.stack.topic", {}, title, saver.element, first.element), why?.element];
  }

  const options = form(() => {}, h("div.grid", {}, keep.element, threshold?.element));
  watchInputs(options, asked, {
    edited: () => follower?.edited(),
    settled: () => follower?.settled(),
  });
  source.watch((rows, signal) => {
    follower = null;
    keep.offer(rows?.answer?.other_columns ?? []);
    fill(shown, rows && (rows.refusal ? jobOffer(model, rows, asked, go) : answers(rows, signal)));
  });
  return card(
    model.task === "policy" ? "Decide for new rows" : "Predict new rows",
    source.shortcut,
    options,
    shown,
  );
}
