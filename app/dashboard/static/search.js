// Finds columns by what is typed.

const fold = (text) => text.normalize("NFKC").toLowerCase().trim();

/** Return the items whose names hold the query, those that equal or start with it first. */
export function search(items, query) {
  const wanted = fold(query);
  if (!wanted) return items;
  const ranks = [[], [], [], []];
  for (const item of items) {
    const name = fold(item.name);
    const place = name.indexOf(wanted);
    if (place >= 0) ranks[item.name === query ? 0 : name === wanted ? 1 : place ? 3 : 2].push(item);
  }
  return ranks.flat();
}

/** Return the items' `names` that a text spells out in full, and its `unknown` parts. */
export function speltOut(items, text, { several }) {
  const exact = new Set(items.map(({ name }) => name));
  const folded = new Map(); // Null where names differ only in their case.
  for (const name of exact) folded.set(fold(name), folded.has(fold(name)) ? null : name);
  const find = (part) => (exact.has(part) ? part : folded.get(fold(part)));

  const pieces = several && !find(text) ? text.split(/[,;\t]/).map((part) => part.trim()) : [text];
  const parts = pieces.filter((part) => part.trim());
  return {
    names: [...new Set(parts.map(find).filter(Boolean))],
    unknown: parts.filter((part) => !find(part)),
  };
}
