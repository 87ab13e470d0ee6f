// What a token with the role `partner` sees instead of the dashboard's pages.
import { get, signOut } from "../lib/api";
import { usePolling } from "../lib/polling";
import { buildHref } from "../lib/router";
import { useSession } from "../lib/session";
import { Loaded, Page } from "../ui/layout";
import { Button } from "../ui/overlays";
import { DeliveriesCard, DeliveryPage } from "./deliveries";
import { SecretCard, SubscriptionsCard } from "./settings";
import type { PortalSettings } from "./types";

const HomePage = () => (
  <Loaded live={usePolling(() => get<PortalSettings>("portal"), null)}>
    {(settings) => (
      <Page title="Deliveries">
        {settings.held && <p class="notice warn" role="note">Deliveries to you are on hold. They are sent when the hold ends.</p>}
        <DeliveriesCard />
        <div class="grid">
          <SubscriptionsCard {...settings} />
          {settings.secret_state !== "unsupported" && <SecretCard {...settings} />}
        </div>
      </Page>
    )}
  </Loaded>
);

export const Portal = ({ segments: [section, id] }: { segments: string[] }) => (
  <>
    <header class="portal-head row">
      <a class="brand" href={buildHref("")}><img src="icon.svg" alt="" />{useSession().me.partner}</a>
      <Button small run={signOut}>Sign out</Button>
    </header>
    {section === "deliveries" && id ? <DeliveryPage id={id} /> : <HomePage />}
  </>
);
