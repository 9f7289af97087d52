// Saves answers as files. A plain link could not carry the key.

import { blob } from "./api.js";
import { announce, h } from "./dom.js";
import { button } from "./widgets.js";

const RELEASE_MS = 60_000; // Browsers read the blob some time after the click.
const TABLE_FORMATS = [
  ["CSV", "csv", "text/csv"],
  ["Parquet", "parquet", "application/vnd.apache.parquet"],
];

export const stem = (name) =>
  [...name.replace(/\.(csv|tsv|txt|parquet|xlsx|jsonl?|npy|gz)\b/giu, "")]
    .slice(0, 60)
    .join("")
    .replace(/[^\p{L}\p{M}\p{N}_]+/gu, "-")
    .replace(/^-|-$/g, "") || "lowfold";

/** Return a button that saves the answer to a call, and reports in the outcome `state`. */
export function downloader(text, filename, path, { state, kind, ...options }) {
  async function save() {
    const href = URL.createObjectURL(await blob(path, options));
    h("a", { href, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(href), RELEASE_MS);
    announce(`Saved ${filename}.`);
  }
  return button(text, () => state.run("Preparing the download…", save), kind);
}

export const tableDownloaders = (name, path, options) =>
  TABLE_FORMATS.map(([format, suffix, accept], i) =>
    downloader(`Download ${format}`, `${name}.${suffix}`, path, {
      ...options,
      accept,
      kind: i ? "" : options.kind,
    }),
  );
