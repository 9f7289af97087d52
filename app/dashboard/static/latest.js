// Keeps what is on show in step with the inputs that it answers.

import { fill, h } from "./dom.js";
import { explain } from "./widgets.js";

/** Return {next(), stop()}. Each signal from `next` ends the one before it, and ends with `signal`. */
export function attempts(signal) {
  let current = new AbortController();
  const stop = () => current.abort();
  function next() {
    stop();
    current = new AbortController();
    return AbortSignal.any([signal, current.signal]);
  }
  return { next, stop };
}

/** Return a place that shows only the last thing asked of it. An earlier call is given up. */
export function latest(signal) {
  const [element, calls] = [h("div.answer"), attempts(signal)];
  function show(...content) {
    calls.stop();
    fill(element, content);
  }
  async function run(doing, work) {
    const call = calls.next();
    fill(element, h("p.busy", { role: "status" }, doing));
    const content = await work(call).catch(explain);
    if (!call.aborted) fill(element, content);
  }
  return { element, show, run };
}

/** Call `edited` at each keystroke that changes what `read()` gives, and `settled` after the last. */
export function watchInputs(element, read, { edited, settled }) {
  let [last, isDue] = [JSON.stringify(read()), false];
  function look() {
    const now = JSON.stringify(read());
    if (now === last) return;
    [last, isDue] = [now, true];
    edited();
  }
  element.addEventListener("input", look);
  element.addEventListener("change", () => {
    look();
    if (isDue) settled?.();
    isDue = false;
  });
}
