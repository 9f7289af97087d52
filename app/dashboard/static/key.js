// The API key, which lasts as long as the tab.

const ITEM = "lowfold-key";

export const currentKey = () => sessionStorage.getItem(ITEM);
export const keepKey = (key) => sessionStorage.setItem(ITEM, key);
/** What else is stored was done with the key, and goes with it. */
export const forgetKey = () => sessionStorage.clear();

/** Return the key in a `#key=` link, having taken it out of the address and the tab's history. */
export function takeLinkedKey() {
  if (!location.hash.startsWith("#key=")) return null;
  const key = location.hash.slice("#key=".length);
  history.replaceState(null, "", "#/");
  try {
    return decodeURIComponent(key);
  } catch {
    return key;
  }
}
