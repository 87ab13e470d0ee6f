// Signs the user in, and shows the page that the URL names.
import type { ComponentChildren as Children } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { token } from "./lib/api";
import { buildHref, route } from "./lib/router";
import { SessionContext, useLiveSession } from "./lib/session";
import { useStore } from "./lib/store";
import type { Named } from "./lib/types";
import { AccessPage } from "./pages/access";
import { AuditPage } from "./pages/audit";
import { FailuresPage } from "./pages/failures";
import { LongRunningPage } from "./pages/long-running";
import { NodesPage } from "./pages/nodes";
import { OverviewPage } from "./pages/overview";
import { PartnerPage, PartnersPage } from "./pages/partners";
import { QueuePage, QueuesPage } from "./pages/queues";
import { SchedulePage, SchedulesPage } from "./pages/schedules";
import { ServicePage, ServicesPage } from "./pages/services";
import { SignIn } from "./pages/sign-in";
import { TaskPage } from "./pages/task";
import { TasksPage } from "./pages/tasks";
import { Portal } from "./portal/portal";
import { Sidebar } from "./components/sidebar";
import { Empty, Loaded, Page } from "./ui/layout";
import { Overlays, closeDialog } from "./ui/overlays";

const lists = new Map<string, () => Children>([
  ["", OverviewPage],
  ["tasks", TasksPage],
  ["failures", FailuresPage],
  ["long-running", LongRunningPage],
  ["services", ServicesPage],
  ["partners", PartnersPage],
  ["queues", QueuesPage],
  ["schedules", SchedulesPage],
  ["nodes", NodesPage],
  ["access", AccessPage],
  ["audit", AuditPage],
]);

const items = new Map<string, (named: Named) => Children>([
  ["services", ServicePage],
  ["partners", PartnerPage],
  ["queues", QueuePage],
  ["schedules", SchedulePage],
]);

function renderPage([section, ...rest]: string[]) {
  const [List, Item] = [lists.get(section), items.get(section)];
  if (List && rest.length === 0) return <List />;
  if (Item && rest.length === 2) return <Item domain={rest[0]} name={rest[1]} />;
  if (section === "tasks" && rest.length === 1) return <TaskPage id={rest[0]} />;
  return (
    <Page title="Not found">
      <Empty title="There is no such page"><a href={buildHref("")}>Go to the overview</a></Empty>
    </Page>
  );
}

function SignedIn() {
  const { path, segments, query } = useStore(route);
  const session = useLiveSession();
  useLayoutEffect(() => closeDialog, [path]);
  // A dialog opened for one domain must not stay open after another is selected, as with the Back button.
  useLayoutEffect(() => closeDialog, [query.domain]);
  return (
    <Loaded live={session}>
      {(loaded) => (
        <SessionContext.Provider value={loaded}>
          {!loaded.me.partner && <Sidebar />}
          <main key={path} tabIndex={-1} class={loaded.me.partner && "portal"}>
            {loaded.me.read_only && <p class="notice warn" role="note">This server is read-only. It shows tasks as they were stored, and runs, sends and changes nothing.</p>}
            {loaded.me.partner ? <Portal segments={segments} /> : renderPage(segments)}
          </main>
          <Overlays />
        </SessionContext.Provider>
      )}
    </Loaded>
  );
}

export const App = () => (useStore(token) ? <SignedIn /> : <SignIn />);
