// Labelled form controls. Each is {element, value()}, and an empty one has the value undefined.

import { Problem } from "./api.js";
import { h, newId } from "./dom.js";
import { button } from "./widgets.js";

/** The API's name is shown too, for those who go on to send the same from a program. */
export const caption = ({ label, name, required }) => [
  label,
  name && !required && name !== label.toLowerCase() && h("code", { "aria-hidden": "true" }, name),
];

export function labelled(about, control, shown = control) {
  const hint = about.hint && h("p.hint", { id: newId() }, about.hint);
  control.id = newId();
  if (about.name) control.name = about.name;
  if (hint) control.setAttribute("aria-describedby", hint.id);
  return h("div.field", {}, h("label", { for: control.id }, caption(about)), hint, shown);
}

export function textField(about, initial) {
  const { placeholder, required, list, maxlength, type = "text" } = about;
  const input = h("input", { type, placeholder, required, list, maxlength, autocomplete: "off" });
  input.value = initial ?? "";
  const set = (text) => (input.value = text ?? "");
  return { element: labelled(about, input), value: () => input.value || undefined, set };
}

export function numberField(about, initial) {
  const { placeholder, required, min, max, step = "any" } = about;
  const input = h("input", { type: "number", placeholder, required, min, max, step });
  input.value = initial ?? "";
  const value = () => (input.value === "" ? undefined : input.valueAsNumber);
  return { element: labelled(about, input), value };
}

/** Several numbers, with commas or spaces between them. */
export function numbersField(about, initial) {
  const field = textField(about, initial?.join(", "));
  function value() {
    const parts = field.value()?.match(/[^\s,;]+/g);
    return parts?.map(Number);
  }
  function check() {
    if (value()?.every(Number.isFinite) ?? true) return;
    throw new Problem(`“${about.label}” takes numbers, with commas between them.`);
  }
  return { element: field.element, value, check };
}

/** `options` are [value, text], and the first is the default. */
export function choiceField(about, initial) {
  const select = h(
    "select",
    { required: about.required },
    about.options.map(([value, text]) => h("option", { selected: value === initial }, text)),
  );
  if (about.options[0][0] === undefined) select.options[0].value = "";
  function set(text) {
    const index = about.options.findIndex(([value]) => String(value) === text);
    select.selectedIndex = Math.max(index, 0);
  }
  const value = () => about.options[select.selectedIndex][0];
  return { element: labelled(about, select), value, set };
}

/** A number for each of some actions, as {action: number}. `list` suggests the actions. */
export function pairsField(about, initial) {
  const pairs = new Set();
  const rows = h("div");
  function add(action, amount) {
    const key = textField({ label: "Action", list: about.list, required: true }, action);
    const size = numberField({ ...about.amount, required: true }, amount);
    const pair = () => [key.value() ?? "", size.value()];
    const remove = () => {
      pairs.delete(pair);
      line.remove();
      more.focus();
      more.dispatchEvent(new Event("change", { bubbles: true }));
    };
    const line = h("div.pair", {}, key.element, size.element, button("Remove", remove, ".link"));
    pairs.add(pair);
    rows.append(line);
    return line.querySelector("input");
  }
  const more = button("Add an action", () => add().focus());
  for (const [action, amount] of Object.entries(initial ?? {})) add(action, amount);
  const entries = () => [...pairs].map((pair) => pair());
  return {
    element: h(
      "fieldset.field",
      {},
      h("legend", {}, caption(about)),
      h("p.hint", {}, about.hint),
      rows,
      more,
    ),
    value: () => (pairs.size ? Object.fromEntries(entries()) : undefined),
    check() {
      if (new Set(entries().map(([action]) => action)).size === pairs.size) return;
      throw new Problem(`“${about.label}” names an action twice. Remove one.`);
    },
  };
}

/** Return a `details` of fields, which opens when the browser finds one of them invalid. */
export function folded(summary, ...children) {
  const details = h("details", {}, h("summary", {}, summary), children);
  details.addEventListener("invalid", () => (details.open = true), true);
  return details;
}

/** Return the first control in `root` that an error's words name. */
export function namedIn(detail, root) {
  const names = [...detail.matchAll(/`(\w+)[`=]|[Ff]ield "([\w.]+)"/g)].map((m) => m[1] ?? m[2]);
  return names.map((name) => root.querySelector(`[name="${name}"]`)).find(Boolean);
}
