// A job while it waits and runs.

import { at, send } from "./api.js";
import { liveCurve } from "./curve.js";
import { h } from "./dom.js";
import { follow } from "./events.js";
import { sentence } from "./format.js";
import { button, card, outcome } from "./widgets.js";

/** Return {element, ended}, where `ended` is a promise of the job once it has ended. */
export function progressOf(job, signal) {
  const stage = h("h2", { "aria-live": "polite" });
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const share = h("span.hint");
  const [curve, state] = [liveCurve(), outcome()];

  function say(text) {
    if (stage.textContent !== text) stage.textContent = text; // A reader speaks every change.
  }

  function show(now) {
    say(sentence(now.stage));
    bar.value = now.progress;
    share.textContent = `${Math.floor(100 * now.progress)}%`;
  }

  function hear(name, data) {
    if (name === "lost") return say("The connection was lost. Trying again…");
    if (name === "point") return curve.add(data);
    if (name === "snapshot" || name === "status") curve.clear(); // The curve is sent afresh.
    show(data);
  }

  const cancel = () =>
    state.run("Cancelling…", async () => {
      await send(at`jobs/${job.id}/cancel`, { method: "POST" });
    });

  show(job);
  return {
    element: card(
      null,
      stage,
      h("div.meter", {}, bar, share),
      curve.element,
      h(
        "div.actions",
        {},
        button("Cancel the job", cancel),
        h("span.hint", {}, "It carries on if you leave this page."),
      ),
      state.element,
    ),
    ended: follow(job.id, hear, signal),
  };
}
