// Requests to the server that served this page.
import { monitorRequest } from "./connection";
import { parseReply } from "./json";
import { type Query, buildPath, withQuery } from "./router";
import { discardToken, token } from "./token";
import type { Listing, Named } from "./types";

export { signOut, signOutReason, storeToken, token } from "./token";

export class ApiError extends Error {
  constructor(
    /** 0 if there was no response. */
    readonly status: number,
    detail: string,
    readonly code = "",
    /** The path in the request's body that caused the error. */
    readonly field = "",
  ) {
    super(detail);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError => error instanceof ApiError && statuses.includes(error.status);

/** Whether the server may have stored a write that failed with `error`. */
export const isOutcomeUnknown = (error: unknown) => error instanceof ApiError && (error.status === 0 || error.status >= 500);

/** A `catch` handler that maps 404, and 400 for an invalid name, to null. */
export function nullIfAbsent(error: unknown) {
  if (hasStatus(error, 400, 404)) return null;
  throw error;
}

const defaultTimeoutMs = 30_000;
/** For uploads, and for operations on many tasks. */
export const longTimeoutMs = 15 * 60_000;

/** For this long after a write, GET requests require up-to-date views. */
const readYourWritesMs = 5000;
/** When the last write of this tab ended, with or without a response. */
export let lastWriteTime = -Infinity;

export interface RequestOptions {
  headers?: Record<string, string>;
  /** The longest wait for the response to begin, and then for each chunk of its body. */
  timeoutMs?: number;
}

/** Resolves once the whole body has arrived, so that the timeout covers it. */
async function fetchWithTimeout(url: string, init: RequestInit, timeoutMs: number, isRead: boolean) {
  const controller = new AbortController();
  let timer = 0;
  const restartTimer = () => {
    clearTimeout(timer);
    timer = setTimeout(() => controller.abort(), timeoutMs);
  };
  restartTimer();
  const reportOutcome = monitorRequest(isRead);
  try {
    const response = await fetch(url, { ...init, cache: "no-store", signal: controller.signal }).catch(() => null);
    reportOutcome(!!response);
    if (!response) throw new Error("no response");
    const chunks: BlobPart[] = [];
    await response.body?.pipeTo(new WritableStream({ write: (chunk) => void (chunks.push(chunk), restartTimer()) }));
    return new Response(chunks.length ? new Blob(chunks) : null, { status: response.status, headers: response.headers });
  } catch {
    throw new ApiError(0, controller.signal.aborted ? `The server did not respond within ${timeoutMs / 1000} s.` : "The server cannot be reached.");
  } finally {
    clearTimeout(timer);
    if (!isRead) lastWriteTime = performance.now();
  }
}

/** `path` is relative to /v1. Throws an ApiError with the problem's `detail`. */
export async function request(path: string, init: Omit<RequestInit, "headers"> & RequestOptions = {}, bearer = token.value) {
  const { method = "GET", timeoutMs = defaultTimeoutMs } = init;
  const headers = new Headers({ ...init.headers, Authorization: `Bearer ${bearer}` });
  const response = await fetchWithTimeout(`v1/${path}`, { ...init, headers }, timeoutMs, method === "GET" || path === "schedules/preview");
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  if (response.status === 401 && bearer === token.value) discardToken(detail);
  throw new ApiError(response.status, detail, problem.code, problem.field);
}

export async function send<Reply>(method: string, path: string, body?: unknown, options: RequestOptions = {}) {
  const headers = { ...options.headers };
  if (body !== undefined) headers["Content-Type"] = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  // With max-stale a busy server responds immediately, and polling does not delay writes.
  if (method === "GET" && performance.now() - lastWriteTime > readYourWritesMs) headers["Cache-Control"] = "max-stale";
  const text = await (await request(path, { ...options, method, headers, body: JSON.stringify(body) })).text();
  return (text ? parseReply(text) : undefined) as Reply;
}

export const get = <Reply>(path: string, query?: Query) => send<Reply>("GET", withQuery(path, query));

/** A page of /v1/`key`. */
export const list = <Key extends string, Item>(key: Key, query?: Query) => get<Listing<Key, Item>>(key, query);

/** Returns a function that loads a whole list to which items are only appended. Later calls begin at the last page. */
export function createListLoader<Key extends string, Item>(path: string, key: Key) {
  let completePages: { items: Item[]; cursor?: string } = { items: [] };
  return async () => {
    for (let { items, cursor } = completePages; ; completePages = { items, cursor }) {
      const page = await get<Listing<Key, Item>>(path, { limit: 1000, cursor });
      items = items.concat(page[key]);
      if (!page.next) return items;
      cursor = page.next;
    }
  };
}

export const entityPath = (collection: string, { domain, name }: Named, ...rest: string[]) =>
  withQuery(buildPath(collection, name, ...rest), { domain });

export interface Versioned<Entity> {
  entity: Entity;
  /** Null for a service that has no stored settings. */
  etag: string | null;
}

/** Reads the latest version of an entity, for a later If-Match. */
export async function getVersioned<Entity>(path: string): Promise<Versioned<Entity>> {
  const response = await request(path);
  return { entity: parseReply(await response.text()) as Entity, etag: response.headers.get("ETag") };
}

/** Creates the resource at `path`, whose last segment comes from the field `name`. Throws if it exists. */
export async function putNew<Reply>(path: string, body: unknown) {
  // The browser would remove such a segment from the URL.
  if (/\/\.\.?(\?|$)/.test(path)) throw new ApiError(400, "name cannot be . or ..", "bad_input", "name");
  return send<Reply>("PUT", path, body, { headers: { "If-None-Match": "*" } }).catch((error) => {
    if (hasStatus(error, 412)) throw new ApiError(412, "That name is taken. Choose another, or edit the one that has it.", error.code, "name");
    if (hasStatus(error, 400)) error.message = error.message.replace(/^(the name in the path|a domain's name)/, "name");
    throw error;
  });
}

/** Succeeds if the resource is already gone, as after a lost response. */
export const sendDelete = (path: string) => send("DELETE", path).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));

/** The body that keeps a repeated request from restarting `task` again after it has run. */
export const getRestartCondition = (task: { updated_at: string }) => ({ ended_before: new Date(Date.parse(task.updated_at) + 1).toISOString() });
