// Takes a file, by drop or by choice, with the options that settle how it is read.

import { json } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { choiceField, folded, namedIn, textField } from "./fields.js";
import { clipped } from "./format.js";
import { form, outcome } from "./widgets.js";

const choice = (name, label, ...options) =>
  choiceField({ name, label, options: [[undefined, "Work it out"], ...options] });
const text = (name, label, placeholder) => textField({ name, label, placeholder });
const FORMATS = ["csv", "tsv", "parquet", "xlsx", "json", "jsonl", "npy"];

const newOptions = () => ({
  header: choice("header", "The first row holds", [true, "Column names"], [false, "Data"]),
  decimal: choice("decimal", "Decimal mark", [".", "A point: 1,234.5"], [",", "A comma: 1.234,5"]),
  dayfirst: choice("dayfirst", "01/02/2024 means", [true, "1 February"], [false, "2 January"]),
  delimiter: choice(
    "delimiter",
    "Between cells",
    ["comma", "A comma"],
    ["semicolon", "A semicolon"],
    ["tab", "A tab"],
    ["space", "A space"],
    ["|", "A bar"],
  ),
  sheet: text("sheet", "Sheet", "Its name or position"),
  skip_rows: text("skip_rows", "Lines before the header", "Such as 3"),
  missing: text("missing", "Words for an empty cell", "Such as -999; tbd"),
  types: text("types", "Column types", "Such as zip:category"),
  encoding: text("encoding", "Text encoding", "Such as shift_jis"),
  format: choice("format", "Format", ...FORMATS.map((format) => [format, format])),
});

export const upload = (file, query) =>
  json("datasets", { file, query: { ...query, name: clipped(file.name) } });

/** Return a form that calls `use(file, query)` as soon as it has a file, and shows what it gives. */
export function fileForm({ prompt, doing, use, signal }, ...extras) {
  let file = null;
  const [options, state] = [newOptions(), outcome()];
  const [asked, again] = [h("div.narrow"), h("div.actions")];
  const details = folded(
    "Reading options",
    h(
      "div.grid.thirds",
      {},
      Object.values(options).map((field) => field.element),
    ),
  );

  function query() {
    const given = Object.entries(options).map(([name, field]) => [name, field.value()]);
    const missing = options.missing
      .value()
      ?.split(";")
      .map((word) => word.trim());
    return { ...Object.fromEntries(given), missing };
  }

  const run = () =>
    state.run(doing, async () => {
      try {
        return await use(file, query());
      } catch (error) {
        // The option that settles the error moves to just beneath it.
        const control = namedIn(error.message, details) ?? namedIn(error.message, asked);
        if (control) asked.append(control.closest(".field"));
        if (control?.options) control.options[0].text = "Choose…";
        control?.focus();
        throw error;
      } finally {
        retry.replaceChildren("Read ", typed(file.name), " again");
        if (!retry.isConnected) fill(again, retry);
      }
    });

  function take(files) {
    if (!files.length || state.isBusy()) return;
    file = files[0];
    input.value = ""; // Or choosing the same file, after mending it, would raise no event.
    run();
  }

  const retry = h("button", { type: "submit" });
  const input = h("input.unseen", { type: "file", onchange: () => take([...input.files]) });
  const zone = h(
    "label.drop",
    {},
    input,
    h("strong", {}, prompt),
    h("span.button.primary", {}, "Choose a file"),
    h("span.hint", {}, "CSV, TSV, Excel, Parquet, JSON or NumPy, with one row for each case"),
  );

  // The whole window takes a drop, because a near miss would make the browser open the file.
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(
      name,
      (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        zone.classList.toggle("over", name === "dragover");
        if (name === "drop") take([...event.dataTransfer.files]);
      },
      { signal },
    );
  }
  return form(() => file && run(), extras, zone, state.element, asked, details, again);
}
