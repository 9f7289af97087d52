// Puts the service's sentences into the page's words. They name fields as the API does.

import { h } from "./dom.js";
import { READING } from "./questions-reading.js";
import { QUESTIONS } from "./questions.js";
import { TASKS } from "./tasks.js";

/** What the page calls the fields that no job's form asks for: mostly figures, tables and plots. */
const SHOWN_AS = new Map([
  ["copied_share", "Nearer training rows"],
  ["disclosure", "What the generated rows give away"],
  ["disclosure.inference", "What can be inferred through generated rows"],
  ["disclosure.membership_auc", "Membership test's AUC"],
  ["later_rows", "How it does on later rows"],
  ["logging_value", "The logged actions"],
  ["overlap.actions", "Did every row have a choice?"],
  ["constraints", "Limits on the network"],
  ["error_costs", "Costs of mistakes"],
  ["n_rows", "How many rows"],
  ["where", "Only rows where…"],
  ["keep", "Columns to copy"],
]);

const PARTS = new RegExp(
  [
    /`(?<ticked>[^`]+)`/,
    /(?:[Tt]he )?[Ff]ield "(?<field>[\w.]+)"/,
    /(?<=\btask )"(?<task>\w+)"/,
    /(?<=\bnetwork )"(?<network>\w+)"/,
    /(?<=\b(?:to|or) )(?<truth>true|false)\b/,
    // A user's own name, which may hold backticks and quotes, or else the value of a field.
    /(?<![^\s(])(?<column>[Cc]olumn )?"(?<quoted>.*?)"(?![^\s.,;:)?])/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gs",
);

const inQuotes = (label) => label && `“${label}”`;

/** Return the question that asks for a field of a task's spec. */
export function questionFor(name, task) {
  const asks = (question) => [question.name, question.name.split(".")[1]].includes(name);
  const own = QUESTIONS[task]?.flat() ?? [];
  return [...own, ...READING, ...Object.values(QUESTIONS).flat(2)].find(asks);
}

/** Return the words of the option that has this value, if the question offers one. */
export const optionText = (question, value) =>
  question?.options?.find(([offered]) => String(offered) === String(value))?.[1];

function labelOnPage(name) {
  // An inert page is the one that is being left.
  const controls = document.querySelectorAll(`main:not([inert]) [name="${CSS.escape(name)}"]`);
  return [...controls].find((control) => !control.matches(":disabled"))?.labels?.[0]?.firstChild
    .textContent;
}

/** Return a sentence as nodes. A name that the page has no words for is shown as code. */
export function prose(text, task) {
  let lastAsked; // The values that follow a field's name are likely to be its own.
  const option = (value) => inQuotes(optionText(lastAsked, value));

  function named(name) {
    const question = questionFor(name, task);
    const label = labelOnPage(name) ?? SHOWN_AS.get(name) ?? question?.label;
    if (label) lastAsked = question;
    return inQuotes(label);
  }

  function inTicks(code) {
    const [, name, value] = code.match(/^(\w+)(?:=|: )(.+)$/) ?? [];
    const label = name && named(name);
    if (label) return `${label} to ${option(value) ?? value}`;
    return named(code) ?? option(code) ?? inQuotes(TASKS[code]?.label) ?? h("code", {}, code);
  }

  function reworded({ ticked, field, task: other, network, truth, column, quoted }) {
    if (ticked) return inTicks(ticked);
    if (field) return named(field) ?? named(field.split(".")[0]);
    if (other) return inQuotes(TASKS[other]?.label);
    if (network) return inQuotes(optionText(questionFor("network", task), network));
    return column ? undefined : option(truth ?? quoted);
  }

  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(PARTS)) {
    nodes.push(text.slice(end, match.index), reworded(match.groups) ?? match[0]);
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)];
}
