// A searchable choice of columns, as an ARIA combobox that draws only its first matches.

import { announce, fill, h, newId, typed } from "./dom.js";
import { labelled } from "./fields.js";
import { count, counted } from "./format.js";
import { button } from "./widgets.js";

const MOST_OPTIONS = 50;
const MOST_CHIPS = 12;

const fold = (text) => text.normalize("NFKC").toLowerCase();

/** Return the items whose names hold the query, those that equal or start with it first. */
export function search(items, query) {
  const wanted = fold(query.trim());
  if (!wanted) return items;
  const ranks = [[], [], [], []];
  for (const item of items) {
    const name = fold(item.name);
    const place = name.indexOf(wanted);
    if (place >= 0) ranks[item.name === query ? 0 : name === wanted ? 1 : place ? 3 : 2].push(item);
  }
  return ranks.flat();
}

/**
 * `about.choices()` gives [{name, note}] and `about.noun` says what they are. The value is a name,
 * or with `about.many` a list of names.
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
  const chips = h("div.chips");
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

  function open() {
    const taken = new Set(many ? chosen : []);
    const query = !many && input.value === chosen[0] ? "" : input.value;
    const matches = search(
      about.choices().filter(({ name }) => !taken.has(name)),
      query,
    );
    options = matches.slice(0, MOST_OPTIONS).map((choice) => ({ ...choice, names: [choice.name] }));
    const singles = matches.filter((choice) => !choice.isBlock).map((choice) => choice.name);
    if (many === "bulk" && singles.length > 1) {
      const name = `Add all ${count(singles.length)}${query ? " that match" : ""}`;
      options.unshift({ name, names: singles, isAll: true });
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
    note.textContent = !matches.length
      ? `No ${noun} ${query ? "matches" : "is left to choose"}.`
      : matches.length > MOST_OPTIONS
        ? `${MOST_OPTIONS} of ${count(matches.length)}. Type to narrow them.`
        : "";
    show(true);
    point(query ? options.findIndex((option) => !option.isAll) : -1);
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
    } else if (event.key === "Enter" && many) {
      open(); // One Enter too many while adding columns must not submit the form.
    } else if (event.key === "Escape" && !popup.hidden) {
      draw();
    } else return;
    event.preventDefault();
  }

  /** A name typed in full counts as chosen. Any other text is dropped. */
  function leave() {
    if (!document.hasFocus() || popup.hidden) return;
    const exact = options.findIndex(
      (option) => !option.isAll && fold(option.name) === fold(input.value),
    );
    if (exact >= 0) take(exact);
    else if (!many && !input.value) choose([]);
    else draw();
  }

  function take(i) {
    const { names } = options[i];
    choose(many ? [...chosen, ...names] : names);
    announce(`Chose ${names.length > 1 ? counted(names.length, "column") : names[0]}.`);
  }

  function choose(names) {
    chosen = names;
    draw();
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function draw() {
    show(false);
    input.value = many ? "" : (chosen[0] ?? "");
    input.setCustomValidity(about.required && !chosen.length ? "Choose a column." : "");
    if (!many) return;
    const keep = (names) => () => {
      choose(names());
      input.focus();
    };
    const chip = (name) =>
      h(
        "button.chip",
        {
          type: "button",
          "aria-label": `Remove ${name}`,
          onclick: keep(() => chosen.filter((other) => other !== name)),
        },
        typed(name),
      );
    fill(
      chips,
      chosen.slice(0, MOST_CHIPS).map(chip),
      chosen.length > MOST_CHIPS &&
        h("span.hint", {}, `and ${count(chosen.length - MOST_CHIPS)} more`),
      chosen.length > 1 &&
        button(
          "Clear",
          keep(() => []),
          ".link",
        ),
    );
  }

  draw();
  return {
    element: labelled(about, input, [h("div.picker", {}, input, popup), chips]),
    value: () => (many && chosen.length ? chosen : chosen[0]),
  };
}
