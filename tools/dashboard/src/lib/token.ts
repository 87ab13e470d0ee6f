// The bearer token of this tab. A sign-out ends it in every tab.
import { Store } from "./store";

const tokenKey = "waybill.token";
/** The time of the browser's last sign-out. A tab's own copy shows whether it has missed one, even while unloaded. */
const signOutKey = "waybill.sign_out";

/** Discards this tab's token and returns true if another tab has signed out since the last call. */
function applyOtherSignOut() {
  const signOutTime = localStorage.getItem(signOutKey);
  if (!signOutTime || signOutTime === sessionStorage.getItem(signOutKey)) return false;
  sessionStorage.setItem(signOutKey, signOutTime);
  sessionStorage.removeItem(tokenKey);
  return true;
}

applyOtherSignOut();
export const token = new Store(sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey));
for (const type of ["storage", "pageshow"]) addEventListener(type, () => applyOtherSignOut() && token.set(null));

/** Why the server rejected the last token, for the sign-in page. */
export let signOutReason = "";

export function storeToken(value: string, storage: Storage) {
  signOutReason = "";
  storage.setItem(tokenKey, value);
  token.set(value);
}

/** Other tabs keep their tokens, which may be valid. */
export function discardToken(reason: string) {
  signOutReason = reason;
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(tokenKey) === token.value) storage.removeItem(tokenKey);
  }
  token.set(null);
}

export function signOut() {
  const signOutTime = String(Date.now());
  for (const storage of [sessionStorage, localStorage]) {
    storage.removeItem(tokenKey);
    storage.setItem(signOutKey, signOutTime);
  }
  token.set(null);
  // The next user may have no role in this page's domain.
  location.hash = "#/";
}
