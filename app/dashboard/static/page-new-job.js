// The job form: a task in plain words, and then what that task needs to know.

import { allOf, at, create, json, jsonIfThere } from "./api.js";
import { fill, h, newId, typed } from "./dom.js";
import { suggestedSpec } from "./examples.js";
import { namedIn } from "./fields.js";
import { counted } from "./format.js";
import { questionnaire } from "./questionnaire.js";
import { answersOf, carriedTo, specOf } from "./spec.js";
import { TASKS, datasetName } from "./tasks.js";
import { card, dotted, form, heading, link, outcome } from "./widgets.js";

function taskChoice(task, chosen, onchange) {
  const [label, about] = [newId(), newId()];
  return h(
    "label.task",
    {},
    h("input", {
      type: "radio",
      name: "chosen-task",
      checked: task === chosen,
      onchange: () => onchange(task),
      "aria-labelledby": label,
      "aria-describedby": about,
    }),
    h("strong", { id: label }, TASKS[task].label),
    h("span.hint", { id: about }, TASKS[task].about),
  );
}

export async function newJobPage({ id, query, signal, go }) {
  const [dataset, models, earlier] = await Promise.all([
    json(at`datasets/${id}`, { signal }),
    allOf("models", {}, signal),
    query.has("from") && jsonIfThere(at`jobs/${query.get("from")}`, { signal }),
  ]);
  const applied = query.has("model") && { task: "prediction", model_id: query.get("model") };
  // The draft lives in this history entry, so that Back and a reload both find it.
  let draft = history.state?.draft ?? answersOf(earlier?.spec || applied || suggestedSpec(dataset));
  let fields = null;
  const [details, state] = [h("div"), outcome()];

  function remember() {
    draft = { ...draft, ...fields.answers() };
    history.replaceState({ draft }, "");
  }

  function choose(task) {
    if (task !== draft.task) draft = carriedTo(task, draft, dataset);
    fields = questionnaire(task, { dataset, models, signal }, draft);
    fill(state.element);
    fill(
      details,
      card(
        TASKS[task].label,
        fields.element,
        state.element,
        h("div.actions", {}, h("button.primary", { type: "submit" }, "Start the job")),
      ),
    );
  }

  const submit = () =>
    state.run("Starting…", async () => {
      remember();
      fields.check();
      try {
        const job = await create("jobs", {
          json: specOf(draft.task, fields.answers(), fields.roles(), dataset),
        });
        go(at`jobs/${job.id}`);
      } catch (error) {
        namedIn(error.message, details)?.closest("details")?.setAttribute("open", "");
        throw error;
      }
    });

  const modelId = (earlier?.spec || applied)?.model_id;
  const lost =
    (earlier === null && "The job to run again has been deleted, so its settings are gone.") ||
    (modelId &&
      !models.some((model) => model.id === modelId) &&
      "The model has been deleted. Choose another.");

  if (draft.task) choose(draft.task);
  const whole = form(
    () => fields && submit(),
    h(
      "fieldset.card",
      {},
      h("legend", {}, h("h2", {}, "What do you want to do?")),
      h(
        "div.tasks",
        {},
        Object.keys(TASKS).map((task) => taskChoice(task, draft.task, choose)),
      ),
    ),
    details,
  );
  whole.addEventListener("change", remember);
  // On a phone the fields are a screen below. The arrow keys click too, but with no `detail`.
  whole.addEventListener("click", (event) => {
    if (!event.detail || !event.target.closest(".task")) return;
    requestAnimationFrame(() => details.scrollIntoView({ block: "nearest" }));
  });
  return [
    heading("New job", {
      trail: link(at`datasets/${id}`, typed(datasetName(dataset))),
      about: dotted(counted(dataset.n_rows, "row"), counted(dataset.n_columns, "column")),
    }),
    lost && h("p.notice.warning", {}, lost),
    whole,
  ];
}
