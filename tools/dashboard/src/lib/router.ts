// The page and its filters, kept in the URL's fragment.
import { Store, useStore } from "./store";
import type { Named } from "./types";

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Appends the non-empty values of `query` to `path`. */
export function withQuery(path: string, query: Query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = pairs.map((pair) => pair.map((part) => encodeURIComponent(part!)).join("=")).join("&");
  return text ? `${path}?${text}` : path;
}

export const buildPath = (...segments: string[]) => segments.map(encodeURIComponent).join("/");
/** Preserves the selected domain unless `query` overrides it. */
export const buildHref = (path: string, query?: Query) => `#/${withQuery(path, { domain: route.value.query.domain, ...query })}`;
export const buildEntityHref = (page: string, { domain, name }: Named) => buildHref(buildPath(page, domain, name));

function readRoute() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const query: Record<string, string> = Object.fromEntries(new URLSearchParams(search));
  try {
    return { path, segments: path.split("/").map(decodeURIComponent), query };
  } catch {
    return { path, segments: [path], query };
  }
}

export const route = new Store(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

export const useQuery = () => useStore(route).query;
export const navigateTo = (href: string) => void (location.hash = href);

/** Returns the current URL with `changes` applied to its query and the cursor reset. */
export const buildUpdatedHref = (changes: Query) => buildHref(route.value.path, { ...route.value.query, cursor: null, ...changes });
