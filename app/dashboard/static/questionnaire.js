// The fields of the job form for one task.

import { at, cells } from "./api.js";
import { choicesOf } from "./columns.js";
import { fill, h, newId } from "./dom.js";
import { choiceField, folded, numberField, pairsField, textField } from "./fields.js";
import { moment } from "./format.js";
import { pickerField } from "./picker.js";
import { QUESTIONS } from "./questions.js";
import { modelName } from "./tasks.js";

const SAMPLED_CELLS = 30_000;
const MOST_SUGGESTED_ACTIONS = 100;

/** Return a `datalist` of the values that a column has in the first rows. */
function actionList(dataset, signal) {
  const element = h("datalist", { id: newId() });
  const limit = Math.min(Math.ceil(SAMPLED_CELLS / dataset.n_columns), 2000);
  let page;
  async function suggest(name) {
    page ??= cells(at`datasets/${dataset.id}/rows`, { query: { limit }, signal }).catch(() => ({
      items: [],
    })); // They are only suggestions.
    const values = new Set((await page).items.map((row) => String(row[name] ?? "")));
    const first = [...values].filter(Boolean).sort().slice(0, MOST_SUGGESTED_ACTIONS);
    fill(
      element,
      first.map((value) => h("option", { value })),
    );
  }
  return { element, suggest };
}

/** Return {element, answers(), roles(), check()}, with fields that start from `initial`. */
export function questionnaire(task, { dataset, models, signal }, initial) {
  const byName = new Map(dataset.columns.map((column) => [column.name, column]));
  const actions = actionList(dataset, signal);

  function picker(about, start) {
    const suited = dataset.columns.filter(about.suits ?? (() => true));
    const all = choicesOf(suited, { blocks: Boolean(about.many) });
    const offered = new Set(all.map((choice) => choice.name));
    const kept = [start ?? []].flat().filter((name) => offered.has(name));
    function choices() {
      const taken = roles(about.key);
      return all.filter((choice) => !taken.has(choice.name));
    }
    return pickerField({ ...about, choices }, about.many ? kept : kept[0]);
  }

  function modelChoice(about, start) {
    const suited = models.filter(about.suits);
    const title = (model) => `${modelName(model)} (${moment(model.created_at)})`;
    const options = suited.map((model) => [model.id, title(model)]);
    const hint =
      about.required && !suited.length ? "You have no model yet. Fit one first." : about.hint;
    const name = about.always ? null : about.name;
    return choiceField(
      { ...about, name, hint, options: [[undefined, about.none], ...options] },
      start,
    );
  }

  const makers = {
    column: picker,
    model: modelChoice,
    choice: choiceField,
    number: numberField,
    text: textField,
    pairs: pairsField,
  };
  const [main, more] = QUESTIONS[task].map((questions) =>
    questions.map((question) => {
      const list = (question.listsActions || question.kind === "pairs") && actions.element.id;
      const about = {
        ...question,
        key: question.name,
        name: question.shownAs ?? question.name,
        list,
      };
      const field = makers[question.kind](about, initial[question.name]);
      // A disabled fieldset keeps what it hides out of the browser's own checks.
      return { ...field, question, box: h("fieldset", {}, field.element) };
    }),
  );
  const fields = [...main, ...more];
  const asked = () => fields.filter((field) => !field.box.hidden);
  const answers = () =>
    Object.fromEntries(asked().map((field) => [field.question.name, field.value()]));

  function roles(except) {
    const holders = asked().filter(({ question }) => question.isRole && question.name !== except);
    return new Set(holders.flatMap((field) => field.value() ?? []));
  }

  function update() {
    for (const { question, box } of fields) {
      const applies = question.when?.(answers(), (name) => byName.get(name)) ?? true;
      box.hidden = box.disabled = !applies;
    }
    if (details.open && answers().action) actions.suggest(answers().action);
  }

  const details = folded(
    "More options",
    h(
      "div.grid",
      {},
      more.map((field) => field.box),
    ),
  );
  details.addEventListener("toggle", update);
  // Choices of columns change the meaning of a job too much to be left out of sight.
  details.open = more.some(
    ({ question, value }) => ["column", "pairs"].includes(question.kind) && value(),
  );
  update();
  return {
    element: h(
      "div",
      { onchange: update },
      h(
        "div.narrow",
        {},
        main.map((field) => field.box),
      ),
      details,
      actions.element,
    ),
    answers,
    roles,
    check: () => asked().forEach((field) => field.check?.()),
  };
}
