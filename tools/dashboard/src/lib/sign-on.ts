// Single sign-on. The tab keeps the server's ticket while the provider's pages are open.
import { request, signOut, storeToken, token } from "./api";
import { Store } from "./store";

export interface SignOnStatus {
  enabled: boolean;
  redirect_url: string | null;
}

interface PendingSignIn {
  ticket: string;
  /** The page to open afterwards. */
  hash: string;
  isPersistent: boolean;
}

const pendingKey = "waybill.pending-sign-in";
const endSessionKey = "waybill.end-session-url";
/** In the page's query, requests a sign-in. Its value is `stay` for a persistent one. */
const startParameter = "sign_on";
const sessionTokenPrefix = "wbs_";

/** For the sign-in page: why the server has not ended the last session, or the provider's page that ends its own. */
export const signOutResult = new Store<{ error?: string; endSessionUrl?: string | null }>({});

const post = async (path: string, body: object) => (await request(path, { method: "POST", body: JSON.stringify(body) }, "")).json();

export const getSignOnStatus = async (): Promise<SignOnStatus> => (await request("sign-on", {}, "")).json();

/** Leaves the page. */
export async function startSignIn(redirectUrl: string, isPersistent: boolean) {
  // Only a page of the same origin as `redirectUrl` can store the ticket for it.
  if (new URL(redirectUrl).origin !== location.origin) {
    return location.assign(`${redirectUrl}?${startParameter}=${isPersistent ? "stay" : ""}${location.hash}`);
  }
  const { url, ticket } = await post("sign-on/start", {});
  sessionStorage.setItem(pendingKey, JSON.stringify({ ticket, hash: location.hash, isPersistent } satisfies PendingSignIn));
  location.assign(url);
}

let redirectQuery = new URLSearchParams(location.search);
export const hasSignInRedirect = () => ["code", "error", startParameter].some((name) => redirectQuery.has(name));
// Keeps the code out of the history and of bookmarks.
if (hasSignInRedirect()) history.replaceState(null, "", location.pathname + location.hash);
if (token.value) redirectQuery = new URLSearchParams();

/** Handles the redirect that opened this page. */
export async function continueSignIn() {
  const query = redirectQuery;
  redirectQuery = new URLSearchParams();
  if (query.has(startParameter)) return startSignIn(location.origin, query.get(startParameter) === "stay");

  const pending: PendingSignIn | null = JSON.parse(sessionStorage.getItem(pendingKey) ?? "null");
  sessionStorage.removeItem(pendingKey);
  if (!pending) throw new Error("This tab did not start that sign-in. Sign in again.");
  location.replace(pending.hash || "#/");
  if (query.has("error")) throw new Error(`The provider refused the sign-in: ${query.get("error_description") ?? query.get("error")}`);
  const session = await post("sign-on/finish", { ticket: pending.ticket, state: query.get("state"), code: query.get("code"), iss: query.get("iss") });
  localStorage.setItem(endSessionKey, session.end_session_url ?? "");
  storeToken(session.token, pending.isPersistent ? localStorage : sessionStorage);
}

/** Signs out. A session also ends on the server, whereas any other token stays valid. */
export async function endSession() {
  const isSession = token.value?.startsWith(sessionTokenPrefix);
  signOutResult.set({ endSessionUrl: isSession ? localStorage.getItem(endSessionKey) : null });
  try {
    if (isSession) await request("sign-out", { method: "POST" });
  } catch (failure) {
    // After a 401, `token` is already cleared, and the session has ended.
    if (token.value) signOutResult.set({ ...signOutResult.value, error: `This browser is signed out, but the server keeps the session until it expires: ${(failure as Error).message}` });
  }
  signOut();
}
token.listen(() => token.value && signOutResult.set({}));
