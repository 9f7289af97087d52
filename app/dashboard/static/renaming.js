// Gives a job or a model a name of the user's own.

import { at, json } from "./api.js";
import { announce } from "./dom.js";
import { textField } from "./fields.js";
import { MOST_LETTERS } from "./format.js";
import { askFirst, button } from "./widgets.js";

/** Return a button that renames an item of "jobs" or "models", and then calls `done(renamed)`. */
export function renamer(kind, item, done) {
  function ask() {
    const hint = "Left empty, it is named after what it does.";
    const field = textField({ label: "Name", hint, maxlength: MOST_LETTERS }, item.title);
    askFirst({
      question: `Rename this ${kind.slice(0, -1)}`,
      fields: field.element,
      no: "Cancel",
      yes: "Save",
      kind: ".primary",
      doing: "Saving…",
      async work() {
        const name = field.value()?.trim() || null;
        if (name === item.title) return;
        item = await json(at`${kind}/${item.id}`, { method: "PATCH", json: { name } });
      },
      done() {
        announce(`It is called ${item.title}.`);
        done(item);
      },
    });
    field.element.querySelector("input").select();
  }
  return button("Rename", ask);
}
