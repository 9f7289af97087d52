// A table's columns: as a searchable list, and as choices for a picker.

import { announce, fill, h, typed } from "./dom.js";
import { labelled } from "./fields.js";
import { TYPE_NAMES, count, counted } from "./format.js";
import { search } from "./search.js";
import { button, row, table } from "./widgets.js";

const PAGE = 12;

export function columnTable(columns) {
  const isSummary = "n_missing" in columns[0];
  const heads = ["Column", "Type", ...(isSummary ? ["Different values", "Empty cells"] : [])];
  const line = (column) =>
    row([
      typed(column.name),
      column.row_numbers ? "row numbers" : TYPE_NAMES[column.type],
      ...(isSummary ? [count(column.n_distinct), count(column.n_missing)] : []),
    ]);
  if (columns.length <= PAGE) return table("Columns", heads, columns.map(line));

  let [matches, start] = [columns, 0];
  const [shown, place] = [h("div"), h("span.hint")];
  function draw() {
    const page = matches.slice(start, start + PAGE);
    fill(shown, table("Columns", heads, page.map(line)));
    place.textContent = page.length
      ? `${count(start + 1)} to ${count(start + page.length)} of ${count(matches.length)}`
      : "No column matches.";
    earlier.setAttribute("aria-disabled", start === 0);
    later.setAttribute("aria-disabled", start + PAGE >= matches.length);
  }
  function turn(to) {
    if (to >= 0 && (to === 0 || to < matches.length)) start = to;
    draw();
    announce(place.textContent);
  }
  const earlier = button("Previous", () => turn(start - PAGE));
  const later = button("Next", () => turn(start + PAGE));
  const input = h("input", {
    type: "search",
    oninput() {
      matches = search(columns, input.value);
      turn(0);
    },
  });
  draw();
  return [
    labelled({ label: "Find a column" }, input),
    shown,
    h("div.actions", {}, earlier, later, place),
  ];
}

function note({ type, n_distinct }) {
  const isFew = type === "category" || (type === "integer" && n_distinct <= 20);
  return isFew && n_distinct
    ? `${TYPE_NAMES[type]}, ${counted(n_distinct, "value")}`
    : TYPE_NAMES[type];
}

/** Return a picker's choices. With `blocks`, a list column also stands for all its positions. */
export function choicesOf(columns, { blocks } = {}) {
  const sizes = new Map();
  for (const { block } of blocks ? columns : []) {
    if (block) sizes.set(block, (sizes.get(block) ?? 0) + 1);
  }
  return [
    ...[...sizes].map(([name, n]) => ({
      name,
      note: `all ${counted(n, "column")}`,
      isBlock: true,
    })),
    ...columns.map((column) => ({ name: column.name, note: note(column) })),
  ];
}
