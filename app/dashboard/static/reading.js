// Takes a file, by drop or by choice, with the options that settle how it is read.

import { create } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { choiceField, folded, textField } from "./fields.js";
import { clipped } from "./format.js";
import { READING, UNSET } from "./questions-reading.js";
import { form, outcome } from "./widgets.js";

/** An option that a message names, with the value that it gives, unless it leaves a choice. */
const ADVICE = /`(\w+)(?:=([^`]+))?`(?: option)?(?: to (?:`([^`]+)`|(\w+)\b)(?! or (?:false|`)))?/g;

const fieldOf = (about) => (about.options ? choiceField : textField)(about);
const newOptions = () => Object.fromEntries(READING.map((about) => [about.name, fieldOf(about)]));

export const upload = (file, query, path = "datasets", signal = undefined) =>
  create(path, { file, signal, query: { ...query, name: clipped(file.name) } });

/**
 * Return a form that calls `use(file, query, signal)` as soon as it has a file, and shows what it
 * gives. The signal aborts if another file is chosen meanwhile.
 */
export function fileForm({ prompt, doing, use, signal }, ...extras) {
  let [file, options, reading] = [null, null, null];
  const [asked, others, again] = [h("div.narrow"), h("div.grid.thirds"), h("div.actions")];
  const [details, state] = [folded("Reading options, for one file", others), outcome()];

  function clearOptions() {
    options = newOptions();
    fill(asked);
    fill(
      others,
      Object.values(options).map((field) => field.element),
    );
  }

  /** Move the options that an error names to just beneath it, with its likeliest remedy filled in. */
  function offer(message) {
    const named = [...message.matchAll(ADVICE)].filter(([, name]) => Object.hasOwn(options, name));
    if (!named.length) return;
    asked.append(...named.map(([, name]) => options[name].element));
    const [, name, joined, quoted, word] = named[0];
    const control = options[name].element.querySelector("input, select");
    // Other words after "to" are prose, as in "to the one to read".
    const value = joined ?? quoted ?? (control.options || /^\d+$/.test(word) ? word : undefined);
    if (value && !value.includes("COLUMN")) options[name].set(value);
    if (control.options?.[0].text === UNSET) control.options[0].text = "Choose…";
    control.focus();
  }

  function query() {
    const given = Object.entries(options).map(([name, field]) => [name, field.value()]);
    const missing = options.missing
      .value()
      ?.split(";")
      .map((word) => word.trim());
    return { ...Object.fromEntries(given), missing };
  }

  async function read() {
    const replaced = (reading = new AbortController()).signal;
    try {
      const answer = await use(file, query(), replaced);
      if (!replaced.aborted) return answer;
    } catch (error) {
      if (!replaced.aborted) {
        offer(error.message);
        throw error;
      }
    } finally {
      retry.replaceChildren("Read ", typed(file.name), " again");
      if (!retry.isConnected) fill(again, retry);
    }
    return read();
  }

  const run = () => state.run(doing, read);

  function take(files) {
    input.value = ""; // Or choosing the same file, after mending it, would raise no event.
    if (!files.length) return;
    reading?.abort();
    if (file) clearOptions(); // What settled the last file could silently misread this one.
    file = files[0];
    run();
  }

  clearOptions();
  const retry = h("button", { type: "submit" });
  const input = h("input.unseen", { type: "file", onchange: () => take([...input.files]) });
  const zone = h(
    "label.drop",
    {},
    input,
    h("strong", {}, prompt),
    h("span.button.primary", {}, "Choose a file"),
    h("span.hint", {}, "CSV, TSV, Excel, Parquet, Feather, JSON or NumPy"),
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
