// Draws new rows from a distribution model, with conditions on any of their columns.

import { at, cells, send } from "./api.js";
import { choicesOf } from "./columns.js";
import { announce, fill, h } from "./dom.js";
import { stem, tableSaver } from "./downloads.js";
import { choiceField, folded, numberField, textField } from "./fields.js";
import { counted } from "./format.js";
import { latest, watchInputs } from "./latest.js";
import { pickerField } from "./picker.js";
import { modelName } from "./tasks.js";
import { card, form, preview } from "./widgets.js";

const FIRST_ROWS = 8;

function condition({ name, type }) {
  if (type === "category") return textField({ label: `${name} is`, required: true });
  if (type === "boolean") {
    return choiceField({
      label: `${name} is`,
      options: [
        [true, "true"],
        [false, "false"],
      ],
    });
  }
  const make = type === "datetime" ? textField : numberField;
  const [min, max] = ["least", "most"].map((end) =>
    make({ label: `${name} is at ${end}`, type: "date" }),
  );
  const value = () =>
    (min.value() ?? max.value()) === undefined ? undefined : { min: min.value(), max: max.value() };
  return { element: h("div.pair", {}, min.element, max.element), value };
}

function conditions(columns) {
  let fields = new Map();
  const [choices, shown] = [choicesOf(columns), h("div.narrow")];
  const picker = pickerField({
    name: "where",
    label: "Columns with a condition",
    many: true,
    choices: () => choices,
  });
  picker.element.addEventListener("change", () => {
    const fieldOf = (name) =>
      fields.get(name) ?? condition(columns.find((column) => column.name === name));
    fields = new Map((picker.value() ?? []).map((name) => [name, fieldOf(name)]));
    fill(
      shown,
      [...fields.values()].map((field) => field.element),
    );
  });
  return {
    element: folded("Only rows where…", h("div.narrow", {}, picker.element, shown)),
    value: () => Object.fromEntries([...fields].map(([name, field]) => [name, field.value()])),
  };
}

export function sampler(model, { signal }) {
  const size = numberField(
    { name: "n_rows", label: "How many rows", required: true, min: 1, step: 1 },
    1000,
  );
  const seed = numberField({ name: "seed", label: "Seed", placeholder: "Random", min: 0, step: 1 });
  const [where, result] = [conditions(model.targets), latest(signal)];
  const path = at`models/${model.id}/sample`;
  const given = () => ({ n_rows: size.value(), seed: seed.value(), where: where.value() });

  // With one seed, the rows that are shown are the first of those that are downloaded.
  async function generate(call) {
    const asked = { ...given(), seed: seed.value() ?? Math.floor(Math.random() * 2 ** 31) };
    const options = { accept: "application/json", signal: call };
    // What cannot be met is refused before the first row, so the rest need not be waited for.
    if (asked.n_rows > FIRST_ROWS)
      await (await send(path, { ...options, json: asked })).body.cancel();
    const few = { ...asked, n_rows: Math.min(asked.n_rows, FIRST_ROWS) };
    const { rows } = await cells(path, { ...options, json: few });
    const names = model.targets.map((column) => column.name);
    const saver = tableSaver(stem(modelName(model)), path, () => ({ json: asked }), {
      signal: call,
      kind: ".primary",
    });
    announce("The rows are ready to download.");
    return [
      h("h3", {}, counted(asked.n_rows, "new row")),
      saver.element,
      preview(
        "First generated rows",
        names,
        rows.map((row) => names.map((name) => row[name])),
      ),
      h("p.hint", {}, `The seed ${asked.seed} gives these rows again.`),
    ];
  }

  const controls = form(
    () => result.run("Generating…", generate),
    h("div.narrow.pair", {}, size.element, seed.element),
    where.element,
    h("div.actions", {}, h("button.primary", { type: "submit" }, "Generate")),
  );
  const changed = h("p.hint", {}, "The request has changed. Generate again for its rows.");
  watchInputs(controls, given, {
    edited: () => result.element.hasChildNodes() && result.show(changed),
  });
  return card(
    "Generate rows",
    h("p", {}, "They resemble the real rows, and are no guarantee of privacy."),
    controls,
    result.element,
  );
}
