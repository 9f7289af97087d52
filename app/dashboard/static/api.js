// Calls the public API. Every failure leaves here as a Problem, or as an AbortError.

import { firstEntries } from "./entries.js";
import { currentKey } from "./key.js";

const FIRST_ENTRIES = 100;
const LARGEST_PAGE = 200;

export class Problem extends Error {
  constructor(detail, code = "invalid_form", status = 0) {
    super(detail);
    Object.assign(this, { code, status });
  }
}

export const isAbort = (error) => error.name === "AbortError";

/** Tag for a path under /v1, which escapes the values in it. */
export const at = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

function address(path, query = {}) {
  const url = new URL(`v1/${path}`, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url;
}

function bodyOf({ json, file }) {
  if (!file) return json && JSON.stringify(json);
  const form = new FormData();
  form.append("file", file);
  return form;
}

async function overNetwork(pending, { file } = {}) {
  try {
    return await pending;
  } catch (error) {
    if (isAbort(error)) throw error;
    const detail = file
      ? "The file could not be sent. Check that Lowfold is running, and choose the file again."
      : "Lowfold cannot be reached. Check that it is running, and try again.";
    throw new Problem(detail, "unreachable");
  }
}

/** Return a successful response. Options: method, query, json, file, accept, key, signal. */
export async function send(path, options = {}) {
  const body = bodyOf(options);
  const headers = {
    Authorization: `Bearer ${options.key ?? currentKey()}`,
    Accept: options.accept ?? "*/*",
    ...(options.json && { "Content-Type": "application/json" }),
    ...(options.attempt && { "Idempotency-Key": options.attempt }),
  };
  const method = options.method ?? (body ? "POST" : "GET");
  const request = { method, body, headers, signal: options.signal, cache: "no-store" };
  const response = await overNetwork(fetch(address(path, options.query), request), options);
  if (response.ok) return response;

  const problem = await response.json().catch(() => ({})); // A proxy's errors are not JSON.
  if (response.status === 401 && !options.key) dispatchEvent(new Event("keyrefused"));
  const detail = problem.detail ?? `The server answered with status ${response.status}.`;
  const named = String(detail).replace(
    "this X-Request-ID",
    `the id ${response.headers.get("X-Request-ID")}`,
  );
  throw new Problem(named, problem.code ?? "unknown", response.status);
}

export async function blob(path, options) {
  return overNetwork((await send(path, options)).blob());
}

export async function json(path, options) {
  return overNetwork((await send(path, options)).json());
}

/** As `json`, for a call that makes something. Repeated after a lost answer, it makes no second. */
export async function create(path, options) {
  const item = `lowfold-attempt ${path} ${options.file?.name ?? ""}`; // It outlasts a reload.
  const unanswered = sessionStorage.getItem(item);
  const attempt = unanswered ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(item, attempt);
  try {
    const made = await json(path, { ...options, attempt });
    sessionStorage.removeItem(item);
    return made;
  } catch (error) {
    // The lost call asked for something else, or what it made has been deleted since.
    const isSpent = error.code === "idempotency_key_reused" || error.status === 404;
    if (!unanswered || !isSpent) throw error;
    sessionStorage.removeItem(item);
    return create(path, options);
  }
}

/** Return a page of a list, whose items have only their first columns. */
export const briefly = (kind, query, signal) =>
  json(kind, { query: { ...query, brief: true }, signal });

/** Yield a list's items, newest first, as `briefly` gives them. */
export async function* itemsOf(kind, query, signal) {
  for (let after; after !== null;) {
    const page = await briefly(kind, { limit: LARGEST_PAGE, ...query, after }, signal);
    yield* page.items;
    after = page.next;
  }
}

export async function allOf(kind, query, signal) {
  const items = [];
  for await (const item of itemsOf(kind, query, signal)) items.push(item);
  return items;
}

/** As `json` for an object of lists, of which it keeps the first entries and the `lengths`. */
export async function cells(path, options) {
  const response = await send(path, options);
  return overNetwork(firstEntries(response.body, options.query?.limit ?? FIRST_ENTRIES));
}

/** As `json`, with null for what has been deleted. */
export async function jsonIfThere(path, options) {
  try {
    return await json(path, options);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() =>
    signal.throwIfAborted(),
  );
}

/** Whether the same call may work in a moment. */
export const isPassing = (error) =>
  error.code === "unreachable" || error.status === 429 || error.status >= 500;
