// The fields of the job form for one task.

import { Problem, at, cells } from "./api.js";
import { choicesOf } from "./columns.js";
import { fill, h, newId } from "./dom.js";
import { choiceField, folded, numberField, numbersField, pairsField, textField } from "./fields.js";
import { pickerField } from "./picker.js";
import { QUESTIONS } from "./questions.js";
import { modelName } from "./tasks.js";

const SAMPLED_CELLS = 30_000;
const MOST_SUGGESTIONS = 100;

/** Return a `datalist` of the values that a column has in the first rows. */
function valueList(dataset, signal) {
  const element = h("datalist", { id: newId() });
  const limit = Math.min(Math.ceil(SAMPLED_CELLS / dataset.n_columns), 2000);
  let page;
  async function suggest(name) {
    page ??= cells(at`datasets/${dataset.id}/rows`, { query: { limit }, signal }).catch(() => ({
      items: [],
    })); // They are only suggestions.
    const values = new Set((await page).items.map((row) => String(row[name] ?? "")));
    const first = [...values].filter(Boolean).sort().slice(0, MOST_SUGGESTIONS);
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
  const find = (name) => byName.get(name);
  const findModel = (id) => models.find((model) => model.id === id);
  const values = valueList(dataset, signal);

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
    const options = suited.map((model) => [model.id, modelName(model)]);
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
    numbers: numbersField,
    text: textField,
    pairs: pairsField,
  };
  const [main, more] = QUESTIONS[task].map((questions) =>
    questions.map((question) => {
      const list = question.suggests && values.element.id;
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
      const applies = question.when?.(answers(), find, findModel) ?? true;
      box.hidden = box.disabled = !applies;
    }
    const source = answers()[asked().find(({ question }) => question.suggests)?.question.suggests];
    if (details.open && source) values.suggest(source);
  }

  function check() {
    for (const { question, value, check } of asked()) {
      check?.();
      if (!question.needs || value() === undefined) continue;
      const partner = fields.find((field) => field.question.name === question.needs);
      if (partner.value() !== undefined) continue;
      throw new Problem(`Give “${partner.question.label}” too, or empty “${question.label}”.`);
    }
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
  // Columns and costs change the meaning of a job too much to be left out of sight.
  details.open = more.some(
    ({ question, value }) =>
      (["column", "pairs"].includes(question.kind) || question.needs) && value(),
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
      values.element,
    ),
    answers,
    roles,
    check,
  };
}
