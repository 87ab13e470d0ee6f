// The signed-in user's roles, which decide the visible actions. Only the server enforces roles.
import { createContext } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { get } from "./api";
import { type Live, usePolling } from "./polling";
import { type Query, buildUpdatedHref, route } from "./router";
import type { Me, Role, Roles } from "./types";

const sufficientRoles = {
  submitter: ["submitter", "operator", "admin"],
  operator: ["operator", "admin"],
  auditor: ["auditor", "admin"],
  admin: ["admin"],
} satisfies Record<string, Role[]>;

export type RequiredRole = keyof typeof sufficientRoles;

export const listRoles = (roles: Roles, domain: string) => (Object.hasOwn(roles, domain) ? [roles[domain]].flat() : []);

export class Session {
  readonly domains: string[];

  /** The administrator has a role in every domain. */
  constructor(readonly me: Me) {
    const names = Object.keys(me.roles).sort();
    this.domains = me.administrator ? [...new Set(["default", ...names])] : names;
  }

  /** Whether the user has `role` in `domain`, or in any domain if `domain` is omitted. A read-only server leaves only `auditor`. */
  can(role: RequiredRole, domain?: string): boolean {
    if (this.me.read_only && role !== "auditor") return false;
    if (!domain) return this.getDomainsWithRole(role, undefined).length > 0;
    return this.me.administrator || sufficientRoles[role].some((sufficient) => listRoles(this.me.roles, domain).includes(sufficient));
  }

  /** The domains in which the user has `role`, restricted to `selectedDomain` if one is selected. */
  getDomainsWithRole(role: RequiredRole, selectedDomain: string | undefined) {
    return this.domains.filter((domain) => (!selectedDomain || domain === selectedDomain) && this.can(role, domain));
  }

  /** Adds `domain` to `query` if the user has more than one domain. */
  within(domain: string | undefined, query: Query): Query {
    return this.domains.length > 1 ? { ...query, domain } : query;
  }
}

/** Also deselects a domain in which the user has no role, because every page would fail. */
async function loadMe() {
  const { domain } = route.value.query;
  const me = await get<Me>("me");
  if (domain && domain === route.value.query.domain && !Object.hasOwn(me.roles, domain)) location.replace(buildUpdatedHref({ domain: null }));
  return me;
}

/** Follows changes of roles and domains. Its polling also detects a server that stops responding. */
export function useLiveSession(): Live<Session> {
  const { data: me, error } = usePolling(loadMe, null);
  const session = useMemo(() => me && new Session(me), [JSON.stringify(me)]);
  // Once there is a session, the page reports an outage itself.
  return session ? { data: session } : { error };
}

export const SessionContext = createContext<Session | null>(null);
export const useSession = () => useContext(SessionContext)!;
