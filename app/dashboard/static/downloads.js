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
  [...name.replace(/\.(csv|tsv|txt|parquet|feather|arrows?|xlsx|jsonl?|npy|gz)\b/giu, "")]
    .slice(0, 60)
    .join("")
    .replace(/[^\p{L}\p{M}\p{N}_]+/gu, "-")
    .replace(/^-|-$/g, "") || "lowfold";

export const PREPARING = "Preparing the download…";

export async function save(filename, path, options) {
  const href = URL.createObjectURL(await blob(path, options));
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), RELEASE_MS);
  announce(`Saved ${filename}.`);
}

/** Return a button that saves the answer to a call, and reports in the outcome `state`. */
export const downloader = (text, filename, path, { state, kind, ...options }) =>
  button(text, () => state.run(PREPARING, () => save(filename, path, options)), kind);

export const tableDownloaders = (name, path, options) =>
  TABLE_FORMATS.map(([format, suffix, accept], i) =>
    downloader(`Download ${format}`, `${name}.${suffix}`, path, {
      ...options,
      accept,
      kind: i ? "" : options.kind,
    }),
  );
