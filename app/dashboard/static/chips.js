// The names that have been chosen in a picker, each of which can be taken out.

import { fill, h, typed } from "./dom.js";
import { count } from "./format.js";
import { button } from "./widgets.js";

const FIRST_CHIPS = 12;
const MORE_CHIPS = 100;

/** Return {element, draw(names)}. `remove(names)` is called with those that are to go. */
export function chipList(remove) {
  const element = h("div.chips");
  let most = FIRST_CHIPS;

  const chip = (name) =>
    h(
      "button.chip",
      { type: "button", "aria-label": `Remove ${name}`, onclick: () => remove([name]) },
      typed(name),
    );

  function draw(names) {
    const nHidden = names.length - most;
    function showMore() {
      most += MORE_CHIPS;
      draw(names);
      element.children[most - MORE_CHIPS].focus();
    }
    const part = nHidden > MORE_CHIPS ? `${MORE_CHIPS} of ` : "";
    fill(
      element,
      names.slice(0, most).map(chip),
      nHidden > 0 && button(`Show ${part}${count(nHidden)} more`, showMore, ".link"),
      names.length > 1 && button("Clear", () => remove(names), ".link"),
    );
  }
  return { element, draw };
}
