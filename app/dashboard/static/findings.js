// What a finished job found, in the service's own sentences, figures and plots.

import { at, blob, json } from "./api.js";
import { fill, h, typed } from "./dom.js";
import { prose } from "./prose.js";
import { card, explain, facts, figure, row, table, warnings } from "./widgets.js";

export const findingsOf = (job, signal) => json(at`jobs/${job.id}/findings`, { signal });

/** A `data:` image has no origin, so even opened by itself it could not reach the key. */
function asDataUrl(content) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(new Blob([content], { type: "image/svg+xml" }));
  });
}

export function plots(job, listed, signal) {
  const frames = listed.map(() => h("div.plot", {}, h("p.busy", {}, "Drawing…")));
  // One at a time, from the top: the server draws them in turn anyway.
  (async () => {
    for (const [i, { name, title }] of listed.entries()) {
      const image = await blob(at`jobs/${job.id}/plots/${name}.svg`, { signal })
        .then(asDataUrl)
        .then((src) => h("img", { src, alt: title }), explain);
      fill(frames[i], image);
    }
  })();
  return h(
    "div.plots",
    {},
    listed.map(({ title, caption }, i) =>
      h(
        "figure.card",
        {},
        h("h2", {}, typed(title)),
        frames[i],
        h("figcaption.hint", {}, prose(caption, job.task)),
      ),
    ),
  );
}

const tableCard = ({ title, caption, headings, rows }) =>
  card(
    typed(title),
    table(
      title,
      headings,
      rows.map((cells) => row(cells.map(typed))),
    ),
    h("p.hint", {}, prose(caption)),
  );

/** A plot shows the same at a glance, so the long table comes after it. */
const isDrawn = (table) => table.name === "importance";

export const exhibits = (job, tables, listed, signal) => [
  tables.filter((table) => !isDrawn(table)).map(tableCard),
  plots(job, listed, signal),
  tables.filter(isDrawn).map(tableCard),
];

export function report(job, findings, signal) {
  const figures = findings.figures.map(({ label, text }) => [label, figure(text)]);
  return [
    card(
      "What was found",
      h(
        "div.summary",
        {},
        findings.summary.map((sentence) => h("p", {}, prose(sentence, job.task))),
      ),
      figures.length > 0 && facts(figures, ".figures"),
    ),
    warnings(job.warnings, job.task),
    exhibits(job, findings.tables, findings.plots, signal),
  ];
}
