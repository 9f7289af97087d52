// The pieces that pages are made of.

import { Problem, isAbort, send } from "./api.js";
import { announce, fill, h, newId, typed } from "./dom.js";
import { cell, count } from "./format.js";
import { prose } from "./prose.js";

const PREVIEW_COLUMNS = 12;
const MORE_COLUMNS = 100;

/** Return a name. One that the service made up has its settings, in brackets, set more lightly. */
export function titled(title) {
  const [, aim, settings] = title.match(/^(#\d+ .*?) (\(.*\))$/s) ?? [];
  return aim ? h("bdi", {}, aim, " ", h("span.aside", {}, settings)) : typed(title);
}

/** Return a figure, with the interval that follows it set more lightly. */
export function figure(text) {
  const [, value, range] = text.match(/^(.*?) (\(.*)$/) ?? [];
  return value ? [value, " ", h("span.aside", {}, range)] : text;
}

export function heading(title, { trail, about, actions } = {}) {
  return h(
    "div.heading",
    {},
    h(
      "div",
      {},
      trail && h("p.trail", {}, trail),
      h("h1", {}, titled(title)),
      about && h("p.about", {}, about),
    ),
    actions && h("div.actions", {}, actions),
  );
}

/** Name the tab after the page, or first give the page another heading. */
export function retitle(title) {
  const shown = document.querySelector("h1");
  if (title) fill(shown, titled(title));
  document.title = `${shown.textContent} · Lowfold`;
}

export const card = (title, ...children) =>
  h("section.card", {}, title && h("h2", {}, title), children);

export const link = (path, text, kind = "") => h(`a${kind}`, { href: `#/${path}` }, text);

export const dotted = (...parts) =>
  parts.filter(Boolean).flatMap((part, i) => (i ? [" · ", part] : [part]));

export const badge = (status, text = status) => h(`span.badge.${status}`, {}, text);

/** With a `task`, here and in `warnings`, fields are named as on that task's form. */
export const failure = (detail, task) =>
  h("p.notice.failure", { role: "alert" }, prose(detail, task));

export function warnings(notices, task, footnote) {
  if (!notices.length) return null;
  return h(
    "div.notice.warning",
    {},
    h("strong", {}, "Worth knowing"),
    h(
      "ul",
      {},
      notices.map((notice) => h("li", {}, prose(notice.message, task))),
    ),
    footnote && h("p.hint", {}, footnote),
  );
}

/** Return an error's words, or null for a call that was given up on leaving the page. */
export function explain(error) {
  if (isAbort(error)) return null;
  if (error instanceof Problem) return failure(error.message);
  reportError(error);
  return failure("The page met a fault. Reload it, and see the browser's console for the cause.");
}

/** Return a place that says what is being waited for, and then what went wrong, if anything. */
export function outcome() {
  const element = h("div.outcome");
  let busy = false;
  async function run(doing, work) {
    if (busy) return; // Disabling the button instead would take the keyboard's place away.
    busy = true;
    fill(element, h("p.busy", {}, doing));
    announce(doing);
    try {
      fill(element, await work());
    } catch (error) {
      fill(element, explain(error)).scrollIntoView({ block: "nearest" });
    } finally {
      busy = false;
    }
  }
  return { element, run, isBusy: () => busy };
}

export const button = (text, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, text);

export function form(onsubmit, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return h("form", { onsubmit: submit }, children);
}

/** Return a table that scrolls sideways by itself, so that the page never has to. */
export function table(label, heads, rows, kind = "") {
  return h(
    "div.scroller",
    { role: "region", "aria-label": label, tabindex: 0 },
    h(
      `table${kind}`,
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          heads.map((head) => h("th", { scope: "col" }, head)),
        ),
      ),
      h("tbody", {}, rows),
    ),
  );
}

export const row = (cells) =>
  h(
    "tr",
    {},
    cells.map((content) => h("td", {}, content)),
  );

/** Return the first columns of some rows, each a list of values. `lead(i)` heads row i. */
export function preview(label, names, rows, lead) {
  const [shown, foot] = [h("div"), h("p.hint")];
  function draw(most) {
    const first = (values) => values.slice(0, most);
    const lines = rows.map((values) => row(first(values).map((value) => typed(cell(value)))));
    if (lead) lines.forEach((line, i) => line.prepend(h("th", { scope: "row" }, lead(i))));
    const heads = [...(lead ? ["Row"] : []), ...first(names).map(typed)];
    const more = () => {
      draw(most + MORE_COLUMNS);
      shown.firstChild.focus();
      shown
        .querySelectorAll("thead th")
        [heads.length].scrollIntoView({ block: "nearest", inline: "start" });
    };
    fill(shown, table(label, heads, lines, ".cells"));
    fill(
      foot,
      names.length > most && [
        `The first ${count(most)} of ${count(names.length)} columns. `,
        button("Show more columns", more, ".link.inline"),
      ],
    );
  }
  draw(PREVIEW_COLUMNS);
  return [shown, foot];
}

export const verdict = (lead, isAlarm, reasons) =>
  h(isAlarm ? "div.verdict.alarm" : "div.verdict", {}, h("strong", {}, lead), reasons);

export const facts = (pairs, kind = ".facts") =>
  h(
    `dl${kind}`,
    {},
    pairs.map(([term, text]) => h("div", {}, h("dt", {}, term), h("dd", {}, text))),
  );

/** Open a dialog whose button `yes` runs `work`, closes it and calls `done`, unless that fails. */
export function askFirst({
  question,
  effect,
  fields,
  no,
  yes,
  kind = ".danger",
  doing,
  work,
  done,
}) {
  const [title, state] = [newId(), outcome()];
  const agree = () =>
    state.run(doing, async () => {
      await work();
      dialog.close();
      done?.();
    });
  const dialog = h(
    "dialog",
    { "aria-labelledby": title, onclose: () => dialog.remove() },
    form(
      agree,
      h("h2", { id: title }, question),
      fields,
      effect && h("p", {}, effect),
      state.element,
      h(
        "div.actions",
        {},
        button(no, () => dialog.close()),
        h(`button${kind}`, { type: "submit" }, yes),
      ),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

/** Return a button that deletes `path` once a dialog has been answered, and then calls `done`. */
export function deleter({ path, name, about, effect, done, kind = "" }) {
  const ask = () =>
    askFirst({
      question: ["Delete “", typed(name), "”?"],
      fields: h("p.hint", {}, about),
      effect: `${effect} This cannot be undone.`,
      no: "Keep it",
      yes: "Delete",
      doing: "Deleting…",
      // It may be gone already: by another tab, or by a call whose answer was lost.
      work: () =>
        send(path, { method: "DELETE" }).catch(
          (error) => error.status === 404 || Promise.reject(error),
        ),
      done() {
        announce("Deleted.");
        done();
      },
    });
  const element = button("Delete", ask, kind);
  element.setAttribute("aria-label", `Delete ${name}`);
  return element;
}
