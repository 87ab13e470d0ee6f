// Restores a page's filter, scroll position and focused row when the user returns to it.
import { buildHref, route } from "./router";

interface Departure {
  scrollTop: number;
  /** The hash that the user opened next. */
  destination: string;
}

const listsByTitle = new Map<string, { href: string; domain?: string }>();
let isReturnRequested = false;

export const rememberList = (title: string) => void listsByTitle.set(title, { href: location.hash || "#/", domain: route.value.query.domain });

/** The attributes of a link to the list at `path`, as the user last saw it. */
export function getReturnLink(title: string, path: string) {
  const list = listsByTitle.get(title);
  return { href: list && list.domain === route.value.query.domain ? list.href : buildHref(path), onClick: () => void (isReturnRequested = true) };
}

/** A page loads in parts, so this repeats after each change until it succeeds or the user acts. Returns a function that cancels it. */
function restorePosition({ scrollTop, destination }: Departure) {
  const controller = new AbortController();
  let isScrolled = false;
  const observer = new MutationObserver(() => {
    if (!isScrolled) scrollTo(0, scrollTop);
    isScrolled ||= Math.abs(scrollY - scrollTop) < 1;
    const row = [...document.querySelectorAll<HTMLAnchorElement>("a.row-link")].find(({ hash }) => hash === destination);
    row?.focus({ preventScroll: true });
    if (isScrolled && row) cancel();
  });
  const cancel = () => {
    observer.disconnect();
    controller.abort();
  };
  observer.observe(document.body, { childList: true, subtree: true });
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, cancel, { signal: controller.signal });
  return cancel;
}

export function restorePagesOnReturn() {
  const departures = new Map<string, Departure>();
  let previous = { hash: location.hash, route: route.value };
  let cancelRestore: (() => void) | undefined;
  // An entry of the session history has a state only if it has been shown before.
  const markVisited = () => history.replaceState(true, "");
  history.scrollRestoration = "manual";
  markVisited();
  route.listen(() => {
    cancelRestore?.();
    departures.set(previous.hash, { scrollTop: scrollY, destination: location.hash });
    const departure = (history.state || isReturnRequested) && departures.get(location.hash);
    if (departure) cancelRestore = restorePosition(departure);
    else if (route.value.path !== previous.route.path || route.value.query.cursor !== previous.route.query.cursor) scrollTo(0, 0);
    previous = { hash: location.hash, route: route.value };
    isReturnRequested = false;
    markVisited();
  });
}
