// Asks for a key, and keeps it only once the service has accepted it.

import { Problem, send } from "./api.js";
import { h } from "./dom.js";
import { textField } from "./fields.js";
import { keepKey } from "./key.js";
import { card, form, heading, outcome } from "./widgets.js";

export async function signIn(text) {
  const key = text.trim().replace(/^(export )?LOWFOLD_API_KEY=/, ""); // The line that is printed.
  if (!/^[ -~]+$/.test(key)) throw new Problem("That is not a key. Check what was pasted.");
  await send("workers", { key });
  keepKey(key);
}

export function signInPage(notice, done) {
  const key = textField({ label: "API key", type: "password", required: true });
  const state = outcome();
  if (notice) state.element.append(notice);
  const submit = () => state.run("Checking the key…", () => signIn(key.value()).then(done));
  return h(
    "div.sign-in",
    {},
    heading("Sign in", { about: "Predictions and decisions from wide tables." }),
    card(
      null,
      form(
        submit,
        key.element,
        state.element,
        h("div.actions", {}, h("button.primary", { type: "submit" }, "Sign in")),
      ),
    ),
    h(
      "p.hint",
      {},
      "Lowfold prints a key when it first starts, and ",
      h("code", {}, "lowfold keys create"),
      " makes another. This tab forgets the key when it closes.",
    ),
  );
}
