// A job's settings, in the words of the form that asked for them.

import { fill, focusOn, h, typed } from "./dom.js";
import { caption } from "./fields.js";
import { count, counted } from "./format.js";
import { optionText, questionFor } from "./prose.js";
import { QUESTIONS } from "./questions.js";
import { answersOf } from "./spec.js";
import { button } from "./widgets.js";

const FIRST_NAMES = 12;
const NOT_SETTINGS = ["task", "dataset_id", "name"];

const isGiven = (value) =>
  value !== null && value !== undefined && (typeof value !== "object" || Object.keys(value).length);

const unordered = (value) => (Array.isArray(value) ? [...value].sort() : value);

/** Return the first of some names, and a button that shows them all. */
function names(all) {
  const text = (shown) => typed(shown.join(", "));
  if (all.length <= FIRST_NAMES) return text(all);
  const showAll = () => focusOn(fill(element, text(all)), { preventScroll: true });
  const more = button(`and ${count(all.length - FIRST_NAMES)} more`, showAll, ".link.inline");
  const element = h("div.names", {}, text(all.slice(0, FIRST_NAMES)), " ", more);
  return element;
}

function written(value, question) {
  if (!isGiven(value)) return null;
  if (Array.isArray(value)) return names(value);
  if (typeof value === "object") return names(Object.entries(value).map((pair) => pair.join(": ")));
  return typed(optionText(question, value) ?? value);
}

/** Long lists look alike, so each is told by what it has beyond the others. */
function sideBySide(values, question) {
  const lists = values.filter(Array.isArray);
  const sets = lists.map((list) => new Set(list));
  const isShared = (name) => sets.every((set) => set.has(name));
  const nShared = lists.length > 1 ? lists[0].filter(isShared).length : 0;
  return values.map((value) => {
    if (nShared <= FIRST_NAMES || !Array.isArray(value)) return written(value, question);
    const [own, shared] = [value.filter((name) => !isShared(name)), counted(nShared, "column")];
    return own.length ? [`The ${shared} in common, and `, names(own)] : `The ${shared} in common`;
  });
}

/** Return [{term, texts, differs}] for each setting that any of these jobs of one task has. */
export function settingsOf(jobs) {
  const answers = jobs.map((job) => answersOf(job.spec));
  const inFormOrder = QUESTIONS[jobs[0].task].flat().map(({ name }) => name);
  return [...new Set([...inFormOrder, ...answers.flatMap(Object.keys)])].flatMap((name) => {
    const values = answers.map((given) => (isGiven(given[name]) ? given[name] : null));
    if (NOT_SETTINGS.includes(name) || !values.some(isGiven)) return [];
    const question = questionFor(name, jobs[0].task);
    return {
      term: caption({ label: question?.label ?? name, name: question?.shownAs ?? name }),
      texts: sideBySide(values, question),
      differs: new Set(values.map((value) => JSON.stringify(unordered(value)))).size > 1,
    };
  });
}
