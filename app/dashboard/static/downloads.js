// Saves answers as files. A plain link could not carry the key.

import { blob } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { attempts } from "./latest.js";
import { button, outcome } from "./widgets.js";

const RELEASE_MS = 60_000; // Browsers read the blob some time after the click.
const HALF_A_STEM = 30;
const TABLE_FORMATS = [
  ["CSV", "csv", "text/csv"],
  ["Parquet", "parquet", "application/vnd.apache.parquet"],
];

/** Return a name for a file. A long one loses its middle, since titles often differ at the end. */
export function stem(name) {
  const letters = [
    ...name.replace(/\.(csv|tsv|txt|parquet|feather|arrows?|xlsx|jsonl?|npy|gz)\b/giu, ""),
  ];
  if (letters.length > 2 * HALF_A_STEM)
    letters.splice(HALF_A_STEM, letters.length - 2 * HALF_A_STEM, "-");
  const words = letters.join("").replace(/[^\p{L}\p{M}\p{N}_]+/gu, "-");
  return words.replace(/^-|-$/g, "") || "lowfold";
}

export const PREPARING = "Preparing the download…";

export async function save(filename, path, options) {
  const href = URL.createObjectURL(await blob(path, options));
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), RELEASE_MS);
  announce(`Saved ${filename}.`);
}

/**
 * Return a button that saves the answer to a call, and reports in a line of its own in
 * `state.element`. `asked()` gives the call's further options at the time of the click.
 */
export function downloader(text, filename, path, { state, kind, asked, ...options }) {
  const [line, own] = [h("div.saving"), outcome()];
  async function download() {
    if (own.isBusy()) return;
    const [request, stopper] = [{ ...options, ...asked?.() }, new AbortController()];
    const signal = AbortSignal.any([stopper.signal, request.signal].filter(Boolean));
    const stop = button("Stop", () => (stopper.abort(), element.focus()), ".link");
    state.element.append(fill(line, own.element, stop));
    await own.run(PREPARING, () => save(filename, path, { ...request, signal }));
    stop.remove();
    if (!own.element.hasChildNodes()) line.remove();
  }
  const element = button(text, download, kind);
  return element;
}

export const tableDownloaders = (name, path, { verb = "Download", ...options }) =>
  TABLE_FORMATS.map(([format, suffix, accept], i) =>
    downloader(`${verb} ${format}`, `${name}.${suffix}`, path, {
      ...options,
      accept,
      kind: i ? "" : options.kind,
    }),
  );

/**
 * Return {element, outdate()}: buttons that save what `request()` asks for when they are clicked.
 * `outdate` stops any download under way, whose file would answer inputs that have since changed.
 */
export function tableSaver(name, path, request, { signal, ...looks }) {
  const [state, stopped, rounds] = [outcome(), h("p.hint", { role: "status" }), attempts(signal)];
  let round = rounds.next();
  function asked() {
    fill(stopped);
    return { ...request(), signal: round };
  }
  function outdate() {
    if (state.element.querySelector(".busy"))
      fill(stopped, "The download was stopped, because what it asked for has changed.");
    round = rounds.next();
    fill(state.element);
  }
  const buttons = h("div.actions", {}, tableDownloaders(name, path, { state, asked, ...looks }));
  return { element: h("div.stack", {}, buttons, state.element, stopped), outdate };
}
