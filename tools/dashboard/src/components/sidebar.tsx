// The navigation sidebar and its keyboard shortcuts.
import { useLayoutEffect } from "preact/hooks";
import { capitalize } from "../lib/format";
import { listenForKeys } from "../lib/keyboard";
import { buildUpdatedHref, navigateTo, buildHref, route } from "../lib/router";
import { searchFocusRequested } from "../lib/search";
import { type Session, useSession } from "../lib/session";
import { endSession } from "../lib/sign-on";
import { useStore } from "../lib/store";
import { switchTheme } from "../lib/theme";
import { Icon, type IconName } from "../ui/icon";
import { PropertyList } from "../ui/layout";
import { Dialog, openDialog } from "../ui/overlays";

interface Section {
  name: IconName;
  key: string;
  shown?: (session: Session) => boolean;
}

const allSections: Section[] = [
  { name: "overview", key: "o" },
  { name: "tasks", key: "t" },
  { name: "failures", key: "f" },
  { name: "long-running", key: "l" },
  { name: "services", key: "v" },
  { name: "partners", key: "p" },
  { name: "queues", key: "q" },
  { name: "schedules", key: "s" },
  { name: "nodes", key: "n" },
  { name: "access", key: "a", shown: (session) => session.me.administrator },
  { name: "audit", key: "u", shown: (session) => session.can("auditor") },
];

const sectionLink = ({ name }: Section) => buildHref(name === "overview" ? "" : name);

function focusSearch() {
  if (route.value.path !== "tasks") navigateTo(buildHref("tasks"));
  searchFocusRequested.set(true);
}

function showKeys(sections: Section[]) {
  const keys = {
    ...Object.fromEntries(sections.map(({ name, key }) => [capitalize(name), <kbd>g {key}</kbd>])),
    "Search tasks": <kbd>/</kbd>,
    "Next, previous row": <><kbd>j</kbd> <kbd>k</kbd></>,
    "Open the row": <kbd>Enter</kbd>,
    "Leave a box or dialog": <kbd>Esc</kbd>,
    "This list": <kbd>?</kbd>,
  };
  openDialog(<Dialog title="Keys"><PropertyList of={keys} /></Dialog>);
}

const Tool = ({ icon, label, run }: { icon: IconName; label: string; run: () => void }) => (
  <button type="button" class="quiet" title={label} aria-label={label} onClick={run}><Icon name={icon} /></button>
);

export function Sidebar() {
  const session = useSession();
  const { segments, query } = useStore(route);
  const sections = allSections.filter(({ shown }) => shown?.(session) ?? true);
  useLayoutEffect(() => listenForKeys({
    ...Object.fromEntries(sections.map((section) => [`g${section.key}`, () => navigateTo(sectionLink(section))])),
    "/": focusSearch,
    "?": () => showKeys(sections),
  }), [session]);

  const chooseDomain = (domain: string) => navigateTo(segments.length > 1 ? buildHref(segments[0], { domain }) : buildUpdatedHref({ domain }));
  return (
    <aside class="sidebar">
      <button type="button" class="skip" onClick={() => document.querySelector("main")!.focus()}>Skip to the page</button>
      <a class="brand" href={buildHref("", { domain: null })}><img src="icon.svg" alt="" />waybill</a>
      {session.domains.length > 1 && (
        <select aria-label="Domain shown" value={query.domain ?? ""} onChange={(event) => chooseDomain(event.currentTarget.value)}>
          <option value="">All domains</option>
          {session.domains.map((domain) => <option key={domain}>{domain}</option>)}
        </select>
      )}
      <nav aria-label="Sections">
        {sections.map((section) => (
          <a key={section.name} href={sectionLink(section)} aria-current={section.name === (segments[0] || "overview")}>
            <Icon name={section.name} />{capitalize(section.name)}
          </a>
        ))}
      </nav>
      <small class="time-zone">Times in {Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ")}</small>
      <footer>
        <span title={session.me.name}>{session.me.name}</span>
        <Tool icon="theme" label="Switch theme" run={switchTheme} />
        <Tool icon="keys" label="Keys" run={() => showKeys(sections)} />
        <Tool icon="leave" label="Sign out" run={endSession} />
      </footer>
    </aside>
  );
}
