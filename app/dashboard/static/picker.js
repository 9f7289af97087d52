// A searchable choice of columns, as an ARIA combobox that draws only its first matches.

import { chipList } from "./chips.js";
import { afterClick, announce, fill, h, newId, typed } from "./dom.js";
import { labelled } from "./fields.js";
import { count, counted, listed } from "./format.js";
import { search, speltOut } from "./search.js";

const MOST_OPTIONS = 50;

/**
 * `about.choices()` gives [{name, note}] and `about.noun` says what they are. The value is a name,
 * or with `about.many` a list of names. Text that names nothing stays, and stops its form.
 */
export function pickerField(about, initial) {
  const { many, noun = "column" } = about;
  let chosen = [initial ?? []].flat();
  let options = [];
  let active = -1;

  const list = h("ul", { role: "listbox", id: newId(), "aria-label": "Matches", tabindex: -1 });
  const note = h("p.hint");
  const popup = h(
    "div.popup",
    { hidden: true, onmousedown: (e) => e.preventDefault() },
    list,
    note,
  );
  const chips = chipList((names) => {
    choose(without(names), input.value);
    input.focus();
  });
  const complaint = h("p.complaint", { "aria-live": "polite" });
  const input = h("input", {
    type: "text",
    role: "combobox",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    placeholder: "Search the columns",
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": "false",
    "aria-required": about.required && "true",
    oninput: open,
    onclick: open,
    onkeydown: press,
    onblur: leave,
    onfocus: () => input.select(), // So that typing searches afresh.
  });

  function without(names) {
    const gone = new Set(names);
    return chosen.filter((name) => !gone.has(name));
  }

  /** Return the options that add or remove several columns at once. */
  function inBulk(matches, query, taken) {
    const singles = matches.filter((choice) => !choice.isBlock).map((choice) => choice.name);
    const which = (names) => `all ${count(names.length)}${query ? " that match" : ""}`;
    const [fresh, old] = [false, true].map((is) =>
      singles.filter((name) => taken.has(name) === is),
    );
    return [
      many === "bulk" && { name: `Add ${which(fresh)}`, names: fresh, isAll: true },
      { name: `Remove ${which(old)}`, names: old, isAll: true, removes: true },
    ].filter((option) => option?.names?.length > 1);
  }

  function open() {
    const taken = new Set(many ? chosen : []);
    const query = !many && input.value === chosen[0] ? "" : input.value;
    const choices = about.choices();
    // A search finds what has been chosen too, since there may be too much of it to show.
    const matches = query ? search(choices, query) : choices.filter(({ name }) => !taken.has(name));
    const single = (choice) =>
      taken.has(choice.name)
        ? { name: choice.name, note: "chosen: remove it", names: [choice.name], removes: true }
        : { ...choice, names: [choice.name] };
    const bulk = inBulk(matches, query, taken);
    options = [...bulk, ...matches.slice(0, MOST_OPTIONS).map(single)];
    if (many && query && !matches.length) {
      const { names, unknown } = speltOut(choices, query, { several: true });
      if (names.length && !unknown.length) options = [{ name: `Add ${listed(names)}`, names }];
    }
    fill(
      list,
      options.map((option, i) =>
        h(
          option.isAll ? "li.all" : "li",
          { role: "option", id: `${list.id}-${i}`, onclick: () => take(i) },
          typed(option.name),
          option.note && h("small", {}, option.note),
        ),
      ),
    );
    note.textContent = !options.length
      ? `No ${noun} ${query ? "matches" : "is left to choose"}.`
      : matches.length > MOST_OPTIONS
        ? `${MOST_OPTIONS} of ${count(matches.length)}. Type to narrow them.`
        : "";
    show(true);
    const best = query && options[bulk.length];
    point(best && !best.removes ? bulk.length : -1);
    complain();
    announce(counted(matches.length, noun));
  }

  function show(isOpen) {
    popup.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
    if (isOpen) return;
    point(-1);
    fill(list);
  }

  function point(i) {
    active = i;
    [...list.children].forEach((item, j) => item.setAttribute("aria-selected", i === j));
    if (i < 0) return input.removeAttribute("aria-activedescendant");
    input.setAttribute("aria-activedescendant", list.children[i].id);
    list.children[i].scrollIntoView({ block: "nearest" });
  }

  function press(event) {
    if (event.isComposing) return; // These keys belong to the input method meanwhile.
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      if (popup.hidden) open();
      const from = active < 0 && step < 0 ? 0 : active;
      if (options.length) point((from + step + options.length) % options.length);
    } else if (event.key === "Enter" && !popup.hidden) {
      if (active >= 0) take(active);
      else if (input.value) settle();
    } else if (event.key === "Enter" && many) {
      open(); // One Enter too many while adding columns must not submit the form.
    } else if (event.key === "Escape" && !popup.hidden) {
      choose(chosen);
    } else return;
    event.preventDefault();
  }

  function leave() {
    if (document.hasFocus()) afterClick(settle);
  }

  /** Take the names that have been typed in full. */
  function settle() {
    if (!isTyping()) return show(false);
    const { names, unknown } = speltOut(about.choices(), input.value, { several: many });
    const kept = many ? [...chosen, ...names] : names;
    choose(kept, unknown.length ? unknown.join(", ") : undefined);
    complaint.textContent = unknown.length ? input.validationMessage : "";
  }

  function take(i) {
    const { names, removes } = options[i];
    choose(removes ? without(names) : many ? [...chosen, ...names] : names);
    const what = names.length > 1 ? counted(names.length, "column") : names[0];
    announce(`${removes ? "Removed" : "Chose"} ${what}.`);
  }

  function choose(names, text) {
    chosen = [...new Set(names)];
    draw(text);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  const restingText = () => (many ? "" : (chosen[0] ?? ""));
  const isTyping = () => input.value !== restingText();

  function complain() {
    const lacking = about.required && !chosen.length ? "Choose a column." : "";
    const unknown = `No ${noun} “${input.value}” can be chosen here. Pick from the list, or delete it.`;
    input.setCustomValidity(isTyping() && input.value ? unknown : lacking);
    complaint.textContent = "";
  }

  function draw(text = restingText()) {
    show(false);
    input.value = text;
    complain();
    if (many) chips.draw(chosen);
  }

  draw();
  return {
    element: labelled(about, input, [h("div.picker", {}, input, popup), complaint, chips.element]),
    value: () => (many && chosen.length ? chosen : chosen[0]),
  };
}
