// The training curve, drawn as its points arrive.

import { fill, h, svg } from "./dom.js";
import { count, number } from "./format.js";

const HEIGHT = 240;
const MARGIN = { left: 64, right: 12, top: 12, bottom: 28 };
const SERIES = [
  ["train", "Rows it learns from"],
  ["validation", "Rows it has not seen"],
];
const N_TICKS = 4;

function plot(points, width) {
  const losses = points.flatMap((point) => [point.train, point.validation]);
  const [least, most] = [Math.min, Math.max].map((pick) => losses.reduce((a, b) => pick(a, b)));
  const [warp, unwarp] = least > 0 ? [Math.log, Math.exp] : [(v) => v, (v) => v];
  const [low, span] = [warp(least), warp(most) - warp(least) || 1];
  const [first, last] = [points[0].step, points.at(-1).step];
  const [right, floor] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (step) => MARGIN.left + ((right - MARGIN.left) * (step - first)) / (last - first || 1);
  const y = (loss) => floor - ((floor - MARGIN.top) * (warp(loss) - low)) / span;
  const ticks = Array.from({ length: N_TICKS }, (_, i) => unwarp(low + (span * i) / (N_TICKS - 1)));
  const latest = points.at(-1);
  const label = `Training curve. At step ${latest.step} the error on unseen rows is ${number(latest.validation)}.`;

  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label },
    ticks.map((tick) => [
      svg("line", { x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, number(tick)),
    ]),
    svg("text", { x: MARGIN.left, y: HEIGHT - 6 }, `step ${count(first)}`),
    last > first &&
      svg("text", { x: right, y: HEIGHT - 6, "text-anchor": "end" }, `step ${count(last)}`),
    SERIES.map(([name]) => [
      svg("polyline", {
        class: name,
        points: points.map((p) => `${x(p.step)},${y(p[name])}`).join(" "),
      }),
      svg("circle", { class: name, cx: x(last), cy: y(latest[name]), r: 3 }),
    ]),
  );
}

/** Return {element, add(point), clear()}. It stays hidden until there is a point. */
export function liveCurve() {
  let [points, isDue] = [[], false];
  const canvas = h("div.curve");
  const element = h(
    "figure",
    { hidden: true },
    h(
      "figcaption",
      {},
      h("h3", {}, "Error while training"),
      h(
        "p.legend",
        {},
        SERIES.map(([name, text]) => h(`span.${name}`, {}, text)),
      ),
    ),
    canvas,
  );

  function drawSoon() {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      element.hidden = !points.length;
      if (points.length && canvas.clientWidth) fill(canvas, plot(points, canvas.clientWidth));
    });
  }
  new ResizeObserver(drawSoon).observe(canvas);

  return {
    element,
    add(point) {
      if (![point.train, point.validation].every(Number.isFinite)) return;
      if (point.step < points.at(-1)?.step) points = []; // Another fit has begun.
      points.push(point);
      drawSoon();
    },
    clear() {
      points = [];
      drawSoon();
    },
  };
}
