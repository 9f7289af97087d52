// Shows the page that the address's fragment names.

import { Problem } from "./api.js";
import { announce, fill, focusOn, h } from "./dom.js";
import { currentKey, forgetKey, takeLinkedKey } from "./key.js";
import { comparePage } from "./page-compare.js";
import { datasetPage } from "./page-dataset.js";
import { jobPage } from "./page-job.js";
import { datasetsPage, jobsPage, modelsPage } from "./page-lists.js";
import { modelPage } from "./page-model.js";
import { newJobPage } from "./page-new-job.js";
import { signIn, signInPage } from "./page-sign-in.js";
import { button, explain, failure, heading, retitle } from "./widgets.js";

const ROUTES = [
  [/^$/, "datasets", datasetsPage],
  [/^datasets\/([\w-]+)$/, "datasets", datasetPage],
  [/^datasets\/([\w-]+)\/new$/, "datasets", newJobPage],
  [/^datasets\/([\w-]+)\/compare$/, "datasets", comparePage],
  [/^jobs$/, "jobs", jobsPage],
  [/^jobs\/([\w-]+)$/, "jobs", jobPage],
  [/^models$/, "models", modelsPage],
  [/^models\/([\w.-]+)$/, "models", modelPage],
];

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const signOut = document.getElementById("sign-out");
let visit = new AbortController();

function routed(signal) {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [pattern, section, page] = ROUTES.find(([route]) => route.test(path)) ?? [];
  for (const item of nav.children)
    item.ariaCurrent = item.dataset.section === section ? "true" : null;
  if (!page) throw new Problem("There is no page at this address.", "not_found", 404);

  function go(to, { replace } = {}) {
    if (signal.aborted) return; // An upload that ends late must not pull its sender back.
    location[replace ? "replace" : "assign"](`#/${to}`);
  }
  const [id, reload] = [path.match(pattern)[1], () => show()];
  return page({ id, query: new URLSearchParams(query), signal, go, reload });
}

function errorPage(error) {
  const isGone = error.status === 404;
  const list = nav.querySelector("[aria-current]") ?? nav.firstElementChild;
  return [
    heading(isGone ? "Not found" : "This page could not be loaded"),
    isGone
      ? failure("There is nothing at this address. It may have been deleted.")
      : explain(error),
    h(
      "div.actions",
      {},
      !isGone && button("Try again", () => show(), ".primary"),
      h("a.button", { href: list.hash }, `Go to the ${list.textContent.toLowerCase()}`),
    ),
  ];
}

/** Someone else's link would otherwise send this tab's uploads to their workspace, unseen. */
const mayReplaceKey = (linked) =>
  [null, linked].includes(currentKey()) ||
  confirm("This link holds another key. Use it? Its owner will see whatever you upload.");

async function show(notice) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  main.inert = true;
  let content;
  try {
    const linked = takeLinkedKey();
    if (linked && mayReplaceKey(linked)) await signIn(linked);
    content = currentKey() && (await routed(signal));
  } catch (error) {
    if (currentKey()) content = errorPage(error);
    else notice = explain(error);
  }
  if (signal.aborted) return;

  nav.hidden = signOut.hidden = !content;
  fill(main, content || signInPage(notice, () => void show()));
  main.ariaBusy = null;
  main.inert = false;
  announce("");
  retitle();
  scrollTo(0, 0);
  if (content) focusOn(main.querySelector("h1"), { preventScroll: true });
  else main.querySelector("input").focus();
}

function leave(notice) {
  forgetKey();
  show(notice);
}

addEventListener("hashchange", () => show());
addEventListener("keyrefused", () =>
  leave(failure("The key is no longer accepted. Sign in again.")),
);
signOut.addEventListener("click", () => leave());
show();
