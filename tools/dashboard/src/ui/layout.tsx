// Page layout components.
import type { ComponentChildren as Children } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import type { Live } from "../lib/polling";
import { getReturnLink, rememberList } from "../lib/history";
import { buildUpdatedHref, useQuery } from "../lib/router";
import { capitalize } from "../lib/format";

interface PageProps {
  title: string;
  /** The parent list page, for the breadcrumb. */
  above?: string;
  badge?: Children;
  note?: Children;
  actions?: Children;
  children: Children;
}

export function Page({ title, above, badge, note, actions, children }: PageProps) {
  useEffect(() => void (document.title = `${title} · waybill`), [title]);
  useLayoutEffect(() => void (above || rememberList(title)), [useQuery()]);
  return (
    <>
      <header class="page-head">
        <div>
          {above && <a class="crumb" {...getReturnLink(capitalize(above), above)}>‹ {capitalize(above)}</a>}
          <div class="row"><h1>{title}</h1>{badge}</div>
          {note && <p class="muted">{note}</p>}
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

export const Card = ({ title, aside, children }: { title?: string; aside?: Children; children: Children }) => (
  <section class="card" aria-label={title}>
    {title && <header><h2>{title}</h2>{aside}</header>}
    {children}
  </section>
);

export const Empty = ({ title, children }: { title: string; children?: Children }) => (
  <div class="empty"><strong>{title}</strong>{children}</div>
);

/** Renders the most recent data, below the error if the last load failed. */
export function Loaded<Data>({ live, children }: { live: Live<Data>; children: (data: Data) => Children }) {
  return (
    <>
      {live.error && <p class="notice bad" role="alert">{live.error}</p>}
      {live.data === undefined ? !live.error && <p class="loading" role="status">Loading…</p> : children(live.data)}
    </>
  );
}

/** Labels and values. A value of `false` leaves its row out; null shows a dash. */
export const PropertyList = ({ of }: { of: Record<string, Children> }) => (
  <dl class="facts">
    {Object.entries(of).map(([label, value]) => value !== false && (
      <div key={label}><dt>{label}</dt><dd>{value ?? <span class="muted">—</span>}</dd></div>
    ))}
  </dl>
);

interface ChoiceProps {
  parameter: string;
  options: string[];
  selectedValue: string;
  look: "tabs" | "segments";
  label?: (option: string) => string;
}

/** Links that set one parameter of the URL. */
export const Choice = ({ parameter, options, selectedValue, look, label = capitalize }: ChoiceProps) => (
  <nav class={look} aria-label={parameter}>
    {options.map((option) => (
      <a key={option} href={buildUpdatedHref({ [parameter]: option })} aria-current={option === selectedValue}>{label(option)}</a>
    ))}
  </nav>
);
