// Lists of data sets, jobs and models, a page at a time, each row with its way to delete it.

import { at, briefly, isPassing, itemsOf, pause } from "./api.js";
import { fill, focusOn, h } from "./dom.js";
import { isActive } from "./events.js";
import { counted, moment } from "./format.js";
import { TASKS, datasetName, headline, jobName, modelName, shortfall } from "./tasks.js";
import { badge, button, deleter, dotted, explain, link, outcome, titled } from "./widgets.js";

const PAGE = 20;
const REFRESH_MS = 2000;

export const shortfallBadge = (job) => shortfall(job) && badge("missed", shortfall(job));

export function statusBadge(job) {
  const words = { running: `running, ${Math.floor(100 * job.progress)}%`, succeeded: "finished" };
  return shortfallBadge(job) || badge(job.status, words[job.status]);
}

/** Give each model the `job` that made it, unless that has been deleted. */
async function withJobs(models, signal) {
  const byJob = new Map(models.map((model) => [model.job_id, model]));
  const oldest = [...byJob.keys()].sort()[0]; // Ids sort by age.
  if (!oldest) return;
  for await (const job of itemsOf("jobs", { status: "succeeded", limit: 2 * PAGE }, signal)) {
    if (byJob.has(job.id)) byJob.get(job.id).job = job;
    if (job.id <= oldest) return;
  }
}

const KINDS = {
  datasets: {
    name: datasetName,
    about: (dataset) => [counted(dataset.n_rows, "row"), counted(dataset.n_columns, "column")],
    effect: "Its jobs and models stay.",
  },
  jobs: {
    name: jobName,
    about: (job) => [TASKS[job.task].label, headline(job)],
    effect: "Its report goes with it. Its model stays.",
    status: statusBadge,
    isActive,
  },
  models: {
    name: modelName,
    about: ({ task, job }) => [TASKS[task].label, job && headline(job)],
    status: ({ job }) => job && shortfallBadge(job),
    complete: withJobs,
    effect: "Anything that predicts with it will stop working.",
  },
};

const described = (kind, item) => dotted(...KINDS[kind].about(item), moment(item.created_at));

export function deleterOf(kind, item, done, look) {
  const { name, effect } = KINDS[kind];
  const [path, about] = [at`${kind}/${item.id}`, described(kind, item)];
  return deleter({ path, name: name(item), about, effect, done, kind: look });
}

/** Return {element, items} once the first page of `kind` is there. */
export async function listOf(kind, { query, signal, empty }) {
  const listing = KINDS[kind];
  const shown = new Map();
  const [list, foot, state] = [h("ul.list"), h("div.actions"), outcome()];
  const element = h("div", {}, list, state.element, foot);
  let next = null;

  async function fetchPage(after) {
    const page = await briefly(kind, { ...query, after, limit: PAGE }, signal);
    await listing.complete?.(page.items, signal);
    return page;
  }

  function remove(id) {
    shown.get(id)?.line.remove();
    shown.delete(id);
    drawFoot();
  }

  function add(first) {
    const [about, side] = [h("p.hint"), h("div.actions")];
    const line = h(
      "li",
      {},
      h("div", {}, link(at`${kind}/${first.id}`, titled(listing.name(first))), about),
      side,
    );
    function gone() {
      remove(first.id);
      focusOn(element);
    }
    function update(item) {
      shown.set(item.id, { item, line, update });
      fill(about, described(kind, item));
      const isDeletable = !listing.isActive?.(item);
      fill(side, listing.status?.(item), isDeletable && deleterOf(kind, item, gone, ".link"));
    }
    update(first);
    list.append(line);
  }

  function drawFoot() {
    const more = () =>
      state.run("Loading…", async () => {
        const n = shown.size;
        append(await fetchPage(next));
        list.children[n]?.querySelector("a").focus();
      });
    fill(foot, next ? button("Show more", more) : !shown.size && h("p.hint", {}, empty));
  }

  function append(page) {
    page.items.forEach(add);
    next = page.next;
    drawFoot();
  }

  /** Read pages again as far as the oldest row that can still change. */
  async function refresh() {
    const waiting = new Map([...shown].filter(([, { item }]) => listing.isActive(item)));
    for (let after; waiting.size && after !== null;) {
      const page = await fetchPage(after);
      for (const item of page.items) {
        if (shown.has(item.id)) waiting.get(item.id)?.update(item);
        waiting.delete(item.id);
      }
      after = page.next;
    }
    for (const id of waiting.keys()) remove(id); // Deleted elsewhere.
  }

  async function keepFresh() {
    for (;;) {
      await pause(REFRESH_MS, signal);
      await refresh().catch((error) => isPassing(error) || Promise.reject(error));
    }
  }

  const first = await fetchPage();
  append(first);
  if (listing.isActive) keepFresh().catch((error) => fill(state.element, explain(error)));
  return { element, items: first.items };
}
