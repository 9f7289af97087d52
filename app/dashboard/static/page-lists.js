// The three front pages: data sets, where work starts, and then jobs and models.

import { at, create } from "./api.js";
import { h } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { listOf } from "./lists.js";
import { fileForm, upload } from "./reading.js";
import { button, card, heading, link, outcome } from "./widgets.js";

function examples(go) {
  const state = outcome();
  const generate = (label, problem) =>
    state.run("Generating the rows…", async () => {
      const name = `Example: ${label.toLowerCase()}`;
      const dataset = await create("datasets/synthetic", { json: { ...problem, name } });
      go(at`datasets/${dataset.id}/new`);
    });
  return card(
    "No file at hand?",
    h("p.hint", {}, "Try a generated table. The form comes filled in."),
    h(
      "div.actions",
      {},
      EXAMPLES.map(([label, problem]) => button(label, () => generate(label, problem))),
    ),
    state.element,
  );
}

export async function datasetsPage({ signal, go }) {
  const list = await listOf("datasets", { signal, empty: "None yet." });
  const use = async (file, query, replaced) =>
    go(at`datasets/${(await upload(file, query, "datasets", replaced)).id}`);
  const stored = list.items.length > 0 && card("Your data sets", list.element);
  return [
    heading("Start with a table", {
      about: "Add a file, say what you want to know, and get an answer that says how sure it is.",
    }),
    card(null, fileForm({ prompt: "Drop a file here", doing: "Reading the file…", use, signal })),
    stored,
    examples(go),
  ];
}

export async function jobsPage({ signal }) {
  const empty = ["No jobs yet. ", link("", "Start with a table"), "."];
  return [
    heading("Jobs", {
      about: "Each one answers a question about a data set, and keeps its report.",
    }),
    card(null, (await listOf("jobs", { signal, empty })).element),
  ];
}

export async function modelsPage({ signal }) {
  const empty = ["No models yet. ", link("", "Start with a table"), "."];
  return [
    heading("Models", { about: "What your jobs have learnt. Open one to use it on new rows." }),
    card(null, (await listOf("models", { signal, empty })).element),
  ];
}
