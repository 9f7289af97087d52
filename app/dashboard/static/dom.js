// Builds elements. Strings only ever become text nodes, so a user's names appear as typed.

const present = (child) => child !== null && child !== undefined && child !== false && child !== "";
const nodes = (children) => children.flat(Infinity).filter(present);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** Return an element. `tag` may end in classes, as in "p.hint". Absent children are skipped. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElement(name), { class: classes.join(" "), ...attributes }, children);
}

export function svg(name, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/** Return a user's text with its spaces kept, and its direction kept from its neighbours. */
export const typed = (text) => h("bdi", {}, String(text));

let lastId = 0;
export const newId = () => `id-${++lastId}`;

/** Move the keyboard to something that is not a control. */
export function focusOn(element, options) {
  element.tabIndex = -1;
  element.focus(options);
}

let isPressed = false;
addEventListener(
  "mousedown",
  ({ target }) => (isPressed = target.closest("a, button, label, summary")),
  true,
);
addEventListener("mouseup", () => (isPressed = false), true);

/** Make a change now, or at the end of a click that would miss if its target moved meanwhile. */
export function afterClick(change) {
  if (isPressed) addEventListener("mouseup", change, { once: true, capture: true });
  else change();
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
